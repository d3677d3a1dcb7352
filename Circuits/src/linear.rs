//! Matrices over F2, as XOR gates. A row is the columns that it has.

use num_bigint::BigUint;

use crate::{Builder, Wire};

impl Builder {
    /// The product of `rows` and `vector`. All the sums of each `group` of columns are made first, and a row adds
    /// up one from each group: for more than one column, that is the four Russians' method.
    pub(crate) fn multiply(
        &mut self,
        rows: &[BigUint],
        vector: &[Wire],
        group: usize,
    ) -> Vec<Wire> {
        let mut product = vec![Wire::ZERO; rows.len()];
        for (start, wires) in (0..).step_by(group).zip(vector.chunks(group)) {
            let mut sums = vec![Wire::ZERO];
            for &wire in wires {
                (0..sums.len()).for_each(|lower| sums.push(self.xor(sums[lower], wire)));
            }
            for (sum, row) in product.iter_mut().zip(rows) {
                let subset: usize = (0..wires.len())
                    .map(|bit| usize::from(row.bit(start + bit as u64)) << bit)
                    .sum();
                *sum = self.xor(*sum, sums[subset]);
            }
        }
        product
    }
}
