//! A party's piece of an additive sharing of a product `x · y`, as a sum of *terms*. Each term multiplies a sum of its
//! parts of `x` by a sum of its parts of `y`. Fewer terms are less work, above all in the proof of ANDs.

use std::borrow::Cow;
use std::iter::zip;

use itertools::Itertools;
use quorate_algebra::{Replicated, Ring};

use super::{Part, Shared};

/// For each term, the parts that are added up on the left, and those on the right.
#[derive(Clone)]
pub(crate) struct Terms(Vec<[Vec<usize>; 2]>);

impl Terms {
    /// The terms of `me` over any ring. Each pair of components goes to the common holder that has the fewest so far.
    pub fn new(access: &Replicated, me: usize) -> Self {
        let parties = access.parties();
        let holders = (0..access.components())
            .map(|component| access.holders(component))
            .collect_vec();
        let mine = access.held_by(me);
        let part = |component: usize| mine.partition_point(|&held| held < component);
        let mut loads = vec![0; parties];
        let mut terms = Vec::new();
        for (x, of_x) in holders.iter().enumerate() {
            let is_ours = |&of_y| {
                let turn = |party: usize| (party + parties - x % parties) % parties;
                let common = of_x.and(of_y).iter();
                let party = common
                    .min_by_key(|&party| (loads[party], turn(party)))
                    .expect("Q2");
                loads[party] += 1;
                party == me
            };
            let right = holders.iter().positions(is_ours).map(part).collect_vec();
            if !right.is_empty() {
                terms.push([vec![part(x)], right]);
            }
        }
        Self(terms)
    }

    /// Terms for rings in which 1 + 1 = 0, if the structure has fewer of them: three in place of twenty at (7,3).
    ///
    /// A threshold's components become a Shamir share over a small binary field with no message (Cramer, Damgård and
    /// Ishai). The products of those shares, with Lagrange's weights, add up to `x · y`. So do their lowest coefficients,
    /// which take one term for each bit of the field.
    pub fn of_bits(access: &Replicated, me: usize) -> Option<Self> {
        access.corrupt()?;
        let field = SmallField::with_points(access.parties());
        if field.bits >= access.most_held() {
            return None;
        }
        let point = |party: usize| party + 1;
        // The polynomial that is 1 at 0 and vanishes at the points of these parties, at our point.
        let vanishing = |component: usize| {
            let factor = |party| field.over(point(party) ^ point(me), point(party));
            field.product(access.unqualified()[component].iter().map(factor))
        };
        let shares = access.held_by(me).into_iter().map(vanishing).collect_vec();
        let others = (0..access.parties()).filter(|&party| party != me);
        let weight =
            field.product(others.map(|party| field.over(point(party), point(party) ^ point(me))));
        let term = |bit: usize| {
            let weighted = |share| field.product([weight, 1 << bit, share]);
            [
                shares
                    .iter()
                    .positions(|&share| share >> bit & 1 == 1)
                    .collect_vec(),
                shares
                    .iter()
                    .positions(|&share| weighted(share) & 1 == 1)
                    .collect_vec(),
            ]
        };
        let terms = (0..field.bits).map(term);
        Some(Self(
            terms
                .filter(|term| !term.iter().any(Vec::is_empty))
                .collect(),
        ))
    }

    /// The left factor of each term.
    pub fn left<'a, R: Ring>(&self, x: &'a Shared<R>) -> impl Iterator<Item = Cow<'a, Part<R>>> {
        self.0.iter().map(|[parts, _]| sum(x, parts))
    }

    /// The right factor of each term.
    pub fn right<'a, R: Ring>(&self, y: &'a Shared<R>) -> impl Iterator<Item = Cow<'a, Part<R>>> {
        self.0.iter().map(|[_, parts]| sum(y, parts))
    }

    /// The number of terms.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Our piece of `x · y`.
    pub fn piece<R: Ring>(&self, x: &Shared<R>, y: &Shared<R>) -> Part<R> {
        let mut piece = Part::zeros(x.len());
        for (x, y) in zip(self.left(x), self.right(y)) {
            piece.add_products(&x, &y);
        }
        piece
    }
}

fn sum<'a, R: Ring>(x: &'a Shared<R>, parts: &[usize]) -> Cow<'a, Part<R>> {
    let mut sum = Cow::Borrowed(&x.parts[parts[0]]);
    for &part in &parts[1..] {
        sum.to_mut().update(&x.parts[part], R::plus);
    }
    sum
}

/// GF(2^bits), for public values.
#[derive(Clone, Copy)]
struct SmallField {
    bits: usize,
}

impl SmallField {
    /// An irreducible polynomial of each degree from 2.
    const MODULI: [usize; 5] = [0b111, 0b1011, 0b1_0011, 0b10_0101, 0b100_0011];

    /// The smallest that has so many elements besides 0.
    fn with_points(points: usize) -> Self {
        Self {
            bits: points.ilog2() as usize + 1,
        }
    }

    fn product(self, factors: impl IntoIterator<Item = usize>) -> usize {
        let double = |a: usize| (a << 1).min(a << 1 ^ Self::MODULI[self.bits - 2]);
        let times =
            |a, b: usize| (0..self.bits).rfold(0, |sum, bit| double(sum) ^ (a * (b >> bit & 1)));
        factors.into_iter().fold(1, times)
    }

    fn over(self, a: usize, b: usize) -> usize {
        let mut quotients = 0..1 << self.bits;
        quotients
            .find(|&quotient| self.product([quotient, b]) == a)
            .expect("no point is 0")
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use quorate_algebra::{Access, MAX_PARTIES};

    use super::*;

    /// How often each pair of components is multiplied, by all the parties together.
    fn counts(access: &Replicated, terms: impl Fn(usize) -> Option<Terms>) -> Option<Vec<usize>> {
        let mut counts = vec![0; access.components().pow(2)];
        for party in 0..access.parties() {
            let held = access.held_by(party);
            for [left, right] in terms(party)?.0 {
                for (x, y) in iproduct!(left, right) {
                    counts[held[x] * access.components() + held[y]] += 1;
                }
            }
        }
        Some(counts)
    }

    #[test]
    fn every_pair_of_components_counts_once_on_every_threshold() {
        let mut with_fewer_terms = 0;
        for (parties, corrupt) in iproduct!(3..=MAX_PARTIES, 1..5) {
            let access = Access::threshold(parties, corrupt).ok();
            let Some(access) = access
                .and_then(|access| Replicated::try_from(access).ok())
                .filter(Replicated::is_q2)
            else {
                continue;
            };
            if parties < 10 {
                let plain = counts(&access, |party| Some(Terms::new(&access, party))).unwrap();
                assert!(
                    plain.iter().all(|&count| count == 1),
                    "({parties},{corrupt})"
                );
            }
            if let Some(counts) = counts(&access, |party| Terms::of_bits(&access, party)) {
                assert!(
                    counts.iter().all(|count| count % 2 == 1),
                    "({parties},{corrupt})"
                );
                with_fewer_terms += 1;
            }
        }
        assert!(with_fewer_terms > 40);
    }
}
