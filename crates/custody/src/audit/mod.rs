//! `audit.log`: a line of JSON for each event at one party. It is only added to, and each line has a hash of all the lines before it.
//!
//! The file is opened for each line, so one that has been moved away is followed by a new one. `audit.head` has the end of the chain.
//! It carries the chain over to that new file, shows lines that are cut from the end, and is the lock that writers take turns on.

mod chain;
mod check;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use quorate_files as files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::chain::{Chain, Link};
pub use self::check::{Audited, check_audit_log};
use crate::{Action, Error, KeyName, Result};

const VERSION: u32 = 2;
const LOG: &str = "audit.log";
const HEAD: &str = "audit.head";
const HEAD_VERSION: u32 = 1;
/// The head is padded to so many bytes and written in place, so it needs no room on a full disk.
const HEAD_BYTES: usize = 256;

/// What a line tells. The names are part of the stored format.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub(crate) enum Event<'a> {
    /// A client's request has been allowed or denied.
    Request {
        client: &'a str,
        from: SocketAddr,
        action: Action,
        keys: &'a [String],
        scheme: Option<&'a str>,
        identities: Vec<String>,
        sha256: Vec<String>,
        committee: Option<String>,
        denied: Option<String>,
    },
    /// The `request` on that line, which was allowed, has ended.
    Outcome {
        request: u64,
        outcome: Outcome,
        error: Option<String>,
        ms: u64,
    },
    /// A caller who is neither a peer nor a client has been refused, and so have `unrecorded` others since the last such line.
    Stranger {
        from: SocketAddr,
        certificate: Option<String>,
        cause: &'a str,
        unrecorded: u64,
    },
    /// A check has failed among `parties`, counted from 1. They are `barred` from the key, or else it is locked.
    Lock {
        key: &'a KeyName,
        parties: Vec<usize>,
        barred: bool,
        cause: &'a str,
    },
    Unlock {
        key: &'a KeyName,
        causes: &'a [String],
    },
    /// A command has `added` an entry to the policy, or it has been `found` to be another than before.
    Policy {
        sha256: &'a str,
        added: Option<Value>,
        found: Option<Value>,
    },
}

/// How a request has ended. The log has the first three.
#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Outcome {
    Done,
    Failed,
    /// Its client has left or has never started it. A request that had begun may have run to its end.
    Abandoned,
    Denied,
    RateLimited,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    event: &'a Event<'a>,
    #[serde(flatten)]
    link: Link,
}

#[derive(Default, Serialize, Deserialize)]
struct Head {
    version: u32,
    #[serde(flatten)]
    chain: Chain,
    /// The length of the log after that line.
    bytes: u64,
    /// The SHA-256 of the policy, as the log last has it.
    policy: Option<String>,
}

/// The audit log of the party in a folder.
pub(crate) struct Audit(PathBuf);

/// One writer's turn.
struct Turn {
    file: File,
    /// It is `None` if the file is new or damaged.
    head: Option<Head>,
}

impl Turn {
    fn take(file: File) -> io::Result<Self> {
        file.lock()?;
        let mut bytes = Vec::new();
        (&file).take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
        let head = serde_json::from_slice::<Head>(&bytes)
            .ok()
            .filter(|head| head.version == HEAD_VERSION);
        Ok(Self { file, head })
    }

    fn head(&mut self) -> &mut Head {
        self.head.get_or_insert_with(|| Head {
            version: HEAD_VERSION,
            ..Head::default()
        })
    }

    fn store(&mut self) -> io::Result<()> {
        let text = format!(
            "{:1$}\n",
            serde_json::to_string(self.head())?,
            HEAD_BYTES - 1
        );
        self.file.write_all_at(text.as_bytes(), 0)
    }
}

impl Audit {
    pub fn of(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// Opens the log, which is made if it is missing.
    pub fn create(&self) -> files::Result<File> {
        files::open_private(&self.0.join(LOG))
    }

    /// Gives the number of the new line, once it is on disk.
    pub fn record(&self, event: &Event) -> Result<u64> {
        let (line, log) = self.append(event).map_err(unwritten)?;
        log.sync_data().map_err(unwritten).map(|()| line)
    }

    /// Adds a line, which [`Audit::sync`] or the next record puts on disk.
    pub fn note(&self, event: &Event) -> Result<()> {
        self.append(event).map_err(unwritten).map(drop)
    }

    /// The head is left to the system, since one that is behind the log does no harm, and one that is ahead of it shows lines as lost.
    pub fn sync(&self) -> io::Result<()> {
        File::open(self.0.join(LOG))?.sync_data()
    }

    /// Records the policy that has been `found`, unless the log has it or has never had any.
    pub fn find_policy(&self, sha256: &str, found: Value) -> Result<()> {
        let is_new = || {
            let mut turn = self.turn()?;
            let is_new = turn.head().policy.get_or_insert_with(|| sha256.into()) != sha256;
            turn.store().map(|()| is_new)
        };
        if is_new().map_err(unwritten)? {
            self.record(&Event::Policy {
                sha256,
                added: None,
                found: Some(found),
            })?;
        }
        Ok(())
    }

    fn turn(&self) -> io::Result<Turn> {
        let path = self.0.join(HEAD);
        if !path.exists() {
            files::open_private(&path).map_err(io::Error::other)?;
        }
        Turn::take(File::options().read(true).write(true).open(path)?)
    }

    fn append(&self, event: &Event) -> io::Result<(u64, File)> {
        let mut turn = self.turn()?;
        let mut log = self.create().map_err(io::Error::other)?;
        let len = log.metadata()?.len();
        let mut last = [b'\n'];
        if len == 0 {
            turn.head().bytes = 0;
            turn.store()?;
            turn.file.sync_data()?;
            files::sync_folder_of(&self.0.join(LOG))?;
        } else {
            log.read_at(&mut last, len - 1)?;
        }
        let head = turn.head();
        // These are the lines of a release without the chain, of a writer that was killed, or one that a full disk cut short.
        if len > head.bytes {
            log.seek(SeekFrom::Start(head.bytes))?;
            head.chain
                .adopt(BufReader::new((&log).take(len - head.bytes)))?;
        }
        let line = serde_json::to_string(&Line {
            version: VERSION,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            event,
            link: head.chain.link(len == 0),
        })?;
        let text = format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" });
        log.write_all(text.as_bytes())?;
        head.chain.add(line.as_bytes());
        head.bytes = len + text.len() as u64;
        if let Event::Policy { sha256, .. } = event {
            head.policy = Some((*sha256).into());
        }
        let number = head.chain.lines;
        turn.store().map(|()| (number, log))
    }
}

pub(crate) fn unwritten(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(cause).within("the audit log cannot be written")
}

#[cfg(test)]
mod tests;
