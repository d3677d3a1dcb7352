//! `quorate cost`.

use std::num::NonZero;

use clap::{ArgMatches, Args};
use quorate_algebra::Access;
use quorate_bench::Experiment;
use quorate_dsl::Description;
use quorate_engine::{Conditions, Options};
use quorate_runtime::Result;

use crate::flags::engine::EngineFlags;
use crate::flags::{AccessFlag, programs};
use crate::output::{json_line, print, print_text};

#[derive(Args)]
pub struct Cost {
    #[command(flatten)]
    access: AccessFlag,
    /// The requests in a batch
    #[arg(long, value_name = "N", default_value_t = 1, global = true)]
    batch: usize,
    /// The cores that the parties have together; give their number for one host each [default: this machine's]
    #[arg(long, value_name = "N", global = true)]
    cores: Option<NonZero<usize>>,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

impl Cost {
    /// The structure, unless the flags of this command do not go together. It does not look at the program.
    pub fn check(&self) -> Result<Access> {
        let (access, _) = self
            .engine
            .with
            .apply(self.access.read()?, self.engine.network.read())?;
        self.engine.options(Options::default()).layout(&access)?;
        Ok(access)
    }

    pub fn run(&self, registry: &[Description], given: &ArgMatches) -> Result<()> {
        let (access, network) = self
            .engine
            .with
            .apply(self.access.read()?, self.engine.network.read())?;
        let experiment = Experiment::new(
            registry,
            programs::chosen(registry, given),
            access,
            self.batch,
            1,
        )?;
        let conditions = Conditions {
            has_stock: false,
            network,
            cores: self.cores.map_or_else(quorate_net::cores, usize::from),
        };
        let forecast = experiment.forecast(self.engine.options(Options::default()), &conditions)?;
        if self.json {
            print(json_line(&forecast)?)
        } else {
            print_text(&forecast.to_string())
        }
    }
}
