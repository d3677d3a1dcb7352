//! Whatever garbling shows lies under a mask. Each test fails if one of those masks is left at zero.

use itertools::Itertools;
use quorate_algebra::Ring;

use super::{GARBLED, OT};
use crate::Verification;
use crate::engines::hss::authenticated::Authenticator;
use crate::harness::{Probe, TIMEOUT, cases, threshold};
use crate::sharing::ot::Extensions;
use crate::sharing::{Binary, Bits, Party, Shared};

/// On zeros a masked value is its mask, so a mask that was opened, or used twice, would be seen twice.
/// The first places of each shuffle are logged too.
#[test]
fn nothing_but_the_result_is_the_same_twice_in_a_run_or_in_two() {
    let case = cases::zeros(1);
    let access = threshold(3, 1);
    for options in [GARBLED, OT] {
        let bench = case.on(&access, options);
        let learned = [(); 2]
            .into_iter()
            .flat_map(|()| bench.run(&[], None).swap_remove(0).learned);
        let masked = learned
            .filter(|(span, value)| {
                !["triples", "checks", "program"].contains(span) && value.len() >= 16
            })
            .collect_vec();
        assert_eq!(
            masked.iter().filter(|(span, _)| *span == "ands").count(),
            2 * 3
        );
        assert!(
            masked
                .iter()
                .map(|(_, value)| value)
                .chain([&vec![0; 16]])
                .all_unique(),
            "{masked:?}"
        );
    }
}

#[test]
fn the_checks_of_authenticated_bits_show_nothing_of_them() {
    let access = threshold(3, 1);
    quorate_net::on_loopback(3, TIMEOUT, |mesh| {
        let probe = Probe::install(None);
        let party = Party::new(mesh, &access);
        party.channel.run("keys", party.exchange_keys()).unwrap();
        party.begin_job(1);
        let parent = party
            .channel
            .run("base OT", Extensions::new(&party))
            .unwrap();
        let authenticator = party
            .channel
            .run("base OT", Authenticator::new(&party, 128, &parent))
            .unwrap();
        probe.all_sent();

        party
            .channel
            .run("bits", authenticator.authenticate(&[(&[0; 64], 512)]))
            .unwrap();
        let (_, proof) = probe
            .all_sent()
            .into_iter()
            .find(|(_, message)| message.len() == 64)
            .unwrap();
        assert!(proof.chunks(16).all(|folded| folded != [0; 16]));

        let binary = Binary::new(&party, 128, Verification::Proof);
        let zeros = Shared::zeros(2, 64);
        party
            .channel
            .run(
                "bridge",
                authenticator.bridge(Bits::Replicated(&binary), &zeros),
            )
            .unwrap();
        assert!(probe.all_learned().iter().all(|(_, sums)| *sums != [0; 16]));
    });
}

/// Without their pads, one party's shares of the four rows of a gate would add up to zero in any column
/// but its own.
#[test]
fn shares_of_rows_are_hidden_by_a_sharing_of_zero() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let outcome = case.on(&access, GARBLED).run(&[], None).swap_remove(2);
    let (_, shares) = outcome
        .sent
        .iter()
        .rfind(|(span, _)| *span == "garbling")
        .unwrap();
    let (gates, _) = shares.as_chunks::<16>().0.as_chunks::<8>();
    assert!(!gates.is_empty());
    assert!(gates.iter().all(|rows| {
        rows.iter()
            .step_by(2)
            .fold([0; 16], |sum, &row| sum.plus(row))
            != [0; 16]
    }));
}
