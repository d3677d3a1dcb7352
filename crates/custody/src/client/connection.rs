//! How a client finds its parties, learns who is there, and has them run a task.

use std::collections::BTreeSet;
use std::time::Duration;

use quorate_net::Peer;

use super::{Client, Parties, unanimous};
use crate::committee::Roster;
use crate::store::{missing, only_key};
use crate::wire::{Answer, Command, Operation, Order, Task};
use crate::{Error, Fault, KeyInfo, KeyName, KeyState, Result, quorum};

/// How often a request to served parties is tried, while their session changes under it.
const TRIES: usize = 3;
/// How long served parties get to complete a refresh that was cut short.
const RECONCILING: Duration = Duration::from_secs(2);

impl Client {
    /// Each party's name, and its keys or the reason that it cannot tell.
    pub fn status(&mut self) -> Vec<(String, Result<Vec<KeyState>>)> {
        let answers = self.look(None).into_iter().enumerate();
        answers
            .map(|(party, answer)| (self.parties.name(party).into(), answer.map(|answer| answer.keys)))
            .collect()
    }

    /// The names of the keys. A key exists once some party has named its share.
    pub fn names(&mut self) -> Result<BTreeSet<KeyName>> {
        let lists = self.look(None).into_iter().flatten();
        let names = lists.flat_map(|answer| answer.keys).map(|key| key.name).collect();
        self.trustworthy().map(|()| names)
    }

    /// The same, for a command that must leave no key behind. It is an error if a party hides any from this client.
    pub fn all_names(&mut self) -> Result<BTreeSet<KeyName>> {
        let answers = self.look(None);
        self.trustworthy()?;
        let mut names = BTreeSet::new();
        for (party, answer) in
            answers.into_iter().enumerate().filter_map(|(party, answer)| Some((party, answer.ok()?)))
        {
            if answer.hidden > 0 {
                let cause = format!("its policy hides {} of its keys from this client", answer.hidden);
                return Err(Error::new(Fault::Unavailable, cause)
                    .within(self.parties.name(party))
                    .advise("have its operator allow them, or name a key with --key"));
            }
            names.extend(answer.keys.into_iter().map(|key| key.name));
        }
        Ok(names)
    }

    /// The key of this name, or else the only key, as every party that is up has it.
    pub fn key(&mut self, name: Option<KeyName>) -> Result<KeyInfo> {
        let name = name.map_or_else(|| self.names().and_then(only_key), Ok)?;
        let states = self.look(Some(&name)).into_iter().enumerate();
        let states: Vec<_> =
            states.filter_map(|(party, answer)| Some((party, answer.ok()?.keys.pop()))).collect();
        self.trustworthy()?;
        if !states.iter().any(|(_, state)| state.as_ref().is_some_and(|state| state.named)) {
            return Err(missing(&name));
        }
        let epoch = states
            .iter()
            .filter_map(|(_, state)| Some(state.as_ref()?.info.as_ref().ok()?.epoch))
            .max()
            .unwrap_or(0);
        let copy = |(party, state): (usize, Option<KeyState>)| {
            let amiss = |cause: String| {
                Error::new(Fault::Unavailable, format!("its share of the key {name} {cause}"))
            };
            let info = match state.map_or_else(|| Err(missing(&name)), |state| state.info) {
                Ok(info) if info.epoch < epoch => Err(amiss(format!(
                    "is of epoch {}, not {epoch}: it was restored from an old backup",
                    info.epoch
                ))),
                Err(error) if error == missing(&name) => {
                    Err(amiss("is missing, or its policy hides it".into()))
                }
                info => info,
            };
            info.map_err(|error| self.blame(error.within(self.parties.name(party))))
        };
        unanimous(states.into_iter().map(copy).collect::<Result<Vec<_>>>()?)
    }

    /// Runs a task among those who are up, and gives their answers.
    pub(super) fn run(&mut self, task: impl Fn(usize) -> Task) -> Result<Vec<Answer>> {
        let harmless = matches!(
            task(0),
            Task::Use {
                operation: Operation::Eddsa { .. } | Operation::Ecdsa { .. } | Operation::PublicKey(_),
                ..
            }
        );
        let mut result = self.try_to_run(&task);
        for _ in 1..TRIES {
            match (&result, &self.committee) {
                (Err(error), Some(committee))
                    if self.served
                        && harmless
                        && (error.passing || self.parties.lost_any(&self.present))
                        && error.fault == Fault::Unavailable =>
                {
                    self.parties = Parties::call(committee, self.settings.timeout)?;
                    self.present.clear();
                    result = self.try_to_run(&task);
                }
                _ => break,
            }
        }
        result
    }

    fn try_to_run(&mut self, task: &impl Fn(usize) -> Task) -> Result<Vec<Answer>> {
        let common = self.order(task(0));
        let asked = self.gather(common.needs_everyone())?;
        let hold = |party| {
            Command::Hold(
                Order {
                    task: task(party),
                    ticket: common.ticket,
                    options: common.options,
                    network: common.network,
                    throwaway: common.throwaway,
                }
                .into(),
            )
        };
        let held = self.parties.ask(&asked, hold, &|_| ())?;
        if let Some(answer) = held.iter().find(|answer| answer.members != asked) {
            let unseen =
                answer.members.iter().find(|party| !asked.contains(party) && **party < self.access.parties());
            let apart = unseen.or(asked.iter().find(|party| !answer.members.contains(party)));
            let name = apart.map_or("a party", |&party| self.parties.name(party));
            return Err(Error::interrupted(format!(
                "{name} is within reach of only one of the client and the other parties"
            )));
        }
        let session = self.session.take();
        let mut answers = self.parties.ask(&asked, |_| Command::Go, &self.settings.progress)?;
        self.session = session;
        self.measures = answers.iter_mut().filter_map(|answer| answer.measure.take()).collect();
        Ok(answers)
    }

    pub(super) fn order(&self, task: Task) -> Order {
        Order {
            ticket: crate::random(),
            task,
            options: self.settings.options,
            network: self.settings.network,
            throwaway: self.throwaway,
        }
    }

    /// The parties that will compute, which are connected to one another.
    pub(super) fn gather(&mut self, everyone: bool) -> Result<Vec<usize>> {
        if self.present.is_empty() {
            self.look(None);
        }
        if everyone && self.present.len() < self.access.parties() {
            return Err(self.blame(Error::new(Fault::Unavailable, "this needs all the parties")));
        }
        let members =
            quorum::to_compute(&self.access, &self.present).map_err(|error| self.blame(error))?.members;
        if !self.served && self.session.as_ref() != Some(&members) {
            let (peers, timeout) = (self.listen(&members)?, self.settings.timeout);
            let connect = |me| Command::Connect {
                me,
                access: self.access.clone(),
                members: members.clone(),
                peers: peers.clone(),
                timeout,
            };
            let advise = |error: Error| match error.fault {
                Fault::Unavailable if !self.throwaway => {
                    error.advise("if the parties no longer agree, see `quorate repair`")
                }
                _ => error,
            };
            self.parties.ask(&members, connect, &|_| ()).map_err(advise)?;
            self.session = Some(members.clone());
        }
        Ok(members)
    }

    pub(super) fn listen(&mut self, parties: &[usize]) -> Result<Vec<Peer>> {
        Ok(self
            .parties
            .ask(parties, |_| Command::Listen, &|_| ())?
            .into_iter()
            .filter_map(|answer| answer.endpoint)
            .collect())
    }

    /// `error`, after what became of each party that is away.
    pub(super) fn blame(&self, error: Error) -> Error {
        self.absences
            .iter()
            .rev()
            .fold(error, |error, absence| Error::new(error.fault, format!("{absence}; {error}")))
    }

    /// What the parties say can be believed if they include an honest one.
    fn trustworthy(&self) -> Result<()> {
        quorum::to_recover(&self.access, &self.present).map_err(|error| self.blame(error))
    }

    /// Asks every party about one key or all, and notes who is there.
    pub(super) fn look(&mut self, name: Option<&KeyName>) -> Vec<Result<Answer>> {
        let mut answers = self.describe(name);
        let generations = BTreeSet::from_iter(
            answers.iter().flatten().map(|answer| answer.roster.as_ref().map(|roster| roster.generation)),
        );
        if generations.len() > 1 && answers.iter().flatten().any(|answer| answer.next.is_some()) {
            // The parties complete a refresh as they connect.
            if self.served {
                std::thread::sleep(RECONCILING)
            } else {
                _ = self.gather(true)
            }
            answers = self.describe(name);
        }
        let rosters = answers.iter().map(|answer| {
            answer
                .as_ref()
                .ok()
                .and_then(|answer| answer.roster.as_ref())
                .map(|roster| (roster.generation, &roster.certificates))
        });
        if let (Some(committee), Ok(Some((generation, certificates)))) =
            (&mut self.committee, unanimous(rosters))
            && *certificates == committee.roster.other_certificates
        {
            // If the file cannot be written, it still has both certificates.
            let _ = committee.update(Roster {
                generation,
                certificates: certificates.clone(),
                other_certificates: Vec::new(),
                ..committee.roster.clone()
            });
        }
        answers
    }

    fn describe(&mut self, name: Option<&KeyName>) -> Vec<Result<Answer>> {
        let (all, ours) = (
            Vec::from_iter(0..self.access.parties()),
            self.committee.as_ref().map(|committee| committee.roster.generation),
        );
        self.parties.send(&all, |_| Command::Describe(name.cloned()));
        let current = |answer: Answer| match answer
            .next
            .as_ref()
            .or(answer.roster.as_ref())
            .map(|roster| roster.generation)
        {
            theirs if theirs < ours => Err(Error::new(
                Fault::Unavailable,
                "it was restored from a backup that is older than the last refresh",
            )),
            _ => Ok(answer),
        };
        let answers: Vec<_> =
            self.parties.collect(&all).into_iter().map(|answer| answer.and_then(current)).collect();
        self.present = all.iter().copied().filter(|&party| answers[party].is_ok()).collect();
        self.absences = all
            .iter()
            .filter_map(|&party| {
                Some(answers[party].as_ref().err()?.clone().within(self.parties.name(party)))
            })
            .collect();
        answers
    }
}
