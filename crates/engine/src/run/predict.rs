//! Predicts what a plan costs. The engine's own scheduler steps through it, with each protocol replaced by its model.

use quorate_dsl::graph::{Kind, Op, Span};

use super::scheduler::{Machine, Values, drive};

use crate::error::Result;
use crate::meter::Phase;
use crate::plan::{CircuitStep, Domain, Local, Loop, Opening, Plan, Release, Step, WORD_BITS};
use crate::sharing::{BIT, GATE, Model, Traffic};
use crate::tally::{Conditions, Prediction, Tally};

/// One chunk of requests through a plan.
struct Chunk<'a> {
    plan: &'a Plan,
    model: Model<'a>,
}

impl Plan {
    /// What a `batch` of requests will cost under `conditions`.
    pub fn predict(&self, batch: usize, conditions: &Conditions) -> Prediction {
        let tally = Tally::new(self.access.parties(), self.threads, conditions);
        let traffic = Traffic::new(&self.access);
        let has_shares = |early| {
            let mut shared = self.secrets.iter().filter(|secret| self.has_copies(secret));
            shared.any(|secret| secret.early == early)
        };
        let agree = |phase, copies| {
            tally.switch(phase);
            tally.run("agreement", async {
                tally.broadcast(blake3::OUT_LEN).await;
                if copies {
                    tally.broadcast(blake3::OUT_LEN).await;
                    tally.confirm().await;
                }
            })
        };
        let compares_late = has_shares(true) && !self.prepares_with_key();
        agree(Phase::Offline, has_shares(true) && !compares_late);
        let rest = batch.saturating_sub(self.lanes);
        let chunks = [
            (batch - rest, 1),
            (self.lanes, rest / self.lanes),
            (rest % self.lanes, 1),
        ];
        for (index, (lanes, times)) in chunks.into_iter().enumerate() {
            if lanes * times == 0 {
                continue;
            }
            tally.times.set(times);
            let chunk = Chunk::new(self, &tally, &traffic, lanes);
            if index == 0 {
                chunk.enter(true);
            }
            chunk.enter(false);
            let values = chunk.prepare();
            if index == 0 && compares_late {
                tally.run("agreement", tally.broadcast(blake3::OUT_LEN));
            } else {
                tally.run("checks", tally.confirm());
            }
            agree(Phase::Online, index == 0 && has_shares(false));
            chunk.finish(values);
            tally.run("outputs", chunk.export());
        }
        tally.finish()
    }
}

impl<'a> Chunk<'a> {
    fn new(plan: &'a Plan, tally: &'a Tally, traffic: &'a Traffic, lanes: usize) -> Self {
        Self {
            plan,
            model: Model::new(
                tally,
                traffic,
                &plan.access,
                plan.curve,
                plan.choices,
                lanes,
            ),
        }
    }

    /// The key if `early`, and otherwise the other shared inputs.
    fn enter(&self, early: bool) {
        let Self { plan, model } = self;
        if !model.is_additive {
            return;
        }
        model.tally.switch(Phase::Offline);
        model.tally.run("inputs", async {
            let [bytes, words, scalars] = plan.entries(model.lanes, early);
            if bytes + words > 0 {
                model.extend([bytes + 4 * words]).await;
            }
            if words > 0 {
                model.check_integers(words, WORD_BITS).await;
            }
            if scalars > 0 {
                model.authenticate_scalars(scalars).await;
            }
        });
    }

    fn prepare(&self) -> Values<Kind> {
        let Self { plan, model } = self;
        model.tally.switch(Phase::Offline);
        let buckets = plan.buckets_for(model.lanes);
        let bytes = plan.needs(model.lanes).triple_bytes;
        if model.is_additive {
            model.make_supply(&plan.supply(model.lanes));
        } else if buckets.is_some() || bytes > 0 {
            model.tally.run("triples", model.triples(buckets, bytes));
        }
        if self.inputs().next().is_some() {
            model.tally.run("inputs", model.open_to(self.inputs()));
        }
        let mut values = Values::new(plan);
        drive(self, plan, &mut values, Phase::Offline).expect("a model does not fail");
        model.tally.run("checks", model.check());
        values
    }

    fn finish(&self, mut values: Values<Kind>) {
        self.model.tally.switch(Phase::Online);
        if self.inputs().next().is_some() {
            self.model
                .tally
                .run("inputs", self.model.inputs(self.inputs()));
        }
        drive(self, self.plan, &mut values, Phase::Online).expect("a model does not fail");
        if self.plan.has_receivers() {
            self.model.tally.run("checks", self.model.check());
        } else if !self.outputs().all(|kind| matches!(kind, Kind::Bytes(_))) {
            self.settle();
        }
    }

    /// Scalars leave Shamir's sharing by an opening.
    async fn export(&self) {
        let scalars = self
            .outputs()
            .filter(|kind| matches!(kind, Kind::Scalars(_) | Kind::Public));
        let count: usize = scalars.map(Kind::count).sum();
        if count > 0 && self.model.is_shamir() {
            self.model.open_scalars(count * self.model.lanes).await;
        }
        if self.plan.has_receivers() {
            self.model.tally.confirm().await;
            let outputs = self.plan.receivers.iter().zip(self.outputs());
            let openings =
                outputs.filter_map(|(&receiver, kind)| Some((receiver?, self.bytes(kind))));
            self.model.open_to(openings).await;
        }
    }

    /// The owner and the bytes of each input that has an owner.
    fn inputs(&self) -> impl Iterator<Item = (usize, usize)> {
        let secrets = self.plan.secrets.iter();
        secrets.filter_map(|secret| Some((secret.owner?, self.bytes(secret.kind))))
    }

    fn bytes(&self, kind: Kind) -> usize {
        kind.bytes(self.plan.curve) * self.model.lanes
    }

    fn outputs(&self) -> impl Iterator<Item = Kind> {
        self.plan
            .outputs
            .iter()
            .map(|&step| self.plan.steps[step].kind)
    }

    fn settle(&self) {
        self.model.tally.run("checks", async {
            self.model.check().await;
            self.model.tally.confirm().await;
        });
    }
}

/// A value is known by its kind alone.
impl Machine for Chunk<'_> {
    type Value = Kind;
    type Verified = ();

    fn enter(&self, span: Span) {
        self.model.tally.enter(span);
    }

    fn exchange(&self) -> Result<()> {
        self.model.tally.exchange();
        Ok(())
    }

    fn local(&self, step: &Step, local: &Local, _: &[Kind]) -> Result<Kind> {
        let model = &self.model;
        let each = match (local, step.kind) {
            (Local::Clear(circuit), _) => 2.0 * GATE * circuit.gates().len() as f64,
            (Local::Op(Op::Pow(exponent)), _) if exponent + 2u8 == self.plan.curve.order() => {
                model.product_work() * (3.0 + 100.0 / model.lanes as f64)
            }
            (Local::Op(Op::Pow(exponent)), _) => model.product_work() * exponent.bits() as f64,
            (Local::Op(Op::Dot), _) => 0.5 * step.args.len() as f64 * model.scalar_work(),
            (&Local::Op(Op::Inner { dimension, .. }), Kind::Words(rows)) if !model.is_additive => {
                (dimension * rows) as f64 * (2.0 + 0.2 * model.parts())
            }
            (&Local::Op(Op::Inner { dimension, .. }), kind) => {
                1.5 * (dimension * kind.count()) as f64 * model.scalar_work()
            }
            (Local::Op(Op::Pack(_)) | Local::LowBits, kind) => {
                BIT * kind.count() as f64 * model.parts()
            }
            (Local::Op(Op::Host(_)), _) => 500.0,
            (Local::Lift, _) => model.point_work() * model.scalar_work() / model.product_work(),
            // The verification of a signature mostly follows.
            (Local::EncodePoint, _) => model.point_work() * (2.5 + step.args.len() as f64),
            _ => 2.0 * model.scalar_work(),
        };
        model.work(200.0);
        model.work_on_lanes(model.tally.parties, each);
        Ok(step.kind)
    }

    async fn circuit(&self, step: &Step, circuit: &dyn CircuitStep, _: Vec<Kind>) -> Result<Kind> {
        circuit.model(&self.model).await.map(|()| step.kind)
    }

    async fn multiply(&self, pairs: Vec<Vec<Kind>>) -> Result<Vec<Kind>> {
        self.model
            .multiply_scalars(pairs.len() * self.model.lanes)
            .await;
        Ok(vec![Kind::Scalars(1); pairs.len()])
    }

    fn verified(&self) -> Option<()> {
        self.model.is_verified().then_some(())
    }

    async fn open(&self, opening: Opening, args: Vec<Vec<Kind>>, (): ()) -> Result<Vec<Kind>> {
        let model = &self.model;
        if opening.release == Release::Reported {
            model.tally.confirm().await;
        }
        match opening.domain {
            Domain::Bits => {
                let bytes = args.iter().map(|args| self.bytes(args[0]));
                model.open(bytes.sum()).await;
            }
            Domain::Scalars => model.open_scalars(args.len() * model.lanes).await,
            Domain::Points => model.open_points(args.len()).await,
        }
        Ok(vec![Kind::Public; args.len()])
    }

    fn verify(&self) -> Result<()> {
        self.model.tally.run("checks", self.model.check());
        Ok(())
    }

    /// The figures are exact if every request has as many blocks. Otherwise each block is taken to have the mean width.
    fn repeat(&self, Loop { body, count, .. }: &Loop, _: Vec<Kind>) -> Result<Kind> {
        self.settle();
        let tally = self.model.tally;
        let times = tally.times.replace(tally.times.get() * count.most);
        let lanes = self.model.lanes * count.mean.unwrap_or(count.most) / count.most;
        let chunk = Chunk::new(body, tally, self.model.traffic, lanes.max(1));
        let values = chunk.prepare();
        tally.run("checks", tally.confirm());
        chunk.finish(values);
        tally.times.set(times);
        Ok(Kind::Tuple)
    }

    fn random_bits(&self, count: usize) -> Result<Kind> {
        self.model.tally.run(
            "random bits",
            self.model.random_bits(count * self.model.lanes),
        );
        Ok(Kind::Scalars(count))
    }

    fn dabits(&self, count: usize) -> Result<Kind> {
        self.model.tally.run(
            Span::from("dabits").converting(),
            self.model.dabits(count * self.model.lanes),
        );
        Ok(Kind::Tuple)
    }
}
