//! The steps that need no message: public computation, and linear functions of secrets.

use std::iter::zip;
use std::rc::Rc;

use itertools::Itertools;
use quorate_algebra::{Field, Ring};
use quorate_circuits::bits;
use quorate_dsl::graph::{Kind, Op, Source, block, weights};
use quorate_simd::{vectorized, wipe};

use super::value::Value;
use super::{Held, Run};
use crate::error::{Check, Result};
use crate::plan::{Local, Step, WORD_BITS};
use crate::sharing::{BitRows, Exponent, PRODUCT, Part, Shared, Shares};
use crate::workers::Workers;

/// About the nanoseconds of a public function.
const HOST: usize = 2_000;

impl<F: Exponent> Run<'_, F> {
    pub(super) fn compute(&self, local: &Local, step: &Step, args: &[Held<F>]) -> Result<Held<F>> {
        let lanes = self.lanes;
        let workers = &self.party.workers;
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
                let rows = args.iter().map(|arg| arg.bytes()).collect_vec();
                Value::Bytes(workers.map(lanes, 2 * circuit.gates().len(), |lane| {
                    let input = rows.iter().flat_map(|rows| &rows[lane]);
                    circuit.evaluate(&input.copied().collect_vec())
                }))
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
                for (place, (spread, part)) in zip(&mut spread.parts, &bits.parts).enumerate() {
                    let component = self.shares.bits().component(place);
                    for (spread, row) in spread.chunks_mut(count / 8).zip(part.chunks(len)) {
                        spread[component * len..][..len].copy_from_slice(row);
                    }
                }
                Value::Bits(spread)
            }
            &Local::RandomSum(width) => {
                let (bits, sums) = self.shares.random_integers(lanes, width);
                Value::Tuple(vec![Value::Bits(bits).into(), Value::Scalars(sums).into()])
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
            Local::Lift => Value::of_state(F::lift(workers, args[0].scalars())?),
            Local::EncodePoint => {
                let minuends = args.get(1).map(|sum| sum.public());
                Value::Bytes(F::encode_points(workers, args[0].take_state(), minuends)?)
            }
        }))
    }

    fn op(&self, op: &Op, step: &Step, args: &[Held<F>]) -> Result<Value<F>> {
        let lanes = self.lanes;
        let workers = &self.party.workers;
        let kind = step.kind;
        let count = kind.count();
        Ok(match op {
            Op::Random => match (kind, &self.shares) {
                (Kind::Scalars(_), shares) => Value::Scalars(shares.random(lanes)),
                (Kind::Words(_), Shares::Replicated(binary, _)) => {
                    Value::Words(binary.party.random(lanes * count))
                }
                (Kind::Words(_), shares) => {
                    Value::Scalars(shares.random_integers(lanes * count, WORD_BITS).1)
                }
                (_, shares) => {
                    let mut random = shares.bits().random(lanes * count.div_ceil(8));
                    random.clear_spare_bits(count);
                    Value::Bits(random)
                }
            },
            Op::Host(host) => {
                let rows = args.iter().map(|arg| arg.bytes()).collect_vec();
                let results = workers.map(lanes, HOST, |lane| {
                    host.call(&rows.iter().map(|rows| &rows[lane][..]).collect_vec(), kind)
                });
                Value::Bytes(results.into_iter().try_collect().map_err(Check::Host)?)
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
                let values = args[0].public();
                Value::of_public(workers.map(lanes, 20 * PRODUCT, |lane| values[lane].symbol()))
            }
            Op::Pow(exponent) if exponent + 2u8 == F::modulus() => {
                Value::of_public(inverses(args[0].public()))
            }
            Op::Pow(exponent) => {
                let values = args[0].public();
                let nanos = PRODUCT * exponent.bits() as usize;
                Value::of_public(workers.map(lanes, nanos, |lane| values[lane].pow(exponent)))
            }
            &Op::Bit(index) => {
                let bit = |value: &F| F::small(bits::get(&value.to_integer(), index).into());
                Value::of_public(args[0].public().iter().map(bit))
            }
            Op::Share => Value::Scalars(self.shares.constant(args[0].public())),
            Op::Add => Value::Scalars(args[0].scalars().clone().plus(args[1].scalars())),
            Op::Sub => Value::Scalars(args[0].scalars().clone().minus(args[1].scalars())),
            Op::Dot => {
                let sums = |part: usize| {
                    let terms = args
                        .chunks(2)
                        .map(|term| (term[0].public(), &term[1].scalars().parts[part][..]));
                    dot(workers, &terms.collect_vec())
                };
                Value::Scalars((0..args[1].scalars().parts.len()).map(sums).collect())
            }
            &Op::Inner {
                dimension,
                weight_bits,
            } => {
                let matrices = args[0].bytes();
                let weights = |lane: usize| weights(&matrices[lane], weight_bits);
                let len = self.plan.steps[step.args[1]].kind.count();
                let shape = [lanes, len, dimension, count];
                match &*args[1] {
                    Value::Words(words) => Value::Words(inner(workers, weights, words, shape)),
                    scalars => {
                        let small = |weight: u32| F::small(weight.into());
                        let lifted = |lane| weights(lane).into_iter().map(small).collect();
                        Value::Scalars(inner(workers, lifted, scalars.scalars(), shape))
                    }
                }
            }
            Op::Pick(index) => {
                let len = self.plan.steps[step.args[0]].kind.count();
                let pick = |part: &Part<F>| {
                    (0..lanes)
                        .map(|lane| part[(lane * len + index) % part.len()])
                        .collect()
                };
                Value::Scalars(args[0].scalars().map(pick))
            }
            Op::Pack(sources) => {
                let rows = args.iter().map(|arg| arg.bit_rows(lanes)).collect_vec();
                let one = self.shares.bits().constant(&[1]);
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
        Shared::from_bits(self.shares.bits().parts(), self.lanes, count, bit)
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
                .shares
                .constant(&opened.iter().map(|bytes| F::reduce(bytes)).collect_vec()),
        )
    }
}

/// The inverse of each public value, or zero for zero.
fn inverses<F: Field>(values: &[F]) -> impl Iterator<Item = F> {
    let nonzero = values
        .iter()
        .map(|&value| if value == F::ZERO { F::ONE } else { value });
    let mut inverses = nonzero.collect_vec();
    F::invert_all(&mut inverses);
    zip(values, inverses).map(|(&value, inverse)| if value == F::ZERO { value } else { inverse })
}

/// For each request, the sum of the products of its elements of the `terms`.
fn dot<F: Field>(workers: &Workers, terms: &[(&[F], &[F])]) -> Part<F> {
    let mut sums = Part::zeros(terms[0].0.len());
    let share = workers.share(sums.len(), PRODUCT * terms.len());
    workers.each(sums.chunks_mut(share).enumerate(), |(task, sums)| {
        let lanes = (task * share..).zip(sums);
        if let [(weights, values)] = terms {
            return lanes.for_each(|(lane, sum)| *sum = weights[lane] * values[lane]);
        }
        let mut pairs = vec![Default::default(); terms.len()];
        for (lane, sum) in lanes {
            for (pair, term) in pairs.iter_mut().zip(terms) {
                *pair = (term.0[lane], term.1[lane]);
            }
            *sum = F::dot(&pairs);
        }
        wipe(&mut pairs);
    });
    sums
}

/// For each of so many `lanes`, the inner products of its `weights` with its `len` elements of `vector`.
fn inner<R: Ring>(
    workers: &Workers,
    weights: impl Fn(usize) -> Vec<R> + Sync,
    vector: &Shared<R>,
    [lanes, len, dimension, rows]: [usize; 4],
) -> Shared<R> {
    let request = |lane: usize| {
        let weights = weights(lane);
        vector.map(|part| {
            let secret = &part[lane * len % part.len()..][..len];
            let pairs = zip(
                weights.chunks(dimension).cycle(),
                secret.chunks(dimension).cycle(),
            );
            let product = |(a, b): (&[R], &[R])| {
                vectorized(
                    #[inline(always)]
                    || zip(a, b).fold(R::default(), |sum, (&a, &b)| sum.plus(a.times(b))),
                )
            };
            let mut products = Part::zeros(rows);
            zip(&mut *products, pairs).for_each(|(sum, pair)| *sum = product(pair));
            products
        })
    };
    Shared::concat(&workers.map(lanes, dimension * rows, request))
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Field127;

    use super::*;

    #[test]
    fn a_zero_in_a_batch_spoils_no_other_inverse() {
        let values = [3, 0, 1, 77, 0].map(Field127::small);
        let power = |value: Field127| Field::pow(value, &(<Field127 as Field>::modulus() - 2u8));
        assert!(inverses(&values).eq(values.map(power)));
    }
}
