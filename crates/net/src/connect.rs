//! Connects every pair of parties. Each calls those before it and waits for those after it.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustls::{ClientConnection, Connection, ServerConnection};
use serde::{Deserialize, Serialize};

use crate::identity::{NAME, parse};
use crate::link::{Link, wait};
use crate::{Error, Identity, Mesh};

/// How long a caller who has not yet shown a certificate can keep a party from the next one.
const STRANGER: Duration = Duration::from_secs(3);

const REDIAL: Duration = Duration::from_millis(20);

/// Where a party listens, and the certificate that it must show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    /// Its address.
    pub address: SocketAddr,
    /// Its certificate, in PEM.
    pub certificate: String,
}

impl Mesh {
    /// Connects party `me` to all the other `peers`. Here and in every round, a party that sends
    /// nothing for `timeout` is given up. Callers who are not among the peers are turned away.
    pub fn connect(
        me: usize,
        identity: &Identity,
        listener: &TcpListener,
        peers: &[Peer],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let certificates = peers
            .iter()
            .map(|peer| parse(&peer.certificate))
            .collect::<Result<Vec<_>, _>>()?;
        let mut links = BTreeMap::new();
        for party in 0..me {
            let config = identity.client(&certificates[party])?;
            let call = || {
                let tls = ClientConnection::new(config, NAME.try_into().map_err(io::Error::other)?);
                let socket = dial(peers[party].address, timeout)?;
                let (tls, socket) =
                    handshake(tls.map_err(io::Error::other)?.into(), socket, timeout)?;
                Link::new(party, tls, socket, timeout)
            };
            links.insert(party, call().map_err(|error| Link::failure(party, &error))?);
        }

        let config = identity.server(&certificates)?;
        let deadline = Instant::now() + timeout;
        while let Some(awaited) = (me + 1..peers.len()).find(|party| !links.contains_key(party)) {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !wait(&mut [PollFd::new(listener, PollFlags::IN)], left) {
                return Err(Error::Silent { party: awaited });
            }
            let answer = || {
                let tls = ServerConnection::new(config.clone()).ok()?;
                let (tls, socket) =
                    handshake(tls.into(), listener.accept().ok()?.0, left.min(STRANGER)).ok()?;
                let shown = tls.peer_certificates()?.first()?;
                let party = (me + 1..peers.len()).find(|&party| certificates[party] == *shown)?;
                Some((party, Link::new(party, tls, socket, timeout).ok()?))
            };
            if let Some((party, link)) = answer() {
                links.entry(party).or_insert(link);
            }
        }
        Ok(Self::new(me, links.into_values().collect(), timeout))
    }
}

/// Calls until the peer listens, since it may have started later.
fn dial(address: SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    let deadline = Instant::now() + timeout;
    loop {
        match TcpStream::connect_timeout(&address, timeout) {
            Err(error)
                if error.kind() == io::ErrorKind::ConnectionRefused
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(REDIAL)
            }
            result => return result,
        }
    }
}

pub(crate) fn handshake(
    mut tls: Connection,
    mut socket: TcpStream,
    timeout: Duration,
) -> io::Result<(Connection, TcpStream)> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    let deadline = Instant::now() + timeout;
    while tls.is_handshaking() || tls.wants_write() {
        if Instant::now() > deadline {
            return Err(io::ErrorKind::TimedOut.into());
        } else if tls.wants_write() {
            tls.write_tls(&mut socket)?;
        } else {
            match tls.read_tls(&mut socket) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        tls.process_new_packets().map_err(io::Error::other)?;
    }
    Ok((tls, socket))
}

/// Runs `party` on one thread for each of `parties` meshes, connected over loopback with new identities.
/// It is for tests and examples: real parties do not share a process.
///
/// # Panics
/// If loopback is unavailable, or `party` panics.
pub fn on_loopback<T: Send>(
    parties: usize,
    timeout: Duration,
    party: impl Fn(Mesh) -> T + Sync,
) -> Vec<T> {
    let listen = || TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
    let hosts: Vec<_> = (0..parties)
        .map(|_| (Identity::generate().expect("an identity"), listen()))
        .collect();
    let peer = |(identity, listener): &(Identity, TcpListener)| Peer {
        address: listener.local_addr().expect("a bound port"),
        certificate: identity.certificate.clone(),
    };
    let peers: Vec<_> = hosts.iter().map(peer).collect();
    let run = |me: usize| {
        party(Mesh::connect(me, &hosts[me].0, &hosts[me].1, &peers, timeout).expect("a mesh"))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..parties)
            .map(|me| scope.spawn(move || run(me)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a party that does not panic"))
            .collect()
    })
}
