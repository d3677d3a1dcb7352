//! The secret inputs of a chunk: shares that the parties hold, and values that one party is given.

use std::iter::zip;
use std::ops::Range;
use std::rc::Rc;

use quorate_algebra::{Field, Ring};
use quorate_dsl::graph::Kind;

use super::value::Value;
use super::{Held, Run};
use crate::channel::{join, join_all};
use crate::error::Result;
use crate::plan::SecretInput;
use crate::sharing::{Exponent, InputMask, Share, Shared};

/// The masks of the inputs that have an owner, each with its place among the secret inputs.
#[derive(Default)]
pub(super) struct InputMasks<F: Field> {
    bits: Vec<(usize, InputMask<u8>)>,
    scalars: Vec<(usize, InputMask<F>)>,
}

impl<F: Exponent> Run<'_, F> {
    /// The secret inputs of the requests from `first` on, from shares that fit the plan. Until it is shared, an input
    /// with an owner has one part there, and none elsewhere.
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
        let import = |(share, &SecretInput { kind, owner, .. }): (&Share, _)| {
            let len = kind.bytes(self.plan.curve);
            let (range, copies) = match share
                .components
                .iter()
                .all(|component| component.len() == len)
            {
                true => (0..len, self.lanes),
                false => (first * len..(first + self.lanes) * len, 1),
            };
            match kind {
                Kind::Bits(_) => Value::Bits(parts(share, range, |bits| bits.repeat(copies))),
                Kind::Words(_) => Value::Words(parts(share, range, |words| {
                    u32::decode(words).unwrap_or_default().into_owned()
                })),
                _ => {
                    let mut scalars = parts(share, range, |scalars| {
                        scalars.chunks(F::BYTES).map(Field::reduce).collect()
                    });
                    if owner.is_none() {
                        scalars = self.arithmetic.adopt(scalars);
                    }
                    let copies = if kind.count() == 1 { copies } else { 1 };
                    Value::Scalars(scalars.map(|part| part.repeat(copies).into()))
                }
            }
        };
        zip(shares, &self.plan.secrets)
            .map(import)
            .map(Rc::new)
            .collect()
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
        let party = self.party;
        let bits = bits.into_iter().map(async |(place, owner, kind)| {
            let len = self.lanes * kind.bytes(self.plan.curve);
            Ok((place, party.input_mask(owner, len).await?))
        });
        let scalars = scalars
            .into_iter()
            .map(async |(place, owner, _)| Ok((place, party.input_mask(owner, self.lanes).await?)));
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
                .input(mask, self.secrets[place].bits().parts.first())
                .await?;
            // Whatever the owner has put in the spare bits is dropped.
            shared.clear_spare_bits(self.plan.secrets[place].kind.count());
            Ok((place, Value::Bits(shared)))
        });
        let scalars = scalars.into_iter().map(async |(place, mask)| {
            let shared = party
                .input(mask, self.secrets[place].scalars().parts.first())
                .await?;
            Ok((place, Value::Scalars(self.arithmetic.adopt(shared))))
        });
        let (bits, scalars) = party
            .channel
            .run("inputs", join(join_all(bits), join_all(scalars)))?;
        party.channel.run("inputs", party.consistent())?;
        for (place, value) in bits.into_iter().chain(scalars) {
            self.secrets[place] = value.into();
        }
        Ok(())
    }
}
