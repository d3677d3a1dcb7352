//! What a served party writes down: each event goes to its audit log, and is counted in its metrics.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sha2::{Digest, Sha256};

use super::lock;
use super::metrics::Counts;
use super::summary::Summary;
use crate::audit::{Audit, Event, Outcome, unwritten};
use crate::{Action, Error, ErrorKind, Result};

/// The strangers that get a line each minute, so that they cannot fill the disk.
const STRANGERS: NonZero<u32> = NonZero::new(10).unwrap();

pub(super) struct Records {
    audit: Audit,
    /// Why the last line could not be written.
    fault: Mutex<Option<Error>>,
    /// Whether any line is still to be put on disk.
    is_unsynced: AtomicBool,
    strangers: DefaultDirectRateLimiter,
    unrecorded: AtomicU64,
    pub counts: Counts,
}

/// A request that has been allowed. Its outcome is recorded when this is dropped.
pub(super) struct Receipt<'a> {
    records: &'a Records,
    line: u64,
    action: Action,
    items: usize,
    start: Instant,
    outcome: Outcome,
    error: Option<String>,
}

impl Records {
    pub fn open(folder: &Path) -> Result<Self> {
        let audit = Audit::of(folder);
        audit.create()?;
        Ok(Self {
            audit,
            fault: Mutex::default(),
            is_unsynced: false.into(),
            strangers: RateLimiter::direct(Quota::per_minute(STRANGERS)),
            unrecorded: 0.into(),
            counts: Counts::default(),
        })
    }

    /// What is wrong with the audit log: it cannot be opened, or its last line could not be written.
    pub fn fault(&self) -> Option<Error> {
        self.audit
            .create()
            .err()
            .map(unwritten)
            .or_else(|| lock(&self.fault).clone())
    }

    /// Records the `verdict` on a request, unless its client is past its rate. A request that cannot be recorded is refused.
    pub fn request<T>(
        &self,
        client: &str,
        from: SocketAddr,
        summary: &Summary,
        verdict: Result<T>,
    ) -> Result<(T, Receipt<'_>)> {
        let action = summary.action;
        let line = match &verdict {
            Err(error) if error.kind == ErrorKind::RateLimited => Err(error.clone()),
            _ => {
                let recorded = self.watch(self.audit.record(&summary.event(
                    client,
                    from,
                    verdict.as_ref().err(),
                )));
                recorded.map_err(|error| {
                    Error::new(ErrorKind::Refused, error).within("it refused the request")
                })
            }
        };
        let (line, allowed) = line
            .and_then(|line| Ok((line, verdict?)))
            .inspect_err(|error| {
                let is_limited = error.kind == ErrorKind::RateLimited;
                self.counts.request(
                    action,
                    if is_limited {
                        Outcome::RateLimited
                    } else {
                        Outcome::Denied
                    },
                );
            })?;
        let items = summary.messages.len().max(summary.identities.len()).max(1);
        Ok((
            allowed,
            Receipt {
                records: self,
                line,
                action,
                items,
                start: Instant::now(),
                outcome: Outcome::Abandoned,
                error: None,
            },
        ))
    }

    /// Records a caller that has been refused for this `cause`, with the `certificate` that it has shown.
    pub fn stranger(&self, from: SocketAddr, certificate: Option<&[u8]>, cause: &str) {
        self.counts.strangers.inc();
        if self.strangers.check().is_err() {
            self.unrecorded.fetch_add(1, Relaxed);
            return;
        }
        let certificate = certificate.map(|certificate| hex::encode(Sha256::digest(certificate)));
        _ = self.watch(self.audit.note(&Event::Stranger {
            from,
            certificate,
            cause,
            unrecorded: self.unrecorded.swap(0, Relaxed),
        }));
    }

    /// Puts on disk what no request has had to wait for.
    pub fn sync(&self) {
        if self.is_unsynced.swap(false, Relaxed) {
            _ = self.audit.sync();
        }
    }

    /// Keeps the result of a write, and logs a new fault.
    fn watch<T>(&self, written: Result<T>) -> Result<T> {
        self.is_unsynced.store(true, Relaxed);
        let last = std::mem::replace(&mut *lock(&self.fault), written.as_ref().err().cloned());
        written.inspect_err(|error| {
            if last.as_ref() != Some(error) {
                tracing::error!("{error}");
            }
        })
    }
}

impl Receipt<'_> {
    /// Records that the request has ended, with an `error` or without.
    pub fn close(mut self, error: Option<&Error>) {
        self.error = error.map(Error::to_string);
        self.outcome = if error.is_none() {
            Outcome::Done
        } else {
            Outcome::Failed
        };
    }
}

impl Drop for Receipt<'_> {
    fn drop(&mut self) {
        let Self {
            records,
            action,
            outcome,
            ..
        } = *self;
        let time = self.start.elapsed();
        records.counts.request(action, outcome);
        if outcome == Outcome::Done {
            records.counts.done(action, self.items, time);
        }
        let event = Event::Outcome {
            request: self.line,
            outcome,
            error: self.error.take(),
            ms: time.as_millis() as u64,
        };
        _ = records.watch(records.audit.note(&event));
    }
}
