//! The PRF of Chuengsatiansup and Stehlé, *Towards Practical GGM-Based PRF from (Module-)Learning-with-Rounding*.
//!
//! A node of a 16-ary tree is a short secret `s`. The rounded product `⌊A·s⌋` with a public matrix is sixteen times as
//! long, and each sixteenth of it is a child. The input's hexadecimal digits lead from the key to a leaf, whose whole
//! product is the output. No branch or index depends on the key; the input is public.
//!
//! ```
//! use quorate_ggm::{Prf, Variant};
//!
//! let prf = Prf::new(Variant::ModuleLwr, &[7; 32])?;
//! let outputs: Vec<_> = prf.count_from(&[0; 16])?.take(3).collect();
//! assert_eq!(outputs[2], prf.evaluate(&2u128.to_be_bytes())?);
//! # Ok::<(), quorate_ggm::Error>(())
//! ```

mod module;
mod plain;
mod reference;
#[cfg(test)]
mod tests;

use quorate_simd::Level;
use shake::digest::{ExtendableOutput, Update};
use zeroize::Zeroizing;

/// The bytes in a key.
pub const KEY_BYTES: usize = 32;
/// The bytes in an input.
pub const INPUT_BYTES: usize = 16;
const DEPTH: usize = 2 * INPUT_BYTES;
const CHILDREN: usize = 16;

/// The coefficients of a secret.
type Node = Zeroizing<Vec<u16>>;

/// The problem that the PRF rests on, with the paper's parameters. The modulus is 2^16 in both.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray, strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Variant {
    /// A matrix of 16 by 3 polynomials modulo `X^256 + 1`, and secrets of 4 bits. An output has 6,144 bytes.
    #[strum(to_string = "module-lwr", serialize = "mlwr")]
    ModuleLwr,
    /// A matrix of 1,840 by 800 integers, and secrets of 2 bits. An output has 3,220 bytes.
    Lwr,
}

/// A key or an input of the wrong length, which it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The key.
    #[error("a key has {KEY_BYTES} bytes, not {0}")]
    Key(usize),
    /// The input.
    #[error("an input has {INPUT_BYTES} bytes, not {0}")]
    Input(usize),
}

/// The PRF under one key.
pub struct Prf {
    variant: Variant,
    root: Node,
    level: Level,
}

/// The outputs at one input after another, up to the last there is.
pub struct Counter<'a> {
    prf: &'a Prf,
    next: Option<u128>,
    /// The nodes that are known on the way to `next`, from the root on.
    path: Vec<Node>,
}

impl Variant {
    /// The coefficients in a secret, and the bits in each, which are also the bits that rounding drops.
    fn shape(self) -> (usize, usize) {
        match self {
            Self::ModuleLwr => (module::COLUMNS * module::DEGREE, 4),
            Self::Lwr => (plain::COLUMNS, 2),
        }
    }

    /// So many bytes of SHAKE128 of a tag and `seed`.
    fn expand(self, purpose: &str, seed: &[u8], len: usize) -> Vec<u8> {
        let name: &str = self.into();
        let mut bytes = vec![0; len];
        shake::Shake128::default()
            .chain(format!("Quorate GGM 1 {name} {purpose}\0"))
            .chain(seed)
            .finalize_xof_into(&mut bytes);
        bytes
    }

    /// The coefficients of the public matrix, row by row.
    fn matrix(self, len: usize) -> Vec<u16> {
        self.expand("matrix", &[], 2 * len)
            .as_chunks()
            .0
            .iter()
            .map(|&pair| u16::from_le_bytes(pair))
            .collect()
    }

    /// The secret that the first of `bytes` spell, the least significant bits first.
    fn reformat(self, bytes: &[u8]) -> Node {
        let (len, bits) = self.shape();
        let coefficient = |place: usize| {
            u16::from(bytes[place * bits / 8] >> (place * bits % 8)) & ((1 << bits) - 1)
        };
        Node::new((0..len).map(coefficient).collect())
    }
}

impl Prf {
    /// The PRF under `key`, which must be uniform.
    pub fn new(variant: Variant, key: &[u8]) -> Result<Self, Error> {
        if key.len() != KEY_BYTES {
            return Err(Error::Key(key.len()));
        }
        let (len, bits) = variant.shape();
        let root = variant.reformat(&Zeroizing::new(variant.expand("key", key, len * bits / 8)));
        Ok(Self {
            variant,
            root,
            level: Level::chosen(),
        })
    }

    /// The output at `input`.
    pub fn evaluate(&self, input: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self
            .count_from(input)?
            .next()
            .expect("there is a first output"))
    }

    /// Counter mode: the outputs from `input` on, which counts as a big-endian integer.
    pub fn count_from(&self, input: &[u8]) -> Result<Counter<'_>, Error> {
        Ok(Counter {
            prf: self,
            next: Some(number(input)?),
            path: vec![self.root.clone()],
        })
    }

    fn child(&self, node: &[u16], digit: usize) -> Node {
        match self.variant {
            Variant::ModuleLwr => module::child(node, digit, self.level),
            Variant::Lwr => self.variant.reformat(&Zeroizing::new(plain::rounded(
                node,
                digit..digit + 1,
                self.level,
            ))),
        }
    }

    fn output(&self, leaf: &[u16]) -> Vec<u8> {
        match self.variant {
            Variant::ModuleLwr => module::output(leaf, self.level),
            Variant::Lwr => plain::rounded(leaf, 0..CHILDREN, self.level),
        }
    }
}

impl Iterator for Counter<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let input = self.next?;
        for depth in self.path.len() - 1..DEPTH {
            self.path
                .push(self.prf.child(&self.path[depth], digit(input, depth)));
        }
        let output = self.prf.output(&self.path[DEPTH]);
        self.next = input.checked_add(1);
        let shared = (input ^ input.wrapping_add(1)).leading_zeros() as usize / 4;
        self.path.truncate(1 + shared);
        Some(output)
    }
}

fn number(input: &[u8]) -> Result<u128, Error> {
    input
        .try_into()
        .map(u128::from_be_bytes)
        .map_err(|_| Error::Input(input.len()))
}

fn digit(input: u128, depth: usize) -> usize {
    (input >> (4 * (DEPTH - 1 - depth))) as usize % CHILDREN
}
