//! SHA-512 and SHAKE256 of a secret between two public strings.
//!
//! Only the blocks that the secret lies in have secret message bits. Those before it are wholly
//! public, and in those after it only the state is secret.

use std::io::{self, Read};

use quorate_circuits::{keccak, sha512};
use quorate_dsl::{Bits, Bytes, Program, State};
use sha2::Digest;
use shake::digest::{ExtendableOutput, Update};

/// The hash of an EdDSA curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hash {
    Sha512,
    /// With 114 bytes of output.
    Shake256,
}

impl Hash {
    pub fn digest_len(self) -> usize {
        if self == Self::Sha512 { 64 } else { 114 }
    }

    fn block_len(self) -> usize {
        if self == Self::Sha512 { sha512::BLOCK_BYTES } else { 136 }
    }

    /// The blocks that `len` bytes take, once padded.
    pub fn blocks(self, len: usize) -> usize {
        (len + if self == Self::Sha512 { 17 } else { 1 }).div_ceil(self.block_len())
    }

    /// The digest of public strings, one after another.
    pub fn digest(self, strings: &[&[u8]]) -> Vec<u8> {
        let mut hasher = self.hasher();
        strings.iter().for_each(|string| hasher.update(string));
        hasher.finish()
    }

    pub fn hasher(self) -> Hasher {
        if self == Self::Sha512 {
            Hasher::Sha512(Default::default())
        } else {
            Hasher::Shake256(Default::default())
        }
    }

    /// The digest of a secret after a fixed `tag`.
    pub fn of_secret<'p>(self, tag: &[u8], secret: &Bits<'p>) -> Bits<'p> {
        let program = secret.program();
        self.around(
            program.literal(tag),
            secret,
            program.literal(&[]),
            self.blocks(tag.len() + secret.len() / 8),
        )
    }

    /// The digest of `before`, `secret` and `after`, which make `blocks` blocks once padded.
    pub fn around<'p>(
        self,
        before: Bytes<'p>,
        secret: &Bits<'p>,
        after: Bytes<'p>,
        blocks: usize,
    ) -> Bits<'p> {
        let (program, block_len) = (secret.program(), self.block_len());
        let (start, len) = (before.len(), secret.len() / 8);
        program.bind((self, len));
        let padded = program.host("padding", [before, after], blocks * block_len, move |[before, after]| {
            Some(self.pad([before, &vec![0; len], after].concat()))
        });

        let head_len = (start + len).next_multiple_of(block_len);
        let head = padded.slice(0..head_len).bits();
        let head = head.slice(0..8 * start).then(secret).then(&head.slice(8 * (start + len)..8 * head_len));
        let head = (0..head_len).step_by(block_len).map(|at| head.slice(8 * at..8 * (at + block_len)));
        let state = head.fold(self.first_state(program), |state, block| self.absorb(&state, &block));

        let state = State { bits: vec![state], scalars: Vec::new() };
        let state = program.fold(state, padded.slice(head_len..padded.len()), block_len, |state, block| {
            State { bits: vec![self.absorb(&state.bits[0], &block.bits())], ..state }
        });
        match self {
            Self::Sha512 => state.bits[0].swap_bytes(),
            Self::Shake256 => state.bits[0].slice(0..8 * self.digest_len()),
        }
    }

    fn first_state(self, program: &Program) -> Bits<'_> {
        match self {
            Self::Sha512 => {
                program.constant_bits(&sha512::initial_state().map(u64::to_be_bytes).concat()).swap_bytes()
            }
            Self::Shake256 => program.zeros(keccak::STATE_BITS),
        }
    }

    fn absorb<'p>(self, state: &Bits<'p>, block: &Bits<'p>) -> Bits<'p> {
        match self {
            Self::Sha512 => block.swap_bytes().then(state).apply(&sha512::compression()),
            Self::Shake256 => {
                let (rate, capacity) = (state.slice(0..block.len()), state.slice(block.len()..state.len()));
                rate.xor(block).then(&capacity).apply(&keccak::permutation())
            }
        }
    }

    fn pad(self, mut message: Vec<u8>) -> Vec<u8> {
        let (len, padded) = (message.len(), self.blocks(message.len()) * self.block_len());
        message.resize(padded, 0);
        if self == Self::Sha512 {
            message[len] = 0x80;
            message[padded - 16..].copy_from_slice(&(8 * len as u128).to_be_bytes());
        } else {
            message[len] = 0x1f;
            message[padded - 1] |= 0x80;
        }
        message
    }
}

/// A hash of public bytes, in the clear.
pub(crate) enum Hasher {
    Sha256(sha2::Sha256),
    Sha512(sha2::Sha512),
    Shake256(shake::Shake256),
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha256(hasher) => Update::update(hasher, bytes),
            Self::Sha512(hasher) => Update::update(hasher, bytes),
            Self::Shake256(hasher) => hasher.update(bytes),
        }
    }

    /// Hashes all of `file`, a piece at a time.
    pub fn stream(mut self, mut file: impl Read) -> io::Result<Vec<u8>> {
        let mut buffer = Vec::new();
        while file.by_ref().take(1 << 16).read_to_end(&mut buffer)? > 0 {
            self.update(&buffer);
            buffer.clear();
        }
        Ok(self.finish())
    }

    pub fn finish(self) -> Vec<u8> {
        match self {
            Self::Sha256(hasher) => hasher.finalize().to_vec(),
            Self::Sha512(hasher) => hasher.finalize().to_vec(),
            Self::Shake256(hasher) => {
                let mut digest = vec![0; Hash::Shake256.digest_len()];
                hasher.finalize_xof_into(&mut digest);
                digest
            }
        }
    }
}
