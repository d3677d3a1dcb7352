//! Where a party can deviate in this sharing, and by when that must be noticed. Each deviation keeps its own view in step.

use quorate_algebra::Ring;

use crate::channel::Channel;
use crate::channel::probe::{Act, Caught};
use crate::sharing::{Part, Shared};

const BEFORE_USE: Caught = Caught::AlwaysBefore(&Act::START_OPENING);

/// It has other scalars authenticated by one peer than it keeps, and than it gives the others.
pub const PIECES: Act = Act::cheat("pieces", Caught::IfItMatters);
/// It uses another scalar for some bits of a peer's MAC key. That changes nothing if those bits are 0.
pub const DIFFERENCES: Act = Act::cheat("differences", Caught::IfItMatters);
/// It sends another `b` in some OTs. That changes nothing if the peer's bits of `a` are 0.
pub const TRANSFERS: Act = Act::cheat("transfers", Caught::IfItMatters);
/// It has other pieces of the products that are then combined.
pub const PRODUCTS: Act = Act::cheat("products", BEFORE_USE);
/// It authenticates other pieces of the kept and of the sacrificed product, with the same error in both.
pub const TRIPLE: Act = Act::cheat("triple of scalars", BEFORE_USE);
/// It enters other integers as scalars than as bits.
pub const INTEGERS: Act = Act::cheat("integers", BEFORE_USE);
/// It authenticates other carries of the sum that checks those.
pub const CARRIES: Act = Act::cheat("carries", BEFORE_USE);
/// It claims another result of that sum.
pub const TOTAL: Act = Act::cheat("total", Caught::AtOnce);

pub fn twist_opening<R: Ring>(channel: &Channel, mut x: Shared<R>) -> Shared<R> {
    channel.twist(Act::OPENED, &mut x.parts[0]);
    x
}

/// The `pieces` are `count` each of `a`, `b`, `c`, and the sacrificed `a` and `c`.
pub fn twist_triples<R: Ring>(channel: &Channel, mut pieces: Part<R>, count: usize) -> Part<R> {
    let errors = channel.twisted(TRIPLE, Part::zeros(count));
    for (at, &error) in errors.iter().enumerate() {
        pieces[2 * count + at] = pieces[2 * count + at].plus(error);
        pieces[4 * count + at] = pieces[4 * count + at].minus(error);
    }
    pieces
}
