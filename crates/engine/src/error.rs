//! Why a party stops.

use quorate_algebra::{MAX_COMPONENTS, ReplicationError};
use quorate_dsl::graph::HostFailed;
use quorate_net::Notice;

use crate::choices::SEC;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a party stopped. Any error of a running request ends its session.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One of this party's checks failed.
    #[error("a check failed: {0}")]
    Check(#[from] Check),
    /// A peer was given another request. No secret was used.
    #[error("party {} was given another request", .0 + 1)]
    Disagreement(usize),
    /// A peer is lost, or has stopped.
    #[error(transparent)]
    Network(#[from] quorate_net::Error),
    /// The options, the program or the inputs cannot be run. Nothing was sent.
    #[error(transparent)]
    Unusable(#[from] Unusable),
}

/// Why something cannot be run. Sizes are in MiB.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Unusable {
    #[error(transparent)]
    Structure(#[from] ReplicationError),
    #[error("Shamir sharing needs a threshold structure; use replicated sharing")]
    NoThreshold,
    #[error("the statistical security is {} to {} bits, not {}", SEC.start(), SEC.end(), .0)]
    Sec(u32),
    #[error("in this field, daBits have at most --sec {0}; use edaBits")]
    DaBits(usize),
    #[error("there is no such engine")]
    NoSuchEngine,
    #[error("one request needs about {need} MiB a party on this structure; the limit is {limit}")]
    Memory { need: usize, limit: usize },
    #[error("garbling one request needs about {need} MiB a party, and the limit is {limit}")]
    GarblingMemory { need: usize, limit: usize },
    #[error(
        "three-party garbling needs three parties of which at most one can be corrupt, as in --access 3,1"
    )]
    NoThreeParties,
    #[error("{0}; without an honest majority, use --engine {1} or leave the flag out")]
    NeedsMajority(ReplicationError, &'static str),
    #[error("{0}; leave --engine out, or use --engine {1} --route ot")]
    NeedsFewerComponents(ReplicationError, &'static str),
    #[error(
        "Shamir sharing needs an honest majority and at most {MAX_COMPONENTS} components; leave --sharing out"
    )]
    NoShamir,
    #[error(
        "without an honest majority, the inner products of words must stay below the order, and these reach {0} bits"
    )]
    WideWords(usize),
    #[error("{0}; use --engine {1}")]
    OnThisEngine(Box<Self>, &'static str),
    #[error("an emulated network has a round trip of at most 10s, and at least 10kbit")]
    Network,
    #[error(transparent)]
    Link(#[from] quorate_net::NoSuchParty),
    #[error(transparent)]
    Party(#[from] quorate_dsl::graph::NoSuchParty),
    #[error("the plan is for another access structure")]
    OtherStructure,
    #[error("the shares do not fit the program's secret inputs")]
    Shares,
    #[error("a request does not fit the program's fields")]
    Fields,
    #[error("resharing needs the shares of a qualified set")]
    Unqualified,
    #[error("the program's field has no points")]
    NoPoints,
    #[error("the session has ended")]
    Ended,
}

impl Error {
    /// Whether a check failed, here or at a peer, so that the keys in use must be locked.
    pub fn is_failed_check(&self) -> bool {
        self.notice() == Notice::CheckFailed
    }

    /// What the peers are told.
    pub(crate) fn notice(&self) -> Notice {
        match self {
            Self::Check(_) => Notice::CheckFailed,
            Self::Disagreement(_) | Self::Unusable(_) => Notice::Refused,
            Self::Network(quorate_net::Error::Stopped { notice, .. }) => *notice,
            Self::Network(quorate_net::Error::Cancelled) => Notice::Cancelled,
            Self::Network(_) => Notice::Disconnected,
        }
    }
}

/// The checks, each by what its failure shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Check {
    /// The holders of a pseudorandom-sharing key compare it.
    #[error("the parties have different pseudorandom-sharing keys")]
    Keys,
    /// The holders of a component of an input compare it.
    #[error("the parties' copies of a share differ")]
    Copies,
    /// The holders of a component of a product compare it, and everyone echoes what was announced.
    #[error("a party sent different shares, inputs or commitments to different parties")]
    Consistency,
    /// Each opened component is compared with the other holders' hashes.
    #[error("an opened share is not the one that its other holders have")]
    Opening,
    /// Opened Shamir shares lie on one polynomial.
    #[error("opened shares do not lie on one polynomial")]
    Polynomial,
    /// Scalars and points are canonical, and points are in the prime-order group.
    #[error("a party sent a scalar or a point that is not valid")]
    Encoding,
    /// Some triples are opened.
    #[error("an opened triple is wrong")]
    OpenedTriples,
    /// The triples in each bucket are checked against one another.
    #[error("the triples in a bucket disagree")]
    Buckets,
    /// Each AND is checked against a triple.
    #[error("a product of bits is wrong")]
    BitProducts,
    /// All the ANDs are checked by a zero-knowledge proof.
    #[error("the proof of the products of bits is wrong")]
    Proof,
    /// A random combination of the products of scalars is checked.
    #[error("a product of scalars is wrong")]
    ScalarProducts,
    /// Random sums of daBits are compared in both domains.
    #[error("a daBit has two values")]
    DaBits,
    /// The seeds of OT extension are compared with their tags.
    #[error("a party's seeds for oblivious transfer do not come from one tree")]
    Trees,
    /// Extended OTs are folded by a random hash and compared.
    #[error("a party's oblivious transfers are inconsistent")]
    Extension,
    /// An opening is compared with the commitment to it.
    #[error("a party opened another value than it committed to")]
    Commitment,
    /// Each opened piece of a bit, a scalar or a point comes with its MAC.
    #[error("a MAC is wrong")]
    Mac,
    /// A random combination of a party's new scalars is opened with its MAC.
    #[error("a party's MACs are not those of one list of scalars")]
    Authentication,
    /// Each triple of scalars is checked against another.
    #[error("a triple of scalars is wrong")]
    Sacrifice,
    /// A random combination of a party's integers is compared as bits and as a scalar.
    #[error("a party entered one mask as bits and another as a scalar")]
    Conversion,
    /// The ANDs of that combination are checked by a zero-knowledge proof.
    #[error("the proof of a sum of masks is wrong")]
    Carries,
    /// Each authenticated triple is multiplied by the MAC keys and compared.
    #[error("an authenticated triple is wrong")]
    LeakyTriples,
    /// Random sums of bits are compared in the program's sharing and under a garbling's offsets.
    #[error("a party gave a garbling other masks than it holds")]
    Bridge,
    /// A garbler meets only its own labels.
    #[error("a garbled row or an input label is wrong")]
    Label,
    /// Between two parties, the masked result of every AND is checked against the authenticated masks.
    #[error("the result of a garbled AND is wrong")]
    MaskedValues,
    /// All the garblers report the same result.
    #[error("the evaluators of a garbled circuit disagree")]
    Evaluators,
    /// In three-party garbling, all that both garblers must send alike is compared.
    #[error("the two garblers sent different tables, labels or results")]
    Garblers,
    /// The evaluator compares an input's label with the hash that its own copy of the bit selects.
    #[error("a garbler's label is not that of the bit that the evaluator holds too")]
    InputLabel,
    /// The garblers compare the hash of the outputs' labels.
    #[error("the evaluator does not have the labels of the result that it claims")]
    OutputLabels,
    /// The copies of each piece of a resharing are compared.
    #[error("the old parties' copies of a share differ")]
    Pieces,
    /// A public step of the program, such as the verification of a signature.
    #[error(transparent)]
    Host(HostFailed),
}

impl Check {
    /// Fails as this check unless `holds`.
    pub(crate) fn require(self, holds: bool) -> Result<()> {
        #[cfg(test)]
        let holds = holds || crate::channel::probe::Probe::installed().overlooks();
        if holds { Ok(()) } else { Err(self.into()) }
    }
}
