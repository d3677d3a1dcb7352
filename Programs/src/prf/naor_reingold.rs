//! Naor and Reingold's PRF on P-256, section 3 of Grassi, Rechberger, Rotaru, Scholl and Smart.
//!
//! The paper trusts its inputs to be bits, but other values would give away relations among the keys.
//! Here the point is not revealed until they have been checked.

use quorate_dsl::{Bytes, Combination, Public, Scalar};
use sha2::{Digest, Sha256};

use crate::Protocol;

pub(super) const INPUT_BITS: usize = 128;

/// SHA-256 of the compressed point `k_0 · Π k_i^x_i · G`, reduced.
pub(super) fn evaluate<'p>(
    key: &[Scalar<'p>],
    input: &[Scalar<'p>],
    constant_rounds: bool,
    protocol: Protocol,
) -> Bytes<'p> {
    let program = key[0].program();
    let one = program.constant(1u8);
    // In our protocol `x = d + m`, so that both the factor `1 + x(k - 1)` and the error `x(x - 1)` are linear in prepared secrets.
    let (factors, errors): (Vec<_>, Vec<_>) = input
        .iter()
        .zip(&key[1..])
        .map(|(&x, &k)| {
            let step = k - one;
            if protocol == Protocol::Paper {
                return ((one + x * step).into(), x * x - x);
            }
            let mask = program.mask();
            let m = mask.value();
            let d = mask.open_difference(x);
            let factor = Combination {
                constant: one,
                terms: vec![(d, step), (one, m * step)],
            };
            (factor, d * (x + m - one) + (m * m - m))
        })
        .unzip();

    let exponent = if constant_rounds {
        // Bar-Ilan and Beaver: each factor is opened under a mask, and the masks are divided out together.
        let open = |factor| {
            let (mask, value) = program.factor(1);
            (mask.open_product(factor), value)
        };
        let (opened, masks): (Vec<_>, Vec<_>) = factors.iter().map(open).unzip();
        product(&opened) * (key[0] * product(&masks).invert())
    } else {
        product(&Vec::from_iter(
            factors.iter().map(Combination::value).chain([key[0]]),
        ))
    };
    let point = (program.span("input check", || one_if_all_zero(&errors)) * exponent)
        .reveal_times_generator();
    program
        .host("encoding", [point.encoding()], |[point]| {
            Some(Sha256::digest(point).0)
        })
        .explained("its SHA-256")
        .to_public()
        .to_bytes()
}

fn product<T: Copy + std::ops::Mul<Output = T>>(factors: &[T]) -> T {
    match factors.split_at(factors.len() / 2) {
        ([], [only]) => *only,
        (low, high) => product(low) * product(high),
    }
}

/// Otherwise the parties abort, and learn no more. The coin is revealed only once the inputs are fixed.
fn one_if_all_zero<'p>(errors: &[Scalar<'p>]) -> Public<'p> {
    let program = errors[0].program();
    let coin = program.random_scalar().reveal();
    let sum = errors[1..]
        .iter()
        .fold(errors[0], |sum, &error| coin * sum + error);
    let sum = program.factor(1).0.open_product(&sum.into()).to_bytes();
    program
        .host("inputs are bits", [sum], |[sum]| {
            sum.iter().all(|&byte| byte == 0).then_some([1])
        })
        .explained("the byte 1; stop unless every byte is 0")
        .to_public()
}
