//! The file of a backup. `docs/formats.md` describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quorate_files as files;
use zeroize::Zeroizing;

use super::{MOST_BYTES, Place, key_file};
use crate::{About, Error, ErrorKind, KeyName, Result, refuse};

const MAGIC: &[u8; 8] = b"QUORBACK";
const VERSION: u32 = 1;
const MOST_BACKUP_BYTES: usize = 1 << 30;

pub(super) type Bytes = Zeroizing<Vec<u8>>;

/// Files, by their paths within a party's folder.
#[derive(Default)]
pub(super) struct Archive(pub BTreeMap<PathBuf, Bytes>);

impl Archive {
    /// The backup in the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(&files::read(path, MOST_BACKUP_BYTES)?).within(path.display())
    }

    /// Adds the file at `path` within `folder`, if there is one.
    pub fn add(&mut self, folder: &Path, path: PathBuf) -> Result<()> {
        let source = folder.join(&path);
        if source.exists() {
            self.0.insert(path, files::read(&source, MOST_BYTES)?);
        }
        Ok(())
    }

    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Bytes> {
        self.0.get(path.as_ref())
    }

    /// No path in a backup is ever written to, but only those that the names of its keys give.
    pub fn shares(&self) -> impl Iterator<Item = (KeyName, Place, &Bytes)> {
        self.0.iter().filter_map(|(path, file)| {
            let name = path.file_stem()?.to_str()?.parse().ok()?;
            let place = Place::ALL
                .into_iter()
                .find(|place| place.path(Path::new(""), &name) == *path)?;
            Some((name, place, file))
        })
    }

    pub fn encode(&self) -> Bytes {
        let strings = || {
            self.0
                .iter()
                .flat_map(|(path, file)| [path.as_os_str().as_encoded_bytes(), file])
        };
        let mut bytes = Bytes::new([&MAGIC[..], &VERSION.to_le_bytes()].concat());
        bytes.reserve(strings().map(|string| 4 + string.len()).sum::<usize>() + blake3::OUT_LEN);
        for string in strings() {
            bytes.extend((string.len() as u32).to_le_bytes());
            bytes.extend(string);
        }
        let checksum = blake3::hash(&bytes);
        bytes.extend(checksum.as_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            refuse!("this is no file that `quorate backup` has made");
        }
        let damaged = || Error::new(ErrorKind::Damaged, "the backup is damaged or cut short");
        let (version, mut rest) = key_file::checked(bytes)
            .and_then(|body| body.get(MAGIC.len()..)?.split_first_chunk())
            .ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(Error::input(files::Cause::Version(version)));
        }
        let mut archive = Self::default();
        while !rest.is_empty() {
            let path = take_string(&mut rest)
                .and_then(|path| str::from_utf8(path).ok())
                .ok_or_else(damaged)?;
            archive.0.insert(
                path.into(),
                take_string(&mut rest).ok_or_else(damaged)?.to_vec().into(),
            );
        }
        Ok(archive)
    }
}

fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..len as usize)
}
