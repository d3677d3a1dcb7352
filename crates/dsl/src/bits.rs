//! Secret bits. Moving them about records nothing; computing on them is a call of a circuit.

use std::ops::Range;
use std::sync::Arc;

use quorate_circuits::{Function, bits};

use crate::graph::{Kind, NodeId, Op, Source};
use crate::program::Handle;
use crate::{Bytes, Program, Scalar, Value};

/// A string of bits that nobody knows, though some of them may be fixed or public.
///
/// As a number, the first bit is the least significant. As bytes, bit `i` is bit `i % 8` of byte `i / 8`.
#[derive(Clone)]
pub struct Bits<'p> {
    program: &'p Program,
    bits: Vec<Bit>,
    /// Their name as an output.
    name: &'static str,
}

#[derive(Clone, Copy)]
enum Bit {
    Constant(bool),
    Of(NodeId, usize),
}

impl Program {
    /// The bits of fixed bytes. Circuits fold them away.
    pub fn constant_bits(&self, bytes: &[u8]) -> Bits<'_> {
        Bits::new(
            self,
            (0..8 * bytes.len())
                .map(|index| Bit::Constant(bits::get(bytes, index) == 1))
                .collect(),
        )
    }

    /// `len` zero bits.
    pub fn zeros(&self, len: usize) -> Bits<'_> {
        Bits::new(self, vec![Bit::Constant(false); len])
    }
}

#[expect(clippy::len_without_is_empty)]
impl<'p> Bits<'p> {
    fn new(program: &'p Program, bits: Vec<Bit>) -> Self {
        Self {
            program,
            bits,
            name: "",
        }
    }

    pub(crate) fn of(handle: Handle<'p>) -> Self {
        Self::first_of(handle, handle.kind().count())
    }

    pub(crate) fn first_of(handle: Handle<'p>, len: usize) -> Self {
        Self::new(
            handle.program,
            (0..len).map(|index| Bit::Of(handle.id, index)).collect(),
        )
    }

    /// The program that the bits belong to.
    pub fn program(&self) -> &'p Program {
        self.program
    }

    /// The number of bits.
    pub fn len(&self) -> usize {
        self.bits.len()
    }

    /// The bits in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self::new(self.program, self.bits[range].to_vec())
    }

    /// These bits, and then `more`.
    pub fn then(&self, more: &Self) -> Self {
        assert!(
            std::ptr::eq(self.program, more.program),
            "values belong to one program"
        );
        Self::new(self.program, [&self.bits[..], &more.bits].concat())
    }

    /// The same bits, but with those in `range` fixed to `value`.
    pub fn with(mut self, range: Range<usize>, value: bool) -> Self {
        self.bits[range].fill(Bit::Constant(value));
        self
    }

    /// The bytes in reverse order: from big-endian to little-endian, or back.
    pub fn swap_bytes(&self) -> Self {
        assert!(self.len().is_multiple_of(8), "the bits are whole bytes");
        Self::new(
            self.program,
            self.bits.rchunks(8).flatten().copied().collect(),
        )
    }

    /// The output of `function` on these bits.
    pub fn apply(&self, function: &Arc<Function>) -> Self {
        assert_eq!(
            self.len(),
            function.inputs(),
            "{} takes this many bits",
            function.name()
        );
        Self::of(self.record(
            |sources| Op::Circuit(function.clone(), sources),
            function.outputs(),
        ))
    }

    /// The bitwise XOR with as many `other` bits.
    pub fn xor(&self, other: &Self) -> Self {
        let len = self.len();
        self.then(other).apply(&Function::new(
            "xor",
            &[len, len],
            len,
            |builder, inputs, _| builder.xor_words(&inputs[0], &inputs[1]),
        ))
    }

    /// One bit: whether these bits equal `other`, which is as long.
    pub fn equals(&self, other: &Self) -> Self {
        self.then(other).apply(&Function::new(
            "equals",
            &[self.len(); 2],
            1,
            |builder, inputs, _| {
                let differences = builder.xor_words(&inputs[0], &inputs[1]);
                let matches = builder.not_word(&differences);
                vec![builder.all(&matches)]
            },
        ))
    }

    /// The number that the bits spell, reduced.
    pub fn to_scalar(&self) -> Scalar<'p> {
        Scalar(self.handle().then(Op::ToScalar, Kind::Scalars(1)))
    }

    /// Opens the bits to every party, once all that lies under them has been checked.
    pub fn reveal(&self) -> Bytes<'p> {
        Bytes(self.handle().then(
            Op::Reveal { masked: false },
            Kind::Bytes(Some(self.len().div_ceil(8))),
        ))
    }

    /// Records an operation that reads these bits and gives `len` bits.
    fn record(&self, op: impl FnOnce(Vec<Source>) -> Op, len: usize) -> Handle<'p> {
        assert!(len > 0, "a secret is not empty");
        let mut args: Vec<Handle> = Vec::new();
        let sources = self
            .bits
            .iter()
            .map(|bit| match *bit {
                Bit::Constant(value) => Source::Constant(value),
                Bit::Of(id, index) => {
                    let arg = args
                        .iter()
                        .rposition(|arg| arg.id == id)
                        .unwrap_or_else(|| {
                            args.push(Handle {
                                program: self.program,
                                id,
                            });
                            args.len() - 1
                        });
                    Source::Bit { arg, index }
                }
            })
            .collect();
        self.program.push(op(sources), &args, Kind::Bits(len))
    }
}

impl<'p> Value<'p> for Bits<'p> {
    fn handle(&self) -> Handle<'p> {
        let packed = self.record(Op::Pack, self.len());
        packed.set_name(self.name);
        packed
    }

    fn named(self, name: &'static str) -> Self {
        if let Bit::Of(id, _) = self.bits[0] {
            let node = &mut self.program.graph.borrow_mut().nodes[id];
            if matches!(node.op, Op::Secret { .. } | Op::Input { .. }) && node.name.is_empty() {
                node.name = name;
            }
        }
        Self { name, ..self }
    }
}
