//! `policy.toml`: what one party lets each client do. Whatever no rule allows is denied.

use std::path::Path;
use std::str::FromStr;

use quorate_files::{self as files, MAX_TOML, PRIVATE};
use serde::de::value;
use serde::{Deserialize, Serialize};

use crate::committee::{Membership, Roster};
use crate::store::Edit;
use crate::{Error, PublicIdentity, Result, refuse};

const VERSION: u32 = 1;
pub(crate) const FILE: &str = "policy.toml";
const ANY: &str = "*";

/// The least statistical security that a new party accepts.
const LEAST_SEC: u32 = 64;

/// What a client can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    /// Sign with a key, or with one that it derives.
    Sign,
    /// Learn a derived public key.
    Pubkey,
    /// Take a derived key out whole.
    Export,
    /// Make or import a key.
    Keygen,
    /// Destroy a key.
    Delete,
    /// Renew the shares and the TLS keys.
    Refresh,
    /// Move a key to or from an approved committee.
    Reshare,
    /// Time a program on a throwaway key.
    Measure,
    /// Any of these.
    #[serde(rename = "*")]
    Any,
}

impl FromStr for Action {
    type Err = value::Error;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        Self::deserialize(value::StrDeserializer::new(&name.to_lowercase()))
    }
}

/// A permission of one client. A pattern is a name, or the start of one and `*`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Its name in the audit log.
    pub(crate) client: String,
    pub(crate) certificate: String,
    actions: Vec<Action>,
    keys: Vec<String>,
    #[serde(default)]
    identities: Vec<String>,
    /// The units of work a second.
    pub(crate) rate: u32,
}

/// Which way keys may move between this committee and another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    /// To the other.
    To,
    /// From the other.
    From,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Approval {
    direction: Direction,
    /// A fingerprint, or `*`.
    committee: String,
    /// Where its parties are called. Without this, the client says.
    pub addresses: Option<Vec<String>>,
    /// Whether keys that were sealed there may be stored here in the clear.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsealed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Policy {
    version: u32,
    pub least_sec: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    approve: Vec<Approval>,
}

impl Rule {
    /// The rate of a rule that names none.
    pub const RATE: u32 = 1000;

    /// Lets `client` do `actions` with `keys`, and for a master key with `identities`.
    pub fn new(
        client: &PublicIdentity,
        actions: Vec<Action>,
        keys: Vec<String>,
        identities: Vec<String>,
        rate: u32,
    ) -> Self {
        Self {
            client: client.name.clone(),
            certificate: client.certificate.clone(),
            actions,
            keys,
            identities,
            rate,
        }
    }

    pub(crate) fn everything(client: &PublicIdentity) -> Self {
        Self::new(
            client,
            vec![Action::Any],
            vec![ANY.into()],
            vec![ANY.into()],
            u32::MAX,
        )
    }

    /// Adds this rule to the policy of the party in `folder`.
    pub fn add_to(self, folder: &Path) -> Result<()> {
        Policy::append(folder, "allow", self)
    }

    pub(crate) fn covers(&self, key: &str) -> bool {
        matches(&self.keys, key.as_bytes())
    }

    /// Whether it allows `action` with one key and one identity, where the request has any.
    pub(crate) fn allows(
        &self,
        action: Action,
        key: Option<&str>,
        identity: Option<&[u8]>,
    ) -> bool {
        (self.actions.contains(&action) || self.actions.contains(&Action::Any))
            && key.is_none_or(|key| self.covers(key))
            && identity.is_none_or(|identity| matches(&self.identities, identity))
    }
}

/// Whether `name` is one of `patterns`, or starts as one that ends in `*` does.
pub fn matches(patterns: &[String], name: &[u8]) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix(ANY) {
            Some(start) => name.starts_with(start.as_bytes()),
            None => name == pattern.as_bytes(),
        })
}

/// Lets the party in `folder` reshare to or from the committee in the file `path`. Gives its fingerprint.
/// With `unsealed`, the party takes keys that were sealed even if it has no seal itself.
pub fn approve(folder: &Path, direction: Direction, path: &Path, unsealed: bool) -> Result<String> {
    let roster = Roster::read(path)?;
    let committee = roster.fingerprint().to_string();
    let approval = Approval {
        direction,
        committee: committee.clone(),
        addresses: Some(roster.addresses),
        unsealed,
    };
    Policy::append(folder, "approve", approval)?;
    Ok(committee)
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            version: VERSION,
            least_sec: LEAST_SEC,
            allow: Vec::new(),
            approve: Vec::new(),
        }
    }
}

impl Policy {
    pub fn for_trials(rule: Rule) -> Self {
        let least_sec = *quorate_engine::Options::SEC.start();
        let any = |direction| Approval {
            direction,
            committee: ANY.into(),
            addresses: None,
            unsealed: false,
        };
        let approve = [Direction::To, Direction::From].map(any).into();
        Self {
            least_sec,
            allow: vec![rule],
            approve,
            ..Self::default()
        }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if path.exists() {
            Ok(files::read_toml(&path, VERSION)?)
        } else {
            Ok(Self::default())
        }
    }

    pub fn write(&self, folder: &Path, _: &Edit) -> Result<()> {
        write(folder, &toml::to_string_pretty(self).map_err(Error::input)?)
    }

    /// The latest approval of a move in `direction` with the committee `roster`.
    pub fn approval(&self, direction: Direction, roster: &Roster) -> Option<&Approval> {
        let fingerprint = roster.fingerprint().to_string();
        self.approve.iter().rfind(|approval| {
            approval.direction == direction
                && (approval.committee == ANY
                    || approval.committee.eq_ignore_ascii_case(&fingerprint))
        })
    }

    /// Adds an `entry` to the list `name`, and keeps the operator's own comments.
    fn append(folder: &Path, name: &str, entry: impl Serialize) -> Result<()> {
        Membership::open(folder).map_err(|error| error.advise("give a party's folder"))?;
        let edit = Edit::open(folder)?;
        let path = folder.join(FILE);
        let policy = Self::read(folder)?;
        if !path.exists() {
            policy.write(folder, &edit)?;
        }
        let entry = toml::to_string_pretty(&std::collections::BTreeMap::from([(name, [entry])]))
            .map_err(Error::input)?;
        let text = format!(
            "{}\n\n{entry}",
            files::decode_text(&files::read(&path, MAX_TOML)?).trim_end()
        );
        toml::from_str::<Self>(&text)
            .map_err(|error| Error::file(&path, format!("add this entry by hand: {error}")))?;
        write(folder, &text)
    }
}

fn write(folder: &Path, text: &str) -> Result<()> {
    let path = folder.join(FILE);
    if text.len() > MAX_TOML {
        refuse!(
            "{}: with this entry the policy would pass its limit of {} MiB; \
             nothing was added; cover many names with one pattern that ends in *",
            path.display(),
            MAX_TOML >> 20
        );
    }
    Ok(files::store(&path, text.as_bytes(), PRIVATE)?)
}
