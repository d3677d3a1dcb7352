//! The rings that secrets are shared over. Besides the prime fields there are these:
//! a `u8`, a `u64` or a `[u8; 16]` has an independent element of F2 in each bit, and a `u32` is an integer modulo 2^32.

use std::borrow::Cow;
use std::ops::{BitAnd, BitXor};

/// A commutative ring whose operations take constant time. `Default` gives zero.
pub trait Ring: Copy + Default + PartialEq + Send + Sync + 'static {
    /// The bytes that an element takes in a message.
    const BYTES: usize;

    /// `self + other`.
    fn plus(self, other: Self) -> Self;
    /// `self - other`.
    fn minus(self, other: Self) -> Self;
    /// `self · other`.
    fn times(self, other: Self) -> Self;

    /// Fills `elements` uniformly, from a source of uniform bytes.
    fn sample(elements: &mut [Self], source: impl FnMut(&mut [u8]));

    /// The form that elements take in a message. It is not a storage format.
    fn encode(elements: &[Self]) -> Cow<'_, [u8]>;
    /// Undoes [`Ring::encode`], or gives `None` if an element is not in its one canonical form.
    fn decode(bytes: &[u8]) -> Option<Cow<'_, [Self]>>;
}

impl Ring for u8 {
    const BYTES: usize = 1;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self ^ other
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self & other
    }

    fn sample(elements: &mut [Self], mut source: impl FnMut(&mut [Self])) {
        source(elements);
    }

    fn encode(elements: &[Self]) -> Cow<'_, [u8]> {
        elements.into()
    }

    fn decode(bytes: &[u8]) -> Option<Cow<'_, [Self]>> {
        Some(bytes.into())
    }
}

impl Ring for [u8; 16] {
    const BYTES: usize = 16;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        std::array::from_fn(|byte| self[byte] ^ other[byte])
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.plus(other)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        std::array::from_fn(|byte| self[byte] & other[byte])
    }

    fn sample(elements: &mut [Self], mut source: impl FnMut(&mut [u8])) {
        source(elements.as_flattened_mut());
    }

    #[inline(always)]
    fn encode(elements: &[Self]) -> Cow<'_, [u8]> {
        elements.as_flattened().into()
    }

    #[inline(always)]
    fn decode(bytes: &[u8]) -> Option<Cow<'_, [Self]>> {
        let (blocks, rest) = bytes.as_chunks();
        rest.is_empty().then_some(blocks.into())
    }
}

macro_rules! words {
    ($($word:ty: $plus:ident, $minus:ident, $times:ident;)*) => {$(
        impl Ring for $word {
            const BYTES: usize = size_of::<Self>();

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }

            fn sample(elements: &mut [Self], mut source: impl FnMut(&mut [u8])) {
                for element in elements {
                    let mut bytes = [0; size_of::<Self>()];
                    source(&mut bytes);
                    *element = Self::from_le_bytes(bytes);
                }
            }

            fn encode(elements: &[Self]) -> Cow<'_, [u8]> {
                elements.iter().flat_map(|element| element.to_le_bytes()).collect()
            }

            fn decode(bytes: &[u8]) -> Option<Cow<'_, [Self]>> {
                let (words, rest) = bytes.as_chunks();
                rest.is_empty().then(|| words.iter().copied().map(Self::from_le_bytes).collect())
            }
        }
    )*};
}

words! {
    u32: wrapping_add, wrapping_sub, wrapping_mul;
    u64: bitxor, bitxor, bitand;
}
