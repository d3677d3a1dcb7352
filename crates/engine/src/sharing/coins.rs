//! Broadcasts and coins that need only one honest party.
//!
//! A cheater can *announce* different things to different parties. So every party hashes the announcements, and
//! *echoes* that hash to the others before anything depends on their being alike (Goldwasser and Lindell, *Secure
//! Multi-Party Computation without Agreement*).
//!
//! A coin is the hash of a seed from each party, to which that party has committed. Each toss opens one commitment and
//! makes the next, so it takes one round. An honest party opens its seed only once it has the messages that the coin is
//! to test. The last to speak can see the coin first and hang up, but cannot change it.

use std::cell::{Cell, RefCell};

use quorate_algebra::Ring;
use quorate_simd::{Block, Prg, Seed};

use super::checks::Permit;
use super::{Part, Peers, private};
use crate::channel::join;
use crate::error::{Check, Result};

/// What a party sends in a toss, beside its echo: a seed, and a commitment to the next.
pub(super) const TOSS: usize = size_of::<Seed>() + blake3::OUT_LEN;
/// The random bytes that hide a value in a commitment.
pub(super) const BLINDING: usize = 32;

/// The token that all the honest parties who go on have heard the same announcements.
pub(crate) struct Echoed(());

impl Permit for Echoed {}

#[derive(Default)]
pub(super) struct Coins {
    /// It is away during a toss, since a second toss in that round would open a seed before all had committed to theirs.
    next: Cell<Option<Committed>>,
    announcements: RefCell<blake3::Hasher>,
}

/// Our seed of a coin, and every party's commitment.
struct Committed {
    seed: Part<u8>,
    commitments: Vec<Vec<u8>>,
}

fn commit(party: usize, opening: &[u8]) -> blake3::Hash {
    blake3::Hasher::new_derive_key("quorate commitment 1")
        .update(&[party as u8])
        .update(opening)
        .finalize()
}

impl Peers {
    /// Notes `bytes` that every party should have alike, for the next echo.
    pub(crate) fn echo_later(&self, bytes: &[u8]) {
        self.coins.announcements.borrow_mut().update(bytes);
    }

    /// Every party's `message`, all of one length. They are not known to be alike everywhere before the next echo.
    pub(crate) async fn announce(&self, message: &[u8]) -> Vec<Vec<u8>> {
        let messages = self.channel.gather(message).await;
        messages.iter().for_each(|message| self.echo_later(message));
        messages
    }

    /// Compares all the announcements so far. Between two parties there is nothing to compare, and it takes no round.
    pub(crate) async fn echo(&self) -> Result<Echoed> {
        if self.parties() > 2 {
            let ours = self.coins.announcements.borrow().finalize();
            let echoes = self.channel.gather(ours.as_bytes()).await;
            Check::Consistency.require(echoes.iter().all(|echo| ours == echo[..]))?;
        }
        Ok(Echoed(()))
    }

    pub(super) async fn commit_to_next_coin(&self) -> Result<()> {
        let seed = private(size_of::<Seed>());
        let commitments = self.announce(commit(self.me, &seed).as_bytes()).await;
        self.coins.next.set(Some(Committed { seed, commitments }));
        Ok(())
    }

    /// A public stream that nobody could foresee or sway, with an echo in the same round.
    pub(crate) async fn toss_committed(&self) -> Result<(Prg, Echoed)> {
        let current = self
            .coins
            .next
            .take()
            .expect("one coin is tossed at a time");
        let opened = self.open_commitments(&current.seed, &current.commitments);
        let ((seeds, echoed), ()) = join(opened, self.commit_to_next_coin()).await?;
        let seed = blake3::derive_key("quorate coin 1", &seeds.concat());
        #[cfg(any(test, feature = "cheat"))]
        self.channel.learned(&seed);
        Ok((Prg::new(&seed), echoed))
    }

    /// Whether all the parties' `shares` add up to zero. Each commits to its own before it sees another's.
    pub(crate) async fn sum_to_zero(&self, shares: &[Block]) -> Result<bool> {
        let opening = Part::from([shares.as_flattened(), &private(BLINDING)].concat());
        let commitments = self.announce(commit(self.me, &opening).as_bytes()).await;
        let (openings, _) = self.open_commitments(&opening, &commitments).await?;
        let mut sum = Part::<u8>::zeros(opening.len());
        openings
            .iter()
            .for_each(|opening| sum.update(opening, u8::plus));
        Ok(sum[..sum.len() - BLINDING].iter().all(|&byte| byte == 0))
    }

    /// Every party's `opening` of its commitment. The echo shows that it gave all the others the same commitment.
    async fn open_commitments(
        &self,
        opening: &[u8],
        commitments: &[Vec<u8>],
    ) -> Result<(Vec<Vec<u8>>, Echoed)> {
        let gather = async { Ok(self.channel.gather(opening).await) };
        let (openings, echoed) = join(gather, self.echo()).await?;
        let mut pairs = openings.iter().zip(commitments).enumerate();
        Check::Commitment.require(
            pairs.all(|(party, (opening, commitment))| commit(party, opening) == commitment[..]),
        )?;
        Ok((openings, echoed))
    }
}
