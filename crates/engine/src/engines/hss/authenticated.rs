//! Bits with pairwise MACs (Bendlin, Damgård, Orlandi and Zakarias), made as Wang, Ranellucci and Katz do
//! in *Global-Scale Secure Multiparty Computation*.
//!
//! A bit is the sum of one piece from each party. For each peer, the holder of a piece has a MAC, which
//! is that peer's key plus the piece times that peer's offset. Each pair of parties runs OT extension both
//! ways, and two checks tie the pairs together: a party has the same pieces, and the same offset, with all.

use std::cell::RefCell;

use quorate_algebra::Ring;
use quorate_simd::{Block, STRIP};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::block::{is_zero, low_bits, private, spread, with_low_bit};
use super::ot::{self, Holder, Verifier};
use crate::error::{Check, Result};
use crate::sharing::{Challenge, Part, Party, Permit, Shared};

/// The parts are our pieces, each spread over a block; our MACs from each peer; and our keys for each peer.
pub(super) type Authenticated = Shared<Block>;

/// The random bits by which the offsets are compared.
pub(crate) const PROBES: usize = 128;

pub(crate) struct Authenticator<'a> {
    pub party: &'a Party,
    pub sec: usize,
    offset: Part<Block>,
    /// Both our sides of OT extension with each peer.
    extensions: RefCell<Vec<(Holder, Verifier)>>,
}

impl<'a> Authenticator<'a> {
    /// Draws our offset, and runs the base OTs with every peer.
    pub async fn new(party: &'a Party, sec: usize) -> Result<Self> {
        let offset = Part::from(vec![with_low_bit(private(1)[0], 1)]);
        let channel = &party.channel;
        let mut begun = Vec::new();
        for peer in party.peers() {
            #[cfg(any(test, feature = "cheat"))]
            let offset = channel.twisted(acts::OFFSET, offset.clone());
            let sender = ot::Sender::new([party.me, peer]);
            let receiver = ot::Receiver::new([peer, party.me], offset[0]);
            channel.trade(peer, &[sender.message(), receiver.message()].concat());
            begun.push((peer, sender, receiver));
        }
        channel.round().await;

        let mut halves = Vec::new();
        for (peer, sender, receiver) in begun {
            let chosen =
                channel.receive(peer, ot::Sender::BYTES, |message| receiver.finish(message))?;
            let pairs =
                channel.receive(peer, ot::Receiver::BYTES, |message| sender.finish(message))?;
            let (holder, trees) = Holder::new(&pairs);
            channel.trade(peer, &trees);
            halves.push((peer, holder, chosen));
        }
        channel.round().await;

        let mut extensions = Vec::with_capacity(halves.len());
        for (peer, holder, chosen) in halves {
            let verifier =
                channel.receive(peer, Holder::BYTES, |trees| Verifier::new(&chosen, trees))?;
            extensions.push((holder, verifier));
        }
        Ok(Self {
            party,
            sec,
            offset,
            extensions: extensions.into(),
        })
    }

    pub fn offset(&self) -> Block {
        self.offset[0]
    }

    /// Authenticates vectors of our `pieces`, each packed and with its length. On return, every party has
    /// accepted them.
    pub async fn authenticate<const N: usize>(
        &self,
        pieces: [(&[u8], usize); N],
    ) -> Result<[Authenticated; N]> {
        let party = self.party;
        let channel = &party.channel;
        // What is not overwritten stays random, and its end hides the pieces in the check.
        let mut row = private(ot::row_bytes(pieces.map(|(_, len)| len), self.sec));
        let mut end = 0;
        let starts = pieces.map(|(packed, len)| {
            row[end..][..packed.len()].copy_from_slice(packed);
            let next = end + len.div_ceil(8).next_multiple_of(STRIP);
            std::mem::replace(&mut end, next)
        });

        let mut held = Vec::new();
        #[cfg(any(test, feature = "cheat"))]
        let mut twisted = std::collections::BTreeMap::new();
        for (peer, (holder, _)) in party.peers().zip(self.extensions.borrow_mut().iter_mut()) {
            #[cfg(any(test, feature = "cheat"))]
            let row = twisted
                .entry(peer)
                .or_insert(channel.twisted(acts::CHOICES, row.clone()))
                .clone();
            held.push(holder.extend(&row, |correction| channel.trade(peer, correction)));
        }
        channel.round().await;
        let mut keys = Vec::new();
        for (peer, (_, verifier)) in party.peers().zip(self.extensions.borrow_mut().iter_mut()) {
            keys.push(channel.receive(peer, ot::TREES * row.len(), |corrections| {
                verifier.extend(corrections)
            }));
        }

        // One coin serves all the pairs, so a party's hash of its pieces must be the same for all its peers.
        let challenge = Challenge::new(&mut party.fix_and_toss().await?.0, self.sec);
        let proofs: Vec<_> = held.iter().map(|macs| macs.prove(&challenge)).collect();
        let folded = challenge.fold([&row[..]]);
        for (peer, proof) in party.peers().zip(&proofs) {
            #[cfg(any(test, feature = "cheat"))]
            let folded = challenge.fold([&twisted[&peer][..]]);
            channel.trade(peer, &[proof.as_bytes(), folded.as_flattened()].concat());
        }
        channel.round().await;
        let mut claims = vec![folded.to_vec(); party.access.parties()];
        let mut sound = true;
        for (peer, keys) in party.peers().zip(&keys) {
            channel.receive(peer, blake3::OUT_LEN + 16 * folded.len(), |message| {
                let (proof, claim) = message.split_at(blake3::OUT_LEN);
                claims[peer] = claim.as_chunks().0.into();
                sound &= keys.verify(&challenge, &claims[peer], proof);
            });
        }
        Check::Extension.require(sound)?;
        party.record_public(claims.concat().as_flattened());
        party.consistent().await?;

        let mut vectors = pieces.map(|(packed, len)| Shared::single(spread(packed, len)));
        for rows in itertools::chain(held, keys.into_iter().map(ot::Keys::into_rows)) {
            for (vector, start) in vectors.iter_mut().zip(starts) {
                vector.parts.push(rows.columns(start, vector.len()));
            }
        }
        Ok(vectors)
    }

    /// Checks that each party has one offset for all its peers. Some random bits are opened without their
    /// pieces, and with two offsets a party would need those pieces to make up its share of the products.
    /// A failure can show the honest offsets, so nothing secret may have been authenticated yet.
    pub async fn check_offsets(&self) -> Result<()> {
        let party = self.party;
        let mut pieces = private(PROBES / 8);
        let [mut probes] = self.authenticate([(&pieces, PROBES)]).await?;
        #[cfg(any(test, feature = "cheat"))]
        party.channel.learned(&pieces);
        party.open_additive(&mut pieces).await?;
        self.shift(&mut probes, 0, &spread(&pieces, PROBES));
        let shares = self.times_offsets(probes);
        Check::Offsets.require(self.sum_to_zero(Part::concat(&shares.parts)).await?)
    }

    /// Adds public `bits` to the pieces of `owner`.
    pub fn shift(&self, x: &mut Authenticated, owner: usize, bits: &[Block]) {
        match self.party.peers().position(|peer| peer == owner) {
            None => x.parts[0].update(bits, Ring::plus),
            Some(peer) => {
                let offset = self.offset();
                x.parts[self.party.access.parties() + peer]
                    .update(bits, |key, bit| key.plus(bit.times(offset)))
            }
        }
    }

    /// Our additive shares of `x` times each party's offset.
    pub fn times_offsets(&self, mut x: Authenticated) -> Shared<Block> {
        let keys = x.parts.split_off(self.party.access.parties());
        let offset = self.offset();
        for piece in x.parts[0].iter_mut() {
            *piece = piece.times(offset);
        }
        for keys in &keys {
            x.parts[0].update(keys, Ring::plus);
        }
        x.parts[..=self.party.me].rotate_left(1);
        x
    }

    /// Opens `x` to everyone, packed, and checks each peer's MACs in the same round. It shows each party's piece.
    pub async fn open(&self, mut x: Authenticated, _: &dyn Permit) -> Result<Vec<u8>> {
        let party = self.party;
        let channel = &party.channel;
        let len = x.len();
        let mut sum = low_bits(&x.parts[0]);
        #[cfg(any(test, feature = "cheat"))]
        channel.twist(acts::AUTHENTICATED, &mut sum);
        for (peer, macs) in party.peers().zip(&x.parts[1..]) {
            channel.trade(peer, &sum);
            channel.trade(peer, blake3::hash(macs.as_flattened()).as_bytes());
        }
        channel.round().await;
        let mut sound = true;
        for (index, peer) in party.peers().enumerate() {
            channel.receive(peer, sum.len() + blake3::OUT_LEN, |message| {
                let (pieces, proof) = message.split_at(sum.len());
                sum.update(pieces, Ring::plus);
                self.shift(&mut x, peer, &spread(pieces, len));
                sound &=
                    blake3::hash(x.parts[party.access.parties() + index].as_flattened()) == *proof;
            });
        }
        Check::Mac.require(sound)?;
        // No MAC covers the bits that fill the last byte.
        if let Some(last) = sum.last_mut() {
            *last &= u8::MAX >> (len.next_multiple_of(8) - len);
        }
        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&sum);
        Ok(sum.into_public())
    }

    /// Whether all the parties' `shares` add up to zero. Each commits to its own before it sees another's.
    pub async fn sum_to_zero(&self, shares: Part<Block>) -> Result<bool> {
        let party = self.party;
        let channel = &party.channel;
        let commit = |from: usize, opening: &[u8]| {
            blake3::Hasher::new_derive_key("quorate commitment 1")
                .update(&[from as u8])
                .update(opening)
                .finalize()
        };
        let mut sum = Part::from([shares.as_flattened(), &private(16)].concat());
        let commitments = channel.gather(commit(party.me, &sum).as_bytes()).await;
        channel.broadcast(&sum).await;
        for peer in party.peers() {
            channel.receive(peer, sum.len(), |opening| {
                sum.update(opening, Ring::plus);
                Check::Commitment.require(commit(peer, opening) == commitments[peer][..])
            })?;
        }
        Ok(is_zero(&sum[..sum.len() - 16]))
    }
}
