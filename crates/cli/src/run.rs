//! `quorate run` and `emit`.

use std::fmt::Display;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Id, Subcommand, ValueEnum};
use quorate_bench::{Experiment, Signed, Workload, scale, silent};
use quorate_custody::{Committee, Error, Result};
use quorate_files::{self as files};
use quorate_programs::ecdsa::MAX_MESSAGE;
use serde::Serialize;

use crate::engine::{CircuitFlags, EngineFlags};
use crate::flags::AccessFlag;
use crate::prf::VariantFlag;
use crate::programs::{FIXED_MESSAGE, Program};
use crate::progress::Progress;
use crate::silent::Sizes;
use crate::{out_folder, print, tell};

#[derive(Args)]
#[command(subcommand_value_name = "PROGRAM", subcommand_help_heading = "Programs")]
pub struct Run {
    #[command(subcommand)]
    program: Runnable,
    #[command(flatten)]
    access: AccessFlag,
    /// Run among the served parties of this committee, in place of --access
    #[arg(long, value_name = "DIR", global = true, conflicts_with_all = ["access", "backend"])]
    committee: Option<PathBuf>,
    /// What runs the program
    #[arg(long, default_value = "native", ignore_case = true, global = true)]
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

#[derive(Subcommand)]
enum Runnable {
    #[command(flatten)]
    Joint(Program),
    /// Time the lattice GGM PRF, in the clear
    Ggm(VariantFlag),
    /// Sign with ECDSA from a dealer's seeds
    SilentEcdsa {
        /// The file to sign [default: the seven bytes "Quorate"]
        file: Option<PathBuf>,
        #[command(flatten)]
        sizes: Sizes,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    /// The embedded engine
    Native,
    /// The SCALE-MAMBA that $SCALE_HOME names
    Scale,
}

impl Run {
    /// `given` is the command line as it was parsed, which tells a flag from its default.
    pub fn run(&self, given: &ArgMatches) -> Result<()> {
        let only = |program: &str, flags: &[&str]| {
            let is_typed = |id: &&Id| given.value_source(id.as_str()) == Some(ValueSource::CommandLine);
            let command = Self::augment_args(clap::Command::new("run"));
            let other = command.get_arguments().find(|flag| {
                is_typed(&flag.get_id())
                    && !["runs", "json", "out"].iter().chain(flags).any(|name| flag.get_id() == name)
            });
            other.map_or(Ok(()), |flag| {
                Err(Error::input(format!(
                    "--{} does not apply to {program}",
                    flag.get_long().unwrap_or_default()
                )))
            })
        };
        let signs = matches!(
            self.program,
            Runnable::SilentEcdsa { .. } | Runnable::Joint(Program::Eddsa(_) | Program::RescueEddsa(_))
        );
        if let Some(out) = &self.out {
            std::fs::create_dir_all(out).map_err(|error| Error::file(out, error))?;
            out_folder::check_report(out)?;
            if signs {
                out_folder::check(out)?;
            }
        }
        match &self.program {
            Runnable::Joint(program) => self.run_jointly(program),
            Runnable::SilentEcdsa { file, sizes } => {
                only("silent-ecdsa", &["batch", "timeout", "network", "rtt", "bandwidth"])?;
                let message = file
                    .as_ref()
                    .map_or(Ok(FIXED_MESSAGE.to_vec().into()), |path| files::read(path, MAX_MESSAGE))?;
                let (parameters, progress) = (sizes.read()?, Progress::new());
                let (counts, settings) = ([self.batch, self.runs], self.engine.settings(&progress)?);
                let (report, signed) = silent::run(parameters, &message, counts, settings, |party| {
                    progress.next(party..party + 1, parameters.parties())
                })?;
                drop(progress);
                self.conclude(&report, Some(signed))
            }
            Runnable::Ggm(variant) => {
                only("ggm", &[])?;
                self.conclude(&quorate_bench::ggm::measure(variant.read(), self.runs)?, None)
            }
        }
    }

    fn run_jointly(&self, program: &Program) -> Result<()> {
        let committee = self.committee.as_deref().map(Committee::open).transpose()?;
        let experiment = Experiment {
            workload: program.workload(true)?,
            access: committee
                .as_ref()
                .map_or_else(|| self.access.read(), |committee| Ok(committee.access().clone()))?,
            batch: self.batch,
            runs: self.runs,
        };
        let progress = Progress::new();
        let (report, signed) = match self.backend {
            Backend::Native => {
                if let Workload::Sign { scheme, message, .. } = &experiment.workload {
                    progress.hint(*scheme, message);
                }
                progress.next(0..0, 1);
                experiment.run(committee, self.engine.settings(&progress)?, |run| {
                    progress.next(run..run + 1, self.runs)
                })?
            }
            Backend::Scale => {
                progress.spin("running SCALE-MAMBA");
                experiment.run_on_scale(self.engine.scale_settings()?)?
            }
        };
        drop(progress);
        self.conclude(&report, signed)
    }

    fn conclude(&self, report: &(impl Serialize + Display), signed: Option<Signed>) -> Result<()> {
        let json = serde_json::to_string(report).map_err(Error::input)? + "\n";
        if let Some(out) = &self.out {
            let signed = signed.map(|signed| (signed.public_key.to_pem(), signed.signature));
            out_folder::write(
                out,
                &json,
                signed.as_ref().map(|(pem, signature)| [pem.as_bytes(), signature]),
            )?;
        }
        print(if self.json { json } else { report.to_string() })
    }
}

#[derive(Args)]
#[command(subcommand_value_name = "PROGRAM", subcommand_help_heading = "Programs")]
pub struct Emit {
    #[command(subcommand)]
    program: Program,
    /// A new or empty folder (required)
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    circuits: CircuitFlags,
}

impl Emit {
    pub fn run(&self) -> Result<()> {
        let out =
            self.out.as_deref().ok_or_else(|| Error::input("give the folder to write with --out DIR"))?;
        // The circuits take the names of SCALE-MAMBA's own, which an installation would lose.
        if out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::file(out, "the folder is not empty; give a new one"));
        }
        let (engine, goal) = self.circuits.for_scale();
        scale::emit(self.program.workload(false)?, engine, goal, out)?;
        tell(format!(
            "wrote the assembly and circuits to {}; cues.txt there says what the players read and print",
            out.display()
        ));
        Ok(())
    }
}
