//! The companions' checks, against one companion that is told wrong numbers by its player, or that wants another request.
//! To the honest ones, that is a party which sends them whatever it likes.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use num_bigint::BigInt;
use quorate_circuits::Goal;
use quorate_programs::eddsa::{self, Scheme};

use super::interpreter::Interpreter;
use super::{real_setup, signing};
use crate::companion::{Companion, Place};
use crate::player::{Player, Process};
use crate::{Compiled, Outcome, Result, ScaleEngine, compile};

const TIMEOUT: Duration = Duration::from_secs(600);
/// Shamir's sharing among three. Every interpreter gives the secret itself, as a constant polynomial would.
const SHARING: &str = "7 0 0 0  3 2  1 2  1 3  1 4  3  1 1 1";
const MESSAGE: &[u8] = b"pay 10";
/// The outputs of the players that come before those of the first request: a checkpoint, the public key, four words of the
/// check value and a checkpoint. Then come a checkpoint, the commitment, a checkpoint, the response and a checkpoint.
const SETUP: usize = 7;
const COMMITMENT: usize = SETUP + 1;
const RESPONSE: usize = SETUP + 3;

/// A player that adds one to the last number of an output.
struct Liar<P> {
    player: P,
    /// The outputs that are still to come before that one.
    wait: Option<usize>,
}

impl<P: Player> Player for Liar<P> {
    fn give(&mut self, numbers: &[i128]) {
        self.player.give(numbers);
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        let mut numbers = self.player.take()?;
        *numbers.last_mut().unwrap() += u8::from(self.wait == Some(0));
        self.wait = self.wait.and_then(|wait| wait.checked_sub(1));
        Ok(numbers)
    }
}

fn scheme() -> Scheme {
    "ed25519".parse().unwrap()
}

fn compiled() -> Compiled {
    compile(&signing(scheme(), &[], MESSAGE), Goal::Size, true).unwrap()
}

fn fields(message: &[u8]) -> impl Fn(&[Vec<u8>], usize) -> Vec<Vec<u8>> {
    |setup, _| vec![setup[0].clone(), Vec::new(), message.into()]
}

/// What three companions find of one request, of which each has its own lie and its own message.
fn trial(
    compiled: &Compiled,
    folder: &Path,
    lies: [Option<usize>; 3],
    messages: [&[u8]; 3],
) -> Vec<Result<Outcome>> {
    quorate_net::on_loopback(3, TIMEOUT, |mesh| {
        let me = mesh.me();
        let player = Liar {
            player: Interpreter::load(folder, compiled.curve),
            wait: lies[me],
        };
        Companion::new(player, mesh, compiled.curve, SHARING)?.follow(
            compiled,
            1,
            &fields(messages[me]),
            &[],
        )
    })
}

#[track_caller]
fn assert_stopped(outcome: &Result<Outcome>, cause: &str) {
    let error = outcome.as_ref().err().expect("the companion stops");
    assert!(
        error.is_failed_check() && error.to_string().contains(cause),
        "{error}"
    );
}

#[test]
fn each_check_of_the_companions_stops_its_cheater() {
    let compiled = compiled();
    let folder = tempfile::tempdir().unwrap();
    compiled
        .write(folder.path(), ScaleEngine::Garbled, 1)
        .unwrap();
    let trial = |lies, messages| trial(&compiled, folder.path(), lies, messages);

    let honest = trial([None; 3], [MESSAGE; 3]).remove(0).unwrap();
    assert_eq!(
        honest.requests[0].outputs,
        [eddsa::sign_in_clear(
            scheme(),
            &honest.secrets,
            &[],
            MESSAGE
        )]
    );

    for (cheater, (lie, cause)) in (0..3).zip([
        (1, "fit no sharing"),
        (2, "different public values"),
        (COMMITMENT, "fit no sharing"),
    ]) {
        let lies = [0, 1, 2].map(|party| (party == cheater).then_some(lie));
        trial(lies, [MESSAGE; 3])
            .iter()
            .for_each(|outcome| assert_stopped(outcome, cause));
    }
    // Two challenges for one nonce would give the key away.
    for outcome in trial([None; 3], [MESSAGE, b"pay 99", MESSAGE]) {
        assert_stopped(&outcome, "different public values");
    }
    // A fault that reaches every player alike passes every comparison.
    for outcome in trial([Some(RESPONSE); 3], [MESSAGE; 3]) {
        assert_stopped(&outcome, "verification");
    }
}

#[test]
fn a_wrong_share_of_the_commitment_is_caught_among_real_players() {
    let compiled = compiled();
    let Some((setup, listeners)) = real_setup(&compiled, ScaleEngine::Garbled, &[]) else {
        return;
    };
    let run = |me: usize| {
        let assignment = &setup.assignments[me];
        let Place::Here { folder, player } = &assignment.place else {
            unreachable!()
        };
        let folder = Path::new(folder);
        let command = player
            .iter()
            .cloned()
            .chain(assignment.flags.iter().map_into())
            .collect_vec();
        let mesh = listeners[me].connect(me, &assignment.peers, TIMEOUT)?;
        let player = Liar {
            player: Process::start(&command, folder, me, TIMEOUT)?,
            wait: (me == 1).then_some(COMMITMENT),
        };
        let sharing = std::fs::read_to_string(folder.join("Data/SharingData.txt"))?;
        Companion::new(player, mesh, compiled.curve, &sharing)?.follow(
            &compiled,
            2,
            &fields(MESSAGE),
            &[],
        )
    };
    std::thread::scope(|scope| {
        for companion in [0, 1, 2].map(|me| scope.spawn(move || run(me))) {
            assert_stopped(&companion.join().unwrap(), "fit no sharing");
        }
    });
}
