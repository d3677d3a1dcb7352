//! The locks that keep commands on one party's folder apart.
//!
//! | lock | on | held by |
//! |---|---|---|
//! | [`enter`] | the folder | a party's process, `seal`, `unseal` and `restore`, for their whole life; signers share it |
//! | [`Edit`] | `keys` | whoever reads or writes several files as one step, for that step alone |
//! | [`serve`] | `serving` | a served party, so that others are refused at once and do not wait |
//!
//! They are taken in the order of the committee's folder, [`enter`], [`serve`], [`Edit`], so no two commands deadlock.

use std::io::ErrorKind;
use std::path::Path;

use quorate_files::{self as files, Intent, Lock};

use super::{KEYS, generation, seal};
use crate::identity::KEY_FILE;
use crate::{Error, Result};

pub(crate) const SERVING: &str = "serving";

/// Waits until the party in `folder` can be used or changed. A served party is refused.
pub(super) fn enter(folder: &Path, intent: Intent) -> Result<Lock> {
    Lock::take_unless(folder, intent, || {
        if is_served(folder) {
            return Err(Error::file(
                folder,
                "this party is being served; stop it first",
            ));
        }
        Ok(())
    })
}

/// Marks the party in `folder` as served. The caller has entered it to change it.
pub(crate) fn serve(folder: &Path) -> Result<Lock> {
    let path = folder.join(SERVING);
    files::open_private(&path)?;
    Ok(Lock::take(&path, Intent::Change)?)
}

/// Whether this very folder is being served, and not one that it is a copy of. A copy made of hard links shares the
/// lock on `serving`, but not that on the folder. Another user's folder can only be reached by calling it.
pub(crate) fn is_served(folder: &Path) -> bool {
    let is_held = |path: &Path| matches!(Lock::try_take(path, Intent::Use), Ok(None));
    let is_foreign = folder
        .read_dir()
        .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    is_foreign || (is_held(&folder.join(SERVING)) && is_held(folder))
}

/// The turn of one writer in a party's folder.
pub(crate) struct Edit {
    _lock: Lock,
}

impl Edit {
    /// Waits for the turn, and first cleans up after any writer that was killed.
    pub fn begin(folder: &Path) -> Result<Self> {
        let edit = Self {
            _lock: Lock::take(&folder.join(KEYS), Intent::Change)?,
        };
        let next = folder.join(generation::NEXT);
        for place in [folder, &folder.join(KEYS), &next, &next.join(KEYS)] {
            files::remove_staged(place)?;
        }
        generation::complete(folder, &edit)?;
        Ok(edit)
    }

    /// The same, for the first turn of a command, which also keeps other users out of the folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let edit = Self::begin(folder)?;
        let secrets = [KEYS, KEY_FILE, generation::NEXT, seal::FILE, seal::PARTIAL];
        files::protect(folder, &secrets)?;
        Ok(edit)
    }
}
