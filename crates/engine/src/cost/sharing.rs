//! The messages of the protocols in `rss`.

use super::{Model, Tally, work};
use crate::channel::{join, next_round};
use crate::error::Result;
use crate::plan::proof::Shape;
use crate::plan::{Schedule, Sharing, Verification, lane_bits};
use crate::rss::POLYVAL_BITS;

impl Tally {
    /// Every party sends so many bytes to every other.
    pub async fn broadcast(&self, bytes: usize) {
        self.address_all(bytes);
        next_round().await;
    }

    pub fn address_all(&self, bytes: usize) {
        for (from, routing) in self.routings.iter().enumerate() {
            routing.peers.iter().for_each(|peer| self.send(from, peer.party, bytes));
        }
    }

    pub async fn confirm(&self) {
        self.broadcast(1).await;
    }

    pub async fn consistent(&self) {
        if self.broadcasts.replace(false) || self.routings[0].needs_comparison {
            self.broadcast(blake3::OUT_LEN).await;
        }
        self.confirm().await;
    }

    pub async fn toss(&self) {
        self.open(size_of::<quorate_simd::Seed>()).await;
    }

    pub async fn reshare(&self, bytes: usize) {
        for (from, routing) in self.routings.iter().enumerate() {
            routing.held[routing.target].others.iter().for_each(|&to| self.send(from, to, bytes));
        }
        next_round().await;
    }

    /// The messages of an opening, without its round.
    pub fn offer(&self, bytes: usize, receivers: impl Fn(usize) -> bool) {
        for (from, routing) in self.routings.iter().enumerate() {
            for peer in routing.peers.iter().filter(|peer| receivers(peer.party)) {
                let hash = if peer.vouch.is_empty() { 0 } else { blake3::OUT_LEN };
                self.send(from, peer.party, peer.send.len() * bytes + hash);
            }
        }
    }

    pub async fn open(&self, bytes: usize) {
        self.open_each([bytes]).await;
    }

    /// Openings side by side.
    async fn open_each(&self, lens: impl IntoIterator<Item = usize>) {
        lens.into_iter().for_each(|bytes| self.offer(bytes, |_| true));
        next_round().await;
    }
}

impl Model<'_> {
    /// The bytes of a folded vector.
    pub fn folded(&self) -> usize {
        16 * self.plan.choices.sec.div_ceil(POLYVAL_BITS)
    }

    pub async fn triples(&self) -> Result<()> {
        let tally = self.tally;
        if let Some(buckets) = self.plan.buckets {
            self.work(
                self.parts()
                    * buckets.raw() as f64
                    * (work::TRIPLE_WORD + work::TRIPLE_BYTE * buckets.word as f64),
            );
            tally.reshare(buckets.raw() * buckets.word).await;
            tally.consistent().await;
            tally.toss().await;
            let sacrifices = std::iter::repeat_n(buckets.count * buckets.word, 2 * (buckets.size - 1));
            tally.open_each(sacrifices.chain([3 * buckets.size * buckets.word])).await;
            tally.open(self.folded()).await;
        } else if let bytes @ 1.. = self.plan.triple_bytes(self.lanes) {
            self.and(bytes).await;
        }
        Ok(())
    }

    pub async fn and(&self, bytes: usize) {
        self.work(self.parts() * (work::AND_LAYER + work::AND_BYTE * bytes as f64));
        self.tally.reshare(bytes).await;
        self.ands.update(|ands| ands + bytes);
    }

    pub async fn layers(&self, schedule: &Schedule, beaver: bool) {
        self.work(self.circuit_work(schedule));
        for layer in schedule.layers.iter().filter(|layer| layer.ands > 0) {
            let bytes = (layer.ands * lane_bits(self.lanes)).div_ceil(8);
            if beaver { self.tally.open_each([bytes; 2]).await } else { self.and(bytes).await }
        }
    }

    pub async fn multiply_scalars(&self, count: usize) {
        self.work(work::PRODUCT * count as f64 * self.scalar_work());
        self.reshare_scalars(count).await;
        self.products.update(|products| products + count);
    }

    async fn reshare_scalars(&self, count: usize) {
        let bytes = count * self.plan.curve.scalar_bytes();
        if self.plan.choices.sharing == Sharing::Shamir {
            self.tally.broadcast(bytes).await;
            self.tally.broadcasts.set(true);
        } else {
            self.tally.reshare(bytes).await;
        }
    }

    pub async fn open_scalars(&self, count: usize) {
        self.open_shares(count * self.plan.curve.scalar_bytes()).await;
    }

    pub async fn open_points(&self, count: usize) {
        self.work(count as f64 * self.point_work());
        self.open_shares(count * self.plan.curve.point_bytes()).await;
    }

    async fn open_shares(&self, bytes: usize) {
        if self.plan.choices.sharing == Sharing::Shamir {
            self.tally.broadcast(bytes).await
        } else {
            self.tally.open(bytes).await
        }
    }

    /// Verifies both ledgers.
    pub async fn check(&self) -> Result<()> {
        let (tally, ands, products) = (self.tally, self.ands.take(), self.products.take());
        if ands + products == 0 {
            return Ok(());
        }
        if products > 0 {
            self.reshare_scalars(1).await;
        }
        tally.consistent().await;
        let binary = async {
            match self.plan.choices.verification {
                _ if ands == 0 => {}
                Verification::Proof => self.prove(Shape::new(ands, self.plan.choices.sec)).await,
                Verification::Triples => {
                    self.work(self.parts() * work::TRIPLE_BYTE * ands as f64);
                    tally.open_each([size_of::<quorate_simd::Seed>(), ands, ands]).await;
                    tally.open(self.folded()).await;
                }
            }
            Ok(())
        };
        let arithmetic = async {
            if products > 0 {
                tally.toss().await;
                self.open_scalars(products).await;
                self.open_scalars(1).await;
            }
            Ok(())
        };
        join(binary, arithmetic).await.map(drop)
    }

    async fn prove(&self, shape: Shape) {
        self.work(
            shape.repetitions as f64
                * (shape.tiles as f64 * (work::TILE + work::TILE_PART * self.parts())
                    + work::PROOF_PART * self.parts()),
        );
        self.tally.toss().await;
        for rows in [64].into_iter().chain(shape.steps()).chain([shape.last() + 1]) {
            self.tally.reshare(8 * rows * rows * shape.repetitions).await;
            self.tally.consistent().await;
            self.tally.toss().await;
        }
        self.tally.open(8 * shape.opened() * shape.repetitions).await;
    }

    pub async fn dabits(&self, count: usize) -> Result<()> {
        let (tally, checks) = (self.tally, self.plan.choices.sec + 1);
        let count = count + checks;
        self.work(count as f64 * self.dabit_work());
        self.multiply_scalars(count).await;
        self.check().await?;
        tally.confirm().await;
        self.open_scalars(count).await;
        (1..tally.parties()).for_each(|from| tally.send(from, 0, count));
        next_round().await;
        tally.reshare(count.div_ceil(8)).await;
        tally.consistent().await;
        tally.toss().await;
        tally.offer(checks.div_ceil(8), |_| true);
        self.open_scalars(checks).await;
        Ok(())
    }
}
