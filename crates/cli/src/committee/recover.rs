//! `quorate recover`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use quorate_custody::{KeyName, Recovery, Repaired, Secret};
use quorate_runtime::{Result, refuse};
use tracing::{info, warn};

use super::hosts::seal_secret;
use super::renewal::gravest;
use crate::output::{print_secret, print_text};

#[derive(Args)]
#[command(group = ArgGroup::new("goal").required(true).args(["check", "to", "out"]))]
pub struct Recover {
    /// The backups of a qualified set: files from `quorate backup`, or copies of the parties' folders
    #[arg(value_name = "PARTY_DIR|BACKUP", required = true)]
    backups: Vec<PathBuf>,
    /// Only check that they give every key, and write nothing
    #[arg(long)]
    check: bool,
    /// Make a committee on this machine that has every key
    #[arg(long, value_name = "NEW_DIR")]
    to: Option<PathBuf>,
    /// The key to write out
    #[arg(long, value_name = "NAME", requires = "out")]
    key: Option<KeyName>,
    /// A new file, for a secp256k1 or p256 key as PKCS#8 PEM, or the seed of an hd key in hex
    #[arg(long, value_name = "FILE", requires = "key")]
    out: Option<PathBuf>,
    /// A key file or passphrase of sealed backups; it can be given more than once [default: ask for each]
    #[arg(long = "seal-file", value_name = "FILE", env = "QUORATE_SEAL_FILE")]
    seal_files: Vec<PathBuf>,
}

impl Recover {
    pub fn run(self) -> Result<()> {
        let secrets = |backup: &Path| {
            if self.seal_files.is_empty() {
                info!("{} is sealed", backup.display());
                return Ok(vec![seal_secret(None, false)?]);
            }
            self.seal_files
                .iter()
                .map(|path| Secret::read(path))
                .collect()
        };
        let recovery = Recovery::read(&self.backups, &secrets)?;
        // A backup that has a fault fails a check, and holds up no recovery that the others allow.
        let mut errors = Vec::new();
        match self.check {
            true => errors.extend(recovery.faults.iter().cloned()),
            false => recovery.faults.iter().for_each(|fault| warn!("{fault}")),
        }
        if let (Some(name), Some(out)) = (&self.key, &self.out) {
            let file = recovery.file(name)?;
            if out == Path::new("-") {
                return print_secret(file.as_bytes());
            }
            quorate_files::create(out, file.as_bytes(), quorate_files::PRIVATE)?;
            info!("wrote the whole key to {}", out.display());
            return Ok(());
        }
        if recovery.report.is_empty() {
            refuse!("these backups hold no key");
        }
        if let Some(folder) = self
            .to
            .as_ref()
            .filter(|_| recovery.report.iter().any(|key| key.from.is_ok()))
        {
            recovery.to_committee(folder)?;
            info!(
                "made a committee in {}. Every share is on this machine: move the keys on with `quorate reshare`.",
                folder.display()
            );
        }
        for Repaired { name, from } in recovery.report {
            match from {
                Ok(parties) => print_text(&format!(
                    "{name}: whole, from the shares of {}\n",
                    parties.join(", ")
                ))?,
                Err(error) => errors.push(error.within(name)),
            }
        }
        gravest(errors)
    }
}
