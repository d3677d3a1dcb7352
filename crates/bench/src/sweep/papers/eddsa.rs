//! Tables 2, 3 and 4 of Bonte, Smart and Tanguy, and their daBits.

use itertools::{Itertools, iproduct};

use super::super::grid::{Entry, Grid};
use super::super::names::short;
use super::super::rounded;
use super::super::row::figure;
use super::sheet::Source;
use super::{Sheet, add, published};

const PUBLISHED: &str = include_str!("../../../../../Data/papers/bonte-smart-tanguy.csv");

/// Each published column, with our flags for it and those of MP-SPDZ.
///
/// The paper's `v` counts the blocks of SHAKE256, which a longer context raises. A context that gives four fills the first
/// block, which a garbling then computes in the clear and the others do not. So there a longer message gives the four.
const HASHES: [[&str; 3]; 4] = [
    ["Ed25519", "scheme=ed25519-paper", "hash=sha512 blocks=1"],
    ["Ed448 v=2", "scheme=ed448-paper", "hash=shake256 blocks=2"],
    [
        "Ed448 v=3",
        "scheme=ed448-paper context-length=100",
        "hash=shake256 blocks=3",
    ],
    [
        "Ed448 v=4",
        "scheme=ed448 message-length=369",
        "hash=shake256 blocks=4",
    ],
];

const MP_SPDZ: &str = "MP-SPDZ";

struct Column {
    heading: String,
    /// The `system` and the column in the published figures.
    published: [&'static str; 2],
    flags: String,
}

pub fn engines(sheet: &Sheet) -> Grid {
    table(sheet, &hashes(["HSS", "RSS"]))
}

pub fn against_mp_spdz(sheet: &Sheet) -> Grid {
    table(sheet, &hashes(["RSS", MP_SPDZ]))
}

pub fn rescue(sheet: &Sheet) -> Grid {
    let column = |(curve, published): (&str, &'static str)| Column {
        heading: curve.into(),
        published: ["Rescue", published],
        flags: format!(
            "program=rescue-eddsa scheme=rescue-{}ph engine=rss",
            curve.to_lowercase()
        ),
    };
    table(
        sheet,
        &[("Ed25519", HASHES[0][0]), ("Ed448", HASHES[1][0])].map(column),
    )
}

pub fn dabits(sheet: &Sheet) -> Grid {
    let mut grid = Grid::new(
        2,
        [
            "(n,t)",
            "made in a batch",
            "a second",
            "bytes each",
            "rounds for all",
        ],
    );
    let blocks = [
        ("daBits", "program=dabits"),
        ("edaBits of 512 bits", "program=edabits"),
    ];
    for (access, (name, flags)) in iproduct!(&sheet.scope.structures, blocks) {
        let report = sheet.of(Source::Best, &format!("{flags} batch=*"), Some(access));
        let each = |field| Some(figure(report, field)? / figure(report, "batch")?);
        let figures = [
            each("offline_ms").map(|time| rounded(1000.0 / time)),
            each("offline_bytes").map(rounded),
            figure(report, "offline_rounds").map(|rounds| rounds.to_string()),
        ];
        add(&mut grid, [&short("access", access), name], figures);
    }
    grid
}

fn hashes(systems: [&'static str; 2]) -> Vec<Column> {
    let column = |([name, ours, theirs], system): ([&'static str; 3], &'static str)| Column {
        heading: format!("{name} {system}"),
        published: [system, name],
        flags: match system {
            MP_SPDZ => format!("program=mp-spdz {theirs} optimize=size"),
            _ => format!("program=eddsa {ours} engine={}", system.to_lowercase()),
        },
    };
    iproduct!(HASHES, systems).map(column).collect()
}

fn table(sheet: &Sheet, columns: &[Column]) -> Grid {
    let figures = published(PUBLISHED);
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut grid = Grid::new(2, ["(n,t)", "milliseconds"].into_iter().chain(headings));
    for access in &sheet.scope.structures {
        let name = short("access", access);
        let paper = |&Column {
                         published: [system, column],
                         ..
                     }: &Column| {
            let mut rows = figures.iter().filter(|row| row["system"] == system);
            rows.find(|row| short("access", &row["access"]) == name)
                .map(|row| Entry::bold(&row[column]))
        };
        grid.push(
            [Entry::from(&name), Entry::bold("published: hash")],
            columns.iter().map(paper),
        );

        let theirs = |column: &Column| {
            (column.published[0] == MP_SPDZ).then_some(())?;
            figure(sheet.report(&column.flags, Some(access)), "online_ms").map(rounded)
        };
        add(
            &mut grid,
            ["", "MP-SPDZ here: hash alone"],
            columns.iter().map(theirs).collect_vec(),
        );
        let spans = [
            ("hash", "spans.nonce.online_ms"),
            ("signature", "online_ms"),
            ("preprocessing", "offline_ms"),
        ];
        for (source, (span, field)) in iproduct!(Source::ALL, spans) {
            let ours = |column: &Column| {
                (column.published[0] != MP_SPDZ).then_some(())?;
                let on_lan = source == Source::LikeForLike && sheet.scope.network.is_none();
                let flags = format!(
                    "{} {}",
                    column.flags,
                    if on_lan { "network=lan" } else { "" }
                );
                figure(sheet.of(source, &flags, Some(access)), field).map(rounded)
            };
            add(
                &mut grid,
                ["", &format!("{}: {span}", source.name())],
                columns.iter().map(ours),
            );
        }
    }
    grid
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Access;
    use quorate_dsl::Arguments;
    use quorate_engine::{Conditions, Conversion, Engine, Options, Plan};

    use super::super::settings;
    use super::*;

    #[test]
    fn every_engine_does_the_papers_number_of_permutations() {
        const PERMUTATION: f64 = 38_400.0;
        for ((blocks, [_, flags, _]), engine) in iproduct!((2..=4).zip(&HASHES[1..]), Engine::all())
        {
            let mut arguments = Arguments::new("eddsa");
            settings(flags)
                .iter()
                .for_each(|(flag, value)| arguments.set(flag, value));
            let graph = arguments
                .workload(&quorate_programs::Registry::standard())
                .unwrap()
                .graph;
            let options = Options {
                engine: Some(engine),
                conversion: Some(Conversion::DaBits),
                ..Options::default()
            };
            let plan = Plan::new(
                &graph,
                &Access::threshold(3, 1).unwrap(),
                options,
                1,
                &Conditions::default(),
            );
            let permutations = plan.unwrap().summary().and_gates as f64 / PERMUTATION;
            assert!(
                (permutations - f64::from(blocks)).abs() < 0.05,
                "{permutations} on {engine} for {flags}"
            );
        }
    }
}
