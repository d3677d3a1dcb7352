//! Where a party can deviate in garbling, and by when that must be noticed.

use crate::Route;
use crate::channel::probe::{Act, Caught};

const BEFORE_ROWS: Caught = Caught::Before(&ROWS);

/// It opens its share of authenticated bits.
pub const AUTHENTICATED: Act = Act {
    in_step: Act::EVERY_ROUTE,
    ..Act::cheat("authenticated opening", Caught::AtOnce)
};
/// It computes its share of an authenticated triple.
pub const TRIPLE: Act = Act::cheat("triple", BEFORE_ROWS);
/// It authenticates its piece of the masks of the inputs and outputs, for one garbling.
pub const COPY: Act = Act::cheat("copy", BEFORE_ROWS);
/// It sends its share of garbled rows. On the majority route, a party that does not garble need not hear from
/// anyone between two slabs.
pub const ROWS: Act = Act {
    in_step: &[Route::Ot],
    ..Act::cheat("garbled rows", Caught::IfItMatters)
};
/// It sends its labels of the inputs.
pub const LABELS: Act = Act::cheat("labels", Caught::IfItMatters);
/// Between two parties, the garbler sends the lowest bit of each label for 0, and the evaluator each masked result.
pub const COLOURS: Act = Act::cheat("colours", Caught::Always);
pub const RESULTS: Act = Act::cheat("masked results", Caught::AtOnce);
