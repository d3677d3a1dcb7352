//! What a sweep's cells are called: by the flags that vary among them, with files by their names and not their paths.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use quorate_dsl::{Form, Parameter};

use super::Cell;
use super::row::Row;

/// The flags whose values say what they are.
const PLAIN: [&str; 5] = ["program", "engine", "backend", "access", "scheme"];

pub struct Names<'a> {
    /// The flags that have several values.
    pub varying: Vec<&'a str>,
    /// What all the cells have in common, and where they ran.
    pub common: String,
    /// What a reader must know to compare the times.
    pub caveat: Option<&'static str>,
    /// The name of each value of each flag.
    values: HashMap<(&'a str, &'a str), String>,
}

impl<'a> Names<'a> {
    /// Secret inputs, which are among the `parameters`, appear in no name.
    pub fn new(rows: &[Row<'a>], parameters: &[Parameter]) -> Self {
        let is_private = |flag: &str| {
            parameters
                .iter()
                .any(|parameter| parameter.name == flag && parameter.form == Form::Private)
        };
        let settings = rows
            .iter()
            .flat_map(|row| &row.cell.settings)
            .map(|(flag, value)| (flag.as_str(), value.as_str()));
        let settings = settings
            .filter(|(flag, _)| !is_private(flag))
            .unique()
            .collect_vec();
        let counts = settings.iter().counts_by(|&(flag, _)| flag);
        let shorts = settings
            .iter()
            .counts_by(|&(flag, value)| (flag, short(flag, value)));
        // Two files of one name are told apart by their paths.
        let name = |&(flag, value): &(&'a str, &'a str)| {
            let name = short(flag, value);
            (
                (flag, value),
                if shorts[&(flag, name.clone())] > 1 {
                    value.into()
                } else {
                    name
                },
            )
        };
        let mut names = Self {
            varying: settings
                .iter()
                .map(|&(flag, _)| flag)
                .filter(|flag| counts[flag] > 1)
                .unique()
                .collect(),
            common: String::new(),
            caveat: rows.iter().any(|row| row.report()["backend"] == "scale").then_some(
                "SCALE-MAMBA's times leave out the triples and bits of scalars that it makes beforehand.",
            ),
            values: settings.iter().map(name).collect(),
        };
        let fixed = settings.iter().filter(|(flag, _)| counts[flag] == 1);
        let place = if rows.iter().any(|row| row.cell.predicts) {
            "predicted".into()
        } else if counts.contains_key("hosts") {
            "one party on each host".into()
        } else {
            format!(
                "all parties on {}",
                rows.iter()
                    .flat_map(|row| &row.processors)
                    .unique()
                    .join(", ")
            )
        };
        names.common = format!(
            "{}; {place}",
            fixed
                .map(|&setting| with_flag(setting.0, &names.values[&setting]))
                .join(", ")
        );
        names
    }

    /// The name of the value of `flag` in `cell`.
    pub fn value(&self, cell: &'a Cell, flag: &'a str) -> Option<&str> {
        self.values
            .get(&(flag, cell.get(flag)?))
            .map(String::as_str)
    }

    /// Those of these `flags` that `cell` has, in words.
    pub fn describe(&self, cell: &'a Cell, flags: impl IntoIterator<Item = &'a str>) -> String {
        flags
            .into_iter()
            .filter_map(|flag| Some(with_flag(flag, self.value(cell, flag)?)))
            .join(", ")
    }
}

fn with_flag(flag: &str, value: &str) -> String {
    if PLAIN.contains(&flag) {
        value.into()
    } else {
        format!("{flag} {value}")
    }
}

/// A threshold as `(n,t)`, a file without its folder, and a structure's or a network's without its ending too.
pub fn short(flag: &str, value: &str) -> String {
    let bare = value.replace(['(', ')', ' '], "");
    let is_threshold = bare
        .split_once(',')
        .is_some_and(|(n, t)| [n, t].iter().all(|number| number.parse::<usize>().is_ok()));
    let part = match flag {
        "access" if is_threshold => return format!("({bare})"),
        "access" | "network" => Path::new(value).file_stem(),
        "file" => Path::new(value).file_name(),
        _ => None,
    };
    part.map_or(value.into(), |part| part.to_string_lossy().into())
}
