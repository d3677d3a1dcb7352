//! A party as a server. One port takes its clients and its peers, who are told apart by their certificates.
//!
//! | module | its job |
//! |---|---|
//! | `door` | handshakes, within limits that strangers cannot use up |
//! | `clients`, `gate`, `audit` | a thread for each client; its policy and rate; the record |
//! | `queue` | requests that have been admitted |
//! | `peers` | who is up, and the connections between parties |
//! | `worker` | the one thread that computes: it forms sessions, and runs the requests in an agreed order |

mod audit;
mod clients;
mod door;
mod gate;
mod peers;
mod queue;
#[cfg(test)]
mod tests;
mod worker;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::committee::{Seat, address_file};
use crate::policy::Policy;
use crate::store::{Folder, locks};
use crate::{AskSecret, Error, Fault, Purpose, Result, card};

/// How to serve.
pub struct Service {
    /// Where to listen, in place of what the party's address gives.
    pub listen: Option<String>,
    /// How long a peer may be silent.
    pub timeout: Duration,
    /// Once this is set, the party finishes what it computes, and stops.
    pub stop: Arc<AtomicBool>,
}

struct Server {
    folder: Arc<Folder>,
    /// The folder that a committee on one machine keeps its addresses in.
    neighbourhood: PathBuf,
    service: Service,
    gate: gate::Gate,
    queue: queue::Queue,
    peers: peers::Peers,
    gave_key: AtomicBool,
}

/// Serves the party in `path` until it is told to stop.
pub fn serve(path: &Path, service: Service, secret: AskSecret) -> Result<()> {
    let folder = Arc::new(Folder::open(path, Purpose::Change, secret)?);
    let _served = locks::serve(path)?;
    Policy::read(path)?;
    let (seat, neighbourhood) = (folder.standing().seat.clone(), path.join(".."));
    let address = service.listen.clone().unwrap_or_else(|| default_listening_address(&seat));
    let listen = || TcpListener::bind(&address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        listen().map_err(|error| Error::new(Fault::Unavailable, error).within(&address))?;
    let announcement = seat.roster.addresses.is_empty().then(|| address_file(&neighbourhood, seat.me));
    announcement.iter().try_for_each(|path| quorate_files::replace(path, address.to_string().as_bytes()))?;

    let (gate, queue, peers) = (gate::Gate::open(path)?, queue::Queue::default(), peers::Peers::default());
    let server =
        Arc::new(Server { folder, neighbourhood, service, gate, queue, peers, gave_key: false.into() });
    server.log(format!("{} listens on {address}", seat.roster.name(seat.me)));
    let (door, lookout) = (server.clone(), server.clone());
    std::thread::spawn(move || door.answer_calls(&listener));
    std::thread::spawn(move || lookout.watch_peers());
    server.work();
    announcement.iter().for_each(|path| _ = std::fs::remove_file(path));
    server.log("stopped");
    Ok(())
}

/// Loopback for a party whose address is there, and otherwise every interface at the party's port.
///
/// Debian resolves a host's own name to loopback, though others reach it from outside. So any other name than
/// `localhost` counts only if all the parties' addresses are on loopback.
fn default_listening_address(seat: &Seat) -> String {
    let addresses = &seat.roster.addresses;
    let Some(own) = addresses.get(seat.me) else { return "127.0.0.1:0".into() };
    let is_loopback = |address: &String| {
        address.to_socket_addrs().is_ok_and(|mut all| all.all(|one| one.ip().to_canonical().is_loopback()))
    };
    let host = own.rsplit_once(':').map_or("", |(host, _)| host).trim_end_matches('.').to_lowercase();
    let is_plain = own.parse::<SocketAddr>().is_ok() || host.ends_with("localhost");
    if is_loopback(own) && (is_plain || addresses.iter().all(is_loopback)) {
        return own.clone();
    }
    format!("{}:{}", if own.starts_with('[') { "[::]" } else { "0.0.0.0" }, card::port(own).unwrap_or(0))
}

impl Server {
    /// No line holds a secret or a message.
    fn log(&self, line: impl AsRef<str>) {
        tracing::info!("{}", line.as_ref().replace(char::is_control, " "));
    }
}

/// No invariant here spans a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
