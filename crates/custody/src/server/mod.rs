//! A party as a server. One port takes its clients and its peers, who are told apart by their certificates.
//!
//! | module | its job |
//! |---|---|
//! | `listener` | handshakes, within limits that strangers cannot use up |
//! | `clients`, `admission`, `rates`, `audit` | a thread for each client; its policy; its rate; the record |
//! | `queue` | requests that have been admitted |
//! | `peers` | who is up, and the connections between parties |
//! | `worker` | the one thread that computes: it forms sessions, and runs the requests in an agreed order |

mod admission;
mod audit;
mod clients;
mod listener;
mod peers;
mod queue;
mod rates;
#[cfg(test)]
mod tests;
mod worker;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quorate_runtime::lock;

use crate::committee::{Membership, address_file};
use crate::policy::Policy;
use crate::store::{Folder, locks};
use crate::{AskSecret, Error, Purpose, Result, identity};

/// How to serve.
pub struct Service {
    /// Where to listen, in place of what the party's address gives.
    pub listen: Option<String>,
    /// How long a peer may be silent.
    pub timeout: Duration,
    /// The programs that a client may measure.
    pub programs: quorate_programs::Registry,
    /// Once this is set, the party finishes what it computes, and stops.
    pub stop: Arc<AtomicBool>,
}

struct Server {
    folder: Folder,
    /// The folder that a committee on one machine keeps its addresses in.
    committee_folder: PathBuf,
    service: Service,
    admission: admission::Admission,
    queue: queue::Queue,
    peers: peers::Peers,
    gave_key: AtomicBool,
}

/// Serves the party in `path` until it is told to stop.
pub fn serve(path: &Path, service: Service, secret: AskSecret) -> Result<()> {
    let folder = Folder::open(path, Purpose::Change, secret)?;
    let _served = locks::serve(path)?;
    Policy::read(path)?;
    let membership = folder.credentials().membership.clone();
    let committee_folder = path.join("..");
    let address = service
        .listen
        .clone()
        .unwrap_or_else(|| default_listening_address(&membership));
    let listen =
        || TcpListener::bind(&address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        listen().map_err(|error| Error::unavailable(error).within(&address))?;
    let announcement = membership
        .roster
        .addresses
        .is_empty()
        .then(|| address_file(&committee_folder, membership.me));
    if let Some(path) = &announcement {
        quorate_files::replace(path, address.to_string().as_bytes())?;
    }

    let server = Arc::new(Server {
        folder,
        committee_folder,
        service,
        admission: admission::Admission::open(path)?,
        queue: Default::default(),
        peers: Default::default(),
        gave_key: false.into(),
    });
    let name = membership.roster.name(membership.me);
    log(&format!("{name} listens on {address}"));
    let answering = server.clone();
    let watching = server.clone();
    std::thread::spawn(move || answering.answer_calls(&listener));
    std::thread::spawn(move || watching.watch_peers());
    server.work();
    if let Some(path) = announcement {
        _ = std::fs::remove_file(path);
    }
    log("stopped");
    Ok(())
}

/// Loopback for a party whose address is there, and otherwise every interface at the party's port.
///
/// Debian resolves a host's own name to loopback, though others reach it from outside. So any other name than
/// `localhost` counts only if all the parties' addresses are on loopback.
fn default_listening_address(membership: &Membership) -> String {
    let addresses = &membership.roster.addresses;
    let Some(own) = addresses.get(membership.me) else {
        return "127.0.0.1:0".into();
    };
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
    if is_loopback(own) && (is_plain || addresses.iter().all(is_loopback)) {
        return own.clone();
    }
    let any = if own.starts_with('[') {
        "[::]"
    } else {
        "0.0.0.0"
    };
    format!("{any}:{}", identity::port(own).unwrap_or(0))
}

/// No line holds a secret or a message.
fn log(line: &str) {
    tracing::info!("{}", line.replace(char::is_control, " "));
}

/// Locks `mutex`, and waits on `changed` until it `is_ready`, or for `patience` at most.
fn lock_when<'a, T>(
    mutex: &'a Mutex<T>,
    changed: &Condvar,
    patience: Duration,
    is_ready: impl Fn(&T) -> bool,
) -> MutexGuard<'a, T> {
    changed
        .wait_timeout_while(lock(mutex), patience, |state| !is_ready(state))
        .unwrap_or_else(PoisonError::into_inner)
        .0
}
