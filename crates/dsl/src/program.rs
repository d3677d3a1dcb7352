//! The recorder: inputs, randomness, named parts and outputs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use num_bigint::BigUint;
use quorate_algebra::Curve;

use crate::graph::{Graph, Kind, Node, NodeId, Op, Span};
use crate::{Bits, Bytes, Point, Public, Scalar, Scalars, Words};

/// A program being recorded.
pub struct Program {
    pub(crate) graph: RefCell<Graph>,
    pub(crate) span: Cell<Span>,
    constants: RefCell<HashMap<BigUint, NodeId>>,
    /// Each mask that has been consumed, and the opening that it hides.
    pub(crate) masks: RefCell<Vec<[NodeId; 2]>>,
}

/// A recorded node, which every type of value wraps.
#[derive(Clone, Copy)]
pub struct Handle<'p> {
    pub(crate) program: &'p Program,
    pub(crate) id: NodeId,
}

impl Handle<'_> {
    pub(crate) fn kind(self) -> Kind {
        self.program.graph.borrow().nodes[self.id].kind
    }

    pub(crate) fn set_name(self, name: &'static str) {
        self.program.graph.borrow_mut().nodes[self.id].name = name;
    }

    /// Records an operation on this value alone.
    pub(crate) fn then(self, op: Op, kind: Kind) -> Self {
        self.program.push(op, &[self], kind)
    }

    /// Records an operation on this value and another of its kind, which gives a third.
    pub(crate) fn with(self, op: Op, other: Self) -> Self {
        self.program.push(op, &[self, other], self.kind())
    }
}

/// A value that can be a program's input or output.
pub trait Value<'p>: Sized {
    /// The one node that holds the value.
    #[doc(hidden)]
    fn handle(&self) -> Handle<'p>;

    /// Names an input or an output, by which callers and references then know it.
    fn named(self, name: &'static str) -> Self {
        self.handle().set_name(name);
        self
    }
}

impl<'p> Value<'p> for Handle<'p> {
    fn handle(&self) -> Self {
        *self
    }
}

macro_rules! values {
    ($($type:ident),*) => {$(
        impl<'p> Value<'p> for $type<'p> {
            fn handle(&self) -> Handle<'p> {
                self.0
            }
        }
    )*};
}

values!(Bytes, Point, Scalar, Scalars, Words);

impl Program {
    /// Records what `body` does, with scalars modulo the order of `curve`.
    pub fn record(curve: Curve, body: impl FnOnce(&Self)) -> Graph {
        let graph = Graph {
            curve,
            nodes: Vec::new(),
            secrets: Vec::new(),
            fields: 0,
            outputs: Vec::new(),
            parameters: Vec::new(),
            prefers_dabits: false,
        };
        let program = Self {
            graph: graph.into(),
            span: Cell::new("program".into()),
            constants: RefCell::default(),
            masks: RefCell::default(),
        };
        body(&program);
        let graph = program.graph.into_inner();
        crate::masks::assert_none_is_revealed_early(&graph, &program.masks.into_inner());
        graph
    }

    /// The program's curve.
    pub fn curve(&self) -> Curve {
        self.graph.borrow().curve
    }

    /// Names what `body` records, for reports and for the cheating harness.
    pub fn span<T>(&self, name: &'static str, body: impl FnOnce() -> T) -> T {
        self.within(name.into(), body)
    }

    /// Names a part of the current span. A report shows it separately, and still counts it in that span.
    pub fn subspan<T>(&self, name: &'static str, body: impl FnOnce() -> T) -> T {
        self.within(self.span.get().with(name), body)
    }

    fn within<T>(&self, span: Span, body: impl FnOnce() -> T) -> T {
        let outer = self.span.replace(span);
        let result = body();
        self.span.set(outer);
        result
    }

    /// Makes `parameters` part of what the parties agree on. A [`Program::host`] call is agreed on by
    /// name, so whatever its function captures must be bound with this.
    pub fn bind(&self, parameters: impl serde::Serialize) {
        self.graph
            .borrow_mut()
            .parameters
            .push(crate::digest("parameters", &parameters));
    }

    /// The next public field of the request.
    pub fn field(&self) -> Bytes<'_> {
        self.next_field(None)
    }

    /// The next secret input: bits that come with the request.
    pub fn input_bits(&self, len: usize) -> Bits<'_> {
        Bits::of(self.secret(Kind::Bits(len), false))
    }

    /// The next secret input: a scalar that comes with the request.
    pub fn input_scalar(&self) -> Scalar<'_> {
        Scalar(self.secret(Kind::Scalars(1), false))
    }

    /// The next secret input: bits that only `party` is given, with the request. Parties are numbered from 1.
    pub fn input_bits_from(&self, party: usize, len: usize) -> Bits<'_> {
        Bits::of(self.input(party, Kind::Bits(len)))
    }

    /// The next secret input: a scalar that only `party` is given.
    pub fn input_scalar_from(&self, party: usize) -> Scalar<'_> {
        Scalar(self.input(party, Kind::Scalars(1)))
    }

    /// The next secret input: bits of a key, which preprocessing may use.
    pub fn key_bits(&self, len: usize) -> Bits<'_> {
        Bits::of(self.secret(Kind::Bits(len), true))
    }

    /// The next secret input: a scalar of a key.
    pub fn key_scalar(&self) -> Scalar<'_> {
        Scalar(self.secret(Kind::Scalars(1), true))
    }

    /// The next secret input: a vector of scalars of a key.
    pub fn key_scalars(&self, len: usize) -> Scalars<'_> {
        Scalars(self.secret(Kind::Scalars(len), true))
    }

    /// The next secret input: words of a key.
    pub fn key_words(&self, len: usize) -> Words<'_> {
        Words(self.secret(Kind::Words(len), true))
    }

    /// Fresh uniform bits that nobody knows.
    pub fn random_bits(&self, len: usize) -> Bits<'_> {
        Bits::of(self.random(Kind::Bits(len)))
    }

    /// A fresh uniform scalar that nobody knows.
    pub fn random_scalar(&self) -> Scalar<'_> {
        Scalar(self.random(Kind::Scalars(1)))
    }

    /// Fresh uniform words that nobody knows.
    pub fn random_words(&self, len: usize) -> Words<'_> {
        Words(self.random(Kind::Words(len)))
    }

    /// A fixed scalar.
    pub fn constant(&self, value: impl Into<BigUint>) -> Public<'_> {
        let id = *self
            .constants
            .borrow_mut()
            .entry(value.into())
            .or_insert_with_key(|value| {
                self.push(Op::Constant(value.clone()), &[], Kind::Public).id
            });
        Public(Handle { program: self, id })
    }

    /// Makes `value` the next output. A secret stays shared.
    pub fn output<'p>(&'p self, value: &impl Value<'p>) {
        let handle = value.handle();
        assert!(
            std::ptr::eq(handle.program, self),
            "values belong to one program"
        );
        self.graph.borrow_mut().outputs.push(handle.id);
    }

    /// Makes secret bits or a secret scalar the next output, and opens it to `party` alone once everything has been checked.
    pub fn output_to<'p>(&'p self, party: usize, value: &impl Value<'p>) {
        let secret = value.handle();
        let kind = secret.kind();
        assert!(
            matches!(kind, Kind::Bits(_) | Kind::Scalars(1)),
            "one party's output is secret bits or a secret scalar"
        );
        let name = secret.program.graph.borrow().nodes[secret.id].name;
        self.output(&secret.then(Op::OutputTo(from_one(party)), kind).named(name));
    }

    pub(crate) fn random(&self, kind: Kind) -> Handle<'_> {
        self.push(Op::Random, &[], kind)
    }

    pub(crate) fn push<'p>(&'p self, op: Op, args: &[Handle<'p>], kind: Kind) -> Handle<'p> {
        assert!(
            args.iter().all(|arg| std::ptr::eq(arg.program, self)),
            "values belong to one program"
        );
        let span = self.span.get();
        let nodes = &mut self.graph.borrow_mut().nodes;
        nodes.push(Node {
            span: if op.converts() {
                span.converting()
            } else {
                span
            },
            op,
            args: args.iter().map(|arg| arg.id).collect(),
            kind,
            name: "",
        });
        Handle {
            program: self,
            id: nodes.len() - 1,
        }
    }

    pub(crate) fn next_field(&self, len: Option<usize>) -> Bytes<'_> {
        let index = self.graph.borrow().fields;
        self.graph.borrow_mut().fields += 1;
        Bytes(self.push(Op::Field(index), &[], Kind::Bytes(len)))
    }

    pub(crate) fn secret(&self, kind: Kind, early: bool) -> Handle<'_> {
        self.next_secret(kind, |index| Op::Secret { index, early })
    }

    fn input(&self, party: usize, kind: Kind) -> Handle<'_> {
        let party = from_one(party);
        self.next_secret(kind, |index| Op::Input { index, party })
    }

    fn next_secret(&self, kind: Kind, op: impl FnOnce(usize) -> Op) -> Handle<'_> {
        assert!(kind.count() > 0, "a secret is not empty");
        let index = self.graph.borrow().secrets.len();
        self.graph.borrow_mut().secrets.push(kind);
        self.push(op(index), &[], kind)
    }
}

/// A program numbers the parties from 1, as papers do, and a graph numbers them from 0.
fn from_one(party: usize) -> usize {
    party.checked_sub(1).expect("parties are numbered from 1")
}
