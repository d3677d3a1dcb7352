//! The SCALE-MAMBA back end.
//!
//! [`compile`] turns graphs into tapes of SCALE assembly, Bristol circuits, and *cues*. SCALE-MAMBA has no
//! hashes or curves on public values, so beside each player runs a *companion* that follows the cues: it
//! feeds the player, computes the host calls, and opens points with the other companions. [`run`] does
//! all that with the user's own installation, on this machine or on a host for each player.

mod assembly;
mod companion;
mod compile;
mod cues;
mod driver;
mod emit;
mod installation;
mod player;
mod span_program;
mod supply;
#[cfg(test)]
mod tests;

pub use companion::{Outcome, Timed, accompany};
pub use compile::{Compiled, SEC, Script, compile};
pub use driver::{Options, run};
pub use emit::Job;
pub use installation::Installation;
pub use quorate_engine::ScaleEngine;
use quorate_runtime::{About, Error, Result, refuse};
