//! A *team* is a set of parties that clients have chosen to run their requests. Each has a queue, workers and sessions of its own,
//! so a party that stalls holds up only the teams that it is in.
//!
//! The team of all the parties is always there, and alone changes keys. Any other begins with a request that this party has
//! admitted, so no peer can make it keep one.

use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use super::queue::{Queue, Request, Slot};
use super::{Server, lock};
use crate::{Error, Result, refuse};

/// The most teams beside that of all the parties. One client has requests in at most half of them.
const MOST_TEAMS: usize = 8;

pub(super) struct Teams {
    pub everyone: Arc<Queue>,
    /// With the one that was used last at the end.
    others: Mutex<Vec<Arc<Queue>>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    server: Weak<Server>,
}

impl Teams {
    pub fn new(server: Weak<Server>, parties: usize) -> Self {
        Self {
            everyone: Queue::new((0..parties).collect()),
            others: Mutex::default(),
            threads: Mutex::default(),
            server,
        }
    }

    /// Puts `request` into the queue of its members.
    pub fn submit(&self, request: Request) -> Result<Slot> {
        let members = &request.submission.members;
        if *members == self.everyone.members {
            return self.everyone.submit(request);
        }
        let teams = &mut *lock(&self.others);
        teams.retain(|team| !team.is_retired());
        let elsewhere = teams
            .iter()
            .filter(|team| team.members != *members && team.serves(&request.client));
        if elsewhere.count() >= MOST_TEAMS / 2 {
            refuse!(Unavailable: "this client has requests for {} other sets of parties already", MOST_TEAMS / 2);
        }
        let known = teams.extract_if(.., |team| team.members == *members).next();
        let team = match known {
            Some(team) if team.renew() => team,
            _ if teams.len() >= MOST_TEAMS
                && !teams
                    .iter()
                    .any(|team| team.retire_if_idle(Default::default())) =>
            {
                refuse!(Unavailable: "it works with {MOST_TEAMS} other sets of parties already");
            }
            _ => self.begin(members)?,
        };
        teams.push(team.clone());
        team.submit(request)
    }

    fn begin(&self, members: &[usize]) -> Result<Arc<Queue>> {
        let server = self
            .server
            .upgrade()
            .ok_or_else(|| Error::unavailable("it is stopping"))?;
        let team = Queue::new(members.into());
        let queue = team.clone();
        let thread = std::thread::Builder::new()
            .spawn(move || server.work(&queue))
            .map_err(Error::unavailable)?;
        let threads = &mut *lock(&self.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        Ok(team)
    }

    /// Ends the sessions of the teams that lack a party, with all that runs in them and all that they keep of any key.
    pub fn cancel_others(&self) {
        lock(&self.others).iter().for_each(|team| team.cancel_all());
    }

    /// Waits for the workers of those teams, once the party has been told to stop.
    pub fn join(&self) {
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
