//! The garbling engine on both routes: honest runs, and for each check a deviation that it is the first to notice.

use ed25519_dalek::{Signer, SigningKey};
use itertools::iproduct;
use quorate_algebra::Curve;
use quorate_circuits::Function;
use quorate_dsl::{Program, State};
use quorate_programs::eddsa::Scheme;
use quorate_testkit::bytes;

use super::{GARBLED, OT};
use crate::engines::hss::acts;
use crate::harness::{
    Act, CHEATER, Case, Deviation, QUICK, Twist, any_event, assert_caught, cases, structures,
    threshold,
};
use crate::sharing::ot;
use crate::{Check, Conversion, Error, Options, Sharing};

#[test]
fn every_kind_of_step_on_every_structure() {
    for (access, deep) in iproduct!(structures(), [false, true]) {
        cases::everything(deep, 2)
            .on(&access, GARBLED)
            .assert_right();
    }
    for access in structures().iter().filter(|access| access.parties() <= 4) {
        cases::everything(false, 2).on(access, OT).assert_right();
    }
    for (route, batch) in iproduct!([GARBLED, OT], [1, 9]) {
        let options = Options {
            sec: 100,
            sharing: Sharing::Shamir,
            conversion: Some(Conversion::DaBits),
            ..route
        };
        cases::everything(true, batch)
            .on(&threshold(3, 1), options)
            .assert_right();
    }
}

#[test]
fn one_key_signs_as_a_single_signer_does_within_ten_rounds() {
    let seed = [9; 32];
    let message = b"one key".to_vec();
    let expected = SigningKey::from_bytes(&seed).sign(&message).to_bytes();
    let case = cases::signing("ed25519", &seed, &[], &[message]);
    let runs = structures()
        .into_iter()
        .map(|access| (access, GARBLED))
        .chain([(threshold(3, 1), OT)]);
    for (access, options) in runs {
        let outcomes = case.on(&access, options).run(&[], None);
        for outcome in outcomes {
            assert!(
                matches!(&outcome.result.unwrap()[0][0], crate::Output::Public(bytes) if *bytes == expected)
            );
            assert!(
                outcome.costs.online.rounds <= 10,
                "{} on ({access})",
                outcome.costs.online.rounds
            );
        }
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
        let case = cases::signing(scheme.name(), &seed, &context, &[bytes(1, 800)]);
        let bench = case.on(&access, GARBLED);
        bench.assert_right();
        assert_eq!(bench.cost().0, 7, "{scheme}");
    }
}

#[test]
fn key_generation_and_derivation_give_the_same_keys() {
    let access = threshold(3, 1);
    cases::keygen(quorate_programs::eddsa::KeyType::Ed25519, &[7; 32])
        .on(&access, GARBLED)
        .assert_right();
    cases::derivation(quorate_programs::lakey::Instance::REG12, 3)
        .on(&access, GARBLED)
        .assert_right();
}

#[test]
fn a_garbling_that_is_too_large_is_refused_with_the_way_out() {
    let case = cases::signing("ed25519", &[1; 32], &[], &[vec![0; 1 << 20]]);
    let refusal = crate::harness::plan(&case.graph, &threshold(3, 1), GARBLED, 1).err();
    assert!(
        matches!(refusal, Some(Error::Unusable(cause)) if cause.to_string().contains("--engine rss"))
    );
    assert!(crate::harness::plan(&case.graph, &threshold(3, 1), QUICK, 1).is_ok());
}

/// The deviation is caught by `check` before any label is sent.
fn assert_caught_in_preprocessing(
    case: &Case,
    options: Options,
    (act, span, len): (Act, &str, usize),
    twist: Twist,
    check: Check,
) {
    let outcomes = case
        .on(&threshold(3, 1), options)
        .deviate(act, span, len, twist);
    assert_caught(&outcomes, check);
    assert!(
        !any_event(&outcomes, |event| matches!(
            event.act,
            acts::ROWS | acts::LABELS
        )),
        "{check:?}"
    );
}

#[test]
fn a_wrong_ot_is_caught() {
    let case = cases::adder();
    let sum_of_tags = Twist::At(vec![256]);
    for (place, twist, check) in [
        (
            (Act::MESSAGE, "base OT", 8000),
            Twist::Replace(vec![0xff]),
            Check::Encoding,
        ),
        (
            (Act::MESSAGE, "base OT", ot::Holder::BYTES),
            sum_of_tags,
            Check::Trees,
        ),
        (
            (ot::CHOICES, "authenticated bits", 1),
            Twist::ONE_ERROR,
            Check::Consistency,
        ),
        // Those are the choices that make its offset.
        (
            (ot::CHOICES, "base OT", 1),
            Twist::ONE_ERROR,
            Check::Consistency,
        ),
        // The first tree has the offset's lowest bit, which is set.
        (
            (Act::MESSAGE, "authenticated bits", 128),
            Twist::ONE_ERROR,
            Check::Extension,
        ),
    ] {
        assert_caught_in_preprocessing(&case, OT, place, twist, check);
    }
}

#[test]
fn a_party_is_held_to_its_commitment() {
    let place = (Act::MESSAGE, "authenticated bits", 32);
    assert_caught_in_preprocessing(
        &cases::adder(),
        OT,
        place,
        Twist::ONE_ERROR,
        Check::Commitment,
    );
}

#[test]
fn a_wrong_mac_is_caught() {
    for span in ["bridge", "authenticated ANDs"] {
        assert_caught_in_preprocessing(
            &cases::adder(),
            OT,
            (acts::AUTHENTICATED, span, 1),
            Twist::ONE_ERROR,
            Check::Mac,
        );
    }
}

#[test]
fn a_wrong_triple_is_caught_even_where_errors_would_cancel_in_a_plain_sum() {
    let case = cases::adder();
    for twist in [Twist::ONE_ERROR, Twist::Cancelling] {
        assert_caught_in_preprocessing(
            &case,
            OT,
            (acts::TRIPLE, "authenticated ANDs", 1),
            twist,
            Check::LeakyTriples,
        );
    }
    // A test of many `x` at once, through the hints.
    assert_caught_in_preprocessing(
        &case,
        OT,
        (Act::MESSAGE, "authenticated ANDs", 500),
        Twist::EVERYWHERE,
        Check::LeakyTriples,
    );
    assert_caught_in_preprocessing(
        &case,
        GARBLED,
        (Act::PIECE, "masks", 1),
        Twist::ONE_ERROR,
        Check::BitProducts,
    );
}

/// The last message of each kind goes wrong for one peer alone, and the other must not go on without it.
#[test]
fn everyone_hears_of_a_check_that_fails_at_one_party() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let bench = case.on(&access, OT);
    let events = bench.run(&[], None).swap_remove(CHEATER).events;
    let messages: Vec<_> = events
        .iter()
        .filter(|event| event.act == Act::MESSAGE)
        .collect();
    let round_of = |act: Act, span: &str| {
        events
            .iter()
            .find(|event| event.act == act && event.span == span)
            .unwrap()
            .round
    };
    let ands = "authenticated ANDs";
    for (round, check) in [
        // Were these not compared, a failed check would show one honest offset.
        (round_of(acts::TRIPLE, ands), Check::Consistency),
        (round_of(acts::AUTHENTICATED, ands) - 2, Check::Commitment),
        (round_of(acts::AUTHENTICATED, ands), Check::Mac),
        (round_of(acts::AUTHENTICATED, "bridge"), Check::Mac),
    ] {
        // An echo follows the opening of a commitment.
        let nth = messages
            .iter()
            .rposition(|event| {
                event.round == round && (check != Check::Commitment || event.len > 32)
            })
            .unwrap();
        assert_caught(
            &bench.trial(
                &[CHEATER],
                &Deviation {
                    act: Act::MESSAGE,
                    nth,
                    twist: Twist::ONE_ERROR,
                },
            ),
            check,
        );
    }
}

#[test]
fn a_loop_whose_circuit_is_never_read_is_planned_without_it() {
    let graph = Program::record(Curve::Ed25519, |program| {
        let and = Function::new("and", &[2], 1, |builder, inputs, _| {
            vec![builder.and(inputs[0][0], inputs[0][1])]
        });
        let state = State {
            bits: vec![program.key_bits(1)],
            scalars: vec![program.random_scalar()],
        };
        let last = program.fold(state, program.field().slice(0..5), 1, |state, block| {
            State {
                bits: vec![state.bits[0].then(&block.bits().slice(0..1)).apply(&and)],
                scalars: vec![block.to_public().to_scalar()],
            }
        });
        program.output(&last.scalars[0].reveal().to_bytes());
    });
    Case {
        graph,
        secrets: vec![vec![1]],
        requests: vec![vec![bytes(0, 5)]],
        randomized: false,
    }
    .on(&threshold(3, 1), GARBLED)
    .assert_right();
}

#[test]
fn a_wrong_copy_of_an_input_is_caught() {
    let case = cases::adder();
    for twist in [Twist::ONE_ERROR, Twist::Cancelling] {
        assert_caught_in_preprocessing(&case, OT, (acts::COPY, "bridge", 1), twist, Check::Bridge);
    }
    assert_caught_in_preprocessing(
        &case,
        GARBLED,
        (Act::MESSAGE, "masks", 16),
        Twist::ONE_ERROR,
        Check::Opening,
    );
    for options in [GARBLED, OT] {
        let outcomes =
            case.on(&threshold(3, 1), options)
                .deviate(Act::OPENED, "sum", 1, Twist::ONE_ERROR);
        assert_caught(&outcomes, Check::Opening);
        assert!(!any_event(&outcomes, |event| event.act == Act::RELEASE));
    }
}

#[test]
fn a_wrong_row_or_label_is_caught_before_anything_is_released() {
    let case = cases::adder();
    let structures = [threshold(3, 1), threshold(5, 2)];
    let runs = structures
        .iter()
        .map(|access| (access, GARBLED))
        .chain([(&structures[0], OT)]);
    for ((access, options), (act, span)) in
        iproduct!(runs, [(acts::ROWS, "garbling"), (acts::LABELS, "sum")])
    {
        let outcomes = case
            .on(access, options)
            .deviate(act, span, 1, Twist::EVERYWHERE);
        assert_caught(&outcomes, Check::Label);
        assert!(!any_event(&outcomes, |event| event.act == Act::RELEASE));
    }
}

/// One row in four is met, whatever the secrets are.
#[test]
fn a_wrong_row_that_evaluation_passes_by_changes_nothing() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let bench = case.on(&access, GARBLED);
    let passed = |_: &usize| {
        bench.deviate(acts::ROWS, "garbling", 1, Twist::ONE_ERROR)[0]
            .result
            .is_ok()
    };
    assert!((40..=79).contains(&(0..80).filter(passed).count()));
}

#[test]
fn a_party_that_does_not_garble_compares_what_the_garblers_report() {
    let outcomes = cases::adder().on(&threshold(3, 1), GARBLED).deviate(
        Act::MESSAGE,
        "sum",
        9,
        Twist::ONE_ERROR,
    );
    assert_caught(&outcomes, Check::Evaluators);
    assert!(!any_event(&outcomes, |event| event.act == Act::RELEASE));
}
