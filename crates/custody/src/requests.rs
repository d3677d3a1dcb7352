//! What a client asks of a party that keeps keys, and the reply to each request. A caller first gives its [`VERSION`]
//! and the name of its release. Any other version is refused, in bytes that every release reads.

use std::collections::BTreeMap;
use std::io::{self, Read};

use derive_more::From;
use quorate_algebra::Curve;
use quorate_engine::{Options, Share};
use quorate_net::Network;
use quorate_runtime::wire;
use quorate_runtime::{Connect, Listen, Measurement, replies};
use serde::{Deserialize, Serialize};

use crate::committee::Roster;
use crate::store::Place;
use crate::succession::Succession;
use crate::{KeyInfo, KeyName, KeyState, KeyType, Scheme};

const VERSION: u32 = 8;
/// Callers of earlier versions give no name.
const FIRST_NAMED: u32 = 8;

/// Random bytes that name a group of connections or a request.
pub(crate) type Ticket = [u8; 16];

/// What a caller wants of a served party.
#[derive(Serialize, Deserialize)]
pub(crate) enum Greeting {
    /// To give it commands, and first to learn of the refreshes since this `generation`.
    Client { generation: u64 },
    /// To see that it is up.
    Probe,
    /// To compute with it: in a session of these `members` on that `worker`, or with no members in a resharing.
    Link {
        ticket: Ticket,
        worker: usize,
        members: Vec<usize>,
    },
}

#[derive(Serialize, Deserialize, From)]
pub(crate) enum Command {
    /// This and the next are for a party on pipes. One that has a folder checks the members against it.
    #[from]
    Listen(Listen),
    #[from]
    Connect(Connect),
    #[from]
    Describe(Describe),
    /// Admit a task, and keep it.
    #[from(Submission)]
    Submit(Box<Submission>),
    /// Run it, now that every party has it. The reply is that of the task.
    Start,
    #[from]
    Examine(Examine),
}

/// Tell what keeps this served party from working with all the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct Examine;

/// Tell how one key stands, or all.
#[derive(Serialize, Deserialize)]
pub(crate) struct Describe(pub Option<KeyName>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PartyStatus {
    /// The committee, and the one that a refresh has prepared.
    pub roster: Roster,
    pub next: Option<Roster>,
    pub keys: Vec<KeyState>,
    /// The number of keys that the policy hides from this client.
    pub hidden: usize,
    pub sealed: bool,
    /// Whether it works in any qualified set.
    pub bare_quorum: bool,
    /// The parties that it has called in vain.
    pub unreached: Vec<usize>,
    /// Only a repair is told these.
    pub digests: Vec<ShareDigest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub ticket: Ticket,
    /// The parties that are to run the task. The client chooses them, so that no party chooses for the rest.
    pub members: Vec<usize>,
    pub task: Task,
    pub options: Options,
    pub network: Network,
}

/// What the parties do together.
#[derive(Clone, Serialize, Deserialize, From)]
pub(crate) enum Task {
    Keygen(Keygen),
    Use(Use),
    Export(Export),
    Delete(Delete),
    Refresh(Refresh),
    Repair(Repair),
    Commit(Commit),
    Give(Give),
    Receive(Receive),
    Measure(Measurement),
    Replace(Replace),
}

replies! {
    Greeting => Vec<Succession>,
    Describe => PartyStatus,
    Examine => Vec<String>,
    Submission => (),
    Keygen => KeyInfo,
    Use => Vec<Vec<u8>>,
    Export => (Vec<u8>, Share),
    Delete => (),
    Refresh => [Roster; 2],
    Repair => Roster,
    Commit => (),
    Give => (),
    Receive => (),
    Replace => (),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Keygen {
    pub name: KeyName,
    pub key_type: KeyType,
    pub seed: Option<Share>,
    /// What the seed must give, where a party that alone holds a component of it could shift it.
    pub public_value: Option<Vec<u8>>,
    pub exportable: bool,
}

/// One operation with a key, on each of the `items`. Its reply has a public result for each. A wallet's identities are its paths.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Use {
    pub key: KeyName,
    pub operation: Operation,
    #[serde(with = "serde_with::As::<Vec<serde_with::Bytes>>")]
    pub items: Vec<Vec<u8>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// Sign each message: with the key itself, with the key of one identity, or each with that of its own.
    Sign {
        scheme: Scheme,
        context: Vec<u8>,
        #[serde(with = "serde_with::As::<Vec<serde_with::Bytes>>")]
        identities: Vec<Vec<u8>>,
    },
    /// Give the public key of each identity.
    PublicKey(Curve),
    /// Give the extended public key at each path.
    Xpub,
}

/// Give the public key of an identity, and a share of its secret.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Export {
    pub key: KeyName,
    pub identity: Vec<u8>,
    pub curve: Curve,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Delete(pub KeyName);

/// Prepare the next generation, with new shares of these keys. Its reply is the current committee and the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refresh(pub Vec<KeyName>);

/// Move on to the next generation, if it has this fingerprint.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Commit(pub [u8; 32]);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Give(pub Box<Transfer>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receive(pub Box<Transfer>);

/// Go on as this committee, which has a new host in the place of one party.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Replace(pub Box<Roster>);

/// Prepare the next generation from the shares that still match.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Repair {
    /// It is later than any that a party has.
    pub generation: u64,
    pub sources: Vec<Source>,
    /// Whether any party keeps its shares sealed.
    pub sealed: bool,
}

/// The parties whose shares of a key match, in order, and where each has its share.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    pub key: KeyInfo,
    pub givers: Vec<(usize, Place)>,
}

/// What a party tells a repair about one of its shares.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShareDigest {
    pub key: KeyInfo,
    pub place: Place,
    /// The number and a hash of each component that it holds.
    pub components: BTreeMap<usize, [u8; 32]>,
}

/// The move of one key from one committee to another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub ticket: Ticket,
    pub old: Roster,
    /// The old parties that take part.
    pub givers: Vec<usize>,
    pub new: Roster,
    /// Where each giver listens, and then each new party.
    pub addresses: Vec<String>,
    pub key: KeyInfo,
    /// Whether any giver keeps the key sealed.
    pub sealed: bool,
    /// The new shares, once this party has been handed them.
    #[serde(skip)]
    pub shares: Vec<Share>,
}

impl Submission {
    /// The same without this party's own shares, as every party should have it.
    pub fn public(&self) -> Self {
        let mut submission = self.clone();
        let shares = match &mut submission.task {
            Task::Keygen(keygen) => keygen.seed.as_mut_slice(),
            Task::Measure(measurement) => &mut measurement.secrets,
            _ => &mut [],
        };
        for share in shares {
            share.components.clear();
        }
        submission
    }

    /// Adds the `shares` that a transfer has brought.
    pub fn receive(&mut self, shares: Vec<Share>) {
        if let Task::Receive(Receive(transfer)) = &mut self.task {
            transfer.shares = shares;
        }
    }
}

impl Task {
    /// Whether it signs or derives public keys.
    pub fn is_use(&self) -> bool {
        matches!(self, Self::Use(_))
    }

    /// Whether it changes nothing that a party stores, so that it may run beside any other task, and be tried again.
    pub fn may_run_aside(&self) -> bool {
        matches!(self, Self::Use(_) | Self::Export(_) | Self::Measure(_))
    }

    /// The stored key that it only reads.
    pub fn key(&self) -> Option<&KeyName> {
        match self {
            Self::Use(Use { key, .. }) | Self::Export(Export { key, .. }) => Some(key),
            _ => None,
        }
    }

    pub fn items(&self) -> usize {
        if let Self::Use(task) = self {
            task.items.len()
        } else {
            1
        }
    }
}

/// The name of this release.
pub(crate) fn release() -> String {
    format!("Quorate {} (protocol {VERSION})", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn greeting(greeting: &Greeting) -> Vec<u8> {
    [
        &VERSION.to_le_bytes()[..],
        &wire::frame(&env!("CARGO_PKG_VERSION")),
        &wire::frame(greeting),
    ]
    .concat()
}

/// What a caller wants, or the name of its release if that is another.
pub(crate) fn read_greeting(pipe: &mut impl Read) -> io::Result<Result<Greeting, String>> {
    fn read<T: serde::de::DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
        let len = wire::read_len(pipe, 1 << 10)?;
        wire::read_body(pipe, len)
    }
    let mut version = [0; 4];
    pipe.read_exact(&mut version)?;
    Ok(match u32::from_le_bytes(version) {
        version @ ..FIRST_NAMED => Err(format!("an earlier Quorate (protocol {version})")),
        version => match read::<String>(pipe)? {
            _ if version == VERSION => Ok(read(pipe)?),
            name => Err(format!("Quorate {name} (protocol {version})")),
        },
    })
}

/// Says that a `caller` runs another release.
pub(crate) fn other_release(caller: &str, theirs: &str) -> String {
    format!(
        "{caller} runs {theirs}, but this party runs {}; give all the parties and clients the same release",
        release()
    )
}

/// The answer to a client of another release. Its first three bytes mean an error in every release, and protocol 1 reads the last two.
pub(crate) fn refusal_of(theirs: &str) -> Vec<u8> {
    wire::frame(&([1u8, 1, 0], other_release("the client", theirs), [0u8; 2])).to_vec()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use quorate_runtime::wire::{frame, read, read_body};

    use super::*;

    fn command() -> zeroize::Zeroizing<Vec<u8>> {
        let scheme = Scheme::Eddsa("ed448ph".parse().unwrap());
        let operation = Operation::Sign {
            scheme,
            context: b"context".into(),
            identities: Vec::new(),
        };
        let task = Use {
            key: "key".parse().unwrap(),
            operation,
            items: vec![vec![7; 64], Vec::new()],
        }
        .into();
        frame(&Command::from(Submission {
            ticket: [1; 16],
            members: vec![0, 2],
            task,
            options: Options::default(),
            network: Network::default(),
        }))
    }

    /// Parties hash a submission to agree on it, so these bytes may change only with [`VERSION`].
    #[test]
    fn the_encoding_of_a_submission_is_pinned() {
        assert_eq!(
            (
                VERSION,
                hex::encode(&command()[8..])
                    .replace(&"07".repeat(64), "..")
                    .as_str()
            ),
            (
                8,
                "030101010101010101010101010101010102000201036b65790000076564343438706807636f6e74657874000240..00400000000000000000000000"
            )
        );
    }

    #[test]
    fn a_long_message_arrives_whole_and_one_that_is_cut_or_too_long_is_refused() {
        let long = quorate_testkit::bytes("long", 5 << 20);
        assert_eq!(read::<Vec<u8>>(&mut &frame(&long)[..]).unwrap(), long);
        assert!((0..command().len()).all(|len| read::<Command>(&mut &command()[..len]).is_err()));
        assert!(wire::read_len(&mut &u64::MAX.to_le_bytes()[..], wire::MOST_BYTES).is_err());
    }

    #[test]
    fn a_caller_of_another_release_is_told_both_names() {
        let of = |version: u8| {
            read_greeting(&mut &[&[version], &greeting(&Greeting::Probe)[1..]].concat()[..])
                .unwrap()
                .err()
        };
        let later = format!("Quorate {} (protocol 99)", env!("CARGO_PKG_VERSION"));
        assert_eq!(
            [of(VERSION as u8), of(1), of(99)],
            [
                None,
                Some("an earlier Quorate (protocol 1)".into()),
                Some(later.clone())
            ]
        );
        let Ok(wire::Message::Done(Err(error))) = read(&mut &refusal_of(&later)[..]) else {
            panic!("the refusal is no error");
        };
        assert!(error.to_string().contains(&later) && error.to_string().contains(&release()));
    }

    #[test]
    fn a_caller_may_send_long_items_but_no_endless_list() {
        let arrives = |items| {
            let bytes = frame(&Use {
                key: "key".parse().unwrap(),
                operation: Operation::PublicKey(Curve::P256),
                items,
            });
            read_body::<Use>(&mut &bytes[8..], bytes.len() - 8).is_ok()
        };
        assert!(arrives(vec![vec![7; 2 << 20]]) && arrives(vec![vec![7; 64]; 100_000]));
        assert!(!arrives(vec![Vec::new(); 1 << 20]));
    }

    proptest! {
        #![proptest_config(quorate_testkit::seeded(2000))]

        #[test]
        fn a_changed_command_is_refused_or_read_as_one_that_is_written_again_alike(edits in prop::collection::vec(any::<(usize, u8)>(), 0..4)) {
            let mut bytes = command();
            let len = bytes.len();
            edits.into_iter().for_each(|(at, byte)| bytes[at % len] = byte);
            if let Ok(command) = read::<Command>(&mut &bytes[..]) {
                let again = frame(&command);
                prop_assert_eq!(&*frame(&read::<Command>(&mut &again[..]).unwrap()), &*again);
            }
        }
    }
}
