//! The mathematics under the protocols: rings, prime fields, curves and access structures.

mod access;
mod curve;
mod field;
mod multiples;
mod replicated;
mod ring;

pub use access::{Access, AccessError, MAX_PARTIES, Parties, binomial, toml_fault};
pub use curve::{Curve, Ed448, Ed25519, Field127, P256, Point, Secp256k1, scalars};
pub use field::Field;
pub use multiples::Multiples;
pub use replicated::{MAX_COMPONENTS, Quorum, Replicated, ReplicationError};
pub use ring::Ring;
