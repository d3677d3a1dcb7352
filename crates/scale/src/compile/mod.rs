//! From graphs to tapes, circuits and cues. Nothing here knows any program.
//!
//! Scalars live in the player's registers, bits in its secret bits, and public bytes in the companion.
//! Words are scalars that hold integers of a known size. Nodes are sorted by the openings that come
//! before them, and all the openings of one level share a round.

mod binary;
mod field;
mod inputs;
mod nodes;

use std::ops::Range;

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_circuits::Goal;
use quorate_dsl::graph::Span;
use quorate_dsl::{Graph, Workload};
use quorate_engine::Counts;

#[cfg(test)]
pub use self::binary::FILES;
pub use self::binary::SEC;
use self::binary::{Bit, Call};
use crate::Result;
use crate::assembly::{Assembly, Class, Register, operands};
use crate::cues::{Cue, Slot};

/// The graphs of a run.
pub struct Script {
    /// What runs once, each graph so many times. Their secret outputs, with those of the copies side by
    /// side, stay in the players' memory as the key.
    pub setup: Vec<(Graph, usize)>,
    /// What runs for each request. Its key inputs are the key. Its other secrets are typed in by their owners, or else by player 0.
    pub request: Graph,
}

impl From<&Workload> for Script {
    fn from(workload: &Workload) -> Self {
        Self {
            setup: workload.keygen.clone(),
            request: workload.graph.clone(),
        }
    }
}

/// Tapes that run one after another, and what the companion does meanwhile.
pub struct Section {
    pub tapes: Range<usize>,
    pub cues: Vec<Cue>,
    pub needs: Needs,
}

/// The preprocessing that a section consumes.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub triples: usize,
    pub bits: usize,
    pub dabits: usize,
    /// The masks of single players' inputs and outputs.
    pub masks: usize,
    /// The bits that are drawn as bits, the products of scalars, and the openings. They are only reported.
    pub drawn_bits: usize,
    pub products: usize,
    pub openings: usize,
    pub and_gates: usize,
    pub and_depth: usize,
}

/// A script, ready for SCALE-MAMBA.
pub struct Compiled {
    pub(crate) curve: Curve,
    pub(crate) tapes: Vec<String>,
    pub(crate) setup: Section,
    pub(crate) request: Section,
    /// Opens the key.
    pub(crate) disclosure: Section,
    pub(crate) calls: Vec<Call>,
    /// The name of each field of a request.
    pub(crate) fields: Vec<&'static str>,
    /// The part that each timer after the first measures. The first is for the whole request.
    pub spans: Vec<Span>,
}

impl Compiled {
    /// The ANDs in one request, and their layers. The circuits run one after another.
    pub fn and_gates_and_depth(&self) -> (usize, usize) {
        (self.request.needs.and_gates, self.request.needs.and_depth)
    }

    /// The other operations of one request. A square takes a whole triple, and so does a random scalar.
    pub fn counts(&self) -> Counts {
        let needs = self.request.needs;
        Counts {
            products: needs.products,
            openings: needs.openings,
            triples: needs.triples,
            squares: 0,
            random_bits: needs.bits + needs.drawn_bits,
            dabits: needs.dabits,
        }
    }
}

#[derive(Clone)]
enum Value {
    Bytes(Slot),
    Public(Register),
    Scalars(Vec<Register>),
    /// With a number of bits that they all fit in.
    Words(Vec<Register>, usize),
    Bits(Vec<Bit>),
    Tuple(Vec<Self>),
}

struct Compiler {
    curve: Curve,
    goal: Goal,
    assembly: Assembly,
    cues: Vec<Cue>,
    slots: usize,
    calls: Vec<Call>,
    /// The words of public bytes that the player has been given.
    given: std::collections::HashMap<(Slot, usize), Register>,
    needs: Needs,
    spans: Vec<Span>,
    /// Whether parts are timed, and the timer that runs.
    timing: bool,
    timer: Option<usize>,
}

/// Compiles `script`, with circuits that suit `goal`. For a `throwaway` key, the key and every secret
/// output are opened as well, outside the timers.
pub fn compile(script: &Script, goal: Goal, throwaway: bool) -> Result<Compiled> {
    let mut compiler = Compiler {
        curve: script.request.curve,
        goal,
        assembly: Assembly::default(),
        cues: Vec::new(),
        slots: 0,
        calls: Vec::new(),
        given: Default::default(),
        needs: Needs::default(),
        spans: Vec::new(),
        timing: false,
        timer: None,
    };
    let mut key = Vec::new();
    let setup = compiler.section(|compiler| {
        for (graph, copies) in &script.setup {
            let secrets = compiler.secrets(graph, &key)?;
            let outputs: Vec<_> = (0..*copies)
                .map(|_| compiler.graph(graph, &secrets, &[]))
                .try_collect()?;
            for column in 0..graph.outputs.len() {
                match side_by_side(&outputs, column) {
                    Value::Bytes(slot) => compiler.cues.push(Cue::Output(slot)),
                    secret => key.push(secret),
                }
            }
        }
        Ok(())
    })?;
    let request = compiler.section(|compiler| {
        compiler.assembly.emit("start_clock", operands![0]);
        compiler.timing = true;
        let fields = (0..script.request.fields)
            .map(|index| Value::Bytes(compiler.slot(|slot| Cue::Field { slot, index })))
            .collect_vec();
        compiler.time(Some("inputs".into()));
        let secrets = compiler.secrets(&script.request, &key)?;
        let mut outputs = compiler.graph(&script.request, &secrets, &fields)?;
        compiler.time(None);
        compiler.timing = false;
        compiler.assembly.emit("stop_clock", operands![0]);
        outputs.retain(|output| throwaway || matches!(output, Value::Bytes(_)));
        compiler.outputs(&outputs);
        Ok(())
    })?;
    let disclosure = compiler.section(|compiler| {
        if throwaway {
            compiler.outputs(&key);
        }
        Ok(())
    })?;
    Ok(Compiled {
        curve: compiler.curve,
        tapes: compiler.assembly.finish()?,
        setup,
        request,
        disclosure,
        calls: compiler.calls,
        fields: script.request.field_names(),
        spans: compiler.spans,
    })
}

/// One output of several copies of a graph, as one vector.
fn side_by_side(copies: &[Vec<Value>], output: usize) -> Value {
    let mut all = copies[0][output].clone();
    for copy in &copies[1..] {
        match (&mut all, &copy[output]) {
            (Value::Scalars(all), Value::Scalars(next))
            | (Value::Words(all, _), Value::Words(next, _)) => all.extend(next),
            _ => panic!("only scalars and words are made in copies"),
        }
    }
    all
}

impl Compiler {
    fn section(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<Section> {
        let first = self.assembly.cut();
        body(self)?;
        // It tells the companion that the last tape's openings were checked, and that its timers have been printed.
        if !self.cues.is_empty() {
            self.checkpoint();
        }
        Ok(Section {
            tapes: first..self.assembly.cut(),
            cues: std::mem::take(&mut self.cues),
            needs: std::mem::take(&mut self.needs),
        })
    }

    /// Hands `values` to the companion, opening those that are secret.
    fn outputs(&mut self, values: &[Value]) {
        if values.iter().any(|value| !matches!(value, Value::Bytes(_))) {
            self.checkpoint();
        }
        for value in values {
            let slot = match value {
                &Value::Bytes(slot) => slot,
                Value::Bits(bits) => self.reveal_bits(bits),
                Value::Scalars(secrets) | Value::Words(secrets, _) => {
                    let len = if matches!(value, Value::Words(..)) {
                        4
                    } else {
                        self.curve.scalar_bytes()
                    };
                    let opened = self.open(secrets);
                    self.encode(&opened, len)
                }
                Value::Public(_) | Value::Tuple(_) => unreachable!("no program has such an output"),
            };
            self.cues.push(Cue::Output(slot));
        }
    }

    /// Has the player check its openings so far, and wait until every other has too.
    fn checkpoint(&mut self) {
        self.assembly.cut();
        let channel = self.channel();
        self.assembly
            .emit("output_int", operands![channel, channel]);
        self.assembly
            .define(Class::Word, "input_int", operands![channel]);
        self.cues.push(Cue::Checkpoint);
    }

    /// A register that holds 0, which is the one channel.
    fn channel(&mut self) -> Register {
        self.assembly.define(Class::Word, "ldint", operands![0])
    }

    /// A new place for public bytes, which `cue` fills.
    fn slot(&mut self, cue: impl FnOnce(Slot) -> Cue) -> Slot {
        self.slots += 1;
        self.cues.push(cue(self.slots));
        self.slots
    }

    /// Charges what follows to the part `span`.
    fn time(&mut self, span: Option<Span>) {
        let timer = span.filter(|_| self.timing).map(|span| {
            1 + self
                .spans
                .iter()
                .position(|&known| known == span)
                .unwrap_or_else(|| {
                    self.spans.push(span);
                    self.spans.len() - 1
                })
        });
        if timer != self.timer {
            if let Some(running) = self.timer {
                self.assembly.emit("stop_clock", operands![running]);
            }
            if let Some(next) = timer {
                self.assembly.emit("start_clock", operands![next]);
            }
            self.timer = timer;
        }
    }
}
