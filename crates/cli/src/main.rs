//! The `quorate` command. Results go to standard output, and progress and messages to standard error.

mod agent;
mod backup;
mod circuit;
mod cost;
mod engine;
mod flags;
mod hosts;
mod identities;
mod keys;
mod network;
mod out_folder;
mod prf;
mod programs;
mod progress;
mod renewal;
mod run;
mod sign;
mod silent;
mod status;
mod sweep;
mod verify;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use quorate_custody::{Error, Fault, Result};
use rustix::process::{DumpableBehavior, Resource, Rlimit, set_dumpable_behavior, setrlimit};

/// The engine allocates a few small vectors in every round, and many large ones in every chunk.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_STATUSES: &str = "\
Exit status:
  0  done
  1  the signature is not valid
  2  bad usage or input, or a stated limit was passed
  3  a party is unreachable, timed out or refused the request
  4  a check failed, a stored share is damaged, or the key is locked";

/// Threshold signing and key derivation: several parties make an ordinary signature, and none sees the key
#[derive(Parser)]
#[command(name = "quorate", version, after_help = EXIT_STATUSES)]
enum Command {
    /// Run a program among party processes on a throwaway key, check it, and report its cost
    Run(run::Run),
    /// Predict the rounds, bytes and time of a program, without running it
    Cost(cost::Cost),
    /// Write a program as assembly and circuits for SCALE-MAMBA
    Emit(run::Emit),
    /// Make a committee on this machine
    Init(keys::Init),
    /// Make a shared key, or split an existing one
    Keygen(keys::Keygen),
    /// Print a public key
    Pubkey(keys::Pubkey),
    /// Sign files, each to FILE.sig
    Sign(sign::Sign),
    /// Verify a signature
    Verify(verify::Verify),
    /// Write out a key that an exportable master key derives
    Export(keys::Export),
    /// Show the parties, the keys and any lock
    Status(status::Status),
    /// Unlock a key at one party, after a failed check
    Unlock(status::Unlock),
    #[command(flatten)]
    Renewal(renewal::Command),
    /// Offer the committee's Ed25519 keys to ssh, ssh-keygen and git
    Agent(agent::Agent),
    #[command(flatten)]
    Hosts(hosts::Command),
    #[command(flatten)]
    Backup(backup::Command),
    /// Sign with ECDSA among parties of which all but one may be corrupt, from dealt seeds
    #[command(subcommand)]
    Silent(silent::Command),
    /// Evaluate the lattice GGM PRF in the clear, at a point or in counter mode
    Prf(prf::Prf),
    /// Print a shell's completions
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Export, count and evaluate Boolean circuits
    #[command(subcommand)]
    Circuit(circuit::Command),
    /// The steps of scripts/sweep
    #[command(hide = true, subcommand)]
    Sweep(sweep::Command),
    /// One party, which another command starts and talks to over its pipes
    #[command(hide = true)]
    Party {
        folder: Option<PathBuf>,
        #[arg(long, env = "QUORATE_SEAL_FILE")]
        seal_file: Option<PathBuf>,
        /// Be a party of silent ECDSA, whose second count is kept in this folder
        #[arg(long)]
        silent: Option<PathBuf>,
    },
    /// The process beside one SCALE-MAMBA player, which `run` starts
    #[command(hide = true)]
    Companion,
}

fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .without_time()
        .with_level(false)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    if let Err(error) = forbid_dumps() {
        tell(format!("error: core dumps cannot be turned off: {error}"));
        return ExitCode::from(2);
    }
    let given = Command::command().get_matches();
    let result = match Command::from_arg_matches(&given).unwrap_or_else(|error| error.exit()) {
        Command::Run(command) => command.run(given.subcommand_matches("run").unwrap_or(&given)),
        Command::Cost(command) => command.run(),
        Command::Emit(command) => command.run(),
        Command::Companion => quorate_bench::scale::accompany(),
        Command::Sweep(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Keygen(command) => command.run(),
        Command::Pubkey(command) => command.run(),
        Command::Sign(command) => command.run(),
        Command::Verify(command) => match command.run() {
            Ok(false) => return ExitCode::from(1),
            valid => valid.map(drop),
        },
        Command::Export(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Unlock(command) => command.run(),
        Command::Renewal(command) => command.run(),
        Command::Agent(command) => command.run(),
        Command::Hosts(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Silent(command) => command.run(),
        Command::Prf(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "quorate", &mut script);
            print(script)
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Command::command(), &folder))
            .map_err(|error| Error::file(&folder, error)),
        Command::Circuit(command) => command.run(),
        Command::Party { folder: Some(folder), silent: Some(witnesses), .. } => {
            quorate_silent::serve_pipes(&folder, &witnesses).map_err(Error::input)
        }
        Command::Party { folder, seal_file, .. } => {
            quorate_custody::party::serve_pipes(folder.as_deref(), seal_file.as_deref()).map_err(Error::input)
        }
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    tell(format!("error: {error}"));
    ExitCode::from(match error.fault {
        Fault::Input => 2,
        Fault::Unavailable => 3,
        Fault::Check => 4,
    })
}

/// Keeps this process's memory out of core files, and away from the debuggers of other processes of its user. The limit
/// alone would not stop a system that pipes its dumps to a collector.
fn forbid_dumps() -> rustix::io::Result<()> {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
}

/// Writes a result. A reader that has stopped reading, as `head` does, is no error.
fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::input(error).within("standard output"))
        }
        _ => Ok(()),
    }
}

/// Writes a secret. A file that the shell has opened for it is first closed to other users.
fn print_secret(bytes: &[u8]) -> Result<()> {
    use rustix::fs::{FileType, Mode, fchmod, fstat};
    let out = std::io::stdout();
    if fstat(&out).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_file()) {
        fchmod(&out, Mode::RUSR | Mode::WUSR)
            .map_err(|error| Error::input(error).within("standard output"))?;
    }
    print(bytes)
}

/// Writes a message, if anyone is there to read it.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
