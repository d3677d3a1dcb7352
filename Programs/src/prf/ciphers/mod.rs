//! The PRFs of LaKey's Table 3, over secp256k1's order, each with two elements of output and 128 bits of security.
//! Their rounds and constants are those that the paper measured.

mod ciminion;
mod hydra;

use std::sync::LazyLock;

use num_bigint::BigUint;
use quorate_algebra::Curve;

use super::constants::Constants;
use super::element::{Element, add, multiply, shift};

const FIELD: Curve = Curve::Secp256k1;
/// The least power that permutes the field.
const DEGREE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cipher {
    Ciminion,
    Gmimc,
    HadesMimc,
    Hydra,
    Mimc,
    Rescue,
}

impl Cipher {
    /// The elements in a key, and in an input.
    pub fn widths(self) -> [usize; 2] {
        match self {
            Self::Ciminion => [2, 1],
            Self::Gmimc => [1, 2],
            Self::HadesMimc | Self::Rescue => [2, 2],
            Self::Hydra => [4, 1],
            Self::Mimc => [1, 1],
        }
    }

    pub fn evaluate<E: Element>(self, key: &[E], input: &[E]) -> [E; 2] {
        match self {
            Self::Ciminion => ciminion::keystream(array(key), input[0]),
            Self::Gmimc => gmimc(key[0], array(input)),
            Self::HadesMimc => hades_mimc(array(key), array(input)),
            Self::Hydra => hydra::keystream(array(key), input[0]),
            Self::Mimc => [0u8, 1].map(|counter| mimc(key[0], input[0].shifted(&counter.into()))),
            Self::Rescue => rescue(array(key), array(input)),
        }
    }
}

fn array<E: Copy, const N: usize>(elements: &[E]) -> [E; N] {
    std::array::from_fn(|place| elements[place])
}

/// Albrecht, Grassi, Rechberger, Roy and Tiessen, *MiMC*, with `⌈log₅ q⌉` rounds.
fn mimc<E: Element>(key: E, block: E) -> E {
    static CONSTANTS: LazyLock<Vec<[BigUint; 1]>> =
        LazyLock::new(|| Constants::new("Mimc", FIELD).rows(111 - 1));
    let first = (block + key).power(DEGREE);
    CONSTANTS.iter().fold(first, |state, [constant]| {
        (state + key.shifted(constant)).power(DEGREE)
    }) + key
}

/// Albrecht and others, *Feistel Structures for MPC, and More*: two branches, one key, and `⌈2 log₅ q⌉ + 4` rounds.
fn gmimc<E: Element>(key: E, block: [E; 2]) -> [E; 2] {
    static CONSTANTS: LazyLock<Vec<[BigUint; 1]>> =
        LazyLock::new(|| Constants::new("GMimc", FIELD).rows(225));
    // The last round does not swap.
    let [right, left] = CONSTANTS.iter().fold(block, |[left, right], [constant]| {
        [right + (left + key.shifted(constant)).power(DEGREE), left]
    });
    [left, right]
}

/// The matrices of the state and of the key schedule, and the round constants.
type Network = [Vec<[BigUint; 2]>; 3];

fn network(label: &str, rows: usize) -> Network {
    let mut constants = Constants::new(label, FIELD);
    [constants.cauchy(), constants.cauchy(), constants.rows(rows)]
}

/// Grassi, Lüftenegger, Rechberger, Rotaru and Schofnegger, *On a Generalization of Substitution-Permutation
/// Networks: The HADES Design Strategy*: 150 rounds with one S-box, between three full rounds at each end.
fn hades_mimc<E: Element>(mut key: [E; 2], mut state: [E; 2]) -> [E; 2] {
    static NETWORK: LazyLock<Network> = LazyLock::new(|| network("HadesMimc", 156));
    let [matrix, key_matrix, constants] = &*NETWORK;
    for (round, constants) in constants.iter().enumerate() {
        let [first, mut second] = add(state, key);
        if !(3..153).contains(&round) {
            second = second.power(DEGREE);
        }
        state = multiply(matrix, [first.power(DEGREE), second]);
        key = shift(multiply(key_matrix, key), constants);
    }
    add(state, key)
}

/// Aly, Ashur, Ben-Sasson, Dhooghe and Szepieniec's block cipher, in 24 rounds of two steps. Its key schedule is itself.
fn rescue<E: Element>(key: [E; 2], block: [E; 2]) -> [E; 2] {
    static NETWORK: LazyLock<Network> = LazyLock::new(|| network("Rescue", 2 * 24 + 1));
    static ROOT: LazyLock<BigUint> = LazyLock::new(|| {
        BigUint::from(DEGREE)
            .modinv(&(FIELD.order() - 1u8))
            .expect("the power permutes")
    });
    let [matrix, key_matrix, constants] = &*NETWORK;
    let mut injection = constants[0]
        .each_ref()
        .map(|constant| key[0].beside(constant));
    let mut key = add(key, injection);
    let mut state = add(block, key);
    for (step, constants) in constants[1..].iter().enumerate() {
        let sbox = |x: E| {
            if step % 2 == 0 {
                x.root(DEGREE, &ROOT)
            } else {
                x.power(DEGREE)
            }
        };
        injection = shift(multiply(key_matrix, injection), constants);
        key = add(multiply(matrix, key.map(sbox)), injection);
        state = add(multiply(matrix, state.map(sbox)), key);
    }
    state
}
