//! The client's part in refreshing, resharing and deleting keys. It only says when: no share passes through it.

use std::collections::BTreeSet;

use super::{Client, unanimous};
use crate::committee::Roster;
use crate::wire::{Command, Task, Transfer};
use crate::{Error, KeyInfo, KeyName, Result};

impl Client {
    /// Destroys every party's share of a key.
    pub fn delete(&mut self, name: &KeyName) -> Result<()> {
        // The pending shares of a key generation that was cut short go too.
        let states = self.look(Some(name)).into_iter().flatten().flat_map(|answer| answer.keys);
        if !states.into_iter().any(|state| state.named || state.info.is_ok()) {
            self.names()?;
            return Err(crate::store::missing(name));
        }
        self.run(|_| Task::Delete(name.clone())).map(drop)
    }

    /// Renews the shares of these keys and the parties' TLS keys, and writes `committee.toml` anew.
    pub fn refresh(&mut self, names: &BTreeSet<KeyName>) -> Result<()> {
        let prepared = self.run(|_| Task::Refresh(names.iter().cloned().collect()))?;
        let (current, next) = unanimous(prepared.into_iter().map(|answer| answer.rosters()))?
            .ok_or_else(super::disagreement)?;
        self.commit(current, next)
    }

    /// Moves the parties on to the generation that they have all prepared.
    pub(super) fn commit(&mut self, current: Roster, next: Roster) -> Result<()> {
        // From here on a party may show either certificate.
        self.update(Roster { other_certificates: next.certificates.clone(), ..current })?;
        self.run(|_| Task::Commit(next.fingerprint().into()))?;
        self.update(Roster { other_certificates: Vec::new(), ..next })
    }

    /// Moves the key `name` to the committee of `new`. A qualified set of the old parties is enough.
    pub fn reshare(&mut self, name: &KeyName, new: &mut Self) -> Result<KeyInfo> {
        let (key, givers) = (self.key(Some(name.clone()))?, self.present.clone());

        if new.names()?.contains(name) {
            let there = new.key(Some(name.clone()))?;
            let cause = if there.continues(&key) {
                format!(
                    "the new committee has the key {name} already; the old shares go with `quorate delete`"
                )
            } else {
                format!("the new committee has another key {name}")
            };
            return Err(Error::input(cause));
        }
        let (old, receivers) = (self.roster()?, new.gather(true)?);
        if old.id == new.roster()?.id {
            return Err(Error::input("both are the same committee; `quorate refresh` renews its shares"));
        }
        let sealed = self
            .parties
            .ask(&givers, |_| Command::Describe(Some(name.clone())), &|_| ())?
            .iter()
            .any(|answer| answer.sealed);
        // On this machine, a party that is away may be so because nobody has given the secret of its seal.
        let sealed = sealed
            || self.committee.as_ref().is_some_and(|committee| {
                (0..self.access.parties())
                    .any(|party| crate::Secret::is_needed(&committee.party_folder(party)))
            });
        let addresses = [self.addresses(&givers)?, new.addresses(&receivers)?].concat();
        let transfer = Box::new(Transfer {
            ticket: crate::random(),
            old,
            givers: givers.clone(),
            new: new.roster()?,
            addresses,
            key,
            sealed,
            shares: Vec::new(),
        });
        if self.served != new.served {
            return Err(Error::input("one committee is served and the other is not; serve both, or neither"));
        }

        let (give, receive) = (self.order(Task::Give(transfer.clone())), new.order(Task::Receive(transfer)));
        let mut sides =
            [(self, givers, give, "the old committee"), (new, receivers, receive, "the new committee")];
        for (client, parties, order, side) in &mut sides {
            client
                .parties
                .ask(parties, |_| Command::Hold(order.clone().into()), &|_| ())
                .map_err(|error| error.within(side))?;
        }
        sides.iter_mut().for_each(|(client, parties, ..)| client.parties.send(parties, |_| Command::Go));
        let results = sides.iter_mut().map(|(client, parties, _, side)| {
            client.parties.collect_all(parties, &|_| ()).map_err(|error| error.within(side))
        });
        let errors: Vec<_> = results.filter_map(Result::err).collect();
        let [_, (new, ..)] = sides;
        match errors.into_iter().max_by_key(|error| (error.fault, !error.hearsay)) {
            Some(error) => {
                new.session = None;
                Err(error)
            }
            None => new.key(Some(name.clone())),
        }
    }

    /// Where each of `parties` takes the calls of a resharing.
    fn addresses(&mut self, parties: &[usize]) -> Result<Vec<String>> {
        if let Some(committee) = self.committee.as_ref().filter(|_| self.served) {
            return Ok(parties
                .iter()
                .map(|&party| committee.roster.address(party, &committee.folder).unwrap_or_default())
                .collect());
        }
        Ok(self.listen(parties)?.iter().map(|peer| peer.address.to_string()).collect())
    }

    /// The committee as the parties that are present have it.
    fn roster(&mut self) -> Result<Roster> {
        let answers = self.parties.ask(&self.present, |_| Command::Describe(None), &|_| ())?;
        let current = |roster: Roster| Roster { other_certificates: Vec::new(), ..roster };
        let roster = unanimous(answers.into_iter().map(|answer| answer.roster.map(current))).ok().flatten();
        roster.ok_or_else(|| {
            Error::new(crate::Fault::Unavailable, "the parties have different versions of the committee")
        })
    }

    fn update(&mut self, roster: Roster) -> Result<()> {
        let committee =
            self.committee.as_mut().ok_or_else(|| Error::input("throwaway parties have no committee"))?;
        committee.update(Roster { addresses: committee.roster.addresses.clone(), ..roster })
    }
}
