//! Decides whether a client's request is admitted: by the policy, by the client's rate, and by whether it can run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use quorate_net::{Network, Stream};
use quorate_runtime::refuse;

use super::audit::{Audit, Summary};
use super::rates::{Account, Bill, LEAST_UNITS};
use super::{lock, log};
use crate::policy::{Direction, Policy, Rule};
use crate::requests::{Operation, Submission, Task, Use};
use crate::{Error, ErrorKind, Result, Scheme};

const MOST_CONNECTIONS: usize = 64;
/// The most bytes in a request, and twice that in all the requests of one client at a time.
const MOST_BYTES: usize = 72 << 20;

pub(super) struct Admission {
    folder: PathBuf,
    audit: Audit,
    /// What was last found wrong with the policy, so that it is logged once.
    fault: Mutex<Option<String>>,
    /// Why the last line of the audit log could not be written.
    audit_fault: Mutex<Option<String>>,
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
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.into(),
            audit: Audit::open(&folder.join("audit.log"))?,
            fault: Mutex::default(),
            audit_fault: Mutex::default(),
            clients: Mutex::default(),
        })
    }

    /// Does what SIGHUP asks. Each request reads the policy and opens the audit log anew, so this only shows the
    /// operator at once whether they can.
    pub fn reload(&self) {
        lock(&self.fault).take();
        if self.read_policy().is_ok() {
            log("read the policy again");
        }
        match self.audit.create() {
            Ok(_) => log("opened the audit log again"),
            Err(error) => log(&format!("error: {error}; every request is refused")),
        }
    }

    /// What is wrong with the audit log: it cannot be opened, or its last line could not be written.
    pub fn audit_fault(&self) -> Option<String> {
        let cause = self.audit.create().err().map(|error| error.to_string());
        Some(unwritten(
            cause.or_else(|| lock(&self.audit_fault).clone())?,
        ))
    }

    /// The policy as it is now. Only the party's own log says what is wrong with it, since any caller may be a stranger.
    pub fn read_policy(&self) -> Result<Policy> {
        let policy = Policy::read(&self.folder);
        let fault = match &policy {
            Ok(policy) => policy.idle_rule().map(|cause| format!("warning: {cause}")),
            Err(error) => Some(format!("error: {error}; every request is refused")),
        };
        let last = std::mem::replace(&mut *lock(&self.fault), fault.clone());
        if fault != last {
            log(fault
                .as_deref()
                .unwrap_or("the policy has no fault any more"));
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
    pub fn admit<'r, T>(
        &self,
        caller: &Stream,
        submission: &Submission,
        vet: impl FnOnce() -> Result<(T, Bill<'r>)>,
    ) -> Result<Allowed<T>> {
        let policy = self.admission.policy(caller)?;
        let summary = Summary::of(&submission.task);
        let allowing = allowing(&summary, &policy.allow);
        let rule = allowing
            .or(policy.allow.first())
            .ok_or_else(|| refusal("the policy has no such client"))?;
        // Vetting and planning are work too, so they are paid for first.
        let paid = LEAST_UNITS + (self.bytes >> 20) as f64;
        self.account.spend(paid, rule.rate)?;
        let direction = if matches!(submission.task, Task::Give(_)) {
            Direction::To
        } else {
            Direction::From
        };
        let approval = summary
            .committee
            .and_then(|other| policy.approval(direction, other));
        let verdict = if allowing.is_none() {
            let action = summary.action;
            Err(refusal(format!(
                "the policy does not let {} {action} with this key and identity",
                rule.client
            )))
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
        if let Err(error) = &verdict
            && error.kind == ErrorKind::RateLimited
        {
            return verdict;
        }
        let recorded = self
            .admission
            .audit
            .record(&rule.client, &summary, verdict.as_ref().err());
        *lock(&self.admission.audit_fault) = recorded.as_ref().err().map(ToString::to_string);
        recorded
            .map_err(unwritten)
            .inspect_err(|cause| log(&format!("error: {cause}")))
            .map_err(refusal)?;
        verdict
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

fn unwritten(cause: impl std::fmt::Display) -> String {
    format!("the audit log cannot be written: {cause}")
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Refused, cause).within("it refused the request")
}
