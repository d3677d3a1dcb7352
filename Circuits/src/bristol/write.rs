//! Writes Bristol Fashion, whose inputs are the first wires and whose outputs are the last.

use std::io::{self, Write};

use itertools::Itertools;

use crate::{Circuit, Gate, Wire};

/// Writes `circuit` in Bristol Fashion.
///
/// Only XOR, AND and INV gates appear, unless an output is a constant, an input or a copy of another
/// output, or a gate reads a constant for more than negation. Those take EQ and EQW.
pub fn write(circuit: &Circuit, out: impl Write) -> io::Result<()> {
    let order = (0..circuit.gates().len()).collect_vec();
    write_lines(circuit, &order.chunks(1).collect_vec(), out)
}

/// The same in order of depth, with each layer of ANDs as one MAND gate.
pub fn write_layered(circuit: &Circuit, out: impl Write) -> io::Result<()> {
    let gates = circuit.gates();
    let depths = circuit.depths();
    let place = |&gate: &usize| (depths[circuit.first_gate() + gate], !gates[gate].is_and());
    let order = (0..gates.len()).sorted_by_key(place).collect_vec();
    write_lines(
        circuit,
        &order
            .chunk_by(|a, b| gates[*a].is_and() && place(a) == place(b))
            .collect_vec(),
        out,
    )
}

/// Writes one line for each group of gates.
fn write_lines(circuit: &Circuit, groups: &[&[usize]], mut out: impl Write) -> io::Result<()> {
    let first = circuit.first_gate();
    let gates = circuit.gates();
    let outputs = circuit.outputs();

    // A gate writes the first output that it feeds. The other outputs are copied at the end.
    let mut output_of = vec![None; first + gates.len()];
    let mut copies = Vec::new();
    for (position, wire) in outputs.iter().enumerate() {
        match &mut output_of[wire.index()] {
            slot @ None if wire.index() >= first => *slot = Some(position),
            _ => copies.push((position, *wire)),
        }
    }
    let is_read = |&constant: &Wire| {
        gates
            .iter()
            .any(|&gate| form(gate).0.contains(&Some(constant)))
    };
    let constants = [Wire::ZERO, Wire::ONE]
        .into_iter()
        .filter(is_read)
        .collect_vec();

    let lines = constants.len() + groups.len() + copies.len();
    let wires = first - Wire::FIRST_INPUT + constants.len() + gates.len() + copies.len();
    let first_output = wires - outputs.len();
    let mut numbers = vec![0; output_of.len()];
    let inner = (first..numbers.len()).filter(|&wire| output_of[wire].is_none());
    let order = (Wire::FIRST_INPUT..first)
        .chain(constants.iter().map(|wire| wire.index()))
        .chain(inner);
    for (number, wire) in order.enumerate() {
        numbers[wire] = number;
    }
    for (number, position) in numbers.iter_mut().zip(output_of) {
        *number = position.map_or(*number, |position| first_output + position);
    }

    writeln!(out, "{lines} {wires}")?;
    for widths in [circuit.input_widths(), circuit.output_widths()] {
        writeln!(out, "{}", [widths.len()].iter().chain(widths).join(" "))?;
    }
    writeln!(out)?;
    for constant in constants {
        writeln!(
            out,
            "1 1 {} {} EQ",
            constant.index(),
            numbers[constant.index()]
        )?;
    }
    for group in groups {
        let operand = |side: usize| {
            group
                .iter()
                .filter_map(move |&gate| form(gates[gate]).0[side])
                .map(Wire::index)
        };
        let operands = || operand(0).chain(operand(1));
        let wires = operands().chain(group.iter().map(|gate| first + gate));
        let name = if group.len() > 1 {
            "MAND"
        } else {
            form(gates[group[0]]).1
        };
        writeln!(
            out,
            "{} {} {} {name}",
            operands().count(),
            group.len(),
            wires.map(|wire| numbers[wire]).format(" ")
        )?;
    }
    for (position, wire) in copies {
        let (source, name) = match wire {
            Wire::ZERO | Wire::ONE => (wire.index(), "EQ"),
            _ => (numbers[wire.index()], "EQW"),
        };
        writeln!(out, "1 1 {source} {} {name}", first_output + position)?;
    }
    out.flush()
}

/// The operands and the name that a gate is written with.
fn form(gate: Gate) -> ([Option<Wire>; 2], &'static str) {
    match gate {
        Gate::Xor(wire, Wire::ONE) | Gate::Xor(Wire::ONE, wire) => ([Some(wire), None], "INV"),
        Gate::Xor(a, b) => ([Some(a), Some(b)], "XOR"),
        Gate::And(a, b) => ([Some(a), Some(b)], "AND"),
    }
}
