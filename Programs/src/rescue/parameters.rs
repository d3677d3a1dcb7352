//! Rescue's matrix and round constants, derived as in Aly, Ashur, Ben-Sasson, Dhooghe and Szepieniec,
//! *Design of Symmetric-Key Primitives for Advanced Cryptographic Protocols*. `docs/rescue.md` spells it out.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_algebra::{Curve, Field, with_field};
use shake::digest::{ExtendableOutput, Update, XofReader};

pub(super) const ALPHA: usize = 5;
const ROUNDS: usize = 12;
/// The least primitive element, modulo either order.
const PRIMITIVE: u64 = 2;

/// Rescue over one field.
pub struct Parameters {
    /// The MDS matrix, by rows.
    pub mds: Vec<Vec<BigUint>>,
    /// What is added at the start and after each step. A round has two steps.
    pub round_constants: Vec<Vec<BigUint>>,
    /// The exponent of the fifth root.
    pub(super) root: BigUint,
}

impl Parameters {
    /// The parameters of keys on an Edwards curve.
    ///
    /// # Panics
    /// For another curve.
    pub fn of(curve: Curve) -> Arc<Self> {
        static DERIVED: [OnceLock<Arc<Parameters>>; 2] = [const { OnceLock::new() }; 2];
        let index = [Curve::Ed25519, Curve::Ed448]
            .iter()
            .position(|&edwards| edwards == curve)
            .expect("Rescue is defined over the orders of the Edwards curves");
        DERIVED[index]
            .get_or_init(|| Self::new(curve, super::width(curve), ROUNDS))
            .clone()
    }

    /// Those for any `width` and any number of `rounds`, derived in the same way.
    pub fn new(curve: Curve, width: usize, rounds: usize) -> Arc<Self> {
        with_field!(curve, F => Self::derive::<F>(width, rounds)).into()
    }

    pub(super) fn permute_in_clear<F: Field>(&self, state: Vec<F>) -> Vec<F> {
        let elements = |row: &Vec<BigUint>| {
            row.iter()
                .map(|x| F::reduce(&x.to_bytes_le()))
                .collect_vec()
        };
        let mds = self.mds.iter().map(elements).collect_vec();
        states(
            state,
            self.round_constants.iter().map(elements),
            &mds,
            &self.root,
        )
        .pop()
        .unwrap_or_default()
    }

    fn derive<F: Field>(width: usize, rounds: usize) -> Self {
        let root = BigUint::from(ALPHA)
            .modinv(&(F::modulus() - 1u8))
            .expect("the fifth power is a permutation");
        let mds = mds_matrix::<F>(width);

        let mut stream = shake::Shake256::default()
            .chain(b"winteriscoming")
            .finalize_xof();
        let mut chunk = vec![0; F::BYTES + 1];
        let mut vector = || {
            (0..width)
                .map(|_| {
                    stream.read(&mut chunk);
                    F::reduce(&chunk)
                })
                .collect_vec()
        };
        let first = vector();
        let matrix = (0..width).map(|_| vector()).collect_vec();
        let offset = vector();
        let injections = std::iter::successors(Some(first), |previous| {
            Some(affine(&matrix, previous, &offset))
        });

        // The key schedule is the cipher itself, on the zero key.
        let round_constants = states(
            vec![F::ZERO; width],
            injections.take(2 * rounds + 1),
            &mds,
            &root,
        );
        let integers = |row: &Vec<F>| {
            row.iter()
                .map(|x| BigUint::from_bytes_le(&x.to_integer()))
                .collect()
        };
        Self {
            mds: mds.iter().map(integers).collect(),
            round_constants: round_constants.iter().map(integers).collect(),
            root,
        }
    }
}

/// The state after the first constant is added, and after each step: S-box, matrix, next constant.
fn states<F: Field>(
    mut state: Vec<F>,
    constants: impl Iterator<Item = Vec<F>>,
    mds: &[Vec<F>],
    root: &BigUint,
) -> Vec<Vec<F>> {
    let alpha = BigUint::from(ALPHA);
    constants
        .enumerate()
        .map(|(step, constant)| {
            let exponent = if step % 2 == 1 { root } else { &alpha };
            state = match step {
                0 => state
                    .iter()
                    .zip(constant)
                    .map(|(&x, constant)| x + constant)
                    .collect(),
                _ => affine(
                    mds,
                    &state.iter().map(|x| x.pow(exponent)).collect_vec(),
                    &constant,
                ),
            };
            state.clone()
        })
        .collect()
}

fn affine<F: Field>(matrix: &[Vec<F>], vector: &[F], offset: &[F]) -> Vec<F> {
    matrix
        .iter()
        .zip(offset)
        .map(|(row, &offset)| {
            row.iter()
                .zip(vector)
                .fold(offset, |sum, (&a, &x)| sum + a * x)
        })
        .collect()
}

/// The right half of the reduced echelon form of the Vandermonde matrix `g^(ij)`. Its leading minors are
/// Vandermonde determinants too, so no pivot is zero.
fn mds_matrix<F: Field>(width: usize) -> Vec<Vec<F>> {
    let mut rows = (0..width)
        .map(|i| {
            (0..2 * width)
                .map(|j| F::small(PRIMITIVE).pow(&(i * j).into()))
                .collect_vec()
        })
        .collect_vec();
    for column in 0..width {
        let inverse = rows[column][column].invert();
        let pivot = rows[column].iter().map(|&x| x * inverse).collect_vec();
        for row in &mut rows {
            let factor = row[column];
            for (x, &pivot) in row.iter_mut().zip(&pivot) {
                *x = *x - factor * pivot;
            }
        }
        rows[column] = pivot;
    }
    rows.into_iter().map(|row| row[width..].to_vec()).collect()
}
