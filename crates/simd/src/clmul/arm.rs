//! Arm's PMULL.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::{Kernel, Lanes, WORDS};

/// It is private, and only the function below uses it, so the processor has PMULL.
#[derive(Clone, Copy)]
struct Vector([uint64x2_t; 2]);

/// Rust's feature `aes` includes PMULL.
#[target_feature(enable = "aes")]
pub fn neon<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Vector>()
}

impl Lanes for Vector {
    #[inline(always)]
    fn load(words: &[u64; WORDS]) -> Self {
        // SAFETY: both types are 32 bytes, of which any will do.
        Self(unsafe { transmute::<[u64; WORDS], [uint64x2_t; 2]>(*words) })
    }

    #[inline(always)]
    fn store(self) -> [u64; WORDS] {
        // SAFETY: likewise.
        unsafe { transmute::<[uint64x2_t; 2], [u64; WORDS]>(self.0) }
    }

    #[inline(always)]
    fn and(self, Self([c, d]): Self) -> Self {
        // SAFETY: see the type.
        Self(unsafe { [vandq_u64(self.0[0], c), vandq_u64(self.0[1], d)] })
    }

    #[inline(always)]
    fn xor(self, Self([c, d]): Self) -> Self {
        // SAFETY: see the type.
        Self(unsafe { [veorq_u64(self.0[0], c), veorq_u64(self.0[1], d)] })
    }

    #[inline(always)]
    fn products(self, other: Self) -> [Self; 2] {
        let [a, b] = [self.store(), other.store()];
        // SAFETY: see the type.
        unsafe {
            [
                Self([product(a[0], b[0]), product(a[2], b[2])]),
                Self([product(a[1], b[1]), product(a[3], b[3])]),
            ]
        }
    }
}

#[inline]
#[target_feature(enable = "neon,aes")]
fn product(a: u64, b: u64) -> uint64x2_t {
    vreinterpretq_u64_p128(vmull_p64(a, b))
}
