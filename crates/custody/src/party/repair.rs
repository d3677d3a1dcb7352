//! A party's side of a repair: a refresh in which only the parties whose shares still match give, and all receive.

use quorate_runtime::{Context, Runner};

use super::renewal::{prepare, renew};
use crate::Result;
use crate::committee::Roster;
use crate::requests::{Repair, ShareDigest, Source};
use crate::store::Folder;

/// Only the command that started this party hears these, and it could read the shares themselves.
pub(super) fn digests(folder: &Folder) -> Vec<ShareDigest> {
    let credentials = folder.credentials();
    let mut digests = Vec::new();
    for (place, key) in folder.shares() {
        let hash = |held: usize| {
            let mut hasher =
                zeroize::Zeroizing::new(blake3::Hasher::new_derive_key("quorate component 1"));
            for share in &key.shares {
                hasher.update(&share.components[held]);
            }
            hasher.finalize().into()
        };
        let components = credentials
            .roster
            .access
            .held_by(credentials.me)
            .into_iter()
            .zip((0..).map(hash))
            .collect();
        digests.push(ShareDigest {
            key: key.info.clone(),
            place,
            components,
        });
    }
    digests
}

/// Stores confirmed new shares as the next generation, and gives its committee.
pub(super) fn repair(
    folder: &Folder,
    runner: &mut Runner,
    repair: &Repair,
    context: Context,
) -> Result<Roster> {
    let credentials = folder.credentials();
    runner.agree("repair", &(&credentials.roster.id, repair))?;
    let our_place = |source: &Source| {
        source
            .givers
            .iter()
            .find(|giver| giver.0 == credentials.me)
            .map(|giver| giver.1)
    };
    let mut keys = Vec::new();
    for source in &repair.sources {
        let givers: Vec<_> = source.givers.iter().map(|giver| giver.0).collect();
        source
            .key
            .check_givers(&credentials.roster.access, &givers)?;
        let shares = match our_place(source) {
            Some(place) => folder.read_at(&source.key.name, place)?.shares,
            None => Vec::new(),
        };
        keys.push(renew(runner, &source.key, &givers, &shares, context)?);
    }
    // Preparing erases any earlier attempt, so the shares that matched get their names first.
    for source in &repair.sources {
        if let Some(place) = our_place(source) {
            folder.promote(&source.key.name, place)?;
        }
        folder.clear(&source.key.name)?;
    }
    prepare(folder, runner, repair.generation, &keys)
}
