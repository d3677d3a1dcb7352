//! Openings in the exponent. Each party *lifts* its parts to points, which needs no message and can be done in
//! preprocessing, and then the points are opened as scalars would be.

use std::any::Any;
use std::iter::zip;

use quorate_algebra::{
    Ed448, Ed25519, Field, Field127, Multiples, P256, Point, Secp256k1, scalars,
};

use super::{Accepted, Arithmetic, Party, Shared, Shares};
use crate::error::{Check, Result, Unusable};
use crate::system_random;
use crate::workers::Workers;

/// About the nanoseconds of one operation on a point.
pub(super) const POINT: usize = 15_000;

/// Lifted shares or public points, on the curve of some [`Exponent`].
pub(crate) type Points = Box<dyn Any>;

/// The points of each part of some scalars, and their encodings.
pub(super) struct Lifted<P> {
    pub points: Vec<Vec<P>>,
    pub encoded: Vec<Vec<u8>>,
}

impl<P: Point> Lifted<P> {
    fn new(workers: &Workers, x: &Shared<P::Scalar>) -> Self {
        let len = x.len();
        let all = workers.map(x.parts.len() * len, POINT, |at| {
            P::generator_times(x.parts[at / len][at % len])
        });
        Self::of(workers, &all, len)
    }

    /// From the points of one part after another.
    fn of(workers: &Workers, all: &[P], len: usize) -> Self {
        Self {
            encoded: encode(workers, all)
                .chunks(len * P::BYTES)
                .map(Vec::from)
                .collect(),
            points: all.chunks(len).map(Vec::from).collect(),
        }
    }

    /// The points of a party that may lie about its shares.
    #[cfg(any(test, feature = "cheat"))]
    fn twisted(self, party: &super::Peers) -> Self {
        let len = self.points[0].len();
        let errors = party
            .channel
            .opened(vec![vec![P::Scalar::ZERO; len]; self.points.len()]);
        let twist = |(point, error): (P, P::Scalar)| match error == P::Scalar::ZERO {
            true => point,
            false => point + P::generator_times(error),
        };
        let all = Vec::from_iter(zip(self.points.concat(), errors.concat()).map(twist));
        Self::of(&party.workers, &all, len)
    }
}

pub(super) fn encode<P: Point>(workers: &Workers, points: &[P]) -> Vec<u8> {
    workers
        .ranges(points.len(), POINT / 10, |range| {
            P::encode_all(&points[range])
        })
        .concat()
}

/// The points that a peer has sent, if each is canonical and in the group.
pub(super) fn decode<P: Point>(workers: &Workers, bytes: &[u8]) -> Option<Vec<P>> {
    let shares = workers.ranges(bytes.len() / P::BYTES, POINT, |range| {
        P::decode_all(
            &bytes[range.start * P::BYTES..range.end * P::BYTES],
            system_random,
        )
    });
    Some(shares.into_iter().collect::<Option<Vec<_>>>()?.concat())
}

impl Party {
    /// Opens each component in the exponent.
    async fn open_points<P: Point>(&self, lifted: Lifted<P>, _: &Accepted) -> Result<Vec<P>> {
        let mut sums = vec![P::default(); lifted.points[0].len()];
        let len = sums.len() * P::BYTES;
        let mut add = |points: Vec<P>| {
            for (sum, point) in zip(&mut sums, points) {
                *sum = *sum + point;
            }
        };
        lifted.points.into_iter().for_each(&mut add);
        self.offer(&lifted.encoded, |_| true);
        self.collect(len, |component| {
            add(decode(&self.workers, component).ok_or(Check::Encoding)?);
            Ok(())
        })
        .await?;
        Ok(sums)
    }
}

impl<F: Field> Shares<'_, F> {
    async fn open_lifted<P: Point<Scalar = F>>(
        &self,
        lifted: Lifted<P>,
        accepted: &Accepted,
    ) -> Result<Vec<P>> {
        #[cfg(any(test, feature = "cheat"))]
        let lifted = lifted.twisted(self.bits().party());
        match self {
            Self::Replicated(
                _,
                Arithmetic {
                    shamir: Some(shamir),
                    ..
                },
            ) => shamir.open_points(lifted, accepted).await,
            Self::Replicated(binary, _) => binary.party.open_points(lifted, accepted).await,
            Self::Additive(additive) => additive.macs.open_points(lifted, accepted).await,
        }
    }
}

/// The encodings of `points`, or with `minuends` those of each `minuend · G - point`.
fn encodings<P: Point>(
    workers: &Workers,
    mut points: Vec<P>,
    minuends: Option<&[P::Scalar]>,
) -> Vec<Vec<u8>> {
    if let Some(minuends) = minuends {
        let is_many = points.len() >= Multiples::<P>::WORTH_IT;
        let table = is_many.then(|| Multiples::new(P::generator_times(P::Scalar::ONE)));
        workers.update(&mut points, POINT, |at, point| {
            let minuend = minuends[at];
            let product = table
                .as_ref()
                .map_or_else(|| P::generator_times(minuend), |table| table.times(minuend));
            *point = product - *point;
        });
    }
    encode(workers, &points)
        .chunks(P::BYTES)
        .map(Vec::from)
        .collect()
}

/// A field of scalars, which may be the exponents of a curve.
pub(crate) trait Exponent: Field {
    /// Our shares of each `x · G`.
    fn lift(_: &Workers, _x: &Shared<Self>) -> Result<Points> {
        Err(Unusable::NoPoints.into())
    }

    /// Opens such shares to everyone.
    async fn open_points(_: &Shares<'_, Self>, _lifted: Points, _: &Accepted) -> Result<Points> {
        Err(Unusable::NoPoints.into())
    }

    /// The encodings of `opened` points, or with `minuends` those of each `minuend · G - point`.
    fn encode_points(
        _: &Workers,
        _opened: Points,
        _minuends: Option<&[Self]>,
    ) -> Result<Vec<Vec<u8>>> {
        Err(Unusable::NoPoints.into())
    }
}

fn typed<T: 'static>(points: Points) -> T {
    *points.downcast().expect("a plan has one curve")
}

macro_rules! exponents {
    ($($point:ident),*) => {$(
        impl Exponent for scalars::$point {
            fn lift(workers: &Workers, x: &Shared<Self>) -> Result<Points> {
                Ok(Box::new(Lifted::<$point>::new(workers, x)))
            }

            async fn open_points(shares: &Shares<'_, Self>, lifted: Points, accepted: &Accepted) -> Result<Points> {
                Ok(Box::new(shares.open_lifted::<$point>(typed(lifted), accepted).await?))
            }

            fn encode_points(workers: &Workers, opened: Points, minuends: Option<&[Self]>) -> Result<Vec<Vec<u8>>> {
                Ok(encodings::<$point>(workers, typed(opened), minuends))
            }
        }
    )*};
}

exponents!(Ed25519, Ed448, Secp256k1, P256);
impl Exponent for Field127 {}
