//! Whether the parties that are present are enough, and if not, who is needed.

use itertools::Itertools;
use quorate_algebra::{Access, Quorum, Replicated};

use crate::{Error, Result};

/// A party's folder, and its name if it has another.
pub fn party_name(access: &Access, party: usize) -> String {
    match (format!("party-{}", party + 1), &access.names()[party]) {
        (plain, name) if plain == *name => plain,
        (plain, name) => format!("{plain} ({name})"),
    }
}

/// The parties that compute: those present, if they form a Q2 structure.
pub fn to_compute(access: &Replicated, present: &[usize]) -> Result<Quorum> {
    access.among(present).ok_or_else(|| {
        shortfall(access, present, "too few parties are up", |parties| {
            access.among(parties).is_some()
        })
    })
}

/// Resharing needs only a qualified set.
pub fn to_recover(access: &Access, present: &[usize]) -> Result<()> {
    let enough = |parties: &[usize]| access.is_qualified(parties);
    if !enough(present) {
        return Err(shortfall(
            access,
            present,
            "too few parties are up to recover a key",
            enough,
        ));
    }
    Ok(())
}

fn shortfall(
    access: &Access,
    present: &[usize],
    cause: &str,
    enough: impl Fn(&[usize]) -> bool,
) -> Error {
    let away = (0..access.parties())
        .filter(|party| !present.contains(party))
        .collect_vec();
    let names = |parties: &[usize], and| {
        parties
            .iter()
            .map(|&party| party_name(access, party))
            .join(and)
    };
    let mut each = away.clone();
    each.retain(|&party| enough(&[present, &[party]].concat()));
    // Without one that is enough, leave out each party that can be spared.
    let mut least = away.clone();
    for spared in &away {
        let mut fewer = least.clone();
        fewer.retain(|party| party != spared);
        if enough(&[present, &fewer].concat()) {
            least = fewer;
        }
    }
    let needed = match (each.is_empty(), least.len() == away.len()) {
        (false, _) => names(&each, " or "),
        (true, true) => names(&least, " and "),
        (true, false) => format!(
            "more of {}, such as {}",
            names(&away, ", "),
            names(&least, " and ")
        ),
    };
    Error::unavailable(format!("{cause}: it needs {needed}"))
}
