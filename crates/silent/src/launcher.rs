//! Starts a process for each party of a deal on this machine. It sees no secret.

use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quorate_runtime::{About, Error, Listen, Parties, Result, Settings, unanimous};

use crate::party::{Command, Expand, Expansion, Request, Sign};
use crate::sign::Signing;
use crate::store::SEED;

/// Runs parties as processes on this machine.
pub struct Launcher {
    /// The binary, the timeout, the emulated network, and who hears of an expansion's progress.
    pub settings: Settings,
    /// Where the parties keep their second counts.
    pub witnesses: PathBuf,
}

/// The folders of the parties in `folder`, or that one if it is a party's own.
pub fn party_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(SEED).exists() {
        return Ok(vec![folder.into()]);
    }
    let folders = (1..)
        .map(|party| folder.join(format!("party-{party}")))
        .take_while(|path| path.is_dir())
        .collect_vec();
    if folders.is_empty() {
        return Err(Error::file(folder, "there are no seeds here")
            .advise("make them with `quorate silent deal`"));
    }
    Ok(folders)
}

impl Launcher {
    /// Expands the seed of the party in `folder`.
    pub fn expand(&self, folder: &Path) -> Result<Expansion> {
        Ok(self
            .start(&[folder.into()])?
            .ask(&[0], |_| Expand)?
            .remove(0))
    }

    /// What each party in `folder` gives for `messages`. Their signatures are the same. Other launchers wait their turn.
    pub fn sign(&self, folder: &Path, messages: Vec<Vec<u8>>) -> Result<Vec<Signing>> {
        let folders = party_folders(folder)?;
        if folders[0] == folder {
            return Err(Error::file(folder, "this is one party's folder")
                .advise("give every party's --address"));
        }
        let turn = File::open(folder).about(folder)?;
        turn.lock().about(folder)?;
        let mut parties = self.start(&folders)?;
        let all = parties.all();
        let addresses = parties
            .ask(&all, |_| Listen)?
            .iter()
            .map(|peer| peer.address)
            .collect_vec();
        let request = Request {
            messages,
            timeout: self.settings.timeout,
            network: self.settings.network.clone(),
        };
        let signings = parties.ask(&all, |_| Sign(request.clone(), addresses.clone()))?;
        unanimous(signings.iter().map(|signing| &signing.signatures))?;
        Ok(signings)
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
