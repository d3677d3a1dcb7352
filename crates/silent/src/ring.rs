//! The polynomials modulo `X^N - 1` over secp256k1's order `q`, where `N` divides `q - 1`.
//!
//! Their values at the `N`th roots of unity multiply one by one, so an element of the ring is `N` scalars. Those come
//! from Cooley and Tukey's FFT over the prime factors of `N`. The large primes 149 and 631 take Rader's step, which
//! makes their transform a Toeplitz matrix, and that is multiplied by Karatsuba's method in its transposed form:
//!
//! ```text
//! | B A | |u|   | (A + B)·v + B·(u - v) |
//! | C B | |v| = | (B + C)·u - B·(u - v) |
//! ```

use std::iter::successors;

use itertools::Itertools;
use quorate_algebra::Field;

use crate::{Scalar, Secrets, zeros};

/// The small prime factors of `q - 1`.
const PRIMES: [usize; 9] = [2, 2, 2, 2, 2, 2, 3, 149, 631];
const PRIMITIVE: u64 = 7;
/// The largest matrix that is multiplied entry by entry.
const LEAF: usize = 5;

/// Every `N` that there is a ring for.
pub fn degrees() -> impl Iterator<Item = usize> {
    PRIMES
        .iter()
        .fold(vec![1], |degrees, prime| {
            degrees
                .iter()
                .flat_map(|degree| [*degree, degree * prime])
                .collect()
        })
        .into_iter()
}

pub struct Ring {
    /// The powers of a primitive root of unity.
    pub roots: Vec<Scalar>,
    stages: Vec<Rader>,
}

/// The transform of a prime length.
struct Rader {
    /// The powers of a generator modulo the prime.
    order: Vec<usize>,
    /// The size of the matrix, padded so that it halves down to a leaf.
    size: usize,
    /// The diagonals of the matrices at the bottom. Entry `(i, j)` of one of size `n` is at `n + i - j`.
    leaves: Vec<Scalar>,
}

impl Ring {
    pub fn new(degree: usize) -> Self {
        let root = Field::pow(
            Scalar::small(PRIMITIVE),
            &((<Scalar as Field>::modulus() - 1u8) / degree),
        );
        let roots = successors(Some(Scalar::ONE), |&power| Some(power * root))
            .take(degree)
            .collect_vec();
        let mut rest = degree;
        let primes = PRIMES
            .into_iter()
            .filter(|&prime| rest.is_multiple_of(prime).then(|| rest /= prime).is_some());
        Self {
            stages: primes.map(|prime| Rader::new(prime, &roots)).collect(),
            roots,
        }
    }

    /// The values of the polynomial with these `coefficients`, at each of the roots in turn.
    pub fn evaluate(&self, coefficients: &[Scalar]) -> Secrets {
        let largest = self.stages.last().map_or(0, |stage| stage.size + 1);
        let mut values = zeros(self.roots.len());
        self.transform(
            coefficients,
            &mut values,
            &self.stages,
            &mut zeros(5 * largest),
        );
        values
    }

    /// The transform of so many evenly spaced elements of `input` as there is room for in `values`.
    fn transform(
        &self,
        input: &[Scalar],
        values: &mut [Scalar],
        stages: &[Rader],
        space: &mut [Scalar],
    ) {
        let Some((stage, later)) = stages.split_first() else {
            return values[0] = input[0];
        };
        let prime = stage.order.len() + 1;
        let stride = self.roots.len() / values.len();
        let len = values.len() / prime;
        for (residue, values) in values.chunks_mut(len).enumerate() {
            self.transform(&input[residue * stride..], values, later, space);
        }
        let (column, space) = space.split_at_mut(prime);
        for place in 0..len {
            for (residue, x) in column.iter_mut().enumerate() {
                *x = values[residue * len + place];
                if residue * place > 0 {
                    *x *= self.roots[residue * place * stride];
                }
            }
            stage.transform(column, space);
            column
                .iter()
                .enumerate()
                .for_each(|(residue, &x)| values[residue * len + place] = x);
        }
    }
}

impl Rader {
    fn new(prime: usize, roots: &[Scalar]) -> Self {
        let order = (1..prime)
            .map(|base| {
                Vec::from_iter(successors(Some(1), |power| {
                    Some(power * base % prime).filter(|&next| next != 1)
                }))
            })
            .find(|order| order.len() == prime - 1)
            .expect("a prime has a generator");
        let levels = order.len().div_ceil(LEAF).next_power_of_two().ilog2();
        let size = order.len().next_multiple_of(1 << levels);
        let diagonal = |at: usize| {
            roots[order[(at + size * (prime - 2)) % order.len()] * (roots.len() / prime)]
        };
        let thirds = |matrix: Vec<Scalar>| {
            let half = matrix.len() / 4;
            let [a, b, c] = [0, 1, 2].map(|block| &matrix[block * half..][..2 * half]);
            let sum = |x: &[Scalar], y: &[Scalar]| x.iter().zip(y).map(|(&x, &y)| x + y).collect();
            [sum(a, b), b.to_vec(), sum(b, c)]
        };
        let whole = vec![(0..2 * size).map(diagonal).collect()];
        let leaves: Vec<Vec<_>> = (0..levels).fold(whole, |level, _| {
            level.into_iter().flat_map(thirds).collect()
        });
        Self {
            order,
            size,
            leaves: leaves.concat(),
        }
    }

    /// Value `g^i` is `x_0 + Σ x_(g^-j) · ω^(g^(i - j))`.
    fn transform(&self, column: &mut [Scalar], space: &mut [Scalar]) {
        let (vector, space) = space.split_at_mut(self.size);
        let (product, space) = space.split_at_mut(self.size);
        let first = column[0];
        let len = self.order.len();
        vector.fill(Scalar::ZERO);
        (0..len).for_each(|place| vector[place] = column[self.order[(len - place) % len]]);
        multiply(&self.leaves, vector, product, space);
        column[0] = vector.iter().fold(first, |sum, &x| sum + x);
        self.order
            .iter()
            .zip(product)
            .for_each(|(&place, sum)| column[place] = first + *sum);
    }
}

fn multiply(leaves: &[Scalar], vector: &[Scalar], product: &mut [Scalar], space: &mut [Scalar]) {
    let size = vector.len();
    let half = size / 2;
    let third = leaves.len() / 3;
    if leaves.len() == 2 * size {
        for (row, sum) in product.iter_mut().enumerate() {
            let terms = vector
                .iter()
                .zip(leaves[..=size + row].iter().rev())
                .map(|(&x, &entry)| x * entry);
            *sum = terms.reduce(|sum, term| sum + term).unwrap_or_default();
        }
        return;
    }
    let (u, v) = vector.split_at(half);
    let (top, bottom) = product.split_at_mut(half);
    let (difference, space) = space.split_at_mut(half);
    let (shared, space) = space.split_at_mut(half);
    (0..half).for_each(|at| difference[at] = u[at] - v[at]);
    multiply(&leaves[..third], v, top, space);
    multiply(&leaves[third..2 * third], difference, shared, space);
    multiply(&leaves[2 * third..], u, bottom, space);
    (0..half)
        .for_each(|at| (top[at], bottom[at]) = (top[at] + shared[at], bottom[at] - shared[at]));
}
