//! Joins online circuits into as few garbled ones as their order allows, so that their rounds are constant.
//!
//! What depends on public bits alone is split off and computed in the clear. Its results are input wires,
//! whose masks are zero. Secrets enter by an opening under a random mask, in preprocessing if they are at hand.

use std::collections::HashMap;
use std::iter::zip;
use std::sync::Arc;

use itertools::Itertools;
use quorate_circuits::{Builder, Circuit, Gate, Wire};
use quorate_dsl::graph::{Kind, Op, Source};

use super::garbled::{Garbled, garblers};
use super::steps::{Evaluate, Garble};
use crate::engines::layered::Layers;
use crate::plan::{Action, Local, Lowering, Schedule, Step, low_bits};

/// Where the input of a joined circuit comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    EarlySecret,
    LateSecret,
    Public,
}

impl Step {
    fn is_fusable(&self) -> bool {
        self.online
            && matches!(
                self.action,
                Action::Local(Local::Op(Op::Circuit(..) | Op::Pack(_)))
            )
    }

    fn origin(&self) -> Origin {
        match (self.kind, self.online) {
            (Kind::Bytes(_), _) => Origin::Public,
            (_, true) => Origin::LateSecret,
            (_, false) => Origin::EarlySecret,
        }
    }

    fn width(&self) -> usize {
        match self.kind {
            Kind::Bytes(_) => 8 * self.kind.count(),
            kind => kind.count(),
        }
    }
}

impl Lowering<'_> {
    /// Rewrites the steps, and renames `outputs`.
    pub(super) fn fuse(&mut self, outputs: &mut [usize]) {
        let old = std::mem::take(&mut self.steps);
        // A stage ends where a step of another kind reads a circuit.
        let mut stages: Vec<(usize, bool)> = Vec::new();
        for step in &old {
            let after =
                |&arg: &usize| stages[arg].0 + usize::from(stages[arg].1 && !step.is_fusable());
            stages.push((
                step.args.iter().map(after).max().unwrap_or(0),
                step.is_fusable(),
            ));
        }
        let is_needed = |id: usize, step: &Step| {
            outputs.contains(&id)
                || step
                    .readers
                    .iter()
                    .any(|&reader| stages[reader] != stages[id])
        };

        let mut renamed = vec![usize::MAX; old.len()];
        let sorted = old
            .into_iter()
            .enumerate()
            .sorted_by_key(|&(id, _)| stages[id]);
        for ((_, fusable), steps) in &sorted.chunk_by(|&(id, _)| stages[id]) {
            if fusable {
                self.join(&steps.collect_vec(), is_needed, &mut renamed);
                continue;
            }
            for (id, step) in steps {
                self.span = step.span;
                renamed[id] = self.push(
                    step.action,
                    &step.args.iter().map(|&arg| renamed[arg]).collect_vec(),
                    step.kind,
                );
                self.steps[renamed[id]].online = step.online;
            }
        }
        for output in outputs {
            *output = renamed[*output];
        }
    }

    /// Adds one circuit in place of `members`.
    fn join(
        &mut self,
        members: &[(usize, Step)],
        is_needed: impl Fn(usize, &Step) -> bool,
        renamed: &mut [usize],
    ) {
        let read = members
            .iter()
            .flat_map(|(_, step)| &step.args)
            .copied()
            .unique();
        let outside = read
            .filter(|&arg| renamed[arg] != usize::MAX)
            .sorted_by_key(|&arg| self.steps[renamed[arg]].origin())
            .collect_vec();
        let args = outside.iter().map(|&arg| renamed[arg]).collect_vec();

        let mut builder = Builder::new(
            &args
                .iter()
                .map(|&arg| self.steps[arg].width())
                .collect_vec(),
        );
        let mut wires = HashMap::new();
        for (at, arg) in outside.into_iter().enumerate() {
            wires.insert(arg, builder.input(at));
        }
        for (id, step) in members {
            let read = |sources: &[Source]| {
                let wire = |source: &Source| match *source {
                    Source::Constant(value) => Wire::constant(value),
                    Source::Bit { arg, index } => wires[&step.args[arg]][index],
                };
                sources.iter().map(wire).collect_vec()
            };
            let results = match &step.action {
                Action::Local(Local::Op(Op::Circuit(function, sources))) => {
                    builder.call(function.circuit(self.choices.goal), &read(sources))
                }
                Action::Local(Local::Op(Op::Pack(sources))) => read(sources),
                _ => unreachable!("only these are fusable"),
            };
            wires.insert(*id, results);
        }
        let needed = members
            .iter()
            .filter(|(id, step)| is_needed(*id, step))
            .collect_vec();
        if needed.is_empty() {
            return;
        }
        let circuit = builder.finish(&needed.iter().map(|(id, _)| wires[id].clone()).collect_vec());

        self.span = members[0].1.span;
        let results = self.garble(circuit, &args);
        let mut start = 0;
        for (id, step) in needed {
            let range = start..start + step.kind.count();
            start = range.end;
            renamed[*id] = self.bit_range(results, range);
        }
    }

    /// The steps that garble and evaluate `circuit` on `args`, which are in the order of their origins.
    fn garble(&mut self, circuit: Circuit, args: &[usize]) -> usize {
        let widths = circuit.input_widths().to_vec();
        let outputs = circuit.outputs().len();

        let secrets = args.partition_point(|&arg| self.steps[arg].origin() != Origin::Public);
        let early = args.partition_point(|&arg| self.steps[arg].origin() == Origin::EarlySecret);
        let (clear, hidden) = split(&circuit, secrets);
        if hidden.and_gates() == 0 {
            let public = (0..args.len()).map(|arg| arg >= secrets).collect_vec();
            let schedule = Arc::new(Schedule::new(&circuit, &low_bits(&widths), &public));
            let step = Layers::add(self, schedule, args);
            self.steps[step].online = true;
            return step;
        }
        drop(circuit);

        let groups = [0..early, early..secrets]
            .into_iter()
            .filter(|group| !group.is_empty())
            .collect_vec();
        let masked_widths = groups
            .iter()
            .map(|group| widths[group.clone()].iter().sum())
            .collect_vec();
        let masks = masked_widths
            .iter()
            .map(|&width| self.op(Op::Random, &[], Kind::Bits(width)))
            .collect_vec();
        let schedule = Schedule::new(
            &hidden,
            &low_bits(&[&masked_widths, clear.output_widths()].concat()),
            &[false; 3],
        );
        let circuit = Arc::new(Garbled {
            schedule,
            garblers: garblers(self.access, self.choices.route),
        });
        let made = self.push(
            Action::Circuit(Box::new(Garble(circuit.clone()))),
            &masks,
            Kind::Tuple,
        );

        // The masks come back from the garbling, so none hides a secret before its checks have passed.
        let mut inputs = Vec::new();
        for (index, (group, width)) in zip(groups, masked_widths).enumerate() {
            let value = self.op(
                Op::Pack(low_bits(&widths[group.clone()])),
                &args[group],
                Kind::Bits(width),
            );
            let mask = self.op(Op::Pick(2 + index), &[made], Kind::Bits(width));
            let masked = self.local(Local::Xor, &[value, mask], Kind::Bits(width));
            inputs.push(self.open(masked, true));
        }
        let kind = Kind::Bytes(Some(clear.outputs().len().div_ceil(8)));
        inputs.push(self.local(Local::Clear(clear), &args[secrets..], kind));
        inputs.push(self.op(Op::Pick(0), &[made], Kind::Tuple));
        let masked = self.push(
            Action::Circuit(Box::new(Evaluate(circuit))),
            &inputs,
            Kind::Bytes(Some(outputs.div_ceil(8))),
        );
        self.steps[masked].online = true;
        let masked = self.bit_range(masked, 0..outputs);
        let masks = self.op(Op::Pick(1), &[made], Kind::Bits(outputs));
        self.local(Local::Xor, &[masked, masks], Kind::Bits(outputs))
    }
}

/// Splits a circuit whose first `secrets` inputs are secret. The first result takes the other inputs. The
/// second takes the secret ones, and then the outputs of the first.
fn split(circuit: &Circuit, secrets: usize) -> (Circuit, Circuit) {
    let (secret_widths, public_widths) = circuit.input_widths().split_at(secrets);
    let first = circuit.first_gate();
    let secret_bits = secret_widths.iter().sum::<usize>();
    let copy = |builder: &mut Builder, gate: &Gate, wires: &[Wire]| {
        let [a, b] = gate.operands().map(|wire| wires[wire.index()]);
        if gate.is_and() {
            builder.and(a, b)
        } else {
            builder.xor(a, b)
        }
    };

    let mut is_secret = vec![false; first];
    is_secret[Wire::FIRST_INPUT..][..secret_bits].fill(true);
    let mut clear = Builder::new(public_widths);
    let mut wires = vec![Wire::ZERO, Wire::ONE];
    wires.resize(Wire::FIRST_INPUT + secret_bits, Wire::ZERO);
    wires.extend((0..public_widths.len()).flat_map(|input| clear.input(input)));
    let mut crossing = Vec::new();
    for gate in circuit.gates() {
        let operands = gate.operands().map(Wire::index);
        let secret = operands.iter().any(|&wire| is_secret[wire]);
        crossing.extend(
            operands
                .into_iter()
                .filter(|&wire| secret && !is_secret[wire]),
        );
        wires.push(if secret {
            Wire::ZERO
        } else {
            copy(&mut clear, gate, &wires)
        });
        is_secret.push(secret);
    }
    crossing.extend(circuit.outputs().iter().map(|wire| wire.index()));
    let crossing = crossing
        .into_iter()
        .filter(|&wire| wire >= Wire::FIRST_INPUT && !is_secret[wire])
        .sorted_unstable()
        .dedup()
        .collect_vec();
    let clear = clear.finish(&[crossing.iter().map(|&wire| wires[wire]).collect()]);

    let mut hidden = Builder::new(&[secret_bits, crossing.len()]);
    wires[Wire::FIRST_INPUT..][..secret_bits].copy_from_slice(&hidden.input(0));
    for (&wire, input) in zip(&crossing, hidden.input(1)) {
        wires[wire] = input;
    }
    for (wire, gate) in zip(first.., circuit.gates()) {
        if is_secret[wire] {
            wires[wire] = copy(&mut hidden, gate, &wires);
        }
    }
    (
        clear,
        hidden.finish(&[circuit
            .outputs()
            .iter()
            .map(|wire| wires[wire.index()])
            .collect()]),
    )
}
