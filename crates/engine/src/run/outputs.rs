//! The outputs of a chunk: public bytes, shares of secrets, and secrets that are opened to one party.

use itertools::{Itertools, izip};
use quorate_algebra::{Field, Ring};
use quorate_dsl::graph::Kind;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::scheduler::Machine;
use super::value::Value;
use super::{Held, Run};
use crate::channel::join_all;
use crate::error::Result;
use crate::sharing::{Accepted, Exponent, Part, Share, Shared};

/// One output of one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    /// Bytes that every party has.
    Public(#[serde(with = "serde_with::As::<serde_with::Bytes>")] Vec<u8>),
    /// This party's share of a secret.
    Secret(Share),
    /// A secret that was opened to one party. That party has it as its one component, and the others have none.
    Private(Share),
}

impl<F: Exponent> Run<'_, F> {
    /// The outputs of each request, from their verified `values`.
    pub fn export(&self, values: &[Held<F>]) -> Result<Vec<Vec<Output>>> {
        let Self { party, plan, .. } = *self;
        let verified = self.verified();
        let verified = || {
            verified
                .as_ref()
                .expect("a secret output has been verified")
        };
        let replicate = async |value: &Held<F>| match &**value {
            Value::Scalars(scalars) => {
                let scalars = self.shares.for_export(scalars.clone(), verified()).await?;
                Ok(Value::Scalars(scalars).into())
            }
            _ => Ok(value.clone()),
        };
        let mut values = party
            .channel
            .run("outputs", join_all(values.iter().map(replicate)))?;
        if plan.has_receivers() {
            values = party.channel.run("outputs", async {
                let accepted = party.accept(verified()).await;
                let outputs = values.iter().zip(&plan.receivers);
                join_all(outputs.map(|(value, &receiver)| self.deliver(value, receiver, &accepted)))
                    .await
            })?;
        }

        let mut rows = vec![Vec::new(); self.lanes];
        for (value, &step, receiver) in izip!(&values, &plan.outputs, &plan.receivers) {
            let wrap = if receiver.is_some() {
                Output::Private
            } else {
                Output::Secret
            };
            let column = self.column(value, plan.steps[step].kind, wrap);
            for (row, output) in rows.iter_mut().zip(column) {
                row.push(output);
            }
        }
        Ok(rows)
    }

    /// Opens `value` to its `receiver`, if it has one. It then has one part there, and none elsewhere.
    async fn deliver(
        &self,
        value: &Held<F>,
        receiver: Option<usize>,
        accepted: &Accepted,
    ) -> Result<Held<F>> {
        let shares = &self.shares;
        let Some(receiver) = receiver else {
            return Ok(value.clone());
        };
        Ok(Held::new(match &**value {
            Value::Bits(bits) => Value::Bits(Shared::from_iter(
                shares
                    .bits()
                    .open_to(receiver, bits.clone(), accepted)
                    .await?,
            )),
            scalars => Value::Scalars(Shared::from_iter(
                shares
                    .open_to(receiver, scalars.scalars().clone(), accepted)
                    .await?,
            )),
        }))
    }

    /// One output of every request.
    fn column(&self, value: &Value<F>, kind: Kind, wrap: fn(Share) -> Output) -> Vec<Output> {
        fn share<R: Ring>(
            x: &Shared<R>,
            len: usize,
            [held, lane]: [usize; 2],
            encode: impl Fn(&[R]) -> Vec<u8>,
        ) -> Share {
            let component =
                |part: &Part<R>| Zeroizing::new(encode(&part[lane * len % part.len()..][..len]));
            Share {
                components: x.parts.iter().take(held).map(component).collect(),
            }
        }
        // Any further parts are MACs and keys, which stay behind.
        let held = self.plan.access.count_held(self.party.me);
        let output = |lane: usize| {
            let place = [held, lane];
            wrap(match (value, kind) {
                (Value::Bytes(rows), _) => return Output::Public(rows[lane].clone()),
                (Value::Bits(bits), _) => {
                    share(bits, kind.count().div_ceil(8), place, <[u8]>::to_vec)
                }
                (Value::Words(words), _) => share(words, kind.count(), place, |words| {
                    u32::encode(words).into_owned()
                }),
                (integers, Kind::Words(count)) => {
                    share(integers.scalars(), count, place, low_words)
                }
                (scalar, _) => share(scalar.scalars(), 1, place, |x| x[0].to_integer()),
            })
        };
        (0..self.lanes).map(output).collect_vec()
    }
}

/// The lowest word of each of `integers`.
fn low_words<F: Field>(integers: &[F]) -> Vec<u8> {
    let mut words = vec![0; 4 * integers.len()];
    for (word, integer) in words.chunks_mut(4).zip(integers) {
        word.copy_from_slice(&Zeroizing::new(integer.to_integer())[..4]);
    }
    words
}
