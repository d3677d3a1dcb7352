//! How much the [`Routing`] of a structure sends on each link. For a threshold that is counted without listing the
//! components, of which there can be hundreds of millions.

use itertools::{Itertools, iproduct};
use quorate_algebra::{Replicated, binomial};

use super::Routing;

#[derive(Debug, PartialEq)]
pub(crate) struct Traffic {
    /// Each sender and receiver of a piece of a product.
    pub pieces: Vec<[usize; 2]>,
    pub openings: Vec<Offer>,
    /// As [`Routing::needs_comparison`].
    pub needs_comparison: bool,
}

/// What one party sends another in an opening: so many components, and perhaps a hash of others.
#[derive(Debug, PartialEq)]
pub(crate) struct Offer {
    pub from: usize,
    pub to: usize,
    pub components: usize,
    pub vouches: bool,
}

impl Traffic {
    pub fn new(access: &Replicated) -> Self {
        match access.corrupt() {
            _ if access.is_additive() => Self::with_macs(access.parties()),
            Some(corrupt) => Self::counted(access.parties(), corrupt),
            None => Self::listed(access),
        }
    }

    /// Each party opens its piece with a hash of its MACs, and no product is reshared.
    fn with_macs(parties: usize) -> Self {
        let links = iproduct!(0..parties, 0..parties).filter(|(from, to)| from != to);
        let offer = |(from, to)| Offer {
            from,
            to,
            components: 1,
            vouches: true,
        };
        Self {
            pieces: Vec::new(),
            openings: links.map(offer).collect(),
            needs_comparison: false,
        }
    }

    fn listed(access: &Replicated) -> Self {
        let routings = (0..access.parties())
            .map(|party| Routing::new(access, party))
            .collect_vec();
        let mut pieces = Vec::new();
        let mut openings = Vec::new();
        for (from, routing) in routings.iter().enumerate() {
            pieces.extend(
                routing.held[routing.target]
                    .others
                    .iter()
                    .map(|&to| [from, to]),
            );
            openings.extend(routing.peers.iter().map(|peer| Offer {
                from,
                to: peer.party,
                components: peer.send.len(),
                vouches: !peer.vouch.is_empty(),
            }));
        }
        Self {
            pieces,
            openings,
            needs_comparison: routings[0].needs_comparison,
        }
    }

    fn counted(parties: usize, corrupt: usize) -> Self {
        let holders = parties - corrupt;
        let links = iproduct!(0..parties, 0..parties).filter(|(from, to)| from != to);
        let offer = |(from, to)| {
            let components = turns(parties, corrupt, from, to);
            let vouches = components < binomial(parties - 2, corrupt - 1);
            Offer {
                from,
                to,
                components,
                vouches,
            }
        };
        let pieces = links
            .clone()
            .filter(|&(from, to)| (to + parties - from) % parties < holders);
        Self {
            pieces: pieces.map(<[usize; 2]>::from).collect(),
            openings: links.map(offer).collect(),
            needs_comparison: holders > 2,
        }
    }
}

/// The number of components that `from` sends `to` in an opening.
///
/// Those that `to` lacks are the sets of `corrupt - 1` other parties, in lexicographic order. The sender of each is the
/// holder whose place behind `to` equals the set's rank, modulo the number of holders. So the sets are built party by
/// party, and counted by how many members they still lack and by their rank minus the place of `from`.
fn turns(parties: usize, corrupt: usize, from: usize, to: usize) -> usize {
    let holders = parties - corrupt;
    let behind = |party: usize| (to + parties - party) % parties;
    let mut counts = vec![vec![0; holders]; corrupt];
    counts[corrupt - 1][0] = 1;
    let others = (0..parties).filter(|&party| party != to);
    for (party, later) in others.zip((0..parties - 1).rev()) {
        let mut next = vec![vec![0; holders]; corrupt];
        for (lacking, counts) in counts.iter().enumerate() {
            // A set without this party comes after all those with it.
            let passed = lacking
                .checked_sub(1)
                .map_or(0, |rest| binomial(later, rest));
            let shift = passed + holders - usize::from(behind(party) < behind(from));
            for (difference, count) in counts.iter().enumerate() {
                next[lacking][(difference + shift) % holders] += count;
                if lacking > 0 && party != from {
                    next[lacking - 1][difference] += count;
                }
            }
        }
        counts = next;
    }
    counts[0][0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::threshold;

    #[test]
    fn counting_gives_what_the_routing_sends() {
        for (parties, corrupt) in [
            (3, 1),
            (4, 1),
            (5, 2),
            (6, 2),
            (7, 3),
            (8, 3),
            (9, 4),
            (12, 2),
        ] {
            assert_eq!(
                Traffic::counted(parties, corrupt),
                Traffic::listed(&threshold(parties, corrupt))
            );
        }
        let offers = Traffic::counted(32, 15).openings;
        let sent: usize = offers.iter().map(|offer| offer.components).sum();
        assert_eq!(sent, 32 * binomial(31, 14));
    }
}
