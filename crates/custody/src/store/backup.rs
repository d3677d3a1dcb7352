//! A party's backup: its place in the committee, its TLS key and its shares, as they are on disk.
//!
//! The policy and the audit log are not in it, so restoring never brings back a client or loses a record.
//! A restore checks everything before it writes anything, and never replaces a whole share with an older one.

use std::cell::OnceCell;
use std::path::Path;

use quorate_files::{self as files, Intent, PRIVATE};

use super::archive::{Archive, Bytes};
use super::generation::{DECIDED, NEXT};
use super::seal::{self, AskSecret, Description, Seal};
use super::{Edit, KEYS, MOST_BYTES, Place, key_file, lock_file, locks, share_files};
use crate::committee::{Membership, PARTY_FILE};
use crate::identity::{IDENTITY_FILE, KEY_FILE};
use crate::policy::{self, Policy};
use crate::{About, Error, KeyName, Result, refuse};

/// What a restore has done.
pub struct Restored {
    /// The shares that it wrote. The folder had the others already.
    pub shares: usize,
    /// Whether the folder had no policy, and so now has one that allows nothing.
    pub needs_policy: bool,
}

/// A party's backup.
pub struct Backup {
    /// The file to write.
    pub bytes: Bytes,
    /// The keys in it.
    pub keys: usize,
    /// Why each share that is not in it could not be read.
    pub left_out: Vec<Error>,
}

/// The backup of the party in `folder`, which may be running.
pub fn backup(folder: &Path) -> Result<Backup> {
    Membership::open(folder)
        .map_err(|error| error.advise("give the folder of a committee's party"))?;
    let edit = Edit::open(folder)?;
    let description = Description::read(folder, &edit)?;
    let mut archive = Archive::default();
    let mut keys = 0;
    let mut left_out = Vec::new();
    for (name, place, path) in share_files(folder) {
        let file = files::read(&path, MOST_BYTES)?;
        if let Err(error) = key_file::contents(&file) {
            left_out.extend((place != Place::Pending).then(|| error.within(path.display())));
            continue;
        }
        if description.is_some() && !key_file::is_sealed(&file) {
            return Err(Error::file(
                &path,
                "the share is in the clear, in a sealed party; run `quorate seal`",
            ));
        }
        archive.0.insert(place.path(Path::new(""), &name), file);
        archive.add(folder, lock_file(Path::new(""), &name))?;
        keys += usize::from(place == Place::Named);
    }
    archive.0.insert(
        KEY_FILE.into(),
        files::read(&folder.join(KEY_FILE), MOST_BYTES)?,
    );
    if let Some(description) = description {
        archive
            .0
            .insert(seal::FILE.into(), description.to_toml().into());
    }
    for path in [
        IDENTITY_FILE.into(),
        PARTY_FILE.into(),
        Path::new(NEXT).join(KEY_FILE),
        Path::new(NEXT).join(PARTY_FILE),
    ] {
        archive.add(folder, path)?;
    }
    Ok(Backup {
        bytes: archive.encode(),
        keys,
        left_out,
    })
}

/// Restores the backup at `path` into `folder`, which is new or is that party's own. `secret` opens the folder's
/// seal and `backup_secret` the backup's; neither is needed where the files can be taken as they are.
pub fn restore(
    path: &Path,
    folder: &Path,
    secret: AskSecret,
    backup_secret: AskSecret,
) -> Result<Restored> {
    let archive = Archive::read(path)?;
    let part = |name: &str| {
        archive
            .get(name)
            .ok_or_else(|| Error::file(path, format!("the backup has no {name}")))
    };
    let party_file = part(PARTY_FILE)?;
    let tls_key = part(KEY_FILE)?;
    let membership = Membership::parse(path, party_file)?;
    let backup_seal = archive
        .get(seal::FILE)
        .map(|bytes| Description::parse(path, bytes))
        .transpose()?;

    std::fs::create_dir_all(folder).about(folder)?;
    let _entered = locks::enter(folder, Intent::Change)?;
    check_is_free(folder, tls_key)?;
    files::create_private_folder(&folder.join(KEYS))?;
    let edit = Edit::open(folder)?;
    let present = Membership::open(folder).ok();
    let is_older = match &present {
        Some(present) => is_older(&membership, present).within(path.display())?,
        None => false,
    };

    let own_seal = Description::read(folder, &edit)?;
    let is_plain =
        |path: &Path| files::read(path, MOST_BYTES).is_ok_and(|file| !key_file::is_sealed(&file));
    if own_seal.is_none()
        && backup_seal.is_some()
        && share_files(folder).any(|(_, _, path)| is_plain(&path))
    {
        refuse!(Unavailable: "{}: the backup is sealed, but this party is not; run `quorate seal` first", folder.display());
    }
    let seals = Seals {
        folder: LazySeal::new(own_seal.as_ref().or(backup_seal.as_ref()), secret, folder),
        backup: LazySeal::new(backup_seal.as_ref(), backup_secret, path),
    };

    let mut writes = Vec::new();
    let keep = |path: &Path| {
        archive
            .get(path)
            .map(|file| (folder.join(path), file.clone()))
    };
    if own_seal.is_none() {
        writes.extend(keep(seal::FILE.as_ref()));
    }
    let mut shares = 0;
    for (name, place, file) in archive.shares() {
        let target = place.path(folder, &name);
        let is_wanted = match place {
            Place::Named if is_older => !is_whole(&target),
            Place::Named => seals.should_replace(&membership, &name, &target, file)?,
            Place::Pending => !target.exists() && !Place::Named.path(folder, &name).exists(),
            Place::Prepared => present.is_none(),
        };
        if is_wanted {
            // The lock comes first, so that the key is never there without it.
            writes.extend(keep(&lock_file(Path::new(""), &name)));
            writes.push((target, seals.convert(file)?));
            shares += usize::from(place == Place::Named);
        }
    }
    if is_older && shares == 0 {
        refuse!(
            "{}: the backup is older than the folder's last refresh, and has no share that the folder lacks; \
             take a newer one, or restore into a new folder",
            path.display()
        );
    }
    if present.is_none() {
        for name in [KEY_FILE, PARTY_FILE] {
            writes.extend(keep(&Path::new(NEXT).join(name)));
        }
    }
    if !folder.join(IDENTITY_FILE).exists() {
        writes.extend(keep(IDENTITY_FILE.as_ref()));
    }
    if !is_older {
        writes.extend(keep(KEY_FILE.as_ref()));
    }
    // The folder's own copy may have newer addresses.
    if present.is_none_or(|present| present.roster.generation < membership.roster.generation) {
        writes.extend(keep(PARTY_FILE.as_ref()));
    }

    let needs_policy = !folder.join(policy::FILE).exists();
    if needs_policy {
        Policy::default().write(folder, &edit)?;
    }
    let next = folder.join(NEXT);
    if writes.iter().any(|(path, _)| path.starts_with(&next)) {
        files::create_private_folder(&next)?;
        files::create_private_folder(&next.join(KEYS))?;
    }
    for (path, bytes) in &writes {
        files::store(path, bytes, PRIVATE)?;
    }
    Ok(Restored {
        shares,
        needs_policy,
    })
}

/// A folder without a `party.toml` that can be read may hold only a party's files, and no other TLS key.
fn check_is_free(folder: &Path, tls_key: &[u8]) -> Result<()> {
    let own = [
        KEYS,
        NEXT,
        DECIDED,
        IDENTITY_FILE,
        KEY_FILE,
        PARTY_FILE,
        seal::FILE,
        seal::PARTIAL,
        policy::FILE,
        locks::SERVING,
    ];
    let is_own = |name: &str| {
        own.contains(&name)
            || ["audit.", ".gitignore", ".tmp"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    let has_others =
        files::entries(folder).any(|entry| !entry.file_name().to_str().is_some_and(is_own));
    let has_other_key =
        files::read(&folder.join(KEY_FILE), MOST_BYTES).is_ok_and(|key| *key != tls_key);
    if Membership::open(folder).is_err() && (has_others || has_other_key) {
        return Err(Error::file(
            folder,
            "the folder holds something else than this party; give a new one",
        ));
    }
    Ok(())
}

/// Whether the folder has been refreshed since the backup. Its TLS key and its whole shares then stay as they are.
fn is_older(backup: &Membership, present: &Membership) -> Result<bool> {
    if (&backup.roster.id, backup.me) != (&present.roster.id, present.me) {
        refuse!("the backup is of another party or committee than the folder");
    }
    Ok(backup.roster.generation <= present.roster.generation
        && backup.roster.fingerprint() != present.roster.fingerprint())
}

/// Whether there is a file at `path` that is not known to be a damaged share.
fn is_whole(path: &Path) -> bool {
    path.exists()
        && !files::read(path, MOST_BYTES).is_ok_and(|file| key_file::contents(&file).is_err())
}

/// A seal that is opened when it is first needed.
struct LazySeal<'a> {
    description: Option<&'a Description>,
    secret: AskSecret<'a>,
    /// What it is the seal of.
    path: &'a Path,
    opened: OnceCell<Result<Seal>>,
}

impl<'a> LazySeal<'a> {
    fn new(description: Option<&'a Description>, secret: AskSecret<'a>, path: &'a Path) -> Self {
        Self {
            description,
            secret,
            path,
            opened: OnceCell::new(),
        }
    }
    fn get(&self) -> Result<Option<&Seal>> {
        let Some(description) = self.description else {
            return Ok(None);
        };
        let opened = self
            .opened
            .get_or_init(|| description.open(&(self.secret)()?));
        opened
            .as_ref()
            .map(Some)
            .map_err(|error| error.clone().within(self.path.display()))
    }
}

struct Seals<'a> {
    folder: LazySeal<'a>,
    backup: LazySeal<'a>,
}

impl Seals<'_> {
    fn are_same(&self) -> bool {
        self.folder.description == self.backup.description
    }

    fn open_backup(&self, file: &[u8]) -> Result<Bytes> {
        key_file::unseal(
            if self.are_same() {
                &self.folder
            } else {
                &self.backup
            }
            .get()?,
            file,
        )
    }

    /// A share of the backup, under the folder's seal.
    fn convert(&self, file: &Bytes) -> Result<Bytes> {
        if self.are_same() {
            return Ok(file.clone());
        }
        let plain = self.open_backup(file)?;
        Ok(self
            .folder
            .get()?
            .map(|seal| key_file::seal(seal, &plain))
            .unwrap_or(plain))
    }

    /// Whether the share at `target` is missing, damaged or older than the backup's `file`. Any other is an error,
    /// unless it is the same share.
    fn should_replace(
        &self,
        membership: &Membership,
        name: &KeyName,
        target: &Path,
        file: &Bytes,
    ) -> Result<bool> {
        if !target.exists() {
            return Ok(true);
        }
        let present = files::read(target, MOST_BYTES)?;
        if present == *file && self.are_same() {
            return Ok(false);
        } else if key_file::contents(&present).is_err() {
            return Ok(true);
        }
        let in_the_way = |cause| {
            Error::file(target, cause).advise("nothing was restored; move that file away first")
        };
        let opened = key_file::unseal(self.folder.get()?, &present)
            .map_err(|_| in_the_way("it has another seal"))?;
        let backed_up = self.open_backup(file)?;
        if opened == backed_up || key_file::contents(&opened).is_err() {
            let is_exposed = self.folder.description.is_some() && !key_file::is_sealed(&present);
            return Ok(opened != backed_up || is_exposed);
        }
        let ours = key_file::decode(membership, name, &opened)
            .map_err(|_| in_the_way("it is a share of something else"))?
            .info;
        let theirs = key_file::decode(membership, name, &backed_up)?.info;
        if theirs.epoch < ours.epoch || !theirs.continues(&ours) {
            return Err(in_the_way(
                "it is of a later epoch or another key than the backup's",
            ));
        }
        Ok(true)
    }
}
