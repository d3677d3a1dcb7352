//! What an experiment cost, as JSON and as text. `docs/cli.md` defines each field.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style};

use crate::method::{Method, Subject};

pub const PHASES: [&str; 2] = ["preprocessing", "online"];

/// The report of `quorate run`. Times are medians over the runs, and all figures are for the whole batch.
#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub(crate) subject: Subject,
    pub(crate) runs: usize,
    pub(crate) checked: bool,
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
    pub spread: Spread,
    pub and_gates: usize,
    pub and_depth: usize,
    pub peak_rss_mb: Option<f64>,
    pub spans: BTreeMap<String, Phases>,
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

/// The quickest and the slowest run of each phase.
#[derive(Serialize)]
pub struct Spread {
    offline_ms_min: Option<f64>,
    offline_ms_max: Option<f64>,
    online_ms_min: Option<f64>,
    online_ms_max: Option<f64>,
}

impl Spread {
    pub fn new(offline: &[Duration], online: &[Duration]) -> Self {
        let ms = |time: Option<&Duration>| time.copied().map(milliseconds);
        Self {
            offline_ms_min: ms(offline.iter().min()),
            offline_ms_max: ms(offline.iter().max()),
            online_ms_min: ms(online.iter().min()),
            online_ms_max: ms(online.iter().max()),
        }
    }
}

/// To the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// In milliseconds.
pub fn median(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort();
    milliseconds((times[times.len() / 2] + times[(times.len() - 1) / 2]) / 2)
}

/// The largest of some numbers of bytes, to a tenth of a mebibyte.
pub fn mebibytes(sizes: impl Iterator<Item = Option<u64>>) -> Option<f64> {
    sizes
        .flatten()
        .max()
        .map(|bytes| (bytes as f64 * 10.0 / f64::from(1 << 20)).round() / 10.0)
}

/// A line for each part of a run, under the headings.
pub fn table<'a>(parts: impl IntoIterator<Item = (&'a str, Spent)>) -> tabled::Table {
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
    let mut table = table.build();
    table.with(Style::empty()).with(Padding::zero());
    table.modify(
        Columns::new(1..),
        (Alignment::right(), Padding::new(4, 0, 0, 0)),
    );
    table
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

        let names = Vec::from_iter(figures.spans.keys().map(|name| format!("  {name}")));
        let mut parts = vec![("setup", (Some(figures.setup_ms), None, None))];
        for (phase, (name, whole)) in PHASES.into_iter().zip(total.figures()).enumerate() {
            let spans = names
                .iter()
                .map(String::as_str)
                .zip(figures.spans.values().map(|span| span.figures()[phase]));
            parts.push((name, whole));
            parts.extend(spans.filter(|&(_, (ms, rounds, _))| {
                rounds > Some(0) || ms.map(|ms| 100.0 * ms) > whole.0
            }));
        }
        writeln!(f, "{}", table(parts))?;

        writeln!(
            f,
            "\n{and_gates} ANDs a request, at depth {and_depth} online"
        )?;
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
        writeln!(f, "checked: every result equals the clear reference")
    }
}
