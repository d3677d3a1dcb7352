//! Key derivation from one master key, after Geihs and Montgomery, *LaKey: Efficient Lattice-Based
//! Distributed PRFs Enable Scalable Distributed Key Management*.
//!
//! The PRF is learning with rounding: inner products of the key with a hash of the identity, modulo
//! `q`, without their low bits. The key is shared modulo a power of two, so the products are local, and
//! only the carries of adding up the shares take messages. What an identity derives never changes.

mod instance;
mod reference;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::{Bits, Bytes, Graph, Program, Scalar};

use self::instance::Construction;
pub use self::instance::{Instance, MAX_IDENTITY, check_identity};
pub use self::reference::derive_in_clear;
use crate::ecdsa;
use crate::eddsa::{Key, KeyType, Shape};
use crate::hash::Hash;

/// The curve of a master key's check value: the public key of the empty identity, and then its [`digest`].
pub const CHECK_CURVE: Curve = Curve::Secp256k1;
const DIGEST_TAG: &[u8] = b"Quorate LaKey digest 1\0";

impl Instance {
    /// `F_COMP` before it is reduced: the rounded rows side by side, the first the least significant.
    fn rounded_rows<'p>(self, identity: Bytes<'p>) -> Bits<'p> {
        let program = identity.program();
        let rows =
            program.key_words(self.dimension).inner(self.weights(identity), self.dimension, self.q_bits);
        let rounded = |all: Bits<'p>, row: &Bits<'p>| all.then(&row.slice(self.dropped_bits()..self.q_bits));
        rows.low_bits(self.q_bits).iter().fold(program.zeros(0), rounded)
    }

    /// `F_SEC`, `F_ASEC` and `F_FSEC`, whose rows overlap so that only the first is rounded. The first
    /// [`Instance::integer_rows`] are not reduced modulo `q` either.
    fn overlapping_rows<'p>(self, identity: Bytes<'p>) -> Scalar<'p> {
        let (program, weights) = (identity.program(), self.weights(identity));
        let (integer_rows, dimension, q_bits) = (self.integer_rows(), self.dimension, self.q_bits);
        let place = |row: usize| program.constant(BigUint::from(1u8) << self.shift(row));

        let mut terms = Vec::new();
        if integer_rows > 0 {
            let mut rows = program.key_scalars(integer_rows * dimension).inner(weights, dimension, q_bits);
            rows[0] = rows[0].truncate(self.dropped_bits(), 2 * q_bits + dimension.ilog2() as usize);
            terms.extend(rows.into_iter().enumerate().map(|(row, value)| (place(row), value)));
        }
        let key = program.key_words((self.rows(program.curve()) - integer_rows) * dimension);
        let mut rows = key.inner(weights, dimension, q_bits).low_bits(q_bits);
        if integer_rows == 0 {
            rows[0] = rows[0].slice(self.dropped_bits()..q_bits);
        }
        terms.extend((integer_rows..).zip(rows).map(|(row, bits)| (place(row), bits.to_scalar())));
        Scalar::dot(terms)
    }

    fn weights(self, identity: Bytes<'_>) -> Bytes<'_> {
        identity.program().bind(self);
        let curve = identity.program().curve();
        let hash = move |[identity]: [&[u8]; 1]| Some(self.hash(curve, identity));
        identity.program().host("identity hash", [identity], self.hash_len(curve), hash)
    }

    fn digest(self, program: &Program) -> Bits<'_> {
        assert_eq!(self.integer_rows(), 0, "the key is all words");
        let words = program.key_words(self.secrets()[0].count()).low_bits(self.q_bits);
        let key = words.iter().fold(program.zeros(0), |all, word| all.then(word));
        Hash::Shake256.of_secret(DIGEST_TAG, &key).slice(0..256)
    }

    /// The ECDSA key of the identity in the next field.
    fn scalar(self, program: &Program) -> Scalar<'_> {
        program.span("derivation", || match self.construction {
            Construction::Regular => self.rounded_rows(program.field()).to_scalar(),
            _ => self.overlapping_rows(program.field()),
        })
    }

    /// Its Ed25519 seed, and the key that RFC 8032 expands it to. Identities never share a prefix.
    fn seed(self, program: &Program) -> (Bits<'_>, Key<'_>) {
        assert!(self.derives(Curve::Ed25519), "{} gives no seeds", self.name());
        let seed = program.span("derivation", || self.rounded_rows(program.field()).slice(0..256));
        let key = program.span("expansion", || Key::expand(KeyType::Ed25519, &seed));
        (seed, key)
    }
}

/// Output: the words of a fresh master key, which are its last secret.
pub fn random_words(instance: Instance) -> Graph {
    let count = instance.secrets().last().map_or(0, |words| words.count());
    Program::record(CHECK_CURVE, |program| program.output(&program.random_words(count)))
}

/// Output: one entry of the rows that are taken over the integers. A batch of these is the first secret
/// of a master key that has such rows.
pub fn random_entry(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| program.output(&program.random_bits(instance.q_bits).to_scalar()))
}

/// The graphs that make a master key's secrets, in order, each with the size of its batch.
pub fn master_key(instance: Instance) -> Vec<(Graph, usize)> {
    let entries =
        instance.secrets().into_iter().rev().skip(1).map(|entries| (random_entry(instance), entries.count()));
    entries.chain([(random_words(instance), 1)]).collect()
}

/// Secret input: a master key that is all words. Output: 32 bytes of a tagged hash of them, modulo `q`.
///
/// A derived key would not do in its place: many changes to a master key leave any one derived key as it is.
pub fn digest(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| program.output(&instance.digest(program).reveal()))
}

/// Whether a reshared master key is still the same. Field: its stored [`digest`]. Output: the byte 1 if it fits, and
/// otherwise 0.
///
/// Nothing else is opened, since a public key that is derived from a shifted master key shows the carries of rounding.
pub fn confirm(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| {
        let stored = program.field().slice(0..32).bits();
        program.output(&instance.digest(program).equals(&stored).reveal());
    })
}

/// The PRF alone, as the paper measures it. Secret inputs, here and below: the master key.
/// Field: the identity. Output: its secp256k1 key, still shared.
pub fn derive(instance: Instance) -> Graph {
    Program::record(Curve::Secp256k1, |program| program.output(&instance.scalar(program)))
}

/// Field: the identity. Outputs: its public key; and, if `with_secret`, its scalar or its Ed25519 seed, still shared.
pub fn public_key(instance: Instance, curve: Curve, with_secret: bool) -> Graph {
    Program::record(curve, |program| {
        let (seed, scalar) = match curve {
            Curve::Ed25519 => {
                let (seed, key) = instance.seed(program);
                (Some(seed), key.scalar())
            }
            _ => (None, instance.scalar(program)),
        };
        program.output(&program.span("public key", || scalar.reveal_times_generator()));
        if with_secret {
            seed.map_or_else(|| program.output(&scalar), |seed| program.output(&seed));
        }
    })
}

/// Fields: the identity and the message. Output: the bytes of an [`ecdsa::Signature`].
pub fn sign_ecdsa(instance: Instance, curve: Curve) -> Graph {
    Program::record(curve, |program| {
        let key = instance.scalar(program);
        let public_key = program.span("public key", || key.reveal_times_generator());
        program.output(&ecdsa::sign(key, public_key, program.field()));
    })
}

/// Fields: the identity, the context and the message. Output: the signature, in a scheme of Ed25519.
pub fn sign_eddsa(instance: Instance, shape: Shape) -> Graph {
    assert_eq!(shape.scheme.key_type(), KeyType::Ed25519);
    Program::record(Curve::Ed25519, |program| {
        let (_, key) = instance.seed(program);
        let public_key = program.span("public key", || key.scalar().reveal_times_generator());
        program.output(&key.sign(shape, [public_key, program.field(), program.field()]));
    })
}
