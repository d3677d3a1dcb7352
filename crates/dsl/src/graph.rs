//! The graph that a program records and a back end interprets. A node's arguments come before it.
//!
//! Values cross a graph's boundary as bytes: bits are packed least significant first, a scalar is its
//! least residue in little-endian, and a word is four bytes in little-endian.

use std::sync::Arc;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_circuits::Function;
use serde::{Deserialize, Serialize};

use crate::BlockCount;

/// A node's place in its graph.
pub type NodeId = usize;

/// A recorded program. It describes one request; a batch is a width given to the whole graph.
///
/// What it serializes is what parties agree on: every operation, with circuits and host functions by name.
#[derive(Clone, Serialize)]
pub struct Graph {
    /// The curve, whose order is the modulus of every scalar.
    pub curve: Curve,
    /// The nodes.
    pub nodes: Vec<Node>,
    /// The kind of each secret input.
    pub secrets: Vec<Kind>,
    /// The number of public fields in a request.
    pub fields: usize,
    /// The results. One of kind [`Kind::Bytes`] is public. Any other stays shared, unless it is an [`Op::OutputTo`].
    pub outputs: Vec<NodeId>,
    /// What the host functions depend on besides their arguments.
    pub(crate) parameters: Vec<crate::Digest>,
    /// Whether its conversions use daBits, unless the user chooses. The parties agree on the choice that results.
    #[serde(skip)]
    pub prefers_dabits: bool,
}

impl Graph {
    /// The nodes of the outputs, in order.
    pub fn output_nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.outputs.iter().map(|&output| &self.nodes[output])
    }

    /// The names of the fields, in order.
    pub fn field_names(&self) -> Vec<&'static str> {
        self.nodes
            .iter()
            .filter(|node| matches!(node.op, Op::Field(_)))
            .map(|node| node.name)
            .collect()
    }

    /// The node of each secret input, and whether it is part of the key.
    pub fn secret_inputs(&self) -> impl Iterator<Item = (&Node, bool)> {
        self.nodes.iter().filter_map(|node| match node.op {
            Op::Secret { early, .. } => Some((node, early)),
            Op::Input { .. } => Some((node, false)),
            _ => None,
        })
    }

    /// The names of the secret inputs that are part of the key, or of those that are not.
    pub fn secret_names(&self, of_key: bool) -> Vec<&'static str> {
        self.secret_inputs()
            .filter(|&(_, early)| early == of_key)
            .map(|(node, _)| node.name)
            .collect()
    }

    /// Whether an output depends on an operation that is `wanted`, here or in the body of a loop.
    pub fn uses(&self, wanted: &impl Fn(&Op) -> bool) -> bool {
        let mut live = self
            .nodes
            .iter()
            .zip(self.readers())
            .filter(|&(_, readers)| readers > 0);
        live.any(|(node, _)| match &node.op {
            Op::Repeat { body, .. } => body.uses(wanted),
            op => wanted(op),
        })
    }

    /// Refuses an input or output of a party that is not among so many `parties`.
    pub fn check_parties(&self, parties: usize) -> Result<(), NoSuchParty> {
        let mut named = self.nodes.iter().filter_map(|node| node.op.party());
        named
            .find(|&party| party >= parties)
            .map_or(Ok(()), |party| Err(NoSuchParty { party, parties }))
    }

    /// How often each node is read, as an output or by a node that an output depends on. A back end
    /// drops the nodes that are never read.
    pub fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        for &output in &self.outputs {
            readers[output] += 1;
        }
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if readers[id] > 0 {
                for &arg in &node.args {
                    readers[arg] += 1;
                }
            }
        }
        readers
    }
}

/// A program has an input or output of this `party`, and there are fewer `parties`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program has an input or output of party {}, but there are only {parties} parties", party + 1)]
pub struct NoSuchParty {
    party: usize,
    parties: usize,
}

/// A named part of a program, which reports count separately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// Its name.
    pub name: &'static str,
    /// A part within it. The work counts towards both.
    pub inner: Option<&'static str>,
}

impl Span {
    /// The part within this one that is called `inner`.
    pub fn with(self, inner: &'static str) -> Self {
        Self {
            inner: Some(inner).filter(|&inner| inner != self.name),
            ..self
        }
    }

    /// The same part as a conversion, which is counted separately wherever it is.
    pub fn converting(self) -> Self {
        self.with("conversion")
    }

    /// The names that the work counts towards.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.inner)
    }
}

impl From<&'static str> for Span {
    fn from(name: &'static str) -> Self {
        Self { name, inner: None }
    }
}

/// One operation and its result.
#[derive(Clone, Serialize)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// What it does it to.
    pub args: Vec<NodeId>,
    /// What comes out.
    pub kind: Kind,
    /// The named part of the program that it belongs to.
    #[serde(skip)]
    pub span: Span,
    /// The name of an input or output, if it has one.
    #[serde(skip)]
    pub name: &'static str,
}

/// The type of a node's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Public bytes, and their number if every request has the same.
    Bytes(Option<usize>),
    /// A public scalar.
    Public,
    /// So many secret bits.
    Bits(usize),
    /// So many secret scalars.
    Scalars(usize),
    /// So many secret integers modulo 2^32.
    Words(usize),
    /// The several results of an [`Op::Repeat`], an [`Op::DaBit`] or an [`Op::EdaBit`].
    Tuple,
}

impl Kind {
    /// The number of bits, scalars, words or bytes; zero where that is not fixed.
    pub fn count(self) -> usize {
        match self {
            Self::Bytes(Some(count))
            | Self::Bits(count)
            | Self::Scalars(count)
            | Self::Words(count) => count,
            Self::Public => 1,
            Self::Bytes(None) | Self::Tuple => 0,
        }
    }

    /// The kind of so many single scalars or strings of whole bytes, one after another.
    pub fn repeated(self, times: usize) -> Option<Self> {
        match self {
            _ if times == 0 => None,
            Self::Scalars(1) => Some(Self::Scalars(times)),
            Self::Bits(len) if len.is_multiple_of(8) => Some(Self::Bits(len * times)),
            _ => None,
        }
    }

    /// The bytes that a value takes; zero where that is not fixed.
    pub fn bytes(self, curve: Curve) -> usize {
        match self {
            Self::Bits(count) => count.div_ceil(8),
            Self::Public | Self::Scalars(_) => self.count() * curve.scalar_bytes(),
            Self::Words(count) => 4 * count,
            Self::Bytes(_) | Self::Tuple => self.count(),
        }
    }
}

/// Where a bit comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Source {
    /// It is fixed.
    Constant(bool),
    /// It is a bit of one of the node's arguments: secret bits, or public bytes.
    Bit {
        /// The argument's place among the node's arguments.
        arg: usize,
        /// The bit's place in the argument.
        index: usize,
    },
}

/// An operation.
#[derive(Clone, Serialize)]
pub enum Op {
    /// This public field of the request.
    Field(usize),
    /// A secret input.
    Secret {
        /// Its place among the secret inputs.
        index: usize,
        /// Whether it is at hand before the request, as a key is, so that preprocessing may use it.
        early: bool,
    },
    /// A fresh uniform secret.
    Random,
    /// A function from public bytes to public bytes.
    Host(Host),
    /// A fixed public scalar.
    Constant(BigUint),
    /// From public bytes, read as a little-endian integer, to a public scalar.
    Reduce,
    /// From a public scalar to bytes.
    Encode,
    /// A public scalar to a fixed power.
    Pow(BigUint),
    /// From a public scalar to a secret one.
    Share,
    /// The sum of two scalars, both public or both secret.
    Add,
    /// Their difference.
    Sub,
    /// The sum of the products of pairs of arguments. The first of each pair is public.
    Dot,
    /// The product of two secret scalars.
    Mul,
    /// Inner products of public weights with a secret vector, both cut into rows of `dimension` entries.
    /// One that has a single row meets every row of the other.
    Inner {
        /// The entries in a row.
        dimension: usize,
        /// The bits in a weight. Each is the low bits of the next whole bytes, little-endian.
        weight_bits: usize,
    },
    /// One element of a vector of scalars, or one part of a [`Kind::Tuple`].
    Pick(usize),
    /// These bits, side by side.
    Pack(Vec<Source>),
    /// A Boolean function of these bits.
    Circuit(Arc<Function>, Vec<Source>),
    /// From secret bits, read as an integer, to a secret scalar.
    ToScalar,
    /// The low bits of a secret scalar's least residue.
    ToBits {
        /// A number of bits that the residue is known to fit in.
        bound: usize,
    },
    /// The same number of low bits of each secret word.
    WordBits,
    /// From secret bits to public bytes, or from a secret scalar to a public one.
    Reveal {
        /// Whether the value lies under a fresh uniform mask, and so is no output.
        masked: bool,
    },
    /// From a secret scalar to the encoding of its multiple of the generator.
    RevealPoint,
    /// Runs `body` on each block of the first argument in turn. The other arguments are its first secret
    /// inputs, and its outputs are the next.
    Repeat {
        /// A graph whose one public field is the block.
        body: Arc<Graph>,
        /// The bytes in a block.
        block_len: usize,
        /// The number of blocks. Where it differs between requests, a [`block`] past the end leaves the state as it is.
        count: BlockCount,
    },
    /// A secret input that one party alone is given, with the request.
    Input {
        /// Its place among the secret inputs.
        index: usize,
        /// The party, numbered from 0.
        party: usize,
    },
    /// The same secret, as an output that is opened to this party alone.
    OutputTo(usize),
    /// A secret scalar whose low `bits` are shared random bits, which are drawn as scalars.
    RandomInteger {
        /// The number of those bits.
        bits: usize,
        /// The bits of a value that it must hide statistically. The back end widens it if it is too short for that.
        hides: Option<usize>,
    },
    /// This bit of a public scalar's least residue, as a public scalar.
    Bit(usize),
    /// A fresh uniform bit, and then the same bit as a scalar.
    DaBit,
    /// A fresh integer with so many bits of randomness or more: as bits, with [`EDABIT_CARRIES`] more, and then as a scalar.
    EdaBit(usize),
}

/// An edaBit is a sum of up to 256 components, which carries into so many bits.
pub const EDABIT_CARRIES: usize = 8;

impl Op {
    /// The party that gives this input, or gets this output.
    pub fn party(&self) -> Option<usize> {
        match *self {
            Self::Input { party, .. } | Self::OutputTo(party) => Some(party),
            _ => None,
        }
    }

    /// Whether it passes between bits and scalars or words.
    pub fn converts(&self) -> bool {
        matches!(
            self,
            Self::ToScalar | Self::ToBits { .. } | Self::WordBits | Self::DaBit | Self::EdaBit(_)
        )
    }
}

/// A named function of public bytes, which each party computes for itself.
#[derive(Clone, Serialize)]
pub struct Host {
    /// Its name.
    pub name: &'static str,
    /// What it computes, in words, for someone who computes it elsewhere.
    #[serde(skip)]
    pub explanation: Option<Arc<str>>,
    #[serde(skip)]
    pub(crate) function: Arc<HostFunction>,
}

type HostFunction = dyn Fn(&[&[u8]]) -> Option<Vec<u8>> + Send + Sync;

/// A host function gave no result: for one that checks something, the check failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the public step \"{0}\" failed")]
pub struct HostFailed(pub &'static str);

impl Host {
    /// Calls the function, whose result must be of `kind`.
    pub fn call(&self, args: &[&[u8]], kind: Kind) -> Result<Vec<u8>, HostFailed> {
        let fits = |result: &Vec<u8>| kind == Kind::Bytes(None) || kind.count() == result.len();
        (self.function)(args)
            .filter(fits)
            .ok_or(HostFailed(self.name))
    }
}

/// The block of an [`Op::Repeat`] with this `index`. One past the end of `data` is all zeros.
pub fn block(data: &[u8], index: usize, len: usize) -> Vec<u8> {
    data.chunks(len).nth(index).map_or(vec![0; len], Vec::from)
}

/// The weights of an [`Op::Inner`].
pub fn weights(bytes: &[u8], bits: usize) -> Vec<u32> {
    let mask = u32::MAX >> (32 - bits);
    match bits.div_ceil(8) {
        2 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u32::from(u16::from_le_bytes(*bytes)) & mask)
            .collect(),
        4 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u32::from_le_bytes(*bytes) & mask)
            .collect(),
        len => bytes
            .chunks_exact(len)
            .map(|bytes| {
                bytes
                    .iter()
                    .rfold(0, |word, &byte| word << 8 | u32::from(byte))
                    & mask
            })
            .collect(),
    }
}
