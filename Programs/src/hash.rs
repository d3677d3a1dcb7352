//! SHA-512 and SHAKE256 of a secret between two public strings.
//!
//! Only the blocks that the secret lies in have secret message bits. Those before it are wholly
//! public, and in those after it only the state is secret.

use std::io::{self, Read};

use quorate_circuits::{keccak, sha512};
use quorate_dsl::{Bits, BlockCount, Bytes, State};
use sha2::{Digest, Sha512};
use shake::Shake256;
use shake::digest::{ExtendableOutput, Update};

/// SHA-512 of whole bytes, of which any may be secret.
pub fn sha512<'p>(message: &Bits<'p>) -> Bits<'p> {
    Hash::Sha512.of_secret(&[], message)
}

/// The hash of an EdDSA curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, derive_more::Display)]
pub(crate) enum Hash {
    #[display("SHA-512")]
    Sha512,
    /// With 114 bytes of output.
    #[display("SHAKE256")]
    Shake256,
}

impl Hash {
    pub fn digest_len(self) -> usize {
        if self == Self::Sha512 { 64 } else { 114 }
    }

    fn block_len(self) -> usize {
        if self == Self::Sha512 {
            sha512::BLOCK_BYTES
        } else {
            136
        }
    }

    /// The blocks that `len` bytes take, once padded.
    pub fn blocks(self, len: usize) -> usize {
        (len + if self == Self::Sha512 { 17 } else { 1 }).div_ceil(self.block_len())
    }

    /// The digest of public strings, one after another.
    pub fn digest(self, strings: &[&[u8]]) -> Vec<u8> {
        match self {
            Self::Sha512 => strings
                .iter()
                .fold(Sha512::new(), Update::chain)
                .finalize()
                .to_vec(),
            Self::Shake256 => strings
                .iter()
                .fold(Shake256::default(), Update::chain)
                .finalize_boxed(self.digest_len())
                .into(),
        }
    }

    /// The digest of a public file.
    pub fn stream(self, file: impl Read) -> io::Result<Vec<u8>> {
        Ok(match self {
            Self::Sha512 => feed(Sha512::new(), file)?.finalize().to_vec(),
            Self::Shake256 => feed(Shake256::default(), file)?
                .finalize_boxed(self.digest_len())
                .into(),
        })
    }

    /// The digest of a secret after a fixed `tag`.
    pub fn of_secret<'p>(self, tag: &[u8], secret: &Bits<'p>) -> Bits<'p> {
        let program = secret.program();
        self.around(
            program.literal(tag),
            secret,
            program.literal(&[]),
            BlockCount::exactly(self.blocks(tag.len() + secret.len() / 8)),
        )
    }

    /// The digest of `before`, `secret` and `after`, which make `blocks` blocks once padded.
    pub fn around<'p>(
        self,
        before: Bytes<'p>,
        secret: &Bits<'p>,
        after: Bytes<'p>,
        blocks: BlockCount,
    ) -> Bits<'p> {
        let program = secret.program();
        let block_len = self.block_len();
        let start = before.len();
        let len = secret.len() / 8;
        program.bind((self, len));
        let padded = program
            .host("padding", [before, after], move |[before, after]| {
                Some(self.pad([before, &vec![0; len], after].concat()))
            })
            .explained(format!(
                "the first, {len} zero bytes and the second, padded as for {self}"
            ))
            .in_blocks(block_len, blocks);

        let head_len = (start + len).next_multiple_of(block_len);
        let (head, tail) = padded.split_at(head_len / block_len);
        let head = head.bits();
        let head = head
            .slice(0..8 * start)
            .then(secret)
            .then(&head.slice(8 * (start + len)..8 * head_len));
        let mut state = match self {
            Self::Sha512 => program
                .constant_bits(&sha512::initial_state().map(u64::to_be_bytes).concat())
                .swap_bytes(),
            Self::Shake256 => program.zeros(keccak::STATE_BITS),
        };
        for at in (0..head_len).step_by(block_len) {
            state = self.absorb(&state, &head.slice(8 * at..8 * (at + block_len)));
        }

        let state = State {
            bits: vec![state],
            scalars: Vec::new(),
        };
        let state = tail.fold(state, |state, block| State {
            bits: vec![self.absorb(&state.bits[0], &block.bits())],
            ..state
        });
        match self {
            Self::Sha512 => state.bits[0].swap_bytes(),
            Self::Shake256 => state.bits[0].slice(0..8 * self.digest_len()),
        }
    }

    fn absorb<'p>(self, state: &Bits<'p>, block: &Bits<'p>) -> Bits<'p> {
        match self {
            Self::Sha512 => block.swap_bytes().then(state).apply(&sha512::compression()),
            Self::Shake256 => {
                let rate = state.slice(0..block.len());
                let capacity = state.slice(block.len()..state.len());
                rate.xor(block)
                    .then(&capacity)
                    .apply(&keccak::permutation())
            }
        }
    }

    fn pad(self, mut message: Vec<u8>) -> Vec<u8> {
        let len = message.len();
        let padded = self.blocks(len) * self.block_len();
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

/// Gives `hasher` all of `file`, a piece at a time.
pub(crate) fn feed<H: Update>(mut hasher: H, mut file: impl Read) -> io::Result<H> {
    let mut buffer = Vec::new();
    while file.by_ref().take(1 << 16).read_to_end(&mut buffer)? > 0 {
        hasher.update(&buffer);
        buffer.clear();
    }
    Ok(hasher)
}
