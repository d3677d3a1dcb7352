//! The requests that this party has admitted, each under a hash of all that the parties must have alike.
//!
//! A client first hands a request to every party, and only then says that it may go. So the party that
//! orders the requests never waits for one: another party has it already, or it is refused.

use std::sync::atomic::AtomicU64;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use quorate_dsl::Digest;
use quorate_runtime::wire::Answer;

use super::{lock, lock_when};
use crate::requests::Submission;
use crate::{Error, ErrorKind, Result, refuse};

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    /// The fraction done of what is running, as the bits of a float.
    pub progress: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The parties of the session, or why there is none.
    members: Option<Result<Vec<usize>>>,
    entries: Vec<Entry>,
}

pub(super) struct Entry {
    digest: Digest,
    may_start: bool,
    pub submission: Submission,
    pub reply: Sender<Result<Answer>>,
}

/// A request's place. Dropping it withdraws a request that has not begun.
pub(super) struct Slot<'a> {
    queue: &'a Queue,
    digest: Digest,
    pub answer: Receiver<Result<Answer>>,
}

impl Queue {
    /// The parties of the session, once there is one, or after `patience` why there is none.
    pub fn members(&self, patience: Duration) -> Result<Vec<usize>> {
        let state = lock_when(&self.state, &self.changed, patience, |state| {
            matches!(state.members, Some(Ok(_)))
        });
        let Some(members) = &state.members else {
            refuse!(Interrupted: "it is still connecting to the other parties");
        };
        members.clone()
    }

    /// Notes that a session has begun, or why there is none. In that case the requests that wait are failed.
    pub fn set_members(&self, members: Result<Vec<usize>>) {
        let mut state = lock(&self.state);
        if let Err(error) = &members {
            for entry in state.entries.drain(..) {
                _ = entry
                    .reply
                    .send(Err(Error::new(ErrorKind::Interrupted, error)));
            }
        }
        state.members = Some(members);
        self.changed.notify_all();
    }

    pub fn submit(&self, digest: Digest, submission: Submission) -> Result<Slot<'_>> {
        let (reply, answer) = mpsc::channel();
        let mut state = lock(&self.state);
        if state.entries.iter().any(|entry| entry.digest == digest) {
            refuse!("the same request is waiting already");
        }
        state.entries.push(Entry {
            digest,
            may_start: false,
            submission,
            reply,
        });
        Ok(Slot {
            queue: self,
            digest,
            answer,
        })
    }

    /// The oldest requests that may go: at most `most` of them, with about `most_items` items in all.
    /// It waits up to `patience` for the first.
    pub fn propose(&self, patience: Duration, most: usize, most_items: usize) -> Vec<Digest> {
        let state = lock_when(&self.state, &self.changed, patience, |state| {
            state.entries.iter().any(|entry| entry.may_start)
        });
        let mut items = 0;
        let fits = |entry: &&Entry| {
            let had_room = items < most_items;
            items += entry.submission.task.items();
            had_room
        };
        state
            .entries
            .iter()
            .filter(|entry| entry.may_start)
            .take_while(fits)
            .take(most)
            .map(|entry| entry.digest)
            .collect()
    }

    pub fn take(&self, digest: &Digest) -> Option<Entry> {
        let entries = &mut lock(&self.state).entries;
        entries
            .extract_if(.., |entry| entry.digest == *digest)
            .next()
    }
}

impl Slot<'_> {
    /// Changes the request, if it still waits.
    pub fn amend(&self, change: impl FnOnce(&mut Submission)) {
        self.with_entry(|entry| change(&mut entry.submission));
    }

    pub fn start(&self) {
        self.with_entry(|entry| entry.may_start = true);
        self.queue.changed.notify_all();
    }

    fn with_entry(&self, change: impl FnOnce(&mut Entry)) {
        lock(&self.queue.state)
            .entries
            .iter_mut()
            .find(|entry| entry.digest == self.digest)
            .map(change);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.queue.take(&self.digest);
    }
}
