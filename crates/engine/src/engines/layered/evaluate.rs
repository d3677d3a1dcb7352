//! Evaluates a schedule, bit-sliced: a slot holds one wire's bit for every request of the chunk, once
//! for each part. A layer of ANDs is packed into one vector and takes one round.

use itertools::iproduct;
use quorate_simd::{Level, LocalGate, Slots, transpose_squares, wipe};

use crate::error::Result;
use crate::plan::{Schedule, lane_bits};
use crate::sharing::{BitRows, Bits, Part, Shared, Verified};

struct Wires {
    slots: Slots,
    parts: usize,
    /// The bits of a wire in a message, and the bytes of a part in a slot.
    bits: usize,
    bytes: usize,
}

/// The outputs of `schedule` on `args`, for each of `lanes` requests. With the token, each AND spends a triple.
pub(super) async fn evaluate(
    bits: Bits<'_>,
    schedule: &Schedule,
    args: &[BitRows<'_>],
    lanes: usize,
    verified: Option<Verified>,
) -> Result<Shared<u8>> {
    let parts = bits.parts();
    let bytes = lanes.div_ceil(8);
    let mut wires = Wires {
        slots: Slots::new(schedule.slots, parts * bytes),
        parts,
        bits: lane_bits(lanes),
        bytes,
    };
    wires.slots.get_mut(Schedule::ONE).fill(u8::MAX);
    for (part, one) in bits.constant(&[u8::MAX]).parts.iter().enumerate() {
        wires.slots.get_mut(Schedule::SHARED_ONE)[part * bytes..][..bytes].fill(one[0]);
    }
    wires.load(schedule, args, lanes);

    let level = Level::chosen();
    for (layer, locals) in schedule.layers() {
        if !layer.is_empty() {
            let [x, y] = [0, 1].map(|operand| wires.pack(layer, operand));
            let binary = bits.replicated();
            let z = match &verified {
                Some(verified) => binary.with_triple(&x, &y, verified).await?,
                None => binary.optimistic(x, y).await?,
            };
            wires.unpack(layer, &z);
        }
        wires.slots.apply(locals, level);
    }
    Ok(wires.store(&schedule.outputs, lanes))
}

impl Wires {
    /// Requests come and go 64 at a time, as the words of transposed squares.
    fn load(&mut self, schedule: &Schedule, args: &[BitRows], lanes: usize) {
        let mut lens = vec![0; args.len()];
        for &(_, arg, index) in &schedule.inputs {
            lens[arg] = lens[arg].max(index + 1);
        }
        let mut wires: Vec<Part<u64>> = lens
            .iter()
            .map(|len| Part::zeros(len.next_multiple_of(64)))
            .collect();
        for (part, first) in iproduct!(0..self.parts, (0..lanes).step_by(64)) {
            for (wires, arg) in wires.iter_mut().zip(args) {
                for (word, square) in wires
                    .as_chunks_mut::<1>()
                    .0
                    .as_chunks_mut::<64>()
                    .0
                    .iter_mut()
                    .enumerate()
                {
                    *square = [[0]; 64];
                    for (row, lane) in square.iter_mut().zip(first..lanes) {
                        *row = [read_word(&arg.row(part, lane)[8 * word..])];
                    }
                    transpose_squares(square);
                }
            }
            for &(slot, arg, index) in &schedule.inputs {
                write_word(
                    &mut self.slots.get_mut(slot)[part * self.bytes..][first / 8..self.bytes],
                    wires[arg][index],
                );
            }
        }
    }

    /// The wires in `slots`, one request after another. The spare lanes of a slot stay behind.
    fn store(&self, slots: &[u32], lanes: usize) -> Shared<u8> {
        let len = slots.len().div_ceil(8);
        let mut square = [[0]; 64];
        let mut values = Shared::zeros(self.parts, lanes * len);
        for (part, values) in values.parts.iter_mut().enumerate() {
            for ((word, slots), first) in
                iproduct!(slots.chunks(64).enumerate(), (0..lanes).step_by(64))
            {
                square = [[0]; 64];
                for (row, &slot) in square.iter_mut().zip(slots) {
                    *row = [read_word(
                        &self.slots.get(slot)[part * self.bytes..][first / 8..self.bytes],
                    )];
                }
                transpose_squares(&mut square);
                for (row, [wires]) in values[first * len..].chunks_mut(len).zip(square) {
                    write_word(&mut row[8 * word..], wires);
                }
            }
        }
        wipe(square.as_flattened_mut());
        values
    }

    fn pack(&self, gates: &[LocalGate], operand: usize) -> Shared<u8> {
        let mut packed = Shared::zeros(self.parts, (gates.len() * self.bits).div_ceil(8));
        if self.bits < 8 {
            self.slots
                .pack_narrow(gates, operand, self.bits, &mut packed.parts);
            return packed;
        }
        for (part, packed) in packed.parts.iter_mut().enumerate() {
            with_len(
                self.bytes,
                #[inline(always)]
                |len| {
                    for (bytes, gate) in packed.chunks_exact_mut(len).zip(gates) {
                        bytes.copy_from_slice(
                            &self.slots.get(gate.operands[operand])[part * len..][..len],
                        );
                    }
                },
            );
        }
        packed
    }

    fn unpack(&mut self, gates: &[LocalGate], results: &Shared<u8>) {
        if self.bits < 8 {
            return self.slots.unpack_narrow(gates, self.bits, &results.parts);
        }
        for (part, packed) in results.parts.iter().enumerate() {
            with_len(
                self.bytes,
                #[inline(always)]
                |len| {
                    for (bytes, gate) in packed.chunks_exact(len).zip(gates) {
                        self.slots.get_mut(gate.result)[part * len..][..len].copy_from_slice(bytes);
                    }
                },
            );
        }
    }
}

/// Calls `copy` with `len`, as a constant where a call of `memcpy` would cost more than the copy.
#[inline(always)]
fn with_len(len: usize, mut copy: impl FnMut(usize)) {
    match len {
        1 => copy(1),
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        _ => copy(len),
    }
}

/// The word at the start of `bytes`, which may be shorter than one.
#[inline(always)]
fn read_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn write_word(bytes: &mut [u8], word: u64) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = word.to_le_bytes(),
        None => bytes
            .iter_mut()
            .zip(word.to_le_bytes())
            .for_each(|(byte, value)| *byte = value),
    }
}
