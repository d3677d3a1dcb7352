//! What a cipher over a field needs of its elements, so that one text serves both on shares and in the clear.

use std::ops::{Add, Mul, Sub};

use num_bigint::BigUint;
use quorate_algebra::{Field, scalars};
use quorate_dsl::Scalar;

pub(super) trait Element:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// A constant, in the same place as `self`.
    fn beside(self, constant: &BigUint) -> Self;
    fn scaled(self, constant: &BigUint) -> Self;
    fn power(self, degree: usize) -> Self;
    /// The root of that `degree`, which is the power by `inverse`.
    fn root(self, degree: usize, inverse: &BigUint) -> Self;

    fn shifted(self, constant: &BigUint) -> Self {
        self + self.beside(constant)
    }
}

impl Element for Scalar<'_> {
    fn beside(self, constant: &BigUint) -> Self {
        self.program().constant(constant.clone()).to_scalar()
    }

    fn scaled(self, constant: &BigUint) -> Self {
        self.program().constant(constant.clone()) * self
    }

    fn power(self, degree: usize) -> Self {
        self.masked_power(degree)
    }

    fn root(self, degree: usize, inverse: &BigUint) -> Self {
        let (factor, root) = self.program().factor(degree);
        factor.open_product(&self.into()).pow(inverse.clone()) * root.invert()
    }
}

/// A secret whose powers are plain products, as in the papers' protocols.
#[derive(Clone, Copy)]
pub(super) struct Multiplied<'p>(pub Scalar<'p>);

macro_rules! forward {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Multiplied<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

forward!(Add add, Sub sub, Mul mul);

impl Element for Multiplied<'_> {
    fn beside(self, constant: &BigUint) -> Self {
        Self(self.0.beside(constant))
    }

    fn scaled(self, constant: &BigUint) -> Self {
        Self(self.0.scaled(constant))
    }

    fn power(self, degree: usize) -> Self {
        Self(self.0.powers(degree)[degree - 1])
    }

    fn root(self, degree: usize, inverse: &BigUint) -> Self {
        Self(self.0.root(degree, inverse))
    }
}

/// An element in the clear.
impl Element for scalars::Secp256k1 {
    fn beside(self, constant: &BigUint) -> Self {
        Self::reduce(&constant.to_bytes_le())
    }

    fn scaled(self, constant: &BigUint) -> Self {
        self * self.beside(constant)
    }

    fn power(self, degree: usize) -> Self {
        (1..degree).fold(self, |power, _| power * self)
    }

    fn root(self, _: usize, inverse: &BigUint) -> Self {
        Field::pow(self, inverse)
    }
}

pub(super) fn add<E: Element, const N: usize>(a: [E; N], b: [E; N]) -> [E; N] {
    std::array::from_fn(|place| a[place] + b[place])
}

/// `matrix · vector`.
pub(super) fn multiply<E: Element>(matrix: &[Vec<BigUint>], vector: &[E]) -> Vec<E> {
    let entry = |row: &Vec<BigUint>| {
        vector
            .iter()
            .zip(row)
            .map(|(x, weight)| x.scaled(weight))
            .reduce(Add::add)
    };
    matrix.iter().filter_map(entry).collect()
}

pub(super) fn shift<E: Element, const N: usize>(
    vector: [E; N],
    constants: &[BigUint; N],
) -> [E; N] {
    std::array::from_fn(|place| vector[place].shifted(&constants[place]))
}
