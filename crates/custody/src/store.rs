//! Where a party keeps its shares: in its folder, or in memory for a throwaway key.
//!
//! A new share is first written to `NAME.pending`, and gets its name `NAME.share` only once every party
//! has said that it has its own. So where one party has the share, each of the others has it or a whole
//! pending one, which is kept when it is first used. `NAME.lock` marks a key that is locked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::committee::Seat;
use crate::key::Key;
use crate::{Error, Fault, KeyName, KeyState, Result, files, key_file};

const MOST_BYTES: usize = 16 << 20;

pub(crate) enum Store {
    Folder(Folder),
    Throwaway(BTreeMap<KeyName, Key>),
}

pub(crate) struct Folder {
    pub path: PathBuf,
    pub seat: Seat,
}

/// The claim of one key generation to a name.
pub(crate) struct Pending {
    file: File,
    path: PathBuf,
}

impl Store {
    /// The key, unless it is missing, damaged or locked.
    pub fn load(&self, name: &KeyName) -> Result<Key> {
        let folder = match self {
            Self::Folder(folder) => folder,
            Self::Throwaway(keys) => return keys.get(name).cloned().ok_or_else(|| missing(name)),
        };
        if let Some(cause) = folder.lock_of(name) {
            let advice = format!(
                "find the cause, and then run `quorate unlock {} --key {name}`",
                folder.path.display()
            );
            return Err(
                Error::new(Fault::Check, format!("the key {name} is locked because {cause}")).advise(advice)
            );
        }
        folder.read(name)
    }

    /// Gives a pending share its name, now that every party has agreed to use the key.
    pub fn keep(&self, name: &KeyName) -> Result<()> {
        match self {
            Self::Folder(folder) if !folder.has(name) => folder.promote(name),
            _ => Ok(()),
        }
    }

    /// Locks the key, durably, until its operator unlocks it.
    pub fn lock(&self, name: &KeyName, cause: &str) -> io::Result<()> {
        let Self::Folder(folder) = self else { return Ok(()) };
        // The file's being there is the lock, so it holds even on a disk too full for the cause.
        let path = folder.file(name, "lock");
        let file = private().open(&path)?;
        let _ = file.write_all_at(cause.as_bytes(), 0);
        file.sync_all()?;
        files::sync_folder_of(&path)
    }
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), seat: Seat::open(path)? })
    }

    /// How each of this party's keys stands.
    pub fn list(&self) -> Result<Vec<KeyState>> {
        let folder = self.path.join("keys");
        let entries = fs::read_dir(&folder).map_err(|error| unavailable(&folder, error))?;
        let name = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".share")?.parse().ok();
        Ok(entries.flatten().filter_map(name).map(|name| self.state(name)).collect())
    }

    pub fn state(&self, name: KeyName) -> KeyState {
        KeyState { info: self.read(&name).map(|key| key.info), lock: self.lock_of(&name), name }
    }

    /// Claims a name that no key has.
    pub fn claim(&self, name: &KeyName) -> Result<Pending> {
        let path = self.file(name, "pending");
        let file = private().open(&path).map_err(|error| unavailable(&path, error))?;
        file.try_lock()
            .map_err(|_| Error::new(Fault::Unavailable, format!("the key {name} is being made already")))?;
        let pending = Pending { file, path };
        if self.has(name) {
            return Err(Error::input(format!("there is a key {name} already")).advise("choose another name"));
        }
        Ok(pending)
    }

    /// Stores `key`, and calls `everyone_has_it` between the two steps.
    pub fn save(
        &self,
        pending: Pending,
        key: &Key,
        everyone_has_it: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (bytes, path) = (key_file::encode(&self.seat, key), self.file(&key.info.name, "share"));
        let write = || {
            pending.file.set_len(0)?;
            pending.file.write_all_at(&bytes, 0)?;
            pending.file.sync_all()?;
            files::sync_folder_of(&path)
        };
        write().map_err(|error| unavailable(&pending.path, error))?;
        everyone_has_it()?;
        self.promote(&key.info.name)
    }

    fn promote(&self, name: &KeyName) -> Result<()> {
        let path = self.file(name, "share");
        let renamed =
            fs::rename(self.file(name, "pending"), &path).and_then(|()| files::sync_folder_of(&path));
        renamed.map_err(|error| unavailable(&path, error))
    }

    fn has(&self, name: &KeyName) -> bool {
        self.file(name, "share").exists()
    }

    fn read(&self, name: &KeyName) -> Result<Key> {
        let read = |path: &Path| {
            let bytes = files::read(path, MOST_BYTES).map_err(|error| Error::new(Fault::Check, error))?;
            key_file::decode(&self.seat, name, &bytes).map_err(|error| error.within(path.display()))
        };
        let path = self.file(name, "share");
        if path.exists() { read(&path) } else { read(&self.file(name, "pending")).map_err(|_| missing(name)) }
    }

    fn lock_of(&self, name: &KeyName) -> Option<String> {
        match fs::read_to_string(self.file(name, "lock")) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            cause => Some(cause.ok().filter(|cause| !cause.is_empty()).unwrap_or("a check failed".into())),
        }
    }

    fn file(&self, name: &KeyName, extension: &str) -> PathBuf {
        self.path.join("keys").join(format!("{name}.{extension}"))
    }
}

impl Drop for Pending {
    /// A share that was written stays: the other parties may have gone on to keep theirs.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Unlocks a key in one party's folder, and gives the cause of the lock if there was one.
/// Without a name, the folder must have only one key.
pub fn unlock(party_folder: &Path, name: Option<KeyName>) -> Result<(KeyName, Option<String>)> {
    let folder = Folder::open(party_folder)
        .map_err(|error| error.advise("give a party's folder, such as DIR/party-1"))?;
    let name = name.map_or_else(|| only_key(folder.list()?.into_iter().map(|key| key.name).collect()), Ok)?;
    let (cause, path) = (folder.lock_of(&name), folder.file(&name, "lock"));
    match cause {
        Some(_) => fs::remove_file(&path).map_err(|error| Error::file(&path, error))?,
        None if !folder.has(&name) && folder.read(&name).is_err() => return Err(missing(&name)),
        None => {}
    }
    Ok((name, cause))
}

/// The key that is meant where none is named.
pub(crate) fn only_key(names: std::collections::BTreeSet<KeyName>) -> Result<KeyName> {
    match Vec::from_iter(names).as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Error::input("there is no key yet; make one with `quorate keygen`")),
        names => {
            let names: Vec<String> = names.iter().map(KeyName::to_string).collect();
            Err(Error::input(format!("choose a key with --key: {}", names.join(", "))))
        }
    }
}

pub(crate) fn missing(name: &KeyName) -> Error {
    Error::input(format!("there is no key {name}"))
}

fn unavailable(path: &Path, error: io::Error) -> Error {
    Error::new(Fault::Unavailable, error).within(path.display())
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}
