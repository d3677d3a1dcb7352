//! MACs on bits. A party's pieces are its choices in OT extension, whose rows are the MACs and the keys.

use std::cell::RefCell;

use quorate_circuits::bits;

use super::Macs;
use crate::error::Result;
use crate::sharing::ot::{BASE_OTS, Extended, Extensions};
use crate::sharing::{Peers, Shared, private};

/// The bits of one chunk of requests.
pub(crate) struct AdditiveBits<'a> {
    pub macs: Macs<'a, u8>,
    pub extensions: &'a Extensions,
    pub(super) sec: usize,
    /// What is left of the supply.
    randoms: RefCell<Shared<u8>>,
}

impl<'a> AdditiveBits<'a> {
    pub(super) fn new(party: &'a Peers, extensions: &'a Extensions, sec: usize) -> Self {
        let offset = extensions.offset();
        let mac_key = (0..BASE_OTS).map(|row| bits::get(&offset, row).wrapping_neg());
        let macs = Macs::new(party, mac_key.collect());
        Self {
            randoms: macs.constant(&[]).into(),
            macs,
            extensions,
            sec,
        }
    }

    /// The secrets of which we have these packed `pieces`.
    pub async fn authenticate(&self, pieces: &[u8]) -> Result<Shared<u8>> {
        let Extended { macs, keys, .. } = self
            .extensions
            .extend(self.macs.party, self.sec, &[pieces])
            .await?;
        let rows = macs.iter().chain(&keys).flat_map(|rows| rows.each());
        let parts = [pieces].into_iter().chain(rows);
        Ok(parts
            .map(|part| part[..pieces.len()].to_vec().into())
            .collect())
    }

    /// Makes a supply of so many `bytes`.
    pub(super) async fn draw(&self, bytes: usize) -> Result<()> {
        self.randoms
            .replace(self.authenticate(&private(bytes)).await?);
        Ok(())
    }

    /// The next `len` bytes of the supply.
    pub fn random(&self, len: usize) -> Shared<u8> {
        self.randoms.borrow_mut().take(len)
    }
}
