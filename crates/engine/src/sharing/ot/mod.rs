//! Correlated oblivious transfer, secure against either party's cheating.
//!
//! The *holder* chooses bits and gets a MAC for each. The *verifier* has an offset and gets the keys, with
//! `MAC = key + bit · offset`. It is the receiver of the base OTs, and its choices there are its offset.
//!
//! `base`, `tree` and `extension` are for two parties and have no I/O: each step takes and gives bytes. `pairs` runs them
//! between every two parties of a session.

mod base;
mod cost;
mod extension;
mod pairs;
#[cfg(test)]
mod tests;
mod tree;

use quorate_algebra::Ring;
use quorate_simd::{Block, Level, Rekeyed};

#[cfg(test)]
pub(crate) use self::extension::Holder;
pub(crate) use self::extension::Rows;
pub(crate) use self::pairs::{Extended, Extensions};
#[cfg(any(test, feature = "cheat"))]
use crate::channel::probe::{Act, Caught};

/// As many as an offset has bits.
pub(crate) const BASE_OTS: usize = 128;

/// It makes other choices with one peer than it keeps, and than it makes with the others.
#[cfg(any(test, feature = "cheat"))]
pub(crate) const CHOICES: Act = Act::cheat("choices", Caught::IfItMatters);

type Seeds = zeroize::Zeroizing<Vec<quorate_simd::Seed>>;

/// The hashes of the MACs and keys of one vector of OTs, from a coin's `salt` and from the numbers of the verifier, the
/// holder and the vector. Each OT has an AES key of its own.
pub(crate) fn hashes(salt: Block, [verifier, holder, vector]: [usize; 3]) -> Rekeyed {
    let tweak = ((vector << 16 | holder << 8 | verifier) as u128) << 64;
    Rekeyed::new(salt.plus(tweak.to_le_bytes()), Level::chosen())
}
