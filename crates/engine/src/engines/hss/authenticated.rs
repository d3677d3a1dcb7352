//! Bits with pairwise MACs under the offsets of one garbling, as in Wang, Ranellucci and Katz, *Global-Scale Secure
//! Multiparty Computation*.
//!
//! A bit is the sum of one piece from each party. For each peer, the holder of a piece has a MAC, which is that peer's key
//! plus the piece times that peer's offset. The lowest bit of an offset is 1 and that of a key is 0, so the lowest bit of a
//! MAC is the piece.
//!
//! A failed check of triples can show an honest party's offset. So the offsets are fresh for each garbling, and nothing
//! but its masks is authenticated under them.

use std::iter::zip;

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_simd::{Block, Prg, times_bit};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::block::{ZERO, add_selected, bits_at, low_bit, with_low_bit};
use crate::error::{Check, Result};
use crate::sharing::ot::{Extended, Extensions};
use crate::sharing::{Part, Peers, Permit, Shared, private};

/// The parts are our MACs from each peer, and then our keys for each peer.
pub(super) type Authenticated = Shared<Block>;

/// The place of the bit that is 1 in the first party's offset alone, and so in the sum of the offsets.
pub(super) const ODD_BIT: u8 = 1;

pub(crate) struct Authenticator<'a> {
    pub party: &'a Peers,
    pub sec: usize,
    extensions: Extensions,
}

impl<'a> Authenticator<'a> {
    /// Draws our offset. Its base OTs come from the `parent` extensions.
    pub async fn new(party: &'a Peers, sec: usize, parent: &Extensions) -> Result<Self> {
        let mut offset = private::<Block>(1);
        offset[0][0] = offset[0][0] & !3 | 1 | u8::from(party.me == 0) << ODD_BIT;
        Ok(Self {
            party,
            sec,
            extensions: parent.derive(party, sec, offset).await?,
        })
    }

    pub fn offset(&self) -> Block {
        self.extensions.offset()
    }

    /// Authenticates vectors of our `pieces`, each packed and with its length. It also gives a coin that was tossed once
    /// they were fixed.
    pub async fn authenticate(
        &self,
        pieces: &[(&[u8], usize)],
    ) -> Result<(Vec<Authenticated>, Prg)> {
        let packed = pieces.iter().map(|&(packed, _)| packed).collect_vec();
        let Extended {
            mut macs,
            mut keys,
            starts,
            coin,
        } = self
            .extensions
            .extend(self.party, self.sec, &packed)
            .await?;
        for (macs, keys) in zip(&mut macs, &mut keys) {
            keys.first_mut().fill(0);
            for (packed, &start) in zip(&packed, &starts) {
                macs.first_mut()[start..][..packed.len()].copy_from_slice(packed);
            }
        }
        let vector = |at: usize| {
            let rows = macs.iter().chain(&keys);
            rows.map(|rows| rows.columns(starts[at], pieces[at].1))
                .collect()
        };
        let nanos = 8 * macs.len() * pieces[0].1;
        Ok((self.party.workers.map(pieces.len(), nanos, vector), coin))
    }

    /// So many vectors of `len` random bits.
    pub async fn random(&self, vectors: usize, len: usize) -> Result<(Vec<Authenticated>, Prg)> {
        let pieces = private::<u8>(vectors * len.div_ceil(8));
        self.authenticate(
            &pieces
                .chunks(len.div_ceil(8))
                .map(|packed| (packed, len))
                .collect_vec(),
        )
        .await
    }

    /// Adds public `bits`, which are packed, to the first party's pieces.
    pub fn shift(&self, x: &mut Authenticated, bits: &[u8]) {
        let (macs, keys) = x.parts.split_at_mut(self.party.parties() - 1);
        if self.party.me == 0 {
            macs.iter_mut()
                .for_each(|macs| add_selected(macs, bits, |_| with_low_bit(ZERO, 1)));
        } else {
            let shift = with_low_bit(self.offset(), 0);
            add_selected(&mut keys[0], bits, |_| shift);
        }
    }

    /// Our additive shares of `x` times each party's offset.
    pub fn times_offsets(&self, mut x: Authenticated) -> Shared<Block> {
        let mut keys = x.parts.split_off(self.party.parties() - 1).into_iter();
        let offset = self.offset();
        let mut ours = keys.next().expect("there is a peer");
        ours.update(&x.parts[0], |key, mac| {
            key.plus(times_bit(offset, low_bit(&mac)))
        });
        keys.for_each(|keys| ours.update(&keys, Ring::plus));
        x.parts.insert(self.party.me, ours);
        x
    }

    /// Opens `x` to everyone, packed, and checks each peer's MACs in the same round. It shows each party's piece.
    pub async fn open(&self, mut x: Authenticated, _: &dyn Permit) -> Result<Vec<u8>> {
        let party = self.party;
        let channel = &party.channel;
        let len = x.len();
        let (macs, keys) = x.parts.split_at_mut(party.parties() - 1);
        let mut sum = bits_at(&macs[0], 0);
        #[cfg(any(test, feature = "cheat"))]
        channel.twist(acts::AUTHENTICATED, &mut sum);
        for (peer, macs) in party.peers().zip(macs) {
            channel.trade(peer, &sum);
            channel.trade(peer, blake3::hash(macs.as_flattened()).as_bytes());
        }
        channel.round().await;
        let offset = self.offset();
        for (peer, keys) in party.peers().zip(keys) {
            let pieces: Part<u8> = party.receive(peer, sum.len())?;
            sum.update(&pieces, Ring::plus);
            add_selected(keys, &pieces, |_| offset);
            let expected = blake3::hash(keys.as_flattened());
            Check::Mac.require(channel.receive(peer, blake3::OUT_LEN, |tag| expected == *tag))?;
        }
        // No MAC covers the bits that fill the last byte.
        if let Some(last) = sum.last_mut() {
            *last &= u8::MAX >> (len.next_multiple_of(8) - len);
        }
        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&sum);
        Ok(sum.into_public())
    }
}
