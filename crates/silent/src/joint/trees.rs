//! Two parties make the keys of many point functions, whose positions and payloads are secret (Boyle, Couteau, Gilboa, Ishai,
//! Kohl and Scholl, *Efficient Pseudorandom Correlation Generators from Ring-LPN*).
//!
//! Each grows its own trees. The nodes off the way are alike in both, so they cancel in the sums of a level, and those give its
//! correction (Doerner and shelat, *Scaling ORAM for Secure Computation*). A party can lie about its sums. But the honest party's
//! node on the way stays hidden, so one leaf always differs, and a check then finds whether any other does.

use std::iter::zip;

use itertools::{Itertools, izip};
use quorate_algebra::{Field, Ring};
use quorate_engine::black_box::{BlackBox, Gates, Scalars, Wires};
use quorate_runtime::{Error, Result};
use quorate_simd::Prg;
use rayon::prelude::*;
use zeroize::Zeroizing;

#[cfg(test)]
use super::cheats;
use crate::dpf::{self, Family, Key, LEVEL_BYTES, NODE_BYTES};
use crate::{SCALAR_BYTES, Scalar, zeros};

/// Point functions that are made side by side.
pub struct Slab<'a> {
    pub pair: &'a BlackBox,
    pub gates: &'a Gates<'a>,
    pub family: &'a Family,
    /// For each, its [`dpf::name`], and the side that we have of it.
    pub names: Vec<u128>,
    pub sides: Vec<usize>,
}

type Keys = Vec<Zeroizing<Vec<u8>>>;

impl Slab<'_> {
    /// Our keys, from the planes of the `positions`, and from two vectors whose products are the `inverses` of the payloads.
    pub fn make(&self, positions: &[Wires], inverses: [Scalars; 2]) -> Result<Keys> {
        let root = |&side: &usize| {
            let mut key = Zeroizing::new(Vec::with_capacity(
                NODE_BYTES + self.family.depth * LEVEL_BYTES + SCALAR_BYTES,
            ));
            key.extend(dpf::root(side));
            key
        };
        let mut keys = self.sides.iter().map(root).collect_vec();
        for (level, turns) in positions.iter().rev().enumerate() {
            let corrections = self.corrections(&keys, level, turns)?;
            zip(&mut keys, corrections).for_each(|(key, correction)| key.extend(correction));
        }

        let [differences, inverses] = self.check(&keys, inverses)?;
        let mut factors = self.pair.open(self.pair.multiply(differences, inverses)?)?;
        if factors.contains(&Scalar::ZERO) {
            return Err(Error::failed_check("a point function has no payload"));
        }
        Scalar::invert_all(&mut factors);
        zip(&mut keys, factors).for_each(|(key, factor)| key.extend(factor.to_integer()));
        Ok(keys)
    }

    /// Those of the seeds and of the two control bits at this `level`, where the way `turns` right or not.
    fn corrections(
        &self,
        keys: &Keys,
        level: usize,
        turns: &Wires,
    ) -> Result<Vec<[u8; LEVEL_BYTES]>> {
        let family = self.family;
        #[cfg_attr(not(test), expect(unused_mut))]
        let mut sums = self.each(keys, |key| family.sums_of_children(key, level));
        #[cfg(test)]
        cheats::at(&format!("sums {level}"), || {
            sums[0].iter_mut().for_each(|sum| sum[1] ^= 1)
        });
        #[cfg(test)]
        cheats::at(&format!("left sum {level}"), || sums[0][0][1] ^= 1);
        let both = Zeroizing::new(
            sums.iter()
                .map(|&[left, right]| left.plus(right))
                .collect_vec(),
        );
        let selected = self.gates.select(turns, &both)?;

        // The seeds are corrected by the sum of the side that is left behind. Its lowest bit would tell which that is.
        let share =
            |(&[left, right], &selected, turn, &side): (&[[u8; NODE_BYTES]; 2], _, u8, &usize)| {
                let mut share = [0; LEVEL_BYTES];
                share[..NODE_BYTES].copy_from_slice(&right.plus(selected));
                share[0] &= !1;
                share[NODE_BYTES] =
                    (left[0] ^ turn ^ side as u8) & 1 | ((right[0] ^ turn) & 1) << 1;
                share
            };
        let mut corrections = izip!(&*sums, &*selected, turns.pieces(), &self.sides)
            .map(share)
            .collect_vec();
        #[cfg(test)]
        cheats::at(&format!("controls {level}"), || {
            corrections[0][NODE_BYTES] ^= 3
        });
        let theirs = self
            .pair
            .exchange(corrections.as_flattened())?
            .swap_remove(1 - self.pair.me());
        zip(corrections.as_flattened_mut(), theirs).for_each(|(ours, theirs)| *ours ^= theirs);
        Ok(corrections)
    }

    /// Checks that the trees differ at one leaf. It gives the differences there, and the products of the `inverses`.
    ///
    /// A leaf has two scalars. Let `D` and `E` be the sums of their differences, and `d` and `e` the same under the weights of a
    /// coin. At one leaf both pairs are in the same ratio. At more they are not, since a leaf that differs is uniform.
    fn check(&self, keys: &Keys, [a, b]: [Scalars; 2]) -> Result<[Scalars; 2]> {
        let len = keys.len();
        let leaves = 1 << self.family.depth;
        let ([values, tags], mut coin) = self.differences(keys, &vec![1; leaves])?;
        let weights = (0..leaves)
            .map(|_| u64::from_le_bytes(coin.array()))
            .collect_vec();
        let ([weighted_values, weighted_tags], mut coin) = self.differences(keys, &weights)?;

        let products = self.pair.multiply(
            Scalars::concat([&weighted_values, &weighted_tags, &a]),
            Scalars::concat([&tags, &values, &b]),
        )?;
        let [first, second, inverses] =
            [0, len, 2 * len].map(|start| products.at(start..start + len));
        if !self.pair.are_zero(&first.minus(&second), &mut coin)? {
            return Err(Error::failed_check(
                "the two trees of a point function differ at more than one leaf",
            ));
        }
        Ok([values, inverses])
    }

    /// Enters our inner products of the leaves with `weights`. It gives the differences, and a coin.
    fn differences(&self, keys: &Keys, weights: &[u64]) -> Result<([Scalars; 2], Prg)> {
        let len = keys.len();
        let family = self.family;
        let sums = self.each(keys, |key| family.inner_products(key, weights));
        let mut pieces = zeros(2 * len);
        for (tree, (sums, &side)) in zip(&*sums, &self.sides).enumerate() {
            [pieces[tree], pieces[len + tree]] = sums.map(|sum| if side == 0 { sum } else { -sum });
        }
        #[cfg(test)]
        cheats::at(
            if weights[0] == 1 {
                "leaves"
            } else {
                "weighted leaves"
            },
            || pieces[0] += Scalar::ONE,
        );
        let (both, coin) = self.pair.enter(&pieces)?;
        Ok(([0, len].map(|start| both.at(start..start + len)), coin))
    }

    /// `work` on each tree, on every core.
    fn each<T: Send + zeroize::Zeroize>(
        &self,
        keys: &Keys,
        work: impl Fn(Key) -> T + Sync,
    ) -> Zeroizing<Vec<T>> {
        let keys = keys.par_iter().zip(&self.names);
        Zeroizing::new(
            keys.map(|(bytes, &name)| work(Key { name, bytes }))
                .collect(),
        )
    }
}
