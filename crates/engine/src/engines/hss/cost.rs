//! The messages and work of the protocols in this folder.

use std::iter::zip;
use std::time::Duration;

use itertools::Itertools;
use quorate_net::transfer_time;

use super::ands::{bucket_size, hint_bytes};
use super::garbled::{Garbled, and_slabs, garblers, has_half_gates, row_slabs};
use super::two_parties::{EVALUATOR, GARBLER, table_bytes};
use crate::choices::Route;
use crate::error::Result;
use crate::plan::Sketch;
use crate::sharing::{GATE, Model, slices};
use crate::tally::BYTE;

/// For an AND and a garbler: its masks, for each part; its rows; and their pad, for each peer.
const MASK: f64 = 14.0;
const ROWS: f64 = 60.0;
const PADS: f64 = 15.0;
/// To evaluate an AND, for each pair of garblers.
const EVALUATION: f64 = 20.0;
/// For each peer: a leaky triple, beside its OTs.
const LEAKY_TRIPLE: f64 = 60.0;
/// Between two parties: to garble or evaluate an AND, and to check it.
const HALF_GATES: f64 = 25.0;
const CHECK: f64 = 15.0;

/// The time of making, moving and evaluating the rows.
pub(super) fn least_time(sketch: &Sketch) -> Duration {
    let conditions = sketch.conditions;
    let parties = sketch.access.parties();
    let garblers = garblers(sketch.access, sketch.route).len() as f64;
    let ands = sketch.secret_ands();
    let bytes = 64.0 * garblers * ands;
    let own = (ROWS + EVALUATION * garblers) * garblers / parties as f64;
    let each = BYTE * bytes + (PADS * (parties - 1) as f64 + 2.0 * MASK + own) * garblers * ands;
    conditions
        .time(parties, each)
        .max(transfer_time(bytes as usize, conditions.network.bandwidth))
}

impl Model<'_> {
    pub(super) async fn garble(&self, circuit: &Garbled) -> Result<()> {
        let tally = self.tally;
        let garblers = &circuit.garblers;
        let route = self.choices.route;
        let ands = circuit.schedule.ands.len() * self.lanes;
        let gates = circuit.schedule.locals.len() as f64;
        if route == Route::Majority {
            tally.enter("masks");
            self.work(self.parts() * (GATE * gates + MASK * (ands * garblers.len()) as f64));
            for &garbler in garblers {
                self.offer(16, |to| to == garbler);
            }
            self.and(ands.div_ceil(8)).await;
        } else {
            self.pairwise_masks(circuit).await;
        }
        tally.enter("checks");
        self.check().await;
        tally.confirm().await;

        tally.enter("garbling");
        if has_half_gates(tally.parties) {
            tally.work(1, GATE * gates + HALF_GATES * ands as f64);
            tally.send(GARBLER, EVALUATOR, table_bytes(ands));
            tally.round().await;
            return Ok(());
        } else if route == Route::Majority {
            self.open(16).await;
        }
        tally.work(
            garblers.len(),
            GATE * gates + ROWS * (ands * garblers.len()) as f64,
        );
        self.work(PADS * (ands * garblers.len() * (tally.parties - 1)) as f64);
        for slab in row_slabs(ands, garblers.len()) {
            let slices = zip(garblers, slices(slab.len(), garblers.len()))
                .map(|(&adder, gates)| (adder, 64 * garblers.len() * gates.len()))
                .collect_vec();
            for &(adder, bytes) in &slices {
                tally.send_each(0..tally.parties, [adder], bytes);
            }
            tally.round().await;
            for (adder, bytes) in slices {
                tally.send_each([adder], garblers.clone(), bytes);
            }
            tally.round().await;
        }
        Ok(())
    }

    pub(super) async fn evaluate(&self, Garbled { schedule, garblers }: &Garbled) -> Result<()> {
        let tally = self.tally;
        let lanes = self.lanes;
        if has_half_gates(tally.parties) {
            let ands = schedule.ands.len() * lanes;
            let gates = GATE * (schedule.locals.len() * lanes) as f64;
            tally.send(GARBLER, EVALUATOR, 16 * schedule.inputs.len() * lanes);
            tally.round().await;
            tally.work(1, 3.0 * gates + (HALF_GATES + 2.0 * CHECK) * ands as f64);
            tally.send(EVALUATOR, GARBLER, ands.div_ceil(8) + blake3::OUT_LEN);
            tally.round().await;
            tally.send(GARBLER, EVALUATOR, blake3::OUT_LEN);
            tally.round().await;
            return Ok(());
        }
        tally.send_each(
            garblers.clone(),
            garblers.clone(),
            16 * schedule.inputs.len() * lanes,
        );
        tally.round().await;
        tally.work(
            garblers.len(),
            EVALUATION * (schedule.ands.len() * lanes * garblers.len().pow(2)) as f64,
        );
        if garblers.len() < tally.parties {
            let others = (0..tally.parties).filter(|party| !garblers.contains(party));
            tally.send_each(
                garblers.clone(),
                others,
                lanes * schedule.outputs.len().div_ceil(8),
            );
            tally.round().await;
        }
        Ok(())
    }

    async fn pairwise_masks(&self, Garbled { schedule, .. }: &Garbled) {
        let tally = self.tally;
        let ands = schedule.ands.len() * self.lanes;
        tally.enter("base OT");
        if !self.is_additive {
            self.base_ots().await;
        }
        self.derive_extensions().await;
        tally.enter("authenticated bits");
        self.extend([ands.div_ceil(8)]).await;

        tally.enter("bridge");
        let [inputs, outputs] = [schedule.inputs.len(), schedule.outputs.len()]
            .map(|wires| (wires * self.lanes).div_ceil(8));
        let checks = self.choices.sec.div_ceil(8);
        self.extend([inputs + outputs, checks]).await;
        self.toss_committed().await;
        self.offer(checks, |_| true);
        tally.broadcast(checks + blake3::OUT_LEN).await;
        tally.confirm().await;
        self.work_with_peers(4.0 * GATE * (schedule.locals.len() * self.lanes) as f64);
        tally.broadcast(outputs + blake3::OUT_LEN).await;
        for slab in and_slabs(ands, tally.parties) {
            self.authenticated_ands(slab.len()).await;
        }
    }

    async fn authenticated_ands(&self, count: usize) {
        let tally = self.tally;
        let sec = self.choices.sec;
        let size = bucket_size(count, sec);
        let packed = count.div_ceil(8);
        tally.enter("authenticated bits");
        self.extend(std::iter::repeat_n(packed, 3 * size - 1)).await;
        tally.enter("authenticated ANDs");
        self.work_with_peers(LEAKY_TRIPLE * (size * count) as f64);
        tally.broadcast(size * count * hint_bytes(sec)).await;
        tally.broadcast(size * packed).await;
        self.toss_committed().await;
        self.sum_to_zero(self.folded()).await;
        tally.confirm().await;
        tally.broadcast(size * (packed + blake3::OUT_LEN)).await;
    }
}
