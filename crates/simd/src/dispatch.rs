//! Runs a closure compiled for the processor's widest vectors.

use std::sync::LazyLock;

use crate::clmul::{self, Kernel};
use crate::{Block, rekeyed};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(Width);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With AES and carry-less multiplication of whole vectors.
    #[cfg(target_arch = "x86_64")]
    Avx2Clmul,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    /// With AES and carry-less multiplication. Every aarch64 processor has the vectors themselves.
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Level {
    /// Every level that this processor can run, the portable one first.
    pub fn available() -> Vec<Self> {
        let widths = [
            (Width::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (
                Width::Avx2,
                is_x86_feature_detected!("avx2")
                    && is_x86_feature_detected!("bmi2")
                    && is_x86_feature_detected!("aes")
                    && is_x86_feature_detected!("pclmulqdq"),
            ),
            #[cfg(target_arch = "x86_64")]
            (
                Width::Avx2Clmul,
                is_x86_feature_detected!("vaes") && is_x86_feature_detected!("vpclmulqdq"),
            ),
            #[cfg(target_arch = "x86_64")]
            (Width::Avx512, is_x86_feature_detected!("avx512bw")),
            #[cfg(target_arch = "aarch64")]
            (Width::Neon, std::arch::is_aarch64_feature_detected!("aes")),
        ];
        // Each level has all that the one before it has.
        widths
            .into_iter()
            .take_while(|&(_, present)| present)
            .map(|(width, _)| Self(width))
            .collect()
    }

    /// The widest level, or the portable one where `QUORATE_PORTABLE` is set.
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
            let widest = Level::available()
                .pop()
                .filter(|_| std::env::var_os("QUORATE_PORTABLE").is_none());
            widest.unwrap_or(Level(Width::Portable))
        });
        *CHOSEN
    }

    /// Runs `kernel` at this level. Only code that is inlined into the closure gains from it.
    #[inline(always)]
    pub fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        match self.0 {
            Width::Portable => kernel(),
            // SAFETY: a `Level` comes only from `available`, which has detected these features.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 | Width::Avx2Clmul => unsafe { avx2(kernel) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Width::Avx512 => unsafe { avx512(kernel) },
            #[cfg(target_arch = "aarch64")]
            Width::Neon => kernel(),
        }
    }

    /// Runs a `kernel` of carry-less multiplications at this level.
    #[inline]
    pub(crate) fn multiply<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            Width::Portable => kernel.run::<clmul::Portable>(),
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 => unsafe { clmul::x86::narrow(kernel) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2Clmul | Width::Avx512 => unsafe { clmul::x86::wide(kernel) },
            // SAFETY: likewise.
            #[cfg(target_arch = "aarch64")]
            Width::Neon => unsafe { clmul::arm::neon(kernel) },
        }
    }

    /// Encrypts or hashes `each` of the `blocks` under each key from `first` on, at this level.
    #[inline]
    pub(crate) fn rekey<const HASH: bool>(
        self,
        first: [u64; 2],
        blocks: &mut [Block],
        each: usize,
    ) {
        match self.0 {
            Width::Portable => rekeyed::portable::<HASH>(first, blocks, each),
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2 => unsafe { rekeyed::x86::narrow::<HASH>(first, blocks, each) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Width::Avx2Clmul => unsafe { rekeyed::x86::wide::<HASH>(first, blocks, each) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Width::Avx512 => unsafe { rekeyed::x86::widest::<HASH>(first, blocks, each) },
            // SAFETY: likewise.
            #[cfg(target_arch = "aarch64")]
            Width::Neon => unsafe { rekeyed::arm::neon::<HASH>(first, blocks, each) },
        }
    }
}

/// Runs `kernel` at the [chosen](Level::chosen) level.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    Level::chosen().run(kernel)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2")]
fn avx2<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,bmi2")]
fn avx512<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(all(test, target_arch = "aarch64"))]
#[test]
fn an_arm_processor_with_aes_has_a_level_of_its_own() {
    let has_aes = std::arch::is_aarch64_feature_detected!("aes");
    assert_eq!(Level::available().contains(&Level(Width::Neon)), has_aes);
}
