//! `quorate run`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use quorate_bench::{Experiment, Workload};
use quorate_custody::{Error, Result, files};
use quorate_programs::eddsa::KeyType;
use quorate_programs::lakey::Instance;

use crate::circuit::CircuitArgs;
use crate::flags::{AccessFlag, EngineFlags, SchemeFlags, read_message};
use crate::progress::Progress;
use crate::{print, tell};

/// What is signed where no file is given.
const FIXED_MESSAGE: &[u8] = b"Quorate";

#[derive(Args)]
#[command(subcommand_value_name = "PROGRAM", subcommand_help_heading = "Programs")]
pub struct Run {
    #[command(subcommand)]
    program: Program,
    #[command(flatten)]
    access: AccessFlag,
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

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    /// The embedded engine
    Native,
}

#[derive(Subcommand)]
enum Program {
    /// Sign with EdDSA, byte for byte as RFC 8032
    Eddsa(Signing),
    /// Sign with EdDSA, with the nonce from Rescue
    RescueEddsa(Signing),
    /// Derive a key from a LaKey master key
    Lakey {
        /// reg12, reg32, opt12, opt32, asec12, asec32, fsec12, fsec32, or reg32-1280
        #[arg(long, default_value = "reg12")]
        instance: Instance,
    },
    /// Evaluate a Bristol circuit on secret-shared inputs
    Circuit(CircuitArgs),
}

#[derive(Args)]
struct Signing {
    /// The file to sign [default: the seven bytes "Quorate"]
    file: Option<PathBuf>,
    #[command(flatten)]
    scheme: SchemeFlags,
}

impl Run {
    pub fn run(&self) -> Result<()> {
        let Backend::Native = self.backend;
        match &self.program {
            Program::Eddsa(signing) => self.sign(signing, KeyType::Ed25519),
            Program::RescueEddsa(signing) => self.sign(signing, KeyType::RescueEd25519),
            &Program::Lakey { instance } => {
                if let Some(weakness) = instance.weakness() {
                    tell(format!("warning: {} is for measurement only, because {weakness}", instance.name()));
                }
                self.measure(Workload::Derive(instance), Progress::new())
            }
            Program::Circuit(args) => {
                let (text, circuit, inputs) = args.read()?;
                self.measure(
                    Workload::Circuit { text: &text, circuit: &circuit, inputs: &inputs },
                    Progress::new(),
                )
            }
        }
    }

    fn sign(&self, signing: &Signing, default: KeyType) -> Result<()> {
        let (scheme, context) = signing.scheme.resolve(default.pure_scheme())?;
        if scheme.key_type().is_rescue() != default.is_rescue() {
            let other = if default.is_rescue() { "eddsa" } else { "rescue-eddsa" };
            return Err(Error::input(format!("--scheme {scheme} belongs to `quorate run {other}`")));
        }
        let message = match &signing.file {
            Some(path) => read_message(scheme, &context, path)?,
            None => scheme.read_message(FIXED_MESSAGE).map_err(Error::input)?,
        };
        let progress = Progress::new();
        progress.hint(scheme, &message);
        self.measure(Workload::Sign { scheme, context: &context, message: &message }, progress)
    }

    fn measure(&self, workload: Workload, progress: Progress) -> Result<()> {
        let experiment =
            Experiment { workload, access: &self.access.read()?, batch: self.batch, runs: self.runs };
        self.out
            .iter()
            .try_for_each(|out| std::fs::create_dir_all(out).map_err(|error| Error::file(out, error)))?;
        progress.next(0..0, 1);
        let (report, signed) =
            experiment.run(self.engine.settings(&progress)?, |run| progress.next(run..run + 1, self.runs))?;
        drop(progress);

        let json = serde_json::to_string(&report).map_err(Error::input)? + "\n";
        let write = |name: &str, bytes: &[u8]| {
            self.out.as_deref().map_or(Ok(()), |out: &Path| files::replace(&out.join(name), bytes))
        };
        write("report.json", json.as_bytes())?;
        if let Some(signed) = signed {
            write("public.pem", signed.public_key.to_pem().as_bytes())?;
            write("message.sig", &signed.signature)?;
        }
        print(if self.json { json } else { report.to_string() })
    }
}
