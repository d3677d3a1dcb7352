//! MiMC modulo 2^127 + 45, section 5 of Grassi, Rechberger, Rotaru, Scholl and Smart.

use std::sync::LazyLock;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::Scalar;

use super::constants::Constants;

/// The paper's number for a PRF that answers at most 2^115 queries.
const ROUNDS: usize = 73;

/// The first is zero.
pub(super) static CONSTANTS: LazyLock<Vec<BigUint>> = LazyLock::new(|| {
    let mut constants = Constants::new("Mimc", Curve::Field127);
    itertools::chain([BigUint::ZERO], (1..ROUNDS).map(|_| constants.draw())).collect()
});

/// A cube takes two products in a row, or with a cube tuple one opening.
pub(super) fn encrypt<'p>(key: Scalar<'p>, block: Scalar<'p>, cube_tuples: bool) -> Scalar<'p> {
    CONSTANTS.iter().fold(block, |state, constant| {
        let x = state + (key + key.program().constant(constant.clone()));
        if cube_tuples {
            x.masked_power(3)
        } else {
            x * x * x
        }
    }) + key
}
