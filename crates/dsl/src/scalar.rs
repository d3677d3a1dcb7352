//! Integers modulo the curve's order, public and secret. Only a product of two secrets costs anything.

use std::ops::{Add, Mul, Sub};

use num_bigint::BigUint;

use crate::graph::{Kind, Op};
use crate::program::Handle;
use crate::{Bits, Bytes, Point, Program};

const SECRET: Kind = Kind::Scalars(1);

/// A scalar that every party knows.
#[derive(Clone, Copy)]
pub struct Public<'p>(pub(crate) Handle<'p>);

/// A scalar that nobody knows.
#[derive(Clone, Copy)]
pub struct Scalar<'p>(pub(crate) Handle<'p>);

/// Records the sum of the products of one or more pairs.
fn dot<'p>(pairs: impl Iterator<Item = [Handle<'p>; 2]>, kind: Kind) -> Handle<'p> {
    let args: Vec<_> = pairs.flatten().collect();
    args[0].program.push(Op::Dot, &args, kind)
}

impl<'p> Public<'p> {
    /// The sum of the products of one or more pairs, as one node.
    pub fn dot(terms: impl IntoIterator<Item = (Self, Self)>) -> Self {
        Self(dot(
            terms.into_iter().map(|(a, b)| [a.0, b.0]),
            Kind::Public,
        ))
    }

    /// `self` to a fixed power.
    pub fn pow(self, exponent: impl Into<BigUint>) -> Self {
        Self(self.0.then(Op::Pow(exponent.into()), Kind::Public))
    }

    /// The inverse, or zero for zero.
    pub fn invert(self) -> Self {
        self.pow(self.0.program.curve().order() - 2u8)
    }

    /// The Legendre symbol: 1 for a square, -1 for none, and 0 for zero.
    pub fn symbol(self) -> Self {
        self.pow(self.0.program.curve().order() >> 1)
    }

    /// One bit of the least residue: 0 or 1.
    pub fn bit(self, index: usize) -> Self {
        assert!(
            index < 8 * self.0.program.curve().scalar_bytes(),
            "a scalar has that bit"
        );
        Self(self.0.then(Op::Bit(index), Kind::Public))
    }

    /// The least residue, little-endian.
    pub fn to_bytes(self) -> Bytes<'p> {
        Bytes(self.0.then(
            Op::Encode,
            Kind::Bytes(Some(self.0.program.curve().scalar_bytes())),
        ))
    }

    /// The same value, as a secret.
    pub fn to_scalar(self) -> Scalar<'p> {
        Scalar(self.0.then(Op::Share, SECRET))
    }
}

impl<'p> Scalar<'p> {
    /// The program that the scalar belongs to.
    pub fn program(self) -> &'p Program {
        self.0.program
    }

    /// The sum of the products of one or more pairs, as one node.
    pub fn dot(terms: impl IntoIterator<Item = (Public<'p>, Self)>) -> Self {
        Self(dot(
            terms.into_iter().map(|(weight, value)| [weight.0, value.0]),
            SECRET,
        ))
    }

    /// `self`, `self²` and so on up to the power `most`, in as few layers of products as can be.
    pub fn powers(self, most: usize) -> Vec<Self> {
        let mut powers = vec![self];
        (2..=most)
            .for_each(|power| powers.push(powers[power / 2 - 1] * powers[power.div_ceil(2) - 1]));
        powers
    }

    /// All the bits of the least residue.
    pub fn to_bits(self) -> Bits<'p> {
        let len = self.program().curve().order().bits() as usize;
        self.low_bits(len, len)
    }

    /// The low `len` bits of the least residue, which must fit in `bound` bits. A small bound is cheaper.
    pub fn low_bits(self, len: usize, bound: usize) -> Bits<'p> {
        assert!(
            0 < len && len <= bound,
            "there are some bits, and no more than the bound"
        );
        Bits::of(self.0.then(Op::ToBits { bound }, Kind::Bits(len)))
    }

    /// Opens the scalar to every party, once all that lies under it has been checked.
    pub fn reveal(self) -> Public<'p> {
        Public(self.0.then(Op::Reveal { masked: false }, Kind::Public))
    }

    /// One byte: 1 if the scalar is zero, and 0 if not. What is opened is its product with a fresh uniform scalar,
    /// which tells nothing more.
    pub fn reveal_is_zero(self) -> Bytes<'p> {
        let program = self.program();
        let blinded = (self * program.random_scalar()).reveal().to_bytes();
        program
            .host("is zero", [blinded], |[blinded]| {
                Some([blinded.iter().all(|&byte| byte == 0).into()])
            })
            .explained("the byte 1 if every byte is 0, and otherwise the byte 0")
    }

    /// Opens `self · G`, once all that lies under it has been checked.
    pub fn reveal_times_generator(self) -> Point<'p> {
        let len = self
            .program()
            .curve()
            .point_bytes()
            .expect("the program has a curve, and not a field alone");
        Point(self.0.then(Op::RevealPoint, Kind::Bytes(Some(len))))
    }
}

macro_rules! operators {
    ($($left:ident $trait:ident $method:ident $right:ident = $output:ident |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<'p> $trait<$right<'p>> for $left<'p> {
            type Output = $output<'p>;

            fn $method(self, $b: $right<'p>) -> $output<'p> {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Public Add add Public = Public |a, b| Public(a.0.with(Op::Add, b.0));
    Public Sub sub Public = Public |a, b| Public(a.0.with(Op::Sub, b.0));
    Public Mul mul Public = Public |a, b| Public::dot([(a, b)]);
    Scalar Add add Scalar = Scalar |a, b| Scalar(a.0.with(Op::Add, b.0));
    Scalar Sub sub Scalar = Scalar |a, b| Scalar(a.0.with(Op::Sub, b.0));
    Scalar Mul mul Scalar = Scalar |a, b| Scalar(a.0.with(Op::Mul, b.0));
    Public Add add Scalar = Scalar |a, b| a.to_scalar() + b;
    Public Sub sub Scalar = Scalar |a, b| a.to_scalar() - b;
    Public Mul mul Scalar = Scalar |a, b| Scalar::dot([(a, b)]);
    Scalar Add add Public = Scalar |a, b| a + b.to_scalar();
    Scalar Sub sub Public = Scalar |a, b| a - b.to_scalar();
    Scalar Mul mul Public = Scalar |a, b| Scalar::dot([(b, a)]);
}
