//! Keys and signatures in the forms that other tools read and write.
//!
//! | module | its job |
//! |---|---|
//! | `private`, `public`, `signature` | finding which form a file has, and writing our own |
//! | `pkcs`, `ssh`, `json` | the forms of OpenSSL; of OpenSSH and PuTTY; and JWK and Solana's |
//! | `phrase` | a wallet's seed, from the words of BIP-39 or from hex |
//! | `foreign` | forms that are only named, with the command that converts them |

mod foreign;
mod json;
mod phrase;
mod pkcs;
mod private;
mod public;
mod signature;
mod ssh;

use base64ct::{Base64Unpadded, Base64UrlUnpadded, Encoding};
use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier};
use quorate_algebra::Curve;
use zeroize::Zeroizing;

pub use self::phrase::read_wallet_seed;
pub use self::private::{Passphrase, Seed, private_key_pem, read_seed};
pub use self::public::PublicKey;
pub use self::signature::{Signature, ecdsa_from_der, ecdsa_to_der};
pub use self::ssh::{SshSignature, read_certificate};

type Bytes = Zeroizing<Vec<u8>>;

/// The most bytes in a file that holds a key.
pub const MAX_KEY_FILE: usize = 1 << 20;

/// Why a file gives no key or signature. No error quotes the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "expected a private key as PKCS#8, OpenSSH, PuTTY or Solana write it, a JWK, or a seed in hex"
    )]
    NoPrivateKey,
    #[error("the file holds several private keys; give one")]
    SeveralPrivateKeys,
    #[error("this is a public key; give the private one")]
    OnlyPublic,
    #[error("the private key is damaged or cut short")]
    DamagedPrivateKey,
    #[error("this is {format}, which is not read here; {advice}")]
    Foreign {
        format: &'static str,
        advice: &'static str,
    },
    #[error(
        "deriving a key from the passphrase would pass the limit of about a minute and 1 GiB; encrypt the key again with fewer rounds"
    )]
    Costly,
    #[error("the private key is not on Ed25519, Ed448, secp256k1 or P-256")]
    OtherPrivateKey,
    #[error("the passphrase is wrong")]
    WrongPassphrase,
    #[error(
        "expected a BIP-39 phrase of 12, 15, 18, 21 or 24 words, or a seed in hex; the file has {0} words"
    )]
    WordCount(usize),
    #[error("word {0} of the phrase is not in BIP-39's list")]
    UnknownWord(usize),
    #[error("the phrase's checksum is wrong: a word is mistyped, or two have changed places")]
    PhraseChecksum,
    #[error("the passphrase of a BIP-39 phrase must be valid Unicode")]
    PassphraseNotText,
    #[error("expected a public key in PEM, DER, one of SSH's forms, hex or base64, or as a JWK")]
    NoPublicKey,
    #[error("the file holds several public keys, {0} in all; give a file with only the one to use")]
    SeveralPublicKeys(usize),
    #[error("this is a private key; give the public one")]
    OnlyPrivate,
    #[error("the file marks a key as revoked")]
    Revoked,
    #[error("expected one SSH certificate, as `ssh-keygen -s` writes it")]
    NoCertificate,
    #[error(
        "this is no signature: expected 64, 65 or 114 bytes, or DER for ECDSA, as they are or in hex or base64, or an SSH signature; the file has {0} bytes"
    )]
    NoSignature(usize),
    #[error("the SSH signature is damaged or cut short")]
    DamagedSignature,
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
fn pem_blocks(text: &str, kind: &str) -> Vec<(String, Bytes)> {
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

/// Bytes in base64 of either alphabet, with or without padding. White space is passed over.
fn decode_base64(text: &str) -> Option<Bytes> {
    let mut digits = Zeroizing::new(text.to_owned());
    digits.retain(|letter| !letter.is_whitespace());
    let digits = digits.trim_end_matches('=');
    let bytes =
        Base64Unpadded::decode_vec(digits).or_else(|_| Base64UrlUnpadded::decode_vec(digits));
    bytes.ok().map(Bytes::from)
}
