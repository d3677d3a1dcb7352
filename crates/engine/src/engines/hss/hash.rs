//! Hashes of labels and MACs, from AES as an ideal cipher. They stay pseudorandom on inputs that differ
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

/// Hands `each` the index and two independent hashes of each of `inputs` plus `shift`. A hash is
/// `π(π(x) + tweak) + π(x)`, which holds up where a cheater chooses `x` (Guo, Katz, Wang and Yu,
/// *Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers*).
pub(super) fn hash_twice(
    salt: Block,
    inputs: &[Block],
    shift: Block,
    mut each: impl FnMut(usize, [Block; 2]),
) {
    const SPAN: usize = 4 * WINDOW;
    let mut inner = Part::<Block>::zeros(SPAN);
    let mut outer = Part::<Block>::zeros(2 * SPAN);
    for (window, inputs) in inputs.chunks(SPAN).enumerate() {
        let ciphers = || Rekeyed::new(salt, Level::chosen()).skip(window * SPAN);
        let inner = &mut inner[..inputs.len()];
        inner
            .iter_mut()
            .zip(inputs)
            .for_each(|(inner, input)| *inner = input.plus(shift));
        ciphers().permute(inner, 1);
        for (tweak, outer) in outer[..2 * inputs.len()].iter_mut().enumerate() {
            *outer = inner[tweak / 2].plus((tweak as u128).to_le_bytes());
        }
        ciphers().permute(&mut outer[..2 * inputs.len()], 2);
        for (index, (inner, outer)) in inner.iter().zip(outer.as_chunks::<2>().0).enumerate() {
            each(window * SPAN + index, outer.map(|outer| outer.plus(*inner)));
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

    #[test]
    fn equal_inputs_have_different_hashes() {
        let mut hashes = Vec::new();
        hash_twice([1; 16], &[[7; 16]; 600], [0; 16], |_, both| {
            hashes.extend(both)
        });
        assert!(hashes.len() == 1200 && hashes.iter().all_unique());
    }
}
