//! The messages and work of oblivious transfer.

use super::base::{Receiver, Sender};
use super::extension::{Holder, TREES, row_bytes};
use crate::sharing::Model;

/// For each peer, both ways: the base OTs, the trees, and one extended OT.
const BASE_OTS: f64 = 25e6;
const GROWING: f64 = 6e5;
const OT: f64 = 20.0;

impl Model<'_> {
    pub(crate) async fn base_ots(&self) {
        self.work_with_peers(BASE_OTS);
        self.tally.broadcast(Sender::BYTES + Receiver::BYTES).await;
        self.grow_trees().await;
    }

    pub(crate) async fn derive_extensions(&self) {
        self.extend([super::BASE_OTS / 8]).await;
        self.grow_trees().await;
    }

    async fn grow_trees(&self) {
        self.work_with_peers(GROWING);
        self.tally.broadcast(Holder::BYTES).await;
    }

    /// Vectors of so many bytes of choices.
    pub(crate) async fn extend(&self, lens: impl IntoIterator<Item = usize>) {
        let row = row_bytes(lens, self.choices.sec);
        self.work_with_peers(OT * (8 * row) as f64);
        self.tally.broadcast(TREES * row).await;
        self.toss_committed().await;
        self.tally.broadcast(blake3::OUT_LEN + self.folded()).await;
        self.echo().await;
    }
}
