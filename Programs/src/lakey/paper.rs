//! The PRFs by the paper's own protocol (section 5), for measurement.
//!
//! The key's entries are scalars, so each inner product is an integer. It is reduced modulo `q` and then rounded, by
//! Mod2m and Trunc of Catrina and de Hoogh, *Improved Primitives for Secure Multiparty Integer Computation*. Each of
//! the two opens its argument under a mask of shared random bits.

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_dsl::{Bytes, Public, Scalar, Value};

use super::Instance;

/// The statistical security in the paper's count of random bits. At a higher `sec`, the back end widens the masks.
const PAPERS_SEC: usize = 40;

impl Instance {
    /// The ECDSA key of an identity.
    pub(super) fn scalar_by_paper(self, identity: Bytes<'_>) -> Scalar<'_> {
        let program = identity.program();
        let Self {
            dimension, q_bits, ..
        } = self;
        let dropped = self.dropped_bits();
        let divisor = (BigUint::ONE << dropped)
            .modinv(&program.curve().order())
            .expect("the order is odd");

        let key = program
            .key_scalars(self.key_rows() * dimension)
            .named("master key");
        let rows = key.inner(self.weights(identity), dimension, q_bits);
        Scalar::dot(rows.into_iter().enumerate().map(|(row, mut value)| {
            let mut bound = self.product_bits();
            if row >= self.integer_rows() {
                value = remainder(value, q_bits, bound, bound + PAPERS_SEC);
                bound = q_bits;
            }
            // The paper draws as few bits for a row that was not reduced. They are too few to hide it, so that mask is widened.
            if self.rounds(row) {
                value = (value - remainder(value, dropped, bound, q_bits + PAPERS_SEC))
                    * program.constant(divisor.clone());
            }
            (program.constant(BigUint::ONE << self.shift(row)), value)
        }))
    }
}

/// `x` modulo `2^len`, where `x` has at most `bound` bits, from so many shared `random_bits`.
fn remainder(x: Scalar<'_>, len: usize, bound: usize, random_bits: usize) -> Scalar<'_> {
    let program = x.program();
    let places = || (0..len).map(|place| program.constant(BigUint::ONE << place));
    let modulus = program.constant(BigUint::ONE << len);

    let mask_bits = (0..len).map(|_| program.random_bit()).collect_vec();
    let low_mask = Scalar::dot(places().zip(mask_bits.iter().copied()));
    let high_mask = program.statistical_mask(random_bits - len, bound - len);
    let opened = (x + low_mask + modulus * high_mask).reveal();

    let opened_bits = (0..len).map(|place| opened.bit(place)).collect_vec();
    let borrow = compare(&opened_bits, &mask_bits).less;
    Public::dot(places().zip(opened_bits)) - low_mask + modulus * borrow
}

/// Each is 0 or 1.
struct Comparison<'p> {
    less: Scalar<'p>,
    equal: Scalar<'p>,
}

/// Compares a public number with a secret one, in a round for each halving. The low bit comes first.
fn compare<'p>(public: &[Public<'p>], secret: &[Scalar<'p>]) -> Comparison<'p> {
    if let (&[public], &[secret]) = (public, secret) {
        let is_clear = secret.program().constant(1u8) - public;
        return Comparison {
            less: is_clear * secret,
            equal: is_clear + (public - is_clear) * secret,
        };
    }
    let half = public.len() / 2;
    let low = compare(&public[..half], &secret[..half]);
    let high = compare(&public[half..], &secret[half..]);
    Comparison {
        less: high.less + high.equal * low.less,
        equal: high.equal * low.equal,
    }
}
