//! One party's set-up or refill: what it checks beforehand, the protocol, and how it keeps the seed.

use std::path::Path;

use quorate_engine::black_box::BlackBox;
use quorate_files as files;
use quorate_net::{Identity, Mesh, Notice};
use quorate_runtime::{Error, Progress, Result};
use serde::{Deserialize, Serialize};

use crate::joint::{self, Order, SEC};
use crate::noise::Own;
use crate::store::{SEED, Store};
use crate::{Parameters, random_scalar, succession};

/// What one party has made and spent.
#[derive(Serialize, Deserialize)]
pub struct Made {
    /// The public key, as a compressed point.
    pub public_key: Vec<u8>,
    /// What the seeds are for.
    pub parameters: Parameters,
    /// The size of its seed.
    pub seed_bytes: usize,
    /// The rounds that it took part in.
    pub rounds: u64,
    /// The bytes that it sent.
    pub bytes: u64,
    /// The most memory that the process had resident, where the system tells.
    pub peak_rss_bytes: Option<u64>,
}

/// Refuses a folder in which a set-up among the parties with these `certificates` could cost a key. A seed that is only kept
/// may have been reported, but then a peer has adopted it and will take no part.
pub fn check_unused(folder: &Path, certificates: &[String]) -> Result<()> {
    quorate_runtime::require_honest_build()?;
    if folder.join(SEED).exists()
        || succession::next(folder).is_some_and(|next| next.certificates != certificates)
    {
        return Err(Error::file(folder, "this party already has a key").advise(
            "`quorate silent refill` makes more tuples for it, and a new key needs a new folder",
        ));
    }
    Ok(())
}

/// Makes a new key, and this party's seed in `folder`. It returns only once every party has its seed on disk.
pub fn set_up(
    mesh: Mesh,
    folder: &Path,
    identity: &Identity,
    order: &Order,
    progress: Progress,
) -> Result<Made> {
    files::create_private_folder(folder)?;
    files::protect(folder, &[])?;
    let _alone = succession::reserve(folder)?;
    check_unused(folder, order.certificates)?;
    let own = Own::draw(order.parameters, random_scalar());
    make(mesh, folder, identity, order, own, progress, |_| Ok(()))
}

/// The sizes of a refill with so many `tuples`, unless the key is locked.
pub fn plan_refill(store: &Store, tuples: usize) -> Result<Parameters> {
    store.check_unlocked()?;
    let old = store.seed.header.parameters;
    Parameters::new(old.parties, old.lpn, tuples)
}

/// Makes a new seed for the key of `store`. It needs nothing of the old one but the share of the key, so any copy will do.
pub fn refill(
    mesh: Mesh,
    store: &Store,
    parameters: Parameters,
    progress: Progress,
) -> Result<Made> {
    let Store { folder, seed, .. } = store;
    let _alone = succession::reserve(folder)?;
    let order = Order {
        parameters,
        certificates: &seed.header.certificates,
        public_key: Some(&seed.header.public_key),
    };
    // An earlier refill that was cut short is settled first, so that this one too leaves the old tuples or the new.
    let catch_up = |everyone: &BlackBox| {
        let ids = everyone.exchange(&seed.header.id)?;
        store
            .catch_up(|next| ids.iter().any(|id| *id == next.id))
            .map(drop)
    };
    let own = Own::draw(parameters, seed.key_share());
    let made = make(
        mesh,
        folder,
        &seed.identity(),
        &order,
        own,
        progress,
        catch_up,
    );
    made.map_err(|error| {
        if error.is_failed_check() {
            store.lock(error)
        } else {
            error
        }
    })
}

fn make(
    mesh: Mesh,
    folder: &Path,
    identity: &Identity,
    order: &Order,
    own: Own,
    progress: Progress,
    first: impl FnOnce(&BlackBox) -> Result<()>,
) -> Result<Made> {
    let everyone = BlackBox::new(mesh, SEC, quorate_net::cores());
    let work = || {
        first(&everyone)?;
        let (header, seed) = joint::make(&everyone, order, own, identity, progress)?;
        succession::keep(folder, &seed)?;
        everyone.agree(quorate_dsl::digest("silent seeds kept", &header.id))?;
        Ok::<_, Error>((header, seed.len()))
    };
    let (header, seed_bytes) = match work() {
        Ok(made) => made,
        Err(error) => {
            let notice = if error.is_failed_check() {
                Notice::CheckFailed
            } else {
                Notice::Refused
            };
            let witness = everyone.abort(notice).filter(|_| !error.is_failed_check());
            let heard = |party| {
                quorate_net::Error::Stopped {
                    party,
                    notice: Notice::CheckFailed,
                }
                .into()
            };
            return Err(witness.map_or(error, heard));
        }
    };
    let cost = everyone.finish();
    succession::adopt(folder, |next| next.id == header.id)?;
    Ok(Made {
        public_key: header.public_key,
        parameters: header.parameters,
        seed_bytes,
        rounds: cost.rounds,
        bytes: cost.bytes,
        peak_rss_bytes: quorate_net::peak_rss_bytes(std::process::id()),
    })
}
