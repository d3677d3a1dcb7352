//! What a party does for each task. It checks every request for itself, whatever its client has checked.

use std::cmp::Reverse;
use std::iter::zip;

use itertools::Itertools;
use quorate_algebra::Quorum;
use quorate_dsl::graph::Kind;
use quorate_dsl::{Named, digest};
use quorate_engine::{Plan, Share};
use quorate_programs::lakey;
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Runner, quorum, refuse};

use super::{confirmation, renewal, repair};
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
    /// The programs that it runs, each with its number of requests.
    pub batches: Vec<(KeyProgram, usize)>,
    /// Whether its members are a bare quorum.
    pub is_bare: bool,
}

/// How the `members` compute, if this party runs `task` with them.
fn admit_members(folder: &Folder, members: &[usize], task: &Task) -> Result<Quorum> {
    let credentials = folder.credentials();
    let access = &credentials.roster.access;
    let quorum = quorum::of(access, members)?;
    let has_everyone = members.len() == access.parties();
    if !members.contains(&credentials.me) {
        refuse!("this party is none of those that are to run the request");
    } else if !has_everyone && !task.may_run_aside() {
        refuse!(Unavailable: "this needs all the parties");
    } else if (quorum.is_bare() || (!has_everyone && matches!(task, Task::Export(_))))
        && !folder.allows_bare_quorum()
    {
        refuse!(Refused: "it refused the request: its policy.toml does not say `bare_quorum = true`");
    }
    Ok(quorum)
}

/// Refuses what would fail before it can end a session.
pub(crate) fn vet(
    folder: &Folder,
    Submission {
        task,
        options,
        members,
        ..
    }: &Submission,
) -> Result<Vetted> {
    let credentials = folder.credentials();
    let access = &credentials.roster.access;
    // Those who give a key away compute nothing, so any qualified set will do.
    if let Task::Give(Give(transfer)) = task
        && folder.purpose != Purpose::Use
    {
        transfer.giver(folder)?;
        return Ok(Vetted {
            key: None,
            batches: Vec::new(),
            is_bare: false,
        });
    }
    let quorum = admit_members(folder, members, task)?;
    options.check(&quorum.access)?;
    let mut used = None;
    let mut batches = Vec::new();
    match task {
        Task::Use(Use {
            key,
            operation,
            items,
        }) => {
            let key = used.insert(folder.load(key, members)?.info);
            let mut programs = Vec::new();
            for item in items {
                programs.push(key.request(operation, item.clone())?.0);
            }
            let Some(program) = KeyProgram::for_batch(&programs) else {
                refuse!("the request is empty");
            };
            batches.push((program, items.len()));
        }
        Task::Export(export) => {
            let key = used.insert(folder.load(&export.key, members)?.info);
            batches.push((key.export(export)?.0, 1));
        }
        _ if folder.purpose == Purpose::Use => {
            refuse!("the party was started only to use its keys");
        }
        Task::Keygen(Keygen { name, .. }) if folder.has(name) => return Err(taken(name)),
        Task::Keygen(Keygen {
            key_type,
            seed,
            public_key,
            ..
        }) => {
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
            if !seed.iter().all(fits)
                || (quorum.is_bare() && seed.is_some() && public_key.is_none())
            {
                refuse!("the share of the seed does not fit the key");
            }
            batches.push((KeyProgram::confirming(*key_type), 1));
        }
        Task::Refresh(Refresh(names)) if names.is_sorted_by(|a, b| a < b) => {
            let mut programs = Vec::new();
            for name in names {
                programs.push(KeyProgram::confirming(
                    folder.load(name, members)?.info.key_type,
                ));
            }
            batches.extend(programs.into_iter().counts());
        }
        Task::Repair(_) if folder.purpose == Purpose::Repair => {}
        Task::Refresh(_) | Task::Repair(_) | Task::Give(_) => return Err(misplaced()),
        Task::Receive(Receive(transfer)) if folder.has(&transfer.key.name) => {
            return Err(taken(&transfer.key.name));
        }
        Task::Receive(Receive(transfer)) => {
            transfer.receiver(folder)?;
            transfer.key.check_takers(&quorum)?;
            batches.push((KeyProgram::confirming(transfer.key.key_type), 1));
        }
        Task::Commit(Commit(fingerprint)) => folder.credentials().check_prepared(fingerprint)?,
        Task::Delete(_) | Task::Measure(_) => {}
    }
    used.iter()
        .try_for_each(|key: &KeyInfo| key.check_takers(&quorum))?;
    for (program, _) in batches.iter().filter(|_| options.engine.is_some()) {
        Plan::check(|| program.graph(), &quorum.access, *options)?;
    }
    Ok(Vetted {
        key: used,
        batches,
        is_bare: quorum.is_bare(),
    })
}

/// Whether a task that was vetted, with this `key`, has not been overtaken by another.
pub(crate) fn still_fits(
    folder: &Folder,
    Submission { task, members, .. }: &Submission,
    key: Option<&KeyInfo>,
) -> bool {
    match task {
        Task::Use(_) | Task::Export(_) => key.is_some_and(|vetted| {
            folder
                .load(&vetted.name, members)
                .is_ok_and(|key| key.info.continues(vetted))
        }),
        Task::Refresh(Refresh(names)) => names.iter().all(|name| folder.is_usable(name, members)),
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
    if let Some(name) = tasks[0].key().cloned() {
        let answers = read_key(folder, runner, tasks, context)?;
        // A share that was pending gets its name once every party has used the key.
        if runner.has_everyone() {
            folder.keep(&name)?;
        }
        return Ok(answers);
    }
    let answer = match tasks.remove(0) {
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
        Task::Use(_) | Task::Export(_) | Task::Give(_) | Task::Measure(_) => {
            return Err(misplaced());
        }
    };
    Ok(vec![answer])
}

fn misplaced() -> Error {
    Error::input("this party takes no such task")
}

/// Runs an export, or uses of one key as one batch. It changes no share, so it may run beside any other task.
pub(crate) fn read_key(
    folder: &Folder,
    runner: &mut Runner,
    tasks: Vec<Task>,
    context: Context,
) -> Result<Vec<Answer>> {
    if let [Task::Export(export)] = &tasks[..] {
        let key = folder.load(&export.key, runner.members())?;
        let request = key.info.export(export)?;
        let mut outputs = with_key(folder, runner, &key, vec![request], context)?.remove(0);
        let share = outputs.shares.remove(0);
        return Ok(vec![Answer::to::<Export>((outputs.only(), share))]);
    }
    let as_use = |task| match task {
        Task::Use(task) => Ok(task),
        _ => Err(misplaced()),
    };
    let tasks: Vec<_> = tasks.into_iter().map(as_use).try_collect()?;
    let key = folder.load(&tasks[0].key, runner.members())?;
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

/// Runs requests to one family of programs as one batch, and gives the outputs in the order of the requests.
fn with_key(
    folder: &Folder,
    runner: &mut Runner,
    key: &Key,
    requests: Vec<(KeyProgram, Named)>,
    context: Context,
) -> Result<Vec<Outputs>> {
    let KeyInfo { name, key_type, .. } = &key.info;
    let secrets = confirmation::folded(runner, &runner.quorum, *key_type, &key.shares);
    // A key that was checked at less statistical security is checked again.
    let context = Context {
        key: digest("key", &(&key.info, context.options.sec)),
        name: name.as_str(),
        secrets: &secrets,
        ..context
    };

    let programs = requests.iter().map(|&(program, _)| program).collect_vec();
    let program = KeyProgram::for_batch(&programs).ok_or_else(misplaced)?;
    // A large batch runs in chunks, of which each takes the rounds of its longest message.
    let (places, requests): (Vec<_>, _) = requests
        .into_iter()
        .enumerate()
        .sorted_by_key(|(_, (program, _))| Reverse(program.blocks()))
        .map(|(place, (_, fields))| (place, fields))
        .unzip();
    let outputs = confirmation::enter(runner, &key.info, context)
        .and_then(|()| program.run(runner, context, requests))
        .map_err(|error| distrusting(folder, name, runner.members(), error))?;
    let in_order = zip(places, outputs).sorted_by_key(|&(place, _)| place);
    Ok(in_order.map(|(_, outputs)| outputs).collect())
}

/// `error`, once the key is locked or the `members` are barred from it, if a check has failed.
pub(crate) fn distrusting(
    folder: &Folder,
    name: &KeyName,
    members: &[usize],
    error: Error,
) -> Error {
    if !error.is_failed_check() {
        return error;
    }
    match folder.distrust(name, members, &error.to_string()) {
        Ok(outcome) => error.advise(outcome),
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
        public_key,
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
    let fold = |seed: Share| {
        let kind = Kind::Bits(8 * seed.components[0].len());
        seed.folded(
            &runner.access,
            &runner.quorum,
            runner.me,
            key_type.curve(),
            kind,
        )
    };
    let seed = seed.map(fold);
    let context = Context {
        key: digest("key to make", &info),
        secrets: seed.as_slice(),
        secrets_are_given: seed.is_some(),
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
            if public_key.is_some_and(|expected| expected != info.public_key) {
                refuse!(Declined: "the seed that the parties have entered gives another public key than the client's");
            }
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
            // Both public values must be of one and the same key.
            if runner.quorum.is_bare() {
                runner.forget();
                runner.keep_key(context.key);
            }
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
    if runner.quorum.is_bare() {
        runner.forget();
    }
    let key = confirmation::for_storing(runner, info, shares, context)?;
    folder.save(pending, &key, || runner.agree("stored", &key.info))?;
    Ok(key.info)
}
