//! Fills in the options that were left open, by the predicted time that the user waits.
//!
//! Planning is not free. So it takes the engines in the order of a quick estimate from below, and stops once that passes
//! the best plan's time. It plans another form of the circuits only where the first spends much on what that would save.

use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::{Access, Replicated};
use quorate_circuits::Goal;
use quorate_dsl::graph::Op;
use quorate_dsl::{Graph, digest};

use super::{Engine, Options};
use crate::choices::{Choices, Conversion, Route, Verification};
use crate::error::{Result, Unusable};
use crate::plan::{BUDGET, Plan, Size, Sketch, lower};
use crate::tally::{Conditions, Prediction};

/// A program whose circuits are no deeper than this gains from spending rounds on nothing but them.
const SHALLOW: usize = 16;
/// The check of daBits must not wrap around. Beside `sec`, its sums take bits for their terms, the components and rounding.
const DABIT_HEADROOM: usize = 56;
/// A plan that passes the memory budget of a chunk counts as so many times slower.
const WORTH_THE_MEMORY: u32 = 10;
/// Preparing every product of a sum may pay where this fraction of the time is spent waiting for rounds.
const WORTH_PREPARING: f64 = 0.3;
/// Where preprocessing is kept in stock, one request in so many is taken to find none.
const STOCK_MISSES: u32 = 8;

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
        let options = options.resolved(access)?;
        let planner = Planner {
            graph,
            access,
            options,
            batch: batch.max(1),
            conditions,
        };
        let best = match options.engine {
            Some(engine) => planner.on(engine)?.0,
            None => planner.on_the_best_engine()?,
        };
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
        let options = options.resolved(access)?;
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

impl Options {
    /// An additive layout leaves no choice of engine or route.
    fn resolved(self, access: &Access) -> Result<Self, Unusable> {
        let forced = Self {
            engine: Some(Engine::without_majority()),
            route: Route::Ot,
            ..self
        };
        Ok(if self.layout(access)?.is_additive() {
            forced
        } else {
            self
        })
    }
}

impl Planner<'_> {
    fn on_the_best_engine(&self) -> Result<Plan> {
        let sketch = Sketch {
            size: Size::of(self.graph, self.options.goal.unwrap_or(Goal::Size)),
            is_form_chosen: self.options.goal.is_some(),
            access: &self.options.layout(self.access)?,
            route: self.options.route,
            batch: self.batch,
            conditions: self.conditions,
        };
        let least = |engine: Engine| {
            let whole = engine.row().evaluator.least_time(&sketch);
            whole
                / if self.may_be_stocked() {
                    STOCK_MISSES
                } else {
                    1
                }
        };
        let mut best: Option<(Plan, Duration)> = None;
        let mut refusal = None;
        for engine in Engine::all().sorted_by_cached_key(|&engine| least(engine)) {
            // The engines differ only in how they evaluate circuits.
            let stands =
                |(plan, time): &(Plan, _)| *time <= least(engine) || plan.needs(1).and_depth == 0;
            if best.as_ref().is_some_and(stands) {
                break;
            }
            match self.on(engine) {
                Ok(new) => best = itertools::chain(best, [new]).min_by_key(|&(_, time)| time),
                Err(error) if engine == Engine::FIRST => refusal = Some(error),
                Err(_) => {}
            }
        }
        best.map(|(plan, _)| plan)
            .ok_or_else(|| refusal.expect("the first engine was tried"))
    }

    fn may_be_stocked(&self) -> bool {
        self.conditions.has_stock && self.batch == 1
    }

    /// The time by which plans are compared.
    fn wait(&self, plan: &Plan, prediction: &Prediction) -> Duration {
        if self.may_be_stocked() && plan.can_be_stocked() {
            prediction
                .online
                .time
                .saturating_add(prediction.offline.time / STOCK_MISSES)
        } else if plan.memory() > BUDGET {
            prediction.time().saturating_mul(WORTH_THE_MEMORY)
        } else {
            prediction.time()
        }
    }

    /// The quickest plan on `engine`, and its time.
    fn on(&self, engine: Engine) -> Result<(Plan, Duration)> {
        let (plan, prediction) = self.with(engine, None)?;
        let time = self.wait(&plan, &prediction);
        let waiting = prediction.waiting.div_duration_f64(prediction.time());
        let other_goal = if self.graph.has_sums_of_products() {
            (waiting > WORTH_PREPARING).then_some(Goal::Depth)
        } else {
            let other = engine
                .row()
                .evaluator
                .other_goal(plan.choices.goal, waiting);
            other.filter(|_| plan.needs(1).and_depth > 0)
        };
        if self.options.goal.is_none()
            && let Some(goal) = other_goal
            && let Ok((other, prediction)) = self.with(engine, Some(goal))
            && let quicker = self.wait(&other, &prediction)
            && quicker < time
        {
            return Ok((other, quicker));
        }
        Ok((plan, time))
    }

    /// A plan whose chunks are sized for the quicker way to verify ANDs.
    fn with(&self, engine: Engine, goal: Option<Goal>) -> Result<(Plan, Prediction)> {
        let (layout, choices) = self.admit(engine, goal)?;
        let fair_share = quorate_net::fair_share(self.conditions.cores, layout.parties());
        let mut plan = Plan {
            engine: engine.0,
            threads: self
                .options
                .threads
                .map_or(fair_share, |threads| threads.get().into()),
            ..lower(self.graph, &layout, engine.row().evaluator, choices)
        };
        if layout.is_additive() {
            plan.check_words()?;
        }
        let has_ands =
            plan.needs(1).and_bytes > 0 || self.graph.uses(&|op| matches!(op, Op::Repeat { .. }));
        let wanted = self
            .options
            .verification
            .or((!has_ands).then_some(Verification::Triples));
        let mut predict = |verification| {
            plan.fit(self.batch, verification)?;
            let prediction = plan.predict(self.batch, self.conditions);
            Result::<_>::Ok((self.wait(&plan, &prediction), verification, prediction))
        };
        let first = predict(wanted.unwrap_or(Verification::Proof));
        let second = wanted
            .is_none()
            .then(|| predict(Verification::Triples).ok())
            .flatten();
        let (_, verification, prediction) = match (first, second) {
            (Ok(first), Some(second)) if first.0 < second.0 => first,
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
            .or(graph.has_sums_of_products().then_some(Goal::Size))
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
            None if shallow && batch < 8 && sec <= room && !evaluator.adds_freely(&layout) => {
                Conversion::DaBits
            }
            None => Conversion::EdaBits,
        };
        if sec > room
            && !layout.is_additive()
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
            .map_err(|cause| match layout.is_additive() {
                true => cause,
                false => Unusable::OnThisEngine(cause.into(), Engine::default().name()),
            })?;
        Ok((layout, choices))
    }
}
