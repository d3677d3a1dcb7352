//! Strings of 128 bits: AES on many at once.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

/// A wire label, a MAC or a seed.
pub type Block = [u8; 16];

/// `block` if `bit` is 1, and zero if it is 0, without a branch.
#[inline(always)]
pub fn times_bit(block: Block, bit: u8) -> Block {
    block.map(|byte| byte & bit.wrapping_neg())
}

/// AES-128 under one key. The `aes` crate picks AES-NI, VAES or Arm's instructions.
pub struct Permutation(Aes128Enc);

impl Permutation {
    /// The permutation of `key`.
    pub fn new(key: &Block) -> Self {
        Self(Aes128Enc::new(key.into()))
    }

    /// Permutes each of `blocks`.
    pub fn apply(&self, blocks: &mut [Block]) {
        self.0
            .encrypt_blocks(Array::cast_slice_from_core_mut(blocks));
    }
}
