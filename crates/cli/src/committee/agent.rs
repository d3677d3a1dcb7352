//! `quorate agent`.

use std::path::PathBuf;

use clap::Args;
use quorate_runtime::Result;

use super::hosts::stop_flag;
use crate::flags::identities::IdentityFlags;
use crate::flags::{CommitteeFlags, CurveName};
use crate::progress::Progress;

#[derive(Args)]
pub struct Agent {
    /// The socket to make, for SSH_AUTH_SOCK
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// The keys to offer: names, or the start of one and * [default: the only Ed25519 or P-256 key]
    #[arg(long = "key", value_name = "PATTERN", num_args = 1..)]
    patterns: Vec<String>,
    /// Also offer these SSH certificates, each for one of the keys; a file may be replaced while the agent runs
    #[arg(long = "certificate", value_name = "FILE", num_args = 1..)]
    certificates: Vec<PathBuf>,
    #[command(flatten)]
    identity: IdentityFlags,
    /// The curve of a derived key: ed25519 or p256 [default: ed25519]
    #[arg(long, requires = "child")]
    curve: Option<CurveName>,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Agent {
    pub fn run(self) -> Result<()> {
        crate::output::keep_log();
        let stop = stop_flag()?;
        let curve = CurveName::or_default(self.curve.or(Some(CurveName::Ed25519)));
        let derived = self.identity.read()?.map(|child| (child, curve));
        // The bar is dropped at once, since an agent has no one task whose progress it could show.
        let client = self.committee.client(&Progress::new())?;
        quorate_agent::Agent::new(client, &self.patterns, derived)?
            .with_certificates(self.certificates)?
            .serve(&self.socket, &stop)
    }
}
