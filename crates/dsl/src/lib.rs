//! The language that protocols are written in.
//!
//! A protocol is a Rust function over the values of a [`Program`]. Running the function records a
//! [`Graph`], and each back end interprets that graph. The [`clear`] one gives the reference result.
//!
//! | type | who knows it | what it is |
//! |---|---|---|
//! | [`Bytes`] | everyone | a string of bytes |
//! | [`Public`] | everyone | an integer modulo the curve's order |
//! | [`Point`] | everyone | a point of the curve |
//! | [`Scalar`], [`Scalars`] | nobody | one such integer, or a vector of them |
//! | [`Bits`] | nobody | a string of bits |
//! | [`Words`] | nobody | a vector of integers modulo 2^32 |
//!
//! A secret cannot be compared, branched on or printed, and a program names no share or check.
//! A function that misuses these types, such as by giving a circuit too few wires, panics as it records.

mod arguments;
mod bits;
mod bytes;
pub mod clear;
mod correlations;
mod description;
mod forms;
pub mod graph;
mod integers;
mod loops;
mod masks;
mod named;
mod program;
mod scalar;
mod transcript;

pub use arguments::{ArgumentError, Arguments, Form, Parameter};
pub use bits::Bits;
pub use bytes::{Bytes, HostOutput, Point};
pub use description::{Description, Workload};
pub use graph::Graph;
pub use integers::{Scalars, Words};
pub use loops::{BlockCount, Blocks, State};
pub use masks::{Combination, Factor, Mask};
pub use named::Named;
pub use program::{Program, Value};
pub use scalar::{Public, Scalar};
pub use transcript::{Digest, digest};
