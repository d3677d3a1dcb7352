//! The types of key, and what tells the schemes apart: the domain prefix, the prehash and the context.

use std::io::{self, Read};

use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::rescue;

/// The longest context, in bytes.
pub const MAX_CONTEXT: usize = 255;
/// The longest message of a pure scheme, which hashes all of it jointly.
pub const MAX_PURE_MESSAGE: usize = 1 << 20;

/// A type of EdDSA key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KeyType {
    /// RFC 8032, section 5.1.
    Ed25519,
    /// RFC 8032, section 5.2.
    Ed448,
    /// An Ed25519 public key, with nonces from Rescue.
    RescueEd25519,
    /// An Ed448 public key, with nonces from Rescue.
    RescueEd448,
}

impl KeyType {
    /// The key's curve.
    pub fn curve(self) -> Curve {
        if matches!(self, Self::Ed25519 | Self::RescueEd25519) { Curve::Ed25519 } else { Curve::Ed448 }
    }

    /// Whether the nonces come from Rescue.
    pub fn is_rescue(self) -> bool {
        matches!(self, Self::RescueEd25519 | Self::RescueEd448)
    }

    /// The bytes in a seed, in a public key, and in each half of a signature.
    pub fn seed_len(self) -> usize {
        self.curve().point_bytes()
    }

    /// The secrets that make up an expanded key.
    pub fn secrets(self) -> Vec<Kind> {
        if self.is_rescue() {
            return vec![Kind::Scalars(1); rescue::width(self.curve())];
        }
        vec![Kind::Scalars(1), Kind::Bits(8 * self.seed_len())]
    }

    /// The key's pure scheme.
    pub fn pure_scheme(self) -> Scheme {
        Scheme { key_type: self, variant: Variant::Pure }
    }

    /// The number of low bits that clamping clears, and the top bit, which it sets.
    pub(super) fn clamping(self) -> (usize, usize) {
        if self.curve() == Curve::Ed25519 { (3, 254) } else { (2, 447) }
    }

    pub(crate) fn hash(self) -> Hash {
        if self.curve() == Curve::Ed25519 { Hash::Sha512 } else { Hash::Shake256 }
    }

    pub(super) fn signature(self, commitment: &[u8], response: &[u8]) -> Vec<u8> {
        let mut signature = [commitment, response].concat();
        signature.resize(2 * self.seed_len(), 0);
        signature
    }
}

/// A signature scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Scheme {
    key_type: KeyType,
    variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Variant {
    Pure,
    Context,
    Prehash,
    /// Figures 1 and 2 of the paper: the pure scheme, applied to the message's digest.
    Paper,
}

const SCHEMES: [(&str, KeyType, Variant); 11] = [
    ("ed25519", KeyType::Ed25519, Variant::Pure),
    ("ed25519ctx", KeyType::Ed25519, Variant::Context),
    ("ed25519ph", KeyType::Ed25519, Variant::Prehash),
    ("ed25519-paper", KeyType::Ed25519, Variant::Paper),
    ("ed448", KeyType::Ed448, Variant::Pure),
    ("ed448ph", KeyType::Ed448, Variant::Prehash),
    ("ed448-paper", KeyType::Ed448, Variant::Paper),
    ("rescue-ed25519", KeyType::RescueEd25519, Variant::Pure),
    ("rescue-ed25519ph", KeyType::RescueEd25519, Variant::Prehash),
    ("rescue-ed448", KeyType::RescueEd448, Variant::Pure),
    ("rescue-ed448ph", KeyType::RescueEd448, Variant::Prehash),
];

/// Why a scheme cannot sign something.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemeError(String);

/// All that the signing program depends on. Requests of one shape can share a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) scheme: Scheme,
    pub(super) domain_len: usize,
    pub(super) blocks: usize,
}

impl Scheme {
    /// Every scheme.
    pub fn all() -> impl Iterator<Item = Self> {
        SCHEMES.into_iter().map(|(_, key_type, variant)| Self { key_type, variant })
    }

    /// The scheme's name.
    pub fn name(self) -> &'static str {
        SCHEMES.iter().find(|row| (row.1, row.2) == (self.key_type, self.variant)).map_or("", |row| row.0)
    }

    /// The type of key that signs with it.
    pub fn key_type(self) -> KeyType {
        self.key_type
    }

    /// Whether the parties are given the message's digest in place of the message.
    pub fn prehashes(self) -> bool {
        matches!(self.variant, Variant::Prehash | Variant::Paper)
    }

    /// The standard prehash scheme of the same key.
    pub fn prehashed(self) -> Self {
        Self { variant: Variant::Prehash, ..self }
    }

    /// What is signed for a file: its digest, for which it is streamed, or its bytes, of which
    /// one more than the limit is read at most.
    pub fn read_message(self, file: impl Read) -> io::Result<Vec<u8>> {
        if self.prehashes() {
            return Ok(self.key_type.hash().hasher().stream(file)?[..self.prehash_len()].to_vec());
        }
        let mut message = Vec::new();
        file.take(MAX_PURE_MESSAGE as u64 + 1).read_to_end(&mut message).map(|_| message)
    }

    /// Refuses a context that the scheme does not take.
    pub fn check_context(self, context: &[u8]) -> Result<(), SchemeError> {
        let other =
            if self.key_type.is_rescue() { self.prehashed().name() } else { "ed25519ctx or ed25519ph" };
        Err(SchemeError(match context.len() {
            0 if self.variant == Variant::Context => {
                format!("{self} needs a context; without one, use ed25519")
            }
            1.. if self.domain(&[]).is_empty() => format!("{self} takes no context; use {other}"),
            len @ 256.. => format!("the context has {len} bytes; the limit is {MAX_CONTEXT}"),
            _ => return Ok(()),
        }))
    }

    /// The shape of a request, where `message` is as [`Scheme::read_message`] gives it.
    pub fn shape(self, context: &[u8], message: &[u8]) -> Result<Shape, SchemeError> {
        self.check_context(context)?;
        if self.prehashes() && message.len() != self.prehash_len() {
            return Err(SchemeError(format!("{self} signs a digest of {} bytes", self.prehash_len())));
        }
        if message.len() > MAX_PURE_MESSAGE {
            let other = self.prehashed();
            let cause = format!(
                "{self} hashes the whole message jointly, so it takes at most 1 MiB; {other} takes any size"
            );
            return Err(SchemeError(cause));
        }
        let (key_type, domain_len) = (self.key_type, self.domain(context).len());
        let blocks = match key_type.is_rescue() {
            true => rescue::blocks(key_type.curve(), context, message),
            false => key_type.hash().blocks(domain_len + key_type.seed_len() + message.len()),
        };
        Ok(Shape { scheme: self, domain_len, blocks })
    }

    /// The RFC's `dom2` or `dom4`.
    pub(super) fn domain(self, context: &[u8]) -> Vec<u8> {
        let tag: &[u8] = match (self.key_type.curve(), self.variant) {
            (Curve::Ed25519, Variant::Pure | Variant::Paper) => return Vec::new(),
            (Curve::Ed25519, _) => b"SigEd25519 no Ed25519 collisions",
            _ => b"SigEd448",
        };
        [tag, &[u8::from(self.variant == Variant::Prehash), context.len() as u8], context].concat()
    }

    pub(super) fn challenge(self, [context, commitment, public_key, message]: [&[u8]; 4]) -> Vec<u8> {
        self.key_type.hash().digest(&[&self.domain(context), commitment, public_key, message])
    }

    fn prehash_len(self) -> usize {
        if self.variant == Variant::Paper { self.key_type.hash().digest_len() } else { 64 }
    }
}

impl std::fmt::Display for Scheme {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for Scheme {
    type Err = SchemeError;

    fn from_str(name: &str) -> Result<Self, SchemeError> {
        let unknown = || SchemeError(format!("the schemes are {}", SCHEMES.map(|row| row.0).join(", ")));
        Self::all().find(|scheme| scheme.name().eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Scheme {
    type Error = SchemeError;

    fn try_from(name: String) -> Result<Self, SchemeError> {
        name.parse()
    }
}

impl From<Scheme> for String {
    fn from(scheme: Scheme) -> Self {
        scheme.name().into()
    }
}
