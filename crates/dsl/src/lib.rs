//! The language that protocols are written in.
//!
//! A protocol is a Rust function over the values of a [`Program`]. Running the function records a
//! [`Graph`], and each back end interprets that graph. The [`clear`] one gives the reference result.
//!
//! | type | who knows it | what it is |
//! |---|---|---|
//! | [`Bytes`] | everyone | a string of bytes |
//! | [`Public`] | everyone | an integer modulo the curve's order |
//! | [`Scalar`], [`Scalars`] | nobody | one such integer, or a vector of them |
//! | [`Bits`] | nobody | a string of bits |
//! | [`Words`] | nobody | a vector of integers modulo 2^32 |
//!
//! A secret cannot be compared, branched on or printed, and a program names no party, share or check.
//! A function that misuses these types, such as by giving a circuit too few wires, panics as it records.
#![doc = include_str!("../../../docs/programs.md")]

mod bits;
mod bytes;
pub mod clear;
pub mod graph;
mod integers;
mod masks;
mod program;
mod scalar;

pub use bits::Bits;
pub use bytes::Bytes;
pub use graph::Graph;
pub use integers::{Scalars, Words};
pub use masks::{Combination, Factor, Mask};
pub use program::{Program, State, Value};
pub use scalar::{Public, Scalar};
