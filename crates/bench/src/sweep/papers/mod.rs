//! The papers' tables in their own shape, with our measurements under each published row, and the verdicts on their claims.
//!
//! A table or a claim asks a [`Sheet`] for the report of each measurement that it needs. So the cells of a sweep are
//! found by drawing the tables and judging the claims with no reports at all.

mod claims;
mod clear;
mod eddsa;
mod lakey;
mod prfs;
mod sheet;

use std::collections::HashMap;

use itertools::Itertools;
use quorate_runtime::{Result, refuse};

use self::sheet::Sheet;
use super::axes::Axes;
use super::grid::{Entry, Grid, latex_text, markdown_text};
use super::row::Row;
use super::{Cell, Page};
use crate::mp_spdz;

type Settings = Vec<(String, String)>;
type Published = HashMap<String, String>;

struct Table {
    /// Its name in `--table`.
    name: &'static str,
    /// The authors of its paper.
    paper: &'static str,
    title: &'static str,
    draw: fn(&Sheet) -> Grid,
}

const BONTE: &str = "Bonte, Smart and Tanguy";
const GEIHS: &str = "Geihs and Montgomery";
const GRASSI: &str = "Grassi, Rechberger, Rotaru, Scholl and Smart";

/// Those of Bonte, Smart and Tanguy.
const STRUCTURES: [&str; 4] = ["3,1", "4,1", "5,1", "5,2"];

const TABLES: [Table; 12] = [
    table(
        "2",
        BONTE,
        "Table 2: garbling against secret sharing",
        eddsa::engines,
    ),
    table(
        "3",
        BONTE,
        "Table 3: secret sharing against MP-SPDZ",
        eddsa::against_mp_spdz,
    ),
    table("4", BONTE, "Table 4: Rescue", eddsa::rescue),
    table(
        "dabits",
        BONTE,
        "section 4: daBits, for which it has no figure",
        eddsa::dabits,
    ),
    table(
        "lakey-2",
        GEIHS,
        "Table 2: LaKey among three parties",
        lakey::instances,
    ),
    table(
        "lakey-3",
        GEIHS,
        "Table 3: PRFs among three parties",
        lakey::against_others,
    ),
    table(
        "grassi-1",
        GRASSI,
        "Table 1: the cost of one evaluation",
        prfs::counts,
    ),
    table(
        "grassi-2",
        GRASSI,
        "Table 2: preprocessing",
        prfs::preprocessing,
    ),
    table("grassi-3", GRASSI, "Table 3: a LAN of 1 Gbit/s", prfs::lan),
    table(
        "grassi-4",
        GRASSI,
        "Table 4: a round trip of 100 ms, at 50 Mbit/s",
        prfs::wan,
    ),
    table(
        "ggm",
        "Chuengsatiansup and Stehlé",
        "Table 3 and section 5.3: the GGM PRF",
        clear::ggm,
    ),
    table(
        "silent",
        "Abram, Nof, Orlandi, Scholl and Shlomovits",
        "section V: silent ECDSA from a dealer's seeds",
        clear::silent,
    ),
];

const fn table(
    name: &'static str,
    paper: &'static str,
    title: &'static str,
    draw: fn(&Sheet) -> Grid,
) -> Table {
    Table {
        name,
        paper,
        title,
        draw,
    }
}

const PREFACE: &str = "\
Our figures are medians, at statistical security 40, with every check. *Like for like* is our engine with `--protocol paper` and the paper's other \
choices: Shamir sharing where it has an honest majority, and for Bonte, Smart and Tanguy the small circuit, oblivious transfer for HSS, and a LAN. \
*Best* is the same engine with its own defaults, and is `rss` unless the table names another. Grassi and others measured two parties. Our rows *two parties* are in that setting, with `--protocol paper`, but with AES and LowMC garbled. \
Their batches are small, since preprocessing is measured too. Our other rows under theirs are at (3,1). A dash was not measured.

Bonte, Smart and Tanguy gave each party a machine. *Hash* is the span that they time: the hash and its conversion, online. \
*Signature* is the whole online phase. In a column with v, every row computes v permutations on a secret state. \
SCALE-MAMBA makes its binary triples and its garbling as it goes, so they are part of its online times. \
MP-SPDZ does so too, and computes the hash without the conversion, on the small circuit. Neither has an emulated network.";

/// What to measure.
pub struct Scope {
    /// Few runs, small batches, no slow network and no peer.
    quick: bool,
    tables: Vec<Table>,
    /// The structures of the tables that have several.
    structures: Vec<String>,
    runs: Option<String>,
    /// Where the parties run, unless a cell has a network of its own.
    hosts: Option<String>,
    network: Option<String>,
    /// Whether SCALE-MAMBA and MP-SPDZ are measured too.
    scale: bool,
    mp_spdz: bool,
}

impl Scope {
    /// Takes the flags of `scripts/reproduce` out of `axes`, which must have no others.
    pub(super) fn parse(axes: &mut Axes) -> Result<Self> {
        let quick = !axes.take("quick").is_empty();
        let [names, mut structures] = ["table", "access"].map(|flag| axes.take(flag));
        let mut once = |flag: &str| match axes.take(flag).into_iter().at_most_one() {
            Ok(value) => Ok(value),
            Err(_) => refuse!("--{flag}: scripts/reproduce takes it once"),
        };
        // The script has put the installation into the environment.
        let [runs, hosts, network, named] = [
            once("runs")?,
            once("hosts")?,
            once("network")?,
            once("mp-spdz")?,
        ];
        if let Some(flag) = axes.first_flag() {
            refuse!(
                "--{flag}: scripts/reproduce takes only --quick, --table, --access, --runs, --network, --hosts, --mp-spdz, --out and --sshlogin"
            );
        } else if hosts.is_some() && network.is_some() {
            refuse!(
                "--network is emulated among parties on one machine, so it cannot be used with --hosts"
            );
        } else if named.is_some() && hosts.is_some() | network.is_some() {
            refuse!("--mp-spdz: its parties run only on this machine, without an emulated network");
        }

        let is_named = |table: &Table, name: &String| name.eq_ignore_ascii_case(table.name);
        if let Some(name) = names
            .iter()
            .find(|name| !TABLES.iter().any(|table| is_named(table, name)))
        {
            refuse!(
                "--table {name}: the tables are {}",
                TABLES.iter().map(|table| table.name).join(", ")
            );
        }
        let is_wanted = |table: &Table| match names[..] {
            [] => !quick || table.name != "grassi-4",
            _ => names.iter().any(|name| is_named(table, name)),
        };
        if structures.is_empty() {
            let published: &[_] = if quick { &["3,1", "5,2"] } else { &STRUCTURES };
            structures.extend(published.iter().copied().map_into());
        }
        let has = |variable| {
            !quick
                && network.is_none()
                && std::env::var_os(variable).is_some_and(|home| !home.is_empty())
        };
        Ok(Self {
            quick,
            tables: TABLES.into_iter().filter(is_wanted).collect(),
            structures,
            runs,
            scale: has("SCALE_HOME"),
            mp_spdz: named.is_some() || (has(mp_spdz::HOME) && hosts.is_none()),
            hosts,
            network,
        })
    }

    /// All that the tables and their claims need, with the peers last.
    pub(super) fn cells(&self) -> Vec<Cell> {
        let sheet = Sheet::new(self, &[]);
        for table in &self.tables {
            (table.draw)(&sheet);
        }
        claims::judge(&sheet);
        let cells = sheet.into_asked().into_iter().unique_by(Cell::id);
        cells
            .sorted_by_key(|cell| cell.get("backend").is_some() || cell.program() == "mp-spdz")
            .collect()
    }

    /// `tables.md`, `tables.tex` and `claims.csv`.
    pub(super) fn pages(&self, rows: &[Row]) -> Result<Vec<Page>> {
        let processors = rows
            .iter()
            .flat_map(|row| &row.processors)
            .unique()
            .join(" and ");
        let place = match (&self.hosts, &self.network) {
            (Some(hosts), _) => format!(
                "One party ran on each of {hosts}. A table with a network of its own ran on {processors}."
            ),
            (_, Some(network)) => format!(
                "All parties shared {processors}. The network {network} was emulated, unless a table has its own."
            ),
            _ => format!("All parties shared {processors}."),
        };
        let mut markdown = format!(
            "# The papers' tables\n\nFrom `scripts/reproduce{}`, at commit {}. {} `results.csv` has each cell's command, samples and intervals.\n\n{PREFACE}\n",
            if self.quick { " --quick" } else { "" },
            rows.iter()
                .flat_map(|row| &row.commits)
                .unique()
                .join(" and "),
            markdown_text(&place),
        );
        let mut latex =
            String::from("% Needs \\usepackage{booktabs}. tables.md says what the rows are.\n");
        let sheet = Sheet::new(self, rows);
        for Table {
            paper, title, draw, ..
        } in &self.tables
        {
            let grid = draw(&sheet);
            let title = format!("{paper}, {title}");
            markdown += &format!("\n## {title}\n\n{}", grid.markdown());
            latex += &format!("\n% {}\n{}", latex_text(&title), grid.latex());
        }
        let findings = claims::judge(&sheet);
        markdown += &claims::markdown(&findings);
        Ok(vec![
            ("tables.md".into(), markdown),
            ("tables.tex".into(), latex),
            ("claims.csv".into(), claims::csv(&findings)?),
        ])
    }
}

fn is_threshold(access: &str) -> bool {
    super::names::short("access", access).starts_with('(')
}

/// From words such as `flag=value`.
pub(super) fn settings(line: &str) -> Settings {
    let pairs = line
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    pairs
        .map(|(flag, value)| (flag.into(), value.into()))
        .collect()
}

fn published(text: &str) -> Vec<Published> {
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .from_reader(text.as_bytes());
    reader
        .deserialize()
        .try_collect()
        .expect("the published figures are well-formed")
}

/// These `columns` of a published `row`.
fn bold(row: &Published, columns: &[impl AsRef<str>]) -> Vec<Option<Entry>> {
    columns
        .iter()
        .map(|column| {
            row.get(column.as_ref())
                .filter(|figure| !figure.is_empty())
                .map(Entry::bold)
        })
        .collect()
}

/// Adds a row of ours, unless it has no figure at all.
fn add(grid: &mut Grid, labels: [&str; 2], figures: impl IntoIterator<Item = Option<String>>) {
    let figures = Vec::from_iter(figures.into_iter().map(|figure| figure.map(Entry::from)));
    if figures.iter().any(Option::is_some) {
        grid.push(labels, figures);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::row::tests::row;
    use super::*;

    pub fn everything() -> Scope {
        Scope {
            scale: true,
            mp_spdz: true,
            ..Scope::parse(&mut Axes::default()).unwrap()
        }
    }

    #[test]
    fn every_cell_of_a_table_has_its_place_under_a_published_figure() {
        let scope = everything();
        let cells = scope.cells();
        let row = |(number, cell)| {
            let figure = 7000 + number;
            let fields = json!({
                "cycles_per_byte": figure, "per_second": figure, "offline_rounds": figure, "batch": 1, "offline_ms": figure
            });
            row(cell, &[f64::from(figure)], fields)
        };
        let page = &scope
            .pages(&(0..).zip(&cells).map(row).collect_vec())
            .unwrap()[0]
            .1;
        let page = page.split_whitespace().join(" ");

        let sheet = Sheet::new(&scope, &[]);
        scope
            .tables
            .iter()
            .for_each(|table| _ = (table.draw)(&sheet));
        for cell in sheet.into_asked() {
            let number = cells
                .iter()
                .position(|other| other.id() == cell.id())
                .unwrap();
            assert!(
                page.contains(&format!(" {} |", 7000 + number)),
                "{}",
                cell.command()
            );
        }
        assert!(page.contains("| (3,1) | **published: hash** | **75.8** | **23.0** | **80.9** | **13.0** | **123.27** |"));
        assert!(page.contains(
            "| (5,2) | **published: hash** | **38.8** | **80.8** | **15.4** | **64.1** |"
        ));
        assert!(page.contains("| (5,1) | **published: hash** | **11** | **15** |"));
    }
}
