//! The threads of one party. They share the local work of a batch, and never touch a message or a stream of randomness.
//! So what a party sends does not depend on their number, and the parties need not have as many.

use std::ops::Range;

use itertools::Itertools;

/// The nanoseconds of work that are worth starting a thread for.
const WORTH_A_THREAD: usize = 200_000;

/// How many threads a party may use.
#[derive(Clone, Copy)]
pub(crate) struct Workers(pub usize);

impl Workers {
    /// How many of `len` items each thread takes, if an item takes about `nanos`.
    pub fn share(self, len: usize, nanos: usize) -> usize {
        let threads = self.0.min(len.saturating_mul(nanos) / WORTH_A_THREAD);
        len.div_ceil(threads.max(1)).max(1)
    }

    /// `work` on a range of `len` items for each thread.
    pub fn ranges<T: Send>(
        self,
        len: usize,
        nanos: usize,
        work: impl Fn(Range<usize>) -> T + Sync,
    ) -> Vec<T> {
        let share = self.share(len, nanos);
        let starts = (0..len).step_by(share);
        at_once(starts.map(|start| start..len.min(start + share)), work)
    }

    /// `work` on each of `len` items, in order.
    pub fn map<T: Send>(
        self,
        len: usize,
        nanos: usize,
        work: impl Fn(usize) -> T + Sync,
    ) -> Vec<T> {
        let shares = self.ranges(len, nanos, |range| range.map(&work).collect_vec());
        itertools::concat(shares)
    }

    /// `work` on each of `items`, with its place.
    pub fn update<T: Send>(
        self,
        items: &mut [T],
        nanos: usize,
        work: impl Fn(usize, &mut T) + Sync,
    ) {
        let share = self.share(items.len(), nanos);
        at_once(items.chunks_mut(share).enumerate(), |(thread, items)| {
            for (place, item) in (thread * share..).zip(items) {
                work(place, item);
            }
        });
    }
}

/// `work` on each of `tasks`: the first on this thread, and each other on its own. A new thread has the priority of
/// this one, so a long request on a served party yields to short ones with all its threads.
pub(crate) fn at_once<I: Send, T: Send>(
    tasks: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let mut tasks = tasks.into_iter().peekable();
    let first = tasks.next();
    if tasks.peek().is_none() {
        return Vec::from_iter(first.map(work));
    }
    std::thread::scope(|scope| {
        let work = &work;
        let others = tasks
            .map(|task| scope.spawn(move || work(task)))
            .collect_vec();
        let finish = |other: std::thread::ScopedJoinHandle<T>| {
            other
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        itertools::chain(first.map(work), others.into_iter().map(finish)).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_done_once_and_in_order_and_small_work_stays_on_one_thread() {
        for (threads, len) in itertools::iproduct!(1..6, 0..12) {
            let workers = Workers(threads);
            let mut items = workers.map(len, WORTH_A_THREAD, |item| item);
            workers.update(&mut items, WORTH_A_THREAD, |place, item| *item += place);
            assert!(items.into_iter().eq((0..2 * len).step_by(2)));

            let used = |nanos| workers.ranges(len, nanos, |_| std::thread::current().id());
            assert!(used(WORTH_A_THREAD).iter().all_unique());
            assert!((len.min(threads).min(2)..=threads).contains(&used(WORTH_A_THREAD).len()));
            assert_eq!(used(1).len(), len.min(1));
        }
    }
}
