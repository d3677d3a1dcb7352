//! Reads Bristol Fashion and the older Bristol format, gate for gate. Every refusal names its line.
//!
//! It also takes what other compilers add: OR gates, and comments from `#` to the end of a line.

use itertools::Itertools;

use crate::{Builder, Circuit, Gate, Wire};

/// The most wires that a file may declare.
pub const MAX_WIRES: usize = 1 << 24;
/// The most input wires, and the most output wires.
pub const MAX_PORT_WIRES: usize = 1 << 20;

/// Why a file is not a circuit.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// The line at fault, counted from 1.
    pub line: usize,
    /// What is wrong with it.
    pub cause: String,
}

/// A circuit that was read from a file.
#[derive(Debug)]
pub struct Parsed {
    /// The circuit, with no gate folded or dropped.
    pub circuit: Circuit,
    /// The gates as the file counts them: one for a MAND, and one for each EQ and EQW.
    pub gates: usize,
}

/// Reads a circuit in either format.
pub fn read(text: &str) -> Result<Parsed, Error> {
    let numbered = text
        .trim_start_matches('\u{feff}')
        .split_inclusive('\n')
        .flat_map(|line| {
            line.trim_end_matches(['\r', '\n']).split('\r') // A lone CR ends a line too.
        });
    let mut lines = (1..)
        .zip(numbered.map(|line| line.split_once('#').map_or(line, |(code, _)| code)))
        .filter(|(_, text)| !text.trim().is_empty())
        .map(Line::from)
        .peekable();

    let counts = lines
        .next()
        .ok_or_else(|| Line::from((1, "")).fault("the file is empty"))?;
    let [gates, wires] = counts.numbers()?[..] else {
        return Err(counts.fault("the header needs two numbers: gates and wires"));
    };
    if gates.max(wires) > MAX_WIRES {
        return Err(counts.fault(format!("a circuit has at most {MAX_WIRES} gates and wires")));
    }
    let ports = lines
        .next()
        .ok_or_else(|| counts.fault("the file ends before it lists the inputs"))?;
    let (inputs, outputs, mut last) = match lines.next_if(|line| line.numbers().is_ok()) {
        Some(line) => (ports.widths("input")?, line.widths("output")?, line),
        None => match ports.numbers()?[..] {
            [a, b, output] => (
                [a, b].into_iter().filter(|&width| width > 0).collect(),
                vec![output],
                ports,
            ),
            _ => return Err(ports.fault("expected a line of output widths after this one")),
        },
    };
    let input_wires = ports.total(&inputs, "input", wires)?;
    let output_wires = last.total(&outputs, "output", wires)?;
    let outputs_line = last;

    let mut netlist = Netlist {
        builder: Builder::new(&inputs),
        wires: vec![None; wires],
    };
    for wire in 0..input_wires {
        netlist.wires[wire] = Some(Wire((Wire::FIRST_INPUT + wire) as u32));
    }
    for done in 0..gates {
        last = lines.next().ok_or_else(|| {
            last.fault(format!(
                "the file ends here, after {done} of its {gates} gates"
            ))
        })?;
        netlist.gate(last.text).map_err(|cause| last.fault(cause))?;
    }
    if let Some(line) = lines.next() {
        return Err(line.fault(format!("the header promises only {gates} gates")));
    }

    let mut output = (wires - output_wires..wires).map(|number| {
        netlist.wires[number]
            .ok_or_else(|| outputs_line.fault(format!("output wire {number} is never written")))
    });
    let outputs: Vec<_> = outputs
        .iter()
        .map(|&width| output.by_ref().take(width).collect())
        .try_collect()?;
    Ok(Parsed {
        circuit: netlist.builder.finish_verbatim(&outputs),
        gates,
    })
}

#[derive(Clone, Copy, derive_more::From)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    fn fault(self, cause: impl Into<String>) -> Error {
        Error {
            line: self.number,
            cause: cause.into(),
        }
    }

    fn numbers(self) -> Result<Vec<usize>, Error> {
        self.text
            .split_whitespace()
            .map(number)
            .try_collect()
            .map_err(|cause| self.fault(cause))
    }

    /// A count, followed by that many widths.
    fn widths(self, port: &str) -> Result<Vec<usize>, Error> {
        match self.numbers()?.split_first() {
            Some((&count, widths)) if count == widths.len() => Ok(widths.to_vec()),
            _ => Err(self.fault(format!(
                "expected the number of {port}s and then the width of each"
            ))),
        }
    }

    fn total(self, widths: &[usize], port: &str, wires: usize) -> Result<usize, Error> {
        let total = widths.iter().copied().fold(0, usize::saturating_add);
        let cause = if total == 0 || widths.contains(&0) {
            format!("a circuit needs an {port}, and each {port} needs a wire")
        } else if total > wires {
            format!("the {port}s take {total} wires, but the circuit has only {wires}")
        } else if total > MAX_PORT_WIRES {
            format!("a circuit has at most {MAX_PORT_WIRES} {port} wires")
        } else {
            return Ok(total);
        };
        Err(self.fault(cause))
    }
}

fn number(token: &str) -> Result<usize, String> {
    token.parse().map_err(|_| {
        let digits = token.bytes().all(|byte| byte.is_ascii_digit());
        format!(
            "{} is {}",
            quoted(token),
            if digits { "too large" } else { "not a number" }
        )
    })
}

fn quoted(token: &str) -> String {
    format!("{:?}", token.chars().take(24).join(""))
}

/// The gates so far, and the wire that each of the file's wire numbers stands for.
struct Netlist {
    builder: Builder,
    wires: Vec<Option<Wire>>,
}

impl Netlist {
    fn gate(&mut self, text: &str) -> Result<(), String> {
        let mut tokens = text.split_whitespace();
        let name = tokens.next_back().unwrap_or_default();
        if number(name).is_ok() {
            return Err("the gate has no name: the line is cut short".into());
        }
        let numbers: Vec<_> = tokens.map(number).try_collect()?;
        let (reads, writes) = match numbers[..] {
            [reads, writes, ref rest @ ..] if reads.checked_add(writes) == Some(rest.len()) => {
                rest.split_at(reads)
            }
            _ => {
                return Err(
                    "expected the counts of inputs and outputs, that many wires, and a gate".into(),
                );
            }
        };
        let results = match (name.to_ascii_uppercase().as_str(), reads) {
            ("XOR", &[a, b]) => vec![self.builder.push(Gate::Xor(self.read(a)?, self.read(b)?))],
            ("AND", &[a, b]) => vec![self.builder.push(Gate::And(self.read(a)?, self.read(b)?))],
            ("OR", &[a, b]) => {
                let [a, b] = [self.read(a)?, self.read(b)?];
                let [either, both] =
                    [Gate::Xor(a, b), Gate::And(a, b)].map(|gate| self.builder.push(gate));
                vec![self.builder.push(Gate::Xor(either, both))]
            }
            ("INV" | "NOT", &[a]) => vec![self.builder.push(Gate::Xor(self.read(a)?, Wire::ONE))],
            ("EQW", &[a]) => vec![self.read(a)?],
            ("EQ", &[value @ (0 | 1)]) => vec![Wire::constant(value == 1)],
            ("EQ", &[_]) => return Err("EQ takes the constant 0 or 1".into()),
            ("MAND", _) if !reads.is_empty() && reads.len() % 2 == 0 => {
                let (left, right) = reads.split_at(reads.len() / 2);
                let mut products = Vec::new();
                for (&a, &b) in left.iter().zip(right) {
                    products.push(self.builder.push(Gate::And(self.read(a)?, self.read(b)?)));
                }
                products
            }
            (known @ ("XOR" | "AND" | "OR" | "INV" | "NOT" | "EQW" | "EQ" | "MAND"), _) => {
                return Err(format!("{known} does not take {} inputs", reads.len()));
            }
            _ => {
                return Err(format!(
                    "unknown gate {}: expected XOR, AND, OR, INV, MAND, EQ or EQW",
                    quoted(name)
                ));
            }
        };
        if results.len() != writes.len() {
            return Err(format!(
                "this {name} writes {} wires, not {}",
                results.len(),
                writes.len()
            ));
        }
        for (&number, wire) in writes.iter().zip(results) {
            if self.slot(number)?.is_some() {
                return Err(format!("wire {number} is written twice"));
            }
            self.wires[number] = Some(wire);
        }
        Ok(())
    }

    fn slot(&self, number: usize) -> Result<Option<Wire>, String> {
        self.wires.get(number).copied().ok_or_else(|| {
            format!(
                "there is no wire {number}: the header promises {}",
                self.wires.len()
            )
        })
    }

    fn read(&self, number: usize) -> Result<Wire, String> {
        self.slot(number)?
            .ok_or_else(|| format!("wire {number} is read before it is written"))
    }
}
