//! Correlated oblivious transfer between two parties, secure against either one's cheating. There is no
//! I/O here: each step takes and gives bytes.
//!
//! The *holder* chooses bits and gets a MAC for each. The *verifier* has an offset and gets the keys, with
//! `MAC = key + bit · offset`. It is the receiver of the base OTs, and its choices there are its offset.

mod base;
mod extension;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use self::base::{Receiver, Sender};
pub(crate) use self::extension::{Holder, Keys, TREES, Verifier, row_bytes};

type Seeds = zeroize::Zeroizing<Vec<quorate_simd::Seed>>;
