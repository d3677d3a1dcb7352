//! daBits: random bits that are shared both as scalars and as bits (Rotaru, Smart, Tanguy, Vercauteren
//! and Wood, *Actively Secure Setup for SPDZ*, as Bonte, Smart and Tanguy use it).
//!
//! Two repairs make the check sound without an assumption on subset sums. The scalar that was drawn is
//! the one that is kept, and only parities are input again; were the scalar input again, an error of 2
//! would pass a comparison of parities. And each sum that is opened lies under a daBit that is
//! sacrificed, plus twice a wide random integer.

use std::iter::zip;

use num_bigint::BigUint;
use quorate_algebra::{Field, MAX_PARTIES};
use quorate_circuits::bits;

use super::{Arithmetic, Binary, Part, Shared, Verified, sample};
use crate::channel::join;
use crate::error::{Check, Result};

/// The party that corrects the wrap-around.
const CORRECTOR: usize = 0;
/// About the nanoseconds of a square root.
const ROOT: usize = 10_000;

pub(crate) struct DaBits<'a, 'p, F: Field> {
    pub binary: &'a Binary<'p>,
    pub arithmetic: &'a Arithmetic<'p, F>,
}

impl<F: Field> DaBits<'_, '_, F> {
    /// `count` verified daBits. The packed bits go on past them. No product may be under way meanwhile.
    pub async fn make(&self, count: usize) -> Result<(Shared<u8>, Shared<F>)> {
        let checks = self.binary.sec + 1;
        let mut scalars = self.random_bits(count + checks).await?;
        let parities = self.parities(&scalars).await?;
        self.check(&parities, &scalars, count).await?;
        scalars.take(checks);
        Ok((parities, scalars))
    }

    /// A random scalar over a root of its square is 1 or -1, and the square does not tell which. No product may be under way meanwhile.
    pub async fn random_bits(&self, count: usize) -> Result<Shared<F>> {
        let Self { binary, arithmetic } = *self;
        let random = arithmetic.random(count);
        let squares = arithmetic.multiply(random.clone(), random.clone()).await?;
        let accepted = binary
            .party
            .accept(&Verified::make(binary, arithmetic).await?)
            .await;
        #[cfg(any(test, feature = "cheat"))]
        binary
            .party
            .channel
            .note(crate::channel::Act::START_OPENING);
        let squares = arithmetic.open(squares, &accepted).await?;
        let roots = binary.party.workers.map(count, ROOT, |at| {
            let root = squares[at].sqrt().filter(|&root| root != F::ZERO)?;
            Some(root + root)
        });
        let mut scales: Vec<F> = roots
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Check::DaBits)?;
        F::invert_all(&mut scales);
        Ok(arithmetic
            .constant(&vec![F::small(2).invert(); count])
            .plus_weighted(&scales, &random))
    }

    /// The parties' additive pieces of a bit sum to that bit plus `k·q`, so their parities sum to the bit
    /// plus `k`. The top few bits of the pieces tell `k`, and all but never depend on the bit.
    /// That needs uniform pieces: a Shamir share is what a coalition knows plus a large multiple of the bit.
    pub async fn parities(&self, scalars: &Shared<F>) -> Result<Shared<u8>> {
        let party = self.binary.party;
        let order = F::modulus();
        let shift = order.bits() as usize - 1 - MAX_PARTIES.ilog2() as usize;
        let mut parities = Part::zeros(scalars.len().div_ceil(8));
        let mut tops = Vec::new();
        let mut pieces = self.arithmetic.additive(scalars);
        party.add_zero(&mut pieces);
        for (index, piece) in pieces.iter().enumerate() {
            let integer = Part::from(piece.to_integer());
            bits::flip(&mut parities, index, integer[0] & 1);
            tops.extend(bits::pack(
                (shift..order.bits() as usize).map(|bit| bits::get(&integer, bit)),
            ));
        }

        if party.me == CORRECTOR {
            for peer in party.peers() {
                party.channel.expect(peer, tops.len());
            }
            party.channel.round().await;
            let mut sums: Vec<usize> = tops.into_iter().map(usize::from).collect();
            for peer in party.peers() {
                party.channel.receive(peer, sums.len(), |tops| {
                    for (sum, &top) in zip(&mut sums, tops) {
                        *sum += usize::from(top);
                    }
                });
            }
            for (index, sum) in sums.into_iter().enumerate() {
                let wraps = ((BigUint::from(sum) << shift) + &order - 1u8) / &order;
                bits::flip(&mut parities, index, wraps.bit(0).into());
            }
        } else {
            party.channel.send(CORRECTOR, &tops);
            party.channel.round().await;
        }
        party.reshare(parities).await
    }

    /// Compares the parities of `sec + 1` random subset sums in the two domains. Each sum takes one of
    /// the daBits after the first `count`, and a wrong parity spoils half of all sums.
    async fn check(&self, parities: &Shared<u8>, scalars: &Shared<F>, count: usize) -> Result<()> {
        let party = self.binary.party;
        let checks = scalars.len() - count;
        let (mut coin, consistent) = party.fix_and_toss().await?;
        let subset = |check| {
            let mut subset = sample(&mut coin, parities.len());
            for index in count..8 * subset.len() {
                let wanted = u8::from(index == count + check) ^ bits::get(&subset, index);
                bits::flip(&mut subset, index, wanted);
            }
            subset
        };
        let subsets: Vec<_> = (0..checks).map(subset).collect();

        let parities = parities.parities(&subsets);
        let sums = scalars.subset_sums(&subsets);

        // Each component hides all the sums together, and their total stays far below the order.
        let width = ((count * checks).ilog2() as usize + 1 + self.binary.sec).div_ceil(8);
        let wide = party
            .random::<u8>(checks * width)
            .map(|part| part.chunks(width).map(F::reduce).collect());
        let wide = self.arithmetic.adopt(wide);
        let (parities, sums) = join(
            party.open(parities, &consistent),
            self.arithmetic
                .open(sums.plus(&wide).plus(&wide), &consistent),
        )
        .await?;
        Check::DaBits
            .require(bits::pack(sums.iter().map(|sum| sum.to_integer()[0] & 1)) == parities)
    }
}
