//! What `run` measures beside the programs of the registry. None is a graph, so no engine runs it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Subcommand, ValueEnum};
use quorate_algebra::Curve;
use quorate_bench::mp_spdz::{Hashing, Multiplying};
use quorate_bench::{clear, ggm, silent};
use quorate_circuits::{Goal, keccak, sha512};
use quorate_engine::Options;
use quorate_programs::CURVES;
use quorate_programs::ecdsa::MAX_MESSAGE;
use quorate_programs::eddsa::SAMPLE_MESSAGE;
use quorate_runtime::{Result, refuse};

use super::placement::PEER_TIMEOUT;
use super::run::Run;
use crate::prf::VariantFlag;
use crate::progress::Progress;
use crate::silent::Sizes;

/// The flags of `run` that each [`Baseline`] takes, beside `--runs`, `--json` and `--out`.
const FLAGS: [(&str, &[&str]); 4] = [
    ("clear", &[]),
    ("ggm", &[]),
    (
        "silent-ecdsa",
        &["batch", "timeout", "network", "rtt", "bandwidth"],
    ),
    ("mp-spdz", &["batch", "timeout", "access", "optimize"]),
];

#[derive(Subcommand)]
pub enum Baseline {
    /// Time a PRF of Grassi and others in the clear
    #[command(display_order = 999)]
    Clear {
        /// aes, lowmc, naor-reingold, legendre or mimc
        #[arg(long, value_name = "NAME", default_value = "aes")]
        prf: String,
        /// The variant [default: the first]
        #[arg(long, value_name = "TEXT")]
        variant: Option<String>,
    },
    /// Time the lattice GGM PRF, in the clear
    #[command(display_order = 1000)]
    Ggm(VariantFlag),
    /// Make seeds, expand them and sign with ECDSA
    #[command(display_order = 1001)]
    SilentEcdsa {
        /// The file to sign [default: the seven bytes "Quorate"]
        file: Option<PathBuf>,
        #[command(flatten)]
        sizes: Sizes,
        /// Who makes the seeds
        #[arg(long, default_value = "dealer")]
        setup: Setup,
    },
    /// Time a hash alone, or triples, in the MP-SPDZ that $MP_SPDZ_HOME names
    #[command(display_order = 1002)]
    MpSpdz {
        /// The hash
        #[arg(long, default_value = "sha512")]
        hash: Hash,
        /// Its blocks, each with a secret state
        #[arg(long, value_name = "N", default_value_t = 1)]
        blocks: usize,
        /// Garble it, with mal-rep-bmr-party.x
        #[arg(long)]
        garbled: bool,
        /// In place of a hash, multiply --batch scalars of this curve, with mascot-party.x
        #[arg(long, value_name = "CURVE", value_parser = curves(), conflicts_with_all = ["hash", "blocks", "garbled"])]
        triples: Option<Curve>,
    },
}

#[derive(Clone, Copy, ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Hash {
    Sha512,
    Shake256,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Setup {
    /// One process, which sees the key
    Dealer,
    /// The parties together
    Joint,
}

fn curves() -> impl TypedValueParser<Value = Curve> {
    let curve = |name: String| {
        CURVES
            .iter()
            .find(|curve| curve.0 == name)
            .expect("it is listed")
            .1
    };
    PossibleValuesParser::new(CURVES.map(|(name, _)| name)).map(curve)
}

/// The flags of `run` that `program` has no use for.
fn unused_flags(program: &str) -> Vec<Arg> {
    let own = FLAGS.iter().find(|(name, _)| *name == program);
    let taken = own.map(|(_, own)| [&["runs", "json", "out"], *own].concat());
    let is_unused = |flag: &&Arg| {
        taken
            .as_ref()
            .is_some_and(|taken| !taken.contains(&flag.get_id().as_str()))
    };
    Run::augment_args(Command::new("run"))
        .get_arguments()
        .filter(is_unused)
        .cloned()
        .collect()
}

pub fn hide_unused_flags(run: Command) -> Command {
    FLAGS.iter().fold(run, |run, (name, _)| {
        run.mut_subcommand(name, |program| {
            program.args(unused_flags(name).into_iter().map(|flag| flag.hide(true)))
        })
    })
}

impl Baseline {
    /// `given` is the command line as it was parsed, which tells a flag from its default.
    pub fn run(&self, run: &Run, given: &ArgMatches) -> Result<()> {
        let name = given.subcommand_name().unwrap_or_default();
        let is_typed = |flag: &Arg| {
            given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        if let Some(flag) = unused_flags(name).into_iter().find(is_typed) {
            refuse!(
                "--{} does not apply to {name}",
                flag.get_long().unwrap_or_default()
            );
        }
        run.check_out(matches!(self, Self::SilentEcdsa { .. }))?;
        let progress = Progress::new();
        match self {
            Self::Clear { prf, variant } => run.conclude(
                &clear::measure(prf, variant.as_deref(), run.runs)?,
                None,
                progress,
            ),
            &Self::Ggm(VariantFlag { variant }) => {
                run.conclude(&ggm::measure(variant, run.runs)?, None, progress)
            }
            Self::SilentEcdsa { file, sizes, setup } => {
                let message = file
                    .as_ref()
                    .map_or(Ok(SAMPLE_MESSAGE.to_vec().into()), |path| {
                        quorate_files::read(path, MAX_MESSAGE)
                    })?;
                let parameters = sizes.read()?;
                let starting = |party| progress.next(party..party + 1, parameters.parties());
                let settings = run.engine.settings(&progress)?;
                let (report, signed) = silent::run(
                    parameters,
                    *setup == Setup::Joint,
                    &message,
                    [run.batch, run.runs],
                    settings,
                    starting,
                )?;
                run.conclude(&report, Some(signed), progress)
            }
            &Self::MpSpdz {
                triples: Some(curve),
                ..
            } => {
                if run.engine.options(Options::default()).goal.is_some() {
                    refuse!("--optimize does not apply to --triples");
                }
                let multiplying = Multiplying {
                    curve,
                    batch: run.batch,
                    runs: run.runs,
                };
                progress.spin("running MP-SPDZ");
                let report = multiplying
                    .measure(&run.access.read()?, run.engine.timeout.or(PEER_TIMEOUT))?;
                run.conclude(&report, None, progress)
            }
            &Self::MpSpdz {
                hash,
                blocks,
                garbled,
                triples: None,
            } => {
                let hashing = Hashing {
                    name: hash.into(),
                    step: match hash {
                        Hash::Sha512 => sha512::compression(),
                        Hash::Shake256 => keccak::permutation(),
                    },
                    goal: run
                        .engine
                        .options(Options::default())
                        .goal
                        .unwrap_or(Goal::Depth),
                    garbled,
                    blocks,
                    batch: run.batch,
                    runs: run.runs,
                };
                progress.spin("running MP-SPDZ");
                let report =
                    hashing.measure(&run.access.read()?, run.engine.timeout.or(PEER_TIMEOUT))?;
                run.conclude(&report, None, progress)
            }
        }
    }
}
