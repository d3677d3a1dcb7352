//! A graph made ready to run: conversions spelled out, circuits handed to the engine's evaluator, each step put in its
//! phase, and the batch cut into chunks of bounded memory. Every party makes the same plan.

mod convert;
mod counted;
mod counts;
mod evaluator;
mod lower;
mod memory;
mod schedule;
mod size;
mod supply;

use quorate_algebra::{Curve, Replicated};
use quorate_circuits::Circuit;
use quorate_dsl::graph::{Kind, Op, Span};
use quorate_dsl::{BlockCount, Digest};

pub use self::counts::Counts;
pub(crate) use self::evaluator::{CircuitStep, Context, Evaluator, Needs, Purpose, Sketch, Wires};
pub(crate) use self::lower::{Lowering, low_bits, lower};
pub(crate) use self::memory::{BUDGET, check_garbling};
pub(crate) use self::schedule::{Netlist, Schedule, lane_bits};
pub(crate) use self::size::Size;
pub(crate) use self::supply::WORD_BITS;
use crate::choices::Choices;
use crate::sharing::Buckets;

/// A program, ready to run on one access structure. Its size does not grow with the batch.
pub struct Plan {
    pub(crate) curve: Curve,
    pub(crate) access: Replicated,
    /// Its row in the table of engines.
    pub(crate) engine: usize,
    pub(crate) choices: Choices,
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<usize>,
    /// For each output, the party that alone gets it, if there is one.
    pub(crate) receivers: Vec<Option<usize>>,
    pub(crate) secrets: Vec<SecretInput>,
    pub(crate) fields: usize,
    /// The random bits that the program itself draws as bits.
    pub(crate) drawn_bits: usize,
    /// The most requests in a chunk.
    pub(crate) lanes: usize,
    /// An estimate from above of the bytes that a party needs for one.
    pub(crate) memory: usize,
    /// The triples that a full chunk makes by cut-and-choose.
    pub(crate) buckets: Option<Buckets>,
    /// The threads that each party is expected to use.
    pub(crate) threads: usize,
    pub(crate) fingerprint: Digest,
}

pub(crate) struct SecretInput {
    pub kind: Kind,
    pub early: bool,
    /// The party that alone is given it. Any other input is given as shares.
    pub owner: Option<usize>,
}

impl SecretInput {
    /// Whether each request has a value of its own. A vector is kept once for all.
    pub fn is_for_each_request(&self) -> bool {
        matches!(self.kind, Kind::Bits(_) | Kind::Scalars(1))
    }
}

pub(crate) struct Step {
    pub action: Action,
    pub args: Vec<usize>,
    pub kind: Kind,
    pub span: Span,
    /// Whether the step waits for the request.
    pub online: bool,
    /// The later steps that read this one, once for each time that they do.
    pub readers: Vec<usize>,
}

pub(crate) enum Action {
    /// A step without messages.
    Local(Local),
    /// A product of two scalars, to be verified later.
    Multiply,
    /// A circuit, or a part of the work on one.
    Circuit(Box<dyn CircuitStep>),
    /// An opening.
    Open(Opening),
    /// A pair: so many random bits, and the same values as scalars.
    DaBits(usize),
    /// So many random bits, as scalars alone.
    RandomBits(usize),
    Repeat(Box<Loop>),
}

/// A plan that runs on each block of some public bytes.
pub(crate) struct Loop {
    pub body: Plan,
    pub block_len: usize,
    pub count: BlockCount,
}

pub(crate) enum Local {
    /// An operation of the graph that is linear or public.
    Op(Op),
    /// The sum of two strings of secret bits.
    Xor,
    /// A circuit on public bytes.
    Clear(Circuit),
    /// One block of `len` public bytes.
    Block { index: usize, len: usize },
    /// From bits to one string of bits for each component, of which that component is the value.
    Components,
    /// A pair: so many random bits, and the scalar that is the sum of their components, each read as an integer.
    RandomSum(usize),
    /// The low bits of each component of some words. Their components' sum is still to be taken.
    LowBits,
    /// From `len` opened bits, and the scalars of the daBits from `start` on that masked them, to the
    /// number that the bits spelled before. With no opened bits, it is the number that those scalars spell.
    Unmask { start: usize, len: usize },
    /// From a secret scalar to shares of its multiple of the generator.
    Lift,
    /// The encoding of an opened point; or, with a public scalar, of that multiple of the generator less the point.
    EncodePoint,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Opening {
    pub domain: Domain,
    pub release: Release,
}

/// What an opening waits for, once this party has verified every product.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Release {
    /// Nothing: the value lies under a fresh, exactly uniform mask.
    Masked,
    /// The agreement on the request, in which everyone accepted the preprocessing. Since then the value has met only
    /// checks that show it to be right wherever they pass.
    Agreed,
    /// A round in which every peer reports that its checks have passed.
    Reported,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Domain {
    Bits,
    Scalars,
    /// Scalars that have been [lifted](Local::Lift).
    Points,
}

impl Plan {
    /// Whether some output goes to one party alone.
    pub(crate) fn has_receivers(&self) -> bool {
        self.receivers.iter().any(Option::is_some)
    }

    /// Whether several parties are given each component of `secret`.
    pub(crate) fn has_copies(&self, secret: &SecretInput) -> bool {
        secret.owner.is_none() && !self.access.is_additive()
    }

    /// Whether some message of preprocessing depends on the key.
    pub(crate) fn prepares_with_key(&self) -> bool {
        let mut has_key = Vec::with_capacity(self.steps.len());
        self.steps.iter().any(|step| {
            let is_key = matches!(step.action, Action::Local(Local::Op(Op::Secret { .. })));
            let reads_key = step.args.iter().any(|&arg| has_key[arg]);
            has_key.push(is_key || reads_key);
            reads_key && !step.online && !matches!(step.action, Action::Local(_))
        })
    }

    /// What the circuits of a chunk of `lanes` need together. The depth is that of the online phase.
    pub(crate) fn needs(&self, lanes: usize) -> Needs {
        let mut total = Needs::default();
        let mut depths = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let own = match &step.action {
                Action::Circuit(circuit) => circuit.needs(&self.access, self.choices, lanes),
                // A loop's body has preprocessing of its own.
                Action::Repeat(repeat) => {
                    let body = repeat.body.needs(lanes);
                    let count = repeat.count.most;
                    Needs {
                        and_gates: count * body.and_gates,
                        and_depth: count * body.and_depth,
                        ..Needs::default()
                    }
                }
                _ => Needs::default(),
            };
            total.and_gates += own.and_gates;
            total.and_bytes += own.and_bytes;
            total.triple_bytes += own.triple_bytes;
            total.random_bytes += own.random_bytes;
            total.memory += own.memory;
            let before = step.args.iter().map(|&arg| depths[arg]).max().unwrap_or(0);
            let depth = before + if step.online { own.and_depth } else { 0 };
            total.and_depth = total.and_depth.max(depth);
            depths.push(depth);
        }
        total
    }
}
