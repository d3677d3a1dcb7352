//! The checks that involve no arithmetic, and the tokens that keep all the checks in order.
//!
//! Only this module makes a token, and each later step needs the one before:
//!
//! 1. [`Consistent`]: every product is fixed, and all honest holders have the same copy of it. Before
//!    that a coin would let a cheater fit its errors to it, and a check value would be an error times a secret.
//! 2. [`Verified`]: no product is left unchecked. It allows an opening under a uniform mask.
//! 3. [`Accepted`]: every peer has said the same. It allows any opening.
//!
//! [`Confirmed`] stands for any other check that every party has passed. No function opens a secret without one of these.

use itertools::Itertools;
use quorate_algebra::Field;
use quorate_dsl::Digest;
use quorate_simd::{Prg, Seed};

use super::additive::AdditiveBits;
use super::{Arithmetic, Binary, Party, Peers, Share};
use crate::channel::join;
use crate::error::{Check, Result};

pub(crate) struct Consistent(());
pub(crate) struct Verified(());
pub(crate) struct Accepted(());
pub(crate) struct Confirmed(());

/// The token of the check that allows an opening.
pub(crate) trait Permit {}

impl Permit for Consistent {}
impl Permit for Verified {}
impl Permit for Accepted {}
impl Permit for Confirmed {}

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
        Self {
            hashers: vec![blake3::Hasher::new(); parts + 1],
            broadcasts: false,
        }
    }

    pub fn record_part(&mut self, part: usize, bytes: &[u8]) {
        self.hashers[part].update(bytes);
    }
}

pub(crate) fn hash_of(digests: impl Iterator<Item = blake3::Hash>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for digest in digests {
        _ = hasher.update(digest.as_bytes());
    }
    hasher.finalize()
}

impl Party {
    /// Notes `bytes` that every party should have alike, for the next comparison.
    pub(crate) fn record_public(&self, bytes: &[u8]) {
        let transcripts = &mut *self.transcripts.borrow_mut();
        transcripts.broadcasts = true;
        transcripts.record_part(self.parts(), bytes);
    }

    /// Compares with each peer those of `digests` that belong to the parts that we both hold, and then the `extra` one.
    pub(super) async fn compare(
        &self,
        check: Check,
        digests: &[blake3::Hash],
        extra: Option<usize>,
    ) -> Result<()> {
        let mut ours = Vec::new();
        for peer in &self.routing.peers {
            let common = peer.common.iter().copied().chain(extra);
            let hash = hash_of(common.map(|digest| digests[digest]));
            self.channel.trade(peer.party, hash.as_bytes());
            ours.push((peer.party, hash));
        }
        self.channel.round().await;
        let mut alike = true;
        for (peer, hash) in ours {
            alike &= self
                .channel
                .receive(peer, blake3::OUT_LEN, |theirs| hash == *theirs);
        }
        check.require(alike)
    }

    /// Checks that all the holders of each component of `shares` have the same copy. Everyone must confirm that before
    /// any message depends on them.
    pub async fn compare_copies(&self, shares: &[&Share]) -> Result<()> {
        self.compare(Check::Copies, &self.digests(shares), None)
            .await
    }

    /// For each component that this party holds, a hash of it in all the `shares`.
    fn digests(&self, shares: &[&Share]) -> Vec<blake3::Hash> {
        let digest = |part: usize| {
            hash_of(
                shares
                    .iter()
                    .map(|share| blake3::hash(&share.components[part])),
            )
        };
        (0..self.parts()).map(digest).collect()
    }

    /// Compares the transcripts, and waits until everyone has.
    pub(crate) async fn consistent(&self) -> Result<Consistent> {
        let parts = self.parts();
        let transcripts = self.transcripts.replace(Transcripts::new(parts));
        if transcripts.broadcasts || self.routing.needs_comparison {
            let digests = transcripts
                .hashers
                .iter()
                .map(blake3::Hasher::finalize)
                .collect_vec();

            self.compare(Check::Consistency, &digests, Some(parts))
                .await?;
        }
        self.channel.confirm().await;
        Ok(Consistent(()))
    }

    /// A public stream that nobody could foresee or sway: it opens a random secret.
    pub(crate) async fn toss(&self, consistent: &Consistent) -> Result<Prg> {
        #[cfg(any(test, feature = "cheat"))]
        self.channel.note(crate::channel::Act::COIN);
        let mut seed = Seed::default();
        seed.copy_from_slice(
            &self
                .open(self.random(size_of::<Seed>()), consistent)
                .await?,
        );
        Ok(Prg::new(&seed))
    }

    /// Fixes every product so far, and only then tosses a coin.
    pub(crate) async fn fix_and_toss(&self) -> Result<(Prg, Consistent)> {
        let consistent = self.consistent().await?;
        Ok((self.toss(&consistent).await?, consistent))
    }
}

impl Peers {
    /// Fails as `check` unless it `holds`, and waits until it has held at every peer.
    pub(crate) async fn pass(&self, check: Check, holds: bool) -> Result<Confirmed> {
        check.require(holds)?;
        self.channel.confirm().await;
        Ok(Confirmed(()))
    }

    pub(crate) async fn accept(&self, _: &Verified) -> Accepted {
        self.channel.confirm().await;
        Accepted(())
    }

    /// Agrees on a request, which also tells that every peer has accepted its preprocessing.
    pub(crate) async fn accept_request(&self, _: &Verified, request: Digest) -> Result<Accepted> {
        self.channel.agree(request).await?;
        Ok(Accepted(()))
    }
}

impl Verified {
    /// With MACs, every product spends a triple that has been checked, so none is ever unverified.
    pub fn with_macs(_: &AdditiveBits) -> Self {
        Self(())
    }

    /// The token, if both ledgers are empty.
    pub fn now<F: Field>(binary: &Binary, arithmetic: &Arithmetic<F>) -> Option<Self> {
        (binary.ledger.borrow().is_empty() && arithmetic.ledger.borrow().is_empty())
            .then_some(Self(()))
    }

    /// Verifies both ledgers, in a constant number of rounds. No product may be under way meanwhile.
    pub async fn make<F: Field>(
        binary: &Binary<'_>,
        arithmetic: &Arithmetic<'_, F>,
    ) -> Result<Self> {
        if Self::now(binary, arithmetic).is_none() {
            let claim = arithmetic.claim().await?;
            let consistent = binary.party.consistent().await?;
            join(
                binary.verify(&consistent),
                arithmetic.verify(claim, &consistent),
            )
            .await?;
        }
        Ok(Self(()))
    }
}
