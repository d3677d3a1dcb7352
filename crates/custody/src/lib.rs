//! Keeps keys: committees, each party's store, the party itself, and the client that drives it.
//!
//! A party is a process that alone reads its folder. It is served on a port, or else a [`Client`] starts it
//! and talks to it over pipes. A client sees only what all the parties agree to give it.

mod card;
mod client;
mod committee;
mod error;
pub mod formats;
mod key;
pub mod party;
mod policy;
mod quorum;
mod server;
mod store;
mod wire;

pub use card::Card;
pub use client::{Client, Repaired, Settings, Signer};
pub use committee::Committee;
pub use error::{Error, Fault, Result};
pub use key::{KeyInfo, KeyName, KeyState, KeyType};
pub use policy::{Action, Direction, Rule, approve, matches};
pub use server::{Service, serve};
pub use store::{AskSecret, Backup, Purpose, Restored, Secret, backup, restore, seal, unlock, unseal};
pub use wire::{Measure, frame, read as read_frame};

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives randomness");
    bytes
}

/// The parsers of bytes from outside, for the fuzz targets.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    use std::sync::LazyLock;

    use crate::committee::Seat;
    use crate::store::key_file;
    use crate::wire;

    pub fn wire(bytes: &[u8]) {
        let _ =
            (wire::read_greeting(&mut &*bytes), wire::read_body::<wire::Reply>(&mut &*bytes, bytes.len()));
        let _ = wire::read_body::<wire::Command>(&mut &*bytes, bytes.len());
    }

    /// The checksum is added, since a fuzzer would never find it.
    pub fn share(body: &[u8]) {
        static SEAT: LazyLock<Seat> = LazyLock::new(|| {
            Seat::open(
                concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/fixtures/version-1/party-2").as_ref(),
            )
            .unwrap()
        });
        let _ = key_file::decode(
            &SEAT,
            &"ed25519".parse().unwrap(),
            &[body, blake3::hash(body).as_bytes()].concat(),
        );
    }
}
