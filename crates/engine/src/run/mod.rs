//! One chunk of requests through a plan: inputs in, preprocessing, the online phase, outputs out.

mod local;
mod predict;
mod scheduler;
mod steps;
mod value;

use std::iter::zip;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use quorate_algebra::{Field, Ring};
use quorate_dsl::graph::Kind;
use serde::{Deserialize, Serialize};

use self::scheduler::{Machine, Values, drive};
use self::value::Value;
use crate::channel::join_all;
use crate::error::Result;
use crate::meter::Phase;
use crate::plan::{Plan, SecretInput};
use crate::sharing::{
    Accepted, Arithmetic, Binary, Exponent, Part, Party, Products, Share, Shared, Verified,
};

/// The public fields of one request, in the order of its graph.
pub type Request = Vec<Vec<u8>>;

/// One output of one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    /// Bytes that every party has.
    Public(#[serde(with = "serde_with::As::<serde_with::Bytes>")] Vec<u8>),
    /// This party's share of a secret.
    Secret(Share),
}

/// A value that several steps may read.
type Held<F> = Rc<Value<F>>;

/// The preprocessing of one chunk.
pub(crate) struct Prepared<F: Exponent> {
    secrets: Vec<Held<F>>,
    values: Values<Held<F>>,
    triples: Option<Products<u8>>,
}

pub(crate) struct Run<'a, F: Exponent> {
    party: &'a Party,
    plan: &'a Plan,
    lanes: usize,
    secrets: Vec<Held<F>>,
    /// Empty until the online phase.
    requests: &'a [Request],
    binary: Binary<'a>,
    arithmetic: Arithmetic<'a, F>,
    progress: &'a dyn Fn(f64),
}

impl<'a, F: Exponent> Run<'a, F> {
    pub fn new(party: &'a Party, plan: &'a Plan, lanes: usize, progress: &'a dyn Fn(f64)) -> Self {
        Self {
            party,
            plan,
            lanes,
            secrets: Vec::new(),
            requests: &[],
            binary: Binary::new(party, plan.choices.sec, plan.choices.verification),
            arithmetic: Arithmetic::new(party, plan.choices.sharing),
            progress,
        }
    }

    /// The secret inputs of the requests from `first` on, from shares that fit the plan.
    pub fn import(&self, shares: &[Share], first: usize) -> Vec<Held<F>> {
        fn parts<R: Ring>(
            share: &Share,
            range: Range<usize>,
            decode: impl Fn(&[u8]) -> Vec<R>,
        ) -> Shared<R> {
            share
                .components
                .iter()
                .map(|component| decode(&component[range.clone()]).into())
                .collect()
        }
        let import = |(share, &SecretInput { kind, .. }): (&Share, _)| {
            let len = kind.bytes(self.plan.curve);
            let (range, copies) = match share.components[0].len() == len {
                true => (0..len, self.lanes),
                false => (first * len..(first + self.lanes) * len, 1),
            };
            match kind {
                Kind::Bits(_) => Value::Bits(parts(share, range, |bits| bits.repeat(copies))),
                Kind::Words(_) => Value::Words(parts(share, range, |words| {
                    u32::decode(words).unwrap_or_default().into_owned()
                })),
                _ => {
                    let scalars = parts(share, range, |scalars| {
                        scalars.chunks(F::BYTES).map(Field::reduce).collect()
                    });
                    let copies = if kind.count() == 1 { copies } else { 1 };
                    Value::Scalars(
                        self.arithmetic
                            .adopt(scalars)
                            .map(|part| part.repeat(copies).into()),
                    )
                }
            }
        };
        zip(shares, &self.plan.secrets)
            .map(import)
            .map(Rc::new)
            .collect()
    }

    /// Runs and verifies all that does not depend on the request.
    pub fn prepare(&mut self, secrets: Vec<Held<F>>) -> Result<Prepared<F>> {
        self.secrets = secrets;
        let channel = &self.party.channel;
        channel.meter().switch(Some(Phase::Offline));
        if let Some(buckets) = self.plan.buckets_for(self.lanes) {
            channel.run("triples", self.binary.make_triples(buckets))?;
        } else if let bytes @ 1.. = self.plan.needs(self.lanes).triple_bytes {
            channel.run("triples", self.binary.draw_triples(bytes))?;
        }
        let mut values = Values::new(self.plan);
        drive(self, self.plan, &mut values, Phase::Offline)?;
        self.settle()?;
        Ok(Prepared {
            secrets: std::mem::take(&mut self.secrets),
            values,
            triples: self.binary.triples.take(),
        })
    }

    /// Runs the rest, and gives the verified outputs.
    pub fn finish(
        &mut self,
        prepared: Prepared<F>,
        requests: &'a [Request],
    ) -> Result<Vec<Held<F>>> {
        self.secrets = prepared.secrets;
        self.requests = requests;
        self.binary.triples.replace(prepared.triples);
        let mut values = prepared.values;
        self.party.channel.meter().switch(Some(Phase::Online));
        drive(self, self.plan, &mut values, Phase::Online)?;
        let outputs = self
            .plan
            .outputs
            .iter()
            .map(|&output| values.get(output))
            .collect_vec();
        if outputs
            .iter()
            .any(|output| !matches!(**output, Value::Bytes(_)))
        {
            self.settle()?;
        }
        Ok(outputs)
    }

    /// The outputs of each request, with secrets as replicated shares.
    pub fn export(&self, values: &[Held<F>]) -> Result<Vec<Vec<Output>>> {
        fn shares<R: Ring>(
            x: &Shared<R>,
            len: usize,
            lanes: usize,
            encode: impl Fn(&[R]) -> Vec<u8>,
        ) -> Vec<Output> {
            let component = |part: &Part<R>, lane: usize| {
                encode(&part[lane * len % part.len()..][..len]).into()
            };
            let share = |lane| Share {
                components: x.parts.iter().map(|part| component(part, lane)).collect(),
            };
            (0..lanes).map(share).map(Output::Secret).collect()
        }
        let lanes = self.lanes;
        let column = async |value: &Held<F>, kind: Kind| {
            Ok(match &**value {
                Value::Bytes(rows) => rows.iter().cloned().map(Output::Public).collect(),
                Value::Bits(bits) => shares(bits, kind.count().div_ceil(8), lanes, <[u8]>::to_vec),
                Value::Words(words) => shares(words, kind.count(), lanes, |words| {
                    u32::encode(words).into_owned()
                }),
                scalar => {
                    let verified = self.verified().expect("a secret output has been verified");
                    shares(
                        &self
                            .arithmetic
                            .replicate(scalar.scalars().clone(), &verified)
                            .await?,
                        1,
                        lanes,
                        |x| x[0].to_integer(),
                    )
                }
            })
        };
        let columns = values
            .iter()
            .zip(&self.plan.outputs)
            .map(|(value, &step)| column(value, self.plan.steps[step].kind));
        let mut rows = vec![Vec::new(); lanes];
        for column in self.party.channel.run("outputs", join_all(columns))? {
            for (row, output) in rows.iter_mut().zip(column) {
                row.push(output);
            }
        }
        Ok(rows)
    }

    /// Verifies every product so far. None may be under way.
    fn check(&self) -> Result<Verified> {
        self.party
            .channel
            .run("checks", Verified::make(&self.binary, &self.arithmetic))
    }

    /// Verifies every product so far, and waits until everyone has accepted them.
    fn settle(&self) -> Result<Accepted> {
        let verified = self.check()?;
        self.party
            .channel
            .run("checks", async { Ok(self.party.accept(&verified).await) })
    }
}
