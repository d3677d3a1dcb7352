//! Public keys, and ECDSA signatures in DER.

use pkcs8::der::asn1::{BitStringRef, UintRef};
use pkcs8::der::{Decode, Encode, EncodePem};
use pkcs8::{DecodePublicKey, EncodePublicKey, LineEnding, SubjectPublicKeyInfoRef};
use quorate_algebra::{Curve, Point, with_curve};
use quorate_programs::ecdsa::Signature;
use ssh_key::public::{EcdsaPublicKey, Ed25519PublicKey, KeyData};

use quorate_files::{decode_hex, decode_text};

use super::{edwards_algorithm, edwards_curve, pem_blocks};
use crate::{Error, Result};

/// A point of a curve's group, other than the identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    curve: Curve,
    bytes: Vec<u8>,
}

impl PublicKey {
    /// From RFC 8032's encoding, or either of SEC 1's.
    pub fn new(curve: Curve, bytes: &[u8]) -> Result<Self> {
        let compressed = match curve {
            Curve::Secp256k1 => {
                k256::PublicKey::from_sec1_bytes(bytes).ok().map(|key| key.to_projective().encode())
            }
            Curve::P256 => {
                p256::PublicKey::from_sec1_bytes(bytes).ok().map(|key| key.to_projective().encode())
            }
            _ => {
                with_curve!(curve, P => P::decode(bytes).filter(|&point| point != P::default()).map(P::encode))
            }
        };
        Ok(Self {
            curve,
            bytes: compressed.ok_or_else(|| Error::input(format!("this is no public key of {curve:?}")))?,
        })
    }

    /// Reads PEM, DER, an OpenSSH line or hex. Hex of a SEC 1 point is taken to be on `sec1_curve`.
    pub fn read(file: &[u8], sec1_curve: Curve) -> Result<Self> {
        if SubjectPublicKeyInfoRef::from_der(file).is_ok() {
            return Self::from_der(file);
        }
        let text = decode_text(file);
        if let [(_, der)] = &pem_blocks(&text, "PUBLIC KEY")[..] {
            return Self::from_der(der);
        }
        if let Ok(key) =
            ssh_key::PublicKey::from_openssh(&text.split_whitespace().take(2).collect::<Vec<_>>().join(" "))
        {
            return match key.key_data() {
                KeyData::Ed25519(key) => Self::new(Curve::Ed25519, &key.0),
                KeyData::Ecdsa(EcdsaPublicKey::NistP256(point)) => Self::new(Curve::P256, point.as_bytes()),
                _ => Err(other_algorithm()),
            };
        }
        let bytes = decode_hex(&text)
            .filter(|bytes| !bytes.is_empty())
            .ok_or_else(|| Error::input("expected one public key in PEM, DER, OpenSSH's form or hex"))?;
        let edwards =
            [Curve::Ed25519, Curve::Ed448].into_iter().find(|curve| curve.point_bytes() == bytes.len());
        Self::new(edwards.unwrap_or(sec1_curve), &bytes)
    }

    pub(super) fn from_der(der: &[u8]) -> Result<Self> {
        let info =
            SubjectPublicKeyInfoRef::from_der(der).map_err(|_| Error::input("the public key is damaged"))?;
        let curve = edwards_curve(info.algorithm.oid)
            .or_else(|| k256::PublicKey::from_public_key_der(der).ok().map(|_| Curve::Secp256k1))
            .or_else(|| p256::PublicKey::from_public_key_der(der).ok().map(|_| Curve::P256));
        Self::new(curve.ok_or_else(other_algorithm)?, info.subject_public_key.raw_bytes())
    }

    /// The curve.
    pub fn curve(&self) -> Curve {
        self.curve
    }

    /// The compressed encoding.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The key as OpenSSL writes it.
    pub fn to_pem(&self) -> String {
        let pem = || match edwards_algorithm(self.curve) {
            Some(algorithm) => {
                let subject_public_key = BitStringRef::from_bytes(&self.bytes).ok()?;
                SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_pem(LineEnding::LF).ok()
            }
            None if self.curve == Curve::P256 => {
                p256::PublicKey::from_sec1_bytes(&self.bytes).ok()?.to_public_key_pem(LineEnding::LF).ok()
            }
            None => {
                k256::PublicKey::from_sec1_bytes(&self.bytes).ok()?.to_public_key_pem(LineEnding::LF).ok()
            }
        };
        pem().expect("the key is a point of its curve")
    }

    /// The key as a line of `authorized_keys`, for the curves that OpenSSH has.
    pub fn to_ssh(&self, comment: &str) -> Result<String> {
        let data = || match self.curve {
            Curve::Ed25519 => Some(KeyData::Ed25519(Ed25519PublicKey::try_from(&self.bytes[..]).ok()?)),
            Curve::P256 => {
                let uncompressed = p256::PublicKey::from_sec1_bytes(&self.bytes).ok()?.to_sec1_bytes();
                EcdsaPublicKey::from_sec1_bytes(&uncompressed).ok().map(KeyData::Ecdsa)
            }
            Curve::Ed448 | Curve::Secp256k1 | Curve::Field127 => None,
        };
        let line = data().and_then(|data| ssh_key::PublicKey::new(data, comment).to_openssh().ok());
        line.ok_or_else(|| {
            Error::input(format!("OpenSSH has no {:?} keys; use --format pem or hex", self.curve))
        })
    }
}

fn other_algorithm() -> Error {
    Error::input("the public key is not on Ed25519, Ed448, secp256k1 or P-256")
}

/// The signature as OpenSSL reads it.
pub fn ecdsa_to_der(signature: &Signature) -> Vec<u8> {
    let der = || [UintRef::new(&signature.r)?, UintRef::new(&signature.s)?].to_der();
    der().expect("two short integers")
}

/// The way back. DER has no recovery id, so that is zero.
pub fn ecdsa_from_der(der: &[u8]) -> Option<Signature> {
    let padded = |integer: &UintRef| {
        Some([&vec![0; 32usize.checked_sub(integer.as_bytes().len())?], integer.as_bytes()].concat())
    };
    let [r, s] = &Vec::<UintRef>::from_der(der).ok()?[..] else { return None };
    Signature::from_bytes(&[padded(r)?, padded(s)?, vec![0]].concat())
}
