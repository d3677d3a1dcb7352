//! What to measure, and the comparison of its results with the clear reference.

use std::sync::Arc;

use quorate_algebra::{Access, Replicated};
use quorate_dsl::{Arguments, Description, Workload};
use quorate_files::keys::PublicKey;
use quorate_runtime::{Error, Result, refuse};

use crate::method::Subject;
use crate::report::Figures;
use crate::{MAX_BATCH_BYTES, Report};

/// The most requests in a batch.
const MAX_BATCH: usize = 1 << 20;
/// About what a value takes in memory, however short it is.
const LEAST_BYTES: usize = 32;

/// What to measure.
pub struct Experiment {
    /// The program, with its parameters fixed.
    pub workload: Workload,
    pub(crate) arguments: Arc<Arguments>,
    pub(crate) subject: Subject,
    pub(crate) access: Access,
    pub(crate) batch: usize,
    pub(crate) runs: usize,
    /// The runs that come first, and are checked but not timed.
    pub warm_up: usize,
}

/// A signature under a throwaway key.
pub struct Signed {
    /// The public key.
    pub public_key: PublicKey,
    /// The signature.
    pub signature: Vec<u8>,
}

/// The outputs of key generation, with the secret ones put together.
#[derive(Default)]
pub struct WholeKey {
    pub public: Vec<Vec<u8>>,
    pub secrets: Vec<Vec<u8>>,
}

/// The outputs of each request of a run.
pub type Outputs = Vec<Vec<Vec<u8>>>;

/// The workload of `arguments`, after any warning about it.
pub fn workload(programs: &[Description], arguments: &mut Arguments) -> Result<Workload> {
    let workload = arguments.workload(programs)?;
    if let Some(warning) = &workload.warning {
        tracing::warn!("warning: {warning}");
    }
    Ok(workload)
}

impl Experiment {
    /// So many `runs` among the parties of `access`, each of a `batch` of requests to one of `programs`.
    pub fn new(
        programs: &[Description],
        mut arguments: Arguments,
        access: Access,
        batch: usize,
        runs: usize,
    ) -> Result<Self> {
        if runs == 0 || !(1..=MAX_BATCH).contains(&batch) {
            refuse!("--runs is at least 1, and --batch is 1 to {MAX_BATCH}");
        }
        let workload = workload(programs, &mut arguments)?;
        workload.graph.check_parties(access.parties())?;
        let subject = Subject::new(programs, &arguments, &access, batch);
        Ok(Self {
            workload,
            arguments: arguments.into(),
            subject,
            access,
            batch,
            runs,
            warm_up: 0,
        })
    }

    /// Whether the program gives a signature that its public key verifies.
    pub fn signs(&self) -> bool {
        self.workload
            .graph
            .output_nodes()
            .map(|node| node.name)
            .eq(["signature"])
    }

    /// Refuses a batch that is too large for this process, which holds every party's shares of the secret inputs.
    pub(crate) fn check_size(&self, layout: &Replicated) -> Result<()> {
        let Workload {
            graph,
            fields,
            same_inputs,
            ..
        } = &self.workload;
        let fields = fields(0)
            .0
            .iter()
            .map(|(_, field)| field.len())
            .sum::<usize>();
        let outputs = graph
            .output_nodes()
            .map(|node| node.kind.bytes(graph.curve).max(LEAST_BYTES))
            .sum();
        let inputs = graph
            .secret_inputs()
            .filter(|&(_, of_key)| !of_key && !same_inputs);
        let inputs = inputs
            .map(|(node, _)| node.kind.bytes(graph.curve) + LEAST_BYTES)
            .sum::<usize>();
        let copies = (0..layout.parties())
            .map(|party| layout.count_held(party))
            .sum::<usize>()
            .div_ceil(2);
        if self.batch * fields.max(outputs).max(copies * inputs) > MAX_BATCH_BYTES {
            refuse!(
                "--batch: a batch holds at most {} MiB of data",
                MAX_BATCH_BYTES >> 20
            );
        }
        Ok(())
    }

    /// Refuses a workload that lacks its inputs.
    pub(crate) fn check_complete(&self) -> Result<()> {
        self.workload
            .incomplete
            .as_ref()
            .map_or(Ok(()), |cause| Err(Error::input(cause)))
    }

    /// The report, if all the `runs` gave what the whole key gives in the clear. A signing program also gives its
    /// first signature.
    pub(crate) fn conclude(
        &self,
        key: &WholeKey,
        runs: &[Outputs],
        figures: Figures,
    ) -> Result<(Report, Option<Signed>)> {
        let workload = &self.workload;
        for request in 0..self.batch {
            let expected = workload.expected(&key.public, &key.secrets, request);
            if runs.iter().any(|run| run.get(request) != Some(&expected)) {
                return Err(Error::failed_check(format!(
                    "request {request} differs from the clear reference"
                )));
            }
        }
        let first = &runs[0][0];
        let outputs = first
            .iter()
            .enumerate()
            .map(|(place, output)| (workload.show)(place, output))
            .collect();
        let public_key = key.public.first().filter(|_| self.signs());
        let public_key = public_key
            .map(|bytes| PublicKey::new(workload.graph.curve, bytes))
            .transpose()?;
        let report = Report {
            subject: self.subject.clone(),
            runs: self.runs,
            checked: true,
            outputs,
            figures,
        };
        Ok((
            report,
            public_key.map(|public_key| Signed {
                public_key,
                signature: first.concat(),
            }),
        ))
    }
}
