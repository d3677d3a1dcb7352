//! Folders of secrets. Only their owner can read them, git passes over them, and root leaves them to that owner.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::write::STAGED;
use crate::{Cause, Error, PRIVATE, Result, folder_of, remove, sync_folder_of};

pub(crate) const GIT_IGNORE: &str = ".gitignore";
/// The bits of a mode that concern other users.
const OTHERS: u32 = 0o077;

/// Makes a folder that only its owner can enter, inside a folder of ours. It may exist already.
pub fn create_private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().mode(0o700).create(path).and_then(|()| {
        give_to_folder_owner(&File::open(path)?, path)?;
        sync_folder_of(path)
    });
    match created {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::storage(path, error)),
        _ => Ok(()),
    }
}

/// Opens a private file in a folder of ours, which is made if it is missing, to read it and to add to it.
pub fn open_private(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.read(true).append(true).mode(PRIVATE);
    let opened = match options.clone().create_new(true).open(path) {
        Ok(file) => give_to_folder_owner(&file, path).map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path),
        Err(error) => Err(error),
    };
    opened.map_err(|error| Error::storage(path, error))
}

/// A file that root makes in a service's folder must be the service's, or that could no longer read it.
pub(crate) fn give_to_folder_owner(file: &File, path: &Path) -> io::Result<()> {
    let folder = folder_of(path).metadata()?;
    if rustix::process::geteuid().is_root() && folder.uid() != 0 {
        fchown(file, Some(folder.uid()), Some(folder.gid()))?;
    }
    Ok(())
}

/// Keeps other users and git out of `folder`, and out of the files and folders `names` in it.
///
/// A mode that cannot be repaired is an error only if another user can really read a file.
pub fn protect(folder: &Path, names: &[&str]) -> Result<()> {
    let mut exposed = Vec::new();
    for name in names {
        find_exposed(folder.join(name), &mut exposed);
    }
    let was_open = folder
        .metadata()
        .is_ok_and(|metadata| metadata.mode() & OTHERS != 0);
    // A link is not followed to repair a mode, and closing this folder does not protect what the link leads to.
    if let Some(link) = exposed.iter().find(|path| path.is_symlink()) {
        return Err(Error::new(
            link,
            Cause::Exposed(io::Error::other("it is a link")),
        ));
    }
    let is_closed = !was_open || close(&folder.join(".")).is_ok();
    for path in &exposed {
        if let Err(error) = close(path)
            && !is_closed
            && path.is_file()
        {
            return Err(Error::new(path, Cause::Exposed(error)));
        }
    }
    if was_open && is_closed && exposed.iter().any(|path| path.is_file()) {
        tracing::warn!(
            "other users could read the secrets in {}; its modes are repaired",
            folder.display()
        );
    }
    // A folder that cannot be written to is no checkout that anyone works in.
    let ignore = folder.join(GIT_IGNORE);
    if ignore.metadata().map_or(true, |file| file.len() == 0) {
        let _ = open_private(&ignore).map(|mut file| io::Write::write_all(&mut file, b"*\n"));
    }
    Ok(())
}

fn find_exposed(path: PathBuf, exposed: &mut Vec<PathBuf>) {
    let Ok(metadata) = path.symlink_metadata() else {
        return;
    };
    if metadata.is_dir() {
        entries(&path).for_each(|entry| find_exposed(entry.path(), exposed));
    }
    if path
        .metadata()
        .is_ok_and(|target| target.mode() & OTHERS != 0)
    {
        exposed.push(path);
    }
}

/// It follows no link, since root may be working in another user's folder.
fn close(path: &Path) -> io::Result<()> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::options()
        .read(true)
        .custom_flags(flags.bits().cast_signed())
        .open(path)?;
    file.set_permissions(Permissions::from_mode(file.metadata()?.mode() & !OTHERS))
}

/// Removes what a killed writer has left in `folder`, where nobody else is writing.
pub fn remove_staged(folder: &Path) -> Result<()> {
    entries(folder)
        .filter(is_staged)
        .try_for_each(|entry| remove(&entry.path()))
}

pub(crate) fn is_staged(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let suffix = name.to_str().and_then(|name| name.strip_prefix(STAGED));
    suffix.is_some_and(|suffix| {
        suffix.len() == 6 && suffix.bytes().all(|letter| letter.is_ascii_alphanumeric())
    })
}

/// What is in `folder`, which need not exist.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}
