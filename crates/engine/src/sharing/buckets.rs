//! The parameters of cut-and-choose (Furukawa, Lindell, Nof and Weinstein, *High-Throughput Secure
//! Three-Party Computation for Malicious Adversaries and an Honest Majority*).
//!
//! For `N` triples, `N·B + B` are made and shuffled. `B` are opened, and the rest fall into buckets of
//! `B`. A wrong triple survives only in a bucket of wrong ones, which has probability at most
//! `N / binom(N·B + B, B)`. Here whole words of triples are shuffled, so `N` counts words.

use num_bigint::BigUint;

/// The sizes of word, in bytes, that the shuffle has a loop for.
const WORDS: [usize; 3] = [1, 8, 32];
/// What moving a word in the shuffle costs, in terms of bytes sent.
const MOVE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Buckets {
    /// The bytes in a word.
    pub word: usize,
    /// `N`.
    pub count: usize,
    /// `B`.
    pub size: usize,
}

impl Buckets {
    /// The cheapest way to `bytes` bytes of triples or more, if any are wanted.
    /// A few spare buckets may make all of them smaller.
    pub fn for_bytes(bytes: usize, sec: usize) -> Option<Self> {
        itertools::iproduct!(WORDS, 16..24)
            .map(|(word, sixteenths)| (word, bytes.div_ceil(word) * sixteenths / 16))
            .filter(|&(_, count)| count > 0)
            .map(|(word, count)| Self {
                word,
                count,
                size: least_size(count, sec),
            })
            .min_by_key(|buckets| buckets.raw() * (buckets.word + MOVE))
    }

    /// The words to make.
    pub fn raw(self) -> usize {
        (self.count + 1) * self.size
    }
}

fn binomial(n: usize, k: usize) -> BigUint {
    (0..k).fold(BigUint::from(1u8), |value, i| value * (n - i) / (i + 1))
}

fn least_size(count: usize, sec: usize) -> usize {
    let mut size = 2;
    while binomial((count + 1) * size, size) < BigUint::from(count) << sec {
        size += 1;
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_triples_cost_the_published_ten_bits_a_gate() {
        assert_eq!(3 * least_size(1 << 20, 40) + 1, 10);
    }

    /// The expected sizes come from Python's `math.comb`.
    #[test]
    fn buckets_grow_with_security_and_shrink_with_the_batch() {
        let sizes =
            [40, 64, 80].map(|sec| [0, 10, 18, 19, 20, 30].map(|log| least_size(1 << log, sec)));
        assert_eq!(
            sizes,
            [
                [22, 5, 4, 3, 3, 3],
                [34, 7, 5, 5, 5, 4],
                [42, 9, 6, 5, 5, 4]
            ]
        );
    }

    #[test]
    fn padding_never_leaves_too_few_triples() {
        assert_eq!(Buckets::for_bytes(0, 40), None);
        for bytes in [1, 7, 9, 1000, 3_900_000, 7_300_001] {
            let buckets = Buckets::for_bytes(bytes, 40).unwrap();
            assert!(
                buckets.count * buckets.word >= bytes
                    && buckets.size == least_size(buckets.count, 40)
            );
        }
    }
}
