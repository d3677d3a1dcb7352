//! `quorate status` and `unlock`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use quorate_custody::{Coordinator, KeyName, KeyState, KeyType, Purpose, Standing};
use quorate_runtime::{Error, ErrorKind, Result};
use serde::Serialize;
use tracing::info;

use crate::flags::CommitteeFlags;
use crate::output::{json_line, one_line, print};
use crate::progress::Progress;

#[derive(Args)]
pub struct Status {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    committee: CommitteeFlags,
}

/// The fields are those of `--json`. Parties are counted from 1.
#[derive(Serialize)]
struct Report {
    ok: bool,
    access: String,
    parties: Vec<Party>,
    keys: Vec<Key>,
    #[serde(skip)]
    faults: Vec<Error>,
}

#[derive(Serialize)]
struct Party {
    party: usize,
    name: String,
    state: &'static str,
    error: Option<String>,
    troubles: Vec<String>,
}

#[derive(Serialize)]
struct Key {
    name: KeyName,
    #[serde(rename = "type")]
    key_type: Option<KeyType>,
    epoch: Option<u64>,
    public_key: Option<String>,
    exportable: bool,
    locks: Vec<Lock>,
    /// The parties that are in every set that is barred.
    suspects: Vec<usize>,
    error: Option<String>,
}

/// One party's own account of a check that has failed.
#[derive(Serialize)]
struct Lock {
    party: usize,
    /// The set that it bars, unless it has locked the key.
    barred: Option<Vec<usize>>,
    cause: String,
}

impl Status {
    /// Shows all that can be learned, and then fails if a party is missing or sick, a share damaged, or a key locked or barred.
    pub fn run(&self) -> Result<()> {
        let report = Report::of(&mut self.committee.open(Purpose::Use, &Progress::new())?);
        // No party's words can pass for a line about another.
        print(if self.json {
            json_line(&report)?
        } else {
            report
                .lines()
                .iter()
                .map(|line| one_line(line) + "\n")
                .join("")
        })?;
        report
            .faults
            .into_iter()
            .max_by_key(|error| error.fault())
            .map_or(Ok(()), Err)
    }
}

impl Report {
    fn of(client: &mut Coordinator) -> Self {
        let mut status = client.status();
        let mut copies = BTreeMap::<KeyName, Vec<(usize, KeyState)>>::new();
        let (mut parties, mut keys, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for (party, (name, states), troubles) in
            itertools::izip!(1.., status.parties, status.troubles)
        {
            faults.extend(
                troubles
                    .iter()
                    .map(|trouble| Error::unavailable(format!("{name} says: {trouble}"))),
            );
            let error = states.as_ref().err().map(Error::to_string);
            let state = match states {
                Ok(states) => {
                    states.into_iter().for_each(|key| {
                        copies
                            .entry(key.name.clone())
                            .or_default()
                            .push((party, key))
                    });
                    "up"
                }
                Err(error) if error.kind == ErrorKind::Refused => {
                    faults.push(error.within(&name));
                    "refuses"
                }
                Err(_) => {
                    faults.push(Error::unavailable(format!("{name} is down")));
                    "down"
                }
            };
            parties.push(Party {
                party,
                name,
                state,
                error,
                troubles,
            });
        }
        for (name, copies) in copies {
            let error = status.faults.remove(&name);
            let key = Key::of(name, &copies, parties.len(), error.as_ref());
            let name = &key.name;
            if key.locks.iter().any(|lock| lock.barred.is_none()) {
                faults.push(Error::new(
                    ErrorKind::Locked,
                    format!("the key {name} is locked"),
                ));
            } else if !key.locks.is_empty() {
                faults.push(Error::new(
                    ErrorKind::Barred,
                    format!("some parties are barred from the key {name}"),
                ));
            }
            faults.extend(error.map(|error| {
                Error::new(
                    error.kind,
                    format!("the key {name} cannot be used at every party"),
                )
            }));
            keys.push(key);
        }
        Self {
            ok: faults.is_empty(),
            access: client.access().to_string(),
            parties,
            keys,
            faults,
        }
    }

    fn lines(&self) -> Vec<String> {
        let named = |parties: &[usize]| {
            parties
                .iter()
                .filter_map(|party| Some(&self.parties.get(party.checked_sub(1)?)?.name))
                .join(", ")
        };
        let mut lines = vec![format!("access structure ({})", self.access), String::new()];
        for Party {
            name,
            state,
            error,
            troubles,
            ..
        } in &self.parties
        {
            lines.push(
                [name, *state]
                    .into_iter()
                    .chain(error.as_deref())
                    .join(": "),
            );
            lines.extend(
                troubles
                    .iter()
                    .map(|trouble| format!("  it says: {trouble}")),
            );
        }
        lines.push(String::new());
        lines.extend(self.keys.is_empty().then(|| "no keys".into()));
        for key in &self.keys {
            let facts = [
                key.key_type.map(|key_type| format!(" {key_type}")),
                key.epoch.map(|epoch| format!("epoch {epoch}")),
                key.public_key
                    .as_ref()
                    .map(|public_key| format!("public key {public_key}")),
                key.exportable.then(|| "exportable".into()),
            ];
            lines.push(format!(
                "{}:{}",
                key.name,
                facts.iter().flatten().join(", ")
            ));
            lines.extend(key.locks.iter().map(
                |Lock {
                     party,
                     barred,
                     cause,
                 }| match barred {
                    None => format!("  locked at {} because {cause}", named(&[*party])),
                    Some(set) => format!(
                        "  {} bars {{{}}} because {cause}",
                        named(&[*party]),
                        named(set)
                    ),
                },
            ));
            lines.extend(
                (!key.suspects.is_empty())
                    .then(|| format!("  every failed set has {}", named(&key.suspects))),
            );
            lines.extend(key.error.iter().map(|error| format!("  {error}")));
        }
        lines
    }
}

impl Key {
    /// From the `copies` that some of so many `parties` have.
    fn of(
        name: KeyName,
        copies: &[(usize, KeyState)],
        parties: usize,
        error: Option<&Error>,
    ) -> Self {
        let mut locks = Vec::new();
        for (party, key) in copies {
            match key.standing.clone() {
                Standing::Locked(cause) => locks.push(Lock {
                    party: *party,
                    barred: None,
                    cause,
                }),
                // A party knows only of sessions that it was in.
                Standing::Open(bars) => locks.extend(
                    bars.into_iter()
                        .filter(|bar| bar.parties.contains(party))
                        .map(|bar| Lock {
                            party: *party,
                            barred: Some(bar.parties),
                            cause: bar.cause,
                        }),
                ),
            }
        }
        let sets = locks.iter().flat_map(|lock| &lock.barred).collect_vec();
        let info = copies.iter().find_map(|(_, key)| key.info.as_ref().ok());
        Self {
            name,
            key_type: info.map(|info| info.key_type),
            epoch: info.map(|info| info.epoch),
            public_key: info
                .map(|info| hex::encode(&info.public_key))
                .filter(|key| !key.is_empty()),
            exportable: info.is_some_and(|info| info.exportable),
            suspects: (1..=parties)
                .filter(|party| !sets.is_empty() && sets.iter().all(|set| set.contains(party)))
                .collect(),
            locks,
            error: error.map(Error::to_string),
        }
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
