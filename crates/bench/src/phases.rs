//! A report's figures, from the parties' own meters.

use std::time::{Duration, SystemTime};

use quorate_engine::{Cost, Options, PhaseCosts};
use quorate_net::Network;
use quorate_runtime::Measured;

use crate::method::Method;
use crate::report::{Figures, Phases, Spent, Spread, mebibytes, median};

#[derive(Clone, Copy)]
pub enum Clocks {
    /// The parties have the launcher's clock, on which it began at this time.
    Shared(SystemTime),
    /// They have their own, and the launcher's setup took so long.
    Apart(Duration),
}

pub fn figures(
    options: Options,
    network: Network,
    clocks: Clocks,
    runs: &[Vec<Measured>],
) -> Figures {
    let offline = Phase::new(runs, clocks, |measure| &measure.costs.offline);
    let online = Phase::new(runs, clocks, |measure| &measure.costs.online);
    let names = offline.0[0]
        .iter()
        .chain(&online.0[0])
        .flat_map(|party| party.spans.keys());
    let starts = offline.0[0]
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
        method: Method::new(options, network, summary),
        setup_ms: median([setup]),
        total: Phases::new(offline.total(), online.total()),
        spread: Spread::new(&offline.times(), &online.times()),
        and_gates: summary.and_gates,
        and_depth: summary.and_depth,
        peak_rss_mb: mebibytes(runs.iter().flatten().map(|measure| measure.peak_rss_bytes)),
        spans: names
            .map(|name| {
                (
                    name.clone(),
                    Phases::new(offline.span(name), online.span(name)),
                )
            })
            .collect(),
    }
}

/// One phase, for each run and each party.
struct Phase<'a>(Vec<Vec<&'a PhaseCosts>>, Clocks);

impl<'a> Phase<'a> {
    fn new(
        runs: &'a [Vec<Measured>],
        clocks: Clocks,
        phase: impl Fn(&'a Measured) -> &'a PhaseCosts,
    ) -> Self {
        Self(
            runs.iter()
                .map(|parties| parties.iter().map(&phase).collect())
                .collect(),
            clocks,
        )
    }

    /// Each stretch of the phase lasts from the first party's start to the last party's end, or on several
    /// clocks as long as at the slowest party.
    fn times(&self) -> Vec<Duration> {
        let time = |parties: &Vec<&PhaseCosts>| {
            let stretch = |index: usize| {
                let stretches = || {
                    parties
                        .iter()
                        .filter_map(|party| party.stretches.get(index))
                };
                match self.1 {
                    Clocks::Shared(_) => stretches()
                        .flatten()
                        .max()?
                        .duration_since(*stretches().flatten().min()?)
                        .ok(),
                    Clocks::Apart(_) => stretches()
                        .filter_map(|[start, end]| end.duration_since(*start).ok())
                        .max(),
                }
            };
            (0..parties[0].stretches.len()).filter_map(stretch).sum()
        };
        self.0.iter().map(time).collect()
    }

    fn total(&self) -> Spent {
        let bytes = self.0[0]
            .iter()
            .flat_map(|party| party.spans.values())
            .map(|cost| cost.bytes)
            .sum();
        (
            Some(median(self.times())),
            Some(self.0[0][0].rounds),
            Some(bytes),
        )
    }

    /// A part's time is the mean over the parties.
    fn span(&self, name: &str) -> Spent {
        let costs = |parties: &[&PhaseCosts]| {
            parties
                .iter()
                .map(|party| party.spans.get(name).copied().unwrap_or_default())
                .collect::<Vec<Cost>>()
        };
        let mean = |parties: &Vec<_>| {
            costs(parties)
                .iter()
                .map(|cost| cost.time)
                .sum::<Duration>()
                / parties.len() as u32
        };
        let first = costs(&self.0[0]);
        (
            Some(median(self.0.iter().map(mean))),
            Some(first[0].rounds),
            Some(first.iter().map(|cost| cost.bytes).sum()),
        )
    }
}
