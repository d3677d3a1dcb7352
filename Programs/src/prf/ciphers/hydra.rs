//! Grassi, Øygarden, Schofnegger and Walch, *From Farfalle to Megafono via Ciminion: The PRF Hydra for MPC
//! Applications*: the body, and the first of the heads.

use std::array::from_fn;
use std::ops::Range;
use std::sync::LazyLock;

use num_bigint::BigUint;

use super::{Constants, DEGREE, Element, FIELD, add, shift};

/// Two external rounds come before these, and four after.
const INTERNAL_ROUNDS: Range<usize> = 2..2 + 41;
const BODY_ROUNDS: usize = INTERNAL_ROUNDS.end + 4;
const HEAD_ROUNDS: usize = 39;

/// A matrix of ones, but for its first column and its diagonal. For each row, by how much those two exceed one.
struct Matrix(Vec<[BigUint; 2]>);

struct Parameters {
    internal: Matrix,
    head: Matrix,
    body_constants: Vec<[BigUint; 4]>,
    head_constants: Vec<[BigUint; 8]>,
}

static PARAMETERS: LazyLock<Parameters> = LazyLock::new(|| {
    let [mut matrices, mut constants] =
        ["HydraMatrices", "HydraConstants"].map(|label| Constants::new(label, FIELD));
    Parameters {
        internal: Matrix::draw(&mut matrices, 4),
        head: Matrix::draw(&mut matrices, 8),
        body_constants: constants.rows(BODY_ROUNDS),
        head_constants: constants.rows(HEAD_ROUNDS),
    }
});

/// The first two elements of the keystream, under the initial value (1, 1, 1).
pub(super) fn keystream<E: Element>(key: [E; 4], nonce: E) -> [E; 2] {
    let one = nonce.beside(&1u8.into());
    let (state, sum) = body(add([nonce, one, one, one], key));
    let start = join(add(state, key), sum);
    let end = head(start, join(key, external(key)));
    [end[0] + start[0], end[1] + start[1]]
}

/// The last state, and the sum of those after each of the other rounds.
fn body<E: Element>(input: [E; 4]) -> ([E; 4], [E; 4]) {
    let mut state = external(input);
    let mut states = Vec::new();
    for (round, constants) in PARAMETERS.body_constants.iter().enumerate() {
        let [a, b, c, d] = state;
        let mixed = if INTERNAL_ROUNDS.contains(&round) {
            let term = ((a - b + c - d).power(2) + (a + b - c - d)).power(2);
            PARAMETERS.internal.times(state.map(|x| x + term))
        } else {
            external(state.map(|x| x.power(DEGREE)))
        };
        state = shift(mixed, constants);
        states.push(state);
    }
    (
        state,
        states[1..BODY_ROUNDS - 1]
            .iter()
            .copied()
            .fold(states[0], add),
    )
}

fn head<E: Element>(start: [E; 8], key: [E; 8]) -> [E; 8] {
    PARAMETERS
        .head_constants
        .iter()
        .fold(start, |state, constants| {
            let term = (sum(&state[..4]) - sum(&state[4..])).power(2);
            add(
                PARAMETERS.head.times(state.map(|x| x + term)),
                shift(key, constants),
            )
        })
}

/// The circulant matrix of (3, 2, 1, 1).
fn external<E: Element>(state: [E; 4]) -> [E; 4] {
    let total = sum(&state);
    from_fn(|row| total + state[row] + state[row] + state[(row + 1) % 4])
}

fn sum<E: Element>(elements: &[E]) -> E {
    elements[1..].iter().fold(elements[0], |sum, &x| sum + x)
}

fn join<E: Element>(first: [E; 4], second: [E; 4]) -> [E; 8] {
    from_fn(|place| [first, second][place / 4][place % 4])
}

impl Matrix {
    fn draw(constants: &mut Constants, size: usize) -> Self {
        let mut excess = || constants.draw() - 1u8;
        Self(
            (0..size)
                .map(|row| [excess(), if row == 0 { BigUint::ZERO } else { excess() }])
                .collect(),
        )
    }

    fn times<E: Element, const N: usize>(&self, vector: [E; N]) -> [E; N] {
        let total = sum(&vector);
        from_fn(|row| {
            total + vector[0].scaled(&self.0[row][0]) + vector[row].scaled(&self.0[row][1])
        })
    }
}
