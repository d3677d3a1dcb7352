//! The point functions of seeds of version 1, which are only expanded. All their trees have the same permutations, so a
//! guess can be tried against them all at once. Only the first `domain` leaves count, and the last part of a key is a
//! correction that is added to a leaf whose control bit is set.

use quorate_algebra::Field;
use quorate_simd::{Block, Permutation, wipe};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::{Key, LEVEL_BYTES, NODE_BYTES, depth, mask, number};
use crate::Scalar;

/// So many trees are walked in step, which keeps AES busy and their nodes in the first cache.
const TREES: usize = 256;
/// The leaves in one task of a thread.
const LEAVES: usize = 256;

/// The functions on the points `0..domain`.
pub struct Family {
    domain: usize,
    /// For each level, those of a node's two children; and last, those of the two halves of a leaf's value.
    permutations: Vec<[Permutation; 2]>,
}

/// Keys side by side.
struct Forest {
    roots: Zeroizing<Vec<Block>>,
    /// For each level and child.
    corrections: Vec<[Vec<u128>; 2]>,
    last: Vec<[u128; 2]>,
}

impl Family {
    /// `id` is public, and gives each deal permutations of its own.
    pub fn new(id: &[u8], domain: usize) -> Self {
        let mut keys = vec![[Block::default(); 2]; depth(domain) + 1];
        blake3::Hasher::new_derive_key("quorate silent permutations 1")
            .update(id)
            .finalize_xof()
            .fill(keys.as_flattened_mut().as_flattened_mut());
        Self {
            domain,
            permutations: keys
                .iter()
                .map(|pair| pair.each_ref().map(Permutation::new))
                .collect(),
        }
    }

    /// Adds the shares of `keys`, which are all of one `side`, to `sums` at every point. `done` hears of the leaves.
    pub fn add(
        &self,
        side: usize,
        keys: &[Key],
        sums: &mut [Scalar],
        done: &(dyn Fn(usize) + Sync),
    ) {
        let depth = depth(self.domain);
        let forests: Vec<_> = keys
            .chunks(TREES)
            .map(|keys| Forest::new(keys, depth))
            .collect();
        sums.par_chunks_mut(LEAVES)
            .enumerate()
            .for_each(|(task, sums)| {
                let mut stack = vec![Block::default(); (depth + 3) * TREES];
                let wanted = task * LEAVES..task * LEAVES + sums.len();
                for forest in &forests {
                    stack[..forest.roots.len()].copy_from_slice(&forest.roots);
                    self.walk(forest, 0, 0, &mut stack, &wanted, &mut |leaf, sum| {
                        sums[leaf - wanted.start] += if side == 0 { sum } else { -sum };
                    });
                }
                wipe(&mut stack);
                done(keys.len() * sums.len());
            });
    }

    /// Visits the `wanted` leaves under the nodes at the start of `stack`, of which the first is `first`.
    fn walk(
        &self,
        forest: &Forest,
        level: usize,
        first: usize,
        stack: &mut [Block],
        wanted: &std::ops::Range<usize>,
        visit: &mut impl FnMut(usize, Scalar),
    ) {
        let (nodes, stack) = stack.split_at_mut(forest.roots.len());
        let Some(corrections) = forest.corrections.get(level) else {
            return visit(first, self.sum_leaves(nodes, &forest.last, stack));
        };
        let width = 1 << (forest.corrections.len() - 1 - level);
        for (child, first) in [first, first + width].into_iter().enumerate() {
            if first < wanted.end && wanted.start < first + width {
                permute(&self.permutations[level][child], nodes, stack);
                for ((image, node), correction) in
                    stack.iter_mut().zip(&*nodes).zip(&corrections[child])
                {
                    let node = number(node);
                    *image = (number(image) ^ node & !1 ^ correction & mask(node)).to_le_bytes();
                }
                self.walk(forest, level + 1, first, stack, wanted, visit);
            }
        }
    }

    /// The values are added as integers, and reduced once. One of 256 bits is within 2^-127 of a uniform scalar.
    fn sum_leaves(&self, leaves: &[Block], last: &[[u128; 2]], space: &mut [Block]) -> Scalar {
        let mut digits = [Block::default(); 3];
        let mut carries = 0;
        for half in 0..2 {
            permute(&self.permutations[depth(self.domain)][half], leaves, space);
            let mut sum = u128::from(std::mem::take(&mut carries));
            for ((image, leaf), last) in space.iter().zip(leaves).zip(last) {
                let leaf = number(leaf);
                for term in [number(image) ^ leaf & !1, last[half] & mask(leaf)] {
                    let carried;
                    (sum, carried) = sum.overflowing_add(term);
                    carries += u64::from(carried);
                }
            }
            digits[half] = sum.to_le_bytes();
        }
        digits[2] = u128::from(carries).to_le_bytes();
        Scalar::reduce(digits.as_flattened())
    }
}

/// Puts the images of the seeds of `nodes` at the start of `images`.
fn permute(permutation: &Permutation, nodes: &[Block], images: &mut [Block]) {
    let images = &mut images[..nodes.len()];
    images
        .iter_mut()
        .zip(nodes)
        .for_each(|(image, node)| *image = (number(node) & !1).to_le_bytes());
    permutation.apply(images);
}

impl Forest {
    fn new(keys: &[Key], depth: usize) -> Self {
        let level = |level: usize| NODE_BYTES + level * LEVEL_BYTES;
        let corrections = |at: usize| {
            let correction = |key: &[u8], child: u8| {
                number(&key[at..]) & !1 | u128::from(key[at + NODE_BYTES] >> child & 1)
            };
            [0, 1].map(|child| {
                keys.iter()
                    .map(|key| correction(key.bytes, child))
                    .collect()
            })
        };
        Self {
            roots: Zeroizing::new(
                keys.iter()
                    .map(|key| number(key.bytes).to_le_bytes())
                    .collect(),
            ),
            corrections: (0..depth).map(level).map(corrections).collect(),
            last: keys
                .iter()
                .map(|key| [0, NODE_BYTES].map(|half| number(&key.bytes[level(depth) + half..])))
                .collect(),
        }
    }
}
