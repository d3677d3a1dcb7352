//! Runs a script on this machine: a working folder, a network namespace, and a companion for each player.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Access;
use quorate_circuits::Goal;
use quorate_net::{Identity, Peer};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::companion::Orders;
use crate::emit::PROGRAM;
use crate::processes::{Group, Workshop};
use crate::{BinaryEngine, Compiled, Error, Installation, Outcome, Result, Script, compile};

/// How long the others get to tell their side, once a companion has failed.
const GRACE: Duration = Duration::from_secs(3);
/// The player makes daBits in lots of this many, and spends bits and triples on them.
const DABIT_LOT: usize = 8192;

/// A description from which each companion, in its own process, makes the same graphs and requests.
pub trait Recipe: Serialize + DeserializeOwned + Sync {
    /// The graphs.
    fn script(&self) -> Result<Script>;
    /// The fields of the request with this number, given the public outputs of the set-up.
    fn request(&self, setup: &[Vec<u8>], number: usize) -> Vec<Vec<u8>>;
}

/// How to run a script.
pub struct Options {
    /// The committee.
    pub access: Access,
    /// The engine for circuits.
    pub engine: BinaryEngine,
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

/// Runs `recipe` on a throwaway key, with `private` as player 0's secret inputs, and gives what each
/// companion saw.
pub fn run<R: Recipe>(
    installation: &Installation,
    recipe: &R,
    private: &[Vec<u8>],
    options: &Options,
) -> Result<(Compiled, Vec<Outcome>)> {
    let compiled = compile(&recipe.script()?, options.goal, true)?;
    let site = Site::prepare(installation, &compiled, private, options)?;
    let (sender, results) = mpsc::channel();
    let mut companions = Vec::new();
    for orders in &site.orders {
        let mut companion = Group::spawn(Command::new(&options.program).arg("companion"))?;
        let (me, sender, output) =
            (orders.me, sender.clone(), companion.0.stdout.take().expect("it is piped"));
        std::thread::spawn(move || {
            let result = BufReader::new(output)
                .lines()
                .next()
                .and_then(|line| serde_json::from_str::<Result<Outcome>>(&line.ok()?).ok());
            sender.send((me, result.unwrap_or_else(|| Err(Error::Lost("the companion died".into()))))).is_ok()
        });
        let message =
            serde_json::to_string(&(recipe, options.goal, orders)).map_err(std::io::Error::other)?;
        companion.0.stdin.iter_mut().try_for_each(|input| writeln!(input, "{message}"))?;
        companions.push(companion);
    }
    drop(sender);
    Ok((compiled, collect(&results, &options.access)?))
}

/// A working folder that is ready for the players, and each companion's orders.
pub(crate) struct Site {
    pub orders: Vec<Orders>,
    _namespace: Group,
    _folder: tempfile::TempDir,
    _janitor: Group,
}

impl Site {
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
            &Workshop { folder: folder.path(), group: janitor.0.id(), timeout: options.timeout },
            compiled.curve,
            options,
            &tapes,
        )?;

        let parties = options.access.parties();
        let namespace = Group::namespace().ok_or_else(|| {
            let cause = "SCALE-MAMBA's players listen on every interface, and no network namespace could be made for them";
            Error::Unusable(format!("{cause}; install unshare, nsenter and ip, and allow user namespaces"))
        })?;
        let listeners: Vec<_> =
            (0..2 * parties).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).try_collect()?;
        let addresses: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr()).try_collect()?;
        let identities: Vec<_> = (0..parties)
            .map(|_| Identity::generate())
            .try_collect()
            .map_err(|error| Error::Unusable(error.to_string()))?;
        let peers = identities
            .iter()
            .zip(&addresses)
            .map(|(identity, &address)| Peer { address, certificate: identity.certificate.clone() })
            .collect_vec();
        let (ports, supply) = (
            addresses[parties..].iter().map(|address| address.port()).join(","),
            supply(compiled, options.requests),
        );
        let orders = |(me, identity): (usize, &Identity)| {
            let mut player = namespace.entrance();
            player.push(installation.player().into());
            player.extend(
                ["-pns", &ports, "-min", &supply, "-max", &supply, &me.to_string(), PROGRAM]
                    .map(OsString::from),
            );
            Orders {
                folder: folder.path().into(),
                requests: options.requests,
                private: if me == 0 { private.into() } else { Vec::new() },
                me,
                key: identity.key.to_string(),
                peers: peers.clone(),
                player,
                timeout: options.timeout,
            }
        };
        Ok(Self {
            orders: identities.iter().enumerate().map(orders).collect(),
            _namespace: namespace,
            _folder: folder,
            _janitor: janitor,
        })
    }
}

/// The triples, squares and bits to make before the program starts, after which the players make no
/// more. Otherwise their preprocessing would take the cores from the timed part.
fn supply(compiled: &Compiled, requests: usize) -> String {
    let total = |count: fn(&crate::compile::Needs) -> usize| {
        count(&compiled.setup.needs) + requests * count(&compiled.request.needs)
    };
    let lots = total(|needs| needs.dabits).div_ceil(DABIT_LOT);
    let spent = 2 * DABIT_LOT * lots + 1000;
    format!("{},1000,{}", total(|needs| needs.triples) + spent, total(|needs| needs.bits) + spent)
}

/// Every outcome; or a failed check; or else the first failure, which explains those that follow from it.
fn collect(results: &mpsc::Receiver<(usize, Result<Outcome>)>, access: &Access) -> Result<Vec<Outcome>> {
    let (mut outcomes, mut errors) = (Vec::new(), Vec::new());
    while let Some((party, result)) =
        if errors.is_empty() { results.recv().ok() } else { results.recv_timeout(GRACE).ok() }
    {
        match result {
            Ok(outcome) => outcomes.push((party, outcome)),
            Err(error) => errors.push((party, error)),
        }
    }
    match errors.into_iter().min_by_key(|(_, error)| !matches!(error, Error::Check(_))) {
        Some((party, Error::Lost(cause))) => Err(Error::Lost(format!("{}: {cause}", access.names()[party]))),
        Some((_, error)) => Err(error),
        None => {
            Ok(outcomes.into_iter().sorted_by_key(|&(party, _)| party).map(|(_, outcome)| outcome).collect())
        }
    }
}
