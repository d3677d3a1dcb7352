//! The messages, work and memory of three-party garbling.

use std::time::Duration;

use quorate_net::transfer_time;

use super::chain::Chain;
use super::garbling::Layout;
use super::protocol::half;
use super::roles::{Holders, Roles};
use crate::error::Result;
use crate::plan::Sketch;
use crate::sharing::Model;
use crate::tally::BYTE;

/// About the most bytes that are garbled for one round.
const SLAB: usize = 32 << 20;

/// To garble an AND, and to evaluate one.
const GARBLING: f64 = 14.0;
const EVALUATION: f64 = 10.0;
/// An XOR of labels, and a gate in the clear.
const XOR: f64 = 1.2;
const CLEAR: f64 = 2.5;
/// To select a label, to hash one, and to hash a byte of many.
const LABEL: f64 = 8.0;
const COMMITMENT: f64 = 80.0;
const HASHING: f64 = 0.3;

/// The nanoseconds of each step, for one request.
pub(super) struct Work {
    pub garbling: f64,
    /// Both halves of a garbling.
    pub hashing: f64,
    pub labelling: f64,
    /// The evaluator's check of the labels.
    pub commitments: f64,
    pub evaluation: f64,
}

impl Work {
    pub fn of(chain: &Chain) -> Self {
        let ands = chain.ands() as f64;
        let xors = XOR * chain.xors() as f64;
        let common = chain.inputs(Holders::Garblers);
        let commitments = COMMITMENT * common.start as f64;
        Self {
            garbling: GARBLING * ands + xors + 2.0 * commitments,
            hashing: HASHING * Layout::of(chain).len() as f64,
            labelling: LABEL * common.end as f64 + CLEAR * chain.clear_gates() as f64,
            commitments,
            evaluation: EVALUATION * ands + xors,
        }
    }
}

/// The number of requests in each round, of `lanes` that each take `len` bytes.
pub(super) fn slabs(len: usize, lanes: usize) -> impl Iterator<Item = usize> {
    let most = (SLAB / len).max(1);
    (0..lanes)
        .step_by(most)
        .map(move |done| most.min(lanes - done))
}

/// An estimate from above of a party's bytes, for `lanes` garblings of `len` bytes and so many `labels`. The evaluator
/// keeps them all, and a slab is in the buffers of the connections too.
pub(super) fn memory(len: usize, labels: usize, lanes: usize) -> usize {
    lanes * (len + 64 * labels) + 2 * len * slabs(len, lanes).next().unwrap_or(0)
}

/// The time of making, moving and evaluating the tables.
pub(super) fn least_time(sketch: &Sketch) -> Duration {
    if Roles::of(sketch.access).is_none() {
        return Duration::MAX;
    }
    let conditions = sketch.conditions;
    let ands = sketch.secret_ands();
    let work = conditions.time(2, (GARBLING + EVALUATION + 16.0 * BYTE) * ands);
    work.max(transfer_time(
        (16.0 * ands) as usize,
        conditions.network.bandwidth,
    ))
}

impl Model<'_> {
    pub(super) async fn send_garblings(&self, chain: &Chain) -> Result<()> {
        let len = Layout::of(chain).len();
        let work = Work::of(chain);
        self.work_on_lanes(2, work.garbling + work.hashing / 2.0);
        self.work_on_lanes(1, work.hashing);
        for lanes in slabs(len, self.lanes) {
            self.send_alike(chain.roles, len, lanes);
            self.tally.round().await;
        }
        Ok(())
    }

    pub(super) async fn evaluate_chain(&self, chain: &Chain) -> Result<()> {
        let tally = self.tally;
        let roles = chain.roles;
        let work = Work::of(chain);
        let labels = |holders| 16 * self.lanes * chain.inputs(holders).len();
        self.work_on_lanes(2, work.labelling);
        for (garbler, holders) in roles.garblers.into_iter().zip(Holders::ALL) {
            tally.send(garbler, roles.evaluator, labels(holders));
        }
        self.send_alike(roles, labels(Holders::Garblers), 1);
        tally.round().await;

        let results = self.lanes * chain.outputs().div_ceil(8);
        self.work_on_lanes(1, work.commitments + work.evaluation);
        tally.send_each([roles.evaluator], roles.garblers, results + blake3::OUT_LEN);
        tally.round().await;
        if tally.parties > 3 {
            tally.send_each(roles.garblers, roles.bystanders(tally.parties), results);
            tally.round().await;
        }
        Ok(())
    }

    /// So many strings of `len` bytes, from both garblers.
    fn send_alike(&self, roles: Roles, len: usize, count: usize) {
        for (place, garbler) in roles.garblers.into_iter().enumerate() {
            self.tally.send(
                garbler,
                roles.evaluator,
                count * (half(len, place).len() + blake3::OUT_LEN),
            );
        }
    }
}
