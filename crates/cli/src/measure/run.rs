//! `quorate run`.

use std::fmt::Display;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Subcommand, ValueEnum};
use quorate_bench::{Experiment, Signed, scale, silent};
use quorate_custody::{Committee, Coordinator, Purpose};
use quorate_dsl::Description;
use quorate_programs::ecdsa::MAX_MESSAGE;
use quorate_programs::eddsa::SAMPLE_MESSAGE;
use quorate_runtime::{About, LocalParties, Result, Settings, refuse};
use serde::Serialize;

use super::out_folder;
use crate::flags::engine::{EngineFlags, own_path};
use crate::flags::{AccessFlag, programs};
use crate::output::{json_line, print, print_text};
use crate::prf::VariantFlag;
use crate::progress::Progress;
use crate::silent::Sizes;

/// A player says nothing while it makes its preprocessing.
const SCALE_TIMEOUT: u64 = 600;

/// The flags of `run` that each [`Baseline`] takes.
const BASELINE_FLAGS: [(&str, &[&str]); 2] = [
    ("ggm", &["runs", "json", "out"]),
    (
        "silent-ecdsa",
        &[
            "runs",
            "json",
            "out",
            "batch",
            "timeout",
            "network",
            "rtt",
            "bandwidth",
        ],
    ),
];

#[derive(Args)]
pub struct Run {
    #[command(subcommand)]
    baseline: Option<Baseline>,
    #[command(flatten)]
    access: AccessFlag,
    /// Run among the served parties of this committee, in place of --access
    #[arg(long, value_name = "DIR", global = true, conflicts_with_all = ["access", "backend"])]
    committee: Option<PathBuf>,
    /// What runs the program
    #[arg(long, default_value = "native", global = true)]
    backend: Backend,
    /// Report the median of so many runs
    #[arg(long, value_name = "N", default_value_t = 1, global = true)]
    runs: usize,
    /// The requests in each run
    #[arg(long, value_name = "N", default_value_t = 1, global = true)]
    batch: usize,
    /// Print the report as one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Write report.json there, and for a signature public.pem and message.sig
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
}

/// What `run` measures beside the programs of the registry. Neither is a graph, so no engine runs it.
#[derive(Subcommand)]
enum Baseline {
    /// Time the lattice GGM PRF, in the clear
    #[command(display_order = 1000)]
    Ggm(VariantFlag),
    /// Sign with ECDSA from a dealer's seeds
    #[command(display_order = 1001)]
    SilentEcdsa {
        /// The file to sign [default: the seven bytes "Quorate"]
        file: Option<PathBuf>,
        #[command(flatten)]
        sizes: Sizes,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    /// The embedded engines
    Native,
    /// The SCALE-MAMBA that $SCALE_HOME names
    Scale,
}

/// The flags of `run` that `program` has no use for.
fn unused_flags(program: &str) -> Vec<Arg> {
    let taken = BASELINE_FLAGS.iter().find(|(name, _)| *name == program);
    let is_unused =
        |flag: &&Arg| taken.is_some_and(|(_, taken)| !taken.contains(&flag.get_id().as_str()));
    Run::augment_args(Command::new("run"))
        .get_arguments()
        .filter(is_unused)
        .cloned()
        .collect()
}

pub fn hide_unused_flags(run: Command) -> Command {
    BASELINE_FLAGS.iter().fold(run, |run, (name, _)| {
        run.mut_subcommand(name, |program| {
            program.args(unused_flags(name).into_iter().map(|flag| flag.hide(true)))
        })
    })
}

impl Run {
    /// `given` is the command line as it was parsed, which tells a flag from its default.
    pub fn run(&self, registry: &[Description], given: &ArgMatches) -> Result<()> {
        let Some(baseline) = &self.baseline else {
            return self.run_program(registry, given);
        };
        let name = given.subcommand_name().unwrap_or_default();
        let is_typed = |flag: &Arg| {
            given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        if let Some(flag) = unused_flags(name).into_iter().find(is_typed) {
            refuse!("--{} does not apply to {name}", flag.get_id());
        }
        self.check_out(matches!(baseline, Baseline::SilentEcdsa { .. }))?;
        match baseline {
            &Baseline::Ggm(VariantFlag { variant }) => {
                self.conclude(&quorate_bench::ggm::measure(variant, self.runs)?, None)
            }
            Baseline::SilentEcdsa { file, sizes } => {
                let message = file
                    .as_ref()
                    .map_or(Ok(SAMPLE_MESSAGE.to_vec().into()), |path| {
                        quorate_files::read(path, MAX_MESSAGE)
                    })?;
                let parameters = sizes.read()?;
                let progress = Progress::new();
                let starting = |party| progress.next(party..party + 1, parameters.parties());
                let (report, signed) = silent::run(
                    parameters,
                    &message,
                    [self.batch, self.runs],
                    self.engine.settings(&progress)?,
                    starting,
                )?;
                drop(progress);
                self.conclude(&report, Some(signed))
            }
        }
    }

    fn run_program(&self, registry: &[Description], given: &ArgMatches) -> Result<()> {
        let committee = self.committee.as_deref().map(Committee::open).transpose()?;
        let access = committee.as_ref().map_or_else(
            || self.access.read(),
            |committee| Ok((**committee.access()).clone()),
        )?;
        let experiment = Experiment::new(
            registry,
            programs::chosen(registry, given),
            access,
            self.batch,
            self.runs,
        )?;
        self.check_out(experiment.signs())?;

        let progress = Progress::new();
        progress.hint(experiment.workload.hint.clone());
        progress.next(0..0, 1);
        let starting = |run| progress.next(run..run + 1, self.runs);
        let settings @ Settings {
            options, network, ..
        } = self.engine.settings(&progress)?;
        let (report, signed) = match (self.backend, committee) {
            (Backend::Native, None) => experiment.run(
                |layout| LocalParties::start(layout, &settings),
                options,
                network,
                starting,
            ),
            (Backend::Native, Some(committee)) => {
                let served = |_: &_| {
                    Coordinator::open(
                        committee,
                        Purpose::Use,
                        Settings {
                            program: None,
                            ..settings
                        },
                    )
                };
                experiment.run(served, options, network, starting)
            }
            (Backend::Scale, _) => {
                progress.spin("running SCALE-MAMBA");
                experiment.run_on_scale(
                    self.engine.options(scale::OPTIONS),
                    network,
                    own_path()?,
                    self.engine.timeout.or(SCALE_TIMEOUT),
                )
            }
        }?;
        drop(progress);
        self.conclude(&report, signed)
    }

    fn check_out(&self, signs: bool) -> Result<()> {
        let Some(out) = &self.out else { return Ok(()) };
        std::fs::create_dir_all(out).about(out)?;
        out_folder::check_report(out)?;
        if signs {
            out_folder::check(out)
        } else {
            Ok(())
        }
    }

    fn conclude(&self, report: &(impl Serialize + Display), signed: Option<Signed>) -> Result<()> {
        let json = json_line(report)?;
        if let Some(out) = &self.out {
            let signed = signed.map(|signed| (signed.public_key.to_pem(), signed.signature));
            out_folder::write(
                out,
                &json,
                signed
                    .as_ref()
                    .map(|(pem, signature)| [pem.as_bytes(), signature]),
            )?;
        }
        if self.json {
            print(json)
        } else {
            print_text(&report.to_string())
        }
    }
}
