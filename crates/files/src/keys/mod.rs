//! Keys and signatures in the forms that other tools read and write.

mod private;
mod public;

use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier};
use quorate_algebra::Curve;
use zeroize::Zeroizing;

pub use self::private::{Seed, private_key_pem, read_seed};
pub use self::public::{PublicKey, ecdsa_from_der, ecdsa_to_der};

/// The most bytes in a file that holds a key.
pub const MAX_KEY_FILE: usize = 1 << 20;

/// Why a file gives no key. No error quotes the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("expected a PKCS#8 key in PEM or DER, an OpenSSH private key, or a seed in hex")]
    NoPrivateKey,
    #[error("the file holds several private keys; give one")]
    SeveralPrivateKeys,
    #[error("this is a public key; give the private one")]
    OnlyPublic,
    #[error(
        "the private key is damaged or cut short, or is encrypted in a way that is not supported"
    )]
    DamagedPrivateKey,
    #[error("the private key is neither Ed25519 nor Ed448")]
    OtherPrivateKey,
    #[error("the passphrase is wrong")]
    WrongPassphrase,
    #[error("expected one public key in PEM, DER, OpenSSH's form or hex")]
    NoPublicKey,
    #[error("the public key is damaged")]
    DamagedPublicKey,
    #[error("the public key is not on Ed25519, Ed448, secp256k1 or P-256")]
    OtherPublicKey,
    #[error("this is no public key of {0}")]
    NoPoint(Curve),
    #[error("OpenSSH has no {0} keys; use --format pem or hex")]
    NotInOpenSsh(Curve),
}

/// RFC 8410.
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
const ED448: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.113");

fn edwards_curve(algorithm: ObjectIdentifier) -> Option<Curve> {
    match algorithm {
        ED25519 => Some(Curve::Ed25519),
        ED448 => Some(Curve::Ed448),
        _ => None,
    }
}

fn edwards_algorithm(curve: Curve) -> Option<AlgorithmIdentifierRef<'static>> {
    let oid = match curve {
        Curve::Ed25519 => ED25519,
        Curve::Ed448 => ED448,
        Curve::Secp256k1 | Curve::P256 | Curve::Field127 => return None,
    };
    Some(AlgorithmIdentifierRef {
        oid,
        parameters: None,
    })
}

/// The label and contents of each PEM block whose label ends in `kind`, amid any other text.
fn pem_blocks(text: &str, kind: &str) -> Vec<(String, Zeroizing<Vec<u8>>)> {
    // The parser takes a blank line for the end of the headers, so blank lines go.
    let lines: Vec<&str> = text
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let blocks = pem::parse_many(&*Zeroizing::new(lines.join("\n")))
        .unwrap_or_default()
        .into_iter();
    blocks
        .filter(|block| block.tag().ends_with(kind))
        .map(|block| (block.tag().into(), block.into_contents().into()))
        .collect()
}
