//! Chooses the plots of a sweep: one along each flag that varies, with the other flags as its series.

use itertools::Itertools;
use quorate_dsl::Parameter;
use quorate_engine::Engine;

use super::chart::{Axis, Chart, Point, Series};
use super::names::Names;
use super::row::Row;
use super::summary::CHOICES;
use super::{Page, rounded};
use crate::statistics::Estimate;

/// The flags that have a unit: each with its field in a report, its axis, and whether that is logarithmic.
const UNITS: [(&str, &str, &str, bool); 4] = [
    ("rtt", "rtt_ms", "round trip (ms)", true),
    ("batch", "batch", "batch (requests)", true),
    (
        "bandwidth",
        "bandwidth_mbit",
        "bandwidth of a party (Mbit/s)",
        true,
    ),
    ("sec", "sec", "statistical security (bits)", false),
];

/// What the height of a plot shows.
#[derive(Clone, Copy, PartialEq)]
enum Figure<'a> {
    Time,
    Throughput,
    Traffic,
    Field(&'a str),
}

struct Plotter<'a> {
    rows: &'a [Row<'a>],
    names: &'a Names<'a>,
    /// The programs' parameters among the flags that vary.
    parameters: Vec<&'a str>,
}

/// A row, with its place on the x axis if that is known, and the name of its series.
struct Placed<'a> {
    row: &'a Row<'a>,
    x: Option<f64>,
    series: String,
}

/// The plots of the time, and those of each of `fields`.
pub fn plots<'a>(
    rows: &'a [Row<'a>],
    names: &'a Names<'a>,
    parameters: &[Parameter],
    fields: &[String],
) -> Vec<Page> {
    let is_parameter = |flag: &&str| parameters.iter().any(|parameter| parameter.name == *flag);
    let plotter = Plotter {
        rows,
        names,
        parameters: names.varying.iter().copied().filter(is_parameter).collect(),
    };
    let varies_in_a_program = |flag: &&str| {
        let values = rows
            .iter()
            .filter_map(|row| Some((row.cell.program(), row.cell.get(flag)?)));
        !values.unique().map(|(program, _)| program).all_unique()
    };
    let mut axes = names.varying.clone();
    axes.retain(|flag| *flag != "engine" && (!is_parameter(flag) || varies_in_a_program(flag)));
    if rows
        .iter()
        .any(|row| axes.iter().all(|flag| row.cell.get(flag).is_none()))
    {
        axes.push("engine");
    }

    let mut pages = Vec::new();
    for figure in fields
        .iter()
        .map(|field| Figure::Field(field))
        .chain([Figure::Time])
    {
        for &flag in &axes {
            let figure = if (figure, flag) == (Figure::Time, "batch") {
                Figure::Throughput
            } else {
                figure
            };
            pages.extend(plotter.along(flag, figure));
        }
        pages.extend(plotter.by_parties(figure));
    }
    pages.extend(plotter.by_parties(Figure::Traffic));
    pages
}

impl Figure<'_> {
    /// Its name, and the label of its axis.
    fn names(&self) -> (&str, &str) {
        match *self {
            Self::Time => ("time", "time with preprocessing (ms)"),
            Self::Throughput => ("throughput", "requests a second, with preprocessing"),
            Self::Traffic => ("traffic", "traffic of all parties (MB)"),
            Self::Field(field) => (field, field),
        }
    }

    fn of(self, row: &Row) -> Option<Estimate> {
        match self {
            Self::Time => row.estimate("total_ms"),
            Self::Traffic => Some(Estimate::exactly(row.estimate("total_bytes")?.mean / 1e6)),
            Self::Field(field) => row.estimate(field),
            Self::Throughput => {
                let batch = row.report()["batch"].as_f64()?;
                let rate = |ms: f64| 1000.0 * batch / ms.max(0.0);
                let time = row.estimate("total_ms")?;
                let interval = time.interval.map(|[low, high]| [rate(high), rate(low)]);
                Some(Estimate {
                    interval,
                    ..Estimate::exactly(rate(time.mean))
                })
            }
        }
    }
}

impl<'a> Plotter<'a> {
    /// Lines if the values of `flag` are numbers, and otherwise bars. A program is labelled with its own parameters.
    fn along(&self, flag: &'a str, figure: Figure) -> Option<Page> {
        let own = if flag == "program" {
            &self.parameters[..]
        } else {
            &[]
        };
        let others = || {
            self.names
                .varying
                .iter()
                .copied()
                .filter(|other| *other != flag && !own.contains(other))
        };
        let rows = self
            .rows
            .iter()
            .filter(|row| flag == "engine" || row.cell.get(flag).is_some());
        let place = |row: &'a Row, x| Placed {
            row,
            x,
            series: self.names.describe(row.cell, others()),
        };

        let field = flag.replace('-', "_");
        let unit = UNITS.into_iter().find(|unit| unit.0 == flag);
        let (_, field, label, is_logarithmic) = unit.unwrap_or((flag, &field, flag, false));
        if rows.clone().any(|row| row.report()[field].is_number()) {
            // A failed cell has no report, but another with the same value may have one.
            let x = |row: &Row| {
                let mut alike = rows
                    .clone()
                    .filter(|other| other.cell.get(flag) == row.cell.get(flag));
                alike
                    .find_map(|other| other.report()[field].as_f64())
                    .or(row.cell.get(flag)?.parse().ok())
            };
            let placed = rows.clone().map(|row| place(row, x(row))).collect_vec();
            let axis = if is_logarithmic {
                Axis::Logarithmic
            } else {
                Axis::Linear
            };
            let mut chart = self.chart(&placed, flag, figure, (axis, label))?;
            if (flag, figure) == ("rtt", Figure::Time) {
                chart.marks = crossovers(&chart.series);
            }
            return Some(page(figure, flag, &chart));
        }

        let group = |row: &'a Row| {
            let value = self
                .names
                .value(row.cell, flag)
                .or(row.report()[flag].as_str())
                .unwrap_or("default");
            let parameters = self.names.describe(row.cell, own.iter().copied());
            [value, &parameters]
                .iter()
                .filter(|part| !part.is_empty())
                .join(", ")
        };
        let groups = rows.clone().map(group).unique().collect_vec();
        let x = |row| {
            groups
                .iter()
                .position(|name| *name == group(row))
                .map(|place| place as f64)
        };
        let placed = rows.map(|row| place(row, x(row))).collect_vec();
        let label = if flag == "access" {
            "access structure"
        } else {
            flag
        };
        let mut chart = self.chart(&placed, flag, figure, (Axis::Groups(groups), label))?;
        if figure == Figure::Time {
            chart.y = "time (ms): online, and preprocessing paler".into();
        }
        Some(page(figure, flag, &chart))
    }

    /// Against the number of parties, where the thresholds have three or more such numbers.
    fn by_parties(&self, figure: Figure) -> Option<Page> {
        let place = |row: &'a Row| {
            let name = self.names.value(row.cell, "access")?;
            let (parties, corrupt) = name.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
            let others = self.names.describe(
                row.cell,
                self.names
                    .varying
                    .iter()
                    .copied()
                    .filter(|&flag| flag != "access"),
            );
            let series = [others, format!("t = {corrupt}")]
                .iter()
                .filter(|part| !part.is_empty())
                .join(", ");
            Some(Placed {
                row,
                x: parties.parse().ok(),
                series,
            })
        };
        let placed = self.rows.iter().filter_map(place).collect_vec();
        if placed
            .iter()
            .filter_map(|placed| placed.x.map(f64::to_bits))
            .unique()
            .count()
            < 3
        {
            return None;
        }
        Some(page(
            figure,
            "parties",
            &self.chart(&placed, "access", figure, (Axis::Linear, "parties (n)"))?,
        ))
    }

    /// The chart of some rows that are `placed` along `flag`, if any has the `figure`.
    fn chart(
        &self,
        placed: &[Placed<'a>],
        flag: &str,
        figure: Figure,
        (axis, label): (Axis, &str),
    ) -> Option<Chart> {
        placed.iter().find_map(|placed| figure.of(placed.row))?;
        let mut all: Vec<Series> = Vec::new();
        let mut changes = Vec::new();
        let mut failures = Vec::new();
        for Placed { row, x, series } in placed {
            let height = figure.of(row);
            if row.result.is_err() {
                failures.push(
                    self.names
                        .describe(row.cell, self.names.varying.iter().copied()),
                );
            } else if height.is_none() {
                continue;
            }
            let note = self.change(row, flag, placed).map(|change| {
                changes.extend((!changes.contains(&change)).then(|| change.clone()));
                letter(
                    changes
                        .iter()
                        .position(|known| *known == change)
                        .unwrap_or(0),
                )
            });
            let solid = row
                .estimate("online_ms")
                .filter(|_| figure == Figure::Time)
                .map(|online| online.mean);
            let point = x.map(|x| Point {
                x,
                height,
                solid,
                note,
            });
            match all.iter_mut().find(|known| known.name == *series) {
                Some(known) => known.points.extend(point),
                None => all.push(Series {
                    name: series.clone(),
                    points: Vec::from_iter(point),
                }),
            }
        }

        let mut points = all.iter().flat_map(|series| &series.points);
        let has_intervals =
            points.any(|point| point.height.is_some_and(|height| height.interval.is_some()));
        let mut notes =
            Vec::from_iter(has_intervals.then(|| "Means, with their 95% intervals.".into()));
        notes.extend(self.names.caveat.map(String::from));
        notes.extend(
            changes
                .iter()
                .enumerate()
                .map(|(place, change)| format!("{}: {change}", letter(place))),
        );
        notes.extend((!failures.is_empty()).then(|| format!("× failed: {}", failures.join("; "))));
        let (name, y) = figure.names();
        let name = if let Figure::Field(_) = figure {
            name.into()
        } else {
            name[..1].to_uppercase() + &name[1..]
        };
        Some(Chart {
            title: format!("{name} by {}", label.split(" (").next().unwrap_or(label)),
            subtitle: self.names.common.clone(),
            x: label.into(),
            y: y.into(),
            axis,
            series: all,
            marks: Vec::new(),
            notes,
        })
    }

    /// What the parties chose for `row`, where that is not what they chose for the first row that differs from it in
    /// `flag` alone. Along the programs and the engines, other choices are to be expected.
    fn change(&self, row: &Row, flag: &str, placed: &[Placed]) -> Option<String> {
        if ["program", "engine", "backend"].contains(&flag) {
            return None;
        }
        let is_alike = |other: &&Row| {
            let mut others = self.names.varying.iter().filter(|other| **other != flag);
            other.result.is_ok() && others.all(|flag| other.cell.get(flag) == row.cell.get(flag))
        };
        let first = placed.iter().map(|placed| placed.row).find(is_alike)?;
        let change = |(field, name): (&str, &str)| {
            let [before, now] = [first, row].map(|row| row.report()[field].as_str());
            before
                .zip(now)
                .filter(|(before, now)| field != flag && before != now)
                .map(|(before, now)| format!("{name} {now}, in place of {before}"))
        };
        Some(CHOICES.into_iter().filter_map(change).join("; ")).filter(|change| !change.is_empty())
    }
}

fn letter(place: usize) -> char {
    ('a'..='z').nth(place).unwrap_or('*')
}

fn page(figure: Figure, flag: &str, chart: &Chart) -> Page {
    let name = figure.names().0.replace(
        |letter: char| !letter.is_alphanumeric() && !"._".contains(letter),
        "-",
    );
    (format!("{name}-by-{flag}.svg"), chart.draw())
}

/// Where each series meets its twin on another engine. That needs a point at which its interval lies wholly below the twin's,
/// and one at which it lies wholly above. Between two points, time is linear in the round trip.
fn crossovers(series: &[Series]) -> Vec<(f64, String)> {
    let crossing = |(one, twin): (&Series, &Series)| {
        let gap = |point: &Point| {
            let other = twin.points.iter().find(|other| other.x == point.x)?;
            let (ours, theirs) = point.height.zip(other.height)?;
            (ours.is_below(&theirs) || theirs.is_below(&ours))
                .then_some([point.x, ours.mean - theirs.mean])
        };
        let gaps = one
            .points
            .iter()
            .filter_map(gap)
            .sorted_by(|a, b| a[0].total_cmp(&b[0]));
        let (before, after) = gaps.tuple_windows().find(|(a, b)| a[1] * b[1] < 0.0)?;
        let x = before[0] + (after[0] - before[0]) * before[1] / (before[1] - after[1]);
        Some((
            x,
            format!(
                "crossover at {} ms: {} and {}",
                rounded(x),
                one.name,
                twin.name
            ),
        ))
    };
    // An engine with routes has one more part in its name.
    let parts = |series: &Series| {
        series
            .name
            .split(", ")
            .filter(|part| !part.starts_with("route "))
            .map(String::from)
            .collect_vec()
    };
    let are_twins = |(one, twin): &(&Series, &Series)| {
        let [one, twin] = [one, twin].map(|series| parts(series));
        let differences = one
            .iter()
            .zip(&twin)
            .filter(|(ours, theirs)| ours != theirs);
        let is_pair = |(ours, theirs): (&String, &String)| {
            Engine::all()
                .array_combinations()
                .any(|[first, second]| first.name() == ours && second.name() == theirs)
        };
        one.len() == twin.len() && differences.exactly_one().is_ok_and(is_pair)
    };
    series
        .iter()
        .cartesian_product(series)
        .filter(are_twins)
        .filter_map(crossing)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::row::tests::{cell, row};
    use super::*;

    fn drawn(rows: &[Row]) -> Vec<Page> {
        let registry = quorate_programs::Registry::standard();
        let parameters = registry
            .iter()
            .flat_map(|program| program.parameters)
            .copied()
            .collect_vec();
        plots(rows, &Names::new(rows, &parameters), &parameters, &[])
    }

    #[test]
    fn a_crossover_is_marked_where_two_straight_lines_meet_if_the_intervals_part_on_both_sides() {
        let lines = [
            ("rss", 20.0, 320.0),
            ("hss", 50.0, 20.0),
            ("auto", 0.0, 99.0),
        ];
        let points = itertools::iproduct!(lines, [10.0, 0.0, 1.0]).collect_vec();
        let cells = points
            .iter()
            .map(|((engine, ..), rtt)| cell(&format!("engine={engine} rtt={rtt}ms")))
            .collect_vec();
        for (noise, crossovers) in [
            (&[-1.0, 0.0, 1.0][..], 1),
            (&[-9.0, 0.0, 9.0], 0),
            (&[0.0], 0),
        ] {
            let row = |(cell, &((_, start, slope), rtt)): (_, &((_, f64, f64), f64))| {
                row(
                    cell,
                    &noise
                        .iter()
                        .map(|noise| start + slope * rtt + noise)
                        .collect_vec(),
                    json!({ "rtt_ms": rtt }),
                )
            };
            let [(_, svg)] = &drawn(&cells.iter().zip(&points).map(row).collect_vec())[..] else {
                panic!()
            };
            assert_eq!(
                [
                    svg.matches("crossover").count(),
                    svg.matches("crossover at 0.100 ms").count()
                ],
                [crossovers; 2]
            );
        }
    }

    #[test]
    fn a_plot_marks_another_check_and_a_failed_cell_and_names_structures() {
        let cells = ["3,1", "5,1", "7,1", "7,3", "folder/bank.toml"]
            .map(|access| cell(&format!("access={access}")));
        let checks = ["triples", "", "triples", "proof", "triples"];
        let times = |check: &str| {
            if check.is_empty() {
                &[][..]
            } else {
                &[5.0, 6.0]
            }
        };
        let rows = cells
            .iter()
            .zip(checks)
            .map(|(cell, check)| row(cell, times(check), json!({ "check": check })));
        let pages = drawn(&rows.collect_vec());
        assert_eq!(
            pages.iter().map(|page| &page.0).collect_vec(),
            [
                "time-by-access.svg",
                "time-by-parties.svg",
                "traffic-by-parties.svg"
            ]
        );
        for (_, svg) in &pages {
            assert!(
                svg.contains("a: check proof, in place of triples")
                    && svg.contains("× failed: (5,1)")
            );
        }
        assert!(
            pages[1].1.contains("\n5.00\n"),
            "a narrow logarithmic axis has labels"
        );
        assert!(pages[0].1.contains("\nbank\n") && !pages[0].1.contains("folder"));
    }

    #[test]
    fn programs_are_labelled_with_their_own_parameters_and_the_series_are_what_they_share() {
        let programs = [
            "program=eddsa scheme=ed448",
            "program=rescue-eddsa scheme=rescue-ed448",
            "program=lakey instance=reg12",
        ];
        let cells = itertools::iproduct!(programs, ["rss", "hss"])
            .map(|(program, engine)| cell(&format!("{program} engine={engine}")))
            .collect_vec();
        let [(name, svg)] = &drawn(
            &cells
                .iter()
                .map(|cell| row(cell, &[1.0], json!({})))
                .collect_vec(),
        )[..] else {
            panic!()
        };
        assert_eq!(name, "time-by-program.svg");
        for label in ["rss", "hss", "eddsa", "ed448", "rescue-ed448", "lakey"] {
            assert_eq!(svg.matches(&format!("\n{label}\n")).count(), 1, "{label}");
        }
    }
}
