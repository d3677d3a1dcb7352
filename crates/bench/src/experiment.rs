//! What to measure, and the comparison of its results with the clear reference.

use std::sync::Arc;

use quorate_algebra::{Access, Replicated};
use quorate_dsl::{Arguments, Description, Workload};
use quorate_files::keys::{PublicKey, ecdsa_to_der};
use quorate_programs::ecdsa;
use quorate_runtime::{Error, Result, refuse};

use crate::method::Subject;
use crate::report::Figures;
use crate::{MAX_BATCH_BYTES, Report};

/// The most requests in a batch.
const MAX_BATCH: usize = 1 << 20;
/// The most bytes in all the shares of a key.
const MAX_KEY_BYTES: usize = 512 << 20;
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
        tracing::warn!("{warning}");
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

    /// Whether the program gives a signature, under its own public key or one that it gives first.
    pub fn signs(&self) -> bool {
        let names = Vec::from_iter(self.workload.graph.output_nodes().map(|node| node.name));
        matches!(names[..], ["signature"] | ["public key", "signature"])
    }

    /// Refuses a key or a batch that is too large for this process, which holds every party's shares of the secret inputs.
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
        let key = graph.secret_inputs().filter(|&(_, of_key)| of_key);
        let key: usize = key.map(|(node, _)| node.kind.bytes(graph.curve)).sum();
        if copies * key > MAX_KEY_BYTES {
            refuse!(
                "on this structure the shares of the key take {} MiB, and the limit is {}",
                (copies * key) >> 20,
                MAX_KEY_BYTES >> 20
            );
        } else if self.batch * fields.max(outputs).max(copies * inputs) > MAX_BATCH_BYTES {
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

    /// Fails unless the `outputs` of a run are right for the whole `key`, as the clear reference judges them.
    pub(crate) fn check_outputs(&self, key: &WholeKey, outputs: &[Vec<Vec<u8>>]) -> Result<()> {
        let is_right = |request: usize| {
            outputs.get(request).is_some_and(|outputs| {
                self.workload
                    .accepts(&key.public, &key.secrets, request, outputs)
            })
        };
        match (0..self.batch).find(|&request| !is_right(request)) {
            Some(request) => Err(Error::failed_check(format!(
                "request {request} differs from the clear reference"
            ))),
            None => Ok(()),
        }
    }

    /// The report, with the checked outputs of a `first` request. A signing program also gives that signature.
    pub(crate) fn conclude(
        &self,
        key: &WholeKey,
        first: &[Vec<u8>],
        figures: Figures,
    ) -> Result<(Report, Option<Signed>)> {
        let outputs = first
            .iter()
            .enumerate()
            .map(|(place, output)| (self.workload.show)(place, output));
        let report = Report {
            subject: self.subject.clone(),
            runs: self.runs,
            checked: true,
            is_randomized: self.workload.is_randomized,
            outputs: outputs.collect(),
            figures,
        };
        let signed = first
            .split_last()
            .filter(|_| self.signs())
            .and_then(|(signature, before)| {
                Some(self.signed(before.first().or(key.public.first())?, signature))
            });
        Ok((report, signed.transpose()?))
    }

    /// ECDSA's signature is put into DER, as `sign` writes it.
    fn signed(&self, public_key: &[u8], signature: &[u8]) -> Result<Signed> {
        let ecdsa = ecdsa::Signature::from_bytes(signature);
        Ok(Signed {
            public_key: PublicKey::new(self.workload.graph.curve, public_key)?,
            signature: ecdsa.map_or(signature.into(), |ecdsa| ecdsa_to_der([ecdsa.r, ecdsa.s])),
        })
    }
}
