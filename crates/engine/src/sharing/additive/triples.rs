//! Triples of scalars, as in MASCOT (Keller, Orsini and Scholl, section 5), and the products that spend them.
//!
//! Each pair of parties multiplies one's `a` by the other's `b`, with an OT for each bit of `a` (Gilboa). The sender can
//! test a guess at some of those bits. So each triple starts from several `a` for one `b`, and a coin combines them into
//! two that are uniform. Both results are authenticated, and the second is sacrificed to check the first.

use std::iter::zip;
use std::ops::Range;

use itertools::{Itertools, izip};
use quorate_algebra::{Field, Ring};
use quorate_circuits::bits;
use quorate_simd::{Block, Rekeyed};

use super::Additive;
#[cfg(any(test, feature = "cheat"))]
use super::acts;
use crate::error::{Check, Result};
use crate::sharing::ot::{self, Extended, Rows};
use crate::sharing::{Part, Products, Shared, Verified, private, sample, slices};

/// The most OTs, times peers, that are made at once.
const SLAB: usize = 1 << 19;
/// About the nanoseconds of one.
const TRANSFER: usize = 40;

/// How many `a` a triple starts from, in a field of so many bits. By the leftover hash lemma, two combinations of them
/// are then within `2^-sec` of uniform.
pub(super) fn factors(field_bits: u64, sec: usize) -> usize {
    2 + (2 * sec).div_ceil(field_bits as usize - 1)
}

/// The ranges of `count` triples that are made one after another, if each takes so many OTs with each peer.
pub(super) fn slabs(
    count: usize,
    ots: usize,
    parties: usize,
) -> impl Iterator<Item = Range<usize>> {
    slices(count, count.div_ceil((SLAB / ots / (parties - 1)).max(1)))
}

impl<F: Field> Additive<'_, F> {
    /// `x · y`, by Beaver's method: with `(a, b, c)` a triple, it is `c + (x - a)·y + (y - b)·a`.
    pub async fn multiply(&self, x: Shared<F>, y: Shared<F>) -> Result<Shared<F>> {
        let len = x.len();
        let Products { x: a, y: b, z: c } = self.take_triples(len);
        let masked = Shared::concat([&x.minus(&a), &y.clone().minus(&b)]);
        let opened = self
            .macs
            .open(masked, &Verified::with_macs(&self.bits))
            .await?;
        Ok(c.plus_weighted(&opened[..len], &y)
            .plus_weighted(&opened[len..], &a))
    }

    fn take_triples(&self, mut len: usize) -> Products<F> {
        let slabs = &mut *self.triples.borrow_mut();
        let mut taken = Vec::new();
        while let Some(last) = slabs.last_mut().filter(|_| len > 0) {
            let count = len.min(last.z.len());
            taken.push(last.take(count));
            len -= count;
            slabs.pop_if(|last| last.z.len() == 0);
        }
        Products::joined(taken).expect("the plan counts every product")
    }

    pub(super) async fn make_triples(&self, count: usize) -> Result<Vec<Products<F>>> {
        let factors = factors(F::modulus().bits(), self.bits.sec);
        let mut made = Vec::new();
        for slab in slabs(count, factors * 8 * F::BYTES, self.macs.party.parties()) {
            made.push(self.checked_triples(slab.len(), factors).await?);
        }
        Ok(made)
    }

    async fn checked_triples(&self, count: usize, factors: usize) -> Result<Products<F>> {
        let party = self.macs.party;
        let a = private::<F>(count * factors);
        let b = private::<F>(count);
        let c = self.products(&a, &b).await?;
        #[cfg(any(test, feature = "cheat"))]
        let c = party.channel.twisted(acts::PRODUCTS, c);

        let (mut coin, _) = party.toss_committed().await?;
        let [kept, spare] = [(); 2].map(|()| {
            let weights = sample::<F>(&mut coin, a.len());
            [&a, &c].map(|all| -> Part<F> {
                let rows = zip(all.chunks(factors), weights.chunks(factors));
                rows.map(|(row, weights)| {
                    zip(row, weights).fold(F::ZERO, |sum, (&x, &weight)| sum + x * weight)
                })
                .collect()
            })
        });
        let pieces = Part::concat([&kept[0], &b, &kept[1], &spare[0], &spare[1]]);
        #[cfg(any(test, feature = "cheat"))]
        let pieces = acts::twist_triples(&party.channel, pieces, count);
        let (shared, mut coin) = self.authenticate(pieces).await?;
        let [x, y, z, spare_x, spare_z] = shared
            .chunks(count)
            .collect_array()
            .expect("there are five vectors");

        // For a random s and ρ = s·x + x', the sum s·z + z' - ρ·y is zero if both triples are right.
        let permit = &Verified::with_macs(&self.bits);
        let weights = sample(&mut coin, count);
        let opened = self
            .macs
            .open(spare_x.plus_weighted(&weights, &x), permit)
            .await?;
        let negated = opened.into_iter().map(F::neg).collect_vec();
        let errors = spare_z
            .plus_weighted(&weights, &z)
            .plus_weighted(&negated, &y);
        let errors = self.macs.open(errors, permit).await?;
        Check::Sacrifice.require(errors.iter().all(|&error| error == F::ZERO))?;
        Ok(Products { x, y, z })
    }

    /// Our pieces of the products of each of `b` with as many of `a` in turn.
    async fn products(&self, a: &[F], b: &[F]) -> Result<Part<F>> {
        let party = self.macs.party;
        let width = 8 * F::BYTES;
        let b: Part<F> = (0..a.len()).map(|at| b[at * b.len() / a.len()]).collect();
        let choices = Part::concat(&a.iter().map(|a| Part::from(a.to_integer())).collect_vec());
        let extensions = self.bits.extensions;
        let Extended {
            macs,
            keys,
            mut coin,
            ..
        } = extensions.extend(party, self.bits.sec, &[&choices]).await?;
        let salt = coin.array();

        let mut products = Part::zeros(a.len());
        products.add_products(a, &b);
        let share = party.workers.share(a.len(), width * TRANSFER);
        for (peer, keys) in zip(party.peers(), keys) {
            let keys = Strings::<F, 2>::new(
                keys,
                a.len(),
                ot::hashes(salt, [party.me, peer, 0]),
                [Block::default(), extensions.offset()],
            );
            let mut differences = Part::zeros(a.len() * width);
            let tasks = zip(
                products.chunks_mut(share),
                differences.chunks_mut(share * width),
            );
            party
                .workers
                .each(tasks.enumerate(), |(task, (products, differences))| {
                    for (at, product, differences) in
                        izip!(task * share.., products, differences.chunks_mut(width))
                    {
                        let strings = keys.of(at);
                        for (difference, &[zero, one]) in zip(differences, strings.as_chunks().0) {
                            *difference = zero - one + b[at];
                        }
                        *product = *product - by_bits(strings.iter().step_by(2).copied());
                    }
                });
            #[cfg(any(test, feature = "cheat"))]
            party.channel.twist(acts::TRANSFERS, &mut differences);
            party.channel.trade(peer, differences.encoded().as_ref());
        }
        party.channel.round().await;
        for (peer, macs) in zip(party.peers(), macs) {
            let macs = Strings::<F, 1>::new(
                macs,
                a.len(),
                ot::hashes(salt, [peer, party.me, 0]),
                [Block::default()],
            );
            let differences = party.receive::<F>(peer, a.len() * width)?;
            let choices = &choices;
            party
                .workers
                .update(&mut products, width * TRANSFER, |at, product| {
                    let strings = macs.of(at);
                    let places = at * width..(at + 1) * width;
                    let chosen = |(&string, place): (&F, usize)| {
                        string + differences[place].times_bit(bits::get(choices, place))
                    };
                    *product += by_bits(zip(&*strings, places).map(chosen));
                });
        }
        Ok(products)
    }
}

/// `Σ 2^k · terms[k]`.
fn by_bits<F: Field>(terms: impl DoubleEndedIterator<Item = F>) -> F {
    terms.rfold(F::ZERO, |sum, term| sum + sum + term)
}

/// The `N` strings that one end has of each OT, as scalars.
struct Strings<F, const N: usize> {
    columns: Part<Block>,
    hashes: Rekeyed,
    shifts: Part<Block>,
    field: std::marker::PhantomData<F>,
}

impl<F: Field, const N: usize> Strings<F, N> {
    /// Those of the OTs for the bits of `count` scalars. Each is a hash of a column of `rows` plus one of the `shifts`.
    fn new(rows: Rows, count: usize, hashes: Rekeyed, shifts: [Block; N]) -> Self {
        let tweaked = itertools::iproduct!(shifts, 0..F::UNIFORM_BLOCKS as u128);
        Self {
            columns: rows.columns(0, count * 8 * F::BYTES),
            hashes,
            shifts: tweaked
                .map(|(shift, tweak)| shift.plus(tweak.to_le_bytes()))
                .collect(),
            field: std::marker::PhantomData,
        }
    }

    /// For each bit of the scalar in this `place`.
    fn of(&self, place: usize) -> Part<F> {
        let width = 8 * F::BYTES;
        let each = N * F::UNIFORM_BLOCKS;
        let mut blocks = Part::<Block>::zeros(width * each);
        for (blocks, column) in zip(
            blocks.chunks_exact_mut(each),
            &self.columns[place * width..],
        ) {
            zip(blocks, &*self.shifts).for_each(|(block, &shift)| *block = column.plus(shift));
        }
        self.hashes.skip(place * width).hash(&mut blocks, each);
        blocks
            .chunks_exact(F::UNIFORM_BLOCKS)
            .map(F::from_uniform)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::factors;

    /// MASCOT takes three for a statistical security of half the field's bits, and four for all of them.
    #[test]
    fn the_number_of_factors_is_the_published_one() {
        assert_eq!([40, 64, 65, 128].map(|sec| factors(129, sec)), [3, 3, 4, 4]);
        assert_eq!([40, 126, 128].map(|sec| factors(253, sec)), [3, 3, 4]);
    }
}
