//! Any Boolean circuit, on secret inputs, with public outputs.

use std::io::{self, Read};

use quorate_algebra::Curve;
use quorate_circuits::{Circuit, Function, bits, bristol};
use quorate_dsl::{
    ArgumentError, Arguments, Description, Form, Graph, Parameter, Program, Value, Workload,
};

/// The most bytes of text in a circuit.
const MAX_TEXT: usize = 256 << 20;

const FILE: Parameter = Parameter {
    name: "file",
    form: Form::File,
    help: "A circuit in either Bristol format, plain or gzipped",
};
const INPUT: Parameter = Parameter {
    name: "input",
    form: Form::Private,
    help: "Once for each input: an integer in hex whose bit i is the input's wire i",
};

/// `run circuit`.
pub const CIRCUIT: Description = Description {
    name: "circuit",
    about: "Evaluate a Bristol circuit on secret-shared inputs",
    parameters: &[FILE, INPUT],
    workload,
};

/// Secret inputs: the circuit's inputs. Outputs: its outputs, revealed.
pub fn evaluate(name: &str, circuit: &Circuit) -> Graph {
    Program::record(Curve::Ed25519, |program| {
        let mut inputs = program.zeros(0);
        for &width in circuit.input_widths() {
            inputs = inputs.then(&program.input_bits(width).named("input"));
        }
        let outputs = program.span("circuit", || {
            inputs.apply(&Function::fixed(name, circuit.clone()))
        });
        let mut start = 0;
        for width in circuit.output_widths() {
            program
                .output(&program.span("outputs", || outputs.slice(start..start + width).reveal()));
            start += width;
        }
    })
}

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let circuit = read(arguments)?.circuit;
    let (outputs, inputs, incomplete) = match inputs(arguments, &circuit) {
        Ok(inputs) => (circuit.evaluate_each(&inputs), inputs, None),
        Err(error) => (Vec::new(), Vec::new(), Some(error)),
    };
    let widths = circuit.output_widths().to_vec();
    Ok(Workload {
        inputs: Box::new(move |_| {
            inputs
                .iter()
                .map(|input| ("input", input.clone()))
                .collect()
        }),
        same_inputs: true,
        incomplete,
        show: Box::new(move |place, value| bits::to_hex(value, widths[place])),
        ..Workload::new(evaluate("file", &circuit), move |_| outputs.clone())
    })
}

/// The circuit in the file of `arguments`.
pub fn read(arguments: &mut Arguments) -> Result<bristol::Parsed, ArgumentError> {
    fn read_all(file: &mut dyn Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if file.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes)? > MAX_TEXT {
            return Err(io::Error::other(format!(
                "the circuit is larger than the limit of {} MiB",
                MAX_TEXT >> 20
            )));
        }
        Ok(bytes)
    }
    let text = arguments.file(|file| match read_all(file)? {
        gzipped if gzipped.starts_with(&[0x1f, 0x8b]) => {
            read_all(&mut flate2::read::MultiGzDecoder::new(&gzipped[..]))
        }
        plain => Ok(plain),
    })?;
    let Some(text) = text else {
        return Err(arguments.refuse_file("give the circuit's file"));
    };
    bristol::read(&encoding_rs::UTF_8.decode(text).0).map_err(|error| arguments.refuse_file(error))
}

/// The value of each input of `circuit`, packed.
pub fn inputs(arguments: &Arguments, circuit: &Circuit) -> Result<Vec<Vec<u8>>, ArgumentError> {
    let widths = circuit.input_widths();
    let given = arguments.private.len();
    if given != widths.len() {
        return Err(arguments.refuse_file(format!(
            "the circuit has {} inputs, but --input is given {given} times",
            widths.len()
        )));
    }
    arguments
        .private
        .iter()
        .enumerate()
        .map(|(index, hex)| {
            bits::from_hex(hex, widths[index])
                .map_err(|cause| INPUT.refuse(format!("number {}: {cause}", index + 1)))
        })
        .collect()
}
