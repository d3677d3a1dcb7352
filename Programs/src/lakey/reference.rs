//! The PRFs in the clear, on plain integers, as the paper writes them.

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::graph::{Kind, weights};

use super::Instance;

/// What `identity` derives from a whole master key, as 32 bytes: a little-endian scalar, or an Ed25519
/// seed. It is for throwaway keys.
pub fn derive_in_clear(
    instance: Instance,
    curve: Curve,
    secrets: &[impl AsRef<[u8]>],
    identity: &[u8],
) -> Vec<u8> {
    derive_from(instance, curve, &instance.secrets(), secrets, identity)
}

/// The same from `secrets` of these `kinds`.
pub(super) fn derive_from(
    instance: Instance,
    curve: Curve,
    kinds: &[Kind],
    secrets: &[impl AsRef<[u8]>],
    identity: &[u8],
) -> Vec<u8> {
    // Every entry of the key is below 2^32, whether it is kept as a scalar or as a word.
    let mut key = Vec::new();
    for (kind, secret) in kinds.iter().zip(secrets) {
        let secret = secret.as_ref();
        for entry in secret.chunks(secret.len() / kind.count()) {
            key.extend(weights(
                &entry[..instance.q_bits.div_ceil(8)],
                instance.q_bits,
            ));
        }
    }
    let hash = instance.weights_of(curve, identity);

    let pairs = key
        .chunks(instance.dimension)
        .cycle()
        .zip(hash.chunks(instance.dimension).cycle());
    let mut sum = BigUint::ZERO;
    for (row, (key, hash)) in (0..instance.rows(curve)).zip(pairs) {
        let mut value: u128 = key
            .iter()
            .zip(hash)
            .map(|(&a, &b)| u128::from(a) * u128::from(b))
            .sum();
        if row >= instance.integer_rows() {
            value %= 1 << instance.q_bits;
        }
        if instance.rounds(row) {
            value >>= instance.dropped_bits();
        }
        sum += BigUint::from(value) << instance.shift(row);
    }
    if curve != Curve::Ed25519 {
        sum %= curve.order();
    }
    let mut bytes = sum.to_bytes_le();
    bytes.resize(32, 0);
    bytes
}
