//! `quorate circuit`.

use clap::{Subcommand, ValueEnum};
use quorate_circuits::lowmc::{LowMc, Method};
use quorate_circuits::{Goal, aes, bits, bristol, keccak, sha512};
use quorate_programs::circuit::{CIRCUIT, inputs, read};
use quorate_runtime::Result;

use crate::flags::engine::choice;
use crate::flags::programs;
use crate::print;

#[derive(Subcommand)]
pub enum Command {
    /// Print a circuit in Bristol Fashion
    Export {
        name: Name,
        /// What to make small
        #[arg(long, default_value = "size", value_parser = choice::<Goal>())]
        optimize: Goal,
    },
    /// Count a circuit's gates and depth
    #[command(args = programs::flags(&CIRCUIT.parameters[..1]))]
    Stats {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Evaluate a circuit in the clear, and print one output a line
    #[command(args = programs::flags(&CIRCUIT.parameters[..2]))]
    Eval,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// The compression function: the block, then the chaining value
    Sha512,
    /// The permutation of SHAKE256, with its bytes in the order of FIPS 202
    KeccakF,
    /// The same with its bytes reversed, as in the public Keccak_f.txt
    KeccakFReversed,
    /// The cipher: the key, then the block
    Aes128,
    /// The cipher with 128 bits of key and 256 of block, in that order
    Lowmc,
}

impl Command {
    pub fn run(self, given: &clap::ArgMatches) -> Result<()> {
        let given = given.subcommand().map_or(given, |(_, own)| own);
        let mut arguments = programs::read(CIRCUIT.parameters, given);
        match self {
            Self::Export { name, optimize } => {
                let function = match name {
                    Name::Sha512 => sha512::compression(),
                    Name::KeccakF => keccak::permutation(),
                    Name::KeccakFReversed => keccak::reversed_permutation(),
                    Name::Aes128 => aes::cipher(),
                    Name::Lowmc => LowMc::measured().cipher(Method::FourRussians),
                };
                let mut text = Vec::new();
                bristol::write(function.circuit(optimize), &mut text)?;
                print(text)
            }
            Self::Stats { json } => {
                let bristol::Parsed { circuit, gates } = read(&mut arguments)?;
                let stats = serde_json::json!({
                    "gates": gates,
                    "and_gates": circuit.and_gates(),
                    "and_depth": circuit.and_depth(),
                    "inputs": circuit.input_widths(),
                    "outputs": circuit.output_widths(),
                });
                let lines = stats
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| format!("{name:<10} {value}\n"));
                print(if json {
                    format!("{stats}\n")
                } else {
                    lines.collect()
                })
            }
            Self::Eval => {
                let circuit = read(&mut arguments)?.circuit;
                let outputs = circuit
                    .evaluate_each(&inputs(&arguments, &circuit)?)
                    .into_iter()
                    .zip(circuit.output_widths());
                print(
                    outputs
                        .map(|(value, &width)| bits::to_hex(&value, width) + "\n")
                        .collect::<String>(),
                )
            }
        }
    }
}
