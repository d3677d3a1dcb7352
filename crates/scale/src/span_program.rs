//! The linear sharing that the players use, and the opening of its shares in the exponent.
//!
//! The shares are a matrix times a random vector, whose entries add up to the secret. In a Q2 structure
//! the honest players' rows determine that sum. So shares that are the image of *any* vector give the
//! right secret, and a cheater's wrong share is not in the image.

use num_bigint::{BigInt, BigUint};
use quorate_algebra::{Field, Point};

/// Opens shares in the exponent, on any curve.
pub trait PointSharing {
    /// The length of each player's points.
    fn bytes(&self) -> Vec<usize>;
    /// The points of one player's shares.
    fn encode(&self, shares: &[BigUint]) -> Vec<u8>;
    /// The secret's point, from the points of all the players, unless they fit no sharing.
    fn open(&self, points: &[u8]) -> Option<Vec<u8>>;
}

pub struct SpanProgram<P: Point> {
    /// How many rows each player has.
    rows: Vec<usize>,
    /// The combination of the shares that is the secret.
    recombination: Vec<P::Scalar>,
    /// The combinations that are zero.
    parity: Vec<Vec<P::Scalar>>,
}

impl<F: Field, P: Point<Scalar = F>> SpanProgram<P> {
    /// Reads `SharingData.txt`: the prime, three settings, the matrix after its size, and each player's rows.
    pub fn read(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().skip(4);
        let count = |number: Option<&str>| usize::try_from(number?.parse::<BigInt>().ok()?).ok();
        let height = count(numbers.next())?;
        let width = count(numbers.next())?;
        let mut element = |_| {
            let number: BigInt = numbers.next()?.parse().ok()?;
            let magnitude = F::reduce(&number.magnitude().to_bytes_le());
            Some(if number < BigInt::ZERO {
                -magnitude
            } else {
                magnitude
            })
        };
        let matrix: Vec<_> = (0..height)
            .map(|_| (0..width).map(&mut element).collect())
            .collect::<Option<_>>()?;
        let rows: Vec<_> = (0..count(numbers.next())?)
            .map(|_| count(numbers.next()))
            .collect::<Option<_>>()?;
        (rows.iter().sum::<usize>() == height).then(|| Self::new(&matrix, rows))?
    }

    /// Eliminates row by row, keeping beside each row the combination of the first rows that it is.
    fn new(matrix: &[Vec<F>], rows: Vec<usize>) -> Option<Self> {
        let height = matrix.len();
        let width = matrix.first()?.len();
        let reduced = |mut row: Vec<F>, pivots: &[(usize, Vec<F>)]| {
            for (place, pivot) in pivots {
                let factor = row[*place];
                for (x, &pivot) in row.iter_mut().zip(pivot) {
                    *x = *x - factor * pivot;
                }
            }
            (row[..width].iter().position(|&x| x != F::ZERO), row)
        };
        let mut pivots = Vec::new();
        let mut parity = Vec::new();
        for (index, row) in matrix.iter().enumerate() {
            let unit = (0..height).map(|other| if other == index { F::ONE } else { F::ZERO });
            match reduced(row.iter().copied().chain(unit).collect(), &pivots) {
                (Some(place), row) => {
                    let inverse = row[place].invert();
                    pivots.push((place, row.iter().map(|&x| x * inverse).collect()));
                }
                (None, row) => parity.push(row[width..].to_vec()),
            }
        }
        let (None, target) = reduced(
            [vec![-F::ONE; width], vec![F::ZERO; height]].concat(),
            &pivots,
        ) else {
            return None;
        };
        Some(Self {
            rows,
            recombination: target[width..].to_vec(),
            parity,
        })
    }
}

impl<F: Field, P: Point<Scalar = F>> PointSharing for SpanProgram<P> {
    fn bytes(&self) -> Vec<usize> {
        self.rows.iter().map(|rows| rows * P::BYTES).collect()
    }

    fn encode(&self, shares: &[BigUint]) -> Vec<u8> {
        shares
            .iter()
            .flat_map(|share| P::generator_times(F::reduce(&share.to_bytes_le())).encode())
            .collect()
    }

    fn open(&self, points: &[u8]) -> Option<Vec<u8>> {
        let points: Vec<P> = points
            .chunks(P::BYTES)
            .map(P::decode)
            .collect::<Option<_>>()?;
        let combination = |weights: &Vec<F>| {
            weights
                .iter()
                .zip(&points)
                .fold(P::default(), |sum, (&weight, &point)| match weight {
                    _ if weight == F::ZERO => sum,
                    _ if weight == F::ONE => sum + point,
                    _ if weight == -F::ONE => sum - point,
                    _ => sum + point.combine(F::ZERO, weight),
                })
        };
        self.parity
            .iter()
            .all(|check| combination(check) == P::default())
            .then(|| combination(&self.recombination).encode())
    }
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Ed25519;

    use super::*;

    #[test]
    fn right_shares_open_and_any_wrong_one_is_noticed() {
        // The vector is (5, 7, 11), or (5, 7) for Shamir's rows (1, 1 + i), so the secret is 23 or 12.
        for (matrix, shares, secret) in [
            (
                "6 3  0 1 0  0 0 1  1 0 0  0 0 1  1 0 0  0 1 0  3  2 2 2",
                vec![7, 11, 5, 11, 5, 7],
                23,
            ),
            ("3 2  1 2  1 3  1 4  3  1 1 1", vec![19, 26, 33], 12),
            ("3 2  1 2  3 -1  1 4  3  1 1 1", vec![19, 8, 33], 12),
        ] {
            let sharing = SpanProgram::<Ed25519>::read(&format!("7 0 0 0 {matrix}")).unwrap();
            let point = |value: u64| Ed25519::generator_times(Field::small(value));
            let points: Vec<_> = shares.into_iter().map(point).collect();
            let open = |points: &[Ed25519]| {
                sharing.open(&Vec::from_iter(
                    points.iter().flat_map(|point| point.encode()),
                ))
            };
            assert_eq!(open(&points), Some(point(secret).encode()));
            for wrong in 0..points.len() {
                let mut points = points.clone();
                points[wrong] += point(1);
                assert_eq!(open(&points), None);
            }
        }
    }
}
