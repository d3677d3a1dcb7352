//! EdDSA in the clear: verification, and the single signer that joint signatures are compared with.

use std::io::{self, Read};

use quorate_algebra::{Field, Point, Ring, with_curve, with_field};
use zeroize::Zeroizing;

use super::{KeyType, Scheme};
use crate::rescue::Rescue;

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
    fn holds<P: Point>(
        public_key: &[u8],
        commitment: &[u8],
        response: &[u8],
        challenge: &[u8],
    ) -> Option<bool> {
        let (response, padding) = response.split_at(P::Scalar::BYTES);
        let response =
            P::Scalar::from_integer(response).filter(|_| padding.iter().all(|&byte| byte == 0))?;
        Some(
            P::decode_on_curve(public_key)?
                .combine(response, -P::Scalar::reduce(challenge))
                .encode()
                == commitment,
        )
    }
    let key_type = scheme.key_type();
    if signature.len() != 2 * key_type.seed_len() || scheme.check_context(context).is_err() {
        return Ok(false);
    }
    let (commitment, response) = signature.split_at(key_type.seed_len());
    let challenge = key_type.hash().stream(
        [&scheme.domain(context), commitment, public_key]
            .concat()
            .chain(message),
    )?;
    Ok(
        with_curve!(key_type.curve(), P => holds::<P>(public_key, commitment, response, &challenge))
            .flatten() == Some(true),
    )
}

/// The signature that a single signer makes with the whole expanded key. It is for throwaway keys.
pub fn sign_in_clear(
    scheme: Scheme,
    secrets: &[impl AsRef<[u8]>],
    context: &[u8],
    message: &[u8],
) -> Vec<u8> {
    sign_in_clear_with(
        scheme,
        scheme.key_type().rescue().as_ref(),
        secrets,
        context,
        message,
    )
}

/// The same with the nonce from any `rescue`.
pub(super) fn sign_in_clear_with(
    scheme: Scheme,
    rescue: Option<&Rescue>,
    secrets: &[impl AsRef<[u8]>],
    context: &[u8],
    message: &[u8],
) -> Vec<u8> {
    let key_type = scheme.key_type();
    with_field!(key_type.curve(), F => {
        let scalar = F::reduce(secrets[0].as_ref());
        let nonce = if let Some(rescue) = rescue {
            let state = secrets.iter().map(|element| F::reduce(element.as_ref())).collect();
            rescue.nonce_in_clear(state, scheme.prehashes(), context, message)
        } else {
            F::reduce(&key_type.hash().digest(&[&scheme.domain(context), secrets[1].as_ref(), message]))
        };
        let [commitment, public_key] = [nonce, scalar].map(|secret| key_type.generator_times(&secret.to_integer()));
        let challenge = F::reduce(&scheme.challenge([context, &commitment, &public_key, message]));
        key_type.signature(&commitment, &(nonce + challenge * scalar).to_integer())
    })
}

/// The public key of an RFC 8032 seed.
pub fn public_key_of_seed(key_type: KeyType, seed: &[u8]) -> Vec<u8> {
    let (cofactor_bits, top) = key_type.clamping();
    let mut digest = Zeroizing::new(key_type.hash().digest(&[seed]));
    let scalar = &mut digest[..=top / 8];
    scalar[0] &= u8::MAX << cofactor_bits;
    scalar[top / 8] &= (1 << (top % 8)) - 1;
    scalar[top / 8] |= 1 << (top % 8);
    key_type.generator_times(scalar)
}
