//! How parties that a client has started find one another: each opens a port, and the client tells each where
//! the others are.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_net::{Identity, Mesh, Peer};
use serde::{Deserialize, Serialize};

use crate::{About, Error, Parties, Result, Runner, quorum, refuse, replies};

/// Open a port.
#[derive(Serialize, Deserialize)]
pub struct Listen;

/// Start a session with the other members.
#[derive(Serialize, Deserialize)]
pub struct Connect {
    /// The party's number.
    pub me: usize,
    /// The whole structure.
    pub access: Replicated,
    /// The parties of the session.
    pub members: Vec<usize>,
    /// Where each of them listens.
    pub peers: Vec<Peer>,
    /// How long one may be silent.
    pub timeout: Duration,
}

replies! {
    Listen => Peer,
    Connect => (),
}

impl<C: Serialize + From<Listen> + From<Connect>> Parties<C> {
    /// Has `members` start a session.
    pub fn connect(&mut self, access: &Replicated, members: &[usize]) -> Result<()> {
        let peers = self.ask(members, |_| Listen)?;
        let timeout = self.settings.timeout;
        self.ask(members, |me| Connect {
            me,
            access: access.clone(),
            members: members.into(),
            peers: peers.clone(),
            timeout,
        })
        .map(drop)
    }
}

/// A party's port, once it has been told to open one. By default it is on loopback.
#[derive(Default)]
pub struct Listener {
    address: Option<IpAddr>,
    open: Option<(TcpListener, Identity)>,
}

impl Listener {
    /// For a party that the others reach at `address`, if it has a host of its own.
    pub fn at(address: Option<&str>) -> Result<Self> {
        let resolve = |name: &str| (name, 0).to_socket_addrs().within(name);
        let found = address
            .map(resolve)
            .transpose()?
            .and_then(|mut found| found.next());
        Ok(Self {
            address: found.map(|found| found.ip()),
            open: None,
        })
    }

    /// Opens a port, at which the party shows `identity`.
    pub fn open(&mut self, identity: Identity) -> Result<Peer> {
        let ip = self.address.unwrap_or(Ipv4Addr::LOCALHOST.into());
        // Behind a router that translates addresses, a host does not have the one at which it is reached.
        let any = if ip.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let choices = [Some(ip), self.address.map(|_| any)].into_iter().flatten();
        let choices = Vec::from_iter(choices.map(|ip| SocketAddr::new(ip, 0)));
        let socket = TcpListener::bind(&choices[..]).map_err(Error::unavailable)?;
        let peer = Peer {
            address: SocketAddr::new(ip, socket.local_addr().map_err(Error::unavailable)?.port()),
            certificate: identity.certificate.clone(),
        };
        self.open = Some((socket, identity));
        Ok(peer)
    }

    /// Connects to `peers`, among which this party has that `place`.
    pub fn connect(&self, place: usize, peers: &[Peer], timeout: Duration) -> Result<Mesh> {
        let Some((socket, identity)) = &self.open else {
            refuse!("the party does not listen");
        };
        Ok(Mesh::connect(place, identity, socket, peers, timeout)?)
    }

    /// Starts the session, and closes the port.
    pub fn start(
        &mut self,
        Connect {
            me,
            access,
            members,
            peers,
            timeout,
        }: &Connect,
    ) -> Result<Runner> {
        let quorum = quorum::of(access, members)?;
        let place = match members.iter().position(|member| member == me) {
            Some(place) if members.len() == peers.len() => place,
            _ => refuse!("the party is none of the members"),
        };
        Runner::start(
            std::mem::take(self).connect(place, peers, *timeout)?,
            access,
            quorum,
        )
    }
}
