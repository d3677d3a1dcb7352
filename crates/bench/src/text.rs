//! The parts of a report or a prediction, as text for people.

use std::fmt;

use itertools::Itertools;
use quorate_engine::Counts;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style};

use crate::report::{Link, Phases, Spans, Spent};
use crate::statistics::{Estimate, Samples};

const PHASES: [&str; 2] = ["preprocessing", "online"];
/// The most parties whose links are shown. The JSON has them all.
const MOST_LINKED: usize = 9;

fn aligned(rows: Builder) -> tabled::Table {
    let mut table = rows.build();
    table.with(Style::empty()).with(Padding::zero());
    table.modify(
        Columns::new(1..),
        (Alignment::right(), Padding::new(4, 0, 0, 0)),
    );
    table
}

/// A line for each part of a run, under the headings.
pub fn table(parts: impl IntoIterator<Item = (impl Into<String>, Spent)>) -> tabled::Table {
    let mut table = Builder::from_iter([["", "ms", "rounds", "bytes"]]);
    for (name, (ms, rounds, bytes)) in parts {
        let [rounds, bytes] = [rounds, bytes].map(|count| count.map(|count| count.to_string()));
        let cells = [
            Some(name.into()),
            ms.map(|ms| format!("{ms:.2}")),
            rounds,
            bytes,
        ];
        table.push_record(cells.map(|cell| cell.unwrap_or("-".into())));
    }
    aligned(table)
}

/// Each phase, and under it those of its parts that take a round or a hundredth of its time.
pub fn parts(total: &Phases, spans: &Spans) -> Vec<(String, Spent)> {
    let mut parts = Vec::new();
    for (phase, (name, whole)) in PHASES.into_iter().zip(total.figures()).enumerate() {
        parts.push((name.into(), whole));
        for (name, span) in spans
            .iter()
            .sorted_by_key(|(_, span)| !span.within.is_empty())
        {
            let spent @ (ms, rounds, _) = span.phases.figures()[phase];
            if rounds > Some(0) || ms.map(|ms| 100.0 * ms) > whole.0 {
                let of_which = if span.within.is_empty() {
                    ""
                } else {
                    "of these, "
                };
                parts.push((format!("  {of_which}{name}"), spent));
            }
        }
    }
    parts
}

/// The mean of each time with its deviation and interval, if there were several runs.
pub fn statistics(f: &mut fmt::Formatter<'_>, samples: &Samples) -> fmt::Result {
    let mut table = Builder::from_iter([["ms", "mean", "deviation", "95% interval"]]);
    for (name, samples) in PHASES.into_iter().chain(["total"]).zip(samples.lists()) {
        if let Some(Estimate {
            mean,
            deviation: Some(deviation),
            interval: Some([low, high]),
        }) = Estimate::of(&samples)
        {
            table.push_record([
                name.into(),
                format!("{mean:.2}"),
                format!("{deviation:.2}"),
                format!("{low:.2} to {high:.2}"),
            ]);
        }
    }
    if table.count_records() == 1 {
        return Ok(());
    }
    writeln!(f, "\n{}", aligned(table))
}

/// The bytes from each party to each other.
pub fn links(f: &mut fmt::Formatter<'_>, links: &[Link]) -> fmt::Result {
    let Some(parties @ ..=MOST_LINKED) = links.last().map(|link| link.from) else {
        return Ok(());
    };
    let headings = (1..=parties).map(|to| format!("to {to}"));
    let mut table = Builder::from_iter([["bytes".into()].into_iter().chain(headings)]);
    for (place, sent) in links.chunks(parties - 1).enumerate() {
        let mut row = sent.iter().map(|link| link.bytes.to_string()).collect_vec();
        row.insert(place, "-".into());
        row.insert(0, format!("from {}", place + 1));
        table.push_record(row);
    }
    writeln!(f, "\n{}", aligned(table))
}

/// The operations of a request, without the kinds of which it has none.
pub fn counts(
    f: &mut fmt::Formatter<'_>,
    and_gates: usize,
    and_depth: usize,
    counts: Counts,
) -> fmt::Result {
    writeln!(f)?;
    if and_gates > 0 {
        writeln!(f, "{and_gates} ANDs a request, at depth {and_depth} online")?;
    }
    let kinds = [
        ("products of scalars", counts.products),
        ("openings", counts.openings),
        ("triples", counts.triples),
        ("squares", counts.squares),
        ("random bits", counts.random_bits),
        ("daBits", counts.dabits),
    ];
    let used = kinds.iter().filter(|(_, count)| *count > 0);
    match used
        .map(|(name, count)| format!("{name} {count}"))
        .join(", ")
    {
        list if list.is_empty() => Ok(()),
        list => writeln!(f, "in a request: {list}"),
    }
}
