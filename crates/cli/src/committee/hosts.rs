//! What an operator does on their own host: `identity`, `assemble`, `join`, `allow`, `approve`, `seal` and `serve`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{ArgGroup, Args, Subcommand};
use quorate_custody::{Action, Committee, Direction, PublicIdentity, Rule, Secret};
use quorate_programs::{Registry, hd};
use quorate_runtime::{Error, Result, refuse};
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::info;
use zeroize::Zeroizing;

use super::serve::Serve;
use crate::flags::AccessFlag;

#[derive(Subcommand)]
pub enum Command {
    /// Make the identity of a party or a client, on its own host
    Identity {
        /// A new folder; hand out only its identity.toml
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Its name
        #[arg(long)]
        name: String,
        /// Where the others call a party
        #[arg(long, value_name = "HOST:PORT")]
        address: Option<String>,
    },
    /// Write a committee's public file, from its parties' identity.toml
    Assemble {
        #[arg(value_name = "IDENTITY_FILE", required = true)]
        identities: Vec<PathBuf>,
        #[command(flatten)]
        access: AccessFlag,
        /// A new file
        #[arg(long, value_name = "FILE", default_value = "committee.toml")]
        out: PathBuf,
    },
    /// Make an identity a party of a committee, with a policy that allows nothing
    Join(Join),
    /// Add a rule for a client to one party's policy
    Allow(Allow),
    /// Let one party reshare to or from another committee, or go on with a new host
    Approve(Approve),
    /// Encrypt one party's shares under a passphrase or a key file
    Seal(Sealed),
    /// Decrypt them for good
    Unseal(Sealed),
    /// Run one party, until SIGTERM; SIGHUP has it read its policy and open its audit log again
    Serve(Serve),
}

#[derive(Args)]
pub struct Join {
    #[arg(value_name = "PARTY_DIR")]
    folder: PathBuf,
    #[arg(value_name = "COMMITTEE_FILE")]
    committee: PathBuf,
    /// Take the place of this party, which `quorate replace` then completes
    #[arg(long, value_name = "NAME")]
    replace: Option<String>,
    /// Let this party sign in any qualified set, such as two of (3,1). A structure that is not Q2 implies it
    #[arg(long)]
    bare_quorum: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("direction").required(true).args(["to", "from", "replace"]))]
pub struct Approve {
    #[arg(value_name = "PARTY_DIR")]
    folder: PathBuf,
    /// Keys may move to this committee
    #[arg(long, value_name = "COMMITTEE_FILE")]
    to: Option<PathBuf>,
    /// Keys may come from this committee
    #[arg(long, value_name = "COMMITTEE_FILE")]
    from: Option<PathBuf>,
    /// A new host may take the place of this party
    #[arg(long, value_name = "NAME", requires = "by")]
    replace: Option<String>,
    /// That host's identity.toml
    #[arg(long, value_name = "IDENTITY_FILE", requires = "replace", conflicts_with_all = ["to", "from"])]
    by: Option<PathBuf>,
    /// Take keys that are sealed there even while this party has no seal, and so store them in the clear
    #[arg(long, conflicts_with_all = ["to", "replace"])]
    unsealed: bool,
}

#[derive(Args)]
pub struct Allow {
    #[arg(value_name = "PARTY_DIR")]
    folder: PathBuf,
    /// The client's identity.toml
    #[arg(value_name = "IDENTITY_FILE")]
    client: PathBuf,
    /// sign, sign-digest, pubkey, export, keygen, delete, refresh, reshare, measure, or * for all
    #[arg(
        long = "action",
        value_name = "ACTION",
        required = true,
        value_delimiter = ','
    )]
    actions: Vec<Action>,
    /// A key's name, or the start of one and *
    #[arg(long = "key", value_name = "PATTERN", required = true)]
    keys: Vec<String>,
    /// An identity that a master key may derive for, or the start of one and * [default: none]
    #[arg(long = "id", value_name = "PATTERN", allow_hyphen_values = true)]
    identities: Vec<String>,
    /// A path that an hd key may derive at, or one and /* for all that are below it [default: none]
    #[arg(long = "path", value_name = "PATTERN", value_parser = path_pattern)]
    paths: Vec<String>,
    /// The client's units of work a second; one short signature alone takes about 50. It replaces any earlier rate for
    /// what this rule allows [default: 1000, where no earlier rule gives one]
    #[arg(long, value_name = "UNITS", value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
}

/// The pattern in the spelling that the parties match.
fn path_pattern(pattern: &str) -> std::result::Result<String, hd::Error> {
    match pattern.trim() {
        "*" => Ok("m/*".into()),
        pattern => match pattern.strip_suffix("/*") {
            Some(start) => Ok(format!("{}/*", start.parse::<hd::Path>()?)),
            None => Ok(pattern.parse::<hd::Path>()?.to_string()),
        },
    }
}

#[derive(Args)]
pub struct Sealed {
    #[arg(value_name = "PARTY_DIR")]
    pub folder: PathBuf,
    /// A key file, or a file with the passphrase [default: ask]
    #[arg(long, value_name = "FILE", env = "QUORATE_SEAL_FILE")]
    seal_file: Option<PathBuf>,
}

impl Command {
    pub fn run(self, registry: Registry) -> Result<()> {
        match self {
            Self::Identity {
                folder,
                name,
                address,
            } => {
                PublicIdentity::create(&folder, &name, address.as_deref())?;
                info!(
                    "made the identity {name}; hand out {}",
                    folder.join("identity.toml").display()
                )
            }
            Self::Assemble {
                identities,
                access,
                out,
            } => {
                let fingerprint = Committee::assemble(&out, &access.replicated()?, &identities)?;
                info!(
                    "wrote {}, whose fingerprint is {fingerprint}",
                    out.display()
                )
            }
            Self::Join(Join {
                folder,
                committee,
                replace,
                bare_quorum,
            }) => {
                let [name, fingerprint] =
                    Committee::join(&folder, &committee, replace.as_deref(), bare_quorum)?;
                info!(
                    "joined as {name}; compare the fingerprint {fingerprint} with every other operator"
                )
            }
            Self::Allow(Allow {
                folder,
                client,
                actions,
                keys,
                identities,
                paths,
                rate,
            }) => {
                Rule::new(
                    &PublicIdentity::read(&client)?,
                    actions,
                    keys,
                    [identities, paths].concat(),
                    rate.unwrap_or(Rule::RATE),
                )
                .add_to(&folder, rate.is_some())?;
                info!("added the rule to {}", folder.join("policy.toml").display())
            }
            Self::Approve(approve) => info!(
                "approved the committee whose fingerprint is {}",
                approve.run()?
            ),
            Self::Seal(party) => {
                info!(
                    "sealed {} shares",
                    quorate_custody::seal(&party.folder, &|| party.secret())?
                )
            }
            Self::Unseal(party) => {
                info!(
                    "unsealed {} shares",
                    quorate_custody::unseal(&party.folder, &|| party.secret())?
                )
            }
            Self::Serve(serve) => return serve.run(registry),
        }
        Ok(())
    }
}

impl Approve {
    /// Gives the fingerprint that it has approved.
    fn run(self) -> Result<String> {
        if let (Some(name), Some(host)) = (&self.replace, &self.by) {
            return quorate_custody::approve_replacement(
                &self.folder,
                name,
                &PublicIdentity::read(host)?,
            );
        }
        let direction = if self.to.is_some() {
            Direction::To
        } else {
            Direction::From
        };
        quorate_custody::approve(
            &self.folder,
            direction,
            &self.to.or(self.from).unwrap_or_default(),
            self.unsealed,
        )
    }
}

impl Sealed {
    pub fn secret(&self) -> Result<Secret> {
        seal_secret(self.seal_file.as_deref(), !Secret::is_needed(&self.folder))
    }
}

/// The secret in `file`, or else from the terminal, where a passphrase that `is_new` is asked for twice.
pub fn seal_secret(file: Option<&std::path::Path>, is_new: bool) -> Result<Secret> {
    if let Some(path) = file {
        return Secret::read(path);
    }
    let ask = |prompt: &str| {
        let typed = std::io::stdin()
            .is_terminal()
            .then(|| rpassword::prompt_password(prompt).ok())
            .flatten();
        typed.map(Zeroizing::new).ok_or_else(|| {
            Error::input("name the passphrase or key file with --seal-file or QUORATE_SEAL_FILE")
        })
    };
    let passphrase = ask("Passphrase: ")?;
    if is_new && ask("Again: ")? != passphrase {
        refuse!("the passphrases differ");
    }
    Secret::new(passphrase.as_bytes())
}

/// A flag that SIGTERM or SIGINT sets. A second signal ends the process at once.
pub fn stop_flag() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_conditional_shutdown(signal, 3, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}
