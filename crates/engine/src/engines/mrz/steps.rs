//! Three-party garbling as a way to evaluate circuits: each stage becomes a chain, with one step in preprocessing and
//! one online.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_circuits::{Builder, Function, bits};
use quorate_dsl::graph::{Kind, Op, Source};
use quorate_dsl::{BlockCount, Graph};

use super::chain::Chain;
use super::cost;
use super::garbling::Layout;
use super::protocol::Instance;
use super::roles::{Holders, Roles};
use super::split::{Class, Split};
use crate::channel::Pending;
use crate::choices::Choices;
use crate::engines::layered::Layers;
use crate::engines::stages::{Member, Renamed, new_steps};
use crate::error::{Result, Unusable};
use crate::plan::{
    Action, CircuitStep, Context, Evaluator, Local, Lowering, Needs, Purpose, Size, Sketch, Wires,
    check_garbling,
};
use crate::sharing::Model;

pub(crate) struct ThreeParties;

impl Evaluator for ThreeParties {
    fn admit(&self, graph: &Graph, _: &Replicated, choices: Choices) -> Result<(), Unusable> {
        check_garbling(cost::memory(
            32 * Size::of(graph, choices.goal).ands + 1,
            0,
            1,
        ))
    }

    fn least_time(&self, sketch: &Sketch) -> Duration {
        cost::least_time(sketch)
    }

    fn checks_itself(&self) -> bool {
        true
    }

    fn adds_freely(&self, _: &Replicated) -> bool {
        true
    }

    fn unrolls(&self, body: &Graph, _: BlockCount, _: &Replicated, choices: Choices) -> bool {
        Size::of(body, choices.goal).ands > 0
    }

    /// The components of a conversion's mask are added inside the garbled circuit.
    fn call(
        &self,
        lowering: &mut Lowering,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
        purpose: Purpose,
    ) -> usize {
        match purpose {
            Purpose::Preprocessing => lowering.call_on_shares(function, sources, args),
            _ => lowering.call_in_stage(function, sources, args),
        }
    }

    fn finish(&self, lowering: &mut Lowering, outputs: &mut [usize]) {
        let roles = Roles::of(lowering.access).expect("the structure was admitted");
        let mut splits = HashMap::new();
        lowering.join_stages(outputs, |lowering, members, renamed| {
            let goal = lowering.choices.goal;
            let mut functions = members.iter().filter_map(|member| member.call().0);
            if functions.all(|function| function.circuit(goal).and_gates() == 0) {
                return keep_linear(lowering, members, renamed);
            }
            let stage = Stage {
                lowering,
                chain: Chain::new(roles),
                args: Vec::new(),
                loaded: HashMap::new(),
                splits: &mut splits,
            };
            stage.join(members, renamed);
        });
    }
}

/// A stage without an AND is computed on the shares, with no message.
fn keep_linear(lowering: &mut Lowering, members: &[Member], renamed: &mut Renamed) {
    for member in members {
        let args = new_steps(&member.step.args, renamed);
        let step = match member.call() {
            (Some(function), sources) => {
                let schedule = lowering.schedule(function, lowering.choices.goal, sources, &args);
                Layers::add(lowering, schedule, &args)
            }
            (None, sources) => lowering.op(Op::Pack(sources.into()), &args, member.step.kind),
        };
        lowering.steps[step].online = true;
        renamed[member.id] = Some(step);
    }
}

/// By a function's address and the classes of its inputs. Keeping the function keeps that address from another.
type Splits = HashMap<(usize, Vec<Class>), (Arc<Function>, Arc<Split>)>;

/// A chain that is being built.
struct Stage<'a, 'l> {
    lowering: &'a mut Lowering<'l>,
    chain: Chain,
    /// The steps that it reads.
    args: Vec<usize>,
    /// The register of each bit of each of those that has one.
    loaded: HashMap<(usize, usize), usize>,
    splits: &'a mut Splits,
}

impl Stage<'_, '_> {
    /// Adds the steps that stand for `members`, and for their openings.
    fn join(mut self, members: &[Member], renamed: &mut Renamed) {
        let mut results: HashMap<usize, Vec<usize>> = HashMap::new();
        for member in members {
            let (function, sources) = member.call();
            let register = |source: &Source| match *source {
                Source::Constant(value) => value.into(),
                Source::Bit { arg, index } => match renamed[member.step.args[arg]] {
                    Some(step) => self.load(step, index),
                    None => results[&member.step.args[arg]][index],
                },
            };
            let reads = sources.iter().map(register).collect();
            let writes = match function {
                Some(function) => self.call(function, reads),
                None => reads,
            };
            results.insert(member.id, writes);
        }

        // A result that the program opens comes out as it is, and any other under a fresh mask.
        let needed = members
            .iter()
            .filter(|member| member.is_read || !member.openings.is_empty());
        let mut needed = needed.map(|member| (member, None)).collect_vec();
        let mut values = Vec::new();
        let mut masks = Vec::new();
        for (member, mask) in &mut needed {
            let width = member.step.kind.count();
            *mask = (member.openings.is_empty())
                .then(|| self.lowering.op(Op::Random, &[], Kind::Bits(width)));
            values.extend(&results[&member.id]);
            masks.extend((0..width).map(|index| mask.map_or(0, |mask| self.load(mask, index))));
            self.chain.widths.push(width);
        }
        if values.is_empty() {
            return;
        }
        let mut builder = Builder::new(&[values.len(); 2]);
        let sums = builder.xor_words(&builder.input(0), &builder.input(1));
        let reads = [values, masks].concat();
        let masking = Split::new(&builder.finish(&[sums]), &self.chain.classes(&reads));
        self.chain.call(masking.into(), reads);

        let Self {
            lowering,
            chain,
            mut args,
            ..
        } = self;
        let chain = Arc::new(chain);
        let span = std::mem::replace(&mut lowering.span, "garbling".into());
        args.push(lowering.push(
            Action::Circuit(Box::new(Garble(chain.clone()))),
            &[],
            Kind::Tuple,
        ));
        lowering.span = span;
        let evaluated = lowering.push(
            Action::Circuit(Box::new(Evaluate(chain))),
            &args,
            Kind::Tuple,
        );
        lowering.steps[evaluated].online = true;
        for (place, (member, mask)) in needed.into_iter().enumerate() {
            let width = member.step.kind.count();
            let public = lowering.op(
                Op::Pick(place),
                &[evaluated],
                Kind::Bytes(Some(width.div_ceil(8))),
            );
            for &opening in &member.openings {
                renamed[opening] = Some(public);
            }
            if member.is_read {
                let bits = lowering.bit_range(public, 0..width);
                let unmask = |mask| lowering.local(Local::Xor, &[bits, mask], member.step.kind);
                renamed[member.id] = Some(mask.map_or(bits, unmask));
            }
        }
    }

    /// The register of the bit at `index` of the value of `step`.
    fn load(&mut self, step: usize, index: usize) -> usize {
        *self.loaded.entry((step, index)).or_insert_with(|| {
            let access = self.lowering.access;
            let source = &self.lowering.steps[step];
            let holders = match (&source.action, source.kind) {
                (_, Kind::Bytes(_)) => &[][..],
                // Each row is one component, and the other components of that row are zero.
                (Action::Local(Local::Components), kind) => {
                    let component = index / (kind.count() / access.components());
                    &[self.chain.roles.holders(access, component)]
                }
                _ => &Holders::ALL,
            };
            let arg = self
                .args
                .iter()
                .position(|&arg| arg == step)
                .unwrap_or_else(|| {
                    self.args.push(step);
                    self.args.len() - 1
                });
            self.chain.load(arg, index, holders)
        })
    }

    fn call(&mut self, function: &Arc<Function>, reads: Vec<usize>) -> Vec<usize> {
        let goal = self.lowering.choices.goal;
        let classes = self.chain.classes(&reads);
        if !classes.contains(&Class::Secret) {
            return self.chain.call_in_clear(function, goal, reads).collect();
        }
        let known = self.splits.entry((Arc::as_ptr(function).addr(), classes));
        let (_, split) = known.or_insert_with_key(|(_, classes)| {
            (
                function.clone(),
                Split::new(function.circuit(goal), classes).into(),
            )
        });
        self.chain.call(split.clone(), reads).collect()
    }
}

fn instance<'a>(chain: &'a Chain, context: &Context<'a>) -> Instance<'a> {
    Instance {
        party: context.bits.replicated().party,
        chain,
        lanes: context.lanes,
    }
}

/// The garbling of a chain, which needs no argument.
struct Garble(Arc<Chain>);

impl CircuitStep for Garble {
    fn needs(&self, _: &Replicated, _: Choices, lanes: usize) -> Needs {
        let chain = &self.0;
        let labels = chain.inputs(Holders::Garblers).end + chain.outputs();
        Needs {
            and_gates: chain.ands(),
            memory: cost::memory(Layout::of(chain).len(), labels, lanes) + 16 * chain.labels(),
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        let instance = instance(&self.0, &context);
        Box::pin(async move { Ok(Wires::State(Box::new(instance.prepare().await?))) })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        Box::pin(model.send_garblings(&self.0))
    }
}

/// From the arguments of a chain and its garbling to each of its results, in public.
struct Evaluate(Arc<Chain>);

impl CircuitStep for Evaluate {
    fn needs(&self, _: &Replicated, _: Choices, _: usize) -> Needs {
        Needs {
            and_depth: self.0.depth(),
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        let chain = &*self.0;
        let instance = instance(chain, &context);
        let prepared = context
            .state
            .and_then(|state| state.downcast().ok())
            .expect("a garbling has one reader");
        let verified = context
            .verified
            .expect("this engine makes no product online");
        Box::pin(async move {
            let packed = instance
                .evaluate(*prepared, &context.args, verified)
                .await?;
            let mut start = 0;
            let result = |&width: &usize| {
                start += width;
                let row = |row: &[u8]| {
                    bits::pack((start - width..start).map(|index| bits::get(row, index)))
                };
                Wires::Public(
                    packed
                        .chunks(chain.outputs().div_ceil(8))
                        .map(row)
                        .collect(),
                )
            };
            Ok(Wires::Tuple(chain.widths.iter().map(result).collect()))
        })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        Box::pin(model.evaluate_chain(&self.0))
    }
}
