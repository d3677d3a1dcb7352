//! Conversions between bits, words and scalars.
//!
//! The holders of a component know it, so they can read it as an integer in any ring: for free with an honest
//! majority, and otherwise with a check. An
//! *edaBit* is the sum of the components of a random string: a scalar at once, and bits after an adder.
//! A coalition misses only one component, so **each** is `sec` bits wider than the value that they
//! hide, every carry is kept, and nothing is reduced before it is opened. Such a mask is only
//! statistical, so its opening waits for the checks like an output.
//!
//! A *daBit* is one uniform bit, shared both as a bit and as a scalar. It masks a bit exactly.

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_circuits::arithmetic::{Adder, widen};
use quorate_circuits::{Builder, Function, Wire};
use quorate_dsl::graph::{Kind, Op};

use super::counted::CarrySave;
use super::lower::{Lowering, SCALAR, low_bits};
use super::supply::word_bound;
use super::{Action, Local, Purpose};
use crate::choices::Conversion;

/// A random integer: its low bits, and all of it as a scalar.
pub(super) struct Mask {
    bits: usize,
    scalar: usize,
}

impl Mask {
    pub fn steps(self) -> Vec<usize> {
        vec![self.bits, self.scalar]
    }
}

impl Lowering<'_> {
    pub fn bits_to_scalar(&mut self, bits: usize) -> usize {
        let len = self.steps[bits].kind.count();
        if self.choices.conversion == Conversion::DaBits {
            let (mask, scalars, start) = self.take_dabits(len);
            let masked = self.circuit(
                "xor",
                &[(bits, len), (mask, len)],
                len,
                |builder, inputs, _| builder.xor_words(&inputs[0], &inputs[1]),
            );
            let opened = self.open(masked, true);
            return self.local(Local::Unmask { start, len }, &[opened, scalars], SCALAR);
        }
        let width = len + self.choices.sec + self.carries();
        let mask = self.edabit(len + self.choices.sec, width);
        let masked = self.circuit(
            "add",
            &[(bits, len), (mask.bits, width)],
            width,
            |builder, inputs, adder| builder.add(&inputs[0], &inputs[1], Wire::ZERO, adder),
        );
        let opened = self.open(masked, false);
        let reduced = self.op(Op::Reduce, &[opened], Kind::Public);
        let shared = self.op(Op::Share, &[reduced], SCALAR);
        let scalar = self.op(Op::Sub, &[shared, mask.scalar], SCALAR);
        self.converted.insert(scalar, [reduced, mask.scalar]);
        scalar
    }

    /// The low `len` bits of a scalar that fits in `bound` bits.
    pub fn scalar_to_bits(&mut self, scalar: usize, len: usize, bound: usize) -> usize {
        let order = self.curve.order();
        let order_bits = order.bits() as usize;
        let sec = self.choices.sec;
        if bound + sec + self.carries() + 1 < order_bits {
            // The masked value does not wrap around, so its low bits are those of the two summands.
            let mask = self.mask(bound + sec, len);
            let opened = self.open_bytes(Op::Add, scalar, mask.scalar);
            return self.circuit(
                "subtract",
                &[(opened, len), (mask.bits, len)],
                len,
                |builder, inputs, adder| builder.subtract(&inputs[0], &inputs[1], adder),
            );
        }
        // So wide a mask is close to uniform modulo the order. Its bits are reduced in preprocessing.
        let width = order_bits + sec + self.carries();
        let mask = self.mask(order_bits + sec, width);
        let modulus = order.clone();
        let residue = self.circuit(
            "remainder",
            &[(mask.bits, width)],
            order_bits,
            move |builder, inputs, adder| builder.remainder(&inputs[0], &modulus, adder),
        );
        let opened = self.open_bytes(Op::Sub, scalar, mask.scalar);
        self.circuit(
            "add residues",
            &[(opened, order_bits), (residue, order_bits)],
            len,
            move |builder, inputs, adder| {
                let sum = builder.add(
                    &widen(&inputs[0], order_bits + 1),
                    &inputs[1],
                    Wire::ZERO,
                    adder,
                );
                widen(&builder.remainder(&sum, &order, adder), len)
            },
        )
    }

    /// The same number of low bits of each word, `total` in all.
    pub fn words_to_bits(&mut self, words: usize, total: usize) -> usize {
        let count = self.steps[words].kind.count();
        let len = total / count;
        if self.access.is_additive() {
            let bound = word_bound(&self.steps, words, self.access.parties());
            let convert = |word| {
                let integer = self.op(Op::Pick(word), &[words], SCALAR);
                self.scalar_to_bits(integer, len, bound)
            };
            let each = (0..count).map(convert).collect_vec();
            return self.op(
                Op::Pack(low_bits(&vec![len; count])),
                &each,
                Kind::Bits(total),
            );
        }
        let low = self.local(Local::LowBits, &[words], Kind::Bits(total));
        self.sum_components(low, len, len)
    }

    /// The bits that adding up the components, and one more summand, can carry into.
    fn carries(&self) -> usize {
        self.access.components().ilog2() as usize + 1
    }

    /// A mask that hides `width` bits of uniform randomness or more from any coalition, with `len` low bits.
    fn mask(&mut self, width: usize, len: usize) -> Mask {
        if self.choices.conversion == Conversion::EdaBits {
            return self.edabit(width, len);
        }
        let Mask { bits, scalar } = self.dabit_mask(len);
        Mask {
            bits,
            scalar: self.widened(scalar, len, width),
        }
    }

    /// The integer that `len` daBits spell.
    pub(super) fn dabit_mask(&mut self, len: usize) -> Mask {
        let (bits, scalars, start) = self.take_dabits(len);
        Mask {
            bits,
            scalar: self.local(Local::Unmask { start, len }, &[scalars], SCALAR),
        }
    }

    /// An integer of `len` random bits that are drawn as scalars, widened until it `hides` a value of so many bits.
    pub fn random_integer(&mut self, len: usize, hides: Option<usize>) -> usize {
        let all = self
            .random_bits
            .unwrap_or_else(|| self.push(Action::RandomBits(0), &[], Kind::Scalars(0)));
        self.random_bits = Some(all);
        let start = self.steps[all].kind.count();
        self.steps[all].action = Action::RandomBits(start + len);
        self.steps[all].kind = Kind::Scalars(start + len);
        let low = self.local(Local::Unmask { start, len }, &[all], SCALAR);
        self.widened(low, len, hides.map_or(0, |bits| bits + self.choices.sec))
    }

    /// From a uniform integer of `len` bits to one with `width` bits of randomness or more. The high part is a sum of
    /// components, which costs no message.
    fn widened(&mut self, low: usize, len: usize, width: usize) -> usize {
        if width <= len {
            return low;
        }
        let high = self.random_sum(width - len).scalar;
        let shift = self.op(Op::Constant(BigUint::from(1u8) << len), &[], Kind::Public);
        let shifted = self.op(Op::Dot, &[shift, high], SCALAR);
        self.op(Op::Add, &[low, shifted], SCALAR)
    }

    /// The sum of components of `width` random bits each, with `len` low bits.
    pub(super) fn edabit(&mut self, width: usize, len: usize) -> Mask {
        let Mask { bits, scalar } = self.random_sum(width);
        Mask {
            bits: self.sum_components(bits, width, len),
            scalar,
        }
    }

    /// The same before its bits are added up.
    fn random_sum(&mut self, width: usize) -> Mask {
        let pair = self.local(Local::RandomSum(width), &[], Kind::Tuple);
        Mask {
            bits: self.op(Op::Pick(0), &[pair], Kind::Bits(width)),
            scalar: self.op(Op::Pick(1), &[pair], SCALAR),
        }
    }

    /// Reads each component of `bits` as numbers of `width` bits, and gives `len` low bits of each sum.
    fn sum_components(&mut self, bits: usize, width: usize, len: usize) -> usize {
        let total = self.steps[bits].kind.count();
        let sums = total / width;
        if self.access.is_oversized() {
            let spends_triples = self.choices.shallow && self.is_online(&[bits]);
            let adders =
                CarrySave::new(sums, self.access.components(), [width, len], spends_triples);
            let pairs = self.push(
                Action::Circuit(Box::new(adders)),
                &[bits],
                Kind::Bits(2 * sums * len),
            );
            return self.sum(pairs, sums * len, sums, [len, len]);
        }
        let spaced = total.next_multiple_of(8);
        let all = Kind::Bits(self.access.components() * spaced);
        let components = self.local(Local::Components, &[bits], all);
        self.sum(components, spaced, sums, [width, len])
    }

    /// Cuts `bits` into rows of `row_len`, which each begin with so many `numbers` of `width` bits. Gives `len` low bits
    /// of the sum of each column.
    fn sum(
        &mut self,
        bits: usize,
        row_len: usize,
        numbers: usize,
        [width, len]: [usize; 2],
    ) -> usize {
        let all = self.steps[bits].kind.count();
        self.circuit(
            "sum",
            &[(bits, all)],
            numbers * len,
            move |builder, inputs, adder| {
                let sum = |column: usize| {
                    let rows = inputs[0].chunks(row_len);
                    let terms = rows
                        .map(|row| widen(&row[column * width..][..width], len))
                        .collect_vec();
                    builder.sum(
                        &terms.iter().map(Vec::as_slice).collect_vec(),
                        Wire::ZERO,
                        adder,
                    )
                };
                (0..numbers).flat_map(sum).collect()
            },
        )
    }

    /// The next `len` daBits: their bits, the step with the scalars of all daBits, and where they start in it.
    fn take_dabits(&mut self, len: usize) -> (usize, usize, usize) {
        let pair = self.dabits.unwrap_or_else(|| {
            let pair = self.push(Action::DaBits(0), &[], Kind::Tuple);
            self.op(Op::Pick(0), &[pair], Kind::Bits(0));
            self.op(Op::Pick(1), &[pair], Kind::Scalars(0));
            pair
        });
        self.dabits = Some(pair);
        let start = self.steps[pair + 1].kind.count();
        self.steps[pair].action = Action::DaBits(start + len);
        self.steps[pair + 1].kind = Kind::Bits(start + len);
        self.steps[pair + 2].kind = Kind::Scalars(start + len);
        (
            self.bit_range(pair + 1, start..start + len),
            pair + 2,
            start,
        )
    }

    /// Opens the sum or difference of a scalar and a statistical mask, as bytes.
    fn open_bytes(&mut self, op: Op, scalar: usize, mask: usize) -> usize {
        let masked = self.op(op, &[scalar, mask], SCALAR);
        let opened = self.open(masked, false);
        self.op(
            Op::Encode,
            &[opened],
            Kind::Bytes(Some(self.curve.scalar_bytes())),
        )
    }

    /// Calls a circuit on so many low bits of each of `inputs`.
    fn circuit(
        &mut self,
        name: &str,
        inputs: &[(usize, usize)],
        outputs: usize,
        body: impl Fn(&mut Builder, &[Vec<Wire>], Adder) -> Vec<Wire> + Send + Sync + 'static,
    ) -> usize {
        let (args, widths): (Vec<_>, Vec<_>) = inputs.iter().copied().unzip();
        let function = Function::new(name, &widths, outputs, move |builder, inputs, goal| {
            body(builder, inputs, goal.into())
        });
        let purpose = match (self.is_online(&args), self.waits) {
            (true, _) => Purpose::Conversion,
            (false, true) => Purpose::Mask,
            (false, false) => Purpose::Preprocessing,
        };
        self.evaluator
            .call(self, &function, &low_bits(&widths), &args, purpose)
    }
}
