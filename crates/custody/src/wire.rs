//! What a client and a party say to each other, over pipes or TLS: a length, and then a message in postcard.
//! It is no stored format. A caller first gives its [`VERSION`], and only the same one is answered.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::time::Duration;

use postcard::de_flavors::{Flavor, Slice};
use quorate_algebra::{Access, Curve};
use quorate_engine::{Costs, Options, Output, Share, Summary};
use quorate_net::{Network, Peer};
use quorate_programs::eddsa::Scheme;
use quorate_programs::prf::Prf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::committee::Roster;
use crate::store::Place;
use crate::{KeyInfo, KeyName, KeyState, KeyType, Result};

const VERSION: u32 = 2;
pub(crate) const MOST_BYTES: usize = 1 << 30;
/// A message is read in pieces, so a length that is only claimed takes no memory.
const PIECE: usize = 1 << 20;

/// The most bytes of a caller's message that are not in a string or an item. Each can become an entry of a list,
/// which takes far more than a byte.
const MOST_STRUCTURE: usize = 1 << 20;

/// Random bytes that name a group of connections or a request.
pub(crate) type Ticket = [u8; 16];

/// What a caller wants of a served party.
#[derive(Serialize, Deserialize)]
pub(crate) enum Greeting {
    /// To give it commands.
    Client,
    /// To see that it is up.
    Probe,
    /// To compute with it: in a session of these `members`, or with none in a resharing.
    Link { ticket: Ticket, members: Vec<usize> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Command {
    /// Open a loopback port. This and the next are for a party on pipes.
    Listen,
    /// Connect to the other `members`. One that has a folder checks all this against it.
    Connect { me: usize, access: Access, members: Vec<usize>, peers: Vec<Peer>, timeout: Duration },
    /// Tell how one key stands, or all.
    Describe(Option<KeyName>),
    /// Admit a request, and keep it.
    Hold(Box<Order>),
    /// Run it, now that every party has it.
    Go,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub ticket: Ticket,
    pub task: Task,
    pub options: Options,
    pub network: Network,
    /// Whether the key is one that lives in memory, for a measurement.
    pub throwaway: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Task {
    Keygen {
        name: KeyName,
        key_type: KeyType,
        seed: Option<Share>,
        exportable: bool,
    },
    /// One operation with a key, on each of the `items`: messages, or identities.
    Use {
        key: KeyName,
        operation: Operation,
        #[serde(with = "serde_with::As::<Vec<serde_with::Bytes>>")]
        items: Vec<Vec<u8>>,
    },
    Circuit {
        text: String,
        inputs: Vec<Share>,
        batch: usize,
    },
    /// Make a throwaway key, evaluate on each request's input, and give up the shares of the values and the key.
    Prf {
        prf: Prf,
        inputs: Vec<Share>,
        batch: usize,
    },
    /// Give up the shares of a throwaway key.
    Disclose(KeyName),
    Delete(KeyName),
    /// Prepare the next generation, with new shares of these keys.
    Refresh(Vec<KeyName>),
    /// Prepare it from the shares that still match.
    Repair(Repair),
    /// Move on to it, if it has this fingerprint.
    Commit([u8; 32]),
    Give(Box<Transfer>),
    Receive(Box<Transfer>),
}

/// How a committee whose parties have drifted apart is put right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repair {
    /// It is later than any that a party has.
    pub generation: u64,
    pub sources: Vec<Source>,
}

/// The parties whose shares of a key match, in order, and where each has its share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub key: KeyInfo,
    pub givers: Vec<(usize, Place)>,
}

/// What a party tells a repair about one of its shares.
#[derive(Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// Sign each message, with the key itself or with the one that it derives for an identity.
    Eddsa {
        scheme: Scheme,
        context: Vec<u8>,
        identity: Option<Vec<u8>>,
    },
    Ecdsa {
        curve: Curve,
        identity: Vec<u8>,
    },
    /// Give the public key of each identity.
    PublicKey(Curve),
    /// Give that and the shares of its secret.
    Export(Curve),
    /// Give only the shares, of a throwaway key's PRF.
    Derive,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The party still works, and has done this fraction of the task.
    Alive(f64),
    Done(Box<Result<Answer>>),
}

/// A command fills the fields that concern it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub endpoint: Option<Peer>,
    /// The parties that will run a request.
    pub members: Vec<usize>,
    /// The committee, and the one that a refresh has prepared.
    pub roster: Option<Roster>,
    pub next: Option<Roster>,
    pub keys: Vec<KeyState>,
    /// The number of keys that the policy hides from this client.
    pub hidden: usize,
    pub sealed: bool,
    /// Only a repair is told these.
    pub digests: Vec<ShareDigest>,
    /// For each item, its outputs.
    pub outputs: Vec<Vec<Output>>,
    pub measure: Option<Measure>,
}

/// What the last task cost one party, and how its last program was run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measure {
    /// Time, rounds and bytes.
    pub costs: Costs,
    /// How it was run.
    pub summary: Summary,
    /// The most memory that the process has had resident, where the system tells.
    pub peak_rss_bytes: Option<u64>,
}

impl Order {
    /// The order without this party's own shares, as every party should have it.
    pub fn public(&self) -> Self {
        let mut order = self.clone();
        match &mut order.task {
            Task::Keygen { seed, .. } => seed.iter_mut().for_each(|share| share.components.clear()),
            Task::Circuit { inputs, .. } | Task::Prf { inputs, .. } => {
                inputs.iter_mut().for_each(|share| share.components.clear())
            }
            _ => {}
        }
        order
    }

    /// Only signing and deriving public keys go on while a party is away.
    pub fn needs_everyone(&self) -> bool {
        self.throwaway
            || !matches!(
                self.task,
                Task::Use {
                    operation: Operation::Eddsa { .. } | Operation::Ecdsa { .. } | Operation::PublicKey(_),
                    ..
                }
            )
    }

    /// Adds the `shares` that a transfer has brought.
    pub fn receive(&mut self, shares: Vec<Share>) {
        if let Task::Receive(transfer) = &mut self.task {
            transfer.shares = shares;
        }
    }

    pub fn batches_with(&self, other: &Self) -> bool {
        let same_key = matches!((&self.task, &other.task), (Task::Use { key: a, .. }, Task::Use { key: b, .. }) if a == b);
        same_key && self.options == other.options && !self.throwaway && !other.throwaway
    }
}

impl Task {
    pub fn items(&self) -> usize {
        if let Self::Use { items, .. } = self { items.len() } else { 1 }
    }
}

impl Answer {
    pub fn rosters(self) -> Option<(Roster, Roster)> {
        self.roster.zip(self.next)
    }
}

/// A message, after its length.
pub fn frame(message: &impl Serialize) -> Zeroizing<Vec<u8>> {
    let len = postcard::experimental::serialized_size(message).expect("a message is plain data");
    let mut bytes = Zeroizing::new(vec![0; 8 + len]);
    bytes[..8].copy_from_slice(&(len as u64).to_le_bytes());
    postcard::to_slice(message, &mut bytes[8..]).expect("the size is known");
    bytes
}

pub(crate) fn greeting(greeting: &Greeting) -> Vec<u8> {
    [&VERSION.to_le_bytes()[..], &frame(greeting)].concat()
}

pub(crate) fn read_greeting(pipe: &mut impl Read) -> io::Result<Greeting> {
    let mut version = [0; 4];
    pipe.read_exact(&mut version)?;
    if version != VERSION.to_le_bytes() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    read_len(pipe, 1 << 10).and_then(|len| read_body(pipe, len))
}

/// The next message from a process that is trusted with our memory.
pub fn read<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
    let bytes = read_len(pipe, MOST_BYTES).and_then(|len| read_bytes(pipe, len))?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

pub(crate) fn read_len(pipe: &mut impl Read, most: usize) -> io::Result<usize> {
    let mut len = [0; 8];
    pipe.read_exact(&mut len)?;
    Ok(usize::try_from(u64::from_le_bytes(len))
        .ok()
        .filter(|&len| len <= most)
        .ok_or(io::ErrorKind::InvalidData)?)
}

/// A message of `len` bytes from a caller, who is not trusted with our memory.
pub(crate) fn read_body<T: DeserializeOwned>(pipe: &mut impl Read, len: usize) -> io::Result<T> {
    let bytes = read_bytes(pipe, len)?;
    let rationed = Rationed { bytes: Slice::new(&bytes), left: MOST_STRUCTURE };
    T::deserialize(&mut postcard::Deserializer::from_flavor(rationed)).map_err(io::Error::other)
}

fn read_bytes(pipe: &mut impl Read, len: usize) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::new());
    while bytes.len() < len {
        // A vector that grew by itself would leave its old contents unwiped.
        let (start, mut longer) = (bytes.len(), Zeroizing::new(vec![0; len.min(PIECE.max(4 * bytes.len()))]));
        longer[..start].copy_from_slice(&bytes);
        pipe.read_exact(&mut longer[start..])?;
        bytes = longer;
    }
    Ok(bytes)
}

/// Bytes of which only so many can be taken singly.
struct Rationed<'a> {
    bytes: Slice<'a>,
    left: usize,
}

impl<'a> Flavor<'a> for Rationed<'a> {
    type Remainder = &'a [u8];
    type Source = &'a [u8];

    fn pop(&mut self) -> postcard::Result<u8> {
        self.left = self.left.checked_sub(1).ok_or(postcard::Error::DeserializeUnexpectedEnd)?;
        self.bytes.pop()
    }

    fn try_take_n(&mut self, len: usize) -> postcard::Result<&'a [u8]> {
        self.bytes.try_take_n(len)
    }

    fn finalize(self) -> postcard::Result<&'a [u8]> {
        self.bytes.finalize()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn command() -> Zeroizing<Vec<u8>> {
        let operation = Operation::Eddsa {
            scheme: "ed448ph".parse().unwrap(),
            context: b"context".into(),
            identity: None,
        };
        let task = Task::Use { key: "key".parse().unwrap(), operation, items: vec![vec![7; 64], Vec::new()] };
        frame(&Command::Hold(
            Order {
                ticket: [1; 16],
                task,
                options: Options::default(),
                network: Network::default(),
                throwaway: false,
            }
            .into(),
        ))
    }

    #[test]
    fn a_long_message_arrives_whole_and_one_that_is_cut_or_too_long_is_refused() {
        let long = quorate_testkit::bytes("long", 5 * PIECE);
        assert_eq!(read::<Vec<u8>>(&mut &frame(&long)[..]).unwrap(), long);
        assert!((0..command().len()).all(|len| read::<Command>(&mut &command()[..len]).is_err()));
        assert!(read_len(&mut &u64::MAX.to_le_bytes()[..], MOST_BYTES).is_err());
        assert!(read_greeting(&mut &greeting(&Greeting::Probe)[..]).is_ok());
        assert!(read_greeting(&mut &[&[1], &greeting(&Greeting::Probe)[1..]].concat()[..]).is_err());
    }

    #[test]
    fn a_caller_may_send_long_items_but_no_endless_list() {
        let arrives = |items| {
            let bytes =
                frame(&Task::Use { key: "key".parse().unwrap(), operation: Operation::Derive, items });
            read_body::<Task>(&mut &bytes[8..], bytes.len() - 8).is_ok()
        };
        assert!(arrives(vec![vec![7; 2 * MOST_STRUCTURE]]) && arrives(vec![vec![7; 64]; 100_000]));
        assert!(!arrives(vec![Vec::new(); MOST_STRUCTURE]));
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
