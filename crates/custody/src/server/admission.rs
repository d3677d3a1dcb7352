//! Decides whether a client's request is admitted: by the policy, by the client's rate, and by whether it can run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use quorate_net::{Network, Stream};
use quorate_runtime::refuse;

use super::lock;
use super::rates::{Account, Bill, LEAST_UNITS};
use super::records::{Receipt, Records};
use super::summary::Summary;
use crate::policy::{Direction, Policy, Rule};
use crate::requests::{Operation, Submission, Task, Use};
use crate::store::Edit;
use crate::{Error, ErrorKind, Result, Scheme};

const MOST_CONNECTIONS: usize = 64;
/// The most bytes in a request, and twice that in all the requests of one client at a time.
const MOST_BYTES: usize = 72 << 20;

pub(super) struct Admission {
    folder: PathBuf,
    /// What was last found wrong with the policy, so that it is logged once.
    fault: Mutex<Option<String>>,
    /// The SHA-256 of the policy that the audit log is known to have.
    recorded: Mutex<String>,
    /// By certificate.
    clients: Mutex<HashMap<String, Client>>,
}

#[derive(Default)]
struct Client {
    connections: usize,
    bytes: usize,
    account: Arc<Account>,
}

/// One of a client's connections.
pub(super) struct Connection<'a> {
    admission: &'a Admission,
    pub certificate: String,
    account: Arc<Account>,
    /// The size of its request.
    pub bytes: usize,
}

/// A request that may run.
pub(super) struct Allowed<T> {
    pub vetted: T,
    /// What it costs, once its session has the account that it uses.
    pub units: f64,
    /// For a transfer, any addresses that were approved.
    pub addresses: Option<Vec<String>>,
}

impl Admission {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            fault: Mutex::default(),
            recorded: Mutex::default(),
            clients: Mutex::default(),
        }
    }

    /// Reads the policy, and logs how that went.
    pub fn reload(&self) {
        lock(&self.fault).take();
        if self.read_policy().is_ok() {
            tracing::info!("read the policy again");
        }
    }

    /// The policy as it is now. Only the party's own log says what is wrong with it, since any caller may be a stranger.
    pub fn read_policy(&self) -> Result<Policy> {
        let policy = Policy::read(&self.folder);
        let mut recorded = lock(&self.recorded);
        if *recorded != Policy::sha256_of(&policy)
            && let Ok(sha256) =
                Edit::begin(&self.folder).and_then(|edit| Policy::record(&self.folder, &edit))
        {
            *recorded = sha256;
        }
        drop(recorded);
        let fault = policy
            .as_ref()
            .map_or_else(|error| Some(error.to_string()), Policy::idle_rule);
        if std::mem::replace(&mut *lock(&self.fault), fault.clone()) != fault {
            match fault {
                Some(fault) if policy.is_err() => {
                    tracing::error!("{fault}; every request is refused")
                }
                Some(fault) => tracing::warn!("{fault}"),
                None => tracing::info!("the policy has no fault any more"),
            }
        }
        policy.map_err(|_| refusal("its policy.toml cannot be read; the party's own log says why"))
    }

    /// The same with only the rules for the caller.
    pub fn policy(&self, caller: &Stream) -> Result<Policy> {
        let mut policy = self.read_policy()?;
        policy.allow.retain(|rule| caller.shows(&rule.certificate));
        Ok(policy)
    }

    pub fn enter(&self, caller: &Stream) -> Result<Connection<'_>> {
        let rules = self.policy(caller)?.allow;
        let rule = rules
            .first()
            .ok_or_else(|| refusal("the policy has no such client"))?;
        let certificate: String = rule.certificate.split_whitespace().collect();
        let mut clients = lock(&self.clients);
        let client = clients.entry(certificate.clone()).or_default();
        if client.connections == MOST_CONNECTIONS {
            return Err(refusal(format!(
                "a client has at most {MOST_CONNECTIONS} connections"
            )));
        }
        client.connections += 1;
        Ok(Connection {
            admission: self,
            certificate,
            account: client.account.clone(),
            bytes: 0,
        })
    }
}

impl Connection<'_> {
    /// Makes room for a request of `bytes`, in place of the one before.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        let mut clients = lock(&self.admission.clients);
        let client = clients.entry(self.certificate.clone()).or_default();
        let total = client.bytes - self.bytes + bytes;
        if bytes > MOST_BYTES {
            refuse!(
                "a request to a served party has at most {} MiB",
                MOST_BYTES >> 20
            );
        } else if total > 2 * MOST_BYTES {
            return Err(refusal(format!(
                "a client has at most {} MiB of requests at a time",
                MOST_BYTES >> 19
            )));
        }
        (client.bytes, self.bytes) = (total, bytes);
        Ok(())
    }

    /// Admits `submission` if the policy allows it, `vet` finds that it can run, and the client can pay the bill
    /// that `vet` gives. Either way it is recorded first, unless the client is past its rate.
    pub fn admit<'a, 'r, T>(
        &self,
        records: &'a Records,
        caller: &Stream,
        submission: &Submission,
        vet: impl FnOnce() -> Result<(T, Bill<'r>)>,
    ) -> Result<(Allowed<T>, Receipt<'a>)> {
        let policy = self.admission.policy(caller)?;
        let summary = Summary::of(&submission.task);
        let allowing = allowing(&summary, &policy.allow);
        let rule = allowing
            .or(policy.allow.first())
            .ok_or_else(|| refusal("the policy has no such client"))?;
        // Vetting and planning are work too, so they are paid for first.
        let paid = LEAST_UNITS + (self.bytes >> 20) as f64;
        let direction = if matches!(submission.task, Task::Give(_) | Task::Replace(_)) {
            Direction::To
        } else {
            Direction::From
        };
        let approval = summary
            .committee
            .and_then(|other| policy.approval(direction, other));
        let verdict = if let Err(error) = self.account.spend(paid, rule.rate) {
            Err(error)
        } else if allowing.is_none() {
            let action = summary.action;
            Err(refusal(format!(
                "the policy does not let {} {action} with this key and identity",
                rule.client
            )))
        } else if matches!(submission.task, Task::Replace(_))
            && approval.is_none_or(|approval| approval.addresses.is_none())
        {
            Err(refusal(
                "its operator has not approved this new host since the last refresh; see `quorate approve --replace`",
            ))
        } else if let Some(other) = summary.committee.filter(|_| approval.is_none()) {
            Err(refusal(format!(
                "its operator has not approved a move {direction} the committee {}; \
                 see `quorate approve --{direction}`",
                other.fingerprint()
            )))
        } else if submission.options.sec < policy.least_sec
            && !matches!(submission.task, Task::Measure(_))
        {
            Err(refusal(format!(
                "the policy wants --sec {} or more",
                policy.least_sec
            )))
        } else if submission.network != Network::default() {
            Err(Error::input("served parties do not emulate a network"))
        } else {
            vet().and_then(|(vetted, bill)| {
                let units = self
                    .account
                    .pay(bill, submission.options, paid, rule.rate)
                    .map_err(|error| with_hint(error, &submission.task))?;
                Ok(Allowed {
                    vetted,
                    units,
                    addresses: approval.and_then(|approval| approval.addresses.clone()),
                })
            })
        };
        records.request(&rule.client, caller.address(), &summary, verdict)
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let Some(client) = lock(&self.admission.clients).get_mut(&self.certificate) {
            client.connections -= 1;
            client.bytes -= self.bytes;
        }
    }
}

/// `error`, with the scheme that would sign the long messages of `task` cheaply.
fn with_hint(error: Error, task: &Task) -> Error {
    let Task::Use(Use {
        operation:
            Operation::Sign {
                scheme: Scheme::Eddsa(scheme),
                ..
            },
        items,
        ..
    }) = task
    else {
        return error;
    };
    if error.kind == ErrorKind::RateLimited
        || scheme.prehashes()
        || items.iter().all(|message| message.len() <= 64)
    {
        return error;
    }
    error.advise(format!(
        "--scheme {} signs a file of any length for the cost of a short one, but verifiers must then use that scheme too",
        scheme.prehashed()
    ))
}

/// Each key and identity has the first rule that allows it. If all have one, this gives the one with the lowest rate.
fn allowing<'r>(summary: &Summary, rules: &'r [Rule]) -> Option<&'r Rule> {
    let keys = summary
        .keys
        .iter()
        .map(|key| Some(key.as_str()))
        .pad_using(1, |_| None);
    let identities = summary
        .identities
        .iter()
        .copied()
        .map(Some)
        .pad_using(1, |_| None);
    let allowing = |(key, identity)| {
        rules
            .iter()
            .find(|rule| rule.allows(summary.action, key, identity))
    };
    let used: Option<Vec<_>> = keys.cartesian_product(identities).map(allowing).collect();
    used?.into_iter().min_by_key(|rule| rule.rate)
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Refused, cause).within("it refused the request")
}
