//! Gates on secret bits between two parties, under offsets of their own. A failed check of an AND can show an offset, so
//! every AND comes before the first use of an offset for oblivious transfer.

use std::cell::Cell;

use itertools::{Itertools, izip};
use quorate_algebra::Ring;
use quorate_simd::{Block, times_bit};
use zeroize::Zeroizing;

use super::{Bits, BlackBox};
use crate::engines::hss::{Authenticator, and_slabs};
use crate::error::Result;
use crate::sharing::additive::Supply;
use crate::sharing::{self, Part, Shared, ot};

/// What computes on [`Wires`].
pub struct Gates<'a> {
    pair: &'a BlackBox,
    authenticator: Authenticator<'a>,
    salt: Block,
    /// The OTs so far, each of which has an AES key of its own.
    transfers: Cell<usize>,
}

/// Secret bits: our MACs, whose lowest bits are our pieces, and our keys.
#[derive(Clone)]
pub struct Wires(Shared<Block>);

impl BlackBox {
    /// In a box of two parties: gates, and as wires the pieces that each party has entered of `bits`.
    pub fn gates(&self, bits: &Bits) -> Result<(Gates<'_>, [Wires; 2])> {
        assert_eq!(self.party.parties(), 2, "gates are for a pair");
        let additive = self.additive();
        additive.make(&Supply {
            bytes: self.sec.div_ceil(8),
            ..Supply::default()
        })?;
        let authenticator = self.run(Authenticator::new(
            &self.party,
            self.sec,
            additive.bits.extensions,
        ))?;
        let pieces =
            Shared::concat(&[0, 1].map(|party| additive.bits.macs.piece_of(party, &bits.0)));
        let (wires, _) =
            self.run(authenticator.bridge(sharing::Bits::Additive(&additive.bits), &pieces))?;
        let wires = wires
            .chunks(wires.len() / 2)
            .map(Wires)
            .collect_array()
            .expect("there are two halves");
        let salt = self.toss()?.array();
        Ok((
            Gates {
                pair: self,
                authenticator,
                salt,
                transfers: Cell::new(0),
            },
            wires,
        ))
    }
}

impl Gates<'_> {
    /// So many copies of a public `bit`.
    pub fn constant(&self, bit: bool, len: usize) -> Wires {
        let mut wires = Shared::zeros(2, len);
        self.authenticator.shift(
            &mut wires,
            &vec![u8::from(bit).wrapping_neg(); len.div_ceil(8)],
        );
        Wires(wires)
    }

    /// `a · b`.
    pub fn and(&self, a: &Wires, b: &Wires) -> Result<Wires> {
        assert_eq!(
            self.transfers.get(),
            0,
            "every AND comes before the first selection"
        );
        let and = |slab: std::ops::Range<usize>| {
            self.authenticator
                .and(a.0.slice(slab.clone()), b.0.slice(slab))
        };
        let slabs: Vec<_> = and_slabs(a.0.len(), 2).map(and).try_collect()?;
        Ok(Wires(Shared::concat(&slabs)))
    }

    /// Our XOR shares of each of `choices` times the sum of one of `ours` and of the peer's block in its place. Each piece of
    /// a choice selects by an OT from its MAC. So a party can lie about its blocks, but not about a choice.
    pub fn select(&self, choices: &Wires, ours: &[Block]) -> Result<Zeroizing<Vec<Block>>> {
        let me = self.pair.me();
        let first = self.transfers.replace(self.transfers.get() + ours.len());
        let hash = |verifier: usize, mut blocks: Part<Block>| {
            ot::hashes(self.salt, [verifier, 1 - verifier, 0])
                .skip(first)
                .hash(&mut blocks, 1);
            blocks
        };
        let [macs, keys] = [0, 1].map(|part| &choices.0.parts[part]);
        let offset = self.authenticator.offset();
        let zeros = hash(me, keys.clone());
        let ones = hash(me, keys.iter().map(|key| key.plus(offset)).collect());
        let hints: Part<Block> = izip!(&*zeros, &*ones, ours)
            .map(|(zero, &one, &ours)| zero.plus(one).plus(ours))
            .collect();
        let theirs = self
            .pair
            .exchange(hints.as_flattened())?
            .swap_remove(1 - me);

        let chosen = hash(1 - me, macs.clone());
        let shares = izip!(&**macs, &*zeros, &*chosen, ours, theirs.as_chunks().0);
        let share = |(mac, zero, &chosen, ours, &hint): (&Block, &Block, _, &Block, _)| {
            zero.plus(chosen)
                .plus(times_bit(ours.plus(hint), mac[0] & 1))
        };
        Ok(Zeroizing::new(shares.map(share).collect()))
    }
}

impl Wires {
    /// A copy of the bits in these `places`.
    pub fn at(&self, places: impl IntoIterator<Item = usize>) -> Self {
        Self(self.0.rows(&Vec::from_iter(places), 1))
    }

    /// One of `vectors` after another.
    pub fn concat<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(Shared::concat(vectors.into_iter().map(|vector| &vector.0)))
    }

    /// The sums.
    pub fn xor(&self, other: &Self) -> Self {
        Self(self.0.clone().plus(&other.0))
    }

    /// Our piece of each bit.
    pub fn pieces(&self) -> impl ExactSizeIterator<Item = u8> {
        self.0.parts[0].iter().map(|mac| mac[0] & 1)
    }
}
