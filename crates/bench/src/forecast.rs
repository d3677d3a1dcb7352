//! `quorate cost`: what an experiment would cost.

use std::fmt;

use quorate_engine::{Conditions, Cost, Counts, Options, Plan};
use quorate_runtime::{Result, refuse};
use serde::Serialize;

use crate::method::{Method, Subject};
use crate::report::{Link, Phases, Span, Spans, mebibytes, milliseconds};
use crate::{Experiment, text};

/// A prediction, in the fields of a report. Rounds and bytes are exact, and the rest is an estimate.
#[derive(Serialize)]
pub struct Forecast {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    method: Method,
    cores: usize,
    #[serde(flatten)]
    total: Phases,
    total_ms: f64,
    and_gates: usize,
    and_depth: usize,
    counts: Counts,
    /// `None` past 2^64 bytes.
    memory_mb: Option<f64>,
    spans: Spans,
    links: Vec<Link>,
    #[serde(skip)]
    is_oversized: bool,
}

impl Experiment {
    /// Plans the experiment as its parties would, and starts none of them.
    pub fn forecast(&self, options: Options, conditions: &Conditions) -> Result<Forecast> {
        let layout = options.layout(&self.access)?;
        conditions.network.check(layout.parties())?;
        if !layout.is_oversized() {
            self.check_size(&layout)?;
        }
        let plan = Plan::for_prediction(
            &self.workload.graph,
            &self.access,
            options,
            self.batch,
            conditions,
        )?;
        let prediction = plan.predict(self.batch, conditions);
        if prediction.offline.bytes.max(prediction.online.bytes) == u64::MAX {
            refuse!("the traffic would pass 2^64 bytes, which is the most that is counted");
        }
        let summary = plan.summary();
        let figures = |cost: Cost| {
            (
                Some(milliseconds(cost.time)),
                Some(cost.rounds),
                Some(cost.bytes),
            )
        };
        let span = |name: &String| {
            let phases = prediction
                .spans
                .each_ref()
                .map(|spans| spans.get(name).cloned().unwrap_or_default());
            let span = Span {
                phases: Phases::new(figures(phases[0].cost), figures(phases[1].cost)),
                within: phases.into_iter().flat_map(|phase| phase.within).collect(),
            };
            (name.clone(), span)
        };
        Ok(Forecast {
            subject: self.subject.clone(),
            method: Method::new(&self.workload.graph, options, &conditions.network, summary),
            cores: conditions.cores,
            total: Phases::new(figures(prediction.offline), figures(prediction.online)),
            total_ms: milliseconds(prediction.time()),
            and_gates: summary.and_gates,
            and_depth: summary.and_depth,
            counts: summary.counts,
            memory_mb: mebibytes(
                [Some(plan.memory() as u64).filter(|&bytes| bytes < u64::MAX)].into_iter(),
            ),
            spans: prediction
                .spans
                .iter()
                .flat_map(|spans| spans.keys())
                .map(span)
                .collect(),
            links: Link::all(layout.parties(), |from, to| prediction.links[from][to]),
            is_oversized: layout.is_oversized(),
        })
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            subject,
            method,
            cores,
            total,
            and_gates,
            and_depth,
            ..
        } = self;
        writeln!(
            f,
            "{subject}, {method}\nbatch of {}, predicted for {cores} cores in all\n",
            subject.batch
        )?;
        writeln!(f, "{}", text::table(text::parts(total, &self.spans)))?;
        text::links(f, &self.links)?;
        text::counts(f, *and_gates, *and_depth, self.counts)?;
        if let Some(memory) = self.memory_mb {
            writeln!(
                f,
                "a party's shares and preprocessing take about {memory} MiB"
            )?;
        }
        if self.is_oversized {
            return writeln!(
                f,
                "`run` refuses so many components; the times, and the adders of the components, are estimates"
            );
        }
        writeln!(f, "rounds and bytes are exact, and times are estimates")
    }
}
