//! One turn of a worker: the parties of its session agree on a batch of requests, and run it.
//!
//! The first party of a session puts the requests in order. It can only name them: a request runs if every
//! party of the session was given the same one by its client, and admitted it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Runner};

use super::Server;
use super::peers::TICK;
use super::queue::{Entry, MAIN, MOST_REQUESTS, Queue};
use crate::party::{tasks, uses};
use crate::requests::Task;
use crate::{Error, ErrorKind, KeyInfo, Result};

/// In place of a number of requests: make preprocessing for the next one.
const STOCK_UP: u16 = u16::MAX;

impl Server {
    /// An error ends the session.
    pub(super) fn turn(&self, team: &Queue, worker: usize, runner: &mut Runner) -> Result<()> {
        let start = Instant::now();
        if !self.run_next(team, worker, runner)? {
            team.pass_over(worker, start.elapsed(), self.service.timeout);
        }
        Ok(())
    }

    /// Tells whether any request ran.
    fn run_next(&self, team: &Queue, worker: usize, runner: &mut Runner) -> Result<bool> {
        let wants_stock = runner.wants_stock().is_some();
        let patience = if wants_stock {
            Duration::from_millis(1)
        } else {
            TICK
        };
        let mut digests = if runner.members()[0] == runner.me {
            team.propose(worker, patience)
        } else {
            Vec::new()
        };
        let count = if digests.is_empty() && wants_stock {
            STOCK_UP
        } else {
            digests.len() as u16
        };
        let counts = runner.session.exchange(&count.to_le_bytes())?;
        let count = match u16::from_le_bytes(counts[0].as_chunks().0[0]) {
            0 => return Ok(false),
            STOCK_UP => return self.stock_up(runner).map(|()| false),
            count => usize::from(count).min(MOST_REQUESTS),
        };
        digests.resize(count, [0; 32]);
        let digests = runner
            .session
            .exchange(digests.as_flattened())?
            .swap_remove(0);
        let entries = team.take(worker, digests.as_chunks().0);

        // The first party's choice is not trusted.
        let first = entries.iter().flatten().next();
        let fits = |entry: &Entry| {
            first.is_some_and(|first| entry.batches_with(first))
                && entry.is_for_main() == (worker == MAIN)
        };
        let epoch = first.and_then(|first| {
            tasks::epoch_to_run(&self.folder, &first.submission, first.key.as_ref())
        });
        let is_current = epoch.is_some();
        let can_run = entries
            .iter()
            .map(|entry| is_current && entry.as_ref().is_some_and(fits));
        let epoch = epoch.unwrap_or(0).to_le_bytes();
        let held = runner
            .session
            .exchange(&can_run.map(u8::from).chain(epoch).collect_vec())?;
        runner.agree("turn", &(digests, &held))?;

        let mut batch = Vec::new();
        let mut answered = Vec::new();
        for (place, entry) in entries.into_iter().enumerate() {
            let Some(entry) = entry else { continue };
            let refusal = |member: usize, kind| {
                let name = self
                    .folder
                    .credentials()
                    .roster
                    .name(runner.members()[member]);
                Error::new(
                    kind,
                    format!("{name} was given another request, or has another state of the key"),
                )
            };
            if let Some(member) = held.iter().position(|held| held[place] != 1) {
                answered.push((entry.reply, Err(refusal(member, ErrorKind::Unavailable))));
            } else if let Some(member) = held.iter().position(|held| !held.ends_with(&epoch)) {
                // A refresh may be ending just now.
                answered.push((entry.reply, Err(refusal(member, ErrorKind::Interrupted))));
            } else {
                batch.push(entry);
            }
        }
        let replies = batch.iter().map(|entry| entry.reply.clone()).collect_vec();
        let has_run = !batch.is_empty();
        let answers = self.run(team, worker, runner, batch);
        team.finish(worker);

        let ending = match answers {
            Ok(answers) => {
                answered.extend(replies.into_iter().zip(answers.into_iter().map(Ok)));
                None
            }
            Err(error) => {
                answered.extend(replies.into_iter().map(|reply| (reply, Err(error.clone()))));
                Some(error).filter(|error| error.kind != ErrorKind::Declined)
            }
        };
        for (reply, answer) in answered {
            _ = reply.send(answer);
        }
        ending.map_or(Ok(has_run), Err)
    }

    /// A check that fails here counts as one in a request would.
    fn stock_up(&self, runner: &mut Runner) -> Result<()> {
        let Some(name) = runner.wants_stock().map(str::parse).transpose()? else {
            return Ok(());
        };
        runner
            .stock_up()
            .map_err(|error| uses::distrusting(&self.folder, &name, runner.members(), error))
            .inspect_err(|error| self.end_all_after(error))
    }

    /// An answer for each request of the `batch`.
    fn run(
        &self,
        team: &Queue,
        worker: usize,
        runner: &mut Runner,
        batch: Vec<Entry>,
    ) -> Result<Vec<Answer>> {
        let Some(options) = batch.first().map(|entry| entry.submission.options) else {
            return Ok(Vec::new());
        };
        let (tasks, bars): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .map(|entry| (entry.request.submission.task, entry.progress))
            .unzip();
        let progress = |fraction: f64| {
            bars.iter()
                .for_each(|bar| bar.store(fraction.to_bits(), Relaxed));
        };
        let context = Context {
            recurs: tasks[0].is_use(),
            ..Context::new(options, &progress)
        };
        match &tasks[0] {
            Task::Measure(measurement) => Ok(vec![measurement.run(
                &self.service.programs,
                runner,
                context,
            )?]),
            _ if worker != MAIN => uses::run(&self.folder, runner, tasks, context)
                .map_err(|error| self.failed_aside(error)),
            Task::Delete(_) | Task::Commit(_) => {
                let answers = tasks::run(&self.folder, runner, tasks, context);
                let stored = |key: &KeyInfo| self.folder.state(key.name.clone()).info;
                team.cancel_uses(|key| stored(key).as_ref() != Ok(key));
                self.teams.cancel_others();
                answers
            }
            _ => tasks::run(&self.folder, runner, tasks, context)
                .inspect_err(|error| self.end_all_after(error)),
        }
    }

    /// A failed check ends everything that is under way.
    fn end_all_after(&self, error: &Error) {
        if matches!(
            error.kind,
            ErrorKind::CheckFailed | ErrorKind::PeerCheckFailed
        ) {
            self.teams.everyone.cancel_all();
            self.teams.cancel_others();
        }
    }

    /// What the clients are told, when a long use of a stored key has failed.
    fn failed_aside(&self, error: Error) -> Error {
        tracing::warn!("a long request has ended: {error}");
        self.end_all_after(&error);
        if error.kind == ErrorKind::Unavailable {
            // The parties may have read the key on either side of a refresh, so it is worth trying again.
            return Error::new(ErrorKind::Interrupted, error);
        }
        error
    }
}
