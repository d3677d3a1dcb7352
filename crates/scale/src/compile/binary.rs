//! Secret bits: calls of circuits through `GC`, and conversions through daBits.

use itertools::Itertools;
use quorate_circuits::arithmetic::widen;
use quorate_circuits::{Builder, Circuit, Function, Wire};
use quorate_dsl::graph::Source;

use super::{Compiler, Value};
use crate::assembly::Class::{Secret, SecretBit, SecretWord, Word};
use crate::assembly::{Register, operands};
use crate::cues::{Cue, Slot};
use crate::{Error, Result};

/// SCALE-MAMBA's statistical security for conversions.
pub const SEC: usize = 40;

/// The numbers that `GC` takes are compiled into the player, but each is only a file's name.
pub const FILES: [(usize, &str); 16] = [
    (105, "sha512"),
    (103, "Keccak_f"),
    (104, "sha256"),
    (100, "aes_128"),
    (101, "aes_192"),
    (102, "aes_256"),
    (120, "FP-add"),
    (121, "FP-mul"),
    (122, "FP-div"),
    (123, "FP-eq"),
    (124, "FP-f2i"),
    (125, "FP-i2f"),
    (126, "FP-sqrt"),
    (127, "FP-lt"),
    (128, "FP-floor"),
    (129, "FP-ceil"),
];

#[derive(Clone, Copy)]
pub enum Bit {
    Constant(bool),
    Secret(Register),
}

impl Bit {
    fn fixed(self) -> Option<bool> {
        if let Self::Constant(value) = self {
            Some(value)
        } else {
            None
        }
    }
}

/// A circuit that `GC` calls: a function with its constant inputs folded, on whole words.
pub struct Call {
    pub number: usize,
    pub file: &'static str,
    pub circuit: Circuit,
    pub name: String,
    constants: Vec<Option<bool>>,
}

/// The bits of the masks that hide scalars on their way to bits.
pub struct Masks {
    bits: Vec<Vec<Bit>>,
    /// The bits wanted of each scalar.
    len: usize,
    /// Whether the masked scalars wrap around the order.
    wrapping: bool,
}

impl Compiler {
    pub fn gather(&mut self, sources: &[Source], args: &[Value]) -> Vec<Bit> {
        sources
            .iter()
            .map(|source| match *source {
                Source::Constant(value) => Bit::Constant(value),
                Source::Bit { arg, index } => match &args[arg] {
                    Value::Bits(bits) => bits[index],
                    &Value::Bytes(slot) => self.public_bit(slot, index),
                    _ => unreachable!("the graph is typed"),
                },
            })
            .collect()
    }

    pub fn dabit(&mut self) -> (Register, Bit) {
        self.needs.dabits += 1;
        let scalar = self.assembly.fresh(Secret);
        let bit = self.assembly.fresh(SecretBit);
        self.assembly.emit("dabit", operands![scalar, bit]);
        (scalar, Bit::Secret(bit))
    }

    pub fn random_bits(&mut self, len: usize) -> Vec<Bit> {
        self.needs.drawn_bits += len;
        let words = (0..len.div_ceil(64))
            .map(|_| self.assembly.define(SecretWord, "randsint", &[]))
            .collect_vec();
        self.unpack(&words, len)
    }

    pub fn reveal_bits(&mut self, bits: &[Bit]) -> Slot {
        let channel = self.channel();
        for word in self.pack(bits) {
            let opened = self.assembly.define(Word, "opensint", operands![word]);
            self.assembly.emit("output_int", operands![opened, channel]);
        }
        self.slot(|slot| Cue::Words {
            slot,
            len: bits.len().div_ceil(8),
        })
    }

    pub fn bits_to_scalar(&mut self, bits: &[Bit]) -> Register {
        self.needs.openings += 1;
        let digits = self.words_to_scalars(bits);
        self.compose(&digits, 64)
    }

    /// A scalar for each 64 of the `bits`.
    pub fn words_to_scalars(&mut self, bits: &[Bit]) -> Vec<Register> {
        self.needs.dabits += bits.len().next_multiple_of(64);
        let words = self.pack(bits).into_iter();
        words
            .map(|word| {
                self.assembly
                    .define(Secret, "convsuregsint", operands![word])
            })
            .collect()
    }

    /// Hides `scalars` that fit in `bound` bits, so that [`Compiler::unmask`] can give `len` low bits of
    /// each. The player's own conversion is not used, since its circuit takes minutes to make.
    pub fn mask(
        &mut self,
        scalars: &[Register],
        len: usize,
        bound: usize,
    ) -> (Vec<Register>, Masks) {
        let order_bits = self.curve.order().bits() as usize;
        let wrapping = bound + SEC + 2 >= order_bits;
        let (low, high) = if wrapping {
            (order_bits + SEC, 0)
        } else {
            (len, bound + SEC - len)
        };
        let mask = |&scalar: &Register| {
            let (mut digits, bits): (Vec<_>, Vec<_>) = (0..low).map(|_| self.dabit()).unzip();
            digits.extend((high > 0).then(|| self.random_integer(high)));
            let mask = self.compose(&digits, 1);
            (
                if wrapping {
                    self.subtract(scalar, mask)
                } else {
                    self.add(scalar, mask)
                },
                bits,
            )
        };
        let (masked, bits) = scalars.iter().map(mask).unzip();
        (
            masked,
            Masks {
                bits,
                len,
                wrapping,
            },
        )
    }

    /// The low bits of each scalar that was masked, one scalar after another.
    pub fn unmask(
        &mut self,
        opened: &[Register],
        &Masks {
            ref bits,
            len,
            wrapping,
        }: &Masks,
    ) -> Result<Vec<Bit>> {
        let order = self.curve.order();
        let public = if wrapping { order.bits() as usize } else { len };
        let slot = self.encode(opened, public.div_ceil(8));
        let mut inputs = Vec::new();
        for (scalar, mask) in bits.iter().enumerate() {
            for bit in 0..public {
                inputs.push(self.public_bit(slot, scalar * public.next_multiple_of(8) + bit));
            }
            inputs.extend(mask);
        }
        let name = format!("unmask {} of {len} bits from {public}", bits.len());
        let function = Function::new(
            &name,
            &[public, bits[0].len()].repeat(bits.len()),
            bits.len() * len,
            move |builder, inputs, goal| {
                inputs
                    .iter()
                    .tuples()
                    .flat_map(|(opened, mask)| {
                        if !wrapping {
                            return builder.subtract(opened, mask, goal.into());
                        }
                        let sum = builder.add(
                            opened,
                            &widen(mask, mask.len() + 1),
                            Wire::ZERO,
                            goal.into(),
                        );
                        widen(&builder.remainder(&sum, &order, goal.into()), len)
                    })
                    .collect()
            },
        );
        self.call(&function, &inputs)
    }

    /// The outputs of `function`. Without an AND it is local, and otherwise one call of `GC`.
    pub fn call(&mut self, function: &Function, inputs: &[Bit]) -> Result<Vec<Bit>> {
        let circuit = function.circuit(self.goal);
        let constants = inputs.iter().map(|bit| bit.fixed()).collect_vec();
        let secrets = inputs
            .iter()
            .copied()
            .filter(|bit| bit.fixed().is_none())
            .collect_vec();
        let index = match self
            .calls
            .iter()
            .position(|call| call.name == function.name() && call.constants == constants)
        {
            Some(index) => index,
            None => {
                let circuit = on_whole_words(circuit, &constants);
                if circuit.and_gates() == 0 {
                    return Ok(self.linear(&circuit, &secrets)[..function.outputs()].into());
                }
                let &(number, file) = FILES.get(self.calls.len()).ok_or_else(|| {
                    Error::input(format!(
                        "SCALE-MAMBA has room for only {} circuits",
                        FILES.len()
                    ))
                })?;
                self.calls.push(Call {
                    number,
                    file,
                    circuit,
                    name: function.name().into(),
                    constants,
                });
                self.calls.len() - 1
            }
        };
        let Call {
            number,
            ref circuit,
            ..
        } = self.calls[index];
        self.needs.and_gates += circuit.and_gates();
        self.needs.and_depth += circuit.and_depth();

        for word in self.pack(&secrets) {
            self.assembly.emit("pushsint", operands![word]);
        }
        self.assembly.emit("gc", operands![number]);
        let mut words = (0..function.outputs().div_ceil(64))
            .map(|_| self.assembly.define(SecretWord, "popsint", &[]))
            .collect_vec();
        words.reverse();
        Ok(self.unpack(&words, function.outputs()))
    }

    fn linear(&mut self, circuit: &Circuit, inputs: &[Bit]) -> Vec<Bit> {
        let mut wires = [&[Bit::Constant(false), Bit::Constant(true)], inputs].concat();
        wires.resize(circuit.first_gate(), Bit::Constant(false));
        for gate in circuit.gates() {
            wires.push(match gate.operands().map(|wire| wires[wire.index()]) {
                [Bit::Constant(a), Bit::Constant(b)] => Bit::Constant(a ^ b),
                pair => {
                    let [a, b] = pair.map(|bit| self.register(bit));
                    Bit::Secret(self.assembly.define(SecretBit, "xorsb", operands![a, b]))
                }
            });
        }
        circuit
            .outputs()
            .iter()
            .map(|wire| wires[wire.index()])
            .collect()
    }

    fn public_bit(&mut self, slot: Slot, index: usize) -> Bit {
        let word = self
            .given
            .get(&(slot, index / 64))
            .copied()
            .unwrap_or_else(|| {
                self.cues.push(Cue::Word {
                    slot,
                    index: index / 64,
                });
                let channel = self.channel();
                let word = self.assembly.define(Word, "input_int", operands![channel]);
                self.assembly
                    .define(SecretWord, "convregsreg", operands![word])
            });
        self.given.insert((slot, index / 64), word);
        self.bit_of(word, index % 64)
    }

    fn register(&mut self, bit: Bit) -> Register {
        match bit {
            Bit::Constant(value) => {
                self.assembly
                    .define(SecretBit, "ldsbit", operands![usize::from(value)])
            }
            Bit::Secret(register) => register,
        }
    }

    fn pack(&mut self, bits: &[Bit]) -> Vec<Register> {
        bits.chunks(64)
            .map(|bits| {
                let mut word = self.assembly.define(SecretWord, "ldsint", operands![0]);
                for (place, &bit) in bits.iter().enumerate() {
                    if bit.fixed() != Some(false) {
                        let bit = self.register(bit);
                        word = self.assembly.define(
                            SecretWord,
                            "sintbit",
                            operands![word, bit, place],
                        );
                    }
                }
                word
            })
            .collect()
    }

    fn unpack(&mut self, words: &[Register], len: usize) -> Vec<Bit> {
        (0..len)
            .map(|index| self.bit_of(words[index / 64], index % 64))
            .collect()
    }

    fn bit_of(&mut self, word: Register, place: usize) -> Bit {
        Bit::Secret(
            self.assembly
                .define(SecretBit, "bitsint", operands![word, place]),
        )
    }
}

/// `circuit` with its `constants` folded, and its input and output padded to whole words. Each output is
/// written by an INV gate of its own, so that the file needs no EQ or EQW.
fn on_whole_words(circuit: &Circuit, constants: &[Option<bool>]) -> Circuit {
    let secrets = constants.len() - constants.iter().flatten().count();
    let mut builder = Builder::new(&[secrets.max(1).next_multiple_of(64)]);
    let mut free = builder.input(0).into_iter();
    let any = builder.input(0)[0];
    let inputs = constants
        .iter()
        .filter_map(|constant| constant.map(Wire::constant).or_else(|| free.next()))
        .collect_vec();
    let outputs = builder.call(circuit, &inputs);

    let negated = builder.not(any);
    let one = builder.xor(any, negated);
    let zero = builder.not(one);
    let own_gate = |wire| {
        let complement = match wire {
            Wire::ZERO => one,
            Wire::ONE => zero,
            _ => builder.not(wire),
        };
        builder.not(complement)
    };
    let outputs = widen(&outputs, outputs.len().next_multiple_of(64))
        .into_iter()
        .map(own_gate)
        .collect();
    builder.finish(&[outputs])
}
