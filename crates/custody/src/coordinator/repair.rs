//! Gives every party new shares from a qualified set whose shares still match, and so takes in a new host.
//!
//! The client finds those sets: on one machine from hashes of the shares, and among served parties from what each says of its keys.

use std::collections::BTreeSet;
use std::iter::repeat;

use itertools::Itertools;
use quorate_runtime::unanimous;

use super::Coordinator;
use crate::committee::Roster;
use crate::requests::{
    Command, Describe, PartyStatus, Repair, Replace, ShareDigest, Source, Submission,
};
use crate::store::Place;
use crate::store::matching;
use crate::{About, Error, KeyName, PublicIdentity, Result, refuse};

/// What a repair or a recovery did for one key.
pub struct Repaired {
    /// The key.
    pub name: KeyName,
    /// The parties whose shares matched, or why the key was left as it was.
    pub from: Result<Vec<String>>,
}

impl Coordinator {
    /// Gives every party a new TLS key, and a new share of each key that can be saved.
    pub fn repair(&mut self) -> Result<Vec<Repaired>> {
        if self.served {
            self.look_patiently(None);
        }
        let current = self.committee.roster.clone();
        self.present = self.parties.all();
        let answers = self.parties.ask(&self.present, |_| Describe(None))?;
        let mut generation = current.generation;
        for (party, answer) in answers.iter().enumerate().filter(|_| !self.served) {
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

        let sealed = answers.iter().any(|answer| answer.sealed);
        let mut repair = Repair {
            generation: generation + 1,
            sources: Vec::new(),
            sealed,
        };
        let mut report = Vec::new();
        for (name, source) in self.sources(answers)? {
            let givers = |source: &Source| {
                source
                    .givers
                    .iter()
                    .map(|giver| self.parties.names[giver.0].clone())
                    .collect()
            };
            report.push(Repaired {
                name,
                from: source.as_ref().map(givers).map_err(Error::clone),
            });
            repair.sources.extend(source);
        }

        let mut prepared = self.run(|_| repair.clone())?;
        unanimous(prepared.iter().map(Roster::essence))?;
        self.commit(current, prepared.remove(0))?;
        Ok(report)
    }

    /// Has `host` take the place of the party of this `name`, and repairs the committee. If that was cut short, it goes on.
    pub fn replace(&mut self, name: &str, host: &PublicIdentity) -> Result<Vec<Repaired>> {
        self.look_patiently(None);
        let old = self.committee.roster.clone();
        let new = match old.certificates.contains(&host.certificate) {
            true => old.clone(),
            false => old.with_host(old.party_named(name)?, host)?,
        };
        self.committee.roster = new.clone();
        let stepped = self.step_to(&new);
        self.committee.roster = old;
        stepped?;
        self.committee.update(new)?;
        self.repair().map_err(|error| {
            error.advise("the new host has joined, and `quorate repair` gives it its shares")
        })
    }

    /// Has every party go on as the committee `new`, once each has admitted that and every key can follow.
    fn step_to(&mut self, new: &Roster) -> Result<()> {
        self.reconnect()?;
        let all = self.parties.all();
        let answers = self.parties.ask(&all, |_| Describe(None))?;
        for (name, source) in self.sources(answers)? {
            source.within(name)?;
        }
        self.hand_over(&all, |_| Replace(new.clone().into()));
        self.parties.collect::<Submission>(&all)?;
        self.parties.send(&all, |_| Command::Start);
        self.parties.collect::<Replace>(&all).map(drop)
    }

    /// Who is to give each key, by the `answers` of all the parties.
    fn sources(&self, mut answers: Vec<PartyStatus>) -> Result<Vec<(KeyName, Result<Source>)>> {
        for (party, answer) in self
            .parties
            .names
            .iter()
            .zip(&mut answers)
            .filter(|_| self.served)
        {
            answer
                .check_hides_none()
                .map_err(|error| error.within(party).advise("have its operator allow them"))?;
            // The copies of a component are compared as they are given.
            let told = |key| ShareDigest {
                key,
                place: Place::Named,
                components: [(0, [0; 32])].into(),
            };
            answer.digests = answer
                .keys
                .iter()
                .filter_map(|state| state.info.clone().ok())
                .map(told)
                .collect();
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
        let source = |name: &KeyName, candidates: Vec<_>| {
            let source = matching::sources(self.access(), &candidates).and_then(|mut sources| {
                let source = sources.remove(0);
                source
                    .key
                    .check_givers(self.access(), &source.parties())
                    .map(|()| source)
            });
            (name.clone(), source)
        };
        Ok(names
            .into_iter()
            .map(|name| source(name, candidates.remove(name).unwrap_or_default()))
            .collect())
    }
}
