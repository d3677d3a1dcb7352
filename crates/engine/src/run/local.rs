//! The steps that need no message: public computation, and linear functions of secrets.

use std::rc::Rc;

use itertools::Itertools;
use quorate_algebra::{Field, Ring};
use quorate_circuits::bits;
use quorate_dsl::graph::{Kind, Op, Source, block, weights};
use quorate_simd::{vectorized, wipe};

use super::value::Value;
use super::{Held, Run};
use crate::error::{Check, Result};
use crate::plan::{Local, Step};
use crate::sharing::{BitRows, Exponent, Shared};

impl<F: Exponent> Run<'_, F> {
    pub(super) fn compute(&self, local: &Local, step: &Step, args: &[Held<F>]) -> Result<Held<F>> {
        let lanes = self.lanes;
        let count = step.kind.count();
        Ok(Rc::new(match local {
            Local::Op(Op::Secret { index, .. }) => return Ok(self.secrets[*index].clone()),
            Local::Op(Op::Field(index)) => Value::Bytes(
                self.requests
                    .iter()
                    .map(|fields| fields[*index].clone())
                    .collect(),
            ),
            Local::Op(Op::Pick(index)) if let Value::Tuple(values) = &*args[0] => {
                return Ok(values[*index].clone());
            }
            Local::Op(op) => self.op(op, step, args)?,
            Local::Xor => Value::Bits(args[0].bits().clone().plus(args[1].bits())),
            Local::Clear(circuit) => {
                let input = |lane: usize| {
                    args.iter()
                        .flat_map(|arg| &arg.bytes()[lane])
                        .copied()
                        .collect_vec()
                };
                Value::Bytes(
                    (0..lanes)
                        .map(|lane| circuit.evaluate(&input(lane)))
                        .collect(),
                )
            }
            &Local::Block { index, len } => Value::Bytes(
                args[0]
                    .bytes()
                    .iter()
                    .map(|data| block(data, index, len))
                    .collect(),
            ),
            Local::Components => {
                let bits = args[0].bits();
                let len = bits.len() / lanes;
                let mut spread = Shared::zeros(bits.parts.len(), lanes * count / 8);
                for (spread, part, held) in
                    itertools::izip!(&mut spread.parts, &bits.parts, &self.party.routing.held)
                {
                    for (spread, row) in spread.chunks_mut(count / 8).zip(part.chunks(len)) {
                        spread[held.component * len..][..len].copy_from_slice(row);
                    }
                }
                Value::Bits(spread)
            }
            Local::ComponentSum => {
                let sums = args[0]
                    .bits()
                    .map(|part| part.chunks(part.len() / lanes).map(F::reduce).collect());
                Value::Scalars(self.arithmetic.adopt(sums))
            }
            Local::LowBits => {
                let words = args[0].words();
                let rows = self.plan.steps[step.args[0]].kind.count();
                Value::Bits(self.pack_bits(count, |part, lane, index| {
                    let row = index / (count / rows);
                    let bit = index % (count / rows);
                    (words.parts[part][(lane * rows + row) % words.len()] >> bit) as u8 & 1
                }))
            }
            &Local::Unmask { start, len } => Value::Scalars(self.unmask(args, start, len)),
        }))
    }

    fn op(&self, op: &Op, step: &Step, args: &[Held<F>]) -> Result<Value<F>> {
        let lanes = self.lanes;
        let kind = step.kind;
        let count = kind.count();
        Ok(match op {
            Op::Random => match kind {
                Kind::Scalars(_) => Value::Scalars(self.arithmetic.random(lanes)),
                Kind::Words(_) => Value::Words(self.party.random(lanes * count)),
                _ => {
                    let mut random = self.party.random::<u8>(lanes * count.div_ceil(8));
                    random.clear_spare_bits(count);
                    Value::Bits(random)
                }
            },
            Op::Host(host) => {
                let call = |lane: usize| {
                    host.call(
                        &args.iter().map(|arg| &arg.bytes()[lane][..]).collect_vec(),
                        kind,
                    )
                };
                Value::Bytes((0..lanes).map(call).try_collect().map_err(Check::Host)?)
            }
            Op::Constant(value) => Value::of_public(vec![F::reduce(&value.to_bytes_le()); lanes]),
            Op::Reduce => Value::of_public(args[0].bytes().iter().map(|bytes| F::reduce(bytes))),
            Op::Encode => Value::Bytes(
                args[0]
                    .public()
                    .iter()
                    .map(|value| value.to_integer())
                    .collect(),
            ),
            Op::Pow(exponent) if *exponent == F::modulus() >> 1 => {
                Value::of_public(args[0].public().iter().map(|value| value.symbol()))
            }
            Op::Pow(exponent) => {
                Value::of_public(args[0].public().iter().map(|value| value.pow(exponent)))
            }
            &Op::Bit(index) => {
                let bit = |value: &F| F::small(bits::get(&value.to_integer(), index).into());
                Value::of_public(args[0].public().iter().map(bit))
            }
            Op::Share => Value::Scalars(self.arithmetic.constant(args[0].public())),
            Op::Add => Value::Scalars(args[0].scalars().clone().plus(args[1].scalars())),
            Op::Sub => Value::Scalars(args[0].scalars().clone().minus(args[1].scalars())),
            Op::Dot => {
                let mut pairs = vec![Default::default(); args.len() / 2];
                let sums = |part: usize| {
                    let terms = args
                        .chunks(2)
                        .map(|term| (term[0].public(), &term[1].scalars().parts[part][..]))
                        .collect_vec();
                    let sum = |lane: usize| {
                        if let [(weights, values)] = terms[..] {
                            return weights[lane] * values[lane];
                        }
                        for (pair, term) in pairs.iter_mut().zip(&terms) {
                            *pair = (term.0[lane], term.1[lane]);
                        }
                        Field::dot(&pairs)
                    };
                    (0..lanes).map(sum).collect()
                };
                let sums = (0..args[1].scalars().parts.len()).map(sums).collect();
                wipe(&mut pairs);
                Value::Scalars(sums)
            }
            &Op::Inner {
                dimension,
                weight_bits,
            } => {
                let matrices = args[0]
                    .bytes()
                    .iter()
                    .map(|bytes| weights(bytes, weight_bits));
                let len = self.plan.steps[step.args[1]].kind.count();
                match &*args[1] {
                    Value::Words(words) => {
                        Value::Words(inner(matrices, words, [len, dimension, count]))
                    }
                    scalars => {
                        let lift = |weights: Vec<u32>| {
                            weights
                                .into_iter()
                                .map(|weight| Field::small(weight.into()))
                                .collect()
                        };
                        Value::Scalars(inner(
                            matrices.map(lift),
                            scalars.scalars(),
                            [len, dimension, count],
                        ))
                    }
                }
            }
            Op::Pick(index) => Value::Scalars(args[0].scalars().map(|part| {
                part.chunks(part.len() / lanes)
                    .map(|row| row[*index])
                    .collect()
            })),
            Op::Pack(sources) => {
                let rows = args.iter().map(|arg| arg.bit_rows(lanes)).collect_vec();
                let one = self.party.constant(&[1u8]);
                Value::Bits(
                    self.pack_bits(count, |part, lane, index| match sources[index] {
                        Source::Constant(value) => u8::from(value) & one.parts[part][0],
                        Source::Bit { arg, index } => {
                            let bit = bits::get(rows[arg].row(part, lane), index);
                            if let BitRows::Public(_) = rows[arg] {
                                bit & one.parts[part][0]
                            } else {
                                bit
                            }
                        }
                    }),
                )
            }
            _ => unreachable!("lowering replaces the other operations"),
        })
    }

    /// `count` bits for each request, from a function of part, request and place.
    pub(super) fn pack_bits(
        &self,
        count: usize,
        bit: impl Fn(usize, usize, usize) -> u8,
    ) -> Shared<u8> {
        Shared::from_bits(self.party.parts(), self.lanes, count, bit)
    }

    /// `Σ 2^i (c_i xor b_i)`, for opened bits `c`, which are zero if there are none, and daBits `b`.
    fn unmask(&self, args: &[Held<F>], start: usize, len: usize) -> Shared<F> {
        let zeros = vec![vec![0; len.div_ceil(8)]; self.lanes];
        let (opened, dabits) = match args {
            [opened, dabits] => (opened.bytes(), dabits),
            _ => (&zeros[..], &args[0]),
        };
        let signed_sum = |(row, opened): (&[F], &Vec<u8>)| {
            row[start..][..len]
                .iter()
                .enumerate()
                .rev()
                .fold(F::ZERO, |sum, (index, &bit)| {
                    if bits::get(opened, index) == 1 {
                        sum + sum - bit
                    } else {
                        sum + sum + bit
                    }
                })
        };
        let sums = dabits.scalars().map(|part| {
            part.chunks(part.len() / self.lanes)
                .zip(opened)
                .map(signed_sum)
                .collect()
        });
        sums.plus(
            &self
                .arithmetic
                .constant(&opened.iter().map(|bytes| F::reduce(bytes)).collect_vec()),
        )
    }
}

/// For each request, the inner products of its weights with its `len` elements of `vector`.
fn inner<R: Ring>(
    weights: impl ExactSizeIterator<Item = Vec<R>>,
    vector: &Shared<R>,
    [len, dimension, rows]: [usize; 3],
) -> Shared<R> {
    let mut products = Shared::zeros(vector.parts.len(), weights.len() * rows);
    for (lane, weights) in weights.enumerate() {
        for (products, part) in products.parts.iter_mut().zip(&vector.parts) {
            let secret = &part[lane * len % part.len()..][..len];
            let pairs = weights
                .chunks(dimension)
                .cycle()
                .zip(secret.chunks(dimension).cycle());
            for (product, (a, b)) in products[lane * rows..][..rows].iter_mut().zip(pairs) {
                *product = vectorized(
                    #[inline(always)]
                    || {
                        a.iter()
                            .zip(b)
                            .fold(R::default(), |sum, (&a, &b)| sum.plus(a.times(b)))
                    },
                );
            }
        }
    }
    products
}
