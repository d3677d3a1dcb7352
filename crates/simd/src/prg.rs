//! A pseudorandom stream: AES-128 in counter mode, under a seed of 256 bits.
//!
//! The seed is the AES key and a secret first counter. If every counter began at zero, one guess at a key could be
//! tried against all the streams that were ever made.

use crate::{Permutation, wipe};

const BUFFER: usize = 1024;

/// An AES key, and then the first counter block.
pub type Seed = [u8; 32];

/// A stream of bytes that depends only on its seed, however it is cut into requests.
pub struct Prg {
    cipher: Permutation,
    /// The two little-endian halves of the next block. Only the first half counts up.
    counter: [u64; 2],
    buffer: [u8; BUFFER],
    used: usize,
}

impl Prg {
    /// The stream of `seed`.
    pub fn new(seed: &Seed) -> Self {
        let words = seed.as_chunks().0;
        Self {
            cipher: Permutation::new(&seed.as_chunks().0[0]),
            counter: [words[2], words[3]].map(u64::from_le_bytes),
            buffer: [0; BUFFER],
            used: BUFFER,
        }
    }

    /// Fills `out` with the next bytes.
    pub fn fill(&mut self, out: &mut [u8]) {
        let (head, rest) = out.split_at_mut(out.len().min(BUFFER - self.used));
        head.copy_from_slice(&self.buffer[self.used..][..head.len()]);
        self.used += head.len();

        let (whole, tail) = rest.split_at_mut(rest.len() / BUFFER * BUFFER);
        whole
            .chunks_mut(8 * BUFFER)
            .for_each(|chunk| generate(&self.cipher, &mut self.counter, chunk));
        if !tail.is_empty() {
            generate(&self.cipher, &mut self.counter, &mut self.buffer);
            tail.copy_from_slice(&self.buffer[..tail.len()]);
            self.used = tail.len();
        }
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        match self.buffer[self.used..].first_chunk() {
            Some(buffered) => (bytes, self.used) = (*buffered, self.used + N),
            None => self.fill(&mut bytes),
        }
        bytes
    }

    /// An exactly uniform number below `bound` (Lemire, *Fast Random Integer Generation in an Interval*).
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        loop {
            let scaled = u64::from(u32::from_le_bytes(self.array())) * u64::from(bound);
            if scaled as u32 >= bound || scaled as u32 >= bound.wrapping_neg() % bound {
                return (scaled >> 32) as u32;
            }
        }
    }
}

impl Drop for Prg {
    fn drop(&mut self) {
        wipe(&mut self.buffer);
        wipe(&mut self.counter);
    }
}

fn generate(cipher: &Permutation, counter: &mut [u64; 2], out: &mut [u8]) {
    let (blocks, _) = out.as_chunks_mut::<16>();
    let [mut low, high] = *counter;
    for block in blocks.iter_mut() {
        *block = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
        low = low.wrapping_add(1);
    }
    counter[0] = low;
    cipher.apply(blocks);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_aes_in_counter_mode_however_it_is_cut() {
        let mut whole = vec![0; 30_000];
        Prg::new(&[0; 32]).fill(&mut whole);
        assert_eq!(
            hex::encode(&whole[..16]),
            "66e94bd4ef8a2c3b884cfa59ca342b2e"
        );

        let mut prg = Prg::new(&[0; 32]);
        let mut pieces = Vec::new();
        for len in [0, 1, 1019, 3, 1024, 2049, 20_000, 7] {
            let mut piece = vec![0; len];
            prg.fill(&mut piece);
            pieces.extend(piece.into_iter().chain(prg.array::<5>()));
        }
        assert_eq!(pieces, whole[..pieces.len()]);
    }

    /// The first block is the example of FIPS 197, appendix C.1.
    #[test]
    fn the_second_half_of_the_seed_is_the_first_counter() {
        let mut seed = [0; 32];
        hex::decode_to_slice(
            "000102030405060708090a0b0c0d0e0f00112233445566778899aabbccddeeff",
            &mut seed,
        )
        .unwrap();
        assert_eq!(
            hex::encode(Prg::new(&seed).array::<16>()),
            "69c4e0d86a7b0430d8cdb78070b4c55a"
        );

        seed[16..24].fill(0xff);
        let wrapping = Prg::new(&seed).array::<32>();
        seed[16..24].fill(0);
        assert_eq!(wrapping[16..], Prg::new(&seed).array::<16>());
    }

    #[test]
    fn bounded_numbers_are_not_biased() {
        // Without rejection, multiples of 3 would make up half of the numbers below 3 · 2^30.
        let mut prg = Prg::new(&[1; 32]);
        let multiples = (0..30_000)
            .filter(|_| prg.below(3 << 30).is_multiple_of(3))
            .count();
        assert!((9_700..10_300).contains(&multiples), "{multiples}");
    }
}
