//! Public bytes, and the named calls that compute on them.

use std::ops::Range;
use std::sync::Arc;

use crate::graph::{Host, Kind, Op};
use crate::program::Handle;
use crate::{Bits, Program, Public};

/// A string of bytes that every party knows.
#[derive(Clone, Copy)]
pub struct Bytes<'p>(pub(crate) Handle<'p>);

/// A point of the program's curve that every party knows.
#[derive(Clone, Copy)]
pub struct Point<'p>(pub(crate) Handle<'p>);

/// What a host function can give. An array has a length that the rest of the program can rely on.
pub trait HostOutput: Into<Vec<u8>> {
    /// The number of bytes, if it is fixed.
    const LEN: Option<usize> = None;
}

impl HostOutput for Vec<u8> {}

impl<const N: usize> HostOutput for [u8; N] {
    const LEN: Option<usize> = Some(N);
}

impl Program {
    /// Calls `function` on public values. It must give the same bytes at every party. If it gives `None`, the parties
    /// abort as on any failed check.
    pub fn host<'p, T: HostOutput, const N: usize>(
        &'p self,
        name: &'static str,
        args: [Bytes<'p>; N],
        function: impl Fn([&[u8]; N]) -> Option<T> + Send + Sync + 'static,
    ) -> Bytes<'p> {
        let host = Host {
            name,
            explanation: None,
            function: Arc::new(move |args| function(args.try_into().ok()?).map(T::into)),
        };
        Bytes(self.push(Op::Host(host), &args.map(|arg| arg.0), Kind::Bytes(T::LEN)))
    }

    /// Fixed bytes.
    pub fn literal(&self, bytes: &[u8]) -> Bytes<'_> {
        self.bind(bytes);
        let owned = bytes.to_vec();
        self.host("literal", [], move |[]| Some(owned.clone()))
            .explained(format!(
                "the {} bytes [{}]",
                bytes.len(),
                hex::encode(bytes)
            ))
            .sized(bytes.len())
    }
}

impl<'p> Point<'p> {
    /// The compressed encoding: RFC 8032's, or SEC 1's.
    pub fn encoding(self) -> Bytes<'p> {
        Bytes(self.0)
    }
}

#[expect(clippy::len_without_is_empty)]
impl<'p> Bytes<'p> {
    /// The program that the bytes belong to.
    pub fn program(self) -> &'p Program {
        self.0.program
    }

    /// Says in words what the [`Program::host`] call that gave these bytes computes. `emit` writes that beside the call.
    pub fn explained(self, explanation: impl Into<Arc<str>>) -> Self {
        if let Op::Host(host) = &mut self.program().graph.borrow_mut().nodes[self.0.id].op {
            host.explanation = Some(explanation.into());
        }
        self
    }

    /// The bytes in `range`.
    pub fn slice(self, range: Range<usize>) -> Self {
        let len = range.len();
        let explanation = format!("the {len} bytes from byte {} on", range.start);
        self.program().bind(&range);
        self.program()
            .host("slice", [self], move |[bytes]| {
                bytes.get(range.clone()).map(Vec::from)
            })
            .explained(explanation)
            .sized(len)
    }

    /// The same bytes, in a program that is only for requests in which there are `len` of them. Any other aborts.
    pub fn sized(self, len: usize) -> Self {
        let program = self.program();
        let is_host = matches!(program.graph.borrow().nodes[self.0.id].op, Op::Host(_));
        let checked = match self.0.kind() {
            Kind::Bytes(None) if is_host => self,
            _ => program
                .host("sized", [self], |[bytes]| Some(bytes.to_vec()))
                .explained("the same bytes"),
        };
        program.graph.borrow_mut().nodes[checked.0.id].kind = Kind::Bytes(Some(len));
        checked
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
        let Kind::Bytes(Some(len)) = self.0.kind() else {
            panic!("the length of these bytes is not fixed")
        };
        len
    }
}
