//! Keys that are one scalar on secp256k1 or P-256, and the schemes that they sign in.

mod description;

use quorate_algebra::Curve;
use quorate_dsl::{Bytes, Graph, Program, Scalar, Value};

pub(crate) use self::description::read_message;
pub use self::description::{BIP340, ECDSA};
use crate::{bip340, ecdsa};

/// A scheme with a fresh nonce for each signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Scheme {
    /// ECDSA over the SHA-256 of the message. It gives the bytes of an [`ecdsa::Signature`].
    Ecdsa,
    /// The same over a digest of 32 bytes.
    EcdsaDigest,
    /// BIP-340, on secp256k1.
    Bip340,
    /// The same under the key's [`bip340::output_key`].
    Taproot,
}

impl Scheme {
    /// The signature of the next field under `key`, whose compressed point is `public_key`.
    pub(crate) fn sign<'p>(self, key: Scalar<'p>, public_key: Bytes<'p>) -> Bytes<'p> {
        let message = key.program().field().named("message");
        let signature = match self {
            Self::Ecdsa => ecdsa::sign_digest(key, public_key, ecdsa::digest(message)),
            Self::EcdsaDigest => ecdsa::sign_digest(key, public_key, message.sized(32)),
            Self::Bip340 => bip340::sign(key, public_key, message),
            Self::Taproot => {
                let (key, public_key) = bip340::tweaked(key, public_key);
                bip340::sign(key, public_key, message)
            }
        };
        signature.named("signature")
    }
}

/// Key generation. The scalar is random, unless it is `imported` as the secret input. Outputs: the public key and the scalar.
pub fn keygen(curve: Curve, imported: bool) -> Graph {
    Program::record(curve, |program| {
        let key = if imported {
            program.key_scalar()
        } else {
            program.random_scalar()
        };
        program.output(
            &program
                .span("public key", || key.reveal_times_generator())
                .named("public key"),
        );
        program.output(&key);
    })
}

/// Whether a reshared scalar is still that of a key. Field: its public key. Output: the byte 1 if so, and otherwise 0.
///
/// The point that is opened is the public key plus any shift times the generator, which the cheater can compute alone.
pub fn confirm(curve: Curve) -> Graph {
    Program::record(curve, |program| {
        let found = program.key_scalar().reveal_times_generator().encoding();
        let stored = program.field().named("public key");
        program.output(
            &program.host("confirmation", [found, stored], |[found, stored]| {
                Some([(found == stored).into()])
            }),
        );
    })
}

/// Signing, with the secret scalar plus a public "tweak" in little-endian. The "public key" is that of the sum.
pub fn sign(curve: Curve, scheme: Scheme) -> Graph {
    Program::record(curve, |program| {
        let key = program.key_scalar().named("key") + program.field().named("tweak").to_public();
        program.output(&scheme.sign(key, program.field().named("public key")));
    })
}
