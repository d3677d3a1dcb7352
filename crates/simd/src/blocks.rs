//! Strings of 128 bits: AES on many at once.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

/// A wire label, a MAC or a seed.
pub type Block = [u8; 16];

/// AES-128 under one key. The `aes` crate picks AES-NI or VAES.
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
