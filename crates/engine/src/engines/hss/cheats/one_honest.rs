//! Garbling against all parties but one.

use itertools::iproduct;

use crate::Check;
use crate::engines::hss::acts;
use crate::engines::hss::two_parties::{EVALUATOR, GARBLER};
use crate::harness::{
    Act, Bench, Deviation, ONE_HONEST, Outcome, Twist, any_event, assert_caught, cases, threshold,
};

fn sent_rows(outcomes: &[Outcome]) -> bool {
    any_event(outcomes, |event| {
        matches!(event.act, acts::ROWS | acts::LABELS)
    })
}

fn released(outcomes: &[Outcome]) -> bool {
    any_event(outcomes, |event| event.act == Act::RELEASE)
}

fn cheat(bench: &Bench, cheater: usize, place: (Act, &str, usize), twist: Twist) -> Vec<Outcome> {
    bench.trial(&[cheater], &bench.place(cheater, place, twist))
}

#[test]
fn the_one_honest_party_notices_wrong_masks_and_triples_before_any_row() {
    let case = cases::adder();
    for (place, twist, check) in [
        ((acts::COPY, "bridge", 1), Twist::ONE_ERROR, Check::Bridge),
        ((acts::COPY, "bridge", 1), Twist::Cancelling, Check::Bridge),
        (
            (acts::AUTHENTICATED, "bridge", 1),
            Twist::ONE_ERROR,
            Check::Mac,
        ),
        ((Act::OPENED, "bridge", 1), Twist::ONE_ERROR, Check::Mac),
        (
            (acts::TRIPLE, "authenticated ANDs", 1),
            Twist::ONE_ERROR,
            Check::LeakyTriples,
        ),
        (
            (acts::TRIPLE, "authenticated ANDs", 1),
            Twist::Cancelling,
            Check::LeakyTriples,
        ),
        (
            (Act::MESSAGE, "authenticated ANDs", 500),
            Twist::EVERYWHERE,
            Check::LeakyTriples,
        ),
        (
            (acts::AUTHENTICATED, "authenticated ANDs", 1),
            Twist::ONE_ERROR,
            Check::Mac,
        ),
    ] {
        for outcomes in case.against_one_honest(place, &twist) {
            assert_caught(&outcomes, check);
            assert!(!sent_rows(&outcomes), "{place:?}");
        }
    }
}

/// A failed check of triples can show an offset, which would open every row that had been sent.
#[test]
fn no_row_is_sent_before_the_last_slab_of_triples_has_passed() {
    let case = cases::zeros(520);
    let access = threshold(2, 1);
    let outcomes = case.on(&access, ONE_HONEST).trial(
        &[EVALUATOR],
        &Deviation {
            act: acts::TRIPLE,
            nth: 1,
            twist: Twist::ONE_ERROR,
        },
    );
    assert_caught(&outcomes, Check::LeakyTriples);
    assert!(!sent_rows(&outcomes));
}

#[test]
fn wrong_rows_and_labels_of_a_coalition_are_noticed_before_anything_is_released() {
    let case = cases::adder();
    let access = threshold(3, 2);
    let bench = case.on(&access, ONE_HONEST);
    for place in [(acts::ROWS, "garbling", 1), (acts::LABELS, "sum", 1)] {
        let outcomes = bench.trial_within(&[0, 1], &[1], &bench.place(1, place, Twist::EVERYWHERE));
        assert_caught(&outcomes, Check::Label);
        assert!(!released(&outcomes));
    }
}

#[test]
fn between_two_parties_a_wrong_masked_value_is_noticed_before_anything_is_released() {
    let case = cases::adder();
    let access = threshold(2, 1);
    let bench = case.on(&access, ONE_HONEST);
    for (cheater, place, twist) in [
        (GARBLER, (acts::ROWS, "garbling", 1), Twist::EVERYWHERE),
        (GARBLER, (acts::LABELS, "sum", 1), Twist::EVERYWHERE),
        (GARBLER, (acts::COLOURS, "garbling", 1), Twist::ONE_ERROR),
        (EVALUATOR, (acts::RESULTS, "sum", 1), Twist::ONE_ERROR),
    ] {
        let outcomes = cheat(&bench, cheater, place, twist);
        assert_caught(&outcomes, Check::MaskedValues);
        assert!(!released(&outcomes), "{place:?}");
    }
}

/// If the evaluator believed that bit, the garbler could flip an input, and the check would pass or fail by the secrets.
#[test]
fn the_lowest_bit_of_an_input_label_is_not_read() {
    let case = cases::adder();
    let access = threshold(2, 1);
    let bench = case.on(&access, ONE_HONEST);
    let twist = Twist::Error {
        stride: 16,
        count: usize::MAX,
    };
    assert!(
        cheat(&bench, GARBLER, (Act::MESSAGE, "sum", 16 * 123), twist)[0]
            .result
            .is_ok()
    );
}

/// A wrong block is used where a masked operand is 1, which is half the time even if every secret is 0.
#[test]
fn whether_a_wrong_half_gate_is_noticed_does_not_depend_on_the_secrets() {
    let case = cases::zeros(1);
    let access = threshold(2, 1);
    let bench = case.on(&access, ONE_HONEST);
    let deviation = bench.place(GARBLER, (acts::ROWS, "garbling", 1), Twist::ONE_ERROR);
    let passes = || bench.trial(&[GARBLER], &deviation)[0].result.is_ok();
    assert!(
        [true, false]
            .into_iter()
            .all(|wanted| (0..40).any(|_| passes() == wanted))
    );
}

#[test]
fn each_garbling_has_its_own_offset_and_none_is_the_mac_key() {
    use crate::engines::hss::authenticated::Authenticator;
    use crate::sharing::{Peers, ot::Extensions};

    for (offsets, (a, b)) in iproduct!(
        quorate_net::on_loopback(2, crate::harness::TIMEOUT, |mesh| {
            let party = Peers::new(mesh);
            let channel = &party.channel;
            channel.run("keys", party.introduce()).unwrap();
            let session = channel.run("keys", Extensions::new(&party)).unwrap();
            let fresh = || {
                channel
                    .run("base OT", Authenticator::new(&party, 40, &session))
                    .unwrap()
                    .offset()
            };
            [session.offset(), fresh(), fresh()].map(u128::from_le_bytes)
        }),
        [(0, 1), (0, 2), (1, 2)]
    ) {
        assert!((offsets[a] ^ offsets[b]).count_ones() > 20);
    }
}
