//! Access structures: who the parties are, and which sets of them may be corrupt together.
//!
//! Those sets are *unqualified*, and any other set is *qualified*. What else a structure must satisfy depends on the
//! sharing: see [`Replicated`](crate::Replicated).

use std::cmp::Reverse;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The most parties in a structure.
pub const MAX_PARTIES: usize = 32;
/// The most sets that a file may list, maximal or not.
const MAX_LISTED: usize = 10_000;
/// The most comparisons of sets that finding the unqualified sets from the qualified ones may take.
const MAX_COMPARISONS: usize = 1 << 28;

/// A set of parties, numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parties(u32);

impl Parties {
    /// Whether `party` is in the set.
    pub fn contains(self, party: usize) -> bool {
        self.0 >> party & 1 == 1
    }

    /// The members, in order.
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..MAX_PARTIES).filter(move |&party| self.contains(party))
    }

    /// The number of members.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The members of both sets.
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<usize> for Parties {
    fn from_iter<I: IntoIterator<Item = usize>>(parties: I) -> Self {
        Self(parties.into_iter().fold(0, |set, party| set | 1 << party))
    }
}

/// Why an access structure is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum AccessError {
    #[error("{0}")]
    Toml(String),
    #[error("give exactly one of `corrupt`, `unqualified` and `qualified`")]
    Ambiguous,
    #[error("a structure needs at least one party that may be corrupt, and one that is not")]
    Trivial,
    #[error("the structure has {0} parties; the limit is {MAX_PARTIES}")]
    TooManyParties(usize),
    #[error("the file lists {0} sets; the limit is {MAX_LISTED}")]
    TooManySets(usize),
    #[error("the qualified sets leave too many maximal unqualified sets to list")]
    TooIntricate,
    #[error("{0:?} is no name for a party: use 1 to 64 bytes of printable text")]
    BadName(String),
    #[error("{0:?} is repeated among the parties or within a set")]
    Repeated(String),
    #[error("{0:?} is in a set but not among the parties")]
    Unknown(String),
    #[error("{0:?} is in no unqualified set, so it would hold the whole key")]
    HoldsAll(String),
    #[error("{0:?} is in every maximal set, so it would hold nothing")]
    HoldsNothing(String),
}

/// An access structure in which every party matters and none is qualified alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Description", into = "Description")]
pub struct Access {
    names: Vec<String>,
    pub(crate) corruption: Corruption,
}

/// Who may be corrupt together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Corruption {
    /// Any so many parties. The sets are too many to list in a large structure.
    Threshold(usize),
    /// These maximal sets, in lexicographic order, which are no threshold.
    Sets(Vec<Parties>),
}

/// A structure as it is stored. A committee's fingerprint covers these fields, in this order.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    parties: Vec<String>,
    corrupt: Option<usize>,
    unqualified: Option<Vec<Vec<String>>>,
}

/// A user's file, which may list the qualified sets in place of the unqualified ones.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    parties: Vec<String>,
    corrupt: Option<usize>,
    unqualified: Option<Vec<Vec<String>>>,
    qualified: Option<Vec<Vec<String>>>,
}

impl Access {
    /// `parties` parties, of which any `corrupt` may be corrupt.
    pub fn threshold(parties: usize, corrupt: usize) -> Result<Self, AccessError> {
        if parties > MAX_PARTIES {
            return Err(AccessError::TooManyParties(parties));
        }
        Self::named_threshold(
            (1..=parties)
                .map(|party| format!("party-{party}"))
                .collect(),
            corrupt,
        )
    }

    /// Parties with these names, of which any `corrupt` may be corrupt.
    pub fn named_threshold(names: Vec<String>, corrupt: usize) -> Result<Self, AccessError> {
        check_names(&names)?;
        if !(1..names.len()).contains(&corrupt) {
            return Err(AccessError::Trivial);
        }
        Ok(Self {
            names,
            corruption: Corruption::Threshold(corrupt),
        })
    }

    /// Reads a TOML file with `parties`, and one of `corrupt`, `unqualified` and `qualified`.
    pub fn from_toml(text: &str) -> Result<Self, AccessError> {
        let File {
            parties,
            corrupt,
            unqualified,
            qualified,
        } = toml::from_str(text).map_err(|error| AccessError::Toml(toml_fault(text, &error)))?;
        let Some(lists) = qualified else {
            return Description {
                parties,
                corrupt,
                unqualified,
            }
            .try_into();
        };
        if corrupt.is_some() || unqualified.is_some() {
            return Err(AccessError::Ambiguous);
        }
        let sets = unqualified_sets(parties.len(), &numbered(&parties, &lists)?)?;
        Self::from_sets(parties, sets)
    }

    pub(crate) fn from_sets(names: Vec<String>, sets: Vec<Parties>) -> Result<Self, AccessError> {
        let mut sets = maximal(sets);
        sets.sort_by_cached_key(|set| set.iter().collect_vec());
        for (party, name) in names.iter().enumerate() {
            if !sets.iter().any(|set| set.contains(party)) {
                return Err(AccessError::HoldsAll(name.clone()));
            } else if sets.iter().all(|set| set.contains(party)) {
                return Err(AccessError::HoldsNothing(name.clone()));
            }
        }
        match sets.iter().map(|set| set.count()).all_equal_value() {
            Ok(size) if binomial(names.len(), size) == sets.len() => {
                Self::named_threshold(names, size)
            }
            _ if sets.is_empty() => Err(AccessError::Trivial),
            _ => Ok(Self {
                names,
                corruption: Corruption::Sets(sets),
            }),
        }
    }

    /// The parties' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The same structure, in which `party` has this `name`.
    pub fn renamed(&self, party: usize, name: &str) -> Result<Self, AccessError> {
        let mut renamed = self.clone();
        renamed.names[party] = name.into();
        check_names(&renamed.names).map(|_| renamed)
    }

    /// The number of parties.
    pub fn parties(&self) -> usize {
        self.names.len()
    }

    /// The number of parties that may be corrupt, if the structure is a threshold.
    pub fn corrupt(&self) -> Option<usize> {
        match self.corruption {
            Corruption::Threshold(corrupt) => Some(corrupt),
            Corruption::Sets(_) => None,
        }
    }

    /// Whether all parties but one may be corrupt, so that each component of a secret has one holder.
    pub fn is_additive(&self) -> bool {
        self.corrupt() == Some(self.parties() - 1)
    }

    /// Whether `parties` include an honest one, whoever is corrupt.
    pub fn is_qualified(&self, parties: &[usize]) -> bool {
        let parties: Parties = parties
            .iter()
            .copied()
            .filter(|&party| party < self.parties())
            .collect();
        match &self.corruption {
            Corruption::Threshold(corrupt) => parties.count() > *corrupt,
            Corruption::Sets(sets) => sets.iter().all(|set| set.and(parties) != parties),
        }
    }

    fn names_in(&self, set: Parties) -> Vec<String> {
        set.iter().map(|party| self.names[party].clone()).collect()
    }

    pub(crate) fn braced(&self, set: Parties) -> String {
        format!("{{{}}}", self.names_in(set).join(", "))
    }
}

/// `n,t` for a threshold, and otherwise the unqualified sets.
impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.corruption {
            Corruption::Threshold(corrupt) => write!(f, "{},{corrupt}", self.parties()),
            Corruption::Sets(sets) => write!(
                f,
                "{}",
                sets.iter().map(|&set| self.braced(set)).format(" ")
            ),
        }
    }
}

impl TryFrom<Description> for Access {
    type Error = AccessError;

    fn try_from(
        Description {
            parties,
            corrupt,
            unqualified,
        }: Description,
    ) -> Result<Self, AccessError> {
        match (corrupt, unqualified) {
            (Some(corrupt), None) => Self::named_threshold(parties, corrupt),
            (None, Some(lists)) => {
                let sets = numbered(&parties, &lists)?;
                Self::from_sets(parties, sets)
            }
            _ => Err(AccessError::Ambiguous),
        }
    }
}

/// The sets that these `lists` of names stand for.
fn numbered(parties: &[String], lists: &[Vec<String>]) -> Result<Vec<Parties>, AccessError> {
    if lists.len() > MAX_LISTED {
        return Err(AccessError::TooManySets(lists.len()));
    }
    check_names(parties)?;
    let number = |name: &String| {
        parties
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| AccessError::Unknown(name.clone()))
    };
    let set =
        |list: &Vec<String>| check_names(list).and_then(|()| list.iter().map(number).collect());
    lists.iter().map(set).collect()
}

/// The maximal sets that contain none of the `qualified` ones, by Berge's method. It starts from everyone. A set that
/// contains the next qualified one gives way to the sets that each lack one member of that.
pub(crate) fn unqualified_sets(
    parties: usize,
    qualified: &[Parties],
) -> Result<Vec<Parties>, AccessError> {
    let mut sets = vec![Parties::from_iter(0..parties)];
    let mut comparisons = 0;
    for &next in qualified {
        let (split, kept): (Vec<_>, Vec<_>) = sets.iter().partition(|set| set.and(next) == next);
        comparisons += sets.len() + split.len() * next.count() * kept.len();
        if comparisons > MAX_COMPARISONS || sets.len() > MAX_LISTED {
            return Err(AccessError::TooIntricate);
        }
        let smaller = itertools::iproduct!(split, next.iter())
            .map(|(set, party): (Parties, _)| Parties(set.0 & !(1 << party)))
            .filter(|&set| kept.iter().all(|larger: &Parties| larger.and(set) != set));
        sets = smaller.chain(kept.iter().copied()).collect();
    }
    if sets.len() > MAX_LISTED {
        return Err(AccessError::TooIntricate);
    }
    Ok(sets)
}

impl From<Access> for Description {
    fn from(access: Access) -> Self {
        let unqualified = match &access.corruption {
            Corruption::Threshold(_) => None,
            Corruption::Sets(sets) => Some(sets.iter().map(|&set| access.names_in(set)).collect()),
        };
        Self {
            unqualified,
            corrupt: access.corrupt(),
            parties: access.names,
        }
    }
}

fn check_names(names: &[String]) -> Result<(), AccessError> {
    let is_unusable = |name: &&String| {
        name.trim().is_empty() || name.len() > 64 || name.contains(char::is_control)
    };
    if names.len() > MAX_PARTIES {
        Err(AccessError::TooManyParties(names.len()))
    } else if let Some(name) = names.iter().duplicates().next() {
        Err(AccessError::Repeated(name.clone()))
    } else if let Some(name) = names.iter().find(is_unusable) {
        Err(AccessError::BadName(name.clone()))
    } else {
        Ok(())
    }
}

pub(crate) fn maximal(mut sets: Vec<Parties>) -> Vec<Parties> {
    sets.sort_by_key(|set| Reverse(set.count()));
    let mut maximal: Vec<Parties> = Vec::new();
    for set in sets {
        if maximal.iter().all(|larger| larger.and(set) != set) {
            maximal.push(set);
        }
    }
    maximal
}

/// The number of sets of `k` among `n` parties.
pub fn binomial(n: usize, k: usize) -> usize {
    (0..k).fold(1, |count, chosen| {
        count * n.saturating_sub(chosen) / (chosen + 1)
    })
}

/// Where `error` is in `text`, and what it is. The parser's own message would quote the whole line, which may be huge,
/// or a secret in a file that was given by mistake.
pub fn toml_fault(text: &str, error: &toml::de::Error) -> String {
    let message = error.message().trim_end();
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else {
        return message.into();
    };
    let line = 1 + before.matches('\n').count();
    let column = 1 + before
        .chars()
        .rev()
        .take_while(|&letter| letter != '\n')
        .count();
    format!("line {line}, column {column}: {message}")
}
