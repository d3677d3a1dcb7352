//! The paper's Constructions 1 and 2 as they stand, with schoolbook products.

use crate::{CHILDREN, DEPTH, Error, Prf, Variant, digit, module, number, plain};

impl Prf {
    /// [`Prf::evaluate`] the slow way, to compare with. It wipes nothing.
    pub fn evaluate_by_definition(&self, input: &[u8]) -> Result<Vec<u8>, Error> {
        let input = number(input)?;
        let variant = self.variant;
        let child = |node: crate::Node, depth| {
            variant.reformat(&variant.round(&variant.product(&node, digit(input, depth))))
        };
        let leaf = (0..DEPTH).fold(self.root.clone(), child);
        Ok(variant.round(
            &(0..CHILDREN)
                .flat_map(|child| variant.product(&leaf, child))
                .collect::<Vec<_>>(),
        ))
    }
}

impl Variant {
    /// The product of `secret` and the rows of one `child`. An integer is a polynomial modulo `X + 1`.
    pub(crate) fn product(self, secret: &[u16], child: usize) -> Vec<u16> {
        let (matrix, degree) = if self == Self::Lwr {
            (&plain::MATRIX, 1)
        } else {
            (&module::MATRIX, module::DEGREE)
        };
        let row = |row: &[u16]| {
            let mut whole = vec![0u16; 2 * degree];
            for (a, s) in row.chunks(degree).zip(secret.chunks(degree)) {
                for (shift, s) in s.iter().enumerate() {
                    whole[shift..]
                        .iter_mut()
                        .zip(a)
                        .for_each(|(sum, a)| *sum = sum.wrapping_add(a.wrapping_mul(*s)));
                }
            }
            (0..degree).map(move |at| whole[at].wrapping_sub(whole[degree + at]))
        };
        let len = matrix.len() / CHILDREN;
        matrix[child * len..][..len]
            .chunks(secret.len())
            .flat_map(row)
            .collect()
    }

    /// The high bits of each coefficient, one after another.
    pub(crate) fn round(self, coefficients: &[u16]) -> Vec<u8> {
        let bits: Vec<_> = coefficients
            .iter()
            .flat_map(|x| (self.shape().1..16).map(move |bit| (x >> bit) as u8 & 1))
            .collect();
        bits.chunks(8)
            .map(|byte| byte.iter().rev().fold(0, |sum, bit| sum << 1 | bit))
            .collect()
    }
}
