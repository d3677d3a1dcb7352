//! The layout of a replicated sharing (Ito, Saito and Nishizeki): one additive *component* for each maximal unqualified
//! set, held by everyone outside that set.
//!
//! It asks two things of a structure. The components must be few. And the structure must be *Q2*: no two unqualified
//! sets cover all the parties. Then every two components have a common holder, and every component has an honest one.

use derive_more::Deref;
use itertools::Itertools;
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::access::{Access, Corruption, Parties, binomial, maximal};

/// The most components, which is the most maximal unqualified sets.
pub const MAX_COMPONENTS: usize = 256;

/// Why replicated sharing does not serve a structure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplicationError {
    /// These two unqualified sets cover every party.
    #[error(
        "the structure is not Q2: {0} and {1} together cover every party; of N parties, fewer than N/2 may be corrupt"
    )]
    NotQ2(String, String),
    /// There would be so many components.
    #[error(
        "the structure has {0} components, one for each maximal unqualified set; the limit is {MAX_COMPONENTS}"
    )]
    TooManyComponents(BigUint),
}

/// An access structure with the components of its replicated sharing.
///
/// The components are in the lexicographic order of their unqualified sets. Stored shares rely on that.
#[derive(Clone, Debug, PartialEq, Eq, Deref, derive_more::Display, Serialize, Deserialize)]
#[display("{access}")]
#[serde(try_from = "Access", into = "Access")]
pub struct Replicated {
    #[deref]
    access: Access,
    unqualified: Vec<Parties>,
}

/// The parties that go on while others are away. Each component is added to one whose holders all hold it.
#[derive(Clone, Debug)]
pub struct Quorum {
    /// Their numbers in the whole structure.
    pub members: Vec<usize>,
    /// The structure among them.
    pub access: Replicated,
    /// For each component of the whole structure, the component of this one that it is added to.
    pub folds: Vec<usize>,
}

impl TryFrom<Access> for Replicated {
    type Error = ReplicationError;

    fn try_from(access: Access) -> Result<Self, ReplicationError> {
        let parties = access.parties();
        let not_q2 = |a, b| ReplicationError::NotQ2(access.braced(a), access.braced(b));
        let check_count = |count: BigUint| match count > MAX_COMPONENTS.into() {
            true => Err(ReplicationError::TooManyComponents(count)),
            false => Ok(()),
        };
        let unqualified = match access.corruption {
            Corruption::Threshold(corrupt) if 2 * corrupt >= parties => {
                return Err(not_q2(
                    (0..corrupt).collect(),
                    (parties - corrupt..parties).collect(),
                ));
            }
            Corruption::Threshold(corrupt) => {
                check_count(binomial(parties, corrupt))?;
                (0..parties)
                    .combinations(corrupt)
                    .map(Parties::from_iter)
                    .collect()
            }
            Corruption::Sets(ref sets) => {
                check_count(sets.len().into())?;
                for (&a, &b) in sets.iter().cartesian_product(sets) {
                    if a.count() + b.count() - a.and(b).count() == parties {
                        return Err(not_q2(a, b));
                    }
                }
                sets.clone()
            }
        };
        Ok(Self {
            access,
            unqualified,
        })
    }
}

impl From<Replicated> for Access {
    fn from(replicated: Replicated) -> Self {
        replicated.access
    }
}

impl Replicated {
    /// The maximal unqualified sets, one for each component.
    pub fn unqualified(&self) -> &[Parties] {
        &self.unqualified
    }

    /// The number of components.
    pub fn components(&self) -> usize {
        self.unqualified.len()
    }

    /// The parties that hold `component`.
    pub fn holders(&self, component: usize) -> Parties {
        (0..self.parties())
            .filter(|&party| !self.unqualified[component].contains(party))
            .collect()
    }

    /// The components that `party` holds, in order.
    pub fn held_by(&self, party: usize) -> Vec<usize> {
        self.unqualified
            .iter()
            .positions(|set| !set.contains(party))
            .collect()
    }

    /// The most components that one party holds.
    pub fn most_held(&self) -> usize {
        (0..self.parties())
            .map(|party| self.held_by(party).len())
            .max()
            .unwrap_or(0)
    }

    /// The structure among those who are `present`, if it is Q2. A party that would hold nothing is left out.
    pub fn among(&self, present: &[usize]) -> Option<Quorum> {
        let members = (0..self.parties())
            .filter(|party| present.contains(party))
            .collect_vec();
        let sets = self
            .unqualified
            .iter()
            .map(|set| {
                members
                    .iter()
                    .positions(|&party| set.contains(party))
                    .collect()
            })
            .collect_vec();
        let maximal = maximal(sets.clone());
        if let Some(idle) =
            (0..members.len()).find(|&place| maximal.iter().all(|set| set.contains(place)))
        {
            return self.among(&[&members[..idle], &members[idle + 1..]].concat());
        }
        let names = members
            .iter()
            .map(|&party| self.names()[party].clone())
            .collect();
        let access = Self::try_from(Access::from_sets(names, maximal).ok()?).ok()?;
        let folds = sets
            .iter()
            .map(|&set| {
                access
                    .unqualified
                    .iter()
                    .position(|larger| larger.and(set) == set)
            })
            .collect::<Option<_>>()?;
        Some(Quorum {
            members,
            access,
            folds,
        })
    }
}
