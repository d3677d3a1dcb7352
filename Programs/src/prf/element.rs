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
pub(super) fn multiply<E: Element>(matrix: &[[BigUint; 2]], vector: [E; 2]) -> [E; 2] {
    std::array::from_fn(|row| vector[0].scaled(&matrix[row][0]) + vector[1].scaled(&matrix[row][1]))
}

pub(super) fn shift<E: Element, const N: usize>(
    vector: [E; N],
    constants: &[BigUint; N],
) -> [E; N] {
    std::array::from_fn(|place| vector[place].shifted(&constants[place]))
}
