//! The online phase of a garbled circuit: one round of labels, and one that tells the other parties the result.
//!
//! Every garbler evaluates, and knows both of its own labels for each wire. A cheater cannot turn one
//! into the other without the offset, so a garbler that meets only its own labels has the right result.
//! The lowest bit of a label is the masked value, which is public.

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Level, Slots, times_bit};

use super::Instance;
#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::block::{ZERO, is_zero};
use super::garble::Garbling;
use super::hash::Pads;
use crate::error::{Check, Result};
use crate::plan::Schedule;
use crate::sharing::{BitRows, Part};

impl Instance<'_> {
    /// From the masked inputs to the masked outputs, with a row of bits for each request. It uses up `garbling`.
    pub async fn evaluate(&self, garbling: Garbling, args: &[BitRows<'_>]) -> Result<Vec<Vec<u8>>> {
        let party = self.party;
        let channel = &party.channel;
        let garblers = &self.circuit.garblers;
        let row_len = self.circuit.schedule.outputs.len().div_ceil(8);
        let outputs = if let Some(column) = self.column() {
            let labels = self.exchange_labels(&garbling, args).await;
            let level = Level::chosen();
            let outputs = level.run(
                #[inline(always)]
                || match garblers.len() {
                    2 => self.decrypt(&garbling, &labels, [column, 2], level),
                    3 => self.decrypt(&garbling, &labels, [column, 3], level),
                    more => self.decrypt(&garbling, &labels, [column, more], level),
                },
            )?;
            if garblers.len() < party.parties() {
                party
                    .peers()
                    .filter(|peer| !garblers.contains(peer))
                    .for_each(|peer| channel.send(peer, &outputs));
                channel.round().await;
            }
            outputs
        } else {
            channel.round().await;
            for &garbler in garblers {
                channel.expect(garbler, self.lanes * row_len);
            }
            channel.round().await;
            let copy =
                |&garbler: &usize| channel.receive(garbler, self.lanes * row_len, <[u8]>::to_vec);
            let mut copies = garblers.iter().map(copy).collect_vec();
            Check::Evaluators.require(copies.iter().all_equal())?;
            copies.swap_remove(0)
        };
        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&outputs);
        Ok(outputs.chunks(row_len).map(Vec::from).collect())
    }

    /// Each garbler's labels for the masked inputs.
    async fn exchange_labels(&self, garbling: &Garbling, args: &[BitRows<'_>]) -> Vec<Vec<Block>> {
        let party = self.party;
        let channel = &party.channel;
        let garblers = &self.circuit.garblers;
        let label = |(zero, value): (&Block, u8)| zero.plus(times_bit(garbling.offset[0], value));
        let ours = garbling
            .inputs
            .iter()
            .zip(self.masked_inputs(args))
            .map(label)
            .collect_vec();
        #[cfg(any(test, feature = "cheat"))]
        let ours = channel.twisted(acts::LABELS, ours);
        for &garbler in garblers.iter().filter(|&&garbler| garbler != party.me) {
            channel.trade(garbler, ours.as_flattened());
        }
        channel.round().await;
        let labels = |&garbler: &usize| {
            if garbler == party.me {
                ours.clone()
            } else {
                channel.receive(garbler, 16 * ours.len(), |labels| {
                    labels.as_chunks().0.into()
                })
            }
        };
        garblers.iter().map(labels).collect()
    }

    /// Evaluates as garbler `column` of `garblers`. A slot has every garbler's label for each request.
    #[inline(always)]
    fn decrypt(
        &self,
        garbling: &Garbling,
        inputs: &[Vec<Block>],
        [column, garblers]: [usize; 2],
        level: Level,
    ) -> Result<Vec<u8>> {
        let schedule = &self.circuit.schedule;
        let lanes = self.lanes;
        let offset = garbling.offset[0];
        let width = lanes * garblers;
        let square = garblers * garblers;
        let mut slots = Slots::new(schedule.slots, 16 * width);
        // The constant 1 is a masked 0 under the mask 1, and its labels are zero.
        slots.get_mut(Schedule::ONE).fill(u8::MAX);
        for (garbler, labels) in inputs.iter().enumerate() {
            for (&(slot, ..), labels) in schedule.inputs.iter().zip(labels.chunks(lanes)) {
                let places = slots.blocks_mut(slot)[garbler..]
                    .iter_mut()
                    .step_by(garblers);
                places
                    .zip(labels)
                    .for_each(|(place, label)| *place = *label);
            }
        }

        let widest = lanes
            * schedule
                .layers()
                .map(|(ands, _)| ands.len())
                .max()
                .unwrap_or(0);
        let mut keys = vec![ZERO; widest * square];
        let mut results = vec![ZERO; widest * garblers];
        let mut pads = Pads::new(garbling.salt, square);
        let mut first = 0;
        let mut errors = Part::<Block>::zeros(1);
        for (ands, locals) in schedule.layers() {
            let count = ands.len() * lanes;
            let keys = &mut keys[..count * square];
            let results = &mut results[..count * garblers];
            for (position, and) in ands.iter().enumerate() {
                let [left, right] = and.operands.map(|slot| &slots.blocks(slot)[..width]);
                for lane in 0..lanes {
                    let at = position * lanes + lane;
                    let [left, right] =
                        [left, right].map(|labels| &labels[lane * garblers..][..garblers]);
                    let row = 4 * (first + at)
                        + usize::from(2 * (left[column][0] & 1) + (right[column][0] & 1));
                    results[at * garblers..][..garblers]
                        .copy_from_slice(&garbling.rows[row * garblers..][..garblers]);
                    for (from, keys) in keys[at * square..][..square]
                        .chunks_exact_mut(garblers)
                        .enumerate()
                    {
                        let mixed = Pads::mix(left[from], right[from]);
                        keys.iter_mut()
                            .enumerate()
                            .for_each(|(to, key)| *key = Pads::key(mixed, first + at, from, to));
                    }
                }
            }
            pads.apply(first, keys);
            let gates = itertools::izip!(
                results.chunks_exact_mut(garblers),
                keys.chunks_exact(square),
                &garbling.results[first..]
            );
            let error = gates.fold(0, |error, (labels, pads, zero)| {
                for pads in pads.chunks_exact(garblers) {
                    labels
                        .iter_mut()
                        .zip(pads)
                        .for_each(|(label, &pad)| *label = label.plus(pad));
                }
                let expected =
                    zero.plus(offset.times([(labels[column][0] & 1).wrapping_neg(); 16]));
                error | u128::from_ne_bytes(labels[column].plus(expected))
            });
            errors[0] = (u128::from_ne_bytes(errors[0]) | error).to_ne_bytes();
            for (and, labels) in ands.iter().zip(results.chunks_exact(width)) {
                let places = slots.blocks_mut(and.result)[..width].chunks_exact_mut(garblers);
                places
                    .zip(labels.chunks_exact(garblers))
                    .for_each(|(place, labels)| place.copy_from_slice(labels));
            }
            slots.apply(locals, level);
            first += count;
        }
        Check::Label.require(is_zero(&errors[0]))?;

        let row = |lane: usize| {
            bits::pack(
                schedule
                    .outputs
                    .iter()
                    .map(|&slot| slots.blocks(slot)[lane * garblers + column][0] & 1),
            )
        };
        Ok((0..lanes).flat_map(row).collect())
    }
}
