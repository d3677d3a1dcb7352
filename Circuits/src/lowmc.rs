//! LowMC, of Albrecht, Rechberger, Schneider, Tiessen and Zohner, *Ciphers for MPC and FHE*, with the matrices
//! and constants of its Grain generator. Wire `i` is bit `i` of the designers' state or key.

use std::sync::{Arc, LazyLock};

use itertools::{Itertools, izip};
use num_bigint::BigUint;

use crate::{Builder, Function, Wire, arithmetic, bits};

/// An instance.
pub struct LowMc {
    block_bits: usize,
    key_bits: usize,
    sboxes: usize,
    layers: Vec<Matrix>,
    constants: Vec<BigUint>,
    key_matrices: Vec<Matrix>,
}

type Matrix = Vec<BigUint>;

/// How a matrix becomes XOR gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One for each of its ones.
    Plain = 1,
    /// The four Russians' method, on six columns at a time.
    FourRussians = 6,
}

impl LowMc {
    /// The instance that Grassi, Rechberger, Rotaru, Scholl and Smart measure: blocks of 256 bits, keys of 128,
    /// 49 S-boxes and 13 rounds.
    pub fn measured() -> &'static Arc<Self> {
        static INSTANCE: LazyLock<Arc<LowMc>> = LazyLock::new(|| LowMc::new(256, 128, 49, 13));
        &INSTANCE
    }

    /// Any instance.
    pub fn new(block_bits: usize, key_bits: usize, sboxes: usize, rounds: usize) -> Arc<Self> {
        let mut grain = Grain::new();
        let layers = (0..rounds)
            .map(|_| grain.matrix(block_bits, block_bits))
            .collect();
        let constants = (0..rounds).map(|_| grain.row(block_bits)).collect();
        let key_matrices = (0..=rounds)
            .map(|_| grain.matrix(block_bits, key_bits))
            .collect();
        Arc::new(Self {
            block_bits,
            key_bits,
            sboxes,
            layers,
            constants,
            key_matrices,
        })
    }

    /// From a key to its round keys.
    pub fn key_schedule(self: &Arc<Self>, method: Method) -> Arc<Function> {
        let this = self.clone();
        Function::new(
            &self.name("keys", method),
            &[self.key_bits],
            self.schedule_bits(),
            move |builder, inputs, _| this.expand(builder, &inputs[0], method),
        )
    }

    /// From the round keys and a block to its encryption.
    pub fn rounds(self: &Arc<Self>, method: Method) -> Arc<Function> {
        let this = self.clone();
        let widths = [self.schedule_bits(), self.block_bits];
        Function::new(
            &self.name("rounds", method),
            &widths,
            self.block_bits,
            move |builder, inputs, _| this.encrypt(builder, &inputs[0], &inputs[1], method),
        )
    }

    /// The round with this `index`, from 0: from its round key and the state to the next state.
    pub fn round(self: &Arc<Self>, index: usize, method: Method) -> Arc<Function> {
        let this = self.clone();
        Function::new(
            &self.name(&format!("round {index}"), method),
            &[self.block_bits; 2],
            self.block_bits,
            move |builder, inputs, _| {
                this.step(builder, index, &inputs[0], inputs[1].clone(), method)
            },
        )
    }

    /// From a key and a block to its encryption.
    pub fn cipher(self: &Arc<Self>, method: Method) -> Arc<Function> {
        let this = self.clone();
        let widths = [self.key_bits, self.block_bits];
        Function::new(
            &self.name("cipher", method),
            &widths,
            self.block_bits,
            move |builder, inputs, _| {
                let keys = this.expand(builder, &inputs[0], method);
                this.encrypt(builder, &keys, &inputs[1], method)
            },
        )
    }

    /// The encryption of each block under `key`, all packed, with no circuit. It does not take constant time.
    pub fn in_clear(&self, key: &[u8]) -> impl Fn(&[u8]) -> Vec<u8> + use<'_> {
        const SBOX: [u8; 8] = [0, 1, 3, 6, 7, 4, 5, 2];
        let multiply = |matrix: &Matrix, vector: &BigUint| {
            BigUint::from_bytes_le(&bits::pack(matrix.iter().map(|row| {
                let terms = row.iter_u64_digits().zip(vector.iter_u64_digits());
                terms.fold(0, |sum, (a, b)| sum ^ a & b).count_ones() as u8 & 1
            })))
        };
        let key = BigUint::from_bytes_le(key);
        let keys = self
            .key_matrices
            .iter()
            .map(|matrix| multiply(matrix, &key))
            .collect_vec();
        move |block| {
            let mut state = BigUint::from_bytes_le(block) ^ &keys[0];
            for (layer, constant, key) in izip!(&self.layers, &self.constants, &keys[1..]) {
                for first in (0..3 * self.sboxes as u64).step_by(3) {
                    let image = SBOX[(0..3)
                        .map(|bit| usize::from(state.bit(first + bit)) << bit)
                        .sum::<usize>()];
                    for bit in 0..3 {
                        state.set_bit(first + bit, image >> bit & 1 == 1);
                    }
                }
                state = multiply(layer, &state) ^ constant ^ key;
            }
            bits::pack((0..self.block_bits).map(|bit| state.bit(bit as u64).into()))
        }
    }

    fn name(&self, part: &str, method: Method) -> String {
        format!(
            "lowmc {part} {} {} {} {method:?}",
            self.key_bits,
            self.sboxes,
            self.layers.len()
        )
    }

    fn schedule_bits(&self) -> usize {
        self.key_matrices.len() * self.block_bits
    }

    fn expand(&self, builder: &mut Builder, key: &[Wire], method: Method) -> Vec<Wire> {
        self.key_matrices
            .iter()
            .flat_map(|matrix| builder.multiply(matrix, key, method as usize))
            .collect()
    }

    fn encrypt(
        &self,
        builder: &mut Builder,
        keys: &[Wire],
        plain: &[Wire],
        method: Method,
    ) -> Vec<Wire> {
        let (first, keys) = keys.split_at(self.block_bits);
        let state = builder.xor_words(plain, first);
        let keys = keys.chunks(self.block_bits).enumerate();
        keys.fold(state, |state, (round, key)| {
            self.step(builder, round, key, state, method)
        })
    }

    fn step(
        &self,
        builder: &mut Builder,
        round: usize,
        key: &[Wire],
        mut state: Vec<Wire>,
        method: Method,
    ) -> Vec<Wire> {
        for [c, b, a] in state[..3 * self.sboxes].as_chunks_mut().0 {
            let bc = builder.and(*b, *c);
            let ac = builder.and(*a, *c);
            let ab = builder.and(*a, *b);
            let two = builder.xor(*a, *b);
            let three = builder.xor(two, *c);
            *a = builder.xor(*a, bc);
            *b = builder.xor(two, ac);
            *c = builder.xor(three, ab);
        }
        let constant = arithmetic::constant(&self.constants[round], self.block_bits);
        let mixed = builder.multiply(&self.layers[round], &state, method as usize);
        let key = builder.xor_words(key, &constant);
        builder.xor_words(&mixed, &key)
    }
}

/// Grain's feedback shift register as a self-shrinking generator. The oldest of its 80 bits is the lowest.
struct Grain {
    register: u128,
    /// Outputs that have not been taken, and their number.
    ready: u32,
    count: u32,
}

impl Grain {
    fn new() -> Self {
        let mut grain = Self {
            register: (1 << 80) - 1,
            ready: 0,
            count: 0,
        };
        for _ in 0..160 / 16 {
            grain.sixteen_steps();
        }
        grain
    }

    fn sixteen_steps(&mut self) -> u16 {
        let new = [0, 13, 23, 38, 51, 62]
            .iter()
            .fold(0, |sum, tap| sum ^ (self.register >> tap) as u16);
        self.register = self.register >> 16 | u128::from(new) << 64;
        new
    }

    /// Of each pair of steps, the second is an output if the first is set.
    fn bit(&mut self) -> u8 {
        while self.count == 0 {
            let steps = u32::from(self.sixteen_steps());
            for pair in (0..8).map(|pair| steps >> (2 * pair)) {
                self.ready |= (pair & pair >> 1 & 1) << self.count;
                self.count += pair & 1;
            }
        }
        let bit = self.ready as u8 & 1;
        self.ready >>= 1;
        self.count -= 1;
        bit
    }

    fn row(&mut self, len: usize) -> BigUint {
        BigUint::from_bytes_le(&bits::pack((0..len).map(|_| self.bit())))
    }

    /// The next matrix that has full rank.
    fn matrix(&mut self, rows: usize, columns: usize) -> Matrix {
        loop {
            let matrix: Matrix = (0..rows).map(|_| self.row(columns)).collect();
            // Each pivot is kept under its number of bits.
            let mut pivots: Vec<Option<BigUint>> = vec![None; columns + 1];
            for mut row in matrix.clone() {
                while let Some(pivot) = &pivots[row.bits() as usize] {
                    row ^= pivot;
                }
                let place = row.bits() as usize;
                pivots[place] = (place > 0).then_some(row);
            }
            if pivots.iter().flatten().count() == rows.min(columns) {
                return matrix;
            }
        }
    }
}
