//! Who garbles a circuit, in what pieces, and how much memory that takes.

use std::ops::Range;

use quorate_algebra::Replicated;

use crate::choices::{Choices, Route};

use crate::plan::Schedule;
use crate::sharing::binomial;

/// The most ANDs that are garbled at once.
const SLAB: usize = 1 << 16;

pub(crate) struct Garbled {
    /// Its last argument is public, and those before it are masked.
    pub schedule: Schedule,
    pub garblers: Vec<usize>,
}

/// Everyone on the paper's route, and otherwise a small qualified set.
pub(crate) fn garblers(access: &Replicated, route: Route) -> Vec<usize> {
    if route == Route::Ot {
        return (0..access.parties()).collect();
    }
    if let Some(corrupt) = access.corrupt() {
        return (0..=corrupt).collect();
    }
    let mut garblers = Vec::new();
    let mut containing = access.unqualified().to_vec();
    while !containing.is_empty() {
        let left = |&party: &usize| containing.iter().filter(|set| set.contains(party)).count();
        let best = (0..access.parties())
            .min_by_key(left)
            .expect("there are parties");
        containing.retain(|set| set.contains(best));
        garblers.push(best);
    }
    garblers.sort();
    garblers
}

/// `len` things, cut into `count` nearly equal ranges.
pub(crate) fn slices(len: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |slice| len * slice / count..len * (slice + 1) / count)
}

/// The ranges of so many ANDs that are garbled one after another.
pub(crate) fn slabs(ands: usize) -> impl Iterator<Item = Range<usize>> {
    slices(ands, ands.div_ceil(SLAB))
}

/// The size of each of `count` buckets of leaky triples (Wang, Ranellucci and Katz). A cheater who
/// attacks `t` triples survives with probability `2^-t`, and fills a given bucket with probability
/// `binom(t, B) / binom(N·B, B)`. It does best with `t = 2B`.
pub(crate) fn leaky_bucket(count: usize, sec: usize) -> usize {
    let is_safe = |&size: &usize| {
        let attacked = size * count.min(2);
        (binomial(attacked, size) * count) << sec <= binomial(count * size, size) << attacked
    };
    (2..)
        .find(is_safe)
        .expect("the bound falls as buckets grow")
}

/// An estimate from above of what a party needs to garble so many ANDs.
pub(super) fn memory(ands: usize, access: &Replicated, choices: Choices) -> usize {
    let parties = access.parties();
    let garblers = garblers(access, choices.route).len();
    let slab = ands.min(SLAB);
    // The rows and our labels stay. A slab's shares, and the messages that carry them, come and go.
    let rows = ands * (64 * garblers + 48) + slab * (48 * garblers + 64 * (4 * garblers + parties));
    rows + match choices.route {
        Route::Majority => ands * 5 * access.components(),
        Route::Ot => 32 * parties * (4 * ands + 7 * slab * leaky_bucket(slab.max(1), choices.sec)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Wang, Ranellucci and Katz give the least batches as 280K, 3.1K and 320 at 40 bits, and as 1.2G,
    /// 780K and 21K at 64.
    #[test]
    fn leaky_buckets_shrink_at_the_published_batches() {
        for (sec, batches) in [
            (40, [280_000, 3_100, 320]),
            (64, [1_200_000_000, 800_000, 21_000]),
        ] {
            for (size, batch) in (3..).zip(batches) {
                assert_eq!(
                    [batch, batch * 9 / 10].map(|count| leaky_bucket(count, sec)),
                    [size, size + 1]
                );
            }
        }
        assert_eq!(leaky_bucket(1, 40), 40);
    }
}
