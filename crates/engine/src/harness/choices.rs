//! What the cost model chooses, and that the parties choose alike.

use std::time::Duration;

use quorate_circuits::Goal;
use quorate_net::Network;

use super::{LOOPBACK, TIMEOUT, cases, threshold};
use crate::{Conditions, Engine, Options, Plan, Session, Verification};

const AUTO: Options = Options {
    engine: None,
    verification: None,
    ..super::QUICK
};

fn conditions(rtt_us: u64, mbit: Option<u64>) -> Conditions {
    Conditions {
        network: Network {
            rtt: Duration::from_micros(rtt_us),
            bandwidth: mbit.map(|mbit| mbit * 1_000_000),
            links: Vec::new(),
        },
        ..LOOPBACK
    }
}

#[test]
fn the_choice_follows_the_round_trip_the_bandwidth_and_the_batch() {
    let case = cases::signature("ed25519-paper");
    let choose = |corrupt: usize, batch, conditions: &Conditions| {
        let access = threshold(2 * corrupt + 1, corrupt);
        Plan::new(&case.graph, &access, AUTO, batch, conditions)
            .unwrap()
            .summary()
    };
    let stocked = Conditions {
        has_stock: true,
        ..conditions(1_000, Some(100))
    };
    for (corrupt, batch, conditions, engine, goal) in [
        (1, 1, LOOPBACK, "mrz", Goal::Size),
        (1, 1, conditions(100_000, Some(100)), "mrz", Goal::Size),
        (1, 1, conditions(1_000, Some(2)), "rss", Goal::Depth),
        (1, 1, stocked, "mrz", Goal::Size),
        (1, 64, conditions(100_000, Some(100)), "mrz", Goal::Size),
        (1, 4096, LOOPBACK, "rss", Goal::Size),
        (1, 4096, conditions(100_000, Some(100)), "rss", Goal::Depth),
        (2, 1, LOOPBACK, "rss", Goal::Depth),
        (2, 1, conditions(2_000, None), "hss", Goal::Size),
        (2, 1, conditions(2_000, Some(10)), "rss", Goal::Depth),
    ] {
        let summary = choose(corrupt, batch, &conditions);
        assert_eq!(
            (summary.engine.name(), summary.goal),
            (engine, goal),
            "{batch} with {corrupt} corrupt under {conditions:?}"
        );
    }
    assert_eq!(
        choose(2, 1, &conditions(100_000, None)).verification,
        Some(Verification::Triples)
    );

    let access = threshold(3, 1);
    let slow = conditions(0, Some(100));
    let prediction = Plan::new(&case.graph, &access, AUTO, 1024, &slow)
        .unwrap()
        .predict(1024, &slow);
    assert!(prediction.offline.bytes + prediction.online.bytes <= 1024 * 60_000);
}

#[test]
fn one_slow_link_of_a_ring_costs_a_third_of_what_three_do() {
    let case = cases::signature("ed25519-paper");
    let plan = super::plan(&case.graph, &threshold(3, 1), super::QUICK, 1).unwrap();
    let everywhere = conditions(100_000, None);
    let mut once = LOOPBACK;
    once.network.links.push(quorate_net::LinkConditions {
        between: [0, 2],
        rtt: Some(everywhere.network.rtt),
        bandwidth: None,
    });
    let [once, everywhere] =
        [once, everywhere].map(|conditions| plan.predict(1, &conditions).online.time);
    assert!(
        (0.33..0.36).contains(&once.div_duration_f64(everywhere)),
        "{once:?} of {everywhere:?}"
    );
}

#[test]
fn a_message_that_is_too_long_to_garble_stays_on_secret_sharing() {
    let case = cases::signing("ed25519", &[1; 32], &[], &[vec![0; 1 << 16]]);
    let plan = Plan::new(
        &case.graph,
        &threshold(3, 1),
        AUTO,
        1,
        &conditions(100_000, None),
    )
    .unwrap();
    assert_eq!(plan.summary().engine, Engine::of("rss"));
}

#[test]
fn the_parties_find_the_same_conditions_and_refuse_different_networks() {
    let access = threshold(4, 1);
    let network = conditions(30_000, Some(100)).network;
    let found = quorate_net::on_loopback(4, TIMEOUT, |mesh| {
        let me = mesh.me() as u32;
        let mut session = Session::start(mesh, &access).unwrap();
        let found = session.survey(network.clone(), 1 + me as usize).unwrap();
        assert!(
            session
                .survey(
                    Network {
                        bandwidth: Some(0),
                        ..network.clone()
                    },
                    2
                )
                .is_err()
        );
        let refusal = session
            .survey(
                Network {
                    rtt: me * network.rtt,
                    ..network.clone()
                },
                2,
            )
            .unwrap_err();
        assert!(!refusal.is_failed_check());
        found
    });
    assert!(
        found
            .iter()
            .all(|conditions| *conditions == found[0] && conditions.network.rtt >= network.rtt)
    );
}

#[test]
fn a_delay_that_nobody_announced_is_measured() {
    let access = threshold(3, 1);
    let network = conditions(50_000, None).network;
    quorate_net::on_loopback(3, TIMEOUT, |mut mesh| {
        mesh.emulate(&network).unwrap();
        let party = crate::sharing::Party::new(mesh, &access);
        let found = party
            .channel
            .run("survey", party.channel.survey(Network::default(), 2))
            .unwrap();
        assert!(found.0.rtt >= network.rtt / 3);
    });
}

/// A busy machine can only make the link look slower.
#[test]
fn a_narrow_link_that_nobody_announced_is_measured() {
    let access = threshold(3, 1);
    let network = conditions(0, Some(10)).network;
    quorate_net::on_loopback(3, TIMEOUT, |mut mesh| {
        mesh.emulate(&network).unwrap();
        let party = crate::sharing::Party::new(mesh, &access);
        let survey = party.channel.survey(Network::default(), 2);
        let (found, _) = party.channel.run("survey", survey).unwrap();
        assert!(
            found.bandwidth.is_some_and(|found| found <= 20_000_000),
            "{found:?}"
        );
    });
}

#[test]
fn a_party_that_reports_different_measurements_causes_a_refusal_at_most() {
    let access = threshold(3, 1);
    let outcomes = quorate_net::on_loopback(3, TIMEOUT, |mesh| {
        let party = crate::sharing::Party::new(mesh, &access);
        if party.me < 2 {
            let result = party
                .channel
                .run("survey", party.channel.survey(Network::default(), 2));
            return result.err();
        }
        let lie = async {
            for _ in 0..3 {
                party.channel.confirm().await;
            }
            for (peer, time) in [(0, 0), (1, u64::MAX)] {
                party.channel.send(peer, &time.to_le_bytes());
                party.channel.expect(peer, 8);
            }
            party.channel.round().await;
            party
                .peers()
                .for_each(|peer| party.channel.receive(peer, 8, |_| ()));
            party.channel.agree([7; 32]).await
        };
        party.channel.run("survey", lie).err()
    });
    assert!(
        outcomes
            .iter()
            .all(|error| matches!(error, Some(crate::Error::Disagreement(_)))),
        "{outcomes:?}"
    );
}

/// Parties of different builds must agree on a plan, so its fingerprint may change only with the version of the wire.
#[test]
fn the_fingerprint_of_a_plan_is_pinned() {
    let case = cases::everything(true, 1);
    let options = Options {
        goal: Some(Goal::Size),
        conversion: Some(crate::Conversion::EdaBits),
        ..super::QUICK
    };
    let plan = super::plan(&case.graph, &threshold(3, 1), options, 1).unwrap();
    assert_eq!(
        blake3::Hash::from(plan.fingerprint).to_hex().as_str(),
        "c67c81df9a36b7d7b40c38afd55eb2da16a29a7101ef3f7bafc8ff8de6d41f8a"
    );
}
