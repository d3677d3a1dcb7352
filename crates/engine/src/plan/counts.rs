//! What the papers count of a protocol, beside its ANDs.

use serde::{Deserialize, Serialize};

use super::{Action, Plan};

/// The operations of one request, in both phases. What checks them, or makes random bits and daBits, is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Products of two secret scalars.
    pub products: usize,
    /// Scalars, points and strings of bits that are opened to everyone, under a mask or not.
    pub openings: usize,
    /// Verified products of two different scalars, from preprocessing.
    pub triples: usize,
    /// Verified squares, from preprocessing.
    pub squares: usize,
    /// Shared random bits that the program draws, as scalars or as bits.
    pub random_bits: usize,
    /// Random bits that are shared in both domains.
    pub dabits: usize,
}

impl Plan {
    pub(crate) fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.count(1, &mut counts);
        counts
    }

    fn count(&self, times: usize, counts: &mut Counts) {
        counts.random_bits += times * self.drawn_bits;
        for step in &self.steps {
            match step.action {
                Action::Multiply => {
                    counts.products += times;
                    if step.args[0] == step.args[1] {
                        counts.squares += times;
                    } else {
                        counts.triples += times;
                    }
                }
                Action::Open(_) => counts.openings += times,
                Action::RandomBits(count) => counts.random_bits += times * count,
                Action::DaBits(count) => counts.dabits += times * count,
                Action::Repeat(ref repeat) => repeat.body.count(times * repeat.count.most, counts),
                Action::Local(_) | Action::Circuit(_) => {}
            }
        }
    }
}
