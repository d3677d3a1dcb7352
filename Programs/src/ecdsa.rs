//! ECDSA on a shared key, with SHA-256 and low `s`, after Smart and Talibi Alaoui, *Distributing Any
//! Elliptic Curve Based Protocol*.
//!
//! The nonce and its inverse come from preprocessing and serve one attempt. Its point is revealed, and
//! so only after the parties have agreed on the key and the message.

use std::io::{self, Read};

use num_bigint::BigUint;
use quorate_algebra::{Curve, Field, with_curve};
use quorate_dsl::{Bytes, Point, Scalar};
use sha2::{Digest, Sha256};

use crate::hash::feed;
use crate::reversed;

/// The longest message. The parties hash it themselves, so each is sent all of it.
pub const MAX_MESSAGE: usize = 64 << 20;

/// A signature on a 256-bit curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// `r`, big-endian.
    pub r: [u8; 32],
    /// `s`, big-endian.
    pub s: [u8; 32],
    /// What recovers the public key: bit 0 is the parity of the nonce point's `y`, and bit 1 is set if
    /// its `x` is not below the order.
    pub recovery_id: u8,
}

impl Signature {
    /// From the 65 bytes that [`sign`] gives: `r`, `s` and the recovery id.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&[r, s], &[recovery_id]) = bytes.as_chunks() else {
            return None;
        };
        Some(Self { r, s, recovery_id })
    }

    /// Whether the signature is valid on a file, which is streamed, whether `s` is low or not.
    pub fn verify_file(
        &self,
        curve: Curve,
        public_key: &[u8],
        file: impl Read,
    ) -> io::Result<bool> {
        Ok(self.verify(curve, public_key, &digest_of(file)?))
    }

    /// Whether it is valid on a `digest`, whatever its recovery id.
    pub fn verify(&self, curve: Curve, public_key: &[u8], digest: &[u8]) -> bool {
        self.recovery_id(curve, public_key, digest).is_some()
    }

    /// The recovery id that gives `public_key` back, if the signature is valid.
    pub fn recovery_id(&self, curve: Curve, public_key: &[u8], digest: &[u8]) -> Option<u8> {
        let point = with_curve!(curve, P => self.commitment::<P>(public_key, digest))??;
        Some(point[0] & 1 | u8::from(point[1..] != self.r) << 1)
    }

    /// The encoding of the nonce's point, if the signature is valid.
    fn commitment<P: quorate_algebra::Point>(
        &self,
        public_key: &[u8],
        digest: &[u8],
    ) -> Option<Vec<u8>> {
        let nonzero = |bytes: &[u8]| {
            P::Scalar::from_integer(&reversed(bytes)).filter(|&x| x != P::Scalar::ZERO)
        };
        let r = nonzero(&self.r)?;
        let inverse = nonzero(&self.s)?.invert();
        let point = P::decode(public_key)?
            .combine(P::Scalar::reduce(&reversed(digest)) * inverse, r * inverse)
            .encode();
        (P::Scalar::reduce(&reversed(&point[1..])) == r).then_some(point)
    }
}

/// The SHA-256 of a `file` of any size.
pub fn digest_of(file: impl Read) -> io::Result<[u8; 32]> {
    Ok(feed(Sha256::new(), file)?.finalize().0)
}

/// The signature of `message` under `key`, as the bytes of a [`Signature`].
pub fn sign<'p>(key: Scalar<'p>, public_key: Point<'p>, message: Bytes<'p>) -> Bytes<'p> {
    sign_digest(key, public_key.encoding(), digest(message))
}

pub(crate) fn digest(message: Bytes<'_>) -> Bytes<'_> {
    message
        .program()
        .host("digest", [message], |[message]| {
            Some(Sha256::digest(message).0)
        })
        .explained("its SHA-256")
}

/// The same for a `digest` of 32 bytes.
pub(crate) fn sign_digest<'p>(
    key: Scalar<'p>,
    public_key: Bytes<'p>,
    digest: Bytes<'p>,
) -> Bytes<'p> {
    let program = key.program();
    let curve = program.curve();
    let big_endian = |bytes| {
        program
            .host("big-endian", [bytes], |[bytes]| Some(reversed(bytes)))
            .explained("the same bytes in reverse order")
            .to_public()
    };

    let nonce = program.random_scalar();
    let commitment = program
        .span("commitment", || nonce.reveal_times_generator())
        .encoding();
    let response = program.span("response", || {
        let abscissa = big_endian(commitment.slice(1..commitment.len()));
        (nonce.invert() * (big_endian(digest) + abscissa * key))
            .reveal()
            .to_bytes()
    });
    program.span("verification", || {
        program.host(
            "verification",
            [public_key, digest, commitment, response],
            move |[public_key, digest, commitment, response]| {
                let bytes = normalize(curve, commitment, response);
                Signature::from_bytes(&bytes)?
                    .verify(curve, public_key, digest)
                    .then_some(bytes)
            },
        ).explained("from the last two, r and the lower of s and -s in big-endian, and the recovery id; stop unless they verify in ECDSA for that key and digest")
    })
}

/// Takes the lower of `s` and `-s`. Negating it negates the nonce point.
fn normalize(curve: Curve, commitment: &[u8], response: &[u8]) -> Vec<u8> {
    let order = curve.order();
    let x = BigUint::from_bytes_be(&commitment[1..]);
    let s = BigUint::from_bytes_le(response);
    let high = s > &order >> 1;
    let recovery_id = (commitment[0] & 1) ^ u8::from(high) | u8::from(x >= order) << 1;
    let big_endian = |value: BigUint| {
        let bytes = value.to_bytes_be();
        [vec![0; 32 - bytes.len()], bytes].concat()
    };
    [
        big_endian(x % &order),
        big_endian(if high { order - s } else { s }),
        vec![recovery_id],
    ]
    .concat()
}
