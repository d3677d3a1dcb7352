//! Shares at rest, under a passphrase or a key file: XChaCha20-Poly1305, with its key from Argon2id.
//!
//! While a folder has `seal.toml`, it has no share in the clear. On the way there and back, that file is called
//! `seal.partial.toml`, and whoever next opens the folder seals whatever is left.

use std::path::{Path, PathBuf};

use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use quorate_files::{self as files, PRIVATE, decode_text};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Edit, Folder, MOST_BYTES, key_file, share_files};
use quorate_runtime::{About, random};

use crate::{Error, Purpose, Result, refuse};

const VERSION: u32 = 1;
pub(super) const FILE: &str = "seal.toml";
pub(super) const PARTIAL: &str = "seal.partial.toml";
/// RFC 9106's second recommendation: KiB, passes and lanes. They are part of the format.
const COST: (u32, u32, u32) = (64 << 10, 3, 4);

/// What opens a party's shares.
#[derive(Clone)]
pub struct Secret(Zeroizing<Vec<u8>>);

/// Gives the secret, and is called only if one is needed.
pub type AskSecret<'a> = &'a dyn Fn() -> Result<Secret>;

pub(super) struct Seal(XChaCha20Poly1305);

/// What `seal.toml` holds.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Description {
    version: u32,
    #[serde(with = "hex")]
    salt: [u8; 16],
    /// Nothing, sealed. It tells a wrong secret from a damaged share.
    #[serde(with = "hex")]
    probe: Vec<u8>,
}

impl Secret {
    /// From a passphrase, or the bytes of a key file. Text is the same with any line ends or byte order mark.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let text = Zeroizing::new(decode_text(bytes).into_owned());
        let is_text = !text.contains(char::REPLACEMENT_CHARACTER);
        let secret = Self(Zeroizing::new(if is_text {
            text.trim_matches(['\r', '\n']).replace("\r\n", "\n").into()
        } else {
            bytes.to_vec()
        }));
        if secret.0.is_empty() {
            refuse!("the passphrase is empty");
        }
        Ok(secret)
    }

    /// Reads a key file, or a file with a passphrase.
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(&files::read(path, 1 << 20)?).within(path.display())
    }

    /// Whether the party in `folder` needs one.
    pub fn is_needed(folder: &Path) -> bool {
        description_file(folder).is_some()
    }
}

fn description_file(folder: &Path) -> Option<PathBuf> {
    [folder.join(FILE), folder.join(PARTIAL)]
        .into_iter()
        .find(|path| path.exists())
}

impl Description {
    /// That of the party in `folder`, if it has a seal.
    pub fn read(folder: &Path, _: &Edit) -> Result<Option<Self>> {
        Ok(description_file(folder)
            .map(|path| files::read_toml(&path, VERSION))
            .transpose()?)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> files::Result<Self> {
        files::parse_toml(path, bytes, VERSION)
    }

    pub fn to_toml(&self) -> Vec<u8> {
        toml::to_string_pretty(self)
            .expect("a seal is plain data")
            .into()
    }

    pub fn open(&self, secret: &Secret) -> Result<Seal> {
        let seal = Seal::derive(secret, &self.salt)?;
        if seal.unwrap(&self.probe).is_none() {
            refuse!(Unavailable: "the passphrase or key file is wrong");
        }
        Ok(seal)
    }
}

/// Seals every share of the party in `folder`, and gives their number.
pub fn seal(folder: &Path, secret: AskSecret) -> Result<usize> {
    let folder = Folder::open(folder, Purpose::Change, secret)?;
    if folder.seal.is_none() {
        let salt = random();
        let seal = Seal::derive(&secret()?, &salt)?;
        let description = Description {
            version: VERSION,
            salt,
            probe: seal.wrap(&[]),
        };
        let edit = Edit::begin(&folder.path)?;
        files::store(&folder.path.join(PARTIAL), &description.to_toml(), PRIVATE)?;
        seal.cover(&folder.path, &edit)?;
    }
    Ok(share_files(&folder.path).count())
}

/// Opens every share of the party in `folder` for good, and gives their number. One that cannot be opened stops it
/// before anything has changed.
pub fn unseal(folder: &Path, secret: AskSecret) -> Result<usize> {
    let folder = Folder::open(folder, Purpose::Change, secret)?;
    let Some(seal) = &folder.seal else {
        return Ok(0);
    };
    let _edit = Edit::begin(&folder.path)?;
    let mut opened = Vec::new();
    for (_, place, path) in share_files(&folder.path) {
        match key_file::unseal(Some(seal), &files::read(&path, MOST_BYTES)?) {
            Ok(plain) => opened.push((path, plain)),
            // A key generation was killed before this party had stored its share.
            Err(_) if place == super::Place::Pending => {}
            Err(error) => return Err(error.within(path.display())),
        }
    }
    let partial = folder.path.join(PARTIAL);
    files::rename(&folder.path.join(FILE), &partial)?;
    for (path, plain) in &opened {
        files::store(path, plain, PRIVATE)?;
    }
    files::remove(&partial)?;
    Ok(opened.len())
}

impl Seal {
    /// Seals every share in `folder` that is in the clear, whole or damaged, and marks the folder as sealed.
    pub fn cover(&self, folder: &Path, _: &Edit) -> Result<()> {
        for (_, _, path) in share_files(folder) {
            let file = files::read(&path, MOST_BYTES)?;
            if !key_file::is_sealed(&file) {
                files::store(&path, &key_file::seal(self, &file), PRIVATE)?;
            }
        }
        let partial = folder.join(PARTIAL);
        let whole = folder.join(FILE);
        if whole.exists() {
            files::remove(&partial)
        } else {
            files::rename(&partial, &whole)
        }?;
        Ok(())
    }

    fn derive(secret: &Secret, salt: &[u8]) -> Result<Self> {
        let mut key = Zeroizing::new([0; 32]);
        let parameters =
            Params::new(COST.0, COST.1, COST.2, Some(key.len())).map_err(Error::input)?;
        Argon2::new(Algorithm::Argon2id, Version::V0x13, parameters)
            .hash_password_into(&secret.0, salt, &mut *key)
            .map_err(Error::input)?;
        Ok(Self(XChaCha20Poly1305::new((&*key).into())))
    }

    /// A random nonce, and the ciphertext with its tag.
    pub fn wrap(&self, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; 24] = random();
        [
            &nonce[..],
            &self
                .0
                .encrypt(&nonce.into(), plain)
                .expect("a share is short"),
        ]
        .concat()
    }

    pub fn unwrap(&self, wrapped: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, sealed) = wrapped.split_first_chunk::<24>()?;
        self.0
            .decrypt(nonce.into(), sealed)
            .ok()
            .map(Zeroizing::new)
    }
}
