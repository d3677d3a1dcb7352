//! Public keys, and ECDSA signatures in DER.

use pkcs8::der::asn1::{BitStringRef, UintRef};
use pkcs8::der::{Decode, Encode, EncodePem};
use pkcs8::{DecodePublicKey, EncodePublicKey, LineEnding, SubjectPublicKeyInfoRef};
use quorate_algebra::{Curve, Point, with_curve};
use ssh_key::public::{EcdsaPublicKey, Ed25519PublicKey, KeyData};

use super::{Error, edwards_algorithm, edwards_curve, pem_blocks};
use crate::{decode_hex, decode_text};

type Result<T> = std::result::Result<T, Error>;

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
            Curve::Ed25519 | Curve::Ed448 | Curve::Field127 => {
                with_curve!(curve, P => P::decode(bytes).filter(|&point| point != P::default()).map(P::encode)).flatten()
            }
        };
        Ok(Self {
            curve,
            bytes: compressed.ok_or(Error::NoPoint(curve))?,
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
        if let Ok(key) = ssh_key::PublicKey::from_openssh(
            &text
                .split_whitespace()
                .take(2)
                .collect::<Vec<_>>()
                .join(" "),
        ) {
            return match key.key_data() {
                KeyData::Ed25519(key) => Self::new(Curve::Ed25519, &key.0),
                KeyData::Ecdsa(EcdsaPublicKey::NistP256(point)) => {
                    Self::new(Curve::P256, point.as_bytes())
                }
                _ => Err(Error::OtherPublicKey),
            };
        }
        let bytes = decode_hex(&text)
            .filter(|bytes| !bytes.is_empty())
            .ok_or(Error::NoPublicKey)?;
        let edwards = [Curve::Ed25519, Curve::Ed448]
            .into_iter()
            .find(|curve| curve.point_bytes() == Some(bytes.len()));
        Self::new(edwards.unwrap_or(sec1_curve), &bytes)
    }

    pub(super) fn from_der(der: &[u8]) -> Result<Self> {
        let info = SubjectPublicKeyInfoRef::from_der(der).or(Err(Error::DamagedPublicKey))?;
        let curve = match edwards_curve(info.algorithm.oid) {
            Some(curve) => curve,
            None if k256::PublicKey::from_public_key_der(der).is_ok() => Curve::Secp256k1,
            None if p256::PublicKey::from_public_key_der(der).is_ok() => Curve::P256,
            None => return Err(Error::OtherPublicKey),
        };
        Self::new(curve, info.subject_public_key.raw_bytes())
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
        let pem = || match self.curve {
            Curve::Ed25519 | Curve::Ed448 => {
                let algorithm = edwards_algorithm(self.curve)?;
                let subject_public_key = BitStringRef::from_bytes(&self.bytes).ok()?;
                SubjectPublicKeyInfoRef {
                    algorithm,
                    subject_public_key,
                }
                .to_pem(LineEnding::LF)
                .ok()
            }
            Curve::P256 => p256::PublicKey::from_sec1_bytes(&self.bytes)
                .ok()?
                .to_public_key_pem(LineEnding::LF)
                .ok(),
            Curve::Field127 => None,
            Curve::Secp256k1 => k256::PublicKey::from_sec1_bytes(&self.bytes)
                .ok()?
                .to_public_key_pem(LineEnding::LF)
                .ok(),
        };
        pem().expect("the key is a point of its curve")
    }

    /// The key as a line of `authorized_keys`, for the curves that OpenSSH has.
    pub fn to_ssh(&self, comment: &str) -> Result<String> {
        let data = || match self.curve {
            Curve::Ed25519 => Some(KeyData::Ed25519(
                Ed25519PublicKey::try_from(&self.bytes[..]).ok()?,
            )),
            Curve::P256 => {
                let uncompressed = p256::PublicKey::from_sec1_bytes(&self.bytes)
                    .ok()?
                    .to_sec1_bytes();
                EcdsaPublicKey::from_sec1_bytes(&uncompressed)
                    .ok()
                    .map(KeyData::Ecdsa)
            }
            Curve::Ed448 | Curve::Secp256k1 | Curve::Field127 => None,
        };
        let line = data().and_then(|data| ssh_key::PublicKey::new(data, comment).to_openssh().ok());
        line.ok_or(Error::NotInOpenSsh(self.curve))
    }
}

/// The signature with this big-endian `r` and `s`, as OpenSSL reads it.
pub fn ecdsa_to_der([r, s]: [[u8; 32]; 2]) -> Vec<u8> {
    let der = || [UintRef::new(&r)?, UintRef::new(&s)?].to_der();
    der().expect("two short integers")
}

/// The way back.
pub fn ecdsa_from_der(der: &[u8]) -> Option<[[u8; 32]; 2]> {
    let padded = |integer: &UintRef| {
        [
            &vec![0; 32usize.checked_sub(integer.as_bytes().len())?],
            integer.as_bytes(),
        ]
        .concat()
        .try_into()
        .ok()
    };
    let [r, s] = &Vec::<UintRef>::from_der(der).ok()?[..] else {
        return None;
    };
    Some([padded(r)?, padded(s)?])
}
