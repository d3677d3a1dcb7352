//! How a client has a task run: it chooses a set of parties, and if the task changes nothing, goes on to another set until one works.

use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_runtime::quorum;
use quorate_runtime::wire::Request;

use super::Coordinator;
use super::choice::Need;
use super::memory::Trouble;
use crate::requests::{Command, Submission, Task};
use crate::{Error, ErrorKind, KeyName, Result};

/// The strikes against a set of parties after which it is tried only once the others have been, and after which it is given up.
const DOUBTED: usize = 2;
const GIVEN_UP: usize = 3;
/// The pause before a doubted set is tried again. Idle parties notice that one has left only at their next tick, which it outlasts.
const PAUSE: Duration = Duration::from_millis(500);
/// A failure within so long may only be a session that has changed under the request.
const QUICK: Duration = Duration::from_secs(1);
/// While anything is wrong, the client asks the parties again after so long.
const STALE: Duration = Duration::from_secs(1);

/// An attempt that has failed.
struct Failure {
    members: Vec<usize>,
    /// Those who did not admit the request, and would not in any other set.
    refusers: Vec<usize>,
    strikes: usize,
    time: Duration,
    error: Error,
}

impl Coordinator {
    /// Runs a task, and gives the replies.
    pub(super) fn run<T: Request + Into<Task>>(
        &mut self,
        task: impl Fn(usize) -> T,
    ) -> Result<Vec<T::Reply>> {
        self.run_until(task, |_, replies| Ok(replies))
    }

    /// The same, where `accept` makes the result of some members' replies, or finds that one has lied.
    pub(super) fn run_until<T: Request + Into<Task>, R>(
        &mut self,
        task: impl Fn(usize) -> T,
        accept: impl Fn(&[usize], Vec<T::Reply>) -> Result<R>,
    ) -> Result<R> {
        let first = task(0).into();
        let need = match first {
            Task::Use(_) => Need::Quorum,
            Task::Export(_) => Need::Allowing,
            _ => Need::Everyone,
        };
        self.memory.update();
        if self.served && self.is_troubled() && self.looked.elapsed() > STALE {
            self.reconnect()?;
        }
        let mut failures = Vec::<Failure>::new();
        let mut generation = self.committee.roster.generation;
        loop {
            let members = match first {
                Task::Measure(_) if !self.settings.with.is_empty() => {
                    quorum::among(self.access(), &self.settings.with).map(|quorum| quorum.members)
                }
                _ => self.choose(need, first.key(), &failures),
            };
            // That a party is away explains an interruption.
            let explain = |error: Error| {
                gravest(&failures)
                    .filter(|earlier| !earlier.is_unavailable())
                    .unwrap_or(error)
            };
            let members = members.map_err(explain)?;
            if strikes(&failures, &members) >= DOUBTED {
                std::thread::sleep(PAUSE);
            }
            let start = Instant::now();
            let mut refusers = Vec::new();
            let error = match self
                .attempt(&members, &task, &mut refusers)
                .and_then(|replies| accept(&members, replies))
            {
                Ok(result) => {
                    failures.retain(|failure| failure.members != members);
                    for failure in failures
                        .iter()
                        .filter(|failure| failure.error.is_failed_check())
                    {
                        tracing::warn!("{}; other parties have done the request", failure.error);
                    }
                    self.remember(failures);
                    return Ok(result);
                }
                Err(error) => error,
            };
            let time = start.elapsed();
            let may_pass = self.served
                && (matches!(error.kind, ErrorKind::Interrupted | ErrorKind::PeerStopped)
                    || (error.is_unavailable() && self.parties.lost_any(&members)));
            let strikes = match may_pass {
                true if time < QUICK => 1,
                true => DOUBTED,
                false => GIVEN_UP,
            };
            if need == Need::Everyone || self.parties.cancel.is_set() {
                return Err(error);
            }
            refusers.retain(|&party| self.parties.has_answered(party));
            failures.push(Failure {
                members,
                refusers,
                strikes,
                time,
                error,
            });
            if !self.was_hasty && self.best(need, first.key(), &failures).is_none() {
                if may_pass
                    && !self.parties.lost_any(&self.present)
                    && self.has_moved_on(&mut generation)?
                {
                    failures.clear();
                    continue;
                }
                let error = gravest(&failures).expect("one has failed");
                // The sets that have only failed may have used up the rate at which the others would have worked.
                if failures
                    .iter()
                    .any(|failure| failure.error.kind == ErrorKind::RateLimited)
                {
                    failures.retain(|failure| failure.refusers.is_empty());
                    self.remember(failures);
                }
                return Err(error);
            }
            for party in self.parties.all() {
                if self.served && time > QUICK && self.parties.lost_any(&[party]) {
                    self.memory.add(Trouble::Silent(party), time);
                }
            }
            self.reconnect()?;
        }
    }

    /// Whether the committee is past this `generation`, which is then updated. Each refresh interrupts the long requests, and that
    /// counts against no set of parties.
    fn has_moved_on(&mut self, generation: &mut u64) -> Result<bool> {
        self.reconnect()?;
        self.look(None);
        Ok(std::mem::replace(generation, self.committee.roster.generation) < *generation)
    }

    /// Has `members` run a task, and notes those who do not admit it.
    fn attempt<T: Request + Into<Task>>(
        &mut self,
        members: &[usize],
        task: &impl Fn(usize) -> T,
        refusers: &mut Vec<usize>,
    ) -> Result<Vec<T::Reply>> {
        self.connect(members)?;
        self.hand_over(members, task);
        let admissions = self.parties.collect_each::<Submission>(members);
        let refuses = |admission: &Result<()>| {
            admission
                .as_ref()
                .is_err_and(|error| error.kind != ErrorKind::Barred)
        };
        refusers.extend(
            admissions
                .iter()
                .positions(refuses)
                .map(|place| members[place]),
        );
        self.parties.all_or_gravest(members, admissions)?;
        self.parties.send(members, |_| Command::Start);
        let replies = self.parties.collect_each::<T>(members);
        let refusal = |reply: &Result<_>| {
            reply
                .as_ref()
                .is_err_and(|error| error.kind == ErrorKind::Declined)
        };
        if replies.iter().all(refusal) {
            refusers.extend(members);
        }
        self.parties
            .all_or_gravest(members, replies)
            .inspect_err(|_| self.session = None)
    }

    /// Sends each of `members` its task. They are still to admit it.
    pub(super) fn hand_over<T: Into<Task>>(&self, members: &[usize], task: impl Fn(usize) -> T) {
        let ticket = quorate_runtime::random();
        self.parties.send(members, |party| Submission {
            ticket,
            members: members.into(),
            task: task(party).into(),
            options: self.settings.options,
            network: self.settings.network.clone(),
        });
    }

    /// All the parties, connected to one another.
    pub(super) fn gather(&mut self) -> Result<Vec<usize>> {
        let members = self.choose(Need::Everyone, None, &[])?;
        self.connect(&members).map(|()| members)
    }

    /// Parties on pipes connect when they are told to.
    fn connect(&mut self, members: &[usize]) -> Result<()> {
        if !self.served && self.session.as_deref() != Some(members) {
            let advise = |error: Error| match error.is_unavailable() {
                true => error.advise("if the parties no longer agree, see `quorate repair`"),
                false => error,
            };
            self.parties
                .connect(self.committee.access(), members)
                .map_err(advise)?;
            self.session = Some(members.into());
        }
        Ok(())
    }

    /// The set to try next.
    fn choose(
        &mut self,
        need: Need,
        key: Option<&KeyName>,
        failures: &[Failure],
    ) -> Result<Vec<usize>> {
        if self.present.is_empty() {
            self.look(None);
        }
        if self.was_hasty && self.best(need, key, failures).is_none() {
            self.look_patiently(None);
        }
        self.best(need, key, failures)
            .ok_or_else(|| self.blame(self.shortfall(need)))
    }

    fn best(&self, need: Need, key: Option<&KeyName>, failures: &[Failure]) -> Option<Vec<usize>> {
        let accounts = self.accounts();
        let is_willing = |party: &usize| {
            failures
                .iter()
                .all(|failure| !failure.refusers.contains(party))
        };
        let willing = self
            .present
            .iter()
            .copied()
            .filter(is_willing)
            .collect_vec();
        let mut best: Option<(_, Vec<usize>)> = None;
        for members in accounts.candidates(need, &willing) {
            let strikes = strikes(failures, &members);
            let has_failed = self.memory.has(&Trouble::Failed(members.clone()));
            let rank = (
                strikes >= DOUBTED,
                has_failed,
                accounts.doubt(&members, key),
            );
            if rank == Default::default() {
                return Some(members);
            } else if strikes < GIVEN_UP && best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, members));
            }
        }
        best.map(|(_, members)| members)
    }

    /// Why those who are there are too few.
    fn shortfall(&self, need: Need) -> Error {
        let accounts = self.accounts();
        let error = match need {
            Need::Quorum => quorum::too_few(self.access(), &self.present, |parties| {
                accounts.are_enough(need, parties)
            }),
            _ => Error::unavailable("this needs all the parties"),
        };
        if need == Need::Everyone || !self.access().is_qualified(&self.present) {
            return error;
        }
        error.advise("those that are up could go on alone if each had `bare_quorum = true` at the top of its policy.toml")
    }

    /// Notes the sets that have failed. A party that is away is noticed anyway, and so is its return.
    fn remember(&mut self, failures: Vec<Failure>) {
        for failure in failures {
            if self.served
                && failure
                    .members
                    .iter()
                    .all(|party| self.present.contains(party))
            {
                self.memory
                    .add(Trouble::Failed(failure.members), failure.time);
            }
        }
    }
}

fn strikes(failures: &[Failure], members: &[usize]) -> usize {
    failures
        .iter()
        .filter(|failure| failure.members == members)
        .map(|failure| failure.strikes)
        .sum()
}

/// The first of the gravest errors.
fn gravest(failures: &[Failure]) -> Option<Error> {
    let gravity = |failure: &&Failure| (failure.error.fault(), failure.strikes);
    failures
        .iter()
        .rev()
        .max_by_key(gravity)
        .map(|failure| failure.error.clone())
}
