//! From replicated bits to authenticated ones.
//!
//! Each party authenticates its piece of an additive sharing, and could put in another. So `sec` random
//! subset sums are opened in both sharings and compared. In the replicated one every holder of a component
//! vouches for its copy. Each sum lies under a bit of its own, which is then dropped.

use super::authenticated::{Authenticated, Authenticator};

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use crate::channel::join;
use crate::error::{Check, Result};
use crate::sharing::{Confirmed, Shared, sample};

impl Authenticator<'_> {
    /// The same packed bits, authenticated.
    pub async fn bridge(&self, replicated: &Shared<u8>) -> Result<(Authenticated, Confirmed)> {
        let party = self.party;
        let len = 8 * replicated.len();
        let checks = self.sec.next_multiple_of(8);
        let pads = party.random(checks / 8);
        let pieces = [replicated, &pads].map(|bits| {
            let mut piece = party.additive(bits);
            party.add_zero(&mut piece);
            #[cfg(any(test, feature = "cheat"))]
            party.channel.twist(acts::COPY, &mut piece);
            piece
        });
        let [copy, pad_copy] = self
            .authenticate([(&pieces[0], len), (&pieces[1], checks)])
            .await?;

        let (mut coin, consistent) = party.fix_and_toss().await?;
        let subsets: Vec<_> = (0..checks).map(|_| sample(&mut coin, len / 8)).collect();
        let copy_sums = copy.subset_sums(&subsets);
        let sums = replicated.parities(&subsets).plus(&pads);
        let (sums, copy_sums) = join(
            party.open(sums, &consistent),
            self.open(copy_sums.plus(&pad_copy), &consistent),
        )
        .await?;
        Ok((copy, party.pass(Check::Bridge, sums == copy_sums).await?))
    }
}
