//! Circuits on replicated shares, with a round for each layer of ANDs.
//!
//! An AND is made optimistically and verified later. In a shallow program the check would take more rounds than the
//! circuit, so an online AND there spends a verified triple at once. That costs each party a message to every other.

mod evaluate;

use std::sync::Arc;
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_circuits::{Function, Goal};
use quorate_dsl::graph::{Kind, Source};
use quorate_net::transfer_time;

use crate::channel::Pending;
use crate::choices::Choices;
use crate::plan::{
    Action, CircuitStep, Context, Evaluator, Lowering, Needs, Purpose, Schedule, Sketch, Wires,
    lane_bits,
};
use crate::sharing::additive::bit_parts;
use crate::sharing::{BIT, GATE, Model};
use crate::tally::BYTE;

/// Up to this product of batch and components, saving rounds is likely to be worth twice the AND gates.
const LATENCY_BOUND: usize = 192;
/// The shallow form of a hash or a cipher has no less than this fraction of the small form's depth.
const FLATTENING: usize = 6;
/// For each part: the work of a local gate on each further byte of requests.
const GATE_BYTE: f64 = 0.05;

pub(super) struct Layered;

impl Evaluator for Layered {
    fn first_goal(&self, access: &Replicated, batch: usize) -> Goal {
        if batch.saturating_mul(access.components()) <= LATENCY_BOUND {
            Goal::Depth
        } else {
            Goal::Size
        }
    }

    fn other_goal(&self, first: Goal, waiting: f64) -> Option<Goal> {
        match first {
            Goal::Depth => (waiting < 0.3).then_some(Goal::Size),
            Goal::Size => (waiting > 0.2).then_some(Goal::Depth),
        }
    }

    fn least_time(&self, sketch: &Sketch) -> Duration {
        let conditions = sketch.conditions;
        let parties = sketch.access.parties();
        let rounds = sketch.size.depth / if sketch.is_form_chosen { 1 } else { FLATTENING };
        let bytes = sketch.secret_ands() / 8.0;
        conditions.round_time(parties).mul_f64(rounds as f64)
            + conditions
                .time(parties, BYTE * bytes)
                .max(transfer_time(bytes as usize, conditions.network.bandwidth))
    }

    fn call(
        &self,
        lowering: &mut Lowering,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
        _: Purpose,
    ) -> usize {
        let schedule = lowering.schedule(function, lowering.choices.goal, sources, args);
        Layers::add(lowering, schedule, args)
    }
}

/// One circuit.
pub(super) struct Layers {
    schedule: Arc<Schedule>,
    spends_triples: bool,
}

impl Layers {
    /// Adds the step that evaluates `schedule` on `args`.
    pub fn add(lowering: &mut Lowering, schedule: Arc<Schedule>, args: &[usize]) -> usize {
        let kind = Kind::Bits(schedule.outputs.len());
        let spends_triples = lowering.choices.shallow && lowering.is_online(args);
        lowering.push(
            Action::Circuit(Box::new(Self {
                schedule,
                spends_triples,
            })),
            args,
            kind,
        )
    }
}

impl CircuitStep for Layers {
    fn needs(&self, access: &Replicated, _: Choices, lanes: usize) -> Needs {
        let and_bytes = self.schedule.and_bytes(lanes);
        let parts = if access.is_additive() {
            bit_parts(access.parties())
        } else {
            access.most_held()
        };
        Needs {
            and_gates: self.schedule.ands.len(),
            and_depth: self.schedule.layers.len() - 1,
            and_bytes,
            triple_bytes: if self.spends_triples { and_bytes } else { 0 },
            random_bytes: 0,
            memory: self.schedule.slots * parts * lanes.div_ceil(8),
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        let verified = self.spends_triples.then(|| {
            context
                .verified
                .expect("a shallow program has no unverified product online")
        });
        Box::pin(async move {
            evaluate::evaluate(
                context.bits,
                &self.schedule,
                &context.args,
                context.lanes,
                verified,
            )
            .await
            .map(Wires::Secret)
        })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        let Schedule {
            locals,
            ands,
            inputs,
            outputs,
            layers,
            ..
        } = &*self.schedule;
        let gates =
            (locals.len() + 3 * ands.len()) as f64 * (GATE + GATE_BYTE * (model.lanes / 8) as f64);
        model.work(
            model.parts() * (gates + BIT * ((inputs.len() + outputs.len()) * model.lanes) as f64),
        );
        Box::pin(async {
            for layer in layers.iter().filter(|layer| layer.ands > 0) {
                model
                    .layer(
                        (layer.ands * lane_bits(model.lanes)).div_ceil(8),
                        self.spends_triples,
                    )
                    .await;
            }
            Ok(())
        })
    }
}
