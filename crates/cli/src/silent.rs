//! `quorate silent`: ECDSA from dealt seeds.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use quorate_custody::{Error, Result};
use quorate_files::{self as files};
use quorate_programs::ecdsa::MAX_MESSAGE;
use quorate_silent::{
    Launcher, Lpn, MAX_BATCH, Parameters, Request, Standing, party_folders, witness_folder,
};

use crate::engine::{TIMEOUT, own_path};
use crate::progress::Progress;
use crate::sign::{check_inputs, tell_written, write_signature};
use crate::{print, tell};

/// The most bytes in all the files of one command.
const MOST_BYTES: usize = 256 << 20;

#[derive(Subcommand)]
pub enum Command {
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
    /// The dealer's folder, or one party's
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
    /// Give up on a party that is silent for so long
    #[arg(long, value_name = "SECONDS", env = "QUORATE_TIMEOUT", default_value_t = TIMEOUT)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    text.to_socket_addrs()?.next().ok_or_else(|| std::io::Error::other("the host has no address"))
}

fn launcher() -> Result<Launcher> {
    Ok(Launcher { program: own_path()?, witnesses: witness_folder()? })
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Deal { folder, sizes } => {
                let parameters = sizes.read()?;
                let (public_key, _) = quorate_silent::deal(folder, parameters)?;
                tell(format!(
                    "dealt {} seeds, for {} signatures, in {}",
                    parameters.parties(),
                    parameters.tuples(),
                    folder.display()
                ));
                tell(
                    "move each party's folder to its host, and keep no copy: a tuple that is used twice gives the key away",
                );
                print(public_key.to_pem())
            }
            Self::Expand(Folder { folder }) => {
                let (folders, launcher, progress) = (party_folders(folder)?, launcher()?, Progress::new());
                for (party, folder) in folders.iter().enumerate() {
                    progress.next(party..party + 1, folders.len());
                    launcher
                        .expand(folder, &progress.listener())
                        .map_err(|error| error.advise("nothing was spent"))?;
                }
                drop(progress);
                tell(format!("expanded {} seed{}", folders.len(), if folders.len() == 1 { "" } else { "s" }));
                Ok(())
            }
            Self::Sign(sign) => sign.run(),
            Self::Moved { folder } => {
                quorate_silent::accept_move(folder, &witness_folder()?)?;
                tell(format!("{} is now this party's folder; destroy any copy of it", folder.display()));
                Ok(())
            }
            Self::Status(Folder { folder }) => {
                let mut first_lock = None;
                for folder in party_folders(folder)? {
                    let Standing { parameters, expanded, used, lock } =
                        quorate_silent::standing(&folder, &witness_folder()?)?;
                    let (total, state) =
                        (parameters.tuples(), if expanded { "expanded" } else { "not expanded" });
                    let (left, locked) =
                        (total.saturating_sub(used), if lock.is_some() { ", locked" } else { "" });
                    print(format!("{}: {state}, {left} of {total} tuples left{locked}\n", folder.display()))?;
                    first_lock = first_lock.or(lock);
                }
                first_lock.map_or(Ok(()), Err)
            }
            Self::Unlock(Folder { folder }) => party_folders(folder)?.iter().try_for_each(|folder| {
                let state = if quorate_silent::unlock(folder)? { "is unlocked" } else { "was not locked" };
                tell(format!("{} {state}", folder.display()));
                Ok(())
            }),
        }
    }
}

impl Sign {
    fn run(&self) -> Result<()> {
        check_inputs(&self.files)?;
        let too_much = || {
            Error::input(format!("one command signs at most {MAX_BATCH} files and {} MiB", MOST_BYTES >> 20))
        };
        let (mut messages, mut bytes) = (Vec::new(), 0);
        for path in &self.files {
            let message = std::mem::take(&mut *files::read(path, MAX_MESSAGE)?);
            bytes += message.len();
            messages.push(message);
            if self.files.len() > MAX_BATCH || bytes > MOST_BYTES {
                return Err(too_much());
            }
        }
        let request =
            Request { messages, timeout: Duration::from_secs(self.timeout), network: Default::default() };
        let signing = match &self.addresses[..] {
            [] => launcher()?.sign(&self.folder.folder, request)?.remove(0),
            addresses => {
                quorate_silent::sign_among(&self.folder.folder, &witness_folder()?, addresses, &request)?
            }
        };
        self.files
            .iter()
            .zip(&signing.signatures)
            .try_for_each(|(path, signature)| write_signature(path, signature))?;
        if signing.skipped > 0 {
            tell(format!(
                "warning: passed over {} tuples, which another party says are used",
                signing.skipped
            ));
        }
        tell_written(&self.files);
        Ok(())
    }
}
