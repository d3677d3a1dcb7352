//! Fills in the options that were left open, by the predicted time of both phases.
//!
//! Planning is not free. So it starts from the likeliest plan, and makes another only where the first
//! spends much of its time on what that one would save.

use quorate_algebra::{Access, Replicated};
use quorate_circuits::Goal;
use quorate_dsl::graph::Op;
use quorate_dsl::{Graph, digest};

use super::{Engine, Options};
use crate::choices::{Choices, Conversion, Verification};
use crate::error::{Result, Unusable};
use crate::plan::{Plan, lower};
use crate::tally::{Conditions, Prediction};

/// A program whose circuits are no deeper than this gains from spending rounds on nothing but them.
const SHALLOW: usize = 16;
/// The check of daBits must not wrap around. Beside `sec`, its sums take bits for their terms, the components and rounding.
const DABIT_HEADROOM: usize = 56;
/// A plan that passes the memory budget of a chunk must be so many times as fast as the first.
const WORTH_THE_MEMORY: u32 = 3;

/// What is to be planned.
struct Planner<'a> {
    graph: &'a Graph,
    access: &'a Access,
    options: Options,
    batch: usize,
    conditions: &'a Conditions,
}

impl Plan {
    /// Plans `graph` for batches of about `batch` requests, to be quickest under `conditions`. It runs batches of any size.
    pub fn new(
        graph: &Graph,
        access: &Access,
        options: Options,
        batch: usize,
        conditions: &Conditions,
    ) -> Result<Self> {
        options.check(access)?;
        Self::for_prediction(graph, access, options, batch, conditions)
    }

    /// The same on a threshold with any number of components. With too many, the plan can only be predicted.
    pub fn for_prediction(
        graph: &Graph,
        access: &Access,
        options: Options,
        batch: usize,
        conditions: &Conditions,
    ) -> Result<Self> {
        let planner = Planner {
            graph,
            access,
            options,
            batch: batch.max(1),
            conditions,
        };
        let (mut best, mut time) = planner.on(options.engine.unwrap_or_default())?;
        let has_choice = options.engine.is_none() && best.needs(1).and_depth > 0;
        for engine in Engine::all().skip(1).filter(|_| has_choice) {
            if engine
                .row()
                .evaluator
                .least_time(&best, planner.batch, conditions)
                < time
                && let Ok((plan, its_time)) = planner.on(engine)
                && its_time
                    < time
                        / if plan.is_within_budget() {
                            1
                        } else {
                            WORTH_THE_MEMORY
                        }
            {
                (best, time) = (plan, its_time);
            }
        }
        let agreed = (
            env!("CARGO_PKG_VERSION"),
            access,
            Engine(best.engine),
            best.choices,
            best.lanes,
            graph,
        );
        Ok(Self {
            fingerprint: digest("plan", &agreed),
            ..best
        })
    }

    /// Quickly refuses options that do not suit `access`, and a graph that the engine of `options` cannot take. The
    /// graph is made only if the options name an engine that might refuse it.
    pub fn check(graph: impl FnOnce() -> Graph, access: &Access, options: Options) -> Result<()> {
        options.check(access)?;
        if let Some(engine) = options.engine.filter(|&engine| engine != Engine::default()) {
            let planner = Planner {
                graph: &graph(),
                access,
                options,
                batch: 1,
                conditions: &Conditions::default(),
            };
            planner.admit(engine, None)?;
        }
        Ok(())
    }
}

impl Planner<'_> {
    /// The quickest plan on `engine`, and its time.
    fn on(&self, engine: Engine) -> Result<(Plan, std::time::Duration)> {
        let (plan, prediction) = self.with(engine, None)?;
        let waiting = prediction.waiting.div_duration_f64(prediction.time());
        if self.options.goal.is_none()
            && plan.needs(1).and_depth > 0
            && let Some(goal) = engine
                .row()
                .evaluator
                .other_goal(plan.choices.goal, waiting)
            && let Ok((other, quicker)) = self.with(engine, Some(goal))
            && quicker.time() < prediction.time()
        {
            return Ok((other, quicker.time()));
        }
        Ok((plan, prediction.time()))
    }

    /// A plan whose chunks are sized for the quicker way to verify ANDs.
    fn with(&self, engine: Engine, goal: Option<Goal>) -> Result<(Plan, Prediction)> {
        let (layout, choices) = self.admit(engine, goal)?;
        let mut plan = Plan {
            engine: engine.0,
            ..lower(self.graph, &layout, engine.row().evaluator, choices)
        };
        let wanted = self.options.verification;
        let mut predict = |verification| {
            plan.fit(self.batch, verification)
                .map(|()| (verification, plan.predict(self.batch, self.conditions)))
        };
        let first = predict(wanted.unwrap_or(Verification::Proof));
        let second = wanted
            .is_none()
            .then(|| predict(Verification::Triples).ok())
            .flatten();
        let (verification, prediction) = match (first, second) {
            (Ok(first), Some(second)) if first.1.time() < second.1.time() => first,
            (first, None) => first?,
            (_, Some(second)) => second,
        };
        plan.fit(self.batch, verification)?;
        Ok((plan, prediction))
    }

    /// The layout and the choices, if `engine` takes the graph.
    fn admit(&self, engine: Engine, goal: Option<Goal>) -> Result<(Replicated, Choices), Unusable> {
        let Self {
            graph,
            options,
            batch,
            ..
        } = *self;
        let evaluator = engine.row().evaluator;
        let layout = Options {
            engine: Some(engine),
            ..options
        }
        .layout(self.access)?;
        graph.check_parties(layout.parties())?;
        let goal = options
            .goal
            .or(goal)
            .unwrap_or_else(|| evaluator.first_goal(&layout, batch));
        let shallow = graph.nodes.iter().all(|node| match &node.op {
            Op::Circuit(function, _) => function.circuit(goal).and_depth() <= SHALLOW,
            op => !matches!(op, Op::Repeat { .. }),
        });
        let sec = options.sec as usize;
        let room = graph.curve.order().bits() as usize - DABIT_HEADROOM;
        let conversion = match options.conversion {
            Some(conversion) => conversion,
            None if graph.prefers_dabits => Conversion::DaBits,
            None if graph.uses(&|op| matches!(op, Op::EdaBit(_))) => Conversion::EdaBits,
            None if shallow && batch < 8 && sec <= room => Conversion::DaBits,
            None => Conversion::EdaBits,
        };
        if sec > room
            && (conversion == Conversion::DaBits || graph.uses(&|op| matches!(op, Op::DaBit)))
        {
            return Err(Unusable::DaBits(room));
        }
        let choices = Choices {
            sec,
            route: options.route,
            verification: Verification::Proof,
            sharing: options.sharing,
            conversion,
            goal,
            shallow,
        };
        evaluator
            .admit(graph, &layout, choices)
            .map_err(|cause| Unusable::OnThisEngine(cause.into(), Engine::default().name()))?;
        Ok((layout, choices))
    }
}
