//! The zero-knowledge check of ANDs: honest runs, and a lie at each of its steps.

use itertools::{Itertools, iproduct};
use quorate_simd::clmul;

use crate::harness::{
    Act, CHEATER, Deviation, PROVED, Probe, TIMEOUT, Twist, assert_caught, cases, engines,
    structures, threshold,
};
use crate::sharing::proof_shape::{Shape, TILE};
use crate::sharing::{Binary, Party, Shared};
use crate::{Check, Error, Options, Sharing, Verification};

#[test]
fn every_kind_of_step_on_every_structure() {
    for (access, deep) in iproduct!(structures(), [false, true]) {
        cases::everything(deep, 2)
            .on(&access, PROVED)
            .assert_right();
    }
    let access = threshold(3, 1);
    for (batch, sec) in [(1, 128), (9, 64), (300, 40)] {
        cases::everything(true, batch)
            .on(
                &access,
                Options {
                    sec,
                    sharing: Sharing::Shamir,
                    ..PROVED
                },
            )
            .assert_right();
    }
    for options in engines().map(|options| Options {
        verification: PROVED.verification,
        ..options
    }) {
        let messages = (0..9).map(|message| vec![message]).collect_vec();
        cases::signing("ed25519", &[3; 32], &[], &messages)
            .on(&access, options)
            .assert_right();
    }
}

#[test]
fn a_wrong_and_is_caught_even_where_errors_would_cancel_in_a_plain_sum() {
    let case = cases::zeros(64);
    let access = threshold(3, 1);
    let bench = case.on(&access, PROVED);
    // In one word, in two words of a row, and in two rows.
    for twist in [
        Twist::ONE_ERROR,
        Twist::Cancelling,
        Twist::Error {
            stride: 8,
            count: 2,
        },
        Twist::Error {
            stride: 512,
            count: 2,
        },
    ] {
        assert_caught(
            &bench.deviate(Act::PIECE, "triples", 1024, twist),
            Check::Proof,
        );
    }
}

/// An error on a table's diagonal shows in that step, and any other in the next.
#[test]
fn a_wrong_table_is_caught_at_every_step_and_in_every_repetition() {
    let case = cases::adder();
    let access = threshold(3, 1);
    let bench = case.on(&access, Options { sec: 64, ..PROVED });
    let pieces = bench
        .run(&[], None)
        .swap_remove(CHEATER)
        .events
        .into_iter()
        .filter(|event| event.act == Act::PIECE);
    for (nth, event) in pieces
        .enumerate()
        .filter(|(_, event)| event.span == "checks")
    {
        let size = event.len / 16;
        let rows = (event.len / 16).isqrt();
        // The pairs would cancel under coins that are all alike, or the same on both sides.
        let pairs = [vec![1, rows], vec![1, 2], vec![rows, 2 * rows]];
        for place in [0, 1, size, 2 * size - 1]
            .map(|place| vec![place])
            .into_iter()
            .chain(pairs)
        {
            assert_caught(
                &bench.trial(
                    &[CHEATER],
                    &Deviation {
                        act: Act::PIECE,
                        nth,
                        twist: Twist::At(place),
                    },
                ),
                Check::Proof,
            );
        }
    }
}

/// What the first party saw of a proof.
struct Seen {
    result: Result<(), Error>,
    /// The words of each coin and challenge, and last of what was opened.
    learned: Vec<Vec<u64>>,
    acts: Vec<Act>,
}

/// Verifies `len` bytes of products of zeros, with wrong ones at `errors`.
fn prove(len: usize, sec: usize, errors: &[usize]) -> Seen {
    let access = threshold(3, 1);
    let seen = quorate_net::on_loopback(3, TIMEOUT, |mesh| {
        let deviation = (mesh.me() == CHEATER).then(|| Deviation {
            act: Act::PIECE,
            nth: 0,
            twist: Twist::At(errors.into()),
        });
        let probe = Probe::install(deviation);
        let party = Party::new(mesh, &access);
        party.channel.run("keys", party.exchange_keys()).unwrap();
        party.begin_job(1);
        let binary = Binary::new(&party, sec, Verification::Proof);
        let result = party.channel.run("checks", async {
            binary
                .optimistic(Shared::zeros(2, len), Shared::zeros(2, len))
                .await?;
            binary.verify(&party.consistent().await?).await
        });
        let words = |(_, bytes): (_, Vec<u8>)| {
            bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes)
                .collect()
        };
        Seen {
            result,
            learned: probe.all_learned().into_iter().map(words).collect(),
            acts: probe.events().iter().map(|event| event.act).collect(),
        }
    });
    seen.into_iter().next().unwrap()
}

#[test]
fn the_first_and_the_last_and_are_covered_at_every_length() {
    for len in [1, TILE - 1, TILE, TILE + 1, 5 * TILE + 7, 37 * TILE] {
        assert_eq!(prove(len, 40, &[]).result, Ok(()));
        for error in [0, len - 1] {
            assert_eq!(
                prove(len, 40, &[error]).result,
                Err(Check::Proof.into()),
                "{error} of {len}"
            );
        }
    }
    assert_eq!(
        prove(2 * TILE, 40, &[0, TILE]).result,
        Err(Check::Proof.into())
    );
}

#[test]
fn each_table_has_its_own_coin_once_it_is_fixed() {
    let acts = prove(5 * TILE, 40, &[])
        .acts
        .into_iter()
        .filter(|act| [Act::PIECE, Act::COIN].contains(act));
    // The products themselves, the first table, those between, and the last.
    assert_eq!(
        acts.collect_vec(),
        [Act::PIECE, Act::COIN].repeat(3 + Shape::new(5 * TILE, 40).steps().count())
    );
}

#[test]
fn no_challenge_or_mask_serves_twice_and_only_random_products_and_zeros_are_opened() {
    let mut fresh = Vec::new();
    for Seen {
        result,
        mut learned,
        ..
    } in [(); 2].map(|()| prove(100, 128, &[]))
    {
        let opened = learned.pop().unwrap();
        assert!(result.is_ok() && opened.len() == 3 * Shape::new(100, 128).opened());
        for claim in opened.chunks(opened.len() / 3) {
            assert!(
                claim[2] == clmul::product(claim[0], claim[1])
                    && claim[3..].iter().all(|&word| word == 0)
            );
            fresh.extend(&claim[..2]);
        }
        assert!(learned.concat().len() > 3 * 3 * 64);
        fresh.extend(learned.concat());
    }
    assert!(fresh.into_iter().chain([0]).all_unique());
}

#[test]
fn drawn_triples_hide_each_operand_under_a_mask_of_its_own() {
    let case = cases::zeros(4);
    let access = threshold(3, 1);
    let bench = case.on(&access, PROVED);
    let learned = [(); 2]
        .into_iter()
        .flat_map(|()| bench.run(&[], None).swap_remove(0).learned);
    let masked = learned
        .filter(|(span, _)| *span == "ands")
        .map(|(_, value)| value)
        .collect_vec();
    assert!(masked.len() == 4 && masked.iter().chain([&vec![0; 64]]).all_unique());
}
