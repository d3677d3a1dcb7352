//! Locks on folders, which the system releases when their holder ends, however it ends.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::{Cause, Error, Result};

/// How long a command waits for its turn.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// After so long, it says that it is waiting.
const NOTICEABLE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

/// What a command does with a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It only uses what is there, beside any number of others that do the same.
    Use,
    /// It changes the folder, and so needs it alone.
    Change,
}

/// A lock on a file or folder, until this is dropped. A copy of the folder does not share it.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// The lock, unless someone else's stands in the way.
    pub fn try_take(path: &Path, intent: Intent) -> Result<Option<Self>> {
        let file = File::open(path).map_err(|error| Error::storage(path, error))?;
        let taken = match intent {
            Intent::Use => file.try_lock_shared(),
            Intent::Change => file.try_lock(),
        };
        match taken {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::storage(path, error)),
        }
    }

    /// Waits for the lock, for up to a minute.
    pub fn take(path: &Path, intent: Intent) -> Result<Self> {
        Self::take_unless(path, intent, || Ok(()))
    }

    /// The same, but gives up as soon as `hopeless` gives an error.
    pub fn take_unless<E: From<Error>>(
        path: &Path,
        intent: Intent,
        hopeless: impl Fn() -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        let start = Instant::now();
        let mut told = false;
        while start.elapsed() < PATIENCE {
            if let Some(lock) = Self::try_take(path, intent)? {
                return Ok(lock);
            }
            hopeless()?;
            if start.elapsed() > NOTICEABLE && !std::mem::replace(&mut told, true) {
                tracing::info!(
                    "waiting for another command that is using {}",
                    path.display()
                );
            }
            std::thread::sleep(POLL);
        }
        Err(Error::new(path, Cause::Busy).into())
    }
}
