//! The three parties that garble and evaluate. Any others only hear the results.

use itertools::Itertools;
use quorate_algebra::{Access, Replicated};

use crate::choices::Sharing;
use crate::error::Unusable;
use crate::{Engine, sharing};

/// The components of `access`, if it has three such parties.
pub(crate) fn layout(access: &Access, scalars: Sharing) -> Result<Replicated, Unusable> {
    let layout = sharing::layout(access, scalars)?;
    let refusal = || Unusable::OnThisEngine(Unusable::NoThreeParties.into(), Engine::FIRST.name());
    Roles::of(&layout).ok_or_else(refusal)?;
    Ok(layout)
}

#[derive(Clone, Copy)]
pub(super) struct Roles {
    pub garblers: [usize; 2],
    pub evaluator: usize,
}

/// Two of the three that hold a component. The components with the same holders enter a garbling as their sum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holders {
    FirstGarblerAndEvaluator,
    SecondGarblerAndEvaluator,
    Garblers,
}

impl Holders {
    pub const ALL: [Self; 3] = [
        Self::FirstGarblerAndEvaluator,
        Self::SecondGarblerAndEvaluator,
        Self::Garblers,
    ];
}

impl Roles {
    /// The first three parties of which no unqualified set has two.
    pub fn of(access: &Replicated) -> Option<Self> {
        if access.corrupt().is_some_and(|corrupt| corrupt > 1) {
            return None;
        }
        let is_safe = |three: &[usize; 3]| {
            let mut sets = access.unqualified().iter();
            sets.all(|set| three.iter().filter(|&&party| set.contains(party)).count() < 2)
        };
        let [first, second, evaluator] =
            (0..access.parties()).array_combinations().find(is_safe)?;
        Some(Self {
            garblers: [first, second],
            evaluator,
        })
    }

    /// The place of `party` among the garblers.
    pub fn garbler(self, party: usize) -> Option<usize> {
        self.garblers.iter().position(|&garbler| garbler == party)
    }

    /// The parties beyond the three, among so many.
    pub fn bystanders(self, parties: usize) -> impl Iterator<Item = usize> + Clone {
        (0..parties).filter(move |&party| party != self.evaluator && self.garbler(party).is_none())
    }

    pub fn holders(self, access: &Replicated, component: usize) -> Holders {
        match self
            .garblers
            .map(|garbler| access.unqualified()[component].contains(garbler))
        {
            [_, true] => Holders::FirstGarblerAndEvaluator,
            [true, _] => Holders::SecondGarblerAndEvaluator,
            _ => Holders::Garblers,
        }
    }
}
