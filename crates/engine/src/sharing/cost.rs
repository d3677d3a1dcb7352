//! The messages, work and memory of the protocols in this folder.

use std::cell::Cell;

use quorate_algebra::{Curve, Replicated};
use quorate_simd::Seed;

use super::additive::{bit_parts, scalar_parts};
use super::coins::{BLINDING, TOSS};
use super::proof_shape::Shape;
use super::{Buckets, POLYVAL_BITS, Traffic};
use crate::channel::join;
use crate::choices::{Choices, Sharing, Verification};

use crate::tally::Tally;

/// For each part: a local gate on one request.
pub const GATE: f64 = 1.2;
/// For each part: to move a bit into or out of a circuit.
pub const BIT: f64 = 2.0;
/// For each part: a layer of ANDs, and each of its bytes.
const AND_LAYER: f64 = 500.0;
const AND_BYTE: f64 = 2.5;
/// For each part: to shuffle a word of triples, and to check a byte of them.
const TRIPLE_WORD: f64 = 15.0;
const TRIPLE_BYTE: f64 = 4.0;
/// A tile of the zero-knowledge check; more of it for each part; and the rest of the check for each part.
const TILE: f64 = 80_000.0;
const TILE_PART: f64 = 60_000.0;
const PROOF_PART: f64 = 200_000.0;

/// A product of secret scalars with its check, in products of their parts.
const PRODUCT: f64 = 32.0;

/// A product of two scalars, and a multiple of the generator.
fn curve(curve: Curve) -> [f64; 2] {
    match curve {
        Curve::Ed25519 => [28.0, 17_000.0],
        Curve::Ed448 => [60.0, 120_000.0],
        Curve::Secp256k1 => [25.0, 35_000.0],
        Curve::P256 => [25.0, 45_000.0],
        Curve::Field127 => [8.0, 0.0],
    }
}

/// The bytes that a party needs for so many bytes of `ands` and `triples` until they are verified.
pub(crate) fn check_memory(
    access: &Replicated,
    sec: usize,
    buckets: Option<Buckets>,
    ands: usize,
    triples: usize,
) -> f64 {
    match buckets {
        // A triple has three values, and about as many are opened and buffered while it is checked.
        Some(buckets) => 6.0 * access.components() as f64 * (buckets.raw() * buckets.word) as f64,
        // The ledger has three values, and each repetition folds two of them, and those again.
        None => {
            3.0 * access.most_held() as f64
                * (ands + triples + ands * Shape::new(ands, sec).repetitions) as f64
        }
    }
}

/// All the parties' sharing, for one chunk of requests.
pub(crate) struct Model<'a> {
    pub tally: &'a Tally<'a>,
    pub traffic: &'a Traffic,
    components: usize,
    pub is_additive: bool,
    /// The parts of a bit at an average party.
    parts: f64,
    pub(super) curve: Curve,
    pub choices: Choices,
    pub lanes: usize,
    /// Whether something was broadcast since the last comparison.
    broadcasts: Cell<bool>,
    /// The bytes of ANDs, and the products of scalars, that are not yet verified.
    ands: Cell<usize>,
    products: Cell<usize>,
}

impl<'a> Model<'a> {
    pub fn new(
        tally: &'a Tally,
        traffic: &'a Traffic,
        access: &Replicated,
        curve: Curve,
        choices: Choices,
        lanes: usize,
    ) -> Self {
        let held = (0..tally.parties).map(|party| access.count_held(party));
        Self {
            tally,
            traffic,
            components: access.components(),
            is_additive: access.is_additive(),
            parts: match access.is_additive() {
                true => bit_parts(tally.parties) as f64,
                false => held.sum::<usize>() as f64 / tally.parties as f64,
            },
            curve,
            choices,
            lanes,
            broadcasts: false.into(),
            ands: 0.into(),
            products: 0.into(),
        }
    }

    pub fn is_shamir(&self) -> bool {
        self.choices.sharing == Sharing::Shamir
    }

    pub fn is_verified(&self) -> bool {
        self.ands.get() + self.products.get() == 0
    }

    /// Every party works so many nanoseconds.
    pub fn work(&self, each: f64) {
        self.tally.work(self.tally.parties, each);
    }

    /// Every party works so many nanoseconds for each of its peers.
    pub fn work_with_peers(&self, each: f64) {
        self.work((self.tally.parties - 1) as f64 * each);
    }

    /// Each of so many `parties` works so many nanoseconds on each request, with its threads.
    pub fn work_on_lanes(&self, parties: usize, each: f64) {
        self.tally.divisible_work(parties, self.lanes, each);
    }

    /// The parts of a bit at an average party.
    pub fn parts(&self) -> f64 {
        self.parts
    }

    /// One product of public scalars.
    pub fn product_work(&self) -> f64 {
        curve(self.curve)[0]
    }

    /// One multiple of the generator.
    pub fn point_work(&self) -> f64 {
        curve(self.curve)[1]
    }

    /// One product on each part of a scalar.
    pub fn scalar_work(&self) -> f64 {
        let parts = match (self.is_additive, self.is_shamir()) {
            (true, _) => scalar_parts(self.tally.parties) as f64,
            (_, true) => 1.0,
            _ => self.parts(),
        };
        self.product_work() * parts
    }

    async fn consistent(&self) {
        if self.broadcasts.replace(false) || self.traffic.needs_comparison {
            self.tally.broadcast(blake3::OUT_LEN).await;
        }
        self.tally.confirm().await;
    }

    async fn toss(&self) {
        self.open(size_of::<Seed>()).await;
    }

    async fn fix_and_toss(&self) {
        self.consistent().await;
        self.toss().await;
    }

    fn echo_bytes(&self) -> usize {
        if self.tally.parties > 2 {
            blake3::OUT_LEN
        } else {
            0
        }
    }

    pub async fn echo(&self) {
        if let bytes @ 1.. = self.echo_bytes() {
            self.tally.broadcast(bytes).await;
        }
    }

    pub async fn toss_committed(&self) {
        self.tally.broadcast(TOSS + self.echo_bytes()).await;
    }

    /// Of so many bytes.
    pub async fn sum_to_zero(&self, bytes: usize) {
        self.tally.broadcast(blake3::OUT_LEN).await;
        self.tally
            .broadcast(bytes + BLINDING + self.echo_bytes())
            .await;
    }

    pub async fn reshare(&self, bytes: usize) {
        for &[from, to] in &self.traffic.pieces {
            self.tally.send(from, to, bytes);
        }
        self.tally.round().await;
    }

    /// The messages of an opening, without its round.
    pub fn offer(&self, bytes: usize, receivers: impl Fn(usize) -> bool) {
        for offer in self
            .traffic
            .openings
            .iter()
            .filter(|offer| receivers(offer.to))
        {
            self.tally
                .send(offer.from, offer.to, offer.components.saturating_mul(bytes));
            self.tally.send(
                offer.from,
                offer.to,
                usize::from(offer.vouches) * blake3::OUT_LEN,
            );
        }
    }

    /// Openings side by side, each of so many bytes to one party.
    pub async fn open_to(&self, openings: impl IntoIterator<Item = (usize, usize)>) {
        for (receiver, bytes) in openings {
            self.offer(bytes, |to| to == receiver);
        }
        self.tally.round().await;
    }

    /// Inputs side by side, each of so many bytes from one party, and their comparison.
    pub async fn inputs(&self, inputs: impl IntoIterator<Item = (usize, usize)>) {
        for (owner, bytes) in inputs {
            self.tally.send_each([owner], 0..self.tally.parties, bytes);
        }
        self.tally.round().await;
        self.echo().await;
        self.tally.confirm().await;
    }

    pub async fn open(&self, bytes: usize) {
        self.open_each([bytes]).await;
    }

    /// Openings side by side.
    pub async fn open_each(&self, lens: impl IntoIterator<Item = usize>) {
        for bytes in lens {
            self.offer(bytes, |_| true);
        }
        self.tally.round().await;
    }

    /// The bytes of a folded vector.
    pub fn folded(&self) -> usize {
        16 * self.choices.sec.div_ceil(POLYVAL_BITS)
    }

    /// Triples from these `buckets`, or else so many bytes of plain products.
    pub async fn triples(&self, buckets: Option<Buckets>, bytes: usize) {
        if let Some(buckets) = buckets {
            self.work(
                self.parts()
                    * buckets.raw() as f64
                    * (TRIPLE_WORD + TRIPLE_BYTE * buckets.word as f64),
            );
            self.reshare(buckets.raw() * buckets.word).await;
            self.fix_and_toss().await;
            let sacrifices =
                std::iter::repeat_n(buckets.count * buckets.word, 2 * (buckets.size - 1));
            self.open_each(sacrifices.chain([3 * buckets.size * buckets.word]))
                .await;
            self.open(self.folded()).await;
        } else if bytes > 0 {
            self.and(bytes).await;
        }
    }

    pub async fn and(&self, bytes: usize) {
        self.work(self.parts() * (AND_LAYER + AND_BYTE * bytes as f64));
        self.reshare(bytes).await;
        self.ands.update(|ands| ands + bytes);
    }

    /// A layer of so many bytes of ANDs, which are made optimistically unless they spend triples.
    pub async fn layer(&self, bytes: usize, spends_triples: bool) {
        if spends_triples {
            self.open_each([bytes; 2]).await
        } else {
            self.and(bytes).await
        }
    }

    pub async fn multiply_scalars(&self, count: usize) {
        if self.is_additive {
            return self.spend_triples(count).await;
        }
        self.work(PRODUCT * count as f64 * self.scalar_work());
        self.reshare_scalars(count).await;
        self.products.update(|products| products + count);
    }

    async fn reshare_scalars(&self, count: usize) {
        let bytes = count * self.curve.scalar_bytes();
        if self.is_shamir() {
            self.tally.broadcast(bytes).await;
            self.broadcasts.set(true);
        } else {
            self.reshare(bytes).await;
        }
    }

    pub async fn open_scalars(&self, count: usize) {
        let bytes = count * self.curve.scalar_bytes();
        if self.is_shamir() {
            self.tally.broadcast(bytes).await
        } else {
            self.open(bytes).await
        }
    }

    /// So many openings side by side, each of a point for each request. The work is to check the others' shares.
    pub async fn open_points(&self, count: usize) {
        let parties = self.tally.parties;
        let bytes = self.lanes * self.curve.point_bytes().unwrap_or(0);
        let received = if self.is_shamir() {
            self.tally.send_each(0..parties, 0..parties, count * bytes);
            (parties - 1) as f64
        } else {
            (0..count).for_each(|_| self.offer(bytes, |_| true));
            match self.is_additive {
                // Each is multiplied by the MAC key too.
                true => 5.0 * (parties - 1) as f64,
                false => self.components as f64 - self.parts,
            }
        };
        self.work_on_lanes(parties, 0.7 * count as f64 * received * self.point_work());
        self.tally.round().await;
    }

    /// Verifies both ledgers.
    pub async fn check(&self) {
        if self.is_verified() {
            return;
        }
        let ands = self.ands.take();
        let products = self.products.take();
        if products > 0 {
            self.reshare_scalars(1).await;
        }
        self.consistent().await;
        let binary = async {
            match self.choices.verification {
                _ if ands == 0 => {}
                Verification::Proof => self.prove(Shape::new(ands, self.choices.sec)).await,
                Verification::Triples => {
                    self.work(self.parts() * TRIPLE_BYTE * ands as f64);
                    self.open_each([size_of::<Seed>(), ands, ands]).await;
                    self.open(self.folded()).await;
                }
            }
            Ok(())
        };
        let arithmetic = async {
            if products > 0 {
                self.toss().await;
                self.open_scalars(products).await;
                self.open_scalars(1).await;
            }
            Ok(())
        };
        _ = join(binary, arithmetic).await;
    }

    async fn prove(&self, shape: Shape) {
        let repetitions = shape.repetitions as f64;
        let tile = repetitions * (TILE + TILE_PART * self.parts());
        self.tally
            .divisible_work(self.tally.parties, shape.tiles, tile);
        self.work(repetitions * PROOF_PART * self.parts());
        self.toss().await;
        for rows in itertools::chain!([64], shape.steps(), [shape.last() + 1]) {
            self.reshare(8 * rows * rows * shape.repetitions).await;
            self.fix_and_toss().await;
        }
        self.open(8 * shape.opened() * shape.repetitions).await;
    }

    pub async fn random_bits(&self, count: usize) {
        if self.is_additive {
            return self.xor_scalars(count).await;
        }
        let power = self.product_work() * (8 * self.curve.scalar_bytes()) as f64;
        self.work(count as f64 * 4.5 * power);
        self.multiply_scalars(count).await;
        self.check().await;
        self.tally.confirm().await;
        self.open_scalars(count).await;
    }

    pub async fn dabits(&self, count: usize) {
        if self.is_additive {
            return self.xor_scalars(count).await;
        }
        let tally = self.tally;
        let checks = self.choices.sec + 1;
        let count = count + checks;
        self.work(count as f64 * 0.2 * self.choices.sec as f64 * self.scalar_work());
        self.random_bits(count).await;
        tally.send_each(1..tally.parties, [0], count);
        self.tally.round().await;
        self.reshare(count.div_ceil(8)).await;
        self.fix_and_toss().await;
        self.offer(checks.div_ceil(8), |_| true);
        self.open_scalars(checks).await;
    }
}
