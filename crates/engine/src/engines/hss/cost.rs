//! The messages and work of the protocols in this folder.

use std::iter::zip;
use std::time::Duration;

use itertools::Itertools;
use quorate_net::transfer_time;

use super::authenticated::PROBES;
use super::garbled::{Garbled, garblers, leaky_bucket, slabs, slices};
use super::ot;
use crate::choices::Route;
use crate::error::Result;
use crate::plan::Sketch;
use crate::sharing::{GATE, Model};
use crate::tally::BYTE;

/// For an AND and a garbler: its masks, for each part; its rows; and their pad, for each peer.
const MASK: f64 = 14.0;
const ROWS: f64 = 60.0;
const PADS: f64 = 15.0;
/// To evaluate an AND, for each pair of garblers.
const EVALUATION: f64 = 20.0;
/// For each peer: the base OTs, one extended OT each way, and a leaky triple.
const BASE_OTS: f64 = 25e6;
const OT: f64 = 55.0;
const LEAKY_TRIPLE: f64 = 220.0;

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
        self.open(16).await;
        tally.work(
            garblers.len(),
            GATE * gates + ROWS * (ands * garblers.len()) as f64,
        );
        self.work(PADS * (ands * garblers.len() * (tally.parties - 1)) as f64);
        for slab in slabs(ands) {
            if route == Route::Ot {
                self.authenticated_ands(slab.len()).await;
                tally.enter("garbling");
            }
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
        tally.enter("base OT");
        self.work(self.peers() * BASE_OTS);
        tally
            .broadcast(ot::Sender::BYTES + ot::Receiver::BYTES)
            .await;
        tally.broadcast(ot::Holder::BYTES).await;
        tally.enter("authenticated bits");
        self.authenticate(&[PROBES]).await;
        tally.broadcast(PROBES / 8).await;
        self.sum_to_zero(16 * PROBES * tally.parties).await;
        self.authenticate(&[schedule.ands.len() * self.lanes]).await;

        tally.enter("bridge");
        let [inputs, outputs] = [schedule.inputs.len(), schedule.outputs.len()]
            .map(|wires| (wires * self.lanes).div_ceil(8));
        let checks = self.choices.sec.div_ceil(8);
        self.authenticate(&[8 * (inputs + outputs), 8 * checks])
            .await;
        self.fix_and_toss().await;
        self.offer(checks, |_| true);
        tally.broadcast(checks + blake3::OUT_LEN).await;
        tally.confirm().await;
        tally.broadcast(outputs + blake3::OUT_LEN).await;
    }

    async fn authenticate(&self, lens: &[usize]) {
        let tally = self.tally;
        let row = ot::row_bytes(lens.iter().copied(), self.choices.sec);
        self.work(self.peers() * OT * (8 * row) as f64);
        tally.broadcast(ot::TREES * row).await;
        self.fix_and_toss().await;
        tally.broadcast(blake3::OUT_LEN + self.folded()).await;
        self.broadcasts.set(true);
        self.consistent().await;
    }

    async fn authenticated_ands(&self, count: usize) {
        let tally = self.tally;
        let bucket = leaky_bucket(count, self.choices.sec);
        let total = count * bucket;
        tally.enter("authenticated bits");
        self.authenticate(&[total; 3]).await;
        tally.enter("authenticated ANDs");
        self.work(self.peers() * LEAKY_TRIPLE * total as f64);
        self.fix_and_toss().await;
        tally.broadcast(total.div_ceil(8) + 16 * total).await;
        tally.broadcast(total.div_ceil(8)).await;
        self.broadcasts.set(true);
        self.fix_and_toss().await;
        self.sum_to_zero(self.folded()).await;
        tally.confirm().await;
        tally
            .broadcast((bucket + 1) * (count.div_ceil(8) + blake3::OUT_LEN))
            .await;
        tally.confirm().await;
    }

    async fn sum_to_zero(&self, bytes: usize) {
        self.tally.broadcast(blake3::OUT_LEN).await;
        self.tally.broadcast(bytes + 16).await;
    }

    fn peers(&self) -> f64 {
        (self.tally.parties - 1) as f64
    }
}
