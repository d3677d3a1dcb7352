//! How a client finds its parties, and learns who is there and what they have.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_runtime::{Parties, Settings, lock, quorum, unanimous};

use super::choice::{Accounts, Need};
use super::memory::Trouble;
use super::{Coordinator, dial};
use crate::committee::Roster;
use crate::requests::{Command, Describe, Examine, PartyStatus};
use crate::store::{missing, only_key};
use crate::{
    Committee, Error, ErrorKind, KeyInfo, KeyName, KeyState, Purpose, Result, Standing, refuse,
};

/// A party that has made the client wait so long for nothing is remembered.
const SLOW: Duration = Duration::from_secs(1);
/// How long served parties get to complete a refresh that was cut short.
const RECONCILING: Duration = Duration::from_secs(2);

/// How a committee stands.
pub struct Status {
    /// Each party's name, and its keys or the reason that it cannot tell.
    pub parties: Vec<(String, Result<Vec<KeyState>>)>,
    /// What each party says keeps it from working with all the others.
    pub troubles: Vec<Vec<String>>,
    /// Why each key that cannot be used cannot. It is empty unless every party has answered.
    pub faults: BTreeMap<KeyName, Error>,
}

impl PartyStatus {
    /// Refuses to go on with a command that must leave no key behind, if the party hides any.
    pub(super) fn check_hides_none(&self) -> Result<()> {
        if self.hidden > 0 {
            refuse!(Unavailable: "its policy hides {} of its keys from this client", self.hidden);
        }
        Ok(())
    }
}

/// Calls the parties of `committee` if they are `served`, and otherwise starts them.
pub(super) fn open(
    committee: &Committee,
    served: bool,
    purpose: Purpose,
    settings: &Settings,
    shown: &dial::Shown,
) -> Result<Parties<Command>> {
    let access = committee.access();
    let mut parties = if served {
        dial::call(committee, settings, shown)?
    } else {
        let arguments = |party| {
            vec![
                format!("--purpose={purpose}").into(),
                "--".into(),
                committee.party_folder(party).into(),
            ]
        };
        Parties::start(Parties::<Command>::names(access), settings, arguments)?
    };
    quorum::check_named(access, &settings.with)?;
    for party in (0..access.parties())
        .filter(|party| !settings.with.is_empty() && !settings.with.contains(party))
    {
        parties.leave_out(party, Error::unavailable("--with leaves it out"));
    }
    Ok(parties)
}

impl Coordinator {
    /// Asks every party about all its keys at once.
    pub fn status(&mut self) -> Status {
        let lists = self
            .look_patiently(None)
            .into_iter()
            .map(|answer| Ok(answer?.keys));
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
        let mut troubles = vec![Vec::new(); parties.len()];
        if self.absences.is_empty() {
            let answers = self.parties.ask_each(&[], |_| Examine).into_iter();
            troubles = answers
                .map(|answer| answer.unwrap_or_else(|error| vec![error.to_string()]))
                .collect();
        }
        Status {
            parties,
            troubles,
            faults,
        }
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
            answer.check_hides_none().map_err(|error| {
                error
                    .within(party)
                    .advise("have its operator allow them, or name a key with --key")
            })?;
            names.extend(answer.keys.into_iter().map(|key| key.name));
        }
        Ok(names)
    }

    /// The key of this name, or else the only key, as every party that is up has it. To use it, it is enough that some of them
    /// have it alike who can compute without the others.
    pub fn key(&mut self, name: Option<KeyName>) -> Result<KeyInfo> {
        let name = name.map_or_else(|| self.names().and_then(only_key), Ok)?;
        let states = self.look(Some(&name)).into_iter().enumerate();
        let states = states
            .filter_map(|(party, answer)| Some((party, answer.ok()?.keys.pop())))
            .collect_vec();
        self.trustworthy()?;
        let copies = states
            .iter()
            .filter_map(|(party, state)| Some((*party, state.as_ref()?.info.as_ref().ok()?)));
        let holders = |key: &KeyInfo| {
            copies
                .clone()
                .filter(|copy| copy.1 == key)
                .map(|copy| copy.0)
                .collect_vec()
        };
        let keys = copies
            .clone()
            .map(|copy| copy.1)
            .sorted_by_key(|key| key.epoch);
        let usable = keys
            .rev()
            .map(holders)
            .find(|holders| self.accounts().are_enough(Need::Quorum, holders));
        let counts = |party: &usize| {
            self.purpose != Purpose::Use
                || usable
                    .as_ref()
                    .is_none_or(|holders| holders.contains(party))
        };
        self.common_key(
            &name,
            states
                .iter()
                .filter(|(party, _)| counts(party))
                .cloned()
                .collect(),
        )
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

    pub(super) fn accounts(&self) -> Accounts<'_> {
        Accounts {
            access: self.access(),
            parties: &self.statuses,
        }
    }

    /// Whether a party was away when they were last asked, or had anything to complain of.
    pub(super) fn is_troubled(&self) -> bool {
        let is_well =
            |key: &KeyState| key.info.is_ok() && key.standing == Standing::Open(Vec::new());
        !self.absences.is_empty()
            || !self
                .statuses
                .iter()
                .flatten()
                .all(|status| status.unreached.is_empty() && status.keys.iter().all(is_well))
    }

    /// Calls or starts the parties afresh, and forgets who was there.
    pub(super) fn reconnect(&mut self) -> Result<()> {
        let shown = dial::Shown::default();
        let mut parties = open(
            &self.committee,
            self.served,
            self.purpose,
            &self.settings,
            &shown,
        )?;
        self.shown = shown;
        parties.cancel = self.parties.cancel.clone();
        self.parties = parties;
        self.session = None;
        self.present.clear();
        Ok(())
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

    /// Asks every party about one key or all, and notes who is there. To use keys, it hardly waits for a party that has been silent
    /// of late, unless the others are too few.
    pub(super) fn look(&mut self, name: Option<&KeyName>) -> Vec<Result<PartyStatus>> {
        let is_doubtful = |&party: &usize| {
            self.served && self.purpose == Purpose::Use && self.memory.has(&Trouble::Silent(party))
        };
        let doubtful = self
            .parties
            .all()
            .into_iter()
            .filter(is_doubtful)
            .collect_vec();
        let answers = self.look_past(name, &doubtful);
        if self.was_hasty && !self.accounts().are_enough(Need::Quorum, &self.present) {
            return self.look_patiently(name);
        }
        answers
    }

    pub(super) fn look_patiently(&mut self, name: Option<&KeyName>) -> Vec<Result<PartyStatus>> {
        if self.was_hasty {
            // Otherwise the party that was not waited for stays away.
            _ = self.reconnect();
        }
        self.look_past(name, &[])
    }

    fn look_past(
        &mut self,
        name: Option<&KeyName>,
        doubtful: &[usize],
    ) -> Vec<Result<PartyStatus>> {
        let mut answers = self.describe(name, doubtful);
        let start = Instant::now();
        while self.served
            && (self.is_mixed() || is_in_refresh(&answers))
            && start.elapsed() < RECONCILING
        {
            std::thread::sleep(RECONCILING / 50);
            if self.is_mixed() {
                _ = self.reconnect();
            }
            answers = self.describe(name, doubtful);
        }
        if !self.served && is_in_refresh(&answers) {
            // The parties complete a refresh as they connect.
            _ = self.gather();
            answers = self.describe(name, doubtful);
        }
        if let Some(later) = self.later_roster(&answers) {
            let has_new_host = later.joined != self.committee.roster.joined;
            // If the file cannot be written, the parties' statements lead here again.
            _ = self.committee.update(later.clone());
            self.committee.roster = later;
            if has_new_host && self.reconnect().is_ok() {
                return self.describe(name, &[]);
            }
        }
        answers
    }

    fn is_mixed(&self) -> bool {
        !lock(&self.shown).values().all_equal()
    }

    /// The parties whose certificates are of another generation than those that count: the latest of which a qualified set is shown,
    /// or else the latest of all. Otherwise TLS keys that were stolen before and after a refresh would add up.
    fn strays(&self) -> Vec<usize> {
        let generations = lock(&self.shown)
            .iter()
            .map(|(&party, &generation)| (generation, party))
            .into_group_map();
        let counts = generations
            .iter()
            .map(|(&generation, parties)| (self.access().is_qualified(parties), generation))
            .max();
        let others = generations
            .into_iter()
            .filter(|&(generation, _)| counts.is_some_and(|counts| counts.1 != generation));
        others.flat_map(|(_, parties)| parties).collect()
    }

    /// The later generation that a qualified set of the parties has.
    fn later_roster(&self, answers: &[Result<PartyStatus>]) -> Option<Roster> {
        let ours = &self.committee.roster;
        let told = Vec::from_iter(
            answers
                .iter()
                .map(|answer| ours.updated(&answer.as_ref().ok()?.roster)),
        );
        let counts = |later: &&Roster| {
            let holders = told
                .iter()
                .positions(|other| other.as_ref() == Some(later))
                .collect_vec();
            later.generation > ours.generation
                && (self.served || later.certificates == ours.other_certificates)
                && ours.access.is_qualified(&holders)
        };
        told.iter().flatten().find(counts).cloned()
    }

    fn describe(&mut self, name: Option<&KeyName>, doubtful: &[usize]) -> Vec<Result<PartyStatus>> {
        let ours = self.committee.roster.generation;
        let start = Instant::now();
        let mut answers = self.parties.ask_each(doubtful, |_| Describe(name.cloned()));
        self.looked = Instant::now();
        self.was_hasty = doubtful.iter().any(|&party| answers[party].is_err());
        self.present.clear();
        self.absences.clear();
        for party in self.strays() {
            answers[party] = Err(Error::unavailable(
                "its certificate is of another generation than the others': it has missed a refresh, or was restored from a backup",
            ));
        }
        for (party, answer) in answers.iter_mut().enumerate() {
            if let Ok(status) = answer
                && status.next.as_ref().unwrap_or(&status.roster).generation < ours
            {
                *answer = Err(Error::unavailable(
                    "it was restored from a backup that is older than the last refresh",
                ));
            }
            self.statuses[party] = answer.as_ref().ok().cloned();
            if self.served && answer.is_err() && start.elapsed() > SLOW {
                self.memory.add(Trouble::Silent(party), start.elapsed());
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

/// Whether the parties are on either side of a refresh that has not ended.
fn is_in_refresh(answers: &[Result<PartyStatus>]) -> bool {
    let answers = || answers.iter().flatten();
    let epochs = |answer: &PartyStatus| {
        Vec::from_iter(
            answer
                .keys
                .iter()
                .flat_map(|key| &key.info)
                .map(|key| (key.name.clone(), key.epoch)),
        )
    };
    answers().any(|answer| answer.next.is_some())
        && (!answers().map(|answer| answer.roster.generation).all_equal()
            || !answers()
                .flat_map(epochs)
                .unique()
                .map(|(name, _)| name)
                .all_unique())
}
