//! The thread that computes. It forms a session with the parties that are up, and runs requests until that ends.
//!
//! The first party of a session puts the requests in order. It can only name them: a request runs if every
//! party of the session was given the same one by its client, and admitted it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use itertools::Itertools;
use quorate_net::Network;
use quorate_runtime::{Context, Runner, quorum};

use super::peers::TICK;
use super::queue::Entry;
use super::{Server, log};
use crate::party::{renewal, tasks};
use crate::requests::Task;
use crate::{Error, Result, refuse};

/// The most requests in one turn, and about the most items.
const MOST_REQUESTS: usize = 1024;
const MOST_ITEMS: usize = 4096;
/// In place of a number of requests: make preprocessing for the next one.
const STOCK_UP: u16 = u16::MAX;

impl Server {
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
                    self.queue.set_members(Ok(runner.members().into()));
                    last = None;
                    let error = self.take_turns(&mut runner);
                    self.peers.set_complete(false);
                    self.queue.set_members(Err(error.clone()));
                    runner.session.refuse();
                    error
                }
                Err(error) => {
                    self.queue.set_members(Err(error.clone()));
                    std::thread::sleep(TICK / 4);
                    error
                }
            };
            if last.replace(error.clone()).as_ref() != Some(&error) {
                log(&format!("no session: {error}"));
            }
        }
    }

    /// Joins the session that we are invited to, or starts one if we are the first of those who are up.
    fn form(&self) -> Result<Option<Runner>> {
        let membership = self.folder.credentials().membership.clone();
        let access = &membership.roster.access;
        let (ticket, quorum) = match self.peers.invitation(TICK / 4) {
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
        let mesh = self.connect_session(ticket, &quorum.members)?;
        let mut runner = Runner::start(mesh, access, quorum)?;
        renewal::reconcile(&self.folder, &mut runner)?;
        runner.emulate(Network::default())?;
        Ok(Some(runner))
    }

    /// Gives the reason that the session ended.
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
            } else if self.peers.is_invited() || (leads && !runner.has_everyone() && could_grow()) {
                return Error::unavailable("another party has come up");
            } else if let Err(error) = self.turn(runner, leads) {
                return error;
            }
        }
    }

    fn turn(&self, runner: &mut Runner, leads: bool) -> Result<()> {
        let patience = if runner.wants_stock() {
            Duration::from_millis(1)
        } else {
            TICK
        };
        let mut digests = if leads {
            self.queue.propose(patience, MOST_REQUESTS, MOST_ITEMS)
        } else {
            Vec::new()
        };
        let count = if digests.is_empty() && runner.wants_stock() {
            STOCK_UP
        } else {
            digests.len() as u16
        };
        let counts = runner.session.exchange(&count.to_le_bytes())?;
        let count = match u16::from_le_bytes(counts[0].as_chunks().0[0]) {
            0 => return Ok(()),
            STOCK_UP => return runner.stock_up(),
            count => usize::from(count).min(MOST_REQUESTS),
        };
        digests.resize(count, [0; 32]);
        let digests = runner
            .session
            .exchange(digests.as_flattened())?
            .swap_remove(0);
        let entries = digests
            .as_chunks()
            .0
            .iter()
            .map(|digest| self.queue.take(digest))
            .collect_vec();
        let fits = |entry: &Entry| tasks::still_fits(&self.folder, &entry.submission.task);
        let can_run = entries.iter().map(|entry| entry.as_ref().is_some_and(fits));
        let held = runner
            .session
            .exchange(&can_run.map(u8::from).collect_vec())?;
        runner.agree("turn", &(digests, &held))?;

        let mut groups = Vec::new();
        for (place, entry) in entries.into_iter().enumerate() {
            let Some(entry) = entry else { continue };
            let decline = |cause: &str| _ = entry.reply.send(Err(Error::unavailable(cause)));
            let joins =
                |group: &&mut Vec<Entry>| group[0].submission.batches_with(&entry.submission);
            if let Some(member) = held.iter().position(|held| held[place] != 1) {
                let name = self
                    .folder
                    .credentials()
                    .roster
                    .name(runner.members()[member]);
                decline(&format!(
                    "{name} was given another request, or has another state of the key"
                ));
            } else if !runner.has_everyone() && !entry.submission.task.is_use() {
                decline("this needs all the parties");
            } else if let Some(group) = groups.iter_mut().find(joins) {
                group.push(entry);
            } else {
                groups.push(vec![entry]);
            }
        }
        // What makes or removes a key comes last, so that no request of this turn meets another state than it was admitted in.
        groups.sort_by_key(|group| {
            !matches!(group[0].submission.task, Task::Use(_) | Task::Export(_))
        });
        for group in groups {
            self.run(runner, group)?;
        }
        Ok(())
    }

    fn run(&self, runner: &mut Runner, group: Vec<Entry>) -> Result<()> {
        let progress = |fraction: f64| self.queue.progress.store(fraction.to_bits(), Relaxed);
        progress(0.0);
        let first = &group[0].submission;
        let context = Context {
            recurs: first.task.is_use(),
            ..Context::new(first.options, &progress)
        };
        let (tasks, replies): (Vec<_>, Vec<_>) = group
            .into_iter()
            .map(|entry| (entry.submission.task, entry.reply))
            .unzip();
        let answers = match &tasks[..] {
            [Task::Measure(measurement)] => measurement
                .run(&self.service.programs, runner, context)
                .map(|answer| vec![answer]),
            _ => tasks::run(&self.folder, runner, tasks, context),
        };
        let answers = answers.inspect_err(|error| {
            for reply in &replies {
                _ = reply.send(Err(error.clone()));
            }
        })?;
        for (reply, answer) in replies.iter().zip(answers) {
            _ = reply.send(Ok(answer));
        }
        Ok(())
    }
}
