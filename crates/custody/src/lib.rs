//! Keeps keys: committees, each party's store, the party process, and the client that drives it.
//!
//! A party is a process that answers one command after another. It alone reads its folder. The
//! [`Client`] starts one for each party, and sees only what they all agree to give it.

mod client;
mod committee;
mod error;
pub mod files;
pub mod formats;
mod key;
mod key_file;
pub mod party;
mod processes;
mod store;
mod wire;

pub use client::{Client, Settings, Signer};
pub use committee::Committee;
pub use error::{Error, Fault, Result};
pub use key::{KeyInfo, KeyName, KeyState, KeyType};
pub use store::unlock;
pub use wire::Measure;
