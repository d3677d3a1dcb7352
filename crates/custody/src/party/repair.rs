//! A party's side of a repair: a refresh in which only the parties whose shares still match give, and all receive.

use super::renewal::{confirmed, prepare};
use super::runner::{Runner, Terms};
use crate::Result;
use crate::committee::Roster;
use crate::store::Folder;
use crate::wire::{Repair, ShareDigest, Source};

/// Only the command that started this party hears these, and it could read the shares themselves.
pub(super) fn digests(folder: &Folder) -> Vec<ShareDigest> {
    let seat = &folder.standing().seat;
    let mut digests = Vec::new();
    for (place, key) in folder.shares() {
        let hash = |held: usize| {
            let mut hasher = zeroize::Zeroizing::new(blake3::Hasher::new_derive_key("quorate component 1"));
            key.shares.iter().for_each(|share| _ = hasher.update(&share.components[held]));
            hasher.finalize().into()
        };
        let components = seat.roster.access.held_by(seat.me).into_iter().zip((0..).map(hash)).collect();
        digests.push(ShareDigest { key: key.info.clone(), place, components });
    }
    digests
}

/// Stores confirmed new shares as the next generation, and gives its committee.
pub(super) fn repair(folder: &Folder, runner: &mut Runner, repair: &Repair, terms: Terms) -> Result<Roster> {
    let seat = &folder.standing().seat;
    runner.agree(format!("repair {} {repair:?}", seat.roster.id).as_bytes())?;
    let our_place =
        |source: &Source| source.givers.iter().find(|giver| giver.0 == seat.me).map(|giver| giver.1);
    let mut keys = Vec::new();
    for source in &repair.sources {
        let givers: Vec<_> = source.givers.iter().map(|giver| giver.0).collect();
        source.key.check_givers(&seat.roster.access, &givers)?;
        let old = our_place(source).map(|place| folder.read_at(&source.key.name, place)).transpose()?;
        let shares =
            runner.refresh(source.key.key_type, &givers, &old.map(|key| key.shares).unwrap_or_default())?;
        keys.push(confirmed(runner, &source.key, shares, terms)?);
    }
    // Preparing erases any earlier attempt, so the shares that matched get their names first.
    for source in &repair.sources {
        our_place(source).into_iter().try_for_each(|place| folder.promote(&source.key.name, place))?;
        folder.clear(&source.key.name)?;
    }
    prepare(folder, runner, repair.generation, &keys)
}
