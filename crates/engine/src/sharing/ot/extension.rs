//! OT extension (Roy, *SoftSpokenOT: Quieter OT Extension from Small-Field Silent VOLE in the Minicrypt
//! Model*), with the repetition code over GF(16): 32 bits of traffic for each OT.
//!
//! Each tree's seeds are stretched into streams. The holder's sum of those whose number has a given bit set
//! is one row of its MACs. The verifier numbers them from its own path, so its sum differs by that bit of
//! its offset times the sum of all the streams, and the holder corrects that sum to the bits it chose.
//!
//! A holder could correct each tree to other bits. So the rows are folded by a polynomial hash, chosen after
//! the corrections, and compared. To pass, a cheater must guess the bits of the offset that it has touched.

use std::iter::zip;

use itertools::{Itertools, izip};
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Level, Prg, STRIP, Seed, transpose, vectorized};
use zeroize::Zeroizing;

use super::base::Chosen;
use super::tree::{self, DEPTH, LEAVES};
use crate::error::Result;
use crate::sharing::{Challenge, POLYVAL_BITS, Part};
use crate::workers::Workers;

pub(crate) const TREES: usize = 128 / DEPTH;
/// So many bytes of each of a tree's streams stay in the cache.
const PIECE: usize = 2048;
/// About the nanoseconds of one tree for each byte of choices.
const BYTE: usize = 2;

pub(crate) struct Holder {
    streams: Vec<Prg>,
}

pub(crate) struct Verifier {
    offset: Zeroizing<Block>,
    streams: Vec<Prg>,
}

/// 128 rows of bits, whose columns are MACs or keys.
pub(crate) struct Rows(Part<u8>);

pub(crate) struct Keys {
    offset: Zeroizing<Block>,
    rows: Rows,
}

/// The bytes in a row that holds vectors of so many bytes, and random bits at its end to hide them in the check.
pub(crate) fn row_bytes(lens: impl IntoIterator<Item = usize>, sec: usize) -> usize {
    let hiding = 16 * sec.div_ceil(POLYVAL_BITS);
    lens.into_iter()
        .chain([hiding])
        .map(|len| len.next_multiple_of(STRIP))
        .sum()
}

impl Holder {
    /// The length of its first message.
    pub const BYTES: usize = TREES * tree::BYTES;

    /// From both `strings` of each base OT, with the message for the verifier.
    pub fn new(strings: &[Seed]) -> (Self, Vec<u8>) {
        let mut streams = Vec::with_capacity(TREES * LEAVES);
        let mut message = Vec::new();
        for strings in strings.chunks(2 * DEPTH) {
            streams.extend(tree::grow(strings, &mut message).iter().map(Prg::new));
        }
        (Self { streams }, message)
    }

    /// The MACs of the packed `choices`, and each tree's correction.
    pub fn extend(&mut self, workers: &Workers, choices: &[u8]) -> (Rows, Part<u8>) {
        let len = choices.len();
        let mut rows = Part::zeros(128 * len);
        let mut corrections = Part::zeros(TREES * len);
        let trees = izip!(
            self.streams.chunks_mut(LEAVES),
            rows.chunks_mut(DEPTH * len),
            corrections.chunks_mut(len)
        );
        workers.update(
            &mut trees.collect_vec(),
            BYTE * len,
            |_, (streams, rows, sum)| {
                stretch(streams, rows, sum);
                zip(&mut **sum, choices).for_each(|(sum, choices)| *sum ^= choices);
            },
        );
        (Rows(rows), corrections)
    }
}

impl Verifier {
    /// From the base OTs and the holder's first message.
    pub fn new(chosen: &Chosen, message: &[u8]) -> Result<Self> {
        let mut streams = Vec::with_capacity(TREES * LEAVES);
        for (index, (strings, message)) in chosen
            .strings
            .chunks(DEPTH)
            .zip(message.chunks(tree::BYTES))
            .enumerate()
        {
            let path = chosen.choices[index * DEPTH / 8] >> (index * DEPTH % 8);
            streams.extend(tree::regrow(path, strings, message)?.iter().map(Prg::new));
        }
        Ok(Self {
            offset: chosen.choices.clone(),
            streams,
        })
    }

    /// The keys, from all the trees' `corrections`. They are not to be used before they are verified.
    pub fn extend(&mut self, workers: &Workers, corrections: &[u8]) -> Keys {
        let len = corrections.len() / TREES;
        let mut rows = Part::zeros(128 * len);
        let trees = zip(
            self.streams.chunks_mut(LEAVES),
            rows.chunks_mut(DEPTH * len),
        );
        workers.update(
            &mut trees.collect_vec(),
            BYTE * len,
            |index, (streams, rows)| {
                stretch(streams, rows, &mut Part::zeros(len));
                for (level, row) in rows.chunks_mut(len).enumerate() {
                    let bit = std::hint::black_box(
                        bits::get(&*self.offset, index * DEPTH + level).wrapping_neg(),
                    );
                    let pairs = row.iter_mut().zip(&corrections[index * len..]);
                    vectorized(
                        #[inline(always)]
                        || pairs.for_each(|(byte, correction)| *byte ^= correction & bit),
                    );
                }
            },
        );
        Keys {
            offset: self.offset.clone(),
            rows: Rows(rows),
        }
    }
}

/// Sets each of `rows` to the sum of the `streams` whose number has that bit, and `sum` to the sum of all.
fn stretch(streams: &mut [Prg], rows: &mut [u8], sum: &mut [u8]) {
    let len = sum.len();
    let mut scratch = Part::<u8>::zeros(LEAVES * PIECE.min(len));
    for (start, sum) in (0..len).step_by(PIECE).zip(sum.chunks_mut(PIECE)) {
        let piece = sum.len();
        let mut leaves = &mut scratch[..LEAVES * piece];
        streams
            .iter_mut()
            .zip(leaves.chunks_mut(piece))
            .for_each(|(stream, leaf)| stream.fill(leaf));
        for row in rows.chunks_mut(len).rev() {
            let (lower, upper) = leaves.split_at_mut(leaves.len() / 2);
            vectorized(
                #[inline(always)]
                || {
                    for (lower, upper) in lower.chunks_mut(piece).zip(upper.chunks(piece)) {
                        for (row, lower, upper) in izip!(&mut row[start..], lower, upper) {
                            (*row, *lower) = (*row ^ upper, *lower ^ upper);
                        }
                    }
                },
            );
            leaves = lower;
        }
        sum.copy_from_slice(leaves);
    }
}

impl Rows {
    /// From 128 `rows` of one length.
    pub fn of(rows: &[Part<u8>]) -> Self {
        let len = rows[0].len().next_multiple_of(STRIP);
        let mut all = Part::zeros(128 * len);
        zip(all.chunks_mut(len), rows)
            .for_each(|(padded, row)| padded[..row.len()].copy_from_slice(row));
        Self(all)
    }

    /// The row of the offset's lowest bit.
    pub fn first_mut(&mut self) -> &mut [u8] {
        let len = self.0.len() / 128;
        &mut self.0[..len]
    }

    pub fn each(&self) -> impl Iterator<Item = &[u8]> {
        self.0.chunks(self.0.len() / 128)
    }

    /// So many columns, from byte `start` of the rows.
    pub fn columns(&self, start: usize, count: usize) -> Part<Block> {
        let mut columns = Part::zeros(count);
        transpose(&self.0, start, &mut columns, Level::chosen());
        columns
    }

    /// A hash of the folded rows, each after `adjust` has had it.
    fn digest(
        &self,
        challenge: &Challenge,
        adjust: impl Fn(usize, &mut Part<Block>),
    ) -> blake3::Hash {
        let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key(
            "quorate OT extension check 1",
        ));
        for (index, row) in self.each().enumerate() {
            let mut folded = challenge.fold([row]);
            adjust(index, &mut folded);
            hasher.update(folded.as_flattened());
        }
        hasher.finalize()
    }
    /// What the holder of these MACs sends beside its folded choices.
    pub fn prove(&self, challenge: &Challenge) -> blake3::Hash {
        self.digest(challenge, |_, _| ())
    }
}

impl Keys {
    /// Whether the holder's `folded` choices and its `proof` fit these keys.
    pub fn verify(&self, challenge: &Challenge, folded: &[Block], proof: &[u8]) -> bool {
        let adjust = |row, keys: &mut Part<Block>| {
            let bit = std::hint::black_box([bits::get(&*self.offset, row).wrapping_neg(); 16]);
            keys.update(folded, |key, choices| key.plus(choices.times(bit)));
        };
        self.rows.digest(challenge, adjust) == *proof
    }

    pub fn into_rows(self) -> Rows {
        self.rows
    }
}
