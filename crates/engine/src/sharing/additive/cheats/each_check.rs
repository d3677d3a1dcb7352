//! For each check, a deviation that it is the first to notice.

use crate::Check;
use crate::harness::{
    Act, CHEATER, Deviation, ONE_HONEST, Outcome, Twist, any_event, assert_caught, cases, threshold,
};
use crate::sharing::additive::acts;
use crate::sharing::ot;

/// Whoever is honest notices by `check`, and has not begun to open a value of the program.
fn assert_caught_in_preprocessing(place: (Act, &str, usize), twist: Twist, check: Check) {
    for outcomes in cases::masked_product().against_one_honest(place, &twist) {
        assert_caught(&outcomes, check);
        assert!(
            !any_event(&outcomes, |event| event.act == Act::START_OPENING),
            "{place:?}"
        );
    }
}

fn released(outcomes: &[Outcome]) -> bool {
    any_event(outcomes, |event| event.act == Act::RELEASE)
}

#[test]
fn a_wrong_ot_is_caught() {
    for (place, twist, check) in [
        (
            (Act::MESSAGE, "keys", 8000),
            Twist::Replace(vec![0xff]),
            Check::Encoding,
        ),
        (
            (Act::MESSAGE, "keys", ot::Holder::BYTES),
            Twist::At(vec![256]),
            Check::Trees,
        ),
        (
            (Act::MESSAGE, "authenticated bits", 128),
            Twist::EVERYWHERE,
            Check::Extension,
        ),
    ] {
        assert_caught_in_preprocessing(place, twist, check);
    }
}

#[test]
fn a_party_is_held_to_its_seed_of_a_coin() {
    let case = cases::masked_product();
    let access = threshold(2, 1);
    let place = (Act::MESSAGE, "authenticated bits", 32);
    assert_caught(
        &case
            .on(&access, ONE_HONEST)
            .deviate(place.0, place.1, place.2, Twist::ONE_ERROR),
        Check::Commitment,
    );
}

#[test]
fn scalars_that_differ_between_the_bits_of_a_mac_key_are_caught() {
    for span in ["inputs", "mask check", "triples"] {
        assert_caught_in_preprocessing(
            (acts::DIFFERENCES, span, 1),
            Twist::EVERYWHERE,
            Check::Authentication,
        );
    }
}

#[test]
fn a_wrong_triple_is_caught_even_with_the_same_error_in_the_one_that_is_sacrificed() {
    for (act, twist) in [
        (acts::TRANSFERS, Twist::EVERYWHERE),
        (acts::PRODUCTS, Twist::ONE_ERROR),
        (acts::PRODUCTS, Twist::Cancelling),
        (acts::TRIPLE, Twist::ONE_ERROR),
    ] {
        assert_caught_in_preprocessing((act, "triples", 1), twist, Check::Sacrifice);
    }
}

/// With such a mask the cheater would shift a nonce, and two signatures would give the key.
#[test]
fn one_mask_as_bits_and_another_as_a_scalar_is_caught() {
    for (act, twist, check) in [
        (acts::INTEGERS, Twist::ONE_ERROR, Check::Conversion),
        // The second integer is the pad.
        (acts::INTEGERS, Twist::Cancelling, Check::Conversion),
        (acts::CARRIES, Twist::ONE_ERROR, Check::Carries),
        (
            acts::CARRIES,
            Twist::Error {
                stride: 3,
                count: 2,
            },
            Check::Carries,
        ),
        (acts::TOTAL, Twist::ONE_ERROR, Check::Mac),
    ] {
        assert_caught_in_preprocessing((act, "mask check", 1), twist, check);
    }
}

#[test]
fn a_wrong_piece_of_bits_a_scalar_or_a_point_is_caught_in_its_round() {
    for span in ["conversion", "product", "point"] {
        for outcomes in
            cases::masked_product().against_one_honest((Act::OPENED, span, 1), &Twist::ONE_ERROR)
        {
            assert_caught(&outcomes, Check::Mac);
            assert!(span == "point" || !released(&outcomes));
        }
    }
}

/// Each pair's own checks pass, so only the echo can tell.
#[test]
fn pieces_that_differ_between_two_honest_parties_are_caught() {
    let case = cases::masked_product();
    let access = threshold(3, 2);
    let bench = case.on(&access, ONE_HONEST);
    for (act, span) in [
        (ot::CHOICES, "keys"),
        (ot::CHOICES, "inputs"),
        (ot::CHOICES, "authenticated bits"),
        (ot::CHOICES, "triples"),
        (acts::PIECES, "inputs"),
        (acts::PIECES, "mask check"),
        (acts::PIECES, "triples"),
    ] {
        let outcomes = bench.deviate(act, span, 1, Twist::ONE_ERROR);
        assert_caught(&outcomes, Check::Consistency);
        assert!(!released(&outcomes));
    }
}

#[test]
fn an_input_that_differs_between_two_honest_parties_is_caught() {
    let case = cases::private(1);
    let access = threshold(3, 2);
    let bench = case.on(&access, ONE_HONEST);
    let events = bench.run(&[], None).swap_remove(CHEATER).events;
    let messages = Vec::from_iter(events.iter().filter(|event| event.act == Act::MESSAGE));
    let nth = messages
        .iter()
        .rposition(|event| event.span == "inputs" && event.len == 3)
        .unwrap();
    let outcomes = bench.trial(
        &[CHEATER],
        &Deviation {
            act: Act::MESSAGE,
            nth,
            twist: Twist::ONE_ERROR,
        },
    );
    assert_caught(&outcomes, Check::Consistency);
    assert!(!released(&outcomes));
}

/// With another key in each chunk, a cheater could give two messages one nonce under Rescue.
#[test]
fn a_key_is_entered_once_for_all_the_chunks_of_a_job() {
    let mut case = cases::masked_product();
    case.requests.resize(2, Vec::new());
    let access = threshold(2, 1);
    let mut bench = case.on(&access, ONE_HONEST);
    bench.plan = crate::harness::plan(&case.graph, &access, ONE_HONEST, 1).unwrap();
    let events = bench.run(&[], None).swap_remove(0).events;
    let count = |span| {
        events
            .iter()
            .filter(|event| event.act == acts::PIECES && event.span == span)
            .count()
    };
    assert_eq!([count("inputs"), count("triples")], [1, 2]);
}
