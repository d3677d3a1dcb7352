//! Cheaters against garbling.

mod each_check;
mod masks;

use crate::harness::sweep::structures;
use crate::harness::{QUICK, cases, threshold};
use crate::{Engine, Options, Route};

const GARBLED: Options = Options {
    engine: Some(Engine::of("hss")),
    ..QUICK
};
const OT: Options = Options {
    route: Route::Ot,
    ..GARBLED
};

/// Where a party can deviate, and by when that must be noticed.
pub(crate) mod acts {
    use crate::Route;
    use crate::channel::probe::{Act, Caught};

    const BEFORE_ROWS: Caught = Caught::Before(&ROWS);

    /// It gives one peer another offset than the others.
    pub const OFFSET: Act = Act::cheat("offset", BEFORE_ROWS);
    /// It has other bits authenticated by one peer than by the others.
    pub const CHOICES: Act = Act::cheat("choices", BEFORE_ROWS);
    /// It opens its share of authenticated bits.
    pub const AUTHENTICATED: Act = Act {
        in_step: Act::EVERY_ROUTE,
        ..Act::cheat("authenticated opening", Caught::AtOnce)
    };
    /// It computes its share of an authenticated triple.
    pub const TRIPLE: Act = Act::cheat("triple", BEFORE_ROWS);
    /// It makes the replicated copy of its share of authenticated bits.
    pub const COPY: Act = Act::cheat("copy", BEFORE_ROWS);
    /// It sends its share of garbled rows. On the majority route, a party that does not garble need not hear from
    /// anyone between two slabs.
    pub const ROWS: Act = Act {
        in_step: &[Route::Ot],
        ..Act::cheat("garbled rows", Caught::IfItMatters)
    };
    /// It sends its labels of the inputs.
    pub const LABELS: Act = Act::cheat("labels", Caught::IfItMatters);
}

#[test]
fn garbling_on_every_structure() {
    for access in structures() {
        cases::adder()
            .on(&access, GARBLED)
            .sweep(if access.parties() == 3 { 10 } else { 1 });
    }
    cases::everything(true, 2)
        .on(&threshold(3, 1), GARBLED)
        .sweep(2);
    cases::signature("ed25519-paper")
        .on(&threshold(3, 1), GARBLED)
        .sweep(1);
}

#[test]
fn garbling_from_oblivious_transfer() {
    cases::adder().on(&threshold(3, 1), OT).sweep(2);
}
