//! Who garbles a circuit, in what pieces, and how much memory that takes.

use std::ops::Range;

use quorate_algebra::Replicated;

use super::ands::bucket_size;
use crate::choices::{Choices, Route};

use crate::plan::Schedule;
use crate::sharing::slices;

/// The most ANDs whose rows are made at once, times garblers. The same for their triples, times peers.
const ROW_SLAB: usize = 3 << 16;
const AND_SLAB: usize = 1 << 16;

pub(crate) struct Garbled {
    /// Its last argument is public, and those before it are masked.
    pub schedule: Schedule,
    pub garblers: Vec<usize>,
}

/// Whether so many `parties` garble with half-gates, one for the other.
pub(super) fn has_half_gates(parties: usize) -> bool {
    parties == 2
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

/// The ranges of so many ANDs that so many `garblers` garble one after another.
pub(super) fn row_slabs(ands: usize, garblers: usize) -> impl Iterator<Item = Range<usize>> {
    slices(ands, ands.div_ceil(ROW_SLAB / garblers.max(3)))
}

/// The same for the triples of so many `parties`.
pub(crate) fn and_slabs(ands: usize, parties: usize) -> impl Iterator<Item = Range<usize>> {
    slices(ands, ands.div_ceil(AND_SLAB / (parties - 1)))
}

/// An estimate from above of what a party needs to garble so many ANDs.
pub(super) fn memory(ands: usize, access: &Replicated, choices: Choices) -> usize {
    let parties = access.parties();
    let garblers = garblers(access, choices.route).len();
    let slab = row_slabs(ands, garblers)
        .next()
        .map_or(0, |slab| slab.len());
    let rows = if has_half_gates(parties) {
        // The tables are in the buffers of the connection too.
        ands * 96
    } else {
        // The rows and our labels stay. A slab's shares, and the messages that carry them, come and go.
        ands * (64 * garblers + 48) + slab * (48 * garblers + 64 * (4 * garblers + parties))
    };
    rows + match choices.route {
        Route::Majority => ands * 5 * access.components(),
        Route::Ot => {
            let slab = and_slabs(ands, parties).next().map_or(1, |slab| slab.len());
            32 * (parties - 1) * (4 * ands + 9 * slab * bucket_size(slab, choices.sec))
        }
    }
}
