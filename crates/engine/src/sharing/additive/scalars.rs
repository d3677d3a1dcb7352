//! MACs on scalars, by COPE and its check (Keller, Orsini and Scholl, *MASCOT: Faster Malicious Arithmetic Secure
//! Computation with Oblivious Transfer*, section 4).
//!
//! For each bit of a peer's MAC key we have two streams, and the peer has the one that this bit selects. We send the
//! difference of the two less our piece. The peer adds that to its stream if the bit is 1. So it has our first stream less
//! the bit times our piece, and the sums over the bits, with their weights, are its key and our MAC.
//!
//! A cheater could use other pieces for some bits or peers. So a random combination of all the pieces is opened, under
//! one more that is random, with its MAC, and echoed.

use std::cell::RefCell;
use std::iter::zip;
use std::rc::Rc;

use itertools::{Itertools, izip};
use quorate_algebra::Field;
use quorate_circuits::bits;
use quorate_simd::{Block, Prg};

use super::Additive;
#[cfg(any(test, feature = "cheat"))]
use super::acts;
use crate::error::{Check, Result};
use crate::sharing::ot::Extensions;
use crate::sharing::{PRODUCT, Part, Peers, Shared, private, sample, slices};

/// The bits of the MAC key. It is an integer that is less than the order of every field.
pub(super) const KEY_BITS: usize = 126;
/// The most pieces, times peers, that one round carries.
const SLAB: usize = 1 << 12;

/// The ranges of `len` pieces that are sent one round after another, among so many `parties`.
pub(super) fn slabs(len: usize, parties: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    slices(len, (len * (parties - 1)).div_ceil(SLAB))
}

/// They serve every field.
pub(super) struct Streams {
    mac_key: Part<Block>,
    ends: Vec<Rc<RefCell<Ends>>>,
}

/// With one peer: both streams for each bit of its MAC key, and the one that we have for each bit of ours.
type Ends = (Vec<Prg>, Vec<Prg>);

impl Streams {
    pub async fn new(party: &Peers, extensions: &Extensions, sec: usize) -> Result<Self> {
        let mut mac_key = private::<Block>(1);
        mac_key[0][15] &= u8::MAX >> (128 - KEY_BITS);
        let ots = extensions.random_ots(party, sec, &mac_key[0]).await?;
        let ends = ots.iter().map(|ots| {
            let streams = |seeds: &[_]| seeds.iter().map(Prg::new).collect();
            (
                streams(&ots.sent[..2 * KEY_BITS]),
                streams(&ots.chosen.strings[..KEY_BITS]),
            )
        });
        Ok(Self {
            mac_key,
            ends: ends.map(|ends| Rc::new(ends.into())).collect(),
        })
    }

    /// Those with the peer in this `place` alone.
    pub fn with(&self, place: usize) -> Self {
        Self {
            mac_key: self.mac_key.clone(),
            ends: vec![self.ends[place].clone()],
        }
    }

    pub fn mac_key<F: Field>(&self) -> F {
        F::reduce(&self.mac_key[0])
    }
}

/// The next `len` elements of `stream`. Sampling by rejection would show in its time which stream a party has.
fn draw<F: Field>(stream: &mut Prg, len: usize) -> Part<F> {
    let blocks = sample::<Block>(stream, len * F::UNIFORM_BLOCKS);
    blocks
        .chunks(F::UNIFORM_BLOCKS)
        .map(F::from_uniform)
        .collect()
}

/// `Σ 2^k · terms[k]`, element by element, where `terms` makes those of some bits. They are made from the top down.
fn weighted_sum<F: Field, T: Send>(
    party: &Peers,
    len: usize,
    bits: &mut [T],
    term: impl Fn(usize, &mut T) -> Part<F> + Sync,
) -> Part<F> {
    let share = party.workers.share(bits.len(), 2 * PRODUCT * len);
    let sums = party
        .workers
        .each(bits.chunks_mut(share).enumerate(), |(task, bits)| {
            let mut sum = Part::<F>::zeros(len);
            for (place, bit) in bits.iter_mut().enumerate().rev() {
                sum.update(&term(task * share + place, bit), |sum, term| {
                    sum + sum + term
                });
            }
            sum
        });
    let shift = F::reduce(&(1u128 << share).to_le_bytes());
    let join = |mut high: Part<F>, low: Part<F>| {
        high.update(&low, |high, low| high * shift + low);
        high
    };
    sums.into_iter()
        .rev()
        .reduce(join)
        .expect("a MAC key has bits")
}

impl<F: Field> Additive<'_, F> {
    /// The secrets of which we have these `pieces`, and a coin that was tossed once they were fixed.
    pub async fn authenticate(&self, pieces: Part<F>) -> Result<(Shared<F>, Prg)> {
        let party = self.macs.party;
        let len = pieces.len();
        let pieces = Part::concat([&pieces, &private(1)]);
        let entered = party.peers().map(|_| pieces.clone());
        #[cfg(any(test, feature = "cheat"))]
        let entered = entered.map(|pieces| party.channel.twisted(acts::PIECES, pieces));
        let entered = entered.collect_vec();

        let mut shared = Shared::zeros(self.macs.parts(), len + 1);
        for slab in slabs(len + 1, party.parties()) {
            for (peer, pieces) in zip(party.peers(), &entered) {
                let macs = self.send_differences(peer, &pieces[slab.clone()]);
                shared.parts[self.macs.macs_from(peer).start][slab.clone()].copy_from_slice(&macs);
            }
            party.channel.round().await;
            for peer in party.peers() {
                let keys = self.receive_differences(peer, slab.len())?;
                shared.parts[self.macs.keys_for(peer).start][slab.clone()].copy_from_slice(&keys);
            }
        }
        shared.parts[0] = pieces;

        let (mut coin, _) = party.toss_committed().await?;
        let mut weights = sample::<F>(&mut coin, len + 1);
        weights[len] = F::ONE;
        self.check_combination(&shared, &entered, &weights).await?;
        shared.take(1);
        Ok((shared, coin))
    }

    /// Gives our MACs.
    fn send_differences(&self, peer: usize, pieces: &[F]) -> Part<F> {
        let party = self.macs.party;
        let len = pieces.len();
        let ends = &mut *self.streams.ends[party.place_of(peer)].borrow_mut();
        let streams = ends.0.as_chunks_mut().0.iter_mut();
        let mut differences = Part::zeros(KEY_BITS * len);
        let mut bits = streams.zip(differences.chunks_mut(len)).collect_vec();
        let macs = weighted_sum(party, len, &mut bits, |_, ([zero, one], differences)| {
            let zeros = draw::<F>(zero, len);
            for (difference, &zero, &one, &piece) in
                izip!(&mut **differences, &*zeros, &*draw::<F>(one, len), pieces)
            {
                *difference = zero - one - piece;
            }
            zeros
        });
        #[cfg(any(test, feature = "cheat"))]
        party.channel.twist(acts::DIFFERENCES, &mut differences);
        party.channel.trade(peer, differences.encoded().as_ref());
        macs
    }

    /// Gives our keys.
    fn receive_differences(&self, peer: usize, len: usize) -> Result<Part<F>> {
        let party = self.macs.party;
        let differences = party.receive::<F>(peer, KEY_BITS * len)?;
        let mac_key = &self.streams.mac_key[0];
        let ends = &mut *self.streams.ends[party.place_of(peer)].borrow_mut();
        Ok(weighted_sum(party, len, &mut ends.1, |place, stream| {
            let bit = bits::get(mac_key, place);
            let mut chosen = draw::<F>(stream, len);
            chosen.update(&differences[place * len..][..len], |chosen, difference| {
                chosen + difference.times_bit(bit)
            });
            chosen
        }))
    }

    /// Each party opens its piece of the combination of `shared` with these `weights`. It has `entered` its pieces with
    /// each peer.
    async fn check_combination(
        &self,
        shared: &Shared<F>,
        entered: &[Part<F>],
        weights: &[F],
    ) -> Result<()> {
        let party = self.macs.party;
        let channel = &party.channel;
        let combine = |part: &Part<F>| {
            zip(&**part, weights).fold(F::ZERO, |sum, (&x, &weight)| sum + x * weight)
        };
        let mut combined = shared.map_to_one(combine);
        for (peer, pieces) in zip(party.peers(), entered) {
            channel.trade(peer, &F::encode(&[combine(pieces)]));
            channel.trade(peer, self.macs.tag(&combined, peer).as_bytes());
        }
        channel.round().await;
        let mut claims = vec![combined.parts[0][0]; party.parties()];
        for peer in party.peers() {
            claims[peer] = party.receive(peer, 1)?[0];
            let expected = self.macs.expected_tag(&mut combined, peer, &[claims[peer]]);
            Check::Authentication
                .require(channel.receive(peer, blake3::OUT_LEN, |tag| expected == *tag))?;
        }
        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&F::encode(&claims));
        party.echo_later(&F::encode(&claims));
        party.echo().await.map(drop)
    }
}
