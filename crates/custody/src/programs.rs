//! The programs that may run on a stored key. A client names an operation, and never a graph.

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_dsl::{BlockCount, Graph, Named, digest};
use quorate_engine::{Output, Share};
use quorate_programs::ecdsa;
use quorate_programs::eddsa::{self, Shape};
use quorate_programs::lakey::{self, Instance};
use quorate_runtime::{Context, Recipe, Runner, refuse};
use serde::Serialize;

use crate::requests::{Export, Operation};
use crate::{Error, KeyInfo, KeyType, Result, Scheme};

/// A program, by all that its graph depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum KeyProgram {
    Keygen {
        key_type: eddsa::KeyType,
        imported: bool,
    },
    Confirm(eddsa::KeyType),
    Sign(Shape),
    MasterKeygen(Instance),
    MasterDigest(Instance),
    ConfirmMaster(Instance),
    PublicKey {
        instance: Instance,
        curve: Curve,
        with_secret: bool,
    },
    SignEcdsa(Instance, Curve),
    SignDerived(Instance, Shape),
}

/// The outputs of one request.
#[derive(Default)]
pub(crate) struct Outputs {
    pub public: Named,
    pub shares: Vec<Share>,
}

impl Outputs {
    /// The only public one.
    pub fn only(self) -> Vec<u8> {
        self.public
            .0
            .into_iter()
            .flat_map(|(_, bytes)| bytes)
            .collect()
    }
}

impl KeyProgram {
    pub fn graph(self) -> Graph {
        match self {
            Self::Keygen { key_type, imported } => eddsa::keygen(key_type, imported),
            Self::Confirm(key_type) => eddsa::confirm(key_type),
            Self::Sign(shape) => eddsa::sign(shape),
            Self::MasterKeygen(instance) => lakey::random_words(instance),
            Self::MasterDigest(instance) => lakey::digest(instance),
            Self::ConfirmMaster(instance) => lakey::confirm(instance),
            Self::PublicKey {
                instance,
                curve,
                with_secret,
            } => lakey::public_key(instance, curve, with_secret),
            Self::SignEcdsa(instance, curve) => lakey::sign_ecdsa(instance, curve),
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

    /// The program that shows whether new shares are of the same key. It is most of the work of making one, too.
    pub fn confirming(key_type: KeyType) -> Self {
        match key_type {
            KeyType::Eddsa(key_type) => Self::Confirm(key_type),
            KeyType::Lakey(instance) => Self::ConfirmMaster(instance),
        }
    }
}

impl KeyInfo {
    /// The program and the fields that `operation` comes to on one item, if the key allows it.
    pub(crate) fn request(
        &self,
        operation: &Operation,
        item: Vec<u8>,
    ) -> Result<(KeyProgram, Named)> {
        let (scheme, context, identity) = match operation.clone() {
            Operation::PublicKey(curve) => return self.derivation(curve, item, false),
            Operation::Sign {
                scheme,
                context,
                identity,
            } => (scheme, context, identity),
        };
        self.check_scheme(identity.is_some(), scheme)?;
        let master = match &identity {
            Some(identity) => Some(self.master(scheme.curve(), identity)?),
            None => None,
        };
        let program = match (scheme, master) {
            (Scheme::Eddsa(scheme), _) => {
                let shape = scheme.shape(&context, &item).map_err(Error::input)?;
                master.map_or(KeyProgram::Sign(shape), |instance| {
                    KeyProgram::SignDerived(instance, shape)
                })
            }
            (Scheme::Ecdsa(curve), Some(instance))
                if item.len() <= ecdsa::MAX_MESSAGE && context.is_empty() =>
            {
                KeyProgram::SignEcdsa(instance, curve)
            }
            (Scheme::Ecdsa(_), _) => refuse!("ECDSA signs up to 64 MiB, with no context"),
        };
        // The public key in the challenge is our own copy, never the client's.
        let fields = [
            ("public key", self.public_key.clone()),
            ("identity", identity.unwrap_or_default()),
            ("context", context),
            ("message", item),
        ];
        Ok((program, fields.into()))
    }

    /// The same for an export.
    pub(crate) fn export(&self, export: &Export) -> Result<(KeyProgram, Named)> {
        if !self.exportable {
            refuse!(Refused: "the key {} was not made with --exportable", self.name);
        }
        self.derivation(export.curve, export.identity.clone(), true)
    }

    fn derivation(
        &self,
        curve: Curve,
        identity: Vec<u8>,
        with_secret: bool,
    ) -> Result<(KeyProgram, Named)> {
        let instance = self.master(curve, &identity)?;
        Ok((
            KeyProgram::PublicKey {
                instance,
                curve,
                with_secret,
            },
            [("identity", identity)].into(),
        ))
    }

    /// This key's instance, if it derives a key for `identity` on `curve`.
    fn master(&self, curve: Curve, identity: &[u8]) -> Result<Instance> {
        lakey::check_identity(identity).map_err(Error::input)?;
        self.scheme(Some(curve))?;
        let KeyType::Lakey(instance) = self.key_type else {
            unreachable!("only a master key derives")
        };
        Ok(instance)
    }
}
