//! The checks that involve no arithmetic, and the tokens that keep all the checks in order.
//!
//! Only this module makes a token, and each later step needs the one before:
//!
//! 1. [`Consistent`]: every product is fixed, and all honest holders have the same copy of it. Before
//!    that a coin would let a cheater fit its errors to it, and a check value would be an error times a secret.
//! 2. [`Verified`]: no product is left unchecked. It allows an opening under a uniform mask.
//! 3. [`Accepted`]: every peer has said the same. It allows any opening.

use quorate_algebra::Field;
use quorate_simd::{Prg, Seed};

use super::Party;
use super::arithmetic::Arithmetic;
use super::binary::Binary;
use crate::Share;
use crate::channel::join;
use crate::error::{Check, Error, Result};

pub(crate) struct Consistent(());
pub(crate) struct Verified(());
pub(crate) struct Accepted(());

/// Hashes of what should be the same at several parties. They cover only sums of messages that each of
/// those parties was sent, so they tell a cheater nothing new.
pub(crate) struct Transcripts {
    /// For each part, and then for values that were sent to everyone.
    hashers: Vec<blake3::Hasher>,
    /// Whether there is anything to compare. It is the same at every party.
    broadcasts: bool,
}

impl Transcripts {
    pub fn new(parts: usize) -> Self {
        Self { hashers: vec![blake3::Hasher::new(); parts + 1], broadcasts: false }
    }

    pub fn record_part(&mut self, part: usize, bytes: &[u8]) {
        self.hashers[part].update(bytes);
    }
}

pub(crate) fn hash_of(digests: impl Iterator<Item = blake3::Hash>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    digests.for_each(|digest| _ = hasher.update(digest.as_bytes()));
    hasher.finalize()
}

impl Party {
    /// Sends `message` to every peer, and waits for one of the same length from each.
    pub(crate) async fn broadcast(&self, message: &[u8]) {
        for peer in self.peers() {
            self.channel.send(peer, message);
            self.channel.expect(peer, message.len());
        }
        self.channel.round().await;
    }

    /// Notes `bytes` that every party should have alike, for the next comparison.
    pub(crate) fn record_public(&self, bytes: &[u8]) {
        let transcripts = &mut *self.transcripts.borrow_mut();
        transcripts.broadcasts = true;
        transcripts.record_part(self.routing.held.len(), bytes);
    }

    /// Waits until every peer has come this far. One whose check failed sends a notice instead.
    pub(crate) async fn confirm(&self) {
        self.broadcast(&[0]).await;
        self.peers().for_each(|peer| self.channel.receive(peer, 1, |_| ()));
    }

    /// Goes on only if every peer has the same `digest`.
    pub async fn agree(&self, digest: blake3::Hash) -> Result<()> {
        self.broadcast(digest.as_bytes()).await;
        let differs = |&peer: &usize| self.channel.receive(peer, blake3::OUT_LEN, |theirs| digest != *theirs);
        self.peers().find(differs).map_or(Ok(()), |peer| Err(Error::Disagreement(self.channel.number(peer))))
    }

    /// Compares with each peer those of `digests` that `common` lists for its place among the peers.
    pub(crate) async fn compare(
        &self,
        check: Check,
        digests: &[blake3::Hash],
        common: impl Fn(usize) -> Vec<usize>,
    ) -> Result<()> {
        let hash = |index| hash_of(common(index).into_iter().map(|digest| digests[digest]));
        let ours: Vec<_> = self.peers().enumerate().map(|(index, peer)| (peer, hash(index))).collect();
        for (peer, hash) in &ours {
            self.channel.send(*peer, hash.as_bytes());
            self.channel.expect(*peer, blake3::OUT_LEN);
        }
        self.channel.round().await;
        check.require(
            ours.iter()
                .all(|(peer, hash)| self.channel.receive(*peer, blake3::OUT_LEN, |theirs| hash == theirs)),
        )
    }

    /// Checks that all the holders of each component of `shares` have the same copy, before any is used.
    pub async fn compare_copies(&self, shares: Vec<&Share>) -> Result<()> {
        if !shares.is_empty() {
            let digest =
                |part: usize| hash_of(shares.iter().map(|share| blake3::hash(&share.components[part])));
            let digests: Vec<_> = (0..self.routing.held.len()).map(digest).collect();
            self.compare(Check::Copies, &digests, |peer| self.routing.peers[peer].common.clone()).await?;
            self.confirm().await;
        }
        Ok(())
    }

    /// Compares the transcripts, and waits until everyone has.
    pub(crate) async fn consistent(&self) -> Result<Consistent> {
        let parts = self.routing.held.len();
        let Transcripts { hashers, broadcasts } = self.transcripts.replace(Transcripts::new(parts));
        if broadcasts || self.routing.needs_comparison {
            let digests: Vec<_> = hashers.iter().map(blake3::Hasher::finalize).collect();
            let common = |peer: usize| [&self.routing.peers[peer].common[..], &[parts]].concat();
            self.compare(Check::Consistency, &digests, common).await?;
        }
        self.confirm().await;
        Ok(Consistent(()))
    }

    /// A public stream that nobody could foresee or sway: it opens a random secret.
    pub(crate) async fn toss(&self, _: &Consistent) -> Result<Prg> {
        #[cfg(test)]
        self.channel.probe.note(&self.channel, crate::harness::Act::Coin);
        let mut seed = Seed::default();
        seed.copy_from_slice(&self.open(self.random(size_of::<Seed>())).await?);
        Ok(Prg::new(&seed))
    }

    pub(crate) async fn accept(&self, _: Verified) -> Accepted {
        self.confirm().await;
        Accepted(())
    }
}

impl Verified {
    /// The token, if both ledgers are empty.
    pub fn now<F: Field>(binary: &Binary, arithmetic: &Arithmetic<F>) -> Option<Self> {
        (binary.ledger.borrow().is_empty() && arithmetic.ledger.borrow().is_empty()).then_some(Self(()))
    }

    /// Verifies both ledgers, in a constant number of rounds. No product may be under way meanwhile.
    pub async fn make<F: Field>(
        party: &Party,
        binary: &Binary<'_>,
        arithmetic: &Arithmetic<'_, F>,
    ) -> Result<Self> {
        if Self::now(binary, arithmetic).is_none() {
            let claim = arithmetic.claim().await?;
            let consistent = party.consistent().await?;
            join(binary.verify(&consistent), arithmetic.verify(claim, &consistent)).await?;
        }
        Ok(Self(()))
    }
}
