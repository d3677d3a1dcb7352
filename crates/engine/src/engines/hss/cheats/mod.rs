//! Cheaters against garbling.

mod each_check;
mod masks;
mod one_honest;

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
