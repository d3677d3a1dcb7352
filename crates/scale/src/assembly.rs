//! Straight-line SCALE assembly, cut into tapes.
//!
//! Each register is written once. A player checks its openings when a tape ends, so a cut is how a
//! program asks for that check. Registers do not outlive a tape: those that a later one reads go through memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use crate::{Result, refuse};

/// The kinds of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// A public scalar.
    Clear,
    /// A secret scalar.
    Secret,
    /// A public 64-bit word.
    Word,
    /// A secret 64-bit word.
    SecretWord,
    SecretBit,
}

impl Class {
    fn prefix(self) -> &'static str {
        ["c", "s", "r", "sr", "sb"][self as usize]
    }

    /// The class whose memory holds this one, the ending of its instructions, and its default size.
    fn memory(self) -> (Self, &'static str, usize) {
        match self {
            Self::Clear => (self, "c", 1 << 20),
            Self::Secret => (self, "s", 1 << 20),
            Self::Word => (self, "int", 1 << 22),
            Self::SecretWord | Self::SecretBit => (Self::SecretWord, "sint", 1 << 14),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    pub class: Class,
    id: usize,
}

#[derive(Clone, Copy, derive_more::From)]
pub enum Operand {
    Register(Register),
    Number(usize),
}

/// Operands, from registers and numbers.
macro_rules! operands {
    ($($operand:expr),*) => { &[$($crate::assembly::Operand::from($operand)),*] };
}
pub(crate) use operands;

type Instruction = (String, Vec<Operand>);

/// It has no tape until the first [`Assembly::cut`].
#[derive(Default)]
pub struct Assembly {
    tapes: Vec<Vec<Instruction>>,
    /// The tape that writes each register.
    homes: Vec<usize>,
}

impl Assembly {
    /// A register for the next instruction to write.
    pub fn fresh(&mut self, class: Class) -> Register {
        self.homes.push(self.tapes.len() - 1);
        Register {
            class,
            id: self.homes.len() - 1,
        }
    }

    pub fn emit(&mut self, name: &str, operands: &[Operand]) {
        self.tapes
            .last_mut()
            .expect("there is always a tape")
            .push((name.into(), operands.into()));
    }

    /// An instruction whose first operand is its result.
    pub fn define(&mut self, class: Class, name: &str, operands: &[Operand]) -> Register {
        let result = self.fresh(class);
        self.emit(name, &[&[result.into()], operands].concat());
        result
    }

    /// Ends the tape, unless it is empty, and gives the number of the next.
    pub fn cut(&mut self) -> usize {
        if self.tapes.last().is_none_or(|tape| !tape.is_empty()) {
            self.tapes.push(Vec::new());
        }
        self.tapes.len() - 1
    }

    /// The text of each tape.
    pub fn finish(mut self) -> Result<Vec<String>> {
        self.cut();
        self.tapes.pop();
        // For each tape, the registers that it reads and another writes.
        let mut reads = vec![BTreeSet::new(); self.tapes.len()];
        for (tape, instructions) in self.tapes.iter().enumerate() {
            for &operand in instructions.iter().flat_map(|(_, operands)| operands) {
                if let Operand::Register(register) = operand
                    && self.homes[register.id] != tape
                {
                    reads[tape].insert(register);
                }
            }
        }

        let mut addresses = HashMap::new();
        let mut used = [0; 5];
        for &register in BTreeSet::from_iter(reads.iter().flatten()) {
            let (class, ending, size) = register.class.memory();
            let address = used[class as usize];
            used[class as usize] += 1;
            if address >= size {
                refuse!(
                    "the program keeps more than {size} values of one kind in a player's memory"
                );
            }
            addresses.insert(register, address);
            let mut stored = register;
            let home = self.homes[register.id];
            if register.class == Class::SecretBit {
                stored = self.fresh(class);
                self.tapes[home].push(("setbit".into(), operands![stored, register, 0].into()));
            }
            self.tapes[home].push((format!("stm{ending}"), operands![stored, address].into()));
        }
        for (tape, reads) in reads.iter().enumerate() {
            let mut loads = Vec::new();
            for &register in reads {
                let (class, ending, _) = register.class.memory();
                let loaded = if register.class == class {
                    register
                } else {
                    self.fresh(class)
                };
                loads.push((
                    format!("ldm{ending}"),
                    operands![loaded, addresses[&register]].into(),
                ));
                if loaded != register {
                    loads.push(("bitsint".into(), operands![register, loaded, 0].into()));
                }
            }
            self.tapes[tape].splice(..0, loads);
        }
        Ok(self.tapes.iter().map(|tape| text(tape)).collect())
    }
}

/// A tape's text, with the registers of each class numbered from zero.
fn text(tape: &[Instruction]) -> String {
    let mut text = String::new();
    let mut numbers = HashMap::new();
    let mut counts = [0; 5];
    for (name, operands) in tape {
        text += name;
        for (place, operand) in operands.iter().enumerate() {
            text += if place == 0 { " " } else { ", " };
            let _ = match operand {
                Operand::Number(number) => write!(text, "{number}"),
                Operand::Register(register) => {
                    let count = &mut counts[register.class as usize];
                    let number = numbers
                        .entry(register)
                        .or_insert_with(|| std::mem::replace(count, *count + 1));
                    write!(text, "{}{number}", register.class.prefix())
                }
            };
        }
        text += "\n";
    }
    text
}
