//! The sum of more components than any party could hold. A plan that has it serves only for a prediction.
//!
//! Carry-save adders take three numbers to two, layer by layer, until two are left. Their gates are counted and not built,
//! since there can be a hundred billion.

use quorate_algebra::{Replicated, ReplicationError};

use super::{CircuitStep, Context, Needs, Wires, lane_bits};
use crate::channel::Pending;
use crate::choices::Choices;
use crate::error::Unusable;
use crate::sharing::{GATE, Model};

/// The XORs beside each AND of a carry-save adder.
const LOCAL_GATES: f64 = 4.0;

pub(super) struct CarrySave {
    /// The ANDs of each layer.
    layers: Vec<usize>,
    spends_triples: bool,
}

impl CarrySave {
    /// For so many `sums`, each of so many `numbers` of `width` bits, of which `len` low bits are wanted.
    pub fn new(
        sums: usize,
        mut numbers: usize,
        [width, len]: [usize; 2],
        spends_triples: bool,
    ) -> Self {
        let mut layers = Vec::new();
        while numbers > 2 {
            let columns = (width + layers.len()).min(len - 1);
            layers.push(sums * (numbers / 3) * columns);
            numbers -= numbers / 3;
        }
        layers.retain(|&ands| ands > 0);
        Self {
            layers,
            spends_triples,
        }
    }

    fn bytes(&self, lanes: usize) -> impl Iterator<Item = usize> {
        self.layers
            .iter()
            .map(move |ands| (ands * lane_bits(lanes)).div_ceil(8))
    }
}

impl CircuitStep for CarrySave {
    fn needs(&self, _: &Replicated, _: Choices, lanes: usize) -> Needs {
        let and_bytes = self.bytes(lanes).sum();
        Needs {
            and_gates: self.layers.iter().sum(),
            and_depth: self.layers.len(),
            and_bytes,
            triple_bytes: if self.spends_triples { and_bytes } else { 0 },
            ..Needs::default()
        }
    }

    fn run<'a>(&'a self, context: Context<'a>) -> Pending<'a, Wires> {
        let components = context.bits.replicated().party.access.components();
        let refusal = Unusable::from(ReplicationError::TooManyComponents(components));
        Box::pin(async { Err(refusal.into()) })
    }

    fn model<'a>(&'a self, model: &'a Model) -> Pending<'a, ()> {
        let ands = self.layers.iter().sum::<usize>() as f64;
        model.work(model.parts() * ands * (LOCAL_GATES + 3.0) * GATE);
        Box::pin(async {
            for bytes in self.bytes(model.lanes) {
                model.layer(bytes, self.spends_triples).await;
            }
            Ok(())
        })
    }
}
