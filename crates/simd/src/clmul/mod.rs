//! Vectors over GF(2^64), modulo `X^64 + X^4 + X^3 + X + 1`, on carry-less multiplication.
//!
//! Each kernel is written once over `Lanes`. Its operands have a whole number of [`WORDS`].

use crate::Level;

/// The length of a vector is a multiple of this.
pub const WORDS: usize = 4;
/// `X^64`.
const OVERFLOW: u64 = 0x1b;

/// `a · X`.
#[inline(always)]
pub fn double(a: u64) -> u64 {
    a << 1 ^ ((a as i64 >> 63) as u64 & OVERFLOW)
}

/// `a · b`.
pub fn product(a: u64, b: u64) -> u64 {
    dot(&[a, 0, 0, 0], &[b, 0, 0, 0], Level::chosen())
}

/// `Σ a·b`.
pub fn dot(a: &[u64], b: &[u64], level: Level) -> u64 {
    level.multiply(Dot(a, b))
}

/// Adds `a·b` to `sums`, element by element. `b` may be one [`WORDS`] long, and is then repeated.
pub fn add_products(sums: &mut [u64], a: &[u64], b: &[u64], level: Level) {
    level.multiply(AddProducts(sums, a, b));
}

/// For rows `i` and `j` of `N` words, adds to `sums[64·i + j]` the dot product of `weights` with
/// `Σ x[i] & y[j]`, where that sum is over the pairs `(x, y)` of `terms`.
pub fn add_weighted_ands<const N: usize>(
    sums: &mut [u64],
    terms: &[[&[[u64; N]; 64]; 2]],
    weights: &[u64; N],
    level: Level,
) {
    level.multiply(WeightedAnds(sums, terms, weights));
}

/// Four words. A product has 128 bits, so four of them take two values.
pub(crate) trait Lanes: Copy {
    fn load(words: &[u64; WORDS]) -> Self;
    fn store(self) -> [u64; WORDS];
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// The products of words 0 and 2, and those of words 1 and 3, each with its low half first.
    fn products(self, other: Self) -> [Self; 2];
}

pub(crate) trait Kernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

struct Dot<'a>(&'a [u64], &'a [u64]);
struct AddProducts<'a>(&'a mut [u64], &'a [u64], &'a [u64]);
struct WeightedAnds<'a, const N: usize>(&'a mut [u64], &'a [[&'a [[u64; N]; 64]; 2]], &'a [u64; N]);

impl Kernel for Dot<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> u64 {
        let mut sum = L::load(&[0; WORDS]);
        for (a, b) in vectors(self.0).iter().zip(vectors(self.1)) {
            let [even, odd] = L::load(a).products(L::load(b));
            sum = sum.xor(even.xor(odd));
        }
        total(sum)
    }
}

impl Kernel for AddProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let a = vectors(self.1);
        let b = vectors(self.2);
        let step = usize::from(b.len() > 1);
        for (index, (sums, a)) in self
            .0
            .as_chunks_mut::<WORDS>()
            .0
            .iter_mut()
            .zip(a)
            .enumerate()
        {
            let [even, odd] = L::load(a).products(L::load(&b[index * step]));
            let even = even.store();
            let odd = odd.store();
            let low = [even[0], odd[0], even[2], odd[2]];
            let high = [even[1], odd[1], even[3], odd[3]];
            for word in 0..WORDS {
                sums[word] ^= reduce(low[word], high[word]);
            }
        }
    }
}

impl<const N: usize> Kernel for WeightedAnds<'_, N> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let zero = L::load(&[0; WORDS]);
        for (place, sum) in self.0[..64 * 64].iter_mut().enumerate() {
            let mut wide = zero;
            for (at, weights) in self.2.as_chunks::<{ 8 * WORDS }>().0.iter().enumerate() {
                let mut ands = [zero; 8];
                for [x, y] in self.1 {
                    let x = vectors(&x[place / 64].as_chunks::<{ 8 * WORDS }>().0[at]);
                    let y = vectors(&y[place % 64].as_chunks::<{ 8 * WORDS }>().0[at]);
                    for index in 0..8 {
                        ands[index] = ands[index].xor(L::load(&x[index]).and(L::load(&y[index])));
                    }
                }
                for (ands, weights) in ands.into_iter().zip(vectors(weights)) {
                    let [even, odd] = ands.products(L::load(weights));
                    wide = wide.xor(even.xor(odd));
                }
            }
            *sum ^= total(wide);
        }
    }
}

#[inline(always)]
fn vectors(words: &[u64]) -> &[[u64; WORDS]] {
    let (vectors, rest) = words.as_chunks();
    assert!(rest.is_empty(), "a vector has a whole number of WORDS");
    vectors
}

/// The sum of two products.
#[inline(always)]
fn total(products: impl Lanes) -> u64 {
    let words = products.store();
    reduce(words[0] ^ words[2], words[1] ^ words[3])
}

#[inline(always)]
fn reduce(low: u64, high: u64) -> u64 {
    let high = high ^ high >> 60 ^ high >> 61 ^ high >> 63;
    low ^ high ^ high << 1 ^ high << 3 ^ high << 4
}

#[derive(Clone, Copy)]
pub(crate) struct Portable([u64; WORDS]);

impl Lanes for Portable {
    fn load(words: &[u64; WORDS]) -> Self {
        Self(*words)
    }

    fn store(self) -> [u64; WORDS] {
        self.0
    }

    fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    fn xor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] ^ other.0[word]))
    }

    /// Integer products of every fifth bit, whose carries stay in the gaps. They take constant time.
    fn products(self, other: Self) -> [Self; 2] {
        const FIFTHS: u128 = (u128::MAX >> 3) / 31 * 32 + 1;
        let product = |word: usize| {
            let [a, b] = [self, other].map(|x| {
                [0, 1, 2, 3, 4].map(|shift| u128::from(x.0[word] & (FIFTHS << shift) as u64))
            });
            let class = |shift: usize| {
                (0..5).fold(0, |sum, i| sum ^ (a[i] * b[(5 + shift - i) % 5])) & FIFTHS << shift
            };
            (0..5).map(class).fold(0, |sum, class| sum | class)
        };
        [0, 1]
            .map(|word| [product(word), product(word + 2)])
            .map(|[a, b]| Self([a as u64, (a >> 64) as u64, b as u64, (b >> 64) as u64]))
    }
}

#[cfg(target_arch = "aarch64")]
pub(crate) mod arm;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

#[cfg(test)]
mod tests {
    use super::*;

    fn words(seed: &str, len: usize) -> Vec<u64> {
        let mut words: Vec<_> = quorate_testkit::bytes(seed, 8 * len)
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect();
        words[0] = u64::MAX;
        words
    }

    fn schoolbook(a: u64, b: u64) -> u64 {
        (0..64)
            .rev()
            .fold(0, |sum, bit| double(sum) ^ (a * (b >> bit & 1)))
    }

    /// Rabin's test: `X^(2^64) = X`, and `X^(2^32) - X` has an inverse.
    #[test]
    fn the_modulus_is_irreducible() {
        let squared = |times: usize, x: u64| (0..times).fold(x, |x, _| product(x, x));
        let difference = squared(32, 2) ^ 2;
        assert_eq!(
            [
                squared(64, 2),
                (0..64).fold(1, |power, bit| product(power, squared(bit, difference)))
            ],
            [2, 1]
        );
    }

    #[test]
    fn every_level_multiplies_as_the_schoolbook_does() {
        let [a, b] = ["a", "b"].map(|seed| words(seed, 64));
        let products: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| schoolbook(a, b)).collect();
        let tiles = ["p", "q", "r", "s"]
            .map(|seed| <[[u64; 64]; 64]>::try_from(words(seed, 64 * 64).as_chunks().0).unwrap());
        for level in Level::available() {
            assert_eq!(
                dot(&a, &b, level),
                products.iter().fold(0, |sum, product| sum ^ product),
                "{level:?}"
            );
            let mut sums = products.clone();
            add_products(&mut sums, &a, &b, level);
            add_products(&mut sums, &a, &[b[1]; WORDS], level);
            assert!(
                sums.iter()
                    .zip(&a)
                    .all(|(&sum, &a)| sum == schoolbook(a, b[1])),
                "{level:?}"
            );

            let mut sums = vec![1; 64 * 64];
            add_weighted_ands(
                &mut sums,
                &[[&tiles[0], &tiles[1]], [&tiles[2], &tiles[3]]],
                a[..].try_into().unwrap(),
                level,
            );
            for (i, j) in [(0, 0), (5, 63), (63, 7)] {
                let term = |at: usize| {
                    schoolbook(
                        tiles[0][i][at] & tiles[1][j][at] ^ tiles[2][i][at] & tiles[3][j][at],
                        a[at],
                    )
                };
                assert_eq!(
                    sums[64 * i + j],
                    (0..64).fold(1, |sum, at| sum ^ term(at)),
                    "{level:?}"
                );
            }
        }
    }
}
