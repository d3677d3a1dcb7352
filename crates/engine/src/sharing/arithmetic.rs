//! Secret scalars in either sharing, and the check of their products.
//!
//! All the products `z = x·y` in the ledger are verified at once (Baum and Nof). The parties fix
//! `c = Σ a·y` for random `a`, toss coefficients `α`, and open `ρ = α·x + a`. Then `c + Σ (α·z - ρ·y)`
//! is a random combination of a cheater's errors, which is zero with probability `1/q` unless all are.

use std::cell::RefCell;
use std::iter::zip;
use std::ops::Range;

use quorate_algebra::Field;

use super::checks::{Consistent, Permit, Verified};
use super::shamir::Shamir;
use super::{Part, Party, Products, Shared, sample};
use crate::choices::Sharing;
use crate::error::{Check, Result};

/// About the nanoseconds of a product of two scalars.
pub(crate) const PRODUCT: usize = 30;

pub(crate) struct Arithmetic<'a, F: Field> {
    pub(super) party: &'a Party,
    pub(super) shamir: Option<Shamir<'a, F>>,
    /// The products that are not yet verified.
    pub ledger: RefCell<Vec<Products<F>>>,
}

/// Products, with the `a` and `c` that they are checked by.
pub(crate) struct Claim<F: Field> {
    products: Products<F>,
    masks: Shared<F>,
    masked_sum: Shared<F>,
}

impl<'a, F: Field> Arithmetic<'a, F> {
    pub fn new(party: &'a Party, sharing: Sharing) -> Self {
        Self {
            party,
            shamir: (sharing == Sharing::Shamir).then(|| Shamir::new(party)),
            ledger: RefCell::default(),
        }
    }

    /// A replicated sharing, in the sharing that we compute in.
    pub fn adopt(&self, replicated: Shared<F>) -> Shared<F> {
        match &self.shamir {
            Some(shamir) => shamir.convert(&replicated),
            None => replicated,
        }
    }

    /// The way back. From Shamir's it takes one opening under a random secret.
    pub async fn replicate(&self, x: Shared<F>, verified: &Verified) -> Result<Shared<F>> {
        let Some(shamir) = &self.shamir else {
            return Ok(x);
        };
        let mask = self.party.random(x.len());
        let difference = shamir
            .open(x.minus(&shamir.convert(&mask)), verified)
            .await?;
        Ok(mask.plus(&self.party.constant(&difference)))
    }

    pub fn constant(&self, values: &[F]) -> Shared<F> {
        match self.shamir {
            Some(_) => Shared::single(values.to_vec().into()),
            None => self.party.constant(values),
        }
    }

    pub fn random(&self, len: usize) -> Shared<F> {
        self.adopt(self.party.random(len))
    }

    /// Our piece of an additive sharing of `x`.
    pub fn additive(&self, x: &Shared<F>) -> Part<F> {
        match &self.shamir {
            Some(shamir) => shamir.additive(x.parts[0].iter().copied()),
            None => self.party.additive(x),
        }
    }

    /// `x · y`, left in the ledger for later.
    pub async fn multiply(&self, x: Shared<F>, y: Shared<F>) -> Result<Shared<F>> {
        let z = self.reshare(self.cross_terms(&x, &y)).await?;
        self.ledger
            .borrow_mut()
            .push(Products { x, y, z: z.clone() });
        Ok(z)
    }

    /// Opens `x` to everyone.
    pub async fn open(&self, x: Shared<F>, permit: &dyn Permit) -> Result<Vec<F>> {
        match &self.shamir {
            Some(shamir) => shamir.open(x, permit).await,
            None => self.party.open(x, permit).await,
        }
    }

    /// The half of the check that comes before the coin. It empties the ledger.
    pub async fn claim(&self) -> Result<Option<Claim<F>>> {
        let Some(products) = Products::joined(self.ledger.take()) else {
            return Ok(None);
        };
        let masks = self.random(products.x.len());
        let terms = self.cross_terms(&masks, &products.y);
        let masked_sum = self
            .reshare(vec![terms.iter().copied().fold(F::ZERO, F::plus)].into())
            .await?;
        Ok(Some(Claim {
            products,
            masks,
            masked_sum,
        }))
    }

    /// The other half.
    pub async fn verify(&self, claim: Option<Claim<F>>, consistent: &Consistent) -> Result<()> {
        let Some(claim) = claim else {
            return Ok(());
        };
        let Products { x, y, z } = claim.products;
        let coefficients = sample(&mut self.party.toss(consistent).await?, x.len());
        let workers = &self.party.workers;
        let mut masked = claim.masks;
        for (masks, x) in zip(&mut masked.parts, &x.parts) {
            workers.update(masks, PRODUCT, |at, mask| *mask += coefficients[at] * x[at]);
        }
        let opened = self.open(masked, consistent).await?;
        let combine = |x: &Shared<F>, weights: &[F]| {
            x.map_to_one(|part| {
                let sums = workers.ranges(part.len(), PRODUCT, |range| {
                    range.fold(F::ZERO, |sum, at| sum + part[at] * weights[at])
                });
                Part::from(sums).iter().copied().fold(F::ZERO, F::plus)
            })
        };
        let error = claim
            .masked_sum
            .plus(&combine(&z, &coefficients))
            .minus(&combine(&y, &opened));
        Check::ScalarProducts.require(self.open(error, consistent).await? == [F::ZERO])
    }

    fn cross_terms(&self, x: &Shared<F>, y: &Shared<F>) -> Part<F> {
        match &self.shamir {
            Some(shamir) => {
                shamir.additive(x.parts[0].iter().zip(&*y.parts[0]).map(|(&x, &y)| x * y))
            }
            None => {
                let workers = &self.party.workers;
                let terms = &self.party.routing.scalar_terms;
                let nanos = PRODUCT * terms.count();
                if workers.share(x.len(), nanos) == x.len() {
                    return terms.piece(x, y);
                }
                let piece =
                    |range: Range<usize>| terms.piece(&x.slice(range.clone()), &y.slice(range));
                Part::concat(&workers.ranges(x.len(), nanos, piece))
            }
        }
    }

    async fn reshare(&self, piece: Part<F>) -> Result<Shared<F>> {
        match &self.shamir {
            Some(shamir) => shamir.reshare(piece).await,
            None => self.party.reshare(piece).await,
        }
    }
}
