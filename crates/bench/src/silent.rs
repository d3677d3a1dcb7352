//! Silent ECDSA on throwaway seeds: the set-up, each party's expansion in turn, and then the signatures.

use std::fmt;
use std::time::Instant;

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_files::keys::ecdsa_from_der;
use quorate_programs::ecdsa::Signature;
use quorate_programs::eddsa::varied;
use quorate_runtime::{Error, Result, Settings, refuse};
use quorate_silent::{Launcher, MAX_BATCH, Parameters, party_folders};
use serde::Serialize;

use crate::report::{Phases, mebibytes, milliseconds};
use crate::statistics::{Samples, median};
use crate::text::{self, table};
use crate::{MAX_BATCH_BYTES, Signed};

/// The report of `quorate run silent-ecdsa`. What only the other programs have is null.
#[derive(Serialize)]
pub struct Report {
    program: &'static str,
    access: String,
    engine: &'static str,
    backend: &'static str,
    sec: Option<usize>,
    setup: &'static str,
    parties: usize,
    lpn: String,
    tuples: usize,
    batch: usize,
    runs: usize,
    checked: bool,
    setup_ms: f64,
    setup_rounds: Option<u64>,
    setup_bytes: Option<u64>,
    setup_us_per_tuple: f64,
    setup_bytes_per_tuple: Option<u64>,
    #[serde(flatten)]
    total: Phases,
    #[serde(flatten)]
    samples: Samples,
    seed_bytes: usize,
    expansion_ms: f64,
    expansion_us_per_tuple: f64,
    and_gates: (),
    and_depth: (),
    counts: (),
    peak_rss_mb: Option<f64>,
    outputs: Vec<String>,
    spans: serde_json::Map<String, serde_json::Value>,
}

/// Signs `batch` forms of `message` in each of so many `runs`, on seeds from a dealer unless the set-up `is_joint`.
/// `starting` hears of each party's expansion.
pub fn run(
    parameters: Parameters,
    is_joint: bool,
    message: &[u8],
    [batch, runs]: [usize; 2],
    settings: Settings,
    starting: impl Fn(usize),
) -> Result<(Report, Signed)> {
    let parties = parameters.parties();
    let tuples = parameters.tuples();
    if runs == 0 || !(1..=MAX_BATCH).contains(&batch) || batch * message.len() > MAX_BATCH_BYTES {
        refuse!(
            "--runs is at least 1, and --batch is 1 to {MAX_BATCH} and at most {} MiB of messages",
            MAX_BATCH_BYTES >> 20
        );
    } else if batch.saturating_mul(runs) > tuples {
        return Err(Error::input(format!(
            "--runs times --batch is more than the {tuples} tuples"
        ))
        .advise("raise --tuples"));
    }
    settings.network.check(parties)?;
    let folder = tempfile::tempdir()?;
    let launcher = Launcher {
        settings,
        witnesses: folder.path().join("witnesses"),
    };
    let start = Instant::now();
    let (public_key, seed_bytes, made) = if is_joint {
        let (public_key, made) = launcher.set_up(folder.path(), parameters)?;
        (public_key, made[0].seed_bytes, made)
    } else {
        let (public_key, seed_bytes) = quorate_silent::deal(folder.path(), parameters)?;
        (public_key, seed_bytes, Vec::new())
    };
    let setup_ms = milliseconds(start.elapsed());
    let setup_bytes = made.iter().map(|made| made.bytes).sum1::<u64>();
    let mut expansions = Vec::new();
    for (party, folder) in party_folders(folder.path())?.iter().enumerate() {
        starting(party);
        expansions.push(launcher.expand(folder)?);
    }

    let messages: Vec<_> = (0..batch).map(|request| varied(message, request)).collect();
    let results = (0..runs)
        .map(|_| launcher.sign(folder.path(), messages.clone()))
        .collect::<Result<Vec<_>>>()?;
    let holds = |(der, message): (&Vec<u8>, &Vec<u8>)| {
        ecdsa_from_der(der).is_some_and(|[r, s]| {
            Signature {
                r,
                s,
                recovery_id: 0,
            }
            .verify_file(Curve::Secp256k1, public_key.bytes(), &message[..])
            .unwrap_or(false)
        })
    };
    if !results
        .iter()
        .all(|parties| parties[0].signatures.iter().zip(&messages).all(holds))
    {
        return Err(Error::failed_check("a signature is not valid"));
    }

    let time = |parties: &Vec<quorate_silent::Signing>| {
        let moments = || parties.iter().flat_map(|party| party.span);
        moments().max()?.duration_since(moments().min()?).ok()
    };
    let times = Vec::from_iter(results.iter().filter_map(time).map(milliseconds));
    let first = &results[0];
    let expansion_ms = median(
        expansions
            .iter()
            .map(|expansion| milliseconds(expansion.time)),
    )
    .unwrap_or_default();
    let expansion_us_per_tuple = (1e5 * expansion_ms / tuples as f64).round() / 100.0;
    let offline_ms = (expansion_us_per_tuple * batch as f64).round() / 1000.0;
    let report = Report {
        program: "silent-ecdsa",
        access: format!("{parties},{}", parties - 1),
        engine: "pcg",
        backend: "native",
        sec: is_joint.then_some(quorate_silent::SEC),
        setup: if is_joint { "joint" } else { "dealer" },
        parties,
        lpn: parameters.lpn().to_string(),
        tuples,
        batch,
        runs,
        checked: true,
        setup_ms,
        setup_rounds: made.iter().map(|made| made.rounds).max(),
        setup_bytes,
        setup_us_per_tuple: (1e5 * setup_ms / tuples as f64).round() / 100.0,
        setup_bytes_per_tuple: setup_bytes.map(|bytes| bytes.div_ceil(tuples as u64)),
        total: Phases::new(
            (Some(offline_ms), Some(0), Some(0)),
            (
                median(times.clone()),
                Some(first[0].rounds),
                Some(first.iter().map(|party| party.bytes).sum()),
            ),
        ),
        // Every run spends tuples of the one expansion.
        samples: Samples {
            offline: vec![offline_ms; times.len()],
            online: times,
        },
        seed_bytes,
        expansion_ms,
        expansion_us_per_tuple,
        and_gates: (),
        and_depth: (),
        counts: (),
        peak_rss_mb: mebibytes(
            expansions
                .iter()
                .map(|expansion| expansion.peak_rss_bytes)
                .chain(made.iter().map(|made| made.peak_rss_bytes)),
        ),
        outputs: vec![hex::encode(&first[0].signatures[0])],
        spans: Default::default(),
    };
    Ok((
        report,
        Signed {
            public_key,
            signature: first[0].signatures[0].clone(),
        },
    ))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            parties,
            lpn,
            tuples,
            batch,
            runs,
            seed_bytes,
            expansion_ms,
            expansion_us_per_tuple,
            ..
        } = self;
        let (source, step) = match self.sec {
            Some(sec) => (format!("that they make jointly at sec {sec}"), "set-up"),
            None => ("from a trusted dealer".into(), "dealing"),
        };
        writeln!(
            f,
            "silent-ecdsa among {parties} parties, on seeds {source}, with (c,t) = ({lpn})"
        )?;
        writeln!(f, "batch of {batch}, median of {runs}\n")?;
        let phases = ["its tuples' expansion", "online"]
            .into_iter()
            .zip(self.total.figures());
        writeln!(
            f,
            "{}",
            table(
                [(
                    step,
                    (Some(self.setup_ms), self.setup_rounds, self.setup_bytes)
                )]
                .into_iter()
                .chain(phases)
            )
        )?;
        text::statistics(f, &self.samples)?;
        writeln!(
            f,
            "\na seed of {seed_bytes} bytes gives {tuples} tuples in {expansion_ms:.0} ms, or {expansion_us_per_tuple} µs each"
        )?;
        if let Some(bytes) = self.setup_bytes_per_tuple {
            writeln!(
                f,
                "for each of those signatures, the set-up comes to {} µs and {bytes} bytes",
                self.setup_us_per_tuple
            )?;
        }
        self.peak_rss_mb
            .iter()
            .try_for_each(|peak| writeln!(f, "the largest party needed {peak} MiB"))?;
        writeln!(
            f,
            "output {}\nchecked: every signature is valid",
            self.outputs[0]
        )
    }
}
