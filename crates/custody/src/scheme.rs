//! The one table that says how each type of key signs. Signers, parties and verifiers all read it.

use std::io::{self, Read};
use std::path::Path;

use quorate_algebra::Curve;
use quorate_files::{decode_hex, decode_text};
use quorate_programs::{ecdsa, eddsa, wallet};
use serde::{Deserialize, Serialize};

use crate::{About, KeyInfo, KeyType, Result, refuse};

/// A file with a digest is read up to so many bytes.
const DIGEST_FILE: usize = 1 << 10;

/// A signature scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub enum Scheme {
    /// One of RFC 8032's, or a variant.
    Eddsa(eddsa::Scheme),
    /// ECDSA over SHA-256, with low `s`.
    #[display("ECDSA")]
    Ecdsa(Curve),
    /// The same over a digest of 32 bytes, which the caller has computed.
    #[display("ecdsa-digest")]
    EcdsaDigest(Curve),
    /// BIP-340, under the key's x-only public key.
    #[display("bip340")]
    Bip340,
    /// The same under the key that BIP-86 makes of it.
    #[display("taproot")]
    Taproot,
}

impl KeyInfo {
    /// How this key signs unless told otherwise; or, given a curve, how a key that it derives there does.
    pub fn scheme(&self, derived: Option<Curve>) -> Result<Scheme> {
        let Self { name, key_type, .. } = self;
        match (*key_type, derived) {
            (KeyType::Eddsa(key_type), None) => Ok(Scheme::Eddsa(key_type.pure_scheme())),
            (KeyType::Scalar(curve), None) => Scheme::on(curve),
            (KeyType::Lakey(instance), Some(curve)) if instance.derives(curve) => Scheme::on(curve),
            (KeyType::Hd(_), Some(curve @ (Curve::Secp256k1 | Curve::P256 | Curve::Ed25519))) => {
                Scheme::on(curve)
            }
            (KeyType::Lakey(_) | KeyType::Hd(_), Some(curve)) => {
                refuse!("the key {name} derives no {curve} key")
            }
            (KeyType::Lakey(_), None) => {
                refuse!("{name} is a master key; name an identity with --id")
            }
            (KeyType::Hd(_), None) => {
                refuse!("{name} is a wallet's seed; name one of its keys with --path")
            }
            (KeyType::Eddsa(_) | KeyType::Scalar(_), Some(_)) => refuse!(
                "{name} is of type {key_type}; only a lakey key takes identities and --curve, and an hd key paths"
            ),
        }
    }

    /// Refuses a `scheme` that is not one of this key's, or if it `derives`, of a key that it derives.
    pub fn check_scheme(&self, derives: bool, scheme: Scheme) -> Result<()> {
        let own = self.scheme(derives.then(|| scheme.curve()))?.with_others();
        if !own.contains(&scheme) {
            refuse!(
                "--scheme {scheme}: the key {} signs with {}",
                self.name,
                itertools::join(own, ", ")
            );
        }
        Ok(())
    }
}

impl Scheme {
    /// The usual scheme of a public key on `curve`.
    pub fn on(curve: Curve) -> Result<Self> {
        match curve {
            Curve::Ed25519 => Ok(Self::Eddsa(eddsa::KeyType::Ed25519.pure_scheme())),
            Curve::Ed448 => Ok(Self::Eddsa(eddsa::KeyType::Ed448.pure_scheme())),
            Curve::Secp256k1 | Curve::P256 => Ok(Self::Ecdsa(curve)),
            Curve::Field127 => refuse!("a field alone has no signatures"),
        }
    }

    /// The scheme of this `name`, in any letter case. ECDSA is on P-256 if that is the key's `curve`, and otherwise on secp256k1.
    pub fn named(name: &str, curve: Curve) -> Result<Self> {
        let curve = if curve == Curve::P256 {
            curve
        } else {
            Curve::Secp256k1
        };
        let others = [
            Self::Ecdsa(curve),
            Self::EcdsaDigest(curve),
            Self::Bip340,
            Self::Taproot,
        ];
        let all = Vec::from_iter(eddsa::Scheme::all().map(Self::Eddsa).chain(others));
        match all
            .iter()
            .find(|scheme| scheme.to_string().eq_ignore_ascii_case(name))
        {
            Some(&scheme) => Ok(scheme),
            None => refuse!(
                "the schemes are {}",
                itertools::join(all, ", ").to_lowercase()
            ),
        }
    }

    /// Every scheme of a key that signs in this one.
    fn with_others(self) -> Vec<Self> {
        match (self, self.curve()) {
            (Self::Eddsa(scheme), _) => eddsa::Scheme::all()
                .filter(|other| other.key_type() == scheme.key_type())
                .map(Self::Eddsa)
                .collect(),
            (_, curve @ Curve::Secp256k1) => vec![
                Self::Ecdsa(curve),
                Self::EcdsaDigest(curve),
                Self::Bip340,
                Self::Taproot,
            ],
            (_, curve) => vec![Self::Ecdsa(curve), Self::EcdsaDigest(curve)],
        }
    }

    /// Its curve.
    pub fn curve(self) -> Curve {
        match self {
            Self::Eddsa(scheme) => scheme.key_type().curve(),
            Self::Ecdsa(curve) | Self::EcdsaDigest(curve) => curve,
            Self::Bip340 | Self::Taproot => Curve::Secp256k1,
        }
    }

    /// Whether it is BIP-340, under either key.
    pub fn is_schnorr(self) -> bool {
        matches!(self, Self::Bip340 | Self::Taproot)
    }

    /// The scheme as its program knows it.
    pub(crate) fn program(self) -> itertools::Either<eddsa::Scheme, wallet::Scheme> {
        use itertools::Either::{Left, Right};
        match self {
            Self::Eddsa(scheme) => Left(scheme),
            Self::Ecdsa(_) => Right(wallet::Scheme::Ecdsa),
            Self::EcdsaDigest(_) => Right(wallet::Scheme::EcdsaDigest),
            Self::Bip340 => Right(wallet::Scheme::Bip340),
            Self::Taproot => Right(wallet::Scheme::Taproot),
        }
    }

    /// What the parties are given to sign the file at `path`: its bytes, or under a prehash scheme its digest.
    pub fn read_message(self, context: &[u8], path: &Path) -> Result<Vec<u8>> {
        self.message(context, quorate_files::open(path)?)
            .about(path)
    }

    /// The same for an open `file`. Under `ecdsa-digest` it has 32 bytes, or 64 hex digits.
    pub fn message(self, context: &[u8], file: impl Read) -> io::Result<Vec<u8>> {
        let limit = match self {
            Self::Eddsa(scheme) => {
                let message = scheme.read_message(file)?;
                return scheme
                    .shape(context, &message)
                    .map(|_| message)
                    .map_err(io::Error::other);
            }
            Self::EcdsaDigest(_) => DIGEST_FILE,
            _ => ecdsa::MAX_MESSAGE,
        };
        let mut message = Vec::new();
        file.take(limit as u64 + 1).read_to_end(&mut message)?;
        if matches!(self, Self::EcdsaDigest(_))
            && message.len() != 32
            && let Some(digest) = decode_hex(&decode_text(&message))
        {
            message = digest.to_vec();
        }
        self.check_length(message.len()).map_err(io::Error::other)?;
        Ok(message)
    }

    /// Refuses a length that no message has, in a scheme other than EdDSA.
    pub(crate) fn check_length(self, len: usize) -> Result<()> {
        match self {
            Self::EcdsaDigest(_) if len != 32 => {
                let len = if len > DIGEST_FILE {
                    "more".into()
                } else {
                    len.to_string()
                };
                refuse!(
                    "ecdsa-digest signs a digest of 32 bytes, or 64 hex digits, but this has {len} bytes"
                )
            }
            _ if len > ecdsa::MAX_MESSAGE => refuse!("{self} signs up to 64 MiB"),
            _ => Ok(()),
        }
    }
}
