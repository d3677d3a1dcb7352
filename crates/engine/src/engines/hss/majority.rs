//! Masks from replicated sharing, with no oblivious transfer (after Ben-Efraim, Lindell and Omri,
//! *Optimizing Semi-Honest Secure Multiparty Computation for the Internet*, with verified products).
//!
//! Masks and offsets are random replicated secrets, and each offset is opened to its garbler alone. The
//! products of masks are verified like any AND. An offset times a mask is then a sum of cross terms,
//! which is all that a row needs. A cheater can only add to a row an error that it knows, as in the paper.
//!
//! Security needs just one honest garbler, so a qualified set garbles and evaluates for everyone.

use std::ops::Range;

use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, vectorized};

use super::block::{ZERO, spread_bytes, with_low_bit};
use super::trace::Traced;
use super::{Instance, Masks};
use crate::channel::{join, join_all};
use crate::error::Result;
use crate::sharing::{Binary, Part, Products, Shared, Terms};

pub(crate) struct Majority {
    offset: Part<Block>,
    /// For each garbler, its offset's factor in each of the `terms`.
    factors: Vec<Part<Block>>,
    terms: Terms,
    /// Each bit is a byte here.
    traced: Traced<u8>,
    /// `u·v + w`.
    products: Shared<u8>,
}

impl Majority {
    /// Draws the masks, given those of the `inputs`. It leaves their products in the ledger.
    pub async fn new(
        instance: Instance<'_>,
        binary: &Binary<'_>,
        inputs: &Shared<u8>,
    ) -> Result<Self> {
        let party = binary.party;
        let ands = instance.ands();
        let spread = |packed: &Shared<u8>, len| packed.map(|part| spread_bytes(part, len));
        let results = party.random(ands.div_ceil(8));
        let traced = instance.trace(
            &party.constant(&[u8::MAX]),
            &spread(inputs, 8 * inputs.len()),
            &spread(&results, ands),
        );

        let draws = instance
            .circuit
            .garblers
            .iter()
            .map(|&garbler| party.random_for::<Block>(garbler, 1));
        let (drawn, products) = join(
            join_all(draws),
            binary.optimistic(pack(&traced.left), pack(&traced.right)),
        )
        .await?;
        // An offset is a random block with its lowest bit set.
        let with_bit = |block: &Part<Block>, bit| Part::from(vec![with_low_bit(block[0], bit)]);
        let offset = |random: &Shared<Block>| {
            random
                .map(|part| with_bit(part, 0))
                .plus(&party.constant(&[with_low_bit(ZERO, 1)]))
        };
        let terms = party.routing.bit_terms.clone();
        Ok(Self {
            offset: drawn
                .iter()
                .find_map(|(_, opened)| Some(with_bit(opened.as_ref()?, 1)))
                .unwrap_or(Part::zeros(1)),
            factors: drawn
                .iter()
                .map(|(random, _)| {
                    terms
                        .right(&offset(random))
                        .map(|factor| factor[0])
                        .collect()
                })
                .collect(),
            products: spread(&products.plus(&results), ands),
            traced,
            terms,
        })
    }

    /// The masks of the output wires, packed.
    pub fn outputs(&self) -> Shared<u8> {
        pack(&self.traced.outputs)
    }
}

impl Masks for Majority {
    fn offset(&self) -> Block {
        self.offset[0]
    }

    fn scaled(&self, ands: Range<usize>) -> Products<Block> {
        let scale = |masks: &Shared<u8>| {
            let masks = masks.slice(ands.clone());
            let masks = Vec::from_iter(self.terms.left(&masks));
            let scale = |factors: &Part<Block>| {
                let mut sums = Part::<Block>::zeros(ands.len());
                for (masks, &factor) in masks.iter().zip(&**factors) {
                    let terms = sums.iter_mut().zip(masks.iter());
                    vectorized(
                        #[inline(always)]
                        || terms.for_each(|(sum, &mask)| *sum = sum.plus(factor.times([mask; 16]))),
                    );
                }
                sums
            };
            self.factors.iter().map(scale).collect()
        };
        Products {
            x: scale(&self.traced.left),
            y: scale(&self.traced.right),
            z: scale(&self.products),
        }
    }
}

fn pack(bytes: &Shared<u8>) -> Shared<u8> {
    bytes.map(|part| bits::pack(part.iter().map(|byte| byte & 1)).into())
}
