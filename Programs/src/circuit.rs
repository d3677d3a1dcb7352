//! Any Boolean circuit, on secret inputs, with public outputs.

use quorate_algebra::Curve;
use quorate_circuits::{Circuit, Function};
use quorate_dsl::{Graph, Program};

/// Secret inputs: the circuit's inputs. Outputs: its outputs, revealed.
pub fn evaluate(name: &str, circuit: &Circuit) -> Graph {
    Program::record(Curve::Ed25519, |program| {
        let inputs = circuit.input_widths().iter().map(|&width| program.input_bits(width));
        let inputs = inputs.fold(program.zeros(0), |all, input| all.then(&input));
        let outputs = program.span("circuit", || inputs.apply(&Function::fixed(name, circuit.clone())));
        let mut start = 0;
        for width in circuit.output_widths() {
            program.output(&program.span("outputs", || outputs.slice(start..start + width).reveal()));
            start += width;
        }
    })
}
