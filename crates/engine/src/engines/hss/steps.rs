//! Garbling as a way to evaluate circuits: its two steps, one in preprocessing and one online.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_circuits::{Function, bits};
use quorate_dsl::graph::Source;
use quorate_dsl::{BlockCount, Graph};

use super::garbled::has_half_gates;
use super::majority::Majority;
use super::pairwise::{self, Pairwise};
use super::{Garbled, Instance, cost, garbled};
use crate::channel::Pending;
use crate::choices::{Choices, Route};
use crate::error::{Result, Unusable};
use crate::plan::{
    BUDGET, CircuitStep, Context, Evaluator, Lowering, Needs, Purpose, Size, Sketch, Wires,
    check_garbling,
};
use crate::sharing::{BitRows, Model, Shared};

/// What joining and scheduling a circuit takes for each of its gates.
const PLANNING: usize = 64;

pub(crate) struct Garbler;

impl Evaluator for Garbler {
    /// Refuses a program whose garbling would pass the limit, before its loops are unrolled. On a structure that is only
    /// counted, nothing but the planning takes memory.
    fn admit(&self, graph: &Graph, access: &Replicated, choices: Choices) -> Result<(), Unusable> {
        let unrolled = |body: &Graph, count| self.unrolls(body, count, access, choices);
        let Size { gates, ands, .. } = Size::unrolling(graph, choices.goal, &unrolled);
        check_garbling(need(gates, ands, access, choices))
    }

    fn least_time(&self, sketch: &Sketch) -> Duration {
        cost::least_time(sketch)
    }

    /// Without an honest majority a daBit takes triples, which cost more than an adder.
    fn adds_freely(&self, access: &Replicated) -> bool {
        access.is_additive()
    }

    /// Without an honest majority there is no other engine for a long message. So a loop that would pass the budget is
    /// garbled one block at a time.
    fn unrolls(
        &self,
        body: &Graph,
        count: BlockCount,
        access: &Replicated,
        choices: Choices,
    ) -> bool {
        let Size { gates, ands, .. } = Size::of(body, choices.goal);
        ands > 0
            && (!access.is_additive()
                || need(count.most * gates, count.most * ands, access, choices) <= BUDGET * 3 / 4)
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
            Purpose::Mask | Purpose::Preprocessing if !lowering.access.is_additive() => {
                lowering.call_on_shares(function, sources, args)
            }
            _ => lowering.call_in_stage(function, sources, args),
        }
    }

    fn finish(&self, lowering: &mut Lowering, outputs: &mut [usize]) {
        lowering.join_stages(outputs, Lowering::fuse);
    }
}

/// The bytes that planning and garbling take, for so many `gates` of which so many are `ands`.
fn need(gates: usize, ands: usize, access: &Replicated, choices: Choices) -> usize {
    let garbling = (!access.is_oversized()).then(|| garbled::memory(ands, access, choices));
    PLANNING * gates + garbling.unwrap_or(0)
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
            random_bytes: pairwise::random_bytes(
                self.0.schedule.outputs.len() * lanes,
                choices.sec,
            ),
            memory: garbled::memory(and_gates * lanes, access, choices),
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        Box::pin(async move {
            let Context {
                bits: shared,
                choices,
                lanes,
                args,
                settle,
                ..
            } = context;
            let party = shared.party();
            let parts = shared.parts();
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
            let (garbling, outputs): (Box<dyn Any>, _) = match choices.route {
                Route::Majority => {
                    let binary = shared.replicated();
                    let masks = party
                        .channel
                        .run("masks", Majority::new(instance, binary, &inputs))?;
                    let accepted = settle()?;
                    let salt = binary.party.open(binary.party.random(1), &accepted);
                    let salt = party.channel.run("garbling", salt)?[0];
                    (
                        Box::new(instance.garble(&masks, salt, &accepted)?),
                        masks.outputs(),
                    )
                }
                Route::Ot => {
                    let masks = Pairwise::new(instance, shared, choices.sec, &inputs)?;
                    let outputs = masks.outputs.clone();
                    let accepted = settle()?;
                    if has_half_gates(party.parties()) {
                        let garbling = instance.garble_half_gates(masks, accepted);
                        (Box::new(party.channel.run("garbling", garbling)?), outputs)
                    } else {
                        (
                            Box::new(instance.garble(&masks, masks.salt, &accepted)?),
                            outputs,
                        )
                    }
                }
            };
            let outputs =
                Shared::from_bits(parts, lanes, schedule.outputs.len(), |part, lane, index| {
                    bits::get(&outputs.parts[part], index * lanes + lane)
                });
            let again = args.iter().map(|masks| match *masks {
                BitRows::Secret(masks, _) => Wires::Secret(masks.clone()),
                BitRows::Public(_) => unreachable!("a mask is secret"),
            });
            let mut wires = vec![Wires::State(garbling), Wires::Secret(outputs)];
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
        let garbling = context.state.expect("a garbling has one reader");
        let instance = Instance {
            party: context.bits.party(),
            circuit: &self.0,
            lanes: context.lanes,
        };
        Box::pin(async move {
            let outputs = match garbling.downcast() {
                Ok(garbling) => instance.evaluate_half_gates(*garbling, &context.args).await,
                Err(other) => {
                    let garbling = other.downcast().expect("there are two kinds of garbling");
                    instance.evaluate(*garbling, &context.args).await
                }
            };
            outputs.map(Wires::Public)
        })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        Box::pin(model.evaluate(&self.0))
    }
}
