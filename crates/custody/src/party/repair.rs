//! A party's side of a repair: a refresh in which only the parties whose shares still match give, and all receive.
//!
//! The command that starts the parties of one machine could read their shares, so it chooses freely among them. A served party
//! trusts no client: it gives only the share that it uses, and takes one only in place of a share that is missing, damaged or older.

use quorate_algebra::Quorum;
use quorate_runtime::{Context, Runner};

use super::renewal::{check_seal, prepare, renew};
use super::uses::distrusting;
use crate::committee::Roster;
use crate::requests::Repair;
use crate::store::{Folder, Place};
use crate::{ErrorKind, Purpose, Result, refuse};

/// Refuses a repair that this party does not take from its client.
pub(super) fn vet(folder: &Folder, quorum: &Quorum, repair: &Repair) -> Result<()> {
    if folder.purpose == Purpose::Repair {
        return Ok(());
    }
    let credentials = folder.credentials();
    let roster = &credentials.roster;
    if repair.generation != roster.generation.saturating_add(1)
        || !repair.sources.is_sorted_by(|a, b| a.key.name < b.key.name)
    {
        refuse!(Unavailable: "the repair does not fit this party's committee");
    }
    for source in &repair.sources {
        let (key, givers) = (&source.key, source.parties());
        let ours = match folder.load(&key.name, &quorum.members) {
            Err(error) if matches!(error.kind, ErrorKind::NoSuchKey | ErrorKind::Damaged) => None,
            ours => Some(ours?.info),
        };
        let fits = match (source.place_of(credentials.me), &ours) {
            (Some(place), Some(ours)) => {
                place == Place::Named && ours == key && (repair.sealed || !folder.is_sealed())
            }
            (Some(_), None) => false,
            (None, Some(ours)) => ours.epoch < key.epoch && key.continues(ours),
            (None, None) => true,
        };
        let are_parties = givers.is_sorted_by(|a, b| a < b)
            && givers.iter().all(|&giver| giver < roster.access.parties());
        if !fits || !are_parties || !roster.access.is_qualified(&givers) {
            refuse!(Unavailable: "the repair does not fit this party's share of the key {}", key.name);
        } else if repair.sealed && !folder.has(&key.name) {
            check_seal(folder, roster)?;
        }
        key.key_type.check_storable()?;
        key.check_givers(&roster.access, &givers)?;
        key.check_takers(quorum)?;
    }
    Ok(())
}

/// Stores confirmed new shares as the next generation, and gives its committee.
pub(super) fn repair(
    folder: &Folder,
    runner: &mut Runner,
    repair: &Repair,
    context: Context,
) -> Result<Roster> {
    let credentials = folder.credentials();
    let is_local = folder.purpose == Purpose::Repair;
    // Another change may have come between.
    vet(folder, &runner.quorum, repair)?;
    runner.agree("repair", &(&credentials.roster.id, repair))?;
    let mut keys = Vec::new();
    for source in &repair.sources {
        let (name, givers) = (&source.key.name, source.parties());
        source
            .key
            .check_givers(&credentials.roster.access, &givers)?;
        let shares = match source.place_of(credentials.me) {
            Some(place) if is_local => folder.read_at(name, place)?.shares,
            Some(_) => folder.load(name, runner.members())?.shares,
            None => Vec::new(),
        };
        keys.push(
            match renew(runner, &source.key, &givers, &shares, context) {
                Err(error) if !is_local => Err(distrusting(folder, name, runner.members(), error)),
                renewed => renewed,
            }?,
        );
    }
    // Preparing erases any earlier attempt, so the shares that matched get their names first.
    let mut given = Vec::new();
    for source in &repair.sources {
        let name = &source.key.name;
        if let Some(place) = source.place_of(credentials.me) {
            if is_local {
                folder.promote(name, place)
            } else {
                folder.keep(name)
            }?;
            given.push(name.clone());
        }
        if is_local {
            folder.clear(name)?;
        }
    }
    prepare(folder, runner, repair.generation, &keys, &given)
}
