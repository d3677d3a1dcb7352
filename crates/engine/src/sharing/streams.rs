//! Pseudorandom secret sharing (Cramer, Damgård and Ishai): random secrets and sharings of zero, for free.
//!
//! The holders of each component have a key, and so has each pair of parties. The keys are fresh for
//! each connection, and each job draws from streams of its own.

use quorate_algebra::Ring;
use quorate_simd::{Prg, Seed};
use zeroize::Zeroizing;

use super::Party;
use super::shared::{Part, Shared};
use crate::channel::join;
use crate::error::{Check, Result};
use crate::system_random;

pub(super) type Key = Zeroizing<[u8; 32]>;

/// Some keys, and the running job's stream for each.
#[derive(Default)]
pub(super) struct Streams {
    keys: Vec<Key>,
    streams: Vec<Prg>,
}

impl Streams {
    pub fn new(keys: Vec<Key>) -> Self {
        Self {
            keys,
            streams: Vec::new(),
        }
    }

    pub fn begin_job(&mut self, number: u64) {
        let stream = |key: &Key| {
            let mut seed = Zeroizing::new(Seed::default());
            blake3::Hasher::new_keyed(key)
                .update(b"job")
                .update(&number.to_le_bytes())
                .finalize_xof()
                .fill(&mut *seed);
            Prg::new(&seed)
        };
        self.streams = self.keys.iter().map(stream).collect();
    }

    pub fn draw<R: Ring>(&mut self, stream: usize, len: usize) -> Part<R> {
        sample(&mut self.streams[stream], len)
    }
}

impl Party {
    pub async fn exchange_keys(&self) -> Result<()> {
        let (keys, ()) = join(self.keys_of_components(), self.introduce()).await?;
        self.streams.replace(Streams::new(keys));
        Ok(())
    }

    /// Makes each key as the sum of a contribution from each of its holders, who then compare it.
    async fn keys_of_components(&self) -> Result<Vec<Key>> {
        let mut keys = vec![Key::default(); self.parts()];
        for key in &mut keys {
            system_random(&mut key[..]);
        }
        for peer in &self.routing.peers {
            for &part in &peer.common {
                self.channel.trade(peer.party, &keys[part][..]);
            }
        }
        self.channel.round().await;
        for peer in &self.routing.peers {
            for &part in &peer.common {
                self.receive_into(peer.party, &mut keys[part][..])?;
            }
        }

        let digests: Vec<_> = keys
            .iter()
            .map(|key| blake3::keyed_hash(key, b"confirmation"))
            .collect();
        self.compare(Check::Keys, &digests, None).await?;
        self.channel.confirm().await;
        Ok(keys)
    }

    /// Moves to the streams of the job with this number, which must be new.
    pub fn begin_job(&self, number: u64) {
        self.peers.begin_job(number);
        self.streams.borrow_mut().begin_job(number);
    }

    /// The next `len` elements that the holders of `part` share.
    pub(crate) fn draw<R: Ring>(&self, part: usize, len: usize) -> Part<R> {
        self.streams.borrow_mut().draw(part, len)
    }

    /// A replicated sharing of `len` uniform secrets.
    pub(crate) fn random<R: Ring>(&self, len: usize) -> Shared<R> {
        (0..self.parts()).map(|part| self.draw(part, len)).collect()
    }
}

/// The next `len` uniform elements of `stream`.
pub(crate) fn sample<R: Ring>(stream: &mut Prg, len: usize) -> Part<R> {
    let mut elements = Part::zeros(len);
    R::sample(&mut elements, |bytes| stream.fill(bytes));
    elements
}

/// `len` uniform elements that no other party has. They come from the operating system, through AES.
pub(crate) fn private<R: Ring>(len: usize) -> Part<R> {
    let mut seed = Zeroizing::new(Seed::default());
    system_random(&mut *seed);
    sample(&mut Prg::new(&seed), len)
}
