//! A report's figures, from the parties' own meters.

use std::time::{Duration, SystemTime};

use itertools::Itertools;
use quorate_engine::{Cost, PhaseCosts};
use quorate_runtime::Measured;

use crate::method::Method;
use crate::report::{Figures, Link, Phases, Span, Spent, mebibytes, milliseconds};
use crate::statistics::{Samples, median};

#[derive(Clone, Copy)]
pub enum Clocks {
    /// The parties have the launcher's clock, on which it began at this time.
    Shared(SystemTime),
    /// They have their own, and the launcher's setup took so long.
    Apart(Duration),
}

pub fn figures(method: Method, clocks: Clocks, runs: &[Vec<Measured>]) -> Figures {
    let [offline, online] = [true, false].map(|is_first| Phase::new(runs, clocks, is_first));
    let spans = || {
        offline.runs[0]
            .iter()
            .chain(&online.runs[0])
            .flat_map(|party| &party.spans)
    };
    let span = |(name, _): (&String, _)| {
        let own = spans().filter(|(other, _)| *other == name);
        let span = Span {
            phases: Phases::new(offline.span(name), online.span(name)),
            within: own.flat_map(|(_, span)| span.within.clone()).collect(),
        };
        (name.clone(), span)
    };
    let starts = offline.runs[0]
        .iter()
        .filter_map(|party| party.stretches.first());
    let setup = match clocks {
        Clocks::Shared(launch) => starts
            .filter_map(|[start, _]| start.duration_since(launch).ok())
            .min()
            .unwrap_or_default(),
        Clocks::Apart(setup) => setup,
    };
    let summary = runs[0][0].summary;
    Figures {
        method,
        setup_ms: milliseconds(setup),
        total: Phases::new(offline.total(), online.total()),
        samples: Samples {
            offline: offline.times(),
            online: online.times(),
        },
        and_gates: summary.and_gates,
        and_depth: summary.and_depth,
        counts: summary.counts,
        peak_rss_mb: mebibytes(runs.iter().flatten().map(|measure| measure.peak_rss_bytes)),
        spans: spans().unique_by(|&(name, _)| name).map(span).collect(),
        links: Some(Link::all(runs[0].len(), |from, to| {
            offline.runs[0][from].sent[to] + online.runs[0][from].sent[to]
        })),
    }
}

/// One phase, for each run and each party.
struct Phase<'a> {
    runs: Vec<Vec<&'a PhaseCosts>>,
    clocks: Clocks,
    /// Whether a run begins with it.
    is_first: bool,
}

impl<'a> Phase<'a> {
    fn new(runs: &'a [Vec<Measured>], clocks: Clocks, is_first: bool) -> Self {
        let phase = |party: &'a Measured| {
            if is_first {
                &party.costs.offline
            } else {
                &party.costs.online
            }
        };
        Self {
            runs: runs
                .iter()
                .map(|parties| parties.iter().map(phase).collect())
                .collect(),
            clocks,
            is_first,
        }
    }

    /// A stretch lasts until the last party ends it, from the time when the last party ended the stretch before. So
    /// the phases add up to the whole time. On several clocks, a stretch lasts as long as at the slowest party.
    fn times(&self) -> Vec<f64> {
        let time = |parties: &Vec<&PhaseCosts>| {
            let stretch = |index: usize| {
                let stretches = || {
                    parties
                        .iter()
                        .filter_map(|party| party.stretches.get(index))
                };
                match self.clocks {
                    Clocks::Shared(_) => {
                        let starts = stretches().map(|[start, _]| *start);
                        let is_first = self.is_first && index == 0;
                        let start = if is_first { starts.min() } else { starts.max() };
                        stretches()
                            .map(|[_, end]| end)
                            .max()?
                            .duration_since(start?)
                            .ok()
                    }
                    Clocks::Apart(_) => stretches()
                        .filter_map(|[start, end]| end.duration_since(*start).ok())
                        .max(),
                }
            };
            (0..parties[0].stretches.len()).filter_map(stretch).sum()
        };
        self.runs.iter().map(time).map(milliseconds).collect()
    }

    fn total(&self) -> Spent {
        let bytes = self.runs[0].iter().flat_map(|party| &party.sent).sum();
        (
            median(self.times()),
            Some(self.runs[0][0].rounds),
            Some(bytes),
        )
    }

    /// A part's time is the mean over the parties.
    fn span(&self, name: &str) -> Spent {
        let costs = |parties: &[&PhaseCosts]| {
            parties
                .iter()
                .map(|party| {
                    party
                        .spans
                        .get(name)
                        .map(|span| span.cost)
                        .unwrap_or_default()
                })
                .collect::<Vec<Cost>>()
        };
        let mean = |parties: &Vec<_>| {
            costs(parties)
                .iter()
                .map(|cost| cost.time)
                .sum::<Duration>()
                / parties.len() as u32
        };
        let first = costs(&self.runs[0]);
        (
            median(self.runs.iter().map(mean).map(milliseconds)),
            Some(first[0].rounds),
            Some(first.iter().map(|cost| cost.bytes).sum()),
        )
    }
}
