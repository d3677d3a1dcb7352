//! The papers' tables in their own shape, with our measurements under each published row.

mod prfs;

use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use serde_json::Value;
use tabled::builder::Builder;
use tabled::settings::{Alignment, Style};

use super::{Cell, Row, rounded};

const EDDSA: &str = include_str!("../../../../../Data/papers/bonte-smart-tanguy.csv");
const LAKEY: &str = include_str!("../../../../../Data/papers/lakey.csv");

const STRUCTURES: [&str; 4] = ["3,1", "4,1", "5,1", "5,2"];
/// The paper's `v` counts the blocks of SHAKE256, which a longer context raises.
const HASHES: [(&str, &str); 4] = [
    ("Ed25519", "scheme=ed25519-paper"),
    ("Ed448 v=2", "scheme=ed448-paper"),
    ("Ed448 v=3", "scheme=ed448-paper context-length=100"),
    ("Ed448 v=4", "scheme=ed448-paper context-length=255"),
];

const PREFACE: &str = "\
The published figures of Bonte, Smart and Tanguy are from one machine for each party, on a LAN. Here all the parties share \
one machine's cores, at statistical security 40. *Hash* is the span that the paper times: the hash and its conversion, online. \
*Signature* is the whole online phase. *Like for like* is our engine with the paper's choices: the small circuit, daBits, \
Shamir sharing, and for HSS oblivious transfer. *Best* is our engine with its own defaults. SCALE-MAMBA makes its \
binary triples and its garbling as it goes, so they are part of its online times. A dash was not measured.";

/// How much to measure.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Only (3,1) and (5,2), with few runs, small batches and no slow network.
    pub quick: bool,
    /// SCALE-MAMBA too.
    pub scale: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Scale,
    LikeForLike,
    Best,
}

/// The published row or column, and the flags of our run.
struct Column {
    heading: String,
    /// The `system` and the column in the published figures.
    published: [&'static str; 2],
    flags: Option<String>,
}

impl Source {
    const ALL: [Self; 3] = [Self::Scale, Self::LikeForLike, Self::Best];

    fn name(self) -> &'static str {
        ["SCALE-MAMBA here", "like for like", "best"][self as usize]
    }

    /// The cell that measures `flags` from this source.
    fn cell(self, flags: &str, extent: Extent) -> Cell {
        let garbles = flags.contains("engine=hss");
        let derives = flags.contains("lakey");
        let choices = match self {
            // Its Shamir sharing does not start over secp256k1's order.
            Self::Scale if derives => "backend=scale optimize=size",
            Self::Scale => "backend=scale optimize=size sharing=shamir",
            Self::LikeForLike if garbles => {
                "optimize=size sharing=shamir conversion=dabit route=ot"
            }
            Self::LikeForLike => "optimize=size sharing=shamir conversion=dabit",
            Self::Best => "",
        };
        let slow = self == Self::Scale || (self == Self::LikeForLike && garbles);
        let runs = [[9, 3], [3, 1]][usize::from(extent.quick)][usize::from(slow)];
        cell(&format!("{flags} {choices} sec=40 runs={runs}"))
    }
}

/// The cell of words such as `flag=value`.
fn cell(line: &str) -> Cell {
    let settings = line
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    Cell {
        settings: settings
            .map(|(flag, value)| (flag.into(), value.into()))
            .collect(),
        ..Cell::default()
    }
}

/// Tables 2, 3 and 4 of Bonte, Smart and Tanguy.
fn eddsa_tables() -> [(&'static str, Vec<Column>); 3] {
    let hash = |((name, flags), system): ((&'static str, &str), &'static str)| Column {
        heading: format!("{name} {system}"),
        published: [system, name],
        flags: (system != "MP-SPDZ")
            .then(|| format!("program=eddsa {flags} engine={}", system.to_lowercase())),
    };
    let rescue = |(curve, published): (&str, &'static str)| Column {
        heading: curve.into(),
        published: ["Rescue", published],
        flags: Some(format!(
            "program=rescue-eddsa scheme=rescue-{}ph engine=rss",
            curve.to_lowercase()
        )),
    };
    [
        (
            "Table 2: garbling against secret sharing",
            iproduct!(HASHES, ["HSS", "RSS"]).map(hash).collect(),
        ),
        (
            "Table 3: secret sharing against MP-SPDZ",
            iproduct!(HASHES, ["RSS", "MP-SPDZ"]).map(hash).collect(),
        ),
        (
            "Table 4: Rescue",
            [("Ed25519", HASHES[0].0), ("Ed448", HASHES[1].0)]
                .map(rescue)
                .into(),
        ),
    ]
}

fn lakey_flags(instance: &str) -> String {
    format!("program=lakey instance={instance} engine=rss")
}

fn published(text: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .from_reader(text.as_bytes());
    reader
        .deserialize()
        .try_collect()
        .expect("the published figures are well-formed")
}

/// All that the tables need, the quickest first.
pub fn cells(extent: Extent) -> Vec<Cell> {
    let structures = STRUCTURES
        .into_iter()
        .filter(|access| !extent.quick || ["3,1", "5,2"].contains(access));
    let columns = eddsa_tables()
        .into_iter()
        .flat_map(|(_, columns)| columns)
        .filter_map(|column| column.flags);
    let eddsa = iproduct!(structures, columns.unique().collect_vec())
        .map(|(access, flags)| format!("{flags} access={access}"));
    let all = published(LAKEY)
        .iter()
        .map(|row| lakey_flags(&row["instance"]))
        .chain(eddsa)
        .collect_vec();
    let sources = Source::ALL
        .into_iter()
        .rev()
        .filter(|&source| extent.scale || source != Source::Scale);
    prfs::cells(extent)
        .into_iter()
        .chain(iproduct!(sources, &all).map(|(source, flags)| source.cell(flags, extent)))
        .collect()
}

/// The tables, in Markdown.
pub fn tables(rows: &[Row], extent: Extent) -> String {
    let outcomes = || rows.iter().filter_map(|&(_, outcome)| outcome);
    let reports: HashMap<_, _> = outcomes()
        .filter_map(|outcome| Some((&outcome.id, outcome.result.as_ref().ok()?)))
        .collect();
    let report =
        |source: Source, flags: &str| reports.get(&source.cell(flags, extent).id()).copied();
    let introduction = format!(
        "# The papers' tables\n\n`scripts/reproduce{}` on {}, at commit {}. `results.csv` has each run's command and commit.\n\n{PREFACE}\n",
        if extent.quick { " --quick" } else { "" },
        outcomes()
            .map(|outcome| &outcome.processor)
            .unique()
            .join(" and "),
        outcomes()
            .map(|outcome| &outcome.commit)
            .unique()
            .join(" and "),
    );
    let mut page = Vec::new();

    let figures = published(EDDSA);
    for (title, columns) in eddsa_tables() {
        let headings = columns.iter().map(|column| column.heading.as_str());
        begin(
            &mut page,
            &format!("Bonte, Smart and Tanguy, {title}"),
            ["(n,t)", "milliseconds"].into_iter().chain(headings),
        );
        for access in STRUCTURES {
            let paper = |&Column {
                             published: [system, column],
                             ..
                         }: &Column| {
                figures
                    .iter()
                    .find(|row| row["system"] == system && row["access"] == access)
                    .map(|row| format!("**{}**", row[column]))
            };
            add(
                &mut page,
                [&format!("({access})"), "**published**: hash"],
                columns.iter().map(paper),
            );
            let spans = [
                ("hash", "/spans/nonce/online_ms"),
                ("signature", "/online_ms"),
                ("preprocessing", "/offline_ms"),
            ];
            for (source, (span, field)) in iproduct!(Source::ALL, spans) {
                let ours = |column: &Column| {
                    report(
                        source,
                        &format!("{} access={access}", column.flags.as_ref()?),
                    )?
                    .pointer(field)?
                    .as_f64()
                    .map(rounded)
                };
                add(
                    &mut page,
                    ["", &format!("{}: {span}", source.name())],
                    columns.iter().map(ours),
                );
            }
        }
    }

    let headings = [
        "instance",
        "source",
        "online, ms",
        "preprocessing, ms",
        "online, MB",
        "total, MB",
        "rounds",
        "random bits",
    ];
    begin(
        &mut page,
        "Geihs and Montgomery, Table 2: LaKey among three parties",
        headings,
    );
    for row in published(LAKEY) {
        let paper = [
            "online_ms",
            "offline_ms",
            "online_mb",
            "total_mb",
            "rounds",
            "bits",
        ];
        add(
            &mut page,
            [&row["instance"].to_uppercase(), "**published**"],
            paper
                .iter()
                .map(|&name| Some(format!("**{}**", row.get(name)?))),
        );
        for source in Source::ALL {
            let ours = report(source, &lakey_flags(&row["instance"]))
                .map(lakey_figures)
                .unwrap_or_default();
            add(&mut page, ["", source.name()], ours);
        }
    }
    prfs::tables(&mut page, extent, &|cell| reports.get(&cell.id()).copied());
    let section = |(title, table): (String, Builder)| {
        // The colons align the figures on the right.
        let table = table
            .build()
            .with(Style::markdown())
            .with(Alignment::right())
            .to_string()
            .replace("--|", "-:|");
        format!("\n## {title}\n\n{table}\n")
    };
    introduction + &page.into_iter().map(section).join("")
}

fn lakey_figures(report: &Value) -> [Option<String>; 6] {
    let [online, offline, online_bytes, offline_bytes] =
        ["online_ms", "offline_ms", "online_bytes", "offline_bytes"]
            .map(|field| report[field].as_f64());
    let megabytes = |bytes: f64| rounded(bytes / 1e6);
    let total = online_bytes
        .zip(offline_bytes)
        .map(|(online, offline)| megabytes(online + offline));
    let rounds = report["online_rounds"]
        .as_u64()
        .map(|rounds| rounds.to_string());
    [
        online.map(rounded),
        offline.map(rounded),
        online_bytes.map(megabytes),
        total,
        rounds,
        None,
    ]
}

/// The title and the rows of each table.
type Page = Vec<(String, Builder)>;

fn begin<'a>(page: &mut Page, title: &str, headings: impl IntoIterator<Item = &'a str>) {
    page.push((title.into(), Builder::from_iter([headings])));
}

/// Adds a row, unless it has no figure at all.
fn add(page: &mut Page, labels: [&str; 2], figures: impl IntoIterator<Item = Option<String>>) {
    let figures = Vec::from_iter(figures);
    if let Some((_, table)) = page
        .last_mut()
        .filter(|_| figures.iter().any(Option::is_some))
    {
        let figures = figures
            .iter()
            .map(|figure| figure.as_deref().unwrap_or("-"));
        table.push_record(labels.into_iter().chain(figures));
    }
}

#[cfg(test)]
mod tests {
    use super::super::Outcome;
    use super::*;

    #[test]
    fn every_cell_has_its_place_under_a_published_figure() {
        let extent = Extent {
            quick: false,
            scale: true,
        };
        let cells = cells(extent);
        assert_eq!(
            cells.iter().map(Cell::id).unique().count(),
            3 * (4 * 10 + 8) + 4 * 9 + 6 + 2
        );
        let outcome = |(number, cell): (usize, &Cell)| Outcome {
            id: cell.id(),
            result: Ok(
                serde_json::json!({ "online_ms": 7000 + number, "cycles_per_byte": 7000 + number }),
            ),
            processor: String::new(),
            commit: String::new(),
        };
        let outcomes = cells.iter().enumerate().map(outcome).collect_vec();
        let page = tables(
            &cells.iter().zip(outcomes.iter().map(Some)).collect_vec(),
            extent,
        );
        let page = page.split_whitespace().join(" ");
        assert!(
            (0..cells.len()).all(|number| page.contains(&format!(" {} |", 7000 + number))),
            "{page}"
        );
        assert!(page.contains(
            "| (3,1) | **published**: hash | **75.8** | **23.0** | **80.9** | **13.0** | **123.27** |"
        ));
        assert!(page.contains(
            "| (5,2) | **published**: hash | **38.8** | **80.8** | **15.4** | **64.1** |"
        ));
        assert!(page.contains("| (5,1) | **published**: hash | **11** | **15** |"));
    }

    #[test]
    fn the_contexts_give_the_papers_numbers_of_blocks() {
        // dom4 has ten bytes besides the context; then come the prefix, the digest and a byte of padding.
        for (blocks, (_, flags)) in (2..).zip(&HASHES[1..]) {
            let context: usize = flags
                .split_once("context-length=")
                .map_or(0, |(_, len)| len.parse().unwrap());
            assert_eq!((10 + context + 57 + 114 + 1).div_ceil(136), blocks);
        }
    }
}
