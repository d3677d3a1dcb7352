//! One party's share of a secret, outside the engine. It is always replicated, whatever computed it.

use std::fmt;
use std::iter::zip;

use quorate_algebra::{Curve, Field, Quorum, Replicated, Ring, with_field};
use quorate_dsl::graph::Kind;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::error::{Check, Result, Unusable};
use crate::system_random;

type Secret = Zeroizing<Vec<u8>>;

/// The components that a party holds, in the structure's order. Each is written as the secret itself
/// would be at a graph's boundary, and they add up to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    /// The components.
    #[serde(with = "serde_with::As::<Vec<Wiped>>")]
    pub components: Vec<Secret>,
}

/// Serializes a secret as one string of bytes, not as a list of numbers.
pub struct Wiped;

impl serde_with::SerializeAs<Secret> for Wiped {
    fn serialize_as<S: serde::Serializer>(
        secret: &Secret,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(secret)
    }
}

impl<'de> serde_with::DeserializeAs<'de, Secret> for Wiped {
    fn deserialize_as<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Secret, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| bytes.to_vec().into())
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Share(..)")
    }
}

impl Share {
    /// Splits a secret of `kind` that the user hands over whole, and gives each party's share.
    pub fn deal(access: &Replicated, curve: Curve, kind: Kind, secret: &[u8]) -> Result<Vec<Self>> {
        if !is_canonical(curve, kind, secret) {
            return Err(Unusable::Shares.into());
        }
        let components = split(curve, kind, secret, access.components(), system_random);
        let share = |party| Self {
            components: access
                .held_by(party)
                .iter()
                .map(|&c| components[c].clone())
                .collect(),
        };
        Ok((0..access.parties()).map(share).collect())
    }

    /// What each of so many `parties` is given of an input that only its `owner` knows: the whole `secret` as the
    /// owner's one component, and no component for the others.
    pub fn give(parties: usize, owner: usize, secret: &[u8]) -> Vec<Self> {
        let share = |party| Self {
            components: Vec::from_iter((party == owner).then(|| secret.to_vec().into())),
        };
        (0..parties).map(share).collect()
    }

    /// Puts a secret together from the shares of a qualified set, each with its party's number, after comparing the
    /// copies of each component.
    pub fn combine<'a>(
        access: &Replicated,
        curve: Curve,
        kind: Kind,
        shares: impl IntoIterator<Item = (usize, &'a Self)>,
    ) -> Result<Secret> {
        let mut components: Vec<Option<&Secret>> = vec![None; access.components()];
        for (party, share) in shares {
            Check::Encoding.require(share.fits(access, party, curve, kind))?;
            for (component, copy) in zip(access.held_by(party), &share.components) {
                Check::Copies.require(
                    blake3::hash(components[component].get_or_insert(copy)) == blake3::hash(copy),
                )?;
            }
        }
        let components: Vec<_> = components
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Check::Copies)?;
        Ok(total(curve, kind, components))
    }

    /// The share that `party` has among `quorum`, which it is a member of.
    pub fn folded(
        &self,
        access: &Replicated,
        quorum: &Quorum,
        party: usize,
        curve: Curve,
        kind: Kind,
    ) -> Self {
        let held = access.held_by(party);
        let place = quorum.members.partition_point(|&member| member < party);
        let fold = |into: usize| {
            let added = zip(&held, &self.components)
                .filter(|&(&component, _)| quorum.folds[component] == into);
            total(curve, kind, added.map(|(_, component)| component))
        };
        Self {
            components: quorum.access.held_by(place).into_iter().map(fold).collect(),
        }
    }

    /// The share of a vector, from shares of its scalars or words.
    pub fn concat(shares: &[Self]) -> Self {
        let component = |held: usize| {
            shares
                .iter()
                .map(|share| &share.components[held][..])
                .collect::<Vec<_>>()
                .concat()
                .into()
        };
        let held = shares.first().map_or(0, |share| share.components.len());
        Self {
            components: (0..held).map(component).collect(),
        }
    }

    /// Whether this could be the share that `party` holds of a secret of `kind`.
    pub fn fits(&self, access: &Replicated, party: usize, curve: Curve, kind: Kind) -> bool {
        self.has(access.count_held(party), curve, kind)
    }

    /// Whether it has so many `components`, and each is a value of `kind`.
    pub(crate) fn has(&self, components: usize, curve: Curve, kind: Kind) -> bool {
        self.components.len() == components
            && self
                .components
                .iter()
                .all(|component| is_canonical(curve, kind, component))
    }
}

pub(crate) fn is_canonical(curve: Curve, kind: Kind, value: &[u8]) -> bool {
    value.len() == kind.bytes(curve)
        && match kind {
            Kind::Bits(len) => len.is_multiple_of(8) || value[len / 8] >> (len % 8) == 0,
            Kind::Scalars(_) => with_field!(curve, F => {
                value.chunks(curve.scalar_bytes()).all(|scalar| F::from_integer(scalar).is_some())
            }),
            Kind::Words(_) => true,
            Kind::Bytes(_) | Kind::Public | Kind::Tuple => false,
        }
}

/// `count` components that add up to `secret`, all but the first from `source`.
pub(crate) fn split(
    curve: Curve,
    kind: Kind,
    secret: &[u8],
    count: usize,
    mut source: impl FnMut(&mut [u8]),
) -> Vec<Secret> {
    let mut components = vec![Secret::new(secret.to_vec())];
    for _ in 1..count {
        let component = random(curve, kind, &mut source);
        components[0] = add(curve, kind, &components[0], &component, true);
        components.push(component);
    }
    components
}

fn total<'a>(curve: Curve, kind: Kind, components: impl IntoIterator<Item = &'a Secret>) -> Secret {
    components
        .into_iter()
        .fold(vec![0; kind.bytes(curve)].into(), |sum, component| {
            add(curve, kind, &sum, component, false)
        })
}

fn random(curve: Curve, kind: Kind, mut source: impl FnMut(&mut [u8])) -> Secret {
    let mut value = Secret::new(vec![0; kind.bytes(curve)]);
    source(&mut value);
    match kind {
        Kind::Bits(len) if !len.is_multiple_of(8) => value[len / 8] &= (1 << (len % 8)) - 1,
        Kind::Scalars(_) => {
            with_field!(curve, F => for scalar in value.chunks_mut(curve.scalar_bytes()) {
                let mut element = [F::default()];
                Ring::sample(&mut element, &mut source);
                scalar.copy_from_slice(&Secret::new(element[0].to_integer()));
            })
        }
        _ => {}
    }
    value
}

/// `a + b`, or `a - b`, in the ring of `kind`.
pub(crate) fn add(curve: Curve, kind: Kind, a: &[u8], b: &[u8], subtract: bool) -> Secret {
    fn apply<R: Ring>(a: R, b: R, subtract: bool) -> R {
        if subtract { a.minus(b) } else { a.plus(b) }
    }
    let mut sum = Secret::new(Vec::with_capacity(a.len()));
    match kind {
        Kind::Scalars(_) => with_field!(curve, F => {
            for (a, b) in zip(a.chunks(curve.scalar_bytes()), b.chunks(curve.scalar_bytes())) {
                let [a, b] = [a, b].map(F::reduce);
                sum.extend_from_slice(&Secret::new(apply(a, b, subtract).to_integer()));
            }
        }),
        Kind::Words(_) => {
            for (&a, &b) in zip(a.as_chunks().0, b.as_chunks().0) {
                sum.extend(
                    apply(u32::from_le_bytes(a), u32::from_le_bytes(b), subtract).to_le_bytes(),
                );
            }
        }
        _ => sum.extend(zip(a, b).map(|(a, b)| a ^ b)),
    }
    sum
}
