//! Many products of one public point with public scalars.

use std::iter::successors;

use crate::{Field, Point, Ring};

/// The multiples `d · 256^i` of a point, for `d` from 1 to 128. A product then takes one addition for each byte.
pub struct Multiples<P>(Vec<Vec<P>>);

impl<P: Point> Multiples<P> {
    /// From so many products on, they repay the making of the table.
    pub const WORTH_IT: usize = 128;

    /// The table of `point`.
    pub fn new(point: P) -> Self {
        let row =
            |base: P| Vec::from_iter(successors(Some(base), |&last| Some(last + base)).take(128));
        let rows = successors(Some(row(point)), |last| Some(row(last[127] + last[127])));
        Self(rows.take(P::Scalar::BYTES + 1).collect())
    }

    /// `scalar` times the point. It does not take constant time.
    pub fn times(&self, scalar: P::Scalar) -> P {
        let mut sum = P::default();
        let mut carry = 0;
        for (row, byte) in self
            .0
            .iter()
            .zip(scalar.to_integer().into_iter().chain([0]))
        {
            let digit = usize::from(byte) + carry;
            carry = usize::from(digit > 128);
            match digit {
                1..=128 => sum = sum + row[digit - 1],
                129..256 => sum = sum - row[255 - digit],
                _ => {}
            }
        }
        sum
    }
}
