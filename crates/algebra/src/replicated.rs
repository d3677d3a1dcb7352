//! The layout of a replicated sharing (Ito, Saito and Nishizeki): one additive *component* for each maximal unqualified
//! set, held by everyone outside that set.
//!
//! The components must be few. To store a secret that is all. To compute on it, the structure must be *Q2*: no two unqualified
//! sets cover all the parties. Then every two components have a common holder, and every component has an honest one. Any other
//! qualified set folds its components into the [additive](Replicated::additive) layout, which a sharing with MACs computes on.

use std::sync::OnceLock;

use derive_more::Deref;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::access::{
    Access, AccessError, Corruption, Parties, binomial, maximal, unqualified_sets,
};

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

impl Quorum {
    /// Whether they are qualified but not Q2, so that only one of them is sure to be honest.
    pub fn is_bare(&self) -> bool {
        self.access.is_additive()
    }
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
        match access.corruption {
            Corruption::Sets(ref sets) if sets.len() > MAX_COMPONENTS => {
                Err(ReplicationError::TooManyComponents(sets.len()))
            }
            _ => Ok(Self {
                access,
                listed: OnceLock::new(),
            }),
        }
    }

    /// This layout, if the structure is Q2.
    pub fn q2(self) -> Result<Self, ReplicationError> {
        match self.covering() {
            Some((a, b)) => Err(ReplicationError::NotQ2(self.braced(a), self.braced(b))),
            None => Ok(self),
        }
    }

    /// Whether the structure is Q2.
    pub fn is_q2(&self) -> bool {
        self.covering().is_none()
    }

    /// Two unqualified sets that cover all the parties.
    fn covering(&self) -> Option<(Parties, Parties)> {
        let parties = self.parties();
        match self.corruption {
            Corruption::Threshold(corrupt) => (2 * corrupt >= parties).then(|| {
                (
                    (0..corrupt).collect(),
                    (parties - corrupt..parties).collect(),
                )
            }),
            Corruption::Sets(ref sets) => itertools::iproduct!(sets, sets)
                .map(|(&a, &b)| (a, b))
                .find(|&(a, b)| a.count() + b.count() - a.and(b).count() == parties),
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

    /// The structure among those who are `present`, if it is Q2. A party that would hold nothing is left out.
    pub fn among(&self, present: &[usize]) -> Option<Quorum> {
        let members = (0..self.parties())
            .filter(|party| present.contains(party))
            .collect_vec();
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
        let access = Self::try_from(Access::from_sets(names, maximal).ok()?)
            .ok()?
            .q2()
            .ok()?;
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

    /// How exactly these `members` compute, if they can: as a Q2 structure, or else as a bare quorum.
    pub fn quorum(&self, members: &[usize]) -> Option<Quorum> {
        if !members.is_sorted_by(|a, b| a < b) || members.last()? >= &self.parties() {
            return None;
        } else if let Some(quorum) = self.among(members) {
            return (quorum.members == members).then_some(quorum);
        }
        // It is one of the least qualified sets, whose copies were checked when the key was stored.
        let mut givers = members.to_vec();
        for spared in members.iter().rev() {
            let fewer = givers
                .iter()
                .copied()
                .filter(|party| party != spared)
                .collect_vec();
            if self.is_qualified(&fewer) {
                givers = fewer;
            }
        }
        self.bare_quorum(members, &givers)
    }

    /// The `members` as a bare quorum, in which each component is entered by the first of the `givers` that holds it.
    pub fn bare_quorum(&self, members: &[usize], givers: &[usize]) -> Option<Quorum> {
        let names = members
            .iter()
            .map(|&party| self.names()[party].clone())
            .collect();
        let access =
            Self::try_from(Access::named_threshold(names, members.len().checked_sub(1)?).ok()?)
                .ok()?;
        let fold = |set: &Parties| {
            let giver = givers.iter().find(|&&giver| !set.contains(giver))?;
            Some(access.held_by(members.iter().position(|member| member == giver)?)[0])
        };
        let folds = self.unqualified().iter().map(fold).collect::<Option<_>>()?;
        Some(Quorum {
            members: members.into(),
            access,
            folds,
        })
    }

    /// The qualified sets from which no party can be spared, in order, unless they are too many to list.
    pub fn least_qualified(&self) -> Result<Vec<Vec<usize>>, AccessError> {
        let parties = self.parties();
        if let Some(corrupt) = self.corrupt() {
            return Ok((0..parties).combinations(corrupt + 1).collect());
        }
        // A set is qualified if it has a holder of each component, that is, if those outside it never include all the holders.
        let holders = (0..self.components())
            .map(|component| self.holders(component))
            .collect_vec();
        let inside = |outside: Parties| {
            (0..parties)
                .filter(|&party| !outside.contains(party))
                .collect()
        };
        Ok(unqualified_sets(parties, &holders)?
            .into_iter()
            .map(inside)
            .sorted()
            .collect())
    }
}
