//! The forms of OpenSSH and PuTTY: private keys, lines with public keys, certificates and signatures.

use std::io::{self, Read};

use quorate_algebra::Curve;
use sha2::digest::Update;
use sha2::{Digest, Sha256, Sha512};
use ssh_key::encoding::{Decode, Decoder};
use ssh_key::private::EcdsaKeypair;
use ssh_key::public::{EcdsaPublicKey, KeyData};
use ssh_key::{Cipher, HashAlg, Kdf, PrivateKey, SshSig};
use zeroize::Zeroizing;

use super::{Error, Passphrase, PublicKey, Seed, decode_base64, foreign};
use crate::decode_text;

pub(super) const PUTTY_START: &str = "PuTTY-User-Key-File-";
const OPENSSH_START: &[u8] = b"openssh-key-v1\0";
/// The most rounds of bcrypt.
const MOST_ROUNDS: u32 = 10_000;

pub(super) fn openssh_seed<E: From<Error>>(
    bytes: &[u8],
    passphrase: impl FnOnce() -> Result<Passphrase, E>,
) -> Result<Seed, E> {
    let key = PrivateKey::from_bytes(bytes).map_err(|error| why_unread(bytes, &error))?;
    public_key(key.public_key().key_data()).or(Err(Error::OtherPrivateKey))?;
    match key.kdf() {
        Kdf::Bcrypt { rounds: 0, .. } => Err(Error::DamagedPrivateKey)?,
        Kdf::Bcrypt {
            rounds: MOST_ROUNDS..,
            ..
        } => Err(Error::Costly)?,
        _ if key.is_encrypted() => {
            let decrypt =
                |passphrase: &[u8]| key.decrypt(passphrase).or(Err(Error::WrongPassphrase));
            Ok(seed_of(&passphrase()?.open(decrypt)?)?)
        }
        _ => Ok(seed_of(&key)?),
    }
}

/// Why the library does not take these `bytes` of a private key, whose first field names its cipher.
fn why_unread(bytes: &[u8], error: &ssh_key::Error) -> Error {
    let cipher = bytes
        .strip_prefix(OPENSSH_START)
        .and_then(|rest| String::decode(&mut Decoder::from_bytes(rest).ok()?).ok());
    match error {
        _ if cipher.is_some_and(|name| Cipher::new(&name).is_err()) => foreign::OPENSSH_CIPHER,
        ssh_key::Error::AlgorithmUnknown | ssh_key::Error::AlgorithmUnsupported { .. } => {
            Error::OtherPrivateKey
        }
        _ => Error::DamagedPrivateKey,
    }
}

pub(super) fn putty_seed<E: From<Error>>(
    text: &str,
    passphrase: impl FnOnce() -> Result<Passphrase, E>,
) -> Result<Seed, E> {
    let lines = Vec::from_iter(
        text.split(['\r', '\n'])
            .filter(|line| !line.trim().is_empty()),
    );
    let header = lines[0].trim_start_matches(PUTTY_START).split_once(": ");
    match header.ok_or(Error::DamagedPrivateKey)? {
        ("2" | "3", "ssh-ed25519" | "ecdsa-sha2-nistp256")
            if !text.contains(char::REPLACEMENT_CHARACTER) => {}
        (_, "ssh-ed25519" | "ecdsa-sha2-nistp256") => return Err(foreign::PUTTY.into()),
        (_, "ssh-ed448") => return Err(foreign::PUTTY_ED448.into()),
        _ => return Err(Error::OtherPrivateKey.into()),
    }
    let text = Zeroizing::new(lines.join("\n"));
    let decrypt = |passphrase: &[u8]| {
        let passphrase = str::from_utf8(passphrase).or(Err(foreign::PUTTY))?;
        PrivateKey::from_ppk(&*text, Some(passphrase.into())).or(Err(Error::WrongPassphrase))
    };
    let key = if lines.contains(&"Encryption: aes256-cbc") && text.contains("Private-MAC: ") {
        passphrase()?.open(decrypt)?
    } else {
        PrivateKey::from_ppk(&*text, None).or(Err(Error::DamagedPrivateKey))?
    };
    Ok(seed_of(&key)?)
}

fn seed_of(key: &PrivateKey) -> Result<Seed, Error> {
    if let Some(pair @ EcdsaKeypair::NistP256 { .. }) = key.key_data().ecdsa() {
        return Ok(Seed::scalar(
            Some(Curve::P256),
            pair.private_key_bytes(),
            Some(pair.public_key_bytes()),
        ));
    }
    let pair = key.key_data().ed25519().ok_or(Error::OtherPrivateKey)?;
    let seed: &[u8; 32] = pair.private.as_ref();
    Ok(Seed::new(Curve::Ed25519, seed, Some(&pair.public.0)))
}

/// Each key or certificate in `text`, which has lines as in a `.pub` file, `authorized_keys`, `allowed_signers` or
/// `known_hosts`, or blocks as in RFC 4716.
pub(super) fn keys(text: &str) -> Vec<KeyData> {
    let mut lines = text
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let mut keys = Vec::new();
    while let Some(line) = lines.next() {
        if line == "---- BEGIN SSH2 PUBLIC KEY ----" {
            keys.extend(key_in_block(
                lines
                    .by_ref()
                    .take_while(|line| !line.starts_with("---- END")),
            ));
        } else if !line.starts_with('#') {
            keys.extend(key_in_line(line));
        }
    }
    keys
}

/// Two fields at most stand before the key, and within quotes they may have spaces. The library's reader takes neither
/// such spaces nor the principals of `allowed_signers`.
fn key_in_line(line: &str) -> Option<KeyData> {
    let mut is_quoted = false;
    let line = line.replace("\\\"", "");
    let fields = line.split(|letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    });
    let fields = Vec::from_iter(fields.filter(|field| !field.is_empty()).take(4));
    fields.windows(2).find_map(|pair| {
        let key = ssh_key::PublicKey::from_bytes(&decode_base64(pair[1])?).ok()?;
        let algorithm = key.key_data().certificate().map_or_else(
            || key.algorithm().to_string(),
            |certificate| certificate.algorithm().to_certificate_type(),
        );
        (algorithm == pair[0]).then(|| key.into())
    })
}

/// A header has a colon, and goes on in the next line if it ends in a backslash.
fn key_in_block<'a>(lines: impl Iterator<Item = &'a str>) -> Option<KeyData> {
    let mut goes_on = false;
    let is_body = |line: &&str| {
        let is_header = goes_on || line.contains(':');
        goes_on = is_header && line.ends_with('\\');
        !is_header
    };
    let bytes = decode_base64(&String::from_iter(lines.filter(is_body)))?;
    ssh_key::PublicKey::from_bytes(&bytes)
        .ok()
        .map(KeyData::from)
}

/// The key, or the one that it is a certificate for.
fn plain(key: &KeyData) -> &KeyData {
    key.certificate()
        .map_or(key, |certificate| certificate.public_key())
}

pub(super) fn public_key(key: &KeyData) -> Result<PublicKey, Error> {
    match plain(key) {
        KeyData::Ed25519(key) => PublicKey::new(Curve::Ed25519, &key.0),
        KeyData::Ecdsa(EcdsaPublicKey::NistP256(point)) => {
            PublicKey::new(Curve::P256, point.as_bytes())
        }
        _ => Err(Error::OtherPublicKey),
    }
}

/// The one SSH certificate in `file`. Whether it is valid is for the server that is shown it to say.
pub fn read_certificate(file: &[u8]) -> Result<KeyData, Error> {
    match &keys(&decode_text(file))[..] {
        [key] if key.certificate().is_some() => Ok(key.clone()),
        _ => Err(Error::NoCertificate),
    }
}

/// A signature from `ssh-keygen -Y sign`.
pub struct SshSignature(SshSig);

impl SshSignature {
    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let decode = || SshSig::decode(&mut Decoder::from_bytes(bytes)?);
        decode().map(Self).or(Err(Error::DamagedSignature))
    }

    /// What the signer meant it for, such as `file` or `git`.
    pub fn namespace(&self) -> &str {
        self.0.namespace()
    }

    /// Whether `key` made it, in its own namespace, on a `file` of any size.
    pub fn verify(&self, key: &PublicKey, file: impl Read) -> io::Result<bool> {
        let Self(signature) = self;
        let signer = plain(signature.public_key());
        let digest = match signature.hash_alg() {
            HashAlg::Sha256 => digest::<Sha256>(file)?,
            HashAlg::Sha512 => digest::<Sha512>(file)?,
            other => {
                return Err(io::Error::other(format!(
                    "the hash {other} is not known here"
                )));
            }
        };
        let check = || {
            let namespace = signature.namespace();
            let bare = SshSig::new(
                signer.clone(),
                namespace,
                signature.hash_alg(),
                signature.signature().clone(),
            )?;
            ssh_key::PublicKey::from(signer.clone()).verify_prehash(namespace, &digest, &bare)
        };
        Ok(public_key(signer).as_ref() == Ok(key) && check().is_ok())
    }
}

fn digest<H: Digest + Update>(mut file: impl Read) -> io::Result<Vec<u8>> {
    let mut hasher = digest_io::IoWrapper(H::new());
    io::copy(&mut file, &mut hasher)?;
    Ok(hasher.0.finalize().to_vec())
}
