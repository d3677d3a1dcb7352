//! Cheaters against inputs from one party and outputs to one party, and what the others see of those.

use itertools::Itertools;

use crate::harness::sweep::structures;
use crate::harness::{
    Act, CHEATER, Deviation, Outcome, QUICK, TIMEOUT, Twist, any_event, assert_caught, cases,
    engines, failed_check, threshold,
};
use crate::{Check, Job, Session};

/// The honest parties' outcomes at (3,1), when the cheater flips a bit in the first message in `span` that has `len`
/// bytes and is sent in the last or the first round there.
fn flip(span: &str, len: usize, last: bool) -> Vec<Outcome> {
    let case = cases::private(1);
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let events = bench.run(&[], None).swap_remove(CHEATER).events;
    let messages = events.iter().filter(|event| event.act == Act::MESSAGE);
    let places = messages
        .positions(|event| event.span == span && event.len == len)
        .collect_vec();
    let nth = places[if last { places.len() - 1 } else { 0 }];
    bench.trial(
        &[CHEATER],
        &Deviation {
            act: Act::MESSAGE,
            nth,
            twist: Twist::ONE_ERROR,
        },
    )
}

#[test]
fn every_place_on_every_engine() {
    for (access, options) in structures()
        .iter()
        .cartesian_product(engines().collect_vec())
        .filter(|(access, options)| {
            crate::harness::engines_for(access).any(|engine| options.engine == Some(engine))
        })
    {
        cases::private(1)
            .on(access, options)
            .sweep(if access.parties() == 3 { 24 } else { 2 });
    }
}

#[test]
fn an_owner_that_sends_two_inputs_is_caught_before_either_is_used() {
    let outcomes = flip("inputs", 3, true);
    assert_caught(&outcomes, Check::Consistency);
    assert!(!any_event(&outcomes, |event| event.span == "conversion"
        || event.act == Act::START_OPENING));
}

#[test]
fn a_wrong_share_of_a_mask_is_caught_before_the_owner_sends_its_input() {
    let outcomes = flip("inputs", 32, false);
    assert_caught(&outcomes, Check::Opening);
    for outcome in &outcomes {
        let inputs = outcome.events.iter().filter(|event| event.span == "inputs");
        assert!(inputs.map(|event| event.round).all_equal());
    }
}

#[test]
fn a_wrong_share_of_an_output_is_caught_by_its_receiver() {
    let outcomes = flip("outputs", 32, true);
    assert!(
        outcomes
            .iter()
            .any(|outcome| failed_check(outcome) == Some(Check::Opening))
    );
}

#[test]
fn an_input_is_sent_under_a_fresh_mask_and_an_output_only_to_its_receiver() {
    let graph = quorate_dsl::Program::record(quorate_algebra::Curve::Ed25519, |program| {
        program.output_to(3, &program.input_bits_from(1, 8000));
    });
    let case = crate::harness::Case {
        graph,
        secrets: vec![vec![0; 1000]],
        requests: vec![Vec::new()],
        randomized: false,
    };
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let runs = [(); 2].map(|()| bench.run(&[], None));
    let masked = runs.each_ref().map(|run| {
        let sent = run[0]
            .sent
            .iter()
            .find(|(span, bytes)| *span == "inputs" && bytes.len() == 1000);
        &sent.unwrap().1
    });
    assert!(masked[0] != masked[1] && masked[0].iter().unique().count() > 200);

    // The mask goes to the owner alone. Then the second party gets the masked input, and no share of the output.
    let received = |party: usize| {
        let thousands = |sent: fn(&Outcome) -> &[u64]| {
            runs[0]
                .iter()
                .map(|from| sent(from)[party] / 1000)
                .sum::<u64>()
        };
        [
            thousands(|from| &from.costs.offline.sent),
            thousands(|from| &from.costs.online.sent),
        ]
    };
    assert_eq!([0, 1, 2].map(received), [[1, 0], [0, 1], [0, 2]]);
}

#[test]
fn a_users_deviation_is_caught_or_is_told_the_places_that_there_are() {
    let case = cases::private(1);
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let run = |cheat: &str| {
        quorate_net::on_loopback(3, TIMEOUT, |mesh| {
            let me = mesh.me();
            let (label, secrets, requests) = &bench.jobs[me];
            let mut session = Session::start(mesh, &access)?;
            if me == CHEATER {
                session.cheat(cheat.into());
            }
            session.run(
                &bench.plan,
                Job {
                    key: None,
                    label,
                    secrets,
                    requests,
                },
                &|_| (),
            )?;
            Ok::<_, crate::Error>(session.missed_cheat())
        })
    };
    assert!(run("Program: piece").contains(&Err(Check::BitProducts.into())));
    assert!(run("conversion").iter().all(Result::is_err));
    let places = run("nowhere").swap_remove(CHEATER).unwrap().unwrap();
    assert!(places.contains(&"conversion:piece".into()), "{places:?}");
}
