//! One party's view of a vector of secrets. Whatever holds a share is wiped on drop.

use std::borrow::Cow;
use std::iter::zip;
use std::ops::{Deref, DerefMut, Range};

use itertools::Itertools;
use quorate_algebra::Ring;
use quorate_circuits::bits;
use quorate_simd::{vectorized, wipe};

/// Ring elements that are wiped on drop. Its length never grows, so no copy is left behind.
#[derive(Clone, derive_more::From)]
pub(crate) struct Part<R: Ring>(Vec<R>);

impl<R: Ring> Part<R> {
    pub fn zeros(len: usize) -> Self {
        Self(vec![R::default(); len])
    }

    /// One of `parts` after another.
    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(parts.into_iter().map(Deref::deref).collect_vec().concat())
    }

    /// Sets each element to a function of itself and of its counterpart in `other`.
    #[inline(always)]
    pub fn update(&mut self, other: &[R], function: impl Fn(R, R) -> R) {
        update(self, other, function);
    }

    /// Adds the products of `a` and `b`, element by element.
    pub fn add_products(&mut self, a: &[R], b: &[R]) {
        assert!(self.len() == a.len() && a.len() == b.len());
        vectorized(
            #[inline(always)]
            || {
                self.iter_mut()
                    .zip(zip(a, b))
                    .for_each(|(sum, (&a, &b))| *sum = sum.plus(a.times(b)))
            },
        );
    }

    /// The elements as a message has them.
    pub fn encoded(&self) -> Converted<'_, u8> {
        Converted(R::encode(self))
    }

    /// The elements, for a value that has become public.
    pub fn into_public(mut self) -> Vec<R> {
        std::mem::take(&mut self.0)
    }
}

/// [`Part::update`], on any elements.
#[inline(always)]
pub(super) fn update<R: Ring>(elements: &mut [R], other: &[R], function: impl Fn(R, R) -> R) {
    assert_eq!(elements.len(), other.len());
    vectorized(
        #[inline(always)]
        || zip(elements, other).for_each(|(this, &other)| *this = function(*this, other)),
    );
}

impl<R: Ring> FromIterator<R> for Part<R> {
    fn from_iter<I: IntoIterator<Item = R>>(elements: I) -> Self {
        Self(elements.into_iter().collect())
    }
}

impl<R: Ring> Deref for Part<R> {
    type Target = [R];

    #[inline(always)]
    fn deref(&self) -> &[R] {
        &self.0
    }
}

impl<R: Ring> DerefMut for Part<R> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [R] {
        &mut self.0
    }
}

impl<R: Ring> Drop for Part<R> {
    fn drop(&mut self) {
        wipe(&mut self.0);
    }
}

/// Shares in another form, which is wiped on drop if it is a copy.
pub(crate) struct Converted<'a, T: Ring>(pub Cow<'a, [T]>);

impl<T: Ring> AsRef<[T]> for Converted<'_, T> {
    fn as_ref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Ring> Drop for Converted<'_, T> {
    fn drop(&mut self) {
        if let Cow::Owned(copy) = &mut self.0 {
            wipe(copy);
        }
    }
}

/// The parts of a vector of secrets that this party has: one for each component that it holds, or one
/// Shamir share. A linear function of the secrets is the same function of each part.
#[derive(Clone)]
pub(crate) struct Shared<R: Ring> {
    pub parts: Vec<Part<R>>,
}

impl<R: Ring> Shared<R> {
    pub fn zeros(parts: usize, len: usize) -> Self {
        (0..parts).map(|_| Part::zeros(len)).collect()
    }

    /// A vector of one part, such as a Shamir share or public values.
    pub fn single(part: Part<R>) -> Self {
        Self { parts: vec![part] }
    }

    /// The number of secrets.
    pub fn len(&self) -> usize {
        self.parts[0].len()
    }

    /// A linear function, applied to each part.
    pub fn map<S: Ring>(&self, function: impl FnMut(&Part<R>) -> Part<S>) -> Shared<S> {
        self.parts.iter().map(function).collect()
    }

    /// A linear function with one result.
    pub fn map_to_one(&self, function: impl Fn(&Part<R>) -> R) -> Self {
        self.map(|part| Part(vec![function(part)]))
    }

    pub fn plus(mut self, other: &Self) -> Self {
        for (part, other) in zip(&mut self.parts, &other.parts) {
            part.update(other, R::plus);
        }
        self
    }

    pub fn minus(mut self, other: &Self) -> Self {
        for (part, other) in zip(&mut self.parts, &other.parts) {
            part.update(other, R::minus);
        }
        self
    }

    /// Adds public `weights` times `other`, element by element.
    pub fn plus_weighted(mut self, weights: &[R], other: &Self) -> Self {
        for (part, other) in zip(&mut self.parts, &other.parts) {
            part.add_products(weights, other);
        }
        self
    }

    /// The secrets of one or more vectors, one vector after another.
    pub fn concat<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        let vectors = Vec::from_iter(vectors);
        (0..vectors[0].parts.len())
            .map(|part| Part::concat(vectors.iter().map(|vector| &vector.parts[part])))
            .collect()
    }

    /// Copies of `len` secrets at a time.
    pub fn chunks(&self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.len())
            .step_by(len)
            .map(move |start| self.slice(start..start + len))
    }

    /// A copy of some of the secrets.
    pub fn slice(&self, range: Range<usize>) -> Self {
        self.map(|part| part[range.clone()].to_vec().into())
    }

    /// A copy of these `rows`, of `len` secrets each.
    pub fn rows(&self, rows: &[usize], len: usize) -> Self {
        let row = |row: &usize| row * len..(row + 1) * len;
        self.map(|part| {
            rows.iter()
                .map(|index| &part[row(index)])
                .collect_vec()
                .concat()
                .into()
        })
    }

    /// The same secrets, but with those of `new` in these `rows`.
    pub fn with_rows(mut self, rows: &[usize], new: &Self) -> Self {
        let len = new.len() / rows.len();
        for (part, new) in zip(&mut self.parts, &new.parts) {
            for (row, secrets) in zip(rows, new.chunks(len)) {
                part[row * len..][..len].copy_from_slice(secrets);
            }
        }
        self
    }

    /// The sum of the secrets in each of the public `subsets`, which are packed.
    pub fn subset_sums(&self, subsets: &[Part<u8>]) -> Self {
        self.map(|part| {
            let sum = |subset: &Part<u8>| {
                (0..part.len())
                    .filter(|&index| bits::get(subset, index) == 1)
                    .fold(R::default(), |sum, index| sum.plus(part[index]))
            };
            subsets.iter().map(sum).collect()
        })
    }

    /// Moves the last `len` secrets out.
    pub fn take(&mut self, len: usize) -> Self {
        let take = |part: &mut Part<R>| {
            let rest = part.len() - len;
            let taken = part[rest..].to_vec();
            wipe(&mut part[rest..]);
            part.0.truncate(rest);
            taken.into()
        };
        self.parts.iter_mut().map(take).collect()
    }
}

/// `len` things, cut into `count` nearly equal ranges.
pub(crate) fn slices(len: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |slice| len * slice / count..len * (slice + 1) / count)
}

/// Something that bits can be read from.
pub(crate) enum BitRows<'a> {
    Public(&'a [Vec<u8>]),
    /// With the bytes that each request has.
    Secret(&'a Shared<u8>, usize),
}

impl BitRows<'_> {
    /// One part of one request's bits. Public bits are the same in every part.
    #[inline]
    pub fn row(&self, part: usize, lane: usize) -> &[u8] {
        match *self {
            Self::Public(rows) => &rows[lane],
            Self::Secret(shared, len) => &shared.parts[part][lane * len..][..len],
        }
    }
}

impl Shared<u8> {
    /// `count` bits for each of `lanes` requests, from a function of part, request and place.
    pub fn from_bits(
        parts: usize,
        lanes: usize,
        count: usize,
        bit: impl Fn(usize, usize, usize) -> u8,
    ) -> Self {
        let len = count.div_ceil(8);
        let mut packed = Self::zeros(parts, lanes * len);
        for (part, rows) in packed.parts.iter_mut().enumerate() {
            for (lane, row) in rows.chunks_mut(len).enumerate() {
                for index in 0..count {
                    bits::flip(row, index, bit(part, lane, index));
                }
            }
        }
        packed
    }

    /// Zeros the bits that fill the last byte of each request, which has `count` bits.
    pub fn clear_spare_bits(&mut self, count: usize) {
        let len = count.div_ceil(8);
        for row in self.parts.iter_mut().flat_map(|part| part.chunks_mut(len)) {
            row[len - 1] &= u8::MAX >> (8 * len - count);
        }
    }

    /// The sum of the packed bits in each of `subsets`, packed.
    pub fn parities(&self, subsets: &[Part<u8>]) -> Self {
        let parity = |part: &[u8], subset: &[u8]| {
            zip(part, subset)
                .fold(0, |sum, (a, b)| sum ^ (a & b))
                .count_ones() as u8
                & 1
        };
        self.map(|part| bits::pack(subsets.iter().map(|subset| parity(part, subset))).into())
    }
}

impl<R: Ring> FromIterator<Part<R>> for Shared<R> {
    fn from_iter<I: IntoIterator<Item = Part<R>>>(parts: I) -> Self {
        Self {
            parts: parts.into_iter().collect(),
        }
    }
}

/// Secrets for which `z` is claimed to be `x · y`, element by element.
pub(crate) struct Products<R: Ring> {
    pub x: Shared<R>,
    pub y: Shared<R>,
    pub z: Shared<R>,
}

/// One of the three vectors of some products.
pub(super) type Side<R> = fn(&Products<R>) -> &Shared<R>;

impl<R: Ring> Products<R> {
    pub(super) const SIDES: [Side<R>; 3] = [|all| &all.x, |all| &all.y, |all| &all.z];
    /// Moves the last `len` products out.
    pub fn take(&mut self, len: usize) -> Self {
        Self {
            x: self.x.take(len),
            y: self.y.take(len),
            z: self.z.take(len),
        }
    }

    /// A ledger as one vector, if it has any products.
    pub fn joined(ledger: Vec<Self>) -> Option<Self> {
        (!ledger.is_empty()).then(|| {
            let [x, y, z] = Self::SIDES.map(|side| Shared::concat(ledger.iter().map(side)));
            Self { x, y, z }
        })
    }
}
