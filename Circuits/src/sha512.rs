//! The compression function of SHA-512 (FIPS 180-4, section 6.4), laid out as in the public Bristol file.
//!
//! The first input is the block and the second the chaining value. Each of them, and the output, is
//! one big-endian integer whose least significant bit is wire 0.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use num_bigint::BigUint;

use crate::arithmetic::{Adder, constant, widen};
use crate::{Builder, Function, Goal, Wire};

/// The bytes in a block.
pub const BLOCK_BYTES: usize = 128;

type Word = Vec<Wire>;

/// The compression function, with the addition of the chaining value.
pub fn compression() -> Arc<Function> {
    static FUNCTION: LazyLock<Arc<Function>> =
        LazyLock::new(|| Function::new("sha512", &[1024, 512], 512, compress));
    FUNCTION.clone()
}

/// The first chaining value, as eight words.
pub fn initial_state() -> [u64; 8] {
    root_fractions(2)
        .next_array()
        .expect("there are many primes")
}

/// The first 64 bits after the point in the `degree`th root of each prime.
fn root_fractions(degree: u32) -> impl Iterator<Item = u64> {
    let primes = (2u32..).filter(|&n| (2..n).all(|divisor| n % divisor != 0));
    primes.filter_map(move |prime| {
        (BigUint::from(prime) << (64 * degree))
            .nth_root(degree)
            .iter_u64_digits()
            .next()
    })
}

fn compress(builder: &mut Builder, inputs: &[Vec<Wire>], goal: Goal) -> Vec<Wire> {
    let words = |wires: &[Wire]| wires.rchunks(64).map(Vec::from).collect_vec();
    builder.reserve(1 << 20);
    let chaining = words(&inputs[1]);
    let mut state = chaining.clone();
    for (word, fraction) in schedule(builder, words(&inputs[0]), goal)
        .iter()
        .zip(root_fractions(3))
    {
        let [a, e] = round(builder, &state, &constant(&fraction.into(), 64), word, goal);
        state.rotate_right(1);
        state[0] = a;
        state[4] = e;
    }
    state
        .iter()
        .zip(&chaining)
        .rev()
        .flat_map(|(new, old)| builder.add(new, old, Wire::ZERO, goal.into()))
        .collect()
}

/// The 80 message words. They run ahead of the rounds, so a cheaper adder keeps up with them.
fn schedule(builder: &mut Builder, mut words: Vec<Word>, goal: Goal) -> Vec<Word> {
    let adder = if goal == Goal::Size {
        Adder::Ripple
    } else {
        Adder::BrentKung
    };
    for t in 16..80 {
        let x = &words[t - 15];
        let y = &words[t - 2];
        let sigma0 = xor3(builder, [rotate(x, 1), rotate(x, 8), widen(&x[7..], 64)]);
        let sigma1 = xor3(builder, [rotate(y, 19), rotate(y, 61), widen(&y[6..], 64)]);
        words.push(builder.sum(
            &[&words[t - 16], &sigma0, &words[t - 7], &sigma1],
            Wire::ZERO,
            adder,
        ));
    }
    words
}

/// The new words `a` and `e`.
fn round(
    builder: &mut Builder,
    state: &[Word],
    constant: &[Wire],
    word: &[Wire],
    goal: Goal,
) -> [Word; 2] {
    let [a, b, c, d, e, f, g, h] = std::array::from_fn(|index| state[index].as_slice());
    let sigma0 = xor3(builder, [28, 34, 39].map(|by| rotate(a, by)));
    let sigma1 = xor3(builder, [14, 18, 41].map(|by| rotate(e, by)));
    let choice: Word = (0..64)
        .map(|bit| builder.select(e[bit], f[bit], g[bit]))
        .collect();
    let majority: Word = (0..64)
        .map(|bit| builder.majority(c[bit], b[bit], a[bit]))
        .collect();
    let mut sum = |operands: &[&[Wire]], carry| builder.sum(operands, carry, goal.into());
    match goal {
        Goal::Size => {
            let keyed = sum(&[constant, word], Wire::ZERO);
            let common = sum(&[&keyed, h, &sigma1, &choice], Wire::ZERO);
            [
                sum(&[&common, &sigma0, &majority], Wire::ZERO),
                sum(&[&common, d], Wire::ZERO),
            ]
        }
        // The new a is the new e - d + Σ0 + Maj. It trails e by a round, which e can afford, and each
        // of the two advances by eight layers a round: Ch or Maj, one carry-save adder, and six more.
        Goal::Depth => {
            let e = sum(&[constant, word, h, d, &sigma1, &choice], Wire::ZERO);
            let minus_d = builder.not_word(d);
            [
                builder.sum(
                    &[&minus_d, &e, &sigma0, &majority],
                    Wire::ONE,
                    Adder::Sklansky,
                ),
                e,
            ]
        }
    }
}

fn rotate(word: &[Wire], right: usize) -> Word {
    [&word[right..], &word[..right]].concat()
}

fn xor3(builder: &mut Builder, [a, b, c]: [Word; 3]) -> Word {
    let partial = builder.xor_words(&a, &b);
    builder.xor_words(&partial, &c)
}
