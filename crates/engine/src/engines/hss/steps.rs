//! Garbling as a way to evaluate circuits: its two steps, one in preprocessing and one online.

use std::sync::Arc;
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_circuits::{Function, bits};
use quorate_dsl::Graph;
use quorate_dsl::graph::Source;

use super::majority::Majority;
use super::pairwise::Pairwise;
use super::{Garbled, Instance, Masks, cost, garbled};
use crate::channel::Pending;
use crate::choices::{Choices, Route};
use crate::error::{Result, Unusable};
use crate::plan::{
    CircuitStep, Context, Evaluator, Lowering, Needs, Purpose, Size, Sketch, Wires, check_garbling,
};
use crate::sharing::{BitRows, Model, Shared};

/// What joining and scheduling a circuit takes for each of its gates.
const PLANNING: usize = 64;

pub(crate) struct Garbler;

impl Evaluator for Garbler {
    /// Refuses a program whose garbling would pass the limit, before its loops are unrolled. On a structure that is only
    /// counted, nothing but the planning takes memory.
    fn admit(&self, graph: &Graph, access: &Replicated, choices: Choices) -> Result<(), Unusable> {
        let Size { gates, ands, .. } = Size::of(graph, choices.goal);
        let mut need = PLANNING * gates;
        if !access.is_oversized() {
            need += garbled::memory(ands, access, choices);
        }
        check_garbling(need)
    }

    fn least_time(&self, sketch: &Sketch) -> Duration {
        cost::least_time(sketch)
    }

    fn unrolls(&self, body: &Graph, choices: Choices) -> bool {
        Size::of(body, choices.goal).ands > 0
    }

    fn call(
        &self,
        lowering: &mut Lowering,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
        purpose: Purpose,
    ) -> usize {
        match purpose {
            Purpose::Program | Purpose::Conversion => {
                lowering.call_in_stage(function, sources, args)
            }
            Purpose::Mask | Purpose::Preprocessing => {
                lowering.call_on_shares(function, sources, args)
            }
        }
    }

    fn finish(&self, lowering: &mut Lowering, outputs: &mut [usize]) {
        lowering.join_stages(outputs, Lowering::fuse);
    }
}

/// From the masks of a circuit's secret inputs: its garbling, the masks of its outputs, and the first masks again.
pub(super) struct Garble(pub Arc<Garbled>);

impl CircuitStep for Garble {
    fn runs_alone(&self) -> bool {
        true
    }

    fn needs(&self, access: &Replicated, choices: Choices, lanes: usize) -> Needs {
        let and_gates = self.0.schedule.ands.len();
        let and_bytes = if choices.route == Route::Majority {
            (and_gates * lanes).div_ceil(8)
        } else {
            0
        };
        Needs {
            and_gates,
            and_bytes,
            memory: garbled::memory(and_gates * lanes, access, choices),
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        Box::pin(async move {
            let Context {
                binary,
                choices,
                lanes,
                args,
                settle,
                ..
            } = context;
            let party = binary.party;
            let parts = party.parts();
            let schedule = &self.0.schedule;
            let instance = Instance {
                party,
                circuit: &self.0,
                lanes,
            };

            let inputs =
                Shared::from_bits(parts, 1, schedule.inputs.len() * lanes, |part, _, at| {
                    let (_, arg, index) = schedule.inputs[at / lanes];
                    args.get(arg)
                        .map_or(0, |masks| bits::get(masks.row(part, at % lanes), index))
                });
            let masks: Box<dyn Masks> = match choices.route {
                Route::Majority => Box::new(
                    party
                        .channel
                        .run("masks", Majority::new(instance, binary, &inputs))?,
                ),
                Route::Ot => Box::new(Pairwise::new(instance, choices.sec, &inputs)?),
            };
            let garbling = instance.garble(&*masks, settle()?)?;
            let outputs = masks.outputs();
            let outputs =
                Shared::from_bits(parts, lanes, schedule.outputs.len(), |part, lane, index| {
                    bits::get(&outputs.parts[part], index * lanes + lane)
                });
            let again = args.iter().map(|masks| match *masks {
                BitRows::Secret(masks, _) => Wires::Secret(masks.clone()),
                BitRows::Public(_) => unreachable!("a mask is secret"),
            });
            let mut wires = vec![Wires::State(Box::new(garbling)), Wires::Secret(outputs)];
            wires.extend(again);
            Ok(Wires::Tuple(wires))
        })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        Box::pin(model.garble(&self.0))
    }
}

/// From a circuit's masked and public inputs, and its garbling, to its masked outputs.
pub(super) struct Evaluate(pub Arc<Garbled>);

impl CircuitStep for Evaluate {
    fn needs(&self, _: &Replicated, _: Choices, lanes: usize) -> Needs {
        let Garbled { schedule, garblers } = &*self.0;
        Needs {
            and_depth: schedule.layers.len() - 1,
            memory: 16 * garblers.len() * schedule.slots * lanes,
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        let garbling = context
            .state
            .and_then(|state| state.downcast().ok())
            .expect("a garbling has one reader");
        let instance = Instance {
            party: context.binary.party,
            circuit: &self.0,
            lanes: context.lanes,
        };
        Box::pin(async move {
            instance
                .evaluate(*garbling, &context.args)
                .await
                .map(Wires::Public)
        })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        Box::pin(model.evaluate(&self.0))
    }
}
