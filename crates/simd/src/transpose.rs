//! From rows of bits to their columns.

use crate::{Block, Level, wipe};

/// The bytes of each row that are worked on at once.
pub const STRIP: usize = 64;
const WORDS: usize = STRIP / 8;

/// A public map over F2 from 64 bits to a word, which is applied to the columns of 64 rows.
pub struct LinearMap {
    /// For each bit of the result and each four rows, which of them it sums.
    choices: [[u8; 16]; 64],
}

impl LinearMap {
    /// The map that takes bit `r` to `images[r]`.
    pub fn new(images: &[u64]) -> Self {
        let choice = |bit: usize, group: usize| {
            (0..4)
                .map(|row| ((images[4 * group + row] >> bit & 1) as u8) << row)
                .sum()
        };
        Self {
            choices: std::array::from_fn(|bit| std::array::from_fn(|group| choice(bit, group))),
        }
    }

    /// Sets word `w` of row `t` of `images` to the image of bit `t` of word `w` of the 64 `rows`. A row has
    /// whole strips. This is the method of four Russians, whose indexes come from the map and not from the rows.
    pub fn apply(&self, rows: &[u64], images: &mut [u64], level: Level) {
        let len = rows.len() / 64;
        let mut sums = [[[0u64; WORDS]; 16]; 16];
        let mut square = [[0u64; WORDS]; 64];
        let xor = |a: [u64; WORDS], b: &[u64]| std::array::from_fn(|word| a[word] ^ b[word]);
        level.run(
            #[inline(always)]
            || {
                for start in (0..len).step_by(WORDS) {
                    for (group, sums) in sums.iter_mut().enumerate() {
                        for row in 0..4 {
                            let words = &rows[(4 * group + row) * len + start..][..WORDS];
                            for lower in 0..1 << row {
                                sums[lower | 1 << row] = xor(sums[lower], words);
                            }
                        }
                    }
                    for (plane, choices) in square.iter_mut().zip(&self.choices) {
                        let mut sum = [0; WORDS];
                        for (sums, &choice) in sums.iter().zip(choices) {
                            sum = xor(sum, &sums[usize::from(choice & 15)]);
                        }
                        *plane = sum;
                    }
                    transpose_squares(&mut square);
                    for (images, words) in images.chunks_exact_mut(len).zip(&square) {
                        images[start..][..WORDS].copy_from_slice(words);
                    }
                }
            },
        );
        wipe(sums.as_flattened_mut().as_flattened_mut());
        wipe(square.as_flattened_mut());
    }
}

/// Fills `columns` from 128 `rows` of equal length, from byte `start` of each: bit `r` of column `c` is
/// bit `c` of row `r`. The rows must have whole strips for all those columns.
pub fn transpose(rows: &[u8], start: usize, columns: &mut [Block], level: Level) {
    let row_len = rows.len() / 128;
    let mut square = [[0u64; WORDS]; 64];
    level.run(
        #[inline(always)]
        || {
            for (strip, columns) in columns.chunks_mut(8 * STRIP).enumerate() {
                for (half, rows) in rows.chunks_exact(64 * row_len).enumerate() {
                    for (words, row) in square.iter_mut().zip(rows.chunks_exact(row_len)) {
                        let (bytes, _) = row[start + strip * STRIP..][..STRIP].as_chunks();
                        *words = std::array::from_fn(|word| u64::from_le_bytes(bytes[word]));
                    }
                    transpose_squares(&mut square);
                    for (word, columns) in columns.chunks_mut(64).enumerate() {
                        for (column, words) in columns.iter_mut().zip(&square) {
                            column[8 * half..][..8].copy_from_slice(&words[word].to_le_bytes());
                        }
                    }
                }
            }
        },
    );
    wipe(square.as_flattened_mut());
}

/// Eklundh's transposition, of `N` squares of 64 by 64 bits side by side.
#[inline(always)]
pub fn transpose_squares<const N: usize>(square: &mut [[u64; N]; 64]) {
    swap_corners::<32, N>(square);
    swap_corners::<16, N>(square);
    swap_corners::<8, N>(square);
    swap_corners::<4, N>(square);
    swap_corners::<2, N>(square);
    swap_corners::<1, N>(square);
}

#[inline(always)]
fn swap_corners<const SIDE: usize, const N: usize>(square: &mut [[u64; N]; 64]) {
    let mask = u64::MAX / ((1 << SIDE) + 1);
    for rows in square.chunks_exact_mut(2 * SIDE) {
        let (upper, lower) = rows.split_at_mut(SIDE);
        for (upper, lower) in upper
            .as_flattened_mut()
            .iter_mut()
            .zip(lower.as_flattened_mut())
        {
            let difference = (*upper >> SIDE ^ *lower) & mask;
            (*upper, *lower) = (*upper ^ difference << SIDE, *lower ^ difference);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_maps_each_column() {
        let words = |seed, len: usize| {
            quorate_testkit::bytes(seed, 8 * len)
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes)
                .collect::<Vec<_>>()
        };
        let map = words("map", 64);
        let rows = words("rows", 64 * 16);
        let mut images = vec![0; 64 * 16];
        for level in Level::available() {
            LinearMap::new(&map).apply(&rows, &mut images, level);
            for (at, &image) in images.iter().enumerate() {
                assert_eq!(
                    image,
                    (0..64).fold(0, |sum, row| sum
                        ^ (map[row] * (rows[16 * row + at % 16] >> (at / 16) & 1)))
                );
            }
        }
    }

    #[test]
    fn every_level_transposes_bit_for_bit() {
        let row_len = 4 * STRIP;
        let bit = |bytes: &[u8], index: usize| bytes[index / 8] >> (index % 8) & 1;
        let rows = quorate_testkit::bytes("rows", 128 * row_len);
        for (level, count) in Level::available()
            .into_iter()
            .flat_map(|l| [1, 512, 1100].map(|c| (l, c)))
        {
            let mut columns = vec![[0; 16]; count];
            transpose(&rows, STRIP, &mut columns, level);
            for (index, column) in columns.iter().enumerate() {
                let right = |row| bit(column, row) == bit(&rows[row * row_len + STRIP..], index);
                assert!((0..128).all(right), "{level:?}, column {index} of {count}");
            }
        }
    }
}
