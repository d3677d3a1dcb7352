//! The Rescue permutation on secrets.
//!
//! In our protocol each layer of S-boxes is one masked opening: 24 rounds. Each S-box leaves its result as a public
//! combination of secrets that preprocessing knows. So the products of those with the next mask can be prepared too.
//! A back end may instead take the [small form](quorate_dsl::Graph::in_form) of those products, in 36 rounds.
//!
//! In the paper's, each layer multiplies by prepared masks, and then opens the products: 48 rounds.

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_dsl::{Combination, Program, Public};

use super::Rescue;
use super::parameters::ALPHA;
use crate::Protocol;

impl Rescue {
    pub(super) fn permute<'p>(&self, mut state: Vec<Combination<'p>>) -> Vec<Combination<'p>> {
        let program = state[0].terms[0].1.program();
        let parameters = &self.parameters;
        let root = |x: &Combination<'p>| match self.protocol {
            Protocol::Best => fifth_root(program, x, &parameters.root),
            Protocol::Paper => fifth_root(program, &x.value().into(), &parameters.root),
        };
        let power = |x: &Combination<'p>| match self.protocol {
            Protocol::Best => fifth_power(program, x),
            Protocol::Paper => fifth_power_by_product(program, &x.value().into()),
        };

        for (element, constant) in state.iter_mut().zip(&parameters.round_constants[0]) {
            element.constant = element.constant + program.constant(constant.clone());
        }
        let row = |row: &Vec<BigUint>| {
            row.iter()
                .map(|entry| program.constant(entry.clone()))
                .collect()
        };
        let mds = parameters.mds.iter().map(row).collect_vec();
        for constants in parameters.round_constants[1..].chunks(2) {
            let roots = state.iter().map(root).collect_vec();
            state = mix(program, &mds, &roots, &constants[0]);
            let powers = state.iter().map(power).collect_vec();
            state = mix(program, &mds, &powers, &constants[1]);
        }
        state
    }
}

/// `x⁵ = (x·r)⁵ / r⁵`, as in section 6 of the paper.
fn fifth_power_by_product<'p>(program: &'p Program, x: &Combination<'p>) -> Combination<'p> {
    let (factor, base) = program.factor(1);
    let opened = factor.open_product(x);
    Combination {
        constant: program.constant(0u8),
        terms: vec![(opened.pow(ALPHA), base.powers(ALPHA)[ALPHA - 1].invert())],
    }
}

/// `x^(1/5) = (x·r⁵)^(1/5) / r`.
fn fifth_root<'p>(program: &'p Program, x: &Combination<'p>, root: &BigUint) -> Combination<'p> {
    let (factor, base) = program.factor(ALPHA);
    let opened = factor.open_product(x);
    Combination {
        constant: program.constant(0u8),
        terms: vec![(opened.pow(root.clone()), base.invert())],
    }
}

/// `x⁵ = (d + m)⁵` by the binomial theorem, for the opened `d = x - m`.
fn fifth_power<'p>(program: &'p Program, x: &Combination<'p>) -> Combination<'p> {
    let mask = program.mask();
    let powers = mask.value().powers(ALPHA);
    let opened = mask.open_difference(x.value());
    let mut weight = program.constant(1u8);
    let mut terms = Vec::new();
    for (&power, binomial) in powers.iter().rev().zip([1u8, 5, 10, 10, 5]) {
        terms.push((weight, program.constant(binomial) * power));
        weight = weight * opened;
    }
    Combination {
        constant: weight,
        terms,
    }
}

/// The MDS matrix and a round constant. The matrix goes into the secrets, which preprocessing scales.
fn mix<'p>(
    program: &'p Program,
    mds: &[Vec<Public<'p>>],
    state: &[Combination<'p>],
    constants: &[BigUint],
) -> Vec<Combination<'p>> {
    mds.iter()
        .zip(constants)
        .map(|(row, constant)| {
            let entries = || row.iter().copied().zip(state);
            let terms = entries().flat_map(|(entry, x)| {
                x.terms
                    .iter()
                    .map(move |&(weight, term)| (weight, entry * term))
            });
            let mixed = Public::dot(entries().map(|(entry, x)| (entry, x.constant)));
            Combination {
                constant: mixed + program.constant(constant.clone()),
                terms: terms.collect(),
            }
        })
        .collect()
}
