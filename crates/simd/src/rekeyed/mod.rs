//! AES-128 under a fresh key for every few blocks, as garbling needs it (Guo, Katz, Wang, Weng and Yu, *Better Concrete
//! Security for Half-Gates Garbling*). The `aes` crate expands one key at a time, which takes ten times as long as to use it.

use crate::{Block, Level, Permutation};

/// The keys `start`, `start + 1` and so on. Only the first 64 bits count up, as a little-endian integer.
#[derive(Clone, Copy)]
pub struct Rekeyed {
    next: [u64; 2],
    level: Level,
}

impl Rekeyed {
    /// The keys from `start` on.
    pub fn new(start: Block, level: Level) -> Self {
        let start = u128::from_le_bytes(start);
        Self {
            next: [start as u64, (start >> 64) as u64],
            level,
        }
    }

    /// Leaves out so many keys.
    pub fn skip(mut self, keys: usize) -> Self {
        self.next[0] = self.next[0].wrapping_add(keys as u64);
        self
    }

    /// Encrypts `each` of the `blocks` under the next key, and so on.
    #[inline]
    pub fn permute(&mut self, blocks: &mut [Block], each: usize) {
        self.apply::<false>(blocks, each);
    }

    /// The same with `H(x) = AES(σ(x)) ⊕ σ(x)`, where `σ(a‖b) = (a ⊕ b)‖a` and `a` is the high half. That hash stays
    /// pseudorandom on inputs that differ by a secret offset, even with that offset added to the result.
    #[inline]
    pub fn hash(&mut self, blocks: &mut [Block], each: usize) {
        self.apply::<true>(blocks, each);
    }

    #[inline]
    fn apply<const HASH: bool>(&mut self, blocks: &mut [Block], each: usize) {
        assert!(
            blocks.len().is_multiple_of(each),
            "every key has as many blocks"
        );
        let keys = blocks.len() / each;
        self.level.rekey::<HASH>(self.next, blocks, each);
        *self = self.skip(keys);
    }
}

pub(crate) fn portable<const HASH: bool>([low, high]: [u64; 2], blocks: &mut [Block], each: usize) {
    for (count, blocks) in (0..).zip(blocks.chunks_exact_mut(each)) {
        let key = u128::from(high) << 64 | u128::from(low.wrapping_add(count));
        let cipher = Permutation::new(&key.to_le_bytes());
        if !HASH {
            cipher.apply(blocks);
            continue;
        }
        for block in blocks {
            let x = u128::from_le_bytes(*block);
            let sigma = x.rotate_left(64) ^ x >> 64 << 64;
            *block = sigma.to_le_bytes();
            cipher.apply(std::slice::from_mut(block));
            *block = (u128::from_le_bytes(*block) ^ sigma).to_le_bytes();
        }
    }
}

#[cfg(target_arch = "aarch64")]
pub(crate) mod arm;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

#[cfg(test)]
mod tests {
    use super::*;

    fn block(text: &str) -> Block {
        hex::decode(text).unwrap().try_into().unwrap()
    }

    /// The example of FIPS 197, appendix C.1, under the fourth key.
    #[test]
    fn the_keys_count_up_and_the_hash_is_the_published_one() {
        let start = block("fd0002030405060708090a0b0c0d0e0f");
        let plain = block("00112233445566778899aabbccddeeff");
        let cipher = block("69c4e0d86a7b0430d8cdb78070b4c55a");
        for level in Level::available() {
            let mut blocks = [plain; 4];
            Rekeyed::new(start, level).permute(&mut blocks, 1);
            assert_eq!(blocks[3], cipher, "{level:?}");

            // σ takes this block to the plaintext.
            let mut blocks = [block("88888888888888880011223344556677")];
            Rekeyed::new(start, level).skip(3).hash(&mut blocks, 1);
            assert_eq!(blocks[0], std::array::from_fn(|at| cipher[at] ^ plain[at]));
        }
    }

    #[test]
    fn every_level_gives_the_same_blocks_however_they_are_cut() {
        let start = block("fbffffffffffffff0123456789abcdef");
        for (keys, each) in (0..40).flat_map(|keys| (1..6).map(move |each| (keys, each))) {
            let blocks = quorate_testkit::bytes(keys, 16 * keys * each);
            let results = Level::available().into_iter().zip(0..).map(|(level, cut)| {
                let mut blocks = blocks.as_chunks().0.to_vec();
                let mut cipher = Rekeyed::new(start, level);
                let (head, tail) = blocks.split_at_mut(keys.min(3 * cut) * each);
                cipher.hash(head, each);
                cipher.hash(tail, each);
                cipher.permute(&mut blocks, each);
                blocks
            });
            let results = Vec::from_iter(results);
            assert!(
                results.iter().all(|result| *result == results[0]),
                "{keys} keys, {each} each"
            );
        }
    }
}
