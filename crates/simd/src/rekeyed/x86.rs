//! AES-NI, and VAES on two or four blocks.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::vector::{Vector, run};
use crate::Block;

#[target_feature(enable = "avx2,aes")]
pub fn narrow<const HASH: bool>(first: [u64; 2], blocks: &mut [Block], each: usize) {
    // SAFETY: this function has the features.
    unsafe { run::<__m128i, 1, HASH>(first, blocks, each) }
}

#[target_feature(enable = "avx2,aes,vaes")]
pub fn wide<const HASH: bool>(first: [u64; 2], blocks: &mut [Block], each: usize) {
    // SAFETY: likewise.
    unsafe { run::<__m256i, 2, HASH>(first, blocks, each) }
}

#[target_feature(enable = "avx512bw,aes,vaes")]
pub fn widest<const HASH: bool>(first: [u64; 2], blocks: &mut [Block], each: usize) {
    // SAFETY: likewise.
    unsafe { run::<__m512i, 4, HASH>(first, blocks, each) }
}

macro_rules! vector {
    ($type:ty, $keys:literal, $shift:ident, $($name:ident: $intrinsic:ident),*) => {
        impl Vector<$keys> for $type {
            #[inline(always)]
            fn of(blocks: [Block; $keys]) -> Self {
                // SAFETY: both have as many bytes, of which any will do.
                unsafe { transmute::<[Block; $keys], Self>(blocks) }
            }

            #[inline(always)]
            fn blocks(self) -> [Block; $keys] {
                // SAFETY: likewise.
                unsafe { transmute::<Self, [Block; $keys]>(self) }
            }

            #[inline(always)]
            unsafe fn shift_words(self) -> Self {
                // SAFETY: see the trait.
                unsafe { $shift::<32>(self) }
            }

            $(#[inline(always)]
            unsafe fn $name(self, other: Self) -> Self {
                // SAFETY: see the trait.
                unsafe { $intrinsic(self, other) }
            })*
        }
    };
}

vector!(__m128i, 1, _mm_slli_epi64, xor: _mm_xor_si128, add_halves: _mm_add_epi64, bytes_at: _mm_shuffle_epi8,
    round: _mm_aesenc_si128, last_round: _mm_aesenclast_si128);
vector!(__m256i, 2, _mm256_slli_epi64, xor: _mm256_xor_si256, add_halves: _mm256_add_epi64, bytes_at: _mm256_shuffle_epi8,
    round: _mm256_aesenc_epi128, last_round: _mm256_aesenclast_epi128);
vector!(__m512i, 4, _mm512_slli_epi64, xor: _mm512_xor_si512, add_halves: _mm512_add_epi64, bytes_at: _mm512_shuffle_epi8,
    round: _mm512_aesenc_epi128, last_round: _mm512_aesenclast_epi128);
