//! Private keys in PKCS#8 (RFC 5958 and RFC 8410), plain or encrypted, and in SEC 1.

use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use pkcs8::der::{Decode, Tag, Tagged};
use pkcs8::pkcs5::{self, pbes2::Kdf};
use pkcs8::{AssociatedOid, EncryptedPrivateKeyInfoRef, ObjectIdentifier, PrivateKeyInfoRef};
use quorate_algebra::Curve;

use super::{Error, Passphrase, Seed, edwards_curve, foreign};

/// Before version 0.17, ring wrote the public key under an explicit tag, where the standard has an implicit one. Its
/// file is this start, the seed, this tag and the public key.
const RING_START: &[u8] = b"\x30\x53\x02\x01\x01\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const RING_TAG: &[u8] = b"\xa1\x23\x03\x21\x00";

/// The most iterations of PBKDF2, and the most that scrypt's three parameters may multiply to.
const MOST_ITERATIONS: u32 = 20_000_000;
const MOST_SCRYPT: u128 = 1 << 23;

/// Whether `file` is one sequence in DER, as every form here is.
pub(super) fn is_der(file: &[u8]) -> bool {
    Vec::<AnyRef>::from_der(file).is_ok_and(|fields| fields.len() > 1)
}

pub(super) fn seed<E: From<Error>>(
    der: &[u8],
    passphrase: impl FnOnce() -> Result<Passphrase, E>,
) -> Result<Seed, E> {
    let fields = Vec::<AnyRef>::from_der(der).or(Err(Error::DamagedPrivateKey))?;
    match Vec::from_iter(fields.iter().map(Tagged::tag))[..] {
        [Tag::Integer, Tag::Sequence, Tag::OctetString, ..] => Ok(plain(der)?),
        [Tag::Integer, Tag::OctetString, ..] => Ok(sec1(der, None)?),
        [Tag::Sequence, Tag::OctetString] => {
            let key =
                EncryptedPrivateKeyInfoRef::from_der(der).or(Err(foreign::PKCS8_ENCRYPTION))?;
            check_cost(&key)?;
            let decrypt = |passphrase: &[u8]| {
                key.decrypt(passphrase).map_err(|error| match error {
                    pkcs8::Error::EncryptedPrivateKey(pkcs5::Error::UnsupportedAlgorithm {
                        ..
                    }) => foreign::PKCS8_ENCRYPTION,
                    _ => Error::WrongPassphrase,
                })
            };
            Ok(plain(passphrase()?.open(decrypt)?.as_bytes())?)
        }
        [Tag::Integer, Tag::Sequence, ..] => Err(foreign::PKCS12)?,
        [Tag::Sequence, Tag::BitString] | [Tag::Sequence, Tag::Sequence, Tag::BitString] => {
            Err(Error::OnlyPublic)?
        }
        _ => Err(Error::OtherPrivateKey)?,
    }
}

fn plain(der: &[u8]) -> Result<Seed, Error> {
    if let Some((seed, rest)) = der
        .strip_prefix(RING_START)
        .and_then(|rest| rest.split_at_checked(32))
        && let Some(public_key) = rest.strip_prefix(RING_TAG)
    {
        return Ok(Seed::new(Curve::Ed25519, seed, Some(public_key)));
    }
    let key = PrivateKeyInfoRef::from_der(der).or(Err(Error::DamagedPrivateKey))?;
    if key.algorithm.oid == k256::elliptic_curve::ALGORITHM_OID {
        let named = key
            .algorithm
            .parameters_oid()
            .or(Err(foreign::EXPLICIT_CURVE))?;
        return sec1(key.private_key.as_bytes(), Some(named));
    }
    let curve = edwards_curve(key.algorithm.oid).ok_or(Error::OtherPrivateKey)?;
    let seed = <&OctetStringRef>::from_der(key.private_key.as_bytes())
        .or(Err(Error::DamagedPrivateKey))?;
    Ok(Seed::new(
        curve,
        seed.as_bytes(),
        key.public_key.map(|key| key.raw_bytes()),
    ))
}

/// A key in SEC 1, whose curve the file around it may have `named`.
fn sec1(der: &[u8], named: Option<ObjectIdentifier>) -> Result<Seed, Error> {
    let key = sec1::EcPrivateKey::from_der(der).or(Err(foreign::EXPLICIT_CURVE))?;
    let curve = named
        .or(key.parameters.and_then(sec1::EcParameters::named_curve))
        .map(|named| match named {
            k256::Secp256k1::OID => Ok(Curve::Secp256k1),
            p256::NistP256::OID => Ok(Curve::P256),
            _ => Err(Error::OtherPrivateKey),
        });
    Ok(Seed::scalar(
        curve.transpose()?,
        key.private_key,
        key.public_key,
    ))
}

/// Refuses a key whose derivation from the passphrase is not well defined, or takes too much.
fn check_cost(key: &EncryptedPrivateKeyInfoRef) -> Result<(), Error> {
    let (is_defined, is_affordable) =
        match key.encryption_algorithm.pbes2().map(|scheme| &scheme.kdf) {
            Some(Kdf::Pbkdf2(kdf)) => (
                kdf.iteration_count > 0,
                kdf.iteration_count <= MOST_ITERATIONS,
            ),
            Some(Kdf::Scrypt(kdf)) => {
                let work = u128::from(kdf.cost_parameter)
                    * u128::from(kdf.block_size)
                    * u128::from(kdf.parallelization);
                let is_defined =
                    work > 0 && kdf.cost_parameter > 1 && kdf.cost_parameter.is_power_of_two();
                (is_defined, work <= MOST_SCRYPT)
            }
            _ => return Err(foreign::PKCS8_ENCRYPTION),
        };
    match (is_defined, is_affordable) {
        (false, _) => Err(Error::DamagedPrivateKey),
        (true, false) => Err(Error::Costly),
        (true, true) => Ok(()),
    }
}
