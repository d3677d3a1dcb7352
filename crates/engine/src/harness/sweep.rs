//! Deviations of every kind, at every named part, by whichever parties take a step there.
//!
//! With `QUORATE_THOROUGH` set, as `scripts/thorough` sets it, the sweeps cover every structure and more places.

use itertools::{Itertools, iproduct};
use quorate_algebra::Replicated;
use quorate_dsl::Arguments;
use quorate_programs::Registry;
use quorate_testkit::is_thorough;

use super::{Act, Bench, Deviation, PROVED, QUICK, Twist, cases, engines, threshold};
use crate::{Conversion, Options, Sharing};

pub(super) const SHAMIR: Options = Options {
    sharing: Sharing::Shamir,
    ..QUICK
};
pub(super) const DABITS: Options = Options {
    conversion: Some(Conversion::DaBits),
    ..QUICK
};

/// The structures to sweep.
pub(crate) fn structures() -> Vec<Replicated> {
    super::structures()
        .into_iter()
        .filter(|access| is_thorough() || access.parties() <= 4)
        .collect()
}

impl Bench<'_> {
    /// Tries up to `most` places of each kind in each part, the last always among them. The cheaters take turns. It
    /// gives the deviations, each with its first cheater.
    pub(crate) fn sweep(&self, most: usize) -> Vec<(usize, Deviation)> {
        let most = if is_thorough() {
            most
        } else {
            most.div_ceil(6)
        };
        let honest = self.run(&[], None);
        let members = self
            .access
            .unqualified()
            .iter()
            .flat_map(|set| set.iter().map(move |party| (set, party)))
            .collect_vec();
        let events = members.iter().flat_map(|&(_, party)| &honest[party].events);
        let steps = events
            .filter(|event| event.act.caught.is_some())
            .map(|event| (event.act, event.span))
            .unique();
        let mut turns = members.iter().cycle();
        let mut trials = Vec::new();
        for ((act, span), twist, turn) in iproduct!(
            steps.collect_vec(),
            [Twist::ONE_ERROR, Twist::HangUp],
            0..most
        ) {
            if matches!(twist, Twist::HangUp) && act != Act::MESSAGE {
                continue;
            }
            let places = |party: usize| {
                let acts = honest[party].events.iter().filter(|event| event.act == act);
                acts.positions(|event| event.span == span).collect_vec()
            };
            let &(set, party) = turns
                .find(|&&(_, party)| !places(party).is_empty())
                .unwrap();
            // A whole coalition can lie about an opening. Elsewhere its members' errors might cancel.
            let cheaters = if act == Act::OPENED {
                set.iter().collect()
            } else {
                vec![party]
            };
            let places = places(party);
            if let Some(&nth) = places
                .iter()
                .rev()
                .step_by(places.len().div_ceil(most))
                .nth(turn)
            {
                let deviation = Deviation { act, nth, twist };
                // Without an honest majority, every other trial has one honest party.
                if self.access.is_additive() && trials.len() % 2 == 0 {
                    self.trial_within(&Vec::from_iter(set.iter()), &cheaters, &deviation);
                } else {
                    self.trial(&cheaters, &deviation);
                }
                trials.push((party, deviation));
            }
        }
        assert!(!trials.is_empty(), "the sweep tried nothing");
        trials
    }
}

#[test]
#[should_panic(expected = "the sweep tried nothing")]
fn a_sweep_without_trials_fails() {
    cases::adder().on(&threshold(3, 1), QUICK).sweep(0);
}

#[test]
fn every_party_cheats_and_every_kind_of_step_of_any_party_is_attacked() {
    let case = cases::adder();
    let access = threshold(3, 1);
    for options in engines() {
        let bench = case.on(&access, options);
        let trials = bench.sweep(1);
        assert_eq!(trials.iter().map(|trial| trial.0).unique().count(), 3);
        let honest = bench.run(&[], None);
        let attacked = trials
            .iter()
            .map(|(party, deviation)| deviation.find(&honest[*party].events).unwrap())
            .collect_vec();
        for step in honest
            .iter()
            .flat_map(|outcome| &outcome.events)
            .filter(|event| event.act.caught.is_some())
        {
            assert!(
                attacked
                    .iter()
                    .any(|event| event.act == step.act && event.span == step.span),
                "{step:?}"
            );
        }
    }
}

#[test]
fn every_program_of_the_registry_on_every_engine() {
    let registry = Registry::standard();
    let access = threshold(3, 1);
    for program in registry.iter() {
        let mut arguments = Arguments::new(program.name);
        if program.name == quorate_programs::circuit::CIRCUIT.name {
            // It has no default, so it is given the smallest circuit.
            arguments.path =
                Some(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/common/and.txt").into());
            arguments.private = vec!["1".into(); 2];
        } else if program.name == quorate_programs::hd::HD.name && !is_thorough() {
            arguments.set("path", "m");
        }
        let case = cases::of(&arguments.workload(&registry).unwrap());
        for options in engines() {
            case.on(&access, options).sweep(1);
        }
    }
}

#[test]
fn many_places_of_a_small_program_among_three_and_four() {
    for access in [threshold(3, 1), threshold(4, 1)] {
        cases::everything(true, 1)
            .on(&access, QUICK)
            .sweep(if access.parties() == 3 { 60 } else { 8 });
        cases::everything(false, 1)
            .on(&access, QUICK)
            .sweep(if access.parties() == 3 { 60 } else { 8 });
    }
}

#[test]
fn every_structure() {
    for access in structures() {
        let most = if access.parties() < 5 { 3 } else { 1 };
        cases::everything(true, 1).on(&access, QUICK).sweep(most);
        cases::everything(false, 1).on(&access, QUICK).sweep(most);
    }
}

#[test]
fn shamir_sharing_with_either_conversion() {
    for access in structures()
        .iter()
        .filter(|access| access.corrupt().is_some())
    {
        let most = if access.parties() == 3 { 10 } else { 1 };
        cases::everything(true, 1).on(access, SHAMIR).sweep(most);
        cases::everything(false, 1).on(access, SHAMIR).sweep(most);
    }
}

#[test]
fn the_zero_knowledge_check_on_every_structure() {
    for access in structures() {
        cases::adder()
            .on(&access, PROVED)
            .sweep(if access.parties() < 5 { 12 } else { 2 });
    }
    cases::everything(true, 1)
        .on(&threshold(3, 1), PROVED)
        .sweep(8);
    cases::everything(false, 9)
        .on(&threshold(3, 1), PROVED)
        .sweep(8);
    cases::signature("ed25519")
        .on(&threshold(3, 1), PROVED)
        .sweep(1);
}

#[test]
fn a_batch() {
    cases::everything(true, 11)
        .on(&threshold(3, 1), DABITS)
        .sweep(3);
}

#[test]
fn a_batch_of_mixed_lengths() {
    for options in engines() {
        cases::uneven(&[2, 5, 0])
            .on(&threshold(3, 1), options)
            .sweep(3);
    }
}
