//! Writing files so that a crash leaves the old one or the new.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD};
use tempfile::NamedTempFile;

use crate::private::give_to_folder_owner;
use crate::{Cause, Error, Result, folder_of};

/// The mode of a file that only its owner can read.
pub const PRIVATE: u32 = 0o600;
/// The mode of a file that everyone can read, as far as the umask allows.
pub const PUBLIC: u32 = 0o666;
/// How the name of a file starts while it is written.
pub(crate) const STAGED: &str = ".tmp";

/// Writes a public result at once, in place of any older one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = staged(path, PUBLIC)?;
        file.write_all(bytes)?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| Error::new(path, error))
}

/// Writes a new file that the user has named, durably. It never replaces a file, and the bytes never have another
/// name, since nothing of ours would come back to that folder to remove them.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let fill = |mut file: &File| file.write_all(bytes).and_then(|()| file.sync_all());
    let write = || {
        let mut options = File::options();
        options.write(true).mode(mode);
        let unnamed: io::Result<File> = cfg_select! {
            target_os = "linux" => options.clone().custom_flags(rustix::fs::OFlags::TMPFILE.bits().cast_signed()).open(folder_of(path)),
            _ => Err(ErrorKind::Unsupported.into()),
        };
        match unnamed {
            Ok(unnamed) => {
                fill(&unnamed)?;
                let link = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
                rustix::fs::linkat(CWD, link, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
            }
            // FAT, NFS and macOS have no unnamed files.
            Err(_) => fill(&options.create_new(true).open(path)?)
                .inspect_err(|_| _ = fs::remove_file(path))?,
        }
        sync_folder_of(path)
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::new(path, Cause::Exists),
        _ => Error::new(path, error),
    })
}

/// Writes a file in a folder of ours, at once and durably, in place of any older one. It belongs to the folder's
/// owner. A killed writer leaves a file for [`remove_staged`](crate::remove_staged).
pub fn store(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    store_with(path, mode, |mut file| file.write_all(bytes))
}

/// The same, where `fill` writes the contents.
pub fn store_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let file = staged(path, mode)?;
        give_to_folder_owner(file.as_file(), path)?;
        fill(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync_folder_of(path)
    };
    write().map_err(|error| Error::storage(path, error))
}

/// Renames a file or folder durably.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)
        .and_then(|()| sync_folder_of(to))
        .map_err(|error| Error::storage(to, error))
}

/// Removes a file, or a folder with all that is in it, durably. It need not exist.
pub fn remove(path: &Path) -> Result<()> {
    let removed = path.symlink_metadata().and_then(|metadata| {
        if metadata.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }?;
        sync_folder_of(path)
    });
    match removed {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::storage(path, error)),
        _ => Ok(()),
    }
}

/// Makes the name `path` durable.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

fn staged(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(STAGED)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder_of(path))
}

/// `text` for a CSV file. An apostrophe keeps a spreadsheet from running it as a formula.
pub fn spreadsheet_text(text: &str) -> String {
    let runs = text.trim_start().starts_with(['=', '+', '-', '@', '\'']) || text.starts_with('\t');
    format!("{}{text}", if runs { "'" } else { "" })
}
