//! Half-gates with free XOR (Zahur, Rosulek and Evans, *Two Halves Make a Whole*): two blocks for an AND.
//!
//! A garbler has each wire's label for 0, and that for 1 differs from it by the secret offset, whose lowest bit is set.
//! Each half of each gate is hashed under an AES key of its own, counted from a random start. With one key for both
//! halves the offset would show, and under one key for many gates a guess at it would be tried against all of them.

use itertools::izip;
use quorate_algebra::Ring;
use quorate_simd::{Block, LocalGate, Rekeyed, times_bit};

use super::chain::Gates;
use crate::sharing::Part;

/// The garbler's half, and the evaluator's.
pub(super) type Table = [Block; 2];

/// The bit that selects a row. It is the wire's value plus that bit of its label for 0.
#[inline(always)]
pub(super) fn colour(label: Block) -> u8 {
    label[0] & 1
}

/// The operands of a layer, and so many hashes of each.
struct Layer<const EACH: usize> {
    keys: Rekeyed,
    operands: Part<Block>,
    hashes: Part<Block>,
}

impl<const EACH: usize> Layer<EACH> {
    fn new(keys: Rekeyed) -> Self {
        Self {
            keys,
            operands: Part::zeros(0),
            hashes: Part::zeros(0),
        }
    }

    /// For each of `ands`: its two operands, and the hashes of the `variants` of each.
    #[inline(always)]
    fn hash(
        &mut self,
        slots: &[Block],
        ands: &[LocalGate],
        variants: impl Fn(Block) -> [Block; EACH],
    ) -> (&[[Block; 2]], &[[[Block; EACH]; 2]]) {
        let len = 2 * ands.len();
        if self.operands.len() < len {
            self.operands = Part::zeros(2 * len);
            self.hashes = Part::zeros(2 * len * EACH);
        }
        let operands = self.operands[..len].as_chunks_mut::<2>().0;
        let hashes = self.hashes[..len * EACH].as_chunks_mut::<EACH>().0;
        for (gate, operands) in ands.iter().zip(&mut *operands) {
            let [a, b] = gate.operands;
            *operands = [slots[a as usize], slots[b as usize]];
        }
        // In the same loop, a wide load would wait for the two narrow stores before it.
        for (inputs, &operand) in hashes.iter_mut().zip(operands.as_flattened()) {
            *inputs = variants(operand);
        }
        self.keys.hash(hashes.as_flattened_mut(), EACH);
        (operands, hashes.as_chunks::<2>().0)
    }
}

/// Turns labels for 0 into more of them, and writes the tables.
pub(super) struct Garbler<'a> {
    layer: Layer<2>,
    offset: &'a Block,
    tables: &'a mut [Table],
}

impl<'a> Garbler<'a> {
    pub fn new(keys: Rekeyed, offset: &'a Block, tables: &'a mut [Table]) -> Self {
        Self {
            layer: Layer::new(keys),
            offset,
            tables,
        }
    }
}

impl Gates for Garbler<'_> {
    fn one(&self) -> Block {
        *self.offset
    }

    #[inline(always)]
    fn ands(&mut self, slots: &mut [Block], ands: &[LocalGate]) {
        let offset = *self.offset;
        let tables = self
            .tables
            .split_off_mut(..ands.len())
            .expect("every AND has a table");
        let (operands, hashes) = self
            .layer
            .hash(slots, ands, |zero| [zero, zero.plus(offset)]);
        for (gate, table, &[a, b], &[[a0, a1], [b0, b1]]) in izip!(ands, tables, operands, hashes) {
            let garblers = a0.plus(a1).plus(times_bit(offset, colour(b)));
            let evaluators = b0.plus(b1);
            *table = [garblers, evaluators.plus(a)];
            slots[gate.result as usize] = (a0.plus(times_bit(garblers, colour(a))))
                .plus(b0.plus(times_bit(evaluators, colour(b))));
        }
    }
}

/// Turns the labels of the wires' values into more of them, by the tables.
pub(super) struct Evaluator<'a> {
    layer: Layer<1>,
    tables: &'a [Table],
}

impl<'a> Evaluator<'a> {
    pub fn new(keys: Rekeyed, tables: &'a [Table]) -> Self {
        Self {
            layer: Layer::new(keys),
            tables,
        }
    }
}

impl Gates for Evaluator<'_> {
    fn one(&self) -> Block {
        Block::default()
    }

    #[inline(always)]
    fn ands(&mut self, slots: &mut [Block], ands: &[LocalGate]) {
        let tables = self
            .tables
            .split_off(..ands.len())
            .expect("every AND has a table");
        let (operands, hashes) = self.layer.hash(slots, ands, |label| [label]);
        for (gate, &[garblers, evaluators], &[a, b], &[[of_a], [of_b]]) in
            izip!(ands, tables, operands, hashes)
        {
            slots[gate.result as usize] = (of_a.plus(times_bit(garblers, colour(a))))
                .plus(of_b.plus(times_bit(evaluators.plus(a), colour(b))));
        }
    }
}
