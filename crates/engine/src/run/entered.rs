//! Without an honest majority, a party's pieces of its inputs must be given their MACs. What it enters is its input, and
//! nothing here ties that to the share that it was given.
//!
//! So a key is entered only once. A party that could enter it again could shift it, which for Rescue gives two messages one
//! nonce, and for LaKey shows the carries of rounding.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use itertools::Itertools;
use quorate_algebra::{Field, Ring};
use quorate_dsl::graph::Kind;

use super::value::Value;
use crate::error::{Result, Unusable};
use crate::plan::{SecretInput, WORD_BITS};
use crate::sharing::additive::Additive;
use crate::sharing::{Part, Shared};

/// Secrets with their MACs.
#[derive(Default)]
pub(crate) struct Entered {
    /// Their kinds; and all their bits, and all their words as bits.
    binary: Option<(Vec<Kind>, [Shared<u8>; 2])>,
    /// For each field, all their words as scalars, and all their scalars.
    fields: HashMap<TypeId, Box<dyn Any>>,
}

impl Entered {
    /// Replaces our pieces of the `inputs` by the secrets with their MACs. Only the first call reads those pieces.
    pub(super) async fn enter<F: Field>(
        &mut self,
        additive: &Additive<'_, F>,
        mut inputs: Vec<(&mut Value<F>, &SecretInput)>,
    ) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        let kinds = inputs.iter().map(|(_, secret)| secret.kind).collect_vec();
        let (mut bits, mut words, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
        for (value, _) in &inputs {
            match value {
                Value::Bits(pieces) => bits.push(pieces.parts[0].clone()),
                Value::Words(pieces) => {
                    words.push(Part::from(u32::encode(&pieces.parts[0]).into_owned()))
                }
                pieces => scalars.push(pieces.scalars().parts[0].clone()),
            }
        }

        let (first_kinds, [bits, words]) = match &mut self.binary {
            Some(binary) => binary,
            binary => {
                let words = Part::concat(&words);
                let mut bits = match Part::concat(bits.iter().chain([&words])) {
                    pieces if pieces.is_empty() => Shared::zeros(1, 0),
                    pieces => additive.bits.authenticate(&pieces).await?,
                };
                let words = bits.take(words.len());
                binary.insert((kinds.clone(), [bits, words]))
            }
        };
        let field = TypeId::of::<F>();
        let is_new = !self.fields.contains_key(&field);
        // Words serve any field, but scalars would have to be entered again.
        if *first_kinds != kinds || (is_new && !scalars.is_empty() && !self.fields.is_empty()) {
            return Err(Unusable::Shares.into());
        }
        if is_new {
            let words = match words.len() {
                0 => Shared::zeros(1, 0),
                _ => additive.as_scalars(words, WORD_BITS).await?,
            };
            let scalars = match Part::concat(&scalars) {
                pieces if pieces.is_empty() => Shared::zeros(1, 0),
                pieces => additive.authenticate(pieces).await?.0,
            };
            self.fields.insert(field, Box::new([words, scalars]));
        }

        let mut bits = bits.clone();
        let in_field: &[Shared<F>; 2] = self.fields[&field]
            .downcast_ref()
            .expect("it is kept by its type");
        let [mut words, mut scalars] = in_field.clone();
        for (value, secret) in inputs.iter_mut().rev() {
            **value = match &**value {
                Value::Bits(pieces) => {
                    let mut bits = bits.take(pieces.len());
                    // Whatever a party has put in the spare bits is dropped.
                    bits.clear_spare_bits(secret.kind.count());
                    Value::Bits(bits)
                }
                Value::Words(pieces) => Value::Scalars(words.take(pieces.len())),
                pieces => Value::Scalars(scalars.take(pieces.scalars().len())),
            };
        }
        Ok(())
    }
}
