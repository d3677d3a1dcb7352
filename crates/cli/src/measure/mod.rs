//! The commands that measure programs on throwaway keys. They work from the registry, and name no program in it.

pub mod cost;
pub mod emit;
mod out_folder;
pub mod run;
pub mod sweep;
