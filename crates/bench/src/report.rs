//! What an experiment cost, from the parties' own meters. `docs/cli.md` defines each field.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use quorate_circuits::Goal;
use quorate_custody::Measure;
use quorate_engine::{Conversion, Cost, Options, PhaseCosts, Sharing};
use serde::Serialize;

use crate::Experiment;

/// The report of `quorate run`. Times are medians over the runs, and all figures are for the whole batch.
#[derive(Serialize)]
pub struct Report {
    program: &'static str,
    scheme: Option<&'static str>,
    instance: Option<&'static str>,
    access: String,
    engine: &'static str,
    backend: &'static str,
    sharing: &'static str,
    conversion: &'static str,
    optimize: &'static str,
    sec: u32,
    batch: usize,
    runs: usize,
    checked: bool,
    setup_ms: f64,
    offline_ms: f64,
    online_ms: f64,
    offline_rounds: u64,
    online_rounds: u64,
    offline_bytes: u64,
    online_bytes: u64,
    and_gates: usize,
    and_depth: usize,
    peak_rss_mb: Option<f64>,
    outputs: Vec<String>,
    spans: BTreeMap<String, SpanReport>,
}

/// The cost of one named part of a program.
#[derive(Serialize)]
struct SpanReport {
    offline_ms: f64,
    offline_rounds: u64,
    offline_bytes: u64,
    online_ms: f64,
    online_rounds: u64,
    online_bytes: u64,
}

/// One phase, for each run and each party.
struct Phase<'a>(Vec<Vec<&'a PhaseCosts>>);

impl<'a> Phase<'a> {
    fn new(runs: &'a [Vec<Measure>], phase: impl Fn(&'a Measure) -> &'a PhaseCosts) -> Self {
        Self(runs.iter().map(|parties| parties.iter().map(&phase).collect()).collect())
    }

    /// For each stretch of the phase, from the first party's start to the last party's end.
    fn milliseconds(&self) -> f64 {
        median(self.0.iter().map(|parties| {
            let stretch = |index: usize| {
                let times = || parties.iter().flat_map(|party| party.stretches[index]);
                times().max().zip(times().min()).and_then(|(end, start)| end.duration_since(start).ok())
            };
            (0..parties[0].stretches.len()).filter_map(stretch).sum()
        }))
    }

    fn bytes(&self) -> u64 {
        self.0[0].iter().flat_map(|party| party.spans.values()).map(|cost| cost.bytes).sum()
    }

    /// A part's time, as the mean over the parties, and its rounds and bytes.
    fn span(&self, name: &str) -> (f64, u64, u64) {
        let costs = |parties: &[&PhaseCosts]| {
            parties.iter().filter_map(|party| party.spans.get(name).copied()).collect::<Vec<Cost>>()
        };
        let mean = |parties: &Vec<_>| {
            costs(parties).iter().map(|cost| cost.time).sum::<Duration>() / parties.len() as u32
        };
        let first = costs(&self.0[0]);
        (
            median(self.0.iter().map(mean)),
            first.iter().map(|cost| cost.rounds).max().unwrap_or(0),
            first.iter().map(|cost| cost.bytes).sum(),
        )
    }
}

/// In milliseconds, to the microsecond.
fn median(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    ((times[times.len() / 2] + times[(times.len() - 1) / 2]) / 2).as_micros() as f64 / 1000.0
}

impl Report {
    /// The report of runs that have all been compared with the reference.
    pub(crate) fn new(
        experiment: &Experiment,
        options: Options,
        launch: SystemTime,
        runs: &[Vec<Measure>],
        outputs: Vec<String>,
    ) -> Self {
        let offline = Phase::new(runs, |measure| &measure.costs.offline);
        let online = Phase::new(runs, |measure| &measure.costs.online);
        let names = offline.0[0].iter().chain(&online.0[0]).flat_map(|party| party.spans.keys());
        let span = |name: &String| {
            let ((offline_ms, offline_rounds, offline_bytes), (online_ms, online_rounds, online_bytes)) =
                (offline.span(name), online.span(name));
            (
                name.clone(),
                SpanReport {
                    offline_ms,
                    offline_rounds,
                    offline_bytes,
                    online_ms,
                    online_rounds,
                    online_bytes,
                },
            )
        };
        let start = offline.0[0].iter().map(|party| party.stretches[0][0]).min().unwrap_or(launch);
        let peak = runs.iter().flatten().filter_map(|measure| measure.peak_rss_bytes).max();
        let ((program, scheme, instance), plan) = (experiment.workload.names(), &runs[0][0]);
        Self {
            program,
            scheme,
            instance,
            access: experiment.access.to_string(),
            engine: "rss",
            backend: "native",
            sharing: if options.sharing == Sharing::Shamir { "shamir" } else { "replicated" },
            conversion: if plan.conversion == Conversion::DaBits { "dabit" } else { "edabit" },
            optimize: if plan.goal == Goal::Depth { "depth" } else { "size" },
            sec: options.sec,
            batch: experiment.batch,
            runs: runs.len(),
            checked: true,
            setup_ms: median([start.duration_since(launch).unwrap_or_default()].into_iter()),
            offline_ms: offline.milliseconds(),
            online_ms: online.milliseconds(),
            offline_rounds: plan.costs.offline.rounds,
            online_rounds: plan.costs.online.rounds,
            offline_bytes: offline.bytes(),
            online_bytes: online.bytes(),
            and_gates: plan.and_gates,
            and_depth: plan.and_depth,
            peak_rss_mb: peak.map(|bytes| (bytes as f64 * 10.0 / f64::from(1 << 20)).round() / 10.0),
            outputs,
            spans: names.map(span).collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { program, access, engine, sharing, sec, batch, runs, and_gates, and_depth, .. } = self;
        let variant = self.scheme.or(self.instance).map(|name| format!(" {name}")).unwrap_or_default();
        writeln!(
            f,
            "{program}{variant} on ({access}), engine {engine}, {sharing} sharing, active security, sec {sec}"
        )?;
        writeln!(f, "batch of {batch}, median of {runs} run{}\n", if *runs == 1 { "" } else { "s" })?;

        writeln!(f, "{:<18}{:>12}{:>10}{:>14}", "", "ms", "rounds", "bytes")?;
        writeln!(f, "{:<18}{:>12.2}", "setup", self.setup_ms)?;
        let mut row = |name: &str, (ms, rounds, bytes): (f64, u64, u64)| {
            writeln!(f, "{name:<18}{ms:>12.2}{rounds:>10}{bytes:>14}")
        };
        type Figures = fn(&SpanReport) -> (f64, u64, u64);
        let phases: [(&str, _, Figures); 2] = [
            ("preprocessing", (self.offline_ms, self.offline_rounds, self.offline_bytes), |s| {
                (s.offline_ms, s.offline_rounds, s.offline_bytes)
            }),
            ("online", (self.online_ms, self.online_rounds, self.online_bytes), |s| {
                (s.online_ms, s.online_rounds, s.online_bytes)
            }),
        ];
        for (phase, total, figures) in phases {
            row(phase, total)?;
            let spans = self.spans.iter().map(|(name, span)| (name, figures(span)));
            for (name, figures) in spans.filter(|(_, (ms, rounds, _))| *rounds > 0 || *ms >= total.0 / 100.0)
            {
                row(&format!("  {name}"), figures)?;
            }
        }

        let rate = 1000.0 * *batch as f64 / (self.offline_ms + self.online_ms);
        writeln!(
            f,
            "\n{rate:.1} a second with preprocessing; {and_gates} ANDs each, at depth {and_depth} online"
        )?;
        if let Some(peak) = self.peak_rss_mb {
            writeln!(f, "the largest party needed {peak} MiB")?;
        }
        self.outputs.iter().try_for_each(|output| writeln!(f, "output {output}"))?;
        writeln!(f, "checked: every result equals the clear reference")
    }
}
