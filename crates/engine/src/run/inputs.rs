//! The secret inputs of a chunk: shares that the parties hold, and values that one party is given.

use std::iter::zip;
use std::rc::Rc;

use itertools::Itertools;
use quorate_algebra::{Field, Ring};
use quorate_dsl::graph::Kind;

use super::value::Value;
use super::{Entered, Held, Run};
use crate::channel::{join, join_all};
use crate::error::Result;
use crate::meter::Phase;
use crate::plan::SecretInput;
use crate::sharing::{Exponent, InputMask, Share, Shared, Shares};

/// The masks of the inputs that have an owner, each with its place among the secret inputs.
#[derive(Default)]
pub(super) struct InputMasks<F: Field> {
    bits: Vec<(usize, InputMask<u8>)>,
    scalars: Vec<(usize, InputMask<F>)>,
}

impl<F: Exponent> Run<'_, F> {
    /// The secret inputs of the requests from `first` on, from shares that fit the plan. Until it is shared, an input
    /// with an owner has one part there, and none elsewhere.
    pub fn import(
        &self,
        shares: &[Share],
        first: usize,
        key: &mut Entered,
    ) -> Result<Vec<Held<F>>> {
        let channel = &self.party.channel;
        channel.meter().switch(Some(Phase::Offline));
        let secrets = &self.plan.secrets;
        let mut values = zip(shares, secrets)
            .map(|(share, secret)| self.decode(share, secret, first))
            .collect_vec();
        let shared = zip(&mut values, secrets).filter(|(_, secret)| secret.owner.is_none());
        match &self.shares {
            Shares::Additive(additive) => {
                let (early, late) = shared.partition(|(_, secret)| secret.early);
                channel.run("inputs", key.enter(additive, early))?;
                channel.run("inputs", Entered::default().enter(additive, late))?;
            }
            Shares::Replicated(_, arithmetic) => {
                for (value, _) in shared {
                    if let Value::Scalars(scalars) = value {
                        *scalars =
                            arithmetic.adopt(std::mem::replace(scalars, Shared::zeros(0, 0)));
                    }
                }
            }
        }
        let spread = |(value, secret): (Value<F>, &SecretInput)| match secret.early
            && secret.is_for_each_request()
        {
            true => value.repeated(self.lanes),
            false => value,
        };
        Ok(zip(values, secrets).map(spread).map(Rc::new).collect())
    }

    /// Our components of one input. Those of a key are not repeated for each request.
    fn decode(&self, share: &Share, secret: &SecretInput, first: usize) -> Value<F> {
        let len = secret.kind.bytes(self.plan.curve);
        let is_one_value = share
            .components
            .iter()
            .all(|component| component.len() == len);
        let range = if is_one_value {
            0..len
        } else {
            first * len..(first + self.lanes) * len
        };
        let components = share
            .components
            .iter()
            .map(|component| &component[range.clone()]);
        let value = match secret.kind {
            Kind::Bits(_) => Value::Bits(components.map(|bits| bits.to_vec().into()).collect()),
            Kind::Words(_) => {
                let words = |bytes| u32::decode(bytes).unwrap_or_default().into_owned().into();
                Value::Words(components.map(words).collect())
            }
            _ => {
                let scalars = |bytes: &[u8]| bytes.chunks(F::BYTES).map(Field::reduce).collect();
                Value::Scalars(components.map(scalars).collect())
            }
        };
        match is_one_value && !secret.early && secret.is_for_each_request() {
            true => value.repeated(self.lanes),
            false => value,
        }
    }

    /// The preprocessing for the inputs that have an owner.
    pub(super) fn mask_inputs(&self) -> Result<InputMasks<F>> {
        let secrets = self.plan.secrets.iter().enumerate();
        let owned = secrets.filter_map(|(place, secret)| Some((place, secret.owner?, secret.kind)));
        let (bits, scalars): (Vec<_>, Vec<_>) =
            owned.partition(|(_, _, kind)| matches!(kind, Kind::Bits(_)));
        if bits.is_empty() && scalars.is_empty() {
            return Ok(InputMasks::default());
        }
        let Self { party, shares, .. } = self;
        let bits = bits.into_iter().map(async |(place, owner, kind)| {
            let len = self.lanes * kind.bytes(self.plan.curve);
            Ok((place, shares.bits().input_mask(owner, len).await?))
        });
        let scalars = scalars.into_iter().map(async |(place, owner, _)| {
            Ok((place, shares.input_mask(owner, self.lanes).await?))
        });
        let (bits, scalars) = party
            .channel
            .run("inputs", join(join_all(bits), join_all(scalars)))?;
        Ok(InputMasks { bits, scalars })
    }

    /// Has the owners share those inputs, and waits until every party has found the shares consistent.
    pub(super) fn share_inputs(
        &mut self,
        InputMasks { bits, scalars }: InputMasks<F>,
    ) -> Result<()> {
        if bits.is_empty() && scalars.is_empty() {
            return Ok(());
        }
        let party = self.party;
        let bits = bits.into_iter().map(async |(place, mask)| {
            let mut shared = party
                .input(mask, self.secrets[place].bits().parts.first(), |masked| {
                    self.shares.bits().constant(masked)
                })
                .await?;
            // Whatever the owner has put in the spare bits is dropped.
            shared.clear_spare_bits(self.plan.secrets[place].kind.count());
            Ok((place, Value::Bits(shared)))
        });
        let scalars = scalars.into_iter().map(async |(place, mask)| {
            let shared = party
                .input(
                    mask,
                    self.secrets[place].scalars().parts.first(),
                    |masked| self.shares.constant(masked),
                )
                .await?;
            Ok((place, Value::Scalars(shared)))
        });
        let (bits, scalars) = party
            .channel
            .run("inputs", join(join_all(bits), join_all(scalars)))?;
        party.channel.run("inputs", async {
            party.echo().await?;
            party.channel.confirm().await;
            Ok(())
        })?;
        for (place, value) in bits.into_iter().chain(scalars) {
            self.secrets[place] = value.into();
        }
        Ok(())
    }
}
