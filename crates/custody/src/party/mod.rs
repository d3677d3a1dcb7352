//! What a party does, and the party that a coordinator starts for itself and talks to over pipes.

mod confirmation;
mod keygen;
pub(crate) mod renewal;
mod repair;
pub(crate) mod tasks;
pub(crate) mod uses;
mod wallets;

use std::io;
use std::path::Path;
use std::time::Duration;

use quorate_net::{Identity, Peer};
use quorate_runtime::wire::Answer;
use quorate_runtime::{Connect, Context, Listen, Listener, Progress, Runner, Settings};

use crate::requests::{
    Command, Describe, Examine, Give, PartyStatus, Receive, ShareDigest, Submission, Task, Transfer,
};
use crate::store::Folder;
use crate::{Error, KeyName, Purpose, Result, Secret, refuse};

/// Answers commands from standard input, with the keys in `folder`. Sealed shares are opened by the file `seal`.
pub fn serve_pipes(folder: &Path, purpose: Purpose, seal: Option<&Path>) -> io::Result<()> {
    let secret = || match seal {
        Some(path) => Secret::read(path),
        None => {
            refuse!("its shares are sealed; name the passphrase or key file with QUORATE_SEAL_FILE")
        }
    };
    let open = || {
        Ok(Party {
            folder: Folder::open(folder, purpose, &secret).map_err(Error::unavailable)?,
            listener: Listener::default(),
            timeout: Settings::default().timeout,
            runner: None,
            submitted: None,
        })
    };
    quorate_runtime::serve_pipes(open, Party::answer)
}

/// How the committee stands, and one key or all, of those that are `visible`.
pub(crate) fn describe(
    folder: &Folder,
    Describe(name): Describe,
    unreached: Vec<usize>,
    visible: impl Fn(&KeyName) -> bool,
) -> Result<Answer> {
    let names = name.map_or_else(|| folder.names(), |name| Ok(vec![name]))?;
    let (shown, hidden): (Vec<_>, Vec<_>) = names.into_iter().partition(visible);
    let credentials = folder.credentials();
    Ok(Answer::to::<Describe>(PartyStatus {
        keys: shown.into_iter().map(|name| folder.state(name)).collect(),
        hidden: hidden.len(),
        sealed: folder.is_sealed(),
        bare_quorum: folder.allows_bare_quorum(),
        unreached,
        digests: if folder.purpose == Purpose::Repair {
            // Only the command that started this party hears these, and it could read the shares themselves.
            folder
                .shares()
                .map(|(place, key)| ShareDigest::of(&credentials, place, &key))
                .collect()
        } else {
            Vec::new()
        },
        roster: credentials.roster.clone(),
        next: credentials.next.clone(),
    }))
}

struct Party {
    folder: Folder,
    listener: Listener,
    timeout: Duration,
    runner: Option<Runner>,
    submitted: Option<Submission>,
}

impl Party {
    fn answer(&mut self, command: Command, progress: Progress) -> Result<Answer> {
        match command {
            Command::Listen(_) => {
                let identity = if self.is_pinned() {
                    self.folder.credentials().identity.clone()
                } else {
                    Identity::generate()?
                };
                self.listener.open(identity).map(Answer::to::<Listen>)
            }
            Command::Connect(connect) => self.connect(&connect).map(Answer::to::<Connect>),
            Command::Describe(request) => describe(&self.folder, request, Vec::new(), |_| true),
            Command::Examine(_) => Ok(Answer::to::<Examine>(Vec::new())),
            Command::Submit(submission) => {
                tasks::vet(&self.folder, &submission)?;
                self.submitted = Some(*submission);
                Ok(Answer::to::<Submission>(()))
            }
            Command::Start => self.start(progress),
        }
    }

    fn start(&mut self, progress: Progress) -> Result<Answer> {
        let Some(mut submission) = self.submitted.take() else {
            refuse!("no task has been submitted");
        };
        let listener = std::mem::take(&mut self.listener);
        let connect = |transfer: &Transfer, place| {
            let mut peers = Vec::new();
            for (address, certificate) in transfer.addresses.iter().zip(transfer.certificates()) {
                peers.push(Peer {
                    address: address.parse().map_err(Error::input)?,
                    certificate: certificate.into(),
                });
            }
            listener.connect(place, &peers, transfer.patience(place, self.timeout))
        };
        let mut run = |submission: Submission| {
            let Some(mut runner) = self
                .runner
                .take()
                .filter(|runner| runner.members() == submission.members)
            else {
                refuse!("the party is not connected to those parties");
            };
            runner.emulate(&submission.network)?;
            let context = Context::new(submission.options, progress);
            // Any error ends the session, and the peers hear of it.
            let mut answers = tasks::run(&self.folder, &mut runner, vec![submission.task], context)
                .inspect_err(|_| runner.session.refuse())?;
            self.runner = Some(runner);
            Ok(answers.remove(0))
        };
        match &submission.task {
            Task::Give(Give(transfer)) => {
                renewal::give(&self.folder, transfer, &|place| connect(transfer, place))
            }
            Task::Receive(Receive(transfer)) => {
                let transfer = transfer.clone();
                let keep = move |shares| {
                    submission.receive(shares);
                    submission
                };
                renewal::receive(
                    &self.folder,
                    &transfer,
                    &|place| connect(&transfer, place),
                    keep,
                    run,
                )
            }
            _ => run(submission),
        }
    }

    /// Whether the folder's certificates can be relied on. Otherwise the coordinator introduces the parties.
    fn is_pinned(&self) -> bool {
        self.folder.purpose != Purpose::Repair
    }

    fn connect(&mut self, connect: &Connect) -> Result<()> {
        let credentials = self.folder.credentials();
        let roster = &credentials.roster;
        if credentials.me != connect.me || roster.access != connect.access {
            refuse!(Unavailable: "{}: this folder belongs to another party", self.folder.path.display());
        }
        for (&party, peer) in connect.members.iter().zip(&connect.peers) {
            if self.is_pinned()
                && !credentials
                    .certificates_of(party)
                    .contains(&&*peer.certificate)
            {
                let name = roster.name(party);
                refuse!(Unavailable:
                    "{name} has another certificate than in this party's party.toml");
            }
        }
        self.timeout = connect.timeout;
        let mut runner = self.listener.start(connect)?;
        if self.is_pinned() {
            renewal::reconcile(&self.folder, &mut runner)?;
        }
        self.runner = Some(runner);
        Ok(())
    }
}
