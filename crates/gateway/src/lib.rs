//! The signing part of the Transit API of Vault and OpenBao, in front of a committee.
//!
//! The gateway is one more client: it holds no share, and can ask only for what each party's policy allows it.

mod keys;
mod request;
mod signing;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use quorate_client::Client;
pub use quorate_http::Tls;
use quorate_http::{Cancel, Head, Response, Site, StatusCode, header};
use quorate_runtime::{Error, ErrorKind, Fault, Result, refuse};
use serde_json::{Value, json};

use self::request::{Query, Request};

/// How long parties that the gateway has started are kept. They keep every change to the committee waiting.
const STARTED_PARTIES: Duration = Duration::from_secs(2);
/// The shortest token, where other machines can try their guesses.
const LEAST_TOKEN_BYTES: usize = 16;

/// A gateway.
pub struct Gateway {
    client: Client,
    /// Hashes are compared in constant time.
    token: blake3::Hash,
    has_short_token: bool,
    mount: String,
}

impl Gateway {
    /// One for the callers that show `token`, with Transit at `/v1/MOUNT`.
    pub fn new(client: Client, token: &str, mount: &str) -> Result<Self> {
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            refuse!(
                "--token-file: a token is one word of printable ASCII, such as `openssl rand -hex 32` gives"
            );
        }
        Ok(Self {
            client: client.bound_by_policy(),
            token: blake3::hash(token.as_bytes()),
            has_short_token: token.len() < LEAST_TOKEN_BYTES,
            mount: segments(mount).join("/"),
        })
    }

    /// Serves until `stop` is set. Beyond loopback it needs `tls`, and a token that cannot be guessed.
    pub fn serve(self, listener: TcpListener, tls: Option<Tls>, stop: &AtomicBool) -> Result<()> {
        let address = listener.local_addr()?;
        if !address.ip().to_canonical().is_loopback() {
            if tls.is_none() {
                refuse!(
                    "--listen {address}: plain HTTP is served only on loopback; give --tls-cert and --tls-key"
                );
            } else if self.has_short_token {
                refuse!(
                    "--token-file: beyond loopback, a token has at least {LEAST_TOKEN_BYTES} characters"
                );
            }
        }
        tracing::info!(
            "the gateway listens on {}://{address}",
            if tls.is_some() { "https" } else { "http" }
        );
        let gateway = Arc::new(self);
        std::thread::scope(|scope| {
            let server = scope.spawn(|| quorate_http::serve(listener, tls, gateway.clone(), stop));
            while !server.is_finished() && !stop.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(50));
                gateway.client.end_started_parties(STARTED_PARTIES);
            }
            server.join().expect("the server does not panic")
        })?;
        tracing::info!("stopped");
        Ok(())
    }

    fn has_token(&self, head: &Head) -> bool {
        let bearer = || {
            head.headers
                .get(header::AUTHORIZATION)?
                .as_bytes()
                .strip_prefix(b"Bearer ")
        };
        let shown = head
            .headers
            .get("x-vault-token")
            .map(|token| token.as_bytes())
            .or_else(bearer);
        shown.is_some_and(|token| blake3::hash(token) == self.token)
    }

    /// The data of the answer, or the status for a path or a key that is not there.
    fn route(
        &self,
        head: &Head,
        body: &[u8],
        cancel: &Cancel,
    ) -> Result<std::result::Result<Value, StatusCode>> {
        let path = segments(head.uri.path());
        if path == ["v1", "auth", "token", "lookup-self"] {
            return Ok(Ok(
                json!({ "display_name": "quorate", "policies": ["default"], "renewable": false, "ttl": 0 }),
            ));
        }
        let Some(path) = path
            .strip_prefix(&["v1"])
            .and_then(|path| path.strip_prefix(&segments(&self.mount)[..]))
        else {
            return Ok(Err(StatusCode::NOT_FOUND));
        };
        let query = || Query::parse(head.uri.query().unwrap_or_default());
        Ok(match (head.method.as_str(), path) {
            ("LIST", ["keys"]) => self.list()?.ok_or(StatusCode::NOT_FOUND),
            ("GET", ["keys"]) if query()?.list => self.list()?.ok_or(StatusCode::NOT_FOUND),
            ("GET", ["keys", name]) => self.read(name, &query()?)?.ok_or(StatusCode::NOT_FOUND),
            ("POST" | "PUT", ["sign", name, hash @ ..]) if hash.len() < 2 => {
                Ok(self.sign(name, &Request::parse(body, hash.first().copied())?, cancel)?)
            }
            ("POST" | "PUT", ["verify", name, hash @ ..]) if hash.len() < 2 => {
                Ok(self.verify(name, &Request::parse(body, hash.first().copied())?)?)
            }
            (_, ["keys" | "sign" | "verify", ..]) => Err(StatusCode::METHOD_NOT_ALLOWED),
            _ => Err(StatusCode::NOT_FOUND),
        })
    }
}

impl Site for Gateway {
    const MOST_BYTES: usize = 4 << 20;
    const MOST_CONNECTIONS: usize = 256;
    const THREADS: usize = 32;

    fn screen(&self, head: &Head) -> Option<Response> {
        if head.uri.path() == "/v1/sys/health" {
            let health = json!({ "initialized": true, "sealed": false, "standby": false, "version": env!("CARGO_PKG_VERSION") });
            return Some(respond(StatusCode::OK, &health));
        }
        (!self.has_token(head)).then(|| Self::refusal(StatusCode::FORBIDDEN, "permission denied"))
    }

    fn answer(&self, head: &Head, body: &[u8], cancel: &Cancel) -> Response {
        match self.route(head, body, cancel) {
            Ok(Ok(data)) => respond(
                StatusCode::OK,
                &json!({ "request_id": "", "lease_id": "", "renewable": false, "lease_duration": 0, "data": data, "wrap_info": null, "warnings": null, "auth": null }),
            ),
            Ok(Err(StatusCode::NOT_FOUND)) => {
                respond(StatusCode::NOT_FOUND, &json!({ "errors": [] }))
            }
            Ok(Err(status)) => Self::refusal(
                status,
                "the gateway lists and reads keys, signs and verifies; `quorate keygen` makes keys",
            ),
            Err(error) => {
                let status = status_of(&error);
                if status.is_server_error() && !cancel.is_set() {
                    tracing::error!("{error}");
                }
                Self::refusal(status, &error.to_string())
            }
        }
    }

    fn refusal(status: StatusCode, cause: &str) -> Response {
        respond(status, &json!({ "errors": [cause] }))
    }
}

fn status_of(error: &Error) -> StatusCode {
    match (error.kind, error.fault()) {
        (ErrorKind::Refused, _) => StatusCode::FORBIDDEN,
        (ErrorKind::RateLimited, _) => StatusCode::TOO_MANY_REQUESTS,
        (_, Fault::Input) => StatusCode::BAD_REQUEST,
        (_, Fault::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        (_, Fault::Check) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn respond(status: StatusCode, body: &Value) -> Response {
    Response {
        status,
        media_type: "application/json",
        body: format!("{body}\n"),
    }
}

/// Clients double their slashes, and end a path with one.
fn segments(path: &str) -> Vec<&str> {
    path.split('/')
        .filter(|segment| !segment.is_empty())
        .collect()
}
