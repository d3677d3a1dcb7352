//! The CSV of a sweep.

use itertools::Itertools;
use quorate_files::spreadsheet_text;
use quorate_runtime::{Error, Result};
use serde_json::{Map, Value};

use super::Row;

/// These are long, and come last.
const LAST: [&str; 6] = [
    "error",
    "processor",
    "commit",
    "command",
    "outputs",
    "spans",
];

/// A row for each cell: the fields of its report, the flags that no field repeats, and where it came from.
pub fn csv(rows: &[Row]) -> Result<Vec<u8>> {
    let records = rows.iter().map(fields).collect_vec();
    let reports_first = records
        .iter()
        .sorted_by_key(|record| record.contains_key("error"));
    let names = reports_first
        .flat_map(Map::keys)
        .map(String::as_str)
        .filter(|name| !LAST.contains(name));
    let names = names.unique().chain(LAST).collect_vec();
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(&names).map_err(Error::input)?;
    for record in &records {
        let text = |name: &&str| match record.get(*name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => spreadsheet_text(text),
            Some(other) => other.to_string(),
        };
        csv.write_record(names.iter().map(text))
            .map_err(Error::input)?;
    }
    csv.into_inner().map_err(Error::input)
}

fn fields(&(cell, outcome): &Row) -> Map<String, Value> {
    let mut fields = match outcome.map(|outcome| &outcome.result) {
        Some(Ok(report)) => report.as_object().cloned().unwrap_or_default(),
        Some(Err(cause)) => Map::from_iter([("error".into(), cause.as_str().into())]),
        None => Map::from_iter([("error".into(), "it did not run".into())]),
    };
    for (flag, value) in &cell.settings {
        fields
            .entry(flag.replace('-', "_"))
            .or_insert(value.as_str().into());
    }
    fields.insert("command".into(), cell.command().into());
    if let Some(outcome) = outcome {
        fields.insert("processor".into(), outcome.processor.as_str().into());
        fields.insert("commit".into(), outcome.commit.as_str().into());
    }
    fields
}
