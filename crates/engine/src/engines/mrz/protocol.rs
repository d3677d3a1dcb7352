//! The messages of three-party garbling. Preprocessing sends the garbled circuits, which depend on no secret. Online,
//! one round carries the input labels to the evaluator, and one carries the results back.
//!
//! Every check fails or passes by what the cheater has sent, whatever the bits that it does not hold.

use std::iter::zip;
use std::ops::Range;

use itertools::Itertools;
use quorate_circuits::bits;
use quorate_simd::{Block, Seed};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::chain::Chain;
use super::cost::{Work, slabs};
use super::garbling::{self, Labels, Layout};
use super::roles::Holders;
use crate::error::{Check, Result};
use crate::sharing::{BitRows, Part, Party, Verified};

/// What a party keeps for each request, for one evaluation.
pub(super) enum Prepared {
    Garbler(usize, Vec<Labels>),
    Evaluator(Vec<Vec<u8>>),
    Bystander,
}

/// A chain on one chunk of requests.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub party: &'a Party,
    pub chain: &'a Chain,
    pub lanes: usize,
}

/// The half of `len` bytes that the garbler in this `place` sends. It sends a hash of the other half.
pub(super) fn half(len: usize, place: usize) -> Range<usize> {
    if place == 0 { 0..len / 2 } else { len / 2..len }
}

/// Bytes that both garblers must send alike, with each one's hash of the other's half.
struct Unchecked {
    bytes: Vec<u8>,
    hashes: [[u8; blake3::OUT_LEN]; 2],
}

impl Unchecked {
    fn is_alike(&self) -> bool {
        (0..2).all(|place| vouch(&self.bytes, place) == self.hashes[place])
    }
}

fn vouch(bytes: &[u8], place: usize) -> blake3::Hash {
    blake3::hash(&bytes[half(bytes.len(), 1 - place)])
}

impl Instance<'_> {
    /// Garbles each request under a seed of its own.
    pub async fn prepare(self) -> Result<Prepared> {
        let Self { party, chain, .. } = self;
        let channel = &party.channel;
        let len = Layout::of(chain).len();
        let work = Work::of(chain);
        let mut prepared = match chain.roles.garbler(party.me) {
            Some(place) => Prepared::Garbler(place, Vec::new()),
            None if party.me == chain.roles.evaluator => Prepared::Evaluator(Vec::new()),
            None => Prepared::Bystander,
        };
        for lanes in slabs(len, self.lanes) {
            match &mut prepared {
                &mut Prepared::Garbler(place, ref mut labels) => {
                    labels.extend(self.send_garblings(place, lanes));
                    channel.round().await;
                }
                Prepared::Evaluator(garbled) => {
                    (0..lanes).for_each(|_| self.expect_alike(len));
                    channel.round().await;
                    let received = (0..lanes).map(|_| self.receive_alike(len)).collect_vec();
                    let alike = party.workers.map(lanes, work.hashing as usize, |lane| {
                        received[lane].is_alike()
                    });
                    Check::Garblers.require(!alike.contains(&false))?;
                    garbled.extend(received.into_iter().map(|checked| checked.bytes));
                }
                Prepared::Bystander => channel.round().await,
            }
        }
        Ok(prepared)
    }

    fn send_garblings(self, place: usize, lanes: usize) -> Vec<Labels> {
        let Self { party, chain, .. } = self;
        let work = Work::of(chain);
        let seeds =
            party.draw_with::<u8>(chain.roles.garblers[1 - place], lanes * size_of::<Seed>());
        let garble = |lane: usize| garbling::garble(chain, &seeds.as_chunks().0[lane]);
        let made = party.workers.map(lanes, work.garbling as usize, garble);
        let (labels, garbled): (_, Vec<_>) = made.into_iter().unzip();
        #[cfg(any(test, feature = "cheat"))]
        let garbled = acts::twist_garblings(&party.channel, chain, garbled);
        let hashes = party.workers.map(lanes, work.hashing as usize / 2, |lane| {
            vouch(&garbled[lane], place)
        });
        for (bytes, hash) in zip(garbled, hashes) {
            self.send_alike(place, &bytes, hash);
        }
        labels
    }

    /// The packed results of each request, one after another. It uses up `prepared`. The results are opened, so nothing
    /// under the `args` may be unverified.
    pub async fn evaluate(
        self,
        prepared: Prepared,
        args: &[BitRows<'_>],
        _: Verified,
    ) -> Result<Vec<u8>> {
        let Self { party, chain, .. } = self;
        let channel = &party.channel;
        let bystanders = chain.roles.bystanders(channel.parties).collect_vec();
        let len = self.lanes * chain.outputs().div_ceil(8);
        let mut results = match &prepared {
            Prepared::Garbler(place, labels) => {
                self.send_labels(*place, labels, args);
                channel.round().await;
                self.receive_results(labels).await?
            }
            Prepared::Evaluator(garbled) => self.decrypt(garbled, args).await?,
            Prepared::Bystander => {
                channel.round().await;
                channel.round().await;
                Vec::new()
            }
        };

        if !bystanders.is_empty() {
            match prepared {
                Prepared::Garbler(..) => bystanders
                    .iter()
                    .for_each(|&other| channel.send(other, &results)),
                Prepared::Evaluator(_) => {}
                Prepared::Bystander => chain
                    .roles
                    .garblers
                    .iter()
                    .for_each(|&garbler| channel.expect(garbler, len)),
            }
            channel.round().await;
        }
        if let Prepared::Bystander = prepared {
            let [first, second] = chain
                .roles
                .garblers
                .map(|garbler| channel.receive(garbler, len, <[u8]>::to_vec));
            Check::Garblers.require(first == second)?;
            results = first;
        }
        #[cfg(any(test, feature = "cheat"))]
        channel.learned(&results);
        Ok(results)
    }

    /// Our parts whose components have these `holders`.
    fn parts(self, holders: Holders) -> Vec<usize> {
        let Self { party, chain, .. } = self;
        let held = party.routing.held.iter();
        held.positions(|held| chain.roles.holders(&party.access, held.component) == holders)
            .collect()
    }

    fn send_labels(self, place: usize, labels: &[Labels], args: &[BitRows]) {
        let Self {
            party,
            chain,
            lanes,
        } = self;
        let nanos = Work::of(chain).labelling as usize;
        let [own, common] = [Holders::ALL[place], Holders::Garblers].map(|holders| {
            let parts = self.parts(holders);
            let bits = party.workers.map(lanes, nanos, |lane| {
                chain.input_bits(holders, &parts, args, lane)
            });
            #[cfg(any(test, feature = "cheat"))]
            let bits = acts::twist_inputs(&party.channel, holders, bits);
            let inputs = chain.inputs(holders);
            Part::concat(
                &zip(labels, bits)
                    .map(|(labels, bits)| labels.of_inputs(inputs.clone(), &bits))
                    .collect_vec(),
            )
        });
        if !own.is_empty() {
            party
                .channel
                .send(chain.roles.evaluator, own.as_flattened());
        }
        self.send_alike(
            place,
            common.as_flattened(),
            vouch(common.as_flattened(), place),
        );
    }

    /// The evaluator's two rounds. It evaluates nothing until every label has passed its check.
    async fn decrypt(self, garbled: &[Vec<u8>], args: &[BitRows<'_>]) -> Result<Vec<u8>> {
        let Self {
            party,
            chain,
            lanes,
        } = self;
        let channel = &party.channel;
        let garblers = chain.roles.garblers;
        let counts = Holders::ALL.map(|holders| chain.inputs(holders).len());
        for (garbler, count) in zip(garblers, counts) {
            channel.expect(garbler, 16 * lanes * count);
        }
        self.expect_alike(16 * lanes * counts[2]);
        channel.round().await;
        let [first, second] = [0, 1].map(|place| {
            channel.receive(garblers[place], 16 * lanes * counts[place], |labels| {
                Part::from(labels.to_vec())
            })
        });
        let common = self.receive_alike(16 * lanes * counts[2]);
        let is_alike = common.is_alike();
        let received = [first, second, common.bytes.into()];
        Check::Garblers.require(is_alike)?;

        let work = Work::of(chain);
        let ours = [0, 1].map(|place| (Holders::ALL[place], self.parts(Holders::ALL[place])));
        let inputs = party.workers.map(lanes, work.commitments as usize, |lane| {
            let each = zip(&received, counts)
                .map(|(all, count)| &all.as_chunks().0[lane * count..][..count]);
            let labels = Part::<Block>::from(each.collect_vec().concat());
            let bits = ours
                .each_ref()
                .map(|(holders, parts)| chain.input_bits(*holders, parts, args, lane));
            garbling::are_committed(chain, &garbled[lane], &labels, &Part::concat(&bits))
                .then_some(labels)
        });
        let inputs: Vec<_> = inputs
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Check::InputLabel)?;

        let evaluate = |lane: usize| garbling::evaluate(chain, &garbled[lane], &inputs[lane]);
        let outputs = party.workers.map(lanes, work.evaluation as usize, evaluate);
        let (labels, results): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        let results = results.concat();
        #[cfg(any(test, feature = "cheat"))]
        let results = channel.twisted(acts::RESULTS, results);
        let proof = hash_of_labels(labels.into_iter());
        for garbler in garblers {
            channel.send(garbler, &results);
            channel.send(garbler, proof.as_bytes());
        }
        channel.round().await;
        Ok(results)
    }

    /// The evaluator has only the labels of the true results.
    async fn receive_results(self, labels: &[Labels]) -> Result<Vec<u8>> {
        let channel = &self.party.channel;
        let evaluator = self.chain.roles.evaluator;
        let outputs = self.chain.outputs();
        let row = outputs.div_ceil(8);
        channel.expect(evaluator, self.lanes * row + blake3::OUT_LEN);
        channel.round().await;
        let results = channel.receive(evaluator, self.lanes * row, <[u8]>::to_vec);
        let claimed = zip(labels, results.chunks(row)).map(|(labels, row)| labels.of_outputs(row));
        let expected = hash_of_labels(claimed);
        let is_proved = channel.receive(evaluator, blake3::OUT_LEN, |proof| expected == *proof);
        let has_no_spare_bit =
            |bytes: &[u8]| (outputs..8 * row).all(|spare| bits::get(bytes, spare) == 0);
        Check::OutputLabels.require(is_proved && results.chunks(row).all(has_no_spare_bit))?;
        Ok(results)
    }

    fn send_alike(self, place: usize, bytes: &[u8], hash: blake3::Hash) {
        let channel = &self.party.channel;
        channel.send(self.chain.roles.evaluator, &bytes[half(bytes.len(), place)]);
        channel.send(self.chain.roles.evaluator, hash.as_bytes());
    }

    fn expect_alike(self, len: usize) {
        for (place, garbler) in self.chain.roles.garblers.into_iter().enumerate() {
            self.party
                .channel
                .expect(garbler, half(len, place).len() + blake3::OUT_LEN);
        }
    }

    fn receive_alike(self, len: usize) -> Unchecked {
        let channel = &self.party.channel;
        let mut bytes = Vec::with_capacity(len);
        let hashes = [0, 1].map(|place| {
            let garbler = self.chain.roles.garblers[place];
            channel.receive(garbler, half(len, place).len(), |half| {
                bytes.extend_from_slice(half)
            });
            channel.receive(garbler, blake3::OUT_LEN, |hash| hash.as_chunks().0[0])
        });
        Unchecked { bytes, hashes }
    }
}

fn hash_of_labels(requests: impl Iterator<Item = Part<Block>>) -> blake3::Hash {
    let mut hasher =
        zeroize::Zeroizing::new(blake3::Hasher::new_derive_key("quorate output labels 1"));
    for labels in requests {
        hasher.update(labels.as_flattened());
    }
    hasher.finalize()
}
