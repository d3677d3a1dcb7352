//! The circuit of the check of integers: one wide integer, plus each of many others times a public coefficient.
//!
//! It takes the coefficients a few bits at a time. Each integer is added into the bucket of its digit, and the buckets are
//! then added up with their weights (Pippenger). So the number of ANDs does not depend on the coefficients.

use std::ops::Range;

use quorate_algebra::Ring;

use crate::sharing::{Part, slices};

/// About the most ANDs, times peers, in one check.
const SLAB: usize = 1 << 21;
/// The most bits in a digit.
const WIDEST_DIGIT: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Sums {
    /// The integers, and the bits of each.
    pub count: usize,
    pub width: usize,
    /// The digits of a coefficient, and the bits of each.
    pub digits: usize,
    pub digit_bits: usize,
    sec: usize,
}

/// The operands of each AND, and the result.
pub(super) struct Traced<R: Ring> {
    pub left: Part<R>,
    pub right: Part<R>,
    pub total: Part<R>,
}

impl Sums {
    /// For coefficients of `sec` bits or more, with the digits that take the fewest ANDs.
    pub fn new(count: usize, width: usize, sec: usize) -> Self {
        let with_digits = |digit_bits| Self {
            count,
            width,
            digits: sec.div_ceil(digit_bits),
            digit_bits,
            sec,
        };
        let all = (1..=WIDEST_DIGIT).map(with_digits);
        all.min_by_key(Self::ands).expect("there are digits")
    }

    /// The ranges of these integers that are checked one after another, among so many `parties`.
    pub fn slabs(&self, parties: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        slices(
            self.count,
            (self.ands() * (parties - 1)).div_ceil(SLAB).min(self.count),
        )
    }

    fn bucket_bits(&self) -> usize {
        self.width + self.count.next_power_of_two().ilog2() as usize
    }

    /// The bytes of the wide integer. It has `sec` bits more than the sum that it hides.
    pub fn pad_bytes(&self) -> usize {
        (self.bucket_bits() + self.digits * self.digit_bits + self.sec).div_ceil(8)
    }

    pub fn total_bits(&self) -> usize {
        8 * self.pad_bytes() + 1
    }

    pub fn ands(&self) -> usize {
        let narrow = self.bucket_bits() - 1;
        let wide = narrow + self.digit_bits;
        let each = self.count * narrow + ((1 << self.digit_bits) - 2) * (narrow + wide) + wide;
        self.digits * each + self.total_bits() - 1
    }

    /// Carries `wires` through the circuit: each integer in whole bytes, and then the wide one. The `coefficients` are one
    /// after another, each from its lowest digit. `and` is given the number and the operands of each AND.
    pub fn trace<R: Ring>(
        &self,
        wires: &[R],
        coefficients: &[u32],
        and: impl Fn(usize, R, R) -> R,
    ) -> Traced<R> {
        let len = self.ands().next_multiple_of(64);
        let mut left = Part::zeros(len);
        let mut right = Part::zeros(len);
        let mut gate = 0;
        let mut add = |sum: &mut [R], term: &[R]| {
            let last = sum.len() - 1;
            let mut carry = R::default();
            for (column, sum) in sum.iter_mut().enumerate() {
                let term = term.get(column).copied().unwrap_or_default();
                let operands = [sum.plus(carry), term.plus(carry)];
                *sum = operands[0].plus(term);
                if column < last {
                    [left[gate], right[gate]] = operands;
                    carry = carry.plus(and(gate, operands[0], operands[1]));
                    gate += 1;
                }
            }
        };

        let (integers, pad) = wires.split_at(wires.len() - 8 * self.pad_bytes());
        let narrow = self.bucket_bits();
        let wide = narrow + self.digit_bits;
        let mut total = Part::zeros(self.total_bits());
        for digit in 0..self.digits {
            let mut buckets = Part::<R>::zeros(narrow << self.digit_bits);
            let rows = integers.chunks(self.width.next_multiple_of(8));
            for (integer, digits) in rows.zip(coefficients.chunks(self.digits)) {
                let bucket = &mut buckets[digits[digit] as usize * narrow..][..narrow];
                add(bucket, &integer[..self.width]);
            }
            // Bucket d is in the last d of the running sums.
            let (lower, running) =
                buckets[narrow..].split_at_mut((narrow << self.digit_bits) - 2 * narrow);
            let mut weighted = Part::zeros(wide);
            weighted[..narrow].copy_from_slice(running);
            for bucket in lower.chunks(narrow).rev() {
                add(running, bucket);
                add(&mut weighted, running);
            }
            add(&mut total[digit * self.digit_bits..][..wide], &weighted);
        }
        add(&mut total, pad);
        assert_eq!(gate, self.ands());
        Traced { left, right, total }
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use quorate_circuits::bits;
    use quorate_testkit::bytes;

    use super::*;

    #[test]
    fn the_total_is_the_combination_even_of_the_largest_numbers_and_the_pad_hides_it() {
        for (count, width, sec, is_largest) in
            itertools::iproduct!([1, 2, 5, 64, 700], [1, 8, 37], [40, 67], [false, true])
        {
            let sums = Sums::new(count, width, sec);
            let fill = |len| {
                if is_largest {
                    vec![u8::MAX; len]
                } else {
                    bytes(count, len)
                }
            };
            let row = width.div_ceil(8);
            let packed = fill(count * row + sums.pad_bytes());
            let wires = Vec::from_iter((0..8 * packed.len()).map(|at| bits::get(&packed, at)));
            let digits = fill(2 * count * sums.digits);
            let digits = digits
                .as_chunks()
                .0
                .iter()
                .map(|&digit| u32::from(u16::from_le_bytes(digit)) % (1 << sums.digit_bits));
            let digits = Vec::from_iter(digits);

            let term = |(integer, digits): (&[u8], &[u32])| {
                let coefficient = digits.iter().rfold(BigUint::ZERO, |sum, &digit| {
                    (sum << sums.digit_bits) + digit
                });
                coefficient * (BigUint::from_bytes_le(integer) % (BigUint::ONE << width))
            };
            let hidden: BigUint = packed
                .chunks(row)
                .zip(digits.chunks(sums.digits))
                .map(term)
                .sum();
            assert!(
                sums.digits * sums.digit_bits >= sec
                    && hidden.bits() as usize + sec <= 8 * sums.pad_bytes()
            );
            let total = sums.trace(&wires, &digits, |_, a, b| a & b).total;
            assert_eq!(
                BigUint::from_bytes_le(&bits::pack(total.iter().copied())),
                hidden + BigUint::from_bytes_le(&packed[count * row..])
            );
        }
    }
}
