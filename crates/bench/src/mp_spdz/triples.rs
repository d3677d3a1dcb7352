//! Products of scalars without an honest majority, each with its triple from MASCOT (Keller, Orsini and Scholl).

use std::fmt;
use std::time::Duration;

use quorate_algebra::{Access, Curve};
use quorate_runtime::{Error, Result, refuse};
use serde::Serialize;

use super::{Machine, milliseconds, printed};
use crate::statistics::{Samples, median};
use crate::text;

const MOST_TRIPLES: usize = 1 << 20;

/// What to time.
pub struct Multiplying {
    /// The curve whose order is the prime.
    pub curve: Curve,
    /// The products that are computed side by side.
    pub batch: usize,
    /// How often the parties are started.
    pub runs: usize,
}

/// The report of `quorate run mp-spdz --triples`. The times include making the triples, but not the base OTs.
#[derive(Serialize)]
pub struct Report {
    program: &'static str,
    curve: String,
    access: String,
    engine: &'static str,
    backend: &'static str,
    sec: usize,
    batch: usize,
    runs: usize,
    checked: bool,
    online_ms: Option<f64>,
    #[serde(flatten)]
    samples: Samples,
}

impl Multiplying {
    /// Runs among the parties of `access`. A tool may take `timeout`.
    pub fn measure(&self, access: &Access, timeout: Duration) -> Result<Report> {
        let Self { curve, batch, runs } = *self;
        if !access.is_additive() {
            refuse!("--triples needs --access N,T with T = N - 1");
        } else if runs == 0 || !(1..=MOST_TRIPLES).contains(&batch) {
            refuse!("--runs is at least 1, and --batch is 1 to {MOST_TRIPLES}");
        }
        let prime = curve.order();
        let machine = Machine::new("mascot", access.parties(), timeout)?;
        // The first products pay for the base OTs, and leave no triple over.
        let source = format!(
            "def products():
    return (sint(6, size={batch}) * sint(7, size={batch})).sum().reveal()
print_ln('value %s', products())
start_timer(1)
print_ln('value %s', products())
stop_timer(1)
"
        );
        machine.compile(source, &format!("-P {prime}"))?;
        let expected = (42 * batch).to_string();
        let run = |_| {
            let log = machine.run(&format!("-N {} -b {batch}", access.parties()))?;
            if !printed(&log).eq([&expected[..]; 2]) {
                return Err(Error::failed_check("MP-SPDZ's products are wrong"));
            }
            milliseconds(&log, "Time1 = ")
        };
        let times = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
        Ok(Report {
            program: "mp-spdz",
            curve: curve.to_string(),
            access: access.to_string(),
            engine: "mascot",
            backend: "mp-spdz",
            sec: 40,
            batch,
            runs,
            checked: true,
            online_ms: median(times.clone()),
            samples: Samples {
                offline: Vec::new(),
                online: times,
            },
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            curve,
            access,
            sec,
            batch,
            runs,
            ..
        } = self;
        writeln!(
            f,
            "products over {curve} on ({access}), in MP-SPDZ's mascot, sec {sec}"
        )?;
        writeln!(f, "batch of {batch}, median of {runs}")?;
        writeln!(
            f,
            "{:.2} ms, with their triples",
            self.online_ms.unwrap_or_default()
        )?;
        text::statistics(f, &self.samples)?;
        writeln!(f, "checked: the sum of the products is right")
    }
}
