//! Shamir sharing of scalars, for a threshold `t`. Party `i`, counted from 1, has the point at `i`.
//!
//! A replicated sharing becomes a Shamir one without a message (Cramer, Damgård and Ishai), so keys and
//! randomness come from there. Products follow Damgård and Nielsen.

use std::ops::{Add, Sub};

use itertools::Itertools;
use quorate_algebra::{Field, Point};

use super::points::{Lifted, decode};
use super::{Accepted, Part, Party, Permit, Shared};
use crate::error::{Check, Result};

pub(crate) struct Shamir<'a, F> {
    party: &'a Party,
    degree: usize,
    /// For each part, our point of the polynomial that is 1 at 0 and vanishes on the unqualified set.
    weights: Vec<F>,
    /// Our coefficient in the interpolation at 0 through all the parties' points.
    lagrange: F,
}

impl<'a, F: Field> Shamir<'a, F> {
    pub fn new(party: &'a Party) -> Self {
        let point = |party: usize| F::small(party as u64 + 1);
        let mut inverses = (0..party.access.parties()).map(point).collect_vec();
        F::invert_all(&mut inverses);
        let vanishing = |roots: &mut dyn Iterator<Item = usize>| {
            roots.fold(F::ONE, |value, root| {
                value * (point(root) - point(party.me)) * inverses[root]
            })
        };
        let sets = party.access.unqualified();
        Self {
            party,
            degree: sets[0].count(),
            weights: party
                .routing
                .held
                .iter()
                .map(|held| vanishing(&mut sets[held.component].iter()))
                .collect(),
            lagrange: vanishing(&mut party.peers()).invert(),
        }
    }

    pub fn convert(&self, replicated: &Shared<F>) -> Shared<F> {
        let mut share = Part::zeros(replicated.len());
        for (part, &weight) in replicated.parts.iter().zip(&self.weights) {
            share.update(part, |sum, component| sum + weight * component);
        }
        Shared::single(share)
    }

    /// Our piece of an additive sharing, from our point of a polynomial of any degree below `n`.
    pub fn additive(&self, points: impl Iterator<Item = F>) -> Part<F> {
        points.map(|point| self.lagrange * point).collect()
    }

    /// From an additive sharing to a Shamir one, by opening it under a random secret. A cheater can add
    /// an error, and can tell different parties different things, so the caller must have both checked.
    pub async fn reshare(&self, mut piece: Part<F>) -> Result<Shared<F>> {
        let party = self.party;
        #[cfg(any(test, feature = "cheat"))]
        party.channel.twist(crate::channel::Act::PIECE, &mut piece);
        let mask = party.random(piece.len());
        piece.update(&party.additive(&mask), F::minus);
        party.open_additive(&mut piece).await?;
        party.record_public(&F::encode(&piece));
        Ok(self.convert(&mask).plus(&Shared::single(piece)))
    }

    pub async fn open(&self, x: Shared<F>, _: &dyn Permit) -> Result<Vec<F>> {
        #[cfg(any(test, feature = "cheat"))]
        let x = Shared {
            parts: self.party.channel.opened(x.parts),
        };
        let share = &x.parts[0];
        self.interpolate(share, &F::encode(share), |bytes| {
            Some(F::decode(bytes)?.into_owned())
        })
        .await
    }

    pub(super) async fn open_points<P: Point<Scalar = F>>(
        &self,
        Lifted { points, encoded }: Lifted<P>,
        _: &Accepted,
    ) -> Result<Vec<P>> {
        self.interpolate(&points[0], &encoded[0], |bytes| {
            decode(&self.party.workers, bytes)
        })
        .await
    }

    /// Sends our shares to everyone, and gives the secrets if all `n` shares of each lie on a polynomial
    /// of degree `t`. The `t + 1` honest shares fix that polynomial.
    async fn interpolate<T>(
        &self,
        ours: &[T],
        encoded: &[u8],
        decode: impl Fn(&[u8]) -> Option<Vec<T>>,
    ) -> Result<Vec<T>>
    where
        T: Copy + Default + PartialEq + Add<Output = T> + Sub<Output = T>,
    {
        let party = self.party;
        party.channel.broadcast(encoded).await;
        let from = |peer| {
            if peer == party.me {
                Some(ours.to_vec())
            } else {
                party.channel.receive(peer, encoded.len(), &decode)
            }
        };
        let shares: Vec<Vec<T>> = (0..party.access.parties())
            .map(from)
            .collect::<Option<_>>()
            .ok_or(Check::Encoding)?;

        // Newton's differences need only sums, so they serve for points too: f(0) is the alternating sum
        // of the differences at 1, and those of order t + 1 vanish.
        let secret = |index: usize| {
            let mut row = shares.iter().map(|shares| shares[index]).collect_vec();
            let mut secret = T::default();
            for order in 0..=self.degree {
                secret = if order % 2 == 0 {
                    secret + row[0]
                } else {
                    secret - row[0]
                };
                for next in 1..row.len() {
                    row[next - 1] = row[next] - row[next - 1];
                }
                row.pop();
            }
            Check::Polynomial.require(row.iter().all(|difference| *difference == T::default()))?;
            Ok(secret)
        };
        (0..ours.len()).map(secret).collect()
    }
}
