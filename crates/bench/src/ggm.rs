//! Times the GGM PRF as its paper does, on one core: a key and then a hundred outputs in counter mode; and a key and then
//! one output from the root.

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
    from_root_ms: f64,
    from_root_cycles: Option<f64>,
    from_root_cycles_per_byte: Option<f64>,
}

/// The medians of so many `runs`. The last output of each must be the one that the definition gives.
pub fn measure(variant: Variant, runs: usize) -> Result<Speed> {
    if runs == 0 {
        refuse!("--runs is at least 1");
    }
    let prf = || Prf::new(variant, black_box(&[7; KEY_BYTES])).map_err(Error::input);
    let last_input = (OUTPUTS as u128 - 1).to_be_bytes();
    let expected = prf()?
        .evaluate_by_definition(&last_input)
        .map_err(Error::input)?;
    // The public matrix is laid out on first use, which the paper does not time either.
    black_box(prf()?.evaluate(&[0; INPUT_BYTES]).map_err(Error::input)?);

    let (times, cycles) = timed(runs, &expected, || {
        Ok(prf()?
            .count_from(&[0; INPUT_BYTES])
            .map_err(Error::input)?
            .take(OUTPUTS)
            .map(black_box)
            .last())
    })?;
    let (root_times, root_cycles) = timed(runs, &expected, || {
        prf()?
            .evaluate(black_box(&last_input))
            .map(Some)
            .map_err(Error::input)
    })?;
    let output_bytes = OUTPUTS * expected.len();
    let per_byte = |cycles: Option<f64>, bytes: usize| {
        cycles.map(|cycles| (100.0 * cycles / bytes as f64).round() / 100.0)
    };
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
        cycles_per_byte: per_byte(cycles, output_bytes),
        from_root_ms: median(root_times).unwrap_or_default(),
        from_root_cycles: root_cycles,
        from_root_cycles_per_byte: per_byte(root_cycles, expected.len()),
    })
}

/// The milliseconds of so many `runs` of `work`, which must give what is `expected`, and their median in cycles.
fn timed(
    runs: usize,
    expected: &[u8],
    work: impl Fn() -> Result<Option<Vec<u8>>>,
) -> Result<(Vec<f64>, Option<f64>)> {
    let mut times = Vec::new();
    let mut cycles = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let first = quorate_simd::cycles();
        let output = work()?;
        cycles.extend(
            quorate_simd::cycles()
                .zip(first)
                .map(|(last, first)| last.saturating_sub(first) as f64),
        );
        times.push(milliseconds(start.elapsed()));
        if output.as_deref() != Some(expected) {
            return Err(Error::failed_check(
                "an output differs from the schoolbook's",
            ));
        }
    }
    Ok((times, median(cycles)))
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
        write!(f, "one output from the root: {} ms", self.from_root_ms)?;
        if let Some((cycles, per_byte)) = self.from_root_cycles.zip(self.from_root_cycles_per_byte)
        {
            write!(f, ", {cycles:.0} cycles, {per_byte} a byte")?;
        }
        writeln!(
            f,
            "\nchecked: the last output of each run equals the schoolbook's"
        )
    }
}
