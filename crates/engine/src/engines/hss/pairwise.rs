//! Masks with pairwise MACs, from oblivious transfer, as in the paper. A party's MAC key is its offset,
//! so the MACs and keys of a mask already are shares of each offset times that mask.
//!
//! One honest party is enough. Every check of triples has passed before the masks are handed on, and so before any row or
//! masked input is sent.

use std::iter::zip;
use std::ops::Range;

use quorate_algebra::Ring;
use quorate_simd::Block;

use super::authenticated::Authenticator;
use super::garbled::and_slabs;
use super::{Instance, Masks};
use crate::error::Result;
use crate::sharing::ot::Extensions;
use crate::sharing::{Bits, Part, Products, Shared};

pub(super) struct Pairwise {
    pub offset: Part<Block>,
    /// A coin, from which the AES keys of the gates count up.
    pub salt: Block,
    /// What [`Masks::scaled`] gives, for all the ANDs.
    pub scaled: Products<Block>,
    pub outputs: Shared<u8>,
}

/// The bytes of random secret bits that it draws, for so many output wires.
pub(super) fn random_bytes(outputs: usize, sec: usize) -> usize {
    outputs.div_ceil(8) + sec.div_ceil(8)
}

impl Pairwise {
    /// Draws the masks, given those of the `inputs`, under fresh offsets. A session without MACs first runs base OTs.
    pub fn new(instance: Instance, bits: Bits, sec: usize, inputs: &Shared<u8>) -> Result<Self> {
        let party = instance.party;
        let channel = &party.channel;
        let authenticator = channel.run("base OT", async {
            match bits.extensions() {
                Some(session) => Authenticator::new(party, sec, session).await,
                None => Authenticator::new(party, sec, &Extensions::new(party).await?).await,
            }
        })?;
        let (mut results, mut coin) = channel.run(
            "authenticated bits",
            authenticator.random(1, instance.ands()),
        )?;
        let mut results = results.remove(0);

        let output_count = instance.circuit.schedule.outputs.len() * instance.lanes;
        let pads = bits.random(output_count.div_ceil(8));
        let both = Shared::concat([inputs, &pads]);
        let (mut inputs, confirmed) = channel.run("bridge", authenticator.bridge(bits, &both))?;
        let authenticated_pads = inputs.take(8 * pads.len()).slice(0..output_count);
        let mut one = Shared::zeros(results.parts.len(), 1);
        authenticator.shift(&mut one, &[1]);
        let traced = instance.trace(&one, &inputs, &results);
        // An output's mask crosses back under a pad that is shared both ways, and is never opened itself.
        let padded = authenticator.open(authenticated_pads.plus(&traced.outputs), &confirmed);
        let padded = channel.run("bridge", padded)?;

        for ands in and_slabs(instance.ands(), party.parties()) {
            let [u, v] = [&traced.left, &traced.right].map(|all| all.slice(ands.clone()));
            for (results, products) in zip(&mut results.parts, &authenticator.and(u, v)?.parts) {
                zip(&mut results[ands.clone()], &**products)
                    .for_each(|(sum, &product)| *sum = sum.plus(product));
            }
        }
        let [x, y, z] =
            [traced.left, traced.right, results].map(|masks| authenticator.times_offsets(masks));
        Ok(Self {
            offset: vec![authenticator.offset()].into(),
            salt: coin.array(),
            scaled: Products { x, y, z },
            outputs: pads.plus(&bits.constant(&padded)),
        })
    }
}

impl Masks for Pairwise {
    fn offset(&self) -> Block {
        self.offset[0]
    }

    fn scaled(&self, ands: Range<usize>) -> Products<Block> {
        let Products { x, y, z } = &self.scaled;
        let [x, y, z] = [x, y, z].map(|all| all.slice(ands.clone()));
        Products { x, y, z }
    }
}
