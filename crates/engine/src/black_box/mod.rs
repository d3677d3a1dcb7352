//! The sharing for a dishonest majority, one operation at a time: what papers call an *arithmetic black box*. It serves a
//! protocol that is no graph, because a party computes on its own between the operations. Its scalars are secp256k1's.
//!
//! All the parties call the same operations in the same order. Each has passed its checks when it returns. Secrets are
//! vectors, and every operation works element by element.

mod gates;

use quorate_algebra::scalars::Secp256k1 as Scalar;
use quorate_dsl::Digest;
use quorate_net::{Mesh, Notice};
use quorate_simd::Prg;

pub use self::gates::{Gates, Wires};
use crate::error::Result;
use crate::meter::{Cost, Phase};
use crate::sharing::additive::{Additive, AdditiveParty, Supply};
use crate::sharing::{Exponent, Part, Shared, Shares, Verified, private, sample};

/// One party's end of the box.
pub struct BlackBox {
    party: AdditiveParty,
    sec: usize,
    threads: usize,
}

/// Secret scalars, each the sum of a piece from every party.
#[derive(Clone)]
pub struct Scalars(Shared<Scalar>);

/// Secret bits, packed.
pub struct Bits(Shared<u8>);

impl BlackBox {
    /// With `sec` bits of statistical security, and so many `threads`. It has still to [start](Self::start).
    pub fn new(mesh: Mesh, sec: usize, threads: usize) -> Self {
        let mut party = AdditiveParty::new(mesh);
        party.workers.resize(threads);
        party.channel.meter().switch(Some(Phase::Offline));
        Self {
            party,
            sec,
            threads,
        }
    }

    /// Draws fresh MAC keys, if every party has come with the same `statement`.
    pub fn start(&self, statement: Digest) -> Result<()> {
        self.agree(statement)?;
        self.run(self.party.exchange_keys())
    }

    /// This party's number, from 0.
    pub fn me(&self) -> usize {
        self.party.me
    }

    /// A box for this party and `peer` alone, in which the lower is party 0. It takes secrets from this one, so each party is
    /// bound to the same inputs with all its peers.
    pub fn with(
        &self,
        peer: usize,
        scalars: &Scalars,
        bits: &Bits,
    ) -> Result<(Self, Scalars, Bits)> {
        let mut party = self.party.with(peer);
        party.workers.resize(self.threads);
        let pair = Self { party, ..*self };
        pair.run(pair.party.introduce())?;
        let Additive {
            macs, bits: binary, ..
        } = self.additive();
        Ok((
            pair,
            Scalars(macs.with(peer, &scalars.0)),
            Bits(binary.macs.with(peer, &bits.0)),
        ))
    }

    /// The secrets of which we have these `pieces`, and a coin that was tossed once they were fixed.
    pub fn enter(&self, pieces: &[Scalar]) -> Result<(Scalars, Prg)> {
        let (scalars, coin) = self.run(self.additive().authenticate(pieces.to_vec().into()))?;
        Ok((Scalars(scalars), coin))
    }

    /// The same for packed bits.
    pub fn enter_bits(&self, pieces: &[u8]) -> Result<Bits> {
        self.run(self.additive().bits.authenticate(pieces))
            .map(Bits)
    }

    /// The pieces that `party` has entered of `x`, as secrets of their own.
    pub fn pieces_of(&self, party: usize, x: &Scalars) -> Scalars {
        Scalars(self.additive().macs.piece_of(party, &x.0))
    }

    /// `x · y`, each with a fresh triple.
    pub fn multiply(&self, x: Scalars, y: Scalars) -> Result<Scalars> {
        let additive = self.additive();
        additive.make(&Supply {
            triples: x.0.len(),
            ..Supply::default()
        })?;
        self.run(additive.multiply(x.0, y.0)).map(Scalars)
    }

    /// Opens `x`, and with it each party's pieces.
    pub fn open(&self, x: Scalars) -> Result<Vec<Scalar>> {
        let additive = self.additive();
        self.run(
            additive
                .macs
                .open(x.0, &Verified::with_macs(&additive.bits)),
        )
    }

    /// The same in the exponent, once every party has come this far. It gives the points' encodings.
    pub fn open_points(&self, x: &Scalars) -> Result<Vec<Vec<u8>>> {
        let workers = &self.party.workers;
        let shares = Shares::Additive(self.additive());
        let points = self.run(async {
            let accepted = self.party.accept(&shares.verify().await?).await;
            Scalar::open_points(&shares, Scalar::lift(workers, &x.0)?, &accepted).await
        })?;
        Scalar::encode_points(workers, points, None)
    }

    /// Whether all of `x` are zero, and nothing else. The `coin` was tossed once they were fixed.
    pub fn are_zero(&self, x: &Scalars, coin: &mut Prg) -> Result<bool> {
        let weights = sample::<Scalar>(coin, x.0.len());
        let combine = |part: &Part<Scalar>| {
            part.iter()
                .zip(&*weights)
                .fold(Scalar::ZERO, |sum, (x, weight)| sum + x * weight)
        };
        let (blinding, _) = self.enter(&private(1))?;
        let blinded = self.multiply(Scalars(x.0.map_to_one(combine)), blinding)?;
        Ok(self.open(blinded)? == [Scalar::ZERO])
    }

    /// A public stream that nobody could foresee or sway before every honest party had come this far.
    pub fn toss(&self) -> Result<Prg> {
        Ok(self.run(self.party.toss_committed())?.0)
    }

    /// Every party's `message`, all of one length. Nothing is checked.
    pub fn exchange(&self, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.run(async { Ok(self.party.channel.gather(message).await) })
    }

    /// Waits until every party has come here with the same `statement`.
    pub fn agree(&self, statement: Digest) -> Result<()> {
        self.run(self.party.channel.agree(statement))
    }

    /// Ends the box. It gives what this party has spent in it and in those of its pairs.
    pub fn finish(self) -> Cost {
        let mut meter = self.party.channel.meter();
        meter.switch(None);
        let costs = meter.take().offline;
        Cost {
            time: costs.spans.values().map(|span| span.cost.time).sum(),
            rounds: costs.rounds,
            bytes: costs.sent.iter().sum(),
        }
    }

    /// Tells the peers why this party stops, as [`Mesh::close`] does. The boxes of its pairs must have been dropped.
    pub fn abort(self, notice: Notice) -> Option<usize> {
        self.party.peers.channel.close(notice)
    }

    fn additive(&self) -> Additive<'_, Scalar> {
        Additive::new(&self.party, self.sec)
    }

    fn run<T>(&self, protocol: impl Future<Output = Result<T>>) -> Result<T> {
        self.party.channel.run("black box", protocol)
    }
}

impl Scalars {
    /// A copy of the secrets in these `places`.
    pub fn at(&self, places: impl IntoIterator<Item = usize>) -> Self {
        Self(self.0.rows(&Vec::from_iter(places), 1))
    }

    /// One of `vectors` after another.
    pub fn concat<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(Shared::concat(vectors.into_iter().map(|vector| &vector.0)))
    }

    /// The differences.
    pub fn minus(self, other: &Self) -> Self {
        Self(self.0.minus(&other.0))
    }
}
