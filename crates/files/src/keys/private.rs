//! Private keys: reading the seed of one to import, and writing one that is exported.

use pkcs8::der::asn1::OctetStringRef;
use pkcs8::der::{Decode, Encode};
use pkcs8::pkcs5::pbes2::Kdf;
use pkcs8::{
    EncodePrivateKey, EncryptedPrivateKeyInfoRef, LineEnding, PrivateKeyInfoRef, SecretDocument,
};
use quorate_algebra::Curve;
use zeroize::Zeroizing;

use super::{Error, PublicKey, edwards_algorithm, edwards_curve, pem_blocks};
use crate::{decode_hex, decode_text};

type Bytes = Zeroizing<Vec<u8>>;

/// The seed of an EdDSA key.
pub struct Seed {
    /// The curve, if the file names one. Hex does not.
    pub curve: Option<Curve>,
    /// The seed.
    pub bytes: Bytes,
    /// The public keys that the file gives beside it. Whoever uses the seed compares them with its own.
    pub public_keys: Vec<Vec<u8>>,
}

/// Reads PKCS#8 in PEM or DER, an OpenSSH private key, or hex. `passphrase` is asked only for an encrypted key.
pub fn read_seed<E: From<Error>>(
    file: &[u8],
    passphrase: impl FnOnce() -> Result<Bytes, E>,
) -> Result<Seed, E> {
    if PrivateKeyInfoRef::from_der(file).is_ok()
        || EncryptedPrivateKeyInfoRef::from_der(file).is_ok()
    {
        return from_pkcs8(file, passphrase);
    }
    let text = Zeroizing::new(decode_text(file).into_owned());
    let mut seed = match &pem_blocks(&text, "PRIVATE KEY")[..] {
        [(label, key)] if label == "OPENSSH PRIVATE KEY" => from_openssh(key, passphrase)?,
        [(label, key)] if label == "PRIVATE KEY" || label == "ENCRYPTED PRIVATE KEY" => {
            from_pkcs8(key, passphrase)?
        }
        [_] => Err(Error::OtherPrivateKey)?,
        [_, _, ..] => Err(Error::SeveralPrivateKeys)?,
        [] if text.contains("PRIVATE KEY-----") => Err(Error::DamagedPrivateKey)?,
        [] if text.contains("PUBLIC KEY") || text.starts_with("ssh-") => Err(Error::OnlyPublic)?,
        [] => Seed {
            curve: None,
            bytes: decode_hex(&text).ok_or(Error::NoPrivateKey)?,
            public_keys: Vec::new(),
        },
    };
    for (_, der) in pem_blocks(&text, "PUBLIC KEY") {
        seed.public_keys
            .push(PublicKey::from_der(&der)?.bytes().into());
    }
    Ok(seed)
}

fn from_pkcs8<E: From<Error>>(
    der: &[u8],
    passphrase: impl FnOnce() -> Result<Bytes, E>,
) -> Result<Seed, E> {
    let decrypted = match EncryptedPrivateKeyInfoRef::from_der(der) {
        Ok(encrypted) if !is_affordable(&encrypted) => Err(Error::DamagedPrivateKey)?,
        Ok(encrypted) => Some(
            encrypted
                .decrypt(&*passphrase()?)
                .or(Err(Error::WrongPassphrase))?,
        ),
        Err(_) => None,
    };
    let plain = decrypted.as_ref().map_or(der, SecretDocument::as_bytes);
    let key = PrivateKeyInfoRef::from_der(plain).or(Err(Error::DamagedPrivateKey))?;
    let curve = edwards_curve(key.algorithm.oid).ok_or(Error::OtherPrivateKey)?;
    let seed = <&OctetStringRef>::from_der(key.private_key.as_bytes())
        .or(Err(Error::DamagedPrivateKey))?;
    let public_keys = key
        .public_key
        .iter()
        .map(|key| key.raw_bytes().into())
        .collect();
    Ok(Seed {
        curve: Some(curve),
        bytes: seed.as_bytes().to_vec().into(),
        public_keys,
    })
}

/// Whether deriving the key from the passphrase is well defined, and takes seconds and a gibibyte at most.
fn is_affordable(key: &EncryptedPrivateKeyInfoRef) -> bool {
    match key
        .encryption_algorithm
        .pbes2()
        .map(|parameters| &parameters.kdf)
    {
        Some(Kdf::Pbkdf2(kdf)) => (1..=20_000_000).contains(&kdf.iteration_count),
        Some(Kdf::Scrypt(kdf)) => {
            let work = u128::from(kdf.cost_parameter)
                * u128::from(kdf.block_size)
                * u128::from(kdf.parallelization);
            kdf.cost_parameter > 1
                && kdf.cost_parameter.is_power_of_two()
                && (1..=1 << 23).contains(&work)
        }
        _ => false,
    }
}

fn from_openssh<E: From<Error>>(
    bytes: &[u8],
    passphrase: impl FnOnce() -> Result<Bytes, E>,
) -> Result<Seed, E> {
    let mut key = ssh_key::PrivateKey::from_bytes(bytes).or(Err(Error::DamagedPrivateKey))?;
    if let ssh_key::Kdf::Bcrypt {
        rounds: 0 | 10_000..,
        ..
    } = key.kdf()
    {
        return Err(Error::DamagedPrivateKey.into());
    }
    if key.is_encrypted() {
        key = key
            .decrypt(&*passphrase()?)
            .or(Err(Error::WrongPassphrase))?;
    }
    let pair = key.key_data().ed25519().ok_or(Error::OtherPrivateKey)?;
    let seed: &[u8; 32] = pair.private.as_ref();
    Ok(Seed {
        curve: Some(Curve::Ed25519),
        bytes: seed.to_vec().into(),
        public_keys: vec![pair.public.0.into()],
    })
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
