//! The value of a step for a whole chunk: the value for one request after that for another.

use std::rc::Rc;

use quorate_algebra::Field;

use super::shared::Shared;

pub(crate) enum Value<F: Field> {
    Bytes(Vec<Vec<u8>>),
    /// Each request's bits are packed into whole bytes, whose spare bits are zero in every part.
    Bits(Shared<u8>),
    /// A public scalar has one part. A vector that is part of a key is stored once for all requests.
    Scalars(Shared<F>),
    Words(Shared<u32>),
    Tuple(Vec<Rc<Self>>),
}

/// The graph is typed, so a step never meets another kind of value than it expects.
macro_rules! accessors {
    ($($name:ident: $variant:ident -> $type:ty),*) => {$(
        pub(super) fn $name(&self) -> &$type {
            let Self::$variant(value) = self else { unreachable!("the graph is typed") };
            value
        }
    )*};
}

impl<F: Field> Value<F> {
    accessors!(bytes: Bytes -> [Vec<u8>], bits: Bits -> Shared<u8>, scalars: Scalars -> Shared<F>, words: Words -> Shared<u32>);

    pub(super) fn of_public(values: impl IntoIterator<Item = F>) -> Self {
        Self::Scalars(Shared { parts: vec![values.into_iter().collect()] })
    }

    pub(super) fn public(&self) -> &[F] {
        &self.scalars().parts[0]
    }

    pub(super) fn bit_rows(&self, lanes: usize) -> BitRows<'_> {
        match self {
            Self::Bytes(rows) => BitRows::Public(rows),
            _ => BitRows::Secret(self.bits(), self.bits().len() / lanes),
        }
    }
}

/// Something that bits can be read from.
pub(super) enum BitRows<'a> {
    Public(&'a [Vec<u8>]),
    /// With the bytes that each request has.
    Secret(&'a Shared<u8>, usize),
}

impl BitRows<'_> {
    /// One part of one request's bits. Public bits are the same in every part.
    pub fn row(&self, part: usize, lane: usize) -> &[u8] {
        match *self {
            Self::Public(rows) => &rows[lane],
            Self::Secret(shared, len) => &shared.parts[part][lane * len..][..len],
        }
    }
}
