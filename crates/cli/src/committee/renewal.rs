//! `quorate refresh`, `reshare`, `repair`, `replace` and `delete`.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use quorate_custody::{Committee, Coordinator, KeyName, PublicIdentity, Purpose, Repaired};
use quorate_runtime::{About, Error, Result, refuse};
use tracing::info;

use crate::flags::CommitteeFlags;
use crate::progress::Progress;

const AFTER_REFRESH: &str = "back the parties up again";

#[derive(Subcommand)]
pub enum Command {
    /// Renew every key's shares and the parties' TLS keys; public keys and signatures stay the same
    Refresh {
        /// Only this key; it can be given more than once [default: all]
        #[arg(long = "key", value_name = "NAME")]
        keys: Vec<KeyName>,
        #[command(flatten)]
        committee: CommitteeFlags,
    },
    /// Give every party new shares and a new TLS key, from a qualified set whose shares still match
    Repair(CommitteeFlags),
    /// Have a new host take the place of one party, which may be lost; the other operators must have approved it
    Replace {
        /// The party that goes
        name: String,
        /// The identity.toml of the new host, which has joined with --replace and is being served
        #[arg(long, value_name = "IDENTITY_FILE")]
        by: PathBuf,
        #[command(flatten)]
        committee: CommitteeFlags,
    },
    /// Move keys to another committee; a qualified set of the old parties is enough
    Reshare {
        /// The new committee's folder
        #[arg(long, value_name = "NEW_DIR")]
        to: PathBuf,
        /// Only this key [default: all]
        #[arg(long, value_name = "NAME")]
        key: Option<KeyName>,
        #[command(flatten)]
        committee: CommitteeFlags,
    },
    /// Destroy every party's share of a key
    Delete {
        /// The key
        #[arg(long, value_name = "NAME")]
        key: KeyName,
        /// Confirm that the key, and all that it derives, is to be lost for good
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        committee: CommitteeFlags,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let progress = Progress::new();
        match self {
            Self::Refresh { keys, committee } => {
                let mut client = committee.open(Purpose::Change, &progress)?;
                let names = chosen(&mut client, keys)?;
                client.refresh(&names)?;
                info!("refreshed {} keys; {AFTER_REFRESH}", names.len());
            }
            Self::Repair(committee) => {
                report(committee.open(Purpose::Repair, &progress)?.repair()?)?
            }
            Self::Replace {
                name,
                by,
                committee,
            } => {
                let host = PublicIdentity::read(&by)?;
                report(
                    committee
                        .open(Purpose::Change, &progress)?
                        .replace(&name, &host)?,
                )?;
                info!(
                    "The shares of {name} are of no use with the new ones. Destroy them, and the parties' old backups."
                );
            }
            Self::Reshare { to, key, committee } => reshare(&committee, &to, key, &progress)?,
            Self::Delete {
                key, yes: false, ..
            } => {
                refuse!("this destroys the key {key} for good; add --yes to confirm");
            }
            Self::Delete { key, committee, .. } => {
                committee.open(Purpose::Change, &progress)?.delete(&key)?;
                info!("deleted the key {key}; the parties' backups still hold it");
            }
        }
        Ok(())
    }
}

fn report(keys: Vec<Repaired>) -> Result<()> {
    let mut errors = Vec::new();
    for Repaired { name, from } in keys {
        match from {
            Ok(parties) => info!("renewed {name} from the shares of {}", parties.join(", ")),
            Err(error) => errors.push(error.within(name)),
        }
    }
    info!("the parties have new TLS keys; {AFTER_REFRESH}");
    gravest(errors)
}

/// The keys that were `named`, or else all that the committee has.
fn chosen(
    client: &mut Coordinator,
    named: impl IntoIterator<Item = KeyName>,
) -> Result<BTreeSet<KeyName>> {
    let named = BTreeSet::from_iter(named);
    if named.is_empty() {
        return client.all_names();
    }
    named
        .iter()
        .try_for_each(|name| client.key(Some(name.clone())).map(drop))
        .map(|()| named)
}

fn reshare(
    committee: &CommitteeFlags,
    to: &Path,
    key: Option<KeyName>,
    progress: &Progress,
) -> Result<()> {
    let open = |folder: &Path| committee.open_at(folder, Purpose::Change, progress);
    let inode = |folder: &Path| {
        Committee::open(folder)?;
        folder
            .metadata()
            .map(|folder| (folder.dev(), folder.ino()))
            .about(folder)
    };
    // Both folders are locked in one order, so two moves in opposite directions do not wait for each other.
    let from = &committee.committee;
    let (mut old, mut new) = match inode(from)?.cmp(&inode(to)?) {
        std::cmp::Ordering::Less => (open(from)?, open(to)?),
        std::cmp::Ordering::Greater => open(to).and_then(|new| Ok((open(from)?, new)))?,
        std::cmp::Ordering::Equal => {
            refuse!(
                "the keys are in that committee already; `quorate refresh` renews their shares"
            );
        }
    };
    let moves_all = key.is_none();
    let names = chosen(&mut old, key)?;
    if names.is_empty() {
        refuse!("the committee has no key to reshare");
    }
    // A key that cannot move keeps none of the others back, but a party that has cheated is given no more.
    let mut errors = Vec::new();
    for name in &names {
        match old.reshare(name, &mut new) {
            Ok(key) => info!("moved {name} to {}, at epoch {}", to.display(), key.epoch),
            Err(error) => errors.push(error.within(name)),
        }
        if errors.last().is_some_and(|error| error.is_failed_check()) {
            break;
        }
    }
    gravest(errors)?;
    old.absences()
        .iter()
        .for_each(|absence| tracing::warn!("a party was away, and keeps its shares: {absence}"));
    if old.all_names().is_ok_and(|left| left.is_empty()) {
        info!(
            "No key is left in the old committee. Back up the new parties; then destroy the old parties' backups, and the folder of any that was away."
        );
    } else if moves_all {
        return Err(Error::unavailable("the old committee may still hold keys")
            .advise("keep its backups, and run this again"));
    } else {
        info!("The old committee holds other keys, so keep its parties and their backups.");
    }
    Ok(())
}

/// Tells all of `errors` but the gravest, which it returns.
pub fn gravest(mut errors: Vec<Error>) -> Result<()> {
    errors.sort_by_key(|error| error.fault());
    let gravest = errors.pop();
    errors.iter().for_each(|error| tracing::error!("{error}"));
    gravest.map_or(Ok(()), Err)
}
