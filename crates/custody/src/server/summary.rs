//! What the policy and the audit log need to know of a request.

use std::net::SocketAddr;

use sha2::{Digest, Sha256};

use crate::audit::Event;
use crate::committee::Roster;
use crate::requests::{Delete, Export, Give, Operation, Receive, Refresh, Replace, Task, Use};
use crate::{Action, Error, KeyName};

/// A request, as the policy and the audit log see it.
pub(super) struct Summary<'a> {
    pub action: Action,
    pub keys: Vec<String>,
    pub scheme: Option<String>,
    pub identities: Vec<&'a [u8]>,
    pub messages: &'a [Vec<u8>],
    /// The other side of a resharing, or this committee with a new host.
    pub committee: Option<&'a Roster>,
}

impl<'a> Summary<'a> {
    pub fn of(task: &'a Task) -> Self {
        let plain = |action, keys: &[KeyName]| {
            let keys = keys.iter().map(KeyName::to_string).collect();
            Self {
                action,
                keys,
                scheme: None,
                identities: Vec::new(),
                messages: &[],
                committee: None,
            }
        };
        let with_key = |action, key| plain(action, std::slice::from_ref(key));
        match task {
            Task::Keygen(keygen) => with_key(Action::Keygen, &keygen.name),
            Task::Use(Use {
                key,
                operation:
                    Operation::Sign {
                        scheme, identities, ..
                    },
                items,
            }) => Self {
                scheme: Some(scheme.to_string().to_lowercase()),
                identities: identities.iter().map(Vec::as_slice).collect(),
                messages: items,
                ..with_key(Action::signing(*scheme), key)
            },
            Task::Use(Use {
                key,
                operation: operation @ (Operation::PublicKey(_) | Operation::Xpub),
                items,
            }) => Self {
                scheme: matches!(operation, Operation::Xpub).then(|| "xpub".into()),
                identities: items.iter().map(Vec::as_slice).collect(),
                ..with_key(Action::Pubkey, key)
            },
            Task::Export(Export { key, identity, .. }) => Self {
                identities: vec![identity],
                ..with_key(Action::Export, key)
            },
            Task::Delete(Delete(key)) => with_key(Action::Delete, key),
            Task::Refresh(Refresh(keys)) => plain(Action::Refresh, keys),
            Task::Commit(_) => plain(Action::Refresh, &[]),
            Task::Repair(repair) => plain(
                Action::Refresh,
                &Vec::from_iter(repair.sources.iter().map(|source| source.key.name.clone())),
            ),
            Task::Replace(Replace(roster)) => Self {
                committee: Some(roster),
                ..plain(Action::Reshare, &[])
            },
            Task::Give(Give(transfer)) => Self {
                committee: Some(&transfer.new),
                ..with_key(Action::Reshare, &transfer.key.name)
            },
            Task::Receive(Receive(transfer)) => Self {
                committee: Some(&transfer.old),
                ..with_key(Action::Reshare, &transfer.key.name)
            },
            Task::Measure(_) => plain(Action::Measure, &[]),
        }
    }

    /// Its line in the audit log. Of a request that was denied, only the first items are kept.
    pub fn event(&'a self, client: &'a str, from: SocketAddr, denial: Option<&Error>) -> Event<'a> {
        let most = if denial.is_some() { 4 } else { usize::MAX };
        let text = |identity: &&[u8]| {
            identity[..identity.len().min(1024)]
                .escape_ascii()
                .to_string()
        };
        Event::Request {
            client,
            from,
            action: self.action,
            keys: &self.keys[..self.keys.len().min(most)],
            scheme: self.scheme.as_deref(),
            identities: self.identities.iter().take(most).map(text).collect(),
            sha256: self
                .messages
                .iter()
                .take(most)
                .map(|message| hex::encode(Sha256::digest(message)))
                .collect(),
            committee: self
                .committee
                .map(|roster| roster.fingerprint().to_string()),
            denied: denial.map(Error::to_string),
        }
    }
}
