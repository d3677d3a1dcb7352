//! Files, as a program that keeps secrets needs them.
//!
//! | module | its job |
//! |---|---|
//! | `read` | files of bounded size, as bytes, text or versioned TOML |
//! | `write` | writes that a crash leaves whole or not at all |
//! | `private` | folders of secrets: their modes, their owner, and what a killed writer left there |
//! | `new_folder` | folders that are made whole or not at all |
//! | `lock` | keeping two commands off one folder |
//! | [`keys`] | keys and signatures in the forms of other tools |

pub mod keys;
mod lock;
mod new_folder;
mod private;
mod read;
mod write;

use std::io;
use std::path::{Path, PathBuf};

pub use lock::{Intent, Lock};
pub use new_folder::NewFolder;
pub use private::{create_private_folder, entries, open_private, protect, remove_staged};
pub use read::{MAX_TOML, decode_hex, decode_text, open, parse_toml, read, read_toml};
pub use write::{
    PRIVATE, PUBLIC, create, remove, rename, replace, spreadsheet_text, store, store_with,
    sync_folder_of,
};

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a file or folder.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

/// The ways in which a file or folder can be of no use.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// A file that the user named cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A folder in which we keep state cannot be changed.
    #[error(transparent)]
    Storage(io::Error),
    /// The file has more than so many bytes.
    #[error("the file is larger than the limit of {}", size(*.0))]
    TooLarge(usize),
    /// The file is not the TOML that was expected. This says where and why.
    #[error("{0}")]
    Toml(String),
    /// The file has this version of its format, which is unknown.
    #[error("this is version {0} of the format; it needs a newer Quorate")]
    Version(u32),
    /// A new file was wanted.
    #[error("the file exists, and nothing overwrites it; give a new one")]
    Exists,
    /// A new or empty folder was wanted.
    #[error("the folder is not empty; give a new one")]
    NotEmpty,
    /// Another command has held the folder's lock for as long as we wait.
    #[error("another command has been using it for {} s; try again once that has ended", lock::PATIENCE.as_secs())]
    Busy,
    /// Other users can read a secret, and its mode cannot be changed.
    #[error("other users can read it, and its mode cannot be repaired: {0}; run `chmod go=` on it")]
    Exposed(io::Error),
}

impl Error {
    /// An error about `path`.
    pub fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self {
            path: path.into(),
            cause: cause.into(),
        }
    }

    /// A failure to change `path`, in a folder in which we keep state.
    pub fn storage(path: &Path, error: io::Error) -> Self {
        Self::new(path, Cause::Storage(error))
    }
}

fn size(bytes: usize) -> String {
    if bytes < 1 << 20 {
        format!("{} KiB", bytes >> 10)
    } else {
        format!("{} MiB", bytes >> 20)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
