//! All that a signer and a verifier must have alike, beside the key and the message.

use std::io::{self, Read};

use quorate_files::keys::{ecdsa_from_der, ecdsa_to_der};
use quorate_programs::{bip340, ecdsa, eddsa};

use crate::{Error, Result, Scheme, refuse};

/// How a signature is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Encoding {
    /// ECDSA's two integers in DER, as OpenSSL and Bitcoin have them.
    Der,
    /// For ECDSA, `r` and `s` in 32 big-endian bytes each. Every other scheme has only this one, which is that of its standard.
    Raw,
    /// `r`, `s`, and the byte 0 or 1 that recovers the public key, as Ethereum has them.
    Recoverable,
}

/// A scheme, with its context and its encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The scheme.
    pub scheme: Scheme,
    /// RFC 8032's context. No other scheme takes one.
    pub context: Vec<u8>,
    /// The encoding.
    pub encoding: Encoding,
}

impl Encoding {
    /// The one that an ECDSA `signature` has, if it has any.
    pub fn of(signature: &[u8]) -> Self {
        match signature.len() {
            _ if ecdsa_from_der(signature).is_some() => Self::Der,
            65 => Self::Recoverable,
            _ => Self::Raw,
        }
    }
}

impl Format {
    /// With no context, and for ECDSA in DER.
    pub fn new(scheme: Scheme) -> Self {
        let mut format = Self {
            scheme,
            context: Vec::new(),
            encoding: Encoding::Raw,
        };
        if format.is_ecdsa() {
            format.encoding = Encoding::Der;
        }
        format
    }

    /// Whether it has a choice of encodings.
    pub fn is_ecdsa(&self) -> bool {
        matches!(self.scheme, Scheme::Ecdsa(_) | Scheme::EcdsaDigest(_))
    }

    /// Refuses a context or an encoding that the scheme does not take.
    pub fn check(&self) -> Result<()> {
        let Self {
            scheme,
            context,
            encoding,
        } = self;
        match scheme {
            _ if *encoding != Encoding::Raw && !self.is_ecdsa() => {
                refuse!("--encoding {encoding}: that is for ECDSA, and {scheme} has one encoding")
            }
            Scheme::Eddsa(scheme) => scheme.check_context(context).map_err(Error::input),
            _ if !context.is_empty() => refuse!("{scheme} takes no context"),
            _ => Ok(()),
        }
    }

    /// The signature, from the output of its program.
    pub(crate) fn encode(&self, mut output: Vec<u8>) -> Option<Vec<u8>> {
        if self.is_ecdsa() {
            let ecdsa::Signature { r, s, .. } = ecdsa::Signature::from_bytes(&output)?;
            match self.encoding {
                Encoding::Der => output = ecdsa_to_der([r, s]),
                Encoding::Raw => output = [r, s].concat(),
                Encoding::Recoverable => {}
            }
        }
        Some(output)
    }

    /// Whether `signature` is valid on a `file`, under a compressed `public_key`. For Taproot that is the internal key.
    pub fn verify(&self, public_key: &[u8], file: impl Read, signature: &[u8]) -> io::Result<bool> {
        Ok(match self.scheme {
            Scheme::Eddsa(scheme) => {
                eddsa::verify_file(scheme, public_key, &self.context, file, signature)?
            }
            Scheme::Ecdsa(_) => self.is_ecdsa_of(public_key, &ecdsa::digest_of(file)?, signature),
            scheme => self.verify_message(public_key, &scheme.message(&[], file)?, signature),
        })
    }

    /// The same on a `message` as [`Scheme::message`] gives it.
    pub fn verify_message(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> bool {
        let is_schnorr = |key: Option<&[u8]>| {
            key.and_then(|key| key.get(1..))
                .is_some_and(|key| bip340::verify(key, message, signature))
        };
        match self.scheme {
            Scheme::Eddsa(scheme) => {
                eddsa::verify(scheme, public_key, &self.context, message, signature)
            }
            Scheme::Ecdsa(_) => ecdsa::digest_of(message)
                .is_ok_and(|digest| self.is_ecdsa_of(public_key, &digest, signature)),
            Scheme::EcdsaDigest(_) => self.is_ecdsa_of(public_key, message, signature),
            Scheme::Bip340 => is_schnorr(Some(public_key)),
            Scheme::Taproot => is_schnorr(bip340::output_key(public_key).as_deref()),
        }
    }

    fn is_ecdsa_of(&self, public_key: &[u8], digest: &[u8], signature: &[u8]) -> bool {
        let (integers, stated) = match (self.encoding, signature.as_chunks()) {
            (Encoding::Der, _) => (ecdsa_from_der(signature), None),
            (Encoding::Raw, (&[r, s], [])) => (Some([r, s]), None),
            (Encoding::Recoverable, (&[r, s], &[id])) => (Some([r, s]), Some(id)),
            _ => (None, None),
        };
        integers
            .and_then(|[r, s]| {
                ecdsa::Signature {
                    r,
                    s,
                    recovery_id: 0,
                }
                .recovery_id(self.scheme.curve(), public_key, digest)
            })
            .is_some_and(|id| stated.is_none_or(|stated| stated == id))
    }
}
