//! Rounds of messages between parties, over mutually authenticated TLS 1.3.
//!
//! A party queues what it sends and says how much it expects; [`Mesh::exchange`] then carries out one
//! round. No length ever comes from a peer.

mod cancel;
mod connect;
mod emulation;
mod identity;
mod link;
mod mesh;
mod stream;
mod usage;

pub use cancel::Cancel;
pub use connect::{Peer, on_loopback};
pub use emulation::{LinkConditions, Network, NoSuchParty, transfer_time};
pub use identity::{Identity, provider as tls_provider};
pub use mesh::{Mesh, Notice};
pub use stream::Stream;
pub use usage::{cores, fair_share, memory_bytes, peak_rss_bytes};

/// Why a round, or a connection, did not come about. Parties are numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The party could not be reached, or closed its connection.
    #[error("party {} is unreachable: {cause}", party + 1)]
    Lost {
        /// Who it is.
        party: usize,
        /// What the system or TLS said.
        cause: String,
    },
    /// The party let the timeout pass without a byte.
    #[error("party {} is silent", party + 1)]
    Silent {
        /// Who it is.
        party: usize,
    },
    /// The party said that it stops.
    #[error("party {} stopped: {notice}", party + 1)]
    Stopped {
        /// Who it is.
        party: usize,
        /// Why.
        notice: Notice,
    },
    /// This party has been told to stop, through [`Mesh::watch`].
    #[error("the request was cancelled")]
    Cancelled,
    /// A key or certificate of our own configuration is unusable.
    #[error("unusable TLS key or certificate: {0}")]
    Credentials(String),
}
