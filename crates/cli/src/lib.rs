//! The `quorate` command as a library, and all that a crate needs to add a program to it.
//!
#![doc = include_str!("../../../docs/programs.md")]

mod circuit;
mod committee;
mod flags;
mod measure;
mod output;
mod prf;
mod progress;
mod silent;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
pub use quorate_algebra::{self as algebra, Access, Curve};
pub use quorate_circuits as circuits;
use quorate_custody::Purpose;
pub use quorate_dsl as dsl;
pub use quorate_engine::{Engine, Options};
pub use quorate_programs::{self as programs, Registry};
use quorate_runtime::{About, Fault, Result};
pub use quorate_runtime::{Error, ErrorKind, run_locally};
use rustix::process::{Resource, Rlimit, setrlimit};
use tracing::info;

use self::committee::{agent, audit, backup, gateway, hosts, keys, recover, renewal, sign, status};
use self::measure::{cost, emit, play, run, sweep};
use self::output::print;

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
    Emit(emit::Emit),
    /// Run what `emit` has written, on the SCALE-MAMBA that $SCALE_HOME names
    Play(play::Play),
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
    /// Offer the committee's Ed25519 and P-256 keys to ssh, ssh-keygen and git
    Agent(agent::Agent),
    /// Sign for the clients of Vault's and OpenBao's Transit API, over HTTP
    Gateway(gateway::Gateway),
    #[command(flatten)]
    Hosts(hosts::Command),
    #[command(flatten)]
    Backup(backup::Command),
    /// Check backups, or put the keys together from those of a qualified set, offline
    Recover(recover::Recover),
    /// Check that no line of one party's audit log has been changed or cut out
    Audit(audit::Audit),
    /// Sign with ECDSA among parties of which all but one may be corrupt, from seeds
    #[command(subcommand)]
    Silent(silent::Command),
    /// Evaluate the lattice GGM PRF in the clear, at a point or in counter mode
    Prf(prf::Prf),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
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
    Party(Party),
    /// The process beside one SCALE-MAMBA player, which `run` starts
    #[command(hide = true)]
    Companion {
        /// Where the others reach it, if it has a host of its own
        #[arg(long)]
        address: Option<String>,
    },
}

/// Without a folder, a party only takes measurements.
#[derive(clap::Args)]
struct Party {
    folder: Option<PathBuf>,
    #[arg(long, default_value_t = Purpose::Use)]
    purpose: Purpose,
    #[arg(long, env = "QUORATE_SEAL_FILE")]
    seal_file: Option<PathBuf>,
    /// Be a party of silent ECDSA, whose second count is kept in this folder
    #[arg(long)]
    silent: Option<PathBuf>,
    /// Where the others reach it, if it has a host of its own
    #[arg(long, conflicts_with = "folder")]
    address: Option<String>,
    /// Where it deviates
    #[arg(long, conflicts_with = "folder")]
    cheat: Option<String>,
}

/// The whole command line, with the programs of `registry`. Parties are started from the same binary, so they have
/// those programs too.
pub fn main(registry: Registry) -> ExitCode {
    output::show_messages();
    if let Err(error) = forbid_dumps() {
        tracing::error!("core dumps cannot be turned off: {error}");
        return ExitCode::from(2);
    }
    let is_plain = || std::env::args_os().all(|word| output::is_plain(&word.to_string_lossy()));
    let given = match command_line(&registry).try_get_matches() {
        Ok(given) => given,
        // The parser would quote the argument as it is.
        Err(error) if error.use_stderr() && !is_plain() => {
            info!("{}", error.render().to_string().trim_end());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let command = Command::from_arg_matches(&given).unwrap_or_else(|error| error.exit());
    command
        .run(registry, given.subcommand().map_or(&given, |(_, own)| own))
        .unwrap_or_else(|error| {
            tracing::error!("{error}");
            ExitCode::from(match error.fault() {
                Fault::Input => 2,
                Fault::Unavailable => 3,
                Fault::Check => 4,
            })
        })
}

fn command_line(registry: &Registry) -> clap::Command {
    let with_programs = |command| flags::programs::offer(command, registry);
    ignore_case(Command::command())
        .mut_subcommand("run", |run| run::hide_unused_flags(with_programs(run)))
        .mut_subcommand("cost", with_programs)
        .mut_subcommand("emit", with_programs)
}

/// Lets every name in a list of choices be typed in any letter case.
fn ignore_case(command: clap::Command) -> clap::Command {
    command
        .mut_args(|flag| {
            let has_choices = flag.get_action().takes_values();
            flag.ignore_case(has_choices)
        })
        .mut_subcommands(ignore_case)
}

impl Command {
    /// Whether it neither reads nor writes a stored key. A party that has a folder refuses for itself.
    fn is_keyless(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Run(_)
                | Cost(_)
                | Emit(_)
                | Play(_)
                | Sweep(_)
                | Verify(_)
                | Circuit(_)
                | Party(_)
                | Companion { .. }
                | Completions { .. }
                | Man { .. }
        )
    }

    /// `given` is this command's part of the command line.
    fn run(self, registry: Registry, given: &ArgMatches) -> Result<ExitCode> {
        if !self.is_keyless() {
            quorate_runtime::require_honest_build()?;
        }
        match self {
            Self::Run(command) => command.run(&registry, given),
            Self::Cost(command) => command.run(&registry, given),
            Self::Emit(command) => command.run(&registry, given),
            Self::Play(command) => command.run(&registry),
            Self::Sweep(command) => command.run(&registry),
            Self::Init(command) => command.run(),
            Self::Keygen(command) => command.run(),
            Self::Pubkey(command) => command.run(),
            Self::Sign(command) => command.run(),
            Self::Verify(command) => return command.run().map(|valid| u8::from(!valid).into()),
            Self::Export(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Unlock(command) => command.run(),
            Self::Renewal(command) => command.run(),
            Self::Agent(command) => command.run(),
            Self::Hosts(command) => command.run(registry),
            Self::Gateway(command) => command.run(),
            Self::Backup(command) => command.run(),
            Self::Recover(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Silent(command) => command.run(),
            Self::Prf(command) => command.run(),
            Self::Circuit(command) => command.run(given),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut command_line(&registry),
                    "quorate",
                    &mut script,
                );
                print(script)
            }
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command_line(&registry), &folder))
                .about(&folder),
            Self::Party(Party {
                folder,
                purpose,
                seal_file,
                silent,
                address,
                cheat,
            }) => match (folder, silent) {
                (None, _) => quorate_runtime::serve_measurements(
                    &registry,
                    address.as_deref(),
                    cheat.as_deref(),
                ),
                (Some(folder), None) => {
                    quorate_custody::serve_pipes(&folder, purpose, seal_file.as_deref())
                }
                (Some(folder), Some(witnesses)) => quorate_silent::serve_pipes(&folder, &witnesses),
            }
            .map_err(Error::input),
            Self::Companion { address } => {
                quorate_bench::scale::accompany(&registry, address.as_deref())
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

/// Keeps this process's memory out of core files, and on Linux away from the debuggers of other processes of its user. The limit
/// alone would not stop a system that pipes its dumps to a collector.
fn forbid_dumps() -> rustix::io::Result<()> {
    setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )?;
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(())
}
