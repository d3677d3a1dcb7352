//! ANDs of secret bits, eight to a byte. They are verified by spending one triple on each, or all by one proof.

use std::cell::RefCell;

use polyval::Polyval;
use polyval::universal_hash::UniversalHash;
use quorate_simd::{Block, Prg};

use super::checks::{Consistent, Permit, Verified};
use super::{Part, Party, Products, Shared};
use crate::channel::join;
use crate::choices::Verification;
use crate::error::{Check, Result};

/// One POLYVAL key misses an error with probability below `2^-96`, for up to `2^32` blocks.
pub(crate) const POLYVAL_BITS: usize = 96;

/// The keys of a linear hash: POLYVAL, which runs on carry-less multiplication where the processor has it.
pub(crate) struct Challenge(Vec<Block>);

impl Challenge {
    /// Enough keys for `sec`, from a coin that was tossed after all that they are to fold was fixed.
    pub fn new(coin: &mut Prg, sec: usize) -> Self {
        Self(
            (0..sec.div_ceil(POLYVAL_BITS))
                .map(|_| coin.array())
                .collect(),
        )
    }

    /// The hash of `strings`, each filled up to whole blocks.
    pub fn fold<'a>(&self, strings: impl IntoIterator<Item = &'a [u8]> + Clone) -> Part<Block> {
        let fold = |key: &Block| {
            let mut hash = Polyval::new(key.into());
            for string in strings.clone() {
                hash.update_padded(string);
            }
            Block::from(hash.finalize())
        };
        self.0.iter().map(fold).collect()
    }
}

pub(crate) struct Binary<'a> {
    pub party: &'a Party,
    pub sec: usize,
    verification: Verification,
    /// The products that are not yet verified.
    pub ledger: RefCell<Vec<Products<u8>>>,
    /// Verified triples.
    pub triples: RefCell<Option<Products<u8>>>,
}

impl<'a> Binary<'a> {
    pub fn new(party: &'a Party, sec: usize, verification: Verification) -> Self {
        Self {
            party,
            sec,
            verification,
            ledger: RefCell::default(),
            triples: RefCell::default(),
        }
    }

    /// `x · y` with one message from each party, left in the ledger for later.
    pub async fn optimistic(&self, x: Shared<u8>, y: Shared<u8>) -> Result<Shared<u8>> {
        let z = self
            .party
            .reshare(self.party.routing.bit_terms.piece(&x, &y))
            .await?;
        self.ledger
            .borrow_mut()
            .push(Products { x, y, z: z.clone() });
        Ok(z)
    }

    /// `x · y` from a triple. It is right if `x` and `y` are.
    pub async fn with_triple(
        &self,
        x: &Shared<u8>,
        y: &Shared<u8>,
        verified: &Verified,
    ) -> Result<Shared<u8>> {
        self.beaver(x, y, self.take_triples(x.len()), verified)
            .await
    }

    /// Makes so many bytes of triples as plain products. They are verified with the rest of the ledger.
    pub async fn draw_triples(&self, bytes: usize) -> Result<()> {
        let [x, y] = [(); 2].map(|()| self.party.random(bytes));
        let z = self.optimistic(x.clone(), y.clone()).await?;
        self.triples.replace(Some(Products { x, y, z }));
        Ok(())
    }

    /// Verifies and empties the ledger: by a proof, or else each product must equal the one that a triple gives.
    pub async fn verify(&self, consistent: &Consistent) -> Result<()> {
        if self.verification == Verification::Proof && !self.ledger.borrow().is_empty() {
            return self
                .party
                .prove(self.ledger.take(), self.sec, consistent)
                .await;
        }
        let Some(claimed) = Products::joined(self.ledger.take()) else {
            return Ok(());
        };
        let triples = self.take_triples(claimed.z.len());
        let (mut coin, errors) = join(
            self.party.toss(consistent),
            self.errors(&claimed, triples, consistent),
        )
        .await?;
        Check::BitProducts.require(self.all_zero(&[errors], &mut coin, consistent).await?)
    }

    /// A sharing of the sum of the errors in `claimed` and in `triples`, which a cheater knows already.
    pub async fn errors(
        &self,
        claimed: &Products<u8>,
        triples: Products<u8>,
        consistent: &Consistent,
    ) -> Result<Shared<u8>> {
        Ok(self
            .beaver(&claimed.x, &claimed.y, triples, consistent)
            .await?
            .plus(&claimed.z))
    }

    /// Whether all of `errors` are zero. They are fixed before `coin` is tossed, so it is enough to open
    /// their value as a polynomial over GF(2^128) at a random point, which is linear in each part.
    pub async fn all_zero(
        &self,
        errors: &[Shared<u8>],
        coin: &mut Prg,
        consistent: &Consistent,
    ) -> Result<bool> {
        let challenge = Challenge::new(coin, self.sec);
        let fold =
            |part: usize| challenge.fold(errors.iter().map(|errors| &errors.parts[part][..]));
        let folded = self
            .party
            .open((0..errors[0].parts.len()).map(fold).collect(), consistent)
            .await?;
        Ok(folded.iter().all(|&block| block == Block::default()))
    }

    /// Beaver's product. With `(a, b, c)` the triple, `x·y = c + (x + a)·y + (y + b)·a`.
    async fn beaver(
        &self,
        x: &Shared<u8>,
        y: &Shared<u8>,
        Products { x: a, y: b, z: c }: Products<u8>,
        permit: &dyn Permit,
    ) -> Result<Shared<u8>> {
        let (x_plus_a, y_plus_b) = join(
            self.party.open(x.clone().plus(&a), permit),
            self.party.open(b.plus(y), permit),
        )
        .await?;
        Ok(c.plus_weighted(&x_plus_a, y).plus_weighted(&y_plus_b, &a))
    }

    fn take_triples(&self, len: usize) -> Products<u8> {
        self.triples
            .borrow_mut()
            .as_mut()
            .expect("the plan counts every AND")
            .take(len)
    }
}
