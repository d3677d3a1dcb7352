//! What a party does, and the party that a client starts for itself and talks to over pipes.

pub(crate) mod renewal;
mod repair;
mod runner;
pub(crate) mod tasks;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use quorate_algebra::Access;
use quorate_net::{Identity, Mesh, Peer};

pub(crate) use self::runner::Runner;
use crate::store::{Folder, Store};
use crate::wire::{self, Answer, Command, Order, Reply, Task, Transfer};
use crate::{Error, Fault, KeyName, Purpose, Result, Secret, quorum};

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(200);
/// How long an old party, which has no session, waits for the others of a resharing.
const GIVING: Duration = Duration::from_secs(15);

/// Answers commands from standard input, with the keys in `folder` or else with throwaway keys. Sealed shares
/// are opened by the file `seal`. The process ends as soon as its input does, so it never outlives its client.
pub fn serve_pipes(folder: Option<&Path>, seal: Option<&Path>) -> io::Result<()> {
    // The standard streams' own buffers would keep copies of shares.
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = Mutex::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let reply = |reply| output.lock().unwrap_or_else(PoisonError::into_inner).write_all(&wire::frame(&reply));
    let purpose = wire::read(&mut input)?;
    let (progress, (sender, commands)) = (AtomicU64::new(0), mpsc::channel());

    std::thread::scope(|scope| {
        scope.spawn(move || {
            while wire::read::<Command>(&mut input).is_ok_and(|command| sender.send(command).is_ok()) {}
            std::process::exit(0);
        });
        let worker = scope.spawn(|| {
            let mut party = Party::open(folder, purpose, seal);
            for command in commands {
                progress.store(0, Relaxed);
                let report = |fraction: f64| progress.store(fraction.to_bits(), Relaxed);
                let answer = party
                    .as_mut()
                    .map_err(|error| error.clone())
                    .and_then(|party| party.answer(command, &report));
                let _ = reply(Reply::Done(Box::new(answer)));
            }
        });
        while !worker.is_finished() && reply(Reply::Alive(f64::from_bits(progress.load(Relaxed)))).is_ok() {
            std::thread::sleep(HEARTBEAT);
        }
        std::process::exit(1)
    })
}

/// How the committee stands, and one key or all, of those that are `visible`.
pub(crate) fn describe(
    folder: &Folder,
    name: Option<KeyName>,
    visible: impl Fn(&KeyName) -> bool,
) -> Result<Answer> {
    let names = name.map_or_else(|| folder.names(), |name| Ok(vec![name]))?;
    let (shown, hidden): (Vec<_>, Vec<_>) = names.into_iter().partition(visible);
    let standing = folder.standing();
    Ok(Answer {
        keys: shown.into_iter().map(|name| folder.state(name)).collect(),
        hidden: hidden.len(),
        sealed: folder.is_sealed(),
        digests: if folder.purpose == Purpose::Repair { repair::digests(folder) } else { Vec::new() },
        roster: Some(standing.seat.roster.clone()),
        next: standing.next.clone(),
        ..Answer::default()
    })
}

struct Party {
    store: Store,
    listener: Option<(TcpListener, Identity)>,
    timeout: Duration,
    runner: Option<Runner>,
    held: Option<Box<Order>>,
}

impl Party {
    fn open(folder: Option<&Path>, purpose: Purpose, seal: Option<&Path>) -> Result<Self> {
        let unnamed =
            || Error::input("its shares are sealed; name the passphrase or key file with QUORATE_SEAL_FILE");
        let secret = || seal.map_or_else(|| Err(unnamed()), Secret::read);
        let open = |path| Folder::open(path, purpose, &secret).map(|folder| Store::Folder(Arc::new(folder)));
        let store = folder
            .map_or(Ok(Store::Throwaway(BTreeMap::new())), open)
            .map_err(|error| Error::new(Fault::Unavailable, error))?;
        Ok(Self { store, listener: None, timeout: GIVING, runner: None, held: None })
    }

    fn answer(&mut self, command: Command, progress: &dyn Fn(f64)) -> Result<Answer> {
        match (command, &self.store) {
            (Command::Listen, _) => Ok(Answer { endpoint: Some(self.listen()?), ..Answer::default() }),
            (Command::Connect { me, access, members, peers, timeout }, _) => {
                self.timeout = timeout;
                self.connect(me, &access, &members, &peers).map(|()| Answer::default())
            }
            (Command::Describe(name), Store::Folder(folder)) => describe(folder, name, |_| true),
            (Command::Describe(_), Store::Throwaway(_)) => Ok(Answer::default()),
            (Command::Hold(order), store) => {
                match store {
                    Store::Folder(folder) if !order.throwaway => _ = tasks::vet(folder, &order)?,
                    Store::Throwaway(_) if order.throwaway => {}
                    _ => return Err(Error::input("a party on pipes has stored keys or throwaway ones")),
                }
                self.held = Some(order);
                Ok(Answer {
                    members: self.runner.as_ref().map(|runner| runner.members().into()).unwrap_or_default(),
                    ..Answer::default()
                })
            }
            (Command::Go, _) => self.go(progress),
        }
    }

    fn go(&mut self, progress: &dyn Fn(f64)) -> Result<Answer> {
        let mut order = *self.held.take().ok_or_else(|| Error::input("no request is held"))?;
        let (listener, timeout) = (self.listener.take(), self.timeout);
        let connect = |transfer: &Transfer, place: usize| {
            let (listener, identity) = listener.as_ref().ok_or_else(not_listening)?;
            let peer = |(address, certificate): (&String, &str)| {
                Ok(Peer { address: address.parse().map_err(Error::input)?, certificate: certificate.into() })
            };
            let peers = transfer
                .addresses
                .iter()
                .zip(transfer.certificates())
                .map(peer)
                .collect::<Result<Vec<_>>>()?;
            Ok(Mesh::connect(place, identity, listener, &peers, timeout)?)
        };
        match (&order.task, &self.store) {
            (Task::Give(transfer), Store::Folder(folder)) => {
                renewal::give(folder, transfer, &connect).map(|()| Answer::default())
            }
            (Task::Receive(transfer), Store::Folder(folder)) => {
                let (folder, transfer) = (folder.clone(), transfer.clone());
                let keep = move |shares| {
                    order.receive(shares);
                    order
                };
                renewal::receive(&folder, &transfer, &connect, keep, |order| self.run(order, progress))
            }
            _ => self.run(order, progress),
        }
    }

    fn run(&mut self, order: Order, progress: &dyn Fn(f64)) -> Result<Answer> {
        let mut runner = self.runner.take().ok_or_else(|| Error::input("the party is not connected"))?;
        runner.emulate(order.network)?;
        // Any error ends the session, and the peers hear of it.
        let mut answers = tasks::run(&mut self.store, &mut runner, vec![order], progress)
            .inspect_err(|_| runner.refuse())?;
        self.runner = Some(runner);
        Ok(answers.remove(0))
    }

    /// The folder, if its certificates can be relied on. Otherwise the client that started the parties introduces them.
    fn pinned(&self) -> Option<&Folder> {
        match &self.store {
            Store::Folder(folder) if folder.purpose != Purpose::Repair => Some(folder),
            _ => None,
        }
    }

    fn listen(&mut self) -> Result<Peer> {
        let identity =
            self.pinned().map_or_else(Identity::generate, |folder| Ok(folder.standing().identity.clone()))?;
        let bind = || {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .and_then(|listener| Ok((listener.local_addr()?, listener)))
        };
        let (address, listener) = bind().map_err(|error| Error::new(Fault::Unavailable, error))?;
        let peer = Peer { address, certificate: identity.certificate.clone() };
        self.listener = Some((listener, identity));
        Ok(peer)
    }

    fn connect(&mut self, me: usize, access: &Access, members: &[usize], peers: &[Peer]) -> Result<()> {
        let (quorum, (listener, identity)) =
            (quorum::to_compute(access, members)?, self.listener.take().ok_or_else(not_listening)?);
        let place = quorum
            .members
            .iter()
            .position(|&member| member == me)
            .filter(|_| quorum.members.len() == peers.len());
        let place = place.ok_or_else(|| Error::input("the party is none of the members"))?;
        if let Some(folder) = self.pinned() {
            let standing = folder.standing();
            if (standing.seat.me, &standing.seat.roster.access) != (me, access) {
                return Err(Error::new(Fault::Unavailable, "this folder belongs to another party")
                    .within(folder.path.display()));
            }
            if let Some((&party, _)) = quorum
                .members
                .iter()
                .zip(peers)
                .find(|&(&party, peer)| !standing.certificates_of(party).contains(&&*peer.certificate))
            {
                let cause = format!(
                    "{} has another certificate than in this party's party.toml",
                    standing.seat.roster.name(party)
                );
                return Err(Error::new(Fault::Unavailable, cause));
            }
        }
        let mut runner = Runner::start(
            Mesh::connect(place, &identity, &listener, peers, self.timeout)?,
            access,
            quorum,
            false,
        )?;
        if let Some(folder) = self.pinned() {
            renewal::reconcile(folder, &mut runner)?;
        }
        self.runner = Some(runner);
        Ok(())
    }
}

fn not_listening() -> Error {
    Error::input("the party does not listen")
}
