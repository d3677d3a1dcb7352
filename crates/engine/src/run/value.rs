//! The value of a step for a whole chunk: the value for one request after that for another.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

use quorate_algebra::Field;

use crate::plan::Wires;
use crate::sharing::{BitRows, Shared};

pub(crate) enum Value<F: Field> {
    Bytes(Vec<Vec<u8>>),
    /// Each request's bits are packed into whole bytes, whose spare bits are zero in every part.
    Bits(Shared<u8>),
    /// A public scalar has one part. A vector that is part of a key is stored once for all requests.
    Scalars(Shared<F>),
    /// Without an honest majority, words are scalars.
    Words(Shared<u32>),
    /// An evaluator's preprocessing, or points. Its reader takes it out, so it serves once.
    State(Cell<Option<Box<dyn Any>>>),
    Tuple(Vec<Rc<Self>>),
}

/// The graph is typed, so a step never meets another kind of value than it expects.
macro_rules! accessors {
    ($($name:ident: $variant:ident -> $type:ty),*) => {$(
        pub(crate) fn $name(&self) -> &$type {
            let Self::$variant(value) = self else { unreachable!("the graph is typed") };
            value
        }
    )*};
}

impl<F: Field> Value<F> {
    accessors!(bytes: Bytes -> [Vec<u8>], bits: Bits -> Shared<u8>, scalars: Scalars -> Shared<F>, words: Words -> Shared<u32>);

    pub fn of_public(values: impl IntoIterator<Item = F>) -> Self {
        Self::Scalars(Shared::single(values.into_iter().collect()))
    }

    pub fn of_state(state: Box<dyn Any>) -> Self {
        Self::State(Some(state).into())
    }

    pub fn take_state(&self) -> Box<dyn Any> {
        let Self::State(state) = self else {
            unreachable!("the graph is typed")
        };
        state.take().expect("a state has one reader")
    }

    pub fn public(&self) -> &[F] {
        &self.scalars().parts[0]
    }

    /// The same bits or scalars, so many `times`.
    pub fn repeated(&self, times: usize) -> Self {
        match self {
            Self::Bits(bits) => Self::Bits(bits.map(|part| part.repeat(times).into())),
            scalars => Self::Scalars(scalars.scalars().map(|part| part.repeat(times).into())),
        }
    }

    /// The secrets of only the requests `wanted`, of a chunk of `lanes`.
    pub fn select(&self, wanted: &[usize], lanes: usize) -> Self {
        match self {
            Self::Bits(bits) => Self::Bits(bits.rows(wanted, bits.len() / lanes)),
            scalars => Self::Scalars(scalars.scalars().rows(wanted, 1)),
        }
    }

    /// The same secrets, but with `new` ones for the requests `changed`.
    pub fn replace(&self, changed: &[usize], new: &Self) -> Self {
        match self {
            Self::Bits(bits) => Self::Bits(bits.clone().with_rows(changed, new.bits())),
            scalars => Self::Scalars(scalars.scalars().clone().with_rows(changed, new.scalars())),
        }
    }

    pub fn bit_rows(&self, lanes: usize) -> BitRows<'_> {
        match self {
            Self::Bytes(rows) => BitRows::Public(rows),
            _ => BitRows::Secret(self.bits(), self.bits().len() / lanes),
        }
    }
}

impl<F: Field> From<Wires> for Value<F> {
    fn from(wires: Wires) -> Self {
        match wires {
            Wires::Public(rows) => Self::Bytes(rows),
            Wires::Secret(bits) => Self::Bits(bits),
            Wires::State(state) => Self::of_state(state),
            Wires::Tuple(all) => {
                Self::Tuple(all.into_iter().map(|wires| Rc::new(wires.into())).collect())
            }
        }
    }
}
