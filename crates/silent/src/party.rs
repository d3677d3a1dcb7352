//! One party's process: on a host of its own, or on the pipes of a launcher.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quorate_custody::{Error, Fault, Result, frame, read_frame};
use quorate_net::{Mesh, Network, Peer};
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

/// What a launcher says. After a request to sign it sends every party's address.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Expand,
    Sign(Request),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Progress(f64),
    Listening(SocketAddr),
    Expanded(Expansion),
    Signed(Signing),
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|error| Error::new(Fault::Unavailable, error).within(address))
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
    check_count(&store, addresses)?;
    connect_and_sign(&store, &listen(addresses[store.seed.me()])?, addresses, request)
}

fn check_count(store: &Store, addresses: &[SocketAddr]) -> Result<()> {
    let parties = store.seed.header.parameters.parties;
    let cause = || {
        format!(
            "the seeds were dealt to {parties} parties, who all must sign, but there are {}",
            addresses.len()
        )
    };
    (addresses.len() == parties).then_some(()).ok_or_else(|| Error::input(cause()))
}

fn connect_and_sign(
    store: &Store,
    listener: &TcpListener,
    addresses: &[SocketAddr],
    request: &Request,
) -> Result<Signing> {
    if !(1..=MAX_BATCH).contains(&request.messages.len()) {
        return Err(Error::input(format!("a request has 1 to {MAX_BATCH} messages")));
    }
    let peer =
        |(&address, certificate): (&SocketAddr, &String)| Peer { address, certificate: certificate.clone() };
    let peers: Vec<_> = addresses.iter().zip(&store.seed.header.certificates).map(peer).collect();
    let mut mesh = Mesh::connect(store.seed.me(), &store.seed.identity(), listener, &peers, request.timeout)?;
    mesh.emulate(request.network)?;
    sign(mesh, store, &request.messages)
}

/// Carries out one order from standard input. The process ends as soon as its input does.
pub fn serve_pipes(folder: &Path, witnesses: &Path) -> io::Result<()> {
    let reply = |reply: Result<Reply>| {
        let mut output = io::stdout().lock();
        output.write_all(&frame(&reply)).and_then(|()| output.flush())
    };
    let end_with_input = || {
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(0)
        });
    };
    let order = read_frame(&mut io::stdin())?;
    let carry_out = || {
        let store = Store::open(folder, witnesses)?;
        let Order::Sign(request) = order else {
            end_with_input();
            let (start, shown) = (Instant::now(), AtomicU64::new(0));
            store.expand(&|fraction| {
                let thousandths = (1000.0 * fraction) as u64;
                if shown.fetch_max(thousandths, Relaxed) < thousandths {
                    _ = reply(Ok(Reply::Progress(fraction)));
                }
            })?;
            let (time, peak_rss_bytes) = (start.elapsed(), quorate_net::peak_rss_bytes(std::process::id()));
            return Ok(Reply::Expanded(Expansion { time, peak_rss_bytes }));
        };
        store.used()?;
        let listener = listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let announce = || {
            reply(Ok(Reply::Listening(listener.local_addr()?)))?;
            read_frame::<Vec<SocketAddr>>(&mut io::stdin())
        };
        let addresses = announce().map_err(|error| Error::new(Fault::Unavailable, error))?;
        end_with_input();
        check_count(&store, &addresses)?;
        connect_and_sign(&store, &listener, &addresses, &request).map(Reply::Signed)
    };
    reply(carry_out())
}
