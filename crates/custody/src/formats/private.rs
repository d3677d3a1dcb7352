//! Private keys: reading the seed of one to import, and writing one that is exported.
//! No error quotes the file.

use pkcs8::der::asn1::OctetStringRef;
use pkcs8::der::{Decode, Encode};
use pkcs8::pkcs5::pbes2::Kdf;
use pkcs8::{EncodePrivateKey, EncryptedPrivateKeyInfoRef, LineEnding, PrivateKeyInfoRef, SecretDocument};
use quorate_algebra::Curve;
use quorate_files::{decode_hex, decode_text};
use quorate_programs::eddsa::public_key_of_seed;
use zeroize::Zeroizing;

use super::{PublicKey, edwards_algorithm, edwards_curve, pem_blocks};
use crate::{Error, Result};

/// The seed of an EdDSA key.
pub struct Seed {
    /// The curve, if the file names one. Hex does not.
    pub curve: Option<Curve>,
    /// The seed.
    pub bytes: Zeroizing<Vec<u8>>,
}

impl Seed {
    /// A file whose two halves differ is damaged, and its seed would sign under another key than its owner's.
    fn checked(self, public_key: Option<&[u8]>) -> Result<Self> {
        if self
            .curve
            .zip(public_key)
            .is_some_and(|(curve, key)| public_key_of_seed(curve, &self.bytes) != key)
        {
            return Err(Error::input("the public key in the file does not belong to its private key"));
        }
        Ok(self)
    }
}

/// Reads PKCS#8 in PEM or DER, an OpenSSH private key, or hex. `passphrase` is asked only for an encrypted key.
pub fn read_seed(file: &[u8], passphrase: impl FnOnce() -> Result<Zeroizing<Vec<u8>>>) -> Result<Seed> {
    if PrivateKeyInfoRef::from_der(file).is_ok() || EncryptedPrivateKeyInfoRef::from_der(file).is_ok() {
        return from_pkcs8(file, passphrase);
    }
    let text = Zeroizing::new(decode_text(file).into_owned());
    let seed = match &pem_blocks(&text, "PRIVATE KEY")[..] {
        [(label, key)] if label == "OPENSSH PRIVATE KEY" => from_openssh(key, passphrase),
        [(label, key)] if label == "PRIVATE KEY" || label == "ENCRYPTED PRIVATE KEY" => {
            from_pkcs8(key, passphrase)
        }
        [_] => Err(other_algorithm()),
        [_, _, ..] => Err(Error::input("the file holds several private keys; give one")),
        [] if text.contains("PRIVATE KEY-----") => Err(damaged()),
        [] if text.contains("PUBLIC KEY") || text.starts_with("ssh-") => {
            Err(Error::input("this is a public key; give the private one"))
        }
        [] => match decode_hex(&text) {
            Some(bytes) => Ok(Seed { curve: None, bytes }),
            None => Err(Error::input(
                "expected a PKCS#8 key in PEM or DER, an OpenSSH private key, or a seed in hex",
            )),
        },
    };
    let public_blocks = pem_blocks(&text, "PUBLIC KEY");
    public_blocks
        .iter()
        .try_fold(seed?, |seed, (_, der)| seed.checked(Some(PublicKey::from_der(der)?.bytes())))
}

fn from_pkcs8(der: &[u8], passphrase: impl FnOnce() -> Result<Zeroizing<Vec<u8>>>) -> Result<Seed> {
    let decrypted = match EncryptedPrivateKeyInfoRef::from_der(der) {
        Ok(encrypted) if !is_affordable(&encrypted) => return Err(damaged()),
        Ok(encrypted) => Some(encrypted.decrypt(&*passphrase()?).map_err(|_| wrong_passphrase())?),
        Err(_) => None,
    };
    let key = PrivateKeyInfoRef::from_der(decrypted.as_ref().map_or(der, SecretDocument::as_bytes))
        .map_err(|_| damaged())?;
    let curve = edwards_curve(key.algorithm.oid).ok_or_else(other_algorithm)?;
    let seed = <&OctetStringRef>::from_der(key.private_key.as_bytes()).map_err(|_| damaged())?;
    Seed { curve: Some(curve), bytes: seed.as_bytes().to_vec().into() }
        .checked(key.public_key.map(|key| key.raw_bytes()))
}

/// Whether deriving the key from the passphrase is well defined, and takes seconds and a gibibyte at most.
fn is_affordable(key: &EncryptedPrivateKeyInfoRef) -> bool {
    match key.encryption_algorithm.pbes2().map(|parameters| &parameters.kdf) {
        Some(Kdf::Pbkdf2(kdf)) => (1..=20_000_000).contains(&kdf.iteration_count),
        Some(Kdf::Scrypt(kdf)) => {
            let work =
                u128::from(kdf.cost_parameter) * u128::from(kdf.block_size) * u128::from(kdf.parallelization);
            kdf.cost_parameter > 1 && kdf.cost_parameter.is_power_of_two() && (1..=1 << 23).contains(&work)
        }
        _ => false,
    }
}

fn from_openssh(bytes: &[u8], passphrase: impl FnOnce() -> Result<Zeroizing<Vec<u8>>>) -> Result<Seed> {
    let mut key = ssh_key::PrivateKey::from_bytes(bytes).map_err(|_| damaged())?;
    if matches!(key.kdf(), ssh_key::Kdf::Bcrypt { rounds: 0 | 10_000.., .. }) {
        return Err(damaged());
    }
    if key.is_encrypted() {
        key = key.decrypt(&*passphrase()?).map_err(|_| wrong_passphrase())?;
    }
    let pair = key.key_data().ed25519().ok_or_else(other_algorithm)?;
    let seed: &[u8; 32] = pair.private.as_ref();
    Seed { curve: Some(Curve::Ed25519), bytes: seed.to_vec().into() }.checked(Some(&pair.public.0))
}

/// PKCS#8 PEM of an EdDSA seed, or of a little-endian ECDSA scalar.
pub fn private_key_pem(curve: Curve, secret: &[u8]) -> Result<Zeroizing<String>> {
    let scalar = Zeroizing::new(secret.iter().rev().copied().collect::<Vec<u8>>());
    let document = || match edwards_algorithm(curve) {
        Some(algorithm) => {
            let seed = Zeroizing::new(OctetStringRef::new(secret).ok()?.to_der().ok()?);
            SecretDocument::encode_msg(&PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(&seed).ok()?))
                .ok()
        }
        None if curve == Curve::P256 => p256::SecretKey::from_slice(&scalar).ok()?.to_pkcs8_der().ok(),
        None => k256::SecretKey::from_slice(&scalar).ok()?.to_pkcs8_der().ok(),
    };
    document().and_then(|document| document.to_pem("PRIVATE KEY", LineEnding::LF).ok()).ok_or_else(damaged)
}

fn damaged() -> Error {
    Error::input("the private key is damaged or cut short, or is encrypted in a way that is not supported")
}

fn other_algorithm() -> Error {
    Error::input("the private key is neither Ed25519 nor Ed448")
}

fn wrong_passphrase() -> Error {
    Error::input("the passphrase is wrong")
}
