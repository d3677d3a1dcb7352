//! Vector and AES kernels. This crate holds the project's only `unsafe`.
//!
//! A kernel is written once, as plain loops, and compiled for each instruction set. The widest one
//! that the processor has is chosen at run time, so all of them give the same bits.

mod blocks;
pub mod clmul;
mod dispatch;
mod gates;
mod prg;
mod rekeyed;
mod transpose;

pub use blocks::{Block, Permutation, times_bit};
pub use dispatch::{Level, vectorized};
pub use gates::{LocalGate, Slots};
pub use prg::{Prg, Seed};
pub use rekeyed::Rekeyed;
pub use transpose::{LinearMap, STRIP, transpose, transpose_squares};

/// Overwrites `values` with their default, as fast as `memset`, in a way that is not optimised out.
pub fn wipe<T: Copy + Default>(values: &mut [T]) {
    values.fill(T::default());
    zeroize::optimization_barrier(values);
}

/// The processor's time-stamp counter, where it has one.
pub fn cycles() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}
