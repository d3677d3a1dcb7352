//! Repairs a committee on one machine whose parties have drifted apart, as long as a qualified set still has matching
//! shares of each key. The client finds those sets, and the parties refresh from them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::iter::repeat;

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_runtime::unanimous;

use super::Coordinator;
use crate::requests::{Describe, Repair, ShareDigest, Source};
use crate::store::Place;
use crate::{Error, KeyName, Result, refuse};

/// What a repair did for one key.
pub struct Repaired {
    /// The key.
    pub name: KeyName,
    /// The parties whose shares matched, or why the key was left as it was.
    pub from: Result<Vec<String>>,
}

/// One of a party's shares.
type Candidate<'a> = (usize, &'a ShareDigest);

impl Coordinator {
    /// Gives every party a new TLS key, and a new share of each key that can be saved.
    pub fn repair(&mut self) -> Result<Vec<Repaired>> {
        if self.served {
            refuse!(
                "only a committee on this machine that is not being served can be repaired; \
                 across hosts, replace a party with `quorate reshare`"
            );
        }
        let current = self.committee.roster.clone();
        self.present = self.parties.all();
        let answers = self.parties.ask(&self.present, |_| Describe(None))?;
        let mut generation = current.generation;
        for (party, answer) in answers.iter().enumerate() {
            for roster in answer.next.iter().chain([&answer.roster]) {
                if (&roster.id, &roster.access) != (&current.id, &current.access) {
                    refuse!(
                        "{}: it belongs to another committee",
                        self.parties.names[party]
                    );
                }
                generation = generation.max(roster.generation);
            }
        }

        let names: BTreeSet<_> = answers
            .iter()
            .flat_map(|answer| &answer.keys)
            .map(|key| &key.name)
            .collect();
        let mut candidates = answers
            .iter()
            .enumerate()
            .flat_map(|(party, answer)| repeat(party).zip(&answer.digests))
            .into_group_map_by(|(_, share)| &share.key.name);
        let mut repair = Repair {
            generation: generation + 1,
            sources: Vec::new(),
        };
        let mut report = Vec::new();
        for name in names {
            let source = best_source(self.access(), &candidates.remove(name).unwrap_or_default());
            let givers = |source: &Source| {
                source
                    .givers
                    .iter()
                    .map(|giver| self.parties.names[giver.0].clone())
                    .collect()
            };
            report.push(Repaired {
                name: name.clone(),
                from: source.as_ref().map(givers).map_err(Error::clone),
            });
            repair.sources.extend(source);
        }

        let mut prepared = self.run(|_| repair.clone())?;
        unanimous(prepared.iter().map(|next| next.fingerprint()))?;
        let next = prepared.remove(0);
        self.commit(current, next)?;
        Ok(report)
    }
}

/// The largest qualified set of matching shares, and among those the most settled.
fn best_source(access: &Replicated, candidates: &[Candidate]) -> Result<Source> {
    let best = candidates
        .iter()
        .map(|&first| matching(access, first, candidates))
        .filter(|set| access.is_qualified(&parties(set)))
        .max_by_key(|set| {
            let named = set
                .iter()
                .filter(|(_, share)| share.place == Place::Named)
                .count();
            (named > 0, set.len(), named)
        });
    let Some(best) = best else {
        refuse!(Damaged: "no qualified set has matching shares of it");
    };
    let key = best[0].1.key.clone();
    let is_other = |(_, share): &Candidate| {
        share.place == Place::Named && !share.key.continues(&key) && !key.continues(&share.key)
    };
    if candidates.iter().any(is_other) {
        refuse!(Damaged: "the parties have shares of different keys under this name; \
             move away the share files of the key that you do not want");
    }
    key.check_givers(access, &parties(&best))?;
    Ok(Source {
        key,
        givers: best
            .iter()
            .map(|(party, share)| (*party, share.place))
            .collect(),
    })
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
