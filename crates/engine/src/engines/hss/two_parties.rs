//! Garbling between two parties, with half-gates (Katz, Ranellucci, Rosulek and Wang, *Optimizing Authenticated Garbling
//! for Faster Secure Two-Party Computation*). The first party garbles, and the second evaluates.
//!
//! Both have shares of the garbler's offset times the masks, so the evaluator can complete the garbler's two blocks for
//! each AND. The lowest bit of a label is the masked value. The garbler can send wrong blocks or labels, but what they do
//! depends on masked values alone, which are uniform.
//!
//! Before anything is opened, the evaluator sends the masked result `c` of every AND. With masked operands `a` and `b`, and
//! masks `u`, `v` and `w`, the bit `(a + u)·(b + v) + c + w` must be zero. Both have shares of that bit times the sum of the
//! offsets, and compare hashes of them. To pass with a wrong result, a party would need the other's offset.

use std::iter::zip;

use itertools::izip;
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Level, Rekeyed, Slots, times_bit, vectorized};
use zeroize::Zeroizing;

use super::Instance;
#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::block::{ZERO, bits_at, low_bit, spread_bytes, with_low_bit};
use super::pairwise::Pairwise;
use crate::error::{Check, Result};
use crate::sharing::{Accepted, BitRows, Part, Products, Shared, private};

pub(super) const GARBLER: usize = 0;
pub(super) const EVALUATOR: usize = 1;

/// What a party keeps for one evaluation.
pub(super) struct HalfGates {
    offset: Part<Block>,
    salt: Block,
    /// For each AND, our shares of the sum of the offsets times `u`, `v` and `u·v + w`.
    totals: [Part<Block>; 3],
    role: Role,
}

enum Role {
    /// The labels for a masked 0 on the inputs.
    Garbler(Part<Block>),
    /// For each AND, what is added to the hashes of its labels: if `b` is 1, if `a` is 1, and always.
    Evaluator([Part<Block>; 3]),
}

/// The bytes that the garbler sends for so many ANDs: two blocks each, and the lowest bit of the result's label for 0.
pub(super) fn table_bytes(ands: usize) -> usize {
    32 * ands + ands.div_ceil(8)
}

impl Instance<'_> {
    /// Garbles under `masks`, whose products both parties have accepted.
    pub(super) async fn garble_half_gates(
        &self,
        masks: Pairwise,
        _: Accepted,
    ) -> Result<HalfGates> {
        let channel = &self.party.channel;
        let Pairwise {
            offset,
            salt,
            scaled: Products { x, y, z },
            ..
        } = masks;
        let mut totals = [x, y, z].map(|shares| shares.parts);
        let mut shares = totals.each_mut().map(|parts| parts.remove(GARBLER));
        let mut totals = totals.map(|mut parts| parts.remove(0));
        zip(&mut totals, &shares).for_each(|(totals, shares)| totals.update(shares, Ring::plus));

        let ands = self.ands();
        let role = if self.party.me == GARBLER {
            let mut inputs = private::<Block>(self.circuit.schedule.inputs.len() * self.lanes);
            inputs
                .iter_mut()
                .for_each(|label| *label = with_low_bit(*label, 0));
            self.make_tables(&inputs, offset[0], salt, &mut shares);
            let [first, second, results] = shares;
            let colours = bits_at(&results, 0);
            #[cfg(any(test, feature = "cheat"))]
            let (first, colours) = (
                channel.twisted(acts::ROWS, first),
                channel.twisted(acts::COLOURS, colours),
            );
            for message in [first.as_flattened(), second.as_flattened(), &colours] {
                channel.send(EVALUATOR, message);
            }
            channel.round().await;
            Role::Garbler(inputs)
        } else {
            channel.expect(GARBLER, table_bytes(ands));
            channel.round().await;
            let [first, second, results] = &mut shares;
            self.party.receive_into(GARBLER, first)?;
            self.party.receive_into(GARBLER, second)?;
            channel.receive(GARBLER, ands.div_ceil(8), |colours| {
                results
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, share)| share[0] ^= bits::get(colours, at));
            });
            Role::Evaluator(shares)
        };
        Ok(HalfGates {
            offset,
            salt,
            totals,
            role,
        })
    }

    /// Turns the garbler's `shares` of its offset times `u` and `v` into the two blocks of each AND, and those for `u·v + w`
    /// into the result's label for 0. That label goes on with its lowest bit cleared.
    fn make_tables(
        &self,
        inputs: &[Block],
        offset: Block,
        salt: Block,
        shares: &mut [Part<Block>; 3],
    ) {
        let [of_u, of_v, of_product] = shares;
        self.trace_labels(
            inputs,
            salt,
            [ZERO, offset],
            |at, a, _, [[a0, a1], [b0, b1]]| {
                of_u[at] = of_u[at].plus(b0).plus(b1).plus(a);
                of_v[at] = of_v[at].plus(a0).plus(a1);
                of_product[at] = of_product[at].plus(a0).plus(b0);
                with_low_bit(of_product[at], 0)
            },
        );
    }

    /// Carries the labels of the `inputs` through the circuit. For each AND, `gate` is given its number, the labels of its
    /// operands, and the hashes of each plus each of the `shifts`. Each operand of each AND has an AES key of its own.
    #[inline(always)]
    fn trace_labels<const N: usize>(
        &self,
        inputs: &[Block],
        salt: Block,
        shifts: [Block; N],
        mut gate: impl FnMut(usize, Block, Block, [[Block; N]; 2]) -> Block,
    ) {
        let schedule = &self.circuit.schedule;
        let lanes = self.lanes;
        let level = Level::chosen();
        let mut keys = Rekeyed::new(salt, level);
        // The constant 1 is a masked 0 under the mask 1, and its label is zero.
        let mut slots = Slots::new(schedule.slots, 16 * lanes);
        for (&(slot, ..), labels) in zip(&schedule.inputs, inputs.chunks(lanes)) {
            slots.blocks_mut(slot)[..lanes].copy_from_slice(labels);
        }
        let widest = lanes
            * schedule
                .layers
                .iter()
                .map(|layer| layer.ands)
                .max()
                .unwrap_or(0);
        let mut operands = Part::<Block>::zeros(2 * widest);
        let mut hashes = Part::<Block>::zeros(2 * N * widest);
        let mut first = 0;
        level.run(
            #[inline(always)]
            || {
                for (ands, xors) in schedule.layers() {
                    let count = ands.len() * lanes;
                    let operands = &mut operands.as_chunks_mut::<2>().0[..count];
                    for (and, operands) in zip(ands, operands.chunks_exact_mut(lanes)) {
                        let [a, b] = and.operands.map(|slot| slots.blocks(slot));
                        izip!(operands, a, b).for_each(|(operands, &a, &b)| *operands = [a, b]);
                    }
                    let hashes = &mut hashes.as_chunks_mut::<N>().0[..2 * count];
                    for (inputs, operand) in zip(&mut *hashes, operands.as_flattened()) {
                        *inputs = shifts.map(|shift| operand.plus(shift));
                    }
                    keys.hash(hashes.as_flattened_mut(), N);
                    let mut gates = izip!(first.., &*operands, hashes.as_chunks::<2>().0);
                    for and in ands {
                        for (label, (at, &[a, b], &hashes)) in
                            zip(&mut slots.blocks_mut(and.result)[..lanes], &mut gates)
                        {
                            *label = gate(at, a, b, hashes);
                        }
                    }
                    slots.apply(xors, level);
                    first += count;
                }
            },
        );
    }

    /// From the masked inputs to the masked outputs, with a row of bits for each request. It uses up `garbling`.
    pub(super) async fn evaluate_half_gates(
        &self,
        garbling: HalfGates,
        args: &[BitRows<'_>],
    ) -> Result<Vec<Vec<u8>>> {
        let party = self.party;
        let channel = &party.channel;
        let ands = self.ands();
        let inputs = self.masked_inputs(args);
        let results = match &garbling.role {
            Role::Garbler(zeros) => {
                let label =
                    |(zero, &value): (&Block, _)| zero.plus(times_bit(garbling.offset[0], value));
                let labels: Part<Block> = zip(&**zeros, &inputs).map(label).collect();
                #[cfg(any(test, feature = "cheat"))]
                let labels = channel.twisted(acts::LABELS, labels);
                channel.send(EVALUATOR, labels.as_flattened());
                channel.round().await;
                channel.expect(EVALUATOR, ands.div_ceil(8) + blake3::OUT_LEN);
                channel.round().await;
                party.receive(EVALUATOR, ands.div_ceil(8))?
            }
            Role::Evaluator(tables) => {
                channel.expect(GARBLER, 16 * inputs.len());
                channel.round().await;
                let mut labels = party.receive::<Block>(GARBLER, inputs.len())?;
                // Under a label that showed another masked value, the check would pass or fail by a secret.
                zip(&mut *labels, &inputs)
                    .for_each(|(label, &value)| *label = with_low_bit(*label, value));
                let results = self.decrypt_half_gates(&labels, garbling.salt, tables);
                #[cfg(any(test, feature = "cheat"))]
                let results = channel.twisted(acts::RESULTS, results);
                results
            }
        };

        let inputs = Shared::single(inputs.iter().map(|value| value.wrapping_neg()).collect());
        let values = Shared::single(spread_bytes(&results, ands));
        let traced = self.trace(&Shared::zeros(1, 1), &inputs, &values);
        let digest = garbling
            .digest([&traced.left, &traced.right, &values].map(|wires| &wires.parts[0][..]));
        let tag = |party: usize| blake3::keyed_hash(&digest, &[party as u8]);
        let is_right = |peer| channel.receive(peer, blake3::OUT_LEN, |theirs| tag(peer) == *theirs);
        if party.me == GARBLER {
            Check::MaskedValues.require(is_right(EVALUATOR))?;
            channel.send(EVALUATOR, tag(GARBLER).as_bytes());
            channel.round().await;
        } else {
            channel.send(GARBLER, &results);
            channel.send(GARBLER, tag(EVALUATOR).as_bytes());
            channel.round().await;
            channel.expect(GARBLER, blake3::OUT_LEN);
            channel.round().await;
            Check::MaskedValues.require(is_right(GARBLER))?;
        }

        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&results);
        let outputs = &traced.outputs.parts[0];
        let row = |lane: usize| {
            bits::pack(
                outputs[lane..]
                    .iter()
                    .step_by(self.lanes)
                    .map(|value| value & 1),
            )
        };
        Ok((0..self.lanes).map(row).collect())
    }

    /// The masked result of each AND, packed.
    fn decrypt_half_gates(
        &self,
        inputs: &[Block],
        salt: Block,
        [if_b, if_a, always]: &[Part<Block>; 3],
    ) -> Part<u8> {
        let mut results = Part::zeros(self.ands().div_ceil(8));
        self.trace_labels(inputs, salt, [ZERO], |at, a, b, [[of_a], [of_b]]| {
            let halves =
                times_bit(if_a[at], low_bit(&a)).plus(times_bit(if_b[at].plus(a), low_bit(&b)));
            let label = of_a.plus(of_b).plus(always[at]).plus(halves);
            bits::flip(&mut results, at, low_bit(&label));
            label
        });
        results
    }
}

impl HalfGates {
    /// A hash of our shares of each AND's error times the sum of the offsets, from the masked values of its wires as bytes.
    fn digest(self, [a, b, c]: [&[u8]; 3]) -> Zeroizing<[u8; blake3::OUT_LEN]> {
        let [of_u, of_v, mut errors] = self.totals;
        let offset = self.offset[0];
        vectorized(
            #[inline(always)]
            || {
                for (error, u, v, &a, &b, &c) in izip!(&mut *errors, &*of_u, &*of_v, a, b, c) {
                    let masks = v.times([a; 16]).plus(u.times([b; 16]));
                    *error = error.plus(masks).plus(offset.times([a & b ^ c; 16]));
                }
            },
        );
        blake3::derive_key("quorate masked values 1", errors.as_flattened()).into()
    }
}
