//! A party as a server. One port takes its clients and its peers, who are told apart by their certificates.
//!
//! | module | its job |
//! |---|---|
//! | `listener` | the port, and handshakes within limits that strangers cannot use up |
//! | `clients`, `admission`, `summary`, `rates` | a thread for each client; its policy; its request as the policy sees it; its rate |
//! | `records`, `metrics` | the audit log and the counts; what a monitor sees |
//! | `queue`, `teams` | requests that have been admitted, and whose turn it is; one queue for each set of parties that clients choose |
//! | `peers` | who is up, and the connections between parties |
//! | `sessions`, `worker` | the threads that compute: each forms a session, and runs requests in an agreed order |

mod admission;
mod clients;
mod listener;
mod metrics;
mod peers;
mod queue;
mod rates;
mod records;
mod sessions;
mod summary;
mod teams;
#[cfg(test)]
mod tests;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quorate_runtime::lock;

pub use self::metrics::Monitor;
use crate::committee::address_file;
use crate::policy::Policy;
use crate::store::{Folder, locks};
use crate::{AskSecret, Error, Purpose, Result};

/// How to serve.
pub struct Service {
    /// Where to listen, in place of what the party's address gives.
    pub listen: Option<String>,
    /// How long a peer may be silent.
    pub timeout: Duration,
    /// The most threads for one batch, in place of the party's share of its machine.
    pub threads: Option<usize>,
    /// The programs that a client may measure.
    pub programs: quorate_programs::Registry,
    /// Once this is set, the party finishes a short request or a change that it has begun, cancels the rest, and stops.
    pub stop: Arc<AtomicBool>,
    /// Each time this is set, the party reads its policy and opens its audit log again.
    pub reload: Arc<AtomicBool>,
    /// Its clones show how the party stands.
    pub monitor: Monitor,
}

struct Server {
    folder: Folder,
    /// The folder that a committee on one machine keeps its addresses in.
    committee_folder: PathBuf,
    service: Service,
    admission: admission::Admission,
    records: records::Records,
    teams: teams::Teams,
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
    let listener = listener::bind(service.listen.as_deref(), &membership)?;
    let address = listener.local_addr().map_err(Error::unavailable)?;
    let announcement = membership
        .roster
        .addresses
        .is_empty()
        .then(|| address_file(&committee_folder, membership.me));
    if let Some(path) = &announcement {
        quorate_files::replace(path, address.to_string().as_bytes())?;
    }

    let records = records::Records::open(path)?;
    let server = Arc::new_cyclic(|server| Server {
        folder,
        committee_folder,
        service,
        admission: admission::Admission::new(path),
        records,
        teams: teams::Teams::new(server.clone(), membership.roster.access.parties()),
        peers: Default::default(),
        gave_key: false.into(),
    });
    _ = server.service.monitor.0.set(Arc::downgrade(&server));
    let name = membership.roster.name(membership.me);
    tracing::info!("{name} listens on {address}");
    _ = server.admission.read_policy();
    let answering = server.clone();
    let watching = server.clone();
    std::thread::spawn(move || answering.answer_calls(&listener));
    std::thread::spawn(move || watching.watch_peers());
    let reloading = server.clone();
    std::thread::spawn(move || reloading.keep_house());
    server.work(&server.teams.everyone);
    // A worker whose check has just failed may still be locking a key.
    server.teams.join();
    server.records.sync();
    if let Some(path) = announcement {
        _ = std::fs::remove_file(path);
    }
    tracing::info!("stopped");
    Ok(())
}

impl Server {
    /// Each request reads the policy and opens the audit log anew, so a reload only shows the operator at once whether they can.
    fn keep_house(&self) {
        while !self.service.stop.load(Relaxed) {
            if self.service.reload.swap(false, Relaxed) {
                self.admission.reload();
                match self.records.fault() {
                    None => tracing::info!("opened the audit log again"),
                    Some(error) => tracing::error!("{error}"),
                }
            }
            self.records.sync();
            std::thread::sleep(peers::TICK);
        }
    }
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
