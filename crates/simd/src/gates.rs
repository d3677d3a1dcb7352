//! Bit-sliced gates: each wire is a slot of bytes, and a gate works on all the bits of a slot at once.

use std::hint::select_unpredictable;
use std::ops::{Deref, DerefMut};

use crate::{Block, Level, wipe};

/// A gate between three slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalGate {
    /// The slots read.
    pub operands: [u32; 2],
    /// The slot written, which may be one of those read.
    pub result: u32,
    /// Whether the gate is an AND, not an XOR.
    pub and: bool,
}

/// Slots of equal size, wiped on drop.
pub struct Slots {
    bytes: Vec<u8>,
    stride: usize,
}

impl Slots {
    /// `count` slots of at least `width` zero bytes.
    pub fn new(count: usize, width: usize) -> Self {
        let stride = [2, 8, 32]
            .into_iter()
            .find(|&fit| width <= fit)
            .unwrap_or(width.next_multiple_of(64));
        Self {
            bytes: vec![0; count * stride],
            stride,
        }
    }

    /// The bytes of a slot.
    #[inline(always)]
    pub fn get(&self, slot: u32) -> &[u8] {
        &self.bytes[slot as usize * self.stride..][..self.stride]
    }

    /// The bytes of a slot, to write.
    #[inline(always)]
    pub fn get_mut(&mut self, slot: u32) -> &mut [u8] {
        &mut self.bytes[slot as usize * self.stride..][..self.stride]
    }

    /// The bytes of a slot, as blocks.
    #[inline(always)]
    pub fn blocks(&self, slot: u32) -> &[Block] {
        self.get(slot).as_chunks().0
    }

    /// The same, to write.
    #[inline(always)]
    pub fn blocks_mut(&mut self, slot: u32) -> &mut [Block] {
        self.get_mut(slot).as_chunks_mut().0
    }

    /// Evaluates `gates` in order.
    pub fn apply(&mut self, gates: &[LocalGate], level: Level) {
        let bytes = &mut self.bytes[..];
        let stride = self.stride;
        level.run(
            #[inline(always)]
            || match stride {
                2 => apply_to_pairs(bytes, gates),
                8 => apply::<8>(bytes, 1, gates),
                32 => apply::<32>(bytes, 1, gates),
                _ => apply::<64>(bytes, stride / 64, gates),
            },
        );
    }
}

/// For a few requests, byte `k` of a slot belongs to part `k` and only its `bits` low bits count. These
/// pack one gate's bits after another's, for up to eight parts at a time.
impl Slots {
    /// Packs one `operand` of each of `gates` into `parts`.
    pub fn pack_narrow(
        &self,
        gates: &[LocalGate],
        operand: usize,
        bits: usize,
        parts: &mut [impl DerefMut<Target = [u8]>],
    ) {
        match self.stride {
            2 => pack::<2>(&self.bytes, 1, gates, operand, bits, parts),
            stride => pack::<8>(&self.bytes, stride / 8, gates, operand, bits, parts),
        }
    }

    /// Unpacks `parts` into the results of `gates`. The bits that do not count are left arbitrary.
    pub fn unpack_narrow(
        &mut self,
        gates: &[LocalGate],
        bits: usize,
        parts: &[impl Deref<Target = [u8]>],
    ) {
        match self.stride {
            2 => unpack::<2>(&mut self.bytes, 1, gates, bits, parts),
            stride => unpack::<8>(&mut self.bytes, stride / 8, gates, bits, parts),
        }
    }
}

#[inline(always)]
fn pack<const N: usize>(
    bytes: &[u8],
    blocks: usize,
    gates: &[LocalGate],
    operand: usize,
    bits: usize,
    parts: &mut [impl DerefMut<Target = [u8]>],
) {
    let (memory, _) = bytes.as_chunks::<N>();
    let mask = u64::from_le_bytes([(1 << bits) - 1; 8]);
    for (block, parts) in parts.chunks_mut(N).enumerate() {
        for (place, gates) in gates.chunks(8 / bits).enumerate() {
            let packed = gates.iter().rev().fold(0, |packed, gate| {
                let mut word = [0; 8];
                word[..N]
                    .copy_from_slice(&memory[gate.operands[operand] as usize * blocks + block]);
                packed << bits | u64::from_le_bytes(word) & mask
            });
            parts
                .iter_mut()
                .zip(packed.to_le_bytes())
                .for_each(|(part, byte)| part[place] = byte);
        }
    }
}

#[inline(always)]
fn unpack<const N: usize>(
    bytes: &mut [u8],
    blocks: usize,
    gates: &[LocalGate],
    bits: usize,
    parts: &[impl Deref<Target = [u8]>],
) {
    let (memory, _) = bytes.as_chunks_mut::<N>();
    for (block, parts) in parts.chunks(N).enumerate() {
        for (place, gates) in gates.chunks(8 / bits).enumerate() {
            let mut packed = parts
                .iter()
                .rev()
                .fold(0, |packed, part| packed << 8 | u64::from(part[place]));
            for gate in gates {
                memory[gate.result as usize * blocks + block]
                    .copy_from_slice(&packed.to_le_bytes()[..N]);
                packed >>= bits;
            }
        }
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        wipe(&mut self.bytes);
    }
}

/// Evaluates gates on slots of two bytes, which is one request among three parties.
#[inline(always)]
fn apply_to_pairs(bytes: &mut [u8], gates: &[LocalGate]) {
    let (memory, _) = bytes.as_chunks_mut();
    for gate in gates {
        let [x, y] = gate
            .operands
            .map(|slot| u16::from_ne_bytes(memory[slot as usize]));
        memory[gate.result as usize] = select_unpredictable(gate.and, x & y, x ^ y).to_ne_bytes();
    }
}

/// Evaluates gates on slots of `blocks` blocks of `N` bytes.
#[inline(always)]
fn apply<const N: usize>(bytes: &mut [u8], blocks: usize, gates: &[LocalGate]) {
    let (memory, _) = bytes.as_chunks_mut::<N>();
    for gate in gates {
        let [a, b, result] =
            [gate.operands[0], gate.operands[1], gate.result].map(|slot| slot as usize * blocks);
        let and = select_unpredictable(gate.and, u8::MAX, 0);
        for block in 0..blocks {
            let mut x = memory[a + block];
            let y = memory[b + block];
            // x & y is (x ^ y) ^ (x | y), so one formula serves both gates.
            (0..N).for_each(|i| x[i] = x[i] ^ y[i] ^ ((x[i] | y[i]) & and));
            memory[result + block] = x;
        }
    }
}

#[cfg(test)]
mod tests {
    use quorate_testkit::bytes;

    use super::*;

    #[test]
    fn every_level_computes_the_same_gates_at_every_width() {
        let gates = [
            LocalGate {
                operands: [0, 1],
                result: 2,
                and: true,
            },
            LocalGate {
                operands: [2, 0],
                result: 0,
                and: false,
            },
        ];
        for (level, width) in Level::available()
            .into_iter()
            .flat_map(|l| (1..140).map(move |w| (l, w)))
        {
            let [a, b] = ["a", "b"].map(|seed| bytes(seed, width));
            let mut slots = Slots::new(3, width);
            slots.get_mut(0)[..width].copy_from_slice(&a);
            slots.get_mut(1)[..width].copy_from_slice(&b);
            slots.apply(&gates, level);
            let expected: Vec<u8> = a.iter().zip(&b).map(|(a, b)| a & !b).collect();
            assert_eq!(
                slots.get(0)[..width],
                expected,
                "{level:?} at width {width}"
            );
        }
    }
}
