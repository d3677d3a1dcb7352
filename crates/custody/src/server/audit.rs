//! `audit.log`: a line of JSON for each request that was allowed or denied. It is only added to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::gate::Demand;
use super::lock;
use crate::Error;

const VERSION: u32 = 1;

pub(super) struct Audit {
    file: File,
    turn: Mutex<()>,
}

impl Audit {
    pub fn open(path: &Path) -> crate::Result<Self> {
        Ok(Self { file: quorate_files::open_private(path)?, turn: Mutex::default() })
    }

    /// Returns once the line is on disk. Of a request that was denied, only the first items are kept.
    pub fn record(&self, client: &str, demand: &Demand, denial: Option<&Error>) -> io::Result<()> {
        let most = if denial.is_some() { 4 } else { usize::MAX };
        let text = |identity: &&[u8]| identity[..identity.len().min(1024)].escape_ascii().to_string();
        let line = serde_json::json!({
            "version": VERSION,
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "client": client,
            "action": demand.action,
            "keys": demand.keys.iter().take(most).collect::<Vec<_>>(),
            "scheme": demand.scheme,
            "identities": demand.identities.iter().take(most).map(text).collect::<Vec<_>>(),
            "sha256": demand.messages.iter().take(most).map(|message| hex::encode(Sha256::digest(message))).collect::<Vec<_>>(),
            "committee": demand.committee.map(|roster| roster.fingerprint().to_string()),
            "denied": denial.map(Error::to_string),
        });
        {
            let (_turn, mut last) = (lock(&self.turn), [b'\n']);
            // A line that a full disk cut short is ended first.
            self.file
                .metadata()?
                .len()
                .checked_sub(1)
                .map_or(Ok(()), |end| self.file.read_exact_at(&mut last, end))?;
            (&self.file)
                .write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())?;
        }
        self.file.sync_data()
    }
}
