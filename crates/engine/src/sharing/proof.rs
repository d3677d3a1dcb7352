//! Verifies any number of ANDs with a few messages, by a distributed zero-knowledge proof (Boneh, Boyle,
//! Corrigan-Gibbs, Gilboa and Ishai 2019). The parties compute the proof jointly, as Goyal and Song do in
//! *Malicious Security Comes Free in Honest-Majority MPC*, so it serves every Q2 structure.
//!
//! A claim is that two shared vectors over GF(2^64) have a given inner product. A *step* cuts both into
//! rows, and reshares the inner product of each row of one with each row of the other. The diagonal of
//! that table must add up to the claim. Coins `c` and `d` then fold the rows into one, and the table into
//! the claim `c · table · d`. A false claim needs a wrong table, and a wrong table gives a true claim with
//! probability `2 / 2^64`.
//!
//! The first step has 64 rows of bits. A word of products counts as an element, times a random weight, and
//! each entry of the diagonal is compared on its own. The last step has rows of one element, and one more
//! row that is random, so the folded elements can be opened. Whatever else is opened is a sum of errors
//! that a cheater made itself.

use std::iter::zip;

use itertools::{Itertools, izip};
use quorate_algebra::Ring;
use quorate_simd::clmul::{self, WORDS};
use quorate_simd::{Level, LinearMap, Prg};

use super::checks::Consistent;
use super::proof_shape::{ROW, Shape, TILE, row_len};
use super::shared::{Part, Products, Shared, Side};
use super::{Party, sample};
use crate::error::{Check, Result};
use crate::workers::Workers;

type Tile = [[u64; ROW]; 64];

/// So many elements of each row stay in the cache while a table is made.
const CACHED: usize = 256;
/// About the nanoseconds of one pass over a tile.
const TILE_WORK: usize = 40_000;

/// That `x · y`, an inner product, is `z`.
struct Claim {
    x: Shared<u64>,
    y: Shared<u64>,
    z: Shared<u64>,
    /// What must be zero.
    errors: Vec<Shared<u64>>,
}

/// The challenges of one step.
struct Fold {
    left: Part<u64>,
    right: Part<u64>,
}

impl Party {
    /// Verifies `ledger`. The repetitions are independent, and share their rounds.
    pub(super) async fn prove(
        &self,
        ledger: Vec<Products<u8>>,
        sec: usize,
        consistent: &Consistent,
    ) -> Result<()> {
        let shape = Shape::new(ledger.iter().map(|entry| entry.z.len()).sum(), sec);
        let mut coin = self.toss(consistent).await?;
        let weights = (0..shape.repetitions)
            .map(|_| challenge(self, &mut coin, shape.tiles * ROW))
            .collect_vec();
        let (pieces, sums): (_, Vec<_>) = weights
            .iter()
            .map(|weights| self.table_of_bits(&ledger, weights))
            .unzip();
        let (tables, mut coin, _) = self.fix(pieces).await?;
        let mut claims = Vec::new();
        for (table, sums, weights) in izip!(tables, sums, &weights) {
            let fold = Fold::new(self, &mut coin, 64);
            let errors = vec![
                table
                    .map(|table| table.iter().step_by(65).copied().collect())
                    .plus(&sums),
            ];
            claims.push(Claim {
                x: fold_bits(
                    &self.workers,
                    &ledger,
                    shape.tiles,
                    |entry| &entry.x,
                    &fold.left,
                    Some(weights),
                ),
                y: fold_bits(
                    &self.workers,
                    &ledger,
                    shape.tiles,
                    |entry| &entry.y,
                    &fold.right,
                    None,
                ),
                z: fold.claim(&table),
                errors,
            });
        }
        drop(ledger);

        for rows in shape.steps() {
            let (tables, mut coin, _) = self
                .fix(claims.iter().map(|claim| self.table(claim, rows)).collect())
                .await?;
            for (claim, table) in zip(&mut claims, tables) {
                claim.step(
                    &self.workers,
                    &table,
                    rows,
                    &Fold::new(self, &mut coin, rows),
                );
            }
        }

        // Each element becomes a row, which zeros fill up, and a random row joins them.
        let len = shape.last();
        for side in claims
            .iter_mut()
            .flat_map(|claim| [&mut claim.x, &mut claim.y])
        {
            let pad = |part: &Part<u64>| {
                (0..WORDS * part.len())
                    .map(|at| if at % WORDS == 0 { part[at / WORDS] } else { 0 })
                    .collect()
            };
            *side = Shared::concat([&*side, &self.random(1)]).map(pad);
        }
        let (tables, mut coin, consistent) = self
            .fix(
                claims
                    .iter()
                    .map(|claim| self.table(claim, len + 1))
                    .collect(),
            )
            .await?;
        let mut opened = Vec::new();
        for (mut claim, table) in zip(claims, tables) {
            let mut fold = Fold::new(self, &mut coin, len + 1);
            fold.left[len] = 1;
            fold.right[len] = 1;
            claim.step(&self.workers, &table, len, &fold);
            opened.extend([claim.x.slice(0..1), claim.y.slice(0..1), claim.z]);
            opened.extend(claim.errors);
        }
        let opened = self.open(Shared::concat(&opened), &consistent).await?;
        let holds = |claim: &[u64]| {
            clmul::product(claim[0], claim[1]) == claim[2]
                && claim[3..].iter().all(|&error| error == 0)
        };
        Check::Proof.require(opened.chunks(shape.opened()).all(holds))
    }

    /// Reshares our `pieces` of some tables, and tosses a coin once they are fixed.
    async fn fix(&self, pieces: Vec<Part<u64>>) -> Result<(Vec<Shared<u64>>, Prg, Consistent)> {
        let tables = self.reshare(Part::concat(&pieces)).await?;
        let (coin, consistent) = self.fix_and_toss().await?;
        Ok((tables.chunks(pieces[0].len()).collect(), coin, consistent))
    }

    /// Our piece of the first table, and a sharing of what its diagonal should be.
    fn table_of_bits(&self, ledger: &[Products<u8>], weights: &[u64]) -> (Part<u64>, Shared<u64>) {
        let level = Level::chosen();
        let terms = &self.routing.bit_terms;
        let parts = self.parts();
        let weights = weights.as_chunks::<ROW>().0;
        let shares = self.workers.ranges(weights.len(), TILE_WORK, |tiles| {
            let mut table = Part::zeros(64 * 64);
            let mut sums = Shared::<u64>::zeros(parts, 64);
            let [mut x, mut y, mut z] =
                Products::SIDES.map(|side| Tiles::new(ledger, side, tiles.start));
            for weights in &weights[tiles] {
                let factors = zip(terms.left(x.advance()), terms.right(y.advance())).collect_vec();
                let factors = factors
                    .iter()
                    .map(|(x, y)| [tile(x), tile(y)])
                    .collect_vec();
                clmul::add_weighted_ands(&mut table, &factors, weights, level);
                for (sums, z) in zip(&mut sums.parts, &z.advance().parts) {
                    for (sum, row) in sums.iter_mut().zip(tile(z)) {
                        *sum ^= clmul::dot(row, weights, level);
                    }
                }
            }
            (table, sums)
        });
        let (tables, sums): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        let sums = sums.into_iter().reduce(|sum, other| sum.plus(&other));
        (sum_of(tables, 64 * 64), sums.expect("a ledger has a tile"))
    }

    /// Our piece of the table of `claim`, cut into so many `rows`.
    fn table(&self, claim: &Claim, rows: usize) -> Part<u64> {
        let level = Level::chosen();
        let terms = &self.routing.bit_terms;
        let len = row_len(claim.x.len(), rows);
        let shares = self
            .workers
            .ranges(len.div_ceil(CACHED), rows * rows * CACHED, |stretches| {
                let mut table = Part::<u64>::zeros(rows * rows);
                for start in stretches.map(|stretch| stretch * CACHED) {
                    let cut = |vector: &Shared<u64>, row: usize| {
                        let at = |place: usize| (row * len + place.min(len)).min(vector.len());
                        vector.slice(at(start)..at(start + CACHED))
                    };
                    let [x, y] = [&claim.x, &claim.y]
                        .map(|vector| (0..rows).map(|row| cut(vector, row)).collect_vec());
                    let x = x.iter().map(|x| terms.left(x).collect_vec()).collect_vec();
                    for (column, y) in y.iter().enumerate() {
                        for (term, y) in terms.right(y).enumerate() {
                            for (row, x) in x.iter().enumerate() {
                                table[row * rows + column] ^= clmul::dot(&x[term], &y, level);
                            }
                        }
                    }
                }
                table
            });
        sum_of(shares, rows * rows)
    }
}

fn sum_of(tables: Vec<Part<u64>>, len: usize) -> Part<u64> {
    let mut sum = Part::zeros(len);
    for table in tables {
        sum.update(&table, u64::plus);
    }
    sum
}

impl Claim {
    /// Compares the first `counted` entries of the diagonal with this claim, and moves on to the next.
    fn step(&mut self, workers: &Workers, table: &Shared<u64>, counted: usize, fold: &Fold) {
        let diagonal = |table: &Part<u64>| {
            table
                .iter()
                .step_by(fold.left.len() + 1)
                .take(counted)
                .fold(0, |sum, entry| sum ^ entry)
        };
        self.errors.push(table.map_to_one(diagonal).plus(&self.z));
        self.x = self.x.map(|part| fold_rows(workers, part, &fold.left));
        self.y = self.y.map(|part| fold_rows(workers, part, &fold.right));
        self.z = fold.claim(table);
    }
}

impl Fold {
    fn new(party: &Party, coin: &mut Prg, rows: usize) -> Self {
        Self {
            left: challenge(party, coin, rows),
            right: challenge(party, coin, rows),
        }
    }

    /// `left · table · right`.
    fn claim(&self, table: &Shared<u64>) -> Shared<u64> {
        let dot = |a: &[u64], b: &[u64]| {
            let [a, b] = [a, b]
                .map(|vector| Part::from([vector, &[0; WORDS][vector.len() % WORDS..]].concat()));
            clmul::dot(&a, &b, Level::chosen())
        };
        table.map_to_one(|table| {
            dot(
                &table
                    .chunks(self.right.len())
                    .map(|row| dot(row, &self.right))
                    .collect::<Part<_>>(),
                &self.left,
            )
        })
    }
}

#[cfg_attr(
    not(any(test, feature = "cheat")),
    expect(unused_variables, reason = "only the harness logs a challenge")
)]
fn challenge(party: &Party, coin: &mut Prg, len: usize) -> Part<u64> {
    let challenge = sample(coin, len);
    #[cfg(any(test, feature = "cheat"))]
    party.channel.learned(challenge.encoded().as_ref());
    challenge
}

fn fold_rows(workers: &Workers, vector: &[u64], coefficients: &[u64]) -> Part<u64> {
    let len = row_len(vector.len(), coefficients.len());
    let mut sums = Part::zeros(len);
    let share = WORDS * workers.share(len / WORDS, WORDS * coefficients.len());
    workers.each(sums.chunks_mut(share).enumerate(), |(task, sums)| {
        for (row, &coefficient) in vector.chunks(len).zip(coefficients) {
            let row = row.chunks(share).nth(task).unwrap_or_default();
            clmul::add_products(sums, row, &[coefficient; WORDS], Level::chosen());
        }
    });
    sums
}

/// Folds the 64 rows of bits of one `side` of a ledger of `count` tiles.
/// With `weights`, bit `t` of a word counts as
/// `X^t` times the word's weight, as it does in the first table.
fn fold_bits(
    workers: &Workers,
    ledger: &[Products<u8>],
    count: usize,
    side: Side<u8>,
    coefficients: &[u64],
    weights: Option<&[u64]>,
) -> Shared<u64> {
    const LEN: usize = 64 * ROW;
    let level = Level::chosen();
    let map = LinearMap::new(coefficients);
    let mut folded = Shared::zeros(ledger[0].z.parts.len(), count * LEN);
    let share = workers.share(count, TILE_WORK);
    let mut parts = folded
        .parts
        .iter_mut()
        .map(|part| part.chunks_mut(share * LEN))
        .collect_vec();
    let tasks = (0..count).step_by(share).map(|first| {
        (
            first,
            parts.iter_mut().flat_map(Iterator::next).collect_vec(),
        )
    });
    workers.each(tasks, |(first, mut parts)| {
        let mut tiles = Tiles::new(ledger, side, first);
        let mut scratch = Part::zeros(LEN);
        let mut powers = vec![0; LEN];
        for index in 0..share.min(count - first) {
            if let Some(weights) = weights {
                powers[..ROW].copy_from_slice(&weights[(first + index) * ROW..][..ROW]);
                level.run(
                    #[inline(always)]
                    || (ROW..LEN).for_each(|at| powers[at] = clmul::double(powers[at - ROW])),
                );
            }
            for (folded, bits) in zip(&mut parts, &tiles.advance().parts) {
                let folded = &mut folded[index * LEN..][..LEN];
                if weights.is_some() {
                    map.apply(bits, &mut scratch, level);
                    clmul::add_products(folded, &scratch, &powers, level);
                } else {
                    map.apply(bits, folded, level);
                }
            }
        }
    });
    folded
}

/// One side of a ledger, a tile at a time. Zeros fill the last.
struct Tiles<'a> {
    entries: &'a [Products<u8>],
    side: Side<u8>,
    /// The bytes of the first entry that have been read.
    read: usize,
    bytes: Shared<u8>,
    words: Shared<u64>,
}

impl<'a> Tiles<'a> {
    /// From the tile in the place `first`.
    fn new(mut entries: &'a [Products<u8>], side: Side<u8>, first: usize) -> Self {
        let parts = entries[0].z.parts.len();
        let mut read = first * TILE;
        while read >= entries[0].z.len() {
            read -= entries[0].z.len();
            entries = &entries[1..];
        }
        Self {
            entries,
            side,
            read,
            bytes: Shared::zeros(parts, TILE),
            words: Shared::zeros(parts, TILE / 8),
        }
    }

    fn advance(&mut self) -> &Shared<u64> {
        let mut filled = 0;
        while let Some(entry) = self
            .entries
            .first()
            .map(self.side)
            .filter(|_| filled < TILE)
        {
            let len = (TILE - filled).min(entry.len() - self.read);
            for (bytes, part) in zip(&mut self.bytes.parts, &entry.parts) {
                bytes[filled..][..len].copy_from_slice(&part[self.read..][..len]);
            }
            filled += len;
            self.read += len;
            if self.read == entry.len() {
                self.entries = &self.entries[1..];
                self.read = 0;
            }
        }
        for (words, bytes) in zip(&mut self.words.parts, &mut self.bytes.parts) {
            bytes[filled..].fill(0);
            for (word, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
                *word = u64::from_le_bytes(*bytes);
            }
        }
        &self.words
    }
}

fn tile(words: &[u64]) -> &Tile {
    words.as_chunks().0.try_into().expect("a tile has 64 rows")
}
