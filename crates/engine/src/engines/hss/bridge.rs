//! From the program's secret bits to the same bits under a garbling's offsets.
//!
//! Each party authenticates its piece of an additive sharing, and could put in another. So `sec` random subset sums are
//! opened in both sharings and compared. In the program's, the other holders or the session's MACs vouch for them. Each
//! sum lies under a bit of its own, which is then dropped.

use itertools::Itertools;

#[cfg(any(test, feature = "cheat"))]
use super::acts;
use super::authenticated::{Authenticated, Authenticator};
use crate::channel::join;
use crate::error::{Check, Result};
use crate::sharing::{Bits, Confirmed, Part, Shared, sample};

impl Authenticator<'_> {
    /// The same packed bits as `x`, authenticated.
    pub async fn bridge(
        &self,
        bits: Bits<'_>,
        x: &Shared<u8>,
    ) -> Result<(Authenticated, Confirmed)> {
        let party = self.party;
        let checks = self.sec.next_multiple_of(8);
        let pads = bits.random(checks / 8);
        let pieces = [x, &pads].map(|x| bits.piece(x));
        #[cfg(any(test, feature = "cheat"))]
        let pieces = pieces.map(|piece| party.channel.twisted(acts::COPY, piece));
        let (copies, _) = self
            .authenticate(&[(&pieces[0], 8 * x.len()), (&pieces[1], checks)])
            .await?;
        let [copy, pad_copy] = copies
            .into_iter()
            .collect_array()
            .expect("there are two vectors");

        let (mut coin, echoed) = party.toss_committed().await?;
        let subsets: Vec<Part<u8>> = (0..checks).map(|_| sample(&mut coin, x.len())).collect();
        let (sums, copy_sums) = join(
            bits.open(x.parities(&subsets).plus(&pads), &echoed),
            self.open(copy.subset_sums(&subsets).plus(&pad_copy), &echoed),
        )
        .await?;
        Ok((copy, party.pass(Check::Bridge, sums == copy_sums).await?))
    }
}
