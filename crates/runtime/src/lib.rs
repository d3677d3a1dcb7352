//! Starts parties, connects them, and has them agree on a job and run it. It knows no stored key and no policy.
//!
//! | module | its job |
//! |---|---|
//! | `error`, [`wire`] | the error that crosses processes, and typed requests with their replies |
//! | `parties`, `pipes` | a client's lines to its parties, and the other end in a party that it has started |
//! | `hosts`, [`processes`] | starting a program on another host, and other people's programs on this one |
//! | [`quorum`], `connect` | which parties are enough, and how they find one another |
//! | `runner` | one party's session, with its plans and its stock of preprocessing |
//! | `measurement` | runs any program of a registry on shares that the client gives |
//! | `local` | runs a graph among threads of this process |

mod connect;
mod error;
mod hosts;
mod local;
mod measurement;
mod parties;
mod pipes;
pub mod processes;
pub mod quorum;
mod runner;
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use connect::{Connect, Listen, Listener};
pub use error::{About, Error, ErrorKind, Fault, Result};
pub use hosts::{Host, Program, Remote};
pub use local::{deal, open, run_locally};
pub use measurement::{
    Measured, Measurement, Measurer, Placement, StartedParties, serve_measurements,
};
pub use parties::{Parties, Settings, unanimous};
pub use pipes::{HEARTBEAT, Progress, serve_pipes};
pub use runner::{Context, Outputs, Planned, Recipe, Runner};

/// Locks `mutex`, even if it is poisoned. It is for state in which no invariant spans a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Refuses to go on in a build whose parties can cheat. Whatever opens a stored key calls it first.
pub fn require_honest_build() -> Result<()> {
    if quorate_engine::CAN_CHEAT {
        refuse!(
            "this build has the feature `cheat`, so it refuses stored keys; use a build without it"
        );
    }
    Ok(())
}

/// Bytes from the operating system.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives randomness");
    bytes
}
