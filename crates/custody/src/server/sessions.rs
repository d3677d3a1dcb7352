//! Forms the session of each worker of a team, and forms it again whenever it has ended.
//!
//! A side session lasts no longer than the main one, and has keys and streams of its own. So ending it stops its one batch and
//! disturbs no other request.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_net::{Cancel, Network};
use quorate_runtime::{Runner, quorum};

use super::Server;
use super::peers::TICK;
use super::queue::{MAIN, MainSession, Queue, WORKERS};
use crate::party::renewal;
use crate::requests::Ticket;
use crate::{Error, Result, refuse};

/// How much less of a busy processor a side worker gets, as `nice` counts.
const NICENESS: i32 = 10;
/// A team that lacks a party ends after so long without a request.
const IDLE: Duration = Duration::from_secs(600);

impl Server {
    /// Is the main worker of `team`, beside its side workers, until it ends.
    pub(super) fn work(&self, team: &Queue) {
        std::thread::scope(|scope| {
            for worker in MAIN + 1..WORKERS {
                // Long requests wait for a worker that the system has refused, as they do for one that is busy.
                _ = std::thread::Builder::new()
                    .spawn_scoped(scope, move || self.work_aside(team, worker));
            }
            let mut last = None;
            while !self.is_over(team) {
                let Some(error) = self.main_session(team, &mut last) else {
                    continue;
                };
                if last.replace(error.clone()).as_ref() != Some(&error) {
                    tracing::warn!("no session of {}: {error}", self.names(&team.members));
                }
            }
        });
    }

    fn has_everyone(&self, team: &Queue) -> bool {
        team.members == self.teams.everyone.members
    }

    fn is_over(&self, team: &Queue) -> bool {
        self.service.stop.load(Relaxed) || (!self.has_everyone(team) && team.retire_if_idle(IDLE))
    }

    fn leads(&self, team: &Queue) -> bool {
        team.members[0] == self.folder.credentials().me
    }

    fn names(&self, parties: &[usize]) -> String {
        let credentials = self.folder.credentials();
        parties
            .iter()
            .map(|&party| credentials.roster.name(party))
            .join(", ")
    }

    /// Forms a main session if it is time to, and runs requests in it. It gives the reason that there is none now, and clears the
    /// `last` one if there has been one meanwhile.
    fn main_session(&self, team: &Queue, last: &mut Option<Error>) -> Option<Error> {
        let mut runner = match self.form(team) {
            Ok(runner) => runner?,
            Err(error) => {
                team.set_session(Err(error.clone()));
                std::thread::sleep(TICK / 4);
                return Some(error);
            }
        };
        tracing::info!("working with {}", self.names(&team.members));
        *last = None;
        let set_session = |session: Result<MainSession>| {
            if self.has_everyone(team) {
                self.peers.set_complete(session.is_ok());
            }
            team.set_session(session);
        };
        set_session(Ok(MainSession {
            conditions: runner.conditions(),
        }));
        let error = self.take_turns(team, &mut runner);
        set_session(Err(error.clone()));
        runner.session.refuse();
        Some(error)
    }

    /// Joins the main session that we are invited to. The first party starts one: of all the parties whenever they are up, and of
    /// any other team when a request waits for it.
    fn form(&self, team: &Queue) -> Result<Option<Runner>> {
        let members = &team.members;
        let invitation = match self.leads(team) {
            true if !self.has_everyone(team) => team.is_wanted(TICK).then(quorate_runtime::random),
            _ => self.peers.invitation((members, MAIN), TICK / 4),
        };
        let ticket = match (invitation, self.peers.unreached(members.len())) {
            (Some(ticket), _) => ticket,
            (None, Some(unreached)) if self.has_everyone(team) => match unreached[..] {
                [] if self.leads(team) => quorate_runtime::random(),
                [] => return Ok(None),
                _ => refuse!(Unavailable: "it cannot reach {}", self.names(&unreached)),
            },
            (None, _) => return Ok(None),
        };
        let mut runner = self.start(team, MAIN, ticket, team.begin(MAIN))?;
        runner.keeps_stock = true;
        let generation = || self.folder.credentials().roster.generation;
        let before = generation();
        let reconciled = renewal::reconcile(&self.folder, &mut runner);
        if generation() != before {
            self.teams.cancel_others();
        }
        reconciled?;
        runner.emulate(&Network::default())?;
        Ok(Some(runner))
    }

    fn start(&self, team: &Queue, worker: usize, ticket: Ticket, cancel: Cancel) -> Result<Runner> {
        let mut mesh = self.connect_session(ticket, worker, &team.members)?;
        mesh.watch(cancel);
        let credentials = self.folder.credentials();
        let roster = &credentials.roster;
        let mut runner = Runner::start(
            mesh,
            &roster.access,
            quorum::of(&roster.access, &team.members)?,
        )?;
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
    fn take_turns(&self, team: &Queue, runner: &mut Runner) -> Error {
        loop {
            if self.service.stop.load(Relaxed) {
                return Error::unavailable("it is stopping");
            } else if self.is_over(team) {
                return Error::unavailable("no client has asked for it of late");
            } else if self.has_everyone(team) && self.gave_key.swap(false, Relaxed) {
                // The session may keep shares of it, with its preprocessing.
                return Error::unavailable("a key has moved to another committee");
            } else if self.peers.is_invited((&team.members, MAIN)) {
                return Error::unavailable("the first party has begun another");
            } else if let Err(error) = self.turn(team, MAIN, runner) {
                return error;
            }
        }
    }

    /// Is a side worker of `team`, until it ends.
    fn work_aside(&self, team: &Queue, worker: usize) {
        // Only on Linux is this the thread's own priority. Short requests then get the processor as soon as they want it.
        if cfg!(target_os = "linux") {
            _ = rustix::process::nice(NICENESS);
        }
        let mut failing_since = None;
        while !self.is_over(team) {
            // A measurement runs a program of the registry on a client's fields, and that program may panic.
            let ended = catch_unwind(AssertUnwindSafe(|| self.side_session(team, worker)));
            team.finish(worker);
            let Ok(Err(error)) = ended else {
                failing_since = None;
                continue;
            };
            if failing_since.get_or_insert_with(Instant::now).elapsed() > self.service.timeout {
                let error =
                    Error::unavailable(error).within("no session can be formed for long requests");
                tracing::error!("{error}");
                team.fail_long(&error);
                failing_since = None;
            }
            std::thread::sleep(TICK / 2);
        }
    }

    /// Forms a side session if there is a main one, and runs requests until it ends. An error is a failure to form it.
    fn side_session(&self, team: &Queue, worker: usize) -> Result<()> {
        let cancel = team.begin(worker);
        // From here on, the end of the main session cancels this one.
        let Ok(main) = team.session(TICK) else {
            return Ok(());
        };
        if cancel.is_set() {
            return Ok(());
        }
        let post = (&team.members[..], worker);
        let ticket = self.leads(team).then(quorate_runtime::random);
        let Some(ticket) = ticket.or_else(|| self.peers.invitation(post, TICK)) else {
            return Ok(());
        };
        let mut runner = self.start(team, worker, ticket, cancel)?;
        runner.assume(main.conditions)?;
        while !self.peers.is_invited(post) && self.turn(team, worker, &mut runner).is_ok() {
            // Only a main worker keeps shares between requests.
            runner.forget();
        }
        runner.session.refuse();
        Ok(())
    }
}
