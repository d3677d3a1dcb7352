//! `quorate gateway`.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use clap::Args;
use quorate_files::keys::MAX_KEY_FILE;
use quorate_gateway::Tls;
use quorate_runtime::{About, Error, Result};
use zeroize::Zeroizing;

use super::hosts::stop_flag;
use crate::flags::CommitteeFlags;
use crate::progress::Progress;

#[derive(Args)]
pub struct Gateway {
    /// Where to listen; beyond loopback, that needs TLS
    #[arg(long, value_name = "HOST:PORT")]
    listen: String,
    /// A file with the token that every caller must show
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// The gateway's certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The path under /v1 at which callers expect Transit
    #[arg(long, value_name = "PATH", default_value = "transit")]
    mount: String,
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Gateway {
    pub fn run(self) -> Result<()> {
        crate::output::keep_log();
        let stop = stop_flag()?;
        let token = text(&self.token_file)?;
        let tls = match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => {
                Some(Tls::new(&text(chain)?, &text(key)?).within("--tls-cert and --tls-key")?)
            }
            _ => None,
        };
        let client = self.committee.client(&Progress::new())?;
        let gateway = quorate_gateway::Gateway::new(client, token.trim(), &self.mount)?;
        let listener = TcpListener::bind(&self.listen)
            .map_err(|error| Error::input(error).within(format!("--listen {}", self.listen)))?;
        gateway.serve(listener, tls, &stop)
    }
}

fn text(path: &Path) -> Result<Zeroizing<String>> {
    Ok(
        quorate_files::decode_text(&quorate_files::read(path, MAX_KEY_FILE)?)
            .into_owned()
            .into(),
    )
}
