//! Whether the parties that are present are enough, and if not, who is needed.

use itertools::Itertools;
use quorate_algebra::{Access, Quorum, Replicated};

use crate::{Error, Result, refuse};

/// A party's folder, and its name if it has another.
pub fn party_name(access: &Access, party: usize) -> String {
    match (format!("party-{}", party + 1), &access.names()[party]) {
        (plain, name) if plain == *name => plain,
        (plain, name) => format!("{plain} ({name})"),
    }
}

/// How exactly these `members` compute.
pub fn of(access: &Replicated, members: &[usize]) -> Result<Quorum> {
    access
        .quorum(members)
        .ok_or_else(|| Error::input("these parties cannot compute together"))
}

/// The parties that compute where only these are `named`, counted from 0.
pub fn among(access: &Replicated, named: &[usize]) -> Result<Quorum> {
    let named = named.iter().copied().sorted().dedup().collect_vec();
    check_named(access, &named)?;
    let quorum = access.among(&named).or_else(|| access.quorum(&named));
    let shortfall = || {
        shortfall(access, &named, "--with names too few parties", |parties| {
            access.is_qualified(parties)
        })
    };
    quorum.ok_or_else(|| Error::input(shortfall()))
}

/// Refuses a party that `access` does not have.
pub fn check_named(access: &Access, named: &[usize]) -> Result<()> {
    match named.iter().find(|&&party| party >= access.parties()) {
        Some(party) => refuse!(
            "--with: there is no party {}, but only {}",
            party + 1,
            access.parties()
        ),
        None => Ok(()),
    }
}

/// Why those who are `present` cannot compute, if only the sets that `are_enough` can.
pub fn too_few(access: &Access, present: &[usize], are_enough: impl Fn(&[usize]) -> bool) -> Error {
    shortfall(access, present, "too few parties are up", are_enough)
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
