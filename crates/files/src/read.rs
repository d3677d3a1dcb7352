//! Reading files of bounded size.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use quorate_algebra::toml_fault;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use crate::{Cause, Error, Result};

/// The most bytes in a TOML file.
pub const MAX_TOML: usize = 1 << 20;

/// The file at `path`, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(
        File::open(path).map_err(|error| Error::new(path, error))?,
    ))
}

/// All of a file that has at most `limit` bytes.
pub fn read(path: &Path, limit: usize) -> Result<Zeroizing<Vec<u8>>> {
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Zeroizing::new(Vec::new());
    if size <= limit as u64 {
        // With room to spare, a secret is never moved and leaves no copy behind.
        bytes.reserve(size as usize + 4096);
        open(path)?
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Error::new(path, error))?;
    }
    if size.max(bytes.len() as u64) > limit as u64 {
        return Err(Error::new(path, Cause::TooLarge(limit)));
    }
    Ok(bytes)
}

/// A TOML file whose `version` is `newest` or older.
pub fn read_toml<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    parse_toml(path, &read(path, MAX_TOML)?, newest)
}

/// The same, from the `bytes` of the file.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, bytes: &[u8], newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    // TOML keeps the line ends within a string, and certificates are compared as text.
    let text = decode_text(bytes).replace("\r\n", "\n");
    let malformed = |error| Error::new(path, Cause::Toml(toml_fault(&text, &error)));
    let Versioned { version } = toml::from_str(&text).map_err(malformed)?;
    if !(1..=newest).contains(&version) {
        return Err(Error::new(path, Cause::Version(version)));
    }
    toml::from_str(&text).map_err(malformed)
}

/// A file's text: UTF-8, or UTF-16 after a byte order mark, which is dropped. What is not valid becomes U+FFFD.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Bytes in hex of either case, with or without `0x`. White space and colons are passed over.
pub fn decode_hex(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let text = text.trim();
    let bare = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let mut digits = Zeroizing::new(bare.unwrap_or(text).to_owned());
    digits.retain(|letter| !letter.is_whitespace() && letter != ':');
    let mut bytes = Zeroizing::new(vec![0; digits.len() / 2]);
    hex::decode_to_slice(&*digits, &mut bytes).ok()?;
    Some(bytes)
}
