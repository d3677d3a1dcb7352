//! `audit.log`: a line of JSON for each request that was allowed or denied. It is only added to.
//!
//! The file is opened for each line, so one that has been moved away is followed by a new one.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::lock;
use crate::committee::Roster;
use crate::requests::{Delete, Export, Give, Operation, Receive, Refresh, Task, Use};
use crate::{Action, Error, KeyName};
use itertools::Itertools;

const VERSION: u32 = 1;

pub(super) struct Audit {
    path: PathBuf,
    turn: Mutex<()>,
}

/// A request, as the policy and the audit log see it.
pub(super) struct Summary<'a> {
    pub action: Action,
    pub keys: Vec<String>,
    pub scheme: Option<String>,
    pub identities: Vec<&'a [u8]>,
    pub messages: &'a [Vec<u8>],
    /// The other side of a resharing.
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
            Task::Commit(_) | Task::Repair(_) => plain(Action::Refresh, &[]),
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
}

impl Audit {
    pub fn open(path: &Path) -> crate::Result<Self> {
        let audit = Self {
            path: path.into(),
            turn: Mutex::default(),
        };
        audit.create()?;
        Ok(audit)
    }

    /// Opens the file, which is made if it is missing.
    pub fn create(&self) -> quorate_files::Result<File> {
        quorate_files::open_private(&self.path)
    }

    /// Returns once the line is on disk. Of a request that was denied, only the first items are kept.
    pub fn record(
        &self,
        client: &str,
        summary: &Summary,
        denial: Option<&Error>,
    ) -> io::Result<()> {
        let most = if denial.is_some() { 4 } else { usize::MAX };
        let text = |identity: &&[u8]| {
            identity[..identity.len().min(1024)]
                .escape_ascii()
                .to_string()
        };
        let line = serde_json::json!({
            "version": VERSION,
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "client": client,
            "action": summary.action,
            "keys": summary.keys.iter().take(most).collect_vec(),
            "scheme": summary.scheme,
            "identities": summary.identities.iter().take(most).map(text).collect_vec(),
            "sha256": summary.messages.iter().take(most).map(|message| hex::encode(Sha256::digest(message))).collect_vec(),
            "committee": summary.committee.map(|roster| roster.fingerprint().to_string()),
            "denied": denial.map(Error::to_string),
        });
        let turn = lock(&self.turn);
        let mut file = self.create().map_err(io::Error::other)?;
        let mut last = [b'\n'];
        match file.metadata()?.len().checked_sub(1) {
            // A line that a full disk cut short is ended first. A file that was truncated just now has no such line.
            Some(end) => _ = file.read_at(&mut last, end)?,
            None => quorate_files::sync_folder_of(&self.path)?,
        }
        file.write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())?;
        drop(turn);
        file.sync_data()
    }
}
