//! From a seed to its tuples: steps 8 to 11 of the paper's Figure 6, on every core.
//!
//! Each entry of a tuple is the value, at one root of unity, of a sum of secret polynomials times public ones.
//! The public ones are drawn as their values, and the last of them is 1.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crypto_bigint::{CtEq, CtSelect};
use itertools::{Itertools, iproduct};
use quorate_algebra::Field;
use rayon::prelude::*;

use crate::dpf::{Family, Key, version_1};
use crate::noise::Noise;
use crate::ring::Ring;
use crate::seed::{Header, Product, Seed};
use crate::{Scalar, Secrets, zeros};

/// The entries of a tuple. For each peer there follow our MAC under its key, and our key for its MAC.
pub const NONCE: usize = 0;
pub const MASK: usize = 1;
pub const MASKED_NONCE: usize = 2;
pub const MASKED_KEY: usize = 3;

/// To the progress bar, a value of an FFT is worth so many leaves.
const FFT_WORK: usize = 500;

pub fn mac(place: usize) -> usize {
    4 + 2 * place
}

pub fn mac_key(place: usize) -> usize {
    mac(place) + 1
}

/// One secret polynomial, the public ones that it is multiplied by, and the entry that the product is added to.
struct Term<'a> {
    entry: usize,
    weights: Vec<usize>,
    noise: Noise,
    /// The point functions in which we are on either side.
    keys: [Vec<Key<'a>>; 2],
}

/// For each entry, its value in every tuple. `progress` hears of the fraction done.
pub fn expand(seed: &Seed, progress: &(dyn Fn(f64) + Sync)) -> Vec<Secrets> {
    let Header { id, parameters, .. } = &seed.header;
    let peers = seed.peers().count();
    let degree = parameters.tuples;
    let terms = terms(seed);
    let family = Family::new(seed.header.salt, degree);
    let released = (seed.version == 1).then(|| version_1::Family::new(id, degree));
    let ring = Ring::new(degree);
    let public = (0..parameters.lpn.polynomials - 1)
        .map(|number| public_values(id, number, degree))
        .collect_vec();

    let total: usize = terms
        .iter()
        .map(|term| degree * (term.keys[0].len() + term.keys[1].len() + FFT_WORK))
        .sum();
    let done = AtomicUsize::new(0);
    let worked =
        |work: usize| progress((done.fetch_add(work, Relaxed) + work) as f64 / total as f64);
    let entries = (0..mac(peers))
        .map(|_| Mutex::new(zeros(degree)))
        .collect_vec();
    terms.par_iter().with_max_len(1).for_each(|term| {
        let mut coefficients = zeros(degree);
        // Every coefficient is touched for every term, so that no address depends on the noise.
        for &(exponent, value) in term.noise.iter() {
            let here = |place: usize| {
                Scalar::ZERO.ct_select(&value, (place as u64).ct_eq(&(exponent as u64)))
            };
            coefficients
                .iter_mut()
                .enumerate()
                .for_each(|(place, sum)| *sum += here(place));
        }
        for (side, keys) in term.keys.iter().enumerate() {
            match &released {
                Some(family) => family.add(side, keys, &mut coefficients, &worked),
                None => family.add(side, keys, &mut coefficients, &worked),
            }
        }
        let mut values = ring.evaluate(&coefficients);
        for weights in term.weights.iter().filter_map(|&number| public.get(number)) {
            values
                .iter_mut()
                .zip(weights)
                .for_each(|(value, weight)| *value *= weight);
        }
        let mut entry = entries[term.entry]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        entry
            .iter_mut()
            .zip(values.iter())
            .for_each(|(sum, &value)| *sum += value);
        worked(degree * FFT_WORK);
    });

    // The products within one party need no polynomial.
    let mut entries = entries
        .into_iter()
        .map(|entry| entry.into_inner().unwrap_or_else(PoisonError::into_inner))
        .collect_vec();
    let key_share = seed.key_share();
    let [nonces, masks, masked_nonces, masked_keys, macs @ ..] = &mut entries[..] else {
        unreachable!("there are four")
    };
    for (tuple, &mask) in masks.iter().enumerate() {
        masked_nonces[tuple] += nonces[tuple] * mask;
        masked_keys[tuple] += key_share * mask;
    }
    // Two shares add up to the product, but a MAC is its key plus the product.
    macs.iter_mut()
        .skip(1)
        .step_by(2)
        .flat_map(|keys| keys.iter_mut())
        .for_each(|key| *key = -*key);
    entries
}

fn terms(seed: &Seed) -> Vec<Term<'_>> {
    let peers = 0..seed.peers().count();
    let polynomials = seed.header.parameters.lpn.polynomials;
    let term = |entry, weights: &[usize], keys| Term {
        entry,
        weights: weights.into(),
        noise: Noise::default(),
        keys,
    };
    let with_everyone = |products: &[Product]| {
        [0, 1].map(|side| {
            iproduct!(peers.clone(), products)
                .flat_map(|(place, &product)| seed.keys(place, side, product))
                .collect()
        })
    };
    let mut terms = Vec::new();
    for r in 0..polynomials {
        // `a_r·a_s` is `a_s·a_r`, so those two share a transform.
        for s in r..polynomials {
            let products = [Product::Cross(r, s), Product::Cross(s, r)];
            terms.push(term(
                MASKED_NONCE,
                &[r, s],
                with_everyone(&products[usize::from(r == s)..]),
            ));
        }
        terms.push(term(MASKED_KEY, &[r], with_everyone(&[Product::Key(r)])));
        terms.extend([NONCE, MASK].map(|of| Term {
            noise: seed.noise(of, r),
            ..term(of, &[r], Default::default())
        }));
        for place in peers.clone() {
            let keys = |side| seed.keys(place, side, Product::Mac(r)).collect();
            terms.push(term(mac(place), &[r], [keys(0), Vec::new()]));
            terms.push(term(mac_key(place), &[r], [Vec::new(), keys(1)]));
        }
    }
    terms
}

/// The values of one public polynomial.
fn public_values(id: &[u8], number: usize, degree: usize) -> Vec<Scalar> {
    let mut stream = blake3::Hasher::new_derive_key("quorate silent polynomials 1")
        .update(id)
        .update(&[number as u8])
        .finalize_xof();
    let mut bytes = [0; 64];
    (0..degree)
        .map(|_| {
            stream.fill(&mut bytes);
            Scalar::reduce(&bytes)
        })
        .collect()
}
