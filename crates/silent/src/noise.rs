//! What a party draws for one seed, and which products of it a pair of parties shares.
//!
//! A party's shares of the nonces are `Σ a_r·u_r`, for public polynomials `a_r` and sparse `u_r`, and those of the
//! masks are `Σ a_r·v_r`. A product of sparse polynomials is sparse, so two parties can share it as point functions.

use itertools::iproduct;
use quorate_simd::Prg;
use zeroize::Zeroizing;

use crate::{Lpn, Parameters, Scalar, random, random_scalar};

/// The terms of a sparse polynomial: each exponent with its coefficient.
pub type Noise = Zeroizing<Vec<(usize, Scalar)>>;

/// One party's secrets.
pub struct Own {
    pub mac_key: Zeroizing<Scalar>,
    pub key_share: Zeroizing<Scalar>,
    /// The polynomials of the nonces, and then those of the masks.
    pub noise: Vec<Noise>,
}

/// What the second party of an ordered pair multiplies a term of the first one by.
#[derive(Clone, Copy)]
pub enum Factor {
    MacKey,
    KeyShare,
    /// Its own term with this number.
    Term(usize),
}

/// The point functions of an ordered pair, in the order of a seed: each with the number of the first party's term.
pub fn products(lpn: Lpn) -> impl Iterator<Item = (usize, Factor)> {
    let terms = lpn.terms();
    let Lpn {
        polynomials,
        weight,
    } = lpn;
    let cross = iproduct!(0..polynomials, 0..polynomials, 0..weight, 0..weight)
        .map(move |(r, s, a, b)| (r * weight + a, Factor::Term(terms + s * weight + b)));
    let macs = (0..terms).map(|term| (term, Factor::MacKey));
    macs.chain((terms..2 * terms).map(|term| (term, Factor::KeyShare)))
        .chain(cross)
}

impl Own {
    /// Fresh noise and a fresh MAC key, beside this share of the signing key.
    pub fn draw(Parameters { lpn, tuples, .. }: Parameters, key_share: Scalar) -> Self {
        let mut prg = Prg::new(&random());
        let polynomial = |_| {
            let mut noise = Noise::new(Vec::with_capacity(lpn.weight));
            while noise.len() < lpn.weight {
                let exponent = prg.below(tuples as u32) as usize;
                if !noise
                    .iter()
                    .fold(false, |taken, term| taken | (term.0 == exponent))
                {
                    noise.push((exponent, random_scalar()));
                }
            }
            noise
        };
        Self {
            mac_key: random_scalar().into(),
            key_share: key_share.into(),
            noise: (0..2 * lpn.polynomials).map(polynomial).collect(),
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &(usize, Scalar)> {
        self.noise.iter().flat_map(|noise| noise.iter())
    }

    /// The exponent and the coefficient of `factor`.
    pub fn get(&self, factor: Factor) -> (usize, Scalar) {
        let weight = self.noise[0].len();
        match factor {
            Factor::MacKey => (0, *self.mac_key),
            Factor::KeyShare => (0, *self.key_share),
            Factor::Term(term) => self.noise[term / weight][term % weight],
        }
    }
}
