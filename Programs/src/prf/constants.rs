//! Public constants: the strings of a SHAKE stream that are below the prime, read as little-endian.

use num_bigint::BigUint;
use quorate_algebra::Curve;
use shake::digest::{ExtendableOutput, Update, XofReader};

pub(super) struct Constants {
    stream: Box<dyn XofReader>,
    curve: Curve,
}

impl Constants {
    /// From SHAKE128 of `label` and the prime.
    pub fn new(label: &str, curve: Curve) -> Self {
        let stream = shake::Shake128::default()
            .chain(label)
            .chain(curve.order().to_bytes_le())
            .finalize_xof();
        Self {
            stream: Box::new(stream),
            curve,
        }
    }

    /// From SHAKE256 of the field's name, as Ciminion has them.
    pub fn of_field(curve: Curve) -> Self {
        let stream = shake::Shake256::default()
            .chain(format!("GF({})", curve.order()))
            .finalize_xof();
        Self {
            stream: Box::new(stream),
            curve,
        }
    }

    pub fn draw(&mut self) -> BigUint {
        let mut bytes = vec![0; self.curve.scalar_bytes()];
        loop {
            self.stream.read(&mut bytes);
            let element = BigUint::from_bytes_le(&bytes);
            if element < self.curve.order() {
                return element;
            }
        }
    }

    pub fn rows<const N: usize>(&mut self, count: usize) -> Vec<[BigUint; N]> {
        (0..count)
            .map(|_| std::array::from_fn(|_| self.draw()))
            .collect()
    }

    pub fn row(&mut self, len: usize) -> Vec<BigUint> {
        (0..len).map(|_| self.draw()).collect()
    }

    /// A Cauchy matrix, which is MDS.
    pub fn cauchy(&mut self, width: usize) -> Vec<Vec<BigUint>> {
        let xs = self.row(width);
        let ys = self.row(width);
        let order = self.curve.order();
        let entry = |x: &BigUint, y: &BigUint| {
            (x + y)
                .modinv(&order)
                .expect("random points have no zero sum")
        };
        xs.iter()
            .map(|x| ys.iter().map(|y| entry(x, y)).collect())
            .collect()
    }
}
