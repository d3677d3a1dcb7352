//! Arm's AES instructions. They add the round key before SubBytes, so a round here takes zero there, and adds its key last.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::vector::{Vector, run};
use crate::Block;

#[target_feature(enable = "aes")]
pub fn neon<const HASH: bool>(first: [u64; 2], blocks: &mut [Block], each: usize) {
    // SAFETY: this function has the features.
    unsafe { run::<uint8x16_t, 1, HASH>(first, blocks, each) }
}

impl Vector<1> for uint8x16_t {
    #[inline(always)]
    fn of(blocks: [Block; 1]) -> Self {
        // SAFETY: both have as many bytes, of which any will do.
        unsafe { transmute::<[Block; 1], Self>(blocks) }
    }

    #[inline(always)]
    fn blocks(self) -> [Block; 1] {
        // SAFETY: likewise.
        unsafe { transmute::<Self, [Block; 1]>(self) }
    }

    #[inline(always)]
    unsafe fn xor(self, other: Self) -> Self {
        // SAFETY: see the trait.
        unsafe { veorq_u8(self, other) }
    }

    #[inline(always)]
    unsafe fn add_halves(self, other: Self) -> Self {
        // SAFETY: see the trait.
        unsafe {
            vreinterpretq_u8_u64(vaddq_u64(
                vreinterpretq_u64_u8(self),
                vreinterpretq_u64_u8(other),
            ))
        }
    }

    #[inline(always)]
    unsafe fn shift_words(self) -> Self {
        // SAFETY: see the trait.
        unsafe { vreinterpretq_u8_u64(vshlq_n_u64::<32>(vreinterpretq_u64_u8(self))) }
    }

    #[inline(always)]
    unsafe fn bytes_at(self, places: Self) -> Self {
        // SAFETY: see the trait.
        unsafe { vqtbl1q_u8(self, places) }
    }

    #[inline]
    #[target_feature(enable = "aes")]
    unsafe fn round(self, key: Self) -> Self {
        // SAFETY: see the trait.
        unsafe { vaesmcq_u8(vaeseq_u8(self, vdupq_n_u8(0))).xor(key) }
    }

    #[inline]
    #[target_feature(enable = "aes")]
    unsafe fn last_round(self, key: Self) -> Self {
        // SAFETY: see the trait.
        unsafe { vaeseq_u8(self, vdupq_n_u8(0)).xor(key) }
    }
}
