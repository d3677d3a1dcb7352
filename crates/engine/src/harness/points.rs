//! The point of a conversion's mask is opened in the round after the agreement on its request, and never earlier.

use super::{Act, Probe, TIMEOUT, any_event, cases, engines, threshold};
use crate::{Error, Session};

#[test]
fn the_masks_point_goes_out_beside_the_first_message_after_the_agreement() {
    let case = cases::signature("ed448ph");
    let access = threshold(3, 1);
    for options in engines() {
        for outcome in case.on(&access, options).run(&[], None) {
            let messages = || {
                outcome
                    .events
                    .iter()
                    .filter(|event| event.act == Act::MESSAGE)
            };
            let agreement = messages().rfind(|event| event.span == "agreement").unwrap();
            let mut point = messages()
                .filter(|event| event.span == "commitment")
                .peekable();
            assert!(
                point.peek().is_some() && point.all(|event| event.round == agreement.round + 1)
            );
        }
    }
}

/// With many such points open, a choice among old messages would forge a signature.
#[test]
fn neither_stock_nor_a_request_that_is_not_agreed_shows_the_point() {
    let case = cases::signature("ed448ph");
    let access = threshold(3, 1);
    for options in engines() {
        let mut bench = case.on(&access, options);
        quorate_net::on_loopback(3, TIMEOUT, |mesh| {
            let probe = Probe::install(None);
            let secrets = &bench.jobs[mesh.me()].1;
            Session::start(mesh, &access)
                .unwrap()
                .stock(&bench.plan, b"key", None, secrets)
                .unwrap();
            let sent = probe.all_sent();
            assert!(!sent.is_empty() && sent.iter().all(|(span, _)| *span != "commitment"));
        });

        bench.jobs[2].2[0][2][0] ^= 1;
        let outcomes = bench.run(&[], None);
        assert!(
            outcomes
                .iter()
                .all(|outcome| matches!(outcome.result, Err(Error::Disagreement(_))))
        );
        assert!(!any_event(&outcomes, |event| event.span == "commitment"));
    }
}
