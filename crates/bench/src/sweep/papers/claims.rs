//! The papers' claims, and the verdict that the figures give on each. `Data/papers/claims.toml` explains their form.

use itertools::{Itertools, iproduct};
use quorate_runtime::{Error, Result};
use serde::Deserialize;

use super::super::grid::markdown_text;
use super::super::names::short;
use super::super::{decimals, rounded};
use super::{STRUCTURES, Sheet, settings};

const CLAIMS: &str = include_str!("../../../../../Data/papers/claims.toml");

/// The fields that are counted, and so the same in every run. Any other is a time or a rate.
const COUNTED: [&str; 4] = ["counts.", "and_gates", "_rounds", "_bytes"];

#[derive(Deserialize)]
struct File {
    claim: Vec<Claim>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Claim {
    table: String,
    source: String,
    says: String,
    cells: String,
    each: Vec<String>,
    compare: Vec<String>,
    note: String,
}

/// The verdict on a claim is the last of those on its comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Holds,
    CannotTell,
    DoesNotHold,
}

impl Verdict {
    fn words(self) -> &'static str {
        ["holds", "cannot tell", "does not hold"][self as usize]
    }
}

/// A claim, with each of its comparisons in figures.
pub struct Finding {
    paper: &'static str,
    claim: Claim,
    comparisons: Vec<(Verdict, String)>,
}

/// One side of a comparison.
#[derive(Clone, Copy)]
struct Figure {
    mean: f64,
    /// Where the true value lies. A single timed run does not tell.
    range: Option<[f64; 2]>,
}

/// The claims of the sheet's tables.
pub fn judge(sheet: &Sheet) -> Vec<Finding> {
    let File { claim: claims } = toml::from_str(CLAIMS).expect("the claims are well-formed");
    let finding = |claim: Claim| {
        let table = sheet
            .scope
            .tables
            .iter()
            .find(|table| table.name == claim.table)?;
        Some(Finding {
            paper: table.paper,
            comparisons: claim.comparisons(sheet),
            claim,
        })
    };
    claims.into_iter().filter_map(finding).collect()
}

impl Claim {
    fn comparisons(&self, sheet: &Sheet) -> Vec<(Verdict, String)> {
        let cells = self.cells.replace("access=*", "");
        let structures = match cells == self.cells {
            true => vec![None],
            // The claim is about the paper's structures, so it cannot hold while one of them is left out.
            false => (sheet.scope.structures.iter().map(String::as_str))
                .chain(STRUCTURES)
                .unique_by(|access| short("access", access))
                .map(Some)
                .collect(),
        };
        let cases = self.each.iter().map(String::as_str).pad_using(1, |_| "");
        let compare = |(access, case, comparison): (Option<&str>, &str, &String)| {
            let words = comparison.split_whitespace().collect_vec();
            let at = words
                .iter()
                .position(|word| ["<", "<=", "="].contains(word))
                .expect("a comparison has a relation");
            let [left, right] = [&words[..at], &words[at + 1..]]
                .map(|side| figure(sheet, &format!("{cells} {case}"), side, access));
            let structure = access
                .map(|access| short("access", access))
                .unwrap_or_default();
            let label = [&structure[..], case, comparison]
                .into_iter()
                .filter(|part| !part.is_empty())
                .join(", ");
            match left.zip(right) {
                Some((left, right)) => (
                    verdict(left, words[at], right),
                    format!("{label}: {} against {}", left.text(), right.text()),
                ),
                None => (Verdict::CannotTell, format!("{label}: not measured")),
            }
        };
        iproduct!(structures, cases, &self.compare)
            .map(compare)
            .collect()
    }
}

/// The sum of the numbers on a `side`; or, if it names a cell among the `cells`, that cell's figure times those numbers.
fn figure(sheet: &Sheet, cells: &str, side: &[&str], access: Option<&str>) -> Option<Figure> {
    let numbers = side.iter().filter_map(|word| word.parse::<f64>().ok());
    if !side.iter().any(|word| word.contains('=')) {
        let sum = numbers.sum();
        return Some(Figure {
            mean: sum,
            range: Some([sum; 2]),
        });
    }
    let (fields, flags): (Vec<_>, Vec<_>) = settings(&format!("{cells} {}", side.join(" ")))
        .into_iter()
        .partition(|(flag, _)| flag == "field");
    let (_, field) = fields.last().expect("a comparison has a field");
    let row = sheet.row(
        &flags
            .iter()
            .map(|(flag, value)| format!("{flag}={value}"))
            .join(" "),
        access,
    )?;
    let (field, divisor) = match field.split_once('/') {
        Some((field, divisor)) => (field, row.report()[divisor].as_f64()?),
        None => (&field[..], 1.0),
    };
    let estimate = row.estimate(field)?;
    // Several runs that give one figure have no interval.
    let is_certain =
        COUNTED.iter().any(|counted| field.contains(counted)) || row.samples(field).len() > 1;
    let factor = numbers.product::<f64>() / divisor;
    Some(Figure {
        mean: factor * estimate.mean,
        range: estimate
            .interval
            .or(is_certain.then_some([estimate.mean; 2]))
            .map(|ends| ends.map(|end| factor * end)),
    })
}

/// A relation holds if it holds of any values in the two ranges, and does not hold if it holds of none.
fn verdict(left: Figure, relation: &str, right: Figure) -> Verdict {
    let Some(([left_low, left_high], [right_low, right_high])) = left.range.zip(right.range) else {
        return Verdict::CannotTell;
    };
    let (always, never) = match relation {
        "<" => (left_high < right_low, left_low >= right_high),
        "<=" => (left_high <= right_low, left_low > right_high),
        _ => (
            left_high <= right_low && right_high <= left_low,
            left_high < right_low || right_high < left_low,
        ),
    };
    match (always, never) {
        (true, _) => Verdict::Holds,
        (_, true) => Verdict::DoesNotHold,
        _ => Verdict::CannotTell,
    }
}

impl Figure {
    fn text(self) -> String {
        match self.range {
            None => format!("{} in one run", rounded(self.mean)),
            Some([low, high]) if low < high => format!(
                "{} ± {:.*}",
                rounded(self.mean),
                decimals(self.mean),
                (high - low) / 2.0
            ),
            Some(_) if self.mean.fract() == 0.0 => self.mean.to_string(),
            Some(_) => rounded(self.mean),
        }
    }
}

impl Finding {
    /// A claim without comparisons is not tested.
    fn verdict(&self) -> Verdict {
        self.comparisons
            .iter()
            .map(|&(verdict, _)| verdict)
            .max()
            .unwrap_or(Verdict::CannotTell)
    }
}

/// Each claim with its verdict, and the first comparison that gives that verdict.
pub fn markdown(findings: &[Finding]) -> String {
    let mut text = String::from(
        "\n## Claims\n\nA claim *holds* if each of its comparisons does, by exact counts or by 95% intervals that part. It *does not hold* if one is contradicted in that way. \
         Under each stands the first comparison with its verdict, and `claims.csv` has them all. Times are in milliseconds.\n",
    );
    for (paper, findings) in &findings.iter().chunk_by(|finding| finding.paper) {
        text += &format!("\n### {paper}\n\n");
        for finding in findings {
            let Claim {
                says, source, note, ..
            } = &finding.claim;
            let verdict = finding.verdict();
            text += &format!(
                "- **{}**: {} ({source})\n",
                verdict.words(),
                markdown_text(says)
            );
            let alike = finding
                .comparisons
                .iter()
                .filter(|(own, _)| *own == verdict)
                .collect_vec();
            if let Some((_, first)) = alike.first() {
                let share = format!(
                    " This verdict is that of {} of {} comparisons.",
                    alike.len(),
                    finding.comparisons.len()
                );
                let share = if alike.len() < finding.comparisons.len() {
                    &share[..]
                } else {
                    ""
                };
                text += &format!("  - {}.{share}\n", markdown_text(first));
            }
            if !note.is_empty() {
                text += &format!("  - {}\n", markdown_text(note));
            }
        }
    }
    text
}

pub fn csv(findings: &[Finding]) -> Result<String> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record([
        "paper",
        "claim",
        "verdict",
        "source",
        "cells",
        "comparisons",
        "note",
    ])
    .map_err(Error::input)?;
    for finding @ Finding {
        paper,
        claim,
        comparisons,
    } in findings
    {
        let figures = comparisons
            .iter()
            .map(|(verdict, text)| format!("{}: {text}", verdict.words()))
            .join("; ");
        let record = [
            paper,
            &claim.says[..],
            finding.verdict().words(),
            &claim.source,
            &claim.cells,
            &figures,
            &claim.note,
        ];
        csv.write_record(record).map_err(Error::input)?;
    }
    String::from_utf8(csv.into_inner().map_err(Error::input)?).map_err(Error::input)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::super::row::tests::row;
    use super::super::tests::everything;
    use super::Verdict::{CannotTell, DoesNotHold, Holds};
    use super::*;

    /// The verdict on a `comparison` of the cells `side=0` and `side=1`, which have these online `times` and a batch of 4.
    fn verdict_on(comparison: &str, times: [&[f64]; 2]) -> Verdict {
        let scope = everything();
        let claim = Claim {
            cells: "program=ggm field=online_ms".into(),
            compare: vec![comparison.into()],
            ..Claim::default()
        };
        let asking = Sheet::new(&scope, &[]);
        claim.comparisons(&asking);
        let cells = asking.into_asked();
        let rows = cells.iter().map(|cell| {
            row(
                cell,
                times[usize::from(cell.get("side") == Some("1"))],
                json!({ "batch": 4 }),
            )
        });
        claim.comparisons(&Sheet::new(&scope, &rows.collect_vec()))[0].0
    }

    #[test]
    fn a_verdict_needs_exact_counts_or_intervals_that_part() {
        let [fast, near, slow]: [&[f64]; 3] = [
            &[10.0, 11.0, 12.0],
            &[14.0, 15.0, 16.0],
            &[20.0, 21.0, 22.0],
        ];
        for (comparison, times, verdict) in [
            ("side=0 < side=1", [fast, slow], Holds),
            ("side=0 < side=1", [slow, fast], DoesNotHold),
            ("side=0 < side=1", [fast, near], CannotTell),
            ("side=0 < side=1", [near, fast], CannotTell),
            ("side=0 < side=1", [&[1.0], slow], CannotTell),
            ("side=0 < side=1", [&[], slow], CannotTell),
            ("side=0 < side=1", [&[5.0, 5.0], slow], Holds),
            ("3 * side=0 <= side=1", [fast, slow], DoesNotHold),
            ("side=0 field=online_ms/batch < 4", [fast, slow], Holds),
            ("side=0 field=total_bytes = 500 + 20", [&[1.0], slow], Holds),
            (
                "side=0 field=total_bytes < 520",
                [&[1.0], slow],
                DoesNotHold,
            ),
            (
                "side=0 field=total_bytes = 521",
                [&[1.0], slow],
                DoesNotHold,
            ),
        ] {
            assert_eq!(
                verdict_on(comparison, times),
                verdict,
                "{comparison} on {times:?}"
            );
        }
    }

    #[test]
    fn a_claim_on_every_structure_covers_those_that_were_not_asked_for() {
        let mut scope = everything();
        scope.structures.truncate(1);
        let claim = Claim {
            cells: "program=eddsa field=online_ms access=*".into(),
            compare: vec!["engine=rss < engine=hss".into()],
            ..Claim::default()
        };
        let sheet = Sheet::new(&scope, &[]);
        assert_eq!(claim.comparisons(&sheet).len(), STRUCTURES.len());
        assert_eq!(sheet.into_asked().len(), 2);
    }

    #[test]
    fn every_claim_belongs_to_a_table_and_is_tested_or_says_why_not() {
        let scope = everything();
        let findings = judge(&Sheet::new(&scope, &[]));
        assert_eq!(findings.len(), CLAIMS.matches("\n[[claim]]").count());
        for finding in findings {
            assert!(
                finding.verdict() == CannotTell
                    && !finding.claim.says.is_empty()
                    && !finding.claim.source.is_empty()
            );
            assert_eq!(
                finding.comparisons.is_empty(),
                finding.claim.note.starts_with("Not tested"),
                "{}",
                finding.claim.says
            );
        }
    }
}
