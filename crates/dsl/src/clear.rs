//! The clear back end: one process runs a graph on whole secrets, and gives the reference result.
//!
//! It is for tests, throwaway keys and offline recovery. It neither hides secrets from timing nor wipes them.

use itertools::Itertools;
use quorate_algebra::{Field, Ring, with_field};
use quorate_circuits::{Goal, bits};

use crate::graph::{EDABIT_CARRIES, Graph, HostFailed, Kind, Node, Op, Source, block, weights};

/// Why a graph gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The inputs are not those that the graph takes.
    #[error("the inputs do not fit the program")]
    Inputs,
    /// A public step failed.
    #[error(transparent)]
    Host(#[from] HostFailed),
    /// A scalar does not fit in the bits that the program claims for it.
    #[error("a scalar does not fit in its bound of {0} bits")]
    Bound(usize),
}

/// Runs `graph` on one request, and gives all its outputs, the secret ones too.
pub fn run(
    graph: &Graph,
    secrets: &[impl AsRef<[u8]>],
    fields: &[impl AsRef<[u8]>],
) -> Result<Vec<Vec<u8>>, Error> {
    let lens = graph.secrets.iter().map(|kind| kind.bytes(graph.curve));
    if !lens.eq(secrets.iter().map(|secret| secret.as_ref().len())) || fields.len() != graph.fields
    {
        return Err(Error::Inputs);
    }
    // Every value is kept as the bytes in which it would leave the graph.
    let mut values: Vec<Vec<u8>> = Vec::new();
    for node in &graph.nodes {
        let args = node.args.iter().map(|&arg| &values[arg][..]).collect_vec();
        let value = match node.op {
            Op::Field(index) => fields[index].as_ref().into(),
            Op::Secret { index, .. } | Op::Input { index, .. } => secrets[index].as_ref().into(),
            _ => with_field!(graph.curve, F => evaluate::<F>(graph, node, &args))?,
        };
        values.push(value);
    }
    Ok(graph
        .outputs
        .iter()
        .map(|&output| values[output].clone())
        .collect())
}

fn evaluate<F: Field>(graph: &Graph, node: &Node, args: &[&[u8]]) -> Result<Vec<u8>, Error> {
    let scalar = |arg: usize| F::reduce(args[arg]);
    let low_bits = |bytes: &[u8], len: usize| {
        let padded = [bytes, &vec![0; len.div_ceil(8)]].concat();
        bits::pack((0..len).map(|index| bits::get(&padded, index)))
    };
    let random_bits = |len: usize| low_bits(&random(len.div_ceil(8)), len);
    let in_both_domains = |bits: Vec<u8>| [&bits[..], &F::reduce(&bits).to_integer()].concat();
    let gather = |sources: &[Source]| {
        bits::pack(sources.iter().map(|source| match *source {
            Source::Constant(value) => value.into(),
            Source::Bit { arg, index } => bits::get(args[arg], index),
        }))
    };
    let count = node.kind.count();
    Ok(match &node.op {
        Op::Field(_) | Op::Secret { .. } | Op::Input { .. } => {
            unreachable!("inputs are not computed")
        }
        Op::Random => match node.kind {
            Kind::Scalars(_) => F::reduce(&random(2 * F::BYTES)).to_integer(),
            Kind::Bits(len) => random_bits(len),
            words => random(words.bytes(graph.curve)),
        },
        &Op::RandomInteger { bits, .. } => F::reduce(&random_bits(bits)).to_integer(),
        &Op::Bit(index) => F::small(bits::get(args[0], index).into()).to_integer(),
        Op::DaBit => in_both_domains(random_bits(1)),
        &Op::EdaBit(len) => in_both_domains(low_bits(&random_bits(len), len + EDABIT_CARRIES)),
        Op::Host(host) => host.call(args, node.kind)?,
        Op::Constant(value) => F::reduce(&value.to_bytes_le()).to_integer(),
        Op::Reduce | Op::ToScalar => scalar(0).to_integer(),
        Op::Encode | Op::Share | Op::Reveal { .. } | Op::OutputTo(_) => args[0].to_vec(),
        Op::Pow(exponent) => scalar(0).pow(exponent).to_integer(),
        Op::Add => (scalar(0) + scalar(1)).to_integer(),
        Op::Sub => (scalar(0) - scalar(1)).to_integer(),
        Op::Dot | Op::Mul => {
            let pairs = (0..args.len()).map(scalar).tuples();
            pairs.fold(F::ZERO, |sum, (a, b)| sum + a * b).to_integer()
        }
        &Op::Inner {
            dimension,
            weight_bits,
        } => {
            let weights = weights(args[0], weight_bits);
            if let Kind::Words(_) = node.kind {
                let words = u32::decode(args[1]).ok_or(Error::Inputs)?;
                u32::encode(&inner(&weights, &words, dimension, count)).into_owned()
            } else {
                let weights = weights
                    .iter()
                    .map(|&weight| F::small(weight.into()))
                    .collect_vec();
                let scalars = args[1].chunks(F::BYTES).map(F::reduce).collect_vec();
                inner(&weights, &scalars, dimension, count)
                    .into_iter()
                    .flat_map(Field::to_integer)
                    .collect()
            }
        }
        &Op::Pick(index) => {
            let len = node.kind.bytes(graph.curve);
            let start = match &graph.nodes[node.args[0]].op {
                Op::Repeat { body, .. } => body.secrets[..index]
                    .iter()
                    .map(|kind| kind.bytes(graph.curve))
                    .sum(),
                Op::DaBit | Op::EdaBit(_) => index * (args[0].len() - len),
                _ => index * len,
            };
            args[0][start..start + len].to_vec()
        }
        Op::Pack(sources) => gather(sources),
        Op::Circuit(function, sources) => function.circuit(Goal::Size).evaluate(&gather(sources)),
        &Op::ToBits { bound } => {
            if (bound..8 * args[0].len()).any(|index| bits::get(args[0], index) == 1) {
                return Err(Error::Bound(bound));
            }
            low_bits(args[0], count)
        }
        Op::WordBits => {
            let len = count / (args[0].len() / 4);
            bits::pack((0..count).map(|index| bits::get(args[0], index / len * 32 + index % len)))
        }
        Op::RevealPoint => graph.curve.generator_times(args[0]).ok_or(Error::Inputs)?,
        Op::Repeat {
            body,
            block_len,
            count,
        } => {
            let first = args[1..].iter().map(|state| state.to_vec()).collect_vec();
            let mut blocks = (0..count.most).map(|index| block(args[0], index, *block_len));
            blocks
                .try_fold(first, |state, block| run(body, &state, &[block]))?
                .concat()
        }
    })
}

fn inner<R: Ring>(a: &[R], b: &[R], dimension: usize, rows: usize) -> Vec<R> {
    let pairs = a
        .chunks(dimension)
        .cycle()
        .zip(b.chunks(dimension).cycle())
        .take(rows);
    pairs
        .map(|(a, b)| {
            a.iter()
                .zip(b)
                .fold(R::default(), |sum, (&a, &b)| sum.plus(a.times(b)))
        })
        .collect()
}

fn random(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    getrandom::fill(&mut bytes).expect("the system gives randomness");
    bytes
}
