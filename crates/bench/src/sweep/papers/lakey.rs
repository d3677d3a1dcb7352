//! Tables 2 and 3 of Geihs and Montgomery.

use serde_json::Value;

use super::super::grid::{Entry, Grid};
use super::super::rounded;
use super::super::row::figure;
use super::sheet::Source;
use super::{Published, Sheet, add, bold, prfs, published};

const LAKEY: &str = include_str!("../../../../../Data/papers/lakey.csv");
const OTHERS: &str = include_str!("../../../../../Data/papers/lakey-others.csv");

const HEADINGS: [&str; 6] = [
    "source",
    "online, ms",
    "preprocessing, ms",
    "online, MB",
    "total, MB",
    "rounds",
];

pub fn instances(sheet: &Sheet) -> Grid {
    let mut grid = Grid::new(2, [&["instance"][..], &HEADINGS, &["random bits"]].concat());
    for row in published(LAKEY) {
        let paper = bold(
            &row,
            &[
                "online_ms",
                "offline_ms",
                "online_mb",
                "total_mb",
                "rounds",
                "bits",
            ],
        );
        grid.push(
            [
                row["instance"].to_uppercase().into(),
                Entry::bold("published"),
            ],
            paper,
        );
        for source in Source::ALL {
            let report = sheet.of(source, &flags(&row), None);
            let bits = figure(report, "counts.random_bits").map(|bits| bits.to_string());
            add(
                &mut grid,
                ["", source.name()],
                figures(report).into_iter().chain([bits]),
            );
        }
    }
    grid
}

pub fn against_others(sheet: &Sheet) -> Grid {
    let mut grid = Grid::new(2, [&["PRF"][..], &HEADINGS].concat());
    let others = published(OTHERS)
        .into_iter()
        .map(|row| (row["name"].clone(), prfs::flags(&row), row));
    let lakey = published(LAKEY).into_iter().take(4);
    let lakey = lakey.map(|row| {
        (
            format!("LaKey {}", row["instance"].to_uppercase()),
            flags(&row),
            row,
        )
    });
    for (name, flags, row) in others.chain(lakey) {
        grid.push(
            [name.into(), Entry::bold("published")],
            bold(&row, &["online_ms", "", "online_mb", "total_mb", "rounds"]),
        );
        for source in Source::OURS {
            add(
                &mut grid,
                ["", source.name()],
                figures(sheet.of(source, &flags, None)),
            );
        }
    }
    grid
}

fn flags(row: &Published) -> String {
    format!("program=lakey instance={}", row["instance"])
}

fn figures(report: &Value) -> [Option<String>; 5] {
    let [online, offline] =
        ["online_ms", "offline_ms"].map(|field| figure(report, field).map(rounded));
    let [sent, total] = ["online_bytes", "total_bytes"]
        .map(|field| figure(report, field).map(|bytes| rounded(bytes / 1e6)));
    [
        online,
        offline,
        sent,
        total,
        figure(report, "online_rounds").map(|rounds| rounds.to_string()),
    ]
}
