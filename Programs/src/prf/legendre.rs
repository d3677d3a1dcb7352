//! The Legendre PRF, section 4 of Grassi, Rechberger, Rotaru, Scholl and Smart, in two rounds.
//!
//! The input is opened under additive masks once, for all the symbols. What is left of each symbol's argument
//! is then known to preprocessing, and so is its product with the mask that hides that argument.

use num_bigint::BigUint;
use quorate_dsl::{Combination, Scalar};

/// The symbols in a field element.
pub(super) const SYMBOLS: usize = 128;

/// `Σ 2^i L(y_i)`, where `L` is 1 on a square and 0 on none. The key has a row for each `i`, as long as the
/// input `x`, and `y_i` is the inner product of `(1, row)` with `(x, its length)`.
pub(super) fn evaluate<'p>(key: &[Scalar<'p>], input: &[Scalar<'p>]) -> Scalar<'p> {
    let program = key[0].program();
    let (masks, opened): (Vec<_>, Vec<_>) = input
        .iter()
        .map(|&x| {
            let mask = program.mask();
            (mask.value(), mask.open_difference(x))
        })
        .unzip();
    let half = program.constant((program.curve().order() + 1u8) >> 1);
    let length = program.constant(input.len());

    let symbols = key.chunks(input.len()).enumerate().map(|(place, row)| {
        let (&last, row) = row.split_last().expect("a row is as long as the input");
        let prepared = row
            .iter()
            .zip(&masks[1..])
            .fold(masks[0] + length * last, |sum, (&k, &m)| sum + k * m);
        let terms = opened[1..]
            .iter()
            .copied()
            .zip(row.iter().copied())
            .chain([(program.constant(1u8), prepared)]);
        let (factor, sign) = program.factor_with_symbol();
        let masked = factor.open_product(&Combination {
            constant: opened[0],
            terms: terms.collect(),
        });
        (
            masked.symbol(),
            program.constant(BigUint::ONE << place) * sign,
        )
    });
    let ones = program.constant((BigUint::ONE << (key.len() / input.len())) - 1u8);
    half * (Scalar::dot(symbols) + ones)
}
