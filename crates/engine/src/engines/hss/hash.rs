//! Hashes of labels and MACs, from AES as an ideal cipher. They stay pseudorandom on inputs that differ
//! by a secret offset.
//!
//! The key is a public coin plus a counter, and moves on every [`WINDOW`] gates. Under one fixed key, a
//! guess at an offset would be tried against all the gates at once (Guo, Katz, Wang, Weng and Yu, *Better
//! Concrete Security for Half-Gates Garbling*).

use quorate_algebra::Ring;
use quorate_simd::{Block, Permutation};

use crate::sharing::Part;

pub(super) const WINDOW: usize = 64;

/// The pads of garbled rows: `π(k) + k` for `k = 2a + 4b + tweak` in GF(2^128), where `a` and `b` are
/// labels (Bellare, Hoang, Keelveedhi and Rogaway, *Efficient Garbling from a Fixed-Key Blockcipher*).
pub(super) struct Pads {
    salt: Block,
    window: usize,
    cipher: Permutation,
    /// The pads of one gate.
    each: usize,
    scratch: Part<Block>,
}

impl Pads {
    pub fn new(salt: Block, each: usize) -> Self {
        Self {
            salt,
            window: 0,
            cipher: cipher(salt, 0),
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
    pub fn apply(&mut self, mut gate: usize, mut keys: &mut [Block]) {
        while !keys.is_empty() {
            if self.window != gate / WINDOW {
                self.window = gate / WINDOW;
                self.cipher = cipher(self.salt, self.window);
            }
            let gates = WINDOW - gate % WINDOW;
            let (now, later) = keys.split_at_mut(keys.len().min(gates * self.each));
            let permuted = &mut self.scratch[..now.len()];
            permuted.copy_from_slice(now);
            self.cipher.apply(permuted);
            now.iter_mut()
                .zip(permuted)
                .for_each(|(key, permuted)| *key = key.plus(*permuted));
            (gate, keys) = (gate + gates, later);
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
        let cipher = cipher(salt, window);
        let inner = &mut inner[..inputs.len()];
        inner
            .iter_mut()
            .zip(inputs)
            .for_each(|(inner, input)| *inner = input.plus(shift));
        cipher.apply(inner);
        for (tweak, outer) in outer[..2 * inputs.len()].iter_mut().enumerate() {
            *outer = inner[tweak / 2].plus((tweak as u128).to_le_bytes());
        }
        cipher.apply(&mut outer[..2 * inputs.len()]);
        for (index, (inner, outer)) in inner.iter().zip(outer.as_chunks::<2>().0).enumerate() {
            each(window * SPAN + index, outer.map(|outer| outer.plus(*inner)));
        }
    }
}

fn cipher(salt: Block, window: usize) -> Permutation {
    Permutation::new(&salt.plus((window as u128).to_le_bytes()))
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
    fn equal_inputs_have_different_hashes() {
        let mut hashes = Vec::new();
        hash_twice([1; 16], &[[7; 16]; 600], [0; 16], |_, both| {
            hashes.extend(both)
        });
        assert!(hashes.len() == 1200 && hashes.iter().all_unique());
    }
}
