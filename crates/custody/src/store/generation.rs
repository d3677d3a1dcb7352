//! How a refresh replaces a party's shares and TLS key, whenever it may be cut short.
//!
//! The new files are written to `next`, with `party.toml` last. Renaming that folder to `current` is the
//! one step that decides, and is taken only once every party has stored its own. The files are then moved
//! into place, which whoever next opens the folder completes.

use std::path::Path;

use quorate_files::{self as files, PRIVATE};
use quorate_net::Identity;

use super::{Edit, Folder, KEYS, Place, missing};
use crate::committee::{Membership, PARTY_FILE, Roster};
use crate::identity::{self, KEY_FILE};
use crate::key::Key;
use crate::{KeyName, Result, refuse};

pub(super) const NEXT: &str = "next";
pub(super) const DECIDED: &str = "current";

/// A party's place and TLS key, and the committee that a refresh has prepared.
#[derive(derive_more::Deref)]
pub(crate) struct Credentials {
    #[deref]
    pub membership: Membership,
    pub identity: Identity,
    pub next: Option<Roster>,
}

impl Credentials {
    pub(super) fn read(folder: &Path, _: &Edit) -> Result<Self> {
        let membership = Membership::open(folder)?;
        let next = Membership::open(&folder.join(NEXT))
            .ok()
            .map(|next| next.roster)
            // A host has been replaced since it was prepared.
            .filter(|next| next.generation > membership.roster.generation);
        Ok(Self {
            identity: identity::identity(folder, &membership.roster.certificates[membership.me])?,
            membership,
            next,
        })
    }

    pub fn check_prepared(&self, fingerprint: &[u8; 32]) -> Result<()> {
        match &self.next {
            Some(next) if next.fingerprint() == *fingerprint => Ok(()),
            _ => refuse!(Unavailable: "no such refresh is prepared"),
        }
    }

    /// The certificates that `party` may show.
    pub fn certificates_of(&self, party: usize) -> Vec<&str> {
        let mut certificates = self.roster.certificates_of(party);
        if let Some(next) = &self.next {
            certificates.extend(next.certificates.get(party).map(String::as_str));
        }
        certificates
    }
}

impl Folder {
    /// Stores the next generation beside the current one, in place of any that was never decided. This party has `given` its
    /// shares of some of the `keys`.
    pub fn prepare(
        &self,
        membership: Membership,
        identity: &Identity,
        keys: &[Key],
        given: &[KeyName],
    ) -> Result<()> {
        let edit = Edit::begin(&self.path)?;
        // A key may have moved to another committee since it was read.
        if let Some(name) = given.iter().find(|name| !self.has(name)) {
            return Err(missing(name));
        }
        let next = self.path.join(NEXT);
        let write = || {
            files::remove(&next.join(PARTY_FILE))?;
            files::remove(&next)?;
            files::create_private_folder(&next)?;
            files::create_private_folder(&next.join(KEYS))?;
            for key in keys {
                files::store(
                    &self.file(&key.info.name, Place::Prepared),
                    &self.encode(key),
                    PRIVATE,
                )?;
            }
            files::store(&next.join(KEY_FILE), identity.key.as_bytes(), PRIVATE)?;
            membership.store(&next)
        };
        let written = write();
        self.reload(&edit)?;
        written
    }

    /// This party's committee with the new host that `roster` has, or `None` if it has that host already.
    pub fn with_new_host(&self, roster: &Roster) -> Result<Option<Membership>> {
        let ours = self.credentials().membership.clone();
        if ours.roster.fingerprint() == roster.fingerprint() {
            return Ok(None);
        }
        match ours.roster.step_to(roster)? {
            (party, _) if party == ours.me => refuse!("this is the party that is being replaced"),
            (_, roster) => Ok(Some(Membership { roster, ..ours })),
        }
    }

    /// Goes on as that committee, and tells whether it is new.
    pub fn replace_host(&self, roster: &Roster) -> Result<bool> {
        let edit = Edit::begin(&self.path)?;
        let Some(membership) = self.with_new_host(roster)? else {
            return Ok(false);
        };
        membership.store(&self.path)?;
        self.reload(&edit).map(|_| true)
    }

    /// Moves on to the generation with this `fingerprint`, and erases the one before. Another signer may have done so.
    pub fn decide(&self, fingerprint: &[u8; 32]) -> Result<()> {
        let edit = Edit::begin(&self.path)?;
        let credentials = self.reload(&edit)?;
        if credentials.roster.fingerprint() != *fingerprint {
            credentials.check_prepared(fingerprint)?;
            files::rename(&self.path.join(NEXT), &self.path.join(DECIDED))?;
            complete(&self.path, &edit)?;
        }
        self.reload(&edit).map(drop)
    }

    /// Stops trusting the TLS keys of the generation before, now that every party has left it.
    pub fn retire(&self) -> Result<()> {
        if self.credentials().roster.other_certificates.is_empty() {
            return Ok(());
        }
        let edit = Edit::begin(&self.path)?;
        let mut membership = self.reload(&edit)?.membership.clone();
        membership.roster.other_certificates.clear();
        membership.store(&self.path)?;
        self.reload(&edit).map(drop)
    }
}

/// Moves the files of a generation that has been decided into place.
pub(super) fn complete(folder: &Path, _: &Edit) -> Result<()> {
    let decided = folder.join(DECIDED);
    if !decided.exists() {
        return Ok(());
    }
    let shares = decided.join(KEYS);
    if shares.exists() {
        let names: Vec<_> = files::entries(&shares)
            .map(|share| share.file_name())
            .collect();
        for name in names {
            files::rename(&shares.join(&name), &folder.join(KEYS).join(&name))?;
        }
        // Only an empty folder is removed, so a share that was not moved is never lost.
        std::fs::remove_dir(&shares).map_err(|error| files::Error::storage(&shares, error))?;
    }
    for name in [KEY_FILE, PARTY_FILE] {
        if decided.join(name).exists() {
            files::rename(&decided.join(name), &folder.join(name))?;
        }
    }
    files::remove(&decided)?;
    Ok(files::remove_staged(&folder.join(KEYS))?)
}
