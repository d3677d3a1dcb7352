//! The SCALE-MAMBA back end.
//!
//! [`compile`] turns graphs into tapes of SCALE assembly, Bristol circuits, and *cues*. SCALE-MAMBA has no
//! hashes or curves on public values, so beside each player runs a *companion* that follows the cues: it
//! feeds the player, computes the host calls, and opens points with the other companions. [`run`] does
//! all that on one machine, with the user's own installation.

mod assembly;
mod companion;
mod compile;
mod cues;
mod driver;
mod emit;
mod installation;
mod processes;
mod span_program;
#[cfg(test)]
mod tests;

pub use companion::{Outcome, Timed, accompany};
pub use compile::{Compiled, SEC, Script, compile};
pub use driver::{Options, Recipe, run};
pub use installation::Installation;

/// Why a program did not run on SCALE-MAMBA.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    /// The program, the options or the installation cannot be used.
    #[error("{0}")]
    Unusable(String),
    /// A player or a companion died or timed out.
    #[error("{0}")]
    Lost(String),
    /// A check of the companions failed.
    #[error("a check failed: {0}")]
    Check(String),
}

type Result<T> = std::result::Result<T, Error>;

/// Which of SCALE-MAMBA's engines evaluates circuits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BinaryEngine {
    /// Replicated secret sharing.
    Rss,
    /// Garbling, after Hazay, Scholl and Soria-Vazquez.
    Hss,
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Unusable(error.to_string())
    }
}
