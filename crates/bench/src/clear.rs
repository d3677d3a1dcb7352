//! Times a joint PRF in the clear, on one core, as Table 3 of Grassi and others does.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use quorate_dsl::clear;
use quorate_programs::prf::{Keyed, Prf};
use quorate_runtime::{Error, Result, refuse};
use serde::Serialize;

use crate::report::milliseconds;
use crate::statistics::{Samples, median};
use crate::text;

/// A run has enough evaluations to take so long.
const LEAST_TIME: Duration = Duration::from_millis(20);
/// Its multiples have all their bits mixed.
const STEP: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// The report of `quorate run clear`.
#[derive(Serialize)]
pub struct Rate {
    program: &'static str,
    prf: &'static str,
    variant: &'static str,
    batch: u32,
    runs: usize,
    checked: bool,
    online_ms: f64,
    #[serde(flatten)]
    samples: Samples,
    per_second: f64,
}

/// The median of so many `runs` under one random key. The last output of each must be the reference's.
pub fn measure(name: &str, variant: Option<&str>, runs: usize) -> Result<Rate> {
    let unknown = || {
        Error::input(
            "the PRFs of the paper's Table 3 are aes, lowmc, naor-reingold, legendre bit and field, and mimc cube and basic",
        )
    };
    let prf = Prf::named(&name.to_lowercase(), variant).map_err(|_| unknown())?;
    if runs == 0 {
        refuse!("--runs is at least 1");
    }
    let key =
        clear::run(&prf.workload().keygen[0].0, &[b""; 0], &[b""; 0]).map_err(Error::input)?;
    let keyed = prf.keyed_in_clear(&key).ok_or_else(unknown)?;

    let mut batch = 1;
    while evaluate(&keyed, batch).0 < LEAST_TIME {
        batch *= 2;
    }
    let mut times = Vec::new();
    for _ in 0..runs {
        let (time, last) = evaluate(&keyed, batch);
        if !prf.is_keyed_output(&key, input(batch), last) {
            return Err(Error::failed_check("an output differs from the reference"));
        }
        times.push(milliseconds(time));
    }
    let online_ms = median(times.clone()).unwrap_or_default();
    Ok(Rate {
        program: "clear",
        prf: prf.program,
        variant: prf.variant,
        batch,
        runs,
        checked: true,
        online_ms,
        samples: Samples {
            offline: Vec::new(),
            online: times,
        },
        per_second: (1000.0 * f64::from(batch) / online_ms).round(),
    })
}

fn input(number: u32) -> u128 {
    STEP.wrapping_mul(number.into())
}

/// The time of so many evaluations, one after another, and the last output.
fn evaluate(keyed: &Keyed, count: u32) -> (Duration, [u8; 32]) {
    let start = Instant::now();
    let last = (1..=count).fold([0; 32], |_, number| black_box(keyed(input(number))));
    (start.elapsed(), last)
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            prf,
            variant,
            batch,
            runs,
            online_ms,
            per_second,
            ..
        } = self;
        writeln!(
            f,
            "{prf} {variant}, in the clear: {batch} evaluations, median of {runs}"
        )?;
        writeln!(f, "{online_ms} ms, {per_second} a second")?;
        text::statistics(f, &self.samples)?;
        writeln!(
            f,
            "checked: the last output of each run equals the reference"
        )
    }
}
