//! What a party does for each task. It checks every request for itself, whatever its client has checked.

use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use quorate_engine::{Engine, Output, Plan, Request, Share};
use quorate_programs::ecdsa;
use quorate_programs::eddsa::{self, Scheme};
use quorate_programs::lakey::{self, Instance};

use super::runner::{Routine, Runner, Terms};
use super::{renewal, repair};
use crate::key::Key;
use crate::store::{Folder, Store, taken};
use crate::wire::{Answer, Operation, Order, Task};
use crate::{Error, Fault, KeyInfo, KeyName, KeyState, KeyType, Purpose, Result};

/// A server keeps so many throwaway keys.
const MOST_THROWAWAYS: usize = 16;

/// Refuses what would fail before it can end a session, and gives the state of any key that it uses.
pub(crate) fn vet(folder: &Folder, order: &Order) -> Result<Option<KeyInfo>> {
    let (standing, options) = (folder.standing(), order.options);
    let (access, me) = (&standing.seat.roster.access, standing.seat.me);
    options.check(access)?;
    match (&order.task, order.throwaway) {
        (Task::Use { key, operation, items }, false) => {
            let (key, mut routines) = (folder.load(key)?.info, std::collections::HashSet::new());
            for item in items {
                routines.insert(request(&key, false, operation, item.clone())?.0);
            }
            for routine in routines.iter().filter(|_| options.engine == Some(Engine::Hss)) {
                Plan::check(&routine.graph()?, access, options)?;
            }
            return Ok(Some(key));
        }
        (_, false) if folder.purpose == Purpose::Use => {
            return Err(Error::input("the party was started only to use its keys"));
        }
        (Task::Repair(_), false) if folder.purpose == Purpose::Repair => {}
        (Task::Keygen { name, .. }, false) if folder.has(name) => return Err(taken(name)),
        (Task::Keygen { key_type, seed, .. }, false) => {
            key_type.check_storable()?;
            let fits = |seed: &Share| matches!(key_type, KeyType::Eddsa(eddsa) if seed.fits(access, me, eddsa.curve(), Kind::Bits(8 * eddsa.seed_len())));
            seed.iter()
                .all(fits)
                .then_some(())
                .ok_or_else(|| Error::input("the share of the seed does not fit the key"))?;
        }
        (Task::Refresh(names), false) if names.is_sorted_by(|a, b| a < b) => {
            names.iter().try_for_each(|name| folder.load(name).map(drop))?
        }
        (Task::Give(transfer), false) => _ = transfer.giver(folder)?,
        (Task::Receive(transfer), false) if folder.has(&transfer.key.name) => {
            return Err(taken(&transfer.key.name));
        }
        (Task::Receive(transfer), false) => _ = transfer.receiver(folder)?,
        (Task::Commit(fingerprint), false) => folder.standing().check_prepared(fingerprint)?,
        (Task::Delete(_), false) => {}
        (
            Task::Keygen { .. }
            | Task::Use { .. }
            | Task::Circuit { .. }
            | Task::Prf { .. }
            | Task::Disclose(_),
            true,
        ) => {}
        _ => return Err(misplaced()),
    }
    Ok(None)
}

/// Whether a request that was vetted has not been overtaken by another.
pub(crate) fn still_fits(folder: &Folder, order: &Order) -> bool {
    match &order.task {
        Task::Use { key, .. } if !order.throwaway => folder.is_usable(key),
        Task::Keygen { name, .. } if !order.throwaway => !folder.has(name),
        Task::Receive(transfer) => !transfer.shares.is_empty() && !folder.has(&transfer.key.name),
        Task::Commit(fingerprint) => folder.standing().check_prepared(fingerprint).is_ok(),
        _ => true,
    }
}

/// Runs one order, or several that batch with one another, and gives an answer for each.
pub(crate) fn run(
    store: &mut Store,
    runner: &mut Runner,
    mut orders: Vec<Order>,
    progress: &dyn Fn(f64),
) -> Result<Vec<Answer>> {
    let terms = Terms { key: "", secrets: &[], options: orders[0].options, recurs: false, progress };
    runner.measure();
    let mut answers = match &orders[0].task {
        Task::Use { key, .. } => use_key(store, runner, &key.clone(), orders, terms)?,
        _ => vec![run_alone(store, runner, orders.remove(0).task, terms)?],
    };
    answers[0].measure = runner.measure();
    Ok(answers)
}

fn use_key(
    store: &Store,
    runner: &mut Runner,
    name: &KeyName,
    orders: Vec<Order>,
    terms: Terms,
) -> Result<Vec<Answer>> {
    let (key, throwaway) = (store.load(name)?, matches!(store, Store::Throwaway(_)));
    let (counts, mut requests): (Vec<_>, _) =
        (orders.iter().map(|order| order.task.items()).collect(), Vec::new());
    for order in orders {
        let Task::Use { operation, items, .. } = order.task else { return Err(misplaced()) };
        for item in items {
            requests.push(request(&key.info, throwaway, &operation, item)?);
        }
    }
    let terms =
        Terms { key: &format!("{:?}", key.info), secrets: &runner.fold(&key), recurs: !throwaway, ..terms };
    let mut outputs = match (in_batches(runner, requests, terms), store) {
        (Ok(outputs), Store::Folder(folder)) if runner.has_everyone() => folder.keep(name).map(|()| outputs),
        (Err(error), Store::Folder(folder)) => Err(locking(folder, name, error)),
        (result, _) => result,
    }?
    .into_iter();
    Ok(counts
        .into_iter()
        .map(|count| Answer { outputs: outputs.by_ref().take(count).collect(), ..Answer::default() })
        .collect())
}

/// `error`, once the key is locked if a check has failed.
pub(super) fn locking(folder: &Folder, name: &KeyName, error: Error) -> Error {
    match (error.fault == Fault::Check).then(|| folder.lock(name, &error.to_string())) {
        Some(Ok(())) => error.advise(format!("the key {name} is now locked")),
        Some(Err(cause)) => error.advise(format!("the key {name} could not be locked: {cause}")),
        None => error,
    }
}

fn run_alone(store: &mut Store, runner: &mut Runner, task: Task, terms: Terms) -> Result<Answer> {
    let mut answer = Answer::default();
    match (task, store) {
        (Task::Keygen { name, key_type, seed, exportable }, store) => {
            let info = KeyInfo {
                name,
                key_type,
                epoch: 1,
                public_key: Vec::new(),
                check_value: Vec::new(),
                exportable,
            };
            let info = keygen(store, runner, info, Terms { secrets: seed.as_slice(), ..terms })?;
            answer.keys = vec![KeyState { name: info.name.clone(), info: Ok(info), named: true, lock: None }];
        }
        (Task::Circuit { text, inputs, batch }, Store::Throwaway(_)) => {
            let terms = Terms { secrets: &inputs, ..terms };
            answer.outputs =
                runner.run(Routine::Circuit(text.into()), terms, &vec![Vec::new(); batch.min(1 << 20)])?;
        }
        (Task::Prf { prf, inputs, batch }, Store::Throwaway(_)) => {
            let key = runner.run(Routine::PrfKey(prf), terms, &[Vec::new()])?;
            runner.measure();
            let terms = Terms { secrets: &[split(key.clone()).1, inputs].concat(), ..terms };
            answer.outputs = runner.run(Routine::Prf(prf), terms, &vec![Vec::new(); batch.min(1 << 20)])?;
            answer.outputs.extend(key);
        }
        (Task::Disclose(name), Store::Throwaway(keys)) => {
            answer.outputs = keys
                .remove(&name)
                .into_iter()
                .map(|key| key.shares.into_iter().map(Output::Secret).collect())
                .collect();
        }
        (Task::Delete(name), Store::Folder(folder)) => {
            runner.agree(format!("delete {name}").as_bytes())?;
            runner.forget();
            folder.remove(&name)?;
        }
        (Task::Refresh(names), Store::Folder(folder)) => {
            answer.next = Some(renewal::refresh(folder, runner, &names, terms)?);
            answer.roster = Some(folder.standing().seat.roster.clone());
        }
        (Task::Repair(plan), Store::Folder(folder)) => {
            answer.next = Some(repair::repair(folder, runner, &plan, terms)?)
        }
        (Task::Commit(fingerprint), Store::Folder(folder)) => renewal::commit(folder, runner, &fingerprint)?,
        (Task::Receive(transfer), Store::Folder(folder)) => renewal::adopt(folder, runner, *transfer, terms)?,
        _ => return Err(misplaced()),
    }
    Ok(answer)
}

fn misplaced() -> Error {
    Error::input("this cannot be done with a key of that kind")
}

fn keygen(store: &mut Store, runner: &mut Runner, info: KeyInfo, terms: Terms) -> Result<KeyInfo> {
    let key = match store {
        Store::Throwaway(keys) => {
            if keys.len() == MOST_THROWAWAYS {
                keys.clear();
            }
            keys.entry(info.name.clone()).insert_entry(generate(runner, info, terms)?).get().clone()
        }
        Store::Folder(folder) => {
            let pending = folder.claim(&info.name)?;
            let key = generate(runner, info, terms)?;
            folder.save(pending, &key, || runner.agree(format!("stored {:?}", key.info).as_bytes()))?;
            key
        }
    };
    Ok(key.info)
}

/// Fills in the public key and the check value, and makes the shares.
fn generate(runner: &mut Runner, mut info: KeyInfo, terms: Terms) -> Result<Key> {
    let terms = Terms { key: &format!("{info:?}"), ..terms };
    let mut run = |routine, terms, requests: &[Request]| runner.run(routine, terms, requests).map(split);
    match info.key_type {
        KeyType::Eddsa(key_type) => {
            let (public, shares) =
                run(Routine::Keygen { key_type, imported: !terms.secrets.is_empty() }, terms, &[Vec::new()])?;
            [info.public_key, info.check_value] =
                public.try_into().expect("the program has two public outputs");
            Ok(Key { info, shares })
        }
        KeyType::Lakey(instance) => {
            let mut shares = Vec::new();
            if let [entries, _] = instance.secrets()[..] {
                shares.push(Share::concat(
                    &run(Routine::MasterEntry(instance), terms, &vec![Vec::new(); entries.count()])?.1,
                ));
            }
            shares.extend(run(Routine::MasterWords(instance), terms, &[Vec::new()])?.1);
            let terms = Terms { secrets: &shares, ..terms };
            let reserved = Routine::PublicKey { instance, curve: lakey::CHECK_CURVE, with_secret: false };
            info.check_value = run(reserved, terms, &[vec![Vec::new()]])?.0.concat();
            if info.key_type.check_storable().is_ok() {
                info.check_value
                    .extend(run(Routine::MasterDigest(instance), terms, &[Vec::new()])?.0.concat());
            }
            Ok(Key { info, shares })
        }
    }
}

/// The public outputs of a batch, and the secret ones.
pub(super) fn split(outputs: Vec<Vec<Output>>) -> (Vec<Vec<u8>>, Vec<Share>) {
    let (mut public, mut shares) = (Vec::new(), Vec::new());
    for output in outputs.into_iter().flatten() {
        match output {
            Output::Public(bytes) => public.push(bytes),
            Output::Secret(share) => shares.push(share),
        }
    }
    (public, shares)
}

/// The program and the fields that `operation` comes to on one item, if the key allows it.
fn request(
    key: &KeyInfo,
    throwaway: bool,
    operation: &Operation,
    item: Vec<u8>,
) -> Result<(Routine, Request)> {
    let master = |curve: Curve, identity: &[u8]| -> Result<Instance> {
        lakey::check_identity(identity).map_err(Error::input)?;
        match key.key_type {
            KeyType::Lakey(instance) if instance.derives(curve) => Ok(instance),
            _ => Err(Error::input(format!(
                "the key {} is of type {}, and derives no {curve:?} key",
                key.name, key.key_type
            ))),
        }
    };
    let mismatch = |scheme: Scheme| Error::input(format!("the key {} does not sign with {scheme}", key.name));
    Ok(match operation.clone() {
        // The public key in the challenge is our own copy, never the client's.
        Operation::Eddsa { scheme, context, identity: None }
            if key.key_type == KeyType::Eddsa(scheme.key_type()) =>
        {
            (Routine::Sign(scheme.shape(&context, &item)?), vec![key.public_key.clone(), context, item])
        }
        Operation::Eddsa { scheme, context, identity: Some(identity) }
            if scheme.key_type() == eddsa::KeyType::Ed25519 =>
        {
            (
                Routine::SignDerived(master(Curve::Ed25519, &identity)?, scheme.shape(&context, &item)?),
                vec![identity, context, item],
            )
        }
        Operation::Eddsa { scheme, .. } => return Err(mismatch(scheme)),
        Operation::Ecdsa { curve: curve @ (Curve::Secp256k1 | Curve::P256), identity }
            if item.len() <= ecdsa::MAX_MESSAGE =>
        {
            (Routine::SignEcdsa(master(curve, &identity)?, curve), vec![identity, item])
        }
        Operation::Ecdsa { .. } => {
            return Err(Error::input("ECDSA signs up to 64 MiB, on secp256k1 or p256"));
        }
        Operation::PublicKey(curve) => {
            (Routine::PublicKey { instance: master(curve, &item)?, curve, with_secret: false }, vec![item])
        }
        Operation::Export(curve) if key.exportable => {
            (Routine::PublicKey { instance: master(curve, &item)?, curve, with_secret: true }, vec![item])
        }
        Operation::Derive if throwaway => (Routine::Derive(master(Curve::Secp256k1, &item)?), vec![item]),
        Operation::Export(_) | Operation::Derive => {
            return Err(Error::new(
                Fault::Unavailable,
                format!("the key {} was not made with --exportable", key.name),
            ));
        }
    })
}

/// Runs requests of one shape as one batch, and gives the outputs in the order of the requests.
fn in_batches(
    runner: &mut Runner,
    requests: Vec<(Routine, Request)>,
    terms: Terms,
) -> Result<Vec<Vec<Output>>> {
    let mut outputs = vec![Vec::new(); requests.len()];
    let mut batches: Vec<(Routine, Vec<usize>, Vec<Request>)> = Vec::new();
    for (place, (routine, request)) in requests.into_iter().enumerate() {
        match batches.iter_mut().find(|batch| batch.0 == routine) {
            Some(batch) => {
                batch.1.push(place);
                batch.2.push(request);
            }
            None => batches.push((routine, vec![place], vec![request])),
        }
    }

    let (mut done, total) = (0.0, outputs.len() as f64);
    for (routine, places, requests) in batches {
        let share = requests.len() as f64 / total;
        let progress = &|fraction: f64| (terms.progress)(done + fraction * share);
        let results = runner.run(routine, Terms { progress, ..terms }, &requests)?;
        places.into_iter().zip(results).for_each(|(place, result)| outputs[place] = result);
        done += share;
    }
    Ok(outputs)
}
