//! How a client finds its parties, learns who is there, and has them run a task.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use itertools::Itertools;
use quorate_runtime::wire::Request;
use quorate_runtime::{quorum, unanimous};

use super::{Coordinator, dial};
use crate::committee::Roster;
use crate::requests::{Command, Describe, PartyStatus, Submission, Task};
use crate::store::{missing, only_key};
use crate::{Error, ErrorKind, KeyInfo, KeyName, KeyState, Result, refuse};

/// The pause before each further try of a request to served parties, while their session changes under it. Idle parties
/// notice that one has left only at their next tick, which the second pause outlasts.
const RETRIES: [Duration; 2] = [Duration::ZERO, Duration::from_millis(500)];
/// How long served parties get to complete a refresh that was cut short.
const RECONCILING: Duration = Duration::from_secs(2);

/// How a committee stands.
pub struct Status {
    /// Each party's name, and its keys or the reason that it cannot tell.
    pub parties: Vec<(String, Result<Vec<KeyState>>)>,
    /// Why each key that cannot be used cannot. It is empty unless every party has answered.
    pub faults: BTreeMap<KeyName, Error>,
}

impl Coordinator {
    /// Asks every party about all its keys at once.
    pub fn status(&mut self) -> Status {
        let lists = self.look(None).into_iter().map(|answer| Ok(answer?.keys));
        let parties = self.parties.names.iter().cloned().zip(lists).collect_vec();
        let mut states = BTreeMap::<_, Vec<_>>::new();
        for (party, (_, keys)) in parties.iter().enumerate() {
            for key in keys.iter().flatten().filter(|_| self.absences.is_empty()) {
                let unknown = || (0..parties.len()).map(|party| (party, None)).collect();
                states.entry(key.name.clone()).or_insert_with(unknown)[party].1 = Some(key.clone());
            }
        }
        let fault = |(name, states)| {
            let error = self.common_key(&name, states).err()?;
            Some((name, error))
        };
        let faults = states.into_iter().filter_map(fault).collect();
        Status { parties, faults }
    }

    /// The names of the keys. A key exists once some party has named its share.
    pub fn names(&mut self) -> Result<BTreeSet<KeyName>> {
        let lists = self.look(None).into_iter().flatten();
        self.trustworthy()?;
        Ok(lists
            .flat_map(|answer| answer.keys)
            .map(|key| key.name)
            .collect())
    }

    /// The same, for a command that must leave no key behind. It is an error if a party hides any from this client.
    pub fn all_names(&mut self) -> Result<BTreeSet<KeyName>> {
        let answers = self.look(None);
        self.trustworthy()?;
        let mut names = BTreeSet::new();
        for (party, answer) in self.parties.names.iter().zip(answers) {
            let Ok(answer) = answer else { continue };
            if answer.hidden > 0 {
                refuse!(Unavailable: "{party}: its policy hides {} of its keys from this client; \
                     have its operator allow them, or name a key with --key", answer.hidden);
            }
            names.extend(answer.keys.into_iter().map(|key| key.name));
        }
        Ok(names)
    }

    /// The key of this name, or else the only key, as every party that is up has it.
    pub fn key(&mut self, name: Option<KeyName>) -> Result<KeyInfo> {
        let name = name.map_or_else(|| self.names().and_then(only_key), Ok)?;
        let states = self.look(Some(&name)).into_iter().enumerate();
        let states = states
            .filter_map(|(party, answer)| Some((party, answer.ok()?.keys.pop())))
            .collect_vec();
        self.trustworthy()?;
        self.common_key(&name, states)
    }

    /// The key of this name, if the `states` that the parties give of it agree.
    fn common_key(
        &self,
        name: &KeyName,
        states: Vec<(usize, Option<KeyState>)>,
    ) -> Result<KeyInfo> {
        if !states
            .iter()
            .any(|(_, state)| state.as_ref().is_some_and(|state| state.named))
        {
            return Err(missing(name));
        }
        let epoch = states
            .iter()
            .filter_map(|(_, state)| Some(state.as_ref()?.info.as_ref().ok()?.epoch))
            .max()
            .unwrap_or(0);
        let mut copies = Vec::new();
        for (party, state) in states {
            let info = match state.map_or(Err(missing(name)), |state| state.info) {
                Ok(info) if info.epoch < epoch => Err(Error::unavailable(format!(
                    "its share of the key {name} is of epoch {}, not {epoch}: it was restored from an old backup",
                    info.epoch
                ))),
                Err(error) if error.kind == ErrorKind::NoSuchKey => Err(Error::unavailable(
                    format!("its share of the key {name} is missing, or its policy hides it"),
                )),
                info => info,
            };
            copies
                .push(info.map_err(|error| self.blame(error.within(&self.parties.names[party])))?);
        }
        unanimous(copies)
    }

    /// Runs a task among those who are up, and gives their replies.
    pub(super) fn run<T: Request + Into<Task>>(
        &mut self,
        task: impl Fn(usize) -> T,
    ) -> Result<Vec<T::Reply>> {
        let is_use = task(0).into().is_use();
        let retries = if is_use && self.served {
            &RETRIES[..]
        } else {
            &[]
        };
        for &pause in retries {
            match self.try_to_run(&task, is_use) {
                Err(error) if self.may_pass(&error) => {
                    std::thread::sleep(pause);
                    let cancel = self.parties.cancel.clone();
                    self.parties = dial::call(&self.committee, &self.settings)?;
                    self.watch(cancel);
                }
                result => return result,
            }
            self.present.clear();
        }
        self.try_to_run(&task, is_use)
    }

    fn may_pass(&self, error: &Error) -> bool {
        let is_passing = matches!(error.kind, ErrorKind::Interrupted | ErrorKind::PeerStopped)
            || (error.is_unavailable() && self.parties.lost_any(&self.present));
        is_passing && !self.parties.cancel.is_set()
    }

    fn try_to_run<T: Request + Into<Task>>(
        &mut self,
        task: &impl Fn(usize) -> T,
        is_use: bool,
    ) -> Result<Vec<T::Reply>> {
        let asked = self.gather(!is_use)?;
        let expected = self.submit(&asked, task)?;
        if let Some(members) = expected.iter().find(|&members| *members != asked) {
            let unseen = members.iter().find(|party| !asked.contains(party));
            let apart = unseen.or(asked.iter().find(|party| !members.contains(party)));
            let name = apart
                .and_then(|&party| self.parties.names.get(party))
                .map_or("a party", String::as_str);
            refuse!(Interrupted: "{name} is within reach of only one of the client and the other parties");
        }
        self.parties.send(&asked, |_| Command::Start);
        self.parties
            .collect::<T>(&asked)
            .inspect_err(|_| self.session = None)
    }

    /// Hands each of `parties` its task, and gives the parties that each expects to run it with.
    pub(super) fn submit<T: Into<Task>>(
        &mut self,
        parties: &[usize],
        task: impl Fn(usize) -> T,
    ) -> Result<Vec<Vec<usize>>> {
        let ticket = quorate_runtime::random();

        self.parties.ask(parties, |party| Submission {
            ticket,
            task: task(party).into(),
            options: self.settings.options,
            network: self.settings.network.clone(),
        })
    }

    /// The parties that will compute, which are connected to one another.
    pub(super) fn gather(&mut self, everyone: bool) -> Result<Vec<usize>> {
        if self.present.is_empty() {
            self.look(None);
        }
        if everyone && self.present.len() < self.access().parties() {
            return Err(self.blame(Error::unavailable("this needs all the parties")));
        }
        let members = quorum::to_compute(self.access(), &self.present)
            .map_err(|error| self.blame(error))?
            .members;
        if !self.served && self.session.as_ref() != Some(&members) {
            let advise = |error: Error| match error.is_unavailable() {
                true => error.advise("if the parties no longer agree, see `quorate repair`"),
                false => error,
            };
            self.parties
                .connect(self.committee.access(), &members)
                .map_err(advise)?;
            self.session = Some(members.clone());
        }
        Ok(members)
    }

    /// `error`, after what became of each party that is away. If they are all up and refuse this client, it is that refusal.
    pub(super) fn blame(&self, error: Error) -> Error {
        let absences = self.absences.iter().join("; ");
        match self
            .absences
            .iter()
            .map(|absence| absence.kind)
            .all_equal_value()
        {
            _ if self.absences.is_empty() => error,
            Ok(kind @ (ErrorKind::Refused | ErrorKind::Cancelled)) if error.is_unavailable() => {
                Error::new(kind, absences)
            }
            _ => Error::new(error.kind, format!("{absences}; {error}")),
        }
    }

    /// What the parties say can be believed if they include an honest one.
    fn trustworthy(&self) -> Result<()> {
        quorum::to_recover(self.access(), &self.present).map_err(|error| self.blame(error))
    }

    /// Asks every party about one key or all, and notes who is there.
    pub(super) fn look(&mut self, name: Option<&KeyName>) -> Vec<Result<PartyStatus>> {
        let mut answers = self.describe(name);
        let mut generations = answers
            .iter()
            .flatten()
            .map(|answer| answer.roster.generation);
        if !generations.all_equal() && answers.iter().flatten().any(|answer| answer.next.is_some())
        {
            // The parties complete a refresh as they connect.
            if self.served {
                std::thread::sleep(RECONCILING)
            } else {
                _ = self.gather(true)
            }
            answers = self.describe(name);
        }
        let rosters = answers.iter().map(|answer| {
            let roster = &answer.as_ref().ok()?.roster;
            Some((roster.generation, &roster.certificates))
        });
        let roster = &self.committee.roster;
        if let Ok(Some((generation, certificates))) = unanimous(rosters)
            && *certificates == roster.other_certificates
        {
            // If the file cannot be written, it still has both certificates.
            _ = self.committee.update(Roster {
                generation,
                certificates: certificates.clone(),
                other_certificates: Vec::new(),
                ..roster.clone()
            });
        }
        answers
    }

    fn describe(&mut self, name: Option<&KeyName>) -> Vec<Result<PartyStatus>> {
        let ours = self.committee.roster.generation;
        let mut answers = self.parties.ask_each(|_| Describe(name.cloned()));
        self.present.clear();
        self.absences.clear();
        for (party, answer) in answers.iter_mut().enumerate() {
            if let Ok(status) = answer
                && status.next.as_ref().unwrap_or(&status.roster).generation < ours
            {
                *answer = Err(Error::unavailable(
                    "it was restored from a backup that is older than the last refresh",
                ));
            }
            match answer {
                Ok(_) => self.present.push(party),
                Err(error) => self
                    .absences
                    .push(error.clone().within(&self.parties.names[party])),
            }
        }
        answers
    }
}
