//! Pseudorandom secret sharing (Cramer, Damgård and Ishai): random secrets and sharings of zero, for free.
//!
//! The holders of each component have a key, and so has each pair of parties. The keys are fresh for
//! each connection, and each job draws from streams of its own.

use quorate_algebra::Ring;
use quorate_simd::{Prg, Seed};
use zeroize::Zeroizing;

use super::Party;
use super::shared::{Part, Shared, update};
use crate::error::{Check, Result};
use crate::system_random;

/// So many bytes of a pad stay in the cache until they are added.
const CACHED: usize = 16 << 10;

type Key = Zeroizing<[u8; 32]>;

#[derive(Default)]
pub(crate) struct Streams {
    /// For each part, and then for each peer.
    keys: Vec<Key>,
    streams: Vec<Prg>,
}

impl Party {
    /// Makes each key as the sum of a contribution from each of its holders, who then compare it.
    pub async fn exchange_keys(&self) -> Result<()> {
        let parts = self.parts();
        let mut keys = vec![Key::default(); parts + self.routing.peers.len()];
        for key in &mut keys {
            system_random(&mut key[..]);
        }
        let common = |peer: usize| {
            self.routing.peers[peer]
                .common
                .iter()
                .copied()
                .chain([parts + peer])
        };
        for (index, peer) in self.peers().enumerate() {
            for key in common(index) {
                self.channel.trade(peer, &keys[key][..]);
            }
        }
        self.channel.round().await;
        for (index, peer) in self.peers().enumerate() {
            for key in common(index) {
                self.channel.receive(peer, 32, |theirs| {
                    keys[key].iter_mut().zip(theirs).for_each(|(a, b)| *a ^= b)
                });
            }
        }

        let digests: Vec<_> = keys
            .iter()
            .map(|key| blake3::keyed_hash(key, b"confirmation"))
            .collect();
        self.compare(Check::Keys, &digests, |peer| Some(parts + peer))
            .await?;
        self.channel.confirm().await;
        self.streams.borrow_mut().keys = keys;
        Ok(())
    }

    /// Moves to the streams of the job with this number, which must be new.
    pub fn begin_job(&self, number: u64) {
        let streams = &mut *self.streams.borrow_mut();
        let stream = |key: &Key| {
            let mut seed = Zeroizing::new(Seed::default());
            blake3::Hasher::new_keyed(key)
                .update(b"job")
                .update(&number.to_le_bytes())
                .finalize_xof()
                .fill(&mut *seed);
            Prg::new(&seed)
        };
        streams.streams = streams.keys.iter().map(stream).collect();
    }

    /// The next `len` elements that the holders of `part` share.
    pub(crate) fn draw<R: Ring>(&self, part: usize, len: usize) -> Part<R> {
        sample(&mut self.streams.borrow_mut().streams[part], len)
    }

    /// The next `len` elements that we share with `peer` alone.
    pub(crate) fn draw_with<R: Ring>(&self, peer: usize, len: usize) -> Part<R> {
        self.draw(self.parts() + peer - usize::from(peer > self.me), len)
    }

    /// A replicated sharing of `len` uniform secrets.
    pub(crate) fn random<R: Ring>(&self, len: usize) -> Shared<R> {
        (0..self.parts()).map(|part| self.draw(part, len)).collect()
    }

    /// Adds our piece of an additive sharing of zero among all the parties.
    pub(crate) fn add_zero<R: Ring>(&self, piece: &mut [R]) {
        for piece in piece.chunks_mut(CACHED.div_ceil(R::BYTES)) {
            for peer in self.peers() {
                let pad = self.draw_with(peer, piece.len());
                if self.me < peer {
                    update(piece, &pad, R::plus)
                } else {
                    update(piece, &pad, R::minus)
                }
            }
        }
    }
}

/// The next `len` uniform elements of `stream`.
pub(crate) fn sample<R: Ring>(stream: &mut Prg, len: usize) -> Part<R> {
    let mut elements = Part::zeros(len);
    R::sample(&mut elements, |bytes| stream.fill(bytes));
    elements
}
