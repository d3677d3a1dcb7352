//! The single wallet that joint derivations are compared with.

use num_bigint::BigUint;
use quorate_algebra::Curve;

use super::path::HARDENED;
use super::public::hmac;
use super::{Path, master_tag};
use crate::reversed;

/// The key at `path` and its chain code, as SLIP-10 writes them. It is for throwaway seeds, and does not take constant time.
pub fn derive_in_clear(curve: Curve, seed: &[u8], path: &Path) -> [Vec<u8>; 2] {
    let order = curve.order();
    let plus = |key: &[u8], digest: &[u8]| {
        let (left, right) = digest.split_at(32);
        if curve == Curve::Ed25519 {
            return Some([left.into(), right.into()]);
        }
        let tweak = BigUint::from_bytes_be(left);
        let sum = (&tweak + BigUint::from_bytes_be(key)) % &order;
        let mut bytes = sum.to_bytes_le();
        bytes.resize(32, 0);
        (tweak < order && sum != BigUint::ZERO).then(|| [reversed(&bytes), right.into()])
    };
    let first_valid = |key: &[u8], first, again: &dyn Fn(&[u8; 64]) -> [u8; 64]| {
        let mut digests = std::iter::successors(Some(first), |digest| Some(again(digest)));
        digests
            .find_map(|digest| plus(key, &digest))
            .expect("there is no end to them")
    };
    let tag = master_tag(curve);
    let master = first_valid(&[], hmac(tag, &[seed]), &|digest| hmac(tag, &[digest]));
    path.0.iter().fold(master, |[key, chain_code], &index| {
        let parent = match index {
            HARDENED.. => [&[0], &key[..]].concat(),
            _ => curve
                .generator_times(&reversed(&key))
                .expect("it is a curve"),
        };
        let index = index.to_be_bytes();
        first_valid(&key, hmac(&chain_code, &[&parent, &index]), &|digest| {
            hmac(&chain_code, &[&[1], &digest[32..], &index])
        })
    })
}
