//! Silent threshold ECDSA on secp256k1, after Abram, Nof, Orlandi, Scholl and Shlomovits, *Low-Bandwidth Threshold
//! ECDSA via Pseudorandom Correlation Generators*. Any `n - 1` of the parties may be corrupt. They make their seeds jointly, or
//! take them from a dealer whom they trust.
//!
//! Each party expands its seed, with no talk, into *tuples*: additive shares of a nonce `x`, a mask `y`, `z = x·y` and
//! `d = key·y`, and for each peer a MAC on its share of `x`. A signature spends one. A tuple that is used twice gives
//! the key away, so it is marked as used on disk before anything that depends on it is sent.
//!
//! | module | its job |
//! |---|---|
//! | `dpf`, `ring` | point functions, and the FFT |
//! | `parameters`, `noise`, `seed`, `expand` | the generator |
//! | `deal`, `joint` | its seeds, from a dealer or without one |
//! | `store`, `count` | a party's files, and the count of used tuples that no restore can put back |
//! | `succession`, `making` | how a new seed takes the place of the old, and one party's set-up or refill |
//! | `sign` | the signing protocol |
//! | `party`, `launcher` | a party's process, and what starts them |

mod count;
mod deal;
mod dpf;
mod expand;
mod joint;
mod launcher;
mod making;
mod noise;
mod parameters;
mod party;
mod ring;
mod seed;
mod sign;
mod store;
mod succession;
#[cfg(test)]
mod tests;

use quorate_algebra::{Field, Point, Secp256k1};
use quorate_runtime::random;
use zeroize::Zeroizing;

pub use count::witness_folder;
pub use deal::deal;
pub use joint::SEC;
pub use launcher::{Launcher, party_folders};
pub use making::Made;
pub use parameters::{Lpn, Parameters};
pub use party::{Expansion, Link, Request, refill_among, serve_pipes, set_up_among, sign_among};
pub use sign::{MAX_BATCH, Signing};
pub use store::{Status, accept_move, status, unlock};

type Scalar = <Secp256k1 as Point>::Scalar;
type Secrets = Zeroizing<Vec<Scalar>>;

const SCALAR_BYTES: usize = 32;

fn random_scalar() -> Scalar {
    Field::reduce(&random::<64>())
}

fn zeros(len: usize) -> Secrets {
    vec![Scalar::ZERO; len].into()
}
