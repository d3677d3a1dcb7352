//! Loops over the blocks of public bytes. The requests of one batch may have different numbers of blocks.
//!
//! In such a batch each block gains a first byte of 1. A request that has ended goes on with blocks of zeros, on which
//! the loop keeps its state. So the graph is right on any back end, and one that passes over those blocks saves work.

use std::iter::zip;
use std::sync::Arc;

use itertools::Itertools;
use quorate_circuits::Function;
use serde::Serialize;

use crate::graph::{Kind, Op, block};
use crate::program::Handle;
use crate::{Bits, Bytes, Program, Scalar, Value};

/// A loop over more blocks than this becomes one repeated node.
const UNROLLED: usize = 4;
/// So many blocks of zeros in a whole batch cost next to nothing, since the batch is then bound by its rounds.
const FREE_BLOCKS: usize = 64;

/// The secrets that a loop carries from one block to the next.
#[derive(Clone, Default)]
pub struct State<'p> {
    /// Strings of bits.
    pub bits: Vec<Bits<'p>>,
    /// Scalars.
    pub scalars: Vec<Scalar<'p>>,
}

impl<'p> State<'p> {
    fn handles(&self) -> Vec<Handle<'p>> {
        self.bits
            .iter()
            .map(Value::handle)
            .chain(self.scalars.iter().map(Value::handle))
            .collect()
    }

    fn from_handles(handles: impl Iterator<Item = Handle<'p>>) -> Self {
        let (bits, scalars): (Vec<_>, Vec<_>) =
            handles.partition(|handle| matches!(handle.kind(), Kind::Bits(_)));
        Self {
            bits: bits.into_iter().map(Bits::of).collect(),
            scalars: scalars.into_iter().map(Scalar).collect(),
        }
    }
}

/// How many blocks the requests of a batch have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct BlockCount {
    /// The most that any request has.
    pub most: usize,
    /// About how many a request has on average, which only guides the planning. `None` if each has exactly the most.
    pub mean: Option<usize>,
}

impl BlockCount {
    /// Every request has `count`.
    pub fn exactly(count: usize) -> Self {
        Self {
            most: count,
            mean: None,
        }
    }

    /// For a batch whose requests have these `counts`.
    pub fn of(counts: &[usize]) -> Self {
        let most = counts.iter().copied().max().unwrap_or(0);
        let sum: usize = counts.iter().sum();
        let mean = match most * counts.len() - sum {
            0 => None,
            1..=FREE_BLOCKS => Some(most),
            _ => Some((sum + counts.len() / 2) / counts.len()),
        };
        Self { most, mean }
    }

    /// Whether most of the blocks would be zeros, if every request went on to the end. Such a loop is not unrolled.
    pub fn is_sparse(self) -> bool {
        self.mean.is_some_and(|mean| 2 * mean < self.most)
    }
}

/// Public bytes that are whole blocks.
#[derive(Clone, Copy)]
pub struct Blocks<'p> {
    bytes: Bytes<'p>,
    block_len: usize,
    count: BlockCount,
}

impl<'p> Bytes<'p> {
    /// The same bytes, in a program that is only for requests in which they are `count` blocks of `block_len`.
    /// Any other request aborts.
    pub fn in_blocks(self, block_len: usize, count: BlockCount) -> Blocks<'p> {
        let program = self.program();
        let most = count.most * block_len;
        let bytes = if count.mean.is_none() {
            self.sized(most)
        } else {
            program.bind((block_len, most));
            program.host("blocks", [self], move |[bytes]| {
                (bytes.len() <= most && bytes.len().is_multiple_of(block_len))
                    .then(|| bytes.to_vec())
            })
        };
        Blocks {
            bytes,
            block_len,
            count,
        }
    }
}

impl<'p> Blocks<'p> {
    /// The `first` blocks, which every request must have, and the rest.
    pub fn split_at(self, first: usize) -> (Bytes<'p>, Self) {
        let program = self.bytes.program();
        let start = first * self.block_len;
        program.bind(start);
        let rest = program
            .host("rest", [self.bytes], move |[bytes]| {
                bytes.get(start..).map(Vec::from)
            })
            .explained(format!("all the bytes from byte {start} on"));
        let count = BlockCount {
            most: self.count.most - first,
            mean: self.count.mean.map(|mean| mean.saturating_sub(first)),
        };
        (
            self.bytes.slice(0..start),
            rest.in_blocks(self.block_len, count),
        )
    }

    /// Carries `state` through `step` once for each block, as [`Program::fold`] does. All the requests of a batch share
    /// the rounds of the longest.
    pub fn fold(
        self,
        state: State<'p>,
        step: impl for<'q> Fn(State<'q>, Bytes<'q>) -> State<'q>,
    ) -> State<'p> {
        let Self {
            bytes,
            block_len,
            count,
        } = self;
        let program = bytes.program();
        if count.mean.is_none() {
            return program.repeat(state, bytes, block_len, count, step);
        }
        let marked = program.host("marked blocks", [bytes], move |[bytes]| {
            let blocks = bytes.chunks(block_len);
            Some(
                blocks
                    .flat_map(|block| [&[1], block].concat())
                    .collect_vec(),
            )
        });
        program.repeat(state, marked, 1 + block_len, count, |before, marked| {
            let after = step(before.clone(), marked.slice(1..1 + block_len));
            select(marked.slice(0..1), after, before)
        })
    }
}

/// `then` if the public byte `condition` is 1, and `otherwise` if it is 0.
fn select<'p>(condition: Bytes<'p>, then: State<'p>, otherwise: State<'p>) -> State<'p> {
    let bits = zip(then.bits, otherwise.bits).map(|(then, otherwise)| {
        let len = then.len();
        let function = Function::new("select", &[1, len, len], len, |builder, inputs, _| {
            zip(&inputs[1], &inputs[2])
                .map(|(&then, &otherwise)| builder.select(inputs[0][0], then, otherwise))
                .collect()
        });
        let condition = condition.bits().slice(0..1);
        condition.then(&then).then(&otherwise).apply(&function)
    });
    let scalars = zip(then.scalars, otherwise.scalars)
        .map(|(then, otherwise)| otherwise + condition.to_public() * (then - otherwise));
    State {
        bits: bits.collect(),
        scalars: scalars.collect(),
    }
}

impl Program {
    /// Carries `state` through `step` once for each `block_len` bytes of `data`.
    ///
    /// However long the data, the graph stays small: a long loop is one node, whose blocks are
    /// preprocessed one at a time.
    pub fn fold<'p>(
        &'p self,
        state: State<'p>,
        data: Bytes<'p>,
        block_len: usize,
        step: impl for<'q> Fn(State<'q>, Bytes<'q>) -> State<'q>,
    ) -> State<'p> {
        assert!(
            data.len().is_multiple_of(block_len),
            "the data is whole blocks"
        );
        let count = BlockCount::exactly(data.len() / block_len);
        self.repeat(state, data, block_len, count, step)
    }

    fn repeat<'p>(
        &'p self,
        state: State<'p>,
        data: Bytes<'p>,
        block_len: usize,
        count: BlockCount,
        step: impl for<'q> Fn(State<'q>, Bytes<'q>) -> State<'q>,
    ) -> State<'p> {
        if count.most <= UNROLLED && !count.is_sparse() {
            let nth = |index: usize| {
                self.bind((index, block_len));
                self.host("block", [data], move |[data]| {
                    Some(block(data, index, block_len))
                })
                .explained(format!(
                    "the {block_len} bytes from byte {} on, or zeros past the end",
                    index * block_len
                ))
                .sized(block_len)
            };
            return (0..count.most).map(nth).fold(state, step);
        }
        let first = state.handles();
        let body = Self::record(self.curve(), |body| {
            body.span.set(self.span.get());
            let before =
                State::from_handles(first.iter().map(|handle| body.secret(handle.kind(), false)));
            let after = step(before, body.next_field(Some(block_len))).handles();
            let kinds =
                |handles: &[Handle]| handles.iter().map(|handle| handle.kind()).collect_vec();
            assert_eq!(
                kinds(&after),
                kinds(&first),
                "a step keeps the shape of the state"
            );
            let recorded = body.graph.borrow().secrets.len() + body.graph.borrow().outputs.len();
            assert_eq!(
                recorded,
                first.len(),
                "a step has no input or output of its own"
            );
            for handle in &after {
                body.output(handle);
            }
        });
        let last = self.push(
            Op::Repeat {
                body: Arc::new(body),
                block_len,
                count,
            },
            &[&[data.0], &first[..]].concat(),
            Kind::Tuple,
        );
        State::from_handles(
            first
                .iter()
                .enumerate()
                .map(|(index, like)| last.then(Op::Pick(index), like.kind())),
        )
    }
}
