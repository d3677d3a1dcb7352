//! `cells.jsonl`: a line for each turn that has been taken, in the folder of a sweep.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use quorate_files::decode_text;
use quorate_runtime::{About, Error, Result};
use serde::{Deserialize, Serialize};

use super::row::Row;
use super::{Cell, Outcome};

/// Version 1 has no `run`: each of its lines has all the runs of a cell.
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    #[serde(flatten)]
    outcome: T,
}

/// The last outcome of each turn.
pub struct Journal {
    path: PathBuf,
    outcomes: HashMap<(String, Option<usize>), Outcome>,
}

impl Journal {
    /// Reads the journal in `folder`. A line that was cut short is passed over, so its turn is taken again.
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
            if !(1..=VERSION).contains(&version) {
                return Err(Error::file(
                    &path,
                    format!("it has version {version}, which a newer release wrote"),
                ));
            }
            outcomes.extend(
                serde_json::from_value(outcome)
                    .map(|outcome: Outcome| ((outcome.id.clone(), outcome.run), outcome)),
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
        self.outcomes
            .insert((outcome.id.clone(), outcome.run), outcome);
        Ok(())
    }

    /// The last outcome of each turn of `cell`, or else the one report that has all its runs.
    fn outcomes(&self, cell: &Cell) -> Vec<(Option<usize>, Option<&Outcome>)> {
        let id = cell.id();
        let last = |run| (run, self.outcomes.get(&(id.clone(), run)));
        match last(None) {
            whole @ (_, Some(Outcome { result: Ok(_), .. })) => vec![whole],
            _ => cell.runs().map(last).collect(),
        }
    }

    /// The turns of `cell` that have no report.
    pub fn missing(&self, cell: &Cell) -> Vec<Option<usize>> {
        let outcomes = self.outcomes(cell).into_iter();
        let missing =
            outcomes.filter(|(_, outcome)| outcome.is_none_or(|outcome| outcome.result.is_err()));
        missing.map(|(run, _)| run).collect()
    }

    /// All that is known of `cell`.
    pub fn row<'a>(&self, cell: &'a Cell) -> Row<'a> {
        Row::new(
            cell,
            &Vec::from_iter(self.outcomes(cell).into_iter().map(|(_, outcome)| outcome)),
        )
    }
}
