//! `quorate play`.

use std::path::PathBuf;

use clap::Args;
use quorate_bench::scale::{self, Players};
use quorate_dsl::Description;
use quorate_engine::Sharing;
use quorate_net::Network;
use quorate_runtime::Result;

use super::placement::{HostsFlag, PEER_TIMEOUT};
use crate::flags::engine::{choice, own_path};
use crate::flags::{AccessFlag, TimeoutFlag};
use crate::output::print_text;
use crate::progress::Progress;

#[derive(Args)]
pub struct Play {
    /// A folder that `emit` has written
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The secret inputs, which the folder does not hold, as `emit` was given them
    #[arg(long, value_name = "VALUE")]
    input: Vec<String>,
    #[command(flatten)]
    access: AccessFlag,
    /// How scalars are shared
    #[arg(long, default_value = "replicated", value_parser = choice::<Sharing>())]
    sharing: Sharing,
    #[command(flatten)]
    hosts: HostsFlag,
    #[command(flatten)]
    timeout: TimeoutFlag,
}

impl Play {
    pub fn run(self, registry: &[Description]) -> Result<()> {
        let access = self.access.read()?;
        let placement = self.hosts.read();
        let players = Players {
            hosts: placement.hosts(access.parties(), &Network::default())?,
            program: own_path()?,
            timeout: self.timeout.or(PEER_TIMEOUT),
        };
        let progress = Progress::new();
        progress.spin("running SCALE-MAMBA");
        let outputs = scale::play(
            registry,
            &self.folder,
            self.input,
            (&access, self.sharing),
            players,
        )?;
        drop(progress);
        print_text(&outputs)
    }
}
