//! Requests to an `hd` key. The parties derive each account jointly, and the session keeps it. An account then signs as a stored
//! key does, for itself or for any key that public steps lead to.

use std::collections::HashMap;
use std::iter::zip;
use std::sync::Arc;

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_dsl::{Named, digest};
use quorate_engine::Share;
use quorate_programs::eddsa;
use quorate_programs::hd::{Account, Extended, Path, Shape};
use quorate_runtime::{Context, Outputs, Runner};

use super::uses::on_key;
use crate::operations::{Call, Leaf, Wanted};
use crate::programs::KeyProgram;
use crate::{KeyInfo, KeyType, Result};

/// The accounts of one batch.
struct Wallet<'a> {
    seed: &'a KeyInfo,
    curve: Curve,
    accounts: HashMap<Account, Arc<Outputs>>,
}

/// The outputs for `leaves` on one curve, from the `secrets` of a `seed` of so many `bytes`.
pub(super) fn run(
    runner: &mut Runner,
    seed: &KeyInfo,
    bytes: usize,
    secrets: &[Share],
    leaves: Vec<Leaf>,
    context: Context,
) -> Result<Vec<Outputs>> {
    let curve = leaves[0].curve;
    let mut wallet = Wallet {
        seed,
        curve,
        accounts: HashMap::new(),
    };
    let shaped = Leaf::accounts(&leaves)
        .into_iter()
        .map(|account| (Shape::new(curve, bytes, &account), account));
    wallet.derive(
        runner,
        shaped.collect(),
        Context {
            secrets,
            recurs: false,
            ..context
        },
    )?;

    let mut outputs = Vec::from_iter(leaves.iter().map(|leaf| wallet.describe(leaf)));
    let mut signing = Vec::<(Account, Vec<usize>, Vec<Call>)>::new();
    let mut groups = HashMap::new();
    for (place, leaf) in leaves.into_iter().enumerate() {
        let account = leaf.account();
        let Wanted::Signature((program, mut fields)) = leaf.wanted else {
            continue;
        };
        let node = wallet.node(&leaf.path, &account);
        fields
            .0
            .extend([("public key", node.public_key), ("tweak", node.tweak)]);
        let group = *groups.entry(account.clone()).or_insert_with(|| {
            signing.push((account, Vec::new(), Vec::new()));
            signing.len() - 1
        });
        signing[group].1.push(place);
        signing[group].2.push((program, fields));
    }
    // Each job agrees on its own requests. No nonce's point is opened before all of them are fixed.
    if signing.len() > 1 {
        let calls = signing.iter().flat_map(|(_, _, calls)| calls);
        runner.agree(
            "signatures",
            &calls
                .map(|(program, fields)| (program, &fields.0))
                .collect_vec(),
        )?;
    }
    // Preprocessing is stocked for a few keys only.
    let context = Context {
        recurs: context.recurs && signing.len() == 1,
        ..context
    };
    for (account, places, calls) in signing {
        let (key, secrets) = wallet.key(&account);
        for (place, signature) in zip(places, on_key(runner, &key, secrets, calls, context)?) {
            outputs[place] = signature;
        }
    }
    Ok(outputs)
}

impl Wallet<'_> {
    /// Derives those of the `pending` accounts that the session does not have, from the secrets of `context`. They are in order of
    /// depth, and those of one depth and shape are one batch.
    fn derive(
        &mut self,
        runner: &mut Runner,
        mut pending: Vec<(Shape, Account)>,
        context: Context,
    ) -> Result<()> {
        let (seed, curve) = (self.seed, self.curve);
        let name =
            |account: &Account| digest("account", &(seed, context.options.sec, curve, account));
        pending.retain(|(_, account)| {
            let kept = runner.derived(&name(account));
            kept.map(|kept| self.accounts.insert(account.clone(), kept))
                .is_none()
        });
        while let Some((shape, depth)) = pending
            .first()
            .map(|(shape, account)| (*shape, account.path.depth()))
        {
            let is_alike = |(other, account): &mut (Shape, Account)| {
                *other == shape && account.path.depth() == depth
            };
            let batch = pending
                .extract_if(.., is_alike)
                .map(|(_, account)| account)
                .collect_vec();
            let call = |account: &Account| {
                (
                    KeyProgram::Account(shape),
                    account.fields(|path| self.node(path, &path.account(true))),
                )
            };
            let calls = batch.iter().map(call).collect();
            for (account, outputs) in zip(
                batch,
                on_key(runner, seed, context.secrets, calls, context)?,
            ) {
                if let Some(again) = shape.retry(&public(&outputs, "invalid")) {
                    pending.insert(0, (again, account));
                    continue;
                }
                let outputs = Arc::new(outputs);
                runner.keep_derived(name(&account), outputs.clone());
                self.accounts.insert(account, outputs);
            }
        }
        Ok(())
    }

    /// The node at `path`, which public steps lead to from `account`.
    fn node(&self, path: &Path, account: &Account) -> Extended {
        let outputs = &self.accounts[account];
        let node = Extended {
            public_key: public(outputs, "public key"),
            chain_code: public(outputs, "chain code"),
            tweak: vec![0],
        };
        node.descend(self.curve, path)
            .expect("the parties have computed the account's point")
    }

    /// The result for `leaf`, unless that is a signature.
    fn describe(&self, leaf: &Leaf) -> Outputs {
        let account = leaf.account();
        let node = || self.node(&leaf.path, &account);
        let (result, secret) = match leaf.wanted {
            Wanted::Signature(_) => return Outputs::default(),
            Wanted::PublicKey => (node().public_key, None),
            Wanted::Secret => (
                node().public_key,
                self.accounts[&account].shares.last().cloned(),
            ),
            Wanted::Xpub => {
                let parent = leaf
                    .parent()
                    .map(|parent| self.node(&parent, &parent.account(false)).public_key);
                (node().xpub(&leaf.path, parent.as_deref()).into(), None)
            }
        };
        Outputs {
            public: Named::from([("result", result)]),
            shares: Vec::from_iter(secret),
        }
    }

    /// `account` as a key of its own, and its secrets. A bare quorum enters and confirms those as it does any key's.
    fn key(&self, account: &Account) -> (KeyInfo, &[Share]) {
        let outputs = &self.accounts[account];
        let key_type = match self.curve {
            Curve::Ed25519 => KeyType::Eddsa(eddsa::KeyType::Ed25519),
            curve => KeyType::Scalar(curve),
        };
        let info = KeyInfo {
            key_type,
            public_key: public(outputs, "public key"),
            check_value: public(outputs, "check value"),
            ..self.seed.clone()
        };
        (info, &outputs.shares[..key_type.secrets().len()])
    }
}

/// The output of this `name`, or nothing if there is none.
fn public(outputs: &Outputs, name: &str) -> Vec<u8> {
    outputs.public.all(name).pop().cloned().unwrap_or_default()
}
