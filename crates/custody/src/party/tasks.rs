//! What a party does for each task. It checks every request for itself, whatever its client has checked.

use itertools::Itertools;
use quorate_dsl::graph::Kind;
use quorate_dsl::{Named, digest};
use quorate_engine::{Plan, Share};
use quorate_programs::lakey;
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Runner, refuse};

use super::{renewal, repair};
use crate::key::Key;
use crate::programs::{KeyProgram, Outputs};
use crate::requests::{
    Commit, Delete, Export, Give, Keygen, Receive, Refresh, Repair, Submission, Task, Use,
};
use crate::store::{Folder, taken};
use crate::{Error, KeyInfo, KeyName, KeyType, Purpose, Result};

/// A task that can run.
pub(crate) struct Vetted {
    /// The state of the key that it uses.
    pub key: Option<KeyInfo>,
    /// The program of each of its requests.
    pub programs: Vec<KeyProgram>,
}

/// Refuses what would fail before it can end a session.
pub(crate) fn vet(
    folder: &Folder,
    Submission { task, options, .. }: &Submission,
) -> Result<Vetted> {
    let credentials = folder.credentials();
    let access = &credentials.roster.access;
    options.check(access)?;
    let mut used = None;
    let mut programs = Vec::new();
    match task {
        Task::Use(Use {
            key,
            operation,
            items,
        }) => {
            let key = used.insert(folder.load(key)?.info);
            for item in items {
                programs.push(key.request(operation, item.clone())?.0);
            }
        }
        Task::Export(export) => {
            let key = used.insert(folder.load(&export.key)?.info);
            programs.push(key.export(export)?.0);
        }
        _ if folder.purpose == Purpose::Use => {
            refuse!("the party was started only to use its keys");
        }
        Task::Keygen(Keygen { name, .. }) if folder.has(name) => return Err(taken(name)),
        Task::Keygen(Keygen { key_type, seed, .. }) => {
            key_type.check_storable()?;
            let fits = |seed: &Share| match key_type {
                KeyType::Eddsa(eddsa) => seed.fits(
                    access,
                    credentials.me,
                    eddsa.curve(),
                    Kind::Bits(8 * eddsa.seed_len()),
                ),
                KeyType::Lakey(_) => false,
            };
            if !seed.iter().all(fits) {
                refuse!("the share of the seed does not fit the key");
            }
            programs.push(KeyProgram::confirming(*key_type));
        }
        Task::Refresh(Refresh(names)) if names.is_sorted_by(|a, b| a < b) => {
            for name in names {
                programs.push(KeyProgram::confirming(folder.load(name)?.info.key_type));
            }
        }
        Task::Repair(_) if folder.purpose == Purpose::Repair => {}
        Task::Refresh(_) | Task::Repair(_) => return Err(misplaced()),
        Task::Give(Give(transfer)) => _ = transfer.giver(folder)?,
        Task::Receive(Receive(transfer)) if folder.has(&transfer.key.name) => {
            return Err(taken(&transfer.key.name));
        }
        Task::Receive(Receive(transfer)) => {
            transfer.receiver(folder)?;
            programs.push(KeyProgram::confirming(transfer.key.key_type));
        }
        Task::Commit(Commit(fingerprint)) => folder.credentials().check_prepared(fingerprint)?,
        Task::Delete(_) | Task::Measure(_) => {}
    }
    for program in programs.iter().unique() {
        Plan::check(|| program.graph(), access, *options)?;
    }
    Ok(Vetted {
        key: used,
        programs,
    })
}

/// Whether a task that was vetted has not been overtaken by another.
pub(crate) fn still_fits(folder: &Folder, task: &Task) -> bool {
    match task {
        Task::Use(Use { key, .. }) | Task::Export(Export { key, .. }) => folder.is_usable(key),
        Task::Keygen(keygen) => !folder.has(&keygen.name),
        Task::Receive(Receive(transfer)) => {
            !transfer.shares.is_empty() && !folder.has(&transfer.key.name)
        }
        Task::Commit(Commit(fingerprint)) => {
            folder.credentials().check_prepared(fingerprint).is_ok()
        }
        _ => true,
    }
}

/// Runs one task, or several that batch with one another, and gives an answer for each.
pub(crate) fn run(
    folder: &Folder,
    runner: &mut Runner,
    mut tasks: Vec<Task>,
    context: Context,
) -> Result<Vec<Answer>> {
    let answer = match tasks.remove(0) {
        Task::Use(first) => {
            let mut batch = vec![first];
            for task in tasks {
                if let Task::Use(other) = task {
                    batch.push(other);
                }
            }
            return use_key(folder, runner, batch, context);
        }
        Task::Export(export) => {
            let key = folder.load(&export.key)?;
            let mut outputs = with_key(
                folder,
                runner,
                &key,
                vec![key.info.export(&export)?],
                context,
            )?
            .remove(0);
            let share = outputs.shares.remove(0);
            Answer::to::<Export>((outputs.only(), share))
        }
        Task::Keygen(request) => Answer::to::<Keygen>(keygen(folder, runner, request, context)?),
        Task::Delete(Delete(name)) => {
            runner.agree("delete", &name)?;
            runner.forget();
            Answer::to::<Delete>(folder.remove(&name)?)
        }
        Task::Refresh(Refresh(names)) => {
            Answer::to::<Refresh>(renewal::refresh(folder, runner, &names, context)?)
        }
        Task::Repair(plan) => Answer::to::<Repair>(repair::repair(folder, runner, &plan, context)?),
        Task::Commit(Commit(fingerprint)) => {
            Answer::to::<Commit>(renewal::commit(folder, runner, &fingerprint)?)
        }
        Task::Receive(Receive(transfer)) => {
            Answer::to::<Receive>(renewal::adopt(folder, runner, *transfer, context)?)
        }
        Task::Give(_) | Task::Measure(_) => return Err(misplaced()),
    };
    Ok(vec![answer])
}

fn misplaced() -> Error {
    Error::input("this party takes no such task")
}

fn use_key(
    folder: &Folder,
    runner: &mut Runner,
    tasks: Vec<Use>,
    context: Context,
) -> Result<Vec<Answer>> {
    let key = folder.load(&tasks[0].key)?;
    let counts = tasks.iter().map(|task| task.items.len()).collect_vec();
    let mut requests = Vec::new();
    for task in tasks {
        for item in task.items {
            requests.push(key.info.request(&task.operation, item)?);
        }
    }
    let mut results = with_key(folder, runner, &key, requests, context)?
        .into_iter()
        .map(Outputs::only);
    Ok(counts
        .into_iter()
        .map(|count| Answer::to::<Use>(results.by_ref().take(count).collect()))
        .collect())
}

/// Runs the requests to one program as one batch, and gives the outputs in the order of the requests.
fn with_key(
    folder: &Folder,
    runner: &mut Runner,
    key: &Key,
    requests: Vec<(KeyProgram, Named)>,
    context: Context,
) -> Result<Vec<Outputs>> {
    let KeyInfo { name, key_type, .. } = &key.info;
    let mut secrets = Vec::new();
    for (share, kind) in key.shares.iter().zip(key_type.secrets()) {
        secrets.push(share.folded(
            &runner.access,
            &runner.quorum,
            runner.me,
            key_type.curve(),
            kind,
        ));
    }
    let context = Context {
        key: digest("key", &key.info),
        secrets: &secrets,
        ..context
    };

    let total = requests.len();
    let programs = requests
        .iter()
        .map(|&(program, _)| program)
        .unique()
        .collect_vec();
    let mut batches = requests
        .into_iter()
        .enumerate()
        .map(|(place, (program, fields))| (program, (place, fields)))
        .into_group_map();
    let mut outputs = vec![Outputs::default(); total];
    let mut done = 0;
    for program in programs {
        let (places, requests): (Vec<_>, _) =
            batches.remove(&program).into_iter().flatten().unzip();
        let progress = &|fraction: f64| {
            (context.progress)((done as f64 + fraction * places.len() as f64) / total as f64)
        };
        let results = program
            .run(
                runner,
                Context {
                    progress,
                    ..context
                },
                requests,
            )
            .map_err(|error| locking(folder, name, error))?;
        for (&place, result) in places.iter().zip(results) {
            outputs[place] = result;
        }
        done += places.len();
    }
    if runner.has_everyone() {
        folder.keep(name)?;
    }
    Ok(outputs)
}

/// `error`, once the key is locked if a check has failed.
pub(super) fn locking(folder: &Folder, name: &KeyName, error: Error) -> Error {
    if !error.is_failed_check() {
        return error;
    }
    match folder.lock(name, &error.to_string()) {
        Ok(()) => error.advise(format!("the key {name} is now locked")),
        Err(cause) => error.advise(format!("the key {name} could not be locked: {cause}")),
    }
}

fn keygen(
    folder: &Folder,
    runner: &mut Runner,
    Keygen {
        name,
        key_type,
        seed,
        exportable,
    }: Keygen,
    context: Context,
) -> Result<KeyInfo> {
    let pending = folder.claim(&name)?;
    let mut info = KeyInfo {
        name,
        key_type,
        epoch: 1,
        public_key: Vec::new(),
        check_value: Vec::new(),
        exportable,
    };
    let context = Context {
        key: digest("key to make", &info),
        secrets: seed.as_slice(),
        ..context
    };
    let shares = match key_type {
        KeyType::Eddsa(key_type) => {
            let Outputs { public, shares } = KeyProgram::Keygen {
                key_type,
                imported: seed.is_some(),
            }
            .run_once(runner, context, [])?;
            info.public_key.clone_from(&public["public key"]);
            info.check_value.clone_from(&public["check value"]);
            shares
        }
        KeyType::Lakey(instance) => {
            let shares = KeyProgram::MasterKeygen(instance)
                .run_once(runner, context, [])?
                .shares;
            let context = Context {
                secrets: &shares,
                ..context
            };
            let reserved = KeyProgram::PublicKey {
                instance,
                curve: lakey::CHECK_CURVE,
                with_secret: false,
            };
            info.check_value = reserved
                .run_once(runner, context, [("identity", Vec::new())])?
                .only();
            info.check_value.extend(
                KeyProgram::MasterDigest(instance)
                    .run_once(runner, context, [])?
                    .only(),
            );
            shares
        }
    };
    let key = Key { info, shares };
    folder.save(pending, &key, || runner.agree("stored", &key.info))?;
    Ok(key.info)
}
