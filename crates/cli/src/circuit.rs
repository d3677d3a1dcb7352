//! `quorate circuit`, and reading a circuit with its inputs.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use quorate_circuits::lowmc::{LowMc, Method};
use quorate_circuits::{Circuit, aes, bits, bristol, keccak, sha512};
use quorate_custody::{Error, Result};
use quorate_files::{self as files, decode_text};

use crate::engine::GoalName;
use crate::print;

/// The most bytes of text in a circuit.
const MAX_TEXT: usize = 256 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Print a circuit in Bristol Fashion
    Export {
        #[arg(ignore_case = true)]
        name: Name,
        /// What to make small
        #[arg(long, default_value = "size", ignore_case = true)]
        optimize: GoalName,
    },
    /// Count a circuit's gates and depth
    Stats {
        /// A circuit in either Bristol format, plain or gzipped
        file: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Evaluate a circuit in the clear, and print one output a line
    Eval(CircuitArgs),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    /// The compression function: the block, then the chaining value
    Sha512,
    /// The permutation of SHAKE256
    KeccakF,
    /// The cipher: the key, then the block
    Aes128,
    /// The cipher with 128 bits of key and 256 of block, in that order
    Lowmc,
}

#[derive(Args)]
pub struct CircuitArgs {
    /// A circuit in either Bristol format, plain or gzipped
    file: PathBuf,
    /// Once for each input: an integer whose bit i is the input's wire i
    #[arg(long = "input", value_name = "HEX")]
    inputs: Vec<String>,
}

impl CircuitArgs {
    /// The file's text, and its circuit.
    pub fn read(&self) -> Result<(String, Circuit)> {
        read(&self.file).map(|(text, parsed)| (text, parsed.circuit))
    }

    /// The value of each input, packed.
    pub fn inputs(&self, circuit: &Circuit) -> Result<Vec<Vec<u8>>> {
        let widths = circuit.input_widths();
        if self.inputs.len() != widths.len() {
            let cause = format!(
                "the circuit has {} inputs, but --input is given {} times",
                widths.len(),
                self.inputs.len()
            );
            return Err(Error::file(&self.file, cause));
        }
        let input = |(index, hex): (usize, &String)| {
            bits::from_hex(hex, widths[index])
                .map_err(|cause| Error::input(cause).within(format!("--input number {}", index + 1)))
        };
        self.inputs.iter().enumerate().map(input).collect()
    }
}

fn read(path: &Path) -> Result<(String, bristol::Parsed)> {
    let mut bytes = std::mem::take(&mut *files::read(path, MAX_TEXT)?);
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let compressed = std::mem::take(&mut bytes);
        let mut text = flate2::read::MultiGzDecoder::new(&compressed[..]).take(MAX_TEXT as u64 + 1);
        if text.read_to_end(&mut bytes).map_err(|error| Error::file(path, error))? > MAX_TEXT {
            return Err(Error::file(
                path,
                format!("the circuit is larger than the limit of {} MiB", MAX_TEXT >> 20),
            ));
        }
    }
    let text = decode_text(&bytes).into_owned();
    let parsed = bristol::read(&text).map_err(|error| Error::file(path, error))?;
    Ok((text, parsed))
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            &Self::Export { name, optimize } => {
                let function = match name {
                    Name::Sha512 => sha512::compression(),
                    Name::KeccakF => keccak::permutation(),
                    Name::Aes128 => aes::cipher(),
                    Name::Lowmc => LowMc::measured().cipher(Method::FourRussians),
                };
                let mut text = Vec::new();
                bristol::write(function.circuit(optimize.into()), &mut text).map_err(Error::input)?;
                print(text)
            }
            Self::Stats { file, json } => {
                let (_, bristol::Parsed { circuit, gates }) = read(file)?;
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
                print(if *json { format!("{stats}\n") } else { lines.collect() })
            }
            Self::Eval(args) => {
                let (_, circuit) = args.read()?;
                let outputs =
                    circuit.evaluate_each(&args.inputs(&circuit)?).into_iter().zip(circuit.output_widths());
                print(outputs.map(|(value, &width)| bits::to_hex(&value, width) + "\n").collect::<String>())
            }
        }
    }
}
