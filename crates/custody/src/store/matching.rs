//! Finds a qualified set of shares that match, among those that the parties have of one key, for a repair or a recovery.

use std::cmp::Reverse;

use itertools::Itertools;
use quorate_algebra::Replicated;

use super::Place;
use crate::committee::Membership;
use crate::key::Key;
use crate::requests::{ShareDigest, Source};
use crate::{Result, refuse};

/// One of a party's shares.
pub(crate) type Candidate<'a> = (usize, &'a ShareDigest);

impl Source {
    pub fn parties(&self) -> Vec<usize> {
        self.givers.iter().map(|giver| giver.0).collect()
    }

    pub fn place_of(&self, party: usize) -> Option<Place> {
        Some(self.givers.iter().find(|giver| giver.0 == party)?.1)
    }
}

impl ShareDigest {
    pub fn of(membership: &Membership, place: Place, key: &Key) -> Self {
        let hash = |held: usize| {
            let mut hasher =
                zeroize::Zeroizing::new(blake3::Hasher::new_derive_key("quorate component 1"));
            for share in &key.shares {
                hasher.update(&share.components[held]);
            }
            hasher.finalize().into()
        };
        let held = membership.roster.access.held_by(membership.me);
        Self {
            key: key.info.clone(),
            place,
            components: held.into_iter().zip((0..).map(hash)).collect(),
        }
    }
}

/// The qualified sets of matching shares: the largest first, and among those the most settled. There is at least one.
pub(crate) fn sources(access: &Replicated, candidates: &[Candidate]) -> Result<Vec<Source>> {
    let sets = candidates
        .iter()
        .map(|&first| matching(access, first, candidates))
        .filter(|set| access.is_qualified(&parties(set)));
    let sets = sets.sorted_by_key(|set| {
        let named = set
            .iter()
            .filter(|(_, share)| share.place == Place::Named)
            .count();
        (named > 0, set.len(), named)
    });
    let source = |set: Vec<Candidate>| Source {
        key: set[0].1.key.clone(),
        givers: set
            .iter()
            .map(|(party, share)| (*party, share.place))
            .collect(),
    };
    let sources = sets
        .rev()
        .map(source)
        .unique_by(|source| source.givers.clone())
        .collect_vec();
    let Some(Source { key, .. }) = sources.first() else {
        refuse!(Damaged: "no qualified set has matching shares of it");
    };
    let is_other = |(_, share): &Candidate| {
        share.place == Place::Named && !share.key.continues(key) && !key.continues(&share.key)
    };
    if candidates.iter().any(is_other) {
        refuse!(Damaged: "the parties have shares of different keys under this name; \
             move away the share files of the key that you do not want");
    }
    Ok(sources)
}

/// Adds to `first` the shares of other parties that have the same copies, in the order of their parties. A share that
/// has no component in common with the set is added only while the set is not qualified.
fn matching<'a>(
    access: &Replicated,
    first: Candidate<'a>,
    candidates: &[Candidate<'a>],
) -> Vec<Candidate<'a>> {
    let mut set = vec![first];
    let mut known = first.1.components.clone();
    loop {
        let common = |share: &ShareDigest| {
            share
                .components
                .keys()
                .filter(|number| known.contains_key(number))
                .count()
        };
        let fits = |&&(party, share): &&Candidate| {
            share.key == first.1.key
                && !parties(&set).contains(&party)
                && share
                    .components
                    .iter()
                    .all(|(number, hash)| known.get(number).is_none_or(|known| known == hash))
                && (common(share) > 0 || !access.is_qualified(&parties(&set)))
        };
        let Some(&next) = candidates
            .iter()
            .filter(fits)
            .max_by_key(|(_, share)| (common(share), Reverse(share.place)))
        else {
            set.sort_by_key(|&(party, _)| party);
            return set;
        };
        known.extend(&next.1.components);
        set.push(next);
    }
}

fn parties(set: &[Candidate]) -> Vec<usize> {
    set.iter().map(|&(party, _)| party).collect()
}
