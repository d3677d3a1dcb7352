//! PCLMULQDQ, and its form for whole vectors.

use std::arch::x86_64::*;

use super::{Kernel, Lanes, WORDS};

/// It is private, and only the two functions below use it, so the processor has AVX2 and PCLMULQDQ,
/// and VPCLMULQDQ if `WIDE`.
#[derive(Clone, Copy)]
struct Vector<const WIDE: bool>(__m256i);

#[target_feature(enable = "avx2,pclmulqdq")]
pub fn narrow<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Vector<false>>()
}

#[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
pub fn wide<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Vector<true>>()
}

impl<const WIDE: bool> Lanes for Vector<WIDE> {
    #[inline(always)]
    fn load(words: &[u64; WORDS]) -> Self {
        // SAFETY: both types are 32 bytes, of which any will do.
        Self(unsafe { std::mem::transmute::<[u64; WORDS], __m256i>(*words) })
    }

    #[inline(always)]
    fn store(self) -> [u64; WORDS] {
        // SAFETY: likewise.
        unsafe { std::mem::transmute::<__m256i, [u64; WORDS]>(self.0) }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: see the type.
        Self(unsafe { _mm256_and_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        // SAFETY: see the type.
        Self(unsafe { _mm256_xor_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn products(self, other: Self) -> [Self; 2] {
        [self.product::<0x00>(other), self.product::<0x11>(other)]
    }
}

impl<const WIDE: bool> Vector<WIDE> {
    #[inline(always)]
    fn product<const HALVES: i32>(self, Self(b): Self) -> Self {
        // SAFETY: see the type.
        Self(unsafe {
            if WIDE {
                _mm256_clmulepi64_epi128::<HALVES>(self.0, b)
            } else {
                _mm256_set_m128i(
                    _mm_clmulepi64_si128::<HALVES>(
                        _mm256_extracti128_si256::<1>(self.0),
                        _mm256_extracti128_si256::<1>(b),
                    ),
                    _mm_clmulepi64_si128::<HALVES>(
                        _mm256_castsi256_si128(self.0),
                        _mm256_castsi256_si128(b),
                    ),
                )
            }
        })
    }
}
