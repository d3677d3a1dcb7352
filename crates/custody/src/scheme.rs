//! The one table that says how each type of key signs. Signers, parties and verifiers all read it.

use std::io::{self, Read};
use std::path::Path;

use quorate_algebra::Curve;
use quorate_files::keys::{ecdsa_from_der, ecdsa_to_der};
use quorate_programs::{ecdsa, eddsa};
use serde::{Deserialize, Serialize};

use crate::{About, Error, KeyInfo, KeyType, Result, refuse};

/// A signature scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub enum Scheme {
    /// One of RFC 8032's, or a variant.
    Eddsa(eddsa::Scheme),
    /// ECDSA over SHA-256, with low `s`, in DER.
    #[display("ECDSA")]
    Ecdsa(Curve),
}

impl KeyInfo {
    /// How this key signs unless told otherwise; or, given a curve, how a key that it derives there does.
    pub fn scheme(&self, derived: Option<Curve>) -> Result<Scheme> {
        let Self { name, key_type, .. } = self;
        match (*key_type, derived) {
            (KeyType::Eddsa(key_type), None) => Ok(Scheme::Eddsa(key_type.pure_scheme())),
            (KeyType::Lakey(instance), Some(curve)) if instance.derives(curve) => Scheme::on(curve),
            (KeyType::Lakey(_), Some(curve)) => refuse!("the key {name} derives no {curve} key"),
            (KeyType::Lakey(_), None) => {
                refuse!("{name} is a master key; name an identity with --id")
            }
            (KeyType::Eddsa(_), Some(_)) => refuse!(
                "{name} is of type {key_type}; only a lakey key takes identities and --curve"
            ),
        }
    }

    /// Refuses a `scheme` that is not one of this key's, or if it `derives`, of a key that it derives.
    pub fn check_scheme(&self, derives: bool, scheme: Scheme) -> Result<()> {
        let own = match self.scheme(derives.then(|| scheme.curve()))? {
            Scheme::Eddsa(pure) => eddsa::Scheme::all()
                .filter(|own| own.key_type() == pure.key_type())
                .map(Scheme::Eddsa)
                .collect(),
            only => vec![only],
        };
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

    /// The scheme that is `wanted` in its place, if any, and a `context` that the result takes.
    pub fn choose(
        self,
        wanted: Option<eddsa::Scheme>,
        context: Option<Vec<u8>>,
    ) -> Result<(Self, Vec<u8>)> {
        match self {
            Self::Eddsa(default) => {
                let scheme = wanted.unwrap_or(default);
                let context = context.unwrap_or_default();
                scheme.check_context(&context).map_err(Error::input)?;
                Ok((Self::Eddsa(scheme), context))
            }
            Self::Ecdsa(_) if wanted.is_none() && context.is_none() => Ok((self, Vec::new())),
            Self::Ecdsa(_) => {
                refuse!("the key is an ECDSA key, which takes no --scheme and no context")
            }
        }
    }

    /// Its curve.
    pub fn curve(self) -> Curve {
        match self {
            Self::Eddsa(scheme) => scheme.key_type().curve(),
            Self::Ecdsa(curve) => curve,
        }
    }

    /// What the parties are given to sign the file at `path`: its bytes, or under a prehash scheme its digest.
    pub fn read_message(self, context: &[u8], path: &Path) -> Result<Vec<u8>> {
        let Self::Eddsa(scheme) = self else {
            return Ok(std::mem::take(&mut *quorate_files::read(
                path,
                ecdsa::MAX_MESSAGE,
            )?));
        };
        let message = scheme
            .read_message(quorate_files::open(path)?)
            .about(path)?;
        scheme.shape(context, &message).about(path)?;
        Ok(message)
    }

    /// The signature in its usual form, from the output of its program.
    pub(crate) fn encode(self, output: Vec<u8>) -> Option<Vec<u8>> {
        match self {
            Self::Eddsa(_) => Some(output),
            Self::Ecdsa(_) => ecdsa::Signature::from_bytes(&output)
                .map(|signature| ecdsa_to_der([signature.r, signature.s])),
        }
    }

    /// Whether `signature` is valid on a `file` of any size.
    pub fn verify(
        self,
        public_key: &[u8],
        context: &[u8],
        file: impl Read,
        signature: &[u8],
    ) -> io::Result<bool> {
        match self {
            Self::Eddsa(scheme) => eddsa::verify_file(scheme, public_key, context, file, signature),
            Self::Ecdsa(curve) => ecdsa_from_der(signature).map_or(Ok(false), |[r, s]| {
                ecdsa::Signature {
                    r,
                    s,
                    recovery_id: 0,
                }
                .verify_file(curve, public_key, file)
            }),
        }
    }
}
