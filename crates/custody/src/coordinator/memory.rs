//! What has cost a client time of late: parties that did not answer, and sets of parties that failed. It only orders what the
//! client tries, so a file that is lost or wrong does no harm.
//!
//! Each entry lasts sixty times as long as it made the client wait. So the client soon tries again where that is cheap, and
//! spends little of its time on a party that stalls.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const PATIENCE: u32 = 60;
const SHORTEST: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(900);

/// The processes of one client share it by a file in its folder.
pub(super) struct Memory {
    path: PathBuf,
    entries: Vec<(Trouble, SystemTime)>,
}

/// The parties are counted from 0.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Trouble {
    Silent(usize),
    Failed(Vec<usize>),
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    troubles: Vec<(Trouble, SystemTime)>,
}

impl Memory {
    pub fn new(committee: &Path) -> Self {
        let mut memory = Self {
            path: committee.join("client/troubles.json"),
            entries: Vec::new(),
        };
        memory.update();
        memory
    }

    /// Adds what other processes have found, and drops what is old.
    pub fn update(&mut self) {
        let bytes = quorate_files::read(&self.path, 1 << 20).ok();
        if let Some(File {
            version: VERSION,
            troubles,
        }) = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())
        {
            self.entries.retain(|entry| !troubles.contains(entry));
            self.entries.extend(troubles);
        }
        let now = SystemTime::now();
        self.entries
            .retain(|(_, end)| end.duration_since(now).is_ok_and(|left| left <= LONGEST));
    }

    pub fn has(&self, trouble: &Trouble) -> bool {
        self.entries.iter().any(|(known, _)| known == trouble)
    }

    /// Notes a `trouble` that has `cost` so long.
    pub fn add(&mut self, trouble: Trouble, cost: Duration) {
        self.update();
        self.entries.retain(|(known, _)| *known != trouble);
        self.entries.push((
            trouble,
            SystemTime::now() + (PATIENCE * cost).clamp(SHORTEST, LONGEST),
        ));
        let file = File {
            version: VERSION,
            troubles: self.entries.clone(),
        };
        _ = quorate_files::replace(
            &self.path,
            &serde_json::to_vec(&file).expect("it is plain data"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_process_knows_a_trouble_and_a_file_of_version_1_or_of_rubbish_is_read() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("client")).unwrap();
        let troubles = [Trouble::Silent(1), Trouble::Failed(vec![0, 2])];
        let known = || {
            troubles
                .each_ref()
                .map(|trouble| Memory::new(folder.path()).has(trouble))
        };
        let mut memory = Memory::new(folder.path());
        memory.add(troubles[1].clone(), LONGEST);
        assert_eq!(known(), [false, true]);

        let soon = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
        for (end, is_known) in [(soon, true), (soon - 700, false), (2 * soon, false)] {
            let text = format!(
                r#"{{"version":1,"troubles":[[{{"silent":1}},{{"secs_since_epoch":{end},"nanos_since_epoch":0}}]]}}"#
            );
            std::fs::write(&memory.path, text).unwrap();
            assert_eq!(known(), [is_known, false]);
        }
        std::fs::write(&memory.path, "[").unwrap();
        assert_eq!(known(), [false; 2]);
    }
}
