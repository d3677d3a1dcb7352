//! Garbling, which is preprocessing.
//!
//! An AND has a row for each pair `(a, b)` of masked operands, with a column for each garbler. An entry
//! is that garbler's label for the masked result, under a pad from every garbler's labels for `a` and `b`.
//! The parties add up their shares of the rows. A cheater can add any error to them, but learns nothing
//! by it: whether evaluation meets the error depends on masked values alone.

use std::ops::Range;

use quorate_algebra::Ring;
use quorate_simd::{Block, vectorized};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::block::{ZERO, with_low_bit};
use super::garbled::row_slabs;
use super::hash::{Pads, WINDOW};
use super::{Instance, Masks};
use crate::error::Result;
use crate::sharing::{Accepted, Part, Products, Shared, private, slices};

/// About the nanoseconds of one entry of a row.
const ENTRY: usize = 10;

/// What a garbler keeps for one evaluation. For any other party it is empty.
pub(crate) struct Garbling {
    pub(super) offset: Part<Block>,
    pub(super) salt: Block,
    /// Our labels for a masked value of 0, on the inputs and on the results of ANDs. Their lowest bit is 0.
    pub(super) inputs: Part<Block>,
    pub(super) results: Part<Block>,
    pub(super) rows: Vec<Block>,
}

impl Instance<'_> {
    /// Garbles under `masks`, whose products everyone has accepted. The AES keys of the gates count up from `salt`.
    pub fn garble(&self, masks: &dyn Masks, salt: Block, _: &Accepted) -> Result<Garbling> {
        let party = self.party;
        party.channel.meter().enter("garbling");
        let column = self.column();
        let per_gate = 4 * self.circuit.garblers.len();
        let if_garbler = |len: usize| if column.is_some() { len } else { 0 };
        let labels = |len| {
            let mut labels = private::<Block>(if_garbler(len));
            for label in labels.iter_mut() {
                *label = with_low_bit(*label, 0);
            }
            Shared::single(labels)
        };
        let mut inputs = labels(self.circuit.schedule.inputs.len() * self.lanes);
        let mut results = labels(self.ands());
        let operands = column.map(|_| self.trace(&Shared::zeros(1, 1), &inputs, &results));
        let mut garbling = Garbling {
            offset: vec![masks.offset()].into(),
            salt,
            inputs: inputs.parts.remove(0),
            results: results.parts.remove(0),
            rows: Vec::with_capacity(if_garbler(self.ands() * per_gate)),
        };

        for ands in row_slabs(self.ands(), self.circuit.garblers.len()) {
            let scaled = masks.scaled(ands.clone());
            let mut shares = Part::zeros(ands.len() * per_gate);
            let share = WINDOW
                * party
                    .workers
                    .share(ands.len().div_ceil(WINDOW), WINDOW * per_gate * ENTRY);
            let tasks = shares
                .chunks_mut(share * per_gate)
                .zip(ands.clone().step_by(share));
            party.workers.each(tasks, |(rows, start)| {
                let mut pads = Pads::new(garbling.salt, per_gate);
                for (rows, first) in rows
                    .chunks_mut(WINDOW * per_gate)
                    .zip((start..).step_by(WINDOW))
                {
                    let gates = first..first + rows.len() / per_gate;
                    vectorized(
                        #[inline(always)]
                        || {
                            if let Some((column, traced)) = column.zip(operands.as_ref()) {
                                let operands =
                                    [&traced.left, &traced.right].map(|side| &side.parts[0][..]);
                                garbling.encrypt(rows, gates, column, operands, &mut pads);
                            }
                            add_scaled(rows, &scaled, first - ands.start);
                        },
                    );
                }
            });
            drop(scaled);
            party.channel.run(
                "garbling",
                self.add_up(shares, per_gate, &mut garbling.rows),
            )?;
        }
        Ok(garbling)
    }

    /// Adds up everyone's `shares`, and appends the rows to a garbler's `rows`. Each garbler adds up one
    /// slice for the others. It sees only the sum, since every share is hidden by a sharing of zero.
    async fn add_up(
        &self,
        mut shares: Part<Block>,
        per_gate: usize,
        rows: &mut Vec<Block>,
    ) -> Result<()> {
        let party = self.party;
        let channel = &party.channel;
        let garblers = &self.circuit.garblers;
        #[cfg(any(test, feature = "cheat"))]
        channel.twist(acts::ROWS, &mut shares);
        party.add_zero(&mut shares);
        let slices: Vec<_> = slices(shares.len() / per_gate, garblers.len())
            .map(|gates| gates.start * per_gate..gates.end * per_gate)
            .collect();
        let others = || {
            garblers
                .iter()
                .zip(&slices)
                .filter(|&(&garbler, _)| garbler != party.me)
        };
        for (&garbler, slice) in others() {
            channel.send(garbler, shares[slice.clone()].as_flattened());
        }
        let Some(column) = self.column() else {
            channel.round().await;
            channel.round().await;
            return Ok(());
        };

        let ours = &mut shares[slices[column].clone()];
        for peer in party.peers() {
            channel.expect(peer, 16 * ours.len());
        }
        channel.round().await;
        party
            .peers()
            .try_for_each(|peer| party.receive_into(peer, ours))?;
        for (&garbler, slice) in others() {
            channel.send(garbler, ours.as_flattened());
            channel.expect(garbler, 16 * slice.len());
        }
        channel.round().await;
        for (&garbler, slice) in garblers.iter().zip(&slices) {
            if garbler == party.me {
                rows.extend_from_slice(ours);
            } else {
                channel.receive(garbler, 16 * slice.len(), |sums| {
                    rows.extend_from_slice(sums.as_chunks().0)
                });
            }
        }
        Ok(())
    }
}

impl Garbling {
    /// Sets `rows` to our pads, and adds to our own `column` our label for the result `a·b`.
    #[inline(always)]
    fn encrypt(
        &self,
        rows: &mut [Block],
        gates: Range<usize>,
        column: usize,
        operands: [&[Block]; 2],
        pads: &mut Pads,
    ) {
        let offset = self.offset[0];
        let garblers = rows.len() / gates.len() / 4;
        let shifts = [
            [ZERO, ZERO],
            [ZERO, offset],
            [offset, ZERO],
            [offset, offset],
        ]
        .map(|[a, b]| Pads::mix(a, b));
        for (rows, gate) in rows.chunks_exact_mut(4 * garblers).zip(gates.clone()) {
            let mixed = Pads::mix(operands[0][gate], operands[1][gate]);
            for (row, shift) in rows.chunks_exact_mut(garblers).zip(shifts) {
                row.iter_mut()
                    .enumerate()
                    .for_each(|(to, key)| *key = Pads::key(mixed ^ shift, gate, column, to));
            }
        }
        pads.apply(gates.start, rows);
        for (rows, &result) in rows
            .chunks_exact_mut(4 * garblers)
            .zip(&self.results[gates])
        {
            for (row, label) in [result, result, result, result.plus(offset)]
                .into_iter()
                .enumerate()
            {
                rows[row * garblers + column] = rows[row * garblers + column].plus(label);
            }
        }
    }
}

/// Adds to row `(a, b)` the shares of each offset times `u·v + w + b·u + a·v`, for the ANDs from `first` on.
#[inline(always)]
fn add_scaled(rows: &mut [Block], scaled: &Products<Block>, first: usize) {
    let garblers = scaled.x.parts.len();
    for column in 0..garblers {
        let [u, v, product] =
            [&scaled.x, &scaled.y, &scaled.z].map(|shares| &shares.parts[column][first..]);
        for (rows, &u, &v, &product) in
            itertools::izip!(rows.chunks_exact_mut(4 * garblers), u, v, product)
        {
            let terms = [
                product,
                product.plus(u),
                product.plus(v),
                product.plus(u).plus(v),
            ];
            for (row, term) in terms.into_iter().enumerate() {
                rows[row * garblers + column] = rows[row * garblers + column].plus(term);
            }
        }
    }
}
