//! Oblivious transfer alone: honest, with a cheating sender, and with a cheating receiver.

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Prg, Seed};
use quorate_testkit::bytes;

use super::base::{Chosen, Receiver, Sender};
use super::extension::{Holder, TREES, Verifier, row_bytes};
use super::tree;
use crate::error::{Check, Result};
use crate::sharing::Challenge;
use crate::workers::Workers;

const OFFSET: Block = *b"\x35\x07an offset here";
const PAIR: [usize; 2] = [0, 1];

fn base_ots(offset: Block) -> (Vec<Seed>, Chosen) {
    let sender = Sender::new(PAIR);
    let receiver = Receiver::new(PAIR, offset);
    let sent = sender.message().to_vec();
    (
        sender.finish(receiver.message()).unwrap().to_vec(),
        receiver.finish(&sent).unwrap(),
    )
}

/// Extends on `choices`, lets `cheat` at the corrections, and gives the MACs and keys if the check passes.
fn extend(
    ends: &mut (Holder, Verifier),
    choices: &[u8],
    cheat: impl Fn(&mut [u8]),
) -> Option<[Vec<Block>; 2]> {
    let (macs, mut corrections) = ends.0.extend(&Workers::new(1), choices);
    cheat(&mut corrections);
    let keys = ends.1.extend(&Workers::new(3), &corrections);
    let challenge = Challenge::new(&mut Prg::new(&[9; 32]), 128);
    keys.verify(
        &challenge,
        &challenge.fold([choices]),
        macs.prove(&challenge).as_bytes(),
    )
    .then(|| [macs, keys.into_rows()].map(|rows| rows.columns(0, 8 * choices.len()).to_vec()))
}

fn ends(offset: Block, cheat: impl Fn(&mut [u8])) -> Result<(Holder, Verifier)> {
    let (strings, chosen) = base_ots(offset);
    let (holder, mut message) = Holder::new(&strings);
    cheat(&mut message);
    Ok((holder, Verifier::new(&chosen, &message)?))
}

#[test]
fn the_receiver_gets_the_string_that_it_chose_and_no_other() {
    let (strings, chosen) = base_ots(OFFSET);
    assert!(strings.iter().all_unique());
    for (index, pair) in strings.chunks(2).enumerate() {
        assert_eq!(
            chosen.strings[index],
            pair[usize::from(bits::get(&OFFSET, index))]
        );
    }
}

#[test]
fn a_receiver_that_repeats_or_replays_its_points_gets_no_two_strings_alike() {
    let repeated = Receiver::new(PAIR, OFFSET).message()[..32].repeat(256);
    assert!(
        Sender::new(PAIR)
            .finish(&repeated)
            .unwrap()
            .iter()
            .all_unique()
    );

    let sender = Sender::new([0, 2]);
    let receiver = Receiver::new(PAIR, OFFSET);
    let sent = sender.message().to_vec();
    let strings = sender.finish(receiver.message()).unwrap();
    assert!(
        receiver
            .finish(&sent)
            .unwrap()
            .strings
            .iter()
            .all(|string| !strings.contains(string))
    );
}

#[test]
fn either_side_refuses_the_identity_and_what_is_no_point() {
    for byte in [0, 0xff] {
        assert_eq!(
            Receiver::new(PAIR, OFFSET).finish(&[byte; 32]).err(),
            Some(Check::Encoding.into())
        );
        assert_eq!(
            Sender::new(PAIR).finish(&[byte; Receiver::BYTES]).err(),
            Some(Check::Encoding.into())
        );
    }
}

#[test]
fn every_mac_is_its_key_plus_its_bit_times_the_offset() {
    for offset in [OFFSET, [0; 16], [0xff; 16]] {
        let mut ends = ends(offset, |_| ()).unwrap();
        let mut seen = Vec::new();
        for len in [64, 4160, 64] {
            let choices = bytes(len, len);
            let [macs, keys] = extend(&mut ends, &choices, |_| ()).unwrap();
            for (index, (mac, key)) in macs.iter().zip(&keys).enumerate() {
                assert_eq!(
                    *mac,
                    if bits::get(&choices, index) == 1 {
                        key.plus(offset)
                    } else {
                        *key
                    }
                );
            }
            seen.extend(macs);
        }
        assert!(seen.iter().all_unique());
    }
}

#[test]
fn a_wrong_tree_is_caught_wherever_the_verifier_uses_it() {
    let used =
        (0..tree::DEPTH).map(|level| 64 * level + 32 * usize::from(bits::get(&OFFSET, level)));
    for place in used.chain([64 * tree::DEPTH, 64 * tree::DEPTH + 32, Holder::BYTES - 1]) {
        assert_eq!(
            ends(OFFSET, |message| message[place] ^= 1).err(),
            Some(Check::Trees.into()),
            "{place}"
        );
    }
}

#[test]
fn other_choices_for_one_tree_pass_only_if_its_bits_of_the_offset_were_guessed() {
    let mut ends = ends(OFFSET, |_| ()).unwrap();
    let choices = bytes("choices", 128);
    for tree in 0..TREES {
        let guessed = OFFSET[tree / 2] >> (4 * (tree % 2)) & 15 == 0;
        // The second pair of errors would cancel in a plain sum of the row.
        for places in [&[5][..], &[0, 16]] {
            let cheat = |corrections: &mut [u8]| {
                places
                    .iter()
                    .for_each(|at| corrections[128 * tree + at] ^= 1)
            };
            assert_eq!(
                extend(&mut ends, &choices, cheat).is_some(),
                guessed,
                "tree {tree}"
            );
        }
    }
}

/// The verifier's own deviations are its offset and its challenge. Neither shows it the choices.
#[test]
fn a_cheating_verifier_learns_nothing_of_the_choices() {
    let (strings, chosen) = base_ots(OFFSET);
    let (mut holder, message) = Holder::new(&strings);
    let (_, corrections) = holder.extend(&Workers::new(1), &[0; 64]);
    assert!(corrections.chunks(64).chain([&[0; 64][..]]).all_unique());

    // With the strings of one path, another path's tree fails its check: the last leaf is out of reach.
    for level in 0..tree::DEPTH {
        let other = tree::regrow(
            OFFSET[0] ^ 1 << level,
            &chosen.strings[..tree::DEPTH],
            &message[..tree::BYTES],
        );
        assert!(other.is_err());
    }
    // Every row has random bits at its end, which move the folded choices over all their values.
    for sec in [40, 128] {
        let challenge = Challenge::new(&mut Prg::new(&[2; 32]), sec);
        let len = row_bytes([128], sec);
        let folded = |seed: usize| {
            challenge
                .fold([&[0; 128][..], &bytes(seed, len - 128)])
                .to_vec()
        };
        assert!(len - 128 >= 16 * folded(0).len() && (0..50).map(folded).all_unique());
    }
}
