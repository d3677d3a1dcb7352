//! How a new seed takes the place of the old one, so that a crash leaves one or the other.
//!
//! A party first keeps the new seed as `seed.next`. Once every party has, each *adopts* it. Writing the new seed's count decides
//! that, and whoever next opens the folder finishes the rest. A party that was cut off earlier adopts it when it meets a peer who
//! has. Every seed of a key holds the same share of it, so no mixture of them loses the key.

use std::path::Path;

use quorate_algebra::Curve;
use quorate_files::keys::PublicKey;
use quorate_files::{self as files, Intent, Lock, PRIVATE, PUBLIC};
use quorate_runtime::{Error, Result};

use crate::count::{self, USED};
use crate::parameters::MOST_SEED_BYTES;
use crate::seed::{Header, Seed};
use crate::store::{SEED, TUPLES};

pub const NEXT: &str = "seed.next";
const PUBLIC_KEY: &str = "public.pem";

/// Keeps every other set-up and refill out of `folder`, until the lock is dropped. Signers go on meanwhile.
pub fn reserve(folder: &Path) -> Result<Lock> {
    let path = folder.join("making");
    files::open_private(&path)?;
    Lock::try_take(&path, Intent::Change)?.ok_or_else(|| {
        Error::unavailable("another set-up or refill is under way").within(folder.display())
    })
}

/// Keeps `seed` beside the party's own, in place of any other that was never adopted.
pub fn keep(folder: &Path, seed: &[u8]) -> Result<()> {
    let _lock = Lock::take(folder, Intent::Change)?;
    files::remove_staged(folder)?;
    Ok(files::store(&folder.join(NEXT), seed, PRIVATE)?)
}

/// The header of the seed that is kept, if there is a whole one.
pub fn next(folder: &Path) -> Option<Header> {
    let bytes = files::read(&folder.join(NEXT), MOST_SEED_BYTES).ok()?;
    Some(Seed::decode(&bytes).ok()?.header)
}

/// Finishes an adoption that was cut short.
///
/// A first seed is worth nothing unless every peer has stored its own. So it is adopted only on the word of a peer who has
/// reported the key, which the operator passes on by saving that key in the folder.
pub fn recover(folder: &Path) -> Result<()> {
    let is_first = || !folder.join(SEED).exists();
    let path = folder.join(PUBLIC_KEY);
    let is_reported = |next: &Header| {
        let key = files::read(&path, 1 << 20).map(|file| PublicKey::read(&file, Curve::Secp256k1));
        matches!(key, Ok(Ok(key)) if key.bytes() == next.public_key)
    };
    adopt(folder, |next| {
        is_counted(folder, next) || is_first() && is_reported(next)
    })?;
    if is_first() && next(folder).is_some() {
        return Err(Error::file(folder, "its set-up was cut short").advise(format!(
            "if another party's `silent setup` printed a key, save that as {}; otherwise run `silent setup` again",
            path.display()
        )));
    }
    Ok(())
}

/// Adopts the seed that is kept, if it `is_wanted`, and tells whether it has.
///
/// The second count is left alone. So if this seed has signed before, from a folder of which this one is an old copy, it shows.
pub fn adopt(folder: &Path, is_wanted: impl Fn(&Header) -> bool) -> Result<bool> {
    if !folder.join(NEXT).exists() {
        return Ok(false);
    }
    let _lock = Lock::take(folder, Intent::Change)?;
    let Some(next) = next(folder).filter(is_wanted) else {
        return Ok(false);
    };
    let is_first = !folder.join(SEED).exists();
    match (is_counted(folder, &next), is_first) {
        (true, _) => {}
        // Like a dealer's, such a folder can be moved until it is expanded.
        (false, true) => files::store(&folder.join(USED), &count::encode(&next, 0, None), PRIVATE)?,
        (false, false) => count::write_bound(&next, folder, 0)?,
    }
    if is_first {
        let public_key = PublicKey::new(Curve::Secp256k1, &next.public_key)?.to_pem();
        files::store(&folder.join(PUBLIC_KEY), public_key.as_bytes(), PUBLIC)?;
    }
    files::remove(&folder.join(TUPLES.0))?;
    files::rename(&folder.join(NEXT), &folder.join(SEED))?;
    Ok(true)
}

fn is_counted(folder: &Path, header: &Header) -> bool {
    files::read(&folder.join(USED), 1 << 10)
        .is_ok_and(|bytes| count::decode(header, &bytes).is_some())
}
