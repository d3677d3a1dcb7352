//! Dobraunig, Grassi, Guinet and Kuijsters, *Ciminion: Symmetric Encryption Based on Toffoli-Gates over Large
//! Finite Fields*, with the rounds for at most 2^64 elements of data.

use std::sync::LazyLock;

use num_bigint::BigUint;

use super::{Constants, Element, FIELD};

const COMPRESSION_ROUNDS: usize = 90;
const EXPANSION_ROUNDS: usize = 14;

static CONSTANTS: LazyLock<Vec<[BigUint; 4]>> =
    LazyLock::new(|| Constants::of_field(FIELD).rows(COMPRESSION_ROUNDS));

/// The first block of the keystream.
pub(super) fn keystream<E: Element>(key: [E; 2], nonce: E) -> [E; 2] {
    let first = permute(
        [nonce.beside(&1u8.into()), key[0], key[1]],
        COMPRESSION_ROUNDS,
    );
    let second = permute(first, COMPRESSION_ROUNDS);
    let [a, b, _] = permute(
        permute([nonce, first[0], second[0]], COMPRESSION_ROUNDS),
        EXPANSION_ROUNDS,
    );
    [a, b]
}

/// The last so many `rounds`.
fn permute<E: Element>(state: [E; 3], rounds: usize) -> [E; 3] {
    CONSTANTS[COMPRESSION_ROUNDS - rounds..]
        .iter()
        .fold(state, |[a, b, c], constants| {
            let c = c + a * b;
            let b = b + c;
            let a = a + b.scaled(&constants[3]);
            [
                c.shifted(&constants[2]),
                a.shifted(&constants[0]),
                b.shifted(&constants[1]),
            ]
        })
}
