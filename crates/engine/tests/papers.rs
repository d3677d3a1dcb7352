//! The papers' own protocols give what ours give, at the papers' counts; and the building blocks are what they claim to be.

mod common;

use itertools::{Itertools, iproduct};
use quorate_algebra::Curve;
use quorate_engine::*;
use quorate_programs::Protocol;
use quorate_programs::lakey::{self, Instance};
use quorate_programs::prf::Prf;
use quorate_testkit::sample;

use self::common::{LOOPBACK, QUICK, cases, plan, structures, threshold};

/// The counts of a request at (3,1), its online rounds, and those of the part `span`.
fn counted(line: &str, options: Options, span: &str) -> (Counts, u64, u64) {
    let plan = plan(&cases::workload(line).graph, &threshold(3, 1), options, 1).unwrap();
    let prediction = plan.predict(1, &LOOPBACK);
    (
        plan.summary().counts,
        prediction.online.rounds,
        prediction.spans[1][span].cost.rounds,
    )
}

#[test]
fn lakey_takes_the_random_bits_and_the_rounds_of_table_2() {
    for line in include_str!("../../../Data/papers/lakey.csv")
        .lines()
        .skip(3)
    {
        let row = line.split(',').collect_vec();
        let [rounds, bits] = [row[4], row[5]].map(|figure| figure.parse::<u64>().unwrap());
        // The parties accept before each layer of openings, and once agree and once accept around the whole.
        let layers = if row[0].contains("sec") { 1 } else { 2 };
        for sec in [40, 64] {
            let (counts, all, own) = counted(
                &format!("lakey instance={} protocol=paper", row[0]),
                Options { sec, ..QUICK },
                "derivation",
            );
            assert_eq!(
                (counts.random_bits as u64, own, all),
                (bits, rounds + layers, rounds + layers + 2),
                "{line}"
            );
        }
    }
}

#[test]
fn both_protocols_derive_the_same_key_from_the_same_entries() {
    let access = threshold(3, 1);
    for instance in sample(Instance::ALL, 2) {
        let mask = if instance.name().contains("32") {
            u32::MAX
        } else {
            0xfff
        };
        // The largest entries give the largest products, and zeros a borrow from every mask.
        let keys: [fn(usize) -> u32; 3] = [cases::random_entry, |_| u32::MAX, |_| 0];
        for entry in keys {
            let mut case = cases::derivation(instance, 2);
            case.secrets = cases::master_key(instance, entry);
            let ours = case.on(&access, QUICK).outputs();

            let entries = instance
                .secrets()
                .iter()
                .flat_map(|kind| 0..kind.count())
                .collect_vec();
            let scalar = |index| [&(entry(index) & mask).to_le_bytes()[..], &[0; 28]].concat();
            let expected = lakey::derive_in_clear(
                instance,
                Curve::Secp256k1,
                &case.secrets,
                &case.requests[0][0],
            );
            case.secrets = vec![entries.into_iter().flat_map(scalar).collect()];
            case.graph =
                cases::workload(&format!("lakey instance={instance} protocol=paper")).graph;
            assert!(
                case.on(&access, QUICK).outputs() == ours && ours[0][0] == expected,
                "{instance}"
            );
        }
    }
}

#[test]
fn both_protocols_give_the_same_signature() {
    for scheme in ["rescue-ed25519ph", "rescue-ed448", "ed448-paper"] {
        let program = if scheme.starts_with("rescue") {
            "rescue-eddsa"
        } else {
            "eddsa"
        };
        let mut case = cases::signature(scheme);
        let ours = case.on(&threshold(3, 1), QUICK).outputs();
        case.graph = cases::workload(&format!("{program} scheme={scheme} protocol=paper")).graph;
        assert_eq!(case.on(&threshold(3, 1), QUICK).outputs(), ours);
    }
    assert_eq!(counted("eddsa protocol=paper", QUICK, "hash").0.dabits, 512);
}

#[test]
fn rescue_takes_four_rounds_for_each_of_its_own_by_the_paper_and_two_by_ours() {
    for (flags, rounds) in [
        ("", 12),
        ("width=4", 16),
        ("width=9 rounds=3", 3),
        ("scheme=rescue-ed448", 12),
    ] {
        for (protocol, each) in [("paper", 4), ("best", 2)] {
            let line = format!("rescue-eddsa {flags} protocol={protocol}");
            let options = Options {
                goal: Some(quorate_circuits::Goal::Depth),
                ..QUICK
            };
            assert_eq!(counted(&line, options, "hash").2, each * rounds, "{line}");
            cases::of(&cases::workload(&line))
                .on(&threshold(3, 1), options)
                .assert_right();
        }
    }
}

#[test]
fn every_prf_is_right_by_its_papers_protocol_on_every_engine() {
    let papers = Prf::all().filter_map(|prf| prf.by(Protocol::Paper).ok());
    for (prf, engine) in iproduct!(papers, Engine::all()) {
        let options = Options {
            engine: Some(engine),
            ..QUICK
        };
        cases::of(&prf.workload())
            .on(&threshold(3, 1), options)
            .assert_right();
    }
    let (counts, _, rounds) = counted("lowmc variant=plain protocol=paper", QUICK, "prf");
    assert_eq!((rounds, counts.random_bits), (26, 13 * 256));
    assert_eq!(counted("lowmc protocol=paper", QUICK, "prf").2, 13);
    let (counts, ..) = counted("legendre protocol=paper", QUICK, "prf");
    assert_eq!(
        (
            counts.triples,
            counts.squares,
            counts.random_bits,
            counts.dabits
        ),
        (2, 1, 1, 0)
    );
    let (counts, ..) = counted("mimc variant=basic", QUICK, "prf");
    assert_eq!(
        (
            counts.products,
            counts.triples,
            counts.squares,
            counts.openings
        ),
        (146, 73, 73, 146)
    );
    for variant in ["basic", "cube"] {
        let line = format!("mimc variant={variant} protocol=paper");
        let (counts, ..) = counted(&line, QUICK, "prf");
        assert_eq!((counts.products, counts.openings), (146, 3 * 73));
    }
}

#[test]
fn building_blocks_are_right_and_fresh_and_their_judges_refuse_a_changed_output() {
    let blocks = [
        "dabits",
        "dabits curve=field127",
        "edabits",
        "edabits length=1",
        "random-bits curve=ed448",
        "triples curve=p256",
    ];
    let keys =
        ["ed25519", "ed448", "rescue-ed448", "lakey"].map(|name| format!("keygen type={name}"));
    let is_shamir = [false, true].into_iter().cycle();
    let committees = sample(structures(), 3).zip(is_shamir).collect_vec();
    let runs = iproduct!(blocks, &committees, [64])
        .chain(keys.iter().map(|line| (&line[..], &committees[0], 2)));
    for (line, (access, is_shamir), batch) in runs {
        let workload = cases::workload(line);
        let mut case = cases::of(&workload);
        case.requests = vec![Vec::new(); batch];
        let sharing = if *is_shamir && access.corrupt().is_some() {
            Sharing::Shamir
        } else {
            Sharing::Replicated
        };
        let outputs = case.on(access, Options { sharing, ..QUICK }).outputs();
        assert!(
            outputs
                .iter()
                .all(|outputs| workload.accepts(&[], &[], 0, outputs)),
            "{line} on {access}"
        );
        assert!(!outputs.iter().all_equal(), "{line}");
        for place in 0..outputs[0].len() {
            let mut changed = outputs[0].clone();
            changed[place][0] ^= 2;
            assert!(
                !workload.accepts(&[], &[], 0, &changed),
                "{line} at {place}"
            );
        }
    }
}
