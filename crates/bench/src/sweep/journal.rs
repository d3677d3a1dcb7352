//! `cells.jsonl`: a line for each cell that has run, in the folder of a sweep.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use quorate_files::decode_text;
use quorate_runtime::{About, Error, Result};
use serde::{Deserialize, Serialize};

use super::{Cell, Outcome, Row};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    #[serde(flatten)]
    outcome: T,
}

/// The last outcome of each cell.
pub struct Journal {
    path: PathBuf,
    outcomes: HashMap<String, Outcome>,
}

impl Journal {
    /// Reads the journal in `folder`. A line that was cut short is passed over, so its cell runs again.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("cells.jsonl");
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.about(&path)?,
        };
        let mut outcomes = HashMap::new();
        for line in decode_text(&bytes).lines() {
            let Ok(Line { version, outcome }) =
                serde_json::from_str::<Line<serde_json::Value>>(line)
            else {
                continue;
            };
            if version != VERSION {
                return Err(Error::file(
                    &path,
                    format!("it has version {version}, which a newer release wrote"),
                ));
            }
            outcomes.extend(
                serde_json::from_value(outcome)
                    .map(|outcome: Outcome| (outcome.id.clone(), outcome)),
            );
        }
        Ok(Self { path, outcomes })
    }

    /// Adds a line. It begins with a line break, in case the one before was cut short.
    pub fn add(&mut self, outcome: Outcome) -> Result<()> {
        let line = serde_json::to_string(&Line {
            version: VERSION,
            outcome: &outcome,
        })
        .map_err(Error::input)?;
        let file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.path);
        file.and_then(|mut file| file.write_all(format!("\n{line}").as_bytes()))
            .about(&self.path)?;
        self.outcomes.insert(outcome.id.clone(), outcome);
        Ok(())
    }

    /// Whether `cell` has a report.
    pub fn is_done(&self, cell: &Cell) -> bool {
        self.outcomes
            .get(&cell.id())
            .is_some_and(|outcome| outcome.result.is_ok())
    }

    /// Each of `cells` with its outcome.
    pub fn rows<'a>(&'a self, cells: &'a [Cell]) -> Vec<Row<'a>> {
        cells
            .iter()
            .map(|cell| (cell, self.outcomes.get(&cell.id())))
            .collect()
    }
}
