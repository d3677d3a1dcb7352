//! Masks with pairwise MACs, from oblivious transfer, as in the paper. A party's MAC key is its offset,
//! so the MACs and keys of a mask already are shares of each offset times that mask.

use std::ops::Range;

use quorate_simd::Block;

use super::authenticated::{Authenticated, Authenticator};
use super::block::{ONES, private};
use super::trace::Traced;
use super::{Instance, Masks};
use crate::error::Result;
use crate::sharing::{Products, Shared};

pub(crate) struct Pairwise<'a> {
    authenticator: Authenticator<'a>,
    traced: Traced<Block>,
    results: Authenticated,
    outputs: Shared<u8>,
}

impl<'a> Pairwise<'a> {
    /// Draws the masks, given those of the `inputs`, under offsets from base OTs of its own.
    pub fn new(instance: Instance<'a>, sec: usize, inputs: &Shared<u8>) -> Result<Self> {
        let party = instance.party;
        let channel = &party.channel;
        let ands = instance.ands();
        let authenticator = channel.run("base OT", Authenticator::new(party, sec))?;
        let output_count = instance.circuit.schedule.outputs.len() * instance.lanes;
        let pads = party.random(output_count.div_ceil(8));

        let draw = async {
            authenticator.check_offsets().await?;
            authenticator
                .authenticate([(&private(ands.div_ceil(8)), ands)])
                .await
        };
        let [results] = channel.run("authenticated bits", draw)?;
        let both = Shared::concat([inputs, &pads]);
        let (mut inputs, confirmed) = channel.run("bridge", authenticator.bridge(&both))?;
        let authenticated_pads = inputs.take(8 * pads.len()).slice(0..output_count);

        let mut one = Shared::zeros(results.parts.len(), 1);
        authenticator.shift(&mut one, 0, &[ONES]);
        let traced = instance.trace(&one, &inputs, &results);
        // An output's mask crosses back under a pad that is shared both ways, and is never opened itself.
        let padded = channel.run(
            "bridge",
            authenticator.open(authenticated_pads.plus(&traced.outputs), &confirmed),
        )?;
        Ok(Self {
            outputs: pads.plus(&party.constant(&padded)),
            authenticator,
            traced,
            results,
        })
    }
}

impl Masks for Pairwise<'_> {
    fn offset(&self) -> Block {
        self.authenticator.offset()
    }

    fn outputs(&self) -> Shared<u8> {
        self.outputs.clone()
    }

    fn scaled(&self, ands: Range<usize>) -> Result<Products<Block>> {
        let [u, v, w] = [&self.traced.left, &self.traced.right, &self.results]
            .map(|all| all.slice(ands.clone()));
        let product = self.authenticator.and(&u, &v)?;
        let [x, y, z] =
            [u, v, product.plus(&w)].map(|masks| self.authenticator.times_offsets(masks));
        Ok(Products { x, y, z })
    }
}
