//! What a way to evaluate circuits must provide. Everything else in a plan is the same on every engine.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_circuits::{Function, Goal};
use quorate_dsl::Graph;
use quorate_dsl::graph::Source;

use super::{Lowering, Plan};
use crate::channel::Pending;
use crate::choices::Choices;
use crate::error::{Result, Unusable};
use crate::sharing::{Accepted, Binary, BitRows, Model, Shared, Verified};
use crate::tally::Conditions;

/// Turns a program's circuits into steps.
pub(crate) trait Evaluator: Sync {
    /// Quickly refuses a program that it cannot take.
    fn admit(&self, _: &Graph, _: &Replicated, _: Choices) -> Result<(), Unusable> {
        Ok(())
    }

    /// The form of the circuits that is likeliest to be quickest.
    fn first_goal(&self, _: &Replicated, _batch: usize) -> Goal {
        Goal::Size
    }

    /// Another form that is worth planning, if the first spends this fraction of its time waiting for rounds.
    fn other_goal(&self, _first: Goal, _waiting: f64) -> Option<Goal> {
        None
    }

    /// A time that it would not beat on the circuits of `rival`, which saves planning them.
    fn least_time(&self, _rival: &Plan, _batch: usize, _: &Conditions) -> Duration {
        Duration::ZERO
    }

    /// Whether a loop with this `body` is to be unrolled.
    fn unrolls(&self, _body: &Graph, _: Choices) -> bool {
        false
    }

    /// Adds a call of `function`, which is the program's own or else part of a conversion, and gives its step.
    fn call(
        &self,
        lowering: &mut Lowering,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
        of_program: bool,
    ) -> usize;

    /// Rewrites the steps once all are there, and renames `outputs`.
    fn finish(&self, _: &mut Lowering, _outputs: &mut [usize]) {}
}

/// A step that an [`Evaluator`] has made.
pub(crate) trait CircuitStep: Send + Sync {
    /// Whether it has verifications of its own, and so runs while nothing else does.
    fn runs_alone(&self) -> bool {
        false
    }

    /// What it needs for a chunk of `lanes` requests.
    fn needs(&self, access: &Replicated, choices: Choices, lanes: usize) -> Needs;

    /// Runs it on shares.
    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires>;

    /// Gives `model` its messages and work.
    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()>;
}

#[derive(Default)]
pub(crate) struct Needs {
    /// The ANDs of two secret wires in one request, and their layers.
    pub and_gates: usize,
    pub and_depth: usize,
    /// The bytes of packed ANDs on shares, and of those among them that spend a triple at once.
    pub and_bytes: usize,
    pub triple_bytes: usize,
    /// An estimate from above of a party's bytes.
    pub memory: usize,
}

/// What a [`CircuitStep`] runs on.
pub(crate) struct Context<'a> {
    pub binary: &'a Binary<'a>,
    pub choices: Choices,
    pub lanes: usize,
    /// Its arguments that are bits.
    pub args: Vec<BitRows<'a>>,
    /// Its argument that is a [`Wires::State`].
    pub state: Option<Box<dyn Any>>,
    /// The token, if no product was unverified as it started.
    pub verified: Option<Verified>,
    /// Verifies every product so far, and waits until everyone has. It is for a step that runs alone.
    pub settle: &'a dyn Fn() -> Result<Accepted>,
}

/// What it gives.
pub(crate) enum Wires {
    Public(Vec<Vec<u8>>),
    Secret(Shared<u8>),
    /// Preprocessing, which one later step uses up.
    State(Box<dyn Any>),
    Tuple(Vec<Self>),
}
