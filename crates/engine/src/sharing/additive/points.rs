//! Openings in the exponent. A MAC holds between points as it does between scalars, so each party sends the point of its
//! piece, with a hash of the point of its MAC.

use std::iter::zip;

use quorate_algebra::{Field, Point};

use super::Macs;
use crate::error::{Check, Result};
use crate::sharing::Accepted;
use crate::sharing::points::{Lifted, POINT, decode, encode};

impl<F: Field> Macs<'_, F> {
    pub(in crate::sharing) async fn open_points<P: Point<Scalar = F>>(
        &self,
        lifted: Lifted<P>,
        _: &Accepted,
    ) -> Result<Vec<P>> {
        let party = self.party;
        let channel = &party.channel;
        let Lifted {
            mut points,
            encoded,
        } = lifted;
        for peer in party.peers() {
            channel.trade(peer, &encoded[0]);
            channel.trade(
                peer,
                blake3::hash(&encoded[self.macs_from(peer).start]).as_bytes(),
            );
        }
        channel.round().await;

        let mut sums = std::mem::take(&mut points[0]);
        for peer in party.peers() {
            let pieces = channel.receive(peer, encoded[0].len(), |bytes| {
                decode::<P>(&party.workers, bytes)
            });
            let pieces = pieces.ok_or(Check::Encoding)?;
            let keys = &mut points[self.keys_for(peer).start];
            let mac_key = &self.mac_key[0];
            party.workers.update(keys, 3 * POINT, |at, key| {
                *key = *key + pieces[at].times(*mac_key)
            });
            let expected = blake3::hash(&encode(&party.workers, keys));
            Check::Mac.require(channel.receive(peer, blake3::OUT_LEN, |tag| expected == *tag))?;
            zip(&mut sums, pieces).for_each(|(sum, piece)| *sum = *sum + piece);
        }
        Ok(sums)
    }
}
