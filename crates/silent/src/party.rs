//! One party's process: on a host of its own, or on the pipes of a launcher.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_net::{Identity, Mesh, Network, Peer};
use quorate_runtime::wire::Answer;
use quorate_runtime::{Error, Listener, Progress, Result, refuse, replies};
use serde::{Deserialize, Serialize};

use crate::joint::Order;
use crate::making::{self, Made};
use crate::sign::{MAX_BATCH, Signing, sign};
use crate::store::Store;
use crate::{Lpn, Parameters};

/// How the parties talk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    /// How long a party may be silent.
    pub timeout: Duration,
    /// The network that parties on one machine emulate.
    pub network: Network,
}

/// What to sign, and how. Each party hashes the messages itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The messages.
    #[serde(with = "serde_with::As::<Vec<serde_with::Bytes>>")]
    pub messages: Vec<Vec<u8>>,
    /// How the parties talk.
    pub link: Link,
}

/// What an expansion cost one party.
#[derive(Serialize, Deserialize)]
pub struct Expansion {
    /// The time, with that of storing the tuples.
    pub time: Duration,
    /// The most memory that the process had resident, where the system tells.
    pub peak_rss_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize, derive_more::From)]
pub enum Command {
    Name(Name),
    CatchUp(CatchUp),
    Expand(Expand),
    Listen(Listen),
    Sign(Sign),
    SetUp(SetUp),
    Refill(Refill),
}

/// Tell the `id` of the party's seed.
#[derive(Serialize, Deserialize)]
pub struct Name;

/// Adopt a seed that is kept, if it is one of these.
#[derive(Serialize, Deserialize)]
pub struct CatchUp(pub Vec<[u8; 16]>);

#[derive(Serialize, Deserialize)]
pub struct Expand;

/// Open a port for one of the commands below, unless the party cannot do that.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Listen {
    Signing,
    SetUp,
    Refill(usize),
}

/// Sign among the parties at these addresses.
#[derive(Serialize, Deserialize)]
pub struct Sign(pub Request, pub Vec<SocketAddr>);

#[derive(Serialize, Deserialize)]
pub struct SetUp(pub Parameters, pub Link, pub Vec<Peer>);

/// Make so many tuples.
#[derive(Serialize, Deserialize)]
pub struct Refill(pub usize, pub Link, pub Vec<SocketAddr>);

replies! {
    Name => [u8; 16],
    CatchUp => (),
    Expand => Expansion,
    Listen => Peer,
    Sign => Signing,
    SetUp => Made,
    Refill => Made,
}

/// Signs as the party in `folder`. `addresses` has every party's, in order.
pub fn sign_among(
    folder: &Path,
    witnesses: &Path,
    addresses: &[SocketAddr],
    request: &Request,
) -> Result<Signing> {
    let store = Store::open(folder, witnesses)?;
    store.used()?;
    connect_and_sign(&store, None, addresses, request)
}

/// Makes a key with `peers`, as the one among them that has this `identity`. Its seed goes into `folder`.
pub fn set_up_among(
    folder: &Path,
    identity: &Identity,
    peers: &[Peer],
    (lpn, tuples): (Lpn, usize),
    link: &Link,
    progress: Progress,
) -> Result<Made> {
    let parameters = Parameters::new(peers.len(), lpn, tuples)?;
    connect_and_set_up(folder, identity, None, peers, parameters, link, progress)
}

/// Makes a seed for so many `tuples` as the party in `folder`, and expands it. `addresses` has every party's, in order.
pub fn refill_among(
    folder: &Path,
    witnesses: &Path,
    addresses: &[SocketAddr],
    tuples: usize,
    link: &Link,
    progress: Progress,
) -> Result<Made> {
    let store = Store::open(folder, witnesses)?;
    let made = connect_and_refill(&store, None, addresses, tuples, link, &|done| {
        progress(0.9 * done)
    })?;
    Store::open(folder, witnesses)?.expand(&|done| progress(0.9 + 0.1 * done))?;
    Ok(made)
}

impl Link {
    /// Connects the party with this `identity`, on the port of its `listener` or else at its own address.
    fn connect(
        &self,
        identity: &Identity,
        listener: Option<Listener>,
        peers: &[Peer],
    ) -> Result<Mesh> {
        self.network.check(peers.len())?;
        let Some(me) = peers
            .iter()
            .position(|peer| peer.certificate == identity.certificate)
        else {
            refuse!("this party's own identity is not among those that were given");
        };
        let mut mesh = match listener {
            Some(listener) => listener.connect(me, peers, self.timeout)?,
            None => {
                let address = peers[me].address;
                let socket = TcpListener::bind(address)
                    .map_err(|error| Error::unavailable(error).within(address))?;
                Mesh::connect(me, identity, &socket, peers, self.timeout)?
            }
        };
        mesh.emulate(&self.network)?;
        Ok(mesh)
    }

    /// The same for the party of `store`. The peers' certificates come from its own seed, and never from a launcher.
    fn connect_known(
        &self,
        store: &Store,
        listener: Option<Listener>,
        addresses: &[SocketAddr],
    ) -> Result<Mesh> {
        let certificates = &store.seed.header.certificates;
        if addresses.len() != certificates.len() {
            refuse!(
                "the seeds are for {} parties, who all must take part, but there are {}",
                certificates.len(),
                addresses.len()
            );
        }
        let peer = |(&address, certificate): (_, &String)| Peer {
            address,
            certificate: certificate.clone(),
        };
        self.connect(
            &store.seed.identity(),
            listener,
            &addresses.iter().zip(certificates).map(peer).collect_vec(),
        )
    }
}

fn connect_and_sign(
    store: &Store,
    listener: Option<Listener>,
    addresses: &[SocketAddr],
    request: &Request,
) -> Result<Signing> {
    if !(1..=MAX_BATCH).contains(&request.messages.len()) {
        refuse!("a request has 1 to {MAX_BATCH} messages");
    }
    sign(
        request.link.connect_known(store, listener, addresses)?,
        store,
        &request.messages,
    )
}

fn connect_and_set_up(
    folder: &Path,
    identity: &Identity,
    listener: Option<Listener>,
    peers: &[Peer],
    parameters: Parameters,
    link: &Link,
    progress: Progress,
) -> Result<Made> {
    let certificates = &peers
        .iter()
        .map(|peer| peer.certificate.clone())
        .collect_vec();
    if !certificates.iter().all_unique() {
        refuse!("one identity is given twice");
    }
    making::check_unused(folder, certificates)?;
    let order = Order {
        parameters,
        certificates,
        public_key: None,
    };
    let mesh = link.connect(identity, listener, peers)?;
    making::set_up(mesh, folder, identity, &order, progress)
}

fn connect_and_refill(
    store: &Store,
    listener: Option<Listener>,
    addresses: &[SocketAddr],
    tuples: usize,
    link: &Link,
    progress: Progress,
) -> Result<Made> {
    let parameters = making::plan_refill(store, tuples)?;
    making::refill(
        link.connect_known(store, listener, addresses)?,
        store,
        parameters,
        progress,
    )
}

/// Makes this process the party in `folder`, for the [`Launcher`](crate::Launcher) that has started it.
pub fn serve_pipes(folder: &Path, witnesses: &Path) -> io::Result<()> {
    let store = || Store::open(folder, witnesses);
    let serve = |port: &mut Option<(Listener, Identity)>, command, progress: Progress| {
        let mut open_port = || {
            port.take()
                .ok_or_else(|| Error::input("the party does not listen"))
        };
        match command {
            Command::Name(_) => Ok(Answer::to::<Name>(store()?.seed.header.id)),
            Command::CatchUp(CatchUp(ids)) => store()?
                .catch_up(|next| ids.contains(&next.id))
                .map(drop)
                .map(Answer::to::<CatchUp>),
            Command::Expand(_) => {
                let store = store()?;
                let start = Instant::now();
                store.expand(progress)?;
                let peak_rss_bytes = quorate_net::peak_rss_bytes(std::process::id());
                Ok(Answer::to::<Expand>(Expansion {
                    time: start.elapsed(),
                    peak_rss_bytes,
                }))
            }
            Command::Listen(purpose) => {
                let identity = match purpose {
                    Listen::SetUp => Identity::generate()?,
                    Listen::Signing => {
                        store().and_then(|store| store.used().map(|_| store.seed.identity()))?
                    }
                    Listen::Refill(tuples) => store().and_then(|store| {
                        making::plan_refill(&store, tuples).map(|_| store.seed.identity())
                    })?,
                };
                let (listener, identity) = port.insert((Listener::default(), identity));
                listener.open(identity.clone()).map(Answer::to::<Listen>)
            }
            Command::Sign(Sign(request, addresses)) => {
                connect_and_sign(&store()?, Some(open_port()?.0), &addresses, &request)
                    .map(Answer::to::<Sign>)
            }
            Command::SetUp(SetUp(parameters, link, peers)) => {
                let (listener, identity) = open_port()?;
                connect_and_set_up(
                    folder,
                    &identity,
                    Some(listener),
                    &peers,
                    parameters,
                    &link,
                    progress,
                )
                .map(Answer::to::<SetUp>)
            }
            Command::Refill(Refill(tuples, link, addresses)) => connect_and_refill(
                &store()?,
                Some(open_port()?.0),
                &addresses,
                tuples,
                &link,
                progress,
            )
            .map(Answer::to::<Refill>),
        }
    };
    quorate_runtime::serve_pipes(|| Ok(None), serve)
}
