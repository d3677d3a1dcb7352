//! A party's folder: its `seed`, the `tuples` that it expands to, and how many of those are `used`.
//!
//! The count only ever grows, under a lock, and is on disk before the call that raises it returns. Without it nothing
//! is signed. The tuples can always be made again.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use quorate_algebra::Field;
use quorate_files::{self as files, Intent, Lock, NewFolder, PRIVATE};
use quorate_runtime::{About, Error, Result};
use zeroize::Zeroizing;

use crate::count::{self, Turn, USED};
use crate::parameters::MOST_SEED_BYTES;
use crate::seed::{Header, Seed, damaged};
use crate::succession::{self, NEXT};
use crate::{Parameters, SCALAR_BYTES, Scalar, Secrets, expand};

pub const SEED: &str = "seed";
pub const TUPLES: (&str, &[u8; 12]) = ("tuples", b"QUORTUPL\x01\0\0\0");
const LOCKED: &str = "locked";
pub const TAG_BYTES: usize = 16;

pub struct Store {
    pub folder: PathBuf,
    witnesses: PathBuf,
    pub seed: Seed,
}

/// How one party stands.
pub struct Status {
    /// What its seed was made for.
    pub parameters: Parameters,
    /// Whether the seed has been expanded.
    pub expanded: bool,
    /// The tuples that are spent.
    pub used: usize,
    /// Why nothing is signed until the party is unlocked.
    pub lock: Option<Error>,
}

/// How the party in `folder` stands.
pub fn status(folder: &Path, witnesses: &Path) -> Result<Status> {
    let store = Store::open(folder, witnesses)?;
    Ok(Status {
        parameters: store.seed.header.parameters,
        expanded: folder.join(TUPLES.0).exists(),
        used: store.used()?,
        lock: store.check_unlocked().err(),
    })
}

/// Lifts the lock that a failed check put on the party in `folder`, and tells whether there was one.
pub fn unlock(folder: &Path) -> Result<bool> {
    match std::fs::remove_file(folder.join(LOCKED)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true).about(folder),
    }
}

/// Takes the operator's word that the party in `folder` was moved there, and that no copy of it signs.
pub fn accept_move(folder: &Path, witnesses: &Path) -> Result<()> {
    if !is_party(folder) {
        return Err(Error::file(folder, "there is no seed here")
            .advise("give one party's folder, such as DIR/party-1"));
    }
    Store::open(folder, witnesses)?.turn()?.accept_move()
}

/// Whether `folder` is one party's.
pub fn is_party(folder: &Path) -> bool {
    [SEED, NEXT].iter().any(|name| folder.join(name).exists())
}

pub fn create(folder: &Path, header: &Header, seed: &[u8]) -> Result<()> {
    files::create_private_folder(folder)?;
    files::protect(folder, &[])?;
    files::store(&folder.join(USED), &count::encode(header, 0, None), PRIVATE)?;
    Ok(files::store(&folder.join(SEED), seed, PRIVATE)?)
}

/// A checksum that ties `bytes` to one party's seed, and to their `place`.
pub fn tag(header: &Header, place: usize, bytes: &[u8]) -> [u8; TAG_BYTES] {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("quorate silent record 1"));
    hasher
        .update(&header.id)
        .update(&[header.party as u8])
        .update(&(place as u64).to_le_bytes())
        .update(bytes);
    *hasher
        .finalize()
        .as_bytes()
        .first_chunk()
        .expect("a hash is longer")
}

impl Store {
    pub fn open(folder: &Path, witnesses: &Path) -> Result<Self> {
        quorate_runtime::require_honest_build()?;
        if NewFolder::is_unfinished(&folder.join("..")) {
            return Err(Error::file(folder, "its making was cut short")
                .advise("run `quorate silent setup` or `deal` again"));
        }
        succession::recover(folder)?;
        let path = folder.join(SEED);
        let seed = Seed::decode(&files::read(&path, MOST_SEED_BYTES)?).within(path.display())?;
        files::protect(folder, &[SEED, TUPLES.0, NEXT])?;
        Ok(Self {
            folder: folder.into(),
            witnesses: witnesses.into(),
            seed,
        })
    }

    fn turn(&self) -> Result<Turn<'_>> {
        Turn::take(&self.seed.header, &self.folder, &self.witnesses)
    }

    /// Stores every tuple, in place of any that are there. It changes nothing about which are used, but from here
    /// on the count is bound to this folder.
    pub fn expand(&self, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        self.used()?;
        let header = &self.seed.header;
        let entries = expand::expand(&self.seed, progress);
        let mut bytes = Zeroizing::new(TUPLES.1.to_vec());
        bytes.reserve(header.parameters.tuples * self.record_bytes());
        for tuple in 0..header.parameters.tuples {
            let start = bytes.len();
            for entry in &entries {
                bytes.extend(&*Zeroizing::new(entry[tuple].to_integer()));
            }
            let tag = tag(header, tuple, &bytes[start..]);
            bytes.extend(tag);
        }
        let turn = self.turn()?;
        turn.set(turn.used()?)?;
        Ok(files::store(&self.folder.join(TUPLES.0), &bytes, PRIVATE)?)
    }

    pub fn tuples(&self, range: Range<usize>) -> Result<Vec<Secrets>> {
        let path = self.folder.join(TUPLES.0);
        let len = self.record_bytes();
        let again = "run `quorate silent expand`";
        let broken = || {
            damaged("the file", "a checksum is wrong")
                .advise(again)
                .within(path.display())
        };
        let mut magic = [0; 12];
        let mut records = Zeroizing::new(vec![0; range.len() * len]);
        let read = File::open(&path).and_then(|file| {
            file.read_exact_at(&mut magic, 0)?;
            file.read_exact_at(&mut records, (magic.len() + range.start * len) as u64)
        });
        read.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Error::file(&self.folder, "the seed has not been expanded").advise(again)
            }
            ErrorKind::UnexpectedEof => broken(),
            _ => Error::unavailable(error).within(path.display()),
        })?;
        if magic != *TUPLES.1 {
            return Err(broken());
        }
        range
            .zip(records.chunks(len))
            .map(|(place, record)| {
                let (scalars, stored) = record.split_at(len - TAG_BYTES);
                let intact = tag(&self.seed.header, place, scalars) == stored;
                intact
                    .then(|| {
                        Secrets::new(scalars.chunks(SCALAR_BYTES).map(Scalar::reduce).collect())
                    })
                    .ok_or_else(broken)
            })
            .collect()
    }

    pub fn used(&self) -> Result<usize> {
        self.turn()?.used()
    }

    /// Marks `range` as used, unless another signer has taken any of it.
    pub fn spend(&self, range: Range<usize>) -> Result<()> {
        let turn = self.turn()?;
        if turn.used()? != range.start {
            return Err(
                Error::unavailable("another signer has just taken these tuples")
                    .advise("try again"),
            );
        }
        turn.set(range.end)
    }

    /// Takes the seed that a refill has left here, if a peer has taken it and this folder is no copy. It tells whether it has.
    pub fn catch_up(&self, is_taken: impl Fn(&Header) -> bool) -> Result<bool> {
        if self.used().is_err() {
            return Ok(false);
        }
        succession::adopt(&self.folder, is_taken)
    }

    /// Keeps this party from signing until its operator unlocks it, and gives the error to report.
    pub fn lock(&self, cause: Error) -> Error {
        let _turn = Lock::take(&self.folder, Intent::Change);
        match files::store(
            &self.folder.join(LOCKED),
            cause.to_string().as_bytes(),
            PRIVATE,
        ) {
            Ok(()) => cause.advise("the key is now locked"),
            Err(error) => cause.advise(format!("the key could not be locked: {error}")),
        }
    }

    pub fn check_unlocked(&self) -> Result<()> {
        let path = self.folder.join(LOCKED);
        if !path.exists() {
            return Ok(());
        }
        let cause = String::from_utf8_lossy(&files::read(&path, 1 << 10)?).into_owned();
        Err(Error::new(
            quorate_runtime::ErrorKind::Locked,
            format!("the key is locked, because {cause}"),
        )
        .advise("find out why, and then run `quorate silent unlock`"))
    }

    fn record_bytes(&self) -> usize {
        expand::mac(self.seed.peers().count()) * SCALAR_BYTES + TAG_BYTES
    }
}
