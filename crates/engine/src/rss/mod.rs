//! Replicated secret sharing over any Q2 structure.
//!
//! A secret is the sum of one component for each maximal unqualified set, which everyone outside that
//! set holds. Products are made optimistically in one round, entered in a ledger, and verified together
//! before anything that depends on them is opened.
//!
//! | module | its job |
//! |---|---|
//! | `routing`, `streams` | who sends what to whom, and the randomness that holders share |
//! | `replicated`, `shamir` | products and openings in each sharing |
//! | `checks` | agreement, consistency, coins and acceptance, with the tokens that prove them |
//! | `binary`, `triples`, `circuit` | bits: verified ANDs, cut-and-choose, and bit-sliced evaluation |
//! | `arithmetic`, `dabits` | scalars: verified products, and bits that are shared both ways |
//! | `run`, `scheduler`, `local`, `value` | the steps of a plan |

mod arithmetic;
mod binary;
mod checks;
mod circuit;
mod dabits;
mod local;
#[cfg(test)]
mod privacy;
mod replicated;
mod routing;
mod run;
mod scheduler;
mod shamir;
mod shared;
mod streams;
mod triples;
mod value;

use std::cell::RefCell;

use quorate_algebra::Access;
use quorate_net::Mesh;

pub(crate) use self::run::Run;
#[cfg(test)]
pub(crate) use self::shared::Shared;
pub(crate) use self::streams::system_random;
use crate::channel::Channel;

/// All that a party keeps between jobs.
pub(crate) struct Party {
    pub me: usize,
    pub access: Access,
    pub channel: Channel,
    routing: routing::Routing,
    streams: RefCell<streams::Streams>,
    transcripts: RefCell<checks::Transcripts>,
}

impl Party {
    pub fn new(mesh: Mesh, access: &Access) -> Self {
        let me = mesh.me();
        let routing = routing::Routing::new(access, me);
        let transcripts = checks::Transcripts::new(routing.held.len()).into();
        Self {
            me,
            access: access.clone(),
            channel: Channel::new(mesh),
            routing,
            streams: RefCell::default(),
            transcripts,
        }
    }

    /// The other parties.
    fn peers(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.access.parties()).filter(|&party| party != self.me)
    }
}
