//! Where a party keeps its shares: its folder.
//!
//! A new share is first written to `NAME.pending`, and gets its name `NAME.share` only once every party
//! has said that it has its own. So where one party has the share, each of the others has it or a whole
//! pending one, which is kept when it is first used. `NAME.lock` tells who may no longer use the key.

mod archive;
mod backup;
mod generation;
pub(crate) mod key_file;
pub(crate) mod locks;
pub(crate) mod matching;
mod recovery;
mod seal;
mod standing;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use quorate_files::{self as files, Intent, Lock};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

pub use self::backup::{Backup, Restored, backup, restore};
pub(crate) use self::generation::Credentials;
pub(crate) use self::locks::Edit;
pub use self::recovery::Recovery;
use self::seal::Seal;
pub use self::seal::{AskSecret, Secret, seal, unseal};
pub use self::standing::{Bar, Standing};
use crate::audit::{Audit, Event};
use crate::committee::Membership;
use crate::key::Key;
use crate::policy::Policy;
use crate::{About, Error, ErrorKind, KeyName, KeyState, Result, refuse};

const MOST_BYTES: usize = 16 << 20;
pub(crate) const KEYS: &str = "keys";

/// What a committee's folders are opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Purpose {
    /// To sign, derive or look, beside any number of other such commands.
    Use,
    /// To make, renew, move or delete keys, which needs the folders alone.
    Change,
    /// To change the folders of parties that no longer agree on their committee.
    Repair,
}

impl From<Purpose> for Intent {
    fn from(purpose: Purpose) -> Self {
        if purpose == Purpose::Use {
            Self::Use
        } else {
            Self::Change
        }
    }
}

/// Where a share can be in a folder, from the most settled to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Place {
    Named,
    Pending,
    /// In the next generation.
    Prepared,
}

impl Place {
    const ALL: [Self; 3] = [Self::Named, Self::Pending, Self::Prepared];

    fn folder_and_extension(self, party: &Path) -> (PathBuf, &'static str) {
        match self {
            Self::Named => (party.join(KEYS), ".share"),
            Self::Pending => (party.join(KEYS), ".pending"),
            Self::Prepared => (party.join(generation::NEXT).join(KEYS), ".share"),
        }
    }

    fn path(self, party: &Path, name: &KeyName) -> PathBuf {
        let (folder, extension) = self.folder_and_extension(party);
        folder.join(format!("{name}{extension}"))
    }
}

/// Every file in a party's folder that holds a share.
fn share_files(party: &Path) -> impl Iterator<Item = (KeyName, Place, PathBuf)> {
    Place::ALL.into_iter().flat_map(move |place| {
        let (folder, extension) = place.folder_and_extension(party);
        let share = |entry: fs::DirEntry| {
            let name = entry
                .file_name()
                .to_str()?
                .strip_suffix(extension)?
                .parse()
                .ok()?;
            Some((name, place, entry.path()))
        };
        files::entries(&folder)
            .filter_map(share)
            .collect::<Vec<_>>()
    })
}

fn lock_file(party: &Path, name: &KeyName) -> PathBuf {
    party.join(KEYS).join(format!("{name}.lock"))
}

fn standing(party: &Path, name: &KeyName) -> Standing {
    Standing::read(&lock_file(party, name))
}

pub(crate) struct Folder {
    pub path: PathBuf,
    pub purpose: Purpose,
    credentials: RwLock<Arc<Credentials>>,
    seal: Option<Seal>,
    _entered: Lock,
}

/// The claim of one key generation to a name.
pub(crate) struct Pending {
    file: File,
    path: PathBuf,
}

impl Folder {
    /// Waits until no other command is in the way. A share in the clear in a sealed folder is sealed.
    pub fn open(path: &Path, purpose: Purpose, secret: AskSecret) -> Result<Self> {
        quorate_runtime::require_honest_build()?;
        Membership::open(path)?;
        let entered = locks::enter(path, purpose.into())?;
        let description = seal::Description::read(path, &Edit::open(path)?)?;
        let seal = description
            .map(|description| description.open(&secret()?))
            .transpose()
            .within(path.display())?;

        let edit = Edit::begin(path)?;
        if let Some(seal) = &seal {
            seal.cover(path, &edit)?;
        }
        let credentials = Arc::new(Credentials::read(path, &edit)?).into();
        Ok(Self {
            path: path.into(),
            purpose,
            credentials,
            seal,
            _entered: entered,
        })
    }

    pub fn is_sealed(&self) -> bool {
        self.seal.is_some()
    }

    pub fn credentials(&self) -> Arc<Credentials> {
        self.credentials
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn reload(&self, edit: &Edit) -> Result<Arc<Credentials>> {
        let credentials = Arc::new(Credentials::read(&self.path, edit)?);
        *self
            .credentials
            .write()
            .unwrap_or_else(PoisonError::into_inner) = credentials.clone();
        Ok(credentials)
    }

    /// Whether this party works in any qualified set.
    pub fn allows_bare_quorum(&self) -> bool {
        !self.credentials().roster.access.is_q2()
            || Policy::read(&self.path).is_ok_and(|policy| policy.bare_quorum)
    }

    /// The key, for use among `members`, unless it is missing, damaged or locked, or they are barred from it.
    pub fn load(&self, name: &KeyName, members: &[usize]) -> Result<Key> {
        let advice = format!(
            "find the cause, and then run `quorate unlock {} --key {name}`",
            self.path.display()
        );
        match standing(&self.path, name) {
            Standing::Locked(cause) => {
                refuse!(Locked: "the key {name} is locked because {cause}; {advice}")
            }
            Standing::Open(bars) => match bars.iter().find(|bar| bar.covers(members)) {
                Some(Bar { cause, .. }) => {
                    refuse!(Barred: "these parties are barred from the key {name} because {cause}; {advice}")
                }
                None => self.read(name),
            },
        }
    }

    /// Gives a pending share its name, now that every party has agreed to use the key.
    pub fn keep(&self, name: &KeyName) -> Result<()> {
        if !self.has(name) {
            self.promote(name, Place::Pending)?;
        }
        Ok(())
    }

    /// Remembers that a check has failed among `members`, until the operator unlocks the key. That bars them if this party works
    /// in a bare quorum, and otherwise locks the key. It says which.
    pub fn distrust(&self, name: &KeyName, members: &[usize], cause: &str) -> Result<String> {
        let path = lock_file(&self.path, name);
        let bar = || Edit::begin(&self.path).and_then(|_edit| standing::bar(&path, members, cause));
        let barred = self.allows_bare_quorum() && bar().is_ok();
        if !barred {
            standing::lock(&path, cause)?;
        }
        let parties = members.iter().map(|party| party + 1).collect();
        // The lock holds whether or not it can be recorded.
        _ = Audit::of(&self.path).record(&Event::Lock {
            key: name,
            parties,
            barred,
            cause,
        });
        Ok(match barred {
            true => format!("these parties are now barred from the key {name}"),
            false => format!("the key {name} is now locked"),
        })
    }

    /// Erases a key, and whatever a refresh has prepared of it.
    pub fn remove(&self, name: &KeyName) -> Result<()> {
        let _edit = Edit::begin(&self.path)?;
        for &place in Place::ALL.iter().rev() {
            files::remove(&self.file(name, place))?;
        }
        Ok(files::remove(&lock_file(&self.path, name))?)
    }

    /// Removes the lock and the pending share of a key whose new shares have been confirmed.
    pub fn clear(&self, name: &KeyName) -> Result<()> {
        files::remove(&self.file(name, Place::Pending))?;
        lift(&self.path, name).map(drop)
    }

    pub fn names(&self) -> Result<Vec<KeyName>> {
        let keys = self.path.join(KEYS);
        keys.read_dir()
            .map_err(|error| files::Error::storage(&keys, error))?;
        Ok(names(&self.path).collect())
    }

    /// Every share that can be read, wherever it is and whether or not its key is locked.
    pub fn shares(&self) -> impl Iterator<Item = (Place, Key)> {
        share_files(&self.path)
            .filter_map(|(name, place, _)| Some((place, self.read_at(&name, place).ok()?)))
    }

    pub fn state(&self, name: KeyName) -> KeyState {
        KeyState {
            info: self.read(&name).map(|key| key.info),
            named: self.has(&name),
            standing: standing(&self.path, &name),
            name,
        }
    }

    /// Claims a name that no key has.
    pub fn claim(&self, name: &KeyName) -> Result<Pending> {
        let path = self.file(name, Place::Pending);
        let file = files::open_private(&path)?;
        if file.try_lock().is_err() {
            refuse!(Unavailable: "the key {name} is being made already");
        }
        let pending = Pending { file, path };
        if self.has(name) {
            return Err(taken(name));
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
        let mut file = &pending.file;
        let mut write = || {
            file.set_len(0)?;
            file.write_all(&self.encode(key))?;
            file.sync_all()?;
            files::sync_folder_of(&pending.path)
        };
        write().map_err(|error| files::Error::storage(&pending.path, error))?;
        everyone_has_it()?;
        self.promote(&key.info.name, Place::Pending)
    }

    /// Gives the share at `place` the key's name, unless another signer just has.
    pub fn promote(&self, name: &KeyName, place: Place) -> Result<()> {
        let _edit = Edit::begin(&self.path)?;
        let path = self.file(name, place);
        if path.exists() || !self.has(name) {
            files::rename(&path, &self.file(name, Place::Named))?;
        }
        Ok(())
    }

    fn encode(&self, key: &Key) -> Zeroizing<Vec<u8>> {
        let plain = key_file::encode(&self.credentials(), key);
        self.seal
            .as_ref()
            .map(|seal| key_file::seal(seal, &plain))
            .unwrap_or(plain)
    }

    pub fn is_usable(&self, name: &KeyName, members: &[usize]) -> bool {
        (self.file(name, Place::Pending).exists() || self.has(name))
            && standing(&self.path, name).allows(members)
    }

    pub fn has(&self, name: &KeyName) -> bool {
        self.file(name, Place::Named).exists()
    }

    fn read(&self, name: &KeyName) -> Result<Key> {
        // Another signer may name the pending share meanwhile.
        if !self.has(name)
            && let Ok(pending) = self.read_at(name, Place::Pending)
        {
            Ok(pending)
        } else if self.has(name) {
            self.read_at(name, Place::Named)
        } else {
            Err(missing(name))
        }
    }

    pub fn read_at(&self, name: &KeyName, place: Place) -> Result<Key> {
        let path = self.file(name, place);
        let file = files::read(&path, MOST_BYTES)
            .map_err(|error| Error::new(ErrorKind::Damaged, error))?;
        // Somebody has copied it in since the folder was opened.
        if let Some(seal) = &self.seal
            && !key_file::is_sealed(&file)
        {
            seal.cover(&self.path, &Edit::begin(&self.path)?)?;
        }
        key_file::unseal(self.seal.as_ref(), &file)
            .and_then(|plain| key_file::decode(&self.credentials(), name, &plain))
            .within(path.display())
    }

    fn file(&self, name: &KeyName, place: Place) -> PathBuf {
        place.path(&self.path, name)
    }
}

fn names(party: &Path) -> impl Iterator<Item = KeyName> {
    share_files(party)
        .filter(|&(_, place, _)| place == Place::Named)
        .map(|(name, ..)| name)
}

impl Drop for Pending {
    /// A share that was written stays: the other parties may have gone on to keep theirs.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|file| file.len() == 0) {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// Unlocks a key in one party's folder, and lifts its bars. It gives the cause of each.
/// Without a name, the folder must have only one key.
pub fn unlock(folder: &Path, name: Option<KeyName>) -> Result<(KeyName, Vec<String>)> {
    Membership::open(folder)
        .map_err(|error| error.advise("give a party's folder, such as DIR/party-1"))?;
    let _edit = Edit::open(folder)?;
    let name = name.map_or_else(|| only_key(names(folder).collect()), Ok)?;
    let causes = lift(folder, &name)?;
    if causes.is_empty()
        && !Place::ALL
            .iter()
            .any(|place| place.path(folder, &name).exists())
    {
        return Err(missing(&name));
    }
    Ok((name, causes))
}

/// Lifts a key's lock or bars once the audit log has that, and gives the cause of each.
fn lift(folder: &Path, key: &KeyName) -> Result<Vec<String>> {
    let causes = match standing(folder, key) {
        Standing::Locked(cause) => vec![cause],
        Standing::Open(bars) => bars.into_iter().map(|bar| bar.cause).collect(),
    };
    if !causes.is_empty() {
        Audit::of(folder).record(&Event::Unlock {
            key,
            causes: &causes,
        })?;
    }
    files::remove(&lock_file(folder, key))?;
    Ok(causes)
}

/// The key that is meant where none is named.
pub(crate) fn only_key(names: std::collections::BTreeSet<KeyName>) -> Result<KeyName> {
    match Vec::from_iter(names).as_slice() {
        [only] => Ok(only.clone()),
        [] => refuse!("there is no key yet; make one with `quorate keygen`"),
        names => refuse!("choose a key with --key: {}", itertools::join(names, ", ")),
    }
}

pub(crate) fn taken(name: &KeyName) -> Error {
    Error::new(
        ErrorKind::KeyExists,
        format!("there is a key {name} already; choose another name"),
    )
}

pub(crate) fn missing(name: &KeyName) -> Error {
    Error::new(ErrorKind::NoSuchKey, format!("there is no key {name}"))
}
