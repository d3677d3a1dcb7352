//! `NAME.lock`: what a party remembers of the checks that have failed with a key, until its operator unlocks it.
//!
//! The file either bars some sets of parties, in JSON, or else locks the key. So a file that is cut short or cannot be read
//! locks it too.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use quorate_files::{self as files, PRIVATE};
use serde::{Deserialize, Serialize};

use crate::Result;

const VERSION: u32 = 1;

/// A set of parties in whose session a check has failed. Neither it nor a set that contains it may use the key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    /// The parties, counted from 1.
    pub parties: Vec<usize>,
    /// What this party saw or was told.
    pub cause: String,
}

/// Who may use a key, as one party has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    /// Nobody, for this cause.
    Locked(String),
    /// Any set of parties that none of these bars.
    Open(Vec<Bar>),
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    barred: Vec<Bar>,
}

impl Bar {
    /// Whether it bars these `members`, counted from 0.
    pub(crate) fn covers(&self, members: &[usize]) -> bool {
        self.parties
            .iter()
            .all(|party| members.iter().any(|member| member + 1 == *party))
    }
}

impl Standing {
    pub(super) fn read(path: &Path) -> Self {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::Open(Vec::new()),
            Ok(text) if !text.is_empty() => match serde_json::from_str(&text) {
                Ok(File {
                    version: VERSION,
                    barred,
                }) => Self::Open(barred),
                _ => Self::Locked(text),
            },
            _ => Self::Locked("a check failed".into()),
        }
    }

    pub(crate) fn allows(&self, members: &[usize]) -> bool {
        matches!(self, Self::Open(bars) if !bars.iter().any(|bar| bar.covers(members)))
    }
}

/// Locks a key, durably. The file's being there is the lock, so it holds even on a disk too full for the cause.
pub(super) fn lock(path: &Path, cause: &str) -> Result<()> {
    let mut file = files::open_private(path)?;
    let _ = file
        .set_len(0)
        .and_then(|()| file.write_all(cause.as_bytes()));
    let synced = file.sync_all().and_then(|()| files::sync_folder_of(path));
    Ok(synced.map_err(|error| files::Error::storage(path, error))?)
}

/// Bars `members` from a key, durably, unless it is locked anyway.
pub(super) fn bar(path: &Path, members: &[usize], cause: &str) -> Result<()> {
    let standing = Standing::read(path);
    let is_new = standing.allows(members);
    let (Standing::Open(mut barred), true) = (standing, is_new) else {
        return Ok(());
    };
    barred.push(Bar {
        parties: members.iter().map(|party| party + 1).collect(),
        cause: cause.into(),
    });
    let text = serde_json::to_vec(&File {
        version: VERSION,
        barred,
    })
    .expect("bars are plain data");
    Ok(files::store(path, &text, PRIVATE)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_of_version_1_covers_every_larger_set_and_any_other_file_locks() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("k.lock");
        let stored = r#"{"version":1,"barred":[{"parties":[1,3],"cause":"a MAC is wrong"}]}"#;
        let allowed = || {
            [&[0, 1][..], &[0, 2], &[0, 1, 2]].map(|members| Standing::read(path).allows(members))
        };
        assert_eq!(allowed(), [true; 3]);
        for members in [&[0, 2][..], &[0, 1, 2]] {
            bar(path, members, "a MAC is wrong").unwrap();
            assert_eq!(
                (fs::read_to_string(path).unwrap().as_str(), allowed()),
                (stored, [true, false, false])
            );
        }
        for text in (0..stored.len())
            .map(|len| &stored[..len])
            .chain([&*stored.replace(":1", ":2")])
        {
            fs::write(path, text).unwrap();
            bar(path, &[1, 2], "").unwrap();
            assert_eq!(allowed(), [false; 3]);
        }
    }
}
