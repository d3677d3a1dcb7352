//! `quorate status` and `unlock`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use quorate_custody::{KeyName, KeyState, Purpose};
use quorate_runtime::{Error, ErrorKind, Result};
use tracing::info;

use crate::flags::CommitteeFlags;
use crate::output::print_text;
use crate::progress::Progress;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Status {
    /// Shows all that can be learned, and then fails if a party is missing, a share damaged or a key locked.
    pub fn run(&self) -> Result<()> {
        let mut client = self.committee.open(Purpose::Use, &Progress::new())?;
        let mut text = format!("access structure ({})\n\n", client.access());
        let mut keys = BTreeMap::<KeyName, Vec<(String, KeyState)>>::new();
        let mut faults = Vec::new();
        let mut status = client.status();
        for (party, states) in status.parties {
            match states {
                Ok(states) => {
                    let _ = writeln!(text, "{party}: up");
                    for key in states {
                        keys.entry(key.name.clone())
                            .or_default()
                            .push((party.clone(), key));
                    }
                }
                Err(error) if error.kind == ErrorKind::Refused => {
                    let _ = writeln!(text, "{party}: refuses: {error}");
                    faults.push(error.within(party));
                }
                Err(error) => {
                    let _ = writeln!(text, "{party}: down: {error}");
                    faults.push(Error::unavailable(format!("{party} is down")));
                }
            }
        }
        text += if keys.is_empty() { "\nno keys\n" } else { "\n" };
        for (name, copies) in keys {
            let _ = match copies.iter().find_map(|(_, key)| key.info.as_ref().ok()) {
                Some(info) => {
                    let public_key = (!info.public_key.is_empty())
                        .then(|| format!(", public key {}", hex::encode(&info.public_key)));
                    let exportable = if info.exportable { ", exportable" } else { "" };
                    writeln!(
                        text,
                        "{name}: {}, epoch {}{}{exportable}",
                        info.key_type,
                        info.epoch,
                        public_key.unwrap_or_default()
                    )
                }
                None => writeln!(text, "{name}:"),
            };
            for (party, cause) in copies
                .iter()
                .filter_map(|(party, key)| Some((party, key.lock.as_ref()?)))
            {
                let _ = writeln!(text, "  locked at {party} because {cause}");
                faults.push(Error::new(
                    ErrorKind::Locked,
                    format!("the key {name} is locked"),
                ));
            }
            if let Some(error) = status.faults.remove(&name) {
                let _ = writeln!(text, "  {error}");
                faults.push(Error::new(
                    error.kind,
                    format!("the key {name} cannot be used"),
                ));
            }
        }
        print_text(&text)?;
        faults
            .into_iter()
            .max_by_key(|error| error.fault())
            .map_or(Ok(()), Err)
    }
}

#[derive(Args)]
pub struct Unlock {
    /// One party's folder, such as DIR/party-1
    #[arg(value_name = "PARTY_DIR")]
    folder: PathBuf,
    /// The key [default: the only one]
    #[arg(long, value_name = "NAME")]
    key: Option<KeyName>,
}

impl Unlock {
    pub fn run(self) -> Result<()> {
        match quorate_custody::unlock(&self.folder, self.key)? {
            (name, Some(cause)) => info!("unlocked {name} here, which was locked because {cause}"),
            (name, None) => info!("{name} is not locked here"),
        }
        Ok(())
    }
}
