//! Random values with a structure, which cost messages in preprocessing: bits as scalars, daBits and edaBits.

use crate::graph::{EDABIT_CARRIES, Kind, Op};
use crate::{Bits, Program, Scalar};

const SCALAR: Kind = Kind::Scalars(1);
/// The most that statistical security and the carries of a sum of components add to a mask's bits.
const MOST_WIDENING: usize = 128 + EDABIT_CARRIES + 1;

impl Program {
    /// A fresh scalar that is 0 or 1 with equal chance, and that nobody knows.
    pub fn random_bit(&self) -> Scalar<'_> {
        Scalar(self.push(
            Op::RandomInteger {
                bits: 1,
                hides: None,
            },
            &[],
            SCALAR,
        ))
    }

    /// A fresh integer that statistically hides any value of `hides` bits to which it is added. The sum does not wrap around.
    ///
    /// Its low `bits` are each a [`Program::random_bit`]. If the run's statistical security needs more, the back end adds them in its cheapest way.
    pub fn statistical_mask(&self, bits: usize, hides: usize) -> Scalar<'_> {
        let most = bits.max(hides + MOST_WIDENING) as u64;
        assert!(
            bits > 0 && most + 1 < self.curve().order().bits(),
            "a mask has bits, and does not wrap around"
        );
        Scalar(self.push(
            Op::RandomInteger {
                bits,
                hides: Some(hides),
            },
            &[],
            SCALAR,
        ))
    }

    /// A fresh uniform bit that nobody knows, both as a bit and as a scalar.
    pub fn dabit(&self) -> (Bits<'_>, Scalar<'_>) {
        self.prefer_dabits();
        self.in_both_domains(Op::DaBit, 1)
    }

    /// A fresh integer, both as bits and reduced as a scalar, of which no coalition knows `len` uniform bits. It has 8 bits more, for its carries.
    pub fn edabit(&self, len: usize) -> (Bits<'_>, Scalar<'_>) {
        assert!(len > 0, "a secret is not empty");
        self.in_both_domains(Op::EdaBit(len), len + EDABIT_CARRIES)
    }

    /// Makes the program's conversions use daBits, unless its user chooses otherwise.
    pub fn prefer_dabits(&self) {
        self.graph.borrow_mut().prefers_dabits = true;
    }

    fn in_both_domains(&self, op: Op, len: usize) -> (Bits<'_>, Scalar<'_>) {
        let pair = self.push(op, &[], Kind::Tuple);
        (
            Bits::of(pair.then(Op::Pick(0), Kind::Bits(len))),
            Scalar(pair.then(Op::Pick(1), SCALAR)),
        )
    }
}
