//! A hash, with the protocols of Table 3 of Bonte, Smart and Tanguy: replicated sharing at (3,1), and otherwise that of
//! Chaum, Crépeau and Damgård. Without an honest majority it takes that of Frederiksen, Keller, Orsini and Scholl. It can
//! also garble, on replicated shares. None can convert to a scalar.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Access;
use quorate_circuits::{Circuit, Function, Goal, bits, bristol};
use quorate_runtime::{Error, Result, refuse};
use serde::Serialize;

use super::{Machine, milliseconds, printed};
use crate::statistics::{Samples, median};
use crate::text;

/// The bits of a digest that are compared with the clear circuit's.
const COMPARED: usize = 64;
const MOST_BLOCKS: usize = 64;
const MOST_LANES: usize = 4096;

/// What to time.
pub struct Hashing {
    /// The name of the hash.
    pub name: &'static str,
    /// Its step, whose last input is the state.
    pub step: Arc<Function>,
    /// The form of that circuit.
    pub goal: Goal,
    /// Whether to garble it, after Beaver, Micali and Rogaway.
    pub garbled: bool,
    /// The steps in one hash.
    pub blocks: usize,
    /// The hashes that are computed side by side.
    pub batch: usize,
    /// How often the parties are started.
    pub runs: usize,
}

/// The report of `quorate run mp-spdz`. The times include the preprocessing, which MP-SPDZ makes as it goes.
#[derive(Serialize)]
pub struct Report {
    program: &'static str,
    hash: &'static str,
    blocks: usize,
    access: String,
    engine: &'static str,
    backend: &'static str,
    optimize: &'static str,
    sec: usize,
    batch: usize,
    runs: usize,
    checked: bool,
    online_ms: Option<f64>,
    #[serde(flatten)]
    samples: Samples,
    and_gates: usize,
    and_depth: usize,
}

impl Hashing {
    /// Runs among the parties of `access`. A tool may take `timeout`.
    pub fn measure(&self, access: &Access, timeout: Duration) -> Result<Report> {
        let parties = access.parties();
        let Some(corrupt) = access.corrupt() else {
            refuse!("--access: these protocols of MP-SPDZ need a threshold");
        };
        if self.runs == 0
            || !(1..=MOST_BLOCKS).contains(&self.blocks)
            || !(1..=MOST_LANES).contains(&self.batch)
        {
            refuse!(
                "--runs is at least 1, --blocks is 1 to {MOST_BLOCKS}, and --batch is 1 to {MOST_LANES}"
            );
        }
        let (engine, flags) = match (parties, corrupt) {
            (3, 1) if self.garbled => ("mal-rep-bmr", String::new()),
            _ if self.garbled => refuse!("--garbled needs --access 3,1"),
            (3, 1) => ("malicious-rep-bin", String::new()),
            _ if 2 * corrupt >= parties => ("tinier", format!("-N {parties}")),
            _ => ("malicious-ccd", format!("-N {parties} -T {corrupt}")),
        };
        // The replicated protocol makes the triples of many single hashes at once, so a run is the mean of many.
        let repeats = match (engine, self.batch) {
            ("mal-rep-bmr", _) => 0,
            ("malicious-rep-bin", 1) => 20,
            _ => 2,
        };
        let machine = Machine::new(engine, parties, timeout)?;

        let circuit = self.step.circuit(self.goal);
        let mut text = Vec::new();
        bristol::write(circuit, &mut text)?;
        machine.folder.write("Programs/Circuits/step.txt", text)?;
        machine.compile(
            self.source(circuit, repeats),
            if self.garbled { "-G -B 64" } else { "-B 64" },
        )?;

        let expected = self.digest(circuit);
        let run = |_| {
            let log = machine.run(&flags)?;
            if !printed(&log)
                .map(|bit| bit != "0")
                .eq(expected.iter().copied())
            {
                return Err(Error::failed_check(
                    "MP-SPDZ's digest differs from the clear circuit's",
                ));
            }
            // A program's own clock leaves garbling out, so there the first hash is timed, from the end of the set-up.
            let clock = if self.garbled { "Time = " } else { "Time1 = " };
            Ok(milliseconds(&log, clock)? / repeats.max(1) as f64)
        };
        let times = (0..self.runs).map(run).collect::<Result<Vec<_>>>()?;
        Ok(Report {
            program: "mp-spdz",
            hash: self.name,
            blocks: self.blocks,
            access: access.to_string(),
            engine,
            backend: "mp-spdz",
            optimize: self.goal.into(),
            sec: 40,
            batch: self.batch,
            runs: self.runs,
            checked: true,
            online_ms: median(times.clone()),
            samples: Samples {
                offline: Vec::new(),
                online: times,
            },
            and_gates: self.blocks * circuit.and_gates(),
            and_depth: self.blocks * circuit.and_depth(),
        })
    }

    /// A program that hashes shared zeros once to print the digest, and then `repeats` times on the clock.
    fn source(&self, circuit: &Circuit, repeats: usize) -> String {
        let Self { batch, blocks, .. } = self;
        let widths = circuit.input_widths();
        format!(
            "from circuit import Circuit
step, lanes = Circuit('step'), sbits.get_type({batch})
def digest():
    *block, state = [sbitvec.from_vec([lanes(0) for _ in range(width)]) for width in {widths:?}]
    for _ in range({blocks}):
        state = step(*block, state)
    return state.v
for bit in digest()[:{COMPARED}]:
    print_ln('value %s', bit.reveal())
start_timer(1)
@for_range({repeats})
def _(i):
    digest()[0].reveal()
stop_timer(1)
"
        )
    }

    /// The bits that this program should print.
    fn digest(&self, circuit: &Circuit) -> Vec<bool> {
        let mut inputs = circuit
            .input_widths()
            .iter()
            .map(|width| vec![0; width / 8])
            .collect_vec();
        let state = inputs.len() - 1;
        for _ in 0..self.blocks {
            inputs[state] = circuit.evaluate(&inputs.concat());
        }
        (0..COMPARED)
            .map(|bit| bits::get(&inputs[state], bit) == 1)
            .collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            hash,
            blocks,
            access,
            engine,
            batch,
            runs,
            and_gates,
            and_depth,
            ..
        } = self;
        writeln!(
            f,
            "{hash} alone on ({access}), in MP-SPDZ's {engine}, sec {}",
            self.sec
        )?;
        writeln!(
            f,
            "{blocks} blocks, {and_gates} ANDs at depth {and_depth}; batch of {batch}, median of {runs}"
        )?;
        writeln!(
            f,
            "{:.2} ms, with preprocessing",
            self.online_ms.unwrap_or_default()
        )?;
        text::statistics(f, &self.samples)?;
        writeln!(
            f,
            "checked: {COMPARED} bits of the digest equal the clear circuit's"
        )
    }
}
