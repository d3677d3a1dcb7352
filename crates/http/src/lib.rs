//! An HTTP/1.1 server with limits on size, time and connections, for a [`Site`] whose answers block.
//!
//! One thread does all reading and writing, so a caller that stalls holds only its socket. A request's head is screened before
//! its body is read, and a caller whose head has never passed is the first to go when connections run out.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
pub use hyper::http::request::Parts as Head;
use hyper::server::conn::http1;
pub use hyper::{StatusCode, header};
use hyper_util::rt::TokioIo;
pub use quorate_net::Cancel;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// How long a new caller has for its handshake and its first head, and any caller for a body.
const STALL: Duration = Duration::from_secs(5);
/// How long a caller has to take an answer and to send its next head.
const IDLE: Duration = Duration::from_secs(10);
const MOST_HEAD_BYTES: usize = 16 << 10;
const TICK: Duration = Duration::from_millis(100);

/// An answer.
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// The media type of its body.
    pub media_type: &'static str,
    /// Its body.
    pub body: String,
}

/// What is served.
pub trait Site: Send + Sync + 'static {
    /// The most bytes in a body.
    const MOST_BYTES: usize;
    /// The most connections.
    const MOST_CONNECTIONS: usize;
    /// The most requests that are answered at a time. Others wait.
    const THREADS: usize;

    /// The answer to a request whose body is not to be read. It must not block.
    fn screen(&self, head: &Head) -> Option<Response>;

    /// The answer to any other request. `cancel` is set once its caller has left.
    fn answer(&self, head: &Head, body: &[u8], cancel: &Cancel) -> Response;

    /// How it says that a request has failed.
    fn refusal(status: StatusCode, cause: &str) -> Response;
}

/// A certificate with its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    /// From a `chain` of certificates and their private `key`, in PEM.
    pub fn new(chain: &str, key: &str) -> io::Result<Self> {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or(io::Error::other("there is no certificate in PEM"))?;
        // The parser's own errors quote their input.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| io::Error::other("there is no unencrypted private key in PEM"))?;
        let config = rustls::ServerConfig::builder_with_provider(quorate_net::tls_provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(chain, key);
        Ok(Self(Arc::new(config.map_err(io::Error::other)?).into()))
    }
}

/// One connection.
struct Caller {
    /// When it is closed, unless the site is at work for it.
    deadline: Mutex<Option<Instant>>,
    has_passed: AtomicBool,
}

impl Caller {
    fn allow(&self, time: Option<Duration>) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) =
            time.map(|time| Instant::now() + time);
    }

    fn deadline(&self) -> Option<Instant> {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves `site` until `stop` is set. The requests that it is at work on then get a few seconds more.
pub fn serve<S: Site>(
    listener: TcpListener,
    tls: Option<Tls>,
    site: Arc<S>,
    stop: &AtomicBool,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(S::THREADS)
        .build()?;
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let mut callers = Vec::<(Arc<Caller>, JoinHandle<()>)>::new();
        let mut is_failing = false;
        while !stop.load(Relaxed) {
            let call = timeout(TICK, listener.accept()).await;
            let now = Instant::now();
            callers
                .extract_if(.., |(caller, task)| {
                    task.is_finished() || caller.deadline().is_some_and(|deadline| deadline < now)
                })
                .for_each(|(_, task)| task.abort());
            let socket = match call {
                Ok(Ok((socket, _))) => socket,
                Ok(Err(error)) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::error!("a call cannot be answered: {error}");
                    }
                    tokio::time::sleep(TICK).await;
                    continue;
                }
                Err(_) => continue,
            };
            is_failing = false;
            if callers.len() >= S::MOST_CONNECTIONS {
                // The callers are in the order in which they came.
                let stranger = callers
                    .iter()
                    .position(|(caller, _)| !caller.has_passed.load(Relaxed));
                let Some(place) = stranger.or_else(|| {
                    callers
                        .iter()
                        .position(|(caller, _)| caller.deadline().is_some())
                }) else {
                    continue;
                };
                callers.remove(place).1.abort();
            }
            _ = socket.set_nodelay(true);
            let caller = Arc::new(Caller {
                deadline: Some(now + STALL).into(),
                has_passed: false.into(),
            });
            let (site, tls, shared) = (site.clone(), tls.clone(), caller.clone());
            let task = tokio::spawn(async move {
                match tls {
                    None => converse(socket, &site, &shared).await,
                    Some(Tls(acceptor)) => {
                        if let Ok(stream) = acceptor.accept(socket).await {
                            converse(stream, &site, &shared).await;
                        }
                    }
                }
            });
            callers.push((caller, task));
            // A flood of calls must not keep those that have been accepted from being read.
            tokio::task::yield_now().await;
        }
        drop(listener);
        let end = Instant::now() + STALL;
        while Instant::now() < end
            && callers
                .iter()
                .any(|(caller, task)| !task.is_finished() && caller.deadline().is_none())
        {
            tokio::time::sleep(TICK).await;
        }
        Ok(())
    })
}

async fn converse<S: Site>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    site: &Arc<S>,
    caller: &Caller,
) {
    let service = hyper::service::service_fn(|request| async {
        let Response {
            status,
            media_type,
            body,
        } = respond(site, caller, request).await;
        caller.allow(Some(IDLE));
        let mut response = hyper::Response::new(Full::new(Bytes::from(body)));
        *response.status_mut() = status;
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static(media_type),
        );
        Ok::<_, Infallible>(response)
    });
    let connection = http1::Builder::new()
        .max_buf_size(MOST_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    // A socket that is closed with bytes unread is reset, and a caller that is still sending would never see its refusal.
    if let Ok(parts) = connection.without_shutdown().await {
        use tokio::io::AsyncWriteExt;
        let mut stream = parts.io.into_inner();
        caller.allow(Some(STALL));
        _ = stream.shutdown().await;
        _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
}

async fn respond<S: Site>(
    site: &Arc<S>,
    caller: &Caller,
    request: hyper::Request<Incoming>,
) -> Response {
    let (head, body) = request.into_parts();
    if let Some(response) = site.screen(&head) {
        return response;
    }
    caller.has_passed.store(true, Relaxed);
    let too_large = || {
        S::refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("a body has at most {} bytes", S::MOST_BYTES),
        )
    };
    if body.size_hint().lower() > S::MOST_BYTES as u64 {
        return too_large();
    }
    caller.allow(Some(IDLE));
    let body = match timeout(STALL, Limited::new(body, S::MOST_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return too_large(),
        Ok(Err(error)) => return S::refusal(StatusCode::BAD_REQUEST, &error.to_string()),
        Err(_) => {
            return S::refusal(
                StatusCode::REQUEST_TIMEOUT,
                &format!("a body must arrive within {} s", STALL.as_secs()),
            );
        }
    };
    caller.allow(None);
    let interest = Interest(Cancel::default());
    let (site, cancel) = (site.clone(), interest.0.clone());
    let answer = tokio::task::spawn_blocking(move || {
        (!cancel.is_set()).then(|| site.answer(&head, &body, &cancel))
    });
    answer
        .await
        .ok()
        .flatten()
        .unwrap_or_else(|| S::refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal error"))
}

/// Hyper drops a request's future when its caller leaves, and this with it.
struct Interest(Cancel);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.set();
    }
}
