//! Runs an experiment on SCALE-MAMBA, or writes out what it would run.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use quorate_circuits::Goal;
use quorate_custody::{Error, Fault, Result};
use quorate_programs::{eddsa, lakey};
pub use quorate_scale::{BinaryEngine, SEC};
use quorate_scale::{Installation, Options, Recipe, Script, Timed};
use serde::{Deserialize, Serialize};

use crate::method::{Method, goal_name};
use crate::report::{Measured, Phases, Spread, mebibytes, median};
use crate::{Experiment, Findings, Report, Signed, Workload};

/// SCALE-MAMBA takes the requests one after another, at about two a second.
const MAX_REQUESTS: usize = 4096;

/// How to run SCALE-MAMBA.
pub struct Settings {
    /// Its engine for circuits.
    pub engine: BinaryEngine,
    /// Whether scalars have Shamir's sharing.
    pub shamir: bool,
    /// The form of the circuits.
    pub goal: Goal,
    /// How long a player or a tool may be silent.
    pub timeout: Duration,
    /// The `quorate` binary.
    pub program: PathBuf,
}

/// A workload without its secret inputs, and the size of a batch.
#[derive(Clone, Serialize, Deserialize)]
struct Batches(Workload, usize);

impl Recipe for Batches {
    fn script(&self) -> std::result::Result<Script, quorate_scale::Error> {
        let request = self.0.graph().map_err(|error| quorate_scale::Error::Unusable(error.to_string()))?;
        let setup = match self.0 {
            Workload::Sign { scheme, .. } => vec![(eddsa::keygen(scheme.key_type(), false), 1)],
            Workload::Derive(instance) => lakey::master_key(instance),
            Workload::Prf(prf) => vec![(prf.keygen(), 1)],
            Workload::Circuit { .. } => Vec::new(),
        };
        Ok(Script { setup, request })
    }

    /// Request 0 only warms up: a player reads a circuit's file when it is first called.
    fn request(&self, setup: &[Vec<u8>], number: usize) -> Vec<Vec<u8>> {
        let item = self.0.item(number.saturating_sub(1) % self.1);
        match &self.0 {
            Workload::Sign { context, .. } => vec![setup[0].clone(), context.clone(), item],
            Workload::Derive(_) => vec![item],
            Workload::Prf(_) | Workload::Circuit { .. } => Vec::new(),
        }
    }
}

fn failure(error: quorate_scale::Error) -> Error {
    let fault = match error {
        quorate_scale::Error::Unusable(_) => Fault::Input,
        quorate_scale::Error::Lost(_) => Fault::Unavailable,
        quorate_scale::Error::Check(_) => Fault::Check,
    };
    Error::new(fault, error)
}

/// Runs the companion of one player, on the orders in standard input.
pub fn accompany() -> Result<()> {
    quorate_scale::accompany::<Batches>().map_err(Error::input)
}

/// Writes the assembly, circuits and cues that make a key and serve one request. Nothing secret is opened.
pub fn emit(workload: Workload, engine: BinaryEngine, goal: Goal, folder: &Path) -> Result<()> {
    let compiled = Batches(workload, 1)
        .script()
        .and_then(|script| quorate_scale::compile(&script, goal, false))
        .map_err(failure)?;
    compiled.write(folder, engine, 1).map(drop).map_err(|error| Error::file(folder, error))
}

impl Experiment {
    /// Runs on the installation that `SCALE_HOME` names.
    pub fn run_on_scale(&self, settings: Settings) -> Result<(Report, Option<Signed>)> {
        let installation = Installation::find().map_err(failure)?;
        self.check()?;
        let requests = self.runs.saturating_mul(self.batch);
        if requests > MAX_REQUESTS {
            return Err(Error::input(format!(
                "on SCALE-MAMBA, --runs times --batch is at most {MAX_REQUESTS}"
            )));
        }
        let mut recipe = Batches(self.workload.clone(), self.batch);
        let private = match &mut recipe.0 {
            Workload::Circuit { inputs, .. } => std::mem::take(inputs),
            Workload::Prf(prf) => (0..self.batch).flat_map(|request| prf.sample_input(request)).collect(),
            _ => Vec::new(),
        };
        let (Settings { engine, shamir, goal, timeout, program }, launch) = (settings, SystemTime::now());
        let options = Options {
            access: self.access.clone(),
            engine,
            shamir,
            goal,
            requests: 1 + requests,
            timeout,
            program,
        };
        let (compiled, outcomes) =
            quorate_scale::run(&installation, &recipe, &private, &options).map_err(failure)?;

        // A run takes as long as it does at its slowest player.
        let runs = || outcomes.iter().map(|outcome| outcome.requests[1..].chunks(self.batch));
        let times = |time: &dyn Fn(&Timed) -> Duration| {
            let slowest = |run| {
                runs().filter_map(|mut runs| runs.nth(run)).map(|batch| batch.iter().map(time).sum()).max()
            };
            (0..self.runs).filter_map(slowest).collect::<Vec<Duration>>()
        };
        let phases = |time: &dyn Fn(&Timed) -> Duration| {
            Phases::new((None, None, None), (Some(median(times(time))), None, None))
        };
        let (first, (and_gates, and_depth)) = (&outcomes[0], compiled.and_gates_and_depth());
        let span = |name: &String| {
            (name.clone(), phases(&|request| request.spans.get(name).copied().unwrap_or_default()))
        };
        let measured = Measured {
            method: Method {
                engine: if engine == BinaryEngine::Hss { "hss" } else { "rss" },
                route: (engine == BinaryEngine::Hss).then_some("ot"),
                rtt_ms: 0.0,
                bandwidth_mbit: None,
                backend: "scale",
                sharing: if shamir { "shamir" } else { "replicated" },
                conversion: "dabit",
                optimize: goal_name(goal),
                check: "triples",
                sec: SEC as u32,
            },
            setup_ms: median([first.requests[1].start.duration_since(launch).unwrap_or_default()]),
            total: phases(&|request| request.total),
            spread: Spread::new(&[], &times(&|request| request.total)),
            and_gates,
            and_depth,
            peak_rss_mb: mebibytes(outcomes.iter().map(|outcome| outcome.peak_rss_bytes)),
            spans: first.requests[1].spans.keys().map(span).collect(),
        };
        let results = runs()
            .flatten()
            .map(|batch| batch.iter().map(|request| request.outputs.clone()).collect())
            .collect();
        self.conclude(Findings {
            measured,
            results,
            public_key: first.setup.first().cloned().unwrap_or_default(),
            secrets: first.secrets.clone(),
        })
    }
}
