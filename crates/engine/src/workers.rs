//! The threads of one party. They share the local work of a batch, and never touch a message or a stream of randomness.
//! So what a party sends does not depend on their number, and the parties need not have as many.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The nanoseconds of work that are worth waking a thread for.
const WORTH_A_THREAD: usize = 50_000;
/// Work is cut into so many tasks for each thread, so that a thread that starts late holds up no other.
const TASKS: usize = 4;

/// The thread that runs a party's protocols, and those that help it.
pub(crate) struct Workers {
    threads: usize,
    /// They are started when first needed, with the priority of the party's thread. So a long request on a served party
    /// yields to short ones with all its threads. If the system refuses them, the party works alone.
    helpers: OnceLock<Option<ThreadPool>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self {
            threads,
            helpers: OnceLock::new(),
        }
    }

    /// Keeps the helpers if their number stays the same.
    pub fn resize(&mut self, threads: usize) {
        if threads != self.threads {
            *self = Self::new(threads);
        }
    }

    /// How many of `len` items make one task, if an item takes about `nanos`.
    pub fn share(&self, len: usize, nanos: usize) -> usize {
        let most = if self.threads > 1 {
            TASKS * self.threads
        } else {
            1
        };
        let tasks = most.min(len.saturating_mul(nanos) / WORTH_A_THREAD);
        len.div_ceil(tasks.max(1)).max(1)
    }

    /// `work` on some ranges that make up `len` items.
    pub fn ranges<T: Send>(
        &self,
        len: usize,
        nanos: usize,
        work: impl Fn(Range<usize>) -> T + Sync,
    ) -> Vec<T> {
        let share = self.share(len, nanos);
        let starts = (0..len).step_by(share);
        self.each(starts.map(|start| start..len.min(start + share)), work)
    }

    /// `work` on each of `len` items, in order.
    pub fn map<T: Send>(
        &self,
        len: usize,
        nanos: usize,
        work: impl Fn(usize) -> T + Sync,
    ) -> Vec<T> {
        let shares = self.ranges(len, nanos, |range| range.map(&work).collect_vec());
        itertools::concat(shares)
    }

    /// `work` on each of `items`, with its place.
    pub fn update<T: Send>(
        &self,
        items: &mut [T],
        nanos: usize,
        work: impl Fn(usize, &mut T) + Sync,
    ) {
        let share = self.share(items.len(), nanos);
        self.each(items.chunks_mut(share).enumerate(), |(task, items)| {
            for (place, item) in (task * share..).zip(items) {
                work(place, item);
            }
        });
    }

    /// `work` on each of `tasks`. The results are in their order.
    pub fn each<I: Send, T: Send>(
        &self,
        tasks: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> T + Sync,
    ) -> Vec<T> {
        let mut slots = tasks
            .into_iter()
            .map(|task| (Some(task), None))
            .collect_vec();
        let count = slots.len();
        let queue = Mutex::new(slots.iter_mut());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.together(count, &|| {
            while let Some((task, result)) = next() {
                *result = task.take().map(&work);
            }
        });
        slots.into_iter().filter_map(|(_, result)| result).collect()
    }

    /// Calls `work` on up to `most` threads at once, of which this is one.
    fn together(&self, most: usize, work: &(dyn Fn() + Sync)) {
        let threads = self.threads.min(most);
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .build()
                .ok()
        };
        match (threads > 1).then(|| self.helpers.get_or_init(start)) {
            Some(Some(helpers)) => helpers.in_place_scope(|scope| {
                (1..threads).for_each(|_| scope.spawn(|_| work()));
                work();
            }),
            _ => work(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_item_is_done_once_and_in_order_and_small_work_stays_on_this_thread() {
        for (threads, len) in itertools::iproduct!(1..6, 0..30) {
            let workers = Workers::new(threads);
            let mut items = workers.map(len, WORTH_A_THREAD, |item| item);
            workers.update(&mut items, WORTH_A_THREAD, |place, item| *item += place);
            assert!(items.into_iter().eq((0..2 * len).step_by(2)));

            let used = workers.ranges(len, 1, |_| std::thread::current().id());
            assert_eq!(used, vec![std::thread::current().id(); len.min(1)]);
        }
    }

    #[test]
    fn as_many_threads_work_at_once_as_were_asked_for() {
        for threads in 1..5 {
            let everyone = Barrier::new(threads);
            let used = Workers::new(threads).each(0..3 * threads, |_| {
                everyone.wait();
                std::thread::current().id()
            });
            assert_eq!(used.iter().unique().count(), threads);
        }
    }
}
