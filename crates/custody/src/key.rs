//! What is public about a key, and a party's share of it.

use std::fmt;
use std::str::FromStr;

use quorate_algebra::{Curve, Point, Quorum, Replicated, Secp256k1};
use quorate_dsl::graph::Kind;
use quorate_engine::Share;
use quorate_files::keys::Seed;
use quorate_programs::eddsa;
use quorate_programs::lakey::{self, Instance};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use zeroize::Zeroizing;

use crate::{Error, Result, Standing, refuse};

/// The name of a key, which is safe as the name of a file.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    derive_more::Display,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct KeyName(String);

impl KeyName {
    /// It as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for KeyName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let plain = name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        if !plain
            || name.len() > 64
            || !name.starts_with(|first: char| first.is_ascii_alphanumeric())
        {
            refuse!(
                "a key's name is 1 to 64 of A-Z, a-z, 0-9, '.', '_' and '-', and starts with a letter or digit"
            );
        }
        Ok(Self(name.into()))
    }
}

/// A type of key. Its name is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum KeyType {
    /// A signing key.
    Eddsa(eddsa::KeyType),
    /// A master key, which derives a key for each identity.
    Lakey(Instance),
}

impl KeyType {
    pub(crate) fn curve(self) -> Curve {
        match self {
            Self::Eddsa(key_type) => key_type.curve(),
            Self::Lakey(_) => lakey::CHECK_CURVE,
        }
    }

    pub(crate) fn check_storable(self) -> Result<()> {
        if let Self::Lakey(instance) = self
            && let Some(weakness) = instance.weakness()
        {
            refuse!(
                "{} is for measurement only, because {weakness}; a stored key is reg12 or reg32-1280",
                instance.name()
            );
        }
        Ok(())
    }

    /// The bytes of `seed`, if a key of this type can be imported from it.
    ///
    /// A file whose two halves differ is damaged, and its seed would sign under another key than its owner's.
    pub fn import(self, seed: Seed) -> Result<Zeroizing<Vec<u8>>> {
        let Self::Eddsa(key_type) = self else {
            refuse!("a lakey master key cannot be imported");
        };
        let len = key_type.seed_len();
        if let Some(curve) = seed.curve {
            if curve != key_type.curve() {
                refuse!("this is an {curve} key, but --type is {self}");
            }
            if key_type.is_rescue() {
                refuse!(
                    "as {self} this key would get another public key; only a seed in hex is taken"
                );
            }
        }
        let given = seed.bytes.len();
        if given != len {
            refuse!("the seed has {given} bytes, but that of {self} has {len}");
        }
        for key in seed.public_keys {
            if key != eddsa::public_key_of_seed(key_type, &seed.bytes) {
                refuse!("the public key in the file does not belong to its private key");
            }
        }
        Ok(seed.bytes)
    }

    pub(crate) fn secrets(self) -> Vec<Kind> {
        match self {
            Self::Eddsa(key_type) => key_type.secrets(),
            Self::Lakey(instance) => instance.secrets(),
        }
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Eddsa(key_type) => f.pad(key_type.pure_scheme().name()),
            Self::Lakey(instance) => f.pad(&format!("lakey-{}", instance.name())),
        }
    }
}

impl FromStr for KeyType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = if name.eq_ignore_ascii_case("lakey") {
            "lakey-reg12"
        } else {
            name
        };
        let mut all = eddsa::Scheme::all()
            .map(|scheme| Self::Eddsa(scheme.key_type()))
            .chain(Instance::ALL.map(Self::Lakey));
        all.find(|key_type| key_type.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                Error::input("the types are ed25519, ed448, rescue-ed25519, rescue-ed448 and lakey")
            })
    }
}

/// What every party stores alike about a key. The fields are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyInfo {
    /// Its name.
    pub name: KeyName,
    /// Its type.
    #[serde(rename = "type")]
    pub key_type: KeyType,
    /// How often it has been shared, counted from 1.
    pub epoch: u64,
    /// Its encoded public key. A master key has none.
    #[serde(with = "hex")]
    pub public_key: Vec<u8>,
    /// A public function of the secrets that the public key does not cover.
    #[serde(with = "hex")]
    pub check_value: Vec<u8>,
    /// Whether keys that it derives may be exported.
    pub exportable: bool,
}

impl KeyInfo {
    /// The digest of a master key, which follows a public key in its check value.
    pub(crate) fn master_digest(&self) -> &[u8] {
        self.check_value.get(Secp256k1::BYTES..).unwrap_or_default()
    }

    pub(crate) fn lacks_digest(&self) -> bool {
        matches!(self.key_type, KeyType::Lakey(_)) && self.master_digest().is_empty()
    }

    /// Without a digest, nothing would show that a master key was shifted. So its `givers` must include an honest
    /// holder of every component.
    pub(crate) fn check_givers(&self, access: &Replicated, givers: &[usize]) -> Result<()> {
        if self.lacks_digest() && access.among(givers).is_none() {
            refuse!(Unavailable: "the master key {} has no digest yet, so these parties alone cannot vouch for it; \
                 refresh it first, with every party there", self.name);
        }
        Ok(())
    }

    /// Nor would anything show a shift by one of those who take it, unless they are Q2.
    pub(crate) fn check_takers(&self, quorum: &Quorum) -> Result<()> {
        if self.lacks_digest() && quorum.is_bare() {
            refuse!(Unavailable: "the master key {} has no digest yet, so a bare quorum cannot vouch for it; \
                 refresh it first, with every party there", self.name);
        }
        Ok(())
    }

    /// Whether this is the key `old`, at any epoch. A master key that was stored without its digest gains it.
    pub(crate) fn continues(&self, old: &Self) -> bool {
        let mut before = self.clone();
        before.epoch = old.epoch;
        if old.lacks_digest() {
            before.check_value.truncate(old.check_value.len());
        }
        before == *old
    }
}

/// How a key stands at one party.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyState {
    /// Its name.
    pub name: KeyName,
    /// What is public about it, or why its share cannot be read.
    pub info: Result<KeyInfo>,
    /// Whether the share has its name. Until some party's has, the key does not exist.
    pub(crate) named: bool,
    /// Who may use it.
    pub standing: Standing,
}

/// A party's share of a key.
pub(crate) struct Key {
    pub info: KeyInfo,
    pub shares: Vec<Share>,
}
