//! What is public about a key, and a party's share of it.

use std::fmt;
use std::str::FromStr;

use quorate_algebra::{Access, Curve};
use quorate_dsl::graph::Kind;
use quorate_engine::Share;
use quorate_programs::eddsa;
use quorate_programs::lakey::{self, Instance};
use serde::{Deserialize, Serialize};

use crate::{Error, Fault, Result};

/// The name of a key, which is safe as the name of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyName(String);

impl TryFrom<String> for KeyName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        if !plain || name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Err(Error::input(
                "a key's name is 1 to 64 of A-Z, a-z, 0-9, '.', '_' and '-', and starts with a letter or digit",
            ));
        }
        Ok(Self(name))
    }
}

impl FromStr for KeyName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A type of key. Its name is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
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
        let Self::Lakey(instance) = self else { return Ok(()) };
        instance.weakness().map_or(Ok(()), |weakness| {
            Err(Error::input(format!("{} is for measurement only, because {weakness}", instance.name()))
                .advise("a stored key is reg12 or reg32-1280"))
        })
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
        let name = if name.eq_ignore_ascii_case("lakey") { "lakey-reg12" } else { name };
        let mut all = eddsa::Scheme::all()
            .map(|scheme| Self::Eddsa(scheme.key_type()))
            .chain(Instance::ALL.map(Self::Lakey));
        let unknown = || Error::input("the types are ed25519, ed448, rescue-ed25519, rescue-ed448 and lakey");
        all.find(|key_type| key_type.to_string().eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }
}

impl TryFrom<String> for KeyType {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<KeyType> for String {
    fn from(key_type: KeyType) -> Self {
        key_type.to_string()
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
        self.check_value.get(lakey::CHECK_CURVE.point_bytes()..).unwrap_or_default()
    }

    pub(crate) fn lacks_digest(&self) -> bool {
        matches!(self.key_type, KeyType::Lakey(_)) && self.master_digest().is_empty()
    }

    /// Without a digest, nothing would show that a master key was shifted. So its `givers` must include an honest
    /// holder of every component.
    pub(crate) fn check_givers(&self, access: &Access, givers: &[usize]) -> Result<()> {
        if self.lacks_digest() && access.among(givers).is_none() {
            let cause = format!(
                "the master key {} has no digest yet, so these parties alone cannot vouch for it",
                self.name
            );
            return Err(
                Error::new(Fault::Unavailable, cause).advise("refresh it first, with every party there")
            );
        }
        Ok(())
    }

    /// Whether this is the key `old`, at any epoch. A master key that was stored without its digest gains it.
    pub(crate) fn continues(&self, old: &Self) -> bool {
        let mut before = Self { epoch: old.epoch, ..self.clone() };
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
    /// Why it is locked, if it is.
    pub lock: Option<String>,
}

/// A party's share of a key.
#[derive(Clone)]
pub(crate) struct Key {
    pub info: KeyInfo,
    pub shares: Vec<Share>,
}
