//! The requests that this party has admitted, each under a hash of all that the parties must have alike, and which of
//! them each worker runs.
//!
//! A client first hands a request to every party, and only then says that it may go. So the party that
//! orders the requests never waits for one: another party has it already, or it is refused.
//!
//! The main worker takes short requests and all that changes a key, with the clients in turn. The side workers take long
//! requests and measurements, and no client has all of them.

use std::sync::atomic::AtomicU64;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use quorate_dsl::Digest;
use quorate_engine::{Conditions, Engine};
use quorate_net::Cancel;
use quorate_runtime::wire::Answer;

use super::{lock, lock_when};
use crate::requests::{Submission, Task};
use crate::{Error, ErrorKind, KeyInfo, Result, refuse};

/// The number of the main worker, and the number of workers. Each has a session of its own.
pub(super) const MAIN: usize = 0;
pub(super) const WORKERS: usize = 4;
/// The most side workers that one client has at a time.
const MOST_FOR_ONE: usize = 2;
/// The most requests in one batch.
pub(super) const MOST_REQUESTS: usize = 1024;

/// A use of a key is short up to so many units of work, items and bytes.
pub(super) const SHORT_UNITS: f64 = 300.0;
const SHORT_ITEMS: usize = 32;
const SHORT_BYTES: usize = 1 << 20;
/// About the most items in a batch of short requests, and in any other.
const MAIN_ITEMS: usize = 256;
const SIDE_ITEMS: usize = 4096;
/// In a bare quorum an item takes as long in a batch as alone. So many take the place of `SHORT_ITEMS` and of `MAIN_ITEMS`.
const BARE_ITEMS: usize = 4;

/// The requests of one team.
pub(super) struct Queue {
    pub members: Vec<usize>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The main session, or why there is none.
    session: Option<Result<MainSession>>,
    /// In the order in which they are to run.
    entries: Vec<Entry>,
    workers: [Worker; WORKERS],
    /// The requests whose clients are still there, and those of them that wait for a session.
    slots: usize,
    waiting: usize,
    /// When it was last used, or `None` once its workers are to end.
    used: Option<Instant>,
}

/// What the side sessions take over from the main one. They end with it.
#[derive(Clone)]
pub(super) struct MainSession {
    pub conditions: Conditions,
}

#[derive(Default)]
struct Worker {
    /// Ends its session.
    cancel: Cancel,
    /// The requests of its turn whose clients are still there.
    requests: Vec<Digest>,
    /// The client whose turn it is.
    client: Option<String>,
    /// The stored key that it uses.
    key: Option<KeyInfo>,
}

/// A request that has been admitted.
pub(super) struct Request {
    pub digest: Digest,
    /// The client's certificate.
    pub client: String,
    /// Requests that have the same one of these can be one batch.
    pub batch: Option<Digest>,
    /// The stored key that it uses, as that was when the request was admitted.
    pub key: Option<KeyInfo>,
    pub units: f64,
    pub bytes: usize,
    pub is_bare: bool,
    pub submission: Submission,
}

#[derive(derive_more::Deref)]
pub(super) struct Entry {
    #[deref]
    pub request: Request,
    may_start: bool,
    /// The time for which a worker has been idle, though it could have run this.
    passed_over: Duration,
    pub reply: Sender<Result<Answer>>,
    pub progress: Arc<AtomicU64>,
}

/// A request's place. Dropping it withdraws a request that has not begun, and stops a long one that nobody waits for.
pub(super) struct Slot {
    pub queue: Arc<Queue>,
    digest: Digest,
    pub answer: Receiver<Result<Answer>>,
    /// The fraction that is done, as the bits of a float.
    pub progress: Arc<AtomicU64>,
}

/// Whether a use of a key is short, unless it takes too many units.
pub(super) fn is_small(task: &Task, bytes: usize, is_bare: bool) -> bool {
    task.items() <= if is_bare { BARE_ITEMS } else { SHORT_ITEMS } && bytes <= SHORT_BYTES
}

impl Request {
    pub fn is_for_main(&self) -> bool {
        let task = &self.submission.task;
        let is_short = self.units <= SHORT_UNITS && is_small(task, self.bytes, self.is_bare);
        !task.may_run_aside() || (is_short && !matches!(task, Task::Measure(_)))
    }

    /// Only the first engine takes any batch of requests that it takes singly.
    pub fn batches_with(&self, other: &Self) -> bool {
        let engine = self.submission.options.engine.unwrap_or_default();
        let may_join = self.batch.is_some() && (self.is_for_main() || engine == Engine::FIRST);
        self.digest == other.digest || (may_join && self.batch == other.batch)
    }
}

impl State {
    /// The requests that may go, and that no worker has in its turn.
    fn ready_for(&self, worker: usize) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| {
            entry.may_start
                && entry.is_for_main() == (worker == MAIN)
                && self
                    .workers
                    .iter()
                    .all(|other| !other.requests.contains(&entry.digest))
        })
    }

    /// The request whose turn it is.
    fn next_for(&self, worker: usize) -> Option<&Entry> {
        self.ready_for(worker).find(|entry| {
            let sides = self.workers[MAIN + 1..].iter();
            let held = sides.filter(|side| side.client.as_ref() == Some(&entry.client));
            worker == MAIN || held.count() < MOST_FOR_ONE
        })
    }
}

impl Queue {
    pub fn new(members: Vec<usize>) -> Arc<Self> {
        let state = State {
            used: Some(Instant::now()),
            ..State::default()
        };
        Arc::new(Self {
            members,
            state: state.into(),
            changed: Condvar::new(),
        })
    }

    pub fn is_retired(&self) -> bool {
        lock(&self.state).used.is_none()
    }

    /// Notes that it is in use, and tells whether it still can be.
    pub fn renew(&self) -> bool {
        lock(&self.state)
            .used
            .as_mut()
            .map(|used| *used = Instant::now())
            .is_some()
    }

    /// Ends its workers if it has had no request for so `long`, and tells whether they are to end.
    pub fn retire_if_idle(&self, long: Duration) -> bool {
        let state = &mut *lock(&self.state);
        state
            .used
            .take_if(|used| state.slots == 0 && used.elapsed() >= long);
        state.used.is_none()
    }

    /// Whether a request waits for a session, within `patience`.
    pub fn is_wanted(&self, patience: Duration) -> bool {
        lock_when(&self.state, &self.changed, patience, |state| {
            state.waiting > 0
        })
        .waiting
            > 0
    }

    /// The main session, once there is one, or after `patience` why there is none.
    pub fn session(&self, patience: Duration) -> Result<MainSession> {
        let state = lock_when(&self.state, &self.changed, patience, |state| {
            matches!(state.session, Some(Ok(_)))
        });
        let Some(session) = &state.session else {
            refuse!(Interrupted: "it is still connecting to the other parties");
        };
        session
            .clone()
            .map_err(|error| Error::new(ErrorKind::Interrupted, error))
    }

    /// The same for a request, which has the parties form one.
    pub fn demand_session(&self, patience: Duration) -> Result<()> {
        lock(&self.state).waiting += 1;
        self.changed.notify_all();
        let session = self.session(patience);
        lock(&self.state).waiting -= 1;
        session.map(drop)
    }

    /// Notes that a main session has begun, or why there is none. If one has ended, every request fails.
    pub fn set_session(&self, session: Result<MainSession>) {
        let mut state = lock(&self.state);
        if let (Some(Ok(_)), Err(error)) = (&state.session, &session) {
            for entry in state.entries.drain(..) {
                _ = entry
                    .reply
                    .send(Err(Error::new(ErrorKind::Interrupted, error)));
            }
            state.workers.iter().for_each(|worker| worker.cancel.set());
        }
        state.session = Some(session);
        self.changed.notify_all();
    }

    /// What ends the session that `worker` is about to form.
    pub fn begin(&self, worker: usize) -> Cancel {
        let worker = &mut lock(&self.state).workers[worker];
        *worker = Worker::default();
        self.changed.notify_all();
        worker.cancel.clone()
    }

    /// Ends every session, with all that runs in it.
    pub fn cancel_all(&self) {
        lock(&self.state)
            .workers
            .iter()
            .for_each(|worker| worker.cancel.set());
    }

    /// Fails the long requests that wait, since no session can be formed for them.
    pub fn fail_long(&self, error: &Error) {
        for entry in lock(&self.state)
            .entries
            .extract_if(.., |entry| !entry.is_for_main())
        {
            _ = entry.reply.send(Err(error.clone()));
        }
    }

    /// Stops the side workers whose key `has_changed`. Their clients try again.
    pub fn cancel_uses(&self, has_changed: impl Fn(&KeyInfo) -> bool) {
        for side in &lock(&self.state).workers[MAIN + 1..] {
            if side.key.as_ref().is_some_and(&has_changed) {
                side.cancel.set();
            }
        }
    }

    pub fn submit(self: &Arc<Self>, request: Request) -> Result<Slot> {
        let digest = request.digest;
        let mut state = lock(&self.state);
        if state.entries.iter().any(|entry| entry.digest == digest)
            || state
                .workers
                .iter()
                .any(|worker| worker.requests.contains(&digest))
        {
            refuse!("the same request is waiting already");
        }
        let (reply, answer) = mpsc::channel();
        let progress = Arc::<AtomicU64>::default();
        state.entries.push(Entry {
            request,
            may_start: false,
            passed_over: Duration::ZERO,
            reply,
            progress: progress.clone(),
        });
        state.slots += 1;
        Ok(Slot {
            queue: self.clone(),
            digest,
            answer,
            progress,
        })
    }

    /// The next batch for `worker`, if there is one within `patience`. The client whose turn it is then goes to the back.
    pub fn propose(&self, worker: usize, patience: Duration) -> Vec<Digest> {
        let mut state = lock_when(&self.state, &self.changed, patience, |state| {
            state.next_for(worker).is_some()
        });
        let Some(first) = state.next_for(worker) else {
            return Vec::new();
        };
        // Every request of a batch waits for the longest.
        let is_comparable =
            |entry: &Entry| worker == MAIN || (0.5..=2.0).contains(&(entry.units / first.units));
        let others = state.ready_for(worker).filter(|entry| {
            entry.digest != first.digest && entry.batches_with(first) && is_comparable(entry)
        });
        let mut room = if worker == MAIN && first.is_bare {
            BARE_ITEMS
        } else if worker == MAIN {
            MAIN_ITEMS
        } else {
            SIDE_ITEMS
        };
        let mut digests = Vec::new();
        for entry in itertools::chain([first], others).take(MOST_REQUESTS) {
            let items = entry.submission.task.items();
            if items <= room || digests.is_empty() {
                room = room.saturating_sub(items);
                digests.push(entry.digest);
            }
        }

        let client = first.client.clone();
        state
            .entries
            .sort_by_key(|entry| entry.client == client && entry.is_for_main() == (worker == MAIN));
        state.workers[worker].client = Some(client);
        state.workers[worker].requests.clone_from(&digests);
        digests
    }

    /// Hands `worker` each of these requests that is here.
    pub fn take(&self, worker: usize, digests: &[Digest]) -> Vec<Option<Entry>> {
        let State {
            entries, workers, ..
        } = &mut *lock(&self.state);
        let take = |digest: &Digest| {
            entries
                .extract_if(.., |entry| entry.digest == *digest)
                .next()
        };
        let taken: Vec<_> = digests.iter().map(take).collect();
        let worker = &mut workers[worker];
        worker.requests = taken.iter().flatten().map(|entry| entry.digest).collect();
        worker.client = taken
            .iter()
            .flatten()
            .next()
            .map(|entry| entry.client.clone());
        worker.key = taken.iter().flatten().find_map(|entry| entry.key.clone());
        taken
    }

    /// Notes that `worker` has run nothing for this `time`. A request that the first party keeps waiting so for `patience` fails,
    /// and its client can turn to other parties.
    pub fn pass_over(&self, worker: usize, time: Duration, patience: Duration) {
        let state = &mut *lock(&self.state);
        let Some(next) = state.next_for(worker).map(|entry| entry.digest) else {
            return;
        };
        state.entries.retain_mut(|entry| {
            if entry.digest == next {
                entry.passed_over += time;
            }
            let waits = entry.passed_over <= patience;
            if !waits {
                _ = entry.reply.send(Err(Error::unavailable(
                    "the first party does not let the request run",
                )));
            }
            waits
        });
    }

    /// Whether a request of `client` waits here or runs.
    pub fn serves(&self, client: &str) -> bool {
        let state = lock(&self.state);
        let running = state.workers.iter().flat_map(|worker| &worker.client);
        running
            .chain(state.entries.iter().map(|entry| &entry.client))
            .any(|other| other == client)
    }

    /// Ends the turn of `worker`. After this, a client that leaves no longer ends its session.
    pub fn finish(&self, worker: usize) {
        let worker = &mut lock(&self.state).workers[worker];
        *worker = Worker {
            cancel: worker.cancel.clone(),
            ..Worker::default()
        };
        self.changed.notify_all();
    }
}

impl Slot {
    /// Changes the request, if it still waits.
    pub fn amend(&self, change: impl FnOnce(&mut Submission)) {
        self.with_entry(|entry| change(&mut entry.request.submission));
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

impl Drop for Slot {
    fn drop(&mut self) {
        let State {
            entries,
            workers,
            slots,
            ..
        } = &mut *lock(&self.queue.state);
        *slots -= 1;
        let was_waiting = entries
            .extract_if(.., |entry| entry.digest == self.digest)
            .count()
            > 0;
        for side in &mut workers[MAIN + 1..] {
            let was_running = side
                .requests
                .extract_if(.., |digest| *digest == self.digest)
                .count()
                > 0;
            if was_running && !was_waiting && side.requests.is_empty() && !side.cancel.is_set() {
                tracing::info!("a client has left, so its request is stopped");
                side.cancel.set();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::requests::{Operation, Use};

    /// Starts request `number` of `client`, which can be one batch with those that have the same `batch`.
    fn start(queue: &Arc<Queue>, number: u8, client: &str, batch: u8, units: f64) -> Slot {
        let task = Use {
            key: "k".parse().unwrap(),
            operation: Operation::PublicKey(quorate_algebra::Curve::P256),
            items: vec![Vec::new()],
        };
        let request = Request {
            digest: [number; 32],
            client: client.into(),
            batch: Some([batch; 32]),
            key: None,
            units,
            bytes: 0,
            is_bare: false,
            submission: Submission {
                ticket: [0; 16],
                members: Vec::new(),
                task: task.into(),
                options: Default::default(),
                network: Default::default(),
            },
        };
        queue.submit(request).inspect(Slot::start).unwrap()
    }

    fn turn(queue: &Queue, worker: usize) -> Vec<u8> {
        let digests = queue.propose(worker, Duration::ZERO);
        queue.take(worker, &digests);
        digests.iter().map(|digest| digest[0]).collect()
    }

    #[test]
    fn clients_take_turns_and_requests_that_are_alike_go_together() {
        let queue = Queue::new(Vec::new());
        let requests = [("a", 1), ("a", 2), ("a", 3), ("b", 4), ("b", 5), ("c", 1)];
        let _slots = Vec::from_iter(
            (1..)
                .zip(requests)
                .map(|(number, (client, batch))| start(&queue, number, client, batch, 50.0)),
        );
        assert_eq!(turn(&queue, 1), [0; 0]);
        assert_eq!(
            [MAIN; 5].map(|worker| turn(&queue, worker)),
            [vec![1, 6], vec![4], vec![2], vec![5], vec![3]]
        );
    }

    #[test]
    fn a_request_that_the_first_party_never_names_fails() {
        let queue = Queue::new(Vec::new());
        let slot = start(&queue, 1, "a", 0, 50.0);
        let has_failed = |worker| {
            queue.pass_over(worker, Duration::from_secs(2), Duration::from_secs(3));
            slot.answer.try_recv().is_ok()
        };
        assert_eq!(
            [1, 1, MAIN, MAIN].map(has_failed),
            [false, false, false, true]
        );
    }

    #[test]
    fn no_client_has_every_side_worker_and_a_batch_stops_with_its_last_client() {
        let queue = Queue::new(Vec::new());
        let cancels = [0, 1, 2, 3].map(|worker| queue.begin(worker));
        let requests = [
            ("a", 9e5),
            ("a", 9e4),
            ("a", 9e3),
            ("b", 900.0),
            ("c", 1000.0),
        ];
        let mut slots = Vec::from_iter(
            (1..)
                .zip(requests)
                .map(|(number, (client, units))| start(&queue, number, client, 0, units)),
        );
        assert_eq!(
            [0, 1, 2, 3].map(|worker| turn(&queue, worker)),
            [vec![], vec![1], vec![4, 5], vec![2]]
        );

        slots.remove(4);
        assert!(!cancels[2].is_set());
        slots.remove(3);
        assert_eq!(
            cancels.each_ref().map(Cancel::is_set),
            [false, false, true, false]
        );
        queue.begin(2);
        assert_eq!(turn(&queue, 2), [0; 0]);
        queue.finish(1);
        slots.remove(0);
        assert_eq!((turn(&queue, 2), cancels[1].is_set()), (vec![3], false));
    }
}
