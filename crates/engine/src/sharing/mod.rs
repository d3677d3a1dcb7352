//! Replicated secret sharing over any Q2 structure, and Shamir's for scalars on a threshold.
//!
//! A secret is the sum of one component for each maximal unqualified set, which everyone outside that set holds. A
//! *part* is a component that this party holds. Products are made optimistically in one round, entered in a ledger, and
//! verified together before anything that depends on them is opened.
//!
//! | module | its job |
//! |---|---|
//! | `shared`, `stored`, `handover` | shares in a computation, shares at rest, and resharing |
//! | `routing`, `streams` | who sends what to whom, and the randomness that holders share |
//! | `replicated`, `shamir` | products and openings in each sharing |
//! | `inputs` | an input that one party is given |
//! | `checks` | consistency, coins and acceptance, with the tokens that allow an opening |
//! | `binary`, `triples`, `buckets`, `proof`, `proof_shape` | bits: ANDs, and their two checks |
//! | `arithmetic`, `points`, `dabits` | scalars: verified products, openings in the exponent, and bits that are shared both ways |
//! | `cost`, `traffic`, `cheats` | what all these send, and a deviation for each of their checks |

mod arithmetic;
mod binary;
mod buckets;
#[cfg(test)]
mod cheats;
mod checks;
mod cost;
mod dabits;
mod handover;
mod inputs;
mod points;
mod proof;
mod proof_shape;
mod replicated;
mod routing;
mod shamir;
mod shared;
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
pub(crate) use self::buckets::{Buckets, binomial};
pub(crate) use self::checks::{Accepted, Confirmed, Permit, Verified};
pub(crate) use self::cost::{BIT, GATE, Model, check_memory};
pub(crate) use self::dabits::DaBits;
pub(crate) use self::handover::Places;
pub use self::handover::{Handover, Resharing};
pub(crate) use self::inputs::InputMask;
pub(crate) use self::points::Exponent;
pub(crate) use self::routing::Routing;
pub(crate) use self::shared::{BitRows, Part, Products, Shared};
pub use self::stored::{Share, Wiped};
pub(crate) use self::streams::sample;
pub(crate) use self::terms::Terms;
pub(crate) use self::traffic::Traffic;
pub(crate) use self::triples::shuffle;
use crate::channel::Channel;
use crate::choices::Sharing;
use crate::error::Unusable;
use crate::workers::Workers;

/// The components of `access`, if these sharings serve it. They may be too many to run.
pub(crate) fn layout(access: &Access, scalars: Sharing) -> Result<Replicated, Unusable> {
    if scalars == Sharing::Shamir && access.corrupt().is_none() {
        return Err(Unusable::NoThreshold);
    }
    Ok(Replicated::of_any_size(access.clone())?)
}

/// All that a party keeps between jobs.
pub(crate) struct Party {
    pub me: usize,
    pub access: Replicated,
    pub channel: Channel,
    pub routing: Routing,
    pub workers: Workers,
    streams: RefCell<streams::Streams>,
    transcripts: RefCell<checks::Transcripts>,
}

impl Party {
    pub fn new(mesh: Mesh, access: &Replicated) -> Self {
        let me = mesh.me();
        let routing = Routing::new(access, me);
        let transcripts = checks::Transcripts::new(routing.held.len()).into();
        Self {
            me,
            access: access.clone(),
            channel: Channel::new(mesh),
            routing,
            workers: Workers::new(1),
            streams: RefCell::default(),
            transcripts,
        }
    }

    /// How many components we hold.
    pub fn parts(&self) -> usize {
        self.routing.held.len()
    }

    /// The other parties.
    pub fn peers(&self) -> impl Iterator<Item = usize> + Clone {
        self.channel.peers()
    }
}
