//! Gathers the requests that arrive together into batches. Short messages never wait for long ones, and a batch is
//! cancelled once all who asked for it have left.

use std::iter::zip;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use quorate_client::Cancel;
use quorate_runtime::lock;

/// The most bytes in a short message. Those of `ssh` and `ssh-keygen -Y sign` are short.
const SHORT_BYTES: usize = 512;
/// The most messages in a batch. A served committee runs so many short ones without delay.
const MOST_MESSAGES: usize = 32;
/// How often a caller is looked at, to see whether it has left.
const LOOK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Short,
    Long,
}

#[derive(Default)]
pub struct Batches {
    waiting: Mutex<Vec<Waiting>>,
    arrived: Condvar,
}

struct Waiting {
    /// Which of the offered keys is to sign.
    offer: usize,
    message: Vec<u8>,
    news: Sender<News>,
}

/// What a caller hears. If signing fails, the channel closes.
enum News {
    Begun(Arc<Interest>),
    Signed(Vec<u8>),
}

/// The callers of a batch share this. When the last of them drops it, the batch is cancelled.
struct Interest(Cancel);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.set();
    }
}

/// Messages for one key.
pub struct Batch {
    pub offer: usize,
    pub messages: Vec<Vec<u8>>,
    pub cancel: Cancel,
    callers: Vec<Sender<News>>,
}

impl Waiting {
    fn length(&self) -> Length {
        if self.message.len() <= SHORT_BYTES {
            Length::Short
        } else {
            Length::Long
        }
    }
}

impl Batches {
    /// The signature of `message`, unless signing fails or the caller `has_left`.
    pub fn sign(
        &self,
        offer: usize,
        message: Vec<u8>,
        has_left: impl Fn() -> bool,
    ) -> Option<Vec<u8>> {
        let (news, heard) = mpsc::channel();
        lock(&self.waiting).push(Waiting {
            offer,
            message,
            news,
        });
        self.arrived.notify_all();
        await_signature(&heard, has_left)
    }

    /// Waits for the oldest message of this `length`, and gives it with those that can go with it. The callers of all of
    /// them may have left.
    pub fn next(&self, length: Length) -> Batch {
        let mut waiting = lock(&self.waiting);
        let (offer, len) = loop {
            if let Some(first) = waiting.iter().find(|request| request.length() == length) {
                break (first.offer, first.message.len());
            }
            waiting = self
                .arrived
                .wait(waiting)
                .unwrap_or_else(PoisonError::into_inner);
        };
        // Every message of a batch waits for the longest.
        let joins = |request: &mut Waiting| {
            request.offer == offer
                && request.length() == length
                && (length == Length::Short || (len / 2..=2 * len).contains(&request.message.len()))
        };
        let cancel = Cancel::default();
        let interest = Arc::new(Interest(cancel.clone()));
        let (messages, callers) = waiting
            .extract_if(.., joins)
            .filter(|request| request.news.send(News::Begun(interest.clone())).is_ok())
            .take(MOST_MESSAGES)
            .map(|request| (request.message, request.news))
            .unzip();
        Batch {
            offer,
            messages,
            cancel,
            callers,
        }
    }
}

fn await_signature(heard: &Receiver<News>, has_left: impl Fn() -> bool) -> Option<Vec<u8>> {
    let mut _interest = None;
    loop {
        match heard.recv_timeout(LOOK) {
            Ok(News::Begun(interest)) => _interest = Some(interest),
            Ok(News::Signed(signature)) => return Some(signature),
            Err(RecvTimeoutError::Timeout) if !has_left() => {}
            Err(_) => return None,
        }
    }
}

impl Batch {
    /// A batch for each message.
    pub fn split(self) -> impl Iterator<Item = Self> {
        zip(self.messages, self.callers).map(move |(message, caller)| Self {
            offer: self.offer,
            messages: vec![message],
            cancel: self.cancel.clone(),
            callers: vec![caller],
        })
    }

    /// Gives each caller its signature.
    pub fn answer(self, signatures: Vec<Vec<u8>>) {
        for (caller, signature) in self.callers.iter().zip(signatures) {
            _ = caller.send(News::Signed(signature));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    #[test]
    fn messages_of_one_key_and_like_length_are_a_batch_until_all_its_callers_have_left() {
        let batches = &Batches::default();
        let requests = [(0, 9000), (0, 10), (1, 20), (0, 300), (0, 600), (0, 8000)];
        let left = &requests.map(|_| AtomicBool::new(false));
        std::thread::scope(|scope| {
            let mut callers = Vec::new();
            for (place, (offer, len)) in requests.into_iter().enumerate() {
                let sign = move || batches.sign(offer, vec![0; len], || left[place].load(Relaxed));
                callers.push(scope.spawn(sign));
                while lock(&batches.waiting).len() == place {
                    std::thread::yield_now();
                }
            }
            let [short, other_key, long, medium] =
                [Length::Short, Length::Short, Length::Long, Length::Long]
                    .map(|length| batches.next(length));
            let lens = [&short, &other_key, &long, &medium]
                .map(|batch| Vec::from_iter(batch.messages.iter().map(Vec::len)));
            assert_eq!(lens, [vec![10, 300], vec![20], vec![9000, 8000], vec![600]]);

            short.answer(vec![vec![1], vec![3]]);
            drop([other_key, medium]);
            left[0].store(true, Relaxed);
            let answers = Vec::from_iter(callers.drain(..5).map(|caller| caller.join().unwrap()));
            assert_eq!(answers, [None, Some(vec![1]), None, Some(vec![3]), None]);
            let was_cancelled = long.cancel.is_set();
            left[5].store(true, Relaxed);
            assert_eq!(callers.remove(0).join().unwrap(), None);
            assert!(!was_cancelled && long.cancel.is_set());
        });
    }
}
