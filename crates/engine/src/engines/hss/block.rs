//! Strings of 128 bits. A secret bit is kept as an element of all zeros or all ones, to select without a branch.

use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Prg, Seed};

use crate::sharing::Part;
use crate::system_random;

pub(super) const ZERO: Block = [0; 16];
pub(super) const ONES: Block = [u8::MAX; 16];

/// `len` elements from the operating system, through AES where they are many.
pub(super) fn private<R: Ring>(len: usize) -> Part<R> {
    let mut seed = zeroize::Zeroizing::new(Seed::default());
    system_random(&mut *seed);
    crate::sharing::sample(&mut Prg::new(&seed), len)
}

/// `block`, with `bit` as its lowest.
pub(super) fn with_low_bit(mut block: Block, bit: u8) -> Block {
    block[0] = block[0] & !1 | bit;
    block
}

/// The first `len` of `packed` bits, each as a byte of equal bits.
pub(super) fn spread_bytes(packed: &[u8], len: usize) -> Part<u8> {
    (0..len)
        .map(|index| bits::get(packed, index).wrapping_neg())
        .collect()
}

/// The same, each as a block.
pub(super) fn spread(packed: &[u8], len: usize) -> Part<Block> {
    spread_bytes(packed, len)
        .iter()
        .map(|&byte| [byte; 16])
        .collect()
}

/// The lowest bit of each of `blocks`, packed.
pub(super) fn low_bits(blocks: &[Block]) -> Part<u8> {
    bits::pack(blocks.iter().map(|block| block[0] & 1)).into()
}

/// Whether all of `bytes` are zero, in a time that does not depend on them.
pub(super) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}
