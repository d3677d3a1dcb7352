//! `quorate run`.

use std::fmt::Display;
use std::path::PathBuf;

use clap::{ArgMatches, Args, ValueEnum};
use quorate_algebra::Access;
use quorate_bench::scale::{self, Players};
use quorate_bench::{Experiment, Signed};
use quorate_custody::{Committee, Coordinator, Purpose};
use quorate_dsl::Description;
use quorate_engine::Options;
use quorate_net::Network;
use quorate_runtime::{About, Result, Settings, StartedParties, refuse};
use serde::Serialize;
use tracing::warn;

use super::baselines::Baseline;
pub use super::baselines::hide_unused_flags;
use super::out_folder;
use super::placement::{PEER_TIMEOUT, PlacementFlags};
use crate::flags::engine::{EngineFlags, own_path};
use crate::flags::{AccessFlag, programs};
use crate::output::{json_line, print, print_text};
use crate::progress::Progress;

#[derive(Args)]
pub struct Run {
    #[command(subcommand)]
    baseline: Option<Baseline>,
    #[command(flatten)]
    pub(super) access: AccessFlag,
    /// Run among the served parties of this committee, in place of --access
    #[arg(long, value_name = "DIR", global = true, conflicts_with_all = ["access", "backend", "hosts", "cheat"])]
    committee: Option<PathBuf>,
    #[command(flatten)]
    placement: PlacementFlags,
    /// What runs the program
    #[arg(long, default_value = "native", global = true)]
    backend: Backend,
    /// Report the median, the mean and its 95% interval over so many runs
    #[arg(long, value_name = "N", default_value_t = 1, global = true)]
    pub(super) runs: usize,
    /// Make so many runs first, which are checked but not timed
    #[arg(long, value_name = "N", default_value_t = 0, global = true)]
    warm_up: usize,
    /// The requests in each run
    #[arg(long, value_name = "N", default_value_t = 1, global = true)]
    pub(super) batch: usize,
    /// Print the report as one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Write report.json there, and for a signature public.pem and message.sig
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) engine: EngineFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    /// The embedded engines
    Native,
    /// The SCALE-MAMBA that $SCALE_HOME names
    Scale,
}

impl Run {
    /// `given` is the command line as it was parsed.
    pub fn run(&self, registry: &[Description], given: &ArgMatches) -> Result<()> {
        if let Some(baseline) = &self.baseline {
            return baseline.run(self, given);
        }
        let committee = self.committee.as_deref().map(Committee::open).transpose()?;
        let access = committee.as_ref().map_or_else(
            || self.access.read(),
            |committee| Ok((**committee.access()).clone()),
        )?;
        let (access, network) = &self.engine.with.apply(access, self.engine.network.read())?;
        let options = self.options(access, network)?;
        let placement = self.placement.read();
        let hosts = placement.hosts(access.parties(), network)?;
        let mut experiment = Experiment::new(
            registry,
            programs::chosen(registry, given),
            access.clone(),
            self.batch,
            self.runs,
        )?;
        experiment.warm_up = self.warm_up;
        self.check_out(experiment.signs())?;

        let progress = Progress::new();
        progress.hint(experiment.workload.hint.clone());
        progress.next(0..0, 1);
        let starting = |run| progress.next(run..run + 1, self.runs.saturating_add(self.warm_up));
        let settings = self.engine.settings(&progress)?;
        let (report, signed) = match (self.backend, committee) {
            (Backend::Native, None) => {
                let start = |layout: &_| StartedParties::start(layout, &settings, &placement);
                experiment.run(start, options, network, hosts, starting)
            }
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
                experiment.run(served, options, network, hosts, starting)
            }
            (Backend::Scale, _) => {
                progress.spin("running SCALE-MAMBA");
                let players = Players {
                    hosts,
                    program: own_path()?,
                    timeout: self.engine.timeout.or(PEER_TIMEOUT),
                };
                experiment.run_on_scale(options, players)
            }
        }?;
        if placement.cheater.is_some() {
            warn!(
                "no check stopped the cheater, since its error reached no value that is used; every result is right"
            );
        }
        self.conclude(&report, signed, progress)
    }

    /// The structure, unless the flags of this command do not go together. It does not look at the program.
    pub fn check(&self) -> Result<Option<Access>> {
        if self.baseline.is_some() || self.committee.is_some() {
            return Ok(None);
        }
        let (access, network) = self
            .engine
            .with
            .apply(self.access.read()?, self.engine.network.read())?;
        self.options(&access, &network)?;
        Ok(Some(access))
    }

    /// The options of the back end, unless it cannot run them among the parties of `access`.
    fn options(&self, access: &Access, network: &Network) -> Result<Options> {
        let placement = self.placement.read();
        let options = match self.backend {
            Backend::Native => self.engine.options(Options::default()),
            Backend::Scale if placement.cheater.is_some() => {
                refuse!("--cheat is for the embedded engines")
            }
            Backend::Scale => {
                let options = self.engine.options(scale::OPTIONS);
                scale::check(options, network).map(|()| options)?
            }
        };
        options.check(access)?;
        placement.hosts(access.parties(), network)?;
        Ok(options)
    }

    pub(super) fn check_out(&self, signs: bool) -> Result<()> {
        let Some(out) = &self.out else { return Ok(()) };
        std::fs::create_dir_all(out).about(out)?;
        out_folder::check_report(out)?;
        if signs {
            out_folder::check(out)
        } else {
            Ok(())
        }
    }

    pub(super) fn conclude(
        &self,
        report: &(impl Serialize + Display),
        signed: Option<Signed>,
        progress: Progress,
    ) -> Result<()> {
        drop(progress);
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
