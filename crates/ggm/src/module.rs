//! Products with the matrix of polynomials.
//!
//! Multiplying by a polynomial modulo `X^256 + 1` is a Toeplitz matrix. One child takes it entry by entry. An output
//! takes all sixteen rows at once, one in each lane of a vector, by Karatsuba's method in its transposed form:
//!
//! ```text
//! | B A | |u|   | (A + B)·v + B·(u - v) |
//! | C B | |v| = | (B + C)·u - B·(u - v) |
//! ```
//!
//! The three half matrices of each level are public, and are worked out once.

use std::array::from_fn;
use std::sync::LazyLock;

use quorate_simd::{Level, wipe};

use crate::{CHILDREN as ROWS, Node, Variant};

pub const DEGREE: usize = 256;
pub const COLUMNS: usize = 3;
const LEVELS: usize = 5;
/// The size of the matrices at the bottom, and their number.
const LEAF: usize = DEGREE >> LEVELS;
const LEAVES: usize = 3usize.pow(LEVELS as u32);
/// The coefficients of a child that are summed at once, in registers.
const STRETCH: usize = 128;

/// One value for each row.
type Lanes = [u16; ROWS];

#[repr(align(64))]
struct Leaf([[Lanes; 2 * LEAF]; COLUMNS]);

pub static MATRIX: LazyLock<Vec<u16>> =
    LazyLock::new(|| Variant::ModuleLwr.matrix(ROWS * COLUMNS * DEGREE));

/// For each polynomial, the diagonals of its matrix: entry `(i, j)` is at `DEGREE + i - j`.
static DIAGONALS: LazyLock<Vec<[u16; 2 * DEGREE]>> = LazyLock::new(|| {
    let diagonals = |a: &[u16]| {
        from_fn(|at| {
            if at < DEGREE {
                a[at].wrapping_neg()
            } else {
                a[at - DEGREE]
            }
        })
    };
    MATRIX.chunks(DEGREE).map(diagonals).collect()
});

static TREE: LazyLock<Vec<Leaf>> = LazyLock::new(|| {
    let thirds = |matrix: Vec<u16>| {
        let half = matrix.len() / 4;
        let [a, b, c] = [0, 1, 2].map(|block| &matrix[block * half..][..2 * half]);
        let sum = |x: &[u16], y: &[u16]| x.iter().zip(y).map(|(x, y)| x.wrapping_add(*y)).collect();
        [sum(a, b), b.to_vec(), sum(b, c)]
    };
    let leaves = |diagonals: &[u16; 2 * DEGREE]| {
        (0..LEVELS).fold(vec![diagonals.to_vec()], |level, _| {
            level.into_iter().flat_map(thirds).collect()
        })
    };
    let all: Vec<Vec<Vec<u16>>> = DIAGONALS.iter().map(leaves).collect();
    (0..LEAVES)
        .map(|leaf| {
            Leaf(from_fn(|column| {
                from_fn(|at| from_fn(|row| all[row * COLUMNS + column][leaf][at]))
            }))
        })
        .collect()
});

/// The secret that one row's rounded product spells.
pub fn child(secret: &[u16], row: usize, level: Level) -> Node {
    let polynomials = &DIAGONALS[row * COLUMNS..][..COLUMNS];
    let mut child = Node::new(vec![0; COLUMNS * DEGREE]);
    level.run(
        #[inline(always)]
        || {
            for (start, nibbles) in (0..)
                .step_by(STRETCH)
                .zip(child.chunks_exact_mut(3 * STRETCH))
            {
                let mut sums = [0u16; STRETCH];
                for (diagonals, secret) in polynomials.iter().zip(secret.as_chunks::<DEGREE>().0) {
                    for (column, &factor) in secret.iter().enumerate() {
                        sums.iter_mut()
                            .zip(&diagonals[DEGREE + start - column..][..STRETCH])
                            .for_each(|(sum, entry)| {
                                *sum = sum.wrapping_add(entry.wrapping_mul(factor))
                            });
                    }
                }
                for (nibbles, sum) in nibbles.as_chunks_mut().0.iter_mut().zip(sums) {
                    *nibbles = [sum >> 4 & 15, sum >> 8 & 15, sum >> 12];
                }
            }
        },
    );
    child
}

/// The rounded products of all the rows, at twelve bits a coefficient.
pub fn output(secret: &[u16], level: Level) -> Vec<u8> {
    let tree = &*TREE;
    level.run(
        #[inline(always)]
        || {
            let mut vectors = vec![0; 2 * COLUMNS * LEAVES * LEAF];
            let mut products = vec![[0; ROWS]; 2 * DEGREE];
            let split = split(secret, &mut vectors);
            multiply(tree, split, &mut products);
            let output = pack(&products[..DEGREE]);
            wipe(&mut vectors);
            wipe(&mut products);
            output
        },
    )
}

/// The vector that each leaf meets, for one column after another.
#[inline(always)]
fn split<'a>(secret: &[u16], space: &'a mut [u16]) -> &'a [[u16; LEAF]] {
    #[inline(always)]
    fn level<const HALF: usize>(from: &[u16], to: &mut [u16], count: usize) {
        let halves = from[..2 * HALF * count].as_chunks::<HALF>().0.as_chunks().0;
        for ([u, v], thirds) in halves
            .iter()
            .zip(to.as_chunks_mut::<HALF>().0.as_chunks_mut().0)
        {
            *thirds = [*v, from_fn(|at| u[at].wrapping_sub(v[at])), *u];
        }
    }
    let (odd, even) = space.split_at_mut(space.len() / 2);
    level::<128>(secret, odd, COLUMNS);
    level::<64>(odd, even, 3 * COLUMNS);
    level::<32>(even, odd, 9 * COLUMNS);
    level::<16>(odd, even, 27 * COLUMNS);
    level::<LEAF>(even, odd, 81 * COLUMNS);
    odd.as_chunks().0
}

/// Leaves the product at the start of `stack`. Whenever three products of one size lie on top, they are joined.
#[inline(always)]
fn multiply(tree: &[Leaf], vectors: &[[u16; LEAF]], stack: &mut [Lanes]) {
    let stack = stack.as_flattened_mut();
    let mut top = 0;
    for (number, leaf) in tree.iter().enumerate() {
        let mut len = LEAF * ROWS;
        let mut done = number + 1;
        let sums = &mut stack[top..][..len];
        sums.fill(0);
        for (column, diagonals) in leaf.0.iter().enumerate() {
            add_product(
                sums,
                diagonals.as_flattened(),
                vectors[column * LEAVES + number],
            );
        }
        top += len;
        while done.is_multiple_of(3) {
            let (first, rest) = stack[top - 3 * len..top].split_at_mut(len);
            let (second, third) = rest.split_at_mut(len);
            for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
                (*first, *second) = (first.wrapping_add(*second), third.wrapping_sub(*second));
            }
            (top, len, done) = (top - len, 2 * len, done / 3);
        }
    }
}

/// Adds a leaf's matrix times `vector`. Each sum is stored once, so the loop never waits for its own stores.
#[inline(always)]
fn add_product(sums: &mut [u16], diagonals: &[u16], vector: [u16; LEAF]) {
    let columns: [_; LEAF] = from_fn(|at| &diagonals[(LEAF - at) * ROWS..][..sums.len()]);
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum = (0..LEAF).fold(*sum, |sum, at| {
            sum.wrapping_add(columns[at][row].wrapping_mul(vector[at]))
        });
    }
}

#[inline(always)]
fn pack(coefficients: &[Lanes]) -> Vec<u8> {
    const ROW_BYTES: usize = DEGREE * 12 / 8;
    let mut bytes = vec![0; ROWS * ROW_BYTES];
    for (group, four) in coefficients.as_chunks::<4>().0.iter().enumerate() {
        let words: [u64; ROWS] = from_fn(|row| {
            (0..4).fold(0, |word, at| {
                word | u64::from(four[at][row] >> 4) << (12 * at)
            })
        });
        for (row, word) in bytes.as_chunks_mut::<ROW_BYTES>().0.iter_mut().zip(words) {
            row[6 * group..][..6].copy_from_slice(&word.to_le_bytes()[..6]);
        }
    }
    bytes
}
