//! The CSV files of a sweep.

use itertools::Itertools;
use quorate_files::spreadsheet_text;
use quorate_runtime::{Error, Result};
use serde_json::{Map, Value};

use super::names::{Names, short};
use super::row::{Row, winners};

type Record = Map<String, Value>;

/// These are long, and come last.
const LAST: [&str; 6] = [
    "error",
    "processor",
    "commit",
    "command",
    "outputs",
    "spans",
];
/// The fields of a report that tell which cell a part is of, beside the flags that vary.
const KEYS: [&str; 4] = ["program", "access", "engine", "backend"];

/// A row for each cell: the fields of its report, the flags that no field repeats, and where it came from.
pub fn results(rows: &[Row]) -> Result<String> {
    let record = |(row, winner): (&Row, Option<usize>)| {
        let mut record = fields(row);
        record.insert(
            "winner".into(),
            winner
                .map(|winner| rows[winner].report()["engine"].clone())
                .into(),
        );
        record
    };
    let records = rows.iter().zip(winners(rows)).map(record).collect_vec();
    let reports_first = records
        .iter()
        .sorted_by_key(|record| record.contains_key("error"));
    let columns = reports_first
        .flat_map(Map::keys)
        .map(String::as_str)
        .filter(|name| !LAST.contains(name));
    write(&columns.unique().chain(LAST).collect_vec(), &records)
}

/// A row for each named part of each cell.
pub fn spans(rows: &[Row], names: &Names) -> Result<String> {
    let mut records = Vec::new();
    for row in rows {
        for (name, span) in row.report()["spans"].as_object().into_iter().flatten() {
            let mut record = fields(row);
            record.extend(span.as_object().cloned().unwrap_or_default());
            let outer = span["within"].as_array().into_iter().flatten();
            record.insert(
                "within".into(),
                outer.filter_map(Value::as_str).join(", ").into(),
            );
            record.insert("span".into(), name.as_str().into());
            records.push(record);
        }
    }
    let varying = names
        .varying
        .iter()
        .map(|flag| flag.replace('-', "_"))
        .collect_vec();
    let figures = [
        "span",
        "within",
        "offline_ms",
        "offline_rounds",
        "offline_bytes",
        "online_ms",
        "online_rounds",
        "online_bytes",
        "command",
    ];
    let columns = KEYS
        .into_iter()
        .chain(["structure"])
        .chain(varying.iter().map(String::as_str))
        .chain(figures);
    write(&columns.unique().collect_vec(), &records)
}

fn write(columns: &[&str], records: &[Record]) -> Result<String> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(columns).map_err(Error::input)?;
    for record in records {
        let text = |name: &&str| match record.get(*name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => spreadsheet_text(text),
            Some(other) => other.to_string(),
        };
        csv.write_record(columns.iter().map(text))
            .map_err(Error::input)?;
    }
    String::from_utf8(csv.into_inner().map_err(Error::input)?).map_err(Error::input)
}

fn fields(row: &Row) -> Record {
    let mut fields = match &row.result {
        Ok(report) => report.as_object().cloned().unwrap_or_default(),
        Err(cause) => Map::from_iter([("error".into(), cause.as_str().into())]),
    };
    for (flag, value) in &row.cell.settings {
        fields
            .entry(flag.replace('-', "_"))
            .or_insert(value.as_str().into());
    }
    let access = row.cell.get("access").or(row.report()["access"].as_str());
    fields.insert(
        "structure".into(),
        access.map(|access| short("access", access)).into(),
    );
    fields.insert("command".into(), row.cell.command().into());
    fields.insert("processor".into(), row.processors.join(", ").into());
    fields.insert("commit".into(), row.commits.join(", ").into());
    fields
}
