//! What an experiment cost, as JSON and as text. `docs/cli.md` defines each field.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use quorate_engine::Counts;
use serde::Serialize;

use crate::method::{Method, Subject};
use crate::statistics::Samples;
use crate::text;

/// The report of `quorate run`. Times are medians over the runs, and all figures are for the whole batch.
#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub(crate) subject: Subject,
    pub(crate) runs: usize,
    pub(crate) checked: bool,
    #[serde(skip)]
    pub(crate) is_randomized: bool,
    pub(crate) outputs: Vec<String>,
    #[serde(flatten)]
    pub(crate) figures: Figures,
}

/// The part of a report that comes from the back end.
#[derive(Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub method: Method,
    pub setup_ms: f64,
    #[serde(flatten)]
    pub total: Phases,
    #[serde(flatten)]
    pub samples: Samples,
    pub and_gates: usize,
    pub and_depth: usize,
    pub counts: Counts,
    pub peak_rss_mb: Option<f64>,
    pub spans: Spans,
    pub links: Option<Vec<Link>>,
}

pub type Spans = BTreeMap<String, Span>;

#[derive(Serialize)]
pub struct Span {
    #[serde(flatten)]
    pub phases: Phases,
    /// The parts whose figures include these.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub within: BTreeSet<String>,
}

/// The traffic from one party to another, which are numbered from 1.
#[derive(Serialize)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub bytes: u64,
}

impl Link {
    /// Every link among so many `parties`, with the `bytes` from each to each.
    pub fn all(parties: usize, bytes: impl Fn(usize, usize) -> u64) -> Vec<Self> {
        let pairs = itertools::iproduct!(0..parties, 0..parties).filter(|(from, to)| from != to);
        pairs
            .map(|(from, to)| Self {
                from: from + 1,
                to: to + 1,
                bytes: bytes(from, to),
            })
            .collect()
    }
}

/// Milliseconds, rounds and bytes, where the back end can give them.
pub type Spent = (Option<f64>, Option<u64>, Option<u64>);

#[derive(Serialize)]
pub struct Phases {
    offline_ms: Option<f64>,
    offline_rounds: Option<u64>,
    offline_bytes: Option<u64>,
    online_ms: Option<f64>,
    online_rounds: Option<u64>,
    online_bytes: Option<u64>,
}

impl Phases {
    pub fn new(
        (offline_ms, offline_rounds, offline_bytes): Spent,
        (online_ms, online_rounds, online_bytes): Spent,
    ) -> Self {
        Self {
            offline_ms,
            offline_rounds,
            offline_bytes,
            online_ms,
            online_rounds,
            online_bytes,
        }
    }

    pub fn figures(&self) -> [Spent; 2] {
        [
            (self.offline_ms, self.offline_rounds, self.offline_bytes),
            (self.online_ms, self.online_rounds, self.online_bytes),
        ]
    }
}

/// To the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// The largest of some numbers of bytes, to a tenth of a mebibyte.
pub fn mebibytes(sizes: impl Iterator<Item = Option<u64>>) -> Option<f64> {
    sizes
        .flatten()
        .max()
        .map(|bytes| (bytes as f64 * 10.0 / f64::from(1 << 20)).round() / 10.0)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            subject: subject @ Subject { batch, .. },
            runs,
            figures,
            ..
        } = self;
        let Figures {
            method,
            and_gates,
            and_depth,
            total,
            ..
        } = figures;
        writeln!(f, "{subject}, {method}")?;
        writeln!(f, "batch of {batch}, median of {runs}\n")?;

        let setup = ("setup".into(), (Some(figures.setup_ms), None, None));
        writeln!(
            f,
            "{}",
            text::table(
                [setup]
                    .into_iter()
                    .chain(text::parts(total, &figures.spans))
            )
        )?;
        text::statistics(f, &figures.samples)?;
        text::links(f, figures.links.as_deref().unwrap_or_default())?;

        text::counts(f, *and_gates, *and_depth, figures.counts)?;
        if let Some((offline, online)) = total.offline_ms.zip(total.online_ms) {
            writeln!(
                f,
                "{:.1} requests a second, with preprocessing",
                1000.0 * *batch as f64 / (offline + online)
            )?;
        }
        if let Some(peak) = figures.peak_rss_mb {
            writeln!(f, "the largest party needed {peak} MiB")?;
        }
        self.outputs
            .iter()
            .try_for_each(|output| writeln!(f, "output {output}"))?;
        writeln!(
            f,
            "checked: every result {}",
            if self.is_randomized {
                "passes the clear reference's test"
            } else {
                "equals the clear reference"
            }
        )
    }
}
