//! Who the parties are: `committee.toml` for a client, and `party.toml` for each party.
//!
//! A party trusts only its own folder, so `party.toml` has its own copy of the committee.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quorate_algebra::{Access, Replicated};
use quorate_files::{self as files, Intent, Lock, NewFolder, PRIVATE, PUBLIC};
use quorate_runtime::quorum::party_name;
use serde::{Deserialize, Serialize};

use crate::identity::PublicIdentity;
use crate::policy::{Policy, Rule};
use crate::store::{Edit, KEYS, locks};
use crate::succession::Succession;
use crate::{About, Error, Result, refuse};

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
    /// Once any host has been replaced, the generation in which each party's host has joined.
    #[serde(default)]
    pub joined: Vec<u64>,
    pub access: Replicated,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    /// In a party's own copy, its number, counted from 1.
    party: Option<usize>,
    committee: Roster,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    successions: Vec<Succession>,
}

impl Roster {
    fn new(access: Replicated, identities: &[PublicIdentity]) -> Result<Self> {
        if !access.is_q2() {
            access.least_qualified()?;
        }
        let certificates = identities
            .iter()
            .map(|public| public.certificate.clone())
            .collect();
        let addresses = identities
            .iter()
            .filter_map(|public| public.address.clone())
            .collect();
        let id = hex::encode(quorate_runtime::random::<16>());
        let roster = Self {
            id,
            generation: 0,
            addresses,
            certificates,
            other_certificates: Vec::new(),
            joined: Vec::new(),
            access,
        };
        roster.check()?;
        Ok(roster)
    }

    pub fn check(&self) -> Result<()> {
        let parties = self.access.parties();

        if self.certificates.len() != parties || !self.certificates.iter().all_unique() {
            refuse!("each party needs one certificate of its own");
        }
        let lens = [
            self.addresses.len(),
            self.other_certificates.len(),
            self.joined.len(),
        ];
        if lens.iter().any(|&len| len != 0 && len != parties) {
            refuse!("each party needs one address, or none has any");
        }
        Ok(())
    }

    /// What operators compare and approve. It leaves out the addresses, which only say where to look.
    ///
    /// Policies store it, so a test pins the bytes of this JSON, with the order of the fields of the structure.
    pub fn fingerprint(&self) -> blake3::Hash {
        let certificates: Vec<String> = self
            .certificates
            .iter()
            .map(|text| text.split_whitespace().collect())
            .collect();
        let covered = serde_json::json!([
            "quorate committee 1",
            self.id,
            self.generation,
            certificates,
            self.access
        ]);
        blake3::hash(covered.to_string().as_bytes())
    }

    /// What all the parties must give alike. The fingerprint passes over white space, which PEM does not.
    pub fn essence(&self) -> (blake3::Hash, &[String]) {
        (self.fingerprint(), &self.certificates)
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
        let has_parties =
            (0..self.access.parties()).any(|party| party_folder(folder, party).exists());
        let counts = !has_parties || locks::is_served(&party_folder(folder, party));
        counts
            .then(|| std::fs::read_to_string(address_file(folder, party)))?
            .ok()
    }

    /// The host in the address of `party`, unless that is this machine's loopback or there is none.
    pub fn host_of(&self, party: usize) -> Option<&str> {
        let address = self.addresses.get(party)?;
        let is_loopback = address
            .parse::<SocketAddr>()
            .is_ok_and(|address| address.ip().is_loopback());
        let (host, _) = address.rsplit_once(':')?;
        (!is_loopback && host != "localhost").then_some(host)
    }

    /// The party's folder, and its name if it has another.
    pub fn name(&self, party: usize) -> String {
        party_name(&self.access, party)
    }

    /// The client's file.
    fn to_toml(&self) -> Vec<u8> {
        Description {
            version: VERSION,
            party: None,
            committee: self.clone(),
            successions: Vec::new(),
        }
        .to_toml()
    }

    /// Turns the `folder` of an identity into that of the party `me`.
    fn enrol(&self, me: usize, folder: &Path, policy: &Policy) -> Result<()> {
        files::create_private_folder(&folder.join(KEYS))?;
        let edit = Edit::open(folder)?;
        if folder.join(PARTY_FILE).exists() {
            return Err(Error::file(
                folder,
                "it belongs to a committee already; make a new identity",
            ));
        }
        policy.write(folder, &edit)?;
        Membership {
            me,
            roster: self.clone(),
            successions: Vec::new(),
        }
        .store(folder)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Description::parse(path, &files::read(path, files::MAX_TOML)?)?.committee)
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
    /// With `bare_quorum`, its parties work in any qualified set.
    pub fn create(folder: &Path, access: &Replicated, bare_quorum: bool) -> Result<Self> {
        Self::create_with(folder, access, bare_quorum, |_, _| Ok(()))
    }

    /// The same, where `fill` adds to each party's folder before the committee counts as made.
    pub(crate) fn create_with(
        folder: &Path,
        access: &Replicated,
        bare_quorum: bool,
        fill: impl Fn(usize, &Path) -> Result<()>,
    ) -> Result<Self> {
        let new = NewFolder::begin(folder, |name| {
            name == "client" || name.starts_with("party-")
        })?;
        let mut identities = Vec::new();
        for (party, name) in access.names().iter().enumerate() {
            identities.push(PublicIdentity::create(
                &party_folder(folder, party),
                name,
                None,
            )?);
        }
        let roster = Roster::new(access.clone(), &identities)?;
        let client = PublicIdentity::create(&folder.join("client"), "client", None)?;
        let policy = Policy::for_trials(Rule::everything(&client), bare_quorum || !access.is_q2());
        for me in 0..access.parties() {
            roster.enrol(me, &party_folder(folder, me), &policy)?;
            fill(me, &party_folder(folder, me))?;
        }
        new.finish(COMMITTEE_FILE, &roster.to_toml(), PUBLIC)?;
        Ok(Self {
            folder: folder.into(),
            roster,
            lock: None,
        })
    }

    /// Writes the file of a committee across hosts, from the parties' public `identities`, and gives its fingerprint.
    /// A threshold takes its names from them, and any other structure has the same names in any order.
    pub fn assemble(path: &Path, access: &Replicated, identities: &[PathBuf]) -> Result<String> {
        let read = |path: &PathBuf| match PublicIdentity::read(path)? {
            PublicIdentity { address: None, .. } => {
                Err(Error::file(path, "a party's identity needs an --address"))
            }
            public => Ok(public),
        };
        let mut identities: Vec<_> = identities.iter().map(read).try_collect()?;
        if identities.len() != access.parties() {
            refuse!(
                "the structure has {} parties, but there are {} identities",
                access.parties(),
                identities.len()
            );
        }
        let place =
            |public: &PublicIdentity| access.names().iter().position(|name| *name == public.name);
        let access =
            if let Some(stranger) = identities.iter().find(|public| place(public).is_none()) {
                let Some(corrupt) = access.corrupt() else {
                    refuse!("the structure has no party {:?}", stranger.name);
                };
                let names = identities.iter().map(|public| public.name.clone());
                Access::named_threshold(names.collect(), corrupt)?.try_into()?
            } else {
                identities.sort_by_key(place);
                access.clone()
            };
        if !identities
            .iter()
            .map(|public| &public.name)
            .eq(access.names())
        {
            refuse!("two identities have the same name");
        }
        let roster = Roster::new(access, &identities)?;
        files::create(path, &roster.to_toml(), PUBLIC)?;
        Ok(roster.fingerprint().to_string())
    }

    /// Makes the identity in `folder` a party of the committee in the file `path`, with a policy that allows
    /// nothing. Gives the party's name and the committee's fingerprint. It may take the place of the party that it is `replacing`.
    pub fn join(
        folder: &Path,
        path: &Path,
        replacing: Option<&str>,
        bare_quorum: bool,
    ) -> Result<[String; 2]> {
        let mut roster = Roster::read(path)?;
        let (public, identity) = PublicIdentity::open(folder)?;
        let mut policy = Policy::new(bare_quorum || !roster.access.is_q2());
        if let Some(name) = replacing {
            roster = roster.with_host(roster.party_named(name)?, &public)?;
            policy = policy.approving(&roster);
        }
        let same = |certificate: &String| {
            certificate
                .split_whitespace()
                .eq(identity.certificate.split_whitespace())
        };
        let Some(me) = roster.certificates.iter().position(same) else {
            refuse!(
                "{}: the identity in {} is none of its parties",
                path.display(),
                folder.display()
            );
        };
        roster.enrol(me, folder, &policy)?;
        Ok([roster.name(me), roster.fingerprint().to_string()])
    }

    /// Opens the committee in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        quorate_runtime::require_honest_build()?;
        let path = folder.join(COMMITTEE_FILE);
        if !path.exists() {
            return Err(Error::file(folder, Self::why_missing(folder)));
        }
        Ok(Self {
            folder: folder.into(),
            roster: Roster::read(&path)?,
            lock: None,
        })
    }

    /// What to tell a user who gave `folder` for a committee, though it has no `committee.toml`.
    fn why_missing(folder: &Path) -> String {
        let what = if folder.join(PARTY_FILE).exists() {
            "this is one party's folder"
        } else if folder.join(crate::identity::KEY_FILE).exists() {
            "this is an identity's folder"
        } else if folder.is_file() {
            "this is a file"
        } else if folder.join("client").is_dir() {
            return format!(
                "there is no {COMMITTEE_FILE} here; copy the committee's file to that name"
            );
        } else {
            return "there is no committee here; make one with `quorate init`".into();
        };
        let above = std::path::absolute(folder)
            .ok()
            .and_then(|path| Some(path.parent()?.to_owned()));
        match above.filter(|above| above.join(COMMITTEE_FILE).exists()) {
            Some(above) => format!("{what}; give --committee {}", above.display()),
            None => format!(
                "{what}; --committee takes a client's folder, which has {COMMITTEE_FILE} and the client's identity in `client`"
            ),
        }
    }

    /// Waits until no other command on this folder is in the way, and reads the committee again.
    pub(crate) fn lock(self, intent: Intent) -> Result<Self> {
        Ok(Self {
            lock: Some(Lock::take(&self.folder, intent)?),
            ..Self::open(&self.folder)?
        })
    }

    /// The access structure.
    pub fn access(&self) -> &Replicated {
        &self.roster.access
    }

    /// The folder of `party`, counted from 0.
    pub fn party_folder(&self, party: usize) -> PathBuf {
        party_folder(&self.folder, party)
    }

    /// Whether its parties are to be called, not started. A party that was killed leaves its address behind.
    pub fn is_served(&self) -> bool {
        let listens = |party| {
            self.roster
                .address(party, &self.folder)
                .is_some_and(|address| std::net::TcpStream::connect(address).is_ok())
        };
        !self.roster.addresses.is_empty() || (0..self.access().parties()).any(listens)
    }

    /// Whether any of its parties has ever been served from this folder.
    pub fn has_been_served(&self) -> bool {
        (0..self.access().parties())
            .any(|party| self.party_folder(party).join(locks::SERVING).exists())
    }

    /// Writes `committee.toml` anew, unless another command has done so or may be about to.
    pub(crate) fn update(&mut self, roster: Roster) -> Result<()> {
        let path = self.folder.join(COMMITTEE_FILE);
        let turn = if self.lock.is_none() {
            Lock::try_take(&self.folder, Intent::Use)?
        } else {
            None
        };
        if (self.lock.is_none() && turn.is_none()) || Roster::read(&path)? != self.roster {
            return Err(Error::file(&path, "another command is changing it"));
        }
        files::store(&path, &roster.to_toml(), PUBLIC)?;
        self.roster = roster;
        Ok(())
    }
}

/// One party's place in a committee.
#[derive(Clone)]
pub(crate) struct Membership {
    pub me: usize,
    pub roster: Roster,
    /// The statements of the latest refreshes, from the oldest on.
    pub successions: Vec<Succession>,
}

impl Membership {
    /// Writes the `party.toml` in `folder`.
    pub fn store(self, folder: &Path) -> Result<()> {
        let description = Description {
            version: VERSION,
            party: Some(self.me + 1),
            committee: self.roster,
            successions: self.successions,
        };
        Ok(files::store(
            &folder.join(PARTY_FILE),
            &description.to_toml(),
            PRIVATE,
        )?)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(PARTY_FILE);
        Self::parse(&path, &files::read(&path, files::MAX_TOML)?)
    }

    /// From the `bytes` of a `party.toml`, which were read from `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let Description {
            party,
            committee,
            successions,
            ..
        } = Description::parse(path, bytes)?;
        match party {
            Some(party @ 1..) if party <= committee.access.parties() => Ok(Self {
                me: party - 1,
                roster: committee,
                successions,
            }),
            _ => Err(Error::file(path, "`party` is not the number of a party")),
        }
    }
}

impl Description {
    fn to_toml(&self) -> Vec<u8> {
        toml::to_string_pretty(self)
            .expect("a committee is plain data")
            .into()
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let description: Self = files::parse_toml(path, bytes, VERSION)?;
        description.committee.check().within(path.display())?;
        Ok(description)
    }
}
