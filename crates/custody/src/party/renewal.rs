//! Refresh and resharing. The new parties confirm a key's public values before they store it, and an old
//! share is erased only once every new party has said that it has stored its own.

use quorate_engine::{Handover, Resharing, Share};
use quorate_net::{Identity, Mesh};

use super::runner::{Routine, Runner, Terms};
use super::tasks::{locking, split};
use crate::committee::Roster;
use crate::key::Key;
use crate::policy::{Direction, Policy};
use crate::store::Folder;
use crate::wire::{Answer, Transfer};
use crate::{Error, Fault, KeyInfo, KeyName, KeyType, Result};

/// Connects the parties of a transfer, given our place among them.
pub(crate) type Connect<'a> = &'a dyn Fn(&Transfer, usize) -> Result<Mesh>;

/// Stores new shares of the keys `names` and a new TLS key as the next generation, and gives its committee.
pub(super) fn refresh(
    folder: &Folder,
    runner: &mut Runner,
    names: &[KeyName],
    terms: Terms,
) -> Result<Roster> {
    let current = folder.standing().seat.roster.clone();
    let mut keys = Vec::new();
    for name in names {
        let old = folder.load(name)?;
        runner.agree(format!("refresh {} {:?}", current.fingerprint(), old.info).as_bytes())?;
        folder.keep(name)?;
        let everyone = runner.members().to_vec();
        let renewed = runner
            .refresh(old.info.key_type, &everyone, &old.shares)
            .and_then(|shares| confirmed(runner, &old.info, shares, terms));
        keys.push(renewed.map_err(|error| locking(folder, name, error))?);
    }
    prepare(folder, runner, current.generation + 1, &keys)
}

/// Stores `keys` and a new TLS key as that `generation`, and gives its committee.
pub(super) fn prepare(folder: &Folder, runner: &mut Runner, generation: u64, keys: &[Key]) -> Result<Roster> {
    let current = folder.standing().seat.roster.clone();
    let identity = Identity::generate()?;
    let certificates = runner.exchange_text(&identity.certificate)?;
    let next =
        Roster { generation, other_certificates: current.certificates.clone(), certificates, ..current };
    let next = next.checked().map_err(|error| Error::new(Fault::Unavailable, error))?;
    runner.agree(next.fingerprint().as_bytes())?;
    folder.prepare(&next, &identity, keys).map(|()| next)
}

/// Moves on to the next generation, if every party has stored the one with this `fingerprint`.
pub(super) fn commit(folder: &Folder, runner: &mut Runner, fingerprint: &[u8; 32]) -> Result<()> {
    folder.standing().check_prepared(fingerprint)?;
    runner.agree(&[b"stored ", &fingerprint[..]].concat())?;
    runner.forget();
    folder.decide(fingerprint)?;
    reconcile(folder, runner)
}

/// Completes a refresh that was cut short. A party moves on if another has and all have stored the new generation.
pub(crate) fn reconcile(folder: &Folder, runner: &mut Runner) -> Result<()> {
    let standing = folder.standing();
    let (roster, next) =
        (&standing.seat.roster, standing.next.as_ref().map(|next| *next.fingerprint().as_bytes()));
    let all = runner.exchange([*roster.fingerprint().as_bytes(), next.unwrap_or_default()].as_flattened())?;
    if let Some(next) = next
        && runner.has_everyone()
        && all.iter().any(|theirs| theirs.starts_with(&next))
        && all.iter().all(|theirs| theirs.chunks(next.len()).any(|stored| stored == next))
    {
        folder.decide(&next)?;
    }
    let ours = folder.standing().seat.roster.fingerprint();
    if let Some(place) = runner.exchange(ours.as_bytes())?.iter().position(|theirs| ours != theirs[..]) {
        let cause =
            format!("{} has another generation of the committee", roster.name(runner.members()[place]));
        return Err(Error::new(Fault::Unavailable, cause)
            .advise("a refresh that was cut short ends once all the parties are up"));
    }
    if runner.has_everyone() { folder.retire() } else { Ok(()) }
}

/// An old party's side of a transfer.
pub(crate) fn give(folder: &Folder, transfer: &Transfer, connect: Connect) -> Result<()> {
    let (key, place) = transfer.giver(folder)?;
    let mut handover = transfer.begin(place, connect)?;
    transfer.reshare(&mut handover, &key.shares)?;
    handover.agree(b"received")?;
    handover.agree(b"stored")?;
    folder.remove(&key.info.name)
}

/// A new party's side. It calls `keep` with its shares, and once every new party has done so it calls `adopt`,
/// which runs [`adopt`] in the new committee's session. So that session never waits for an old party.
pub(crate) fn receive<T>(
    folder: &Folder,
    transfer: &Transfer,
    connect: Connect,
    keep: impl FnOnce(Vec<Share>) -> T,
    adopt: impl FnOnce(T) -> Result<Answer>,
) -> Result<Answer> {
    let mut handover = transfer.begin(transfer.receiver(folder)?, connect)?;
    let kept = keep(transfer.reshare(&mut handover, &[])?);
    handover.agree(b"received")?;
    let answer = adopt(kept)?;
    handover.agree(b"stored")?;
    Ok(answer)
}

/// Confirms and stores the shares that a transfer has brought.
pub(super) fn adopt(folder: &Folder, runner: &mut Runner, transfer: Transfer, terms: Terms) -> Result<()> {
    let pending = folder.claim(&transfer.key.name)?;
    let key = confirmed(runner, &transfer.key, transfer.shares, terms)?;
    folder.save(pending, &key, || runner.agree(format!("stored {:?}", key.info).as_bytes()))
}

/// The key of the next epoch, if its new `shares` are of the same secrets as the `old` one.
///
/// A giver may have shifted a component that no other giver holds, so only whether the check value fits is opened.
/// A master key without a digest gains it, since [`KeyInfo::check_givers`] has ruled out any shift.
pub(super) fn confirmed(runner: &mut Runner, old: &KeyInfo, shares: Vec<Share>, terms: Terms) -> Result<Key> {
    let mut info = KeyInfo { epoch: old.epoch.saturating_add(1), ..old.clone() };
    let terms = Terms { key: &format!("new {info:?}"), secrets: &shares, ..terms };
    let mut run =
        |routine, fields| runner.run(routine, terms, &[fields]).map(|outputs| split(outputs).0.concat());
    let verdict = match old.key_type {
        KeyType::Eddsa(key_type) => {
            run(Routine::Confirm(key_type), vec![old.public_key.clone(), old.check_value.clone()])?
        }
        KeyType::Lakey(instance) => {
            if old.lacks_digest() {
                info.check_value.extend(run(Routine::MasterDigest(instance), Vec::new())?);
                return Ok(Key { info, shares });
            }
            run(Routine::ConfirmMaster(instance), vec![old.master_digest().into()])?
        }
    };
    if verdict != [1] {
        return Err(Error::new(Fault::Check, "a check failed: the new shares are of another key"));
    }
    Ok(Key { info, shares })
}

impl Transfer {
    /// Our key and our place, if we are one of the givers.
    pub(crate) fn giver(&self, folder: &Folder) -> Result<(Key, usize)> {
        let (key, seat) = (folder.load(&self.key.name)?, &folder.standing().seat);
        let place = self.givers.iter().position(|&giver| giver == seat.me);
        let place = place.filter(|_| {
            self.is_sound() && self.old.fingerprint() == seat.roster.fingerprint() && key.info == self.key
        });
        let place = place.filter(|_| self.sealed || !folder.is_sealed()).ok_or_else(mismatch)?;
        self.key.check_givers(&self.old.access, &self.givers)?;
        Ok((key, place))
    }

    /// Our place, if we are one of the new parties.
    pub(crate) fn receiver(&self, folder: &Folder) -> Result<usize> {
        let seat = &folder.standing().seat;
        self.key.key_type.check_storable()?;
        if !self.is_sound() || self.new.fingerprint() != seat.roster.fingerprint() {
            return Err(mismatch());
        }
        self.key.check_givers(&self.old.access, &self.givers)?;
        if self.sealed && !folder.is_sealed() {
            let policy = Policy::read(&folder.path)?;
            if !policy.approval(Direction::From, &self.old).is_some_and(|approval| approval.unsealed) {
                return Err(Error::new(Fault::Unavailable, "the key is sealed, and this party would store it in the clear")
                    .advise("its operator runs `quorate seal`, or else `quorate approve --from COMMITTEE_FILE --unsealed`"));
            }
        }
        Ok(self.givers.len() + seat.me)
    }

    fn is_sound(&self) -> bool {
        let (parties, rosters) = (self.old.access.parties(), [&self.old, &self.new]);
        rosters.iter().all(|&roster| roster.clone().checked().is_ok())
            && self.old.id != self.new.id
            && self.givers.is_sorted_by(|a, b| a < b)
            && self.givers.iter().all(|&giver| giver < parties)
            && self.old.access.is_qualified(&self.givers)
            && self.addresses.len() == self.certificates().len()
    }

    /// The certificate of each giver, and then of each new party.
    pub(crate) fn certificates(&self) -> Vec<&str> {
        let givers = self.givers.iter().filter_map(|&giver| self.old.certificates.get(giver));
        givers.chain(&self.new.certificates).map(String::as_str).collect()
    }

    /// Connects, and agrees on it all. The givers include an honest one, who vouches for the key's public values.
    fn begin(&self, place: usize, connect: Connect) -> Result<Handover> {
        let mut mesh = connect(self, place)?;
        mesh.renumber(&self.givers.iter().copied().chain(0..self.new.access.parties()).collect::<Vec<_>>());
        let mut handover = Handover::new(mesh, self.addresses.len());
        handover.agree(
            format!(
                "{} {} {:?} {:?} {}",
                self.old.fingerprint(),
                self.new.fingerprint(),
                self.givers,
                self.key,
                self.sealed
            )
            .as_bytes(),
        )?;
        Ok(handover)
    }

    fn reshare(&self, handover: &mut Handover, shares: &[Share]) -> Result<Vec<Share>> {
        let (curve, kinds) = (self.key.key_type.curve(), &self.key.key_type.secrets());
        Ok(handover.reshare(
            Resharing { old: &self.old.access, givers: &self.givers, new: &self.new.access, curve, kinds },
            shares,
        )?)
    }
}

fn mismatch() -> Error {
    Error::new(Fault::Unavailable, "the resharing does not fit this party's committee or key")
}
