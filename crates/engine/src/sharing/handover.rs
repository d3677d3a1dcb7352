//! Resharing: from one replicated sharing of a secret to a fresh one, on any structure.
//!
//! The holders of an old component who are present agree on a fresh key, and each splits the component by
//! it, identically. A new holder compares the copies of each piece and adds the pieces up. A component with
//! one copy left cannot be compared, so the new parties must then check the secret against its public values.

use std::iter::zip;

use itertools::{Itertools, iproduct};
use quorate_algebra::{Curve, Replicated};
use quorate_dsl::Digest;
use quorate_dsl::graph::Kind;
use quorate_net::Mesh;
use zeroize::Zeroizing;

use super::Share;
use super::stored::{add, is_canonical, split};
use crate::channel::Channel;
use crate::error::{Check, Result, Unusable};
use crate::system_random;

/// Who reshares what.
#[derive(Clone, Copy)]
pub struct Resharing<'a> {
    /// The structure of the old shares.
    pub old: &'a Replicated,
    /// The old parties who take part, which must be a qualified set.
    pub givers: &'a [usize],
    /// The structure of the new shares. All its parties take part.
    pub new: &'a Replicated,
    /// The curve of the secrets.
    pub curve: Curve,
    /// The kind of each secret.
    pub kinds: &'a [Kind],
}

/// Where the parties of a resharing are on its channel.
#[derive(Clone, Copy)]
pub(crate) struct Places<'a> {
    /// Each giver's place.
    pub givers: &'a [usize],
    /// New party `j` is at `first_new + j`.
    pub first_new: usize,
}

/// The connections of a resharing between two committees: first the givers, and then the new parties.
pub struct Handover {
    /// `None` once it has failed.
    channel: Option<Channel>,
}

impl Handover {
    /// Takes the `mesh` of all those parties.
    pub fn new(mesh: Mesh) -> Self {
        Self {
            channel: Some(Channel::new(mesh)),
        }
    }

    /// Waits until everyone has come here with the same `statement`.
    pub fn agree(&mut self, statement: Digest) -> Result<()> {
        self.attempt(async |channel| channel.agree(statement).await)
    }

    /// A giver passes its `shares` and gets none. A new party passes none and gets its own.
    pub fn reshare(&mut self, resharing: Resharing, shares: &[Share]) -> Result<Vec<Share>> {
        let givers = &Vec::from_iter(0..resharing.givers.len());
        let places = Places {
            givers,
            first_new: givers.len(),
        };
        self.attempt(async |channel| resharing.run(channel, places, shares).await)
    }

    fn attempt<T>(&mut self, protocol: impl AsyncFnOnce(&Channel) -> Result<T>) -> Result<T> {
        let channel = self.channel.take().ok_or(Unusable::Ended)?;
        let result = channel.run("resharing", protocol(&channel));
        match &result {
            Ok(_) => self.channel = Some(channel),
            Err(error) => _ = channel.close(error.notice()),
        }
        result
    }
}

impl Resharing<'_> {
    pub(crate) async fn run(
        &self,
        channel: &Channel,
        places: Places<'_>,
        shares: &[Share],
    ) -> Result<Vec<Share>> {
        let me = channel.me;
        let first_new = places.first_new;
        let givers = || places.givers.iter().copied().zip(self.givers);
        let ours = givers().find_map(|(place, &giver)| (place == me).then_some(giver));
        let fits = |giver| {
            shares.len() == self.kinds.len()
                && zip(shares, self.kinds)
                    .all(|(share, &kind)| share.fits(self.old, giver, self.curve, kind))
        };
        if !self.old.is_qualified(self.givers) || !ours.is_none_or(fits) {
            return Err(Unusable::Unqualified.into());
        }
        let held = ours
            .map(|giver| self.old.held_by(giver))
            .unwrap_or_default();
        let keys = self.agree_on_keys(channel, places, &held).await;

        // For each old component that we hold, each secret and each new component, a piece.
        let mut pieces = Vec::new();
        for (part, key) in keys.iter().enumerate() {
            let mut stream = Zeroizing::new(blake3::Hasher::new_keyed(key).finalize_xof());
            let cut = |(share, &kind): (&Share, _)| {
                split(
                    self.curve,
                    kind,
                    &share.components[part],
                    self.new.components(),
                    |bytes| stream.fill(bytes),
                )
            };
            pieces.push(zip(shares, self.kinds).map(cut).collect_vec());
        }
        for party in (0..self.new.parties()).filter(|party| first_new + party != me) {
            let wanted = self.new.held_by(party);
            for (pieces, &component) in iproduct!(pieces.iter().flatten(), &wanted) {
                channel.send(first_new + party, &pieces[component]);
            }
        }
        let wanted = me
            .checked_sub(first_new)
            .map(|party| self.new.held_by(party))
            .unwrap_or_default();
        let len = wanted.len()
            * self
                .kinds
                .iter()
                .map(|kind| kind.bytes(self.curve))
                .sum::<usize>();
        for (peer, &giver) in givers().filter(|&(peer, _)| peer != me) {
            channel.expect(peer, len * self.old.held_by(giver).len());
        }
        channel.round().await;
        if wanted.is_empty() {
            return Ok(Vec::new());
        }

        let zeros = |kind: &Kind| Share {
            components: vec![vec![0; kind.bytes(self.curve)].into(); wanted.len()],
        };
        let mut sums = self.kinds.iter().map(zeros).collect_vec();
        let mut seen = vec![None; self.old.components()];
        for (peer, &giver) in givers() {
            for (part, component) in self.old.held_by(giver).into_iter().enumerate() {
                let mut copy = Zeroizing::new(Vec::with_capacity(len));
                if peer == me {
                    for (pieces, &new) in iproduct!(&pieces[part], &wanted) {
                        copy.extend_from_slice(&pieces[new]);
                    }
                } else {
                    channel.receive(peer, len, |bytes| copy.extend_from_slice(bytes));
                }
                let hash = blake3::hash(&copy);
                match seen[component].replace(hash) {
                    Some(first) => Check::Pieces.require(first == hash)?,
                    None => self.add_pieces(&mut sums, &copy)?,
                }
            }
        }
        Ok(sums)
    }

    /// For each of the components that we hold, a hash of a contribution from each holder who is present.
    async fn agree_on_keys(
        &self,
        channel: &Channel,
        places: Places<'_>,
        held: &[usize],
    ) -> Vec<Zeroizing<[u8; 32]>> {
        let me = channel.me;
        let holders = |component| {
            zip(places.givers, self.givers)
                .filter(move |&(_, &giver)| self.old.holders(component).contains(giver))
                .map(|(&place, _)| place)
        };
        let mut keys = vec![Zeroizing::new([0; 32]); held.len()];
        for (key, &component) in zip(&mut keys, held) {
            system_random(&mut **key);
            for peer in holders(component).filter(|&peer| peer != me) {
                channel.trade(peer, &**key);
            }
        }
        channel.round().await;
        for (key, &component) in zip(&mut keys, held) {
            let mut hasher =
                Zeroizing::new(blake3::Hasher::new_derive_key("quorate resharing key 1"));
            for peer in holders(component) {
                if peer == me {
                    _ = hasher.update(&**key)
                } else {
                    channel.receive(peer, 32, |theirs| _ = hasher.update(theirs))
                }
            }
            **key = hasher.finalize().into();
        }
        keys
    }

    fn add_pieces(&self, sums: &mut [Share], mut pieces: &[u8]) -> Result<()> {
        for (share, &kind) in zip(sums, self.kinds) {
            for sum in &mut share.components {
                let piece = pieces
                    .split_off(..sum.len())
                    .filter(|piece| is_canonical(self.curve, kind, piece));
                *sum = add(self.curve, kind, sum, piece.ok_or(Check::Encoding)?, false);
            }
        }
        Ok(())
    }
}
