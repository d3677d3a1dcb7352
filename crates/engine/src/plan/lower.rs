//! Turns the nodes of a graph into the engine's steps, and drops those that no output depends on.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use quorate_algebra::{Curve, Replicated};
use quorate_circuits::{Function, Goal};
use quorate_dsl::Graph;
use quorate_dsl::graph::{EDABIT_CARRIES, Kind, Node, Op, Source, Span};

use super::{
    Action, Domain, Evaluator, Local, Loop, Opening, Plan, Purpose, Release, Schedule, SecretInput,
    Step,
};
use crate::choices::Choices;

pub(super) const SCALAR: Kind = Kind::Scalars(1);

pub(crate) struct Lowering<'a> {
    pub evaluator: &'a dyn Evaluator,
    pub curve: Curve,
    pub access: &'a Replicated,
    pub choices: Choices,
    pub steps: Vec<Step>,
    /// The one step that makes all the daBits, so that they share a check.
    pub dabits: Option<usize>,
    /// The one step that makes all the random bits that are scalars.
    pub random_bits: Option<usize>,
    drawn_bits: usize,
    pub span: Span,
    /// Whether the node that is being lowered waits for the request.
    pub(super) waits: bool,
    masked: HashMap<usize, [usize; 2]>,
    /// For a scalar that was converted from bits under an edaBit: the sum that was opened, and the mask.
    pub(super) converted: HashMap<usize, [usize; 2]>,
    schedules: Vec<Call>,
}

/// A schedule, and what it depends on.
struct Call {
    schedule: Arc<Schedule>,
    function: Arc<Function>,
    sources: Vec<Source>,
    public_args: Vec<bool>,
}

/// The steps of `graph`. The plan's chunks are still to be sized.
pub(crate) fn lower(
    graph: &Graph,
    access: &Replicated,
    evaluator: &dyn Evaluator,
    choices: Choices,
) -> Plan {
    let mut lowering = Lowering {
        evaluator,
        curve: graph.curve,
        access,
        choices,
        steps: Vec::new(),
        dabits: None,
        random_bits: None,
        drawn_bits: 0,
        span: Span::default(),
        waits: false,
        masked: HashMap::new(),
        converted: HashMap::new(),
        schedules: Vec::new(),
    };
    let mut outputs = lowering.graph(&graph.in_form(choices.goal), None);
    evaluator.finish(&mut lowering, &mut outputs);
    Plan {
        curve: graph.curve,
        access: access.clone(),
        engine: 0,
        choices,
        steps: lowering.steps,
        outputs,
        receivers: graph
            .output_nodes()
            .map(|node| match node.op {
                Op::OutputTo(party) => Some(party),
                _ => None,
            })
            .collect(),
        secrets: graph
            .secret_inputs()
            .map(|(node, early)| SecretInput {
                kind: node.kind,
                early,
                owner: node.op.party(),
            })
            .collect(),
        fields: graph.fields,
        drawn_bits: lowering.drawn_bits,
        lanes: 1,
        memory: 0,
        buckets: None,
        threads: 1,
        fingerprint: [0; 32],
    }
}

/// So many low bits of each argument in turn.
pub(crate) fn low_bits(widths: &[usize]) -> Vec<Source> {
    widths
        .iter()
        .enumerate()
        .flat_map(|(arg, &width)| sources(arg, 0..width))
        .collect()
}

fn sources(arg: usize, range: Range<usize>) -> impl Iterator<Item = Source> {
    range.map(move |index| Source::Bit { arg, index })
}

impl Lowering<'_> {
    /// The steps of the outputs of `graph`. The body of a loop that is unrolled has a `block` and a state.
    fn graph(&mut self, graph: &Graph, turn: Option<(usize, &[usize])>) -> Vec<usize> {
        let readers = graph.readers();
        let mut steps_of = vec![Vec::new(); graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            if readers[id] == 0 {
                continue;
            }
            let args = node.args.iter().map(|&arg| steps_of[arg][0]).collect_vec();
            self.span = node.span;
            self.waits = self.is_online(&args);
            steps_of[id] = match (&node.op, turn) {
                (Op::Field(_), Some((block, _))) => vec![block],
                (&Op::Secret { index, .. }, Some((_, state))) => vec![state[index]],
                (Op::OutputTo(_), _) => args,
                (Op::DaBit, _) => self.dabit_mask(1).steps(),
                (&Op::EdaBit(len), _) => self.edabit(len, len + EDABIT_CARRIES).steps(),
                (&Op::Pick(index), _) if self.has_separate_steps(&graph.nodes[node.args[0]].op) => {
                    vec![steps_of[node.args[0]][index]]
                }
                (
                    &Op::Repeat {
                        ref body,
                        block_len: len,
                        count,
                    },
                    _,
                ) if self.is_unrolled(&node.op) => {
                    let kind = Kind::Bytes(Some(len));
                    (0..count.most).fold(args[1..].to_vec(), |state, index| {
                        let block = self.local(Local::Block { index, len }, &args[..1], kind);
                        self.graph(body, Some((block, &state)))
                    })
                }
                _ => vec![self.node(node, &args)],
            };
        }
        graph
            .outputs
            .iter()
            .map(|&output| steps_of[output][0])
            .collect()
    }

    /// Whether each result of `op` is a step of its own, and not a part of one step's tuple.
    fn has_separate_steps(&self, op: &Op) -> bool {
        matches!(op, Op::DaBit | Op::EdaBit(_)) || self.is_unrolled(op)
    }

    fn is_unrolled(&self, op: &Op) -> bool {
        matches!(op, Op::Repeat { body, count, .. }
            if !count.is_sparse() && self.evaluator.unrolls(body, *count, self.access, self.choices))
    }

    fn node(&mut self, node: &Node, args: &[usize]) -> usize {
        let step = match &node.op {
            Op::Mul if self.is_online(args) => self.beaver(args[0], args[1]),
            Op::Mul => self.push(Action::Multiply, args, SCALAR),
            Op::Circuit(function, sources) => {
                self.evaluator
                    .call(self, function, sources, args, Purpose::Program)
            }
            Op::Random if let Kind::Bits(len) = node.kind => {
                self.drawn_bits += len;
                self.op(Op::Random, &[], node.kind)
            }
            &Op::RandomInteger { bits, hides } => self.random_integer(bits, hides),
            Op::ToScalar => self.bits_to_scalar(args[0]),
            &Op::ToBits { bound } => self.scalar_to_bits(args[0], node.kind.count(), bound),
            Op::WordBits => self.words_to_bits(args[0], node.kind.count()),
            &Op::Reveal { masked } => {
                self.waits |= !masked;
                self.open(args[0], masked)
            }
            Op::RevealPoint => self.reveal_point(args[0], node.kind),
            &Op::Repeat {
                ref body,
                block_len,
                count,
            } => {
                let repeat = Loop {
                    body: lower(body, self.access, self.evaluator, self.choices),
                    block_len,
                    count,
                };
                self.push(Action::Repeat(repeat.into()), args, node.kind)
            }
            &Op::Input { index, .. } => self.op(
                Op::Secret {
                    index,
                    early: false,
                },
                &[],
                node.kind,
            ),
            local => self.op(local.clone(), args, node.kind),
        };
        // What a program reveals waits for an agreed request, even if it does not depend on one.
        self.steps[step].online |= matches!(
            node.op,
            Op::Field(_)
                | Op::Secret { early: false, .. }
                | Op::Input { .. }
                | Op::Reveal { masked: false }
                | Op::RevealPoint
                | Op::Repeat { .. }
        );
        step
    }

    /// An online product spends one from preprocessing, and so leaves nothing to verify.
    fn beaver(&mut self, x: usize, y: usize) -> usize {
        let [[a, x_minus_a], [b, y_minus_b]] = [x, y].map(|factor| self.mask_once(factor));
        let product = self.push(Action::Multiply, &[a, b], SCALAR);
        let rest = self.op(Op::Dot, &[x_minus_a, y, y_minus_b, a], SCALAR);
        self.op(Op::Add, &[product, rest], SCALAR)
    }

    /// A fresh mask, and the opened difference. Every product of `factor` uses the same two, so a square opens one value.
    fn mask_once(&mut self, factor: usize) -> [usize; 2] {
        if !self.masked.contains_key(&factor) {
            let mask = self.op(Op::Random, &[], SCALAR);
            let difference = self.op(Op::Sub, &[factor, mask], SCALAR);
            let opened = self.open(difference, true);
            self.masked.insert(factor, [mask, opened]);
        }
        self.masked[&factor]
    }

    /// Whether any of `steps` waits for the request.
    pub fn is_online(&self, steps: &[usize]) -> bool {
        steps.iter().any(|&step| self.steps[step].online)
    }

    pub fn push(&mut self, action: Action, args: &[usize], kind: Kind) -> usize {
        let id = self.steps.len();
        for &arg in args {
            self.steps[arg].readers.push(id);
        }
        let online = self.is_online(args);
        self.steps.push(Step {
            action,
            args: args.to_vec(),
            kind,
            span: self.span,
            online,
            readers: Vec::new(),
        });
        id
    }

    pub fn local(&mut self, local: Local, args: &[usize], kind: Kind) -> usize {
        self.push(Action::Local(local), args, kind)
    }

    pub fn op(&mut self, op: Op, args: &[usize], kind: Kind) -> usize {
        self.local(Local::Op(op), args, kind)
    }

    /// The bits in `range` of the value of `step`.
    pub fn bit_range(&mut self, step: usize, range: Range<usize>) -> usize {
        let kind = Kind::Bits(range.len());
        self.op(Op::Pack(sources(0, range).collect()), &[step], kind)
    }

    /// Opens bits or a scalar.
    pub fn open(&mut self, value: usize, masked: bool) -> usize {
        let (domain, kind) = match self.steps[value].kind {
            Kind::Bits(len) => (Domain::Bits, Kind::Bytes(Some(len.div_ceil(8)))),
            _ => (Domain::Scalars, Kind::Public),
        };
        let release = if masked {
            Release::Masked
        } else {
            self.release(self.waits || self.is_online(&[value]))
        };
        self.push(Action::Open(Opening { domain, release }), &[value], kind)
    }

    /// What an opening without a uniform mask waits for, in the `online` phase or before it.
    fn release(&self, online: bool) -> Release {
        if online && self.evaluator.checks_itself() {
            Release::Agreed
        } else {
            Release::Reported
        }
    }

    /// The point of a scalar that was converted from bits is that of the opened sum, less that of the mask. The mask's
    /// point is computed in preprocessing, and opened beside the first online messages.
    ///
    /// It must not be opened before the request is agreed. A response less the opened sum is a Schnorr response under
    /// that point, so a choice among old messages for many points that are open in advance forges a signature.
    fn reveal_point(&mut self, scalar: usize, kind: Kind) -> usize {
        let (hidden, release, sum) = match self.converted.get(&scalar) {
            Some(&[sum, mask]) => (mask, Release::Agreed, Some(sum)),
            None => (scalar, self.release(true), None),
        };
        let lifted = self.local(Local::Lift, &[hidden], Kind::Tuple);
        let opening = Opening {
            domain: Domain::Points,
            release,
        };
        let opened = self.push(Action::Open(opening), &[lifted], Kind::Tuple);
        self.steps[opened].online = true;
        let args = itertools::chain([opened], sum).collect_vec();
        self.local(Local::EncodePoint, &args, kind)
    }

    /// The layers of a call of `function`. Calls that are alike share them.
    pub fn schedule(
        &mut self,
        function: &Arc<Function>,
        goal: Goal,
        sources: &[Source],
        args: &[usize],
    ) -> Arc<Schedule> {
        let public_args = args
            .iter()
            .map(|&arg| matches!(self.steps[arg].kind, Kind::Bytes(_)))
            .collect_vec();
        for call in &self.schedules {
            if Arc::ptr_eq(&call.function, function)
                && call.sources == sources
                && call.public_args == public_args
            {
                return call.schedule.clone();
            }
        }
        let schedule = Arc::new(Schedule::new(function.circuit(goal), sources, &public_args));
        self.schedules.push(Call {
            schedule: schedule.clone(),
            function: function.clone(),
            sources: sources.to_vec(),
            public_args,
        });
        schedule
    }
}
