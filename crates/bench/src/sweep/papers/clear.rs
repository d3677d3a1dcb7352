//! The two papers whose time is local work: Chuengsatiansup and Stehlé's PRF, and the expansion of Abram and others.

use super::super::grid::{Entry, Grid};
use super::super::rounded;
use super::super::row::figure;
use super::{Sheet, add, bold, published};

const GGM: &str = include_str!("../../../../../Data/papers/chuengsatiansup-stehle.csv");
const SILENT: &str = include_str!("../../../../../Data/papers/abram.csv");

pub fn ggm(sheet: &Sheet) -> Grid {
    let fields = ["cycles_per_byte", "from_root_cycles"];
    let mut grid = Grid::new(
        2,
        [
            "PRF",
            "source",
            "counter mode, cycles a byte",
            "one output from the root, cycles",
        ],
    );
    for row in published(GGM) {
        grid.push(
            [Entry::from(&row["name"]), Entry::bold("published")],
            bold(&row, &fields),
        );
        let report = sheet.report(&format!("program=ggm variant={}", row["variant"]), None);
        add(
            &mut grid,
            ["", "ours"],
            fields.map(|field| figure(report, field).map(rounded)),
        );
    }
    grid
}

pub fn silent(sheet: &Sheet) -> Grid {
    let headings = [
        "parties",
        "(c,t)",
        "seed by Theorem 2, MB",
        "our seed, MB",
        "expansion, µs a signature",
        "one signature online, ms",
    ];
    let mut grid = Grid::new(2, headings);
    for row in published(SILENT) {
        let report = sheet.report(
            &format!(
                "program=silent-ecdsa parties={} lpn={}",
                row["parties"], row["lpn"]
            ),
            None,
        );
        let ours = [
            figure(report, "seed_bytes").map(|bytes| bytes / 1e6),
            figure(report, "expansion_us_per_tuple"),
            figure(report, "online_ms"),
        ];
        let ours = ours.map(|figure| figure.map(rounded).map(Entry::from));
        grid.push(
            [row["parties"].clone(), format!("({})", row["lpn"])],
            bold(&row, &["seed_mb"]).into_iter().chain(ours),
        );
    }
    grid
}
