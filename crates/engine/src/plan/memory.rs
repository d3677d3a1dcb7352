//! Cuts a batch into equal chunks that each fit in a party's memory.

use quorate_dsl::graph::{Kind, Op};

use super::{Action, Local, Plan};
use crate::choices::Verification;
use crate::error::{Result, Unusable};
use crate::sharing::additive::{bit_parts, scalar_parts};
use crate::sharing::{Buckets, check_memory};

/// What a chunk is sized to need at most.
pub(crate) const BUDGET: usize = 400 << 20;
/// A single request that needs more is refused, unless its structure is only counted.
const LIMIT: usize = 4 << 30;
/// The same for its garbling alone.
const GARBLING_LIMIT: usize = 2 << 30;
/// What preprocessing that is kept in stock may need.
const STOCK: usize = 128 << 20;
/// A point in memory, with its encoding.
const POINT: usize = 320;
/// Wider chunks gain nothing, and report progress less often.
const MOST_LANES: usize = 4096;

/// Refuses a request whose garbling needs so many bytes, if they are too many.
pub(crate) fn check_garbling(need: usize) -> Result<(), Unusable> {
    if need > GARBLING_LIMIT {
        return Err(Unusable::GarblingMemory {
            need: need >> 20,
            limit: GARBLING_LIMIT >> 20,
        });
    }
    Ok(())
}

impl Plan {
    pub(crate) fn fit(&mut self, batch: usize, verification: Verification) -> Result<()> {
        let mut chunks = batch.div_ceil(MOST_LANES);
        loop {
            let need = self.resize(batch.div_ceil(chunks), verification);
            if need > LIMIT && self.lanes == 1 && !self.access.is_oversized() {
                return Err(Unusable::Memory {
                    need: need >> 20,
                    limit: LIMIT >> 20,
                }
                .into());
            }
            if need <= BUDGET || self.lanes == 1 {
                return Ok(());
            }
            chunks += chunks.div_ceil(8);
        }
    }

    /// An estimate from above of the bytes that a party needs.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// Whether its preprocessing is small enough to be made ahead and kept.
    pub fn can_be_stocked(&self) -> bool {
        self.lanes == 1 && self.memory <= STOCK
    }

    /// The triples that a chunk of `lanes`, which may be less than full, makes by cut-and-choose.
    pub(crate) fn buckets_for(&self, lanes: usize) -> Option<Buckets> {
        match self.buckets {
            Some(_) if lanes < self.lanes => {
                Buckets::for_bytes(self.needs(lanes).and_bytes, self.choices.sec)
            }
            full => full,
        }
    }

    /// Sets the width of a chunk, and gives an estimate from above of the bytes that it needs.
    fn resize(&mut self, lanes: usize, verification: Verification) -> usize {
        self.lanes = lanes;
        self.choices.verification = verification;
        let needs = self.needs(lanes);
        let sec = self.choices.sec;
        self.buckets = (verification == Verification::Triples)
            .then(|| Buckets::for_bytes(needs.and_bytes, sec))
            .flatten();

        let curve = self.curve;
        let parties = self.access.parties();
        let is_additive = self.access.is_additive();
        let held = if is_additive {
            scalar_parts(parties)
        } else {
            self.access.most_held()
        };
        let shared = |kind: Kind| match kind {
            Kind::Bits(_) if is_additive => bit_parts(parties) * kind.bytes(curve),
            Kind::Words(count) if is_additive => held * count * curve.scalar_bytes(),
            _ => held * kind.bytes(curve),
        };
        let supply = is_additive.then(|| self.supply(lanes).memory(parties, curve, sec));
        // A product has three values, and about as many are opened and buffered while it is checked.
        let product = 6 * self.access.components() * curve.scalar_bytes();
        let steps = self
            .steps
            .iter_mut()
            .map(|step| match (&mut step.action, step.kind) {
                (Action::Repeat(repeat), _) => repeat.body.resize(lanes, verification),
                (Action::Circuit(_), _) => 0,
                (Action::Local(Local::Lift), _) => lanes * held * POINT,
                (Action::Multiply, _) => lanes * product,
                (&mut (Action::DaBits(count) | Action::RandomBits(count)), _) => {
                    2 * count * lanes * product
                }
                (Action::Local(Local::Op(Op::Secret { .. })), kind)
                    if !is_additive || matches!(kind, Kind::Words(_) | Kind::Scalars(2..)) =>
                {
                    shared(kind)
                }
                (_, kind @ (Kind::Bytes(_) | Kind::Public)) => lanes * kind.bytes(curve),
                (_, kind) => lanes * shared(kind),
            });
        let checks = check_memory(
            &self.access,
            sec,
            self.buckets,
            needs.and_bytes,
            needs.triple_bytes,
        );
        // The conversion stops at the largest number, which a structure that is only counted can reach.
        self.memory = (steps.map(|bytes| bytes as f64).sum::<f64>()
            + (needs.memory + supply.unwrap_or(0)) as f64
            + checks) as usize;
        self.memory
    }
}
