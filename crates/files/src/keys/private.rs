//! Private keys: reading the seed of one to import, and writing one that is exported.

use pkcs8::der::Encode;
use pkcs8::der::asn1::OctetStringRef;
use pkcs8::{EncodePrivateKey, LineEnding, PrivateKeyInfoRef, SecretDocument};
use quorate_algebra::Curve;
use zeroize::Zeroizing;

use super::{
    Bytes, Error, PublicKey, decode_base64, edwards_algorithm, foreign, json, pem_blocks, pkcs, ssh,
};
use crate::{decode_hex, decode_text};

/// The seed of an EdDSA key or of a wallet, or the big-endian scalar of an ECDSA key.
pub struct Seed {
    /// The curve, if the file shows it. A seed alone does not.
    pub curve: Option<Curve>,
    /// The seed.
    pub bytes: Bytes,
    /// The public keys that the file gives beside it. Whoever uses the seed compares them with its own.
    pub public_keys: Vec<Vec<u8>>,
}

impl Seed {
    pub(super) fn new(curve: Curve, seed: &[u8], public_key: Option<&[u8]>) -> Self {
        Self {
            curve: Some(curve),
            bytes: seed.to_vec().into(),
            public_keys: public_key.into_iter().map(Vec::from).collect(),
        }
    }

    /// From a seed alone, or from a secret key as NaCl has it: the seed and then the public key.
    pub(super) fn from_bytes(bytes: Bytes) -> Self {
        let (first, second) = bytes.split_at(bytes.len() / 2);
        match bytes.len() {
            64 => Self::new(Curve::Ed25519, first, Some(second)),
            114 => Self::new(Curve::Ed448, first, Some(second)),
            _ => Self::bare(bytes),
        }
    }

    pub(super) fn bare(bytes: Bytes) -> Self {
        Self {
            curve: None,
            bytes,
            public_keys: Vec::new(),
        }
    }

    /// From a scalar, whose leading zeros some tools leave out.
    pub(super) fn scalar(curve: Option<Curve>, scalar: &[u8], public_key: Option<&[u8]>) -> Self {
        let zeros = [0; 32];
        Self {
            curve,
            bytes: [zeros.get(scalar.len()..).unwrap_or_default(), scalar]
                .concat()
                .into(),
            public_keys: public_key.into_iter().map(Vec::from).collect(),
        }
    }
}

/// The passphrase of an encrypted key, in each way that it can be meant.
pub struct Passphrase(Vec<Bytes>);

impl Passphrase {
    /// Exactly these bytes.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(vec![bytes.into()])
    }

    /// The first line of a file, in any encoding. An editor may have added a byte order mark or a carriage return, which
    /// are no part of a passphrase that was typed. But OpenSSL keeps both, if it encrypted the key with this very file.
    pub fn from_file(file: &[u8]) -> Self {
        let first_line = |bytes: &[u8], ends: &[u8]| {
            let line = bytes.split(|byte| ends.contains(byte)).next();
            Bytes::new(line.unwrap_or_default().into())
        };
        let text = Zeroizing::new(decode_text(file).into_owned());
        let has_mark = encoding_rs::Encoding::for_bom(file).is_some();
        let typed = first_line(if has_mark { text.as_bytes() } else { file }, b"\r\n");
        let mut forms = vec![typed, first_line(file, b"\n\0")];
        forms.dedup();
        Self(forms)
    }

    /// Its bytes, as they were given.
    pub fn typed(&self) -> &[u8] {
        &self.0[0]
    }

    /// What `decrypt` gives for the first form that is not wrong.
    pub(super) fn open<T>(&self, decrypt: impl Fn(&[u8]) -> Result<T, Error>) -> Result<T, Error> {
        let mut results = self.0.iter().map(|form| decrypt(form));
        let first = results.find(|result| !matches!(result, Err(Error::WrongPassphrase)));
        first.unwrap_or(Err(Error::WrongPassphrase))
    }
}

/// Reads a private key in any form that `docs/cli.md` lists. `passphrase` is asked only for an encrypted key.
pub fn read_seed<E: From<Error>>(
    file: &[u8],
    passphrase: impl FnOnce() -> Result<Passphrase, E>,
) -> Result<Seed, E> {
    if pkcs::is_der(file) {
        return pkcs::seed(file, passphrase);
    }
    let text = Zeroizing::new(decode_text(file).into_owned());
    if text.trim_start().starts_with(ssh::PUTTY_START) {
        return ssh::putty_seed(text.trim_start(), passphrase);
    } else if let Some(seed) = json::seed(&text) {
        return Ok(seed?);
    }
    let mut seed = match &pem_blocks(&text, "PRIVATE KEY")[..] {
        [(label, key)] if label == "OPENSSH PRIVATE KEY" => ssh::openssh_seed(key, passphrase)?,
        [(_, key)] => pkcs::seed(key, passphrase)?,
        [_, _, ..] => Err(Error::SeveralPrivateKeys)?,
        [] => match (decode_hex(&text), decode_base64(&text)) {
            (Some(bytes), _) | (None, Some(bytes)) if is_pkcs8(&bytes) => {
                pkcs::seed(&bytes, passphrase)?
            }
            (Some(bytes), _) => Seed::from_bytes(bytes),
            // Many other keys are 32 bytes in base64, so a seed is taken only with its public key.
            (None, Some(bytes)) if bytes.len() == 64 => Seed::from_bytes(bytes),
            _ => Err(why_no_seed(&text))?,
        },
    };
    for (_, der) in pem_blocks(&text, "PUBLIC KEY") {
        seed.public_keys
            .push(PublicKey::from_der(&der)?.bytes().into());
    }
    Ok(seed)
}

/// A seed or a secret key may happen to be DER, but no PKCS#8 file has their lengths.
fn is_pkcs8(bytes: &[u8]) -> bool {
    pkcs::is_der(bytes) && ![32, 57, 64, 114].contains(&bytes.len())
}

fn why_no_seed(text: &str) -> Error {
    if let Some(foreign) = foreign::private_key(text) {
        foreign
    } else if text.contains("PRIVATE KEY-----") {
        Error::DamagedPrivateKey
    } else if text.contains("PUBLIC KEY")
        || text.contains("BEGIN CERTIFICATE")
        || !ssh::keys(text).is_empty()
    {
        Error::OnlyPublic
    } else {
        Error::NoPrivateKey
    }
}

/// PKCS#8 PEM of an EdDSA seed, or of a little-endian ECDSA scalar.
pub fn private_key_pem(curve: Curve, secret: &[u8]) -> Result<Zeroizing<String>, Error> {
    let scalar = Zeroizing::new(secret.iter().rev().copied().collect::<Vec<u8>>());
    let document = || match curve {
        Curve::Ed25519 | Curve::Ed448 => {
            let seed = Zeroizing::new(OctetStringRef::new(secret).ok()?.to_der().ok()?);
            let key =
                PrivateKeyInfoRef::new(edwards_algorithm(curve)?, OctetStringRef::new(&seed).ok()?);
            SecretDocument::encode_msg(&key).ok()
        }
        Curve::P256 => p256::SecretKey::from_slice(&scalar)
            .ok()?
            .to_pkcs8_der()
            .ok(),
        Curve::Secp256k1 => k256::SecretKey::from_slice(&scalar)
            .ok()?
            .to_pkcs8_der()
            .ok(),
        Curve::Field127 => None,
    };
    document()
        .and_then(|document| document.to_pem("PRIVATE KEY", LineEnding::LF).ok())
        .ok_or(Error::DamagedPrivateKey)
}
