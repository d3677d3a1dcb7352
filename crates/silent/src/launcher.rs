//! Starts a process for each party of a key on this machine. It sees no secret.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_files::keys::PublicKey;
use quorate_files::{NewFolder, PUBLIC};
use quorate_runtime::{About, Error, Parties, Result, Settings, unanimous};

use crate::party::{
    CatchUp, Command, Expand, Expansion, Link, Listen, Name, Refill, Request, SetUp, Sign,
};
use crate::sign::Signing;
use crate::store::is_party;
use crate::succession::NEXT;
use crate::{Made, Parameters};

/// Runs parties as processes on this machine.
pub struct Launcher {
    /// The binary, the timeout, the emulated network, and who hears of an expansion's progress.
    pub settings: Settings,
    /// Where the parties keep their second counts.
    pub witnesses: PathBuf,
}

/// The folders of the parties in `folder`, or that one if it is a party's own.
pub fn party_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    if is_party(folder) {
        return Ok(vec![folder.into()]);
    }
    let folders = (1..)
        .map(|party| folder.join(format!("party-{party}")))
        .take_while(|path| path.is_dir())
        .collect_vec();
    if folders.is_empty() {
        return Err(Error::file(folder, "there are no seeds here")
            .advise("make them with `quorate silent setup`"));
    }
    Ok(folders)
}

impl Launcher {
    /// Has the parties make a key, and a folder for each in `folder`, which must be new or empty. The public key is in
    /// `public.pem` there.
    pub fn set_up(&self, folder: &Path, parameters: Parameters) -> Result<(PublicKey, Vec<Made>)> {
        let new = NewFolder::begin(folder, |name| name.starts_with("party-"))?;
        let folders = (1..=parameters.parties).map(|party| folder.join(format!("party-{party}")));
        let mut parties = self.start(&folders.collect_vec())?;
        let all = parties.all();
        let peers = parties.ask(&all, |_| Listen::SetUp)?;
        let made = parties.ask(&all, |_| SetUp(parameters, self.link(), peers.clone()))?;
        let public_key = PublicKey::new(
            Curve::Secp256k1,
            unanimous(made.iter().map(|made| &made.public_key))?,
        )?;
        new.finish("public.pem", public_key.to_pem().as_bytes(), PUBLIC)?;
        Ok((public_key, made))
    }

    /// Has the parties in `folder` make seeds for so many `tuples`, in place of those that they have.
    pub fn refill(&self, folder: &Path, tuples: usize) -> Result<Vec<Made>> {
        let (_turn, mut parties, addresses) = self.gather(folder, Listen::Refill(tuples))?;
        parties.ask(&parties.all(), |_| {
            Refill(tuples, self.link(), addresses.clone())
        })
    }

    /// Where a refill was cut short after one of the parties in `folders` had adopted its seed, has the others do so.
    pub fn catch_up(&self, folders: &[PathBuf]) -> Result<()> {
        if folders.iter().any(|folder| folder.join(NEXT).exists()) {
            let mut parties = self.start(folders)?;
            let ids = parties.ask(&parties.all(), |_| Name)?;
            parties.ask(&parties.all(), |_| CatchUp(ids.clone()))?;
        }
        Ok(())
    }

    /// Expands the seed of the party in `folder`.
    pub fn expand(&self, folder: &Path) -> Result<Expansion> {
        Ok(self
            .start(&[folder.into()])?
            .ask(&[0], |_| Expand)?
            .remove(0))
    }

    /// What each party in `folder` gives for `messages`. Their signatures are the same. Other launchers wait their turn.
    pub fn sign(&self, folder: &Path, messages: Vec<Vec<u8>>) -> Result<Vec<Signing>> {
        let (_turn, mut parties, addresses) = self.gather(folder, Listen::Signing)?;
        let request = Request {
            messages,
            link: self.link(),
        };
        let signings = parties.ask(&parties.all(), |_| Sign(request.clone(), addresses.clone()))?;
        unanimous(signings.iter().map(|signing| &signing.signatures))?;
        Ok(signings)
    }

    /// Waits for its turn at `folder`, and has all its parties listen.
    fn gather(
        &self,
        folder: &Path,
        purpose: Listen,
    ) -> Result<(File, Parties<Command>, Vec<SocketAddr>)> {
        let folders = party_folders(folder)?;
        if folders[0] == folder {
            return Err(Error::file(folder, "this is one party's folder")
                .advise("give every party's --address"));
        }
        let turn = File::open(folder).about(folder)?;
        turn.lock().about(folder)?;
        self.catch_up(&folders)?;
        let mut parties = self.start(&folders)?;
        let peers = parties.ask(&parties.all(), |_| purpose)?;
        Ok((
            turn,
            parties,
            peers.iter().map(|peer| peer.address).collect(),
        ))
    }

    fn link(&self) -> Link {
        Link {
            timeout: self.settings.timeout,
            network: self.settings.network.clone(),
        }
    }

    fn start(&self, folders: &[PathBuf]) -> Result<Parties<Command>> {
        let names = folders.iter().map(|folder| {
            folder
                .file_name()
                .unwrap_or(folder.as_ref())
                .display()
                .to_string()
        });
        Parties::start(names.collect(), &self.settings, |party| {
            vec![
                "--silent".into(),
                (&self.witnesses).into(),
                "--".into(),
                (&folders[party]).into(),
            ]
        })
    }
}
