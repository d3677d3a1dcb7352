//! OT extension between every two parties, both ways. A party has the same offset, and makes the same choices, with all
//! its peers.

use std::cell::RefCell;
use std::iter::zip;
use std::rc::Rc;

use itertools::{Itertools, izip};
use quorate_algebra::Ring;
use quorate_simd::{Block, Prg, STRIP, Seed};
use zeroize::Zeroizing;

use super::base::{Chosen, Receiver, Sender};
use super::extension::{Holder, Keys, Rows, TREES, Verifier, row_bytes};
use super::{BASE_OTS, Seeds};
use crate::error::{Check, Result};
use crate::sharing::{Challenge, Part, Peers, private};

/// Both our ends with each peer.
pub(crate) struct Extensions {
    offset: Part<Block>,
    ends: Vec<Rc<RefCell<(Holder, Verifier)>>>,
}

/// Vectors of correlated OTs that have passed their check.
pub(crate) struct Extended {
    /// For each peer: the MACs of our choices, and our keys for its choices.
    pub macs: Vec<Rows>,
    pub keys: Vec<Rows>,
    /// The byte of the rows at which each vector starts.
    pub starts: Vec<usize>,
    /// It was tossed once every party's choices were fixed.
    pub coin: Prg,
}

/// [`BASE_OTS`] random OTs each way with one peer: both strings of each that we sent, and those that we chose.
pub(crate) struct RandomOts {
    pub sent: Seeds,
    pub chosen: Chosen,
}

impl Extensions {
    /// From base OTs, under a uniform offset. A cheater can have another offset with each peer.
    pub async fn new(party: &Peers) -> Result<Self> {
        let offset = private::<Block>(1);
        let channel = &party.channel;
        let mut begun = Vec::new();
        for peer in party.peers() {
            let sender = Sender::new([party.me, peer]);
            let receiver = Receiver::new([peer, party.me], offset[0]);
            channel.trade(peer, &[sender.message(), receiver.message()].concat());
            begun.push((peer, sender, receiver));
        }
        channel.round().await;
        let finish = |(peer, sender, receiver): (_, Sender, Receiver)| {
            Result::<_>::Ok(RandomOts {
                chosen: channel.receive(peer, Sender::BYTES, |message| receiver.finish(message))?,
                sent: channel.receive(peer, Receiver::BYTES, |message| sender.finish(message))?,
            })
        };
        let ots = begun.into_iter().map(finish).try_collect()?;
        Self::grow(party, offset, ots).await
    }

    /// New extensions under this `offset`, whose base OTs come from these. The offset is a party's choices here, so it is
    /// the same with all its peers. Nothing that the new ones show tells of the offset of these.
    pub async fn derive(&self, party: &Peers, sec: usize, offset: Part<Block>) -> Result<Self> {
        let ots = self.random_ots(party, sec, &offset[0]).await?;
        Self::grow(party, offset, ots).await
    }

    async fn grow(party: &Peers, offset: Part<Block>, ots: Vec<RandomOts>) -> Result<Self> {
        let channel = &party.channel;
        let mut holders = Vec::new();
        for (peer, ots) in party.peers().zip(&ots) {
            let (holder, trees) = Holder::new(&ots.sent);
            channel.trade(peer, &trees);
            holders.push(holder);
        }
        channel.round().await;
        let mut ends = Vec::with_capacity(holders.len());
        for (peer, holder, ots) in izip!(party.peers(), holders, &ots) {
            let verifier = channel.receive(peer, Holder::BYTES, |trees| {
                Verifier::new(&ots.chosen, trees)
            })?;
            ends.push(Rc::new((holder, verifier).into()));
        }
        Ok(Self { offset, ends })
    }

    /// Those with the peer in this `place` alone. They go on where these are, and these where they have been.
    pub fn with(&self, place: usize) -> Self {
        Self {
            offset: self.offset.clone(),
            ends: vec![self.ends[place].clone()],
        }
    }

    pub fn offset(&self) -> Block {
        self.offset[0]
    }

    /// Random OTs with each peer, in which we make these `choices`. A hash removes the offset from the strings.
    pub async fn random_ots(
        &self,
        party: &Peers,
        sec: usize,
        choices: &Block,
    ) -> Result<Vec<RandomOts>> {
        let Extended {
            macs,
            keys,
            mut coin,
            ..
        } = self.extend(party, sec, &[choices]).await?;
        let salt: Seed = coin.array();
        let string = |[sender, receiver]: [usize; 2], index: usize, block: Block| {
            let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&salt));
            hasher.update(&[sender as u8, receiver as u8, index as u8]);
            Seed::from(hasher.update(&block).finalize())
        };
        let with_peer = |(peer, macs, keys): (_, &Rows, &Rows)| {
            let [macs, keys] = [macs, keys].map(|rows| rows.columns(0, BASE_OTS));
            let sent = (0..2 * BASE_OTS).map(|at| {
                let shift = [Block::default(), self.offset()][at % 2];
                string([party.me, peer], at / 2, keys[at / 2].plus(shift))
            });
            let strings = (0..BASE_OTS).map(|index| string([peer, party.me], index, macs[index]));
            RandomOts {
                sent: Seeds::new(sent.collect()),
                chosen: Chosen {
                    choices: (*choices).into(),
                    strings: Seeds::new(strings.collect()),
                },
            }
        };
        Ok(izip!(party.peers(), &macs, &keys).map(with_peer).collect())
    }

    /// An OT each way with each peer, for each of the packed choices in `vectors`.
    pub async fn extend(&self, party: &Peers, sec: usize, vectors: &[&[u8]]) -> Result<Extended> {
        let channel = &party.channel;
        // What is not overwritten stays random, and its end hides the choices in the check.
        let mut row = private(row_bytes(vectors.iter().map(|packed| packed.len()), sec));
        let mut starts = Vec::new();
        let mut end = 0;
        for packed in vectors {
            row[end..][..packed.len()].copy_from_slice(packed);
            starts.push(end);
            end += packed.len().next_multiple_of(STRIP);
        }
        let rows = party.peers().map(|_| row.clone());
        #[cfg(any(test, feature = "cheat"))]
        let rows = rows.map(|row| channel.twisted(super::CHOICES, row));
        let rows = rows.collect_vec();

        let mut macs = Vec::new();
        for (peer, ends, row) in izip!(party.peers(), &self.ends, &rows) {
            let (holder, _) = &mut *ends.borrow_mut();
            let (held, corrections) = holder.extend(&party.workers, row);
            channel.trade(peer, &corrections);
            macs.push(held);
        }
        channel.round().await;
        let mut keys = Vec::new();
        for (peer, ends) in party.peers().zip(&self.ends) {
            let (_, verifier) = &mut *ends.borrow_mut();
            keys.push(channel.receive(peer, TREES * row.len(), |corrections| {
                verifier.extend(&party.workers, corrections)
            }));
        }

        // One coin serves all the pairs, so a party's hash of its choices must be the same for all its peers.
        let (mut coin, _) = party.toss_committed().await?;
        let challenge = Challenge::new(&mut coin, sec);
        let ours = challenge.fold([&row[..]]);
        for (peer, macs, row) in izip!(party.peers(), &macs, &rows) {
            let folded = challenge.fold([&row[..]]);
            channel.trade(
                peer,
                &[macs.prove(&challenge).as_bytes(), folded.as_flattened()].concat(),
            );
        }
        channel.round().await;
        let mut claims = vec![ours.to_vec(); party.parties()];
        let mut is_sound = true;
        for (peer, keys) in zip(party.peers(), &keys) {
            channel.receive(peer, blake3::OUT_LEN + 16 * ours.len(), |message| {
                let (proof, claim) = message.split_at(blake3::OUT_LEN);
                claims[peer] = claim.as_chunks().0.into();
                is_sound &= keys.verify(&challenge, &claims[peer], proof);
            });
        }
        Check::Extension.require(is_sound)?;
        party.echo_later(claims.concat().as_flattened());
        party.echo().await?;
        Ok(Extended {
            macs,
            keys: keys.into_iter().map(Keys::into_rows).collect(),
            starts,
            coin,
        })
    }
}
