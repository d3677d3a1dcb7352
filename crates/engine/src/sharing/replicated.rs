//! Products and openings of replicated secrets, over any ring. Each takes one round.

use std::iter::zip;

use quorate_algebra::Ring;

use super::Party;
use super::checks::{Accepted, Permit, hash_of};
use super::peers::add_encoded;
use super::routing::Held;
use super::shared::{Part, Shared};
use crate::error::{Check, Result};

impl Party {
    /// The sharing of public values, which lie wholly in the first component.
    pub(crate) fn constant<R: Ring>(&self, values: &[R]) -> Shared<R> {
        let part = |held: &Held| match held.component {
            0 => values.to_vec().into(),
            _ => Part::zeros(values.len()),
        };
        self.routing.held.iter().map(part).collect()
    }

    /// Our piece of an additive sharing of `x`.
    pub(crate) fn additive<R: Ring>(&self, x: &Shared<R>) -> Part<R> {
        let mut piece = Part::zeros(x.len());
        for (part, held) in zip(&x.parts, &self.routing.held) {
            if held.ours {
                piece.update(part, R::plus);
            }
        }
        piece
    }

    /// From an additive sharing to a replicated one.
    ///
    /// Each party hides its piece under a sharing of zero and sends it to the other holders of one
    /// component. A component that nobody sends to is drawn, and one holder subtracts it; left at zero,
    /// it would show the secret to those who lack only it. A cheater can add an error to the result,
    /// and can make its copies differ, so the caller must have both checked.
    pub(crate) async fn reshare<R: Ring>(&self, mut piece: Part<R>) -> Result<Shared<R>> {
        #[cfg(any(test, feature = "cheat"))]
        self.channel.twist(crate::channel::Act::PIECE, &mut piece);
        let len = piece.len();
        let held = &self.routing.held;
        self.add_zero(&mut piece);
        let mut parts = vec![Part::zeros(0); held.len()];
        for (part, held) in held.iter().enumerate() {
            if held.senders.is_empty() {
                parts[part] = self.draw(part, len);
                if held.ours {
                    piece.update(&parts[part], R::minus);
                }
            }
        }

        let message = piece.encoded();
        for &holder in &held[self.routing.target].others {
            self.channel.send(holder, message.as_ref());
        }
        let senders = |part: usize| {
            held[part]
                .senders
                .iter()
                .copied()
                .filter(|&sender| sender != self.me)
        };
        for sender in (0..held.len()).flat_map(senders) {
            self.channel.expect(sender, len * R::BYTES);
        }
        drop(message);
        parts[self.routing.target] = piece;
        self.channel.round().await;

        for (part, sum) in parts.iter_mut().enumerate() {
            if held[part].senders.is_empty() {
                continue;
            }
            if part != self.routing.target {
                *sum = Part::zeros(len);
            }
            senders(part).try_for_each(|sender| self.receive_into(sender, sum))?;
            if self.routing.needs_comparison {
                self.transcripts
                    .borrow_mut()
                    .record_part(part, sum.encoded().as_ref());
            }
        }
        Ok(Shared { parts })
    }

    /// Turns our `piece` of an additive sharing into the sum of all, and shows no piece. A cheater can tell different
    /// parties different things.
    pub(crate) async fn open_additive<R: Ring>(&self, piece: &mut [R]) -> Result<()> {
        self.add_zero(piece);
        self.channel.broadcast(&R::encode(piece)).await;
        self.peers()
            .try_for_each(|peer| self.receive_into(peer, piece))
    }

    /// Opens `x` to everyone.
    pub(crate) async fn open<R: Ring>(&self, x: Shared<R>, _: &dyn Permit) -> Result<Vec<R>> {
        #[cfg(any(test, feature = "cheat"))]
        let x = Shared {
            parts: self.channel.opened(x.parts),
        };
        let sum = self
            .open_among(x, |_| true)
            .await?
            .expect("we are among everyone");
        #[cfg(any(test, feature = "cheat"))]
        self.channel.learned(sum.encoded().as_ref());
        Ok(sum.into_public())
    }

    /// `len` fresh random secrets, and for `receiver` alone their values. They depend on nothing that could be unchecked.
    pub(crate) async fn random_for<R: Ring>(
        &self,
        receiver: usize,
        len: usize,
    ) -> Result<(Shared<R>, Option<Part<R>>)> {
        let random = self.random(len);
        Ok((
            random.clone(),
            self.open_among(random, |to| to == receiver).await?,
        ))
    }

    /// Opens `x` to `receiver` alone.
    pub(crate) async fn open_to<R: Ring>(
        &self,
        receiver: usize,
        x: Shared<R>,
        _: &Accepted,
    ) -> Result<Option<Part<R>>> {
        #[cfg(any(test, feature = "cheat"))]
        self.channel.note(crate::channel::Act::RELEASE);
        self.open_among(x, |to| to == receiver).await
    }

    /// Opens `x` to the `receivers` alone.
    async fn open_among<R: Ring>(
        &self,
        x: Shared<R>,
        receivers: impl Fn(usize) -> bool,
    ) -> Result<Option<Part<R>>> {
        self.offer(
            &x.parts.iter().map(Part::encoded).collect::<Vec<_>>(),
            &receivers,
        );
        if !receivers(self.me) {
            self.channel.round().await;
            return Ok(None);
        }
        let sum = x
            .parts
            .into_iter()
            .reduce(|mut sum, part| (sum.update(&part, R::plus), sum).1);
        let mut sum = sum.expect("every party holds a component");
        self.collect(sum.len() * R::BYTES, |component| {
            add_encoded(&mut sum, component)
        })
        .await?;
        Ok(Some(sum))
    }

    /// The first half of an opening. For each component that a peer lacks, one holder sends it and every
    /// other holder sends a hash. One of them is honest.
    pub(super) fn offer(&self, parts: &[impl AsRef<[u8]>], receivers: impl Fn(usize) -> bool) {
        let mut digests = vec![None; parts.len()];
        for peer in self
            .routing
            .peers
            .iter()
            .filter(|peer| receivers(peer.party))
        {
            for &part in &peer.send {
                self.channel.send(peer.party, parts[part].as_ref());
            }

            if !peer.vouch.is_empty() {
                let digest = |&part: &usize| {
                    *digests[part].get_or_insert_with(|| blake3::hash(parts[part].as_ref()))
                };
                self.channel.send(
                    peer.party,
                    hash_of(peer.vouch.iter().map(digest)).as_bytes(),
                );
            }
        }
    }

    /// The second half: hands each component of `len` bytes that we lack to `add`, and fails unless every
    /// hash agrees. Nothing is left to a later check, when a wrong value could have met a secret.
    pub(super) async fn collect(
        &self,
        len: usize,
        mut add: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        for peer in &self.routing.peers {
            self.channel
                .expect(peer.party, peer.sends.len() * len + hash_len(&peer.vouches));
        }
        self.channel.round().await;
        let mut digests = vec![blake3::Hash::from_bytes([0; 32]); self.access.components()];
        let mut claims = Vec::new();
        for peer in &self.routing.peers {
            for &component in &peer.sends {
                digests[component] = self.channel.receive(peer.party, len, |bytes| {
                    add(bytes).map(|()| blake3::hash(bytes))
                })?;
            }
            if !peer.vouches.is_empty() {
                claims.push((
                    &peer.vouches,
                    self.channel
                        .receive(peer.party, blake3::OUT_LEN, <[u8]>::to_vec),
                ));
            }
        }
        Check::Opening.require(
            claims
                .iter()
                .all(|(vouched, claim)| hash_of(vouched.iter().map(|&c| digests[c])) == claim[..]),
        )
    }
}

/// The bytes that vouch for these components in an opening.
fn hash_len(vouched: &[usize]) -> usize {
    if vouched.is_empty() {
        0
    } else {
        blake3::OUT_LEN
    }
}
