//! What a companion does while its player runs a section. Every public string of bytes has a slot here.

use std::collections::HashMap;
use std::fmt;

use num_bigint::{BigInt, BigUint};
use quorate_algebra::Curve;
use quorate_dsl::graph::{Host, Kind, weights};

use crate::{Error, Result};

pub(crate) type Slot = usize;

pub(crate) enum Cue {
    Field { slot: Slot, index: usize },
    Host { slot: Slot, host: Host, kind: Kind, args: Vec<Slot> },
    Block { slot: Slot, of: Slot, index: usize, count: usize },
    Output(Slot),
    Word { slot: Slot, index: usize },
    Reduced(Slot),
    Weights { slot: Slot, bits: usize },
    Private { index: usize, words: usize },
    Words { slot: Slot, len: usize },
    Scalars { slot: Slot, count: usize, len: usize },
    Point(Slot),
    Checkpoint,
}

/// The cue in words, for someone who writes a companion of their own.
impl fmt::Display for Cue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field { slot, index } => write!(f, "#{slot} = field {index} of the request"),
            Self::Host { slot, host, args, .. } => {
                write!(
                    f,
                    "#{slot} = {}({})",
                    host.name,
                    itertools::join(args.iter().map(|arg| format!("#{arg}")), ", ")
                )
            }
            Self::Block { slot, of, index, count } => {
                write!(f, "#{slot} = block {index} of the {count} in #{of}")
            }
            Self::Output(slot) => write!(f, "#{slot} is an output"),
            Self::Word { slot, index } => {
                write!(f, "type word {index} of #{slot}, as a signed 64-bit number")
            }
            Self::Reduced(slot) => {
                write!(f, "type #{slot} modulo the prime, in 32-bit digits from the least significant")
            }
            Self::Weights { slot, bits } => write!(f, "type each weight of {bits} bits in #{slot}"),
            Self::Private { index, words } => {
                write!(f, "player 0 alone: type the {words} 64-bit words of secret input {index}")
            }
            Self::Words { slot, len } => write!(f, "#{slot} = {len} bytes, read as 64-bit words"),
            Self::Scalars { slot, count, len } => {
                write!(f, "#{slot} = the low {len} bytes of each of {count} scalars read")
            }
            Self::Point(slot) => {
                write!(f, "#{slot} = the point that the shares read open to in the exponent")
            }
            Self::Checkpoint => {
                write!(f, "read a number, agree with all the others on everything public so far, and type 0")
            }
        }
    }
}

/// A player, and the other companions.
pub(crate) trait Stage {
    /// Types numbers into the player.
    fn give(&mut self, numbers: &[i128]) -> Result<()>;
    /// The numbers in the player's next output.
    fn take(&mut self) -> Result<Vec<BigInt>>;
    /// Goes on only if every companion has come here with the same digest.
    fn agree(&mut self, digest: blake3::Hash) -> Result<()>;
    /// The encoded point that everyone's shares open to in the exponent.
    fn open_point(&mut self, shares: &[BigUint]) -> Result<Vec<u8>>;
}

/// Follows the cues of one section, and gives its outputs. Only player 0's companion has `private` inputs.
pub(crate) fn follow(
    cues: &[Cue],
    curve: Curve,
    stage: &mut impl Stage,
    fields: &[Vec<u8>],
    private: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    let order = BigInt::from(curve.order());
    let residue = |number: &BigInt| ((number % &order + &order) % &order).into_parts().1;
    let (mut slots, mut outputs, mut transcript) =
        (HashMap::<Slot, Vec<u8>>::new(), Vec::new(), blake3::Hasher::new());
    for cue in cues {
        let mut take = || {
            stage
                .take()?
                .into_iter()
                .next()
                .ok_or_else(|| Error::Lost("the player's output has no number".into()))
        };
        let (&slot, bytes) = match cue {
            Cue::Field { slot, index } => (slot, fields[*index].clone()),
            Cue::Host { slot, host, kind, args } => {
                let args: Vec<&[u8]> = args.iter().map(|arg| &slots[arg][..]).collect();
                (slot, host.call(&args, *kind).map_err(|failed| Error::Check(failed.to_string()))?)
            }
            Cue::Block { slot, of, index, count } => {
                (slot, slots[of][index * (slots[of].len() / count)..][..slots[of].len() / count].into())
            }
            Cue::Words { slot, len } => {
                let word = |_| Ok(low_bytes(&((take()? + (BigInt::from(1u8) << 64u8)).into_parts().1), 8));
                (slot, (0..len.div_ceil(8)).map(word).collect::<Result<Vec<_>>>()?.concat()[..*len].into())
            }
            Cue::Scalars { slot, count, len } => (
                slot,
                (0..*count)
                    .map(|_| Ok(low_bytes(&residue(&take()?), *len)))
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
            ),
            Cue::Point(slot) => {
                // The first number is the player's own.
                let shares: Vec<BigUint> = stage.take()?.iter().skip(1).map(residue).collect();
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
            typed => {
                stage.give(&numbers(typed, curve, &slots, private))?;
                continue;
            }
        };
        transcript.update(&(bytes.len() as u64).to_le_bytes()).update(&bytes);
        slots.insert(slot, bytes);
    }
    Ok(outputs)
}

/// What a cue has the companion type.
fn numbers(cue: &Cue, curve: Curve, slots: &HashMap<Slot, Vec<u8>>, private: &[Vec<u8>]) -> Vec<i128> {
    let word = |bytes: &[u8], index: usize| {
        bytes.iter().skip(8 * index).take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    match cue {
        Cue::Word { slot, index } => vec![word(&slots[slot], *index).cast_signed().into()],
        Cue::Reduced(slot) => {
            let reduced =
                low_bytes(&(BigUint::from_bytes_le(&slots[slot]) % curve.order()), curve.scalar_bytes());
            weights(&reduced, 32).into_iter().map(i128::from).collect()
        }
        Cue::Weights { slot, bits } => weights(&slots[slot], *bits).into_iter().map(i128::from).collect(),
        Cue::Private { index, words } => private
            .get(*index)
            .into_iter()
            .flat_map(|bytes| (0..*words).map(|at| word(bytes, at).into()))
            .collect(),
        _ => unreachable!("the other cues type nothing"),
    }
}

fn low_bytes(number: &BigUint, len: usize) -> Vec<u8> {
    let mut bytes = number.to_bytes_le();
    bytes.resize(len, 0);
    bytes
}
