//! The sharings: replicated over any Q2 structure, Shamir's for scalars on a threshold, and [`additive`] with MACs where
//! there is no honest majority.
//!
//! A replicated secret is the sum of one component for each maximal unqualified set, which everyone outside that set
//! holds. A *part* is a component that this party holds. Products are made optimistically in one round, entered in a
//! ledger, and verified together before anything that depends on them is opened.
//!
//! | module | its job |
//! |---|---|
//! | `shared`, `stored`, `handover` | shares in a computation, shares at rest, and resharing |
//! | `streams`, `peers`, `coins` | what every sharing has: shared randomness, connections, echoes and committed coins |
//! | `routing`, `terms` | who sends what to whom, and who multiplies what |
//! | `replicated`, `shamir` | products and openings in each of those sharings |
//! | `inputs` | an input that one party is given |
//! | `checks` | consistency, replicated coins and acceptance, with the tokens that allow an opening |
//! | `binary`, `triples`, `buckets`, `proof`, `proof_shape` | bits: ANDs, and their two checks |
//! | `arithmetic`, `points`, `dabits` | scalars: verified products, openings in the exponent, and bits that are shared both ways |
//! | `ot`, `additive` | oblivious transfer, and the sharing that is made from it |
//! | `shares` | what a program needs of whichever sharing it runs on |
//! | `cost`, `traffic`, `cheats` | what all these send, and a deviation for each of their checks |

pub(crate) mod additive;
mod arithmetic;
mod binary;
mod buckets;
#[cfg(test)]
mod cheats;
mod checks;
mod coins;
mod cost;
mod dabits;
mod handover;
mod inputs;
pub(crate) mod ot;
mod peers;
mod points;
mod proof;
mod proof_shape;
mod replicated;
mod routing;
mod shamir;
mod shared;
mod shares;
pub(crate) mod stored;
mod streams;
mod terms;
mod traffic;
mod triples;

use std::cell::RefCell;

use quorate_algebra::{Access, Replicated};
use quorate_net::Mesh;

pub(crate) use self::arithmetic::{Arithmetic, PRODUCT};
pub(crate) use self::binary::{Binary, Challenge, POLYVAL_BITS};
pub(crate) use self::buckets::Buckets;
pub(crate) use self::checks::{Accepted, Confirmed, Permit, Verified};
pub(crate) use self::cost::{BIT, GATE, Model, check_memory};
pub(crate) use self::dabits::DaBits;
pub(crate) use self::handover::Places;
pub use self::handover::{Handover, Resharing};
pub(crate) use self::inputs::InputMask;
pub(crate) use self::peers::Peers;
pub(crate) use self::points::Exponent;
pub(crate) use self::routing::Routing;
pub(crate) use self::shared::{BitRows, Part, Products, Shared, slices};
pub(crate) use self::shares::{Bits, Member, Shares};
pub use self::stored::{Share, Wiped};
pub(crate) use self::streams::{private, sample};
pub(crate) use self::terms::Terms;
pub(crate) use self::traffic::Traffic;
use crate::choices::Sharing;
use crate::error::Unusable;

/// The components of `access`, if these sharings serve it. They may be too many to run.
pub(crate) fn layout(access: &Access, scalars: Sharing) -> Result<Replicated, Unusable> {
    if scalars == Sharing::Shamir && access.corrupt().is_none() {
        return Err(Unusable::NoThreshold);
    }
    Ok(Replicated::of_any_size(access.clone())?.q2()?)
}

/// All that a party keeps between jobs, with an honest majority.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub(crate) struct Party {
    #[deref]
    #[deref_mut]
    peers: Peers,
    pub access: Replicated,
    pub routing: Routing,
    /// One for each part.
    streams: RefCell<streams::Streams>,
    transcripts: RefCell<checks::Transcripts>,
}

impl Party {
    pub fn new(mesh: Mesh, access: &Replicated) -> Self {
        let routing = Routing::new(access, mesh.me());
        let transcripts = checks::Transcripts::new(routing.held.len()).into();
        Self {
            peers: Peers::new(mesh),
            access: access.clone(),
            routing,
            streams: RefCell::default(),
            transcripts,
        }
    }

    /// How many components we hold.
    pub fn parts(&self) -> usize {
        self.routing.held.len()
    }
}
