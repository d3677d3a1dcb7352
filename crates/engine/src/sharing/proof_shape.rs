//! The parameters of the zero-knowledge check of ANDs.

/// The words in each of the 64 rows of a tile, and the bytes of products that it holds.
pub(crate) const ROW: usize = 64;
pub(crate) const TILE: usize = 64 * ROW * 8;
/// The most elements that are left for the last step.
const LAST: usize = 16;
/// The weights miss an error with probability `2^-64`, and each of at most 15 steps with twice that.
const SOUND_BITS: usize = 59;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub tiles: usize,
    pub repetitions: usize,
}

impl Shape {
    /// For so many bytes of products, which are fewer than 2^40.
    pub fn new(bytes: usize, sec: usize) -> Self {
        Self {
            tiles: bytes.div_ceil(TILE),
            repetitions: sec.div_ceil(SOUND_BITS),
        }
    }

    /// The rows of each step between the first and the last. More rows save rounds, but the work for each
    /// element grows with them.
    pub fn steps(self) -> impl Iterator<Item = usize> {
        self.lengths().filter(|&len| len > LAST).map(rows)
    }

    /// The elements in each vector at the last step.
    pub fn last(self) -> usize {
        self.lengths().last().unwrap_or(0)
    }

    fn lengths(self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.tiles * 64 * ROW), |&len| {
            (len > LAST).then(|| row_len(len, rows(len)))
        })
    }

    /// The elements that one repetition opens: a product with its factors, and each step's errors.
    pub fn opened(self) -> usize {
        3 + 64 + self.steps().count() + 1
    }
}

fn rows(len: usize) -> usize {
    if len > 1 << 14 {
        8
    } else {
        len.div_ceil(LAST).min(32)
    }
}

/// The length of each of so many `rows`. The last may fall short, and counts as filled with zeros.
pub(crate) fn row_len(len: usize, rows: usize) -> usize {
    len.div_ceil(rows)
        .next_multiple_of(quorate_simd::clmul::WORDS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repetitions_reach_the_security_asked_for() {
        for (log, sec) in itertools::iproduct!(0..40, 40..=128) {
            let shape = Shape::new((1 << log) + log, sec);
            let error = (1 + 2 * (shape.steps().count() + 2)) as f64;
            assert!(
                shape.repetitions as f64 * (64.0 - error.log2()) >= sec as f64,
                "2^{log} bytes at {sec}"
            );
        }
    }
}
