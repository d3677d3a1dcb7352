//! Distributed point functions, from Boyle, Gilboa and Ishai, *Function Secret Sharing: Improvements and Extensions*.
//!
//! Two keys each define a binary tree, and the trees differ only on the way to one leaf. A node is a seed of 127 bits
//! and, in its lowest bit, a control bit that says whether the level's correction is added to its children. A leaf is
//! hashed to a scalar and multiplied by a factor, so that the two that differ differ by the payload.
//! No branch or index depends on a key or on the point.
//!
//! A key is its root; for each level, the correction of the seeds and a byte with that of each control bit; and the factor.
//! Each level of each tree has an AES key of its own, so a guess at a node can be tried in one place only.

pub mod version_1;

use std::iter::zip;

use quorate_algebra::Field;
use quorate_simd::{Block, Permutation, vectorized, wipe};
use rayon::prelude::*;

use crate::{SCALAR_BYTES, Scalar, random, zeros};

pub const NODE_BYTES: usize = 16;
pub const LEVEL_BYTES: usize = NODE_BYTES + 1;
/// A level is visited in parts of at most `2^PART` nodes, which stay in the cache.
const PART: usize = 11;

/// The functions on the points `0..domain`. A tree is whole, and its leaf `i` counts for the point `i mod domain`. If the
/// leaves past the end were left out, a party could choose one of them, and no leaf would differ.
pub struct Family {
    domain: usize,
    pub depth: usize,
    salt: u128,
}

/// One party's key of one function, or the start of it.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// From [`name`].
    pub name: u128,
    pub bytes: &'a [u8],
}

/// Some nodes of one level, and room for their children.
struct Space([Vec<Block>; 2]);

/// A sum of products of integers, which is reduced once.
#[derive(Clone, Copy, Default)]
struct Sum([u64; 9]);

/// What tells the function with this `index` of an ordered `pair` of parties from all the others of a family.
pub fn name([first, second]: [usize; 2], index: usize) -> u128 {
    (first as u128) << 96 | (second as u128) << 80 | (index as u128) << 8
}

pub fn depth(domain: usize) -> usize {
    domain.next_power_of_two().ilog2() as usize
}

pub fn key_bytes(domain: usize) -> usize {
    NODE_BYTES + depth(domain) * LEVEL_BYTES + SCALAR_BYTES
}

/// A fresh root. The two of a function have different control bits.
pub fn root(side: usize) -> Block {
    (number(&random::<NODE_BYTES>()) & !1 | side as u128).to_le_bytes()
}

#[inline(always)]
fn number(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(*bytes.first_chunk().expect("it is a whole node"))
}

/// All ones if the lowest bit is set.
#[inline(always)]
fn mask(node: u128) -> u128 {
    (node & 1).wrapping_neg()
}

/// The limbs of an integer of 256 bits. A uniform one is within 2^-127 of a uniform scalar.
#[inline(always)]
fn limbs(bytes: &[u8]) -> [u64; 4] {
    std::array::from_fn(|limb| u64::from_le_bytes(bytes.as_chunks().0[limb]))
}

impl Family {
    /// `salt` is public, and gives these functions permutations of their own.
    pub fn new(salt: Block, domain: usize) -> Self {
        Self {
            domain,
            depth: depth(domain),
            salt: number(&salt),
        }
    }

    /// Adds a key to each of `keys`, as a dealer does. Their shares add up to `value` at `point`, and to zero elsewhere.
    pub fn share(&self, name: u128, point: usize, value: Scalar, mut keys: [&mut Vec<u8>; 2]) {
        let mut nodes = [0, 1].map(root);
        zip(&mut keys, nodes).for_each(|(key, root)| key.extend(root));
        let mut children = [Block::default(); 4];
        for level in 0..self.depth {
            let turn = (point >> (self.depth - 1 - level)) as u128 & 1;
            let onward = |[left, right]: [u128; 2]| left ^ (left ^ right) & mask(turn);
            self.hash(name, level, &nodes, &mut children);
            let children = [0, 2].map(|side| [0, 1].map(|child| number(&children[side + child])));
            let [left, right] = [0, 1].map(|child| children[0][child] ^ children[1][child]);
            // The children that are left behind become equal, and the others get different control bits.
            let seed = onward([right, left]) & !1;
            let controls = [(left ^ turn ^ 1) & 1, (right ^ turn) & 1];
            let correction = seed | onward(controls);
            nodes = [0, 1].map(|side| {
                (onward(children[side]) ^ correction & mask(number(&nodes[side]))).to_le_bytes()
            });
            for key in &mut keys {
                key.extend(seed.to_le_bytes());
                key.push((controls[0] | controls[1] << 1) as u8);
            }
        }
        self.hash(name, self.depth, &nodes, &mut children);
        let [first, second] =
            [0, 2].map(|side| Scalar::reduce(children[side..][..2].as_flattened()));
        let factor = (value * Field::invert(first - second)).to_integer();
        keys.iter_mut().for_each(|key| key.extend(&factor));
    }

    /// The sum of all the left children of this `level`, and of all the right ones, before their correction.
    pub fn sums_of_children(&self, key: Key, level: usize) -> [Block; 2] {
        let mut space = Space::new(level);
        let mut sums = [0; 2];
        for part in 0..1 << level.saturating_sub(PART) {
            let len = self.descend(key, level, part, &mut space);
            for children in self.hash_nodes(key, level, len, &mut space) {
                sums = [0, 1].map(|child| sums[child] ^ number(&children[child]));
            }
        }
        sums.map(u128::to_le_bytes)
    }

    /// Each leaf is hashed to two scalars, of which the first is its value. This is the inner product of each of those two
    /// vectors with `weights`.
    pub fn inner_products(&self, key: Key, weights: &[u64]) -> [Scalar; 2] {
        let mut space = Space::new(self.depth);
        let mut sums = [Sum::default(); 2];
        for (part, weights) in weights.chunks(1 << PART).enumerate() {
            let len = self.descend(key, self.depth, part, &mut space);
            for (level, sum) in (self.depth..).zip(&mut sums) {
                let values = self.hash_nodes(key, level, len, &mut space);
                vectorized(
                    #[inline(always)]
                    || {
                        let mut total = *sum;
                        for (value, &weight) in zip(values, weights) {
                            total.add(limbs(value.as_flattened()), [weight]);
                        }
                        *sum = total;
                    },
                );
            }
        }
        sums.map(Sum::reduce)
    }

    /// Adds the shares of `keys`, which are all of one `side`, to `sums` at every point. `done` hears of the points.
    pub fn add(
        &self,
        side: usize,
        keys: &[Key],
        sums: &mut [Scalar],
        done: &(dyn Fn(usize) + Sync),
    ) {
        if keys.is_empty() {
            return;
        }
        let mut leaves = zeros(1 << self.depth);
        leaves
            .par_chunks_mut(1 << PART)
            .enumerate()
            .for_each(|(part, leaves)| {
                let mut space = Space::new(self.depth);
                let mut sums = vec![Sum::default(); leaves.len()];
                for &key in keys {
                    let factor = limbs(&key.bytes[key.bytes.len() - SCALAR_BYTES..]);
                    let len = self.descend(key, self.depth, part, &mut space);
                    let values = self.hash_nodes(key, self.depth, len, &mut space);
                    vectorized(
                        #[inline(always)]
                        || {
                            for (sum, value) in zip(&mut sums, values) {
                                sum.add(limbs(value.as_flattened()), factor);
                            }
                        },
                    );
                }
                zip(&mut *leaves, &sums).for_each(|(leaf, sum)| *leaf = sum.reduce());
                wipe(&mut sums);
                done((keys.len() * leaves.len() * self.domain) >> self.depth);
            });
        for (leaf, &value) in leaves.iter().enumerate() {
            sums[leaf % self.domain] += if side == 0 { value } else { -value };
        }
    }

    /// Puts this `part` of the nodes of a `level` into `space`, and gives their number.
    fn descend(&self, key: Key, level: usize, part: usize, space: &mut Space) -> usize {
        space.0[0][0] = number(key.bytes).to_le_bytes();
        let mut len = 1;
        for (above, stored) in key.bytes[NODE_BYTES..]
            .chunks(LEVEL_BYTES)
            .take(level)
            .enumerate()
        {
            let corrections = [0, 1]
                .map(|child| number(stored) & !1 | u128::from(stored[NODE_BYTES] >> child & 1));
            self.hash_nodes(key, above, len, space);
            let [nodes, children] = &mut space.0;
            for (node, children) in zip(&nodes[..len], children.as_chunks_mut::<2>().0) {
                for (child, correction) in zip(children, corrections) {
                    *child = (number(child) ^ correction & mask(number(node))).to_le_bytes();
                }
            }
            match (level - above).checked_sub(PART + 1) {
                Some(bit) => children[0] = children[part >> bit & 1],
                None => len *= 2,
            }
            space.0.swap(0, 1);
        }
        len
    }

    /// The two blocks that each of the first `len` nodes in `space` is hashed to.
    fn hash_nodes<'a>(
        &self,
        key: Key,
        level: usize,
        len: usize,
        space: &'a mut Space,
    ) -> &'a [[Block; 2]] {
        let [nodes, hashes] = &mut space.0;
        self.hash(key.name, level, &nodes[..len], &mut hashes[..2 * len]);
        hashes[..2 * len].as_chunks().0
    }

    /// For each seed `s` and each bit `b`, `AES(s‖b) ⊕ s‖b`.
    fn hash(&self, name: u128, level: usize, nodes: &[Block], hashes: &mut [Block]) {
        let inputs = |node: &Block| [number(node) & !1, number(node) | 1];
        for (node, pair) in zip(nodes, hashes.as_chunks_mut::<2>().0) {
            *pair = inputs(node).map(u128::to_le_bytes);
        }
        Permutation::new(&(self.salt ^ name ^ level as u128).to_le_bytes()).apply(hashes);
        for (node, pair) in zip(nodes, hashes.as_chunks_mut::<2>().0) {
            zip(pair, inputs(node))
                .for_each(|(hash, input)| *hash = (number(hash) ^ input).to_le_bytes());
        }
    }
}

impl Space {
    /// For the nodes of this `level`.
    fn new(level: usize) -> Self {
        Self([(); 2].map(|()| vec![Block::default(); 2 << level.min(PART)]))
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|nodes| wipe(nodes));
    }
}

impl Sum {
    /// Adds `a · b`.
    #[inline(always)]
    fn add<const LIMBS: usize>(&mut self, a: [u64; 4], b: [u64; LIMBS]) {
        let mut product = [0; 9];
        for row in 0..LIMBS {
            let mut carry = 0;
            for column in 0..4 {
                (product[row + column], carry) =
                    a[column].carrying_mul_add(b[row], product[row + column], carry);
            }
            product[row + 4] = carry;
        }
        let mut carry = false;
        for (sum, &limb) in zip(&mut self.0[..5 + LIMBS], &product) {
            (*sum, carry) = sum.carrying_add(limb, carry);
        }
    }

    fn reduce(self) -> Scalar {
        Scalar::reduce(self.0.map(u64::to_le_bytes).as_flattened())
    }
}
