//! Counts the rounds, bytes and time of all the parties at once, without running them.
//!
//! Beside each protocol stands a model that gives its messages to a [`Tally`]. So rounds and bytes are exact, which the
//! tests hold them to. Work is in nanoseconds of one core, fitted to runs on AMD EPYCs (Zen 3 and Zen 5).

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use itertools::iproduct;
use quorate_algebra::MAX_PARTIES;
use quorate_dsl::graph::Span;
use quorate_net::{Network, transfer_time};

use crate::channel::{advance, next_round};
use crate::meter::{Accounts, Cost, Phase, SpanCosts};

/// To send and receive a message over TLS, and each of its bytes.
const MESSAGE: f64 = 18_000.0;
pub(crate) const BYTE: f64 = 1.3;

/// Where a plan is to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conditions {
    /// The network, beyond what loopback costs.
    pub network: Network,
    /// The cores that all the parties have together.
    pub cores: usize,
    /// Whether the parties make the preprocessing of single requests ahead, so that a user waits only for the rest.
    pub has_stock: bool,
}

impl Default for Conditions {
    /// Loopback on this machine.
    fn default() -> Self {
        Self {
            network: Network::default(),
            cores: quorate_net::cores(),
            has_stock: false,
        }
    }
}

/// What a batch will cost. Bytes are summed over the parties.
#[derive(Clone, Debug, Default)]
pub struct Prediction {
    /// Preprocessing.
    pub offline: Cost,
    /// The online phase.
    pub online: Cost,
    /// The named parts of preprocessing, and those of the online phase.
    pub spans: [SpanCosts; 2],
    /// The bytes from each party to each, in both phases.
    pub links: Vec<Vec<u64>>,
    /// The part of the time that fewer rounds could save.
    pub(crate) waiting: Duration,
}

impl Prediction {
    /// The time of both phases.
    pub fn time(&self) -> Duration {
        self.offline.time.saturating_add(self.online.time)
    }

    fn of(&mut self, phase: Phase) -> &mut Cost {
        match phase {
            Phase::Offline => &mut self.offline,
            Phase::Online => &mut self.online,
        }
    }
}

impl Conditions {
    /// How long so many `parties` take, if each works for so many nanoseconds.
    pub(crate) fn time(&self, parties: usize, each: f64) -> Duration {
        seconds(1e-9 * each * (parties as f64 / self.cores.max(1) as f64).max(1.0))
    }

    /// The least time of a round in which each of so many `parties` sends one message.
    pub(crate) fn round_time(&self, parties: usize) -> Duration {
        let links = iproduct!(0..parties, 0..parties).filter(|(from, to)| from != to);
        let delay = links.map(|(from, to)| self.network.link(from, to).0).min();
        delay.unwrap_or_default() + self.time(parties, MESSAGE)
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

pub(crate) struct Tally<'a> {
    pub parties: usize,
    threads: usize,
    conditions: &'a Conditions,
    /// From each party to each: the link's delay and bandwidth, and the bytes of the coming round.
    links: Vec<(Duration, Option<u64>)>,
    pending: RefCell<Vec<usize>>,
    /// How many seconds each party is ahead of the last, since its messages have come sooner.
    leads: Cell<[f64; MAX_PARTIES]>,
    phase: Cell<Phase>,
    accounts: RefCell<Accounts>,
    /// How often what is being counted happens.
    pub times: Cell<usize>,
    totals: RefCell<Prediction>,
}

impl<'a> Tally<'a> {
    pub fn new(parties: usize, threads: usize, conditions: &'a Conditions) -> Self {
        let links =
            iproduct!(0..parties, 0..parties).map(|(from, to)| conditions.network.link(from, to));
        let totals = Prediction {
            links: vec![vec![0; parties]; parties],
            ..Prediction::default()
        };
        Self {
            parties,
            threads,
            conditions,
            links: links.collect(),
            pending: vec![0; parties * parties].into(),
            leads: Cell::default(),
            phase: Phase::Offline.into(),
            accounts: RefCell::default(),
            times: 1.into(),
            totals: totals.into(),
        }
    }

    /// Counts what follows in `phase`.
    pub fn switch(&self, phase: Phase) {
        let spans = &mut self.totals.borrow_mut().spans[self.phase.replace(phase) as usize];
        self.accounts.borrow_mut().move_into(spans);
    }

    /// Charges what follows to the part `span`.
    pub fn enter(&self, span: impl Into<Span>) {
        self.accounts.borrow_mut().enter(span.into());
    }

    pub fn finish(self) -> Prediction {
        self.switch(Phase::Offline);
        self.totals.into_inner()
    }

    /// Waits for the round that carries what was sent.
    pub async fn round(&self) {
        self.accounts.borrow_mut().wait();
        next_round().await;
    }

    /// Every party sends so many bytes to every other.
    pub async fn broadcast(&self, bytes: usize) {
        self.send_each(0..self.parties, 0..self.parties, bytes);
        self.round().await;
    }

    pub async fn confirm(&self) {
        self.broadcast(1).await;
    }

    pub fn send(&self, from: usize, to: usize, bytes: usize) {
        let pending = &mut self.pending.borrow_mut()[from * self.parties + to];
        *pending = pending.saturating_add(bytes);
        let bytes = bytes.saturating_mul(self.times.get()) as u64;
        self.add(Cost {
            bytes,
            ..Cost::default()
        });
        let link = &mut self.totals.borrow_mut().links[from][to];
        *link = link.saturating_add(bytes);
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
        let parties = self.parties;
        let before = self.leads.get();
        let mut leads = before;
        let mut messages = 0.0;
        let mut traffic = 0.0;
        let mut transfer = Duration::ZERO;
        for (from, pending) in self.pending.borrow_mut().chunks_mut(parties).enumerate() {
            let mut sent = 0usize;
            for (to, &bytes) in pending.iter().enumerate().filter(|&(_, &bytes)| bytes > 0) {
                let (delay, bandwidth) = self.links[from * parties + to];
                leads[to] = leads[to].min(before[from] - delay.as_secs_f64());
                transfer = transfer.max(transfer_time(bytes, bandwidth));
                sent = sent.saturating_add(bytes);
                messages += 1.0;
            }
            transfer = transfer.max(transfer_time(sent, self.conditions.network.bandwidth));
            traffic += sent as f64;
            pending.fill(0);
        }
        let delay = -leads[..parties].iter().copied().fold(0.0, f64::min);
        self.leads.set(leads.map(|lead| lead + delay));

        let shared = |work: f64| self.conditions.time(parties, work / parties as f64);
        let waiting = self.repeated(seconds(delay.abs()) + shared(MESSAGE * messages));
        let moving = self.repeated(transfer.max(shared(BYTE * traffic)));
        let rounds = self.times.get() as u64;
        self.add(Cost {
            time: waiting.saturating_add(moving),
            ..Cost::default()
        });
        self.accounts.borrow_mut().round(rounds);
        let totals = &mut *self.totals.borrow_mut();
        totals.waiting += waiting;
        totals.of(self.phase.get()).rounds += rounds;
    }

    /// Each of so many `parties` works for so many nanoseconds.
    pub fn work(&self, parties: usize, each: f64) {
        self.add(Cost {
            time: self.repeated(self.conditions.time(parties, each)),
            ..Cost::default()
        });
    }

    /// Each of so many `parties` divides so many `items` among its threads, and works so many nanoseconds on `each`.
    pub fn divisible_work(&self, parties: usize, items: usize, each: f64) {
        let threads = self.threads.min(items).max(1);
        self.work(parties * threads, each * items as f64 / threads as f64);
    }

    fn repeated(&self, time: Duration) -> Duration {
        time.saturating_mul(self.times.get().try_into().unwrap_or(u32::MAX))
    }

    fn add(&self, cost: Cost) {
        *self.totals.borrow_mut().of(self.phase.get()) += cost;
        self.accounts.borrow_mut().charge(cost);
    }

    /// Runs `protocol` alone, charged to the part `span`.
    pub fn run(&self, span: impl Into<Span>, protocol: impl Future<Output = ()>) {
        self.enter(span);
        let mut protocol = pin!(protocol);
        while advance(protocol.as_mut()).is_pending() {
            self.exchange();
        }
    }
}
