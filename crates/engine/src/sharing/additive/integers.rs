//! Integers that a party enters both as bits and as scalars, such as its pieces of a conversion's mask.
//!
//! A cheater could enter two different values, and so shift a nonce. So each party also enters a wide random *pad* in
//! both ways. After a coin it opens the pad plus its integers times their coefficients, as bits and as a scalar, and
//! the two must agree modulo the order. An error survives a coefficient of `sec` bits with probability `2^-sec`.
//!
//! The party knows every wire of that sum, so nothing is garbled. It authenticates the result of each AND, and proves to
//! each peer that all are right (Yang, Sarkar, Weng and Wang, *QuickSilver*). With MACs `M = K + x·Δ`, a peer's
//! `Kx·Ky + Kz·Δ` is `Mx·My + (x·My + y·Mx + Mz)·Δ + (x·y + z)·Δ²`, and the party can give only the first two coefficients.

use std::iter::zip;

use itertools::{Itertools, izip};
use quorate_algebra::Field;
use quorate_circuits::bits;
use quorate_simd::{Level, clmul};

use super::Additive;
#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::sums::{Sums, Traced};
use crate::error::{Check, Result};
use crate::sharing::ot::{Extended, Rows};
use crate::sharing::{Part, Shared, private, sample};

/// A proof runs in GF(2^64), on one half of each MAC, and errs with probability `3 / 2^64`.
const SOUND_BITS: usize = 62;
/// The random bits that hide the coefficients of both halves' proofs to one peer.
pub(super) const BLINDING_BYTES: usize = 16;
/// One half's proof: two coefficients, and a hash of the MACs of the total.
pub(super) const PROOF_BYTES: usize = 16 + blake3::OUT_LEN;

/// The halves of the MACs that are used.
pub(super) fn halves(sec: usize) -> usize {
    sec.div_ceil(SOUND_BITS).min(2)
}

/// The circuit of one check, with what was tossed for it.
struct Statement {
    sums: Sums,
    coefficients: Vec<u32>,
    /// For each half, a weight for each AND.
    weights: Vec<Part<u64>>,
}

/// One half of the MACs of a party's wires from one peer, or of that peer's keys for them.
struct Wires {
    traced: Traced<u64>,
    results: Part<u64>,
    /// That of a random element.
    blinding: u64,
}

impl<F: Field> Additive<'_, F> {
    /// For each row of whole bytes in `bits`, the scalar whose pieces are the integers that its pieces spell. Each has
    /// `width` bits.
    pub async fn as_scalars(&self, bits: &Shared<u8>, width: usize) -> Result<Shared<F>> {
        let row = width.div_ceil(8);
        let sec = self.bits.sec;
        let mut slabs = Vec::new();
        for slab in Sums::new(bits.len() / row, width, sec).slabs(self.macs.party.parties()) {
            let bits = bits.slice(slab.start * row..slab.end * row);
            slabs.push(
                self.enter_checked(bits, Sums::new(slab.len(), width, sec))
                    .await?,
            );
        }
        Ok(Shared::concat(&slabs))
    }

    async fn enter_checked(&self, bits: Shared<u8>, sums: Sums) -> Result<Shared<F>> {
        let party = self.macs.party;
        let channel = &party.channel;
        let pad = self.bits.authenticate(&private(sums.pad_bytes())).await?;
        let integers = bits.parts[0].chunks(sums.width.div_ceil(8));
        let pieces: Part<F> = integers.chain([&pad.parts[0][..]]).map(F::reduce).collect();
        #[cfg(any(test, feature = "cheat"))]
        let pieces = channel.twisted(acts::INTEGERS, pieces);
        let (mut scalars, mut coin) = self.authenticate(pieces).await?;

        let digit = |_| coin.below(1 << sums.digit_bits);
        let coefficients = (0..sums.count * sums.digits).map(digit).collect_vec();
        let mut combined = combine(&scalars, &sums, &coefficients);
        let total = self
            .open_totals(&Shared::concat([&bits, &pad]), sums, coefficients)
            .await?;

        for peer in party.peers() {
            channel.trade(peer, self.macs.tag(&combined, peer).as_bytes());
        }
        channel.round().await;
        for peer in party.peers() {
            let expected = self
                .macs
                .expected_tag(&mut combined, peer, &[F::reduce(&total[peer])]);
            Check::Conversion
                .require(channel.receive(peer, blake3::OUT_LEN, |tag| expected == *tag))?;
        }
        scalars.take(1);
        Ok(scalars)
    }

    /// Each party's result of `sums` on its own pieces of `inputs`, which it has proved.
    async fn open_totals(
        &self,
        inputs: &Shared<u8>,
        sums: Sums,
        coefficients: Vec<u32>,
    ) -> Result<Vec<Vec<u8>>> {
        let macs = &self.bits.macs;
        let party = macs.party;
        let channel = &party.channel;
        let spread = |at| bits::get(&inputs.parts[0], at).wrapping_neg();
        let wires: Part<u8> = (0..8 * inputs.len()).map(spread).collect();
        let clear = sums.trace(&wires, &coefficients, |_, a, b| a & b);
        let results = Part::from(bits::pack(
            zip(&*clear.left, &*clear.right).map(|(a, b)| a & b & 1),
        ));
        #[cfg(any(test, feature = "cheat"))]
        let results = channel.twisted(acts::CARRIES, results);
        // Two peers who had proofs under one blinding could take it off.
        let blindings = private(BLINDING_BYTES * (party.parties() - 1));
        let extensions = self.bits.extensions;
        let Extended {
            macs: held,
            keys,
            starts,
            mut coin,
        } = extensions
            .extend(party, self.bits.sec, &[&results, &blindings])
            .await?;
        let statement = Statement {
            sums,
            coefficients,
            weights: (0..halves(self.bits.sec))
                .map(|_| sample(&mut coin, clear.left.len()))
                .collect(),
        };

        let total = bits::pack(clear.total.iter().map(|wire| wire & 1));
        #[cfg(any(test, feature = "cheat"))]
        let total = channel.twisted(acts::TOTAL, total);
        let starts = |place: usize| [starts[0], starts[1] + place * BLINDING_BYTES];
        for (peer, held, blinding) in izip!(party.peers(), held, blindings.chunks(BLINDING_BYTES)) {
            channel.trade(peer, &total);
            for (half, wires) in statement
                .wires(
                    &inputs.parts[macs.macs_from(peer)],
                    &held,
                    starts(party.place_of(peer)),
                )
                .enumerate()
            {
                let blinding = u64::from_le_bytes(blinding.as_chunks().0[half]);
                #[cfg(test)]
                channel.learned(&blinding.to_le_bytes());
                channel.trade(
                    peer,
                    &wires.prove(&clear, &statement.weights[half], blinding),
                );
            }
        }
        channel.round().await;

        let mut totals = vec![total; party.parties()];
        for (peer, keys) in zip(party.peers(), keys) {
            let total = &mut totals[peer];
            channel.receive(peer, total.len(), |bytes| total.copy_from_slice(bytes));
            // No MAC covers the bits that fill the last byte.
            *total.last_mut().expect("a total has bits") &= 1;
            for (half, wires) in statement
                .wires(
                    &inputs.parts[macs.keys_for(peer)],
                    &keys,
                    starts(party.me - usize::from(party.me > peer)),
                )
                .enumerate()
            {
                let mac_key = u64::from_le_bytes(extensions.offset().as_chunks().0[half]);
                channel.receive(peer, PROOF_BYTES, |proof| {
                    wires.verify(total, &statement.weights[half], mac_key, proof)
                })?;
            }
        }
        #[cfg(any(test, feature = "cheat"))]
        totals.iter().for_each(|total| channel.learned(total));
        Ok(totals)
    }
}

/// The last of `scalars`, plus the others times their `coefficients`.
fn combine<F: Field>(scalars: &Shared<F>, sums: &Sums, coefficients: &[u32]) -> Shared<F> {
    let weight = |digits: &[u32]| {
        let bit = |at: usize| (digits[at / sums.digit_bits] >> (at % sums.digit_bits) & 1) as u8;
        F::reduce(&bits::pack((0..sums.digits * sums.digit_bits).map(bit)))
    };
    let weights = coefficients
        .chunks(sums.digits)
        .map(weight)
        .chain([F::ONE])
        .collect_vec();
    scalars.map_to_one(|part| {
        zip(&**part, &weights).fold(F::ZERO, |sum, (&x, &weight)| sum + x * weight)
    })
}

impl Statement {
    /// For each half. The `inputs` are 128 parts, and the `rows` have the results of the ANDs and the blinding from these `starts`.
    fn wires(
        &self,
        inputs: &[Part<u8>],
        rows: &Rows,
        starts: [usize; 2],
    ) -> impl Iterator<Item = Wires> {
        let columns = [
            Rows::of(inputs).columns(0, 8 * inputs[0].len()),
            rows.columns(starts[0], self.weights[0].len()),
            rows.columns(starts[1], 8 * BLINDING_BYTES),
        ];
        (0..self.weights.len()).map(move |half| {
            let [inputs, results, blinding] = columns.each_ref().map(|columns| -> Part<u64> {
                columns
                    .iter()
                    .map(|column| u64::from_le_bytes(column.as_chunks().0[half]))
                    .collect()
            });
            Wires {
                traced: self
                    .sums
                    .trace(&inputs, &self.coefficients, |gate, _, _| results[gate]),
                results,
                blinding: blinding[64 * half..][..64]
                    .iter()
                    .rfold(0, |sum, word| clmul::double(sum) ^ word),
            }
        })
    }
}

impl Wires {
    /// The weighted sum of the products of the operands, with the blinding.
    fn constant_term(&self, weights: &[u64]) -> u64 {
        let mut weighted = Part::zeros(weights.len());
        clmul::add_products(&mut weighted, &self.traced.left, weights, Level::chosen());
        clmul::dot(&weighted, &self.traced.right, Level::chosen()) ^ self.blinding
    }

    /// From our MACs. We know the wires in the `clear`, and the value of the `blinding`.
    fn prove(mut self, clear: &Traced<u8>, weights: &[u64], blinding: u64) -> Vec<u8> {
        let times = |bit: u8, word: u64| i64::from(bit.cast_signed()).cast_unsigned() & word;
        let Traced { left, right, total } = &self.traced;
        for (gate, result) in self.results.iter_mut().enumerate() {
            *result ^= times(clear.left[gate], right[gate]) ^ times(clear.right[gate], left[gate]);
        }
        let linear = clmul::dot(&self.results, weights, Level::chosen()) ^ blinding;
        let tag = blake3::hash(total.encoded().as_ref());
        [
            &self.constant_term(weights).to_le_bytes()[..],
            &linear.to_le_bytes(),
            tag.as_bytes(),
        ]
        .concat()
    }

    /// With our keys, and this half of our `mac_key`.
    fn verify(mut self, total: &[u8], weights: &[u64], mac_key: u64, proof: &[u8]) -> Result<()> {
        let (coefficients, tag) = proof.split_at(16);
        let [constant, linear] =
            [0, 1].map(|at| u64::from_le_bytes(coefficients.as_chunks().0[at]));
        let ours = clmul::dot(&self.results, weights, Level::chosen());
        Check::Carries.require(
            self.constant_term(weights) ^ constant == clmul::product(ours ^ linear, mac_key),
        )?;
        for (at, key) in self.traced.total.iter_mut().enumerate() {
            *key ^= u64::from(bits::get(total, at)).wrapping_neg() & mac_key;
        }
        Check::Mac.require(blake3::hash(self.traced.total.encoded().as_ref()) == *tag)
    }
}
