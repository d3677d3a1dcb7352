//! Chooses the plots of a sweep: one along each flag that varies, with the other flags as its series.

use itertools::Itertools;
use quorate_engine::Engine;
use serde_json::Value;

use super::chart::{Bars, Labels, Lines, Series};
use super::{Cell, Row, rounded, total_ms};

const TIME: &str = "time with preprocessing (ms)";

/// The flags that have a unit: each with its field in a report, and its axis.
const UNITS: [(&str, &str, &str); 4] = [
    ("rtt", "rtt_ms", "round trip (ms)"),
    ("batch", "batch", "batch (requests)"),
    (
        "bandwidth",
        "bandwidth_mbit",
        "bandwidth of a party (Mbit/s)",
    ),
    ("sec", "sec", "statistical security (bits)"),
];

type Measured<'a> = (&'a Cell, &'a Value);

struct Results<'a> {
    cells: Vec<Measured<'a>>,
    varying: Vec<&'a str>,
    /// What all the cells have in common.
    subtitle: String,
}

/// The name and the SVG text of each plot. The `private` flags appear in none.
pub fn plots(rows: &[Row], private: &[&str]) -> Vec<(String, String)> {
    let cells = rows
        .iter()
        .filter_map(|&(cell, outcome)| Some((cell, outcome?.result.as_ref().ok()?)))
        .collect_vec();
    let Some(&(first, _)) = cells.first() else {
        return Vec::new();
    };
    let flags = cells
        .iter()
        .flat_map(|(cell, _)| &cell.settings)
        .map(|(flag, _)| flag.as_str())
        .unique();
    let flags = flags.filter(|flag| !private.contains(flag));
    let (fixed, varying): (Vec<_>, Vec<_>) =
        flags.partition(|flag| cells.iter().map(|(cell, _)| cell.get(flag)).all_equal());
    let processors = rows
        .iter()
        .filter_map(|(_, outcome)| Some(&outcome.as_ref()?.processor))
        .unique()
        .join(", ");
    let subtitle = format!("{}; all parties on {processors}", describe(first, &fixed));
    let sweep = Results {
        cells,
        varying,
        subtitle,
    };

    let mut axes = sweep
        .varying
        .iter()
        .copied()
        .filter(|&flag| flag != "engine")
        .collect_vec();
    if axes.is_empty() {
        axes.push("engine");
    }
    axes.into_iter()
        .flat_map(|flag| sweep.along(flag))
        .collect()
}

impl Results<'_> {
    fn along(&self, flag: &str) -> Vec<(String, String)> {
        let field = flag.replace('-', "_");
        let (_, field, axis) = UNITS
            .into_iter()
            .find(|unit| unit.0 == flag)
            .unwrap_or((flag, &field, flag));
        if !self
            .cells
            .iter()
            .any(|(_, report)| report[field].is_number())
        {
            let by_parties = if flag == "access" {
                self.by_parties()
            } else {
                Vec::new()
            };
            return [(format!("time-by-{flag}.svg"), self.bars(flag))]
                .into_iter()
                .chain(by_parties)
                .collect();
        }
        let rate = |report: &Value| Some(1000.0 * report["batch"].as_f64()? / total_ms(report)?);
        let point = |(_, report): Measured| {
            Some([
                report[field].as_f64()?,
                if flag == "batch" {
                    rate(report)?
                } else {
                    total_ms(report)?
                },
            ])
        };
        let (name, y) = if flag == "batch" {
            ("throughput", "requests a second, with preprocessing")
        } else {
            ("time", TIME)
        };
        let series = self.series(flag, |_| String::new(), point);
        let marks = if flag == "rtt" {
            crossovers(&series)
        } else {
            Vec::new()
        };
        let lines = Lines {
            labels: self.labels(name, axis, y),
            series,
            logarithmic: ["rtt", "batch", "bandwidth"].contains(&flag),
            marks,
        };
        vec![(format!("{name}-by-{flag}.svg"), lines.draw())]
    }

    fn bars(&self, flag: &str) -> String {
        let group = |(cell, report): Measured| {
            cell.get(flag)
                .or(report[flag].as_str())
                .unwrap_or("default")
                .to_owned()
        };
        let groups = self.cells.iter().copied().map(group).unique().collect_vec();
        let bar = |measured: Measured| {
            let place = groups.iter().position(|name| *name == group(measured))?;
            Some((
                place,
                [measured.1["online_ms"].as_f64()?, total_ms(measured.1)?],
            ))
        };
        let axis = if flag == "access" {
            "access structure (n,t)"
        } else {
            flag
        };
        let labels = self.labels("time", axis, "time (ms): online, and preprocessing paler");
        Bars {
            labels,
            series: self.series(flag, |_| String::new(), bar),
            groups,
        }
        .draw()
    }

    /// Time and traffic against the number of parties, where there are three or more such numbers.
    fn by_parties(&self) -> Vec<(String, String)> {
        let threshold = |report: &Value| {
            let (parties, corrupt) = report["access"].as_str()?.split_once(',')?;
            parties.parse::<u32>().ok().zip(corrupt.parse::<u32>().ok())
        };
        if self
            .cells
            .iter()
            .filter_map(|(_, report)| Some(threshold(report)?.0))
            .unique()
            .count()
            < 3
        {
            return Vec::new();
        }
        let megabytes = |report: &Value| {
            Some((report["offline_bytes"].as_f64()? + report["online_bytes"].as_f64()?) / 1e6)
        };
        let plot = |name: &str, y: &str, figure: &dyn Fn(&Value) -> Option<f64>| {
            let corrupt = |(_, report): Measured| {
                threshold(report).map_or(String::new(), |(_, t)| format!("t = {t}"))
            };
            let series = self.series("access", corrupt, |(_, report)| {
                Some([threshold(report)?.0.into(), figure(report)?])
            });
            let lines = Lines {
                labels: self.labels(name, "parties (n)", y),
                series,
                logarithmic: false,
                marks: Vec::new(),
            };
            (format!("{name}-by-parties.svg"), lines.draw())
        };
        vec![
            plot("time", TIME, &total_ms),
            plot("traffic", "traffic of all parties (MB)", &megabytes),
        ]
    }

    /// The `point` of each cell, in a series for each `suffix` and each value of the flags but `along`.
    fn series<T>(
        &self,
        along: &str,
        suffix: impl Fn(Measured) -> String,
        point: impl Fn(Measured) -> Option<T>,
    ) -> Vec<Series<T>> {
        let others = self
            .varying
            .iter()
            .copied()
            .filter(|&flag| flag != along)
            .collect_vec();
        let mut all: Vec<Series<T>> = Vec::new();
        for &measured in &self.cells {
            let name = [describe(measured.0, &others), suffix(measured)]
                .iter()
                .filter(|part| !part.is_empty())
                .join(", ");
            match all.iter_mut().find(|series| series.name == name) {
                Some(series) => series.points.extend(point(measured)),
                None => all.extend(point(measured).map(|point| Series {
                    name,
                    points: vec![point],
                })),
            }
        }
        all
    }

    fn labels(&self, figure: &str, x: &str, y: &str) -> Labels {
        let title = format!(
            "{}{} by {}",
            figure[..1].to_uppercase(),
            &figure[1..],
            x.split(" (").next().unwrap_or(x)
        );
        Labels {
            title,
            subtitle: self.subtitle.clone(),
            x: x.into(),
            y: y.into(),
        }
    }
}

fn describe(cell: &Cell, flags: &[&str]) -> String {
    let one = |&flag: &&str| {
        let speaks_for_itself = ["program", "engine", "backend"].contains(&flag);
        cell.get(flag).map(|value| {
            if speaks_for_itself {
                value.into()
            } else {
                format!("{flag} {value}")
            }
        })
    };
    flags.iter().filter_map(one).join(", ")
}

/// Where each series first meets its twin on another engine. Between two points, time is linear in the round trip.
fn crossovers(series: &[Series<[f64; 2]>]) -> Vec<(f64, String)> {
    let crossing = |(one, twin): (&Series<[f64; 2]>, &Series<[f64; 2]>)| {
        let gap = |&[x, y]: &[f64; 2]| {
            twin.points
                .iter()
                .find(|point| point[0] == x)
                .map(|point| [x, y - point[1]])
        };
        let gaps = one
            .points
            .iter()
            .filter_map(gap)
            .sorted_by(|a, b| a[0].total_cmp(&b[0]));
        let (before, after) = gaps.tuple_windows().find(|(a, b)| a[1] * b[1] < 0.0)?;
        let x = before[0] + (after[0] - before[0]) * before[1] / (before[1] - after[1]);
        Some((x, format!("crossover at {} ms", rounded(x))))
    };
    let are_twins = |(one, twin): &(&Series<_>, &Series<_>)| {
        let mut pairs = Engine::all().array_combinations();
        one.name != twin.name
            && pairs.any(|[ours, theirs]| one.name.replace(ours.name(), theirs.name()) == twin.name)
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
    use super::*;

    #[test]
    fn the_crossover_is_where_two_straight_lines_meet() {
        let line = |name: &str, start: f64, slope: f64| Series {
            name: name.into(),
            points: [10.0, 0.0, 1.0].map(|x| [x, start + slope * x]).into(),
        };
        let series = [
            line("rss", 20.0, 320.0),
            line("hss", 50.0, 20.0),
            line("auto", 0.0, 99.0),
        ];
        assert_eq!(crossovers(&series), [(0.1, "crossover at 0.100 ms".into())]);
    }
}
