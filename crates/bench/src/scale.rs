//! Runs an experiment on SCALE-MAMBA, writes out what it would run, or runs what was written.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use quorate_algebra::{Access, Replicated, ReplicationError};
use quorate_circuits::Goal;
use quorate_dsl::graph::{Kind, Node, Span};
use quorate_dsl::{Arguments, Description};
use quorate_engine::{Conversion, Engine, Options, Route, Sharing, Summary, Verification};
use quorate_net::Network;
use quorate_runtime::{Error, Host, Result, refuse, unanimous};
pub use quorate_scale::accompany;
use quorate_scale::{Installation, Job, Outcome, SEC, ScaleEngine, Timed};

use crate::experiment::{WholeKey, workload};
use crate::method::Method;
use crate::report::{self, Figures, Phases, mebibytes, milliseconds};
use crate::statistics::{Samples, median};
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
    threads: None,
};

/// Where the players run.
pub struct Players<'a> {
    /// The host of each. With none, all run on this machine.
    pub hosts: &'a [Host],
    /// The `quorate` binary.
    pub program: PathBuf,
    /// How long a player or a tool may be silent.
    pub timeout: Duration,
}

/// Refuses what SCALE-MAMBA cannot be given.
pub fn check(options: Options, network: &Network) -> Result<()> {
    let fixed = Options {
        engine: None,
        sharing: OPTIONS.sharing,
        goal: None,
        ..options
    };
    if fixed != OPTIONS || *network != Network::default() {
        refuse!(
            "SCALE-MAMBA has only --sec {SEC}, --conversion dabit, --check triples and --route ot, and no --threads or emulated network"
        );
    }
    Ok(())
}

/// The layout of `access`, if SCALE-MAMBA can be set up for it.
fn layout(access: &Access, options: Options) -> Result<Replicated> {
    match Replicated::try_from(access.clone()).and_then(Replicated::q2) {
        Ok(_) => Ok(options.check(access)?),
        Err(cause @ ReplicationError::TooManyComponents(_)) => Err(Error::input(cause)),
        Err(_) => refuse!(
            "--access: without an honest majority, SCALE-MAMBA makes its triples by homomorphic encryption, which needs a prime that is 1 modulo 2048. No field of ours has one; leave --backend out"
        ),
    }
}

fn counterpart(engine: Engine) -> Result<ScaleEngine> {
    engine
        .on_scale_mamba()
        .ok_or_else(|| Error::input(format!("SCALE-MAMBA has no {engine} engine")))
}

/// One request on a key that is never opened, with the form of the circuits filled in.
fn job(arguments: Arguments, options: Options) -> Result<Job> {
    let engine = options.engine.unwrap_or_default();
    let goal = match counterpart(engine)? {
        ScaleEngine::Layered => Goal::Depth,
        ScaleEngine::Garbled => Goal::Size,
    };
    Ok(Job {
        arguments,
        engine,
        goal: options.goal.unwrap_or(goal),
        batch: 1,
        throwaway: false,
    })
}

impl<'a> Players<'a> {
    fn options(
        self,
        job: &Job,
        access: &Access,
        sharing: Sharing,
    ) -> Result<quorate_scale::Options<'a>> {
        Ok(quorate_scale::Options {
            access: layout(
                access,
                Options {
                    sharing,
                    engine: Some(job.engine),
                    ..OPTIONS
                },
            )?,
            engine: counterpart(job.engine)?,
            shamir: sharing == Sharing::Shamir,
            requests: 1,
            emitted: None,
            hosts: self.hosts,
            timeout: self.timeout,
            program: self.program,
        })
    }
}

/// Writes the assembly, circuits and cues that make a key and serve one request. Nothing secret is opened.
pub fn emit(
    programs: &[Description],
    mut arguments: Arguments,
    options: Options,
    folder: &Path,
) -> Result<()> {
    let workload = workload(programs, &mut arguments)?;
    let job = job(arguments, options)?;
    job.emit(&workload, counterpart(job.engine)?, folder)
}

/// Runs an emitted `folder` on the `private` arguments, and gives a line for each public output of key generation and for
/// each output of the request that is opened.
pub fn play(
    programs: &[Description],
    folder: &Path,
    private: Vec<String>,
    (access, sharing): (&Access, Sharing),
    players: Players,
) -> Result<String> {
    let (job, workload) = Job::open(folder, programs, private)?;
    let options = quorate_scale::Options {
        emitted: Some(folder),
        ..players.options(&job, access, sharing)?
    };
    let (_, outcomes) = quorate_scale::run(&Installation::find()?, &job, &workload, &options)?;

    let key = workload.public_key(&outcomes[0].setup).0.into_iter();
    let key = key.map(|(name, bytes)| (name, hex::encode(bytes)));
    let is_opened = |node: &Node| matches!(node.kind, Kind::Bytes(_)) || node.op.party().is_some();
    let opened = workload
        .graph
        .output_nodes()
        .enumerate()
        .filter(|(_, node)| is_opened(node));
    let values = outputs(opened.clone().map(|(_, node)| node), &outcomes, 0)?;
    let shown = opened
        .zip(values)
        .map(|((place, _), value)| ("output", (workload.show)(place, &value)));
    Ok(key
        .chain(shown)
        .map(|(name, value)| format!("{name} {value}\n"))
        .collect())
}

/// The values of the output `nodes` in one `request`. Every player has the same, unless an output is one player's.
fn outputs<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    outcomes: &[Outcome],
    request: usize,
) -> Result<Vec<Vec<u8>>> {
    let output = |(place, node): (usize, &Node)| {
        let holders = node
            .op
            .party()
            .map_or(outcomes, |party| &outcomes[party..=party]);
        unanimous(
            holders
                .iter()
                .map(|outcome| &outcome.requests[request].outputs[place]),
        )
        .cloned()
    };
    nodes.enumerate().map(output).collect()
}

impl Experiment {
    /// Runs on the installation that `SCALE_HOME` names.
    pub fn run_on_scale(
        &self,
        options: Options,
        players: Players,
    ) -> Result<(Report, Option<Signed>)> {
        let installation = Installation::find()?;
        let job = Job {
            batch: self.batch,
            throwaway: true,
            ..job(Arguments::clone(&self.arguments), options)?
        };
        let hosts = players.hosts;
        let mut settings = players.options(&job, &self.access, options.sharing)?;
        self.check_complete()?;
        self.check_size(&settings.access)?;
        let requests = self
            .runs
            .saturating_add(self.warm_up)
            .saturating_mul(self.batch);
        if requests > MAX_REQUESTS {
            refuse!("on SCALE-MAMBA, --runs times --batch is at most {MAX_REQUESTS}");
        }
        settings.requests += requests;
        let launch = SystemTime::now();
        let (compiled, outcomes) =
            quorate_scale::run(&installation, &job, &self.workload, &settings)?;

        // A run takes as long as it does at its slowest player.
        let first = 1 + self.warm_up * self.batch;
        let times = |time: &dyn Fn(&Timed) -> Duration| {
            let slowest = |start: usize| {
                let batches = outcomes
                    .iter()
                    .map(|outcome| &outcome.requests[start..][..self.batch]);
                batches.map(|batch| batch.iter().map(time).sum()).max()
            };
            (first..=requests)
                .step_by(self.batch)
                .filter_map(slowest)
                .map(milliseconds)
                .collect_vec()
        };
        let phases = |time: &dyn Fn(&Timed) -> Duration| {
            Phases::new((None, None, None), (median(times(time)), None, None))
        };
        let span = |name: &'static str| {
            let timers = compiled
                .spans
                .iter()
                .positions(|span| span.names().contains(&name))
                .collect_vec();
            let outer = compiled
                .spans
                .iter()
                .filter(|span| span.inner == Some(name));
            let span = report::Span {
                phases: phases(&|request| timers.iter().map(|&timer| request.spans[timer]).sum()),
                within: outer.map(|span| span.name.into()).collect(),
            };
            (name.to_owned(), span)
        };
        let (and_gates, and_depth) = compiled.and_gates_and_depth();
        let summary = Summary {
            engine: job.engine,
            is_additive: false,
            route: job.engine.has_routes().then_some(OPTIONS.route),
            verification: Some(Verification::Triples),
            conversion: Conversion::DaBits,
            goal: job.goal,
            and_gates,
            and_depth,
            counts: compiled.counts(),
        };
        let graph = &self.workload.graph;
        let mut method = Method::new(graph, options, &Network::default(), summary).on(hosts);
        method.backend = "scale";
        // The players' clocks may not be ours, so the time from the first measured request on is taken off the whole.
        let requests_of_one = &outcomes[0].requests;
        let last = &requests_of_one[requests];
        let measured = last
            .start
            .duration_since(requests_of_one[first].start)
            .unwrap_or_default()
            + last.total;
        let figures = Figures {
            method,
            setup_ms: milliseconds(
                launch
                    .elapsed()
                    .unwrap_or_default()
                    .saturating_sub(measured),
            ),
            total: phases(&|request| request.total),
            samples: Samples {
                offline: Vec::new(),
                online: times(&|request| request.total),
            },
            and_gates,
            and_depth,
            counts: summary.counts,
            peak_rss_mb: mebibytes(outcomes.iter().map(|outcome| outcome.peak_rss_bytes)),
            spans: compiled
                .spans
                .iter()
                .copied()
                .flat_map(Span::names)
                .map(span)
                .collect(),
            links: None,
        };
        let results: Vec<_> = (1..=requests)
            .map(|request| outputs(graph.output_nodes(), &outcomes, request))
            .try_collect()?;
        let key = WholeKey {
            public: outcomes[0].setup.clone(),
            secrets: outcomes[0].secrets.clone(),
        };
        for run in results.chunks(self.batch) {
            self.check_outputs(&key, run)?;
        }
        self.conclude(&key, &results[0], figures)
    }
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Curve;

    /// That is the reason which the refusal of a dishonest majority gives.
    #[test]
    fn no_prime_of_ours_is_one_modulo_2048() {
        for curve in [
            Curve::Ed25519,
            Curve::Ed448,
            Curve::Secp256k1,
            Curve::P256,
            Curve::Field127,
        ] {
            assert_ne!(curve.order() % 2048u32, 1u8.into());
        }
    }
}
