//! The table of a sweep that is ready to paste: a row for each cell.

use itertools::Itertools;

use super::grid::{Entry, Grid, latex_text, markdown_text};
use super::names::Names;
use super::row::{Row, winners};
use super::{Page, decimals};
use crate::statistics::Estimate;

/// The fields of a report that say what the parties chose, each with what it is called.
pub const CHOICES: [(&str, &str); 4] = [
    ("engine", "engine"),
    ("optimize", "circuit"),
    ("check", "check"),
    ("conversion", "conversion"),
];

/// Each field that is shown, with its heading and what it is divided by.
const FIGURES: [(&str, &str, f64); 5] = [
    ("offline_ms", "preprocessing (ms)", 1.0),
    ("online_ms", "online (ms)", 1.0),
    ("total_ms", "total (ms)", 1.0),
    ("online_rounds", "online rounds", 1.0),
    ("total_bytes", "traffic (MB)", 1e6),
];

const MEASURED: &str = "A time is the mean of its runs, with the half-width of its 95% interval. \
    A total in bold is that of the fastest engine, and its interval lies wholly below the others'.";

/// `table.md` and `table.tex`, with a column for each of `fields` too.
pub fn tables(rows: &[Row], names: &Names, fields: &[String]) -> [Page; 2] {
    let flags = if names.varying.is_empty() {
        &["program"]
    } else {
        &names.varying[..]
    };
    let differs = |field: &str| {
        !rows
            .iter()
            .filter_map(|row| row.report()[field].as_str())
            .all_equal()
    };
    // An engine that the flags name is not repeated.
    let is_open = |field: &str| {
        !flags.contains(&field) || rows.iter().any(|row| row.cell.get(field) == Some("auto"))
    };
    let choices = CHOICES
        .into_iter()
        .filter(|(field, _)| differs(field) && is_open(field))
        .collect_vec();
    let asked = fields
        .iter()
        .map(|field| (field.as_str(), field.as_str(), 1.0));
    let figures = FIGURES
        .into_iter()
        .chain(asked)
        .unique_by(|figure| figure.0);
    let figures = figures
        .filter(|(field, ..)| rows.iter().any(|row| row.estimate(field).is_some()))
        .collect_vec();

    let chosen = choices.iter().map(|&(field, name)| {
        if flags.contains(&field) {
            "ran on"
        } else {
            name
        }
    });
    let headings = flags
        .iter()
        .copied()
        .chain(chosen)
        .chain(figures.iter().map(|figure| figure.1));
    let mut grid = Grid::new(flags.len() + choices.len(), headings);
    for (place, (row, winner)) in rows.iter().zip(winners(rows)).enumerate() {
        let given = flags.iter().map(|flag| names.value(row.cell, flag));
        let chosen = choices
            .iter()
            .map(|(field, _)| row.report()[field].as_str());
        let entry = |&(field, _, unit): &(&str, &str, f64)| match row.result {
            Err(_) => Some("failed".into()),
            Ok(_) => Some(Entry {
                text: shown(row.estimate(field)?, unit),
                is_bold: field == "total_ms" && winner == Some(place),
            }),
        };
        grid.push(
            given.chain(chosen).map(|label| label.unwrap_or("-")),
            figures.iter().map(entry),
        );
    }

    let has_intervals = rows.iter().any(|row| {
        row.estimate("total_ms")
            .is_some_and(|time| time.interval.is_some())
    });
    let common = format!("{}.", names.common);
    let caption = [
        Some(&common[..]),
        has_intervals.then_some(MEASURED),
        names.caveat,
    ]
    .iter()
    .flatten()
    .join(" ");
    [
        (
            "table.md".into(),
            format!("{}\n{}\n", grid.markdown(), markdown_text(&caption)),
        ),
        (
            "table.tex".into(),
            format!(
                "% Needs \\usepackage{{booktabs}}.\n% {}\n{}",
                latex_text(&caption),
                grid.latex()
            ),
        ),
    ]
}

fn shown(Estimate { mean, interval, .. }: Estimate, unit: f64) -> String {
    let value = mean / unit;
    let decimals = if value.fract() == 0.0 && interval.is_none() {
        0
    } else {
        decimals(value)
    };
    let margin = interval.map(|[_, high]| format!(" ± {:.decimals$}", (high - mean) / unit));
    format!("{value:.decimals$}{}", margin.unwrap_or_default())
}
