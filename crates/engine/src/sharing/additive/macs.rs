//! Pairwise MACs over any ring: constants, and openings that are checked in their own round.
//!
//! The parts of a secret are our piece, our MACs from each peer, and our keys for each peer's piece. The MAC key of
//! scalars is one element. That of bits has 128, so a MAC or a key of bits is as many parts, and a vector of secret bits
//! stays packed in each of them.

use std::iter::zip;
use std::ops::Range;

use quorate_algebra::Ring;
use zeroize::Zeroizing;

use crate::error::{Check, Result};
use crate::sharing::{Accepted, InputMask, Part, Peers, Permit, Shared};

pub(crate) struct Macs<'a, R: Ring> {
    pub party: &'a Peers,
    pub(super) mac_key: Part<R>,
}

impl<'a, R: Ring> Macs<'a, R> {
    pub(super) fn new(party: &'a Peers, mac_key: Part<R>) -> Self {
        Self { party, mac_key }
    }

    pub fn parts(&self) -> usize {
        1 + 2 * self.mac_key.len() * (self.party.parties() - 1)
    }

    /// The parts that are our MACs from `peer`.
    pub(super) fn macs_from(&self, peer: usize) -> Range<usize> {
        self.parts_at(self.party.place_of(peer))
    }

    /// The parts that are our keys for the piece of `peer`.
    pub(super) fn keys_for(&self, peer: usize) -> Range<usize> {
        self.parts_at(self.party.parties() - 1 + self.party.place_of(peer))
    }

    fn parts_at(&self, place: usize) -> Range<usize> {
        let len = self.mac_key.len();
        1 + place * len..1 + (place + 1) * len
    }

    /// The party whose piece this `part` is, or vouches for.
    pub fn owner(&self, part: usize) -> usize {
        let mut peers = self.party.peers();
        let owner = peers.find(|&peer| self.keys_for(peer).contains(&part));
        owner.unwrap_or(self.party.me)
    }

    /// The sharing of the piece of `party` alone.
    pub fn piece_of(&self, party: usize, x: &Shared<R>) -> Shared<R> {
        let part = |(place, part): (_, &Part<R>)| match self.owner(place) == party {
            true => part.clone(),
            false => Part::zeros(part.len()),
        };
        x.parts.iter().enumerate().map(part).collect()
    }

    /// The sum of our piece and that of `peer`, as the two of us alone share it.
    pub fn with(&self, peer: usize, x: &Shared<R>) -> Shared<R> {
        let places = (0..1)
            .chain(self.macs_from(peer))
            .chain(self.keys_for(peer));
        places.map(|place| x.parts[place].clone()).collect()
    }

    /// The sharing of public values, which lie wholly in the first party's piece.
    pub fn constant(&self, values: &[R]) -> Shared<R> {
        let mut shared = Shared::zeros(self.parts(), values.len());
        if self.party.me == 0 {
            shared.parts[0].copy_from_slice(values);
        } else {
            for (keys, &factor) in zip(&mut shared.parts[self.keys_for(0)], &*self.mac_key) {
                keys.update(values, |key, value| key.minus(value.times(factor)));
            }
        }
        shared
    }

    /// Opens `x` to everyone. That shows each piece.
    pub async fn open(&self, x: Shared<R>, _: &dyn Permit) -> Result<Vec<R>> {
        #[cfg(any(test, feature = "cheat"))]
        let x = super::acts::twist_opening(&self.party.channel, x);
        let sum = self.open_among(x, |_| true).await?;
        let sum = sum.expect("we are among everyone");
        #[cfg(any(test, feature = "cheat"))]
        self.party.channel.learned(sum.encoded().as_ref());
        Ok(sum.into_public())
    }

    /// Opens `x` to `receiver` alone.
    pub async fn open_to(
        &self,
        receiver: usize,
        x: Shared<R>,
        _: &Accepted,
    ) -> Result<Option<Part<R>>> {
        #[cfg(any(test, feature = "cheat"))]
        self.party.channel.note(crate::channel::Act::RELEASE);
        self.open_among(x, |to| to == receiver).await
    }

    /// Opens fresh `random` secrets to `owner` alone. With its own piece as the mask, the pieces of a sum of two honest
    /// parties' inputs would show both.
    pub async fn input_mask(&self, owner: usize, random: Shared<R>) -> Result<InputMask<R>> {
        Ok(InputMask {
            owner,
            whole: self.open_among(random.clone(), |to| to == owner).await?,
            shared: random,
        })
    }

    /// Each party sends each of the `receivers` its piece, and a hash of its MACs from that receiver.
    async fn open_among(
        &self,
        mut x: Shared<R>,
        receivers: impl Fn(usize) -> bool,
    ) -> Result<Option<Part<R>>> {
        let party = self.party;
        let channel = &party.channel;
        let len = x.len();
        for peer in party.peers().filter(|&peer| receivers(peer)) {
            channel.send(peer, x.parts[0].encoded().as_ref());
            channel.send(peer, self.tag(&x, peer).as_bytes());
        }
        if !receivers(party.me) {
            channel.round().await;
            return Ok(None);
        }
        party
            .peers()
            .for_each(|peer| channel.expect(peer, len * R::BYTES + blake3::OUT_LEN));
        channel.round().await;
        for peer in party.peers() {
            let piece = party.receive(peer, len)?;
            let expected = self.expected_tag(&mut x, peer, &piece);
            Check::Mac.require(channel.receive(peer, blake3::OUT_LEN, |tag| expected == *tag))?;
            x.parts[0].update(&piece, R::plus);
        }
        Ok(Some(x.parts.swap_remove(0)))
    }

    /// What vouches to `peer` for our piece of `x`.
    pub(super) fn tag(&self, x: &Shared<R>, peer: usize) -> blake3::Hash {
        hash(&x.parts[self.macs_from(peer)])
    }

    /// The tag of `peer` if it has this `piece`. It uses up our keys for that piece.
    pub(super) fn expected_tag(&self, x: &mut Shared<R>, peer: usize, piece: &[R]) -> blake3::Hash {
        let keys = &mut x.parts[self.keys_for(peer)];
        for (keys, &factor) in zip(&mut *keys, &*self.mac_key) {
            keys.update(piece, |key, piece| key.plus(piece.times(factor)));
        }
        hash(keys)
    }
}

fn hash<R: Ring>(macs: &[Part<R>]) -> blake3::Hash {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("quorate MACs 1"));
    for macs in macs {
        hasher.update(macs.encoded().as_ref());
    }
    hasher.finalize()
}
