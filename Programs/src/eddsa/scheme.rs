//! The types of key, and what tells the schemes apart: the domain prefix, the prehash and the context.

use std::io::{self, Read};

use derive_more::Display;
use quorate_algebra::Curve;
use quorate_dsl::BlockCount;
use quorate_dsl::graph::Kind;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use self::KeyType::{Ed448, Ed25519, RescueEd448, RescueEd25519};
use self::Variant::{Context, Paper, Prehash, Pure};
use crate::hash::Hash;
use crate::rescue::{self, Rescue};

/// The longest context, in bytes.
pub const MAX_CONTEXT: usize = 255;
/// The longest message of a pure scheme, which hashes all of it jointly.
pub const MAX_PURE_MESSAGE: usize = 1 << 20;

/// A pure scheme takes about a second for a message of this many bytes.
const LONG_MESSAGE: usize = 8 << 10;

/// The parameters of a curve, from Tables 1 and 2 of RFC 8032.
struct Edwards {
    curve: Curve,
    seed_len: usize,
    hash: Hash,
    /// The number of low bits that clamping clears, and the top bit, which it sets.
    clamping: (usize, usize),
    domain_tag: &'static [u8],
}

const EDWARDS25519: Edwards = Edwards {
    curve: Curve::Ed25519,
    seed_len: 32,
    hash: Hash::Sha512,
    clamping: (3, 254),
    domain_tag: b"SigEd25519 no Ed25519 collisions",
};
const EDWARDS448: Edwards = Edwards {
    curve: Curve::Ed448,
    seed_len: 57,
    hash: Hash::Shake256,
    clamping: (2, 447),
    domain_tag: b"SigEd448",
};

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
        self.edwards().curve
    }

    fn edwards(self) -> &'static Edwards {
        match self {
            Ed25519 | RescueEd25519 => &EDWARDS25519,
            Ed448 | RescueEd448 => &EDWARDS448,
        }
    }

    /// Whether the nonces come from Rescue.
    pub fn is_rescue(self) -> bool {
        matches!(self, RescueEd25519 | RescueEd448)
    }

    /// The permutation that its nonces come from, if they come from Rescue.
    pub(super) fn rescue(self) -> Option<Rescue> {
        self.is_rescue().then(|| Rescue::standard(self.curve()))
    }

    /// The bytes in a seed, in a public key, and in each half of a signature.
    pub fn seed_len(self) -> usize {
        self.edwards().seed_len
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
        Scheme {
            key_type: self,
            variant: Pure,
        }
    }

    pub(super) fn clamping(self) -> (usize, usize) {
        self.edwards().clamping
    }

    pub(super) fn generator_times(self, integer: &[u8]) -> Vec<u8> {
        self.curve()
            .generator_times(integer)
            .expect("an Edwards curve has points")
    }

    pub(crate) fn hash(self) -> Hash {
        self.edwards().hash
    }

    pub(super) fn signature(self, commitment: &[u8], response: &[u8]) -> Vec<u8> {
        let mut signature = [commitment, response].concat();
        signature.resize(2 * self.seed_len(), 0);
        signature
    }
}

/// A signature scheme.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, SerializeDisplay, DeserializeFromStr,
)]
#[display("{}", self.name())]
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
    ("ed25519", Ed25519, Pure),
    ("ed25519ctx", Ed25519, Context),
    ("ed25519ph", Ed25519, Prehash),
    ("ed25519-paper", Ed25519, Paper),
    ("ed448", Ed448, Pure),
    ("ed448ph", Ed448, Prehash),
    ("ed448-paper", Ed448, Paper),
    ("rescue-ed25519", RescueEd25519, Pure),
    ("rescue-ed25519ph", RescueEd25519, Prehash),
    ("rescue-ed448", RescueEd448, Pure),
    ("rescue-ed448ph", RescueEd448, Prehash),
];

/// Why a scheme cannot sign something.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum SchemeError {
    #[error("the schemes are {}", SCHEMES.map(|row| row.0).join(", "))]
    Unknown,
    #[error("{0} needs a context; without one, use ed25519")]
    NeedsContext(Scheme),
    #[error("{} takes no context; use {}", .0, if .0.key_type.is_rescue() { .0.prehashed().name() } else { "ed25519ctx or ed25519ph" })]
    TakesNoContext(Scheme),
    #[error("the context has {0} bytes; the limit is {MAX_CONTEXT}")]
    LongContext(usize),
    #[error("{} signs a digest of {} bytes", .0, .0.prehash_len())]
    NoDigest(Scheme),
    #[error("{} hashes the whole message jointly, so it takes at most 1 MiB; {} takes any size", .0, .0.prehashed())]
    LongMessage(Scheme),
}

/// All that the signing program depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Shape {
    pub(crate) scheme: Scheme,
    pub(super) domain_len: usize,
    /// The blocks that are hashed for the nonce. Requests whose shapes differ only in this can share a batch.
    pub blocks: BlockCount,
}

impl Scheme {
    /// Every scheme.
    pub fn all() -> impl Iterator<Item = Self> {
        SCHEMES
            .into_iter()
            .map(|(_, key_type, variant)| Self { key_type, variant })
    }

    /// The scheme's name.
    pub fn name(self) -> &'static str {
        SCHEMES
            .iter()
            .find(|row| (row.1, row.2) == (self.key_type, self.variant))
            .map_or("", |row| row.0)
    }

    /// The type of key that signs with it.
    pub fn key_type(self) -> KeyType {
        self.key_type
    }

    /// Whether the parties are given the message's digest in place of the message.
    pub fn prehashes(self) -> bool {
        matches!(self.variant, Prehash | Paper)
    }

    /// The standard prehash scheme of the same key.
    pub fn prehashed(self) -> Self {
        Self {
            variant: Prehash,
            ..self
        }
    }

    /// What is signed for a file: its digest, for which it is streamed, or its bytes, of which
    /// one more than the limit is read at most.
    pub fn read_message(self, file: impl Read) -> io::Result<Vec<u8>> {
        if self.prehashes() {
            return Ok(self.key_type.hash().stream(file)?[..self.prehash_len()].to_vec());
        }
        let mut message = Vec::new();
        file.take(MAX_PURE_MESSAGE as u64 + 1)
            .read_to_end(&mut message)
            .map(|_| message)
    }

    /// Refuses a context that the scheme does not take.
    pub fn check_context(self, context: &[u8]) -> Result<(), SchemeError> {
        match context.len() {
            0 if self.variant == Context => Err(SchemeError::NeedsContext(self)),
            1.. if self.domain(&[]).is_empty() => Err(SchemeError::TakesNoContext(self)),
            len if len > MAX_CONTEXT => Err(SchemeError::LongContext(len)),
            _ => Ok(()),
        }
    }

    /// Names the prehash scheme, if this one would be slow on `message`.
    pub fn hint(self, message: &[u8]) -> Option<String> {
        (message.len() > LONG_MESSAGE)
            .then(|| format!("long files sign at once with --scheme {}", self.prehashed()))
    }

    /// The shape of a request, where `message` is as [`Scheme::read_message`] gives it.
    pub fn shape(self, context: &[u8], message: &[u8]) -> Result<Shape, SchemeError> {
        self.check_context(context)?;
        if self.prehashes() && message.len() != self.prehash_len() {
            return Err(SchemeError::NoDigest(self));
        } else if message.len() > MAX_PURE_MESSAGE {
            return Err(SchemeError::LongMessage(self));
        }
        let key_type = self.key_type;
        let domain_len = self.domain(context).len();
        let blocks = match key_type.is_rescue() {
            true => rescue::blocks(
                key_type.curve(),
                rescue::width(key_type.curve()),
                context,
                message,
            ),
            false => key_type
                .hash()
                .blocks(domain_len + key_type.seed_len() + message.len()),
        };
        Ok(Shape {
            scheme: self,
            domain_len,
            blocks: BlockCount::exactly(blocks),
        })
    }

    /// The RFC's `dom2` or `dom4`.
    pub(super) fn domain(self, context: &[u8]) -> Vec<u8> {
        if self.key_type.curve() == Curve::Ed25519 && matches!(self.variant, Pure | Paper) {
            return Vec::new();
        }
        let tag = self.key_type.edwards().domain_tag;
        [
            tag,
            &[u8::from(self.variant == Prehash), context.len() as u8],
            context,
        ]
        .concat()
    }

    /// What [`Scheme::domain`] gives, as RFC 8032 names it.
    pub(super) fn domain_in_words(self) -> String {
        let number = if self.key_type.curve() == Curve::Ed25519 {
            2
        } else {
            4
        };
        match self.domain(&[]).len() {
            0 => "the empty string in place".into(),
            _ => format!(
                "RFC 8032's dom{number} with the flag {}",
                u8::from(self.variant == Prehash)
            ),
        }
    }

    pub(super) fn challenge(
        self,
        [context, commitment, public_key, message]: [&[u8]; 4],
    ) -> Vec<u8> {
        self.key_type
            .hash()
            .digest(&[&self.domain(context), commitment, public_key, message])
    }

    fn prehash_len(self) -> usize {
        if self.variant == Paper {
            self.key_type.hash().digest_len()
        } else {
            64
        }
    }
}

impl std::str::FromStr for Scheme {
    type Err = SchemeError;

    fn from_str(name: &str) -> Result<Self, SchemeError> {
        Self::all()
            .find(|scheme| scheme.name().eq_ignore_ascii_case(name))
            .ok_or(SchemeError::Unknown)
    }
}
