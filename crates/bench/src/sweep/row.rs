//! A cell with the reports of its turns, joined into the report that one `run` of them all would give.

use itertools::Itertools;
use serde_json::Value;

use super::{Cell, Outcome};
use crate::statistics::{Estimate, Samples, TIMES, median};

pub struct Row<'a> {
    pub cell: &'a Cell,
    /// The joined report, or why there is none.
    pub result: Result<Value, String>,
    /// The report of each turn.
    turns: Vec<Value>,
    pub processors: Vec<String>,
    pub commits: Vec<String>,
}

impl<'a> Row<'a> {
    /// From the outcome of each turn, if it has been taken.
    pub fn new(cell: &'a Cell, outcomes: &[Option<&Outcome>]) -> Self {
        let taken = || outcomes.iter().flatten();
        let (turns, causes): (Vec<_>, Vec<_>) = taken()
            .map(|outcome| outcome.result.clone())
            .partition_result();
        let result = match (causes.into_iter().next(), turns.len()) {
            (Some(cause), _) => Err(cause),
            (None, 0) => Err("it did not run".into()),
            (None, made) if made < outcomes.len() => Err(format!(
                "it made only {made} of its {} runs",
                outcomes.len()
            )),
            (None, 1) => Ok(turns[0].clone()),
            (None, _) => Ok(joined(&turns)),
        };
        Self {
            cell,
            result,
            turns,
            processors: taken()
                .map(|outcome| outcome.processor.clone())
                .unique()
                .collect(),
            commits: taken()
                .map(|outcome| outcome.commit.clone())
                .unique()
                .collect(),
        }
    }

    /// The report, or null.
    pub fn report(&self) -> &Value {
        self.result.as_ref().unwrap_or(&Value::Null)
    }

    /// What each run gave for `field`, or else each turn.
    pub fn samples(&self, field: &str) -> Vec<f64> {
        let times = TIMES.into_iter().zip(Samples::of([self.report()]).lists());
        let samples = times
            .filter(|&(name, _)| name == field)
            .flat_map(|(_, samples)| samples)
            .collect_vec();
        if samples.is_empty() {
            return self
                .turns
                .iter()
                .filter_map(|turn| figure(turn, field))
                .collect();
        }
        samples
    }

    /// The mean of a `field`, with an interval if the runs differ in it.
    pub fn estimate(&self, field: &str) -> Option<Estimate> {
        let report = self.result.as_ref().ok()?;
        let is_statistic = TIMES
            .iter()
            .any(|time| field.starts_with(&format!("{time}_")));
        if is_statistic || ["peak_rss_mb", "runs"].contains(&field) {
            return figure(report, field).map(Estimate::exactly);
        }
        let samples = self.samples(field);
        match samples.iter().all_equal_value() {
            Ok(&exact) => Some(Estimate::exactly(exact)),
            Err(_) => Estimate::of(&samples),
        }
    }
}

/// The number at `field`, in which dots lead into objects. A name that begins with `total_` is the sum of both phases.
pub fn figure(report: &Value, field: &str) -> Option<f64> {
    let (path, name) = field.rsplit_once('.').unwrap_or(("", field));
    let object = path
        .split_terminator('.')
        .fold(report, |object, key| &object[key]);
    let Some(unit) = name
        .strip_prefix("total_")
        .filter(|_| object[name].is_null())
    else {
        return object[name].as_f64();
    };
    let [offline, online] =
        ["offline", "online"].map(|phase| object[format!("{phase}_{unit}")].as_f64());
    Some(online? + offline.unwrap_or(0.0))
}

fn joined(turns: &[Value]) -> Value {
    let mut report = typical(&turns.iter().collect_vec());
    let Some(fields) = report.as_object_mut() else {
        return report;
    };
    fields.extend(Samples::of(turns).fields());
    fields.insert("runs".into(), turns.len().into());
    let peak = turns
        .iter()
        .filter_map(|turn| turn["peak_rss_mb"].as_f64())
        .reduce(f64::max);
    // Each turn has a key of its own, so the outputs are those of the first.
    for (name, value) in [
        ("peak_rss_mb", peak.into()),
        ("outputs", turns[0]["outputs"].clone()),
    ] {
        fields.entry(name).and_modify(|field| *field = value);
    }
    report
}

/// The median of numbers, and all the different texts, such as the engines that `auto` has chosen.
fn typical(values: &[&Value]) -> Value {
    match values[0] {
        _ if values.iter().all_equal() => values[0].clone(),
        Value::Number(_) => median(values.iter().filter_map(|value| value.as_f64())).into(),
        Value::String(_) => values
            .iter()
            .filter_map(|value| value.as_str())
            .unique()
            .join(" or ")
            .into(),
        Value::Object(first) => {
            let field = |key: &String| {
                (
                    key.clone(),
                    typical(
                        &values
                            .iter()
                            .filter_map(|value| value.get(key))
                            .collect_vec(),
                    ),
                )
            };
            Value::Object(first.keys().map(field).collect())
        }
        other => other.clone(),
    }
}

/// For each of `rows`, the row that is faster than every other which differs from it only in the engine and its route.
/// There is none unless that row's interval of the total time lies wholly below all of theirs.
pub fn winners(rows: &[Row]) -> Vec<Option<usize>> {
    let contest = |row: &Row| {
        let settings = row
            .cell
            .settings
            .iter()
            .filter(|(flag, _)| !["engine", "route"].contains(&flag.as_str()));
        let has_engine = row
            .cell
            .get("engine")
            .is_some_and(|engine| !engine.eq_ignore_ascii_case("auto"));
        has_engine.then(|| settings.cloned().collect_vec())
    };
    let mut winners = vec![None; rows.len()];
    let entries = rows
        .iter()
        .enumerate()
        .filter_map(|(place, row)| Some((contest(row)?, place)));
    for places in entries
        .into_group_map()
        .into_values()
        .filter(|places| places.len() > 1)
    {
        let time = |place: usize| rows[place].estimate(TIMES[2]);
        let beats = |one: usize, other: usize| {
            one == other
                || time(one)
                    .zip(time(other))
                    .is_some_and(|(one, other)| one.is_below(&other))
        };
        let winner = places
            .iter()
            .copied()
            .find(|&one| places.iter().all(|&other| beats(one, other)));
        places.iter().for_each(|&place| winners[place] = winner);
    }
    winners
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    /// The cell of words such as `flag=value`.
    pub fn cell(line: &str) -> Cell {
        Cell {
            settings: super::super::papers::settings(line),
            ..Cell::default()
        }
    }

    /// A row with a turn for each of these online `times`, whose reports also have the `fields`.
    pub fn row<'a>(cell: &'a Cell, times: &[f64], fields: Value) -> Row<'a> {
        let outcome = |&time: &f64| {
            let mut report = json!({
                "runs": 1, "online_ms": time, "online_bytes": 500, "offline_bytes": 20, "outputs": [time.to_string()],
                "spans": { "hash": { "online_ms": time / 2.0 } }, "samples": { "online_ms": [time] },
            });
            report
                .as_object_mut()
                .unwrap()
                .extend(fields.as_object().unwrap().clone());
            Outcome {
                id: cell.id(),
                run: None,
                result: Ok(report),
                processor: "a processor".into(),
                commit: String::new(),
            }
        };
        let outcomes = times.iter().map(outcome).collect_vec();
        Row::new(
            cell,
            &outcomes
                .iter()
                .map(Some)
                .pad_using(1, |_| None)
                .collect_vec(),
        )
    }

    #[test]
    fn turns_are_joined_as_the_runs_of_one_report() {
        let cell = cell("runs=3");
        let row = row(&cell, &[4.0, 30.0, 2.0], json!({}));
        let report = row.report();
        assert!(
            report["runs"] == 3 && report["online_ms"] == 4.0 && report["online_ms_mean"] == 12.0
        );
        assert!(report["online_bytes"] == 500 && report["spans"]["hash"]["online_ms"] == 2.0);
        assert_eq!(
            (&report["samples"]["online_ms"], &report["outputs"]),
            (&json!([4.0, 30.0, 2.0]), &json!(["4"]))
        );
        assert_eq!(
            row.estimate("spans.hash.total_ms"),
            Estimate::of(&[2.0, 15.0, 1.0])
        );
        assert_eq!(row.estimate("online_ms_max"), Some(Estimate::exactly(30.0)));
        assert_eq!(row.estimate("total_bytes"), Some(Estimate::exactly(520.0)));
    }

    #[test]
    fn a_winner_is_named_only_where_the_intervals_part() {
        let cells = ["engine=rss", "engine=hss route=ot", "engine=auto"].map(cell);
        let winners = |times: [&[f64]; 2]| {
            let times = [times[0], times[1], &[1.0, 1.01, 1.02]];
            winners(&[0, 1, 2].map(|place| row(&cells[place], times[place], json!({}))))
        };
        assert_eq!(
            winners([&[20.0, 21.0, 22.0], &[10.0, 11.0, 12.0]]),
            [Some(1), Some(1), None]
        );
        assert_eq!(
            winners([&[14.0, 15.0, 16.0], &[10.0, 11.0, 12.0]]),
            [None; 3]
        );
        assert_eq!(winners([&[20.0], &[10.0]]), [None; 3]);
        assert_eq!(winners([&[20.0, 21.0], &[]]), [None; 3]);
    }
}
