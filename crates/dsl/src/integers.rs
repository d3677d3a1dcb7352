//! Secrets as integers: inner products with public weights, reduction, truncation and comparison.

use num_bigint::BigUint;
use quorate_circuits::Function;

use crate::graph::{Kind, Op};
use crate::program::Handle;
use crate::{Bits, Bytes, Scalar};

/// A vector of integers modulo 2^32 that nobody knows. Their low bits are integers modulo any smaller
/// power of two.
#[derive(Clone, Copy)]
pub struct Words<'p>(pub(crate) Handle<'p>);

/// A vector of scalars that nobody knows.
#[derive(Clone, Copy)]
pub struct Scalars<'p>(pub(crate) Handle<'p>);

/// Records an [`Op::Inner`], whose result is the `kind` of its number of rows.
fn inner<'p>(
    vector: Handle<'p>,
    weights: Bytes<'p>,
    dimension: usize,
    weight_bits: usize,
    kind: fn(usize) -> Kind,
) -> Handle<'p> {
    assert!((1..=32).contains(&weight_bits), "a weight has 1 to 32 bits");
    let lens = [
        vector.kind().count(),
        weights.len() / weight_bits.div_ceil(8),
    ];
    let rows = lens[0].max(lens[1]) / dimension;
    assert!(
        lens.iter()
            .all(|&len| len == dimension || len == rows * dimension),
        "each has one row or all"
    );
    vector.program.push(
        Op::Inner {
            dimension,
            weight_bits,
        },
        &[weights.0, vector],
        kind(rows),
    )
}

impl<'p> Words<'p> {
    /// The inner products with public `weights`, as [`Op::Inner`] describes them. They cost nothing.
    pub fn inner(self, weights: Bytes<'p>, dimension: usize, weight_bits: usize) -> Self {
        Self(inner(self.0, weights, dimension, weight_bits, Kind::Words))
    }

    /// Each word reduced modulo `2^len`, as bits.
    pub fn low_bits(self, len: usize) -> Vec<Bits<'p>> {
        assert!((1..=32).contains(&len), "a word has 32 bits");
        let count = self.0.kind().count();
        let all = Bits::of(self.0.then(Op::WordBits, Kind::Bits(count * len)));
        (0..count)
            .map(|word| all.slice(word * len..(word + 1) * len))
            .collect()
    }
}

impl<'p> Scalars<'p> {
    /// The inner products with public `weights`, as [`Op::Inner`] describes them. They cost nothing.
    pub fn inner(
        self,
        weights: Bytes<'p>,
        dimension: usize,
        weight_bits: usize,
    ) -> Vec<Scalar<'p>> {
        let rows = inner(self.0, weights, dimension, weight_bits, Kind::Scalars);
        (0..rows.kind().count())
            .map(|row| Scalar(rows.then(Op::Pick(row), Kind::Scalars(1))))
            .collect()
    }
}

/// Each of these takes a `bound`: a number of bits that the least residue is known to fit in.
impl<'p> Scalar<'p> {
    /// `self` modulo `2^len`.
    pub fn reduce(self, len: usize, bound: usize) -> Self {
        self.low_bits(len, bound).to_scalar()
    }

    /// `self` divided by `2^len`, rounded down.
    pub fn truncate(self, len: usize, bound: usize) -> Self {
        (self - self.reduce(len, bound)) * self.program().constant(BigUint::ONE << len).invert()
    }

    /// One bit: whether `self` is less than `other`. The bound is at least two bits short of the order.
    pub fn less_than(self, other: Self, bound: usize) -> Bits<'p> {
        assert!(
            (bound as u64) + 1 < self.program().curve().order().bits(),
            "the difference does not wrap"
        );
        let offset = self.program().constant((BigUint::ONE << bound) - 1u8);
        (other - self + offset)
            .low_bits(bound + 1, bound + 1)
            .slice(bound..bound + 1)
    }
}

impl Bits<'_> {
    /// One bit: whether the number that these bits spell is less than `other`'s.
    pub fn less_than(&self, other: &Self) -> Self {
        self.then(other).apply(&Function::new(
            "less than",
            &[self.len(), other.len()],
            1,
            |builder, inputs, goal| vec![builder.less_than(&inputs[0], &inputs[1], goal.into())],
        ))
    }
}
