//! Resharing, parties that are away, and preprocessing that is kept in stock.

use itertools::{Itertools, iproduct};
use quorate_algebra::{Curve, Replicated};
use quorate_dsl::graph::Kind;
use quorate_testkit::bytes;

use super::{Act, Deviation, Probe, TIMEOUT, Twist, cases, engines, structures, threshold};
use crate::{Check, Error, Handover, Job, Output, Resharing, Session, Share};

const KINDS: [Kind; 3] = [Kind::Bits(19), Kind::Scalars(1), Kind::Words(4)];

fn secrets() -> [Vec<u8>; 3] {
    [
        vec![0xa7, 0x3c, 0x05],
        [bytes("scalar", 31), vec![0]].concat(),
        bytes("words", 16),
    ]
}

/// For each secret, each party's share.
fn deal(access: &Replicated) -> Vec<Vec<Share>> {
    KINDS
        .iter()
        .zip(secrets())
        .map(|(&kind, secret)| Share::deal(access, Curve::Ed25519, kind, &secret).unwrap())
        .collect()
}

/// What each new party gets. The first giver may deviate.
fn reshare(
    old: &Replicated,
    givers: &[usize],
    new: &Replicated,
    dealt: &[Vec<Share>],
    deviation: Option<Deviation>,
) -> Vec<Result<Vec<Share>, Error>> {
    hand_over(
        Resharing {
            old,
            givers,
            new,
            curve: Curve::Ed25519,
            kinds: &KINDS,
        },
        dealt,
        deviation,
    )
}

pub(super) fn hand_over(
    resharing: Resharing,
    dealt: &[Vec<Share>],
    deviation: Option<Deviation>,
) -> Vec<Result<Vec<Share>, Error>> {
    let givers = resharing.givers;
    let size = givers.len() + resharing.new.parties();
    let mut results = quorate_net::on_loopback(size, TIMEOUT, |mesh| {
        Probe::install(deviation.clone().filter(|_| mesh.me() == 0));
        let shares = givers.get(mesh.me()).map(|&giver| {
            dealt
                .iter()
                .map(|shares| shares[giver].clone())
                .collect_vec()
        });
        Handover::new(mesh).reshare(resharing, &shares.unwrap_or_default())
    });
    results.split_off(givers.len())
}

#[test]
fn any_qualified_set_hands_the_same_secrets_over_in_fresh_components() {
    let structures = structures();
    for (old, new) in structures.iter().zip(structures.iter().cycle().skip(3)) {
        let givers = old.holders(0).iter().collect_vec();
        let dealt = deal(old);
        let [first, second] = [(); 2].map(|()| {
            reshare(old, &givers, new, &dealt, None)
                .into_iter()
                .map(Result::unwrap)
                .collect_vec()
        });
        for (index, (kind, secret)) in KINDS.into_iter().zip(secrets()).enumerate() {
            let shares = first.iter().map(|shares| &shares[index]).collect_vec();
            assert_eq!(
                *Share::combine(new, Curve::Ed25519, kind, shares.into_iter().enumerate()).unwrap(),
                secret,
                "({old}) to ({new})"
            );
        }
        assert!(first.iter().zip(&second).all(|(a, b)| {
            a[2].components
                .iter()
                .chain(&b[2].components)
                .map(|c| c.to_vec())
                .all_unique()
        }));
    }
    let access = threshold(5, 2);
    assert!(
        reshare(&access, &[0, 4], &access, &deal(&access), None)
            .iter()
            .all(|result| matches!(result, Err(Error::Unusable(_))))
    );
}

#[test]
fn a_wrong_key_or_piece_is_caught_where_a_component_has_another_copy() {
    let access = threshold(3, 1);
    // Two messages make the keys, and twelve go to each new party.
    for nth in [0, 1, 2, 4, 13, 14, 37] {
        let deviation = Deviation {
            act: Act::MESSAGE,
            nth,
            twist: Twist::ONE_ERROR,
        };
        let results = reshare(
            &access,
            &[0, 1, 2],
            &access,
            &deal(&access),
            Some(deviation),
        );
        assert!(
            results
                .iter()
                .any(|result| matches!(result, Err(Error::Check(Check::Pieces)))),
            "message {nth}"
        );
    }
}

#[test]
fn those_who_are_left_fold_their_components_if_they_are_q2() {
    for access in structures() {
        let dealt = deal(&access);
        for present in (0..access.parties()).powerset() {
            let covers = |(a, b): (usize, usize)| {
                present
                    .iter()
                    .all(|&party| !access.holders(a).and(access.holders(b)).contains(party))
            };
            let is_q2 = !iproduct!(0..access.components(), 0..access.components()).any(covers);
            let Some(quorum) = access.among(&present) else {
                assert!(!is_q2, "{present:?} of ({access})");
                continue;
            };
            for ((kind, secret), shares) in KINDS.into_iter().zip(secrets()).zip(&dealt) {
                let folded = quorum
                    .members
                    .iter()
                    .map(|&party| {
                        shares[party].folded(&access, &quorum, party, Curve::Ed25519, kind)
                    })
                    .collect_vec();
                assert_eq!(
                    *Share::combine(
                        &quorum.access,
                        Curve::Ed25519,
                        kind,
                        folded.iter().enumerate()
                    )
                    .unwrap(),
                    secret
                );
            }
        }
    }
}

#[test]
fn stock_serves_one_request_with_its_own_label_and_leaves_no_preprocessing_to_do() {
    let case = cases::everything(true, 1);
    let access = threshold(3, 1);
    let shallow = cases::signature("ed448ph");
    for bench in engines()
        .map(|options| shallow.on(&access, options))
        .chain(engines().skip(1).map(|options| case.on(&access, options)))
    {
        quorate_net::on_loopback(3, TIMEOUT, |mesh| {
            let (_, secrets, requests) = &bench.jobs[mesh.me()];
            let mut session = Session::start(mesh, &access).unwrap();
            session.stock(&bench.plan, b"key", None, secrets).unwrap();
            for (label, prepares, left) in [
                (&b"other"[..], true, true),
                (b"key", false, false),
                (b"key", true, false),
            ] {
                session.take_costs();
                let outputs = session
                    .run(
                        &bench.plan,
                        Job {
                            key: None,
                            label,
                            secrets,
                            requests,
                        },
                        &|_| (),
                    )
                    .unwrap();
                assert!(
                    matches!(&outputs[0][0], Output::Public(bytes) if *bytes == bench.expected[0][0])
                );
                assert_eq!(
                    (
                        session.take_costs().offline.rounds > 0,
                        session.has_stock(&bench.plan, b"key")
                    ),
                    (prepares, left)
                );
            }
        });
    }
}

#[test]
fn holders_that_are_not_q2_find_that_their_stored_copies_differ() {
    let stored = Replicated::try_from(quorate_algebra::Access::threshold(4, 2).unwrap()).unwrap();
    let layout = stored.quorum(&[0, 1, 2, 3]).unwrap().access;
    for is_changed in [false, true] {
        let mut dealt = deal(&stored);
        dealt[2][1].components[0][3] ^= u8::from(is_changed);
        let passed = quorate_net::on_loopback(4, TIMEOUT, |mesh| {
            let shares = Vec::from_iter(dealt.iter().map(|shares| shares[mesh.me()].clone()));
            Session::start(mesh, &layout)
                .unwrap()
                .compare_stored(&stored, &shares)
                .is_ok()
        });
        assert_eq!(passed, [!is_changed; 4]);
    }
}
