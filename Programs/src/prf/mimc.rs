//! MiMC modulo 2^127 + 45, section 5 of Grassi, Rechberger, Rotaru, Scholl and Smart.

use std::sync::LazyLock;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::Scalar;

use super::constants::Constants;
use crate::Protocol;

/// The paper's number for a PRF that answers at most 2^115 queries.
const ROUNDS: usize = 73;

/// The first is zero.
pub(super) static CONSTANTS: LazyLock<Vec<BigUint>> = LazyLock::new(|| {
    let mut constants = Constants::new("Mimc", Curve::Field127);
    itertools::chain([BigUint::ZERO], (1..ROUNDS).map(|_| constants.draw())).collect()
});

/// A cube takes two products in a row, or with a cube tuple one opening.
///
/// The paper opens three values for a cube in both forms: a product has masks of its own, and each encryption
/// completes its cube tuples online. Ours opens two or one.
pub(super) fn encrypt<'p>(
    key: Scalar<'p>,
    block: Scalar<'p>,
    cube_tuples: bool,
    protocol: Protocol,
) -> Scalar<'p> {
    let program = key.program();
    // The same value as another operand, which waits for the request.
    let copy = |x: Scalar<'p>| x + block - block;
    CONSTANTS.iter().fold(block, |state, constant| {
        let x = state + (key + program.constant(constant.clone()));
        match (cube_tuples, protocol) {
            (false, Protocol::Best) => x * x * x,
            (false, Protocol::Paper) => x * x * copy(x),
            (true, Protocol::Best) => x.masked_power(3),
            (true, Protocol::Paper) => {
                let mask = program.mask();
                let r = mask.value();
                let square = r * r;
                let cube = square * copy(r);
                let y = mask.open_difference(x);
                let three = program.constant(3u8);
                y * y * y + three * y * y * r + three * y * square + cube
            }
        }
    }) + key
}
