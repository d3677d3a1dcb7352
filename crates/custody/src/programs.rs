//! The programs that may run on a stored key. A client names an operation, and never a graph.

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_dsl::{BlockCount, Graph, Named, digest};
use quorate_engine::Output;
use quorate_programs::eddsa::{self, Shape};
use quorate_programs::lakey::{self, Instance};
use quorate_programs::{hd, wallet};
use quorate_runtime::{Context, Outputs, Recipe, Runner};
use serde::Serialize;

use crate::{KeyType, Result};

/// A program, by all that its graph depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum KeyProgram {
    Keygen {
        key_type: KeyType,
        imported: bool,
    },
    /// It shows whether shares are still of the same key, and is most of the work of making one, too.
    Confirm(KeyType),
    Sign(Shape),
    SignWallet(Curve, wallet::Scheme),
    MasterDigest(Instance),
    PublicKey {
        instance: Instance,
        curve: Curve,
        with_secret: bool,
    },
    SignDerived(Instance, Shape),
    SignDerivedWallet(Instance, Curve, wallet::Scheme),
    Account(hd::Shape),
}

impl KeyProgram {
    pub fn graph(self) -> Graph {
        match self {
            Self::Keygen { key_type, imported } => match key_type {
                KeyType::Eddsa(key_type) => eddsa::keygen(key_type, imported),
                KeyType::Lakey(instance) => lakey::random_words(instance),
                KeyType::Scalar(curve) => wallet::keygen(curve, imported),
                KeyType::Hd(bytes) => hd::keygen(bytes, imported),
            },
            Self::Confirm(key_type) => match key_type {
                KeyType::Eddsa(key_type) => eddsa::confirm(key_type),
                KeyType::Lakey(instance) => lakey::confirm(instance),
                KeyType::Scalar(curve) => wallet::confirm(curve),
                KeyType::Hd(bytes) => hd::confirm(bytes),
            },
            Self::Sign(shape) => eddsa::sign(shape),
            Self::SignWallet(curve, scheme) => wallet::sign(curve, scheme),
            Self::MasterDigest(instance) => lakey::digest(instance),
            Self::PublicKey {
                instance,
                curve,
                with_secret,
            } => lakey::public_key(instance, curve, with_secret),
            Self::SignDerivedWallet(instance, curve, scheme) => {
                lakey::sign_wallet(instance, curve, scheme)
            }
            Self::Account(shape) => hd::derive(shape),
            Self::SignDerived(instance, shape) => lakey::sign_eddsa(instance, shape),
        }
    }

    pub fn recipe(self) -> Recipe<'static> {
        Recipe {
            id: digest("key program", &self),
            graph: Box::new(move || Ok(self.graph())),
        }
    }

    /// The blocks that it hashes for a nonce, if their number depends on the message.
    pub fn blocks(self) -> usize {
        match self {
            Self::Sign(shape) | Self::SignDerived(_, shape) => shape.blocks.most,
            _ => 0,
        }
    }

    fn with_blocks(mut self, blocks: BlockCount) -> Self {
        if let Self::Sign(shape) | Self::SignDerived(_, shape) = &mut self {
            shape.blocks = blocks;
        }
        self
    }

    /// What the programs of requests that can be one batch have in common: all but the length of the message.
    pub fn family(self) -> Self {
        self.with_blocks(BlockCount::exactly(0))
    }

    /// The one program for a batch of requests with these `programs`, if there are any and they are of one family.
    pub fn for_batch(programs: &[Self]) -> Option<Self> {
        let mut families = programs.iter().map(|program| program.family());
        let counts = programs
            .iter()
            .map(|program| program.blocks())
            .collect_vec();
        Some(
            families
                .all_equal_value()
                .ok()?
                .with_blocks(BlockCount::of(&counts)),
        )
    }

    /// Runs one batch. The parties agree on the program, and so on the scheme and curve, as well as on the key.
    pub fn run(
        self,
        runner: &mut Runner,
        context: Context,
        requests: Vec<Named>,
    ) -> Result<Vec<Outputs>> {
        let planned = runner.plan(&self.recipe(), context, requests.len())?;
        let arrange = |fields: Named| {
            fields
                .arrange(&planned.fields)
                .expect("a request has its program's fields")
        };
        let sort = |all: Vec<Output>| {
            let mut outputs = Outputs::default();
            for (&name, output) in planned.outputs.iter().zip(all) {
                match output {
                    Output::Public(bytes) => outputs.public.0.push((name, bytes)),
                    Output::Secret(share) => outputs.shares.push(share),
                    Output::Private(_) => {
                        unreachable!("no program on stored keys has one party's output")
                    }
                }
            }
            outputs
        };
        let requests = Vec::from_iter(requests.into_iter().map(arrange));
        Ok(runner
            .run(&planned, context, &requests)?
            .into_iter()
            .map(sort)
            .collect())
    }

    pub fn run_once(
        self,
        runner: &mut Runner,
        context: Context,
        fields: impl Into<Named>,
    ) -> Result<Outputs> {
        Ok(self.run(runner, context, vec![fields.into()])?.remove(0))
    }
}
