//! Refresh and resharing. The new parties confirm a key's public values before they store it, and an old
//! share is erased only once every new party has said that it has stored its own.

use std::time::Duration;

use quorate_dsl::digest;
use quorate_engine::{Handover, Resharing, Share};
use quorate_net::{Identity, Mesh};
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Runner};

use super::confirmation::next_epoch;
use super::uses::distrusting;
use crate::committee::{Membership, Roster};
use crate::key::Key;
use crate::policy::{Direction, Policy};
use crate::requests::{Give, Transfer};
use crate::store::Folder;
use crate::succession::Succession;
use crate::{Error, KeyInfo, KeyName, Purpose, Result, refuse};

/// The bytes that a certificate is padded to.
const CERTIFICATE_BYTES: usize = 1024;
const SIGNATURE_BYTES: usize = 64;
const GIVERS_PATIENCE: u32 = 40;

/// Connects the parties of the transfer, given our place among them.
type Connect<'a> = &'a dyn Fn(usize) -> Result<Mesh>;

/// Stores new shares of the keys `names` and a new TLS key as the next generation, and gives both committees.
pub(super) fn refresh(
    folder: &Folder,
    runner: &mut Runner,
    names: &[KeyName],
    context: Context,
) -> Result<[Roster; 2]> {
    let current = folder.credentials().roster.clone();
    let mut keys = Vec::new();
    for name in names {
        let old = folder.load(name, runner.members())?;
        runner.agree("refresh", &(current.fingerprint().as_bytes(), &old.info))?;
        folder.keep(name)?;
        let everyone = runner.members().to_vec();
        let renewed = renew(runner, &old.info, &everyone, &old.shares, context);
        keys.push(renewed.map_err(|error| distrusting(folder, name, &everyone, error))?);
    }
    prepare(folder, runner, current.generation + 1, &keys, names).map(|next| [current, next])
}

/// The key of the next epoch, from the `shares` of the `givers`.
pub(super) fn renew(
    runner: &mut Runner,
    old: &KeyInfo,
    givers: &[usize],
    shares: &[Share],
    context: Context,
) -> Result<Key> {
    let resharing = Resharing {
        old: &runner.access,
        givers,
        new: &runner.access,
        curve: old.key_type.curve(),
        kinds: &old.key_type.secrets(),
    };
    let shares = runner.session.reshare(resharing, shares)?;
    next_epoch(runner, old, shares, context)
}

/// Stores `keys` and a new TLS key as that `generation`, with the statement that clients follow, and gives its committee.
pub(super) fn prepare(
    folder: &Folder,
    runner: &mut Runner,
    generation: u64,
    keys: &[Key],
    given: &[KeyName],
) -> Result<Roster> {
    let credentials = folder.credentials();
    let current = credentials.roster.clone();
    let identity = Identity::generate()?;
    let padded = runner
        .session
        .exchange(format!("{:\0<CERTIFICATE_BYTES$}", identity.certificate).as_bytes())?;
    let certificates = padded
        .iter()
        .map(|bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').into())
        .collect();
    let next = Roster {
        generation,
        other_certificates: current.certificates,
        certificates,
        ..current
    };
    next.check().map_err(Error::unavailable)?;
    runner.agree(
        "next generation",
        &(next.fingerprint().as_bytes(), &next.certificates),
    )?;
    let statement = Succession::statement(&next.id, generation, &next.certificates);
    let mut signature = credentials.identity.sign(&statement).unwrap_or_default();
    signature.resize(SIGNATURE_BYTES, 0);
    let succession = Succession::new(&next, &runner.session.exchange(&signature)?);
    let mut membership = Membership {
        roster: next.clone(),
        ..credentials.membership.clone()
    };
    // A client from before a host was replaced cannot count that host's signature, so every party must give its own.
    if succession.signers(&next.id, &next.other_certificates).len() == runner.members().len() {
        succession.add_to(&mut membership.successions);
    } else if folder.purpose != Purpose::Repair {
        refuse!(Unavailable: "a party has not signed the new certificates");
    }
    folder.prepare(membership, &identity, keys, given)?;
    Ok(next)
}

/// Moves on to the next generation, if every party has stored the one with this `fingerprint`.
pub(super) fn commit(folder: &Folder, runner: &mut Runner, fingerprint: &[u8; 32]) -> Result<()> {
    folder.credentials().check_prepared(fingerprint)?;
    runner.agree("generation stored", fingerprint)?;
    runner.forget();
    folder.decide(fingerprint)?;
    reconcile(folder, runner)
}

/// Completes a refresh that was cut short. A party moves on if another has and all have stored the new generation.
pub(crate) fn reconcile(folder: &Folder, runner: &mut Runner) -> Result<()> {
    let credentials = folder.credentials();
    let roster = &credentials.roster;
    let next = credentials
        .next
        .as_ref()
        .map(|next| *next.fingerprint().as_bytes());
    let all = runner
        .session
        .exchange([*roster.fingerprint().as_bytes(), next.unwrap_or_default()].as_flattened())?;
    if let Some(next) = next
        && runner.has_everyone()
        && all.iter().any(|theirs| theirs.starts_with(&next))
        && all
            .iter()
            .all(|theirs| theirs.chunks(next.len()).any(|stored| stored == next))
    {
        folder.decide(&next)?;
    }
    let ours = folder.credentials().roster.fingerprint();
    if let Some(place) = runner
        .session
        .exchange(ours.as_bytes())?
        .iter()
        .position(|theirs| ours != theirs[..])
    {
        refuse!(Unavailable: "{} has another generation of the committee; \
             a refresh that was cut short ends once all the parties are up", roster.name(runner.members()[place]));
    }
    if runner.has_everyone() {
        folder.retire()?;
    }
    Ok(())
}

/// An old party's side of a transfer.
pub(crate) fn give(folder: &Folder, transfer: &Transfer, connect: Connect) -> Result<Answer> {
    let (key, place) = transfer.giver(folder)?;
    let mut handover = transfer.begin(place, connect)?;
    transfer.reshare(&mut handover, &key.shares)?;
    handover.agree(digest("received", &()))?;
    handover.agree(digest("stored", &()))?;
    folder.remove(&key.info.name).map(Answer::to::<Give>)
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
    handover.agree(digest("received", &()))?;
    let answer = adopt(kept)?;
    handover.agree(digest("stored", &()))?;
    Ok(answer)
}

/// Confirms and stores the shares that a transfer has brought.
pub(super) fn adopt(
    folder: &Folder,
    runner: &mut Runner,
    transfer: Transfer,
    context: Context,
) -> Result<()> {
    let pending = folder.claim(&transfer.key.name)?;
    let key = next_epoch(runner, &transfer.key, transfer.shares, context)?;
    folder.save(pending, &key, || runner.agree("stored", &key.info))
}

impl Transfer {
    /// Our key and our place, if we are one of the givers.
    pub(crate) fn giver(&self, folder: &Folder) -> Result<(Key, usize)> {
        let key = folder.load(&self.key.name, &self.givers)?;
        let credentials = folder.credentials();
        let place = self
            .givers
            .iter()
            .position(|&giver| giver == credentials.me);
        let place = place
            .filter(|_| {
                self.is_sound()
                    && self.old.fingerprint() == credentials.roster.fingerprint()
                    && key.info == self.key
                    && (self.sealed || !folder.is_sealed())
            })
            .ok_or_else(mismatch)?;
        self.key.check_givers(&self.old.access, &self.givers)?;
        Ok((key, place))
    }

    /// Our place, if we are one of the new parties.
    pub(crate) fn receiver(&self, folder: &Folder) -> Result<usize> {
        let credentials = folder.credentials();
        self.key.key_type.check_storable()?;
        if !self.is_sound() || self.new.fingerprint() != credentials.roster.fingerprint() {
            return Err(mismatch());
        }
        self.key.check_givers(&self.old.access, &self.givers)?;
        if self.sealed {
            check_seal(folder, &self.old)?;
        }
        Ok(self.givers.len() + credentials.me)
    }

    fn is_sound(&self) -> bool {
        let parties = self.old.access.parties();
        self.old.check().is_ok()
            && self.new.check().is_ok()
            && self.old.id != self.new.id
            && self.givers.is_sorted_by(|a, b| a < b)
            && self.givers.iter().all(|&giver| giver < parties)
            && self.old.access.is_qualified(&self.givers)
            && self.addresses.len() == self.certificates().len()
    }

    /// How long the party in this `place` waits for a silent one. The givers hear nothing while the new parties confirm the key,
    /// which takes those many rounds of their own. If one of them fails or stalls, the others end the transfer.
    pub(crate) fn patience(&self, place: usize, timeout: Duration) -> Duration {
        if place < self.givers.len() {
            GIVERS_PATIENCE * timeout
        } else {
            timeout
        }
    }

    /// The certificate of each giver, and then of each new party.
    pub(crate) fn certificates(&self) -> Vec<&str> {
        let givers = self
            .givers
            .iter()
            .filter_map(|&giver| self.old.certificates.get(giver));
        givers
            .chain(&self.new.certificates)
            .map(String::as_str)
            .collect()
    }

    /// Connects, and agrees on it all. The givers include an honest one, who vouches for the key's public values.
    fn begin(&self, place: usize, connect: Connect) -> Result<Handover> {
        let mut mesh = connect(place)?;
        let mut numbers = self.givers.clone();
        numbers.extend(0..self.new.access.parties());
        mesh.renumber(&numbers);
        let mut handover = Handover::new(mesh);
        let committees = [&self.old, &self.new].map(|roster| *roster.fingerprint().as_bytes());
        handover.agree(digest(
            "transfer",
            &(committees, &self.givers, &self.key, self.sealed),
        ))?;
        Ok(handover)
    }

    fn reshare(&self, handover: &mut Handover, shares: &[Share]) -> Result<Vec<Share>> {
        Ok(handover.reshare(
            Resharing {
                old: &self.old.access,
                givers: &self.givers,
                new: &self.new.access,
                curve: self.key.key_type.curve(),
                kinds: &self.key.key_type.secrets(),
            },
            shares,
        )?)
    }
}

/// Refuses to store in the clear a key that is sealed in the committee `from`, unless the operator has approved that.
pub(super) fn check_seal(folder: &Folder, from: &Roster) -> Result<()> {
    if !folder.is_sealed()
        && !Policy::read(&folder.path)?
            .approval(Direction::From, from)
            .is_some_and(|approval| approval.unsealed)
    {
        refuse!(Unavailable: "the key is sealed, and this party would store it in the clear; its operator runs \
             `quorate seal`, or else `quorate approve --from COMMITTEE_FILE --unsealed`");
    }
    Ok(())
}

fn mismatch() -> Error {
    Error::unavailable("the resharing does not fit this party's committee or key")
}
