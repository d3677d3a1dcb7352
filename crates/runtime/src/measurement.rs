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
    Connect, Context, Error, Host, Listen, Listener, Parties, Program, Recipe, Remote, Result,
    Runner, Settings, refuse, replies, serve_pipes,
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
        network: &Network,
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
    Measure(Options, Network, Box<Measurement>),
}

replies! {
    Measurement => Measured,
}

/// Where parties are started, and how they behave.
#[derive(Clone, Default)]
pub struct Placement {
    /// A host for each party in turn. With none, all run on this machine.
    pub hosts: Vec<Host>,
    /// The party that deviates, and where. Only a build with the feature `cheat` takes one.
    pub cheater: Option<(usize, String)>,
}

impl Placement {
    /// The hosts of so many `parties`, unless they cannot be placed so on this `network`.
    pub fn hosts(&self, parties: usize, network: &Network) -> Result<&[Host]> {
        let hosts = self.hosts.len();
        if (1..parties).contains(&hosts) {
            refuse!("--hosts: {parties} parties need as many hosts, and it names {hosts}");
        } else if hosts > 0 && *network != Network::default() {
            refuse!("--hosts: a network can be emulated only among parties on one machine");
        } else if self
            .cheater
            .as_ref()
            .is_some_and(|(party, _)| *party >= parties)
        {
            refuse!("--cheat: there are only {parties} parties");
        }
        Ok(&self.hosts[..hosts.min(parties)])
    }
}

/// Processes that have no folders, and only take measurements.
pub struct StartedParties {
    parties: Parties<Command>,
    spans_hosts: bool,
}

impl StartedParties {
    /// Starts and connects them.
    pub fn start(access: &Replicated, settings: &Settings, placement: &Placement) -> Result<Self> {
        let hosts = placement.hosts(access.parties(), &settings.network)?;
        let names = Parties::<Command>::names(access);
        let flags = |party| {
            let own = placement
                .cheater
                .iter()
                .filter(move |(cheater, _)| *cheater == party);
            own.map(|(_, place)| format!("--cheat={place}"))
        };
        let mut parties = if hosts.is_empty() {
            Parties::start(names, settings, |party| {
                flags(party).map(Into::into).collect()
            })?
        } else {
            let programs = &[Program::read(settings.program()?)?];
            let remote = Remote {
                programs,
                timeout: settings.timeout,
            };
            let arguments = |party| ["party".into()].into_iter().chain(flags(party)).collect();
            let mut started = remote.start(hosts, arguments)?.into_iter();
            let names = names
                .iter()
                .zip(hosts)
                .map(|(name, host)| format!("{name} on {host}"));
            Parties::adopt(names.collect(), settings, |_| {
                Ok(started.next().expect("each has a host"))
            })?
        };
        parties.connect(access, &parties.all())?;
        Ok(Self {
            parties,
            spans_hosts: !hosts.is_empty(),
        })
    }
}

impl Measurer for StartedParties {
    fn measure(
        &mut self,
        options: Options,
        network: &Network,
        measurement: &dyn Fn(usize) -> Measurement,
    ) -> Result<Vec<Measured>> {
        let all = self.parties.all();
        self.parties.send(&all, |party| {
            Command::Measure(options, network.clone(), measurement(party).into())
        });
        self.parties.collect::<Measurement>(&all)
    }

    fn spans_hosts(&self) -> bool {
        self.spans_hosts
    }
}

/// Makes this process one of [`StartedParties`]. It has an `address` if it has a host of its own, and deviates at the
/// place that `cheat` names.
pub fn serve_measurements(
    programs: &[Description],
    address: Option<&str>,
    cheat: Option<&str>,
) -> io::Result<()> {
    let open = || Ok((Listener::at(address)?, None));
    serve_pipes(
        open,
        |(listener, runner), command, progress| match command {
            Command::Listen(_) => listener
                .open(Identity::generate()?)
                .map(Answer::to::<Listen>),
            Command::Connect(connect) => {
                let runner = runner.insert(listener.start(&connect)?);
                runner.hosts = address.map_or(1, |_| runner.members().len());
                Ok(Answer::to::<Connect>(()))
            }
            Command::Measure(options, network, measurement) => {
                let Some(runner) = runner else {
                    refuse!("the party is not connected");
                };
                runner.emulate(&network)?;
                let run = |runner: &mut Runner| {
                    measurement.run(programs, runner, Context::new(options, progress))
                };
                let answer = match cheat.filter(|_| measurement.keygen.is_none()) {
                    Some(place) => deviating(runner, place, run),
                    None => run(runner),
                };
                // Any error ends the session, and the peers hear of it.
                answer.inspect_err(|_| runner.session.refuse())
            }
        },
    )
}

/// Does `run` with a deviation at `place`.
#[cfg(feature = "cheat")]
fn deviating(
    runner: &mut Runner,
    place: &str,
    run: impl Fn(&mut Runner) -> Result<Answer>,
) -> Result<Answer> {
    runner.session.cheat(place.into());
    // The client is to report an honest party's check, and not the cheater's own.
    let answer = run(runner).map_err(|error| match error.kind {
        crate::ErrorKind::CheckFailed => Error::new(crate::ErrorKind::PeerCheckFailed, error),
        _ => error,
    })?;
    if let Some(places) = runner.session.missed_cheat() {
        refuse!(
            "--cheat: it takes no step at {place:?}; it can deviate at {}",
            places.join(", ")
        );
    }
    Ok(answer)
}

#[cfg(not(feature = "cheat"))]
fn deviating(_: &mut Runner, _: &str, _: impl Fn(&mut Runner) -> Result<Answer>) -> Result<Answer> {
    refuse!("--cheat: this build has no feature `cheat`");
}
