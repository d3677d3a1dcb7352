//! The commands that measure programs on throwaway keys. They work from the registry, and name no program in it.

mod baselines;
pub mod cost;
pub mod emit;
mod out_folder;
mod placement;
pub mod play;
pub mod run;
pub mod sweep;
