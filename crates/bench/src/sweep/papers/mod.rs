//! The papers' tables in their own shape, with our measurements under each published row.
//!
//! A table asks a [`Sheet`] for the report of each measurement that it shows. So the cells of a sweep are found by
//! drawing the tables with no reports at all.

mod eddsa;
mod lakey;
mod prfs;

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;
use quorate_runtime::{Result, refuse};
use serde_json::Value;

use super::axes::Axes;
use super::grid::{Entry, Grid, latex_text, markdown_text};
use super::row::Row;
use super::{Cell, Page};
use crate::mp_spdz;

type Settings = Vec<(String, String)>;
type Published = HashMap<String, String>;

/// A table, by its name in `--table`, its title, and how it is drawn.
type Table = (&'static str, &'static str, fn(&Sheet) -> Grid);

const TABLES: [Table; 8] = [
    (
        "2",
        "Bonte, Smart and Tanguy, Table 2: garbling against secret sharing",
        eddsa::engines,
    ),
    (
        "3",
        "Bonte, Smart and Tanguy, Table 3: secret sharing against MP-SPDZ",
        eddsa::against_mp_spdz,
    ),
    (
        "4",
        "Bonte, Smart and Tanguy, Table 4: Rescue",
        eddsa::rescue,
    ),
    (
        "lakey-2",
        "Geihs and Montgomery, Table 2: LaKey among three parties",
        lakey::instances,
    ),
    (
        "lakey-3",
        "Geihs and Montgomery, Table 3: PRFs among three parties",
        lakey::against_others,
    ),
    (
        "grassi-3",
        "Grassi, Rechberger, Rotaru, Scholl and Smart, Table 3: a LAN of 1 Gbit/s",
        prfs::lan,
    ),
    (
        "grassi-4",
        "Grassi, Rechberger, Rotaru, Scholl and Smart, Table 4: a round trip of 100 ms, at 50 Mbit/s",
        prfs::wan,
    ),
    (
        "ggm",
        "Chuengsatiansup and Stehlé, Table 3: counter mode",
        prfs::ggm,
    ),
];

const PREFACE: &str = "\
The published figures of Bonte, Smart and Tanguy are from one machine for each party, on a LAN. Ours are medians, at statistical \
security 40. *Hash* is the span that the paper times: the hash and its conversion, online. \
*Signature* is the whole online phase. *Like for like* is our engine with the paper's choices: the small circuit, daBits, \
Shamir sharing, and for HSS oblivious transfer. *Best* is our engine with its own defaults. In a column with v, every row computes \
v permutations on a secret state. SCALE-MAMBA makes its binary triples and its garbling as it goes, so they are part of its online times. \
MP-SPDZ does so too, and computes the hash without the conversion, on the small circuit. A dash was not measured.";

/// What to measure.
pub struct Scope {
    /// Few runs, small batches, no slow network and no peer.
    quick: bool,
    tables: Vec<Table>,
    /// The structures of the tables that have several.
    structures: Vec<String>,
    runs: Option<String>,
    /// Where the parties run, unless a table has a network of its own.
    hosts: Option<String>,
    network: Option<String>,
    /// Whether SCALE-MAMBA and MP-SPDZ are measured too.
    scale: bool,
    mp_spdz: bool,
}

/// Gives a table the reports that it asks for.
struct Sheet<'a> {
    scope: &'a Scope,
    reports: HashMap<String, &'a Value>,
    asked: RefCell<Vec<Cell>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Scale,
    LikeForLike,
    Best,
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

        let is_named = |table: &Table, name: &String| name.eq_ignore_ascii_case(table.0);
        if let Some(name) = names
            .iter()
            .find(|name| !TABLES.iter().any(|table| is_named(table, name)))
        {
            refuse!(
                "--table {name}: the tables are {}",
                TABLES.iter().map(|table| table.0).join(", ")
            );
        }
        let is_wanted = |table: &Table| match names[..] {
            [] => !quick || table.0 != "grassi-4",
            _ => names.iter().any(|name| is_named(table, name)),
        };
        if structures.is_empty() {
            let published: &[_] = if quick {
                &["3,1", "5,2"]
            } else {
                &["3,1", "4,1", "5,1", "5,2"]
            };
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

    /// All that the tables need, with the peers last.
    pub(super) fn cells(&self) -> Vec<Cell> {
        let sheet = Sheet::new(self, &[]);
        self.tables.iter().for_each(|(.., draw)| _ = draw(&sheet));
        let cells = sheet.asked.take().into_iter().unique_by(Cell::id);
        cells
            .sorted_by_key(|cell| cell.get("backend").is_some() || cell.program() == "mp-spdz")
            .collect()
    }

    /// `tables.md` and `tables.tex`.
    pub(super) fn tables(&self, rows: &[Row]) -> [Page; 2] {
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
        for (_, title, draw) in &self.tables {
            let grid = draw(&sheet);
            markdown += &format!("\n## {title}\n\n{}", grid.markdown());
            latex += &format!("\n% {}\n{}", latex_text(title), grid.latex());
        }
        [("tables.md".into(), markdown), ("tables.tex".into(), latex)]
    }
}

impl Source {
    const ALL: [Self; 3] = [Self::Scale, Self::LikeForLike, Self::Best];

    fn name(self) -> &'static str {
        ["SCALE-MAMBA here", "like for like", "best"][self as usize]
    }
}

impl<'a> Sheet<'a> {
    fn new(scope: &'a Scope, rows: &'a [Row]) -> Self {
        let reports = rows
            .iter()
            .map(|row| (row.cell.id(), row.report()))
            .collect();
        Self {
            scope,
            reports,
            asked: RefCell::default(),
        }
    }

    /// The report of the cell with these `settings` and by default so many `runs`, or null.
    fn report(&self, mut settings: Settings, runs: usize) -> &'a Value {
        settings.push((
            "runs".into(),
            self.scope.runs.clone().unwrap_or(runs.to_string()),
        ));
        let cell = Cell::new(
            settings,
            &std::env::current_dir().unwrap_or_default(),
            &mut HashMap::new(),
        );
        let report = self.reports.get(&cell.id()).copied();
        self.asked.borrow_mut().push(cell);
        report.unwrap_or(&Value::Null)
    }

    /// The same on the hosts or the network of the user.
    fn among_parties(&self, mut settings: Settings, runs: usize) -> &'a Value {
        for (flag, value) in [
            ("hosts", &self.scope.hosts),
            ("network", &self.scope.network),
        ] {
            settings.extend(value.clone().map(|value| (flag.into(), value)));
        }
        self.report(settings, runs)
    }

    /// The report of `flags` from `source`, on the structure `access` or else at (3,1).
    fn of(&self, source: Source, flags: &str, access: Option<&str>) -> &'a Value {
        let garbles = flags.contains("engine=hss");
        let choices = match source {
            Source::Scale if !self.scope.scale => return &Value::Null,
            Source::Scale => "backend=scale optimize=size",
            Source::LikeForLike if garbles => "optimize=size conversion=dabit route=ot",
            Source::LikeForLike => "optimize=size conversion=dabit",
            Source::Best => "",
        };
        // A default build of SCALE-MAMBA cannot do Shamir sharing over secp256k1's order.
        let is_shamir = access.is_none_or(is_threshold)
            && (source == Source::LikeForLike
                || (source == Source::Scale && !flags.contains("lakey")));
        let sharing = if is_shamir { "sharing=shamir" } else { "" };
        let mut settings = settings(&format!("{flags} {choices} {sharing} sec=40"));
        settings.extend(access.map(|access| ("access".into(), access.into())));
        let slow = source == Source::Scale || (source == Source::LikeForLike && garbles);
        self.among_parties(
            settings,
            [[9, 3], [3, 1]][usize::from(self.scope.quick)][usize::from(slow)],
        )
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
        .map(|column| row.get(column.as_ref()).map(Entry::bold))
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

    #[test]
    fn every_cell_has_its_place_under_a_published_figure() {
        let scope = Scope {
            scale: true,
            mp_spdz: true,
            ..Scope::parse(&mut Axes::default()).unwrap()
        };
        let cells = scope.cells();
        assert_eq!(cells.len(), 3 * (4 * 10 + 8) + 4 * 4 + 4 * 9 + 6 + 2);
        let row = |(number, cell)| {
            row(
                cell,
                &[f64::from(7000 + number)],
                json!({ "cycles_per_byte": 7000 + number }),
            )
        };
        let [(_, page), _] = scope.tables(&(0..).zip(&cells).map(row).collect_vec());
        let page = page.split_whitespace().join(" ");
        assert!(
            (0..cells.len()).all(|number| page.contains(&format!(" {} |", 7000 + number))),
            "{page}"
        );
        assert!(page.contains("| (3,1) | **published: hash** | **75.8** | **23.0** | **80.9** | **13.0** | **123.27** |"));
        assert!(page.contains(
            "| (5,2) | **published: hash** | **38.8** | **80.8** | **15.4** | **64.1** |"
        ));
        assert!(page.contains("| (5,1) | **published: hash** | **11** | **15** |"));
    }
}
