//! Signs, derives and exports with a stored key. That changes no share, so it may run beside any other task.

use std::cmp::Reverse;
use std::iter::zip;

use itertools::{Either, Itertools};
use quorate_dsl::{Digest, digest};
use quorate_engine::Share;
use quorate_programs::hd::Shape;
use quorate_runtime::wire::Answer;
use quorate_runtime::{Context, Outputs, Runner, refuse};

use super::tasks::misplaced;
use super::{confirmation, wallets};
use crate::operations::{Call, Item, Leaf};
use crate::programs::KeyProgram;
use crate::requests::{Export, Task, Use};
use crate::store::Folder;
use crate::{Error, KeyInfo, KeyName, KeyType, Result};

/// The deepest account that a short request may have to derive.
const USUAL_DEPTH: usize = 5;
/// The most forms of derivation in one request, since each is planned before it can be paid for.
const MOST_SHAPES: usize = 16;

/// What a task makes the parties compute.
#[derive(Default)]
pub(crate) struct Work {
    /// Programs, each with its number of requests.
    pub batches: Vec<(KeyProgram, usize)>,
    /// The derivation, if the request needs only one of a usual depth, under the name of its account. The main session keeps the
    /// result for later requests.
    pub kept: Option<(Digest, KeyProgram)>,
    /// The steps of paths that each party takes alone.
    pub public_steps: usize,
    /// What the uses of one key have in common if they can be one batch.
    pub family: Option<Digest>,
}

impl Work {
    pub(super) fn of(key: &KeyInfo, items: &[Item]) -> Result<Self> {
        let Some(first) = items.first() else {
            refuse!("the request is empty");
        };
        let curve = first.leaf().map(|leaf| leaf.curve);
        let by_account = items
            .iter()
            .counts_by(|item| item.leaf().map(Leaf::account));
        let program = KeyProgram::for_batch(&items.iter().filter_map(Item::program).collect_vec());
        let mut work = Self {
            batches: itertools::iproduct!(program, by_account.values().copied()).collect(),
            family: Some(digest("family", &(curve, program.map(KeyProgram::family)))),
            ..Self::default()
        };
        if let (KeyType::Hd(bytes), Some(curve)) = (key.key_type, curve) {
            let leaves = || items.iter().filter_map(Item::leaf);
            work.public_steps = leaves()
                .map(|leaf| leaf.path.depth() - leaf.account().path.depth())
                .sum();
            let derivation = |account| KeyProgram::Account(Shape::new(curve, bytes, account));
            match &Leaf::accounts(leaves())[..] {
                [only] if only.path.depth() <= USUAL_DEPTH => {
                    work.kept = Some((digest("account", &(key, curve, only)), derivation(only)));
                }
                accounts => {
                    let shapes = accounts.iter().map(derivation).counts();
                    if shapes.len() > MOST_SHAPES {
                        refuse!(
                            "the paths of one request have at most {MOST_SHAPES} patterns of hardened steps"
                        );
                    }
                    work.batches.extend(shapes);
                }
            }
        }
        Ok(work)
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = KeyProgram> {
        let kept = self.kept.iter().map(|&(_, program)| program);
        kept.chain(self.batches.iter().map(|&(program, _)| program))
            .unique()
    }
}

/// Runs an export, or uses of one key as one batch.
pub(crate) fn run(
    folder: &Folder,
    runner: &mut Runner,
    tasks: Vec<Task>,
    context: Context,
) -> Result<Vec<Answer>> {
    let name = tasks[0].key().ok_or_else(misplaced)?.clone();
    let key = folder.load(&name, runner.members())?;
    let secrets = confirmation::folded(runner, &runner.quorum, key.info.key_type, &key.shares);
    let mut compute = |items: Vec<Item>| {
        let (calls, leaves): (Vec<_>, Vec<_>) =
            items.into_iter().partition_map(|item| match item {
                Item::Stored(call) => Either::Left(call),
                Item::Derived(leaf) => Either::Right(leaf),
            });
        let outputs = match key.info.key_type {
            KeyType::Hd(bytes) => wallets::run(runner, &key.info, bytes, &secrets, leaves, context),
            _ => on_key(runner, &key.info, &secrets, calls, context),
        };
        outputs.map_err(|error| distrusting(folder, &name, runner.members(), error))
    };
    if let [Task::Export(export)] = &tasks[..] {
        let mut outputs = compute(vec![key.info.export(export)?])?.remove(0);
        let share = outputs.shares.remove(0);
        return Ok(vec![Answer::to::<Export>((outputs.only(), share))]);
    }
    let counts = tasks.iter().map(Task::items).collect_vec();
    let mut items = Vec::new();
    for task in tasks {
        let Task::Use(request) = task else {
            return Err(misplaced());
        };
        items.extend(key.info.items(request)?);
    }
    let mut results = compute(items)?.into_iter().map(Outputs::only);
    Ok(Vec::from_iter(counts.into_iter().map(|count| {
        Answer::to::<Use>(results.by_ref().take(count).collect())
    })))
}

/// Runs `calls` to one family of programs as one batch, on the `secrets` of `key`. The outputs are in the order of the calls.
pub(super) fn on_key(
    runner: &mut Runner,
    key: &KeyInfo,
    secrets: &[Share],
    calls: Vec<Call>,
    context: Context,
) -> Result<Vec<Outputs>> {
    // A key that was checked at less statistical security is checked again.
    let context = Context {
        key: digest("key", &(key, context.options.sec)),
        name: key.name.as_str(),
        secrets,
        ..context
    };
    let programs = calls.iter().map(|&(program, _)| program).collect_vec();
    let program = KeyProgram::for_batch(&programs).ok_or_else(misplaced)?;
    // A large batch runs in chunks, of which each takes the rounds of its longest message.
    let (places, requests): (Vec<_>, _) = calls
        .into_iter()
        .enumerate()
        .sorted_by_key(|(_, (program, _))| Reverse(program.blocks()))
        .map(|(place, (_, fields))| (place, fields))
        .unzip();
    confirmation::enter(runner, key, context)?;
    let in_order =
        zip(places, program.run(runner, context, requests)?).sorted_by_key(|&(place, _)| place);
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
