//! Runs a job: it prepares a working folder, and starts a companion for each player. On this machine the players share
//! that folder and a network namespace. On hosts of their own, each is sent a copy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_dsl::Workload;
use quorate_runtime::processes::{Group, WorkingFolder};
use quorate_runtime::{Host, Program, Remote, wire};

use crate::companion::{Assignment, Place, Ports};
use crate::cues::Cue;
use crate::emit::{FOLDERS, PROGRAM};
use crate::{
    About, Compiled, Error, Installation, Job, Outcome, Result, ScaleEngine, refuse, supply,
};

/// How long the others get to tell their side, once a companion has failed.
const GRACE: Duration = Duration::from_secs(3);

/// How to run a job.
pub struct Options<'a> {
    /// The committee.
    pub access: Replicated,
    /// The engine for circuits.
    pub engine: ScaleEngine,
    /// Whether scalars have Shamir's sharing, not a replicated one.
    pub shamir: bool,
    /// The requests.
    pub requests: usize,
    /// A folder from `emit`, whose tapes and circuits are run as they now are.
    pub emitted: Option<&'a Path>,
    /// The host of each player. With none, all run on this machine.
    pub hosts: &'a [Host],
    /// How long a player or a tool may be silent.
    pub timeout: Duration,
    /// The `quorate` binary, whose hidden command `companion` calls [`accompany`](crate::accompany).
    pub program: PathBuf,
}

/// Runs the `workload` of `job`, and gives what each companion saw. Each companion makes that workload again.
///
/// Request 0 only warms up a measurement, since a player reads a circuit's file when it is first called. The others are batches.
pub fn run(
    installation: &Installation,
    job: &Job,
    workload: &Workload,
    options: &Options,
) -> Result<(Compiled, Vec<Outcome>)> {
    workload.graph.check_parties(options.access.parties())?;
    let compiled = job.compile(workload)?;
    let distinct = if workload.same_inputs { 1 } else { job.batch };
    let private = (0..distinct)
        .flat_map(|number| workload.private_inputs(number))
        .collect_vec();

    let mut companions = start_companions(installation, options)?;
    let died = || Error::unavailable("the companion died");
    let mut outputs = companions
        .iter_mut()
        .filter_map(|companion| companion.0.stdout.take())
        .collect_vec();
    let greet = |(output, name)| {
        wire::read::<Result<Ports>>(output)
            .unwrap_or_else(|_| Err(died()))
            .within(name)
    };
    let ports: Vec<_> = outputs
        .iter_mut()
        .zip(options.access.names())
        .map(greet)
        .try_collect()?;
    let setup = Setup::new(installation, &compiled, &private, &ports, options)?;

    let (sender, results) = mpsc::channel();
    for (party, mut output) in outputs.into_iter().enumerate() {
        let sender = sender.clone();
        std::thread::spawn(move || {
            let result = wire::read(&mut output).unwrap_or_else(|_| Err(died()));
            sender.send((party, result)).is_ok()
        });
        // A companion that has died is named by its thread.
        let input = companions[party].0.stdin.as_mut().expect("it is piped");
        _ = input.write_all(&wire::frame(&(job, &setup.assignments[party])));
    }
    drop(sender);
    let outcomes = collect(&results, &options.access);
    drop(companions);
    Ok((compiled, outcomes?))
}

fn start_companions(installation: &Installation, options: &Options) -> Result<Vec<Group>> {
    if options.hosts.is_empty() {
        let start = |_| Group::spawn(Command::new(&options.program).arg("companion"));
        return Ok((0..options.access.parties()).map(start).try_collect()?);
    }
    let remote = Remote {
        programs: &[
            Program::read(&options.program)?,
            Program::read(&installation.player())?,
        ],
        timeout: options.timeout,
    };
    let started = remote.start(options.hosts, |_| vec!["companion".into()])?;
    Ok(started.into_iter().map(Group).collect())
}

/// A working folder that is ready for the players, and each companion's assignment.
pub struct Setup {
    pub assignments: Vec<Assignment>,
    _namespace: Option<Group>,
    _folder: WorkingFolder,
}

impl Setup {
    /// For the companions that have opened these `ports`.
    pub fn new(
        installation: &Installation,
        compiled: &Compiled,
        private: &[Vec<u8>],
        ports: &[Ports],
        options: &Options,
    ) -> Result<Self> {
        let supply = supply::flags(compiled, options.requests, ports.len())?;
        let addresses = ports
            .iter()
            .map(|ports| ports.own.address.ip())
            .collect_vec();
        if let Some(address) = addresses.iter().find(|address| address.is_ipv6()) {
            refuse!(
                "--hosts: SCALE-MAMBA takes only IPv4, and one host is at {address}; give it as HOST=ADDRESS"
            );
        }
        let folder = WorkingFolder::new()?;
        match options.emitted {
            Some(emitted) => files(emitted)?
                .iter()
                .try_for_each(|(name, contents)| folder.write(name, contents))?,
            None => compiled.write(folder.path(), options.engine, options.requests)?,
        }
        installation.prepare(&folder, compiled, &addresses, options)?;
        let namespace = options
            .hosts
            .is_empty()
            .then(|| Group::namespace("SCALE-MAMBA's players"))
            .transpose()?;

        let typists = compiled.request.cues.iter().filter_map(|cue| match *cue {
            Cue::Private { player, .. } => Some(player),
            _ => None,
        });
        let assignment = |me: usize| {
            let place = match &namespace {
                Some(namespace) => Place::Here {
                    folder: folder.path().into(),
                    player: [namespace.entrance(), vec![installation.player().into()]].concat(),
                },
                None => Place::Away {
                    files: files_of(me, folder.path())?,
                    player: Program::read(&installation.player())?.name,
                },
            };
            let inputs = private.iter().zip(typists.clone().cycle());
            let own = |(input, typist): (&Vec<u8>, _)| {
                if typist == me {
                    input.clone()
                } else {
                    Vec::new()
                }
            };
            let player_ports = ports.iter().map(|ports| ports.player).join(",");
            Ok(Assignment {
                place,
                requests: options.requests,
                private: inputs.map(own).collect(),
                me,
                peers: ports.iter().map(|ports| ports.own.clone()).collect(),
                flags: [
                    &supply[..],
                    &["-pns".into(), player_ports, me.to_string(), PROGRAM.into()],
                ]
                .concat(),
                timeout: options.timeout,
            })
        };
        Ok(Self {
            assignments: (0..ports.len()).map(assignment).collect::<Result<_>>()?,
            _namespace: namespace,
            _folder: folder,
        })
    }
}

/// The relative path and the contents of each file in the subfolders that a player reads.
fn files(folder: &Path) -> Result<Vec<(OsString, Vec<u8>)>> {
    let mut files = Vec::new();
    for subfolder in FOLDERS {
        let path = folder.join(subfolder);
        // An empty folder, as those of an emitted program may be, is lost in many a copy.
        if !path.exists() {
            continue;
        }
        for entry in fs::read_dir(&path).about(&path)? {
            let entry = entry?;
            let name = Path::new(subfolder).join(entry.file_name());
            files.push((name.into(), fs::read(entry.path()).about(entry.path())?));
        }
    }
    Ok(files)
}

/// Those that `player` needs. They hold no other player's key.
fn files_of(player: usize, folder: &Path) -> Result<Vec<(OsString, Vec<u8>)>> {
    let mut files = files(folder)?;
    files.retain(|(name, _)| {
        let ending = Path::new(name).extension().unwrap_or_default();
        ending != "asm"
            && (ending != "key" || name.to_string_lossy().ends_with(&format!("-{player}.key")))
    });
    Ok(files)
}

/// Every outcome; or a failed check; or else the first failure, which explains those that follow from it.
fn collect(
    results: &mpsc::Receiver<(usize, Result<Outcome>)>,
    access: &Replicated,
) -> Result<Vec<Outcome>> {
    let mut outcomes = BTreeMap::new();
    let mut errors = Vec::new();
    while let Some((party, result)) = if errors.is_empty() {
        results.recv().ok()
    } else {
        results.recv_timeout(GRACE).ok()
    } {
        match result {
            Ok(outcome) => _ = outcomes.insert(party, outcome),
            Err(error) => errors.push((party, error)),
        }
    }
    match errors
        .into_iter()
        .min_by_key(|(_, error)| !error.is_failed_check())
    {
        Some((party, error)) => Err(error.within(&access.names()[party])),
        None => Ok(outcomes.into_values().collect()),
    }
}
