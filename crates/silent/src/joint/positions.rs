//! The position of each point function: the sum of two secret exponents, modulo the degree.
//!
//! A vector of numbers is held as its *planes*: the lowest bit of each number, then the next, and so on.

use std::iter::zip;

use itertools::Itertools;
use quorate_engine::black_box::{Gates, Wires};
use quorate_runtime::Result;

use crate::noise::{Factor, products};
use crate::{Parameters, dpf};

/// Those of a pair in one order and then in the other, from the planes of each party's `exponents`.
pub fn of_products(
    gates: &Gates,
    exponents: &[Wires; 2],
    parameters: Parameters,
) -> Result<Vec<Wires>> {
    let Parameters { lpn, tuples, .. } = parameters;
    let depth = dpf::depth(tuples);
    let terms = 2 * lpn.terms();
    let (left, right): (Vec<_>, Vec<_>) = products(lpn)
        .filter_map(|(term, factor)| match factor {
            Factor::Term(other) => Some((term, other)),
            _ => None,
        })
        .unzip();
    let plane = |plane: usize, party: usize, wanted: &[usize]| {
        exponents[party].at(wanted.iter().map(|term| plane * terms + term))
    };
    let planes = |[first, second]: [usize; 2], wanted| {
        (0..depth)
            .map(|at| Wires::concat([&plane(at, first, wanted), &plane(at, second, wanted)]))
            .collect_vec()
    };
    let sums = add_modulo(
        gates,
        &planes([0, 1], &left),
        &planes([1, 0], &right),
        tuples,
    )?;

    // Times a key, a term stays where it is. Those products come first.
    let alone = (0..terms).collect_vec();
    let whole = |(at, sums): (usize, &Wires)| {
        let [first, second] = [0, left.len()].map(|start| sums.at(start..start + left.len()));
        Wires::concat([
            &plane(at, 0, &alone),
            &first,
            &plane(at, 1, &alone),
            &second,
        ])
    };
    Ok(sums.iter().enumerate().map(whole).collect())
}

/// A number of as many bits that is `a + b` modulo `modulus`. A cheater's term may pass the modulus, but the honest party's
/// does not, so one subtraction is enough.
fn add_modulo(gates: &Gates, a: &[Wires], b: &[Wires], modulus: usize) -> Result<Vec<Wires>> {
    let len = a[0].pieces().len();
    let sum = add(gates, a, b)?;
    let negated =
        (0..sum.len()).map(|bit| gates.constant(modulus.wrapping_neg() >> bit & 1 == 1, len));
    let less = add(gates, &sum, &negated.collect_vec())?;
    let passes = &less[sum.len()];
    let choose = |(sum, less): (&Wires, &Wires)| Ok(sum.xor(&gates.and(passes, &sum.xor(less))?));
    zip(&sum, &less).take(a.len()).map(choose).collect()
}

/// The sum, which has one more bit.
fn add(gates: &Gates, a: &[Wires], b: &[Wires]) -> Result<Vec<Wires>> {
    let mut carry = gates.constant(false, a[0].pieces().len());
    let mut sum = Vec::new();
    for (a, b) in zip(a, b) {
        sum.push(a.xor(b).xor(&carry));
        carry = carry.xor(&gates.and(&a.xor(&carry), &b.xor(&carry))?);
    }
    sum.push(carry);
    Ok(sum)
}
