//! Strings of 128 bits, and secret bits that select among them without a branch.

use std::iter::zip;

use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, times_bit, vectorized};

use crate::sharing::Part;

pub(super) const ZERO: Block = [0; 16];

#[inline(always)]
pub(super) fn low_bit(block: &Block) -> u8 {
    block[0] & 1
}

/// `block`, with `bit` as its lowest.
#[inline(always)]
pub(super) fn with_low_bit(block: Block, bit: u8) -> Block {
    (u128::from_le_bytes(block) & !1 | u128::from(bit)).to_le_bytes()
}

/// The first `len` of `packed` bits, each as a byte of equal bits.
pub(super) fn spread_bytes(packed: &[u8], len: usize) -> Part<u8> {
    (0..len)
        .map(|index| bits::get(packed, index).wrapping_neg())
        .collect()
}

/// The bit in this `place` of the first byte of each of `blocks`, packed.
pub(super) fn bits_at(blocks: &[Block], place: u8) -> Part<u8> {
    let byte = |blocks: &[Block]| {
        blocks
            .iter()
            .rfold(0, |byte, block| byte << 1 | block[0] >> place & 1)
    };
    blocks.chunks(8).map(byte).collect()
}

/// Adds to each of `sums` its one of `terms`, if its one of the packed `bits` is 1.
#[inline(always)]
pub(super) fn add_selected(sums: &mut [Block], bits: &[u8], terms: impl Fn(usize) -> Block) {
    let add = |first: usize, sums: &mut [Block], byte: u8| {
        for (place, sum) in sums.iter_mut().enumerate() {
            *sum = sum.plus(times_bit(terms(first + place), byte >> place & 1));
        }
    };
    let (whole, rest) = sums.as_chunks_mut::<8>();
    let done = whole.len();
    vectorized(
        #[inline(always)]
        || {
            zip(whole, bits)
                .enumerate()
                .for_each(|(at, (sums, &byte))| add(8 * at, sums, byte))
        },
    );
    add(8 * done, rest, bits.get(done).copied().unwrap_or(0));
}

/// Whether all of `bytes` are zero, in a time that does not depend on them.
pub(super) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}
