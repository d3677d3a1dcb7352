//! One combination of a sweep's flags, and the turns in which its runs are made.
//!
//! Each turn is one run in new processes, and every cell has its first turn before any has its second. So a busy minute
//! slows all the cells alike, and the runs of one cell are independent, as their interval assumes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// Each flag, without its dashes, and its value. `program` and `file` stand for the arguments that have no flag.
    pub(super) settings: Vec<(String, String)>,
    /// A flag that its engine ignores, with the first of its values. It is part of the id, by which journals know the cell.
    pub(super) ignored: Option<(String, String)>,
    /// A hash of the files that it reads, so that a changed file makes another cell.
    pub(super) contents: String,
    /// Where its relative paths start.
    pub(super) folder: PathBuf,
    /// Whether it is given to `cost`, and not to `run`.
    pub(super) predicts: bool,
    /// Whether each of its turns begins with a run that is not timed.
    pub(super) warms_up: bool,
}

/// One start of `quorate` for a cell.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub(super) cell: Cell,
    /// The run that it makes, or `None` if it makes them all.
    pub(super) run: Option<usize>,
}

/// What became of a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The cell's [`Cell::id`].
    pub id: String,
    /// The run that it made, or `None` if it made them all.
    pub run: Option<usize>,
    /// The report, or why there is none.
    pub result: Result<Value, String>,
    /// What it ran on.
    pub processor: String,
    /// The commit of the checkout that started the sweep.
    pub commit: String,
}

impl Cell {
    /// A cell whose paths start in `folder`. `digests` keeps the hash of each file for the next cell.
    pub fn new(
        settings: Vec<(String, String)>,
        folder: &Path,
        digests: &mut HashMap<String, Option<blake3::Hash>>,
    ) -> Self {
        let digest = |name: &String| {
            let path = folder.join(name);
            let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
            Some(blake3::Hasher::new().update_reader(file).ok()?.finalize())
        };
        let files = settings
            .iter()
            .filter(|(flag, _)| ["file", "access", "network"].contains(&flag.as_str()));
        let read =
            files.filter_map(|(_, name)| *digests.entry(name.clone()).or_insert_with_key(digest));
        Self {
            contents: read
                .map(|digest| digest.to_string())
                .collect_vec()
                .join(" "),
            settings,
            folder: folder.into(),
            ..Self::default()
        }
    }

    /// The value of a flag.
    pub fn get(&self, flag: &str) -> Option<&str> {
        self.settings
            .iter()
            .find(|(name, _)| name == flag)
            .map(|(_, value)| value.as_str())
    }

    /// The name of its program.
    pub fn program(&self) -> &str {
        self.get("program").unwrap_or_default()
    }

    /// The number of its turns. A peer takes so long to start that it makes all its runs in one.
    pub(super) fn turns(&self) -> usize {
        let is_peer = self.program() == "mp-spdz"
            || self
                .get("backend")
                .is_some_and(|name| name.eq_ignore_ascii_case("scale"));
        let runs = self.get("runs").and_then(|runs| runs.parse().ok());
        runs.filter(|_| !is_peer).unwrap_or(1).max(1)
    }

    /// What each of them is known by.
    pub(super) fn runs(&self) -> impl Iterator<Item = Option<usize>> {
        let turns = self.turns();
        (0..turns).map(move |run| Some(run).filter(|_| turns > 1))
    }

    /// The same for cells that differ only in their folder or the order of their flags.
    pub fn id(&self) -> String {
        let mut settings = self.settings.clone();
        settings.extend(self.predicts.then(|| ("predict".into(), String::new())));
        settings.extend(self.ignored.clone());
        settings.sort_by(|a, b| a.0.cmp(&b.0));
        blake3::hash(
            serde_json::json!([settings, self.contents])
                .to_string()
                .as_bytes(),
        )
        .to_hex()[..32]
            .into()
    }

    /// The arguments of `quorate`.
    pub fn arguments(&self) -> Vec<String> {
        let flags = self
            .settings
            .iter()
            .filter(|(flag, _)| !["program", "file"].contains(&flag.as_str()));
        let file = self.get("file").into_iter().flat_map(|file| ["--", file]);
        let head = [if self.predicts { "cost" } else { "run" }, self.program()]
            .map(String::from)
            .into_iter();
        head.chain(flags.map(|(flag, value)| format!("--{flag}={value}")))
            .chain(file.map(String::from))
            .collect()
    }

    /// The same, as one would type them.
    pub fn command(&self) -> String {
        let quoted = |word: &String| {
            let plain = word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-=,._/".contains(letter));
            if plain {
                word.clone()
            } else {
                shlex::try_quote(word).unwrap_or_default().into_owned()
            }
        };
        format!(
            "quorate {}",
            self.arguments().iter().map(quoted).collect_vec().join(" ")
        )
    }
}

impl Turn {
    /// Runs it with the binary `program`.
    pub fn run(&self, program: &Path) -> Outcome {
        let mut cell = self.cell.clone();
        if self.run.is_some() {
            cell.settings.retain(|(flag, _)| flag != "runs");
            cell.settings
                .extend(cell.warms_up.then(|| ("warm-up".into(), "1".into())));
        }
        let mut command = Command::new(program);
        let mut arguments = cell.arguments();
        arguments.insert(2, "--json".into());
        if cell.folder.is_dir() {
            command.current_dir(&cell.folder);
        }
        let result = command
            .args(arguments)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| error.to_string());
        let result = result.and_then(|output| {
            if Cell::new(cell.settings, &cell.folder, &mut HashMap::new()).contents != cell.contents
            {
                return Err(
                    "a file is missing here, or differs from the one that the sweep began with"
                        .into(),
                );
            }
            serde_json::from_slice(&output.stdout)
                .ok()
                .filter(|_| output.status.success())
                .ok_or_else(|| {
                    let message = String::from_utf8_lossy(&output.stderr);
                    let cause = message
                        .lines()
                        .find_map(|line| line.strip_prefix("error: "));
                    cause.map_or_else(|| output.status.to_string(), String::from)
                })
        });
        Outcome {
            id: self.cell.id(),
            run: self.run,
            result,
            processor: processor(),
            commit: String::new(),
        }
    }
}

fn processor() -> String {
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = about
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    format!(
        "{} cores of {}",
        quorate_net::cores(),
        model.map_or(std::env::consts::ARCH, |(_, name)| name.trim())
    )
}
