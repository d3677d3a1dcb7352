//! Some components have one holder who is present, and it shifts them: before it reshares, or as it enters them in a bare quorum.
//! The parties must notice, and nothing that they open may depend on the key.

use std::iter::zip;

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use quorate_dsl::{Graph, clear};
use quorate_programs::eddsa::{self, KeyType};
use quorate_programs::lakey::{self, Instance};
use quorate_testkit::bytes;

use super::lifetime::hand_over;
use super::{Case, ONE_HONEST, QUICK, cases, engines, threshold};
use crate::sharing::stored::add;
use crate::{Options, Output, Resharing, Share};

const NO_FIELDS: &[&[u8]] = &[];

/// What the new committee does with one resharing.
struct Confirmation {
    confirmed: bool,
    /// The values that it opened, apart from points.
    opened: Vec<Vec<u8>>,
}

/// Parties 1 and 2 of (3,1) reshare `case`'s secrets, or under [`ONE_HONEST`] sign alone. Party 1 adds `shifts` to the component that only it has.
fn reshare_shifted(case: &Case, shifts: &[Vec<u8>], options: Options) -> Confirmation {
    let access = threshold(3, 1);
    let Graph {
        curve,
        secrets: kinds,
        ..
    } = &case.graph;
    let lone = access
        .held_by(0)
        .iter()
        .position(|component| !access.held_by(1).contains(component))
        .unwrap();
    let deal = |(&kind, secret, shift): (&Kind, &Vec<u8>, &Vec<u8>)| {
        let mut shares = Share::deal(&access, *curve, kind, secret).unwrap();
        shares[0].components[lone] = add(*curve, kind, &shares[0].components[lone], shift, false);
        shares
    };
    let dealt = itertools::izip!(kinds, &case.secrets, shifts)
        .map(deal)
        .collect_vec();
    let resharing = Resharing {
        old: &access,
        givers: &[0, 1],
        new: &access,
        curve: *curve,
        kinds,
    };

    let pair = access.quorum(&[0, 1]).unwrap();
    let is_bare = options == ONE_HONEST;
    let mut bench = case.on(if is_bare { &pair.access } else { &access }, options);
    let given = if is_bare {
        let fold = |party: usize| {
            zip(&dealt, kinds)
                .map(|(shares, &kind)| shares[party].folded(&access, &pair, party, *curve, kind))
                .collect()
        };
        vec![fold(0), fold(1)]
    } else {
        hand_over(resharing, &dealt, None)
            .into_iter()
            .map(Result::unwrap)
            .collect()
    };
    zip(&mut bench.jobs, given).for_each(|(job, shares)| job.1 = shares);
    let outcome = bench.run(&[], None).swap_remove(1);
    let outputs = outcome.result.unwrap().concat();
    let [Output::Public(bit)] = &outputs[..] else {
        panic!("there is one public output")
    };
    Confirmation {
        confirmed: bit == &[1],
        opened: outcome
            .learned
            .into_iter()
            .map(|(_, value)| value)
            .collect(),
    }
}

/// A function of the key and the shift alone would be opened alike in two runs, while masked values and coins are
/// fresh. So whatever two runs have in common must be a constant: a bit, or a check's zero.
fn assert_caught_in_silence(case: &Case, shifts: &[Vec<u8>], options: Options) {
    let [first, second] = [(); 2].map(|()| reshare_shifted(case, shifts, options));
    assert!(!first.confirmed && !second.confirmed);
    // Three-party garbling opens no coin and no check value beside the verdict.
    let is_three_party = options.engine == Some(crate::Engine::of("mrz"));
    assert!(first.opened.len() > if is_three_party { 0 } else { 2 });
    for (value, _) in first
        .opened
        .iter()
        .zip_eq(&second.opened)
        .filter(|(a, b)| a == b)
    {
        // Short masked values meet by chance, and are too short to hold a check value.
        assert!(
            value.len() < 8 || BigUint::from_bytes_le(value) == 0u8.into(),
            "{value:?} depends on the key"
        );
    }
}

/// No shift, and then a shift by one of each secret in turn.
fn assert_only_the_same_key_passes(case: &Case, options: Options) {
    let none = case
        .secrets
        .iter()
        .map(|secret| vec![0; secret.len()])
        .collect_vec();
    assert!(reshare_shifted(case, &none, options).confirmed);
    for secret in [0, none.len() - 1].into_iter().dedup() {
        let mut shifts = none.clone();
        shifts[secret][0] = 1;
        assert_caught_in_silence(case, &shifts, options);
    }
}

fn signing_key(key_type: KeyType) -> Case {
    let seed = bytes("seed", key_type.seed_len());
    let mut public = clear::run(&eddsa::keygen(key_type, true), &[seed], NO_FIELDS).unwrap();
    let secrets = public.split_off(2);
    Case {
        graph: eddsa::confirm(key_type),
        secrets,
        requests: vec![public],
        randomized: false,
    }
}

#[test]
fn a_shifted_signing_key_is_caught_and_shows_nothing() {
    for key_type in [
        KeyType::Ed25519,
        KeyType::Ed448,
        KeyType::RescueEd25519,
        KeyType::RescueEd448,
    ] {
        assert_only_the_same_key_passes(&signing_key(key_type), QUICK);
    }
    engines()
        .skip(1)
        .chain([ONE_HONEST])
        .for_each(|options| assert_only_the_same_key_passes(&signing_key(KeyType::Ed448), options));
}

#[test]
fn a_shifted_master_key_is_caught_and_shows_nothing() {
    for instance in [Instance::REG12, Instance::REG32_1280] {
        let secrets = cases::master_key(instance, cases::random_entry);
        let digest = clear::run(&lakey::digest(instance), &secrets, NO_FIELDS).unwrap();
        let case = Case {
            graph: lakey::confirm(instance),
            secrets,
            requests: vec![digest],
            randomized: false,
        };
        assert!(
            case.graph
                .nodes
                .iter()
                .all(|node| !matches!(node.op, quorate_dsl::graph::Op::RevealPoint))
        );
        assert_only_the_same_key_passes(&case, QUICK);
        if quorate_testkit::is_thorough() {
            assert_only_the_same_key_passes(&case, ONE_HONEST);
        }
    }
}

/// The shift is a message's encoding and the difference of the tags, which makes the check value that message's nonce.
#[test]
fn the_shift_that_turns_a_rescue_check_value_into_a_nonce_does_not_open_it() {
    let key_type = KeyType::RescueEd25519;
    let curve = Curve::Ed25519;
    let mut case = signing_key(key_type);
    let signature = eddsa::sign_in_clear(key_type.pure_scheme(), &case.secrets, &[], b"old");
    let mut shifts = vec![vec![0; 32]; 6];
    shifts[0][..5].copy_from_slice(b"\0old\x01");
    shifts[5] = (curve.order() - 2u8).to_bytes_le();

    let is_nonce = |scalar: &[u8]| curve.generator_times(scalar).unwrap() == signature[..32];
    for options in [QUICK, ONE_HONEST] {
        let opened = reshare_shifted(&case, &shifts, options).opened;
        assert!(
            !opened
                .iter()
                .flat_map(|value| value.chunks(32))
                .any(is_nonce)
        );
        assert_caught_in_silence(&case, &shifts, options);
    }

    // The shift is the right one: the shifted key has the nonce as its check value.
    let shifted = |(secret, shift): (&Vec<u8>, &Vec<u8>)| {
        add(curve, Kind::Scalars(1), secret, shift, false).to_vec()
    };
    let challenge = sha2::Digest::finalize(sha2::Digest::chain_update(
        sha2::Sha512::default(),
        [&signature[..32], &case.requests[0][0], b"old"].concat(),
    ));
    let number = BigUint::from_bytes_le;
    let product = number(&challenge) * number(&case.secrets[0]) % curve.order();
    let nonce =
        ((number(&signature[32..]) + curve.order() - product) % curve.order()).to_bytes_le();
    assert!(is_nonce(&nonce));
    case.secrets = case.secrets.iter().zip(&shifts).map(shifted).collect();
    let public_key = curve.generator_times(&case.secrets[0]).unwrap();
    assert_eq!(
        clear::run(&case.graph, &case.secrets, &[public_key, nonce]).unwrap(),
        [[1]]
    );
}

#[test]
fn a_key_that_is_kept_cannot_be_entered_again_with_a_shift() {
    let case = cases::masked_product();
    let access = threshold(2, 1);
    let bench = case.on(&access, ONE_HONEST);
    let points = quorate_net::on_loopback(2, super::TIMEOUT, |mesh| {
        let (label, secrets, requests) = &bench.jobs[mesh.me()];
        let mut shifted = secrets.clone();
        shifted[1].components[0][0] ^= mesh.me() as u8;
        let mut session = crate::Session::start(mesh, &access).unwrap();
        assert!(session.keep_key([1; 32]) && !session.keep_key([1; 32]));
        [(secrets, 1), (&shifted, 1), (&shifted, 2)].map(|(secrets, name)| {
            let job = crate::Job {
                label,
                key: Some([name; 32]),
                secrets,
                requests,
            };
            let outputs = session.run(&bench.plan, job, &|_| ()).unwrap();
            matches!(&outputs[0][0], Output::Public(point) if *point == bench.expected[0][0])
        })
    });
    assert_eq!(points[0], [true, true, false]);
}

/// The honest party's nonce is fixed by its message, so a second challenge would give the key away.
#[test]
fn a_member_of_a_pair_with_another_mask_point_or_message_gets_no_response() {
    use super::{Act, Twist, any_event};
    use crate::sharing::additive::acts::INTEGERS;

    let case = cases::signature("ed448ph");
    let access = threshold(2, 1);
    let mut bench = case.on(&access, ONE_HONEST);
    let mut runs = Vec::from(
        [(INTEGERS, "mask check"), (Act::OPENED, "commitment")]
            .map(|(act, span)| bench.deviate(act, span, 1, Twist::ONE_ERROR)),
    );
    bench.jobs[1].2[0][2][0] ^= 1;
    runs.push(bench.run(&[], None));
    for outcomes in runs {
        assert!(
            outcomes[0].result.is_err() && !any_event(&outcomes, |event| event.span == "response")
        );
    }
}
