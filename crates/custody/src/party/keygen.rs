//! Makes a key jointly, or from the shares of one that a client imports.

use quorate_algebra::Replicated;
use quorate_dsl::digest;
use quorate_engine::Share;
use quorate_programs::lakey::{self, Instance};
use quorate_runtime::{Context, Outputs, Runner, refuse};

use super::confirmation;
use crate::programs::KeyProgram;
use crate::requests::Keygen;
use crate::store::Folder;
use crate::{KeyInfo, KeyType, Result};

/// Refuses a `request` that party `me` cannot run.
pub(super) fn vet(request: &Keygen, access: &Replicated, me: usize) -> Result<()> {
    let key_type = request.key_type;
    key_type.check_storable()?;
    if let Some(seed) = &request.seed
        && (!seed.fits(access, me, key_type.curve(), key_type.imported()?)
            || (!access.is_q2() && request.public_value.is_none()))
    {
        refuse!("the share of the seed does not fit the key");
    }
    Ok(())
}

pub(super) fn run(
    folder: &Folder,
    runner: &mut Runner,
    request: Keygen,
    context: Context,
) -> Result<KeyInfo> {
    let Keygen {
        name,
        key_type,
        seed,
        public_value,
        exportable,
    } = request;
    let pending = folder.claim(&name)?;
    let mut info = KeyInfo {
        name,
        key_type,
        epoch: 1,
        public_key: Vec::new(),
        check_value: Vec::new(),
        exportable,
    };
    let fold = |seed: Share| {
        key_type.imported().map(|kind| {
            seed.folded(
                &runner.access,
                &runner.quorum,
                runner.me,
                key_type.curve(),
                kind,
            )
        })
    };
    let seed = seed.map(fold).transpose()?;
    let context = Context {
        key: digest("key to make", &info),
        secrets: seed.as_slice(),
        secrets_are_given: seed.is_some(),
        ..context
    };
    let program = KeyProgram::Keygen {
        key_type,
        imported: seed.is_some(),
    };
    let Outputs { public, shares } = program.run_once(runner, context, [])?;
    info.public_key = public
        .all("public key")
        .into_iter()
        .flatten()
        .copied()
        .collect();
    info.check_value = match key_type {
        KeyType::Lakey(instance) => master_check_value(
            runner,
            instance,
            Context {
                secrets: &shares,
                ..context
            },
        )?,
        KeyType::Scalar(_) => Vec::new(),
        KeyType::Eddsa(_) | KeyType::Hd(_) => public["check value"].clone(),
    };
    let found = if key_type.is_master() {
        &info.check_value
    } else {
        &info.public_key
    };
    if public_value.is_some_and(|expected| expected != *found) {
        refuse!(Declined: "the seed that the parties have entered gives another public key than the client's");
    }
    if runner.quorum.is_bare() {
        runner.forget();
    }
    let key = confirmation::for_storing(runner, info, shares, context)?;
    folder.save(pending, &key, || runner.agree("stored", &key.info))?;
    Ok(key.info)
}

/// The public key of the empty identity, and the digest of the master key in `context`.
fn master_check_value(
    runner: &mut Runner,
    instance: Instance,
    context: Context,
) -> Result<Vec<u8>> {
    // Both must be of one and the same key.
    if runner.quorum.is_bare() {
        runner.forget();
        runner.keep_key(context.key);
    }
    let reserved = KeyProgram::PublicKey {
        instance,
        curve: lakey::CHECK_CURVE,
        with_secret: false,
    };
    let public_key = reserved.run_once(runner, context, [("identity", Vec::new())])?;
    let digest = KeyProgram::MasterDigest(instance).run_once(runner, context, [])?;
    Ok([public_key.only(), digest.only()].concat())
}
