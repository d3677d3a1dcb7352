//! Asks a committee for keys and signatures. It takes a public result only if every party gives the same.

mod connection;
mod parties;
mod renewal;
mod repair;
mod throwaway;

use std::path::PathBuf;
use std::time::Duration;

use quorate_algebra::{Access, Curve, Field, Point, with_curve};
use quorate_dsl::graph::Kind;
use quorate_engine::{Options, Output, Share};
use quorate_net::Network;
use quorate_programs::ecdsa;
use quorate_programs::eddsa::{self, Scheme};
use zeroize::Zeroizing;

use self::parties::Parties;
pub use self::repair::Repaired;
use crate::wire::{Answer, Operation, Task};
use crate::{Committee, Error, Fault, KeyInfo, KeyName, KeyType, Measure, Purpose, Result};

type Secret = Zeroizing<Vec<u8>>;

/// How a client runs its parties.
pub struct Settings {
    /// The `quorate` binary, to start parties that are not being served.
    pub program: Option<PathBuf>,
    /// How long a party may be silent.
    pub timeout: Duration,
    /// The engine's options.
    pub options: Options,
    /// The network that the parties emulate.
    pub network: Network,
    /// Hears of the fraction of the current task that is done.
    pub progress: Box<dyn Fn(f64) + Send>,
}

impl Settings {
    fn program(&self) -> Result<&std::path::Path> {
        self.program.as_deref().ok_or_else(|| {
            Error::new(Fault::Unavailable, "no party is being served")
                .advise("start each with `quorate serve`")
        })
    }
}

/// The key that signs: a stored one, or the one that a master key derives for an identity.
#[derive(Clone, Copy)]
pub struct Signer<'a> {
    /// The stored key.
    pub key: &'a KeyName,
    /// The identity.
    pub identity: Option<&'a [u8]>,
}

/// The client of a committee's parties.
pub struct Client {
    parties: Parties,
    /// Throwaway parties have none.
    committee: Option<Committee>,
    access: Access,
    settings: Settings,
    served: bool,
    /// Whether its keys live in the parties' memory, for a measurement.
    throwaway: bool,
    /// Who answered last, and what became of the others.
    present: Vec<usize>,
    absences: Vec<Error>,
    /// The parties on pipes that are connected to one another.
    session: Option<Vec<usize>>,
    measures: Vec<Measure>,
}

impl Client {
    /// Calls the parties of `committee`. If it is on this machine and none is being served, it starts them.
    ///
    /// It waits for any command on the same folder that is in the way of `purpose`, and keeps those out until it is
    /// dropped. Served parties order their requests themselves, so a client that only uses them holds nobody up.
    pub fn open(mut committee: Committee, purpose: Purpose, settings: Settings) -> Result<Self> {
        let mut served = committee.is_served();
        if !served || purpose != Purpose::Use {
            committee = committee.lock(purpose.into())?;
            served = committee.is_served();
        }
        let access = committee.access().clone();
        let parties = if served {
            Parties::call(&committee, settings.timeout)?
        } else {
            let folder = |party| Some(committee.party_folder(party));
            Parties::start(settings.program()?, &access, folder, purpose, settings.timeout)?
        };
        Ok(Self {
            committee: Some(committee),
            served,
            throwaway: false,
            ..Self::new(parties, access, settings)?
        })
    }

    /// Starts parties that have no folders, and whose keys end with them.
    pub fn throwaway(access: &Access, settings: Settings) -> Result<Self> {
        Self::new(
            Parties::start(settings.program()?, access, |_| None, Purpose::Use, settings.timeout)?,
            access.clone(),
            settings,
        )
    }

    /// Throwaway keys on the hosts of `committee`, or on this machine if it is not being served.
    pub fn throwaway_among(committee: Committee, settings: Settings) -> Result<Self> {
        if !committee.is_served() {
            return Self::throwaway(committee.access(), settings);
        }
        Ok(Self { throwaway: true, ..Self::open(committee, Purpose::Use, settings)? })
    }

    fn new(parties: Parties, access: Access, settings: Settings) -> Result<Self> {
        settings.options.check(&access)?;
        let (present, absences, measures) = Default::default();
        Ok(Self {
            parties,
            committee: None,
            access,
            settings,
            served: false,
            throwaway: true,
            present,
            absences,
            session: None,
            measures,
        })
    }

    /// The access structure.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Whether it has called its parties. One that has started them keeps every change to the committee waiting.
    pub fn is_served(&self) -> bool {
        self.served
    }

    /// What became of each party that did not answer last time.
    pub fn absences(&self) -> &[Error] {
        &self.absences
    }

    /// Whether the parties are on hosts of their own, whose clocks may differ.
    pub fn spans_hosts(&self) -> bool {
        self.committee.as_ref().is_some_and(|committee| !committee.roster.addresses.is_empty())
    }

    /// Makes a key jointly, or splits the `seed` of an EdDSA key.
    pub fn keygen(
        &mut self,
        name: &KeyName,
        key_type: KeyType,
        seed: Option<&[u8]>,
        exportable: bool,
    ) -> Result<KeyInfo> {
        let shares = match (key_type, seed) {
            (KeyType::Eddsa(_), _) if exportable => {
                return Err(Error::input("only a lakey master key can be --exportable"));
            }
            (KeyType::Eddsa(eddsa), Some(seed)) => {
                Share::deal(&self.access, eddsa.curve(), Kind::Bits(8 * eddsa.seed_len()), seed)?
            }
            (KeyType::Lakey(_), Some(_)) => {
                return Err(Error::input("a lakey master key cannot be imported"));
            }
            (_, None) => Vec::new(),
        };
        let answers = self.run(|party| Task::Keygen {
            name: name.clone(),
            key_type,
            seed: shares.get(party).cloned(),
            exportable,
        })?;
        unanimous(answers.into_iter().flat_map(|answer| answer.keys).map(|key| key.info))?
    }

    /// EdDSA signatures of `messages`, each as [`Scheme::read_message`] gives it.
    pub fn sign_eddsa(
        &mut self,
        signer: Signer,
        scheme: Scheme,
        context: &[u8],
        messages: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let operation =
            Operation::Eddsa { scheme, context: context.into(), identity: signer.identity.map(Vec::from) };
        self.public_results(signer.key, &operation, messages)
    }

    /// ECDSA signatures of `messages`, with the key that `master` derives for `identity`.
    pub fn sign_ecdsa(
        &mut self,
        master: &KeyName,
        identity: &[u8],
        curve: Curve,
        messages: &[Vec<u8>],
    ) -> Result<Vec<ecdsa::Signature>> {
        let signatures =
            self.public_results(master, &Operation::Ecdsa { curve, identity: identity.into() }, messages)?;
        signatures.iter().map(|bytes| ecdsa::Signature::from_bytes(bytes).ok_or_else(disagreement)).collect()
    }

    /// The encoded public keys that `master` derives for `identities`.
    pub fn public_keys(
        &mut self,
        master: &KeyName,
        curve: Curve,
        identities: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        self.public_results(master, &Operation::PublicKey(curve), identities)
    }

    /// The secret that an exportable `master` derives for `identity`: an Ed25519 seed, or a little-endian
    /// scalar. It is put together here, from copies that agree, and must match the joint public key.
    pub fn export(&mut self, master: &KeyName, identity: &[u8], curve: Curve) -> Result<Secret> {
        let answers = self.apply(master, &Operation::Export(curve), &[identity.into()])?;
        let kind = if curve == Curve::Ed25519 { Kind::Bits(256) } else { Kind::Scalars(1) };
        let secret = self.secret(&answers, [0, 1], curve, kind)?;
        let public_key = match curve {
            Curve::Ed25519 => eddsa::public_key_of_seed(curve, &secret),
            _ => with_curve!(curve, P => P::generator_times(Field::reduce(&secret)).encode()),
        };
        unanimous([public(&answers, [0, 0])?, public_key])?;
        Ok(secret)
    }

    /// Changes how the coming tasks are run.
    pub fn configure(&mut self, options: Options, network: Network) {
        (self.settings.options, self.settings.network) = (options, network);
    }

    /// What the last task cost each party.
    pub fn measures(&self) -> &[Measure] {
        &self.measures
    }

    fn public_results(
        &mut self,
        key: &KeyName,
        operation: &Operation,
        items: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let answers = self.apply(key, operation, items)?;
        (0..items.len()).map(|item| public(&answers, [item, 0])).collect()
    }

    fn apply(&mut self, key: &KeyName, operation: &Operation, items: &[Vec<u8>]) -> Result<Vec<Answer>> {
        self.run(|_| Task::Use { key: key.clone(), operation: operation.clone(), items: items.into() })
    }

    fn secret(&self, answers: &[Answer], place: [usize; 2], curve: Curve, kind: Kind) -> Result<Secret> {
        let shares = outputs(answers, place)
            .map(|output| if let Some(Output::Secret(share)) = output { Some(share) } else { None });
        let shares: Vec<&Share> = shares.collect::<Option<_>>().ok_or_else(disagreement)?;
        Ok(Share::combine(&self.access, curve, kind, &shares)?)
    }
}

/// Each party's version of one output of one item.
fn outputs(answers: &[Answer], [item, output]: [usize; 2]) -> impl Iterator<Item = Option<&Output>> {
    answers.iter().map(move |answer| answer.outputs.get(item)?.get(output))
}

fn public(answers: &[Answer], place: [usize; 2]) -> Result<Vec<u8>> {
    let copies = outputs(answers, place)
        .map(|output| if let Some(Output::Public(bytes)) = output { Some(bytes) } else { None });
    unanimous(copies)?.cloned().ok_or_else(disagreement)
}

fn unanimous<T: PartialEq>(copies: impl IntoIterator<Item = T>) -> Result<T> {
    let mut copies = copies.into_iter();
    copies.next().filter(|first| copies.all(|copy| copy == *first)).ok_or_else(disagreement)
}

fn disagreement() -> Error {
    Error::new(Fault::Check, "a check failed: the parties gave different answers")
}
