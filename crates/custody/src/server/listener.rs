//! Answers calls. A stranger gets a handshake and nothing more.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use quorate_net::Stream;

use super::{Server, lock};
use crate::requests::{self, Greeting};

/// How long a caller has to show a certificate, and then to say what it wants.
const HANDSHAKE: Duration = Duration::from_secs(5);
/// Past so many handshakes, a new one ends the oldest from the host that has the most.
const MOST_HANDSHAKES: usize = 128;

type Handshakes = Mutex<VecDeque<(SocketAddr, TcpStream)>>;

impl Server {
    pub(super) fn answer_calls(self: Arc<Self>, listener: &TcpListener) {
        let handshakes = Arc::new(Handshakes::default());
        loop {
            let answer = || {
                let (socket, from) = listener.accept()?;
                make_room(&handshakes);
                lock(&handshakes).push_back((from, socket.try_clone()?));
                let server = self.clone();
                let handshakes = handshakes.clone();
                std::thread::Builder::new().spawn(move || {
                    let greeted = server.greet(socket);
                    lock(&handshakes).retain(|&(other, _)| other != from);
                    match greeted {
                        Ok((stream, Greeting::Client)) => _ = server.serve_client(stream),
                        Ok((stream, greeting)) => server.serve_peer(stream, greeting),
                        Err(_) => {}
                    }
                })
            };
            // Descriptors or threads have run out for now.
            if answer().is_err() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }

    fn greet(&self, socket: TcpStream) -> io::Result<(Stream, Greeting)> {
        let mut stream = Stream::accept(&self.folder.credentials().identity, socket, HANDSHAKE)?;
        if self.peer_certificate(&stream).is_none()
            && self
                .admission
                .policy(&stream)
                .is_ok_and(|policy| policy.allow.is_empty())
        {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let greeting = requests::read_greeting(stream.allow(HANDSHAKE))?;
        Ok((stream, greeting))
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
