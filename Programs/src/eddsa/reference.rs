//! The single signer that joint signatures are compared with.

use quorate_algebra::{Field, with_field};
use zeroize::Zeroizing;

use super::{KeyType, Scheme};
use crate::rescue::Rescue;

/// The signature that a single signer makes with the whole expanded key. It is for throwaway keys, and does not take
/// constant time.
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
    if key_type.is_rescue() {
        let key = quorate_dsl::clear::run(&super::keygen(key_type, true), &[seed], &[b""; 0]);
        return Zeroizing::new(key.expect("a seed of the right length gives a key"))[0].clone();
    }
    let (cofactor_bits, top) = key_type.clamping();
    let mut digest = Zeroizing::new(key_type.hash().digest(&[seed]));
    let scalar = &mut digest[..=top / 8];
    scalar[0] &= u8::MAX << cofactor_bits;
    scalar[top / 8] &= (1 << (top % 8)) - 1;
    scalar[top / 8] |= 1 << (top % 8);
    key_type.generator_times(scalar)
}
