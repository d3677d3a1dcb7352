//! Public keys.

use pkcs8::der::asn1::BitStringRef;
use pkcs8::der::{Decode, EncodePem};
use pkcs8::{DecodePublicKey, EncodePublicKey, LineEnding, SubjectPublicKeyInfoRef};
use quorate_algebra::{Curve, Point, with_curve};
use ssh_key::public::{EcdsaPublicKey, Ed25519PublicKey, KeyData};

use super::{
    Error, decode_base64, edwards_algorithm, edwards_curve, foreign, json, pem_blocks, ssh,
};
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

    /// Reads the one public key of a file, in any form that `docs/cli.md` lists. A bare SEC 1 point is taken to be on
    /// `sec1_curve`.
    pub fn read(file: &[u8], sec1_curve: Curve) -> Result<Self> {
        if SubjectPublicKeyInfoRef::from_der(file).is_ok() {
            return Self::from_der(file);
        }
        let text = decode_text(file);
        if text
            .lines()
            .any(|line| line.trim_start().starts_with("@revoked"))
        {
            return Err(Error::Revoked);
        }
        let mut keys = Vec::new();
        keys.extend(
            pem_blocks(&text, "PUBLIC KEY")
                .iter()
                .map(|(_, der)| Self::from_der(der)),
        );
        keys.extend(ssh::keys(&text).iter().map(ssh::public_key));
        keys.extend(json::public_keys(&text));
        // One key may stand on several lines, as for several principals.
        let count = keys.len();
        keys.dedup_by(|a, b| a.is_ok() && a == b);
        match keys.pop() {
            Some(key) if keys.is_empty() => key,
            Some(_) => Err(Error::SeveralPublicKeys(count)),
            None => Self::from_bare(file, &text, sec1_curve),
        }
    }

    /// The same for BIP-340, where 32 bare bytes are the `x` of a point on secp256k1.
    pub fn read_x_only(file: &[u8]) -> Result<Self> {
        let bytes = decode_hex(&decode_text(file)).unwrap_or_else(|| file.to_vec().into());
        match bytes.len() {
            32 => Self::new(Curve::Secp256k1, &[&[2], &bytes[..]].concat()),
            _ => Self::read(file, Curve::Secp256k1),
        }
    }

    /// From a point or DER in hex or base64, or a point as it is.
    fn from_bare(file: &[u8], text: &str, sec1_curve: Curve) -> Result<Self> {
        let edwards = |len| {
            [Curve::Ed25519, Curve::Ed448]
                .into_iter()
                .find(|curve| curve.point_bytes() == Some(len))
        };
        let is_point =
            |bytes: &[u8]| edwards(bytes.len()).is_some() || [33, 65].contains(&bytes.len());
        let bytes = match (decode_hex(text), decode_base64(text)) {
            (Some(bytes), _) | (None, Some(bytes))
                if SubjectPublicKeyInfoRef::from_der(&bytes).is_ok() =>
            {
                return Self::from_der(&bytes);
            }
            (Some(bytes), _) if !bytes.is_empty() => bytes,
            (None, Some(bytes)) if is_point(&bytes) => bytes,
            _ if is_point(file) && !file.is_ascii() => file.to_vec().into(),
            _ if text.contains("PRIVATE KEY") || text.contains(ssh::PUTTY_START) => {
                return Err(Error::OnlyPrivate);
            }
            _ => return Err(foreign::public_key(text).unwrap_or(Error::NoPublicKey)),
        };
        Self::new(edwards(bytes.len()).unwrap_or(sec1_curve), &bytes)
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
        let line = ssh_key::PublicKey::new(self.ssh_data()?, comment).to_openssh();
        line.or(Err(Error::NotInOpenSsh(self.curve)))
    }

    /// A `signature` under this key as the SSH protocol has it, from RFC 8032's bytes or from DER.
    pub fn ssh_signature(&self, signature: Vec<u8>) -> Option<ssh_key::Signature> {
        match self.curve {
            Curve::P256 => p256::ecdsa::Signature::from_der(&signature)
                .ok()?
                .try_into()
                .ok(),
            _ => ssh_key::Signature::new(ssh_key::Algorithm::Ed25519, signature).ok(),
        }
    }

    /// The key as the SSH protocol has it.
    pub fn ssh_data(&self) -> Result<KeyData> {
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
        data().ok_or(Error::NotInOpenSsh(self.curve))
    }
}
