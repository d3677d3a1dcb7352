//! What each item of a client's operation comes to, if the key allows it.

use itertools::Either::{Left, Right};
use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_dsl::Named;
use quorate_programs::hd::{Account, Path};
use quorate_programs::lakey::{self, Instance};
use quorate_runtime::refuse;

use crate::programs::KeyProgram;
use crate::requests::{Export, Operation, Use};
use crate::{Error, Format, KeyInfo, KeyType, Result, Scheme};

/// A program, and the fields of one request to it.
pub(crate) type Call = (KeyProgram, Named);

/// The items of a request. All those to one key are of one form.
pub(crate) enum Item {
    /// It runs on the stored key.
    Stored(Call),
    /// It is about one key of a wallet.
    Derived(Leaf),
}

pub(crate) struct Leaf {
    pub curve: Curve,
    pub path: Path,
    pub wanted: Wanted,
}

pub(crate) enum Wanted {
    PublicKey,
    Xpub,
    Secret,
    /// The call lacks the "public key" and the "tweak".
    Signature(Call),
}

impl Item {
    /// The program that gives its result. A public step of a path needs none.
    pub fn program(&self) -> Option<KeyProgram> {
        match self {
            Self::Stored((program, _))
            | Self::Derived(Leaf {
                wanted: Wanted::Signature((program, _)),
                ..
            }) => Some(*program),
            Self::Derived(_) => None,
        }
    }

    pub fn leaf(&self) -> Option<&Leaf> {
        match self {
            Self::Stored(_) => None,
            Self::Derived(leaf) => Some(leaf),
        }
    }
}

impl Leaf {
    /// The account that its key comes from.
    pub fn account(&self) -> Account {
        self.path.account(matches!(self.wanted, Wanted::Xpub))
    }

    /// The parent, if the result needs its public key.
    pub fn parent(&self) -> Option<Path> {
        self.path
            .parent()
            .filter(|_| matches!(self.wanted, Wanted::Xpub))
    }

    /// Every account that `leaves` need, each once, and after those that it needs itself.
    pub fn accounts<'a>(leaves: impl IntoIterator<Item = &'a Self>) -> Vec<Account> {
        let own = |leaf: &Self| {
            itertools::chain(
                [leaf.account()],
                leaf.parent().map(|parent| parent.account(false)),
            )
        };
        let all = leaves
            .into_iter()
            .flat_map(own)
            .unique()
            .flat_map(Account::with_earlier);
        all.unique()
            .sorted_by_key(|account| account.path.depth())
            .collect()
    }
}

impl KeyInfo {
    /// The items of `request`.
    pub(crate) fn items(
        &self,
        Use {
            operation, items, ..
        }: Use,
    ) -> Result<Vec<Item>> {
        let count = items.len();
        let items = items.into_iter();
        match operation {
            Operation::PublicKey(curve) => items
                .map(|item| self.derivation(curve, item, Wanted::PublicKey))
                .collect(),
            Operation::Xpub => items
                .map(|item| self.derivation(Curve::Secp256k1, item, Wanted::Xpub))
                .collect(),
            Operation::Sign {
                scheme,
                context,
                identities,
            } => {
                if identities.len() > 1 && identities.len() != count {
                    refuse!("a request has one identity for all its messages, or one for each");
                }
                self.check_scheme(!identities.is_empty(), scheme)?;
                let format = Format {
                    context,
                    ..Format::new(scheme)
                };
                format.check()?;
                let mut identities = identities.iter().cycle();
                items
                    .map(|message| self.signature(&format, identities.next(), message))
                    .collect()
            }
        }
    }

    /// The item of an export.
    pub(crate) fn export(&self, export: &Export) -> Result<Item> {
        if !self.exportable {
            refuse!(Refused: "the key {} was not made with --exportable", self.name);
        }
        self.derivation(export.curve, export.identity.clone(), Wanted::Secret)
    }

    fn signature(
        &self,
        Format {
            scheme, context, ..
        }: &Format,
        identity: Option<&Vec<u8>>,
        message: Vec<u8>,
    ) -> Result<Item> {
        let curve = scheme.curve();
        let program = self.signing(*scheme, context, &message)?;
        let mut fields = Named::from([("context", context.clone()), ("message", message)]);
        match (self.key_type, identity) {
            (KeyType::Hd(_), Some(path)) => {
                return leaf(curve, path, Wanted::Signature((program, fields)));
            }
            (_, Some(identity)) => {
                lakey::check_identity(identity).map_err(Error::input)?;
                fields.0.push(("identity", identity.clone()));
            }
            // The public key in the challenge is our own copy, never the client's.
            (_, None) => fields
                .0
                .extend([("public key", self.public_key.clone()), ("tweak", vec![0])]),
        }
        Ok(Item::Stored((program, fields)))
    }

    fn signing(&self, scheme: Scheme, context: &[u8], message: &[u8]) -> Result<KeyProgram> {
        let curve = scheme.curve();
        let program = match scheme.program() {
            Left(scheme) => Left(scheme.shape(context, message).map_err(Error::input)?),
            Right(program) => scheme
                .check_length(message.len())
                .map(|()| Right(program))?,
        };
        Ok(match (self.key_type, program) {
            (KeyType::Lakey(instance), Left(shape)) => KeyProgram::SignDerived(instance, shape),
            (KeyType::Lakey(instance), Right(scheme)) => {
                KeyProgram::SignDerivedWallet(instance, curve, scheme)
            }
            (_, Left(shape)) => KeyProgram::Sign(shape),
            (_, Right(scheme)) => KeyProgram::SignWallet(curve, scheme),
        })
    }

    fn derivation(&self, curve: Curve, identity: Vec<u8>, wanted: Wanted) -> Result<Item> {
        self.scheme(Some(curve))?;
        match (self.key_type, wanted) {
            (KeyType::Lakey(_), Wanted::Xpub) => refuse!("only an hd key has an xpub"),
            (KeyType::Lakey(instance), wanted) => {
                derived(instance, curve, identity, matches!(wanted, Wanted::Secret))
            }
            (_, wanted) => leaf(curve, &identity, wanted),
        }
    }
}

fn derived(instance: Instance, curve: Curve, identity: Vec<u8>, with_secret: bool) -> Result<Item> {
    lakey::check_identity(&identity).map_err(Error::input)?;
    let program = KeyProgram::PublicKey {
        instance,
        curve,
        with_secret,
    };
    Ok(Item::Stored((program, [("identity", identity)].into())))
}

/// The policy has seen only the `spelling` of the path, so no other than the canonical one is taken.
fn leaf(curve: Curve, spelling: &[u8], wanted: Wanted) -> Result<Item> {
    let path: Path = String::from_utf8_lossy(spelling)
        .parse()
        .map_err(Error::input)?;
    path.check(curve).map_err(Error::input)?;
    if path.to_string().as_bytes() != spelling {
        refuse!("a party takes a path only in its canonical spelling, {path}");
    } else if matches!(wanted, Wanted::Secret) && !path.is_hardened() {
        refuse!(
            "a key below a step that is not hardened is never exported, since with the xpub it gives its parent"
        );
    }
    Ok(Item::Derived(Leaf {
        curve,
        path,
        wanted,
    }))
}
