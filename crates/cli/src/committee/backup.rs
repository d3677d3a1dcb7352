//! `quorate backup` and `restore`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use quorate_custody::{Backup, Restored};
use quorate_files::PRIVATE;
use quorate_runtime::Result;
use tracing::info;

use crate::committee::hosts::seal_secret;
use crate::committee::renewal::gravest;
use crate::output::print_secret;

#[derive(Subcommand)]
pub enum Command {
    /// Write one party's shares and TLS key to a file that only its owner can read; sealed shares stay sealed
    Backup {
        #[arg(value_name = "PARTY_DIR")]
        folder: PathBuf,
        /// A new file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Put a backup into a new folder or the party's own, whose policy, audit log and seal stay as they are
    Restore {
        file: PathBuf,
        #[arg(value_name = "PARTY_DIR")]
        folder: PathBuf,
        /// The key file or passphrase of a sealed party [default: ask, if it is needed]
        #[arg(long, value_name = "FILE", env = "QUORATE_SEAL_FILE")]
        seal_file: Option<PathBuf>,
        /// That of the backup, if it has been changed since [default: the same]
        #[arg(long, value_name = "FILE")]
        backup_seal_file: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Backup { folder, out } => {
                let Backup {
                    bytes,
                    keys,
                    left_out,
                } = quorate_custody::backup(&folder)?;
                if out == Path::new("-") {
                    print_secret(&bytes)?;
                } else {
                    quorate_files::create(&out, &bytes, PRIVATE)?;
                }
                info!(
                    "wrote the shares of {keys} keys to {}; guard it as you guard this host",
                    out.display()
                );
                gravest(left_out).map_err(|error| error.advise("the backup lacks that share"))?;
            }
            Self::Restore {
                file,
                folder,
                seal_file,
                backup_seal_file,
            } => {
                let secret = || seal_secret(seal_file.as_deref(), false);
                let backup_secret =
                    || seal_secret(backup_seal_file.as_deref().or(seal_file.as_deref()), false);
                let Restored {
                    shares,
                    needs_policy,
                } = quorate_custody::restore(&file, &folder, &secret, &backup_secret)?;
                info!("restored {shares} shares to {}", folder.display());
                if needs_policy {
                    info!(
                        "A backup has no policy, so the party allows nothing until you run `quorate allow`."
                    );
                }
            }
        }
        Ok(())
    }
}
