//! `quorate serve`, with its metrics and its health check.

use std::net::TcpListener;
use std::num::NonZero;
use std::sync::Arc;

use clap::Args;
use quorate_custody::{Monitor, Service};
use quorate_http::{Cancel, Head, Response, Site, StatusCode};
use quorate_programs::Registry;
use quorate_runtime::{Error, Result, Settings};
use signal_hook::consts::SIGHUP;

use super::hosts::{Sealed, stop_flag};
use crate::flags::TimeoutFlag;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    party: Sealed,
    /// Where to listen [default: loopback for a party whose address is there, or that is from `init`; otherwise every interface at its port]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Also serve /metrics for Prometheus and /health, in plain HTTP to anyone who can reach this address
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    /// The cores that the party may use for a batch, 1 to 255 [default: its share of its machine]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u8>>,
    #[command(flatten)]
    timeout: TimeoutFlag,
}

impl Serve {
    pub fn run(self, programs: Registry) -> Result<()> {
        crate::output::keep_log();
        let service = Service {
            listen: self.listen,
            timeout: self.timeout.or(Settings::TIMEOUT),
            threads: self.threads.map(|threads| threads.get().into()),
            programs,
            stop: stop_flag()?,
            reload: Arc::default(),
            monitor: Monitor::default(),
        };
        signal_hook::flag::register(SIGHUP, service.reload.clone())?;
        if let Some(address) = &self.metrics {
            let listener = TcpListener::bind(address)
                .map_err(|error| Error::input(error).within(format!("--metrics {address}")))?;
            tracing::info!(
                "the metrics are at http://{}/metrics",
                listener.local_addr()?
            );
            let (pages, stop) = (
                Arc::new(Pages(service.monitor.clone())),
                service.stop.clone(),
            );
            std::thread::spawn(move || {
                quorate_http::serve(listener, None, pages, &stop)
                    .inspect_err(|error| tracing::error!("--metrics: {error}"))
            });
        }
        quorate_custody::serve(&self.party.folder, service, &|| self.party.secret())
    }
}

struct Pages(Monitor);

impl Site for Pages {
    const MOST_BYTES: usize = 0;
    const MOST_CONNECTIONS: usize = 32;
    const THREADS: usize = 1;

    fn screen(&self, head: &Head) -> Option<Response> {
        let is_known = ["/metrics", "/health", "/healthz"].contains(&head.uri.path());
        (!is_known)
            .then(|| Self::refusal(StatusCode::NOT_FOUND, "the pages are /metrics and /health"))
    }

    fn answer(&self, head: &Head, _: &[u8], _: &Cancel) -> Response {
        let page = match head.uri.path() {
            "/metrics" => self.0.metrics().map(|body| Response {
                status: StatusCode::OK,
                media_type: "application/openmetrics-text; version=1.0.0; charset=utf-8",
                body,
            }),
            _ => self.0.troubles().map(|troubles| match troubles.is_empty() {
                true => text(StatusCode::OK, "ok"),
                false => text(StatusCode::SERVICE_UNAVAILABLE, &troubles.join("\n")),
            }),
        };
        page.unwrap_or_else(|| text(StatusCode::SERVICE_UNAVAILABLE, "the party is starting"))
    }

    fn refusal(status: StatusCode, cause: &str) -> Response {
        text(status, cause)
    }
}

fn text(status: StatusCode, text: &str) -> Response {
    Response {
        status,
        media_type: "text/plain; charset=utf-8",
        body: format!("{text}\n"),
    }
}
