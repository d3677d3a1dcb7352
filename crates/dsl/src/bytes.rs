//! Public bytes, and the named calls that compute on them.

use std::ops::Range;
use std::sync::Arc;

use crate::graph::{Host, Kind, Op};
use crate::program::Handle;
use crate::{Bits, Program, Public, Value};

/// A string of bytes that every party knows.
#[derive(Clone, Copy)]
pub struct Bytes<'p>(pub(crate) Handle<'p>);

impl Program {
    /// Calls `function` on public values. It gives `len` bytes, if `len` is given, and must give the
    /// same bytes at every party. If it gives `None`, the parties abort as on any failed check.
    pub fn host<'p, const N: usize>(
        &'p self,
        name: &'static str,
        args: [Bytes<'p>; N],
        len: impl Into<Option<usize>>,
        function: impl Fn([&[u8]; N]) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Bytes<'p> {
        let host = Host { name, function: Arc::new(move |args| function(args.try_into().ok()?)) };
        Bytes(self.push(Op::Host(host), &args.map(|arg| arg.0), Kind::Bytes(len.into())))
    }

    /// Fixed bytes.
    pub fn literal(&self, bytes: &[u8]) -> Bytes<'_> {
        self.bind(bytes);
        let owned = bytes.to_vec();
        self.host("literal", [], bytes.len(), move |[]| Some(owned.clone()))
    }
}

#[expect(clippy::len_without_is_empty)]
impl<'p> Bytes<'p> {
    /// The program that the bytes belong to.
    pub fn program(self) -> &'p Program {
        self.0.program
    }

    /// The bytes in `range`.
    pub fn slice(self, range: Range<usize>) -> Self {
        self.program().bind(&range);
        self.program()
            .host("slice", [self], range.len(), move |[bytes]| bytes.get(range.clone()).map(Vec::from))
    }

    /// The bytes cut into blocks of `len`. Their number must be fixed.
    pub fn blocks(self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.len() / len).map(move |block| self.slice(block * len..(block + 1) * len))
    }

    /// The bits, for a circuit, which computes on them for free. Their number must be fixed.
    pub fn bits(self) -> Bits<'p> {
        Bits::first_of(self.0, 8 * self.len())
    }

    /// The bytes as a little-endian integer, reduced.
    pub fn to_public(self) -> Public<'p> {
        Public(self.0.then(Op::Reduce, Kind::Public))
    }

    /// The number of bytes, which must be fixed.
    pub fn len(self) -> usize {
        let Kind::Bytes(Some(len)) = self.0.kind() else { panic!("the length of these bytes is not fixed") };
        len
    }
}

impl<'p> Value<'p> for Bytes<'p> {
    fn handle(&self) -> Handle<'p> {
        self.0
    }
}
