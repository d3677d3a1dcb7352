//! The PRFs of LaKey's Table 3, over secp256k1's order, each with two elements of output and 128 bits of security.
//! Their rounds and constants are those that the paper measured.

mod ciminion;
mod hydra;

use std::iter::zip;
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
    Rescue { width: usize, rounds: usize },
}

impl Cipher {
    /// The elements in a key, and in an input.
    pub fn widths(self) -> [usize; 2] {
        match self {
            Self::Ciminion => [2, 1],
            Self::Gmimc => [1, 2],
            Self::HadesMimc => [2, 2],
            Self::Rescue { width, .. } => [width; 2],
            Self::Hydra => [4, 1],
            Self::Mimc => [1, 1],
        }
    }

    pub fn evaluate<E: Element>(self, key: &[E], input: &[E]) -> Vec<E> {
        match self {
            Self::Ciminion => ciminion::keystream(array(key), input[0]).into(),
            Self::Gmimc => gmimc(key[0], array(input)).into(),
            Self::HadesMimc => hades_mimc(key.into(), input.into()),
            Self::Hydra => hydra::keystream(array(key), input[0]).into(),
            Self::Mimc => [0u8, 1]
                .map(|counter| mimc(key[0], input[0].shifted(&counter.into())))
                .into(),
            Self::Rescue { rounds, .. } => rescue(key, input, rounds),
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

/// A substitution-permutation network with a key schedule.
struct Network {
    matrix: Vec<Vec<BigUint>>,
    key_matrix: Vec<Vec<BigUint>>,
    constants: Vec<Vec<BigUint>>,
}

impl Network {
    fn new(label: &str, width: usize, rows: usize) -> Self {
        let mut constants = Constants::new(label, FIELD);
        Self {
            matrix: constants.cauchy(width),
            key_matrix: constants.cauchy(width),
            constants: (0..rows).map(|_| constants.row(width)).collect(),
        }
    }

    /// One step of the affine part of the key schedule.
    fn next<E: Element>(&self, key: &[E], constants: &[BigUint]) -> Vec<E> {
        zip(multiply(&self.key_matrix, key), constants)
            .map(|(x, constant)| x.shifted(constant))
            .collect()
    }
}

fn sum<E: Element>(a: &[E], b: &[E]) -> Vec<E> {
    zip(a, b).map(|(&a, &b)| a + b).collect()
}

/// Grassi, Lüftenegger, Rechberger, Rotaru and Schofnegger, *On a Generalization of Substitution-Permutation
/// Networks: The HADES Design Strategy*: 150 rounds with one S-box, between three full rounds at each end.
fn hades_mimc<E: Element>(mut key: Vec<E>, mut state: Vec<E>) -> Vec<E> {
    static NETWORK: LazyLock<Network> = LazyLock::new(|| Network::new("HadesMimc", 2, 156));
    for (round, constants) in NETWORK.constants.iter().enumerate() {
        let [first, mut second] = array(&sum(&state, &key));
        if !(3..153).contains(&round) {
            second = second.power(DEGREE);
        }
        state = multiply(&NETWORK.matrix, &[first.power(DEGREE), second]);
        key = NETWORK.next(&key, constants);
    }
    sum(&state, &key)
}

/// Aly, Ashur, Ben-Sasson, Dhooghe and Szepieniec's block cipher, in so many `rounds` of two steps. Its key schedule is itself.
fn rescue<E: Element>(key: &[E], block: &[E], rounds: usize) -> Vec<E> {
    static ROOT: LazyLock<BigUint> = LazyLock::new(|| {
        BigUint::from(DEGREE)
            .modinv(&(FIELD.order() - 1u8))
            .expect("the power permutes")
    });
    let network = Network::new("Rescue", key.len(), 2 * rounds + 1);
    let mut injection = Vec::from_iter(
        network.constants[0]
            .iter()
            .map(|constant| key[0].beside(constant)),
    );
    let mut key = sum(key, &injection);
    let mut state = sum(block, &key);
    for (step, constants) in network.constants[1..].iter().enumerate() {
        let sbox = |&x: &E| {
            if step % 2 == 0 {
                x.root(DEGREE, &ROOT)
            } else {
                x.power(DEGREE)
            }
        };
        let layer =
            |state: &[E]| multiply(&network.matrix, &Vec::from_iter(state.iter().map(sbox)));
        injection = network.next(&injection, constants);
        key = sum(&layer(&key), &injection);
        state = sum(&layer(&state), &key);
    }
    state
}
