//! A player in the clear: it reads the files that were written, and runs them on whole secrets.
//!
//! It is as strict as the real one about the class of each operand, and forgets its registers between tapes.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use num_bigint::{BigInt, BigUint};
use quorate_algebra::{Curve, Field, Point, with_curve};
use quorate_circuits::{Circuit, bristol};

use crate::Result;
use crate::cues::Stage;
use crate::player::Player;

/// The classes of each instruction's operands, where `i` is a number and `*` stands for a count and a list.
const SIGNATURES: &str = "ldi c i;addci c c i;mulci c c i;shrci c c i;andci c c i;addc c c c;subc c c c;mulc c c c;ldsi s i;adds s s s;addm s s c;\
    subs s s s;mulm s s c;triple * s;bit * s;dabit s sb;startopen * s;stopopen * c;ldint r i;input_clear c r;input_int r r;\
    private_input s r r;private_output s r r;output_clear c r;output_int r r;output_shares i r s;ldsint sr i;ldsbit sb i;randsint sr;xorsb sb sb sb;\
    setbit sr sb i;sintbit sr sr sb i;bitsint sb sr i;convregsreg sr r;convsuregsint s sr;opensint r sr;pushsint sr;popsint sr;\
    gc i;stmc c i;stms s i;stmint r i;stmsint sr i;ldmc c i;ldms s i;ldmint r i;ldmsint sr i;start_clock i;stop_clock i";

#[derive(Default)]
pub struct Interpreter {
    curve: Option<Curve>,
    order: BigUint,
    /// The instructions still to run, with an empty line between tapes.
    lines: VecDeque<String>,
    circuits: HashMap<BigUint, Circuit>,
    registers: HashMap<String, BigUint>,
    memory: HashMap<(String, BigUint), BigUint>,
    stack: Vec<BigUint>,
    typed: VecDeque<i128>,
    draws: usize,
    /// The rounds in which scalars were opened.
    pub openings: usize,
    /// Whether the tape has opened a scalar or called a circuit, which the real player checks only at its end.
    unchecked: bool,
}

impl Interpreter {
    pub fn load(folder: &Path, curve: Curve) -> Self {
        let read = |path: String| std::fs::read_to_string(folder.join(path)).unwrap();
        let schedule = read("Programs/quorate/quorate.sch".into());
        let names: Vec<&str> = schedule.lines().nth(2).unwrap().split(' ').collect();
        let tapes = schedule
            .lines()
            .skip(3)
            .map_while(|line| line.strip_prefix("1 "))
            .map(|tape| names[tape.parse::<usize>().unwrap()]);
        let text: String = tapes
            .map(|name| read(format!("Programs/quorate/{name}.asm")) + "\n")
            .collect();

        let files = crate::compile::FILES
            .into_iter()
            .map(|(number, name)| (number, format!("Circuits/Bristol/{name}.txt")));
        let circuits = files
            .filter(|(_, path)| folder.join(path).exists())
            .map(|(number, path)| (number.into(), bristol::read(&read(path)).unwrap().circuit));
        Self {
            curve: Some(curve),
            order: curve.order(),
            lines: text.lines().map(String::from).collect(),
            circuits: circuits.collect(),
            ..Self::default()
        }
    }

    /// Runs what is left, which must neither read nor print.
    pub fn finish(mut self) {
        while !self.lines.is_empty() {
            assert_eq!(self.step(), None);
        }
        assert!(self.typed.is_empty() && self.stack.is_empty());
    }

    fn random(&mut self, modulus: &BigUint) -> BigUint {
        self.draws += 1;
        BigUint::from_bytes_le(&quorate_testkit::bytes(self.draws, 80)) % modulus
    }

    /// Runs one instruction, and gives what it prints.
    fn step(&mut self) -> Option<Vec<BigInt>> {
        let line = self
            .lines
            .pop_front()
            .expect("the companion waits for output that never comes");
        if line.is_empty() {
            self.registers.clear();
            self.unchecked = false;
            return None;
        }
        let (name, operands) = line.split_once(' ').unwrap();
        let mut operands: Vec<&str> = operands.split(", ").collect();
        let classes = SIGNATURES
            .split(';')
            .find_map(|signature| signature.strip_prefix(&format!("{name} ")))
            .expect(&line);
        let classes: Vec<&str> = match classes.strip_prefix("* ") {
            Some(class) => vec![class; operands.remove(0).parse().unwrap()],
            None => classes.split(' ').collect(),
        };
        let class = |operand: &&str| {
            if operand.parse::<i32>().is_ok() {
                "i".into()
            } else {
                operand.trim_end_matches(char::is_numeric).to_owned()
            }
        };
        assert_eq!(
            operands.iter().map(class).collect::<Vec<_>>(),
            classes,
            "{line}"
        );

        let values: Vec<_> = operands
            .iter()
            .map(|operand| {
                operand
                    .parse()
                    .ok()
                    .or_else(|| self.registers.get(*operand).cloned())
            })
            .collect();
        let arg = |index: usize| {
            values[index]
                .clone()
                .unwrap_or_else(|| panic!("{line} reads an empty register"))
        };
        let q = self.order.clone();
        let two = BigUint::from(2u8);
        let word = BigUint::from(1u8) << 64;
        let place = |index: usize| u64::try_from(arg(index)).unwrap();
        let results = match name {
            "ldi" | "ldsi" | "ldint" | "ldsint" | "ldsbit" | "convregsreg" | "convsuregsint"
            | "opensint" => {
                vec![arg(1)]
            }
            "addci" | "addc" | "adds" | "addm" => vec![(arg(1) + arg(2)) % q],
            "subc" | "subs" => vec![(arg(1) + &q - arg(2)) % q],
            "mulci" | "mulc" | "mulm" => vec![arg(1) * arg(2) % q],
            "shrci" => vec![arg(1) >> place(2)],
            "andci" => vec![arg(1) & arg(2)],
            "xorsb" => vec![arg(1) ^ arg(2)],
            "setbit" => vec![arg(1) << place(2)],
            "sintbit" => vec![arg(1) | arg(2) << place(3)],
            "bitsint" => vec![arg(1).bit(place(2)).into()],
            "triple" => [(self.random(&q), self.random(&q))]
                .into_iter()
                .flat_map(|(a, b)| [a.clone(), b.clone(), a * b % &q])
                .collect(),
            "bit" => operands.iter().map(|_| self.random(&two)).collect(),
            "dabit" => vec![self.random(&two); 2],
            "randsint" => vec![self.random(&word)],
            "popsint" => vec![self.stack.pop().unwrap()],
            "stopopen" => self.stack.split_off(self.stack.len() - operands.len()),
            "input_clear" | "private_input" => {
                vec![
                    u64::try_from(self.typed.pop_front().unwrap())
                        .unwrap()
                        .into(),
                ]
            }
            "input_int" => {
                vec![
                    i64::try_from(self.typed.pop_front().unwrap())
                        .unwrap()
                        .cast_unsigned()
                        .into(),
                ]
            }
            "ldmc" | "ldms" | "ldmint" | "ldmsint" => {
                vec![self.memory[&(name[3..].to_owned(), arg(1))].clone()]
            }
            "output_clear" | "private_output" => {
                return Some(vec![
                    BigInt::from(arg(0))
                        - if arg(0) > &q >> 1 {
                            q.into()
                        } else {
                            BigInt::ZERO
                        },
                ]);
            }
            "output_int" => return Some(vec![place(0).cast_signed().into()]),
            "output_shares" => return Some(vec![BigInt::ZERO, arg(2).into()]),
            _ => {
                self.act(name, (0..operands.len()).map(arg).collect());
                Vec::new()
            }
        };
        self.registers.extend(
            operands
                .iter()
                .map(|operand| operand.to_string())
                .zip(results),
        );
        None
    }

    /// The instructions that write no register.
    fn act(&mut self, name: &str, mut args: Vec<BigUint>) {
        self.unchecked |= name == "gc" || name == "startopen";
        self.openings += usize::from(name == "startopen");
        match name {
            "pushsint" | "startopen" => self.stack.append(&mut args),
            "gc" => {
                let circuit = &self.circuits[&args[0]];
                let words = self
                    .stack
                    .split_off(self.stack.len() - circuit.input_widths()[0] / 64);
                let input: Vec<u8> = words
                    .iter()
                    .flat_map(|word| u64::try_from(word).unwrap().to_le_bytes())
                    .collect();
                self.stack.extend(
                    circuit
                        .evaluate(&input)
                        .chunks(8)
                        .map(BigUint::from_bytes_le),
                );
            }
            "start_clock" | "stop_clock" => {}
            store => {
                _ = self
                    .memory
                    .insert((store[3..].to_owned(), args[1].clone()), args[0].clone())
            }
        }
    }
}

impl Player for Interpreter {
    fn give(&mut self, numbers: &[i128]) {
        self.typed.extend(numbers);
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        Ok(std::iter::repeat_with(|| self.step())
            .flatten()
            .next()
            .unwrap())
    }
}

/// It stands for all the players and their companions at once.
impl Stage for Interpreter {
    fn plays(&self, _: usize) -> bool {
        true
    }

    fn give(&mut self, numbers: &[i128]) -> Result<()> {
        Player::give(self, numbers);
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        Player::take(self)
    }

    fn agree(&mut self, _: blake3::Hash) -> Result<()> {
        assert!(
            !self.unchecked,
            "a checkpoint comes after the player's check"
        );
        Ok(())
    }

    fn open_point(&mut self, shares: &[BigUint]) -> Result<Vec<u8>> {
        Ok(
            with_curve!(self.curve.unwrap(), P => P::generator_times(Field::reduce(&shares[0].to_bytes_le())).encode()).unwrap(),
        )
    }
}
