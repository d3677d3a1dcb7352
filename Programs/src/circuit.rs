//! Any Boolean circuit, on secret inputs. An input may be one party's, and the outputs may go to one party.

use std::io::{self, Read};

use quorate_algebra::{Curve, MAX_PARTIES};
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
    help: "Once for each input: an integer in hex whose bit i is the input's wire i. As PARTY:HEX, only that party is given it",
};
const OUTPUT_TO: Parameter = Parameter {
    name: "output-to",
    form: Form::Number,
    help: "Open the outputs to this party alone",
};
/// No flag. It tells the parties whose each input is, since they are not sent the arguments of [`INPUT`].
const OWNERS: Parameter = Parameter {
    name: "owners",
    ..INPUT
};

/// `run circuit`.
pub const CIRCUIT: Description = Description {
    name: "circuit",
    about: "Evaluate a Bristol circuit on secret-shared inputs",
    parameters: &[FILE, INPUT, OUTPUT_TO],
    workload,
};

/// Secret inputs: the circuit's inputs, of which each with one of the `owners` is that party's. Outputs: its outputs,
/// opened to the `receiver`, or else to everyone.
pub fn evaluate(circuit: &Circuit, owners: &[Option<usize>], receiver: Option<usize>) -> Graph {
    Program::record(Curve::Ed25519, |program| {
        let mut inputs = program.zeros(0);
        for (index, &width) in circuit.input_widths().iter().enumerate() {
            let input = match owners.get(index) {
                Some(&Some(party)) => program.input_bits_from(party, width),
                _ => program.input_bits(width),
            };
            inputs = inputs.then(&input.named("input"));
        }
        let outputs = program.span("circuit", || {
            inputs.apply(&Function::fixed("file", circuit.clone()))
        });
        let mut start = 0;
        for width in circuit.output_widths() {
            let output = outputs.slice(start..start + width);
            program.span("outputs", || match receiver {
                Some(party) => program.output_to(party, &output),
                None => program.output(&output.reveal()),
            });
            start += width;
        }
    })
}

/// The number of a party, as the argument of `parameter` gives it.
fn party(parameter: Parameter, text: &str) -> Result<usize, ArgumentError> {
    let number = text.trim().parse().ok();
    number
        .filter(|party| (1..=MAX_PARTIES).contains(party))
        .ok_or_else(|| parameter.refuse(format!("a party is a number from 1 to {MAX_PARTIES}")))
}

/// The party that alone is given each input, if there is one.
fn owners(arguments: &mut Arguments) -> Result<Vec<Option<usize>>, ArgumentError> {
    if !arguments.private.is_empty() {
        let owner = |input: &String| {
            input
                .split_once(':')
                .map(|(owner, _)| party(INPUT, owner))
                .transpose()
        };
        let owners: Result<Vec<_>, _> = arguments.private.iter().map(owner).collect();
        let numbers = owners?
            .into_iter()
            .map(|owner| format!("{} ", owner.unwrap_or(0)));
        arguments.set(OWNERS.name, numbers.collect::<String>());
    }
    let numbers: String = arguments.get(OWNERS)?.unwrap_or_default();
    Ok(numbers
        .split_whitespace()
        .map(|number| party(OWNERS, number).ok())
        .collect())
}

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let circuit = read(arguments)?.circuit;
    let receiver = arguments
        .get(OUTPUT_TO)?
        .map(|text: String| party(OUTPUT_TO, &text));
    let graph = evaluate(&circuit, &owners(arguments)?, receiver.transpose()?);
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
        ..Workload::new(graph, move |_| outputs.clone())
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
        .map(|(index, input)| {
            let hex = input.split_once(':').map_or(&input[..], |(_, hex)| hex);
            bits::from_hex(hex, widths[index])
                .map_err(|cause| INPUT.refuse(format!("number {}: {cause}", index + 1)))
        })
        .collect()
}
