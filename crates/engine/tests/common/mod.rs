//! Programs with whole secrets, run among threads on loopback. It uses only the crate's public names, and the cheating
//! harness builds on it.

// Each of its two users needs only a part.
#![allow(dead_code)]

pub mod cases;

use std::time::Duration;

use quorate_algebra::{Access, Replicated};
use quorate_dsl::graph::{Node, Op};
use quorate_dsl::{Graph, Workload};
use quorate_net::{Mesh, Network};

use crate::{
    Conditions, Costs, Engine, Error, Job, Options, Output, PhaseCosts, Plan, Request, Route,
    Session, Share, Sharing, Verification,
};

pub const TIMEOUT: Duration = Duration::from_secs(120);
pub const QUICK: Options = Options {
    sec: 40,
    engine: Some(Engine::FIRST),
    route: Route::Majority,
    verification: Some(Verification::Triples),
    sharing: Sharing::Replicated,
    conversion: None,
    goal: None,
    threads: None,
};
pub const PROVED: Options = Options {
    verification: Some(Verification::Proof),
    ..QUICK
};
/// For an additive layout.
pub const ONE_HONEST: Options = Options {
    engine: None,
    ..QUICK
};
pub const LOOPBACK: Conditions = Conditions {
    network: Network {
        rtt: Duration::ZERO,
        bandwidth: None,
        links: Vec::new(),
    },
    cores: 2,
    has_stock: false,
};

type Outputs = Vec<Vec<Vec<u8>>>;

/// A program with whole secrets and some requests.
pub struct Case {
    pub graph: Graph,
    pub secrets: Vec<Vec<u8>>,
    pub requests: Vec<Request>,
    /// Whether the result depends on fresh randomness, and is judged by the program's own verification.
    pub randomized: bool,
}

/// A case, made ready for one committee.
pub struct Bench<'a> {
    pub case: &'a Case,
    pub access: &'a Replicated,
    pub plan: Plan,
    /// What each party is given.
    pub jobs: Vec<(Vec<u8>, Vec<Share>, Vec<Request>)>,
    pub expected: Outputs,
    /// What tests the outputs of a randomized case, if it is a workload without a key.
    pub judge: Option<&'a Workload>,
}

/// The engines that can run on `access`.
pub fn engines_for(access: &Access) -> impl Iterator<Item = Engine> + Clone {
    let serves = move |&engine: &Engine| {
        let options = Options {
            engine: Some(engine),
            ..QUICK
        };
        options.layout(access).is_ok()
    };
    Engine::all().filter(serves)
}

impl Case {
    pub fn on<'a>(&'a self, access: &'a Replicated, options: Options) -> Bench<'a> {
        let deal = |((node, _), secret): ((&Node, bool), &Vec<u8>)| match node.op.party() {
            Some(owner) => Share::give(access.parties(), owner, secret),
            None => Share::deal(access, self.graph.curve, node.kind, secret).unwrap(),
        };
        let shares = Vec::from_iter(self.graph.secret_inputs().zip(&self.secrets).map(deal));
        let job = |party: usize| {
            (
                Vec::new(),
                shares.iter().map(|shares| shares[party].clone()).collect(),
                self.requests.clone(),
            )
        };
        let clear = |request: &Request| {
            quorate_dsl::clear::run(&self.graph, &self.secrets, request).unwrap()
        };
        Bench {
            case: self,
            access,
            plan: plan(&self.graph, access, options, self.requests.len()).unwrap(),
            jobs: (0..access.parties()).map(job).collect(),
            expected: self.requests.iter().map(clear).collect(),
            judge: None,
        }
    }
}

impl Bench<'_> {
    /// One party's part. Each has another number of threads.
    pub fn run_party(&self, mesh: Mesh) -> (Result<Vec<Vec<Output>>, Error>, Costs) {
        let (label, secrets, requests) = &self.jobs[mesh.me()];
        let threads = 1 + mesh.me();
        let mut costs = Costs::default();
        let result = Session::start(mesh, self.access).and_then(|mut session| {
            session.set_threads(threads);
            session
                .run(
                    &self.plan,
                    Job {
                        key: None,
                        label,
                        secrets,
                        requests,
                    },
                    &|_| (),
                )
                .inspect(|_| costs = session.take_costs())
        });
        (result, costs)
    }

    fn run_honestly(&self) -> (Vec<Vec<Vec<Output>>>, Vec<Costs>) {
        let all =
            quorate_net::on_loopback(self.access.parties(), TIMEOUT, |mesh| self.run_party(mesh));
        all.into_iter()
            .map(|(result, costs)| (result.unwrap(), costs))
            .unzip()
    }

    /// The cost model gives the rounds and bytes of each phase, each part and each link exactly.
    fn assert_predicted(&self, parties: &[Costs]) {
        let prediction = self.plan.predict(self.case.requests.len(), &LOOPBACK);
        let context = format!("on ({}) with {:?}", self.access, self.plan.summary());
        let phases: [fn(&Costs) -> &PhaseCosts; 2] =
            [|costs| &costs.offline, |costs| &costs.online];
        let totals = [prediction.offline, prediction.online];
        for (phase, total, spans) in itertools::izip!(phases, totals, &prediction.spans) {
            let all = || parties.iter().map(phase);
            let first = phase(&parties[0]);
            let bytes = all().flat_map(|costs| &costs.sent).sum();
            assert_eq!(
                (total.rounds, total.bytes),
                (first.rounds, bytes),
                "{context}"
            );

            let predicted = spans
                .iter()
                .map(|(name, span)| (name, span.cost.rounds, span.cost.bytes));
            let measured = first.spans.iter().map(|(name, span)| {
                (
                    name,
                    span.cost.rounds,
                    all().map(|costs| costs.spans[name].cost.bytes).sum(),
                )
            });
            let is_heard = |&(_, rounds, bytes): &(_, u64, u64)| rounds + bytes > 0;
            assert_eq!(
                Vec::from_iter(predicted.filter(is_heard)),
                Vec::from_iter(measured.filter(is_heard)),
                "{context}"
            );
        }
        let links = |costs: &Costs| {
            Vec::from_iter(
                costs
                    .offline
                    .sent
                    .iter()
                    .zip(&costs.online.sent)
                    .map(|(a, b)| a + b),
            )
        };
        assert_eq!(
            prediction.links,
            Vec::from_iter(parties.iter().map(links)),
            "{context}"
        );
    }

    /// One output of one request, from the results of some `parties`. Their copies must agree. A secret is put
    /// together, unless they are too few.
    pub fn open(
        &self,
        parties: &[(usize, &Vec<Vec<Output>>)],
        request: usize,
        place: usize,
    ) -> Option<Vec<u8>> {
        let mut copies = Vec::new();
        let mut shares = Vec::new();
        let graph = &self.case.graph;
        let node = &graph.nodes[graph.outputs[place]];
        for &(party, outputs) in parties {
            match &outputs[request][place] {
                Output::Public(bytes) => copies.push(bytes.clone()),
                Output::Secret(share) => shares.push((party, share)),
                Output::Private(share) => {
                    assert_eq!(
                        share.components.len(),
                        usize::from(node.op.party() == Some(party))
                    );
                    copies.extend(share.components.iter().map(|whole| whole.to_vec()));
                }
            }
        }
        assert!(
            copies.iter().all(|copy| *copy == copies[0]),
            "a wrong answer at some party"
        );
        let qualified = self
            .access
            .is_qualified(&Vec::from_iter(shares.iter().map(|share| share.0)));
        copies.pop().or(qualified.then(|| {
            Share::combine(self.access, graph.curve, node.kind, shares)
                .unwrap()
                .to_vec()
        }))
    }

    /// Runs honestly, and gives the outputs with the secret ones put together.
    pub fn outputs(&self) -> Outputs {
        let (results, costs) = self.run_honestly();
        let is_uneven =
            |node: &Node| matches!(node.op, Op::Repeat { count, .. } if count.mean.is_some());
        // The model knows only the mean length of such requests.
        if !self.case.graph.nodes.iter().any(is_uneven) {
            self.assert_predicted(&costs);
        }
        let parties = Vec::from_iter(results.iter().enumerate());
        let request = |request| {
            (0..self.case.graph.outputs.len())
                .map(|place| self.open(&parties, request, place).unwrap())
                .collect()
        };
        (0..self.expected.len()).map(request).collect()
    }

    #[track_caller]
    pub fn assert_right(&self) {
        assert_eq!(
            self.outputs(),
            self.expected,
            "on ({}) with {:?}",
            self.access,
            self.plan.summary()
        );
    }

    /// The online rounds, and the bytes that all parties send in both phases.
    pub fn cost(&self) -> (u64, u64) {
        let (_, parties) = self.run_honestly();
        let phases = parties
            .iter()
            .flat_map(|costs| [&costs.offline, &costs.online]);
        (
            parties[0].online.rounds,
            phases.flat_map(|phase| &phase.sent).sum(),
        )
    }
}

pub fn plan(graph: &Graph, access: &Access, options: Options, batch: usize) -> Result<Plan, Error> {
    Plan::new(graph, access, options, batch, &LOOPBACK)
}

/// Every structure in `Data/`.
pub fn structures() -> Vec<Replicated> {
    let read = |text: &String| Access::from_toml(text).unwrap().try_into().unwrap();
    quorate_testkit::structure_files()
        .iter()
        .map(read)
        .collect()
}

/// Its layout, which is additive where replicated sharing cannot run.
pub fn threshold(parties: usize, corrupt: usize) -> Replicated {
    let access = Access::threshold(parties, corrupt).unwrap();
    Options::default().check(&access).unwrap()
}
