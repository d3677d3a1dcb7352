//! What a party has under every sharing: its connections and threads, a stream in common with each peer, and coins.
//! None of it needs an honest majority.

use std::cell::RefCell;

use quorate_algebra::Ring;
use quorate_net::Mesh;

use super::coins::Coins;
use super::shared::{Converted, Part, update};
use super::streams::{Key, Streams};
use crate::channel::{Channel, join};
use crate::error::{Check, Result};
use crate::system_random;
use crate::workers::Workers;

/// So many bytes of a pad stay in the cache until they are added.
const CACHED: usize = 16 << 10;

pub(crate) struct Peers {
    pub me: usize,
    pub channel: Channel,
    pub workers: Workers,
    pub(super) coins: Coins,
    /// One for each peer.
    pairs: RefCell<Streams>,
}

impl Peers {
    pub fn new(mesh: Mesh) -> Self {
        Self::on(Channel::new(mesh))
    }

    pub fn on(channel: Channel) -> Self {
        Self {
            me: channel.me,
            channel,
            workers: Workers::new(1),
            coins: Coins::default(),
            pairs: RefCell::default(),
        }
    }

    /// The number of parties, with this one.
    pub fn parties(&self) -> usize {
        self.channel.parties
    }

    /// The other parties.
    pub fn peers(&self) -> impl Iterator<Item = usize> + Clone {
        self.channel.peers()
    }

    /// The place of `peer` among those.
    pub fn place_of(&self, peer: usize) -> usize {
        peer - usize::from(peer > self.me)
    }

    /// Makes a key with each peer, as the sum of a contribution from both, and commits to the first coin.
    pub async fn introduce(&self) -> Result<()> {
        let pairs = async {
            let mut keys = vec![Key::default(); self.parties() - 1];
            for (peer, key) in self.peers().zip(&mut keys) {
                system_random(&mut **key);
                self.channel.trade(peer, &**key);
            }
            self.channel.round().await;
            for (peer, key) in self.peers().zip(&mut keys) {
                self.receive_into(peer, &mut key[..])?;
            }
            Ok(keys)
        };
        let (keys, ()) = join(pairs, self.commit_to_next_coin()).await?;
        self.pairs.replace(Streams::new(keys));
        Ok(())
    }

    /// Moves to the streams of the job with this number, which must be new.
    pub fn begin_job(&self, number: u64) {
        self.pairs.borrow_mut().begin_job(number);
    }

    /// The next `len` elements that we share with `peer` alone.
    pub fn draw_with<R: Ring>(&self, peer: usize, len: usize) -> Part<R> {
        self.pairs.borrow_mut().draw(self.place_of(peer), len)
    }

    /// Adds our piece of an additive sharing of zero among all the parties.
    pub fn add_zero<R: Ring>(&self, piece: &mut [R]) {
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

    /// Adds the next elements from `sender` to `sum`.
    pub fn receive_into<R: Ring>(&self, sender: usize, sum: &mut [R]) -> Result<()> {
        self.channel.receive(sender, sum.len() * R::BYTES, |bytes| {
            add_encoded(sum, bytes)
        })
    }

    /// The next `len` elements from `sender`.
    pub fn receive<R: Ring>(&self, sender: usize, len: usize) -> Result<Part<R>> {
        let decode = |bytes: &[u8]| Some(R::decode(bytes)?.into_owned().into());
        Ok(self
            .channel
            .receive(sender, len * R::BYTES, decode)
            .ok_or(Check::Encoding)?)
    }
}

pub(super) fn add_encoded<R: Ring>(sum: &mut [R], bytes: &[u8]) -> Result<()> {
    update(
        sum,
        Converted(R::decode(bytes).ok_or(Check::Encoding)?).as_ref(),
        R::plus,
    );
    Ok(())
}
