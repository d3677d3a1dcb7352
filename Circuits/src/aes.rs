//! AES-128 (FIPS 197). A key or block is one big-endian integer, as in the public Bristol circuits.
//!
//! The S-box inverts in a tower of quadratic extensions of F2, after Canright, *A Very Compact S-Box for AES*.
//! That takes 36 ANDs at depth 4, and it is the one form for both goals.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use num_bigint::BigUint;

use crate::{Builder, Function, Wire};

/// The bits in a key or a block.
pub const BLOCK_BITS: usize = 128;
const ROUNDS: usize = 10;

/// Eight wires, the least significant first.
type Byte = Vec<Wire>;

/// From a key to its eleven round keys.
pub fn key_schedule() -> Arc<Function> {
    Function::new(
        "aes-128 keys",
        &[BLOCK_BITS],
        (ROUNDS + 1) * BLOCK_BITS,
        |builder, inputs, _| expand(builder, &inputs[0]),
    )
}

/// From the round keys and a block to its encryption.
pub fn rounds() -> Arc<Function> {
    Function::new(
        "aes-128 rounds",
        &[(ROUNDS + 1) * BLOCK_BITS, BLOCK_BITS],
        BLOCK_BITS,
        |builder, inputs, _| encrypt(builder, &inputs[0], &inputs[1]),
    )
}

/// From a key and a block to its encryption.
pub fn cipher() -> Arc<Function> {
    Function::new(
        "aes-128",
        &[BLOCK_BITS; 2],
        BLOCK_BITS,
        |builder, inputs, _| {
            let keys = expand(builder, &inputs[0]);
            encrypt(builder, &keys, &inputs[1])
        },
    )
}

fn bytes(block: &[Wire]) -> Vec<Byte> {
    block.rchunks(8).map(Vec::from).collect()
}

fn block(bytes: &[Byte]) -> Vec<Wire> {
    bytes.iter().rev().flatten().copied().collect()
}

fn constant(value: u8, len: usize) -> Vec<Wire> {
    (0..len)
        .map(|bit| Wire::constant(value >> bit & 1 == 1))
        .collect()
}

fn expand(builder: &mut Builder, key: &[Wire]) -> Vec<Wire> {
    let mut keys = bytes(key);
    let mut round_constant = constant(1, 8);
    for _ in 0..ROUNDS {
        let mut word = [3, 2, 1, 4].map(|back| substitute(builder, &keys[keys.len() - back]));
        word[0] = builder.xor_words(&word[0], &round_constant);
        round_constant = double(builder, &round_constant);
        for place in 0..16 {
            word[place % 4] = builder.xor_words(&word[place % 4], &keys[keys.len() - 16]);
            keys.push(word[place % 4].clone());
        }
    }
    keys.chunks(16).flat_map(block).collect()
}

fn encrypt(builder: &mut Builder, keys: &[Wire], plain: &[Wire]) -> Vec<Wire> {
    let mut state = builder.xor_words(plain, &keys[..BLOCK_BITS]);
    for (round, key) in keys.chunks(BLOCK_BITS).enumerate().skip(1) {
        let before = bytes(&state);
        let mut after = (0..16)
            .map(|place| substitute(builder, &before[5 * place % 16]))
            .collect_vec();
        if round < ROUNDS {
            after = after
                .chunks(4)
                .flat_map(|column| mix(builder, column))
                .collect();
        }
        state = builder.xor_words(&block(&after), key);
    }
    state
}

fn mix(builder: &mut Builder, column: &[Byte]) -> Vec<Byte> {
    let pairs = [0, 1, 2, 3].map(|row| builder.xor_words(&column[row], &column[(row + 1) % 4]));
    (0..4)
        .map(|row| {
            let doubled = double(builder, &pairs[row]);
            let others = builder.xor_words(&column[(row + 1) % 4], &pairs[(row + 2) % 4]);
            builder.xor_words(&doubled, &others)
        })
        .collect()
}

/// A product with `x`, modulo `x^8 + x^4 + x^3 + x + 1`.
fn double(builder: &mut Builder, byte: &[Wire]) -> Byte {
    let overflow = constant(0x1b, 8)
        .into_iter()
        .map(|bit| builder.and(bit, byte[7]))
        .collect_vec();
    builder.xor_words(&[&[Wire::ZERO], &byte[..7]].concat(), &overflow)
}

fn substitute(builder: &mut Builder, byte: &[Wire]) -> Byte {
    static BASES: LazyLock<[Vec<BigUint>; 2]> = LazyLock::new(bases);
    let in_tower = builder.multiply(&BASES[0], byte, 3);
    let inverse = invert(builder, &in_tower);
    let linear = builder.multiply(&BASES[1], &inverse, 3);
    builder.xor_words(&linear, &constant(0x63, 8))
}

/// A level of the tower is `low + high·y` over the one below, where `y² = y + ν`. This is `ν` of so many bits.
fn nu(len: usize) -> u8 {
    1 << (len - 1)
}

/// A product in the tower, by Karatsuba.
fn times(builder: &mut Builder, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
    if let ([a], [b]) = (a, b) {
        return vec![builder.and(*a, *b)];
    }
    let half = a.len() / 2;
    let [a_sum, b_sum] = [a, b].map(|x| builder.xor_words(&x[..half], &x[half..]));
    let low = times(builder, &a[..half], &b[..half]);
    let high = times(builder, &a[half..], &b[half..]);
    let both = times(builder, &a_sum, &b_sum);
    let wrapped = times(builder, &high, &constant(nu(half), half));
    [
        builder.xor_words(&low, &wrapped),
        builder.xor_words(&low, &both),
    ]
    .concat()
}

/// An inverse in the tower: the conjugate, over the norm. Zero gives zero.
fn invert(builder: &mut Builder, x: &[Wire]) -> Vec<Wire> {
    let half = x.len() / 2;
    let (low, high) = x.split_at(half);
    let sum = builder.xor_words(low, high);
    // In F4 the norm of all but zero is 1.
    if half == 1 {
        return [&sum, high].concat();
    }
    let scaled_square = matrix(half, |x| product(nu(half), product(x, x, half), half));
    let cross = times(builder, low, &sum);
    let square = builder.multiply(&scaled_square, high, 2);
    let norm = builder.xor_words(&cross, &square);
    let inverse = invert(builder, &norm);
    [
        times(builder, &inverse, &sum),
        times(builder, &inverse, high),
    ]
    .concat()
}

/// [`times`], on numbers of `len` bits.
fn product(a: u8, b: u8, len: usize) -> u8 {
    let wires = times(&mut Builder::new(&[]), &constant(a, len), &constant(b, len));
    wires
        .iter()
        .rfold(0, |number, &wire| number << 1 | u8::from(wire == Wire::ONE))
}

/// The rows of a `linear` map on `len` bits.
fn matrix(len: usize, linear: impl Fn(u8) -> u8) -> Vec<BigUint> {
    let images = (0..len).map(|column| linear(1 << column)).collect_vec();
    (0..len)
        .map(|row| {
            images
                .iter()
                .rfold(0, |bits, image| bits << 1 | image >> row & 1)
                .into()
        })
        .collect()
}

/// The way into the tower, which takes `x` to a root of AES's polynomial; and the way back, with the S-box's linear map.
fn bases() -> [Vec<BigUint>; 2] {
    let evaluate = |polynomial: u16, at: u8| {
        (0..9).rfold(0, |sum, degree| {
            product(sum, at, 8) ^ (polynomial >> degree & 1) as u8
        })
    };
    let root = (0..=u8::MAX)
        .find(|&at| evaluate(0x11b, at) == 0)
        .expect("the tower is a field");
    let images = (0..256).map(|byte| evaluate(byte, root)).collect_vec();
    let back = |element| {
        images
            .iter()
            .position(|&image| image == element)
            .expect("the map is onto") as u8
    };
    let smear = |byte: u8| (0..5).fold(0, |sum, turn| sum ^ byte.rotate_left(turn));
    [
        matrix(8, |byte| images[usize::from(byte)]),
        matrix(8, |element| smear(back(element))),
    ]
}
