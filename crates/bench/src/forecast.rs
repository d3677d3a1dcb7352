//! `quorate cost`: what an experiment would cost.

use std::fmt;

use quorate_engine::{Conditions, Cost, Options, Plan};
use quorate_runtime::Result;
use serde::Serialize;

use crate::Experiment;
use crate::method::{Method, Subject};
use crate::report::{PHASES, Phases, mebibytes, milliseconds, table};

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
    and_gates: usize,
    and_depth: usize,
    memory_mb: Option<f64>,
}

impl Experiment {
    /// Plans the experiment as its parties would, and starts none of them.
    pub fn forecast(&self, options: Options, conditions: Conditions) -> Result<Forecast> {
        self.check_size(&options.check(&self.access)?)?;
        let plan = Plan::new(
            &self.workload.graph,
            &self.access,
            options,
            self.batch,
            conditions,
        )?;
        let prediction = plan.predict(self.batch, conditions);
        let summary = plan.summary();
        let figures = |cost: Cost| {
            (
                Some(milliseconds(cost.time)),
                Some(cost.rounds),
                Some(cost.bytes),
            )
        };
        Ok(Forecast {
            subject: self.subject.clone(),
            method: Method::new(options, conditions.network, summary),
            cores: conditions.cores,
            total: Phases::new(figures(prediction.offline), figures(prediction.online)),
            and_gates: summary.and_gates,
            and_depth: summary.and_depth,
            memory_mb: mebibytes([Some(plan.memory() as u64)].into_iter()),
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
        writeln!(f, "{}", table(PHASES.into_iter().zip(total.figures())))?;
        writeln!(
            f,
            "\n{and_gates} ANDs a request, at depth {and_depth} online"
        )?;
        writeln!(
            f,
            "a party's shares and preprocessing take about {} MiB",
            self.memory_mb.unwrap_or_default()
        )?;
        writeln!(f, "rounds and bytes are exact, and times are estimates")
    }
}
