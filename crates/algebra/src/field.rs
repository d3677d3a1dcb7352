//! Prime fields, on `crypto-bigint`'s constant-time Montgomery arithmetic.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use crypto_bigint::modular::{ConstMontyForm, ConstPrimeMontyParams};
use crypto_bigint::{JacobiSymbol, Limb, Uint};
use itertools::Itertools;
use num_bigint::BigUint;

use crate::Ring;

/// The bytes in an element of the largest field.
const MOST_BYTES: usize = 56;

/// The integers modulo a prime `q`. Integers are little-endian bytes.
pub trait Field:
    Ring + Add<Output = Self> + AddAssign + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The blocks that [`Field::from_uniform`] takes.
    const UNIFORM_BLOCKS: usize;

    /// The prime.
    fn modulus() -> BigUint;
    /// The residue of an integer of any length.
    fn reduce(integer: &[u8]) -> Self;
    /// An element from uniform blocks, in constant time. It is within `2^-121` of uniform.
    fn from_uniform(blocks: &[[u8; 16]]) -> Self;
    /// `self` if `bit` is 1, and zero if it is 0.
    fn times_bit(self, bit: u8) -> Self;
    /// The least residue, in [`Ring::BYTES`] bytes.
    fn to_integer(self) -> Vec<u8>;
    /// A power of a public value. It does not take constant time.
    fn pow(self, exponent: &BigUint) -> Self;
    /// The Legendre symbol of a public value: 1, -1 or 0. It does not take constant time.
    fn symbol(self) -> Self;
    /// The sum of the products of one or more pairs, with fewer reductions than they would take one by one.
    fn dot(pairs: &[(Self, Self)]) -> Self;
    /// The inverse, or zero for zero.
    fn invert(self) -> Self;
    /// A square root, always the same one, if there is any.
    fn sqrt(self) -> Option<Self>;

    /// The residue of a small integer.
    fn small(value: u64) -> Self {
        Self::reduce(&value.to_le_bytes())
    }

    /// The element whose least residue is `integer`, if `integer` is a least residue of full length.
    fn from_integer(integer: &[u8]) -> Option<Self> {
        let element = Self::reduce(integer);
        let same = element
            .to_integer()
            .iter()
            .zip(integer)
            .fold(0, |differs, (a, b)| differs | (a ^ b))
            == 0;
        (same && integer.len() == Self::BYTES).then_some(element)
    }

    /// Inverts every element for the price of one inversion. If one is zero, all become zero.
    fn invert_all(elements: &mut [Self]) {
        let mut product = Self::ONE;
        let before = elements
            .iter()
            .map(|&x| (product, product = product * x).0)
            .collect_vec();
        let mut inverse = product.invert();
        for (element, before) in elements.iter_mut().zip(before).rev() {
            (*element, inverse) = (inverse * before, inverse * *element);
        }
    }
}

/// A modulus.
pub trait Prime<const LIMBS: usize>: ConstPrimeMontyParams<LIMBS> {
    /// Whether it differs from a power of two by less than `2^-121` of itself.
    const IS_NEAR_A_POWER_OF_TWO: bool = false;

    /// A product of public values, which need not take constant time.
    #[inline]
    fn public_product(
        a: ConstMontyForm<Self, LIMBS>,
        b: ConstMontyForm<Self, LIMBS>,
    ) -> ConstMontyForm<Self, LIMBS> {
        a * b
    }

    /// A public value, squared so many `times`.
    #[inline]
    fn public_squares(x: ConstMontyForm<Self, LIMBS>, times: u32) -> ConstMontyForm<Self, LIMBS> {
        x.square_repeat_vartime(times)
    }

    /// The Legendre symbol of a public value.
    fn public_symbol(x: ConstMontyForm<Self, LIMBS>) -> JacobiSymbol {
        x.jacobi_symbol_vartime()
    }
}

/// The Jacobi symbol of `top` over an odd `bottom`, by the binary method, in variable time.
pub(crate) fn jacobi(mut top: u128, mut bottom: u128) -> JacobiSymbol {
    // Bit 1 counts the changes of sign.
    let mut flips = 0;
    while top != 0 {
        let twos = top.trailing_zeros();
        top >>= twos;
        let [t, b] = [top as u32, bottom as u32];
        let swaps = top < bottom;
        flips ^= twos << 1 & (b ^ b >> 1) ^ u32::from(swaps) << 1 & t & b;
        (top, bottom) = select_unpredictable(
            swaps,
            (bottom.wrapping_sub(top), top),
            (top.wrapping_sub(bottom), bottom),
        );
    }
    match (bottom, flips & 2) {
        (1, 0) => JacobiSymbol::One,
        (1, _) => JacobiSymbol::MinusOne,
        _ => JacobiSymbol::Zero,
    }
}

/// The integer of at most `LIMBS` limbs that `bytes` spell.
#[inline]
fn uint<const LIMBS: usize>(bytes: &[u8]) -> Uint<LIMBS> {
    let mut padded = [0; MOST_BYTES];
    padded[..bytes.len()].copy_from_slice(bytes);
    Uint::from_le_slice(&padded[..LIMBS * Limb::BYTES])
}

fn append<const LIMBS: usize>(integer: &Uint<LIMBS>, bytes: &mut Vec<u8>) {
    integer
        .as_words()
        .iter()
        .for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
}

impl<M: Prime<LIMBS>, const LIMBS: usize> Ring for ConstMontyForm<M, LIMBS> {
    const BYTES: usize = LIMBS * Limb::BYTES;

    #[inline]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    #[inline]
    fn times(self, other: Self) -> Self {
        self * other
    }

    /// By rejection. How long it takes tells only of candidates that are thrown away.
    fn sample(elements: &mut [Self], mut source: impl FnMut(&mut [u8])) {
        let modulus: &Uint<LIMBS> = Self::MODULUS.as_ref();
        let mut buffer = [[0; MOST_BYTES]; 16];
        let mut filled = 0;
        let buffer = &mut buffer.as_flattened_mut()[..elements.len().min(16) * Self::BYTES];
        while filled < elements.len() {
            let bytes = &mut buffer[..(elements.len() - filled).min(16) * Self::BYTES];
            source(bytes);
            for bytes in bytes.chunks_exact(Self::BYTES) {
                let mut candidate = uint(bytes);
                candidate.as_mut_words()[LIMBS - 1] &=
                    u64::MAX >> const { Self::MODULUS.as_ref().leading_zeros() };
                elements[filled] = Self::from_montgomery(candidate);
                filled += usize::from(candidate < *modulus);
            }
        }
        buffer.fill(0);
        zeroize::optimization_barrier(buffer);
    }

    fn encode(elements: &[Self]) -> Cow<'_, [u8]> {
        let mut bytes = Vec::with_capacity(elements.len() * Self::BYTES);
        elements
            .iter()
            .for_each(|element| append(element.as_montgomery(), &mut bytes));
        bytes.into()
    }

    fn decode(bytes: &[u8]) -> Option<Cow<'_, [Self]>> {
        let integers = bytes.chunks_exact(Self::BYTES);
        let mut canonical = integers.remainder().is_empty();
        let elements = integers
            .map(uint)
            .inspect(|integer| canonical &= integer < Self::MODULUS.as_ref())
            .map(Self::from_montgomery)
            .collect_vec();
        canonical.then(|| elements.into())
    }
}

impl<M: Prime<LIMBS>, const LIMBS: usize> Field for ConstMontyForm<M, LIMBS> {
    const ZERO: Self = Self::ZERO;
    const ONE: Self = Self::ONE;
    const UNIFORM_BLOCKS: usize = Self::BYTES.div_ceil(16) + !M::IS_NEAR_A_POWER_OF_TWO as usize;

    fn modulus() -> BigUint {
        let mut bytes = Vec::new();
        append(Self::MODULUS.as_ref(), &mut bytes);
        BigUint::from_bytes_le(&bytes)
    }

    fn reduce(integer: &[u8]) -> Self {
        let radix = Self::from_montgomery(*M::PARAMS.r2());
        integer
            .chunks(Self::BYTES)
            .rev()
            .map(|digit| Self::new(&uint(digit)))
            .reduce(|high, digit| high * radix + digit)
            .unwrap_or_default()
    }

    /// The result is an integer over Montgomery's radix. Near a power of two that integer has as many bits, and if the modulus
    /// is below that power, it is left unreduced with a chance of `2^-121` at most. Otherwise the last block is its high part.
    #[inline]
    fn from_uniform(blocks: &[[u8; 16]]) -> Self {
        let low_bits = const {
            let modulus = Self::MODULUS.as_ref();
            let bits = modulus.bit_width_vartime();
            bits - !(M::IS_NEAR_A_POWER_OF_TWO && modulus.bit_vartime(bits - 2)) as u32
        };
        let mut low = uint(&blocks.as_flattened()[..Self::BYTES]);
        low.as_mut_words()[LIMBS - 1] &= u64::MAX >> (64 * LIMBS as u32 - low_bits);
        let low = Self::from_montgomery(low);
        if M::IS_NEAR_A_POWER_OF_TWO {
            return low;
        }
        let weight = const {
            Self::new(&Uint::ONE.shl_vartime(Self::MODULUS.as_ref().bit_width_vartime() - 1))
        };
        low + Self::from_montgomery(uint(&blocks[Self::UNIFORM_BLOCKS - 1])) * weight
    }

    #[inline]
    fn times_bit(self, bit: u8) -> Self {
        let mask = std::hint::black_box(u64::from(bit).wrapping_neg());
        Self::from_montgomery(Uint::from_words(
            self.as_montgomery().to_words().map(|word| word & mask),
        ))
    }

    fn to_integer(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        append(&self.retrieve(), &mut bytes);
        bytes
    }

    /// By sliding windows, each of which ends in a set bit.
    fn pow(self, exponent: &BigUint) -> Self {
        let width = if exponent.bits() > 32 { 5 } else { 1 };
        let mut odd_powers = [self; 16];
        let square = M::public_squares(self, 1);
        for at in 1..1 << (width - 1) {
            odd_powers[at] = M::public_product(odd_powers[at - 1], square);
        }
        let mut power = None;
        let mut left = exponent.bits();
        while let Some(top) = (0..left).rfind(|&bit| exponent.bit(bit)) {
            let window = (top + 1).saturating_sub(width)..=top;
            let low = window
                .into_iter()
                .find(|&bit| exponent.bit(bit))
                .unwrap_or(top);
            let digit =
                (low + 1..=top).rfold(0, |digit, bit| 2 * digit + usize::from(exponent.bit(bit)));
            let shifted = power.map(|power| M::public_squares(power, (left - low) as u32));
            power = Some(shifted.map_or(odd_powers[digit], |power| {
                M::public_product(power, odd_powers[digit])
            }));
            left = low;
        }
        power.map_or(Self::ONE, |power| M::public_squares(power, left as u32))
    }

    fn symbol(self) -> Self {
        match M::public_symbol(self) {
            JacobiSymbol::One => Self::ONE,
            JacobiSymbol::MinusOne => -Self::ONE,
            JacobiSymbol::Zero => Self::ZERO,
        }
    }

    fn dot(pairs: &[(Self, Self)]) -> Self {
        Self::lincomb(pairs)
    }

    fn invert(self) -> Self {
        Self::invert(&self).unwrap_or(Self::ZERO)
    }

    fn sqrt(self) -> Option<Self> {
        Self::sqrt(&self).into()
    }
}
