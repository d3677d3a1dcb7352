//! The nodes of one graph, level by level.

use std::collections::HashMap;

use itertools::Itertools;
use quorate_dsl::Graph;
use quorate_dsl::graph::{Kind, Node, Op, Source};

use super::{Compiler, SEC, Value};
use crate::assembly::{Class, Register, operands};
use crate::cues::{Cue, Slot};
use crate::{Result, refuse};

/// A loop is unrolled, up to so many blocks.
const MOST_BLOCKS: usize = 128;

/// The first half of a node that opens something: the scalars to open, and the second half.
type Opening = (
    Vec<Register>,
    Box<dyn FnOnce(&mut Compiler, &[Register]) -> Result<Value>>,
);

impl Value {
    fn slot(&self) -> Slot {
        let &Self::Bytes(slot) = self else {
            unreachable!("the graph is typed")
        };
        slot
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        match self {
            Self::Bits(bits) => Some(Kind::Bits(bits.len())),
            Self::Scalars(scalars) => Some(Kind::Scalars(scalars.len())),
            Self::Words(words, _) => Some(Kind::Words(words.len())),
            Self::Bytes(_) | Self::Public(_) | Self::Tuple(_) => None,
        }
    }

    fn registers(&self) -> &[Register] {
        match self {
            Self::Public(register) => std::slice::from_ref(register),
            Self::Scalars(registers) | Self::Words(registers, _) => registers,
            _ => unreachable!("the graph is typed"),
        }
    }

    pub(super) fn of(register: Register) -> Self {
        if register.class == Class::Clear {
            Self::Public(register)
        } else {
            Self::Scalars(vec![register])
        }
    }
}

/// Whether `op` opens something, and if so whether that must wait for the checks.
fn opens(op: &Op) -> Option<bool> {
    match op {
        Op::Mul | Op::Reveal { masked: true } => Some(false),
        Op::Reveal { masked: false }
        | Op::RevealPoint
        | Op::ToBits { .. }
        | Op::WordBits
        | Op::OutputTo(_) => Some(true),
        _ => None,
    }
}

impl Compiler {
    /// The outputs of `graph`.
    pub fn graph(
        &mut self,
        graph: &Graph,
        secrets: &[Value],
        fields: &[Value],
    ) -> Result<Vec<Value>> {
        let graph = &*graph.in_form(self.goal);
        let nodes = &graph.nodes;
        let readers = graph.readers();
        let mut levels: Vec<usize> = Vec::new();
        for node in nodes {
            levels.push(
                node.args
                    .iter()
                    .map(|&arg| usize::from(opens(&nodes[arg].op).is_some()) + levels[arg])
                    .max()
                    .unwrap_or(0),
            );
        }
        let live = (0..nodes.len())
            .filter(|&id| readers[id] > 0)
            .sorted_by_key(|&id| levels[id]);

        let mut values = HashMap::new();
        let pick = |values: &HashMap<_, Value>, ids: &[usize]| {
            ids.iter().map(|id| values[id].clone()).collect_vec()
        };
        let drawn = drawn_as_scalars(graph, &readers);
        for (_, level) in &live.chunk_by(|&id| levels[id]) {
            let (opening, local): (Vec<_>, Vec<_>) =
                level.partition(|&id| opens(&nodes[id].op).is_some());
            for id in local
                .into_iter()
                .filter(|id| !drawn.iter().any(|chain| chain[1..].contains(id)))
            {
                let node = &nodes[id];
                self.time(Some(node.span));
                let value = match (&node.op, drawn.iter().find(|chain| chain[0] == id)) {
                    (_, Some(chain)) => {
                        Value::of(self.random_integer(nodes[chain[2]].kind.count()))
                    }
                    (&Op::Field(index), _) => fields[index].clone(),
                    (&Op::Secret { index, .. } | &Op::Input { index, .. }, _) => {
                        secrets[index].clone()
                    }
                    _ => self.local(graph, node, &pick(&values, &node.args))?,
                };
                values.insert(id, value);
            }

            let Some(&first) = opening.first() else {
                continue;
            };
            self.time(Some(nodes[first].span));
            let halves = opening
                .iter()
                .map(|&id| self.begin(&nodes[id], &pick(&values, &nodes[id].args)))
                .collect_vec();
            if opening.iter().any(|&id| opens(&nodes[id].op) == Some(true)) {
                self.checkpoint();
            }
            // Bits and points are opened by other instructions.
            self.needs.openings += halves
                .iter()
                .map(|(secrets, _)| secrets.len().max(1))
                .sum::<usize>();
            let opened = self.open(
                &halves
                    .iter()
                    .flat_map(|(secrets, _)| secrets)
                    .copied()
                    .collect_vec(),
            );
            let mut opened = &opened[..];
            for (id, (secrets, finish)) in opening.into_iter().zip(halves) {
                self.time(Some(nodes[id].span));
                values.insert(
                    id,
                    finish(self, opened.split_off(..secrets.len()).unwrap_or_default())?,
                );
            }
        }
        Ok(pick(&values, &graph.outputs))
    }

    fn local(&mut self, graph: &Graph, node: &Node, args: &[Value]) -> Result<Value> {
        let register = |arg: usize| args[arg].registers()[0];
        let count = node.kind.count();
        Ok(match &node.op {
            Op::Random => match node.kind {
                Kind::Bits(_) => Value::Bits(self.random_bits(count)),
                Kind::Words(_) => {
                    Value::Words((0..count).map(|_| self.random_integer(32)).collect(), 32)
                }
                _ => Value::of(self.triple()[0]),
            },
            &Op::RandomInteger { bits, hides } => {
                Value::of(self.random_integer(bits.max(hides.map_or(0, |bits| bits + SEC))))
            }
            &Op::Bit(index) => {
                let shifted =
                    self.assembly
                        .define(Class::Clear, "shrci", operands![register(0), index]);
                Value::of(
                    self.assembly
                        .define(Class::Clear, "andci", operands![shifted, 1]),
                )
            }
            Op::DaBit => {
                let (scalar, bit) = self.dabit();
                Value::Tuple(vec![Value::Bits(vec![bit]), Value::of(scalar)])
            }
            Op::EdaBit(_) => refuse!("SCALE-MAMBA has no edaBits"),
            Op::Host(host) => {
                let args = args.iter().map(Value::slot).collect();
                Value::Bytes(self.slot(|slot| Cue::Host {
                    slot,
                    host: host.clone(),
                    kind: node.kind,
                    args,
                }))
            }
            Op::Constant(value) => Value::of(self.constant(value)),
            Op::Reduce => Value::of(self.reduce(args[0].slot())),
            Op::Encode => Value::Bytes(self.encode(&[register(0)], count)),
            Op::Pow(exponent) => Value::of(self.pow(register(0), exponent)),
            Op::Share => {
                let zero = self.assembly.define(Class::Secret, "ldsi", operands![0]);
                Value::of(self.add(zero, register(0)))
            }
            Op::Add => Value::of(self.add(register(0), register(1))),
            Op::Sub => Value::of(self.subtract(register(0), register(1))),
            Op::Dot => Value::of(self.dot((0..args.len()).map(register).tuples())),
            &Op::Inner {
                dimension,
                weight_bits,
            } => {
                let given = graph.nodes[node.args[0]].kind.count() / weight_bits.div_ceil(8);
                let weights = self.weights(args[0].slot(), given, weight_bits);
                let rows = weights
                    .chunks(dimension)
                    .cycle()
                    .zip(args[1].registers().chunks(dimension).cycle())
                    .take(count)
                    .map(|(weights, row)| {
                        self.dot(weights.iter().copied().zip(row.iter().copied()))
                    })
                    .collect();
                let Value::Words(_, bound) = args[1] else {
                    return Ok(Value::Scalars(rows));
                };
                let bound = bound + weight_bits + dimension.ilog2() as usize + 1;
                if bound as u64 >= self.curve.order().bits() {
                    refuse!("so many inner products in a row outgrow SCALE-MAMBA's field");
                }
                Value::Words(rows, bound)
            }
            &Op::Pick(index) => match &args[0] {
                Value::Tuple(values) => values[index].clone(),
                vector => Value::of(vector.registers()[index]),
            },
            Op::Pack(sources) => Value::Bits(self.gather(sources, args)),
            Op::Circuit(function, sources) => {
                let inputs = self.gather(sources, args);
                Value::Bits(self.call(function, &inputs)?)
            }
            Op::ToScalar => {
                let Value::Bits(bits) = &args[0] else {
                    unreachable!("the graph is typed")
                };
                Value::of(self.bits_to_scalar(bits))
            }
            &Op::Repeat { count, .. } if count.mean.is_some() => {
                refuse!("SCALE-MAMBA is given only loops with a fixed number of blocks");
            }
            &Op::Repeat { count, .. } if count.most > MOST_BLOCKS => {
                refuse!(
                    "SCALE-MAMBA is given at most {MOST_BLOCKS} blocks of a message; use a prehash scheme"
                );
            }
            &Op::Repeat {
                ref body, count, ..
            } => {
                let count = count.most;
                Value::Tuple((0..count).try_fold(args[1..].to_vec(), |state, index| {
                    let block = self.slot(|slot| Cue::Block {
                        slot,
                        of: args[0].slot(),
                        index,
                        count,
                    });
                    self.graph(body, &state, &[Value::Bytes(block)])
                })?)
            }
            _ => unreachable!("the rest are inputs and openings"),
        })
    }

    fn begin(&mut self, node: &Node, args: &[Value]) -> Opening {
        let count = node.kind.count();
        match (&node.op, &args[0]) {
            (Op::Mul, _) => {
                self.needs.products += 1;
                let [a, b, c] = self.triple();
                let [x, y] = [0, 1].map(|arg| args[arg].registers()[0]);
                (
                    vec![self.subtract(x, a), self.subtract(y, b)],
                    Box::new(move |compiler, opened| {
                        let rest = compiler.dot([(opened[0], y), (opened[1], a)].into_iter());
                        Ok(Value::of(compiler.add(c, rest)))
                    }),
                )
            }
            (Op::Reveal { .. }, Value::Bits(bits)) => {
                let bits = bits.clone();
                (
                    Vec::new(),
                    Box::new(move |compiler, _| Ok(Value::Bytes(compiler.reveal_bits(&bits)))),
                )
            }
            (Op::Reveal { .. }, scalar) => (
                scalar.registers().into(),
                Box::new(|_, opened| Ok(Value::of(opened[0]))),
            ),
            (&Op::OutputTo(player), secret) => {
                let len = node.kind.bytes(self.curve);
                let (scalars, each) = match secret {
                    Value::Bits(bits) => (self.words_to_scalars(bits), 8),
                    scalar => (scalar.registers().into(), len),
                };
                (
                    Vec::new(),
                    Box::new(move |compiler, _| {
                        compiler.output_to(player, &scalars);
                        Ok(Value::Bytes(compiler.slot(|slot| Cue::Received {
                            slot,
                            player,
                            len,
                            each,
                        })))
                    }),
                )
            }
            (Op::RevealPoint, scalar) => {
                let scalar = scalar.registers()[0];
                (
                    Vec::new(),
                    Box::new(move |compiler, _| {
                        let channel = compiler.channel();
                        compiler
                            .assembly
                            .emit("output_shares", operands![2, channel, scalar]);
                        Ok(Value::Bytes(compiler.slot(Cue::Point)))
                    }),
                )
            }
            (&Op::ToBits { bound }, scalars) | (_, scalars @ &Value::Words(_, bound)) => {
                let (masked, masks) = self.mask(
                    scalars.registers(),
                    count / scalars.registers().len(),
                    bound,
                );
                (
                    masked,
                    Box::new(move |compiler, opened| {
                        compiler.unmask(opened, &masks).map(Value::Bits)
                    }),
                )
            }
            _ => unreachable!("the graph is typed"),
        }
    }
}

/// Random bits that serve only to make a scalar: its node, the packing, and the bits' own. SCALE-MAMBA
/// draws such a scalar directly, for far less than a conversion.
fn drawn_as_scalars(graph: &Graph, readers: &[usize]) -> Vec<[usize; 3]> {
    let nodes = &graph.nodes;
    nodes
        .iter()
        .enumerate()
        .filter_map(|(id, node)| {
            let (Op::ToScalar, &[packed]) = (&node.op, &node.args[..]) else {
                return None;
            };
            let (Op::Pack(sources), &[random]) = (&nodes[packed].op, &nodes[packed].args[..])
            else {
                return None;
            };
            let whole = sources
                .iter()
                .copied()
                .eq((0..nodes[random].kind.count()).map(|index| Source::Bit { arg: 0, index }));
            let alone = matches!(nodes[random].op, Op::Random)
                && readers[random] == 1
                && readers[packed] == 1;
            (whole && alone).then_some([id, packed, random])
        })
        .collect()
}
