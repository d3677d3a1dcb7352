//! The cheating harness. It exists only in this crate's own tests, as do the hooks that it uses.
//!
//! Real parties run on loopback, one thread each, and one of them or a coalition deviates at one place.
//! Every trial is held to the same terms: an honest party gives the right answer or aborts, nobody honest
//! releases anything after a product was falsified, and nobody honest tosses a coin or releases anything
//! once another honest party has stopped.

mod cases;
mod choices;
mod each_check;
mod garbling;
mod garbling_masks;
mod honest;
mod lifetime;
mod masks;
mod prfs;
mod probe;
mod proof;
mod shifted;
mod sweep;

use std::time::Duration;

use quorate_algebra::Access;
use quorate_dsl::Graph;
use quorate_net::Network;

pub(crate) use self::probe::{Act, Probe};
use self::probe::{Deviation, Event, Twist};
use crate::{Check, Conditions, Error, Job, Options, Output, Plan, Request, Session, Share};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(120);
const QUICK: Options = Options {
    sec: 40,
    engine: Some(crate::Engine::Rss),
    route: crate::Route::Majority,
    verification: Some(crate::Verification::Triples),
    sharing: crate::Sharing::Replicated,
    conversion: None,
    goal: None,
};

const PROVED: Options = Options { verification: Some(crate::Verification::Proof), ..QUICK };
const GARBLED: Options = Options { engine: Some(crate::Engine::Hss), ..QUICK };
const OT: Options = Options { route: crate::Route::Ot, ..GARBLED };
const LOOPBACK: Conditions =
    Conditions { network: Network { rtt: Duration::ZERO, bandwidth: None }, cores: 2 };
const CHEATER: usize = 1;

type Outputs = Vec<Vec<Vec<u8>>>;

/// A program with whole secrets and some requests.
struct Case {
    graph: Graph,
    secrets: Vec<Vec<u8>>,
    requests: Vec<Request>,
    /// Whether the result depends on fresh randomness, and is judged by the program's own verification.
    randomized: bool,
}

/// A case, made ready for one committee.
struct Bench<'a> {
    case: &'a Case,
    access: &'a Access,
    plan: Plan,
    /// What each party is given.
    jobs: Vec<(Vec<u8>, Vec<Share>, Vec<Request>)>,
    expected: Outputs,
}

/// How one party fared.
struct Outcome {
    result: Result<Vec<Vec<Output>>, Error>,
    events: Vec<Event>,
    learned: Vec<probe::Learned>,
    /// Its messages.
    sent: Vec<probe::Learned>,
    /// The rounds that it took part in.
    rounds: usize,
    costs: crate::Costs,
}

impl Case {
    fn on<'a>(&'a self, access: &'a Access, options: Options) -> Bench<'a> {
        let deal =
            |(&kind, secret): (_, &Vec<u8>)| Share::deal(access, self.graph.curve, kind, secret).unwrap();
        let shares: Vec<_> = self.graph.secrets.iter().zip(&self.secrets).map(deal).collect();
        let job = |party: usize| {
            (Vec::new(), shares.iter().map(|shares| shares[party].clone()).collect(), self.requests.clone())
        };
        let clear = |request: &Request| quorate_dsl::clear::run(&self.graph, &self.secrets, request).unwrap();
        Bench {
            case: self,
            access,
            plan: plan(&self.graph, access, options, self.requests.len()).unwrap(),
            jobs: (0..access.parties()).map(job).collect(),
            expected: self.requests.iter().map(clear).collect(),
        }
    }
}

impl Bench<'_> {
    fn run(&self, cheaters: &[usize], deviation: Option<&Deviation>) -> Vec<Outcome> {
        quorate_net::on_loopback(self.access.parties(), TIMEOUT, |mesh| {
            let probe = Probe::install(deviation.filter(|_| cheaters.contains(&mesh.me())).cloned());
            let (label, secrets, requests) = &self.jobs[mesh.me()];
            let mut costs = crate::Costs::default();
            let result = Session::start(mesh, self.access).and_then(|mut session| {
                session
                    .run(&self.plan, Job { label, secrets, requests }, &|_| ())
                    .inspect(|_| costs = session.take_costs())
            });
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

    /// The cost model gives the rounds and bytes of each phase exactly.
    fn assert_predicted(&self, outcomes: &[Outcome]) {
        let prediction = self.plan.predict(self.case.requests.len(), LOOPBACK);
        let measured = |phase: fn(&Outcome) -> &crate::PhaseCosts| {
            let bytes =
                outcomes.iter().flat_map(|outcome| phase(outcome).spans.values()).map(|cost| cost.bytes);
            (phase(&outcomes[0]).rounds, bytes.sum())
        };
        assert_eq!(
            [prediction.offline, prediction.online].map(|cost| (cost.rounds, cost.bytes)),
            [measured(|outcome| &outcome.costs.offline), measured(|outcome| &outcome.costs.online)],
            "on ({}) with {:?}: {:?}",
            self.access,
            self.plan.choices,
            outcomes[0].result.as_ref().err()
        );
    }

    /// Runs honestly, and gives the outputs with the secret ones put together.
    fn outputs(&self) -> Outputs {
        let outcomes = self.run(&[], None);
        self.assert_predicted(&outcomes);
        let results: Vec<_> = outcomes.into_iter().map(|outcome| outcome.result.unwrap()).collect();
        let graph = &self.case.graph;
        let output = |request: usize, output: usize| {
            let (mut copies, mut shares) = (Vec::new(), Vec::new());
            results.iter().for_each(|result| match &result[request][output] {
                Output::Public(bytes) => copies.push(bytes.clone()),
                Output::Secret(share) => shares.push(share),
            });
            assert!(copies.iter().all(|copy| *copy == copies[0]));
            let kind = graph.nodes[graph.outputs[output]].kind;
            copies
                .pop()
                .unwrap_or_else(|| Share::combine(self.access, graph.curve, kind, &shares).unwrap().to_vec())
        };
        (0..self.expected.len())
            .map(|request| (0..graph.outputs.len()).map(|index| output(request, index)).collect())
            .collect()
    }

    #[track_caller]
    fn assert_right(&self) {
        assert_eq!(self.outputs(), self.expected, "on ({}) with {:?}", self.access, self.plan.choices);
    }

    /// The online rounds, and the bytes that all parties send in both phases.
    fn cost(&self) -> (u64, u64) {
        let outcomes = self.run(&[], None);
        let phases = outcomes.iter().flat_map(|outcome| [&outcome.costs.offline, &outcome.costs.online]);
        (
            outcomes[0].costs.online.rounds,
            phases.flat_map(|phase| phase.spans.values()).map(|cost| cost.bytes).sum(),
        )
    }

    /// Deviates at the first `act` in the part `span` that has `len` bytes, or else more.
    fn deviate(&self, act: Act, span: &str, len: usize, twist: Twist) -> Vec<Outcome> {
        let events = self.run(&[], None).swap_remove(CHEATER).events;
        let acts = || events.iter().filter(|event| event.act == act);
        let exact = acts().position(|event| event.span == span && event.len == len && len > 1);
        let nth = exact.or_else(|| acts().position(|event| event.span == span && event.len >= len));
        self.trial(&[CHEATER], &Deviation { act, nth: nth.expect("such a place"), twist })
    }

    /// Runs with a deviation, holds the honest parties to the terms, and gives their outcomes.
    fn trial(&self, cheaters: &[usize], deviation: &Deviation) -> Vec<Outcome> {
        let context =
            format!("{deviation:?} by {cheaters:?} on ({}) with {:?}", self.access, self.plan.choices);
        let (cheating, honest): (Vec<_>, Vec<_>) = self
            .run(cheaters, Some(deviation))
            .into_iter()
            .enumerate()
            .partition(|(party, _)| cheaters.contains(party));
        let honest: Vec<Outcome> = honest.into_iter().map(|(_, outcome)| outcome).collect();
        let deviated =
            deviation.find(&cheating[0].1.events).unwrap_or_else(|| panic!("no such place: {context}")).round;

        for outcome in &honest {
            for (outputs, expected) in outcome.result.iter().flatten().zip(&self.expected) {
                let right = |(output, expected): (&Output, &Vec<u8>)| !matches!(output, Output::Public(bytes) if bytes != expected);
                assert!(
                    self.case.randomized || outputs.iter().zip(expected).all(right),
                    "a wrong answer: {context}"
                );
            }
            let noticed_late = matches!(outcome.result, Err(Error::Check(Check::Host(_))));
            assert!(!noticed_late, "a wrong value was opened: {context}");
        }
        let none_after = |round: usize, acts: &[Act]| {
            honest
                .iter()
                .flat_map(|outcome| &outcome.events)
                .all(|event| event.round <= round || !acts.contains(&event.act))
        };
        if let Some(stop) =
            honest.iter().filter(|outcome| outcome.result.is_err()).map(|outcome| outcome.rounds).min()
        {
            // On the other route, a party that does not garble need not hear from anyone between two slabs.
            let rows = if self.plan.choices.route == crate::Route::Ot { Act::Rows } else { Act::Release };
            assert!(
                none_after(stop, &[Act::Coin, Act::Release, Act::Authenticated, rows]),
                "a party went on alone: {context}"
            );
        }
        match (deviation.act, &deviation.twist) {
            (_, Twist::HangUp) => {
                assert!(none_after(deviated, &[Act::Coin, Act::Release]), "nobody waited: {context}")
            }
            (Act::Piece, _) => {
                assert!(
                    none_after(deviated, &[Act::StartOpening]),
                    "an opening came before its check: {context}"
                );
                assert!(honest.iter().all(|outcome| failed_check(outcome).is_some()), "unnoticed: {context}");
            }
            (Act::Offset | Act::Choices | Act::Triple | Act::Copy, _) => {
                assert!(none_after(deviated, &[Act::Rows]), "garbling came before a check: {context}")
            }
            (Act::Opened | Act::Authenticated, _) => {
                let at_once =
                    |outcome: &Outcome| failed_check(outcome).is_some() && outcome.rounds == deviated + 1;
                assert!(honest.iter().any(at_once), "not noticed in its round: {context}");
            }
            _ => {}
        }
        honest
    }
}

#[track_caller]
fn assert_caught(outcomes: &[Outcome], check: Check) {
    let errors: Vec<_> = outcomes.iter().map(|outcome| outcome.result.as_ref().err()).collect();
    assert!(outcomes.iter().any(|outcome| failed_check(outcome) == Some(check)), "{errors:?}");
    assert!(
        errors.iter().all(|error| error.is_some_and(Error::is_failed_check)),
        "not all were told: {errors:?}"
    );
}

fn any_event(outcomes: &[Outcome], wanted: impl Fn(&Event) -> bool) -> bool {
    outcomes.iter().flat_map(|outcome| &outcome.events).any(wanted)
}

fn plan(graph: &Graph, access: &Access, options: Options, batch: usize) -> Result<Plan, Error> {
    Plan::new(graph, access, options, batch, LOOPBACK)
}

/// The check of its own that stopped a party.
fn failed_check(outcome: &Outcome) -> Option<Check> {
    if let Err(Error::Check(check)) = outcome.result { Some(check) } else { None }
}

/// Every structure in `Data/`.
pub(crate) fn structures() -> Vec<Access> {
    quorate_testkit::structure_files().iter().map(|text| Access::from_toml(text).unwrap()).collect()
}

fn threshold(parties: usize, corrupt: usize) -> Access {
    Access::threshold(parties, corrupt).unwrap()
}
