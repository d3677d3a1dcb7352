//! Each kernel at each level that this processor has.

use divan::counter::BytesCount;
use divan::{Bencher, black_box};
use quorate_simd::{Level, LinearMap, LocalGate, Permutation, Prg, Rekeyed, Slots, clmul};

fn main() {
    divan::main();
}

fn words(len: usize) -> Vec<u64> {
    let mut stream = Prg::new(&[1; 32]);
    (0..len)
        .map(|_| u64::from_le_bytes(stream.array()))
        .collect()
}

#[divan::bench(args = [64, 1 << 16])]
fn stream(bencher: Bencher, len: usize) {
    let mut stream = Prg::new(&[1; 32]);
    let mut bytes = vec![0; len];
    bencher
        .counter(BytesCount::new(len))
        .bench_local(|| stream.fill(black_box(&mut bytes)));
}

/// A layer of a garbled SHA-512 has about 64 blocks.
#[divan::bench(args = [64, 512])]
fn permutation(bencher: Bencher, len: usize) {
    let permutation = Permutation::new(&[1; 16]);
    let mut blocks = vec![[0; 16]; len];
    bencher
        .counter(BytesCount::new(16 * len))
        .bench_local(|| permutation.apply(black_box(&mut blocks)));
}

/// The hashes of 18 half-gates, for the evaluator and for a garbler.
#[divan::bench(args = Level::available(), consts = [1, 2])]
fn rekeyed<const EACH: usize>(bencher: Bencher, level: Level) {
    let mut keys = Rekeyed::new([1; 16], level);
    let mut blocks = vec![[0; 16]; 36 * EACH];
    bencher
        .counter(BytesCount::new(16 * blocks.len()))
        .bench_local(|| keys.hash(black_box(&mut blocks), EACH));
}

/// A thousand gates on slots of so many bytes: one request, one garbled request, and a batch of 4,096.
#[divan::bench(args = Level::available(), consts = [2, 32, 1024])]
fn gates<const WIDTH: usize>(bencher: Bencher, level: Level) {
    let mut stream = Prg::new(&[1; 32]);
    let mut slots = Slots::new(1000, WIDTH);
    let gate = |result| LocalGate {
        operands: [stream.below(1000), stream.below(1000)],
        result,
        and: false,
    };
    let gates: Vec<_> = (0..1000).map(gate).collect();
    bencher
        .counter(BytesCount::new(1000 * WIDTH))
        .bench_local(|| slots.apply(black_box(&gates), level));
}

#[divan::bench(args = Level::available())]
fn transposition(bencher: Bencher, level: Level) {
    let rows = vec![7; 1 << 16];
    let mut columns = vec![[0; 16]; 1 << 12];
    bencher
        .counter(BytesCount::new(rows.len()))
        .bench_local(|| quorate_simd::transpose(black_box(&rows), 0, &mut columns, level));
}

#[divan::bench(args = Level::available())]
fn linear_map(bencher: Bencher, level: Level) {
    let map = LinearMap::new(&words(64));
    let rows = words(4096);
    let mut images = words(4096);
    bencher
        .counter(BytesCount::new(8 * 4096usize))
        .bench_local(|| map.apply(black_box(&rows), &mut images, level));
}

#[divan::bench(args = Level::available())]
fn dot(bencher: Bencher, level: Level) {
    let a = words(1024);
    bencher
        .counter(BytesCount::new(8 * 1024usize))
        .bench_local(|| clmul::dot(black_box(&a), &a, level));
}

#[divan::bench(args = Level::available())]
fn add_products(bencher: Bencher, level: Level) {
    let a = words(1024);
    let mut sums = words(1024);
    bencher
        .counter(BytesCount::new(8 * 1024usize))
        .bench_local(|| clmul::add_products(&mut sums, black_box(&a), &a, level));
}

/// The first table of the zero-knowledge check, on one tile at (3,1).
#[divan::bench(args = Level::available())]
fn weighted_ands(bencher: Bencher, level: Level) {
    let tiles = [[[3; 64]; 64], [[5; 64]; 64]];
    let mut sums = words(4096);
    let terms = [[&tiles[0], &tiles[1]], [&tiles[1], &tiles[0]]];
    bencher
        .counter(BytesCount::new(8 * 4096usize))
        .bench_local(|| clmul::add_weighted_ands(&mut sums, black_box(&terms), &[9; 64], level));
}
