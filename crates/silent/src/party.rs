//! One party's process: on a host of its own, or on the pipes of a launcher.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use quorate_net::{Mesh, Network, Peer};
use quorate_runtime::wire::Answer;
use quorate_runtime::{Error, Listen, Listener, Result, refuse, replies};
use serde::{Deserialize, Serialize};

use crate::sign::{MAX_BATCH, Signing, sign};
use crate::store::Store;

/// What to sign, and how. Each party hashes the messages itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The messages.
    #[serde(with = "serde_with::As::<Vec<serde_with::Bytes>>")]
    pub messages: Vec<Vec<u8>>,
    /// How long a party may be silent.
    pub timeout: Duration,
    /// The network that parties on one machine emulate.
    pub network: Network,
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
    Expand(Expand),
    Listen(Listen),
    Sign(Sign),
}

#[derive(Serialize, Deserialize)]
pub struct Expand;

/// Sign among the parties at these addresses.
#[derive(Serialize, Deserialize)]
pub struct Sign(pub Request, pub Vec<SocketAddr>);

replies! {
    Expand => Expansion,
    Sign => Signing,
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
    connect_and_sign(&store, addresses, request, |me, peers| {
        let socket = TcpListener::bind(addresses[me])
            .map_err(|error| Error::unavailable(error).within(addresses[me]))?;
        Ok(Mesh::connect(
            me,
            &store.seed.identity(),
            &socket,
            peers,
            request.timeout,
        )?)
    })
}

/// The peers' certificates come from the party's own seed, and never from a launcher.
fn connect_and_sign(
    store: &Store,
    addresses: &[SocketAddr],
    request: &Request,
    connect: impl FnOnce(usize, &[Peer]) -> Result<Mesh>,
) -> Result<Signing> {
    let parties = store.seed.header.parameters.parties;
    if addresses.len() != parties {
        refuse!(
            "the seeds were dealt to {parties} parties, who all must sign, but there are {}",
            addresses.len()
        );
    } else if !(1..=MAX_BATCH).contains(&request.messages.len()) {
        refuse!("a request has 1 to {MAX_BATCH} messages");
    }
    let peers: Vec<_> = addresses
        .iter()
        .zip(&store.seed.header.certificates)
        .map(|(&address, certificate)| Peer {
            address,
            certificate: certificate.clone(),
        })
        .collect();
    request.network.check(parties)?;
    let mut mesh = connect(store.seed.me(), &peers)?;
    mesh.emulate(&request.network)?;
    sign(mesh, store, &request.messages)
}

/// Makes this process the party in `folder`, for the [`Launcher`](crate::Launcher) that has started it.
pub fn serve_pipes(folder: &Path, witnesses: &Path) -> io::Result<()> {
    let open = || Ok((Store::open(folder, witnesses)?, Listener::default()));
    quorate_runtime::serve_pipes(open, |(store, listener), command, progress| match command {
        Command::Expand(_) => {
            let start = Instant::now();
            store.expand(progress)?;
            let peak_rss_bytes = quorate_net::peak_rss_bytes(std::process::id());
            Ok(Answer::to::<Expand>(Expansion {
                time: start.elapsed(),
                peak_rss_bytes,
            }))
        }
        Command::Listen(_) => store
            .used()
            .and_then(|_| listener.open(store.seed.identity()))
            .map(Answer::to::<Listen>),
        Command::Sign(Sign(request, addresses)) => {
            let listener = std::mem::take(listener);
            let connect = |me, peers: &[Peer]| listener.connect(me, peers, request.timeout);
            connect_and_sign(store, &addresses, &request, connect).map(Answer::to::<Sign>)
        }
    })
}
