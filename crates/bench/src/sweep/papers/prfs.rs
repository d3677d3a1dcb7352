//! The tables of Grassi and others, and that of Chuengsatiansup and Stehlé.

use super::super::grid::{Entry, Grid};
use super::super::rounded;
use super::super::row::figure;
use super::{Published, Settings, Sheet, add, bold, published, settings};

const GRASSI: &str = include_str!("../../../../../Data/papers/grassi.csv");
const GGM: &str = include_str!("../../../../../Data/papers/chuengsatiansup-stehle.csv");

/// The PRF of a published `row`, with more `flags`.
pub fn joint(row: &Published, flags: &str) -> Settings {
    settings(&format!(
        "program={} variant={} engine=rss sec=40 {flags}",
        row["program"], row["variant"]
    ))
}

pub fn lan(sheet: &Sheet) -> Grid {
    on_network(
        sheet,
        "lan",
        "bandwidth=1Gbit",
        if sheet.scope.quick { [1, 1] } else { [9, 3] },
    )
}

pub fn wan(sheet: &Sheet) -> Grid {
    on_network(sheet, "wan", "rtt=100ms bandwidth=50Mbit", [1, 1])
}

/// The table whose published columns have this `prefix`, with so many `runs` for the latency and for the throughput.
fn on_network(sheet: &Sheet, prefix: &str, network: &str, runs: [usize; 2]) -> Grid {
    let headings = [
        "PRF",
        "source",
        "latency, ms",
        "rounds",
        "batch",
        "its online ms",
        "online, a second",
        "preprocessing, a second",
        "all in, a second",
    ];
    let mut grid = Grid::new(2, headings);
    for row in published(GRASSI) {
        let columns = ["*_ms", "rounds", "*_batch", "", "*_ops", "*_prep", ""]
            .map(|column| column.replace('*', prefix));
        grid.push(
            [
                Entry::from(&row["name"]),
                Entry::bold("published: two parties"),
            ],
            bold(&row, &columns),
        );
        let batch = match (&*row["variant"], &*row["program"]) {
            ("bit", _) | (_, "aes" | "lowmc") => 4096,
            _ if sheet.scope.quick => 128,
            _ => 1024,
        };
        let one = sheet.report(joint(&row, network), runs[0]);
        let many = sheet.report(joint(&row, &format!("{network} batch={batch}")), runs[1]);
        let rate = |field| Some(rounded(1000.0 * f64::from(batch) / figure(many, field)?));
        let figures = [
            figure(one, "online_ms").map(rounded),
            figure(one, "online_rounds").map(|rounds| rounds.to_string()),
            figure(many, "batch").map(|batch| batch.to_string()),
            figure(many, "online_ms").map(rounded),
            rate("online_ms"),
            rate("offline_ms"),
            rate("total_ms"),
        ];
        add(&mut grid, ["", "ours: (3,1), with every check"], figures);
    }
    grid
}

pub fn ggm(sheet: &Sheet) -> Grid {
    let mut grid = Grid::new(2, ["PRF", "source", "cycles a byte"]);
    for row in published(GGM) {
        grid.push(
            [Entry::from(&row["name"]), Entry::bold("published")],
            bold(&row, &["cycles_per_byte"]),
        );
        let report = sheet.report(
            settings(&format!("program=ggm variant={}", row["variant"])),
            if sheet.scope.quick { 3 } else { 15 },
        );
        add(
            &mut grid,
            ["", "ours"],
            [figure(report, "cycles_per_byte").map(rounded)],
        );
    }
    grid
}
