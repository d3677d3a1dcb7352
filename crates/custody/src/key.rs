//! What is public about a key, and a party's share of it.

use std::str::FromStr;

use quorate_algebra::{Point, Quorum, Replicated, Secp256k1};
use quorate_engine::Share;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Error, KeyType, Result, Standing, refuse};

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

    /// The fields of the program that confirms it.
    pub(crate) fn public_values(&self) -> [(&'static str, Vec<u8>); 3] {
        [
            ("public key", self.public_key.clone()),
            ("check value", self.check_value.clone()),
            ("digest", self.master_digest().into()),
        ]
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

    /// What no refresh changes of it.
    pub(crate) fn lasting(&self) -> Self {
        let mut key = Self {
            epoch: 0,
            ..self.clone()
        };
        key.check_value.truncate(Secp256k1::BYTES);
        key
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
