//! The sharing for a dishonest majority.

use ed25519_dalek::{Signer, SigningKey};
use itertools::iproduct;
use quorate_algebra::{Access, Curve};
use quorate_engine::*;
use quorate_programs::lakey::Instance;
use quorate_testkit::{bytes, is_thorough, sample};

use crate::common::{self, ONE_HONEST, cases, threshold};

fn full_threshold(parties: usize) -> quorate_algebra::Replicated {
    threshold(parties, parties - 1)
}

#[test]
fn every_kind_of_step_with_either_conversion() {
    let runs = iproduct!(
        2..=4,
        [Conversion::EdaBits, Conversion::DaBits],
        [true, false]
    );
    for (parties, conversion, deep) in sample(runs, 5) {
        let options = Options {
            conversion: Some(conversion),
            sec: if deep { 40 } else { 128 },
            ..ONE_HONEST
        };
        cases::everything(deep, 2)
            .on(&full_threshold(parties), options)
            .assert_right();
    }
}

#[test]
fn chunks_private_values_and_mixed_lengths() {
    let access = full_threshold(2);
    let case = cases::everything(true, 5);
    let mut bench = case.on(&access, ONE_HONEST);
    bench.plan = common::plan(&case.graph, &access, ONE_HONEST, 2).unwrap();
    bench.assert_right();
    cases::private(3)
        .on(&full_threshold(3), ONE_HONEST)
        .assert_right();
    cases::uneven(&[2, 4, 0])
        .on(&access, ONE_HONEST)
        .assert_right();
}

#[test]
fn one_key_signs_as_a_single_signer_does_within_ten_rounds() {
    let seed = [9; 32];
    let message = b"one key".to_vec();
    let expected = SigningKey::from_bytes(&seed).sign(&message).to_bytes();
    let case = cases::signing("ed25519", &seed, &[], &[message]);
    for parties in 2..=if is_thorough() { 4 } else { 3 } {
        let access = full_threshold(parties);
        let bench = case.on(&access, ONE_HONEST);
        assert_eq!(bench.outputs()[0][0], expected);
        assert!(bench.plan.predict(1, &common::LOOPBACK).online.rounds <= 10);
    }
}

#[test]
fn outside_vectors_are_signed_byte_for_byte() {
    let access = full_threshold(2);
    for vector in sample(quorate_testkit::eddsa_vectors(), 40) {
        let case = cases::signing(
            &vector.scheme,
            &vector.secret,
            &vector.context,
            &[vector.message],
        );
        assert_eq!(
            case.on(&access, ONE_HONEST).outputs()[0][0],
            vector.signature
        );
    }
}

#[test]
fn a_message_too_long_for_one_garbling_is_garbled_block_by_block() {
    if !is_thorough() {
        return quorate_testkit::skip("QUORATE_THOROUGH is not set");
    }
    let case = cases::signing("ed25519", &[3; 32], &[], &[bytes(0, 8000)]);
    case.on(&full_threshold(2), ONE_HONEST).assert_right();
}

#[test]
fn derived_keys_are_the_same_and_sign() {
    let access = full_threshold(2);
    for instance in sample(Instance::ALL, 8) {
        cases::derivation(instance, 2)
            .on(&access, ONE_HONEST)
            .assert_right();
    }
    // The program verifies its own signature.
    assert_eq!(
        cases::ecdsa(Curve::P256)
            .on(&access, ONE_HONEST)
            .outputs()
            .len(),
        1
    );
}

#[test]
fn structures_that_replicated_sharing_cannot_serve_run_on_it() {
    let halves = "parties = ['a', 'b', 'c']\nunqualified = [['a', 'b'], ['c']]";
    let many = is_thorough().then(|| Access::threshold(11, 5).unwrap());
    for access in [
        Access::from_toml(halves).unwrap(),
        Access::threshold(4, 2).unwrap(),
    ]
    .into_iter()
    .chain(many)
    {
        let layout = ONE_HONEST.check(&access).unwrap();
        assert_eq!(layout.corrupt(), Some(access.parties() - 1));
        cases::masked_product()
            .on(&layout, ONE_HONEST)
            .assert_right();
    }
}

#[test]
fn what_needs_an_honest_majority_is_refused_with_the_way_out() {
    let access = Access::threshold(2, 1).unwrap();
    for (options, way_out) in [
        (common::QUICK, "--engine hss"),
        (
            Options {
                engine: "mrz".parse().ok(),
                ..ONE_HONEST
            },
            "--engine hss",
        ),
        (
            Options {
                sharing: Sharing::Shamir,
                ..ONE_HONEST
            },
            "leave --sharing out",
        ),
    ] {
        assert!(
            options
                .check(&access)
                .unwrap_err()
                .to_string()
                .contains(way_out)
        );
    }
}
