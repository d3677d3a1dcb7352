//! Opens the party's port, and answers calls. A stranger gets a handshake and nothing more.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use quorate_net::Stream;
use socket2::{Domain, Socket, Type};

use super::{Server, lock};
use crate::committee::Membership;
use crate::requests::{self, Greeting};
use crate::{Error, Result, identity};

/// How long a caller has to show a certificate, and then to say what it wants.
const HANDSHAKE: Duration = Duration::from_secs(5);
/// Past so many handshakes, a new one ends the oldest from the host that has the most.
const MOST_HANDSHAKES: usize = 128;

type Handshakes = Mutex<VecDeque<(SocketAddr, TcpStream)>>;

/// Listens at the address that is `given`. Without one, it is loopback for a party whose address is there, and otherwise
/// every interface at the party's port.
pub(super) fn bind(given: Option<&str>, membership: &Membership) -> Result<TcpListener> {
    let addresses = &membership.roster.addresses;
    let (address, listener) = match (given, addresses.get(membership.me)) {
        (Some(address), _) => (address, TcpListener::bind(address)),
        (None, None) => ("127.0.0.1:0", TcpListener::bind((Ipv4Addr::LOCALHOST, 0))),
        (None, Some(own)) if is_on_loopback(own, addresses) => {
            (own.as_str(), TcpListener::bind(own))
        }
        (None, Some(own)) => (own.as_str(), bind_everywhere(own)),
    };
    listener.map_err(|error| Error::unavailable(error).within(address))
}

/// Debian resolves a host's own name to loopback, though others reach it from outside. So any other name than
/// `localhost` counts only if all the parties' `addresses` are on loopback.
fn is_on_loopback(own: &String, addresses: &[String]) -> bool {
    let is_loopback = |address: &String| {
        address
            .to_socket_addrs()
            .is_ok_and(|mut all| all.all(|one| one.ip().to_canonical().is_loopback()))
    };
    let host = own
        .rsplit_once(':')
        .map_or("", |(host, _)| host)
        .trim_end_matches('.')
        .to_lowercase();
    let is_plain = own.parse::<SocketAddr>().is_ok() || host.ends_with("localhost");
    is_loopback(own) && (is_plain || addresses.iter().all(is_loopback))
}

/// A name may have addresses of either family, and others than it has here. So only an IPv4 address, or a host
/// without IPv6, gets IPv4 alone.
fn bind_everywhere(own: &str) -> io::Result<TcpListener> {
    let port = identity::port(own).unwrap_or(0);
    let is_ipv4 = own.parse::<SocketAddr>().is_ok_and(|own| own.is_ipv4());
    let socket = match Socket::new(Domain::IPV6, Type::STREAM, None) {
        Ok(socket) if !is_ipv4 => socket,
        _ => return TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)),
    };
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    socket.listen(MOST_HANDSHAKES as i32)?;
    Ok(socket.into())
}

impl Server {
    pub(super) fn answer_calls(self: Arc<Self>, listener: &TcpListener) {
        let handshakes = Arc::new(Handshakes::default());
        let mut is_failing = false;
        loop {
            let answer = || {
                let (socket, from) = listener.accept()?;
                make_room(&handshakes);
                lock(&handshakes).push_back((from, socket.try_clone()?));
                let server = self.clone();
                let handshakes = handshakes.clone();
                std::thread::Builder::new().spawn(move || {
                    let greeted = server.greet(socket, from);
                    lock(&handshakes).retain(|&(other, _)| other != from);
                    match greeted {
                        Some((stream, Greeting::Client { generation })) => {
                            _ = server.serve_client(stream, generation)
                        }
                        Some((stream, greeting)) => server.serve_peer(stream, greeting),
                        None => {}
                    }
                })
            };
            // Descriptors or threads have run out for now.
            let failure = answer().err();
            if let Some(error) = &failure {
                if !is_failing {
                    tracing::error!("a call cannot be answered: {error}");
                }
                std::thread::sleep(Duration::from_millis(50));
            }
            is_failing = failure.is_some();
        }
    }

    fn greet(&self, socket: TcpStream, from: SocketAddr) -> Option<(Stream, Greeting)> {
        let from = SocketAddr::new(from.ip().to_canonical(), from.port());
        let mut stream =
            match Stream::accept(&self.folder.credentials().identity, socket, HANDSHAKE) {
                Ok(stream) => stream,
                // Clients and load balancers hang up like that, to see whether anything listens.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset
                    ) =>
                {
                    return None;
                }
                Err(error) => {
                    self.records
                        .stranger(from, None, &format!("its handshake failed: {error}"));
                    return None;
                }
            };
        let peer = self.peer_certificate(&stream);
        if peer.is_none()
            && self
                .admission
                .policy(&stream)
                .is_ok_and(|policy| policy.allow.is_empty())
        {
            self.records.stranger(
                from,
                stream.certificate(),
                "it is no peer, and the policy does not name it",
            );
            return None;
        }
        let release = match requests::read_greeting(stream.allow(HANDSHAKE)).ok()? {
            Ok(greeting) => return Some((stream, greeting)),
            Err(release) => release,
        };
        match peer {
            // A peer would take any answer for a round of the protocol. Each logs the other's call.
            Some(peer) => self.meet_other_release(&peer, &release),
            None => {
                _ = stream
                    .write_all(&requests::refusal_of(&release))
                    .and_then(|()| io::copy(&mut stream, &mut io::sink()))
            }
        }
        None
    }
}

fn make_room(handshakes: &Handshakes) {
    let mut handshakes = lock(handshakes);
    if handshakes.len() >= MOST_HANDSHAKES {
        let counts = handshakes.iter().counts_by(|(from, _)| from.ip());
        let most = counts.values().max();
        let oldest = handshakes
            .iter()
            .position(|(from, _)| counts.get(&from.ip()) == most);
        if let Some((_, socket)) = oldest.and_then(|place| handshakes.remove(place)) {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}
