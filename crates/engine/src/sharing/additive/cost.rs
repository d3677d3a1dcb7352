//! The messages, work and memory of the protocols in this folder. Openings send what [`Traffic`](crate::sharing::Traffic) says.

use quorate_algebra::Curve;

use super::integers::{BLINDING_BYTES, PROOF_BYTES, halves};
use super::scalars::{self, KEY_BITS};
use super::sums::Sums;
use super::{Supply, triples};
use crate::sharing::Model;
use crate::sharing::ot::BASE_OTS;

/// For each peer and each byte of a scalar: one bit of a MAC key, and one OT of a product.
const KEY_BIT: f64 = 1.5;
const TRANSFER: f64 = 2.0;
/// For each peer and half: one AND of the check of integers.
const CARRY: f64 = 25.0;
/// An estimate from above of what one slab of any of these takes, with the buffers of the connections.
const SLAB_MEMORY: usize = 192 << 20;

/// The parts of a secret bit among so many `parties`.
pub(crate) fn bit_parts(parties: usize) -> usize {
    1 + 2 * BASE_OTS * (parties - 1)
}

/// Those of a secret scalar.
pub(crate) fn scalar_parts(parties: usize) -> usize {
    2 * parties - 1
}

impl Supply {
    /// An estimate from above of the bytes that a party needs to make and keep it.
    pub fn memory(&self, parties: usize, curve: Curve, sec: usize) -> usize {
        let integers: usize = self.integers.values().sum();
        let scalars = 3 * self.scalars + 2 * integers + 4 * self.triples;
        let sums = self
            .integers
            .iter()
            .map(|(&width, &count)| Sums::new(count, width, sec).ands());
        let ots =
            8 * curve.scalar_bytes() * triples::factors(curve.order().bits(), sec) * self.triples;
        let passing = [
            96 * sums.max().unwrap_or(0),
            6 * curve.scalar_bytes() * (ots + KEY_BITS * scalars),
        ];
        3 * bit_parts(parties) * self.all_bytes()
            + scalar_parts(parties) * curve.scalar_bytes() * scalars
            + SLAB_MEMORY.min((parties - 1) * passing[0].max(passing[1]))
    }
}

impl Model<'_> {
    pub(crate) fn make_supply(&self, supply: &Supply) {
        let tally = self.tally;
        if let bytes @ 1.. = supply.all_bytes() {
            tally.run(Supply::BITS, self.extend([bytes]));
        }
        if supply.scalars > 0 {
            tally.run(Supply::SCALARS, self.authenticate_scalars(supply.scalars));
        }
        for (&width, &count) in &supply.integers {
            tally.run(Supply::integers_span(), self.check_integers(count, width));
        }
        if supply.triples > 0 {
            tally.run(Supply::TRIPLES, self.scalar_triples(supply.triples));
        }
    }

    pub(crate) async fn authenticate_scalars(&self, count: usize) {
        let bytes = self.curve.scalar_bytes();
        for slab in scalars::slabs(count + 1, self.tally.parties) {
            self.work_with_peers(KEY_BIT * (KEY_BITS * slab.len() * bytes) as f64);
            self.tally.broadcast(KEY_BITS * slab.len() * bytes).await;
        }
        self.toss_committed().await;
        self.tally.broadcast(bytes + blake3::OUT_LEN).await;
        self.echo().await;
    }

    pub(crate) async fn check_integers(&self, count: usize, width: usize) {
        let sec = self.choices.sec;
        for slab in Sums::new(count, width, sec).slabs(self.tally.parties) {
            let sums = Sums::new(slab.len(), width, sec);
            self.extend([sums.pad_bytes()]).await;
            self.authenticate_scalars(slab.len() + 1).await;
            self.extend([
                sums.ands().next_multiple_of(64) / 8,
                BLINDING_BYTES * (self.tally.parties - 1),
            ])
            .await;
            self.work_with_peers(CARRY * (halves(sec) * sums.ands()) as f64);
            self.tally
                .broadcast(sums.total_bits().div_ceil(8) + halves(sec) * PROOF_BYTES)
                .await;
            self.tally.broadcast(blake3::OUT_LEN).await;
        }
    }

    async fn scalar_triples(&self, count: usize) {
        let bytes = self.curve.scalar_bytes();
        let ots = 8 * bytes * triples::factors(self.curve.order().bits(), self.choices.sec);
        for slab in triples::slabs(count, ots, self.tally.parties) {
            let count = slab.len();
            self.extend([count * ots / 8]).await;
            self.work_with_peers(TRANSFER * (count * ots * bytes) as f64);
            self.tally.broadcast(count * ots * bytes).await;
            self.toss_committed().await;
            self.authenticate_scalars(5 * count).await;
            self.open_scalars(count).await;
            self.open_scalars(count).await;
        }
    }

    /// So many products that spend triples.
    pub(in crate::sharing) async fn spend_triples(&self, count: usize) {
        self.work(4.0 * count as f64 * self.scalar_work());
        self.open_scalars(2 * count).await;
    }

    pub(in crate::sharing) async fn xor_scalars(&self, count: usize) {
        for _ in 1..self.tally.parties {
            self.spend_triples(count).await;
        }
    }
}
