//! Cheaters against the sharing for a dishonest majority.

mod each_check;
mod masks;

use quorate_algebra::Curve;
use quorate_dsl::Arguments;
use quorate_programs::Registry;
use quorate_testkit::{is_thorough, sample};

use crate::harness::{ONE_HONEST, cases, threshold};
use crate::{Conversion, Options};

#[test]
fn every_kind_of_step_between_two_parties() {
    let access = threshold(2, 1);
    cases::adder().on(&access, ONE_HONEST).sweep(6);
    if is_thorough() {
        let dabits = Options {
            conversion: Some(Conversion::DaBits),
            ..ONE_HONEST
        };
        cases::everything(true, 2).on(&access, ONE_HONEST).sweep(4);
        cases::everything(false, 1).on(&access, dabits).sweep(2);
        cases::signature("ed25519-paper")
            .on(&access, ONE_HONEST)
            .sweep(1);
        cases::ecdsa(Curve::Secp256k1)
            .on(&access, ONE_HONEST)
            .sweep(1);
    }
}

#[test]
fn coalitions_of_all_but_one() {
    let access = threshold(3, 2);
    cases::masked_product().on(&access, ONE_HONEST).sweep(4);
    if is_thorough() {
        cases::private(1).on(&access, ONE_HONEST).sweep(2);
        cases::everything(true, 1).on(&access, ONE_HONEST).sweep(2);
        cases::masked_product()
            .on(&threshold(4, 3), ONE_HONEST)
            .sweep(2);
    }
}

#[test]
fn every_program_of_the_registry_gives_what_its_reference_does() {
    let registry = Registry::standard();
    // The program `circuit` has no default. The tests of the command run it.
    let programs = registry
        .iter()
        .filter(|program| program.name != quorate_programs::circuit::CIRCUIT.name);
    let sizes = if is_thorough() { 2..=4 } else { 2..=2 };
    for (program, parties) in sample(itertools::iproduct!(programs.collect::<Vec<_>>(), sizes), 3) {
        let mut arguments = Arguments::new(program.name);
        if program.name == quorate_programs::hd::HD.name {
            arguments.set("path", if is_thorough() { "m/0'" } else { "m" });
        }
        let workload = arguments.workload(&registry).unwrap();
        let case = cases::of(&workload);
        let access = threshold(parties, parties - 1);
        let bench = case.on(&access, ONE_HONEST);
        if !case.randomized {
            bench.assert_right();
        } else if workload.keygen.is_empty() {
            assert!(
                workload.accepts(&[], &[], 0, &bench.outputs()[0]),
                "{}",
                program.name
            );
        } else {
            // Such a program verifies its own result.
            bench.outputs();
        }
    }
}
