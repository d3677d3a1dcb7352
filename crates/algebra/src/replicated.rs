//! The layout of a replicated sharing (Ito, Saito and Nishizeki): one additive *component* for each maximal unqualified
//! set, held by everyone outside that set.
//!
//! It asks two things of a structure. The components must be few. And the structure must be *Q2*: no two unqualified
//! sets cover all the parties. Then every two components have a common holder, and every component has an honest one.
//!
//! The one exception is the [additive](Replicated::additive) layout, which a sharing with MACs computes on.

use std::sync::OnceLock;

use derive_more::Deref;
use itertools::Itertools;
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
    TooManyComponents(usize),
}

/// An access structure with the components of its replicated sharing.
///
/// The components are in the lexicographic order of their unqualified sets. Stored shares rely on that.
#[derive(Clone, Debug, Eq, Deref, derive_more::Display, Serialize, Deserialize)]
#[display("{access}")]
#[serde(try_from = "Access", into = "Access")]
pub struct Replicated {
    #[deref]
    access: Access,
    /// The sets of a threshold, once they have been asked for.
    listed: OnceLock<Vec<Parties>>,
}

impl PartialEq for Replicated {
    fn eq(&self, other: &Self) -> bool {
        self.access == other.access
    }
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
        let layout = Self::of_any_size(access)?;
        match layout.components() {
            ..=MAX_COMPONENTS => Ok(layout),
            count => Err(ReplicationError::TooManyComponents(count)),
        }
    }
}

impl From<Replicated> for Access {
    fn from(replicated: Replicated) -> Self {
        replicated.access
    }
}

impl Replicated {
    /// The layout of `access`, where a threshold may have more than [`MAX_COMPONENTS`]. Such a layout is for counting: its
    /// sets can be too many to list.
    pub fn of_any_size(access: Access) -> Result<Self, ReplicationError> {
        let parties = access.parties();
        let covering = match access.corruption {
            Corruption::Threshold(corrupt) => (2 * corrupt >= parties).then(|| {
                (
                    (0..corrupt).collect(),
                    (parties - corrupt..parties).collect(),
                )
            }),
            Corruption::Sets(ref sets) if sets.len() > MAX_COMPONENTS => {
                return Err(ReplicationError::TooManyComponents(sets.len()));
            }
            Corruption::Sets(ref sets) => itertools::iproduct!(sets, sets)
                .map(|(&a, &b)| (a, b))
                .find(|&(a, b)| a.count() + b.count() - a.and(b).count() == parties),
        };
        match covering {
            Some((a, b)) => Err(ReplicationError::NotQ2(access.braced(a), access.braced(b))),
            None => Ok(Self {
                access,
                listed: OnceLock::new(),
            }),
        }
    }

    /// One component for each party of `access`, which that party alone holds. It is the layout of the *full threshold*
    /// among them, in which all but one may be corrupt.
    pub fn additive(access: &Access) -> Self {
        let mut access = access.clone();
        access.corruption = Corruption::Threshold(access.parties() - 1);
        Self {
            access,
            listed: OnceLock::new(),
        }
    }

    /// Whether it has so many components that it can only be counted.
    pub fn is_oversized(&self) -> bool {
        self.components() > MAX_COMPONENTS
    }

    /// The maximal unqualified sets, one for each component.
    pub fn unqualified(&self) -> &[Parties] {
        match self.corruption {
            Corruption::Sets(ref sets) => sets,
            Corruption::Threshold(corrupt) => self.listed.get_or_init(|| {
                (0..self.parties())
                    .combinations(corrupt)
                    .map(Parties::from_iter)
                    .collect()
            }),
        }
    }

    /// The number of components.
    pub fn components(&self) -> usize {
        match self.corruption {
            Corruption::Sets(ref sets) => sets.len(),
            Corruption::Threshold(corrupt) => binomial(self.parties(), corrupt),
        }
    }

    /// How many components `party` holds.
    pub fn count_held(&self, party: usize) -> usize {
        match self.corruption {
            Corruption::Sets(_) => self.held_by(party).len(),
            Corruption::Threshold(corrupt) => binomial(self.parties() - 1, corrupt),
        }
    }

    /// The parties that hold `component`.
    pub fn holders(&self, component: usize) -> Parties {
        (0..self.parties())
            .filter(|&party| !self.unqualified()[component].contains(party))
            .collect()
    }

    /// The components that `party` holds, in order.
    pub fn held_by(&self, party: usize) -> Vec<usize> {
        self.unqualified()
            .iter()
            .positions(|set| !set.contains(party))
            .collect()
    }

    /// The most components that one party holds.
    pub fn most_held(&self) -> usize {
        (0..self.parties())
            .map(|party| self.count_held(party))
            .max()
            .unwrap_or(0)
    }

    /// The structure among those who are `present`, if it is Q2. A party that would hold nothing is left out. The additive
    /// layout needs everyone.
    pub fn among(&self, present: &[usize]) -> Option<Quorum> {
        let members = (0..self.parties())
            .filter(|party| present.contains(party))
            .collect_vec();
        if self.is_additive() {
            return (members.len() == self.parties()).then(|| Quorum {
                folds: members.clone(),
                members,
                access: self.clone(),
            });
        }
        let sets = self
            .unqualified()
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
                    .unqualified()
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
