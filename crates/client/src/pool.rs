//! The coordinators of one client. Each serves one request at a time, and one that has failed is dropped.

use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use quorate_custody::{Committee, Coordinator, Purpose};
use quorate_runtime::{Error, ErrorKind, Result, Settings, lock};

/// The most requests at a time to served parties, which allow a client 64 connections.
const MOST_REQUESTS: usize = 32;
/// The same where each request starts parties of its own.
const MOST_STARTED: usize = 4;

pub(crate) struct Pool {
    folder: PathBuf,
    settings: Settings,
    /// Whether it starts no party of a committee that has been served.
    pub is_bound: bool,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it was opened.
    idle: Vec<(Coordinator, Instant)>,
    busy: usize,
    served: bool,
}

impl Pool {
    pub fn new(folder: &Path, settings: Settings) -> Self {
        Self {
            folder: folder.into(),
            settings,
            is_bound: false,
            state: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    pub fn with<T>(&self, work: impl Fn(&mut Coordinator) -> Result<T>) -> Result<T> {
        let is_full = |state: &mut State| {
            state.busy
                >= if state.served {
                    MOST_REQUESTS
                } else {
                    MOST_STARTED
                }
        };
        let mut state = self
            .freed
            .wait_while(lock(&self.state), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        state.busy += 1;
        let idle = state.idle.pop();
        drop(state);

        let open = || {
            let committee = Committee::open(&self.folder)?;
            let mut settings = self.settings.clone();
            settings
                .program
                .take_if(|_| self.is_bound && committee.has_been_served());
            let coordinator = Coordinator::open(committee, Purpose::Use, settings)?;
            Ok((coordinator, Instant::now()))
        };
        let attempt = |mut opened: (Coordinator, Instant)| Ok((work(&mut opened.0)?, opened));
        let was_served = idle.as_ref().is_some_and(|idle| idle.0.is_served());
        let start = Instant::now();
        // A party may have been restarted since an idle connection was last used. One that is silent gets no second wait.
        let is_stale = |error: &Error| {
            was_served
                && error.kind == ErrorKind::Unavailable
                && start.elapsed() < self.settings.timeout
        };
        let result = match idle.map(attempt) {
            Some(result) if !result.as_ref().is_err_and(is_stale) => result,
            _ => open().and_then(attempt),
        };

        let mut state = lock(&self.state);
        state.busy -= 1;
        self.freed.notify_all();
        // Whatever ended one connection has likely ended the idle ones too.
        let (value, opened) = result.inspect_err(|_| state.idle.clear())?;
        state.served = opened.0.is_served();
        state.idle.push(opened);
        Ok(value)
    }

    pub fn end_started_parties(&self, age: Duration) {
        lock(&self.state)
            .idle
            .retain(|(coordinator, opened)| coordinator.is_served() || opened.elapsed() < age);
    }
}
