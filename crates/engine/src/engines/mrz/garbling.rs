//! The garbling of a chain for one request. It follows from a seed alone, so both garblers make the same.

use std::iter::zip;
use std::ops::Range;

use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{Block, Level, Prg, Rekeyed, Seed, times_bit};

use super::chain::Chain;
use super::half_gates::{Evaluator, Garbler, colour};
use super::roles::Holders;
use crate::sharing::{Part, sample};

/// Where each part lies in the bytes that the evaluator is given before the request.
pub(super) struct Layout {
    /// The first AES key.
    start: Range<usize>,
    pub tables: Range<usize>,
    /// For each input whose bit the evaluator holds too, the hashes of its labels for 0 and for 1.
    pub commitments: Range<usize>,
    /// The colour of each output's label for 0.
    pub decoding: Range<usize>,
}

impl Layout {
    pub fn of(chain: &Chain) -> Self {
        let mut end = 0;
        let mut next = |len: usize| {
            end += len;
            end - len..end
        };
        Self {
            start: next(16),
            tables: next(32 * chain.ands()),
            commitments: next(2 * blake3::OUT_LEN * chain.inputs(Holders::Garblers).start),
            decoding: next(chain.outputs().div_ceil(8)),
        }
    }

    pub fn len(&self) -> usize {
        self.decoding.end
    }
}

/// What a garbler keeps: the offset, and the labels for 0 of the inputs and outputs.
pub(super) struct Labels {
    offset: Part<Block>,
    inputs: Part<Block>,
    outputs: Part<Block>,
}

/// The garblers' labels, and the evaluator's bytes.
pub(super) fn garble(chain: &Chain, seed: &Seed) -> (Labels, Vec<u8>) {
    let mut stream = Prg::new(seed);
    let start: Block = stream.array();
    let mut offset = sample::<Block>(&mut stream, 1);
    offset[0][0] |= 1;
    let inputs = sample::<Block>(&mut stream, chain.inputs(Holders::Garblers).end);

    let layout = Layout::of(chain);
    let mut garbled = vec![0; layout.len()];
    garbled[layout.start].copy_from_slice(&start);
    let tables = garbled[layout.tables].as_chunks_mut().0.as_chunks_mut().0;
    let level = Level::chosen();
    let mut garbler = Garbler::new(Rekeyed::new(start, level), &offset[0], tables);
    let outputs = level.run(
        #[inline(always)]
        || chain.trace(&inputs, &mut garbler),
    );

    let commitments = garbled[layout.commitments]
        .as_chunks_mut()
        .0
        .as_chunks_mut()
        .0;
    for (input, (hashes, &zero)) in zip(commitments, &*inputs).enumerate() {
        *hashes = [zero, zero.plus(offset[0])].map(|label| commitment(start, input, label));
    }
    garbled[layout.decoding].copy_from_slice(&bits::pack(outputs.iter().copied().map(colour)));
    let labels = Labels {
        offset,
        inputs,
        outputs,
    };
    (labels, garbled)
}

/// Each input of each garbling has a key of its own, so a guess at a label can be tried against one hash only.
fn commitment(start: Block, input: usize, label: Block) -> [u8; blake3::OUT_LEN] {
    let mut key = [0; blake3::KEY_LEN];
    key[..16].copy_from_slice(&start);
    key[16..24].copy_from_slice(&(input as u64).to_le_bytes());
    blake3::keyed_hash(&key, &label).into()
}

impl Labels {
    /// The labels of these `inputs` for these `bits`.
    pub fn of_inputs(&self, inputs: Range<usize>, bits: &[u8]) -> Part<Block> {
        self.select(&self.inputs[inputs], bits.iter().copied())
    }

    /// Those of the outputs for these packed bits.
    pub fn of_outputs(&self, packed: &[u8]) -> Part<Block> {
        self.select(
            &self.outputs,
            (0..self.outputs.len()).map(|output| bits::get(packed, output)),
        )
    }

    fn select(&self, zeros: &[Block], bits: impl Iterator<Item = u8>) -> Part<Block> {
        zip(zeros, bits)
            .map(|(zero, bit)| zero.plus(times_bit(self.offset[0], bit)))
            .collect()
    }
}

/// Whether the first `labels` are those that the `garbled` hashes give for these `bits`. It takes a time that does not
/// depend on them.
pub(super) fn are_committed(chain: &Chain, garbled: &[u8], labels: &[Block], bits: &[u8]) -> bool {
    let layout = Layout::of(chain);
    let start = garbled[layout.start].as_chunks().0[0];
    let commitments = garbled[layout.commitments]
        .as_chunks::<{ 2 * blake3::OUT_LEN }>()
        .0;
    let mut differences = 0;
    for (input, (hashes, &label, bit)) in itertools::izip!(commitments, labels, bits).enumerate() {
        let (zero, one) = hashes.split_at(blake3::OUT_LEN);
        for (zero, one, found) in itertools::izip!(zero, one, commitment(start, input, label)) {
            differences |= zero ^ (zero ^ one) & bit.wrapping_neg() ^ found;
        }
    }
    differences == 0
}

/// From the input `labels` to the labels of the outputs, and their packed bits.
pub(super) fn evaluate(chain: &Chain, garbled: &[u8], labels: &[Block]) -> (Part<Block>, Vec<u8>) {
    let layout = Layout::of(chain);
    let start = garbled[layout.start].as_chunks().0[0];
    let tables = garbled[layout.tables].as_chunks().0.as_chunks().0;
    let level = Level::chosen();
    let mut evaluator = Evaluator::new(Rekeyed::new(start, level), tables);
    let outputs = level.run(
        #[inline(always)]
        || chain.trace(labels, &mut evaluator),
    );
    let decoding = &garbled[layout.decoding];
    let bit = |(output, &label)| colour(label) ^ bits::get(decoding, output);
    let packed = bits::pack(outputs.iter().enumerate().map(bit));
    (outputs, packed)
}
