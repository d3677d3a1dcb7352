//! What a way to evaluate circuits must provide. Everything else in a plan is the same on every engine.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use quorate_algebra::Replicated;
use quorate_circuits::{Function, Goal};
use quorate_dsl::graph::Source;
use quorate_dsl::{BlockCount, Graph};

use super::{Lowering, Size};
use crate::channel::Pending;
use crate::choices::{Choices, Route};
use crate::error::{Result, Unusable};
use crate::sharing::{Accepted, BitRows, Bits, Model, Shared, Verified};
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

    /// A time that it is unlikely to beat, which saves planning the circuits.
    fn least_time(&self, _: &Sketch) -> Duration;

    /// Whether a party's own checks in the online phase show that its values are right. It then needs no report from
    /// its peers before an opening. Such an evaluator must make no product online.
    fn checks_itself(&self) -> bool {
        false
    }

    /// Whether an adder takes no round and no check of its own, so that daBits would save nothing.
    fn adds_freely(&self, _: &Replicated) -> bool {
        false
    }

    /// Whether a loop with this `body` is to be unrolled.
    fn unrolls(&self, _body: &Graph, _: BlockCount, _: &Replicated, _: Choices) -> bool {
        false
    }

    /// Adds a call of `function`, and gives its step.
    fn call(
        &self,
        lowering: &mut Lowering,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
        purpose: Purpose,
    ) -> usize;

    /// Rewrites the steps once all are there, and renames `outputs`.
    fn finish(&self, _: &mut Lowering, _outputs: &mut [usize]) {}
}

/// What a circuit is called for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is the program's own.
    Program,
    /// It converts a value that depends on the request.
    Conversion,
    /// It makes the mask for such a conversion.
    Mask,
    /// It is part of a conversion that does not depend on the request.
    Preprocessing,
}

/// What is known of a job before it is planned.
pub(crate) struct Sketch<'a> {
    /// In the form that the user has chosen, or else in the small one.
    pub size: Size,
    pub is_form_chosen: bool,
    pub access: &'a Replicated,
    pub route: Route,
    pub batch: usize,
    pub conditions: &'a Conditions,
}

impl Sketch<'_> {
    /// An estimate from below of the ANDs of the whole batch that have a secret operand.
    pub fn secret_ands(&self) -> f64 {
        0.7 * self.size.ands as f64 * self.batch as f64
    }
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
    /// The bytes of random secret bits that it draws itself.
    pub random_bytes: usize,
    /// An estimate from above of a party's bytes.
    pub memory: usize,
}

/// What a [`CircuitStep`] runs on.
pub(crate) struct Context<'a> {
    pub bits: Bits<'a>,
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
