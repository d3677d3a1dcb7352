//! The engines for an honest majority.

use ed25519_dalek::{Signer, SigningKey};
use num_bigint::BigUint;
use quorate_algebra::{Access, Curve, Replicated};
use quorate_circuits::Goal;
use quorate_dsl::Program;
use quorate_engine::*;
use quorate_programs::lakey::{self, Instance};
use quorate_testkit::{bytes, sample};

use crate::common::{self, Case, QUICK, cases, structures, threshold};

fn all_options(access: &Access) -> impl Iterator<Item = Options> {
    let choices = itertools::iproduct!(
        [Sharing::Replicated, Sharing::Shamir],
        [Conversion::EdaBits, Conversion::DaBits]
    );
    let options = choices.map(|(sharing, conversion)| Options {
        sharing,
        conversion: Some(conversion),
        ..QUICK
    });
    options.filter(|options| options.check(access).is_ok())
}

/// Structures that are no thresholds, from random sets of four to seven parties.
fn random_structures() -> impl Iterator<Item = Replicated> {
    let attempt = |seed: usize| {
        let names: Vec<_> = (0..4 + seed % 4).map(|party| format!("p{party}")).collect();
        let set = |masks: &[u8]| {
            names
                .iter()
                .enumerate()
                .filter(|(party, _)| (masks[0] & masks[1]) >> party & 1 == 1)
                .map(|(_, name)| name)
                .collect()
        };
        let sets: Vec<Vec<&String>> = bytes(seed, 16).chunks(2).map(set).collect();
        Access::from_toml(&format!("parties = {names:?}\nunqualified = {sets:?}"))
            .ok()
            .and_then(|access| Replicated::try_from(access).ok()?.q2().ok())
    };
    (0..)
        .filter_map(attempt)
        .filter(|access| access.corrupt().is_none())
}

#[test]
fn every_kind_of_step_on_every_structure_with_every_option() {
    for access in sample(
        structures()
            .into_iter()
            .chain(random_structures().take(20))
            .chain([threshold(9, 4)]),
        3,
    ) {
        for (options, deep) in itertools::iproduct!(all_options(&access), [false, true]) {
            cases::everything(deep, 2)
                .on(&access, options)
                .assert_right();
        }
    }
}

#[test]
fn batches_of_every_width_and_in_several_chunks() {
    let access = threshold(3, 1);
    for batch in [1, 2, 3, 4, 5, 7, 8, 9, 33, 130, 300] {
        cases::everything(true, batch)
            .on(
                &access,
                Options {
                    sec: 40 + batch as u32 % 89,
                    ..QUICK
                },
            )
            .assert_right();
    }
    let case = cases::everything(true, 19);
    let mut bench = case.on(&access, QUICK);
    bench.plan = common::plan(&case.graph, &access, Options { sec: 128, ..QUICK }, 8).unwrap();
    bench.assert_right();
}

#[test]
fn conversions_are_right_at_their_edges() {
    for curve in [Curve::Ed25519, Curve::Ed448, Curve::Secp256k1] {
        let graph = Program::record(curve, |program| {
            let x = program.field().to_public().to_scalar();
            let small = program.field().to_public().to_scalar();
            program.output(&x.to_bits());
            program.output(&x.to_bits().then(&x.to_bits()).to_scalar());
            program.output(&small.truncate(7, 20));
            program.output(&small.reduce(7, 20));
            program.output(&small.less_than(program.constant(128u8).to_scalar(), 20));
        });
        let wide = [
            BigUint::ZERO,
            1u8.into(),
            curve.order() - 1u8,
            curve.order() >> 1,
            BigUint::from_bytes_le(&bytes(0, 31)),
        ];
        let small = [0u32, 127, 128, 129, (1 << 20) - 1];
        let requests = wide
            .iter()
            .zip(small)
            .map(|(wide, small)| vec![wide.to_bytes_le(), small.to_le_bytes().into()])
            .collect();
        let case = Case {
            graph,
            secrets: Vec::new(),
            requests,
            randomized: false,
        };
        let access = threshold(4, 1);
        for options in sample(all_options(&access), 3) {
            let outputs = case.on(&access, options).outputs();
            for ((outputs, wide), small) in outputs.iter().zip(&wide).zip(small) {
                let twice = (wide + (wide << curve.order().bits())) % curve.order();
                let expected = [
                    wide.clone(),
                    twice,
                    (small >> 7).into(),
                    (small % 128).into(),
                    (small < 128).into(),
                ];
                assert_eq!(
                    outputs
                        .iter()
                        .map(|bytes| BigUint::from_bytes_le(bytes))
                        .collect::<Vec<_>>(),
                    expected
                );
            }
        }
    }
}

#[test]
fn one_key_signs_alike_on_every_structure() {
    let seed = [9; 32];
    let message = b"one key".to_vec();
    let expected = SigningKey::from_bytes(&seed).sign(&message).to_bytes();
    let case = cases::signing("ed25519", &seed, &[], &[message]);
    for access in structures()
        .into_iter()
        .chain([threshold(6, 2)])
        .chain(random_structures().take(4))
    {
        assert_eq!(
            case.on(&access, QUICK).outputs()[0][0],
            expected,
            "on ({access})"
        );
    }
    let access = threshold(3, 1);
    for (options, goal) in all_options(&access).zip([Goal::Size, Goal::Depth].into_iter().cycle()) {
        assert_eq!(
            case.on(
                &access,
                Options {
                    goal: Some(goal),
                    ..options
                }
            )
            .outputs()[0][0],
            expected
        );
    }
}

#[test]
fn every_outside_vector_is_signed_jointly_byte_for_byte() {
    let access = threshold(3, 1);
    for vector in sample(quorate_testkit::eddsa_vectors(), 5) {
        let scheme: quorate_programs::eddsa::Scheme = vector.scheme.parse().unwrap();
        let key = cases::keygen(scheme.key_type(), &vector.secret)
            .on(&access, QUICK)
            .outputs()
            .remove(0);
        let mut case = cases::signing(
            &vector.scheme,
            &vector.secret,
            &vector.context,
            &[vector.message],
        );
        case.secrets = key[2..].to_vec();
        assert_eq!(
            (&key[0], &case.on(&access, QUICK).outputs()[0][0]),
            (&vector.public, &vector.signature)
        );
    }
}

#[test]
fn long_contexts_and_long_messages_in_every_scheme() {
    let access = threshold(3, 1);
    for scheme in quorate_programs::eddsa::Scheme::all() {
        let seed = bytes(scheme, scheme.key_type().seed_len());
        let context = bytes(
            "context",
            if scheme.check_context(b"x").is_ok() {
                210
            } else {
                0
            },
        );
        let len = if scheme.name() == "rescue-ed448" {
            2500
        } else {
            800
        };
        cases::signing(
            scheme.name(),
            &seed,
            &context,
            &[bytes(1, len), bytes(2, len)],
        )
        .on(&access, QUICK)
        .assert_right();
    }
}

#[test]
fn rescue_signs_within_32_rounds_or_in_12_more_with_a_quarter_of_the_traffic() {
    let case = cases::signing(
        "rescue-ed448",
        &[5; 57],
        &[],
        &[b"short".to_vec(), b"other".to_vec()],
    );
    let long = cases::signing("rescue-ed25519", &[5; 32], &[], &[bytes(1, 400)]);
    let access = threshold(3, 1);
    let [shallow, small] = [Goal::Depth, Goal::Size].map(|goal| {
        let options = Options {
            goal: Some(goal),
            ..QUICK
        };
        long.on(&access, options).assert_right();
        case.on(&access, options).assert_right();
        case.on(&access, options).cost()
    });
    assert!(
        shallow.0 <= 32 && small.0 <= shallow.0 + 12 && 4 * small.1 < shallow.1,
        "{shallow:?}, {small:?}"
    );
}

#[test]
fn every_lakey_instance_equals_its_reference() {
    for (instance, access) in itertools::iproduct!(
        Instance::ALL,
        [threshold(3, 1), structures().pop().unwrap()]
    ) {
        for batch in [1, 9] {
            let case = cases::derivation(instance, batch);
            let reference = |request: &Request| {
                vec![lakey::derive_in_clear(
                    instance,
                    Curve::Secp256k1,
                    &case.secrets,
                    &request[0],
                )]
            };
            assert_eq!(
                case.on(&access, QUICK).outputs(),
                case.requests.iter().map(reference).collect::<Vec<_>>(),
                "{instance:?}"
            );
        }
    }
}

/// A key with one entry makes a row that entry times a weight, so some entry gives the row any low bits.
#[test]
fn lakey_is_right_at_the_rounding_boundaries() {
    let access = threshold(3, 1);
    for instance in Instance::ALL {
        let (q_bits, dropped) = if instance.name().contains("32") {
            (32, 8)
        } else {
            (12, 4)
        };
        let mut case = cases::derivation(instance, 1);
        let weights = instance.weights_of(Curve::Secp256k1, &case.requests[0][0]);
        let odd = weights.iter().position(|weight| weight % 2 == 1).unwrap();
        let modulus = BigUint::from(1u8) << q_bits;
        let inverse = BigUint::from(weights[odd]).modinv(&modulus).unwrap();
        let top = u32::MAX >> (32 - q_bits);
        for row in [
            0,
            (1 << dropped) - 1,
            1 << dropped,
            top - (1 << dropped),
            top - (1 << dropped) + 1,
            top,
        ] {
            let entry = u32::try_from(&inverse * row % &modulus).unwrap();
            case.secrets = cases::master_key(instance, |index| {
                if index % 512 == odd && (index < 512 || instance != Instance::REG32_1280) {
                    entry
                } else {
                    0
                }
            });
            let reference = lakey::derive_in_clear(
                instance,
                Curve::Secp256k1,
                &case.secrets,
                &case.requests[0][0],
            );
            assert_eq!(
                case.on(&access, QUICK).outputs()[0][0],
                reference,
                "{instance:?} at {row:#x}"
            );
        }
    }
}

/// Table 2 of the paper: online rounds, and total traffic in units of 10 kB.
#[test]
fn lakey_keeps_within_the_papers_rounds_and_a_quarter_of_its_traffic() {
    let table = [
        (8, 601),
        (10, 385),
        (8, 385),
        (10, 279),
        (5, 373),
        (6, 256),
        (5, 31),
        (6, 33),
    ];
    for (instance, (paper_rounds, paper_traffic)) in Instance::ALL.into_iter().zip(table) {
        let (rounds, bytes) = cases::derivation(instance, 1)
            .on(&threshold(3, 1), QUICK)
            .cost();
        assert!(
            rounds <= paper_rounds + 4 && 4 * bytes <= paper_traffic * 10_000,
            "{instance:?}: {rounds} rounds, {bytes} bytes"
        );
    }
}

#[test]
fn a_loop_gives_each_request_the_result_of_its_own_blocks_on_every_engine() {
    let access = threshold(3, 1);
    let sparse = [&[0; 30][..], &[3, 1]].concat();
    for counts in [&[1, 0][..], &[2, 4, 0, 4], &[6, 0, 7, 3, 7], &sparse] {
        let case = cases::uneven(counts);
        let alone = |(request, &count): (&Request, &usize)| {
            quorate_dsl::clear::run(&cases::uneven(&[count]).graph, &case.secrets, request).unwrap()
        };
        let expected = Vec::from_iter(case.requests.iter().zip(counts).map(alone));
        let shamir = Options {
            sharing: Sharing::Shamir,
            ..common::PROVED
        };
        let engines = Engine::all().map(|engine| Options {
            engine: Some(engine),
            ..QUICK
        });
        for options in engines.chain([shamir]) {
            assert_eq!(case.on(&access, options).outputs(), expected);
        }
    }
}

#[test]
fn messages_of_mixed_lengths_take_the_rounds_of_the_longest_and_only_their_own_traffic() {
    let access = threshold(3, 1);
    let seed = bytes("seed", 57);
    let cost = |lens: [usize; 16]| {
        let case = cases::signing("ed448", &seed, &[], &lens.map(|len| bytes(len, len)));
        let bench = case.on(&access, QUICK);
        bench.assert_right();
        bench.cost()
    };
    let (rounds, traffic) = cost([1500; 16]);
    let (mixed_rounds, mixed_traffic) = cost(std::array::from_fn(|lane| 1500 / (1 + lane * lane)));
    assert_eq!(mixed_rounds, rounds);
    assert!(mixed_traffic < traffic / 3, "{mixed_traffic} of {traffic}");
}

#[test]
fn inputs_from_one_party_and_outputs_to_one_party_on_every_engine_and_structure() {
    for access in sample(structures(), 2) {
        for (options, engine) in
            itertools::iproduct!(all_options(&access), common::engines_for(&access))
        {
            let engine = Some(engine);
            cases::private(3)
                .on(&access, Options { engine, ..options })
                .assert_right();
        }
    }
    let access = threshold(3, 1);
    let case = cases::private(5);
    let ot = Options {
        engine: "hss".parse().ok(),
        route: Route::Ot,
        ..QUICK
    };
    let mut bench = case.on(&access, ot);
    bench.assert_right();
    bench.plan = common::plan(&case.graph, &access, common::PROVED, 2).unwrap();
    bench.assert_right();

    let graph = Program::record(Curve::Ed25519, |program| {
        program.output_to(4, &program.random_scalar())
    });
    let refusal = common::plan(&graph, &access, QUICK, 1).err().unwrap();
    assert!(
        refusal
            .to_string()
            .contains("party 4, but there are only 3")
    );
}

#[test]
fn a_threshold_of_any_size_is_predicted_and_cannot_be_run() {
    let cases = [
        cases::signature("ed448ph"),
        cases::derivation(Instance::REG12, 1),
    ];
    for (case, engine) in itertools::iproduct!(&cases, common::engines_for(&threshold(7, 3))) {
        let options = Options {
            engine: Some(engine),
            conversion: Some(Conversion::EdaBits),
            ..common::PROVED
        };
        let bytes = [(7, 3), (11, 5), (21, 10), (32, 15)].map(|(parties, corrupt)| {
            let access = Access::threshold(parties, corrupt).unwrap();
            let plan =
                Plan::for_prediction(&case.graph, &access, options, 1, &common::LOOPBACK).unwrap();
            assert!(parties == 7 || common::plan(&case.graph, &access, options, 1).is_err());
            let prediction = plan.predict(1, &common::LOOPBACK);
            prediction
                .offline
                .bytes
                .saturating_add(prediction.online.bytes)
        });
        assert!(bytes.is_sorted_by(|less, more| less < more), "{bytes:?}");
    }
}
