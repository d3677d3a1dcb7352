//! `silent setup` and `silent refill`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_custody::PublicIdentity;
use quorate_files::keys::PublicKey;
use quorate_runtime::{About, Result, Settings};
use quorate_silent::{Launcher, Link, witness_folder};
use tracing::info;

use super::{Folder, Sizes, address, expand, launcher};
use crate::flags::TimeoutFlag;
use crate::print;
use crate::progress::Progress;

#[derive(Args)]
pub struct Setup {
    /// A new or empty folder; with --identity, this party's own from `quorate identity`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    sizes: Sizes,
    /// To be one party among hosts: each party's identity.toml, once for each and in order
    #[arg(long = "identity", value_name = "FILE", conflicts_with = "parties")]
    identities: Vec<PathBuf>,
    #[command(flatten)]
    timeout: TimeoutFlag,
}

#[derive(Args)]
pub struct Refill {
    #[command(flatten)]
    folder: Folder,
    /// At least so many signatures; it is rounded up to the degree of a secure ring
    #[arg(long, value_name = "N", default_value_t = 4096)]
    tuples: usize,
    /// To refill as the one party in DIR: where each party listens, once for each and in order
    #[arg(long = "address", value_name = "HOST:PORT", value_parser = address)]
    addresses: Vec<SocketAddr>,
    #[command(flatten)]
    timeout: TimeoutFlag,
}

fn link(timeout: &TimeoutFlag) -> Link {
    Link {
        timeout: timeout.or(Settings::TIMEOUT),
        network: Default::default(),
    }
}

fn on_this_machine(timeout: &TimeoutFlag, progress: &Progress) -> Result<Launcher> {
    launcher(Settings {
        timeout: timeout.or(Settings::TIMEOUT),
        progress: progress.listener(),
        ..Settings::default()
    })
}

impl Setup {
    pub fn run(&self) -> Result<()> {
        let Self {
            folder,
            sizes,
            identities,
            timeout,
        } = self;
        let progress = Progress::new();
        let made = if identities.is_empty() {
            on_this_machine(timeout, &progress)?
                .set_up(folder, sizes.read()?)?
                .1
                .remove(0)
        } else {
            let peer = |path: &PathBuf| PublicIdentity::read(path)?.peer().within(path.display());
            let peers: Vec<_> = identities.iter().map(peer).try_collect()?;
            let (_, identity) = PublicIdentity::open(folder)?;
            let sizes = (sizes.lpn, sizes.tuples);
            quorate_silent::set_up_among(
                folder,
                &identity,
                &peers,
                sizes,
                &link(timeout),
                &*progress.listener(),
            )?
        };
        drop(progress);
        info!(
            "made a key among {} parties, and seeds for {} signatures; now run `quorate silent expand {}`",
            made.parameters.parties(),
            made.parameters.tuples(),
            folder.display()
        );
        if !identities.is_empty() {
            info!("compare the public key with every other operator, by a way that you trust");
        }
        print(PublicKey::new(Curve::Secp256k1, &made.public_key)?.to_pem())
    }
}

impl Refill {
    pub fn run(&self) -> Result<()> {
        let Self {
            folder: Folder { folder },
            tuples,
            addresses,
            timeout,
        } = self;
        let progress = Progress::new();
        let made = if addresses.is_empty() {
            let made = on_this_machine(timeout, &progress)?
                .refill(folder, *tuples)?
                .remove(0);
            drop(progress);
            expand(folder).map_err(|error| {
                error.advise("the new seeds are in place; run `quorate silent expand`")
            })?;
            made
        } else {
            let made = quorate_silent::refill_among(
                folder,
                &witness_folder()?,
                addresses,
                *tuples,
                &link(timeout),
                &*progress.listener(),
            )?;
            drop(progress);
            made
        };
        info!(
            "made {} new tuples for the same key",
            made.parameters.tuples()
        );
        Ok(())
    }
}
