//! What a party does for each task. It checks every request for itself, whatever its client has checked.

use itertools::Itertools;
use quorate_algebra::Quorum;
use quorate_engine::Plan;
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Runner, quorum, refuse};

use super::uses::{self, Work};
use super::{keygen, renewal, repair};
use crate::programs::KeyProgram;
use crate::requests::{
    Commit, Delete, Give, Keygen, Receive, Refresh, Repair, Replace, Submission, Task,
};
use crate::store::{Folder, taken};
use crate::{Error, KeyInfo, Purpose, Result};

/// A task that can run.
pub(crate) struct Vetted {
    /// The state of the key that it uses.
    pub key: Option<KeyInfo>,
    pub work: Work,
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
            work: Work::default(),
            is_bare: false,
        });
    }
    let quorum = admit_members(folder, members, task)?;
    options.check(&quorum.access)?;
    let mut used = None;
    let mut work = Work::default();
    match task {
        Task::Use(request) => {
            let key = used.insert(folder.load(&request.key, members)?.info);
            work = Work::of(key, &key.items(request.clone())?)?;
        }
        Task::Export(export) => {
            let key = used.insert(folder.load(&export.key, members)?.info);
            work = Work::of(key, &[key.export(export)?])?;
        }
        _ if folder.purpose == Purpose::Use => {
            refuse!("the party was started only to use its keys");
        }
        Task::Keygen(Keygen { name, .. }) if folder.has(name) => return Err(taken(name)),
        Task::Keygen(request) => {
            keygen::vet(request, access, credentials.me)?;
            work.batches
                .push((KeyProgram::Confirm(request.key_type), 1));
        }
        Task::Refresh(Refresh(names)) if names.is_sorted_by(|a, b| a < b) => {
            let mut programs = Vec::new();
            for name in names {
                programs.push(KeyProgram::Confirm(
                    folder.load(name, members)?.info.key_type,
                ));
            }
            work.batches.extend(programs.into_iter().counts());
        }
        Task::Repair(plan) => {
            repair::vet(folder, &quorum, plan)?;
            work.batches.extend(
                plan.sources
                    .iter()
                    .map(|source| KeyProgram::Confirm(source.key.key_type))
                    .counts(),
            );
        }
        Task::Replace(Replace(roster)) => _ = folder.with_new_host(roster)?,
        Task::Refresh(_) | Task::Give(_) => return Err(misplaced()),
        Task::Receive(Receive(transfer)) if folder.has(&transfer.key.name) => {
            return Err(taken(&transfer.key.name));
        }
        Task::Receive(Receive(transfer)) => {
            transfer.receiver(folder)?;
            transfer.key.check_takers(&quorum)?;
            work.batches
                .push((KeyProgram::Confirm(transfer.key.key_type), 1));
        }
        Task::Commit(Commit(fingerprint)) => folder.credentials().check_prepared(fingerprint)?,
        Task::Delete(_) | Task::Measure(_) => {}
    }
    used.iter()
        .try_for_each(|key: &KeyInfo| key.check_takers(&quorum))?;
    for program in work.programs().filter(|_| options.engine.is_some()) {
        Plan::check(|| program.graph(), &quorum.access, *options)?;
    }
    Ok(Vetted {
        key: used,
        work,
        is_bare: quorum.is_bare(),
    })
}

/// The epoch that the `key` of a vetted task has now, or 0 if it uses none. It is `None` if another task has overtaken this one.
pub(crate) fn epoch_to_run(
    folder: &Folder,
    Submission { task, members, .. }: &Submission,
    key: Option<&KeyInfo>,
) -> Option<u64> {
    let still_fits = match task {
        Task::Use(_) | Task::Export(_) => {
            let vetted = key?;
            let current = folder.load(&vetted.name, members).ok()?.info;
            return current.continues(vetted).then_some(current.epoch);
        }
        Task::Refresh(Refresh(names)) => names.iter().all(|name| folder.is_usable(name, members)),
        Task::Keygen(keygen) => !folder.has(&keygen.name),
        Task::Receive(Receive(transfer)) => {
            !transfer.shares.is_empty() && !folder.has(&transfer.key.name)
        }
        Task::Commit(Commit(fingerprint)) => {
            folder.credentials().check_prepared(fingerprint).is_ok()
        }
        _ => true,
    };
    still_fits.then_some(0)
}

/// Runs one task, or several that batch with one another, and gives an answer for each.
pub(crate) fn run(
    folder: &Folder,
    runner: &mut Runner,
    mut tasks: Vec<Task>,
    context: Context,
) -> Result<Vec<Answer>> {
    if let Some(name) = tasks[0].key().cloned() {
        let answers = uses::run(folder, runner, tasks, context)?;
        // A share that was pending gets its name once every party has used the key.
        if runner.has_everyone() {
            folder.keep(&name)?;
        }
        return Ok(answers);
    }
    let answer = match tasks.remove(0) {
        Task::Keygen(request) => {
            Answer::to::<Keygen>(keygen::run(folder, runner, request, context)?)
        }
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
        Task::Use(_) | Task::Export(_) | Task::Give(_) | Task::Measure(_) | Task::Replace(_) => {
            return Err(misplaced());
        }
    };
    Ok(vec![answer])
}

pub(super) fn misplaced() -> Error {
    Error::input("this party takes no such task")
}
