//! The vector form of LowMC, section 2.2.2 of Grassi, Rechberger, Rotaru, Scholl and Smart.
//!
//! The paper packs the state into elements of a binary field for its linear layers. SPDZ cannot take such an element
//! apart without opening it under random bits, which is a second round for each layer. Replicated shares could be taken
//! apart for free, so this form sends the paper's messages only to measure them.

use quorate_circuits::lowmc::{LowMc, Method};
use quorate_dsl::Bits;

pub(super) fn encrypt_by_vectors<'p>(round_keys: &Bits<'p>, block: &Bits<'p>) -> Bits<'p> {
    let len = block.len();
    let key = |index: usize| round_keys.slice(index * len..(index + 1) * len);
    (0..round_keys.len() / len - 1).fold(block.xor(&key(0)), |packed, round| {
        let (opened, mask) = packed.open_masked();
        let state = opened.bits().xor(&mask);
        key(round + 1)
            .then(&state)
            .apply(&LowMc::measured().round(round, Method::Plain))
    })
}
