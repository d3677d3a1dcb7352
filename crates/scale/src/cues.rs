//! What a companion does while its player runs a section. Every public string of bytes has a slot here.

use std::collections::HashMap;

use derive_more::Display;
use itertools::Itertools;
use num_bigint::{BigInt, BigUint};
use quorate_algebra::{Curve, MAX_PARTIES};
use quorate_dsl::graph::{Host, Kind, weights};

use crate::{Error, Result};

pub type Slot = usize;

/// A cue is displayed in words, for someone who writes a companion of their own.
#[derive(Display)]
pub enum Cue {
    #[display("#{slot} = field {index} of the request")]
    Field { slot: Slot, index: usize },
    #[display("#{slot} = {}", in_words(host, args, *kind))]
    Host {
        slot: Slot,
        host: Host,
        kind: Kind,
        args: Vec<Slot>,
    },
    #[display("#{slot} = block {index} of the {count} in #{of}")]
    Block {
        slot: Slot,
        of: Slot,
        index: usize,
        count: usize,
    },
    #[display("#{_0} is an output")]
    Output(Slot),
    #[display("type word {index} of #{slot}, as a signed 64-bit number")]
    Word { slot: Slot, index: usize },
    #[display("type #{_0} modulo the prime, in 32-bit digits from the least significant")]
    Reduced(Slot),
    #[display("type each weight of {bits} bits in #{slot}")]
    Weights { slot: Slot, bits: usize },
    #[display("player {player} alone: type the {words} 64-bit words of secret input {index}")]
    Private {
        player: usize,
        index: usize,
        words: usize,
    },
    #[display("player {player} alone: #{slot} = {len} bytes, read as scalars of {each} bytes each")]
    Received {
        slot: Slot,
        player: usize,
        len: usize,
        each: usize,
    },
    #[display("#{slot} = {len} bytes, read as 64-bit words")]
    Words { slot: Slot, len: usize },
    #[display("#{slot} = the low {len} bytes of each of {count} scalars read")]
    Scalars {
        slot: Slot,
        count: usize,
        len: usize,
    },
    #[display("#{_0} = the point that the shares read open to in the exponent")]
    Point(Slot),
    #[display("read a number, agree with all the others on everything public so far, and type 0")]
    Checkpoint,
}

fn in_words(host: &Host, args: &[Slot], kind: Kind) -> String {
    let args = args.iter().map(|arg| format!("#{arg}")).join(", ");
    let of = if args.is_empty() { "" } else { " of " };
    let explanation = host
        .explanation
        .as_deref()
        .unwrap_or("as the program's source has it");
    let len = match kind {
        Kind::Bytes(Some(len)) => format!(" ({len} bytes)"),
        _ => String::new(),
    };
    format!("{}{of}{args}{len}: {explanation}", host.name)
}

/// A player, and the other companions.
pub trait Stage {
    /// Whether the player has this `number`.
    fn plays(&self, number: usize) -> bool;
    /// Types numbers into the player.
    fn give(&mut self, numbers: &[i128]) -> Result<()>;
    /// The numbers in the player's next output.
    fn take(&mut self) -> Result<Vec<BigInt>>;
    /// Goes on only if every companion has come here with the same digest.
    fn agree(&mut self, digest: blake3::Hash) -> Result<()>;
    /// The encoded point that everyone's shares open to in the exponent.
    fn open_point(&mut self, shares: &[BigUint]) -> Result<Vec<u8>>;
}

/// Follows the cues of one section, and gives its outputs. Of the `private` inputs, it reads only its own player's.
/// Another player's output is empty.
pub fn follow(
    cues: &[Cue],
    curve: Curve,
    stage: &mut impl Stage,
    fields: &[Vec<u8>],
    private: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    let order = BigInt::from(curve.order());
    let residue = |number: &BigInt| ((number % &order + &order) % &order).into_parts().1;
    let mut slots = HashMap::<Slot, Vec<u8>>::new();
    let mut outputs = Vec::new();
    let mut transcript = blake3::Hasher::new();
    let ours: [bool; MAX_PARTIES] = std::array::from_fn(|player| stage.plays(player));
    let is_ours = |player: usize| ours[player];
    for cue in cues {
        let mut take = || {
            stage
                .take()?
                .into_iter()
                .next()
                .ok_or_else(|| Error::unavailable("the player's output has no number"))
        };
        let (&slot, bytes) = match cue {
            Cue::Field { slot, index } => (slot, fields[*index].clone()),
            Cue::Host {
                slot,
                host,
                kind,
                args,
            } => {
                let args = args.iter().map(|arg| &slots[arg][..]).collect_vec();
                (slot, host.call(&args, *kind).map_err(Error::failed_check)?)
            }
            Cue::Block {
                slot,
                of,
                index,
                count,
            } => {
                let len = slots[of].len() / count;
                (slot, slots[of][index * len..][..len].into())
            }
            Cue::Words { slot, len } => {
                let mut bytes = Vec::new();
                while bytes.len() < *len {
                    bytes.extend(low_bytes((take()? + (1u128 << 64)).magnitude(), 8));
                }
                bytes.truncate(*len);
                (slot, bytes)
            }
            Cue::Scalars { slot, count, len } => {
                let mut bytes = Vec::new();
                for _ in 0..*count {
                    bytes.extend(low_bytes(&residue(&take()?), *len));
                }
                (slot, bytes)
            }
            Cue::Point(slot) => {
                // The first number is the player's own.
                let shares = stage.take()?.iter().skip(1).map(residue).collect_vec();
                (slot, stage.open_point(&shares)?)
            }
            Cue::Output(slot) => {
                outputs.push(slots[slot].clone());
                continue;
            }
            Cue::Checkpoint => {
                take()?;
                stage.agree(transcript.finalize())?;
                stage.give(&[0])?;
                continue;
            }
            Cue::Word { slot, index } => {
                stage.give(&[word(&slots[slot], *index).cast_signed().into()])?;
                continue;
            }
            Cue::Reduced(slot) => {
                let reduced = BigUint::from_bytes_le(&slots[slot]) % curve.order();
                stage.give(&digits(&low_bytes(&reduced, curve.scalar_bytes()), 32))?;
                continue;
            }
            Cue::Weights { slot, bits } => {
                stage.give(&digits(&slots[slot], *bits))?;
                continue;
            }
            &Cue::Received {
                slot,
                player,
                len,
                each,
            } => {
                let mut bytes = Vec::new();
                while is_ours(player) && bytes.len() < len {
                    bytes.extend(low_bytes(&residue(&take()?), each));
                }
                bytes.truncate(len);
                slots.insert(slot, bytes);
                continue;
            }
            &Cue::Private {
                player,
                index,
                words,
            } => {
                if is_ours(player) {
                    stage.give(
                        &(0..words)
                            .map(|at| word(&private[index], at).into())
                            .collect_vec(),
                    )?;
                }
                continue;
            }
        };
        transcript
            .update(&(bytes.len() as u64).to_le_bytes())
            .update(&bytes);
        slots.insert(slot, bytes);
    }
    Ok(outputs)
}

/// A little-endian word of `bytes`, which are padded with zeros.
fn word(bytes: &[u8], index: usize) -> u64 {
    bytes
        .iter()
        .skip(8 * index)
        .take(8)
        .rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

fn digits(bytes: &[u8], bits: usize) -> Vec<i128> {
    weights(bytes, bits).into_iter().map_into().collect()
}

fn low_bytes(number: &BigUint, len: usize) -> Vec<u8> {
    let mut bytes = number.to_bytes_le();
    bytes.resize(len, 0);
    bytes
}
