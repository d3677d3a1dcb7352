//! A folder that is made whole or not at all.
//!
//! A marker is the first file in it, and in the last step becomes the file without which the folder is of no use.
//! So a folder with the marker has never been used, and the next attempt may clear it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::private::{GIT_IGNORE, is_staged};
use crate::{Cause, Error, Intent, Lock, Result, entries, open_private, remove, rename, store};

const MARKER: &str = ".incomplete";

/// A folder that is being made. Unless it is finished, what was put in it is removed again.
pub struct NewFolder {
    path: PathBuf,
    is_ours: fn(&str) -> bool,
    _lock: Lock,
}

impl NewFolder {
    /// Makes a folder, or takes one that is empty or was left unfinished. `is_ours` tells the names that will be made
    /// in it, and nothing else is ever removed.
    pub fn begin(path: &Path, is_ours: fn(&str) -> bool) -> Result<Self> {
        fs::create_dir_all(path).map_err(|error| Error::new(path, error))?;
        let is_free = || match entries(path).next() {
            Some(_) if !Self::is_unfinished(path) => Err(Error::new(path, Cause::NotEmpty)),
            _ => Ok(()),
        };
        let lock = Lock::take_unless(path, Intent::Change, is_free)?;
        is_free()?;
        let folder = Self {
            path: path.into(),
            is_ours,
            _lock: lock,
        };
        folder.clear()?;
        if entries(path).any(|entry| entry.file_name() != MARKER) {
            return Err(Error::new(path, Cause::NotEmpty));
        }
        open_private(&path.join(MARKER)).map(|_| folder)
    }

    /// Whether the making of the folder at `path` is under way, or was cut short.
    pub fn is_unfinished(path: &Path) -> bool {
        path.join(MARKER).exists()
    }

    /// Writes the last file, which makes the folder whole.
    pub fn finish(self, name: &str, bytes: &[u8], mode: u32) -> Result<()> {
        let marker = self.path.join(MARKER);
        store(&marker, bytes, mode)?;
        rename(&marker, &self.path.join(name))
    }

    fn clear(&self) -> Result<()> {
        let is_named = |name: &str| name == GIT_IGNORE || (self.is_ours)(name);
        let mut made = entries(&self.path)
            .filter(|entry| is_staged(entry) || entry.file_name().to_str().is_some_and(is_named));
        made.try_for_each(|entry| remove(&entry.path()))
    }
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        if Self::is_unfinished(&self.path) && self.clear().is_ok() {
            let _ = remove(&self.path.join(MARKER));
        }
    }
}
