//! Counts time, rounds and bytes, by phase and by the named parts of a program.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

/// What some work cost one party.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// The time on the wall, waiting included.
    pub time: Duration,
    /// The one-way flights of messages.
    pub rounds: u64,
    /// The payload sent.
    pub bytes: u64,
}

/// What one phase cost one party.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PhaseCosts {
    /// When each stretch of the phase began and ended. Chunks of a batch and blocks of a long message
    /// alternate between the phases.
    pub stretches: Vec<[SystemTime; 2]>,
    /// The rounds of the phase. Parts that run side by side share theirs.
    pub rounds: u64,
    /// The cost of each named part.
    pub spans: BTreeMap<String, Cost>,
}

/// What a party has spent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    /// On all that does not depend on the request.
    pub offline: PhaseCosts,
    /// On all that does, with every check.
    pub online: PhaseCosts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Offline,
    Online,
}

/// The running stretch is kept apart from the totals, so that a round costs no lookup by name.
pub(crate) struct Meter {
    costs: Costs,
    stretch: Option<(Phase, SystemTime)>,
    rounds: u64,
    spans: Vec<Span>,
    current: usize,
    since: Instant,
}

#[derive(Default)]
struct Span {
    name: &'static str,
    cost: Cost,
    waiting: bool,
}

impl Meter {
    pub fn new() -> Self {
        let spans = vec![Span {
            name: "agreement",
            ..Span::default()
        }];
        Self {
            costs: Costs::default(),
            stretch: None,
            rounds: 0,
            spans,
            current: 0,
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
        let rounds = mem::take(&mut self.rounds);
        let spans = self
            .spans
            .iter_mut()
            .map(|span| (span.name, mem::take(&mut span.cost)))
            .filter(|(_, cost)| !cost.time.is_zero())
            .collect::<Vec<_>>();
        let Some((ended, start)) = mem::replace(&mut self.stretch, phase.map(|phase| (phase, now)))
        else {
            return;
        };
        let costs = if ended == Phase::Offline {
            &mut self.costs.offline
        } else {
            &mut self.costs.online
        };
        costs.stretches.push([start, now]);
        costs.rounds += rounds;
        for (name, cost) in spans {
            let sum = costs.spans.entry(name.into()).or_default();
            sum.time += cost.time;
            sum.rounds += cost.rounds;
            sum.bytes += cost.bytes;
        }
    }

    /// Charges what follows to the part `name`.
    pub fn enter(&mut self, name: &'static str) {
        if name != self.span() {
            self.lap();
            self.current = self
                .spans
                .iter()
                .position(|span| span.name == name)
                .unwrap_or_else(|| {
                    self.spans.push(Span {
                        name,
                        ..Span::default()
                    });
                    self.spans.len() - 1
                });
        }
    }

    pub fn span(&self) -> &'static str {
        self.spans[self.current].name
    }

    pub fn sent(&mut self, bytes: usize) {
        self.spans[self.current].cost.bytes += bytes as u64;
    }

    /// Notes that the current part takes part in the coming round.
    pub fn wait(&mut self) {
        self.spans[self.current].waiting = true;
    }

    pub fn round(&mut self) {
        self.rounds += 1;
        for span in &mut self.spans {
            span.cost.rounds += u64::from(mem::take(&mut span.waiting));
        }
    }

    pub fn take(&mut self) -> Costs {
        mem::take(&mut self.costs)
    }

    fn lap(&mut self) {
        let now = Instant::now();
        self.spans[self.current].cost.time += now - mem::replace(&mut self.since, now);
    }
}
