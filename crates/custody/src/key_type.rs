//! The types of key: their names, their secrets, and what each can be imported from.

use std::fmt;
use std::str::FromStr;

use quorate_algebra::{Curve, Field, Point, with_curve};
use quorate_dsl::graph::Kind;
use quorate_files::keys::{PublicKey, Seed};
use quorate_programs::lakey::{self, Instance};
use quorate_programs::{eddsa, hd};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use zeroize::Zeroizing;

use crate::{Error, Result, refuse};

/// A type of key. Its name is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub enum KeyType {
    /// A signing key of RFC 8032, or of a variant.
    Eddsa(eddsa::KeyType),
    /// A master key, which derives a key for each identity.
    Lakey(Instance),
    /// A signing key on secp256k1 or P-256.
    Scalar(Curve),
    /// A wallet's seed of so many bytes, which derives a key for each path.
    Hd(usize),
}

impl KeyType {
    pub(crate) fn curve(self) -> Curve {
        match self {
            Self::Eddsa(key_type) => key_type.curve(),
            Self::Lakey(_) => lakey::CHECK_CURVE,
            Self::Scalar(curve) => curve,
            Self::Hd(_) => hd::SEED_CURVE,
        }
    }

    /// Whether it derives keys, and does not sign itself.
    pub fn is_master(self) -> bool {
        matches!(self, Self::Lakey(_) | Self::Hd(_))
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

    pub(crate) fn secrets(self) -> Vec<Kind> {
        match self {
            Self::Eddsa(key_type) => key_type.secrets(),
            Self::Lakey(instance) => instance.secrets(),
            Self::Scalar(_) => vec![Kind::Scalars(1)],
            Self::Hd(bytes) => vec![Kind::Bits(8 * bytes)],
        }
    }

    /// What a client splits when it imports such a key.
    pub(crate) fn imported(self) -> Result<Kind> {
        match self {
            Self::Eddsa(key_type) => Ok(Kind::Bits(8 * key_type.seed_len())),
            Self::Lakey(_) => refuse!("a lakey master key cannot be imported"),
            Self::Scalar(_) | Self::Hd(_) => Ok(self.secrets()[0]),
        }
    }

    /// The public key that an imported `secret` gives, or for a wallet's seed its check value.
    pub(crate) fn public_value(self, secret: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Eddsa(key_type) => Some(eddsa::public_key_of_seed(key_type, secret)),
            Self::Lakey(_) => None,
            Self::Scalar(curve) => curve.generator_times(secret),
            Self::Hd(_) => Some(hd::check_value_of(secret)),
        }
    }

    /// The type and the secret to import from `seed`, if it is of this type. A wallet's seed may have any length that BIP-32 allows.
    ///
    /// A file whose two halves differ is damaged, and its seed would sign under another key than its owner's.
    pub fn import(self, mut seed: Seed) -> Result<(Self, Zeroizing<Vec<u8>>)> {
        let given = seed.bytes.len();
        let len = self.imported()?.bytes(self.curve());
        match (self, seed.curve) {
            (Self::Hd(_), _) if hd::SEED_BYTES.contains(&given) => {
                return Ok((Self::Hd(given), seed.bytes));
            }
            (Self::Hd(_), _) => {
                refuse!("the seed has {given} bytes, but that of a wallet has 16 to 64")
            }
            (_, Some(curve)) if curve != self.curve() => {
                refuse!("this is a key on {curve}, but --type is {self}")
            }
            (Self::Eddsa(key_type), Some(_)) if key_type.is_rescue() => {
                refuse!(
                    "as {self} this key would get another public key; only a seed in hex is taken"
                )
            }
            _ if given != len => {
                refuse!("the seed has {given} bytes, but that of {self} has {len}")
            }
            (Self::Scalar(curve), _) => {
                seed.bytes.reverse();
                if !is_private_key(curve, &seed.bytes) {
                    refuse!(
                        "a private key on {curve} is above zero and below the order of the curve"
                    );
                }
            }
            _ => {}
        }
        let compressed = |key| {
            PublicKey::new(self.curve(), key)
                .ok()
                .map(|key| key.bytes().to_vec())
        };
        if seed
            .public_keys
            .iter()
            .any(|key| compressed(key) != self.public_value(&seed.bytes))
        {
            refuse!("the public key in the file does not belong to its private key");
        }
        Ok((self, seed.bytes))
    }
}

fn is_private_key(curve: Curve, scalar: &[u8]) -> bool {
    fn on<P: Point>(scalar: &[u8]) -> bool {
        P::Scalar::from_integer(scalar).is_some_and(|scalar| scalar != P::Scalar::ZERO)
    }
    with_curve!(curve, P => on::<P>(scalar)) == Some(true)
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Eddsa(key_type) => f.pad(key_type.pure_scheme().name()),
            Self::Lakey(instance) => f.pad(&format!("lakey-{}", instance.name())),
            Self::Scalar(Curve::P256) => f.pad("p256"),
            Self::Scalar(_) => f.pad("secp256k1"),
            Self::Hd(bytes) if bytes == hd::SEED_BYTES.end() => f.pad("hd"),
            Self::Hd(bytes) => f.pad(&format!("hd-{bytes}")),
        }
    }
}

impl FromStr for KeyType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = name.to_lowercase();
        let name = match &name[..] {
            "lakey" => "lakey-reg12",
            "p-256" | "prime256v1" | "secp256r1" => "p256",
            name => name,
        };
        let mut all = eddsa::Scheme::all()
            .map(|scheme| Self::Eddsa(scheme.key_type()))
            .chain(Instance::ALL.map(Self::Lakey))
            .chain([Curve::Secp256k1, Curve::P256].map(Self::Scalar))
            .chain(hd::SEED_BYTES.map(Self::Hd));
        all.find(|key_type| key_type.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::input("the types are ed25519, ed448, rescue-ed25519, rescue-ed448, secp256k1, p256, lakey and hd")
        })
    }
}
