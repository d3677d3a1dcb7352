//! Starts a process for each party of a deal on this machine. It sees no secret.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use quorate_custody::{Error, Fault, Result, frame, read_frame};
use serde::Serialize;

use crate::party::{Expansion, Order, Reply, Request};
use crate::sign::Signing;
use crate::store::SEED;

/// How long the other parties have to say what they saw, once one has failed.
const GRACE: Duration = Duration::from_secs(1);

/// Runs parties as processes on this machine.
pub struct Launcher {
    /// The `quorate` binary.
    pub program: PathBuf,
    /// Where the parties keep their second counts.
    pub witnesses: PathBuf,
}

struct Processes {
    children: Vec<Child>,
    replies: Receiver<(usize, Result<Reply>)>,
}

/// The folders of the parties in `folder`, or that one if it is a party's own.
pub fn party_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(SEED).exists() {
        return Ok(vec![folder.into()]);
    }
    let folders = Vec::from_iter(
        (1..).map(|party| folder.join(format!("party-{party}"))).take_while(|path| path.is_dir()),
    );
    if folders.is_empty() {
        return Err(
            Error::file(folder, "there are no seeds here").advise("make them with `quorate silent deal`")
        );
    }
    Ok(folders)
}

impl Launcher {
    /// Expands the seed of the party in `folder`. `progress` hears of the fraction done.
    pub fn expand(&self, folder: &Path, progress: &dyn Fn(f64)) -> Result<Expansion> {
        let mut party = self.start(&[folder.into()])?;
        party.tell(&Order::Expand);
        loop {
            match party.replies.recv().map_err(|_| ended())?.1? {
                Reply::Progress(fraction) => progress(fraction),
                Reply::Expanded(expansion) => return Ok(expansion),
                _ => return Err(ended()),
            }
        }
    }

    /// What each party in `folder` gives for `request`. Their signatures are the same. Other launchers wait their turn.
    pub fn sign(&self, folder: &Path, request: Request) -> Result<Vec<Signing>> {
        let folders = party_folders(folder)?;
        if folders[0] == folder {
            return Err(
                Error::file(folder, "this is one party's folder").advise("give every party's --address")
            );
        }
        let _turn = File::open(folder)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|error| Error::file(folder, error))?;
        let patience = request.timeout + GRACE + 8 * request.network.rtt + request.network.transfer(1 << 22);
        let mut parties = self.start(&folders)?;
        parties.tell(&Order::Sign(request));
        let addresses = parties.gather(patience, |reply| {
            if let Reply::Listening(address) = reply { Some(address) } else { None }
        })?;
        parties.tell(&addresses);
        let all = parties.gather(2 * patience, |reply| {
            if let Reply::Signed(signing) = reply { Some(signing) } else { None }
        })?;
        if all.iter().any(|signing| signing.signatures != all[0].signatures) {
            return Err(Error::new(Fault::Check, "a check failed: the parties gave different signatures"));
        }
        Ok(all)
    }

    fn start(&self, folders: &[PathBuf]) -> Result<Processes> {
        let (sender, replies) = mpsc::channel();
        let mut processes = Processes { children: Vec::new(), replies };
        for (party, folder) in folders.iter().enumerate() {
            let mut command = Command::new(&self.program);
            command
                .args(["party", "--silent"])
                .arg(&self.witnesses)
                .arg("--")
                .arg(folder)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped());
            let mut child = command.spawn().map_err(|error| Error::file(&self.program, error))?;
            let (sender, mut output) = (sender.clone(), child.stdout.take().expect("it is piped"));
            processes.children.push(child);
            std::thread::spawn(move || {
                loop {
                    let reply = read_frame(&mut output).unwrap_or_else(|_| Err(ended()));
                    let more = matches!(reply, Ok(Reply::Progress(_) | Reply::Listening(_)));
                    if sender.send((party, reply)).is_err() || !more {
                        break;
                    }
                }
            });
        }
        Ok(processes)
    }
}

fn ended() -> Error {
    Error::new(Fault::Unavailable, "its process ended")
}

impl Processes {
    /// A party that is gone is noticed when its reply is due.
    fn tell(&mut self, message: &impl Serialize) {
        let bytes = frame(message);
        self.children
            .iter_mut()
            .flat_map(|child| &mut child.stdin)
            .for_each(|input| _ = input.write_all(&bytes));
    }

    /// Every party's next reply, or else the gravest of their errors.
    fn gather<T>(&self, patience: Duration, expected: impl Fn(Reply) -> Option<T>) -> Result<Vec<T>> {
        let mut results: Vec<Option<Result<T>>> = self.children.iter().map(|_| None).collect();
        while results.iter().any(Option::is_none) {
            let failed = results.iter().flatten().any(Result::is_err);
            let Ok((party, reply)) = self.replies.recv_timeout(if failed { GRACE } else { patience }) else {
                break;
            };
            results[party] = Some(reply.and_then(|reply| expected(reply).ok_or_else(ended)));
        }
        let silent = || Err(Error::new(Fault::Unavailable, "it is silent"));
        let name = |(party, result): (usize, Option<Result<T>>)| {
            let spoke = result.is_some();
            result
                .unwrap_or_else(silent)
                .map_err(|error| (spoke, error.within(format!("party-{}", party + 1))))
        };
        let (replies, errors): (Vec<_>, Vec<_>) =
            itertools::Itertools::partition_result(results.into_iter().enumerate().map(name));
        let gravest =
            errors.into_iter().rev().max_by_key(|(spoke, error)| (error.fault, *spoke, !error.is_hearsay()));
        gravest.map_or(Ok(replies), |(_, error)| Err(error))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| _ = (child.kill(), child.wait()));
    }
}
