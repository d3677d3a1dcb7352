//! Schnorr signatures on secp256k1 (Wuille, Nick and Ruffing, BIP-340), and the key of a Taproot output without scripts (BIP-86).
//!
//! The nonce comes from preprocessing and serves one attempt. Its point is revealed only after the parties have agreed on the key
//! and the message. The negations and the tweak depend on public points alone.

use k256::schnorr::{Signature, VerifyingKey};
use quorate_algebra::{Field, Point, Secp256k1, scalars};
use quorate_dsl::{Bytes, Public, Scalar};
use sha2::{Digest, Sha256};

use crate::reversed;

/// Whether `signature` is valid under the x-only `public_key`.
pub fn verify(public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let check = || {
        VerifyingKey::from_slice(public_key)?.verify_raw(message, &Signature::try_from(signature)?)
    };
    check().is_ok()
}

/// The point that a Taproot output has in place of the compressed `internal` key, if it commits to no script.
pub fn output_key(internal: &[u8]) -> Option<Vec<u8>> {
    let even = Secp256k1::decode(&[&[2], internal.get(1..)?].concat())?;
    let tweak = scalars::Secp256k1::from_integer(&tweak(internal))?;
    Some((even + Secp256k1::generator_times(tweak)).encode())
}

/// The tagged hash of `strings`, as a little-endian integer.
fn tagged_hash(tag: &str, strings: &[&[u8]]) -> Vec<u8> {
    let tag = Sha256::digest(tag);
    let hasher = Sha256::new().chain_update(tag).chain_update(tag);
    reversed(&strings.iter().fold(hasher, Sha256::chain_update).finalize())
}

fn tweak(internal: &[u8]) -> Vec<u8> {
    tagged_hash("TapTweak", &[&internal[1..]])
}

/// -1 if the compressed `point` has an odd `y`, and otherwise 1. It takes a secret to that of the even point.
fn evenness(point: Bytes<'_>) -> Public<'_> {
    let program = point.program();
    let is_odd = program
        .host("parity", [point], |[point]| Some([point.first()? & 1]))
        .explained("the lowest bit of the first byte, as one byte");
    program.constant(1u8) - program.constant(2u8) * is_odd.to_public()
}

/// The secret and the point of [`output_key`].
pub(crate) fn tweaked<'p>(key: Scalar<'p>, internal: Bytes<'p>) -> (Scalar<'p>, Bytes<'p>) {
    let program = key.program();
    let output = program
        .host("output key", [internal], |[internal]| output_key(internal))
        .explained("this key, tweaked as in BIP-86");
    let tweak = program
        .host("tweak", [internal], |[internal]| Some(tweak(internal)))
        .explained("BIP-86's tweak of this key, in little-endian");
    (evenness(internal) * key + tweak.to_public(), output)
}

/// The signature of `message` under `key`, whose compressed point is `public_key`.
pub(crate) fn sign<'p>(key: Scalar<'p>, public_key: Bytes<'p>, message: Bytes<'p>) -> Bytes<'p> {
    let program = key.program();
    let nonce = program.random_scalar();
    let commitment = program
        .span("commitment", || nonce.reveal_times_generator())
        .encoding();
    let response = program.span("response", || {
        let challenge = program
            .host(
                "challenge",
                [commitment, public_key, message],
                |[commitment, public_key, message]| {
                    Some(tagged_hash(
                        "BIP0340/challenge",
                        &[&commitment[1..], public_key.get(1..)?, message],
                    ))
                },
            )
            .explained(
                "BIP-340's challenge for the x of the two points and the message, in little-endian",
            );
        (evenness(commitment) * nonce + challenge.to_public() * evenness(public_key) * key)
            .reveal()
            .to_bytes()
    });
    program.span("verification", || {
        program
            .host("verification", [public_key, message, commitment, response], |[public_key, message, commitment, response]| {
                let signature = [&commitment[1..], &reversed(response)].concat();
                verify(&public_key[1..], message, &signature).then_some(signature)
            })
            .explained("the x of the third and then the fourth in big-endian; stop unless they verify in BIP-340 for that key and message")
    })
}
