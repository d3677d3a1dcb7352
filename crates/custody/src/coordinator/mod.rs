//! Drives a committee's parties, one task at a time. It takes a public result only if every party that has run the task gives the same.

mod attempts;
mod choice;
mod connection;
mod dial;
mod memory;
mod renewal;
mod repair;

use std::time::Instant;

use quorate_algebra::{Curve, Replicated};
use quorate_dsl::graph::Kind;
use quorate_engine::{Options, Share};
use quorate_net::{Cancel, Network};
use quorate_programs::eddsa;
use quorate_runtime::{
    Measured, Measurement, Measurer, Parties, Settings, quorum, refuse, unanimous,
};
use zeroize::Zeroizing;

pub use self::connection::Status;
use self::memory::Memory;
pub use self::repair::Repaired;
use crate::requests::{Command, Export, Keygen, Operation, PartyStatus, Use};
use crate::{Committee, Error, Format, KeyInfo, KeyName, KeyType, Purpose, Result, Scheme};

/// A client's hold on a committee's parties.
pub struct Coordinator {
    parties: Parties<Command>,
    shown: dial::Shown,
    committee: Committee,
    settings: Settings,
    purpose: Purpose,
    served: bool,
    /// Who answered last, and what became of the others.
    present: Vec<usize>,
    absences: Vec<Error>,
    /// What each said then, when that was, and whether a party was not waited for.
    statuses: Vec<Option<PartyStatus>>,
    looked: Instant,
    was_hasty: bool,
    memory: Memory,
    /// The parties on pipes that are connected to one another.
    session: Option<Vec<usize>>,
}

impl Coordinator {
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
        settings.options.check(committee.access())?;
        let shown = dial::Shown::default();
        Ok(Self {
            parties: connection::open(&committee, served, purpose, &settings, &shown)?,
            shown,
            statuses: vec![None; committee.access().parties()],
            looked: Instant::now(),
            was_hasty: false,
            memory: Memory::new(&committee.folder),
            purpose,
            committee,
            settings,
            served,
            present: Vec::new(),
            absences: Vec::new(),
            session: None,
        })
    }

    /// The access structure.
    pub fn access(&self) -> &Replicated {
        self.committee.access()
    }

    /// Whether it has called its parties. One that has started them keeps every change to the committee waiting.
    pub fn is_served(&self) -> bool {
        self.served
    }

    /// Stops waiting for any request once `cancel` is set. Dropping the coordinator then stops the parties' work.
    pub fn watch(&mut self, cancel: Cancel) {
        self.parties.cancel = cancel;
    }

    /// What became of each party that did not answer last time.
    pub fn absences(&self) -> &[Error] {
        &self.absences
    }

    /// Makes a key jointly, or splits a `seed` that [`KeyType::import`] has given.
    pub fn keygen(
        &mut self,
        name: &KeyName,
        key_type: KeyType,
        seed: Option<&[u8]>,
        exportable: bool,
    ) -> Result<KeyInfo> {
        if exportable && !key_type.is_master() {
            refuse!("only a lakey master key or an hd key can be --exportable");
        }
        let shares = match seed {
            Some(seed) => Share::deal(self.access(), key_type.curve(), key_type.imported()?, seed)?,
            None => Vec::new(),
        };
        let public_value = seed
            .filter(|_| !self.access().is_q2())
            .and_then(|seed| key_type.public_value(seed));
        unanimous(self.run(|party| Keygen {
            name: name.clone(),
            key_type,
            seed: shares.get(party).cloned(),
            public_value: public_value.clone(),
            exportable,
        })?)
    }

    /// Signatures of `messages`, each as [`Scheme::read_message`] gives it. Without `identities` they are by `key`. Otherwise there
    /// is one identity for all the messages, or one for each. Those of an `hd` key are paths in their canonical spelling.
    pub fn sign(
        &mut self,
        key: &KeyName,
        identities: &[Vec<u8>],
        format: &Format,
        messages: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let operation = Operation::Sign {
            scheme: format.scheme,
            context: format.context.clone(),
            identities: identities.into(),
        };
        let encode = |output| {
            format
                .encode(output)
                .ok_or_else(|| Error::failed_check("the parties gave no signature"))
        };
        self.use_key(key, operation, messages)?
            .into_iter()
            .map(encode)
            .collect()
    }

    /// The encoded public keys that `master` derives for `identities`.
    pub fn public_keys(
        &mut self,
        master: &KeyName,
        curve: Curve,
        identities: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        self.use_key(master, Operation::PublicKey(curve), identities)
    }

    /// BIP-32's extended public key at `path` of the `hd` key `seed`.
    pub fn xpub(&mut self, seed: &KeyName, path: &[u8]) -> Result<String> {
        String::from_utf8(
            self.use_key(seed, Operation::Xpub, &[path.into()])?
                .concat(),
        )
        .map_err(Error::input)
    }

    fn use_key(
        &mut self,
        key: &KeyName,
        operation: Operation,
        items: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let task = |_| Use {
            key: key.clone(),
            operation: operation.clone(),
            items: items.into(),
        };
        self.run_until(task, |_, replies| {
            let results = unanimous(replies)?;
            unanimous([results.len(), items.len()]).map(|_| results)
        })
    }

    /// The secret that an exportable `master` derives for `identity`: an Ed25519 seed, or a little-endian
    /// scalar. It is put together here, from copies that agree, and must match the joint public key.
    pub fn export(
        &mut self,
        master: &KeyName,
        identity: &[u8],
        curve: Curve,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let task = |_| Export {
            key: master.clone(),
            identity: identity.into(),
            curve,
        };
        let access = self.access().clone();
        self.run_until(task, |members, replies| {
            exported(&quorum::of(&access, members)?.access, curve, replies)
        })
    }
}

/// The secret in the `replies` of parties that have computed on this `layout`.
fn exported(
    layout: &Replicated,
    curve: Curve,
    replies: Vec<(Vec<u8>, Share)>,
) -> Result<Zeroizing<Vec<u8>>> {
    let shares = replies.iter().map(|(_, share)| share).enumerate();
    let combine = |kind| Share::combine(layout, curve, kind, shares);
    let (secret, public_key) = match Scheme::on(curve)? {
        Scheme::Eddsa(scheme) => {
            let seed = combine(Kind::Bits(8 * scheme.key_type().seed_len()))?;
            let public_key = eddsa::public_key_of_seed(scheme.key_type(), &seed);
            (seed, Some(public_key))
        }
        _ => {
            let scalar = combine(Kind::Scalars(1))?;
            let public_key = curve.generator_times(&scalar);
            (scalar, public_key)
        }
    };
    let joint = replies.into_iter().map(|(joint, _)| Some(joint));
    unanimous(joint.chain([public_key]))?;
    Ok(secret)
}

impl Measurer for Coordinator {
    fn measure(
        &mut self,
        options: Options,
        network: &Network,
        measurement: &dyn Fn(usize) -> Measurement,
    ) -> Result<Vec<Measured>> {
        self.settings.options = options;
        self.settings.network = network.clone();
        // A measurement knows the parties by their places among those that take part.
        let members = match self.settings.with[..] {
            [] => self.parties.all(),
            _ => quorum::among(self.access(), &self.settings.with)?.members,
        };
        self.run(|party| measurement(members.partition_point(|&member| member < party)))
    }

    fn spans_hosts(&self) -> bool {
        !self.committee.roster.addresses.is_empty()
    }
}
