//! `quorate run`, `cost`, `emit` and sweeps. An [`Experiment`] runs any program of a registry on a throwaway key,
//! compares every result with the clear reference, and reports the cost.

pub mod clear;
mod experiment;
mod forecast;
pub mod ggm;
mod method;
pub mod mp_spdz;
mod native;
mod phases;
mod report;
pub mod scale;
pub mod silent;
mod statistics;
pub mod sweep;
mod text;

pub use experiment::{Experiment, Signed};
pub use forecast::Forecast;
pub use report::Report;

/// The most bytes that a batch's messages or outputs may take.
const MAX_BATCH_BYTES: usize = 128 << 20;
