//! Arithmetic on scalars, and their passage to and from the companion.

use itertools::{Itertools, chain};
use num_bigint::BigUint;

use super::Compiler;
use crate::assembly::Class::{Clear, Secret};
use crate::assembly::{Register, operands};
use crate::cues::{Cue, Slot};

/// An immediate operand is a signed 32-bit number, so constants are built from digits of this size.
const DIGIT_BITS: usize = 30;

impl Compiler {
    pub fn constant(&mut self, value: &BigUint) -> Register {
        let digit = |place: usize| {
            (0..DIGIT_BITS)
                .map(|bit| usize::from(value.bit((place * DIGIT_BITS + bit) as u64)) << bit)
                .sum::<usize>()
        };
        let top = (value.bits() as usize).saturating_sub(1) / DIGIT_BITS;
        let first = self.assembly.define(Clear, "ldi", operands![digit(top)]);
        (0..top).rfold(first, |high, place| {
            let shifted = self
                .assembly
                .define(Clear, "mulci", operands![high, 1 << DIGIT_BITS]);
            self.assembly
                .define(Clear, "addci", operands![shifted, digit(place)])
        })
    }

    /// `a + b`, where `b` is public if `a` is.
    pub fn add(&mut self, a: Register, b: Register) -> Register {
        let name = match (a.class, b.class) {
            (Clear, _) => "addc",
            (_, Clear) => "addm",
            _ => "adds",
        };
        self.assembly.define(a.class, name, operands![a, b])
    }

    /// `a - b`, both public or both secret.
    pub fn subtract(&mut self, a: Register, b: Register) -> Register {
        self.assembly.define(
            a.class,
            if a.class == Clear { "subc" } else { "subs" },
            operands![a, b],
        )
    }

    fn scale(&mut self, weight: Register, value: Register) -> Register {
        self.assembly.define(
            value.class,
            if value.class == Clear { "mulc" } else { "mulm" },
            operands![value, weight],
        )
    }

    /// The sum of the products of one or more public weights with values.
    pub fn dot(&mut self, terms: impl Iterator<Item = (Register, Register)>) -> Register {
        let products = terms
            .map(|(weight, value)| self.scale(weight, value))
            .collect_vec();
        products
            .into_iter()
            .reduce(|sum, product| self.add(sum, product))
            .expect("a sum has a term")
    }

    /// The number with these digits, the first the least significant, in base `2^bits`.
    pub fn compose(&mut self, digits: &[Register], bits: usize) -> Register {
        let base = (bits > 1).then(|| self.constant(&(BigUint::ONE << bits)));
        digits
            .iter()
            .copied()
            .rev()
            .reduce(|high, digit| {
                let shifted = match base {
                    Some(base) => self.scale(base, high),
                    None => self.add(high, high),
                };
                self.add(shifted, digit)
            })
            .expect("a number has a digit")
    }

    pub fn pow(&mut self, base: Register, exponent: &BigUint) -> Register {
        let one = self.constant(&1u8.into());
        (0..exponent.bits()).rfold(one, |power, bit| {
            let square = self.scale(power, power);
            if exponent.bit(bit) {
                self.scale(base, square)
            } else {
                square
            }
        })
    }

    /// Random `a` and `b`, and their product.
    pub fn triple(&mut self) -> [Register; 3] {
        self.needs.triples += 1;
        let triple = [(); 3].map(|()| self.assembly.fresh(Secret));
        self.list("triple", &triple);
        triple
    }

    /// A uniform secret integer of `len` bits.
    pub fn random_integer(&mut self, len: usize) -> Register {
        self.needs.bits += len;
        let bits = (0..len).map(|_| self.assembly.fresh(Secret)).collect_vec();
        self.list("bit", &bits);
        self.compose(&bits, 1)
    }

    /// Opens scalars, all in one round.
    pub fn open(&mut self, secrets: &[Register]) -> Vec<Register> {
        let opened = secrets
            .iter()
            .map(|_| self.assembly.fresh(Clear))
            .collect_vec();
        if !secrets.is_empty() {
            self.list("startopen", secrets);
            self.list("stopopen", &opened);
        }
        opened
    }

    /// From the companion's bytes to a public scalar.
    pub fn reduce(&mut self, slot: Slot) -> Register {
        self.cues.push(Cue::Reduced(slot));
        let digits = self.inputs(self.curve.scalar_bytes() / 4);
        self.compose(&digits, 32)
    }

    /// From public scalars to the companion's bytes, `len` low bytes of each.
    pub fn encode(&mut self, scalars: &[Register], len: usize) -> Slot {
        let channel = self.channel();
        for &scalar in scalars {
            self.assembly
                .emit("output_clear", operands![scalar, channel]);
        }
        self.slot(|slot| Cue::Scalars {
            slot,
            count: scalars.len(),
            len,
        })
    }

    /// `count` weights of `bits` bits, from the companion's bytes.
    pub fn weights(&mut self, slot: Slot, count: usize, bits: usize) -> Vec<Register> {
        self.cues.push(Cue::Weights { slot, bits });
        self.inputs(count)
    }

    fn inputs(&mut self, count: usize) -> Vec<Register> {
        let channel = self.channel();
        (0..count)
            .map(|_| {
                self.assembly
                    .define(Clear, "input_clear", operands![channel])
            })
            .collect()
    }

    /// An instruction whose operands are a count and that many registers.
    fn list(&mut self, name: &str, registers: &[Register]) {
        let operands = chain(
            [registers.len().into()],
            registers.iter().copied().map_into(),
        );
        self.assembly.emit(name, &operands.collect_vec());
    }
}
