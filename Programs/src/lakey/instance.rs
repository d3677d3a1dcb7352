//! The instances of the paper's Table 1, and the hash from an identity to its weights.
//!
//! All of this is frozen. In particular the number of rows does not follow the statistical security of
//! a run, or derived keys would.

use derive_more::Display;
use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use shake::digest::{ExtendableOutput, Update};

use self::Construction::{AlmostProved, FarFromProved, Optimized, Regular};

/// The longest identity, in bytes.
pub const MAX_IDENTITY: usize = 1024;
/// The bits that are reduced to a 256-bit scalar: the paper's, for a bias below 2^-40.
const SCALAR_BITS: usize = 256 + 40;

/// Why a key cannot be derived.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("an identity is not empty")]
    EmptyIdentity,
    #[error("the identity has {0} bytes; the limit is {MAX_IDENTITY}")]
    LongIdentity(usize),
    #[error("the instances are {}", Instance::ALL.map(Instance::name).join(", "))]
    UnknownInstance,
}

/// Refuses an identity that is empty, which is reserved, or too long.
pub fn check_identity(identity: &[u8]) -> Result<(), Error> {
    match identity.len() {
        0 => Err(Error::EmptyIdentity),
        len if len > MAX_IDENTITY => Err(Error::LongIdentity(len)),
        _ => Ok(()),
    }
}

/// The name of a curve in the hash of an identity, and the bits that a key on it is made from.
fn derivation(curve: Curve) -> (&'static str, usize) {
    match curve {
        Curve::Secp256k1 => ("secp256k1", SCALAR_BITS),
        Curve::P256 => ("p256", SCALAR_BITS),
        Curve::Ed25519 => ("ed25519", 256),
        Curve::Ed448 | Curve::Field127 => panic!("no key is derived on {curve}"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Construction {
    /// `F_COMP`, section 3.3.
    Regular,
    /// `F_SEC`, section 4.3.
    Optimized,
    /// `F_ASEC`, section 4.4.
    AlmostProved,
    /// `F_FSEC`, section 4.4.
    FarFromProved,
}

/// A construction with its moduli `q = 2^q_bits` and `p = 2^p_bits`, and its dimension.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, SerializeDisplay, DeserializeFromStr,
)]
#[display("{}", self.name())]
pub struct Instance {
    name: &'static str,
    pub(super) construction: Construction,
    pub(super) q_bits: usize,
    pub(super) p_bits: usize,
    pub(super) dimension: usize,
}

impl Instance {
    /// The paper's REG12, which master keys use by default.
    pub const REG12: Self = Self::new("reg12", Regular, 12, 512);
    /// REG32 at a dimension that makes it as hard as REG12.
    pub const REG32_1280: Self = Self::new("reg32-1280", Regular, 32, 1280);

    /// The paper's eight instances in the order of its Table 2, and then [`Instance::REG32_1280`].
    pub const ALL: [Self; 9] = [
        Self::REG12,
        Self::new("reg32", Regular, 32, 512),
        Self::new("opt12", Optimized, 12, 512),
        Self::new("opt32", Optimized, 32, 512),
        Self::new("asec12", AlmostProved, 12, 512),
        Self::new("asec32", AlmostProved, 32, 512),
        Self::new("fsec12", FarFromProved, 12, 512),
        Self::new("fsec32", FarFromProved, 32, 512),
        Self::REG32_1280,
    ];

    const fn new(
        name: &'static str,
        construction: Construction,
        q_bits: usize,
        dimension: usize,
    ) -> Self {
        Self {
            name,
            construction,
            q_bits,
            p_bits: if q_bits == 12 { 8 } else { 24 },
            dimension,
        }
    }

    /// The same construction in another `dimension`, which only a measurement can ask for.
    pub(super) fn with_dimension(self, dimension: usize) -> Self {
        Self { dimension, ..self }
    }

    /// The instance's name.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Why the instance is for measurement only, or `None` if a stored key may use it.
    pub fn weakness(self) -> Option<&'static str> {
        match self.construction {
            FarFromProved => {
                Some("it is weak: all but linear, so lattice reduction should break it")
            }
            _ if self.q_bits == 32 && self.dimension <= 512 => {
                Some("it is weak: about 51 bits at dimension 512")
            }
            _ if !Self::ALL.contains(&self) => {
                Some("its security has not been estimated at this dimension")
            }
            AlmostProved => Some("it rests on an assumption that nobody has studied"),
            Optimized => Some("its proof needs a far larger modulus"),
            Regular => None,
        }
    }

    /// Whether the instance derives keys on `curve`. Only the regular construction gives the uniform bits of a seed.
    pub fn derives(self, curve: Curve) -> bool {
        match curve {
            Curve::Secp256k1 | Curve::P256 => true,
            Curve::Ed25519 => self.construction == Regular,
            Curve::Ed448 | Curve::Field127 => false,
        }
    }

    /// The secrets that make up a master key: the entries of the integer rows, if any, and then the words.
    pub fn secrets(self) -> Vec<Kind> {
        let rows = self.key_rows();
        let integer_rows = self.integer_rows();
        let kinds = [
            Kind::Scalars(integer_rows * self.dimension),
            Kind::Words((rows - integer_rows) * self.dimension),
        ];
        kinds.into_iter().filter(|kind| kind.count() > 0).collect()
    }

    /// The rows of a master key. A single one meets every row of the hash.
    pub(super) fn key_rows(self) -> usize {
        if self.construction == Regular {
            1
        } else {
            self.rows(Curve::Secp256k1)
        }
    }

    /// The bits in an inner product over the integers.
    pub(super) fn product_bits(self) -> usize {
        2 * self.q_bits + self.dimension.next_power_of_two().ilog2() as usize
    }

    /// Whether rounding drops the low bits of this `row`.
    pub(super) fn rounds(self, row: usize) -> bool {
        row == 0 || self.construction == Regular
    }

    /// The inner products in one derivation: enough for a scalar, or for an Ed25519 seed.
    pub(super) fn rows(self, curve: Curve) -> usize {
        derivation(curve).1.div_ceil(self.p_bits)
    }

    /// How many of the first rows are taken over the integers.
    pub(super) fn integer_rows(self) -> usize {
        match self.construction {
            Regular | Optimized => 0,
            AlmostProved => 1,
            FarFromProved => self.rows(Curve::Secp256k1) - 1,
        }
    }

    /// The low bits that rounding drops.
    pub(super) fn dropped_bits(self) -> usize {
        self.q_bits - self.p_bits
    }

    /// The place of a row in the output. Where rows overlap, the low bits of each lie under the one before.
    pub(super) fn shift(self, row: usize) -> usize {
        let overlap = if self.construction == Regular {
            0
        } else {
            self.dropped_bits()
        };
        (row * self.p_bits).saturating_sub(overlap)
    }

    pub(super) fn hash_len(self, curve: Curve) -> usize {
        let rows = if self.construction == Regular {
            self.rows(curve)
        } else {
            1
        };
        rows * self.dimension * self.q_bits.div_ceil(8)
    }

    /// The public weights of an identity, row after row.
    pub fn weights_of(self, curve: Curve, identity: &[u8]) -> Vec<u32> {
        quorate_dsl::graph::weights(&self.hash(curve, identity), self.q_bits)
    }

    /// The same, as the bytes that they are cut from. The tag binds the instance and the curve, so that one identity's keys
    /// on two curves are unrelated.
    pub(super) fn hash(self, curve: Curve, identity: &[u8]) -> Vec<u8> {
        shake::Shake128::default()
            .chain(self.tag(curve))
            .chain(identity)
            .finalize_boxed(self.hash_len(curve))
            .into()
    }

    /// What is hashed before an identity.
    pub(super) fn tag(self, curve: Curve) -> String {
        let (curve_name, _) = derivation(curve);
        format!("Quorate LaKey 1 {} {curve_name}\0", self.name)
    }
}

impl std::str::FromStr for Instance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|instance| instance.name.eq_ignore_ascii_case(name))
            .ok_or(Error::UnknownInstance)
    }
}
