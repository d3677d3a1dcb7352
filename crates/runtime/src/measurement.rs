//! Runs any program of a registry on shares that the client gives, and tells what that cost.
//!
//! A party keeps nothing between measurements. It hands its shares of a throwaway key to the client, which hands them
//! back with each run. So no secret of its own takes part, and a served party can offer this beside its stored keys.

use std::io;
use std::sync::Arc;

use derive_more::From;
use quorate_algebra::Replicated;
use quorate_dsl::{Arguments, Description, digest};
use quorate_engine::{Costs, Options, Output, Request, Share, Summary};
use quorate_net::{Identity, Network};
use serde::{Deserialize, Serialize};

use crate::wire::Answer;
use crate::{
    Connect, Context, Error, Listen, Listener, Parties, Recipe, Result, Runner, Settings, refuse,
    replies, serve_pipes,
};

/// One batch of requests, as one party is given it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    /// The program and its arguments.
    pub arguments: Arc<Arguments>,
    /// Which of its graphs that make a key to run, or `None` for the program itself.
    pub keygen: Option<usize>,
    /// The party's shares of the secret inputs.
    pub secrets: Vec<Share>,
    /// The fields of each request.
    #[serde(with = "serde_with::As::<Vec<Vec<serde_with::Bytes>>>")]
    pub requests: Vec<Request>,
}

/// What a measurement gave and cost at one party.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    /// For each request, its outputs.
    pub outputs: Vec<Vec<Output>>,
    /// Time, rounds and bytes.
    pub costs: Costs,
    /// How it was run.
    pub summary: Summary,
    /// The most memory that the process has had resident, where the system tells.
    pub peak_rss_bytes: Option<u64>,
}

/// Parties that take measurements.
pub trait Measurer {
    /// Gives each party its own `measurement`, and what each found.
    fn measure(
        &mut self,
        options: Options,
        network: Network,
        measurement: &dyn Fn(usize) -> Measurement,
    ) -> Result<Vec<Measured>>;

    /// Whether the parties are on hosts of their own, whose clocks may differ.
    fn spans_hosts(&self) -> bool {
        false
    }
}

impl Measurement {
    /// Its graph, which is from one of `programs`.
    pub fn recipe<'a>(&self, programs: &'a [Description]) -> Recipe<'a> {
        let arguments = self.arguments.clone();
        let keygen = self.keygen;
        let graph = move || {
            let workload = Arguments::clone(&arguments).workload(programs)?;
            let Some(step) = keygen else {
                return Ok(workload.graph);
            };
            let graph = workload.keygen.into_iter().nth(step).map(|part| part.0);
            graph.ok_or_else(|| Error::input("the program's key has no such part"))
        };
        Recipe {
            id: digest("measurement", &(&self.arguments, keygen)),
            graph: Box::new(graph),
        }
    }

    /// Runs it in the session of `runner`.
    pub fn run(
        &self,
        programs: &[Description],
        runner: &mut Runner,
        context: Context,
    ) -> Result<Answer> {
        let context = Context {
            secrets: &self.secrets,
            secrets_are_given: true,
            recurs: false,
            ..context
        };
        let planned = runner.plan(&self.recipe(programs), context, self.requests.len())?;
        Ok(Answer::to::<Self>(Measured {
            outputs: runner.run(&planned, context, &self.requests)?,
            costs: runner.session.take_costs(),
            summary: planned.plan.summary(),
            peak_rss_bytes: quorate_net::peak_rss_bytes(std::process::id()),
        }))
    }
}

#[derive(Serialize, Deserialize, From)]
enum Command {
    Listen(Listen),
    Connect(Connect),
    Measure(Options, Network, Measurement),
}

replies! {
    Measurement => Measured,
}

/// Processes on this machine that have no folders, and only take measurements.
pub struct LocalParties(Parties<Command>);

impl LocalParties {
    /// Starts and connects them.
    pub fn start(access: &Replicated, settings: &Settings) -> Result<Self> {
        let mut parties =
            Parties::start(Parties::<Command>::names(access), settings, |_| Vec::new())?;
        parties.connect(access, &parties.all())?;
        Ok(Self(parties))
    }
}

impl Measurer for LocalParties {
    fn measure(
        &mut self,
        options: Options,
        network: Network,
        measurement: &dyn Fn(usize) -> Measurement,
    ) -> Result<Vec<Measured>> {
        let all = self.0.all();
        self.0.send(&all, |party| {
            Command::Measure(options, network, measurement(party))
        });
        self.0.collect::<Measurement>(&all)
    }
}

/// Makes this process one of [`LocalParties`].
pub fn serve_measurements(programs: &[Description]) -> io::Result<()> {
    let open = || Ok((Listener::default(), None));
    serve_pipes(
        open,
        |(listener, runner), command, progress| match command {
            Command::Listen(_) => listener
                .open(Identity::generate()?)
                .map(Answer::to::<Listen>),
            Command::Connect(connect) => {
                *runner = Some(listener.start(&connect)?);
                Ok(Answer::to::<Connect>(()))
            }
            Command::Measure(options, network, measurement) => {
                let Some(runner) = runner else {
                    refuse!("the party is not connected");
                };
                runner.emulate(network)?;
                // Any error ends the session, and the peers hear of it.
                measurement
                    .run(programs, runner, Context::new(options, progress))
                    .inspect_err(|_| runner.session.refuse())
            }
        },
    )
}
