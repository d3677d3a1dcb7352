//! The launcher behind `quorate run`: it runs a program among party processes on a throwaway key,
//! compares every result with the clear reference, and reports the cost.

mod report;
mod workload;

use std::time::SystemTime;

use quorate_algebra::Access;
use quorate_custody::{Client, Error, Result, Settings};

pub use report::Report;
pub use workload::{Signed, Workload};

/// The most requests in a batch.
pub const MAX_BATCH: usize = 1 << 20;
/// The most bytes that a batch's messages or outputs may take.
const MAX_BATCH_BYTES: usize = 128 << 20;

/// What to measure.
pub struct Experiment<'a> {
    /// The program and its input.
    pub workload: Workload<'a>,
    /// The committee.
    pub access: &'a Access,
    /// The requests in each run.
    pub batch: usize,
    /// The runs, of which the report gives medians.
    pub runs: usize,
}

impl Experiment<'_> {
    /// Runs the experiment, and calls `starting` with the number of each run. A signing program also
    /// gives its first signature.
    pub fn run(&self, settings: Settings, starting: impl Fn(usize)) -> Result<(Report, Option<Signed>)> {
        if self.runs == 0 || !(1..=MAX_BATCH).contains(&self.batch) {
            return Err(Error::input(format!("--runs is at least 1, and --batch is 1 to {MAX_BATCH}")));
        }
        if self.batch * self.workload.request_bytes() > MAX_BATCH_BYTES {
            return Err(Error::input(format!(
                "--batch: a batch holds at most {} MiB of data",
                MAX_BATCH_BYTES >> 20
            )));
        }
        self.workload.check()?;
        let (launch, options) = (SystemTime::now(), settings.options);
        let mut client = Client::throwaway(self.access, settings)?;
        let key = self.workload.keygen(&mut client)?;

        let (mut measures, mut results) = (Vec::new(), Vec::new());
        for run in 0..self.runs {
            starting(run);
            let outputs = self.workload.execute(&mut client, key.as_ref(), self.batch)?;
            measures.push(client.measures().to_vec());
            // Every program here is deterministic, so each distinct result is compared once.
            if !results.contains(&outputs) {
                results.push(outputs);
            }
        }
        let secrets = key.as_ref().map(|key| client.disclose(key)).transpose()?.unwrap_or_default();
        self.workload.compare(&secrets, &results)?;

        let first = &results[0][0];
        let report = Report::new(self, options, launch, &measures, self.workload.show(first));
        Ok((report, self.workload.signed(key.as_ref(), first)?))
    }
}
