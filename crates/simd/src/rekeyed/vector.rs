//! A vector holds several keys, or a block for each of them. Keys are expanded beside the rounds that use them, with the
//! last round of AES in place of its slow instruction for keys (Gueron, Lindell, Nof and Pinkas, *Fast Garbling of
//! Circuits Under Standard Assumptions*).

use crate::Block;

const ROUND_CONSTANTS: [u64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];
/// Multiplies a word into both words of an integer.
const TWICE: u64 = 1 << 32 | 1;

/// `KEYS` blocks. Each operation works on every block alone.
///
/// # Safety
/// The processor has the instructions for this width. The same holds for the functions below.
pub trait Vector<const KEYS: usize>: Copy {
    fn of(blocks: [Block; KEYS]) -> Self;
    fn blocks(self) -> [Block; KEYS];
    unsafe fn xor(self, other: Self) -> Self;
    unsafe fn add_halves(self, other: Self) -> Self;
    /// Moves the low word of each half into the high one.
    unsafe fn shift_words(self) -> Self;
    /// The bytes in these places, or zero for a place whose top bit is set.
    unsafe fn bytes_at(self, places: Self) -> Self;
    unsafe fn round(self, key: Self) -> Self;
    unsafe fn last_round(self, key: Self) -> Self;

    #[inline(always)]
    fn repeat(low: u64, high: u64) -> Self {
        Self::of([(u128::from(high) << 64 | u128::from(low)).to_le_bytes(); KEYS])
    }
}

/// Four vectors of keys at a time hide the latency of the key schedule.
#[inline(always)]
pub unsafe fn run<V: Vector<KEYS>, const KEYS: usize, const HASH: bool>(
    [mut low, high]: [u64; 2],
    blocks: &mut [Block],
    each: usize,
) {
    for blocks in blocks.chunks_mut(4 * KEYS * each) {
        let first = V::repeat(low, high);
        // SAFETY: see `Vector`.
        unsafe {
            for column in (0..each - 1).step_by(2) {
                columns::<V, KEYS, HASH, 2>(first, blocks, each, column);
            }
            if each % 2 == 1 {
                columns::<V, KEYS, HASH, 1>(first, blocks, each, each - 1);
            }
        }
        low = low.wrapping_add(4 * KEYS as u64);
    }
}

/// For each of up to four vectors of keys, `N` of its blocks from `column` on.
#[inline(always)]
unsafe fn columns<V: Vector<KEYS>, const KEYS: usize, const HASH: bool, const N: usize>(
    first: V,
    blocks: &mut [Block],
    each: usize,
    column: usize,
) {
    let place =
        |vector: usize, lane: usize, block: usize| (vector * KEYS + lane) * each + column + block;
    let last = blocks.len() - 1;
    // SAFETY: see `Vector`.
    unsafe {
        let mut keys = [first; 4];
        let mut inputs = [[first; N]; 4];
        let mut states = inputs;
        for vector in 0..4 {
            let counts = std::array::from_fn(|lane| ((vector * KEYS + lane) as u128).to_le_bytes());
            keys[vector] = first.add_halves(V::of(counts));
            for block in 0..N {
                let mut loaded = [Block::default(); KEYS];
                for (lane, loaded) in loaded.iter_mut().enumerate() {
                    *loaded = blocks[place(vector, lane, block).min(last)];
                }
                inputs[vector][block] = if HASH {
                    sigma(V::of(loaded))
                } else {
                    V::of(loaded)
                };
                states[vector][block] = inputs[vector][block].xor(keys[vector]);
            }
        }
        for &constant in &ROUND_CONSTANTS[..9] {
            for vector in 0..4 {
                keys[vector] = next_key(keys[vector], constant);
                for state in &mut states[vector] {
                    *state = state.round(keys[vector]);
                }
            }
        }
        for vector in 0..4 {
            let key = next_key(keys[vector], ROUND_CONSTANTS[9]);
            for block in 0..N {
                let key = if HASH {
                    key.xor(inputs[vector][block])
                } else {
                    key
                };
                let results = states[vector][block].last_round(key).blocks();
                for (lane, result) in results.iter().enumerate() {
                    if let Some(bytes) = blocks.get_mut(place(vector, lane, block)) {
                        *bytes = *result;
                    }
                }
            }
        }
    }
}

/// The halves in exchange, with the high one added to the new high one.
#[inline(always)]
unsafe fn sigma<V: Vector<KEYS>, const KEYS: usize>(x: V) -> V {
    let [low, high] = [0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908];
    // SAFETY: see `Vector`.
    unsafe {
        x.bytes_at(V::repeat(high, low))
            .xor(x.bytes_at(V::repeat(u64::MAX, high)))
    }
}

/// With the last word rotated into all four columns, ShiftRows does nothing, so the last round is SubWord.
#[inline(always)]
unsafe fn next_key<V: Vector<KEYS>, const KEYS: usize>(key: V, constant: u64) -> V {
    let rotation = V::repeat(0x0c0f_0e0d * TWICE, 0x0c0f_0e0d * TWICE);
    // SAFETY: see `Vector`.
    unsafe {
        let substituted = key
            .bytes_at(rotation)
            .last_round(V::repeat(constant * TWICE, constant * TWICE));
        let sums = key.xor(key.shift_words());
        let carried = sums.bytes_at(V::repeat(u64::MAX, 0x0706_0504 * TWICE));
        sums.xor(carried).xor(substituted)
    }
}
