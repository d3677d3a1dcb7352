//! The four tables of Grassi and others.

use super::super::grid::{Entry, Grid};
use super::super::rounded;
use super::super::row::figure;
use super::sheet::Source;
use super::{Published, Sheet, add, bold, published};

const PRFS: &str = include_str!("../../../../../Data/papers/grassi.csv");
const PREPROCESSING: &str = include_str!("../../../../../Data/papers/grassi-preprocessing.csv");

/// The paper gives no round trip for its LAN. Its times for MiMC are 82 µs a round.
const LAN: &str = "rtt=0.2ms bandwidth=1Gbit";
const WAN: &str = "rtt=100ms bandwidth=50Mbit";

/// The PRF of a published `row`.
pub fn flags(row: &Published) -> String {
    format!("program={} variant={}", row["program"], row["variant"])
}

/// No engine has the sharing that the paper's protocol for AES needs.
fn sources(row: &Published) -> &'static [Source] {
    if row["program"] == "aes" {
        &[Source::Best]
    } else {
        &Source::OURS
    }
}

fn heading(row: &Published) -> [Entry; 2] {
    [Entry::from(&row["name"]), Entry::bold("published")]
}

pub fn counts(sheet: &Sheet) -> Grid {
    let columns = [
        ("multiplications", ""),
        ("ANDs", "and_gates"),
        ("triples", "counts.triples"),
        ("squares", "counts.squares"),
        ("random bits", "counts.random_bits"),
        ("openings", "counts.openings"),
        ("rounds", "spans.prf.online_rounds"),
        ("with agreement and checks", "online_rounds"),
    ];
    let mut grid = Grid::new(
        2,
        ["PRF", "source"]
            .into_iter()
            .chain(columns.map(|(name, _)| name)),
    );
    for row in published(PRFS) {
        grid.push(
            heading(&row),
            bold(&row, &["multiplications", "", "", "", "", "", "rounds", ""]),
        );
        for &source in sources(&row) {
            let report = sheet.of(source, &format!("{} {LAN}", flags(&row)), None);
            add(
                &mut grid,
                ["", source.name()],
                columns.map(|(_, field)| figure(report, field).map(|count| count.to_string())),
            );
        }
    }
    grid
}

pub fn preprocessing(sheet: &Sheet) -> Grid {
    let mut grid = Grid::new(
        2,
        [
            "ms each",
            "source",
            "128-bit prime",
            "256-bit prime",
            "GF(2^128)",
        ],
    );
    for row in published(PREPROCESSING) {
        grid.push(
            [
                Entry::from(&row["name"]),
                Entry::bold("published: estimates for MASCOT"),
            ],
            bold(&row, &["prime_128", "prime_256", "binary_128"]),
        );
        let network = if row["network"] == "lan" { LAN } else { WAN };
        for (source, name) in [(Source::TwoParties, "two parties"), (Source::Best, "(3,1)")] {
            let each = |curve| {
                let words = format!("program={} curve={curve} batch=* {network}", row["program"]);
                let report = sheet.of(source, &words, None);
                Some(rounded(
                    figure(report, "offline_ms")? / figure(report, "batch")?,
                ))
            };
            add(
                &mut grid,
                ["", name],
                [each("field127"), each("p256"), None],
            );
        }
    }
    grid
}

pub fn lan(sheet: &Sheet) -> Grid {
    on_network(sheet, "lan", LAN)
}

pub fn wan(sheet: &Sheet) -> Grid {
    on_network(sheet, "wan", WAN)
}

/// The table whose published columns have this `prefix`. Only that of the LAN has the rates in the clear.
fn on_network(sheet: &Sheet, prefix: &str, network: &str) -> Grid {
    let columns = [
        ("latency, ms", "*_ms"),
        ("batch", "*_batch"),
        ("its online ms", ""),
        ("online, a second", "*_ops"),
        ("preprocessing, a second", "*_prep"),
        ("all in, a second", ""),
        ("in the clear, a second", "clear_ops"),
    ];
    let has_clear = network == LAN;
    let columns = &columns[..columns.len() - usize::from(!has_clear)];
    let mut grid = Grid::new(
        2,
        ["PRF", "source"]
            .into_iter()
            .chain(columns.iter().map(|&(name, _)| name)),
    );
    for row in published(PRFS) {
        grid.push(
            heading(&row),
            bold(
                &row,
                &Vec::from_iter(columns.iter().map(|(_, name)| name.replace('*', prefix))),
            ),
        );
        let in_clear = has_clear.then(|| {
            sheet.report(
                &format!(
                    "program=clear prf={} variant={}",
                    row["program"], row["variant"]
                ),
                None,
            )
        });
        let flags = format!("{} {network}", flags(&row));
        for &source in [Source::TwoParties].iter().chain(sources(&row)) {
            let one = sheet.of(source, &flags, None);
            let many = sheet.of(source, &format!("{flags} batch=*"), None);
            let rate = |field| {
                Some(rounded(
                    1000.0 * figure(many, "batch")? / figure(many, field)?,
                ))
            };
            let figures = [
                figure(one, "online_ms").map(rounded),
                figure(many, "batch").map(|batch| batch.to_string()),
                figure(many, "online_ms").map(rounded),
                rate("online_ms"),
                rate("offline_ms"),
                rate("total_ms"),
            ];
            let in_clear = in_clear.map(|report| figure(report, "per_second").map(rounded));
            add(
                &mut grid,
                ["", source.name()],
                figures.into_iter().chain(in_clear),
            );
        }
    }
    grid
}
