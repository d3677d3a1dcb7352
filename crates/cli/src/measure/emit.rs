//! `quorate emit`.

use std::path::PathBuf;

use clap::{ArgMatches, Args};
use quorate_bench::scale;
use quorate_dsl::Description;
use quorate_runtime::{Error, Result};
use tracing::info;

use crate::flags::engine::CircuitFlags;
use crate::flags::programs;

#[derive(Args)]
pub struct Emit {
    /// A new or empty folder (required)
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    circuits: CircuitFlags,
}

impl Emit {
    pub fn run(&self, registry: &[Description], given: &ArgMatches) -> Result<()> {
        let out = self
            .out
            .as_deref()
            .ok_or_else(|| Error::input("give the folder to write with --out DIR"))?;
        // The circuits take the names of SCALE-MAMBA's own, which an installation would lose.
        if out
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
        {
            return Err(Error::file(out, "the folder is not empty; give a new one"));
        }

        scale::emit(
            registry,
            programs::chosen(registry, given),
            self.circuits.options(scale::OPTIONS),
            out,
        )?;
        info!(
            "wrote the assembly and circuits to {}; `quorate play` runs them, and cues.txt says what the players read and print",
            out.display()
        );
        Ok(())
    }
}
