//! Times the GGM PRF as its paper does: a key, and then a hundred outputs in counter mode, on one core.

use std::fmt;
use std::hint::black_box;
use std::time::Instant;

use quorate_ggm::{INPUT_BYTES, KEY_BYTES, Prf, Variant};
use quorate_runtime::{Error, Result, refuse};
use serde::Serialize;

use crate::report::milliseconds;
use crate::statistics::{Samples, median};
use crate::text;

/// The outputs in a run.
const OUTPUTS: usize = 100;

/// The report of `quorate run ggm`.
#[derive(Serialize)]
pub struct Speed {
    program: &'static str,
    variant: &'static str,
    batch: usize,
    runs: usize,
    checked: bool,
    online_ms: f64,
    #[serde(flatten)]
    samples: Samples,
    output_bytes: usize,
    cycles_per_byte: Option<f64>,
}

/// The medians of so many `runs`. The last output of each must be the one that the definition gives.
pub fn measure(variant: Variant, runs: usize) -> Result<Speed> {
    if runs == 0 {
        refuse!("--runs is at least 1");
    }
    let prf = || Prf::new(variant, black_box(&[7; KEY_BYTES])).map_err(Error::input);
    let expected = prf()?
        .evaluate_by_definition(&(OUTPUTS as u128 - 1).to_be_bytes())
        .map_err(Error::input)?;
    // The public matrix is laid out on first use, which the paper does not time either.
    black_box(prf()?.evaluate(&[0; INPUT_BYTES]).map_err(Error::input)?);

    let mut times = Vec::new();
    let mut cycles = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let first = quorate_simd::cycles();
        let last = prf()?
            .count_from(&[0; INPUT_BYTES])
            .map_err(Error::input)?
            .take(OUTPUTS)
            .map(black_box)
            .last();
        cycles.extend(
            quorate_simd::cycles()
                .zip(first)
                .map(|(last, first)| last.saturating_sub(first)),
        );
        times.push(milliseconds(start.elapsed()));
        if last.as_ref() != Some(&expected) {
            return Err(Error::failed_check(
                "an output differs from the schoolbook's",
            ));
        }
    }
    cycles.sort();
    let output_bytes = OUTPUTS * expected.len();
    Ok(Speed {
        program: "ggm",
        variant: variant.into(),
        batch: OUTPUTS,
        runs,
        checked: true,
        online_ms: median(times.clone()).unwrap_or_default(),
        samples: Samples {
            offline: Vec::new(),
            online: times,
        },
        output_bytes,
        cycles_per_byte: cycles
            .get(runs / 2)
            .map(|&cycles| (100.0 * cycles as f64 / output_bytes as f64).round() / 100.0),
    })
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            variant,
            batch,
            runs,
            online_ms,
            output_bytes,
            ..
        } = self;
        writeln!(
            f,
            "ggm {variant}, in the clear: {batch} outputs in counter mode, median of {runs}"
        )?;
        writeln!(
            f,
            "{online_ms} ms, {:.0} MB a second",
            *output_bytes as f64 / online_ms / 1000.0
        )?;
        text::statistics(f, &self.samples)?;
        self.cycles_per_byte
            .iter()
            .try_for_each(|cycles| writeln!(f, "{cycles} cycles a byte"))?;
        writeln!(
            f,
            "checked: the last output of each run equals the schoolbook's"
        )
    }
}
