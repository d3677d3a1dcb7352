//! Masked openings: one round each, and no check before it.
//!
//! A mask is made in preprocessing, where products of it can be prepared and verified. Opening a value
//! under the mask consumes it. Neither that value nor anything opened before may depend on the mask, so
//! each masked opening is uniform given all the earlier ones.

use std::collections::HashSet;

use num_bigint::BigUint;

use crate::graph::{Graph, Kind, NodeId, Op};
use crate::{Bits, Bytes, Program, Public, Scalar, Value};

/// A fresh uniform scalar, to be subtracted from one value.
pub struct Mask<'p>(Scalar<'p>);

/// A fresh uniform scalar, to multiply one value. It hides everything but whether that value is zero.
pub struct Factor<'p> {
    value: Scalar<'p>,
    /// The random values that it is made of.
    roots: Vec<Scalar<'p>>,
}

/// A secret kept as a sum of public multiples of other secrets. If those are known to preprocessing,
/// so are their products with a [`Factor`].
#[derive(Clone)]
pub struct Combination<'p> {
    /// The public term.
    pub constant: Public<'p>,
    /// The other terms.
    pub terms: Vec<(Public<'p>, Scalar<'p>)>,
}

impl Program {
    /// A new additive mask.
    pub fn mask(&self) -> Mask<'_> {
        Mask(self.random_scalar())
    }

    /// A new multiplicative mask, and its `degree`th root.
    pub fn factor(&self, degree: usize) -> (Factor<'_>, Scalar<'_>) {
        let permutes = BigUint::from(degree)
            .modinv(&(self.curve().order() - 1u8))
            .is_some();
        assert!(permutes, "this power of a uniform scalar is uniform");
        let root = self.random_scalar();
        (
            Factor {
                value: root.powers(degree)[degree - 1],
                roots: vec![root],
            },
            root,
        )
    }

    /// A new multiplicative mask, and its Legendre symbol: a random square, times a non-square if a random
    /// bit is clear. This is Figure 7 of Grassi, Rechberger, Rotaru, Scholl and Smart.
    pub fn factor_with_symbol(&self) -> (Factor<'_>, Scalar<'_>) {
        self.twisted_square(self.random_bits(1).to_scalar())
    }

    /// The same with a [`Program::random_bit`], as in that figure. It takes a square root where the other takes a conversion.
    pub fn factor_with_drawn_symbol(&self) -> (Factor<'_>, Scalar<'_>) {
        self.twisted_square(self.random_bit())
    }

    fn twisted_square<'p>(&'p self, bit: Scalar<'p>) -> (Factor<'p>, Scalar<'p>) {
        let order = self.curve().order();
        let non_square = (2u8..)
            .find(|&small| BigUint::from(small).modpow(&(&order >> 1), &order) != 1u8.into())
            .expect("half of all scalars are no squares");
        let root = self.random_scalar();
        let twist = self.constant(non_square) - self.constant(non_square - 1) * bit;
        (
            Factor {
                value: root * root * twist,
                roots: vec![root, bit],
            },
            bit + bit - self.constant(1u8),
        )
    }
}

/// Panics if anything that has been opened, or one of `values`, depends on the random `mask`.
fn assert_fresh<'p>(mask: Scalar<'p>, values: impl IntoIterator<Item = Scalar<'p>>) {
    let mut tainted = HashSet::from([mask.0.id]);
    let mut opened = false;
    for (id, node) in mask
        .program()
        .graph
        .borrow()
        .nodes
        .iter()
        .enumerate()
        .skip(mask.0.id)
    {
        if node.args.iter().any(|arg| tainted.contains(arg)) {
            opened |= matches!(
                node.op,
                Op::Reveal { .. } | Op::RevealPoint | Op::Repeat { .. }
            );
            tainted.insert(id);
        }
    }
    assert!(
        !opened
            && values
                .into_iter()
                .all(|value| !tainted.contains(&value.0.id)),
        "a mask is independent of the value that it hides, and of all that was opened before"
    );
}

fn open<'p>(masks: &[Scalar<'p>], masked: Scalar<'p>) -> Public<'p> {
    let opened = masked.0.then(Op::Reveal { masked: true }, Kind::Public);
    masked
        .program()
        .masks
        .borrow_mut()
        .extend(masks.iter().map(|mask| [mask.0.id, opened.id]));
    Public(opened)
}

/// A back end runs nodes in any order that their arguments allow. So whatever reveals something of a mask
/// must depend on the opening under that mask, or it might run first.
pub(crate) fn assert_none_is_revealed_early(graph: &Graph, masks: &[[NodeId; 2]]) {
    for (reveal, node) in graph.nodes.iter().enumerate() {
        let reveals = matches!(
            node.op,
            Op::Reveal { masked: false } | Op::RevealPoint | Op::Repeat { .. } | Op::OutputTo(_)
        );
        if masks.is_empty() || !reveals {
            continue;
        }
        let mut under = vec![false; graph.nodes.len()];
        under[reveal] = true;
        for id in (0..=reveal).rev() {
            if under[id] {
                for &arg in &graph.nodes[id].args {
                    under[arg] = true;
                }
            }
        }
        assert!(
            masks
                .iter()
                .all(|&[mask, opening]| !under[mask] || under[opening]),
            "a mask is revealed only after its use"
        );
    }
}

impl<'p> Mask<'p> {
    /// The mask, as a secret to prepare products of.
    pub fn value(&self) -> Scalar<'p> {
        self.0
    }

    /// Opens `value` minus the mask.
    pub fn open_difference(self, value: Scalar<'p>) -> Public<'p> {
        assert_fresh(self.0, [value]);
        open(&[self.0], value - self.0)
    }
}

impl<'p> Factor<'p> {
    /// Opens `value` times the mask.
    pub fn open_product(self, value: &Combination<'p>) -> Public<'p> {
        for &root in &self.roots {
            assert_fresh(root, value.terms.iter().map(|&(_, term)| term));
        }
        let products = value
            .terms
            .iter()
            .map(|&(weight, term)| (weight, term * self.value));
        open(
            &self.roots,
            Scalar::dot(products.chain([(value.constant, self.value)])),
        )
    }
}

impl<'p> Combination<'p> {
    /// The sum.
    pub fn value(&self) -> Scalar<'p> {
        Scalar::dot(self.terms.iter().copied()) + self.constant
    }
}

impl<'p> From<Scalar<'p>> for Combination<'p> {
    fn from(value: Scalar<'p>) -> Self {
        Self {
            constant: value.program().constant(0u8),
            terms: vec![(value.program().constant(1u8), value)],
        }
    }
}

impl<'p> Bits<'p> {
    /// Opens the XOR of these bits and fresh uniform ones, and gives those too.
    pub fn open_masked(&self) -> (Bytes<'p>, Self) {
        let program = self.program();
        let random = program.random(Kind::Bits(self.len()));
        let mask = Self::of(random);
        let kind = Kind::Bytes(Some(self.len().div_ceil(8)));
        let opened = self
            .xor(&mask)
            .handle()
            .then(Op::Reveal { masked: true }, kind);
        program.masks.borrow_mut().push([random.id, opened.id]);
        (Bytes(opened), mask)
    }
}

impl Scalar<'_> {
    /// A power, by one masked opening: `(d + m)^n` is a polynomial in the opened `d`, whose coefficients are prepared.
    pub fn masked_power(self, degree: usize) -> Self {
        let program = self.program();
        let mask = program.mask();
        let powers = mask.value().powers(degree);
        let opened = mask.open_difference(self);
        let mut binomial = degree;
        let mut sum = opened + program.constant(degree) * powers[0];
        for (lower, &power) in powers.iter().enumerate().skip(1) {
            binomial = binomial * (degree - lower) / (lower + 1);
            sum = opened * sum + program.constant(binomial) * power;
        }
        sum
    }

    /// The inverse, by Bar-Ilan and Beaver's masked opening. Zero gives zero, and everyone learns that.
    pub fn invert(self) -> Self {
        let (factor, value) = self.program().factor(1);
        factor.open_product(&self.into()).invert() * value
    }
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Curve;

    use super::*;

    #[test]
    #[should_panic(expected = "only after its use")]
    fn a_mask_cannot_be_revealed_beside_its_opening() {
        Program::record(Curve::Ed25519, |program| {
            let mask = program.mask();
            let value = mask.value();
            mask.open_difference(program.key_scalar());
            value.reveal();
        });
    }

    #[test]
    #[should_panic(expected = "a mask is independent")]
    fn a_mask_cannot_cancel_itself() {
        Program::record(Curve::Ed25519, |program| {
            let mask = program.mask();
            let value = program.key_scalar() + mask.value();
            mask.open_difference(value);
        });
    }

    #[test]
    #[should_panic(expected = "a mask is independent")]
    fn two_masks_cannot_cancel_each_other() {
        Program::record(Curve::Ed25519, |program| {
            let first = program.mask();
            let (second, root) = program.factor(1);
            let value = program.key_scalar() * first.value();
            first.open_difference(root);
            second.open_product(&value.into());
        });
    }
}
