//! Forms each worker's session with the parties that are up, and forms it again whenever it has ended.
//!
//! The main session decides who takes part. A side session has the same members, and keys and streams of its own. So
//! ending it stops its one batch and disturbs no other request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use itertools::Itertools;
use quorate_algebra::Quorum;
use quorate_net::{Mesh, Network};
use quorate_runtime::{Runner, quorum};

use super::peers::TICK;
use super::queue::{MAIN, MainSession};
use super::{Server, log};
use crate::party::renewal;
use crate::{Error, Result, refuse};

/// How much less of a busy processor a side worker gets, as `nice` counts.
const NICENESS: i32 = 10;

impl Server {
    /// Is the main worker, until the party is told to stop.
    pub(super) fn work(&self) {
        let mut last = None;
        while !self.service.stop.load(Relaxed) {
            let error = match self.form() {
                Ok(None) => continue,
                Ok(Some(mut runner)) => {
                    let names = runner
                        .members()
                        .iter()
                        .map(|&party| self.folder.credentials().roster.name(party))
                        .join(", ");
                    log(&format!("working with {names}"));
                    self.peers.set_complete(runner.has_everyone());
                    self.queue.set_session(Ok(MainSession {
                        members: runner.members().into(),
                        conditions: runner.conditions(),
                    }));
                    last = None;
                    let error = self.take_turns(&mut runner);
                    self.peers.set_complete(false);
                    self.queue.set_session(Err(error.clone()));
                    runner.session.refuse();
                    error
                }
                Err(error) => {
                    self.queue.set_session(Err(error.clone()));
                    std::thread::sleep(TICK / 4);
                    error
                }
            };
            if last.replace(error.clone()).as_ref() != Some(&error) {
                log(&format!("no session: {error}"));
            }
        }
    }

    /// Joins the main session that we are invited to, or starts one if we are the first of those who are up.
    fn form(&self) -> Result<Option<Runner>> {
        let membership = self.folder.credentials().membership.clone();
        let access = &membership.roster.access;
        let (ticket, quorum) = match self.peers.invitation(MAIN, TICK / 4) {
            Some((ticket, members)) => match access.among(&members) {
                Some(quorum) if quorum.members == members => (ticket, quorum),
                _ => refuse!(Unavailable: "it was invited to a session that is not Q2"),
            },
            None if self.peers.up().is_empty() => return Ok(None),
            None => match quorum::to_compute(access, &self.peers.up())? {
                quorum if quorum.members[0] == membership.me => (quorate_runtime::random(), quorum),
                _ => return Ok(None),
            },
        };
        let mut mesh = self.connect_session(ticket, MAIN, &quorum.members)?;
        mesh.watch(self.queue.begin(MAIN));
        let mut runner = self.start(mesh, quorum)?;
        runner.keeps_stock = true;
        renewal::reconcile(&self.folder, &mut runner)?;
        runner.emulate(&Network::default())?;
        Ok(Some(runner))
    }

    fn start(&self, mesh: Mesh, quorum: Quorum) -> Result<Runner> {
        let credentials = self.folder.credentials();
        let roster = &credentials.roster;
        let mut runner = Runner::start(mesh, &roster.access, quorum)?;
        let hosts = Vec::from_iter(runner.members().iter().map(|&party| roster.host_of(party)));
        let sharing = hosts
            .iter()
            .filter(|&&host| host == roster.host_of(credentials.me))
            .count();
        let fair_share = quorate_net::fair_share(quorate_net::cores(), sharing);
        runner.most_threads = Some(self.service.threads.unwrap_or(fair_share));
        runner.hosts = std::collections::HashSet::<_>::from_iter(hosts).len();
        Ok(runner)
    }

    /// Gives the reason that the main session ended.
    fn take_turns(&self, runner: &mut Runner) -> Error {
        loop {
            let credentials = self.folder.credentials();
            let leads = runner.members()[0] == credentials.me;
            let could_grow = || {
                credentials
                    .roster
                    .access
                    .among(&self.peers.up())
                    .is_some_and(|quorum| quorum.members.len() > runner.members().len())
            };
            if self.service.stop.load(Relaxed) {
                return Error::unavailable("it is stopping");
            } else if self.gave_key.swap(false, Relaxed) {
                // The session may keep shares of it, with its preprocessing.
                return Error::unavailable("a key has moved to another committee");
            } else if self.peers.is_invited(MAIN)
                || (leads && !runner.has_everyone() && could_grow())
            {
                return Error::unavailable("another party has come up");
            } else if let Err(error) = self.turn(MAIN, runner) {
                return error;
            }
        }
    }

    /// Is a side worker, until the party is told to stop.
    pub(super) fn work_aside(&self, worker: usize) {
        // On Linux this is the thread's own priority. Short requests then get the processor as soon as they want it.
        _ = rustix::process::nice(NICENESS);
        let mut failing_since = None;
        while !self.service.stop.load(Relaxed) {
            // A measurement runs a program of the registry on a client's fields, and that program may panic.
            let ended = catch_unwind(AssertUnwindSafe(|| self.side_session(worker)));
            self.queue.finish(worker);
            let Ok(Err(error)) = ended else {
                failing_since = None;
                continue;
            };
            if failing_since.get_or_insert_with(Instant::now).elapsed() > self.service.timeout {
                let error =
                    Error::unavailable(error).within("no session can be formed for long requests");
                log(&format!("error: {error}"));
                self.queue.fail_long(&error);
                failing_since = None;
            }
            std::thread::sleep(TICK / 2);
        }
    }

    /// Forms a side session if there is a main one, and runs requests until it ends. An error is a failure to form it.
    fn side_session(&self, worker: usize) -> Result<()> {
        let cancel = self.queue.begin(worker);
        // From here on, the end of the main session cancels this one.
        let Ok(main) = self.queue.session(TICK) else {
            return Ok(());
        };
        if cancel.is_set() {
            return Ok(());
        }
        let membership = self.folder.credentials().membership.clone();
        let ticket = if main.members[0] == membership.me {
            quorate_runtime::random()
        } else {
            match self.peers.invitation(worker, TICK) {
                Some((ticket, members)) if members == main.members => ticket,
                Some((ticket, _)) => {
                    self.peers.turn_down(ticket);
                    return Ok(());
                }
                None => return Ok(()),
            }
        };
        let access = &membership.roster.access;
        let mut mesh = self.connect_session(ticket, worker, &main.members)?;
        mesh.watch(cancel);
        let mut runner = self.start(mesh, quorum::to_compute(access, &main.members)?)?;
        runner.assume(main.conditions)?;
        while !self.peers.is_invited(worker) && self.turn(worker, &mut runner).is_ok() {
            // Only the main worker keeps shares between requests, since it hears when a key is deleted.
            runner.forget();
        }
        runner.session.refuse();
        Ok(())
    }
}
