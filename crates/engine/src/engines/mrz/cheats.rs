//! Three-party garbling: honest runs, and for each check a deviation that it is the first to notice.

use ed25519_dalek::{Signer, SigningKey};
use itertools::{Itertools, iproduct};
use quorate_algebra::{Access, Replicated};
use quorate_circuits::Function;
use quorate_dsl::Program;
use quorate_programs::eddsa::{KeyType, Scheme};
use quorate_programs::lakey::Instance;
use quorate_testkit::bytes;

use super::acts;
use super::roles::Roles;
use crate::harness::{
    Act, Deviation, QUICK, Twist, any_event, assert_caught, cases, sweep, threshold,
};
use crate::{Check, Conversion, Engine, Error, Options, Sharing};

const MRZ: Options = Options {
    engine: Some(Engine::of("mrz")),
    ..QUICK
};
const EVALUATOR: usize = 2;

/// With one in which the first two parties may be corrupt together, so that the second only hears the results.
fn structures() -> Vec<Replicated> {
    let text = "parties = ['a', 'b', 'c', 'd']\nunqualified = [['a', 'b'], ['c'], ['d']]";
    let mut all = sweep::structures();
    all.push(Access::from_toml(text).unwrap().try_into().unwrap());
    all.retain(|access| Roles::of(access).is_some());
    all
}

fn first(act: Act, twist: Twist) -> Deviation {
    Deviation { act, nth: 0, twist }
}

#[test]
fn every_kind_of_step_on_every_structure_that_has_three_such_parties() {
    for (access, deep) in iproduct!(structures(), [false, true]) {
        cases::everything(deep, 2).on(&access, MRZ).assert_right();
    }
    for (conversion, batch) in [(Conversion::DaBits, 1), (Conversion::EdaBits, 9)] {
        let options = Options {
            sec: 100,
            sharing: Sharing::Shamir,
            conversion: Some(conversion),
            ..MRZ
        };
        cases::everything(true, batch)
            .on(&threshold(3, 1), options)
            .assert_right();
    }
}

#[test]
fn one_key_signs_as_a_single_signer_does_in_four_rounds_and_two_and_a_half_megabytes() {
    let seed = [9; 32];
    let message = b"one key".to_vec();
    let expected = SigningKey::from_bytes(&seed).sign(&message).to_bytes();
    let case = cases::signing("ed25519", &seed, &[], &[message]);
    for parties in [3, 4, 7] {
        let access = threshold(parties, 1);
        let bench = case.on(&access, MRZ);
        assert_eq!(bench.outputs()[0][0], expected);
        let (rounds, bytes) = bench.cost();
        assert!(
            rounds == parties.min(4) as u64 + 1 && bytes <= 2_500_000,
            "{rounds} rounds, {bytes} bytes"
        );
    }
}

#[test]
fn long_contexts_and_long_messages_take_no_more_rounds() {
    let access = threshold(3, 1);
    for scheme in Scheme::all().filter(|scheme| !scheme.key_type().is_rescue()) {
        let seed = bytes(scheme, scheme.key_type().seed_len());
        let context = bytes(
            "context",
            if scheme.check_context(b"x").is_ok() {
                210
            } else {
                0
            },
        );
        let messages = [bytes(1, 800), bytes(2, 500), bytes(3, 800)];
        let case = cases::signing(scheme.name(), &seed, &context, &messages);
        let bench = case.on(&access, MRZ);
        bench.assert_right();
        assert_eq!(bench.cost().0, 4, "{scheme}");
    }
}

#[test]
fn key_generation_and_derivation_give_the_same_keys() {
    for access in [threshold(3, 1), threshold(5, 1)] {
        cases::keygen(KeyType::Ed25519, &[7; 32])
            .on(&access, MRZ)
            .assert_right();
        cases::derivation(Instance::REG12, 3)
            .on(&access, MRZ)
            .assert_right();
    }
}

#[test]
fn a_circuit_with_more_live_wires_than_16_bits_can_name_is_right() {
    const WIDTH: usize = 34_000;
    let function = Function::new("wide", &[WIDTH; 2], 8, |builder, inputs, _| {
        let sums = builder.xor_words(&inputs[0], &inputs[1]);
        let bytes = sums.chunks(8).map(Vec::from);
        let folded = bytes.reduce(|a, b| builder.xor_words(&a, &b)).unwrap();
        (0..8)
            .map(|bit| builder.and(folded[bit], inputs[0][bit]))
            .collect()
    });
    let mut case = cases::adder();
    case.graph = Program::record(case.graph.curve, |program| {
        program.output(&program.input_bits(2 * WIDTH).apply(&function).reveal());
    });
    case.secrets = vec![bytes(1, WIDTH / 4)];
    case.requests = vec![Vec::new()];
    case.on(&threshold(3, 1), MRZ).assert_right();
}

#[test]
fn a_batch_that_takes_several_rounds_to_send_is_right() {
    let messages = (0..20).map(|number| bytes(number, 9)).collect_vec();
    let case = cases::signing("ed25519", &[3; 32], &[], &messages);
    case.on(&threshold(3, 1), MRZ).assert_right();
}

#[test]
fn what_it_cannot_run_is_refused_with_the_way_out() {
    let long = cases::signing("ed25519", &[1; 32], &[], &[vec![0; 1 << 17]]);
    for (case, access, cause) in [
        (&long, threshold(3, 1), "MiB a party"),
        (
            &cases::adder(),
            threshold(5, 2),
            "at most one can be corrupt",
        ),
    ] {
        let Err(Error::Unusable(refusal)) = crate::harness::plan(&case.graph, &access, MRZ, 1)
        else {
            panic!("it was planned");
        };
        let refusal = refusal.to_string();
        assert!(
            refusal.contains(cause) && refusal.ends_with("--engine rss"),
            "{refusal}"
        );
    }
}

#[test]
fn any_party_cheats_anywhere() {
    for access in structures() {
        cases::adder()
            .on(&access, MRZ)
            .sweep(if access.parties() == 3 { 30 } else { 12 });
    }
    let access = threshold(3, 1);
    cases::everything(true, 2).on(&access, MRZ).sweep(18);
    cases::private(2).on(&access, MRZ).sweep(6);
    cases::signature("ed25519-paper").on(&access, MRZ).sweep(6);
}

/// The first table lies in the first garbler's half, and the hashes and decoding bits in the second's. So each garbler is
/// caught both by what it sends and by its hash.
#[test]
fn a_garbling_that_differs_between_the_garblers_is_refused_before_any_label_is_sent() {
    let case = cases::zeros(1);
    let access = threshold(3, 1);
    let bench = case.on(&access, MRZ);
    for (garbler, act) in iproduct!(0..2, [acts::TABLES, acts::COMMITMENTS, acts::DECODING]) {
        let outcomes = bench.trial(&[garbler], &first(act, Twist::ONE_ERROR));
        assert_caught(&outcomes, Check::Garblers);
        assert!(!any_event(&outcomes, |event| event.act == acts::OWN_INPUTS));
    }
}

/// Each place is tried, so the cheater meets bits of either value, and is caught alike.
#[test]
fn no_garbler_can_change_a_bit_of_any_component_or_of_the_request() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let bench = case.on(&access, MRZ);
    for (act, check, bits) in [
        (acts::OWN_INPUTS, Check::InputLabel, 123),
        (acts::COMMON_INPUTS, Check::Garblers, 123 + 64),
    ] {
        for (garbler, bit) in iproduct!(0..2, (0..bits).rev().step_by(30)) {
            let outcomes = bench.trial(&[garbler], &first(act, Twist::At(vec![bit])));
            assert_caught(&outcomes, check);
            assert!(!any_event(&outcomes, |event| event.act == acts::RESULTS));
        }
    }
}

/// The last byte has one bit of the sum.
#[test]
fn the_evaluator_can_change_no_bit_of_the_result_and_set_no_spare_one() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let bench = case.on(&access, MRZ);
    for byte in [0, 8] {
        let outcomes = bench.trial(&[EVALUATOR], &first(acts::RESULTS, Twist::At(vec![byte])));
        assert_caught(&outcomes, Check::OutputLabels);
    }

    let mut result = bench.expected[0][0].clone();
    result[8] |= 2;
    let events = bench.run(&[], None).swap_remove(EVALUATOR).events;
    let mut messages = events.iter().filter(|event| event.act == Act::MESSAGE);
    let deviation = Deviation {
        act: Act::MESSAGE,
        nth: messages
            .position(|event| event.len == result.len())
            .unwrap(),
        twist: Twist::Replace(result),
    };
    let outcomes = bench.trial(&[EVALUATOR], &deviation);
    assert!(matches!(
        outcomes[0].result,
        Err(Error::Check(Check::OutputLabels))
    ));
}

#[test]
fn a_fourth_party_takes_a_result_only_if_both_garblers_send_it() {
    let case = cases::adder();
    let access = threshold(4, 1);
    let outcomes = case
        .on(&access, MRZ)
        .deviate(Act::MESSAGE, "sum", 9, Twist::ONE_ERROR);
    assert!(matches!(
        outcomes[2].result,
        Err(Error::Check(Check::Garblers))
    ));
}

/// On zeros, a label or a table that was used twice would be seen twice.
#[test]
fn every_request_has_a_garbling_of_its_own() {
    let case = cases::zeros(2);
    let access = threshold(3, 1);
    let bench = case.on(&access, MRZ);
    let sent = [(); 2]
        .into_iter()
        .flat_map(|()| bench.run(&[], None).swap_remove(0).sent);
    let messages = sent
        .filter(|(span, _)| ["garbling", "ands"].contains(span))
        .collect_vec();
    let blocks = messages
        .iter()
        .flat_map(|(_, message)| message.chunks(16))
        .collect_vec();
    assert!(blocks.len() > 400 && blocks.iter().all_unique());
}

#[test]
fn a_result_that_stays_secret_comes_out_under_a_fresh_mask() {
    let mut case = cases::zeros(1);
    let opening = case.graph.outputs[0];
    case.graph.outputs[0] = case.graph.nodes[opening].args[0];
    let access = threshold(3, 1);
    let bench = case.on(&access, MRZ);
    bench.assert_right();
    let seen = [(); 2].map(|()| {
        bench
            .run(&[], None)
            .swap_remove(EVALUATOR)
            .learned
            .pop()
            .unwrap()
            .1
    });
    assert!(seen.iter().chain([&vec![0; 16]]).all_unique());
}
