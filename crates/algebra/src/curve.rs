//! The prime-order groups of the curves. The arithmetic is the curve crates'.

use std::iter::zip;
use std::ops::{Add, Sub};

use crypto_bigint::modular::ConstMontyForm;
use curve25519_dalek::edwards::CompressedEdwardsY;
use group::ff::PrimeField;
use group::{Curve as _, Group, GroupEncoding};
use primeorder::BasepointTable;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::Field;

/// The name of a curve, and so of the field of its scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum Curve {
    /// edwards25519.
    Ed25519,
    /// edwards448.
    Ed448,
    /// secp256k1.
    Secp256k1,
    /// NIST P-256.
    P256,
    /// No curve, but the field [`Field127`], for programs that need no points.
    Field127,
}

/// Evaluates `$body` with `$point` as the name of the [`Point`] type of `$curve`. It gives `None` for a field alone.
#[macro_export]
macro_rules! with_curve {
    ($curve:expr, $point:ident => $body:expr) => {
        $crate::with_curve!($curve, $point => $body, [Ed25519, Ed448, Secp256k1, P256])
    };
    ($curve:expr, $point:ident => $body:expr, [$($name:ident),*]) => {
        match $curve {
            $($crate::Curve::$name => {
                type $point = $crate::$name;
                Some($body)
            })*
            $crate::Curve::Field127 => None,
        }
    };
}

/// Evaluates `$body` with `$field` as the name of the [`Field`] type of the scalars of `$curve`.
#[macro_export]
macro_rules! with_field {
    ($curve:expr, $field:ident => $body:expr) => {
        $crate::with_field!($curve, $field => $body, [Ed25519, Ed448, Secp256k1, P256])
    };
    ($curve:expr, $field:ident => $body:expr, [$($name:ident),*]) => {
        match $curve {
            $($crate::Curve::$name => {
                type $field = $crate::scalars::$name;
                $body
            })*
            $crate::Curve::Field127 => {
                type $field = $crate::Field127;
                $body
            }
        }
    };
}

impl Curve {
    /// The order of the group, which is the modulus of the scalars.
    pub fn order(self) -> num_bigint::BigUint {
        with_field!(self, F => F::modulus())
    }

    /// The bytes in a scalar.
    pub fn scalar_bytes(self) -> usize {
        with_field!(self, F => <F as crate::Ring>::BYTES)
    }

    /// The bytes in an encoded point, if there are points.
    pub fn point_bytes(self) -> Option<usize> {
        with_curve!(self, P => P::BYTES)
    }

    /// The encoding of the generator times a little-endian integer, if there are points.
    pub fn generator_times(self, integer: &[u8]) -> Option<Vec<u8>> {
        with_curve!(self, P => P::generator_times(Field::reduce(integer)).encode())
    }
}

/// From so many points on, sums of them are quicker to check than each.
const MANY_POINTS: usize = 256;

/// A point of a curve. `Default` gives the identity.
pub trait Point:
    Copy + Default + PartialEq + Add<Output = Self> + Sub<Output = Self> + Send + Sync + 'static
{
    /// The integers modulo the group's order.
    type Scalar: Field;
    /// The bytes in an encoding.
    const BYTES: usize;
    /// Whether the curve has points outside the group.
    const HAS_COFACTOR: bool;

    /// `scalar · G`, in constant time.
    fn generator_times(scalar: Self::Scalar) -> Self;
    /// `scalar · self`, in constant time, for a point of the group.
    fn times(self, scalar: Self::Scalar) -> Self;
    /// `a · G + b · self`, for public values only. On Ed448, `self` must lie in the group.
    fn combine(self, a: Self::Scalar, b: Self::Scalar) -> Self {
        Self::generator_times(a) + self.times(b)
    }
    /// The standard compressed encoding: RFC 8032's, or SEC 1's.
    fn encode(self) -> Vec<u8>;
    /// The point of the curve that has exactly this encoding. It may lie outside the group.
    fn decode_on_curve(bytes: &[u8]) -> Option<Self>;
    /// Whether the point lies in the prime-order group.
    fn in_group(self) -> bool;

    /// The point of the group that has exactly this encoding.
    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::decode_on_curve(bytes).filter(|point| point.in_group())
    }

    /// The encodings of `points`, one after another.
    fn encode_all(points: &[Self]) -> Vec<u8> {
        points.iter().flat_map(|point| point.encode()).collect()
    }

    /// [`Point::decode`] on each encoding in `bytes`. `random` fills bytes that the sender cannot know.
    ///
    /// Among many points, 128 random subset sums are checked in place of each point. One that lies outside
    /// the group takes each sum out of it with probability one half or more.
    fn decode_all(bytes: &[u8], mut random: impl FnMut(&mut [u8])) -> Option<Vec<Self>> {
        let points: Vec<_> = bytes
            .chunks(Self::BYTES)
            .map(Self::decode_on_curve)
            .collect::<Option<_>>()?;
        if points.len() < MANY_POINTS || !Self::HAS_COFACTOR {
            return points
                .iter()
                .all(|point| point.in_group())
                .then_some(points);
        }
        // A point's byte says which of eight sums it joins.
        let mut choices = vec![0; points.len()];
        let mut hold = true;
        for _ in 0..128 / 8 {
            random(&mut choices);
            let mut buckets = vec![Self::default(); 256];
            for (&point, &choice) in points.iter().zip(&choices) {
                let bucket = &mut buckets[usize::from(choice)];
                *bucket = *bucket + point;
            }
            while buckets.len() > 1 {
                let upper = buckets.split_off(buckets.len() / 2);
                for (lower, &upper) in buckets.iter_mut().zip(&upper) {
                    *lower = *lower + upper;
                }
                hold &= upper.into_iter().fold(Self::default(), Add::add).in_group();
            }
        }
        hold.then_some(points)
    }
}

/// Each order, with a primitive element.
mod orders {
    use crypto_bigint::modular::ConstMontyForm;
    use crypto_bigint::{U128, U256, U448, const_prime_monty_params as prime};
    use fiat_crypto::curve25519_scalar_64 as fiat;

    use super::scalars;
    use crate::field::Prime;

    prime!(
        Ed25519,
        U256,
        "1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed",
        2
    );
    prime!(
        Secp256k1,
        U256,
        "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141",
        7
    );
    prime!(
        P256,
        U256,
        "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551",
        7
    );
    prime!(
        Ed448,
        U448,
        "3fffffffffffffffffffffffffffffffffffffffffffffffffffffff\
         7cca23e9c44edb49aed63690216cc2728dc58f552378c292ab5844f3",
        2
    );

    prime!(Field127, U128, "8000000000000000000000000000002d", 2);

    /// The Legendre PRF is mostly symbols, which are several times as fast on native integers. Montgomery's radix is a square.
    impl Prime<2> for Field127 {
        const IS_NEAR_A_POWER_OF_TWO: bool = true;

        fn public_symbol(x: super::Field127) -> crypto_bigint::JacobiSymbol {
            let modulus: &U128 = super::Field127::MODULUS.as_ref();
            crate::field::jacobi((*x.as_montgomery()).into(), (*modulus).into())
        }
    }

    impl Prime<4> for Secp256k1 {
        const IS_NEAR_A_POWER_OF_TWO: bool = true;
    }

    impl Prime<4> for P256 {}

    impl Prime<7> for Ed448 {
        const IS_NEAR_A_POWER_OF_TWO: bool = true;
    }

    /// Rescue's online time is mostly public powers, and Fiat's products are faster. Nothing keeps a
    /// compiler from giving them branches, so secrets stay with `crypto-bigint`.
    impl Prime<4> for Ed25519 {
        const IS_NEAR_A_POWER_OF_TWO: bool = true;

        #[inline]
        fn public_product(a: scalars::Ed25519, b: scalars::Ed25519) -> scalars::Ed25519 {
            let [a, b] = [a, b].map(|x| {
                fiat::fiat_25519_scalar_montgomery_domain_field_element(
                    x.as_montgomery().to_words(),
                )
            });
            let mut product = a;
            fiat::fiat_25519_scalar_mul(&mut product, &a, &b);
            ConstMontyForm::from_montgomery(U256::from_words(product.0))
        }

        #[inline]
        fn public_squares(x: scalars::Ed25519, times: u32) -> scalars::Ed25519 {
            (0..times).fold(x, |x, _| Self::public_product(x, x))
        }
    }
}

/// A point of edwards25519.
pub type Ed25519 = curve25519_dalek::EdwardsPoint;
/// A point of edwards448.
pub type Ed448 = ed448_goldilocks::EdwardsPoint;
/// A point of secp256k1.
pub type Secp256k1 = k256::ProjectivePoint;
/// A point of NIST P-256.
pub type P256 = p256::ProjectivePoint;

/// The integers modulo the order of each curve.
#[expect(missing_docs, reason = "the names say it")]
pub mod scalars {
    use super::{ConstMontyForm, orders};

    pub type Ed25519 = ConstMontyForm<orders::Ed25519, 4>;
    pub type Ed448 = ConstMontyForm<orders::Ed448, 7>;
    pub type Secp256k1 = ConstMontyForm<orders::Secp256k1, 4>;
    pub type P256 = ConstMontyForm<orders::P256, 4>;
}

/// The integers modulo 2^127 + 45.
pub type Field127 = ConstMontyForm<orders::Field127, 2>;

/// A scalar as a curve crate's own type, which is little- or big-endian as its one shows.
fn native<S: PrimeField>(scalar: impl Field) -> S {
    let integer = Zeroizing::new(scalar.to_integer());
    let mut bytes = S::Repr::default();
    bytes.as_mut()[..integer.len()].copy_from_slice(&integer);
    if S::ONE.to_repr().as_ref()[0] == 0 {
        bytes.as_mut().reverse();
    }
    S::from_repr(bytes).expect("both types have the same modulus")
}

impl Point for Ed25519 {
    type Scalar = scalars::Ed25519;
    const BYTES: usize = 32;
    const HAS_COFACTOR: bool = true;

    fn generator_times(scalar: Self::Scalar) -> Self {
        Self::mul_base(&native(scalar))
    }

    fn times(self, scalar: Self::Scalar) -> Self {
        self * native::<curve25519_dalek::Scalar>(scalar)
    }

    fn combine(self, a: Self::Scalar, b: Self::Scalar) -> Self {
        Self::vartime_double_scalar_mul_basepoint(&native(b), &self, &native(a))
    }

    fn encode(self) -> Vec<u8> {
        self.compress().0.to_vec()
    }

    fn encode_all(points: &[Self]) -> Vec<u8> {
        Self::compress_batch_alloc(points)
            .into_iter()
            .flat_map(|point| point.0)
            .collect()
    }

    fn decode_on_curve(bytes: &[u8]) -> Option<Self> {
        CompressedEdwardsY::from_slice(bytes)
            .ok()?
            .decompress_rfc8032()
    }

    fn in_group(self) -> bool {
        // (q - 1) · P = -P exactly in the group, and variable time is fine for a public point.
        self.combine(Self::Scalar::ZERO, -Self::Scalar::ONE) == -self
    }
}

impl Point for Ed448 {
    type Scalar = scalars::Ed448;
    const BYTES: usize = 57;
    const HAS_COFACTOR: bool = true;

    /// The table has a row of multiples for each byte, which is two digits from -8 to 7. The last carry is 0, since a
    /// scalar has 446 bits.
    fn generator_times(scalar: Self::Scalar) -> Self {
        static TABLE: BasepointTable<Ed448, 57> = BasepointTable::new();
        let mut sums = [Self::IDENTITY; 2];
        let mut carry = 0;
        for (row, byte) in zip(&*TABLE, &*Zeroizing::new(scalar.to_integer())) {
            for (sum, digit) in zip(&mut sums, [byte & 15, byte >> 4]) {
                let digit = digit.cast_signed() + carry;
                carry = (digit + 8) >> 4;
                *sum += row.select(digit - (carry << 4));
            }
        }
        sums[0] + (0..4).fold(sums[1], |high, _| high.double())
    }

    fn times(self, scalar: Self::Scalar) -> Self {
        self.scalar_mul(&native(scalar))
    }

    fn encode(self) -> Vec<u8> {
        Self::encode_all(&[self])
    }

    fn encode_all(points: &[Self]) -> Vec<u8> {
        let mut affine = vec![Default::default(); points.len()];
        Self::batch_normalize(points, &mut affine);
        affine.iter().flat_map(|point| point.compress().0).collect()
    }

    fn decode_on_curve(bytes: &[u8]) -> Option<Self> {
        let encoding = ed448_goldilocks::CompressedEdwardsY(bytes.try_into().ok()?);
        let point = encoding.decompress_unchecked().into_option()?;
        (bool::from(point.is_on_curve()) && point.compress() == encoding)
            .then(|| point.to_edwards())
    }

    fn in_group(self) -> bool {
        self.is_torsion_free().into()
    }
}

/// A curve of prime order, through the traits of the `group` crate.
macro_rules! point_of_group {
    ($point:ident) => {
        impl Point for $point {
            type Scalar = scalars::$point;
            const BYTES: usize = 33;
            const HAS_COFACTOR: bool = false;

            fn generator_times(scalar: Self::Scalar) -> Self {
                <Self as Group>::mul_by_generator(&native(scalar))
            }

            fn times(self, scalar: Self::Scalar) -> Self {
                self * native::<<Self as Group>::Scalar>(scalar)
            }

            fn encode(self) -> Vec<u8> {
                GroupEncoding::to_bytes(&self).to_vec()
            }

            fn decode_on_curve(bytes: &[u8]) -> Option<Self> {
                let point: Option<Self> = GroupEncoding::from_bytes(&bytes.try_into().ok()?).into();
                point.filter(|point| point.encode() == bytes)
            }

            fn in_group(self) -> bool {
                true
            }
        }
    };
}

point_of_group!(Secp256k1);
point_of_group!(P256);
