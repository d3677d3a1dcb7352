//! `quorate silent`: ECDSA from seeds that expand without any talk.

mod making;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use quorate_files as files;
use quorate_programs::ecdsa::MAX_MESSAGE;
use quorate_runtime::{Error, Result, Settings};
use quorate_silent::{
    Launcher, Link, Lpn, MAX_BATCH, Parameters, Request, Status, party_folders, witness_folder,
};
use tracing::info;

use crate::committee::sign::{check_inputs, tell_written, write_signature};
use crate::flags::{TimeoutFlag, engine::own_path};
use crate::print;
use crate::progress::Progress;

/// The most bytes in all the files of one command.
const MOST_BYTES: usize = 256 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Have the parties make a secp256k1 key and their seeds jointly, with no dealer
    Setup(making::Setup),
    /// Have the parties make new tuples for the same key, in place of those that are left
    Refill(making::Refill),
    /// Make a secp256k1 key as a trusted dealer, and a folder with a seed for each party
    Deal {
        /// A new or empty folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        sizes: Sizes,
    },
    /// Expand the seeds into tuples, one for each signature
    Expand(Folder),
    /// Sign files, each to FILE.sig
    Sign(Sign),
    /// Show how many tuples are left
    Status(Folder),
    /// Lift the lock that a failed check has left
    Unlock(Folder),
    /// Say that one party's folder was moved here after its expansion, and that no copy of it has signed or will
    Moved {
        #[arg(value_name = "PARTY_DIR")]
        folder: PathBuf,
    },
}

#[derive(Args)]
pub struct Folder {
    /// The folder of all the parties, or one party's
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Args)]
pub struct Sizes {
    /// The parties, who all must sign; all but one may be corrupt
    #[arg(long, value_name = "N", default_value_t = 2)]
    parties: usize,
    /// At least so many signatures; it is rounded up to the degree of a secure ring
    #[arg(long, value_name = "N", default_value_t = 4096)]
    tuples: usize,
    /// The paper's (c,t): 4,16 or 2,76 or 8,5
    #[arg(long, value_name = "C,T", default_value = "4,16")]
    lpn: Lpn,
}

impl Sizes {
    pub fn read(&self) -> Result<Parameters> {
        Parameters::new(self.parties, self.lpn, self.tuples)
    }
}

#[derive(Args)]
pub struct Sign {
    #[command(flatten)]
    folder: Folder,
    /// The files; - is standard input, whose signature goes to standard output
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// To sign as the one party in DIR: where each party listens, once for each and in order
    #[arg(long = "address", value_name = "HOST:PORT", value_parser = address)]
    addresses: Vec<SocketAddr>,
    #[command(flatten)]
    timeout: TimeoutFlag,
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    text.to_socket_addrs()?
        .next()
        .ok_or_else(|| std::io::Error::other("the host has no address"))
}

fn launcher(settings: Settings) -> Result<Launcher> {
    Ok(Launcher {
        settings: Settings {
            program: Some(own_path()?),
            ..settings
        },
        witnesses: witness_folder()?,
    })
}

/// Expands each seed in `folder`, and gives their number.
fn expand(folder: &Path) -> Result<usize> {
    let folders = party_folders(folder)?;
    let progress = Progress::new();
    let launcher = launcher(Settings {
        progress: progress.listener(),
        ..Settings::default()
    })?;
    launcher.catch_up(&folders)?;
    for (party, folder) in folders.iter().enumerate() {
        progress.next(party..party + 1, folders.len());
        launcher.expand(folder)?;
    }
    Ok(folders.len())
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Setup(setup) => setup.run(),
            Self::Refill(refill) => refill.run(),
            Self::Deal { folder, sizes } => {
                let parameters = sizes.read()?;
                let (public_key, _) = quorate_silent::deal(folder, parameters)?;
                info!(
                    "dealt {} seeds, for {} signatures, in {}",
                    parameters.parties(),
                    parameters.tuples(),
                    folder.display()
                );
                info!(
                    "move each party's folder to its host, and keep no copy: a tuple that is used twice gives the key away"
                );
                print(public_key.to_pem())
            }
            Self::Expand(Folder { folder }) => {
                let count = expand(folder).map_err(|error| error.advise("nothing was spent"))?;
                info!("expanded {count} seed{}", if count == 1 { "" } else { "s" });
                Ok(())
            }
            Self::Sign(sign) => sign.run(),
            Self::Moved { folder } => {
                quorate_silent::accept_move(folder, &witness_folder()?)?;
                info!(
                    "{} is now this party's folder; destroy any copy of it",
                    folder.display()
                );
                Ok(())
            }
            Self::Status(Folder { folder }) => {
                let mut first_lock = None;
                for folder in party_folders(folder)? {
                    let Status {
                        parameters,
                        expanded,
                        used,
                        lock,
                    } = quorate_silent::status(&folder, &witness_folder()?)?;
                    let total = parameters.tuples();
                    let state = if expanded { "expanded" } else { "not expanded" };
                    let left = total.saturating_sub(used);
                    let locked = if lock.is_some() { ", locked" } else { "" };
                    print(format!(
                        "{}: {state}, {left} of {total} tuples left{locked}\n",
                        crate::output::one_line(&folder.display().to_string())
                    ))?;
                    first_lock = first_lock.or(lock);
                }
                first_lock.map_or(Ok(()), Err)
            }
            Self::Unlock(Folder { folder }) => {
                party_folders(folder)?.iter().try_for_each(|folder| {
                    let state = if quorate_silent::unlock(folder)? {
                        "is unlocked"
                    } else {
                        "was not locked"
                    };
                    info!("{} {state}", folder.display());
                    Ok(())
                })
            }
        }
    }
}

impl Sign {
    fn run(&self) -> Result<()> {
        check_inputs(&self.files)?;
        let too_much = || {
            Error::input(format!(
                "one command signs at most {MAX_BATCH} files and {} MiB",
                MOST_BYTES >> 20
            ))
        };
        let mut messages = Vec::new();
        let mut bytes = 0;
        for path in &self.files {
            let message = std::mem::take(&mut *files::read(path, MAX_MESSAGE)?);
            bytes += message.len();
            messages.push(message);
            if self.files.len() > MAX_BATCH || bytes > MOST_BYTES {
                return Err(too_much());
            }
        }
        let timeout = self.timeout.or(Settings::TIMEOUT);
        let signing = match &self.addresses[..] {
            [] => launcher(Settings {
                timeout,
                ..Settings::default()
            })?
            .sign(&self.folder.folder, messages)?
            .remove(0),
            addresses => {
                let request = Request {
                    messages,
                    link: Link {
                        timeout,
                        network: Default::default(),
                    },
                };
                quorate_silent::sign_among(
                    &self.folder.folder,
                    &witness_folder()?,
                    addresses,
                    &request,
                )?
            }
        };
        self.files
            .iter()
            .zip(&signing.signatures)
            .try_for_each(|(path, signature)| write_signature(path, signature))?;
        if signing.skipped > 0 {
            tracing::warn!(
                "passed over {} tuples, which another party says are used",
                signing.skipped
            );
        }
        tell_written(&self.files);
        Ok(())
    }
}
