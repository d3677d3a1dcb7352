//! Counts time, rounds and bytes, by phase and by the named parts of a program.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::{Duration, Instant, SystemTime};

use quorate_dsl::graph::Span;
use serde::{Deserialize, Serialize};

/// What some work cost.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// The time on the wall, waiting included.
    pub time: Duration,
    /// The one-way flights of messages.
    pub rounds: u64,
    /// The payload sent. It stops at the largest number, which a prediction for a huge structure can reach.
    pub bytes: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.time = self.time.saturating_add(other.time);
        self.rounds += other.rounds;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// What a named part cost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SpanCost {
    /// Its cost, with that of any parts within it.
    pub cost: Cost,
    /// The parts whose costs include this one's.
    pub within: BTreeSet<String>,
}

/// The parts, by their names.
pub type SpanCosts = BTreeMap<String, SpanCost>;

/// What one phase cost one party.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PhaseCosts {
    /// When each stretch of the phase began and ended. Chunks of a batch and blocks of a long message
    /// alternate between the phases.
    pub stretches: Vec<[SystemTime; 2]>,
    /// The rounds of the phase. Parts that run side by side share theirs.
    pub rounds: u64,
    /// The cost of each named part.
    pub spans: SpanCosts,
    /// The payload sent to each party.
    pub sent: Vec<u64>,
}

/// What a party has spent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    /// On all that does not depend on the request.
    pub offline: PhaseCosts,
    /// On all that does, with every check.
    pub online: PhaseCosts,
    /// The part of both phases' time in which it moved messages or waited for them. The rest is its local work.
    pub exchanging: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Offline,
    Online,
}

/// The costs of the parts since they were last moved out. They are kept in a list, so that a round costs no lookup by name.
#[derive(Default)]
pub(crate) struct Accounts {
    accounts: Vec<Account>,
    span: Span,
    /// The places of the current part's accounts.
    current: Vec<usize>,
}

#[derive(Default)]
struct Account {
    name: &'static str,
    within: BTreeSet<&'static str>,
    /// `None` if nothing has been charged to it.
    cost: Option<Cost>,
    waiting: bool,
}

impl Accounts {
    /// Charges what follows to `span`.
    pub fn enter(&mut self, span: Span) {
        if span == self.span {
            return;
        }
        self.span = span;
        self.current.clear();
        for name in span.names() {
            let known = self
                .accounts
                .iter()
                .position(|account| account.name == name);
            let place = known.unwrap_or_else(|| {
                self.accounts.push(Account {
                    name,
                    ..Account::default()
                });
                self.accounts.len() - 1
            });
            self.accounts[place]
                .within
                .extend((name != span.name).then_some(span.name));
            self.current.push(place);
        }
        self.charge(Cost::default());
    }

    pub fn charge(&mut self, cost: Cost) {
        for &place in &self.current {
            *self.accounts[place].cost.get_or_insert_default() += cost;
        }
    }

    /// Notes that the current part takes part in the coming round.
    pub fn wait(&mut self) {
        for &place in &self.current {
            self.accounts[place].waiting = true;
        }
    }

    /// Counts that round so many `times`, for each part that waits for it.
    pub fn round(&mut self, times: u64) {
        for account in &mut self.accounts {
            if mem::take(&mut account.waiting) {
                account.cost.get_or_insert_default().rounds += times;
            }
        }
    }

    pub fn move_into(&mut self, totals: &mut SpanCosts) {
        for account in &mut self.accounts {
            if let Some(cost) = account.cost.take() {
                let total = totals.entry(account.name.into()).or_default();
                total.cost += cost;
                total
                    .within
                    .extend(mem::take(&mut account.within).into_iter().map(String::from));
            }
        }
        if let [_, inner] = self.current[..] {
            self.accounts[inner].within.insert(self.span.name);
        }
    }
}

/// One party's costs.
pub(crate) struct Meter {
    costs: Costs,
    stretch: Option<(Phase, SystemTime)>,
    /// The rounds of the running stretch, and its payload to each party.
    rounds: u64,
    sent: Vec<u64>,
    accounts: Accounts,
    since: Instant,
}

impl Meter {
    pub fn new(parties: usize) -> Self {
        Self {
            costs: Costs::default(),
            stretch: None,
            rounds: 0,
            sent: vec![0; parties],
            accounts: Accounts::default(),
            since: Instant::now(),
        }
    }

    /// Ends the running stretch, and begins one of `phase`. Work outside any phase is not counted.
    pub fn switch(&mut self, phase: Option<Phase>) {
        if phase == self.stretch.map(|(running, _)| running) {
            return;
        }
        self.lap();
        let now = SystemTime::now();
        let ended = mem::replace(&mut self.stretch, phase.map(|phase| (phase, now)));
        let costs = match ended {
            Some((Phase::Offline, _)) => &mut self.costs.offline,
            Some((Phase::Online, _)) => &mut self.costs.online,
            None => &mut PhaseCosts::default(),
        };
        costs.stretches.extend(ended.map(|(_, start)| [start, now]));
        costs.rounds += mem::take(&mut self.rounds);
        costs.sent.resize(self.sent.len(), 0);
        for (total, sent) in costs.sent.iter_mut().zip(&mut self.sent) {
            *total += mem::take(sent);
        }
        self.accounts.move_into(&mut costs.spans);
    }

    /// Charges what follows to the part `span`.
    pub fn enter(&mut self, span: impl Into<Span>) {
        let span = span.into();
        if span != self.span() {
            self.lap();
            self.accounts.enter(span);
        }
    }

    pub fn span(&self) -> Span {
        self.accounts.span
    }

    pub fn sent(&mut self, to: usize, bytes: usize) {
        let bytes = bytes as u64;
        self.sent[to] += bytes;
        self.accounts.charge(Cost {
            bytes,
            ..Cost::default()
        });
    }

    /// Notes that the current part takes part in the coming round.
    pub fn wait(&mut self) {
        self.accounts.wait();
    }

    /// Counts a round that took `time`.
    pub fn round(&mut self, time: Duration) {
        if self.stretch.is_some() {
            self.costs.exchanging += time;
        }
        self.rounds += 1;
        self.accounts.round(1);
    }

    pub fn take(&mut self) -> Costs {
        mem::take(&mut self.costs)
    }

    fn lap(&mut self) {
        let now = Instant::now();
        let time = now - mem::replace(&mut self.since, now);
        self.accounts.charge(Cost {
            time,
            ..Cost::default()
        });
    }
}
