//! Silent threshold ECDSA on secp256k1, after Abram, Nof, Orlandi, Scholl and Shlomovits, *Low-Bandwidth Threshold
//! ECDSA via Pseudorandom Correlation Generators*. Any `n - 1` of the parties may be corrupt, but the dealer is trusted.
//!
//! Each party expands its seed, with no talk, into *tuples*: additive shares of a nonce `x`, a mask `y`, `z = x·y` and
//! `d = key·y`, and for each peer a MAC on its share of `x`. A signature spends one. A tuple that is used twice gives
//! the key away, so it is marked as used on disk before anything that depends on it is sent.
//!
//! | module | its job |
//! |---|---|
//! | `dpf`, `ring` | point functions, and the FFT |
//! | `parameters`, `seed`, `deal`, `expand` | the generator |
//! | `store`, `count` | a party's files, and the count of used tuples that no restore can put back |
//! | `sign` | the protocol |
//! | `party`, `launcher` | a party's process, and what starts them |

mod count;
mod deal;
mod dpf;
mod expand;
mod launcher;
mod parameters;
mod party;
mod ring;
mod seed;
mod sign;
mod store;
#[cfg(test)]
mod tests;

use quorate_algebra::{Field, Point, Secp256k1};
use quorate_runtime::random;
use zeroize::Zeroizing;

pub use count::witness_folder;
pub use deal::deal;
pub use launcher::{Launcher, party_folders};
pub use parameters::{Lpn, Parameters};
pub use party::{Expansion, Request, serve_pipes, sign_among};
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
