//! The verification of EdDSA signatures.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

use quorate_algebra::{Ed448, Ed25519, Field, Multiples, Point, Ring, with_curve};

use super::Scheme;

/// Whether `signature` is valid, where `message` is as [`Scheme::read_message`] gives it.
///
/// It checks `S·G = R + k·A` without the cofactor, as OpenSSL does, and takes only canonical encodings.
pub fn verify(
    scheme: Scheme,
    public_key: &[u8],
    context: &[u8],
    message: &[u8],
    signature: &[u8],
) -> bool {
    verify_stream(scheme, public_key, context, message, signature).unwrap_or(false)
}

/// The same for a file of any size, which is streamed.
pub fn verify_file(
    scheme: Scheme,
    public_key: &[u8],
    context: &[u8],
    file: impl Read,
    signature: &[u8],
) -> io::Result<bool> {
    if scheme.prehashes() {
        return Ok(verify(
            scheme,
            public_key,
            context,
            &scheme.read_message(file)?,
            signature,
        ));
    }
    verify_stream(scheme, public_key, context, file, signature)
}

fn verify_stream(
    scheme: Scheme,
    public_key: &[u8],
    context: &[u8],
    message: impl Read,
    signature: &[u8],
) -> io::Result<bool> {
    PublicKey::decode(scheme, public_key, false)
        .map_or(Ok(false), |key| key.verify(context, message, signature))
}

/// [`verify`], made quicker once many signatures in a row have had one key.
pub(super) struct Verifier {
    scheme: Scheme,
    streak: Mutex<Streak>,
}

#[derive(Default)]
struct Streak {
    key: Option<Arc<PublicKey>>,
    signatures: usize,
}

impl Verifier {
    pub fn new(scheme: Scheme) -> Self {
        Self {
            scheme,
            streak: Mutex::default(),
        }
    }

    pub fn verify(
        &self,
        public_key: &[u8],
        context: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        let key = self.key(public_key);
        key.is_some_and(|key| key.verify(context, message, signature).unwrap_or(false))
    }

    /// A key is decoded outside the lock, so that other threads can go on.
    fn key(&self, bytes: &[u8]) -> Option<Arc<PublicKey>> {
        let lock = || self.streak.lock().unwrap_or_else(PoisonError::into_inner);
        let mut streak = lock();
        let known = streak.key.clone().filter(|key| key.bytes == bytes);
        streak.signatures = known
            .as_ref()
            .map_or(0, |_| streak.signatures.saturating_add(1));
        let is_long = streak.signatures == Multiples::<Ed25519>::WORTH_IT;
        drop(streak);
        known.filter(|_| !is_long).or_else(|| {
            let key = PublicKey::decode(self.scheme, bytes, is_long).map(Arc::new);
            lock().key.clone_from(&key);
            key
        })
    }
}

/// From a response `S` and a challenge `k` to the encoding of `S·G - k·A`, if the response is canonical.
type Commitment = dyn Fn(&[u8], &[u8]) -> Option<Vec<u8>> + Send + Sync;

struct PublicKey {
    scheme: Scheme,
    bytes: Vec<u8>,
    commitment: Box<Commitment>,
}

impl PublicKey {
    fn decode(scheme: Scheme, bytes: &[u8], with_tables: bool) -> Option<Self> {
        Some(Self {
            scheme,
            bytes: bytes.into(),
            commitment: with_curve!(scheme.key_type().curve(), P => commitment::<P>(bytes, with_tables))??,
        })
    }

    fn verify(&self, context: &[u8], message: impl Read, signature: &[u8]) -> io::Result<bool> {
        let scheme = self.scheme;
        let key_type = scheme.key_type();
        if signature.len() != 2 * key_type.seed_len() || scheme.check_context(context).is_err() {
            return Ok(false);
        }
        let (commitment, response) = signature.split_at(key_type.seed_len());
        let head = [&scheme.domain(context), commitment, &self.bytes].concat();
        let challenge = key_type.hash().stream(head.chain(message))?;
        Ok((self.commitment)(response, &challenge).is_some_and(|expected| expected == commitment))
    }
}

fn commitment<P: Point>(public_key: &[u8], with_tables: bool) -> Option<Box<Commitment>> {
    // Ed448's products would drop the part of a key that lies outside the group.
    let is_usable = |key: &P| P::BYTES != Ed448::BYTES || key.in_group();
    let key = P::decode_on_curve(public_key).filter(is_usable)?;
    let tables = with_tables.then(|| [P::generator_times(P::Scalar::ONE), key].map(Multiples::new));
    Some(Box::new(move |response, challenge| {
        let (response, padding) = response.split_at(P::Scalar::BYTES);
        let response =
            P::Scalar::from_integer(response).filter(|_| padding.iter().all(|&byte| byte == 0))?;
        let challenge = -P::Scalar::reduce(challenge);
        let point = match &tables {
            Some([generator, key]) => generator.times(response) + key.times(challenge),
            None => key.combine(response, challenge),
        };
        Some(point.encode())
    }))
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::{Signer, SigningKey};

    use super::*;
    use crate::eddsa::KeyType;

    #[test]
    fn the_verdicts_are_the_same_before_and_after_the_tables_are_made_and_when_the_key_changes() {
        let scheme = KeyType::Ed25519.pure_scheme();
        let keys = [[1; 32], [2; 32]].map(|seed| SigningKey::from_bytes(&seed));
        let verifier = Verifier::new(scheme);
        for number in 0..200u8 {
            let [signer, other] = if number < 190 { [0, 1] } else { [1, 0] };
            let public_key = keys[signer].verifying_key().to_bytes();
            for (key, signed, is_valid) in [
                (signer, number, true),
                (signer, !number, false),
                (other, number, false),
            ] {
                let signature = keys[key].sign(&[signed]).to_bytes();
                assert_eq!(
                    verifier.verify(&public_key, &[], &[number], &signature),
                    is_valid
                );
            }
        }
    }
}
