//! The embedded engines. They run a [`Graph`](quorate_dsl::Graph) among the parties of an access structure, and are
//! secure with abort against one actively corrupt unqualified set.
//!
//! A [`Plan`] is a graph made ready for a structure and a batch. A [`Session`] is one party's end of the connections,
//! and runs plans one after another. `docs/security.md` lists the rules that it keeps.
//!
//! Each module uses only those above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `choices`, `error`, `meter` | what a user can choose, why a party stops, and what it has spent |
//! | `workers` | the threads that share a batch's local work |
//! | `channel`, `tally` | rounds of messages, really sent or only counted |
//! | `sharing` | replicated, Shamir and additive sharing: products, openings, coins and their checks |
//! | `plan` | a graph as steps, and what a way to evaluate circuits must provide |
//! | `run` | a plan's steps, on shares or for their cost |
//! | `engines` | the table of engines, a folder for each way to evaluate circuits, and the choice among them |
//! | `session` | one party's loop over jobs |
//! | [`black_box`] | the sharing for a dishonest majority one operation at a time, for a protocol that is no graph |

pub mod black_box;
mod channel;
mod choices;
mod engines;
mod error;
#[cfg(test)]
mod harness;
mod meter;
mod plan;
mod run;
mod session;
mod sharing;
mod tally;
mod workers;

#[cfg(any(test, feature = "cheat"))]
pub use channel::probe::Cheat;
pub use choices::{Conversion, Route, Sharing, Verification};
pub use engines::{Engine, Options, ScaleEngine, Summary};
pub use error::{Check, Error, Unusable};
pub use meter::{Cost, Costs, PhaseCosts, SpanCost, SpanCosts};
pub use plan::{Counts, Plan};
pub use run::{Output, Request};
pub use session::{Job, Session};
pub use sharing::{Handover, Resharing, Share, Wiped};
pub use tally::{Conditions, Prediction};

/// Whether this build has the feature `cheat`. If so, it must not be given a stored key.
pub const CAN_CHEAT: bool = cfg!(feature = "cheat");

/// Fills `bytes` from the operating system.
fn system_random(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the system gives randomness");
}
