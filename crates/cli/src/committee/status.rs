//! `quorate status` and `unlock`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use quorate_custody::{KeyName, KeyState, Purpose, Standing};
use quorate_runtime::{Error, ErrorKind, Result};
use tracing::info;

use crate::flags::CommitteeFlags;
use crate::output::{one_line, print};
use crate::progress::Progress;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    committee: CommitteeFlags,
}

impl Status {
    /// Shows all that can be learned, and then fails if a party is missing or sick, a share damaged, or a key locked or barred.
    pub fn run(&self) -> Result<()> {
        let mut client = self.committee.open(Purpose::Use, &Progress::new())?;
        let mut lines = vec![
            format!("access structure ({})", client.access()),
            String::new(),
        ];
        let mut keys = BTreeMap::<KeyName, Vec<(usize, KeyState)>>::new();
        let mut faults = Vec::new();
        let mut status = client.status();
        let names = status
            .parties
            .iter()
            .map(|(name, _)| name.clone())
            .collect_vec();
        for (number, (party, states)) in status.parties.into_iter().enumerate() {
            match states {
                Ok(states) => {
                    lines.push(format!("{party}: up"));
                    for trouble in &status.troubles[number] {
                        lines.push(format!("  it says: {trouble}"));
                        faults.push(Error::unavailable(format!("{party} says: {trouble}")));
                    }
                    for key in states {
                        keys.entry(key.name.clone())
                            .or_default()
                            .push((number, key));
                    }
                }
                Err(error) if error.kind == ErrorKind::Refused => {
                    lines.push(format!("{party}: refuses: {error}"));
                    faults.push(error.within(party));
                }
                Err(error) => {
                    lines.push(format!("{party}: down: {error}"));
                    faults.push(Error::unavailable(format!("{party} is down")));
                }
            }
        }
        lines.push(String::new());
        lines.extend(keys.is_empty().then(|| "no keys".into()));
        for (name, copies) in keys {
            lines.push(
                match copies.iter().find_map(|(_, key)| key.info.as_ref().ok()) {
                    Some(info) => {
                        let public_key = (!info.public_key.is_empty())
                            .then(|| format!(", public key {}", hex::encode(&info.public_key)));
                        let exportable = if info.exportable { ", exportable" } else { "" };
                        format!(
                            "{name}: {}, epoch {}{}{exportable}",
                            info.key_type,
                            info.epoch,
                            public_key.unwrap_or_default()
                        )
                    }
                    None => format!("{name}:"),
                },
            );
            faults.extend(write_standings(&mut lines, &name, &names, &copies));
            if let Some(error) = status.faults.remove(&name) {
                lines.push(format!("  {error}"));
                faults.push(Error::new(
                    error.kind,
                    format!("the key {name} cannot be used at every party"),
                ));
            }
        }
        // No party's words can pass for a line about another.
        print(lines.iter().map(|line| one_line(line) + "\n").join(""))?;
        faults
            .into_iter()
            .max_by_key(|error| error.fault())
            .map_or(Ok(()), Err)
    }
}

/// Adds each party's own account of the checks that have failed with the key `name`, and gives the fault if there are any.
fn write_standings(
    lines: &mut Vec<String>,
    name: &KeyName,
    names: &[String],
    copies: &[(usize, KeyState)],
) -> Option<Error> {
    let named = |parties: &[usize]| {
        parties
            .iter()
            .filter_map(|party| names.get(party.checked_sub(1)?))
            .join(", ")
    };
    let mut fault = None;
    let mut sets = Vec::new();
    for (party, key) in copies {
        match &key.standing {
            Standing::Locked(cause) => {
                lines.push(format!("  locked at {} because {cause}", names[*party]));
                fault = Some(Error::new(
                    ErrorKind::Locked,
                    format!("the key {name} is locked"),
                ));
            }
            // A party knows only of sessions that it was in.
            Standing::Open(bars) => {
                for bar in bars.iter().filter(|bar| bar.parties.contains(&(party + 1))) {
                    lines.push(format!(
                        "  {} bars {{{}}} because {}",
                        names[*party],
                        named(&bar.parties),
                        bar.cause
                    ));
                    sets.push(&bar.parties);
                }
            }
        }
    }
    let common = (1..=names.len())
        .filter(|party| sets.iter().all(|set| set.contains(party)))
        .collect_vec();
    if !sets.is_empty() && !common.is_empty() {
        lines.push(format!("  every failed set has {}", named(&common)));
    }
    fault.or((!sets.is_empty()).then(|| {
        Error::new(
            ErrorKind::Barred,
            format!("some parties are barred from the key {name}"),
        )
    }))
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
        let (name, causes) = quorate_custody::unlock(&self.folder, self.key)?;
        if causes.is_empty() {
            info!("{name} is not locked here");
        }
        for cause in causes {
            info!("unlocked {name} here, which was locked because {cause}");
        }
        Ok(())
    }
}
