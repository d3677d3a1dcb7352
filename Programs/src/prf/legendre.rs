//! The Legendre PRF, section 4 of Grassi, Rechberger, Rotaru, Scholl and Smart, in two rounds.
//!
//! In our protocol the input is opened under additive masks once, for all the symbols. What is left of each symbol's
//! argument is then known to preprocessing, and so is its product with the mask that hides that argument.

use num_bigint::BigUint;
use quorate_dsl::{Combination, Factor, Scalar};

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
    let length = program.constant(input.len());

    compose(key.chunks(input.len()).map(|row| {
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
        let argument = Combination {
            constant: opened[0],
            terms: terms.collect(),
        };
        (argument, program.factor_with_symbol())
    }))
}

/// The same by Figure 7 for each symbol: the argument is multiplied by its mask online.
pub(super) fn evaluate_by_paper<'p>(key: &[Scalar<'p>], input: &[Scalar<'p>]) -> Scalar<'p> {
    let program = key[0].program();
    let length = program.constant(input.len());
    compose(key.chunks(input.len()).map(|row| {
        let (&last, row) = row.split_last().expect("a row is as long as the input");
        let argument = row
            .iter()
            .zip(&input[1..])
            .fold(input[0] + length * last, |sum, (&k, &x)| sum + k * x);
        (argument.into(), program.factor_with_drawn_symbol())
    }))
}

/// The number whose bits are the symbols of some arguments, each of which comes with a mask and that mask's symbol.
fn compose<'p>(
    arguments: impl Iterator<Item = (Combination<'p>, (Factor<'p>, Scalar<'p>))>,
) -> Scalar<'p> {
    let symbols = Vec::from_iter(arguments.enumerate().map(
        |(place, (argument, (factor, sign)))| {
            (
                factor.open_product(&argument).symbol(),
                sign.program().constant(BigUint::ONE << place) * sign,
            )
        },
    ));
    let program = symbols[0].1.program();
    let half = program.constant((program.curve().order() + 1u8) >> 1);
    let ones = program.constant((BigUint::ONE << symbols.len()) - 1u8);
    half * (Scalar::dot(symbols) + ones)
}
