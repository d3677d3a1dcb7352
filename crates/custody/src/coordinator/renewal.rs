//! The client's part in refreshing, resharing and deleting keys. It only says when: no share passes through it.

use std::collections::BTreeSet;

use quorate_runtime::{About, Listen, refuse, unanimous};

use super::Coordinator;
use crate::committee::Roster;
use crate::requests::{
    Command, Commit, Delete, Describe, Give, Receive, Refresh, Submission, Task, Transfer,
};
use crate::{Error, KeyInfo, KeyName, Result, Secret};

impl Coordinator {
    /// Destroys every party's share of a key.
    pub fn delete(&mut self, name: &KeyName) -> Result<()> {
        // The pending shares of a key generation that was cut short go too.
        let mut states = self
            .look(Some(name))
            .into_iter()
            .flatten()
            .flat_map(|answer| answer.keys);
        if !states.any(|state| state.named || state.info.is_ok()) {
            self.names()?;
            return Err(crate::store::missing(name));
        }
        self.run(|_| Delete(name.clone())).map(drop)
    }

    /// Renews the shares of these keys and the parties' TLS keys, and writes `committee.toml` anew.
    pub fn refresh(&mut self, names: &BTreeSet<KeyName>) -> Result<()> {
        let mut prepared = self.run(|_| Refresh(names.iter().cloned().collect()))?;
        unanimous(
            prepared
                .iter()
                .map(|both| both.each_ref().map(Roster::essence)),
        )?;
        let [current, next] = prepared.remove(0);
        self.commit(current, next)
    }

    /// Moves the parties on to the generation that they have all prepared.
    pub(super) fn commit(&mut self, current: Roster, next: Roster) -> Result<()> {
        // From here on a party may show either certificate.
        self.update(current, next.certificates.clone())?;
        self.run(|_| Commit(next.fingerprint().into()))?;
        self.update(next, Vec::new())
    }

    /// Moves the key `name` to the committee of `new`. A qualified set of the old parties is enough.
    pub fn reshare(&mut self, name: &KeyName, new: &mut Self) -> Result<KeyInfo> {
        let key = self.key(Some(name.clone()))?;
        let givers = self.present.clone();

        if new.names()?.contains(name) {
            let there = new.key(Some(name.clone()))?;
            if there.continues(&key) {
                refuse!(
                    "the new committee has the key {name} already; the old shares go with `quorate delete`"
                );
            }
            refuse!("the new committee has another key {name}");
        }
        let old = self.roster()?;
        let receivers = new.gather()?;
        if old.id == new.roster()?.id {
            refuse!("both are the same committee; `quorate refresh` renews its shares");
        }
        let answers = self
            .parties
            .ask(&givers, |_| Describe(Some(name.clone())))?;
        // On this machine, a party that is away may be so because nobody has given the secret of its seal.
        let sealed = answers.iter().any(|answer| answer.sealed)
            || (0..self.access().parties())
                .any(|party| Secret::is_needed(&self.committee.party_folder(party)));
        let addresses = [self.addresses(&givers)?, new.addresses(&receivers)?].concat();
        let transfer = Box::new(Transfer {
            ticket: quorate_runtime::random(),
            old,
            givers: givers.clone(),
            new: new.roster()?,
            addresses,
            key,
            sealed,
            shares: Vec::new(),
        });
        if self.served != new.served {
            refuse!("one committee is served and the other is not; serve both, or neither");
        }

        let mut sides = [
            (
                self,
                givers,
                Task::from(Give(transfer.clone())),
                "the old committee",
            ),
            (
                new,
                receivers,
                Receive(transfer).into(),
                "the new committee",
            ),
        ];
        for (coordinator, parties, task, side) in &mut sides {
            coordinator.hand_over(parties, |_| task.clone());
            coordinator
                .parties
                .collect::<Submission>(parties)
                .within(side)?;
        }
        for (coordinator, parties, ..) in &sides {
            coordinator.parties.send(parties, |_| Command::Start);
        }
        let results = sides.iter_mut().map(|(coordinator, parties, _, side)| {
            coordinator.parties.collect::<Give>(parties).within(side)
        });
        let gravest = results
            .filter_map(Result::err)
            .max_by_key(|error| (error.fault(), !error.is_hearsay()));
        let [_, (new, ..)] = sides;
        if let Some(error) = gravest {
            new.session = None;
            return Err(error);
        }
        new.key(Some(name.clone()))
    }

    /// Where each of `parties` takes the calls of a resharing.
    fn addresses(&mut self, parties: &[usize]) -> Result<Vec<String>> {
        if self.served {
            let address = |&party: &usize| {
                self.committee
                    .roster
                    .address(party, &self.committee.folder)
                    .unwrap_or_default()
            };
            return Ok(parties.iter().map(address).collect());
        }
        Ok(self
            .parties
            .ask(parties, |_| Listen)?
            .iter()
            .map(|peer| peer.address.to_string())
            .collect())
    }

    /// The committee as the parties that are present have it.
    fn roster(&mut self) -> Result<Roster> {
        let answers = self.parties.ask(&self.present, |_| Describe(None))?;
        let rosters = answers.into_iter().map(|answer| Roster {
            other_certificates: Vec::new(),
            ..answer.roster
        });
        unanimous(rosters)
            .map_err(|_| Error::unavailable("the parties have different versions of the committee"))
    }

    /// Writes `committee.toml` anew, and keeps its addresses.
    fn update(&mut self, roster: Roster, other_certificates: Vec<String>) -> Result<()> {
        self.committee.update(Roster {
            addresses: self.committee.roster.addresses.clone(),
            joined: self.committee.roster.joined.clone(),
            other_certificates,
            ..roster
        })
    }
}
