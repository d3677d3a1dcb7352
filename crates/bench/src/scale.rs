//! Runs an experiment on SCALE-MAMBA, or writes out what it would run.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use quorate_circuits::Goal;
use quorate_dsl::{Arguments, Description};
use quorate_engine::{Conversion, Options, Route, Sharing, Summary, Verification};
use quorate_net::Network;
use quorate_runtime::{About, Error, Result, refuse};
pub use quorate_scale::accompany;
use quorate_scale::{Installation, SEC, ScaleEngine, Timed};

use crate::experiment::{WholeKey, workload};
use crate::method::Method;
use crate::report::{Figures, Phases, Spread, mebibytes, median};
use crate::{Experiment, Report, Signed};

/// SCALE-MAMBA takes the requests one after another, at about two a second.
const MAX_REQUESTS: usize = 4096;

/// The options that SCALE-MAMBA has. Only the engine, the sharing and the goal can be changed.
pub const OPTIONS: Options = Options {
    sec: SEC as u32,
    engine: None,
    route: Route::Ot,
    verification: Some(Verification::Triples),
    sharing: Sharing::Replicated,
    conversion: Some(Conversion::DaBits),
    goal: None,
};

/// Its engine and the form of the circuits.
fn choose(options: Options) -> Result<(ScaleEngine, Goal)> {
    let engine = options.engine.unwrap_or_default();
    let engine = engine
        .on_scale_mamba()
        .ok_or_else(|| Error::input(format!("SCALE-MAMBA has no {engine} engine")))?;
    let goal = match engine {
        ScaleEngine::Layered => Goal::Depth,
        ScaleEngine::Garbled => Goal::Size,
    };
    Ok((engine, options.goal.unwrap_or(goal)))
}

/// Writes the assembly, circuits and cues that make a key and serve one request. Nothing secret is opened.
pub fn emit(
    programs: &[Description],
    mut arguments: Arguments,
    options: Options,
    folder: &Path,
) -> Result<()> {
    let (engine, goal) = choose(options)?;
    let compiled =
        quorate_scale::compile(&(&workload(programs, &mut arguments)?).into(), goal, false)?;
    compiled.write(folder, engine, 1).map(drop).about(folder)
}

impl Experiment {
    /// Runs on the installation that `SCALE_HOME` names. `program` is the `quorate` binary, and a player or a tool may
    /// be silent for `timeout`.
    pub fn run_on_scale(
        &self,
        options: Options,
        network: Network,
        program: PathBuf,
        timeout: Duration,
    ) -> Result<(Report, Option<Signed>)> {
        let fixed = Options {
            engine: None,
            sharing: OPTIONS.sharing,
            goal: None,
            ..options
        };
        if fixed != OPTIONS || network != Network::default() {
            refuse!(
                "SCALE-MAMBA has only --sec {SEC}, --conversion dabit, --check triples and --route ot, and no emulated network"
            );
        }
        let installation = Installation::find()?;
        let access = options.check(&self.access)?;
        self.check_complete()?;
        self.check_size(&access)?;
        let requests = self.runs.saturating_mul(self.batch);
        if requests > MAX_REQUESTS {
            refuse!("on SCALE-MAMBA, --runs times --batch is at most {MAX_REQUESTS}");
        }
        let (engine, goal) = choose(options)?;
        let shamir = options.sharing == Sharing::Shamir;
        let settings = quorate_scale::Options {
            access,
            engine,
            shamir,
            goal,
            requests: 1 + requests,
            timeout,
            program,
        };
        let launch = SystemTime::now();
        let (compiled, outcomes) = quorate_scale::run(
            &installation,
            &self.arguments,
            &self.workload,
            self.batch,
            &settings,
        )?;

        // A run takes as long as it does at its slowest player.
        let runs = || {
            outcomes
                .iter()
                .map(|outcome| outcome.requests[1..].chunks(self.batch))
        };
        let times = |time: &dyn Fn(&Timed) -> Duration| {
            let slowest = |run| {
                runs()
                    .filter_map(|mut runs| runs.nth(run))
                    .map(|batch| batch.iter().map(time).sum())
                    .max()
            };
            (0..self.runs)
                .filter_map(slowest)
                .collect::<Vec<Duration>>()
        };
        let phases = |time: &dyn Fn(&Timed) -> Duration| {
            Phases::new((None, None, None), (Some(median(times(time))), None, None))
        };
        let first = &outcomes[0];
        let (and_gates, and_depth) = compiled.and_gates_and_depth();
        let span = |name: &String| {
            (
                name.clone(),
                phases(&|request| request.spans.get(name).copied().unwrap_or_default()),
            )
        };
        let summary = Summary {
            engine: options.engine.unwrap_or_default(),
            route: (engine == ScaleEngine::Garbled).then_some(OPTIONS.route),
            verification: Verification::Triples,
            conversion: Conversion::DaBits,
            goal,
            and_gates,
            and_depth,
        };
        let figures = Figures {
            method: Method {
                backend: "scale",
                ..Method::new(options, network, summary)
            },
            setup_ms: median([first.requests[1]
                .start
                .duration_since(launch)
                .unwrap_or_default()]),
            total: phases(&|request| request.total),
            spread: Spread::new(&[], &times(&|request| request.total)),
            and_gates,
            and_depth,
            peak_rss_mb: mebibytes(outcomes.iter().map(|outcome| outcome.peak_rss_bytes)),
            spans: first.requests[1].spans.keys().map(span).collect(),
        };
        let results: Vec<_> = runs()
            .flatten()
            .map(|batch| {
                batch
                    .iter()
                    .map(|request| request.outputs.clone())
                    .collect()
            })
            .collect();
        self.conclude(
            &WholeKey {
                public: first.setup.clone(),
                secrets: first.secrets.clone(),
            },
            &results,
            figures,
        )
    }
}
