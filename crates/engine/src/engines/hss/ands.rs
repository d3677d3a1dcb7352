//! ANDs of authenticated bits, from leaky triples in buckets (Wang, Ranellucci and Katz, *Global-Scale
//! Secure Multiparty Computation*).
//!
//! A triple `z = x·y` that passes its check is right. But a cheater may have tested a guess at `x`, and
//! survives each such test with probability one half. A bucket hides an operand under the sum of its `x`.
//!
//! A failed check can show the sum of the honest offsets. Q2 leaves two honest parties or more, so it shows
//! none of them: this code is not for a dishonest majority.

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Prg};

use super::authenticated::{Authenticated, Authenticator};
use super::block::{ZERO, low_bits, private, spread};
use super::garbled::leaky_bucket;
use super::hash::hash_twice;

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use crate::channel::join_all;
use crate::error::{Check, Result};
use crate::sharing::{Challenge, Confirmed, Part, Products, Shared, shuffle};

impl Authenticator<'_> {
    /// `u · v`. On return, every party has accepted it.
    pub fn and(&self, u: &Authenticated, v: &Authenticated) -> Result<Authenticated> {
        let party = self.party;
        let count = u.len();
        let total = count * leaky_bucket(count, self.sec);
        let pieces = [(); 3].map(|()| private::<u8>(total.div_ceil(8)));
        let random = self.authenticate(pieces.each_ref().map(|pieces| (&pieces[..], total)));
        let random = party.channel.run("authenticated bits", random)?;
        party.channel.run("authenticated ANDs", async {
            let (Products { x, y, z }, mut coin, confirmed) = self.leaky_triples(random).await?;
            // Row k holds member k of every bucket.
            let order = shuffle(total, &mut coin);
            #[cfg(any(test, feature = "cheat"))]
            party.channel.learned(
                &order[..total.min(64)]
                    .iter()
                    .map(|&at| at as u8)
                    .collect_vec(),
            );
            let [x, y, z] = [x, y, z].map(|all| {
                let row = |places: &[u32]| {
                    all.map(|part| places.iter().map(|&at| part[at as usize]).collect())
                };
                order.chunks(count).map(row).collect_vec()
            });
            // u·v = (u + Σ x)·v + Σ (z + (y + v)·x)
            let hidden = y
                .into_iter()
                .map(|y| y.plus(v))
                .chain([x.iter().fold(u.clone(), Shared::plus)]);
            let opened = join_all(hidden.map(|hidden| self.open(hidden, &confirmed))).await?;
            party.channel.confirm().await;
            let mut sum = z
                .into_iter()
                .reduce(|sum, z| sum.plus(&z))
                .expect("a bucket is not empty");
            for (weights, term) in opened.into_iter().zip(x.iter().chain([v])) {
                sum = sum.plus_weighted(&spread(&weights, count), term);
            }
            Ok(sum)
        })
    }

    /// Turns random `x`, `y` and `z` into triples that everyone has accepted. It also gives a coin that
    /// was tossed once they were fixed.
    async fn leaky_triples(
        &self,
        [x, y, mut z]: [Authenticated; 3],
    ) -> Result<(Products<Block>, Prg, Confirmed)> {
        let party = self.party;
        let channel = &party.channel;
        let count = x.len();
        let parties = party.access.parties();
        let salt: Block = party.fix_and_toss().await?.0.array();
        let salt = |holder: usize, verifier: usize| {
            salt.plus((((holder << 8 | verifier) as u128) << 64).to_le_bytes())
        };

        // With Δ the sum of the offsets, we gather our piece of x·y, and our share of x·y·Δ.
        let x_pieces = &x.parts[0];
        let y_pieces = &y.parts[0];
        let y_scaled = self.times_total(&y);
        let mut product = Part::zeros(count);
        let mut scaled = Part::zeros(count);
        product.add_products(x_pieces, y_pieces);
        scaled.add_products(x_pieces, &y_scaled);
        for (peer, keys) in party.peers().zip(&x.parts[parties..]) {
            let mut bit_hints = y_pieces.clone();
            let mut hints = y_scaled.clone();
            hash_twice(salt(peer, party.me), keys, ZERO, |at, [for_bit, pad]| {
                product[at] = product[at].plus(for_bit);
                bit_hints[at] = bit_hints[at].plus(for_bit);
                scaled[at] = scaled[at].plus(pad);
                hints[at] = hints[at].plus(pad);
            });
            hash_twice(
                salt(peer, party.me),
                keys,
                self.offset(),
                |at, [for_bit, pad]| {
                    bit_hints[at] = bit_hints[at].plus(for_bit);
                    hints[at] = hints[at].plus(pad);
                },
            );
            channel.trade(peer, &low_bits(&bit_hints));
            channel.trade(peer, hints.as_flattened());
        }
        channel.round().await;
        for (peer, macs) in party.peers().zip(&x.parts[1..]) {
            channel.receive(peer, count.div_ceil(8) + 16 * count, |message| {
                let (bit_hints, hints) = message.split_at(count.div_ceil(8));
                let (hints, _) = hints.as_chunks();
                hash_twice(salt(party.me, peer), macs, ZERO, |at, [for_bit, pad]| {
                    product[at][0] ^= for_bit[0] ^ (x_pieces[at][0] & bits::get(bit_hints, at));
                    scaled[at] = scaled[at].plus(pad).plus(x_pieces[at].times(hints[at]));
                });
            });
        }

        product.update(&z.parts[0], Ring::plus);
        let ours = low_bits(&product);
        #[cfg(any(test, feature = "cheat"))]
        let ours = channel.twisted(acts::TRIPLE, ours);
        for (owner, change) in channel.gather(&ours).await.iter().enumerate() {
            party.record_public(change);
            self.shift(&mut z, owner, &spread(change, count));
        }

        let (mut coin, _) = party.fix_and_toss().await?;
        scaled.update(&self.times_total(&z), Ring::plus);
        let folded = Challenge::new(&mut coin, self.sec).fold([scaled.as_flattened()]);
        let confirmed = party
            .pass(Check::LeakyTriples, self.sum_to_zero(folded).await?)
            .await?;
        Ok((Products { x, y, z }, coin, confirmed))
    }

    /// Our additive share of `x` times the sum of all the offsets.
    fn times_total(&self, x: &Authenticated) -> Part<Block> {
        let offset = self.offset();
        let mut sum: Part<Block> = x.parts[0].iter().map(|piece| piece.times(offset)).collect();
        for part in &x.parts[1..] {
            sum.update(part, Ring::plus);
        }
        sum
    }
}
