//! Cheaters against those forms of our own programs that the registry's defaults do not reach.

use quorate_algebra::Curve;
use quorate_circuits::Goal;
use quorate_programs::eddsa::KeyType;
use quorate_programs::lakey::Instance;
use quorate_programs::prf::Prf;

use super::sweep::{DABITS, SHAMIR};
use super::{Case, QUICK, cases, engines, structures, threshold};
use crate::{Conversion, Options, Sharing};

fn case(prf: Prf) -> Case {
    cases::of(&prf.workload())
}

#[test]
fn eddsa() {
    let access = threshold(3, 1);
    cases::keygen(KeyType::Ed25519, &[7; 32])
        .on(&access, QUICK)
        .sweep(1);
    cases::signature("ed25519").on(&access, QUICK).sweep(3);
    cases::signature("ed448ph").on(&access, QUICK).sweep(2);
    cases::signature("ed25519-paper")
        .on(
            &access,
            Options {
                sharing: Sharing::Shamir,
                ..DABITS
            },
        )
        .sweep(1);
    cases::signature("ed25519")
        .on(&threshold(5, 2), QUICK)
        .sweep(1);
}

#[test]
fn rescue() {
    cases::keygen(KeyType::RescueEd25519, &[7; 32])
        .on(&threshold(3, 1), QUICK)
        .sweep(1);
    for goal in [Goal::Size, Goal::Depth] {
        let options = Options {
            goal: Some(goal),
            ..QUICK
        };
        cases::signature("rescue-ed25519ph")
            .on(&threshold(3, 1), options)
            .sweep(4);
    }
    cases::signature("rescue-ed448")
        .on(&threshold(4, 1), SHAMIR)
        .sweep(1);
}

#[test]
fn derivation_and_ecdsa() {
    for access in quorate_testkit::sample([threshold(3, 1), threshold(5, 2)], 2) {
        let most = if access.parties() == 3 { 4 } else { 1 };
        cases::derivation(Instance::REG12, 1)
            .on(&access, QUICK)
            .sweep(most);
        cases::derivation("asec12".parse().unwrap(), 1)
            .on(&access, QUICK)
            .sweep(most);
        cases::ecdsa(Curve::Secp256k1)
            .on(&access, QUICK)
            .sweep(most);
    }
    cases::derivation(Instance::REG12, 9)
        .on(&threshold(3, 1), QUICK)
        .sweep(1);
    cases::ecdsa(Curve::P256)
        .on(&threshold(3, 1), SHAMIR)
        .sweep(2);
}

#[test]
fn each_prf_is_right_on_a_structure_that_is_no_threshold_and_with_the_other_options() {
    let general = structures()
        .into_iter()
        .find(|access| access.corrupt().is_none())
        .unwrap();
    for case in Prf::all().map(case) {
        case.on(
            &general,
            Options {
                conversion: Some(Conversion::EdaBits),
                ..QUICK
            },
        )
        .assert_right();
        for options in engines() {
            case.on(
                &threshold(3, 1),
                Options {
                    sharing: Sharing::Shamir,
                    ..options
                },
            )
            .assert_right();
        }
    }
}

#[test]
fn a_cheater_in_any_part_changes_no_value() {
    for (program, variant) in [
        ("mimc", "cube"),
        ("legendre", "bit"),
        ("naor-reingold", "const"),
        ("aes", "128"),
    ] {
        case(Prf::named(program, Some(variant)).unwrap())
            .on(&threshold(3, 1), QUICK)
            .sweep(2);
    }
}

#[test]
fn no_point_is_opened_for_an_input_that_is_not_bits() {
    let case = case(Prf::named("naor-reingold", None).unwrap());
    let access = threshold(3, 1);
    let mut bench = case.on(&access, QUICK);
    let two = [&[2][..], &[0; 31]].concat();
    let shares =
        crate::Share::deal(&access, case.graph.curve, case.graph.secrets[0], &two).unwrap();
    bench
        .jobs
        .iter_mut()
        .zip(shares)
        .for_each(|(job, share)| *job.1.last_mut().unwrap() = share);
    for outcome in bench.run(&[], None) {
        assert!(outcome.result.is_err_and(|error| error.is_failed_check()));
        let last = outcome
            .events
            .iter()
            .rfind(|event| event.act == super::Act::RELEASE);
        assert_eq!(last.map(|event| event.span), Some("input check"));
    }
}

#[test]
fn the_papers_own_protocols() {
    for (line, most) in [
        ("lakey instance=fsec12 dimension=3", 8),
        ("lakey instance=opt32 dimension=2 sign=true", 1),
        ("rescue-eddsa width=3 rounds=2", 8),
        ("lowmc variant=plain", 2),
        ("legendre variant=bit", 4),
        ("naor-reingold variant=const", 1),
        ("rescue rounds=2", 2),
    ] {
        let case = cases::of(&cases::workload(&format!("{line} protocol=paper")));
        case.on(&threshold(3, 1), QUICK).sweep(most);
        for access in quorate_testkit::sample([threshold(3, 1), threshold(5, 2)], 2) {
            case.on(&access, SHAMIR).sweep(1);
        }
    }
}

#[test]
fn no_cheater_spoils_a_building_block() {
    let access = threshold(3, 1);
    for line in [
        "dabits",
        "edabits length=20",
        "random-bits",
        "triples",
        "keygen type=rescue-ed25519",
    ] {
        let workload = cases::workload(line);
        let case = cases::of(&workload);
        for options in [QUICK, SHAMIR] {
            let mut bench = case.on(&access, options);
            bench.judge = Some(&workload);
            bench.sweep(if line.starts_with("keygen") { 1 } else { 12 });
        }
    }
}
