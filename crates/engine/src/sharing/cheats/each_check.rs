//! For each check, a deviation that this check is the first to notice. Each test fails without its check.
//!
//! The round that only waits before a coin is tested by the hang-ups of `sweep`.

use quorate_algebra::Curve;

use crate::harness::{
    Act, CHEATER, Deviation, Outcome, QUICK, Twist, any_event, assert_caught, cases, engines,
    failed_check, threshold,
};
use crate::{Check, Error, Options, Sharing};

const SHAMIR: Options = Options {
    sharing: Sharing::Shamir,
    ..QUICK
};

#[test]
fn holders_compare_their_pseudorandom_keys_before_anyone_goes_on() {
    let outcomes = cases::everything(true, 1)
        .on(&threshold(4, 1), QUICK)
        .deviate(Act::MESSAGE, "keys", 32, Twist::ONE_ERROR);
    assert_caught(&outcomes, Check::Keys);
    assert!(!any_event(&outcomes, |event| event.span != "keys"));
}

#[test]
fn holders_compare_their_inputs_before_anyone_uses_them() {
    let case = cases::everything(true, 1);
    let access = threshold(3, 1);
    for secret in 0..3 {
        let mut bench = case.on(&access, QUICK);
        bench.jobs[CHEATER].1[secret].components[0][0] ^= 1;
        let outcomes = bench.run(&[], None);
        assert_caught(&outcomes, Check::Copies);
        assert!(!any_event(&outcomes, |event| event.act != Act::MESSAGE));
    }
}

/// A garbling opens the key under a mask in preprocessing, and a wrong copy would fail that opening first.
#[test]
fn a_keys_copies_are_compared_before_any_message_of_preprocessing_depends_on_it() {
    let case = cases::signature("ed448ph");
    let access = threshold(3, 1);
    for options in engines() {
        let mut bench = case.on(&access, options);
        bench.jobs[CHEATER].1[1].components[0][0] ^= 1;
        let outcomes = bench.run(&[], None);
        assert_caught(&outcomes, Check::Copies);
        let has_prepared = any_event(&outcomes, |event| {
            !["keys", "agreement"].contains(&event.span)
        });
        assert_eq!(
            has_prepared,
            options.engine != Some(crate::Engine::of("hss"))
        );
    }
}

#[test]
fn inputs_that_come_with_the_request_are_compared_too() {
    let circuit = quorate_circuits::bristol::read("1 3\n2 1 1\n1 1\n2 1 0 1 2 AND")
        .unwrap()
        .circuit;
    let graph = quorate_programs::circuit::evaluate(&circuit, &[], None);
    let case = crate::harness::Case {
        graph,
        secrets: vec![vec![1], vec![1]],
        requests: vec![Vec::new()],
        randomized: false,
    };
    let access = threshold(3, 1);
    let mut bench = case.on(&access, QUICK);
    bench.jobs[CHEATER].1[1].components[1][0] ^= 1;
    assert_caught(&bench.run(&[], None), Check::Copies);
}

#[test]
fn parties_that_were_told_different_things_refuse_and_use_no_secret() {
    let case = cases::signature("ed25519");
    let access = threshold(3, 1);
    type Job = (Vec<u8>, Vec<crate::Share>, Vec<crate::Request>);
    let changes: [fn(&mut Job); 5] = [
        |job| job.0.push(1),
        |job| job.2.push(job.2[0].clone()),
        |job| job.2[0][0][0] ^= 1,
        |job| job.2[0][2][0] ^= 1,
        // The same bytes in all, with one moved from the message to the context.
        |job| job.2[0][1] = vec![job.2[0][2].remove(0)],
    ];
    for change in changes {
        let mut bench = case.on(&access, QUICK);
        change(&mut bench.jobs[CHEATER]);
        let outcomes = bench.run(&[], None);
        assert!(
            outcomes
                .iter()
                .all(|outcome| matches!(outcome.result, Err(Error::Disagreement(_))))
        );
        let last = |outcome: &Outcome| outcome.events.last().map(|event| event.span);
        assert!(
            outcomes
                .iter()
                .all(|outcome| last(outcome) == Some("agreement"))
        );
    }
}

#[test]
fn parties_with_different_programs_or_options_refuse() {
    let deep = cases::everything(true, 1);
    let shallow = cases::everything(false, 1);
    let access = threshold(3, 1);
    let usual = deep.on(&access, QUICK);
    for other in [
        shallow.on(&access, QUICK),
        deep.on(&access, Options { sec: 41, ..QUICK }),
    ] {
        let errors = quorate_net::on_loopback(3, crate::harness::TIMEOUT, |mesh| {
            let plan = if mesh.me() == CHEATER {
                &other.plan
            } else {
                &usual.plan
            };
            let (label, secrets, requests) = &usual.jobs[mesh.me()];
            crate::Session::start(mesh, &access)
                .unwrap()
                .run(
                    plan,
                    crate::Job {
                        key: None,
                        label,
                        secrets,
                        requests,
                    },
                    &|_| (),
                )
                .err()
        });
        assert!(
            errors
                .iter()
                .all(|error| matches!(error, Some(Error::Disagreement(_)))),
            "{errors:?}"
        );
    }
}

#[test]
fn nothing_is_opened_on_inconsistent_products() {
    // The derivation's products are all in preprocessing, and its online ANDs open masked values at once.
    let deep = cases::everything(true, 1);
    let derivation = cases::derivation(quorate_programs::lakey::Instance::REG12, 9);
    for (case, access, options, span) in [
        (&deep, threshold(4, 1), QUICK, "circuit"),
        (&deep, threshold(5, 2), QUICK, "triples"),
        (&deep, threshold(3, 1), SHAMIR, "products"),
        (&derivation, threshold(4, 1), QUICK, "derivation"),
    ] {
        let outcomes = case
            .on(&access, options)
            .deviate(Act::MESSAGE, span, 1, Twist::ONE_ERROR);
        assert_caught(&outcomes, Check::Consistency);
        for outcome in outcomes {
            let since = outcome.events.iter().skip_while(|event| event.span != span);
            assert!(
                since.into_iter().all(|event| event.act != Act::OPENED),
                "a check value was opened"
            );
        }
    }
}

#[test]
fn an_opened_component_is_compared_with_its_other_holders() {
    let case = cases::everything(false, 1);
    let access = threshold(3, 1);
    for span in ["circuit", "point"] {
        assert_caught(
            &case
                .on(&access, QUICK)
                .deviate(Act::OPENED, span, 1, Twist::ONE_ERROR),
            Check::Opening,
        );
    }
}

#[test]
fn opened_shamir_shares_lie_on_one_polynomial() {
    let case = cases::everything(false, 1);
    let access = threshold(3, 1);
    for span in ["products", "point"] {
        assert_caught(
            &case
                .on(&access, SHAMIR)
                .deviate(Act::OPENED, span, 1, Twist::ONE_ERROR),
            Check::Polynomial,
        );
    }
}

#[test]
fn scalars_are_canonical_and_points_are_in_the_group() {
    let case = cases::everything(false, 1);
    let access = threshold(3, 1);
    // Zero bytes encode a point of order 4.
    for (options, (span, byte)) in
        itertools::iproduct!([QUICK, SHAMIR], [("products", 0xff), ("point", 0)])
    {
        let bench = case.on(&access, options);
        let events = bench.run(&[], None).swap_remove(CHEATER).events;
        let messages = events
            .iter()
            .filter(|event| event.act == Act::MESSAGE)
            .enumerate();
        let places = messages
            .filter(|(_, event)| event.span == span && event.len == 32)
            .take(2);
        let trial = |(nth, _)| {
            bench.trial(
                &[CHEATER],
                &Deviation {
                    act: Act::MESSAGE,
                    nth,
                    twist: Twist::Replace(vec![byte]),
                },
            )
        };
        assert!(
            places
                .flat_map(trial)
                .any(|outcome| failed_check(&outcome) == Some(Check::Encoding))
        );
    }
}

#[test]
fn triples_that_are_all_wrong_alike_are_caught_by_opening_some() {
    let all = Twist::Error {
        stride: 1,
        count: usize::MAX,
    };
    assert_caught(
        &cases::everything(true, 1)
            .on(&threshold(3, 1), QUICK)
            .deviate(Act::PIECE, "triples", 1, all),
        Check::OpenedTriples,
    );
}

#[test]
fn wrong_triples_are_caught_in_their_buckets_wherever_they_were_put() {
    let case = cases::everything(true, 40);
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let buckets = bench.plan.buckets.unwrap();
    // Without the shuffle, the second of these would fill one bucket and pass.
    for twist in [
        Twist::ONE_ERROR,
        Twist::Error {
            stride: buckets.count * buckets.word,
            count: buckets.size,
        },
    ] {
        let checks: Vec<_> = (0..12)
            .map(|_| failed_check(&bench.deviate(Act::PIECE, "triples", 1, twist.clone())[0]))
            .collect();
        assert!(
            checks
                .iter()
                .all(|check| matches!(check, Some(Check::Buckets | Check::OpenedTriples))),
            "{checks:?}"
        );
        assert!(checks.contains(&Some(Check::Buckets)));
    }
}

#[test]
fn a_wrong_and_is_caught_even_where_errors_would_cancel_in_a_plain_sum() {
    let case = cases::everything(true, 256);
    let access = threshold(3, 1);
    for twist in [
        Twist::ONE_ERROR,
        Twist::Error {
            stride: 16,
            count: 2,
        },
    ] {
        assert_caught(
            &case
                .on(&access, QUICK)
                .deviate(Act::PIECE, "circuit", 17, twist),
            Check::BitProducts,
        );
    }
}

#[test]
fn a_wrong_product_of_scalars_is_caught_even_where_errors_would_cancel_in_a_plain_sum() {
    let case = cases::everything(true, 2);
    let access = threshold(3, 1);
    for (options, twist) in
        itertools::iproduct!([QUICK, SHAMIR], [Twist::ONE_ERROR, Twist::Cancelling])
    {
        assert_caught(
            &case
                .on(&access, options)
                .deviate(Act::PIECE, "products", 64, twist),
            Check::ScalarProducts,
        );
    }
}

#[test]
fn nobody_releases_a_share_when_only_one_party_saw_the_last_check_fail() {
    let case = cases::signature("ed25519");
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let messages = bench
        .run(&[], None)
        .swap_remove(CHEATER)
        .events
        .into_iter()
        .filter(|event| event.act == Act::MESSAGE);
    let (nth, _) = messages
        .enumerate()
        .filter(|(_, event)| event.span == "checks" && event.len > 1)
        .last()
        .unwrap();
    let outcomes = bench.trial(
        &[CHEATER],
        &Deviation {
            act: Act::MESSAGE,
            nth,
            twist: Twist::ONE_ERROR,
        },
    );
    assert_eq!(outcomes.iter().filter_map(failed_check).count(), 1);
    assert!(!any_event(&outcomes, |event| event.act == Act::RELEASE));
}

#[test]
fn programs_that_differ_only_inside_a_public_step_or_a_circuit_have_different_fingerprints() {
    let circuit = |gate: &str| {
        quorate_circuits::bristol::read(&format!("1 3\n2 1 1\n1 1\n2 1 0 1 2 {gate}"))
            .unwrap()
            .circuit
    };
    let sign = |scheme: &str| {
        quorate_programs::eddsa::sign(
            scheme
                .parse::<quorate_programs::eddsa::Scheme>()
                .unwrap()
                .shape(b"c", &[0; 64])
                .unwrap(),
        )
    };
    let slice = |at: usize| {
        quorate_dsl::Program::record(Curve::Ed25519, |program| {
            program.output(&program.field().slice(at..at + 1))
        })
    };
    let graphs = [
        ["AND", "XOR"].map(|gate| quorate_programs::circuit::evaluate(&circuit(gate), &[], None)),
        ["ed25519ctx", "ed25519ph"].map(sign),
        [0, 1].map(slice),
    ];
    for pair in graphs {
        let [a, b] = pair.map(|graph| {
            crate::harness::plan(&graph, &threshold(3, 1), QUICK, 1)
                .unwrap()
                .fingerprint
        });
        assert_ne!(a, b);
    }
}

#[test]
fn wrong_dabits_are_caught_even_in_pairs() {
    let case = cases::ecdsa(Curve::Secp256k1);
    let access = threshold(3, 1);
    let bench = case.on(&access, QUICK);
    let pieces = bench
        .run(&[], None)
        .swap_remove(CHEATER)
        .events
        .into_iter()
        .filter(|event| event.act == Act::PIECE);
    let parities = pieces
        .enumerate()
        .filter(|(_, event)| event.span == "dabits")
        .last()
        .unwrap()
        .0;
    for twist in [
        Twist::ONE_ERROR,
        Twist::Error {
            stride: 1,
            count: 2,
        },
    ] {
        assert_caught(
            &bench.trial(
                &[CHEATER],
                &Deviation {
                    act: Act::PIECE,
                    nth: parities,
                    twist,
                },
            ),
            Check::DaBits,
        );
    }
}

#[test]
fn a_signature_is_verified_before_it_is_returned() {
    let case = cases::signature("ed25519");
    let access = threshold(3, 1);
    let mut bench = case.on(&access, QUICK);
    bench.jobs.iter_mut().for_each(|job| {
        job.2[0][0] = quorate_programs::eddsa::public_key_of_seed(
            quorate_programs::eddsa::KeyType::Ed25519,
            &[1; 32],
        )
    });
    assert_caught(
        &bench.run(&[], None),
        Check::Host(quorate_dsl::graph::HostFailed("verification")),
    );
}

#[test]
fn no_two_jobs_share_randomness_and_an_error_ends_the_session() {
    let access = threshold(3, 1);
    let graph = quorate_dsl::Program::record(Curve::Ed25519, |program| {
        program.output(&program.random_bits(128).reveal())
    });
    let plan = crate::harness::plan(&graph, &access, QUICK, 1).unwrap();
    let sessions = [(); 2].map(|()| {
        quorate_net::on_loopback(3, crate::harness::TIMEOUT, |mesh| {
            let me = mesh.me() as u8;
            let mut session = crate::Session::start(mesh, &access).unwrap();
            let mut run = |label: &[u8]| {
                session.run(
                    &plan,
                    crate::Job {
                        key: None,
                        label,
                        secrets: &[],
                        requests: &[vec![], vec![]],
                    },
                    &|_| (),
                )
            };
            let outputs = [run(b"").unwrap(), run(b"").unwrap()].concat();
            assert!(run(&[me]).is_err() && matches!(run(b""), Err(Error::Unusable(_))));
            outputs
                .iter()
                .map(|output| format!("{output:?}"))
                .collect::<Vec<_>>()
        })
        .remove(0)
    });
    assert!(itertools::Itertools::all_unique(
        &mut sessions.concat().into_iter()
    ));
}
