//! What the times of several runs say about a mean.

use serde::Serialize;
use serde_json::{Map, Value, json};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

/// The fields of a report that have statistics. The last is the sum of the others.
pub const TIMES: [&str; 3] = ["offline_ms", "online_ms", "total_ms"];

/// A mean, and how well some samples determine it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    /// The samples' standard deviation, if there are two or more.
    pub deviation: Option<f64>,
    /// The 95% confidence interval, by Student's t.
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    pub fn exactly(mean: f64) -> Self {
        Self {
            mean,
            deviation: None,
            interval: None,
        }
    }

    pub fn of(samples: &[f64]) -> Option<Self> {
        let count = samples.len() as f64;
        let mean = samples.mean();
        let Ok(student) = StudentsT::new(0.0, 1.0, count - 1.0) else {
            return samples.first().copied().map(Self::exactly);
        };
        let deviation = samples.std_dev();
        let margin = student.inverse_cdf(0.975) * deviation / count.sqrt();
        Some(Self {
            mean,
            deviation: Some(deviation),
            interval: Some([mean - margin, mean + margin]),
        })
    }

    /// Whether both have intervals, and this one lies wholly below the other.
    pub fn is_below(&self, other: &Self) -> bool {
        self.interval
            .zip(other.interval)
            .is_some_and(|([_, high], [low, _])| high < low)
    }
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    let samples = Vec::from_iter(samples);
    (!samples.is_empty()).then(|| to_microseconds(Data::new(samples).median()))
}

fn to_microseconds(milliseconds: f64) -> f64 {
    (1000.0 * milliseconds).round() / 1000.0
}

/// The milliseconds of each run in each phase. A back end that does not time its preprocessing has none for that.
#[derive(Default)]
pub struct Samples {
    pub offline: Vec<f64>,
    pub online: Vec<f64>,
}

impl Samples {
    /// Those of one run after another in `reports`. The release's reports have none.
    pub fn of<'a>(reports: impl IntoIterator<Item = &'a Value> + Clone) -> Self {
        let phase = |field: &str| {
            let lists = reports
                .clone()
                .into_iter()
                .filter_map(|report| report["samples"][field].as_array());
            lists.flatten().filter_map(Value::as_f64).collect()
        };
        Self {
            offline: phase(TIMES[0]),
            online: phase(TIMES[1]),
        }
    }

    /// The samples of each of [`TIMES`].
    pub fn lists(&self) -> [Vec<f64>; 3] {
        let total = |(run, online): (usize, &f64)| {
            to_microseconds(online + self.offline.get(run).unwrap_or(&0.0))
        };
        [
            self.offline.clone(),
            self.online.clone(),
            self.online.iter().enumerate().map(total).collect(),
        ]
    }

    /// The fields of a report that follow from the samples, beside the medians of the phases.
    pub fn fields(&self) -> Map<String, Value> {
        let lists = self.lists();
        let mut fields = Map::from_iter([(TIMES[2].into(), median(lists[2].clone()).into())]);
        for (name, samples) in TIMES.into_iter().zip(&lists) {
            let estimate = Estimate::of(samples);
            let interval = estimate.and_then(|estimate| estimate.interval);
            let figures = [
                ("min", samples.iter().copied().reduce(f64::min)),
                ("max", samples.iter().copied().reduce(f64::max)),
                ("mean", estimate.map(|estimate| estimate.mean)),
                ("sd", estimate.and_then(|estimate| estimate.deviation)),
                ("ci_low", interval.map(|[low, _]| low)),
                ("ci_high", interval.map(|[_, high]| high)),
            ];
            fields.extend(figures.map(|(suffix, figure)| {
                (
                    format!("{name}_{suffix}"),
                    figure.map(to_microseconds).into(),
                )
            }));
        }
        let offline = Some(&self.offline).filter(|samples| !samples.is_empty());
        fields.insert(
            "samples".into(),
            json!({ TIMES[0]: offline, TIMES[1]: self.online }),
        );
        fields
    }
}

impl Serialize for Samples {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Student's own example, of hours of sleep gained. R's `t.test` gives this interval for it.
    #[test]
    fn the_interval_is_students() {
        let gains = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4];
        let fields = Samples {
            offline: Vec::new(),
            online: gains.into(),
        }
        .fields();
        let figures = ["mean", "sd", "ci_low", "ci_high", "min", "max"]
            .map(|name| fields[&format!("online_ms_{name}")].as_f64());
        assert_eq!(figures, [1.58, 1.23, 0.7, 2.46, 0.0, 4.6].map(Some));
        assert!(fields["total_ms"] == 1.3 && fields["offline_ms_mean"].is_null());
        assert_eq!(Estimate::of(&[3.0]), Some(Estimate::exactly(3.0)));
    }
}
