//! `policy.toml`: what one party lets each client do. Whatever no rule allows is denied.

use std::collections::HashSet;
use std::path::Path;
use std::str::FromStr;

use quorate_files::{self as files, MAX_TOML, PRIVATE};
use serde::de::value;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use toml_edit::{ArrayOfTables, DocumentMut, Table};

use crate::audit::{Audit, Event};
use crate::committee::{Membership, Roster};
use crate::store::Edit;
use crate::{About, Error, KeyName, PublicIdentity, Result, Scheme, refuse};

const VERSION: u32 = 1;
pub(crate) const FILE: &str = "policy.toml";
const ANY: &str = "*";

/// The least statistical security that a new party accepts.
const LEAST_SEC: u32 = 64;

/// What a client can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// Sign with a key, or with one that it derives.
    Sign,
    /// The same with `ecdsa-digest`, where the parties never see the message. [`Sign`](Self::Sign) does not imply it.
    SignDigest,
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

impl Action {
    pub(crate) fn signing(scheme: Scheme) -> Self {
        match scheme {
            Scheme::EcdsaDigest(_) => Self::SignDigest,
            _ => Self::Sign,
        }
    }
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
    /// Whether this party works in any qualified set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bare_quorum: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    approve: Vec<Approval>,
    /// That of its file, in hex.
    #[serde(skip)]
    sha256: String,
}

impl Rule {
    /// The rate of a rule that names none.
    pub const RATE: u32 = 1000;

    /// Lets `client` do `actions` with `keys`, and for a master key with `identities`, which for a wallet are its paths.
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

    /// Adds this rule to the policy of the party in `folder`. The first rule that allows a request gives its rate. So a
    /// rule that `overrides` goes before the client's other rules, and any other after them.
    pub fn add_to(self, folder: &Path, overrides: bool) -> Result<()> {
        Policy::edit(folder, "allow", &self, |policy, rules| {
            let first = policy.allow.iter().position(|other| other.is_for(&self));
            match first.filter(|_| overrides) {
                Some(first) if policy.allow[first].grants_as(&self) => {
                    let rule = rules.get_mut(first).expect("the rule was read from there");
                    let mut rate = toml_edit::Value::from(i64::from(self.rate));
                    if let Some(old) = rule["rate"].as_value() {
                        rate.decor_mut().clone_from(old.decor());
                    }
                    rule["rate"] = rate.into();
                }
                Some(first) => {
                    let mut rule = table(&self)?;
                    rule.set_position(rules.get(first).and_then(Table::position));
                    rules.insert(first, rule);
                }
                None => rules.push(table(&self)?),
            }
            Ok(())
        })
    }

    fn is_for(&self, other: &Self) -> bool {
        itertools::equal(
            self.certificate.split_whitespace().flat_map(str::chars),
            other.certificate.split_whitespace().flat_map(str::chars),
        )
    }

    /// Whether the two differ in nothing but their rate.
    fn grants_as(&self, other: &Self) -> bool {
        self.client == other.client
            && self.actions == other.actions
            && self.keys == other.keys
            && self.identities == other.identities
    }

    fn covers(&self, key: &str) -> bool {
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
    Approval::of(direction, &Roster::read(path)?, unsealed).add_to(folder)
}

/// Lets the party in `folder` go on with `host` in the place of the party of this `name`, until the next refresh. Gives the
/// committee's fingerprint with that host.
pub fn approve_replacement(folder: &Path, name: &str, host: &PublicIdentity) -> Result<String> {
    let Membership { me, roster, .. } =
        Membership::open(folder).map_err(|error| error.advise("give a party's folder"))?;
    let party = roster.party_named(name)?;
    if party == me {
        refuse!("this is the party {name} itself; it is the others that approve");
    }
    Approval::of(Direction::To, &roster.with_host(party, host)?, false).add_to(folder)
}

impl Approval {
    fn of(direction: Direction, roster: &Roster, unsealed: bool) -> Self {
        Self {
            direction,
            committee: roster.fingerprint().to_string(),
            addresses: Some(roster.addresses.clone()),
            unsealed,
        }
    }

    fn add_to(self, folder: &Path) -> Result<String> {
        Policy::edit(folder, "approve", &self, |_, approvals| {
            table(&self).map(|table| approvals.push(table))
        })?;
        Ok(self.committee)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            version: VERSION,
            least_sec: LEAST_SEC,
            bare_quorum: false,
            allow: Vec::new(),
            approve: Vec::new(),
            sha256: sha256(&[]),
        }
    }
}

impl Policy {
    /// One that allows nothing.
    pub fn new(bare_quorum: bool) -> Self {
        Self {
            bare_quorum,
            ..Self::default()
        }
    }

    /// The same, for a new host, which approves the committee that it joins as the other parties do.
    pub fn approving(mut self, roster: &Roster) -> Self {
        self.approve
            .push(Approval::of(Direction::To, roster, false));
        self
    }

    pub fn for_trials(rule: Rule, bare_quorum: bool) -> Self {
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
            ..Self::new(bare_quorum)
        }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if path.exists() {
            let bytes = files::read(&path, MAX_TOML)?;
            Ok(Self {
                sha256: sha256(&bytes),
                ..files::parse_toml(&path, &bytes, VERSION)?
            })
        } else {
            Ok(Self::default())
        }
    }

    /// What the audit log knows a policy by.
    pub fn sha256_of(policy: &Result<Self>) -> &str {
        policy
            .as_ref()
            .map_or("unreadable", |policy| &policy.sha256)
    }

    /// Adds the policy to the audit log if it has changed, and gives its SHA-256.
    pub fn record(folder: &Path, _: &Edit) -> Result<String> {
        let policy = Self::read(folder);
        let found = policy.as_ref().map_or_else(
            |error| json!({ "error": error.to_string() }),
            |policy| json!(policy),
        );
        Audit::of(folder).find_policy(Self::sha256_of(&policy), found)?;
        Ok(Self::sha256_of(&policy).into())
    }

    pub fn write(&self, folder: &Path, _: &Edit) -> Result<()> {
        let text = toml::to_string_pretty(self).map_err(Error::input)?;
        Ok(files::store(&folder.join(FILE), text.as_bytes(), PRIVATE)?)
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

    /// Tells whether any rule covers a key. It takes no longer for a policy with a rule for each key.
    pub fn visible_keys(&self) -> impl Fn(&KeyName) -> bool {
        let patterns = self.allow.iter().flat_map(|rule| &rule.keys);
        let patterns: HashSet<&str> = patterns.map(String::as_str).collect();
        move |key| {
            let name = key.to_string();
            let starts = (0..=name.len()).map(|len| format!("{}{ANY}", &name[..len]));
            starts
                .chain([name.clone()])
                .any(|pattern| patterns.contains(&*pattern))
        }
    }

    /// Why a rule can allow nothing, if there is such a rule.
    pub fn idle_rule(&self) -> Option<String> {
        self.allow.iter().zip(1..).find_map(|(rule, number)| {
            let cause = match rule.rate {
                _ if !quorate_net::Identity::is_certificate(&rule.certificate) => {
                    "its certificate is damaged"
                }
                0 => "its rate is 0",
                _ => return None,
            };
            Some(format!(
                "rule {number} of {FILE}, for {}, allows nothing: {cause}",
                rule.client
            ))
        })
    }

    /// Makes a `change` that adds `entry` to the list `name`, once the audit log has it. It keeps the operator's own comments.
    fn edit(
        folder: &Path,
        name: &str,
        entry: &impl Serialize,
        change: impl FnOnce(&Self, &mut ArrayOfTables) -> Result<()>,
    ) -> Result<()> {
        Membership::open(folder).map_err(|error| error.advise("give a party's folder"))?;
        let edit = Edit::open(folder)?;
        let path = folder.join(FILE);
        if !path.exists() {
            Self::default().write(folder, &edit)?;
        }
        let bytes = files::read(&path, MAX_TOML)?;
        let policy = files::parse_toml(&path, &bytes, VERSION)?;
        let mut document: DocumentMut = files::decode_text(&bytes).parse().about(&path)?;
        let list = document.entry(name).or_insert(ArrayOfTables::new().into());
        let Some(list) = list.as_array_of_tables_mut() else {
            refuse!(
                "{}: `{name}` is written as one value; add this entry by hand",
                path.display()
            );
        };
        change(&policy, list)?;
        let text = document.to_string();
        if text.len() > MAX_TOML {
            refuse!(
                "{}: with this entry the policy would pass its limit of {} MiB; \
                 nothing was added; cover many names with one pattern that ends in *",
                path.display(),
                MAX_TOML >> 20
            );
        }
        Self::record(folder, &edit)?;
        Audit::of(folder).record(&Event::Policy {
            sha256: &sha256(text.as_bytes()),
            added: Some(json!({ name: entry })),
            found: None,
        })?;
        Ok(files::store(&path, text.as_bytes(), PRIVATE)?)
    }
}

fn table(entry: &impl Serialize) -> Result<Table> {
    let text = toml::to_string_pretty(entry).map_err(Error::input)?;
    let mut table = text
        .parse::<DocumentMut>()
        .map_err(Error::input)?
        .into_table();
    table.set_position(None);
    table.set_implicit(false);
    Ok(table)
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
