//! Joins the circuits of a stage into one garbled circuit.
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
use crate::engines::stages::{Member, Renamed};
use crate::plan::{Action, Local, Lowering, Schedule, Step, low_bits};

/// Where the input of a joined circuit comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    EarlySecret,
    LateSecret,
    Public,
}

impl Step {
    fn origin(&self) -> Origin {
        match (self.kind, self.online) {
            (Kind::Bytes(_), _) => Origin::Public,
            (_, true) => Origin::LateSecret,
            (_, false) => Origin::EarlySecret,
        }
    }
}

impl Lowering<'_> {
    /// Adds one circuit in place of `members`.
    pub(super) fn fuse(&mut self, members: &[Member], renamed: &mut Renamed) {
        let read = members.iter().flat_map(|member| &member.step.args).unique();
        let (outside, args): (Vec<_>, Vec<_>) = read
            .filter_map(|&arg| Some((arg, renamed[arg]?)))
            .sorted_by_key(|&(_, new)| self.steps[new].origin())
            .unzip();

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
        for member in members {
            let (function, sources) = member.call();
            let wire = |source: &Source| match *source {
                Source::Constant(value) => Wire::constant(value),
                Source::Bit { arg, index } => wires[&member.step.args[arg]][index],
            };
            let read = sources.iter().map(wire).collect_vec();
            let results = match function {
                Some(function) => builder.call(function.circuit(self.choices.goal), &read),
                None => read,
            };
            wires.insert(member.id, results);
        }
        let needed = members
            .iter()
            .filter(|member| member.is_read || !member.openings.is_empty())
            .collect_vec();
        if needed.is_empty() {
            return;
        }
        let circuit = builder.finish(
            &needed
                .iter()
                .map(|member| wires[&member.id].clone())
                .collect_vec(),
        );

        let results = self.garble(circuit, &args);
        let mut start = 0;
        for member in needed {
            let range = start..start + member.step.kind.count();
            start = range.end;
            renamed[member.id] = Some(self.bit_range(results, range));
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
