//! Keeps keys: committees, each party's store, the party itself, and the coordinator that drives the parties.
//!
//! A party is a process that alone reads its folder. It is served on a port, or else a [`Coordinator`] starts it and
//! talks to it over pipes. A coordinator sees only what all the parties agree to give it.

mod audit;
mod committee;
mod coordinator;
mod format;
mod identity;
mod key;
mod key_type;
mod operations;
mod party;
mod policy;
mod programs;
mod replacement;
mod requests;
mod scheme;
mod server;
mod store;
mod succession;

pub use audit::{Audited, check_audit_log};
pub use committee::Committee;
pub use coordinator::{Coordinator, Repaired, Status};
pub use format::{Encoding, Format};
pub use identity::PublicIdentity;
pub use key::{KeyInfo, KeyName, KeyState};
pub use key_type::KeyType;
pub use party::serve_pipes;
pub use policy::{Action, Direction, Rule, approve, approve_replacement, matches};
use quorate_runtime::{About, Error, ErrorKind, Result, refuse};
pub use scheme::Scheme;
pub use server::{Monitor, Service, serve};
pub use store::{
    AskSecret, Backup, Bar, Purpose, Recovery, Restored, Secret, Standing, backup, restore, seal,
    unlock, unseal,
};

/// The parsers of bytes from outside, for the fuzz targets.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing {
    use std::sync::LazyLock;

    use crate::committee::Membership;
    use crate::requests;
    use crate::store::key_file;

    pub fn wire(bytes: &[u8]) {
        use quorate_runtime::wire;
        let _ = requests::read_greeting(&mut &*bytes);
        let _ = wire::read_body::<wire::Message>(&mut &*bytes, bytes.len());
        let _ = wire::read_body::<requests::Command>(&mut &*bytes, bytes.len());
    }

    /// The checksum is added, since a fuzzer would never find it.
    pub fn share(body: &[u8]) {
        static MEMBERSHIP: LazyLock<Membership> = LazyLock::new(|| {
            Membership::open(
                concat!(
                    env!("CARGO_MANIFEST_DIR"),
                    "/../cli/tests/fixtures/version-1/party-2"
                )
                .as_ref(),
            )
            .unwrap()
        });
        let _ = key_file::decode(
            &MEMBERSHIP,
            &"ed25519".parse().unwrap(),
            &[body, blake3::hash(body).as_bytes()].concat(),
        );
    }
}
