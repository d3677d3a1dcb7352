//! Decides whether a client's request is admitted: by the policy, by the client's rate, and by whether it can run.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use itertools::Itertools;
use quorate_engine::{Conversion, Engine, Route, Verification};
use quorate_net::{Network, Stream};

use super::audit::Audit;
use super::lock;
use crate::committee::Roster;
use crate::policy::{Action, Direction, Policy, Rule};
use crate::wire::{Operation, Order, Task};
use crate::{Error, Fault, Result};

/// A client can save up so many seconds of its rate.
const BURST: f64 = 10.0;
/// A unit is one more block of a hash in a batch. A block's rounds cost so many, whatever the batch.
const ROUNDS: usize = 50;
const MOST_CONNECTIONS: usize = 64;
/// The most bytes in a request, and twice that in all the requests of one client at a time.
const MOST_BYTES: usize = 72 << 20;

pub(super) struct Gate {
    folder: PathBuf,
    audit: Audit,
    /// By certificate.
    accounts: Mutex<HashMap<String, Account>>,
}

#[derive(Default)]
struct Account {
    connections: usize,
    bytes: usize,
    /// The seconds of its rate that it has used, as of a time.
    used: Option<(f64, Instant)>,
}

/// One of a client's connections.
pub(super) struct Pass<'a> {
    gate: &'a Gate,
    pub certificate: String,
    /// The size of its request.
    bytes: usize,
}

/// A request, as the policy and the audit log see it.
pub(super) struct Demand<'a> {
    pub action: Action,
    pub keys: Vec<String>,
    pub scheme: Option<&'static str>,
    pub identities: Vec<&'a [u8]>,
    pub messages: &'a [Vec<u8>],
    /// The other side of a resharing.
    pub committee: Option<&'a Roster>,
    units: usize,
}

impl Gate {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("audit.log");
        Ok(Self { folder: folder.into(), audit: Audit::open(&path)?, accounts: Mutex::default() })
    }

    /// The policy as it is now, and its rules for the caller.
    pub fn rules(&self, caller: &Stream) -> Result<(Policy, Vec<Rule>)> {
        let policy =
            Policy::read(&self.folder).map_err(|_| refusal("this party's policy.toml cannot be read"))?;
        let rules = policy.allow.iter().filter(|rule| caller.shows(&rule.certificate)).cloned().collect();
        Ok((policy, rules))
    }

    pub fn enter(&self, caller: &Stream) -> Result<Pass<'_>> {
        let rule = self
            .rules(caller)?
            .1
            .into_iter()
            .next()
            .ok_or_else(|| refusal("the policy has no such client"))?;
        let certificate: String = rule.certificate.split_whitespace().collect();
        let mut accounts = lock(&self.accounts);
        let account = accounts.entry(certificate.clone()).or_default();
        if account.connections == MOST_CONNECTIONS {
            return Err(refusal(format!("a client has at most {MOST_CONNECTIONS} connections")));
        }
        account.connections += 1;
        Ok(Pass { gate: self, certificate, bytes: 0 })
    }
}

impl Pass<'_> {
    /// Makes room for a request of `bytes`, in place of the one before.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let mut accounts = lock(&self.gate.accounts);
        let account = accounts.entry(self.certificate.clone()).or_default();
        let total = account.bytes - self.bytes + bytes;
        if bytes > MOST_BYTES {
            return Err(Error::input(format!(
                "a request to a served party has at most {} MiB",
                MOST_BYTES >> 20
            )));
        } else if total > 2 * MOST_BYTES {
            return Err(refusal(format!(
                "a client has at most {} MiB of requests at a time",
                MOST_BYTES >> 19
            )));
        }
        (account.bytes, self.bytes) = (total, bytes);
        Ok(())
    }

    /// Admits `order` if the policy allows it and `vet` finds that it can run. Either way it is recorded
    /// first, unless the client is past its rate. For a transfer it also gives any addresses that were approved.
    pub fn admit<T>(
        &self,
        caller: &Stream,
        order: &Order,
        vet: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Option<Vec<String>>)> {
        let ((policy, rules), demand) = (self.gate.rules(caller)?, Demand::of(order));
        let allowing = demand.allowed_by(&rules);
        let rule = allowing.or(rules.first()).ok_or_else(|| refusal("the policy has no such client"))?;
        self.charge(if allowing.is_some() { demand.units } else { ROUNDS }, rule.rate)?;
        let direction = if matches!(order.task, Task::Give(_)) { Direction::To } else { Direction::From };
        let approval = demand.committee.and_then(|other| policy.approval(direction, other));
        let verdict = if allowing.is_none() {
            let action = format!("{:?}", demand.action).to_lowercase();
            Err(refusal(format!(
                "the policy does not let {} {action} with this key and identity",
                rule.client
            )))
        } else if let Some(other) = demand.committee.filter(|_| approval.is_none()) {
            let way = format!("{direction:?}").to_lowercase();
            Err(refusal(format!(
                "its operator has not approved a move {way} the committee {}",
                other.fingerprint()
            ))
            .advise(format!("see `quorate approve --{way}`")))
        } else if order.options.sec < policy.least_sec && !order.throwaway {
            Err(refusal(format!("the policy wants --sec {} or more", policy.least_sec)))
        } else if order.network != Network::default() {
            Err(Error::input("served parties do not emulate a network"))
        } else {
            vet().map(|vetted| (vetted, approval.and_then(|approval| approval.addresses.clone())))
        };
        let recorded = self.gate.audit.record(&rule.client, &demand, verdict.as_ref().err());
        recorded.map_err(|error| refusal(format!("the audit log cannot be written: {error}"))).and(verdict)
    }

    fn charge(&self, units: usize, rate: u32) -> Result<()> {
        let (mut accounts, seconds) = (lock(&self.gate.accounts), units as f64 / f64::from(rate));
        let account = accounts.entry(self.certificate.clone()).or_default();
        let used = account.used.map_or(0.0, |(used, since)| (used - since.elapsed().as_secs_f64()).max(0.0));
        if seconds > BURST {
            return Err(Error::input(format!(
                "the request takes {units} units of work, and this client's limit is {}",
                BURST * f64::from(rate)
            )));
        } else if used + seconds > BURST {
            return Err(refusal(format!("this client is past its rate of {rate} units a second")));
        }
        account.used = Some((used + seconds, Instant::now()));
        Ok(())
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(account) = lock(&self.gate.accounts).get_mut(&self.certificate) {
            account.connections -= 1;
            account.bytes -= self.bytes;
        }
    }
}

impl<'a> Demand<'a> {
    /// Each key and identity may have a rule of its own. If all have one, this gives the one with the lowest rate.
    fn allowed_by<'r>(&self, rules: &'r [Rule]) -> Option<&'r Rule> {
        let keys = self.keys.iter().map(|key| Some(key.as_str())).pad_using(1, |_| None);
        let identities = self.identities.iter().copied().map(Some).pad_using(1, |_| None);
        let allowing = |(key, identity)| rules.iter().find(|rule| rule.allows(self.action, key, identity));
        let used: Option<Vec<_>> = keys.cartesian_product(identities).map(allowing).collect();
        used?.into_iter().min_by_key(|rule| rule.rate)
    }

    fn of(order: &'a Order) -> Self {
        let plain = |action, names: &[&crate::KeyName]| {
            let (keys, units) =
                (names.iter().map(ToString::to_string).collect(), 4 * ROUNDS * names.len().max(1));
            Self { action, keys, scheme: None, identities: Vec::new(), messages: &[], committee: None, units }
        };
        let mut demand = match &order.task {
            Task::Keygen { name, .. } => plain(Action::Keygen, &[name]),
            Task::Delete(name) => plain(Action::Delete, &[name]),
            Task::Refresh(names) => {
                let units = 2 * ROUNDS * (1 + names.len());
                Self { units, ..plain(Action::Refresh, &names.iter().collect::<Vec<_>>()) }
            }
            Task::Commit(_) | Task::Repair(_) => plain(Action::Refresh, &[]),
            Task::Give(transfer) => {
                Self { committee: Some(&transfer.new), ..plain(Action::Reshare, &[&transfer.key.name]) }
            }
            Task::Receive(transfer) => {
                Self { committee: Some(&transfer.old), ..plain(Action::Reshare, &[&transfer.key.name]) }
            }
            Task::Disclose(_) => plain(Action::Measure, &[]),
            Task::Circuit { text, batch, .. } => Self {
                units: batch.saturating_add(ROUNDS).saturating_mul(1 + (text.len() >> 23)),
                ..plain(Action::Measure, &[])
            },
            Task::Prf { prf, batch, .. } => Self {
                units: batch.saturating_add(ROUNDS).saturating_mul(1 + prf.name().2.unwrap_or(0)),
                ..plain(Action::Measure, &[])
            },
            Task::Use { key, operation, items } => {
                let (all, one) = (items.iter().map(Vec::as_slice), |identity: &'a Vec<u8>| &identity[..]);
                let (action, scheme, identities, messages): (_, _, Vec<_>, &[_]) = match operation {
                    Operation::Eddsa { scheme, identity, .. } => {
                        (Action::Sign, Some(scheme.name()), identity.iter().map(one).collect(), items)
                    }
                    Operation::Ecdsa { identity, .. } => {
                        (Action::Sign, Some("ecdsa"), vec![one(identity)], items)
                    }
                    Operation::PublicKey(_) => (Action::Pubkey, None, all.collect(), &[]),
                    Operation::Export(_) | Operation::Derive => (Action::Export, None, all.collect(), &[]),
                };
                // Each length of message is a batch of its own. Only EdDSA hashes its message jointly.
                let block = if matches!(operation, Operation::Eddsa { .. }) { 128 } else { 1 << 20 };
                let blocks = || items.iter().map(|item| 1 + (item.len() + 48) / block);
                let units = ROUNDS * BTreeSet::from_iter(blocks()).iter().sum::<usize>().max(1)
                    + blocks().sum::<usize>();
                Self { scheme, identities, messages, units, ..plain(action, &[key]) }
            }
        };
        if order.throwaway {
            demand = Self {
                action: Action::Measure,
                keys: Vec::new(),
                identities: Vec::new(),
                messages: &[],
                ..demand
            };
        }
        let options = order.options;
        let costly = [
            (options.engine == Some(Engine::Hss), 4),
            (options.route == Route::Ot, 20),
            (options.conversion == Some(Conversion::DaBits), 4),
            (options.verification == Some(Verification::Triples), 2),
        ];
        // What is slow in a batch is charged as if it had no batch.
        let unbatched = if costly[0].0 || costly[2].0 {
            ROUNDS * demand.messages.len().max(demand.identities.len())
        } else {
            0
        };
        let factor: usize = costly.iter().filter(|(chosen, _)| *chosen).map(|(_, factor)| factor).product();
        Self { units: demand.units.saturating_add(unbatched).saturating_mul(factor), ..demand }
    }
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(Fault::Unavailable, format!("it refused the request: {cause}"))
}
