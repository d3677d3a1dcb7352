//! The set-up with honest parties, and with a cheater who keeps its own view in step.

use std::cell::RefCell;

use quorate_algebra::{Point, Secp256k1};
use quorate_net::{Notice, on_loopback};

use super::*;
use crate::random_scalar;
use crate::tests::{PATIENT, assert_correlated, toy};

const CHEATER: usize = 1;
/// It is no power of two, so the trees have four leaves past the end.
const DEGREE: usize = 12;

thread_local! {
    static PLACE: RefCell<String> = RefCell::default();
}

/// Deviates, if this is the cheater's place.
pub fn at(place: &str, deviate: impl FnOnce()) {
    if PLACE.with_borrow(|chosen| chosen == place) {
        deviate();
    }
}

/// Each party's seed or error, in a refill of a fresh key. The cheater deviates at `place`, and may `change` its secrets.
fn attempt(parties: usize, place: &str, change: impl Fn(&mut Own) + Sync) -> Vec<Result<Seed>> {
    let parameters = toy(parties, DEGREE);
    let shares = Zeroizing::new((0..parties).map(|_| random_scalar()).collect_vec());
    let key =
        Secp256k1::generator_times(shares.iter().fold(Scalar::ZERO, |sum, share| sum + share))
            .encode();
    let order = Order {
        parameters,
        certificates: &vec![String::new(); parties],
        public_key: Some(&key),
    };
    on_loopback(parties, PATIENT, |mesh| {
        let mut own = Own::draw(parameters, shares[mesh.me()]);
        if mesh.me() == CHEATER {
            PLACE.set(place.into());
            change(&mut own);
        }
        let everyone = BlackBox::new(mesh, SEC, 1);
        match make(&everyone, &order, own, &Identity::generate()?, &|_| ()) {
            Ok((_, seed)) => Seed::decode(&seed),
            Err(error) => {
                everyone.abort(Notice::CheckFailed);
                Err(error)
            }
        }
    })
}

#[track_caller]
fn assert_right(results: Vec<Result<Seed>>) {
    assert_correlated(&results.into_iter().map(Result::unwrap).collect_vec());
}

/// Nobody has a seed. Each pair checks for itself, so a third party may only hear that a check has failed.
#[track_caller]
fn assert_caught(results: Vec<Result<Seed>>, cause: &str) {
    let errors = results
        .into_iter()
        .map(|result| result.err().expect("an abort"))
        .collect_vec();
    assert!(
        errors.iter().all(Error::is_failed_check)
            && errors.iter().any(|error| error.to_string().contains(cause)),
        "{errors:?}"
    );
}

#[test]
fn honest_parties_get_seeds_of_right_tuples() {
    for parties in 2..=4 {
        assert_right(attempt(parties, "", |_| ()));
    }
}

/// In a pruned tree no leaf would differ, and the inverse of the honest party's share of the key would be opened.
#[test]
fn a_position_past_the_end_is_that_position_modulo_the_degree() {
    for exponent in [DEGREE - 1, DEGREE, 15] {
        assert_right(attempt(2, "", |own| {
            own.noise.iter_mut().for_each(|noise| noise[0].0 = exponent)
        }));
    }
}

#[test]
fn a_payload_without_an_inverse_is_caught() {
    assert_caught(
        attempt(2, "", |own| own.noise[0][0].1 = Scalar::ZERO),
        "no payload",
    );
    assert_caught(
        attempt(2, "", |own| *own.mac_key = Scalar::ZERO),
        "no payload",
    );
}

#[test]
fn another_share_of_the_key_is_caught() {
    for parties in [2, 3] {
        assert_caught(
            attempt(parties, "", |own| *own.key_share += Scalar::ONE),
            "do not add up to the key",
        );
        assert_caught(
            attempt(parties, "inverse", |_| ()),
            "another share of the key",
        );
    }
}

#[test]
fn wrong_sums_of_any_level_and_wrong_leaves_are_caught() {
    let levels = (0..dpf::depth(DEGREE)).map(|level| format!("sums {level}"));
    for place in levels.chain(["controls 0", "leaves", "weighted leaves"].map(String::from)) {
        assert_caught(attempt(2, &place, |_| ()), "more than one leaf");
    }
    assert_caught(attempt(3, "sums 1", |_| ()), "more than one leaf");
}

/// The first tree is at a term of the honest party. An error in one side's sum is a guess that the way goes on there.
#[test]
fn a_guess_at_a_position_is_caught_if_it_is_wrong_and_changes_nothing_if_it_is_right() {
    let passes = || {
        let results = attempt(2, "left sum 3", |_| ());
        let passes = results[0].is_ok();
        if passes {
            assert_right(results)
        } else {
            assert_caught(results, "more than one leaf")
        }
        passes
    };
    let first = passes();
    assert!((0..40).any(|_| passes() != first));
}
