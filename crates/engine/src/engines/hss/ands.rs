//! ANDs of authenticated bits, from leaky triples in buckets. The triples are those of Katz, Ranellucci, Rosulek and Wang,
//! *Optimizing Authenticated Garbling for Faster Secure Two-Party Computation*, which Yang, Wang and Zhang extend to more
//! parties in *More Efficient MPC from Improved Triple Generation and Authenticated Garbling*.
//!
//! With Δ the sum of the offsets, the parties make additive shares of `(x·y + r)·Δ`. One bit of Δ is 1, so that bit of the
//! shares tells how to correct `r` to `x·y`. The corrected shares must then add up to zero. A wrong triple passes only if
//! the cheater guesses Δ, so the shares are cut to `sec` secret bits.
//!
//! A cheater can test a guess at an `x`, and survives each such test with probability one half. A bucket hides an
//! operand under the sum of its `x`. No test reaches a `y`, so the first triple of a bucket has the other operand as its `y`.

use std::iter::zip;

use itertools::{Itertools, izip};
use num_bigint::BigUint;
use quorate_algebra::Ring;
use quorate_simd::{Block, Prg, times_bit, vectorized};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::authenticated::{Authenticated, Authenticator, ODD_BIT};
use super::block::{ZERO, add_selected, bits_at, low_bit};
use crate::channel::join_all;
use crate::error::{Check, Result};
use crate::sharing::{Challenge, Confirmed, Part, Products, ot};

/// So many triples are hashed at a time, and stay in the cache.
const WINDOW: usize = 256;
/// About the nanoseconds of a leaky triple, for each peer.
const TRIPLE: usize = 15;

/// The size `B` of each of `count` buckets. They have one triple from each of `B` rows, and each row is rotated at random.
/// A cheater who tests `t` triples of a row survives with probability `2^-t`, and has one in a given bucket with
/// probability `t / count`. So it survives and fills some bucket with probability at most `count · (2 · count)^-B`.
pub(super) fn bucket_size(count: usize, sec: usize) -> usize {
    let is_safe = |&size: &u32| BigUint::from(count) << sec <= BigUint::from(2 * count).pow(size);
    (2..)
        .find(is_safe)
        .expect("the bound falls as buckets grow") as usize
}

/// The bytes of a share that count. Two bits of an offset are public.
pub(super) fn hint_bytes(sec: usize) -> usize {
    (sec + 2).div_ceil(8).min(16)
}

impl Authenticator<'_> {
    /// `u · v`.
    pub fn and(&self, u: Authenticated, v: Authenticated) -> Result<Authenticated> {
        let party = self.party;
        let count = u.len();
        let size = bucket_size(count, self.sec);
        let (random, mut coin) = party
            .channel
            .run("authenticated bits", self.random(3 * size - 1, count))?;
        let vectors = [v].into_iter().chain(random);
        let mut rows = vectors
            .tuples()
            .map(|(y, x, z)| Products { x, y, z })
            .collect_vec();
        party.channel.run("authenticated ANDs", async {
            let (mut coin, confirmed) = self.correct(&mut rows, coin.array()).await?;
            let first = rows.remove(0);
            let v = first.y;
            // u·v = (u + Σ x)·v + Σ (z + (y + v)·x)
            let mut sum = first.z;
            let mut hidden = vec![first.x.plus(&u)];
            let mut factors = Vec::new();
            for Products { x, y, z } in rows {
                let turn = coin.below(count as u32) as usize;
                let [x, y, z] = [x, y, z].map(|mut vector| {
                    vector
                        .parts
                        .iter_mut()
                        .for_each(|part| part.rotate_left(turn));
                    vector
                });
                sum = sum.plus(&z);
                zip(&mut hidden[0].parts, &x.parts)
                    .for_each(|(hidden, x)| hidden.update(x, Ring::plus));
                hidden.push(y.plus(&v));
                factors.push(x);
            }
            let opened = join_all(
                hidden
                    .into_iter()
                    .map(|hidden| self.open(hidden, &confirmed)),
            )
            .await?;
            for (bits, factor) in zip(opened, [&v].into_iter().chain(&factors)) {
                for (sum, factor) in zip(&mut sum.parts, &factor.parts) {
                    add_selected(sum, &bits, |at| factor[at]);
                }
            }
            Ok(sum)
        })
    }

    /// Turns `rows` with a random `z` into triples that everyone has accepted. It also gives a coin that was tossed once
    /// every test of an `x` was fixed.
    async fn correct(&self, rows: &mut [Products<Block>], salt: Block) -> Result<(Prg, Confirmed)> {
        let party = self.party;
        let count = rows[0].x.len();
        let mut shares = self.shares_of_products(rows, salt).await;

        let ours = Part::concat(
            &shares
                .iter()
                .map(|shares| bits_at(shares, ODD_BIT))
                .collect_vec(),
        );
        #[cfg(any(test, feature = "cheat"))]
        let ours = party.channel.twisted(acts::TRIPLE, ours);
        let mut changes = Part::<u8>::zeros(ours.len());
        party
            .announce(&ours)
            .await
            .iter()
            .for_each(|theirs| changes.update(theirs, Ring::plus));
        let offset = self.offset();
        let kept = (u128::MAX >> (128 - 8 * hint_bytes(self.sec))).to_le_bytes();
        for (row, shares, changes) in izip!(rows, &mut shares, changes.chunks(count.div_ceil(8))) {
            self.shift(&mut row.z, changes);
            add_selected(shares, changes, |_| offset);
            shares
                .iter_mut()
                .for_each(|share| *share = share.times(kept));
        }

        let (mut coin, _) = party.toss_committed().await?;
        let folded = Challenge::new(&mut coin, self.sec)
            .fold(shares.iter().map(|shares| shares.as_flattened()));
        let is_zero = party.sum_to_zero(&folded).await?;
        Ok((coin, party.pass(Check::LeakyTriples, is_zero).await?))
    }

    /// For each row, our shares of `(x·y + z)·Δ`. Each cross term of a piece of `x` and a share of `y·Δ` is a half-gate, whose
    /// one ciphertext is the *hint*.
    async fn shares_of_products(&self, rows: &[Products<Block>], salt: Block) -> Vec<Part<Block>> {
        let party = self.party;
        let count = rows[0].x.len();
        let len = hint_bytes(self.sec);
        let offset = self.offset();
        let nanos = TRIPLE * count * (party.parties() - 1);
        let (me, peers) = (party.me, party.peers().collect_vec());
        let made = party.workers.map(rows.len(), nanos, |row| {
            let Products { x, y, z } = &rows[row];
            let scaled = times_total(y, offset);
            let mut shares = times_total(z, offset);
            for (share, x, &scaled) in izip!(&mut *shares, &*x.parts[0], &*scaled) {
                *share = share.plus(times_bit(scaled, low_bit(x)));
            }
            let garble = |(&peer, keys): (_, &Part<Block>)| {
                let mut hints = Part::zeros(len * count + 16);
                hash_each(
                    ot::hashes(salt, [me, peer, row]),
                    keys,
                    [ZERO, offset],
                    |at, [zero, one]| {
                        shares[at] = shares[at].plus(zero);
                        // The next hint overwrites what is not kept of this one.
                        hints[len * at..][..16].copy_from_slice(&zero.plus(one).plus(scaled[at]));
                    },
                );
                hints
            };
            let hints = zip(&peers, &x.parts[peers.len()..])
                .map(garble)
                .collect_vec();
            (shares, hints)
        });
        let (mut shares, hints): (Vec<_>, Vec<_>) = made.into_iter().unzip();
        for hints in hints {
            zip(&peers, hints)
                .for_each(|(&peer, hints)| party.channel.trade(peer, &hints[..len * count]));
        }
        party.channel.round().await;

        for (place, &peer) in peers.iter().enumerate() {
            let hints = party
                .channel
                .receive(peer, rows.len() * len * count, |hints| {
                    [hints, &ZERO].concat()
                });
            party
                .workers
                .update(&mut shares, TRIPLE * count, |row, shares| {
                    let macs = &rows[row].x.parts[place];
                    let hints = &hints[row * len * count..];
                    hash_each(
                        ot::hashes(salt, [peer, me, row]),
                        macs,
                        [ZERO],
                        |at, [hash]| {
                            let hint = *hints[len * at..]
                                .first_chunk()
                                .expect("the hints are padded");
                            shares[at] = shares[at]
                                .plus(hash)
                                .plus(times_bit(hint, low_bit(&macs[at])));
                        },
                    );
                });
        }
        shares
    }
}

/// Our additive shares of `x` times the sum of all the offsets.
fn times_total(x: &Authenticated, offset: Block) -> Part<Block> {
    let mut sum = x.parts[1].clone();
    sum.update(&x.parts[0], |sum, mac| {
        sum.plus(mac).plus(times_bit(offset, low_bit(&mac)))
    });
    x.parts[2..]
        .iter()
        .for_each(|part| sum.update(part, Ring::plus));
    sum
}

/// Hands `each` the place of each of `blocks`, and the hashes of that block plus each of the `shifts`.
#[inline(always)]
fn hash_each<const N: usize>(
    mut hashes: quorate_simd::Rekeyed,
    blocks: &[Block],
    shifts: [Block; N],
    mut each: impl FnMut(usize, [Block; N]),
) {
    let mut scratch = Part::<Block>::zeros(N * WINDOW);
    vectorized(
        #[inline(always)]
        || {
            for (first, blocks) in (0..).step_by(WINDOW).zip(blocks.chunks(WINDOW)) {
                let inputs = &mut scratch.as_chunks_mut::<N>().0[..blocks.len()];
                zip(&mut *inputs, blocks)
                    .for_each(|(inputs, block)| *inputs = shifts.map(|shift| block.plus(shift)));
                hashes.hash(inputs.as_flattened_mut(), N);
                zip(first.., inputs).for_each(|(at, hashed)| each(at, *hashed));
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a full shuffle, Wang, Ranellucci and Katz give the least batches as 280K, 3.1K and 320 at 40 bits, and as 1.2G,
    /// 780K and 21K at 64. Rotations need up to half as many again.
    #[test]
    fn buckets_shrink_a_little_after_the_published_batches() {
        for (sec, batches) in [
            (40, [280_000, 3_100, 320]),
            (64, [1_200_000_000, 800_000, 21_000]),
        ] {
            for (size, batch) in (3..).zip(batches) {
                assert_eq!(
                    [batch * 3 / 2, batch].map(|count| bucket_size(count, sec)),
                    [size, size + 1]
                );
            }
        }
        assert_eq!(bucket_size(1, 40), 40);
    }
}
