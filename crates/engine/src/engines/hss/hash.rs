//! Hashes of labels, from AES as an ideal cipher. They stay pseudorandom on inputs that differ
//! by a secret offset.
//!
//! The key is a public coin plus a counter, and each gate has its own. Under one key for many gates, a guess at an
//! offset would be tried against all of them at once (Guo, Katz, Wang, Weng and Yu, *Better Concrete Security for
//! Half-Gates Garbling*).

use quorate_algebra::Ring;
use quorate_simd::{Block, Level, Rekeyed};

use crate::sharing::Part;

/// So many gates are hashed at a time, and stay in the cache.
pub(super) const WINDOW: usize = 64;

/// The pads of garbled rows: `π(k) + k` for `k = 2a + 4b + tweak` in GF(2^128), where `a` and `b` are
/// labels (Bellare, Hoang, Keelveedhi and Rogaway, *Efficient Garbling from a Fixed-Key Blockcipher*).
pub(super) struct Pads {
    ciphers: Rekeyed,
    /// The pads of one gate.
    each: usize,
    scratch: Part<Block>,
}

impl Pads {
    pub fn new(salt: Block, each: usize) -> Self {
        Self {
            ciphers: Rekeyed::new(salt, Level::chosen()),
            each,
            scratch: Part::zeros(WINDOW * each),
        }
    }

    /// `2a + 4b`.
    #[inline(always)]
    pub fn mix(a: Block, b: Block) -> u128 {
        let double = |x: u128| x << 1 ^ ((x as i128 >> 127) as u128 & 0x87);
        double(u128::from_le_bytes(a) ^ double(u128::from_le_bytes(b)))
    }

    /// The `k` by which one garbler hides one column of a gate.
    #[inline(always)]
    pub fn key(mixed: u128, gate: usize, garbler: usize, column: usize) -> Block {
        (mixed ^ (gate << 16 | garbler << 8 | column) as u128).to_le_bytes()
    }

    /// Turns the `keys` of the gates from `gate` on into their pads.
    #[inline(always)]
    pub fn apply(&mut self, gate: usize, keys: &mut [Block]) {
        let mut ciphers = self.ciphers.skip(gate);
        for keys in keys.chunks_mut(self.scratch.len()) {
            let permuted = &mut self.scratch[..keys.len()];
            permuted.copy_from_slice(keys);
            ciphers.permute(permuted, self.each);
            keys.iter_mut()
                .zip(permuted)
                .for_each(|(key, permuted)| *key = key.plus(*permuted));
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;

    /// A pad that was used twice, or the four pads of a gate summing to zero, would show an offset.
    #[test]
    fn no_two_rows_have_related_pads_even_where_both_operands_are_one_wire() {
        let label: Block = [3; 16];
        let offset: Block = [0x85; 16];
        let rows = [[label, label.plus(offset)]; 2]
            .into_iter()
            .multi_cartesian_product()
            .collect_vec();
        let mut pads = iproduct!(0..2 * WINDOW, 0..2, 0..2, &rows)
            .map(|(gate, garbler, column, row)| {
                Pads::key(Pads::mix(row[0], row[1]), gate, garbler, column)
            })
            .collect_vec();
        Pads::new([1; 16], 16).apply(0, &mut pads);
        assert!(pads.iter().all_unique());
        assert!(
            pads.chunks(4)
                .map(|rows| rows.iter().fold([0; 16], |sum, &pad| sum.plus(pad)))
                .all_unique()
        );
    }

    #[test]
    fn each_gate_has_a_key_of_its_own() {
        let mut pads = [[7; 16]; 4 * WINDOW];
        Pads::new([1; 16], 2).apply(5, &mut pads);
        assert!(pads.chunks(2).all(|gate| gate[0] == gate[1]));
        assert!(pads.iter().step_by(2).all_unique());
    }
}
