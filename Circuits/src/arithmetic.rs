//! Arithmetic on unsigned integers. A result is as wide as the widest operand, so it wraps around;
//! [`widen`] an operand to keep the carries.

use itertools::Itertools;
use num_bigint::BigUint;

use crate::{Builder, Goal, Wire};

/// A way to find the carries of an addition of `n`-bit numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adder {
    /// `n - 1` ANDs, one after another.
    Ripple,
    /// About `4n` ANDs at depth `2 log n`.
    BrentKung,
    /// About `n log n` ANDs at depth `log n`.
    Sklansky,
}

impl From<Goal> for Adder {
    fn from(goal: Goal) -> Self {
        match goal {
            Goal::Size => Self::Ripple,
            Goal::Depth => Self::Sklansky,
        }
    }
}

/// `word` cut or filled with zeros to `width` wires.
pub fn widen(word: &[Wire], width: usize) -> Vec<Wire> {
    let mut word = word.to_vec();
    word.resize(width, Wire::ZERO);
    word
}

/// The low `width` bits of `value`, as constant wires.
pub fn constant(value: &BigUint, width: usize) -> Vec<Wire> {
    (0..width as u64)
        .map(|bit| Wire::constant(value.bit(bit)))
        .collect()
}

/// Whether a run of columns makes a carry of its own, and whether it passes one on. Never both.
#[derive(Clone, Copy)]
struct Run {
    generates: Wire,
    propagates: Wire,
}

impl Builder {
    /// `a + b + carry`.
    pub fn add(&mut self, a: &[Wire], b: &[Wire], carry: Wire, adder: Adder) -> Vec<Wire> {
        let width = a.len().max(b.len());
        let a = widen(a, width);
        let b = widen(b, width);
        let differs = self.xor_words(&a, &b);
        let mut carries = vec![carry];
        if adder == Adder::Ripple {
            for column in 0..width {
                carries.push(self.select(differs[column], carries[column], a[column]));
            }
        } else {
            // The incoming carry has a column of its own, which needs no AND. That saves a layer:
            // the 63 carries of a 64-bit sum come at depth 6.
            let mut runs = vec![Run {
                generates: carry,
                propagates: Wire::ZERO,
            }];
            for column in 0..width.saturating_sub(1) {
                runs.push(Run {
                    generates: self.and(a[column], b[column]),
                    propagates: differs[column],
                });
            }
            self.prefixes(&mut runs, adder);
            carries = runs.iter().map(|run| run.generates).collect();
        }
        self.xor_words(&differs, &carries)
    }

    /// `a - b`.
    pub fn subtract(&mut self, a: &[Wire], b: &[Wire], adder: Adder) -> Vec<Wire> {
        let complement = self.not_word(&widen(b, a.len().max(b.len())));
        self.add(a, &complement, Wire::ONE, adder)
    }

    /// Whether `a < b`.
    pub fn less_than(&mut self, a: &[Wire], b: &[Wire], adder: Adder) -> Wire {
        let width = a.len().max(b.len());
        self.subtract(&widen(a, width + 1), b, adder)[width]
    }

    /// The sum of `operands` and `carry`.
    ///
    /// Carry-save adders take the three operands that are ready first until two are left, so a late
    /// operand passes through few of them. Operands that may be public should come first.
    pub fn sum(&mut self, operands: &[&[Wire]], carry: Wire, adder: Adder) -> Vec<Wire> {
        let width = operands
            .iter()
            .map(|operand| operand.len())
            .max()
            .unwrap_or(0);
        let mut pool = operands
            .iter()
            .map(|operand| widen(operand, width))
            .collect_vec();
        pool.resize(pool.len().max(2), widen(&[], width));
        while pool.len() > 2 {
            pool.sort_by_cached_key(|word| word.iter().map(|&wire| self.depth(wire)).max());
            let [a, b, c] = [(); 3].map(|()| pool.remove(0));
            let differs = self.xor_words(&a, &b);
            let mut carries = vec![Wire::ZERO];
            for column in 0..width {
                carries.push(self.select(differs[column], c[column], a[column]));
            }
            pool.extend([self.xor_words(&differs, &c), widen(&carries, width)]);
        }
        self.add(&pool[0], &pool[1], carry, adder)
    }

    /// `value` modulo a constant, by one conditional subtraction for each bit of the quotient.
    pub fn remainder(&mut self, value: &[Wire], modulus: &BigUint, adder: Adder) -> Vec<Wire> {
        let width = modulus.bits() as usize;
        let mut rest = widen(value, value.len().max(width) + 1);
        for shift in (0..rest.len() - width).rev() {
            let window = widen(&rest[shift..=shift + width], width + 2);
            let difference = self.subtract(&window, &constant(modulus, width), adder);
            for column in 0..width {
                rest[shift + column] =
                    self.select(difference[width + 1], window[column], difference[column]);
            }
        }
        widen(&rest, width)
    }

    /// Turns each run into the join of itself and all that come before it.
    fn prefixes(&mut self, runs: &mut [Run], adder: Adder) {
        let len = runs.len();
        if len < 2 {
            return;
        }
        if adder == Adder::Sklansky {
            let (low, high) = runs.split_at_mut(len.next_power_of_two() / 2);
            self.prefixes(low, adder);
            self.prefixes(high, adder);
            for run in high {
                *run = self.join(low[low.len() - 1], *run);
            }
        } else {
            let mut pairs = runs
                .chunks_exact(2)
                .map(|pair| self.join(pair[0], pair[1]))
                .collect_vec();
            self.prefixes(&mut pairs, adder);
            for index in 1..len {
                let before = pairs[(index - 1) / 2];
                runs[index] = if index % 2 == 1 {
                    before
                } else {
                    self.join(before, runs[index])
                };
            }
        }
    }

    fn join(&mut self, low: Run, high: Run) -> Run {
        let passed = self.and(high.propagates, low.generates);
        Run {
            generates: self.xor(high.generates, passed),
            propagates: self.and(high.propagates, low.propagates),
        }
    }
}
