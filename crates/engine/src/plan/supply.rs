//! What a plan needs beyond its steps where there is no honest majority: there, random secrets and products are not free.
//!
//! Words have no MACs of their own. Each party enters its pieces as integers, so a word is a scalar that is their sum, and
//! whose low bits are the word. Nothing is reduced modulo 2^32 before it becomes bits.

use quorate_dsl::graph::{Kind, Op};

use super::{Action, Local, Plan, Step};
use crate::error::Unusable;
use crate::sharing::additive::Supply;

pub(crate) const WORD_BITS: usize = 32;

/// The bits of the integers that stand for the words of `step`, among so many `parties`.
pub(super) fn word_bound(steps: &[Step], step: usize, parties: usize) -> usize {
    let log = |terms: usize| terms.next_power_of_two().ilog2() as usize;
    match steps[step].action {
        Action::Local(Local::Op(Op::Inner {
            dimension,
            weight_bits,
        })) => word_bound(steps, steps[step].args[1], parties) + weight_bits + log(dimension),
        _ => WORD_BITS + log(parties),
    }
}

impl Plan {
    /// Refuses a program in which such an integer could pass the order.
    pub(crate) fn check_words(&self) -> Result<(), Unusable> {
        for (id, step) in self.steps.iter().enumerate() {
            if let Action::Repeat(repeat) = &step.action {
                repeat.body.check_words()?;
            } else if let Kind::Words(_) = step.kind
                && let bound = word_bound(&self.steps, id, self.access.parties())
                && bound >= self.curve.order().bits() as usize
            {
                return Err(Unusable::WideWords(bound));
            }
        }
        Ok(())
    }

    /// That of a chunk of `lanes` requests. A loop's body has its own.
    pub(crate) fn supply(&self, lanes: usize) -> Supply {
        let mut supply = Supply {
            bytes: self.needs(lanes).random_bytes,
            ..Supply::default()
        };
        let owned = self.secrets.iter().filter(|secret| secret.owner.is_some());
        let drawn = self
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Local(Local::Op(Op::Random))));
        for kind in owned
            .map(|secret| secret.kind)
            .chain(drawn.map(|step| step.kind))
        {
            match kind {
                Kind::Bits(count) => supply.bytes += lanes * count.div_ceil(8),
                Kind::Words(count) => {
                    *supply.integers.entry(WORD_BITS).or_default() += lanes * count
                }
                _ => supply.scalars += lanes,
            }
        }
        for step in &self.steps {
            match step.action {
                Action::Multiply => supply.triples += lanes,
                Action::Local(Local::RandomSum(width)) => {
                    *supply.integers.entry(width).or_default() += lanes
                }
                Action::DaBits(count) | Action::RandomBits(count) => {
                    *supply.integers.entry(1).or_default() += lanes * count;
                    supply.triples += lanes * count * (self.access.parties() - 1);
                }
                _ => {}
            }
        }
        supply
    }

    /// The bytes of bits, the words and the scalars that such a chunk enters from the shares that it is given: of the key if
    /// `early`, and otherwise of the rest.
    pub(crate) fn entries(&self, lanes: usize, early: bool) -> [usize; 3] {
        let mut entries = [0; 3];
        for secret in self
            .secrets
            .iter()
            .filter(|secret| secret.owner.is_none() && secret.early == early)
        {
            let times = if !early && secret.is_for_each_request() {
                lanes
            } else {
                1
            };
            match secret.kind {
                Kind::Bits(count) => entries[0] += times * count.div_ceil(8),
                Kind::Words(count) => entries[1] += count,
                kind => entries[2] += times * kind.count(),
            }
        }
        entries
    }
}
