//! Who the parties are: `committee.toml` for a client, and `party.toml` for each party.
//!
//! A party trusts only its own folder, so `party.toml` has its own copy of the committee.

use std::path::{Path, PathBuf};

use quorate_algebra::Access;
use quorate_files::{self as files, Intent, Lock, NewFolder, PRIVATE, PUBLIC};
use serde::{Deserialize, Serialize};

use crate::card::Card;
use crate::policy::{Policy, Rule};
use crate::store::{Edit, KEYS, locks};
use crate::{Error, Result};

const VERSION: u32 = 2;
pub(crate) const COMMITTEE_FILE: &str = "committee.toml";
pub(crate) const PARTY_FILE: &str = "party.toml";

/// Who the parties are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// A random name, which ties shares to their committee.
    pub id: String,
    /// How often the parties have changed their TLS keys.
    #[serde(default)]
    pub generation: u64,
    /// Each party's host and port. A committee on one machine has none.
    #[serde(default)]
    pub addresses: Vec<String>,
    pub certificates: Vec<String>,
    /// While a refresh is under way, each party's certificate on the other side of it.
    #[serde(default)]
    pub other_certificates: Vec<String>,
    pub access: Access,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    /// In a party's own copy, its number, counted from 1.
    party: Option<usize>,
    committee: Roster,
}

impl Roster {
    fn new(access: Access, cards: &[Card]) -> Result<Self> {
        let certificates = cards.iter().map(|card| card.certificate.clone()).collect();
        let addresses = cards.iter().filter_map(|card| card.address.clone()).collect();
        let id = hex::encode(crate::random::<16>());
        Self { id, generation: 0, addresses, certificates, other_certificates: Vec::new(), access }.checked()
    }

    pub fn checked(self) -> Result<Self> {
        let parties = self.access.parties();
        let distinct = std::collections::BTreeSet::from_iter(&self.certificates).len();
        if self.certificates.len() != parties || distinct != parties {
            return Err(Error::input("each party needs one certificate of its own"));
        }
        if [&self.addresses, &self.other_certificates].iter().any(|list| ![0, parties].contains(&list.len()))
        {
            return Err(Error::input("each party needs one address, or none has any"));
        }
        Ok(self)
    }

    /// What operators compare and approve. It leaves out the addresses, which only say where to look.
    pub fn fingerprint(&self) -> blake3::Hash {
        let certificates: Vec<String> =
            self.certificates.iter().map(|text| text.split_whitespace().collect()).collect();
        let covered =
            serde_json::json!(["quorate committee 1", self.id, self.generation, certificates, self.access]);
        blake3::hash(covered.to_string().as_bytes())
    }

    pub fn certificates_of(&self, party: usize) -> Vec<&str> {
        self.certificates
            .get(party)
            .into_iter()
            .chain(self.other_certificates.get(party))
            .map(String::as_str)
            .collect()
    }

    /// Where `party` is served. On one machine, it says so in a file in the committee's `folder`.
    ///
    /// A copy of that folder has the file too. So beside the parties' own folders, the file counts only if the party
    /// that is served is this very one.
    pub fn address(&self, party: usize, folder: &Path) -> Option<String> {
        if !self.addresses.is_empty() {
            return self.addresses.get(party).cloned();
        }
        let has_parties = (0..self.access.parties()).any(|party| party_folder(folder, party).exists());
        let counts = !has_parties || locks::is_served(&party_folder(folder, party));
        counts.then(|| std::fs::read_to_string(address_file(folder, party)).ok()).flatten()
    }

    /// The party's folder, and its name if it has another.
    pub fn name(&self, party: usize) -> String {
        party_name(&self.access, party)
    }

    pub fn to_toml(&self, party: Option<usize>) -> Vec<u8> {
        let description =
            Description { version: VERSION, party: party.map(|party| party + 1), committee: self.clone() };
        toml::to_string_pretty(&description).expect("a committee is plain data").into()
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Description::parse(path, &files::read(path, files::MAX_TOML)?)?.committee)
    }
}

pub(crate) fn party_name(access: &Access, party: usize) -> String {
    match (format!("party-{}", party + 1), &access.names()[party]) {
        (plain, name) if plain == *name => plain,
        (plain, name) => format!("{plain} ({name})"),
    }
}

fn party_folder(folder: &Path, party: usize) -> PathBuf {
    folder.join(format!("party-{}", party + 1))
}

pub(crate) fn address_file(folder: &Path, party: usize) -> PathBuf {
    folder.join(format!("party-{}.address", party + 1))
}

/// A client's folder: `committee.toml`, its own identity in `client`, and on one machine the parties' folders.
pub struct Committee {
    pub(crate) folder: PathBuf,
    pub(crate) roster: Roster,
    lock: Option<Lock>,
}

impl Committee {
    /// Makes a committee on this machine in `folder`, which must be new or empty, with a client that may do anything.
    pub fn create(folder: &Path, access: &Access) -> Result<Self> {
        let new = NewFolder::begin(folder, |name| name == "client" || name.starts_with("party-"))?;
        let card = |(party, name): (usize, &String)| Card::create(&party_folder(folder, party), name, None);
        let cards = access.names().iter().enumerate().map(card).collect::<Result<Vec<_>>>()?;
        let roster = Roster::new(access.clone(), &cards)?;
        let client = Card::create(&folder.join("client"), "client", None)?;
        let policy = Policy::for_trials(Rule::everything(&client));
        for me in 0..access.parties() {
            Seat { me, roster: roster.clone() }.take(&party_folder(folder, me), &policy)?;
        }
        new.finish(COMMITTEE_FILE, &roster.to_toml(None), PUBLIC)?;
        Ok(Self { folder: folder.into(), roster, lock: None })
    }

    /// Writes the file of a committee across hosts, from the parties' public `cards`, and gives its fingerprint.
    /// A threshold takes its names from them, and any other structure has the same names in any order.
    pub fn assemble(path: &Path, access: &Access, cards: &[PathBuf]) -> Result<String> {
        let read = |path: &PathBuf| match Card::read(path)? {
            Card { address: None, .. } => Err(Error::file(path, "a party's identity needs an --address")),
            card => Ok(card),
        };
        let mut cards = cards.iter().map(read).collect::<Result<Vec<_>>>()?;
        if cards.len() != access.parties() {
            return Err(Error::input(format!(
                "the structure has {} parties, but there are {} identities",
                access.parties(),
                cards.len()
            )));
        }
        let place = |card: &Card| access.names().iter().position(|name| *name == card.name);
        let access = match (access.corrupt(), cards.iter().find(|card| place(card).is_none())) {
            (Some(corrupt), Some(_)) => {
                Access::named_threshold(cards.iter().map(|card| card.name.clone()).collect(), corrupt)
                    .map_err(Error::input)?
            }
            (None, Some(card)) => {
                return Err(Error::input(format!("the structure has no party {:?}", card.name)));
            }
            (_, None) => {
                cards.sort_by_key(place);
                access.clone()
            }
        };
        if !cards.iter().map(|card| &card.name).eq(access.names()) {
            return Err(Error::input("two identities have the same name"));
        }
        let roster = Roster::new(access, &cards)?;
        files::create(path, &roster.to_toml(None), PUBLIC)?;
        Ok(roster.fingerprint().to_string())
    }

    /// Makes the identity in `folder` a party of the committee in the file `path`, with a policy that allows
    /// nothing. Gives the party's name and the committee's fingerprint.
    pub fn join(folder: &Path, path: &Path) -> Result<[String; 2]> {
        let (roster, (_, identity)) = (Roster::read(path)?, Card::open(folder)?);
        let same =
            |certificate: &String| certificate.split_whitespace().eq(identity.certificate.split_whitespace());
        let me = roster.certificates.iter().position(same);
        let me = me.ok_or_else(|| {
            Error::file(path, format!("the identity in {} is none of its parties", folder.display()))
        })?;
        let told = [roster.name(me), roster.fingerprint().to_string()];
        Seat { me, roster }.take(folder, &Policy::default()).map(|()| told)
    }

    /// Opens the committee in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(COMMITTEE_FILE);
        if !path.exists() {
            return Err(Error::file(folder, "there is no committee here; make one with `quorate init`"));
        }
        Ok(Self { folder: folder.into(), roster: Roster::read(&path)?, lock: None })
    }

    /// Waits until no other command on this folder is in the way, and reads the committee again.
    pub(crate) fn lock(self, intent: Intent) -> Result<Self> {
        let lock = Lock::take(&self.folder, intent)?;
        Ok(Self { lock: Some(lock), ..Self::open(&self.folder)? })
    }

    /// The access structure.
    pub fn access(&self) -> &Access {
        &self.roster.access
    }

    /// The folder of `party`, counted from 0.
    pub fn party_folder(&self, party: usize) -> PathBuf {
        party_folder(&self.folder, party)
    }

    /// Whether its parties are to be called, not started. A party that was killed leaves its address behind.
    pub(crate) fn is_served(&self) -> bool {
        let listens = |party| {
            self.roster
                .address(party, &self.folder)
                .is_some_and(|address| std::net::TcpStream::connect(address).is_ok())
        };
        !self.roster.addresses.is_empty() || (0..self.access().parties()).any(listens)
    }

    /// Writes `committee.toml` anew, unless another command has done so or may be about to.
    pub(crate) fn update(&mut self, roster: Roster) -> Result<()> {
        let path = self.folder.join(COMMITTEE_FILE);
        let turn = if self.lock.is_none() { Lock::try_take(&self.folder, Intent::Use)? } else { None };
        if self.lock.as_ref().or(turn.as_ref()).is_none() || Roster::read(&path)? != self.roster {
            return Err(Error::file(&path, "another command is changing it"));
        }
        files::store(&path, &roster.to_toml(None), PUBLIC)?;
        self.roster = roster;
        Ok(())
    }
}

/// One party's place in a committee.
#[derive(Clone)]
pub(crate) struct Seat {
    pub me: usize,
    pub roster: Roster,
}

impl Seat {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(PARTY_FILE);
        Self::parse(&path, &files::read(&path, files::MAX_TOML)?)
    }

    /// From the `bytes` of a `party.toml`, which were read from `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        match Description::parse(path, bytes)? {
            Description { party: Some(party @ 1..), committee, .. }
                if party <= committee.access.parties() =>
            {
                Ok(Self { me: party - 1, roster: committee })
            }
            _ => Err(Error::file(path, "`party` is not the number of a party")),
        }
    }

    /// Turns the folder of an identity into this party's.
    fn take(&self, folder: &Path, policy: &Policy) -> Result<()> {
        files::create_private_folder(&folder.join(KEYS))?;
        let edit = Edit::open(folder)?;
        if folder.join(PARTY_FILE).exists() {
            return Err(Error::file(folder, "it belongs to a committee already; make a new identity"));
        }
        policy.write(folder, &edit)?;
        Ok(files::store(&folder.join(PARTY_FILE), &self.roster.to_toml(Some(self.me)), PRIVATE)?)
    }
}

impl Description {
    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let description: Self = files::parse_toml(path, bytes, VERSION)?;
        Ok(Self {
            committee: description.committee.checked().map_err(|error| error.within(path.display()))?,
            ..description
        })
    }
}
