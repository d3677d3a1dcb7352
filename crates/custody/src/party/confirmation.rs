//! Whether shares are still of the key that a party has stored. Only one bit is opened, beside the public key.
//!
//! A component can have one holder who is present, and who can then shift it: in a resharing, or as it enters its share in a
//! bare quorum. So the parties compute the key's public values again before they store such shares or use them.

use std::iter::zip;

use quorate_algebra::Quorum;
use quorate_dsl::digest;
use quorate_engine::{Resharing, Share};
use quorate_runtime::{Context, Runner};

use crate::key::Key;
use crate::programs::KeyProgram;
use crate::{Error, KeyInfo, KeyType, Result};

/// This party's `shares` of a key of `key_type`, as `quorum` computes on them.
pub(super) fn folded(
    runner: &Runner,
    quorum: &Quorum,
    key_type: KeyType,
    shares: &[Share],
) -> Vec<Share> {
    let fold = |(share, kind): (&Share, _)| {
        share.folded(&runner.access, quorum, runner.me, key_type.curve(), kind)
    };
    zip(shares, key_type.secrets()).map(fold).collect()
}

/// Checks the secrets of `context` against the public values of `key`. A failure has this `cause`.
fn check(runner: &mut Runner, key: &KeyInfo, context: Context, cause: &str) -> Result<()> {
    let context = Context {
        recurs: false,
        ..context
    };
    match KeyProgram::Confirm(key.key_type)
        .run_once(runner, context, key.public_values())?
        .only()[..]
    {
        [1] => Ok(()),
        _ => Err(Error::failed_check(cause)),
    }
}

/// In a bare quorum, has the parties enter the secrets of `context` and check them, unless this session has done so. The
/// jobs with that context then use those very secrets.
pub(super) fn enter(runner: &mut Runner, key: &KeyInfo, context: Context) -> Result<()> {
    if runner.keep_key(context.key) {
        check(
            runner,
            key,
            context,
            "a party has entered a share of another key",
        )
        .inspect_err(|_| runner.forget())?;
    }
    Ok(())
}

/// Checks every party's new `shares` of `key`.
///
/// If the structure is not Q2, only one holder enters each component, and it may enter another value than the others hold.
/// So the holders compare their copies, and each of the least qualified sets enters the key in turn. One of them is honest.
fn check_new(runner: &mut Runner, key: &KeyInfo, shares: &[Share], context: Context) -> Result<()> {
    let mut quorums = vec![runner.quorum.clone()];
    if runner.quorum.is_bare() {
        runner.session.compare_stored(&runner.access, shares)?;
        let sets = runner.access.least_qualified()?;
        quorums = Vec::from_iter(
            sets.iter()
                .filter_map(|givers| runner.access.bare_quorum(runner.members(), givers)),
        );
    }
    for quorum in quorums {
        let secrets = &folded(runner, &quorum, key.key_type, shares);
        let context = Context {
            key: digest("key to confirm", &(key, &quorum.folds)),
            secrets,
            ..context
        };
        check(runner, key, context, "the new shares are of another key")?;
    }
    Ok(())
}

/// The key of the next epoch, if its new `shares` are of the same secrets as the `old` one.
///
/// A master key without a digest gains it, since [`KeyInfo::check_givers`] and [`KeyInfo::check_takers`] rule out any shift.
pub(super) fn next_epoch(
    runner: &mut Runner,
    old: &KeyInfo,
    shares: Vec<Share>,
    context: Context,
) -> Result<Key> {
    old.check_takers(&runner.quorum)?;
    let mut info = KeyInfo {
        epoch: old.epoch.saturating_add(1),
        ..old.clone()
    };
    match old.key_type {
        KeyType::Lakey(instance) if old.lacks_digest() => {
            let context = Context {
                key: digest("key to confirm", &info),
                secrets: &shares,
                ..context
            };
            info.check_value.extend(
                KeyProgram::MasterDigest(instance)
                    .run_once(runner, context, [])?
                    .only(),
            );
        }
        _ => check_new(runner, &info, &shares, context)?,
    }
    Ok(Key { info, shares })
}

/// A key that has just been made, as it is stored. A bare quorum has one piece each, and reshares those to its structure.
pub(super) fn for_storing(
    runner: &mut Runner,
    info: KeyInfo,
    mut shares: Vec<Share>,
    context: Context,
) -> Result<Key> {
    if runner.quorum.is_bare() {
        let resharing = Resharing {
            old: &runner.quorum.access,
            givers: &runner.quorum.members,
            new: &runner.access,
            curve: info.key_type.curve(),
            kinds: &info.key_type.secrets(),
        };
        shares = runner.session.reshare(resharing, &shares)?;
        let context = Context {
            secrets_are_given: false,
            ..context
        };
        check_new(runner, &info, &shares, context)?;
    }
    Ok(Key { info, shares })
}
