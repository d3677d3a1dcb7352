//! The sharing for a dishonest majority. All parties but one may be corrupt.
//!
//! A secret is the sum of one *piece* from each party. For each peer, the holder of a piece has a MAC, which is that
//! peer's key for the piece plus the piece times that peer's *MAC key* (Bendlin, Damgård, Orlandi and Zakarias,
//! *Semi-Homomorphic Encryption and Multiparty Computation*). So each opening is checked in its own round. Every product
//! spends a triple that has been checked, and nothing is left to verify later.
//!
//! The two MAC keys, one for bits and one for scalars, last for the session. They never garble, and enter no check whose
//! failure could show them. A cheater can guess at some of their bits, but a wrong guess ends the session.
//!
//! | module | its job |
//! |---|---|
//! | `macs`, `points` | constants and openings, of bits, of scalars and in the exponent |
//! | `bits`, `scalars` | giving pieces their MACs, from oblivious transfer |
//! | `triples` | products of scalars |
//! | `integers`, `sums` | the check that a party has entered the same integers as bits and as scalars |
//! | `cost`, `acts`, `cheats` | what all these send, where a party can deviate, and a deviation for each of their checks |

#[cfg(any(test, feature = "cheat"))]
pub(crate) mod acts;
mod bits;
#[cfg(test)]
mod cheats;
mod cost;
mod integers;
mod macs;
mod points;
mod scalars;
mod sums;
mod triples;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use quorate_algebra::Field;
use quorate_dsl::graph::Span;
use quorate_net::Mesh;

pub(crate) use self::bits::AdditiveBits;
pub(crate) use self::cost::{bit_parts, scalar_parts};
pub(crate) use self::macs::Macs;
use self::scalars::Streams;
use super::ot::Extensions;
use super::{Part, Peers, Products, Shared, private};
use crate::choices::SEC;
use crate::error::Result;

/// All that a party keeps between jobs.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub(crate) struct AdditiveParty {
    #[deref]
    #[deref_mut]
    pub peers: Peers,
    /// What authenticates bits, under its offset as the MAC key; and what authenticates scalars.
    keys: OnceCell<(Extensions, Streams)>,
}

impl AdditiveParty {
    pub fn new(mesh: Mesh) -> Self {
        Self {
            peers: Peers::new(mesh),
            keys: OnceCell::new(),
        }
    }

    /// Draws both MAC keys, and runs the session's only base OTs.
    pub async fn exchange_keys(&self) -> Result<()> {
        self.introduce().await?;
        let extensions = Extensions::new(self).await?;
        let streams = Streams::new(self, &extensions, *SEC.end() as usize).await?;
        self.keys.get_or_init(|| (extensions, streams));
        Ok(())
    }

    /// This party and `peer` alone, under the same MAC keys. They have still to [introduce](Peers::introduce) themselves.
    pub fn with(&self, peer: usize) -> Self {
        let place = self.place_of(peer);
        let (extensions, streams) = self.keys.get().expect("a session starts with its keys");
        Self {
            peers: Peers::on(self.channel.with(peer)),
            keys: (extensions.with(place), streams.with(place)).into(),
        }
    }
}

/// What one chunk draws at random and multiplies. All of it is made at the start of preprocessing.
#[derive(Default)]
pub(crate) struct Supply {
    /// Packed random bits.
    pub bytes: usize,
    pub scalars: usize,
    /// By the bits in each piece, the number of random integers that are shared both as bits and as scalars.
    pub integers: BTreeMap<usize, usize>,
    pub triples: usize,
}

impl Supply {
    const BITS: &str = "authenticated bits";
    const SCALARS: &str = "authenticated scalars";
    const TRIPLES: &str = "triples";

    fn integers_span() -> Span {
        Span::from("mask check").converting()
    }

    /// With the bits of the integers, each of which takes whole bytes.
    fn all_bytes(&self) -> usize {
        let integers = self.integers.iter();
        self.bytes
            + integers
                .map(|(width, count)| count * width.div_ceil(8))
                .sum::<usize>()
    }
}

/// The same integers, as bits and as scalars.
type Integers<F> = (Shared<u8>, Shared<F>);

/// The sharing, for one chunk of requests.
pub(crate) struct Additive<'a, F: Field> {
    pub bits: AdditiveBits<'a>,
    pub macs: Macs<'a, F>,
    streams: &'a Streams,
    /// What is left of the [`Supply`].
    randoms: RefCell<Shared<F>>,
    integers: RefCell<BTreeMap<usize, Integers<F>>>,
    triples: RefCell<Vec<Products<F>>>,
}

impl<'a, F: Field> Additive<'a, F> {
    pub fn new(party: &'a AdditiveParty, sec: usize) -> Self {
        let (extensions, streams) = party.keys.get().expect("a session starts with its keys");
        let macs = Macs::new(party, Part::from(vec![streams.mac_key()]));
        Self {
            bits: AdditiveBits::new(party, extensions, sec),
            randoms: macs.constant(&[]).into(),
            macs,
            streams,
            integers: RefCell::default(),
            triples: RefCell::default(),
        }
    }

    pub fn make(&self, supply: &Supply) -> Result<()> {
        let channel = &self.macs.party.channel;
        if let bytes @ 1.. = supply.all_bytes() {
            channel.run(Supply::BITS, self.bits.draw(bytes))?;
        }
        if supply.scalars > 0 {
            let pieces = private(supply.scalars);
            let (randoms, _) = channel.run(Supply::SCALARS, self.authenticate(pieces))?;
            self.randoms.replace(randoms);
        }
        for (&width, &count) in &supply.integers {
            let mut bits = self.bits.random(count * width.div_ceil(8));
            bits.clear_spare_bits(width);
            let scalars = channel.run(Supply::integers_span(), self.as_scalars(&bits, width))?;
            self.integers.borrow_mut().insert(width, (bits, scalars));
        }
        if supply.triples > 0 {
            let triples = channel.run(Supply::TRIPLES, self.make_triples(supply.triples))?;
            self.triples.replace(triples);
        }
        Ok(())
    }

    /// The next `len` uniform scalars of the supply.
    pub fn random(&self, len: usize) -> Shared<F> {
        self.randoms.borrow_mut().take(len)
    }

    /// The next `count` integers of the supply whose pieces have `width` bits. As bits, the pieces are still to be added up.
    pub fn random_integers(&self, count: usize, width: usize) -> Integers<F> {
        let integers = &mut *self.integers.borrow_mut();
        let (bits, scalars) = integers
            .get_mut(&width)
            .expect("the plan counts every integer");
        (bits.take(count * width.div_ceil(8)), scalars.take(count))
    }

    /// `count` random bits, packed, and the same bits as scalars. Each is the XOR of one bit from each party, which takes
    /// a product for each party but the first.
    pub async fn dabits(&self, count: usize) -> Result<Integers<F>> {
        let (bits, scalars) = self.random_integers(count, 1);
        let mut sum = self.macs.piece_of(0, &scalars);
        for party in 1..self.macs.party.parties() {
            let bit = self.macs.piece_of(party, &scalars);
            let both = self.multiply(sum.clone(), bit.clone()).await?;
            sum = sum.plus(&bit).minus(&both).minus(&both);
        }
        let packed = Shared::from_bits(bits.parts.len(), 1, count, |part, _, at| {
            bits.parts[part][at] & 1
        });
        Ok((packed, sum))
    }
}
