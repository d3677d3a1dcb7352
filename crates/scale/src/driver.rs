//! Runs a script on this machine: a working folder, a network namespace, and a companion for each player.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_circuits::Goal;
use quorate_dsl::{Arguments, Workload};
use quorate_net::{Identity, Peer};
use quorate_runtime::wire;

use crate::companion::Assignment;
use crate::emit::PROGRAM;
use crate::processes::{Group, ToolRunner};
use crate::{Compiled, Error, Installation, Outcome, Result, ScaleEngine, compile};

/// How long the others get to tell their side, once a companion has failed.
const GRACE: Duration = Duration::from_secs(3);
/// The player makes daBits in lots of this many, and spends bits and triples on them.
const DABIT_LOT: usize = 8192;

/// How to run a script.
pub struct Options {
    /// The committee.
    pub access: Replicated,
    /// The engine for circuits.
    pub engine: ScaleEngine,
    /// Whether scalars have Shamir's sharing, not a replicated one.
    pub shamir: bool,
    /// The form of the circuits.
    pub goal: Goal,
    /// The requests.
    pub requests: usize,
    /// How long a player or a tool may be silent.
    pub timeout: Duration,
    /// The `quorate` binary, whose hidden command `companion` calls [`accompany`](crate::accompany).
    pub program: PathBuf,
}

/// Runs `workload` on a throwaway key, and gives what each companion saw. Each companion makes it again from `arguments`.
///
/// Request 0 only warms up, since a player reads a circuit's file when it is first called. The others are batches of
/// the size `batch`.
pub fn run(
    installation: &Installation,
    arguments: &Arguments,
    workload: &Workload,
    batch: usize,
    options: &Options,
) -> Result<(Compiled, Vec<Outcome>)> {
    let compiled = compile(&workload.into(), options.goal, true)?;
    let distinct = if workload.same_inputs { 1 } else { batch };
    let private = (0..distinct)
        .flat_map(|number| workload.private_inputs(number))
        .collect_vec();
    let working = WorkingFolder::prepare(installation, &compiled, &private, options)?;
    let (sender, results) = mpsc::channel();
    let mut companions = Vec::new();
    for (party, assignment) in working.assignments.iter().enumerate() {
        let mut companion = Group::spawn(Command::new(&options.program).arg("companion"))?;
        let sender = sender.clone();
        let mut output = companion.0.stdout.take().expect("it is piped");
        std::thread::spawn(move || {
            let result = wire::read(&mut output)
                .unwrap_or_else(|_| Err(Error::unavailable("the companion died")));
            sender.send((party, result)).is_ok()
        });
        let message = wire::frame(&(arguments, batch, options.goal, assignment));
        if let Some(input) = &mut companion.0.stdin {
            input.write_all(&message)?;
        }
        companions.push(companion);
    }
    drop(sender);
    Ok((compiled, collect(&results, &options.access)?))
}

/// A working folder that is ready for the players, and each companion's assignment.
pub struct WorkingFolder {
    pub assignments: Vec<Assignment>,
    _namespace: Group,
    _folder: tempfile::TempDir,
    _janitor: Group,
}

impl WorkingFolder {
    pub fn prepare(
        installation: &Installation,
        compiled: &Compiled,
        private: &[Vec<u8>],
        options: &Options,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("quorate-scale-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let janitor = Group::janitor(folder.path())?;
        let tapes = compiled.write(folder.path(), options.engine, options.requests)?;
        installation.prepare(
            &ToolRunner {
                folder: folder.path(),
                group: janitor.0.id(),
                timeout: options.timeout,
            },
            compiled.curve,
            options,
            &tapes,
        )?;

        let parties = options.access.parties();
        let namespace = Group::namespace().ok_or_else(|| {
            Error::input(
                "SCALE-MAMBA's players listen on every interface, and no network namespace could be made for them; \
                 install unshare, nsenter and ip, and allow user namespaces",
            )
        })?;
        let listeners: Vec<_> = (0..2 * parties)
            .map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .try_collect()?;
        let addresses: Vec<_> = listeners
            .into_iter()
            .map(|listener| listener.local_addr())
            .try_collect()?;
        let identities: Vec<_> = (0..parties)
            .map(|_| Identity::generate())
            .try_collect()
            .map_err(Error::input)?;
        let peers = identities
            .iter()
            .zip(&addresses)
            .map(|(identity, &address)| Peer {
                address,
                certificate: identity.certificate.clone(),
            })
            .collect_vec();
        let ports = addresses[parties..]
            .iter()
            .map(|address| address.port())
            .join(",");
        let supply = supply(compiled, options.requests);
        let assignments = identities.iter().enumerate().map(|(me, identity)| {
            let mut player = namespace.entrance();
            player.push(installation.player().into());
            player.extend(
                [
                    "-pns",
                    &ports,
                    "-min",
                    &supply,
                    "-max",
                    &supply,
                    &me.to_string(),
                    PROGRAM,
                ]
                .map(OsString::from),
            );
            Assignment {
                folder: folder.path().into(),
                requests: options.requests,
                private: if me == 0 { private.into() } else { Vec::new() },
                me,
                key: identity.key.to_string(),
                peers: peers.clone(),
                player,
                timeout: options.timeout,
            }
        });
        Ok(Self {
            assignments: assignments.collect(),
            _namespace: namespace,
            _folder: folder,
            _janitor: janitor,
        })
    }
}

/// The triples, squares and bits to make before the program starts, after which the players make no
/// more. Otherwise their preprocessing would take the cores from the timed part.
fn supply(compiled: &Compiled, requests: usize) -> String {
    let total = |count: fn(&compile::Needs) -> usize| {
        count(&compiled.setup.needs) + requests * count(&compiled.request.needs)
    };
    let lots = total(|needs| needs.dabits).div_ceil(DABIT_LOT);
    let spent = 2 * DABIT_LOT * lots + 1000;
    format!(
        "{},1000,{}",
        total(|needs| needs.triples) + spent,
        total(|needs| needs.bits) + spent
    )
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
