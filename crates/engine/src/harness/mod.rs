//! The cheating harness. It exists only in this crate's own tests, as do the hooks that it uses.
//!
//! Real parties run on loopback, one thread each, and one of them or a coalition deviates at one place. Every trial is
//! held to the same terms: the honest parties give the right outputs, public or secret, or abort; and the deviation is
//! noticed as early as its [`Act`] says. Each protocol declares its acts and its own cheats beside its code.

mod choices;
#[path = "../../tests/common/mod.rs"]
mod common;
mod lifetime;
mod points;
mod programs;
mod shifted;
pub(crate) mod sweep;

pub(crate) use self::common::*;
pub(crate) use crate::channel::probe::{Act, Caught, Deviation, Event, Learned, Probe, Twist};
use crate::{Check, Error, Options, Output};

pub(crate) const CHEATER: usize = 1;

/// How one party fared.
pub(crate) struct Outcome {
    pub result: Result<Vec<Vec<Output>>, Error>,
    pub events: Vec<Event>,
    pub learned: Vec<Learned>,
    /// Its messages.
    pub sent: Vec<Learned>,
    /// The rounds that it took part in.
    pub rounds: usize,
    pub costs: crate::Costs,
}

impl Bench<'_> {
    pub(crate) fn run(&self, cheaters: &[usize], deviation: Option<&Deviation>) -> Vec<Outcome> {
        self.run_within(&[], cheaters, deviation)
    }

    /// No check fails at a member of the `coalition`.
    fn run_within(
        &self,
        coalition: &[usize],
        cheaters: &[usize],
        deviation: Option<&Deviation>,
    ) -> Vec<Outcome> {
        quorate_net::on_loopback(self.access.parties(), TIMEOUT, |mesh| {
            let probe =
                Probe::install(deviation.filter(|_| cheaters.contains(&mesh.me())).cloned());
            if coalition.contains(&mesh.me()) {
                probe.collude();
            }
            let (result, costs) = self.run_party(mesh);
            Outcome {
                result,
                events: probe.events(),
                learned: probe.all_learned(),
                sent: probe.all_sent(),
                rounds: probe.rounds(),
                costs,
            }
        })
    }

    /// Deviates at the first `act` in the part `span` that has `len` bytes, or else more.
    pub(crate) fn deviate(&self, act: Act, span: &str, len: usize, twist: Twist) -> Vec<Outcome> {
        self.trial(&[CHEATER], &self.place(CHEATER, (act, span, len), twist))
    }

    /// That deviation, for any `cheater`.
    pub(crate) fn place(
        &self,
        cheater: usize,
        (act, span, len): (Act, &str, usize),
        twist: Twist,
    ) -> Deviation {
        let events = self.run(&[], None).swap_remove(cheater).events;
        let acts = || events.iter().filter(|event| event.act == act);
        let exact = acts().position(|event| event.span == span && event.len == len && len > 1);
        let nth = exact.or_else(|| acts().position(|event| event.span == span && event.len >= len));
        Deviation {
            act,
            nth: nth.expect("such a place"),
            twist,
        }
    }

    /// Whether `cheater` does the same again in the round of `deviation`.
    fn is_for_each_peer(&self, cheater: usize, deviation: &Deviation) -> bool {
        let events = self.run(&[], None).swap_remove(cheater).events;
        let mut acts = events
            .iter()
            .filter(|event| event.act == deviation.act)
            .skip(deviation.nth);
        let [first, second] = [(); 2].map(|()| acts.next().map(|event| (event.round, event.len)));
        first == second
    }

    /// Runs with a deviation, holds the honest parties to the terms, and gives their outcomes.
    pub(crate) fn trial(&self, cheaters: &[usize], deviation: &Deviation) -> Vec<Outcome> {
        self.trial_within(
            if self.access.is_additive() {
                cheaters
            } else {
                &[]
            },
            cheaters,
            deviation,
        )
    }

    /// The same, where the `cheaters` have a `coalition` that overlooks every failed check.
    pub(crate) fn trial_within(
        &self,
        coalition: &[usize],
        cheaters: &[usize],
        deviation: &Deviation,
    ) -> Vec<Outcome> {
        let context = format!(
            "{deviation:?} by {cheaters:?} within {coalition:?} on ({}) with {:?}",
            self.access, self.plan.choices
        );
        let outcomes = self.run_within(coalition, cheaters, Some(deviation));
        let deviated = deviation
            .find(&outcomes[cheaters[0]].events)
            .unwrap_or_else(|| panic!("no such place: {context}"))
            .round;
        let honest = outcomes.into_iter().enumerate();
        let honest = Vec::from_iter(
            honest.filter(|(party, _)| !cheaters.contains(party) && !coalition.contains(party)),
        );
        let finished = Vec::from_iter(
            honest
                .iter()
                .filter_map(|(party, outcome)| Some((*party, outcome.result.as_ref().ok()?))),
        );
        for (request, outputs) in self.expected.iter().enumerate() {
            for (place, expected) in outputs.iter().enumerate() {
                let output = self.open(&finished, request, place);
                assert!(
                    self.case.randomized || output.is_none_or(|output| output == *expected),
                    "a wrong answer: {context}"
                );
            }
            let whole: Option<Vec<_>> = (0..outputs.len())
                .map(|place| self.open(&finished, request, place))
                .collect();
            if let Some((judge, whole)) = self.judge.zip(whole) {
                assert!(
                    judge.accepts(&[], &[], request, &whole),
                    "a wrong answer: {context}"
                );
            }
        }

        let honest: Vec<Outcome> = honest.into_iter().map(|(_, outcome)| outcome).collect();
        let noticed_late =
            |outcome: &Outcome| matches!(failed_check(outcome), Some(Check::Host(_)));
        assert!(
            !honest.iter().any(noticed_late),
            "a wrong value was opened: {context}"
        );
        let after = |round: usize, wanted: &dyn Fn(Act) -> bool| {
            any_event(&honest, |event| event.round > round && wanted(event.act))
        };
        let stopped = honest.iter().filter(|outcome| outcome.result.is_err());
        if let Some(stop) = stopped.map(|outcome| outcome.rounds).min() {
            assert!(
                !after(stop, &|act| act.in_step.contains(&self.plan.choices.route)),
                "a party went on alone: {context}"
            );
        }
        if let Twist::HangUp = deviation.twist {
            assert!(
                !after(deviated, &|act| [Act::COIN, Act::RELEASE].contains(&act)),
                "nobody waited: {context}"
            );
        }
        let caught = deviation.act.caught.expect("a party can deviate there");
        if let Caught::Before(next) | Caught::AlwaysBefore(next) = caught {
            assert!(
                !after(deviated, &|act| act == *next),
                "the {} came before a check: {context}",
                next.name
            );
        }
        if let Caught::AlwaysBefore(_) | Caught::Always = caught {
            assert!(
                honest.iter().all(|outcome| failed_check(outcome).is_some()),
                "unnoticed: {context}"
            );
        }
        let at_once =
            |outcome: &Outcome| failed_check(outcome).is_some() && outcome.rounds == deviated + 1;
        assert!(
            caught != Caught::AtOnce || honest.iter().any(at_once),
            "not noticed in its round: {context}"
        );
        honest
    }
}

impl Case {
    /// How the one honest party fares when the others collude in one deviation: each of two, and the last of three.
    pub(crate) fn against_one_honest(
        &self,
        place: (Act, &str, usize),
        twist: &Twist,
    ) -> [Vec<Outcome>; 3] {
        [&[0][..], &[1], &[0, 1]].map(|coalition| {
            let access = threshold(coalition.len() + 1, coalition.len());
            let bench = self.on(&access, ONE_HONEST);
            let cheater = coalition[coalition.len() - 1];
            let mut deviation = bench.place(cheater, place, twist.clone());
            // It turns to the honest party last.
            deviation.nth +=
                usize::from(coalition.len() > 1 && bench.is_for_each_peer(cheater, &deviation));
            bench.trial_within(coalition, &[cheater], &deviation)
        })
    }
}

/// The quickest options on each engine of the table.
pub(crate) fn engines() -> impl Iterator<Item = Options> {
    crate::Engine::all().map(|engine| Options {
        engine: Some(engine),
        ..QUICK
    })
}

#[track_caller]
pub(crate) fn assert_caught(outcomes: &[Outcome], check: Check) {
    let errors: Vec<_> = outcomes
        .iter()
        .map(|outcome| outcome.result.as_ref().err())
        .collect();
    assert!(
        outcomes
            .iter()
            .any(|outcome| failed_check(outcome) == Some(check)),
        "{errors:?}"
    );
    assert!(
        errors
            .iter()
            .all(|error| error.is_some_and(Error::is_failed_check)),
        "not all were told: {errors:?}"
    );
}

pub(crate) fn any_event(outcomes: &[Outcome], wanted: impl Fn(&Event) -> bool) -> bool {
    outcomes
        .iter()
        .flat_map(|outcome| &outcome.events)
        .any(wanted)
}

/// The check of its own that stopped a party.
pub(crate) fn failed_check(outcome: &Outcome) -> Option<Check> {
    if let Err(Error::Check(check)) = outcome.result {
        Some(check)
    } else {
        None
    }
}

#[test]
#[should_panic(expected = "a wrong answer")]
fn a_wrong_secret_output_fails_a_trial() {
    let case = cases::everything(false, 1);
    let access = threshold(3, 1);
    let mut bench = case.on(&access, QUICK);
    // The last output is the one that stays shared.
    bench.expected[0].last_mut().unwrap()[0] ^= 1;
    bench.trial(
        &[CHEATER],
        &Deviation {
            act: Act::MESSAGE,
            nth: 0,
            twist: Twist::At(Vec::new()),
        },
    );
}
