//! How many tuples are used, and how a party notices that this count has been put back.
//!
//! A folder that was restored or copied would spend a tuple again, and two signatures under one nonce give the key.
//! So the file `used` names its own inode and birth time, and those of its folder, which no copy shares. And a second
//! count, the *witness*, is kept outside the folder. Neither can see a snapshot of the whole machine.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use quorate_files::{self as files, Intent, Lock, PRIVATE};
use quorate_runtime::{Error, Result, refuse};

use crate::seed::{Header, damaged};
use crate::store::{TAG_BYTES, tag};

pub const USED: &str = "used";
/// A count alone, as the dealer writes it and as the witness is kept.
const UNBOUND: &[u8; 12] = b"QUORUSED\x01\0\0\0";
/// A count and its binding.
const BOUND: &[u8; 12] = b"QUORUSED\x02\0\0\0";

/// The inode and the birth time of a count's file, and then those of its folder.
type Binding = [u8; 32];

/// The folder in which this user's witnesses are kept.
pub fn witness_folder() -> Result<PathBuf> {
    let Some(state) = dirs::state_dir() else {
        refuse!("this user has no home folder; set XDG_STATE_HOME");
    };
    Ok(state.join("quorate/silent"))
}

/// The turn of one process at the count, among all the copies of its folder that this user has.
pub struct Turn<'a> {
    header: &'a Header,
    folder: &'a Path,
    witness: PathBuf,
    _locks: [Lock; 2],
}

/// What is in a count's file.
struct Record {
    used: usize,
    /// Whether it is bound to some other file or folder than the one that it was read from.
    is_copy: bool,
}

pub fn encode(header: &Header, used: usize, binding: Option<Binding>) -> Vec<u8> {
    let magic = if binding.is_some() { BOUND } else { UNBOUND };
    let binding = binding.as_slice().as_flattened();
    [
        magic,
        &(used as u64).to_le_bytes()[..],
        binding,
        &tag(header, used, &[magic, binding].concat()),
    ]
    .concat()
}

/// Writes the count in `folder`, bound to where it is.
pub fn write_bound(header: &Header, folder: &Path, used: usize) -> Result<()> {
    Ok(files::store_with(
        &folder.join(USED),
        PRIVATE,
        |mut file| file.write_all(&encode(header, used, Some(binding(file, folder)?))),
    )?)
}

/// The count in these `bytes` and its binding, if they are whole and of the seed with this `header`.
pub fn decode(header: &Header, bytes: &[u8]) -> Option<(usize, Option<Binding>)> {
    let (used, rest) = bytes.get(BOUND.len()..)?.split_first_chunk()?;
    let used = u64::from_le_bytes(*used) as usize;
    let bound = rest.split_last_chunk::<TAG_BYTES>()?.0.try_into().ok();
    (bytes == encode(header, used, bound)).then_some((used, bound))
}

impl<'a> Turn<'a> {
    /// Waits until no other process writes to the folder or to its witness.
    pub fn take(header: &'a Header, folder: &'a Path, witnesses: &Path) -> Result<Self> {
        let own = Lock::take(folder, Intent::Change)?;
        let witnesses = witnesses.join(format!("{}-{}", hex::encode(header.id), header.party));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&witnesses)
            .map_err(|error| {
                Error::from(files::Error::storage(&witnesses, error)).advise(
                    "a second count is kept there; XDG_STATE_HOME names another place that lasts",
                )
            })?;
        let locks = [own, Lock::take(&witnesses, Intent::Change)?];
        files::remove_staged(folder)?;
        files::remove_staged(&witnesses)?;
        Ok(Self {
            header,
            folder,
            witness: witnesses.join(USED),
            _locks: locks,
        })
    }

    /// The number of tuples that are spent, unless the folder was restored, copied or moved.
    pub fn used(&self) -> Result<usize> {
        let record = self.current()?;
        if record.is_copy {
            let folder = self.folder.display();
            return Err(refusal("it is not the folder that this party last used, but was restored, copied or moved")
                .advise(format!(
                    "if it was only moved, and no other copy has signed or will, run `quorate silent moved {folder}`; otherwise make new tuples with `quorate silent refill`"
                ))
                .within(folder));
        }
        Ok(record.used)
    }

    /// Binds the count to where it is now, on its operator's word.
    pub fn accept_move(&self) -> Result<()> {
        self.set(self.current()?.used)
    }

    /// Writes the count, bound to its folder, and then the witness. A crash leaves the witness behind, never ahead.
    pub fn set(&self, used: usize) -> Result<()> {
        write_bound(self.header, self.folder, used)?;
        Ok(files::store(
            &self.witness,
            &encode(self.header, used, None),
            PRIVATE,
        )?)
    }

    /// The folder's record, unless the witness shows it to be an old one.
    fn current(&self) -> Result<Record> {
        let path = self.folder.join(USED);
        let record = self.read(&path)?;
        let witnessed = if self.witness.exists() {
            self.read(&self.witness)?.used
        } else {
            0
        };
        if witnessed > record.used {
            let cause = format!(
                "it was restored or copied: it counts {} used tuples, but this party has used {witnessed}",
                record.used
            );
            return Err(refusal(&cause)
                .advise(
                    "use the party's own folder, or make new tuples with `quorate silent refill`",
                )
                .within(self.folder.display()));
        }
        Ok(record)
    }

    fn read(&self, path: &Path) -> Result<Record> {
        let mut bytes = Vec::new();
        let here = File::open(path).and_then(|file| {
            (&file).take(1 << 10).read_to_end(&mut bytes)?;
            binding(&file, self.folder)
        });
        let here = match here {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(files::Error::storage(path, error).into());
            }
            here => here.ok(),
        };
        let record = |(used, bound): (_, Option<_>)| Record {
            used,
            is_copy: bound.is_some() && bound != here,
        };
        decode(self.header, &bytes).map(record).ok_or_else(|| {
            damaged(
                "the count of used tuples",
                "it is missing, or its checksum is wrong",
            )
            .advise("no tuple is safe without it, so make new ones with `quorate silent refill`")
            .within(path.display())
        })
    }
}

fn refusal(cause: &str) -> Error {
    Error::new(
        quorate_runtime::ErrorKind::Damaged,
        format!("{cause}, and a tuple that is used twice gives the key away"),
    )
}

/// The device is left out, since its number can change at a reboot. A file system without birth times gives zero.
fn binding(file: &File, folder: &Path) -> io::Result<Binding> {
    let mut bytes = Vec::new();
    for metadata in [file.metadata()?, folder.metadata()?] {
        let born = metadata
            .created()
            .ok()
            .and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        bytes.extend(metadata.ino().to_le_bytes());
        bytes.extend((born.unwrap_or_default().as_nanos() as u64).to_le_bytes());
    }
    Ok(bytes.try_into().expect("there are four words"))
}
