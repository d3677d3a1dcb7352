//! Key derivation from one master key, after Geihs and Montgomery, *LaKey: Efficient Lattice-Based
//! Distributed PRFs Enable Scalable Distributed Key Management*.
//!
//! The PRF is learning with rounding: inner products of the key with a hash of the identity, modulo
//! `q`, without their low bits. The key is shared modulo a power of two, so the products are local, and
//! only the carries of adding up the shares take messages. What an identity derives never changes.

mod description;
mod instance;
mod paper;
mod reference;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::{Bits, Bytes, Graph, Program, Scalar, Value, Words};

pub use self::description::LAKEY;
pub(crate) use self::description::generation;
use self::instance::Construction;
pub use self::instance::{Error, Instance, MAX_IDENTITY, check_identity};
pub use self::reference::derive_in_clear;
use crate::eddsa::{Key, KeyType, Shape};
use crate::hash::Hash;
use crate::wallet;

/// The curve of a master key's check value: the public key of the empty identity, and then its [`digest`].
pub const CHECK_CURVE: Curve = Curve::Secp256k1;
const DIGEST_TAG: &[u8] = b"Quorate LaKey digest 1\0";

impl Instance {
    /// The program's next secret input, as a master key that is all words.
    fn stored(self, program: &Program) -> Words<'_> {
        assert_eq!(self.integer_rows(), 0, "the key is all words");
        program
            .key_words(self.key_rows() * self.dimension)
            .named("master key")
    }

    /// `F_COMP` before it is reduced: the rounded rows side by side, the first the least significant.
    fn rounded_rows<'p>(self, key: Words<'p>, identity: Bytes<'p>) -> Bits<'p> {
        let program = identity.program();
        let rows = key.inner(self.weights(identity), self.dimension, self.q_bits);
        rows.low_bits(self.q_bits)
            .iter()
            .fold(program.zeros(0), |all, row| {
                all.then(&row.slice(self.dropped_bits()..self.q_bits))
            })
    }

    /// `F_SEC`, `F_ASEC` and `F_FSEC`, whose rows overlap so that only the first is rounded. The first
    /// [`Instance::integer_rows`] are not reduced modulo `q` either.
    fn overlapping_rows(self, identity: Bytes<'_>) -> Scalar<'_> {
        let program = identity.program();
        let weights = self.weights(identity);
        let integer_rows = self.integer_rows();
        let Self {
            dimension, q_bits, ..
        } = self;
        let place = |row| program.constant(BigUint::ONE << self.shift(row));

        let mut terms = Vec::new();
        if integer_rows > 0 {
            let key = program
                .key_scalars(integer_rows * dimension)
                .named("master key");
            let mut rows = key.inner(weights, dimension, q_bits);
            rows[0] = rows[0].truncate(self.dropped_bits(), self.product_bits());
            for (row, value) in (0..).zip(rows) {
                terms.push((place(row), value));
            }
        }
        let key = program
            .key_words((self.rows(program.curve()) - integer_rows) * dimension)
            .named("master key");
        let mut rows = key.inner(weights, dimension, q_bits).low_bits(q_bits);
        if integer_rows == 0 {
            rows[0] = rows[0].slice(self.dropped_bits()..q_bits);
        }
        for (row, bits) in (integer_rows..).zip(rows) {
            terms.push((place(row), bits.to_scalar()));
        }
        Scalar::dot(terms)
    }

    fn weights(self, identity: Bytes<'_>) -> Bytes<'_> {
        let program = identity.program();
        let curve = program.curve();
        program.bind(self);
        program
            .host("identity hash", [identity], move |[identity]| {
                Some(self.hash(curve, identity))
            })
            .explained(format!(
                "SHAKE128 of the bytes [{}] and then of these",
                hex::encode(self.tag(curve))
            ))
            .sized(self.hash_len(curve))
    }

    fn digest(self, key: Words<'_>) -> Bits<'_> {
        let words = key.low_bits(self.q_bits);
        let key = words[1..]
            .iter()
            .fold(words[0].clone(), |all, word| all.then(word));
        Hash::Shake256.of_secret(DIGEST_TAG, &key).slice(0..256)
    }

    /// The ECDSA key of an identity.
    fn scalar(self, identity: Bytes<'_>) -> Scalar<'_> {
        let program = identity.program();
        program.span("derivation", || match self.construction {
            Construction::Regular => self
                .rounded_rows(self.stored(program), identity)
                .to_scalar(),
            _ => self.overlapping_rows(identity),
        })
    }

    /// Its Ed25519 seed, and the key that RFC 8032 expands the seed to. Identities never share a prefix.
    fn seed(self, identity: Bytes<'_>) -> (Bits<'_>, Key<'_>) {
        assert!(self.derives(Curve::Ed25519), "{self} gives no seeds");
        let program = identity.program();
        let seed = program.span("derivation", || {
            self.rounded_rows(self.stored(program), identity)
                .slice(0..256)
        });
        let key = program.span("expansion", || Key::expand(KeyType::Ed25519, &seed));
        (seed, key)
    }
}

/// Output: the words of a fresh master key, which are its last secret.
pub fn random_words(instance: Instance) -> Graph {
    let count = instance.secrets().last().map_or(0, |words| words.count());
    Program::record(CHECK_CURVE, |program| {
        program.output(&program.random_words(count))
    })
}

/// The graphs that make a master key's secrets, in order, each with the size of its batch.
pub fn master_key(instance: Instance) -> Vec<(Graph, usize)> {
    // Each entry of the rows that are taken over the integers is one run of a batch.
    let entries = instance.secrets().into_iter().rev().skip(1);
    let entries = entries.map(|entries| (random_entry(instance), entries.count()));
    entries.chain([(random_words(instance), 1)]).collect()
}

/// Output: a uniform integer below `q`, as a scalar.
fn random_entry(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| {
        program.output(&program.random_bits(instance.q_bits).to_scalar())
    })
}

/// Secret input: a master key that is all words. Output: 32 bytes of a tagged hash of them, modulo `q`.
///
/// A derived key would not do in its place: many changes to a master key leave any one derived key as it is.
pub fn digest(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| {
        program.output(&instance.digest(instance.stored(program)).reveal())
    })
}

/// Whether a reshared master key is still the same. Field: its stored [`digest`]. Output: the byte 1 if it fits, and
/// otherwise 0.
///
/// Nothing else is opened, since a public key that is derived from a shifted master key shows the carries of rounding.
pub fn confirm(instance: Instance) -> Graph {
    Program::record(CHECK_CURVE, |program| {
        let stored = program.field().named("digest").slice(0..32).bits();
        program.output(
            &instance
                .digest(instance.stored(program))
                .equals(&stored)
                .reveal(),
        );
    })
}

/// The PRF alone, as the paper measures it: an identity's secp256k1 key, still shared. Here and below, the secret
/// inputs are the master key.
pub fn derive(instance: Instance) -> Graph {
    Program::record(Curve::Secp256k1, |program| {
        let identity = program.field().named("identity");
        program.output(&instance.scalar(identity).named("secret"));
    })
}

/// An identity's public key; and, if `with_secret`, its scalar or its Ed25519 seed, still shared.
pub fn public_key(instance: Instance, curve: Curve, with_secret: bool) -> Graph {
    Program::record(curve, |program| {
        let identity = program.field().named("identity");
        let (seed, scalar) = if curve == Curve::Ed25519 {
            let (seed, key) = instance.seed(identity);
            (Some(seed), key.scalar())
        } else {
            (None, instance.scalar(identity))
        };
        program.output(
            &program
                .span("public key", || scalar.reveal_times_generator())
                .named("public key"),
        );
        match seed {
            Some(seed) if with_secret => program.output(&seed.named("secret")),
            None if with_secret => program.output(&scalar.named("secret")),
            _ => {}
        }
    })
}

/// A signature under an identity's key on secp256k1 or P-256.
pub fn sign_wallet(instance: Instance, curve: Curve, scheme: wallet::Scheme) -> Graph {
    Program::record(curve, |program| {
        let key = instance.scalar(program.field().named("identity"));
        let public_key = program.span("public key", || key.reveal_times_generator());
        program.output(&scheme.sign(key, public_key.encoding()));
    })
}

/// A signature under an identity's key, in a scheme of Ed25519.
pub fn sign_eddsa(instance: Instance, shape: Shape) -> Graph {
    assert_eq!(shape.scheme.key_type(), KeyType::Ed25519);
    Program::record(Curve::Ed25519, |program| {
        let identity = program.field().named("identity");
        let context = program.field().named("context");
        let message = program.field().named("message");

        let (_, key) = instance.seed(identity);
        program.output(&key.sign(shape, key.reveal_public_key().encoding(), context, message));
    })
}
