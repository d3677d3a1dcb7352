//! Verified triples of bits, by cut-and-choose on whole words. [`Buckets`] has the analysis.

use itertools::{Itertools, izip};
use quorate_simd::Prg;

use super::{Binary, Buckets, Part, Products, Shared};
use crate::channel::{join, join_all};
use crate::error::{Check, Result};

impl Binary<'_> {
    /// Makes the triples for one chunk.
    pub async fn make_triples(&self, buckets: Buckets) -> Result<()> {
        let party = self.party;
        let [x, y] = [(); 2].map(|()| party.random(buckets.raw() * buckets.word));
        let z = party.reshare(party.routing.bit_terms.piece(&x, &y)).await?;

        let (mut coin, consistent) = party.fix_and_toss().await?;
        // Row j holds member j of every bucket. The short last row holds the words to open.
        let order = shuffle(buckets.raw(), &mut coin);
        let (members, spare) = order.split_at(buckets.count * buckets.size);
        let rows = members.chunks(buckets.count).chain([spare]);
        let [x, y, z] = [x, y, z].map(|raw| {
            rows.clone()
                .map(|row| raw.map(|part| gather(part, row, buckets.word)))
                .collect_vec()
        });
        let mut rows = izip!(x, y, z).map(|(x, y, z)| Products { x, y, z });
        let (kept, opened) = rows
            .next()
            .zip(rows.next_back())
            .expect("a row to keep and a row to open");

        let sacrifices = join_all(rows.map(|row| self.errors(&kept, row, &consistent)));
        let (opened, errors) = join(
            party.open(
                Shared::concat([&opened.x, &opened.y, &opened.z]),
                &consistent,
            ),
            sacrifices,
        )
        .await?;
        let (x, rest) = opened.split_at(opened.len() / 3);
        let (y, z) = rest.split_at(x.len());
        Check::OpenedTriples.require(izip!(x, y, z).all(|(x, y, &z)| x & y == z))?;
        Check::Buckets.require(self.all_zero(&errors, &mut coin, &consistent).await?)?;
        self.triples.replace(Some(kept));
        Ok(())
    }
}

/// A uniform permutation, by Fisher and Yates.
fn shuffle(len: usize, coin: &mut Prg) -> Vec<u32> {
    let mut order: Vec<u32> = (0..len as u32).collect();
    for last in 1..len {
        order.swap(last, coin.below(last as u32 + 1) as usize);
    }
    order
}

/// The words of `part` at the public places `order`.
fn gather(part: &[u8], order: &[u32], word: usize) -> Part<u8> {
    fn words<const N: usize>(part: &[u8], order: &[u32]) -> Part<u8> {
        let (words, _) = part.as_chunks::<N>();
        order
            .iter()
            .map(|&place| words[place as usize])
            .collect_vec()
            .into_flattened()
            .into()
    }
    match word {
        1 => words::<1>(part, order),
        8 => words::<8>(part, order),
        32 => words::<32>(part, order),
        _ => unreachable!("the plan picks among these"),
    }
}
