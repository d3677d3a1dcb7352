//! Counts the rounds, bytes and time of all the parties at once, without running them.
//!
//! Beside each protocol stands a model that gives its messages to a [`Tally`]. So rounds and bytes are exact, which the
//! tests hold them to. Work is in nanoseconds of one core, fitted to runs on AMD EPYCs (Zen 3 and Zen 5).

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use itertools::iproduct;
use quorate_net::Network;

use crate::channel::{advance, next_round};
use crate::meter::{Cost, Phase};

/// To send and receive a message over TLS, and each of its bytes.
const MESSAGE: f64 = 18_000.0;
pub(crate) const BYTE: f64 = 1.3;

/// Where a plan is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conditions {
    /// The network, beyond what loopback costs.
    pub network: Network,
    /// The cores that all the parties have together. Each uses one at most.
    pub cores: usize,
}

impl Default for Conditions {
    /// Loopback on this machine.
    fn default() -> Self {
        Self {
            network: Network::default(),
            cores: quorate_net::cores(),
        }
    }
}

/// What a batch will cost. Bytes are summed over the parties.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    /// Preprocessing.
    pub offline: Cost,
    /// The online phase.
    pub online: Cost,
    /// The part of the time that fewer rounds could save.
    pub(crate) waiting: Duration,
}

impl Prediction {
    /// The time of both phases.
    pub fn time(&self) -> Duration {
        self.offline.time + self.online.time
    }
}

impl Conditions {
    /// How long so many `parties` take, if each works for so many nanoseconds.
    pub(crate) fn time(&self, parties: usize, each: f64) -> Duration {
        Duration::from_nanos((each * (parties as f64 / self.cores.max(1) as f64).max(1.0)) as u64)
    }
}

pub(crate) struct Tally {
    pub parties: usize,
    conditions: Conditions,
    /// The bytes from each party to each in the coming round.
    pending: RefCell<Vec<usize>>,
    pub phase: Cell<Phase>,
    /// How often what is being counted happens.
    pub times: Cell<usize>,
    pub totals: RefCell<Prediction>,
}

impl Tally {
    pub fn new(parties: usize, conditions: Conditions) -> Self {
        Self {
            parties,
            conditions,
            pending: vec![0; parties * parties].into(),
            phase: Phase::Offline.into(),
            times: 1.into(),
            totals: RefCell::default(),
        }
    }

    /// Every party sends so many bytes to every other.
    pub async fn broadcast(&self, bytes: usize) {
        self.send_each(0..self.parties, 0..self.parties, bytes);
        next_round().await;
    }

    pub async fn confirm(&self) {
        self.broadcast(1).await;
    }

    pub fn send(&self, from: usize, to: usize, bytes: usize) {
        self.pending.borrow_mut()[from * self.parties + to] += bytes;
    }

    /// Each of the `senders` sends so many bytes to each of the `receivers` but itself.
    pub fn send_each(
        &self,
        senders: impl IntoIterator<Item = usize>,
        receivers: impl IntoIterator<Item = usize, IntoIter: Clone>,
        bytes: usize,
    ) {
        for (from, to) in iproduct!(senders, receivers) {
            if from != to {
                self.send(from, to, bytes);
            }
        }
    }

    pub fn exchange(&self) {
        let mut pending = self.pending.borrow_mut();
        let parties = self.parties;
        let messages = pending.iter().filter(|&&bytes| bytes > 0).count();
        let bytes = pending.iter().sum::<usize>();
        let busiest = pending
            .chunks(parties)
            .map(|sent| sent.iter().sum())
            .max()
            .unwrap_or(0);
        pending.fill(0);
        let network = self.conditions.network;
        let shared = |work: f64| self.conditions.time(parties, work / parties as f64);
        let waiting = network.rtt / 2 + shared(MESSAGE * messages as f64);
        let moving = network.transfer(busiest).max(shared(BYTE * bytes as f64));
        self.totals.borrow_mut().waiting += waiting.mul_f64(self.times.get() as f64);
        self.add(Cost {
            time: waiting + moving,
            rounds: 1,
            bytes: bytes as u64,
        });
    }

    /// Each of so many `parties` works for so many nanoseconds.
    pub fn work(&self, parties: usize, each: f64) {
        self.add(Cost {
            time: self.conditions.time(parties, each),
            ..Cost::default()
        });
    }

    fn add(&self, cost: Cost) {
        let totals = &mut *self.totals.borrow_mut();
        let times = self.times.get() as u64;
        let total = if self.phase.get() == Phase::Offline {
            &mut totals.offline
        } else {
            &mut totals.online
        };
        total.time += cost.time.mul_f64(times as f64);
        total.rounds += cost.rounds * times;
        total.bytes += cost.bytes * times;
    }

    pub fn run(&self, protocol: impl Future<Output = ()>) {
        let mut protocol = pin!(protocol);
        while advance(protocol.as_mut()).is_pending() {
            self.exchange();
        }
    }
}
