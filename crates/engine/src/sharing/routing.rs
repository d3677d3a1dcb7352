//! Who computes and sends what. Every party derives the same assignment from the access structure
//! alone, and keeps its own side of it. A *part* is a component's place among those that we hold.

use itertools::Itertools;
use quorate_algebra::Replicated;

use super::Terms;

pub(crate) struct Routing {
    /// The components that we hold.
    pub held: Vec<Held>,
    /// The part that our piece of a product goes into.
    pub target: usize,
    /// Our piece of a product of scalars, and that of a product of bits or of elements of a binary field.
    pub scalar_terms: Terms,
    pub bit_terms: Terms,
    /// Our side of an opening, for each other party.
    pub peers: Vec<PeerRoute>,
    /// Whether some component that is sent to has two holders besides a sender, who could be told
    /// different things. At (3,1) none has.
    pub needs_comparison: bool,
}

pub(crate) struct Held {
    pub component: usize,
    /// The other holders.
    pub others: Vec<usize>,
    /// The parties whose pieces of a product add up to this component. If there is none, it is drawn.
    pub senders: Vec<usize>,
    /// Whether we are the one holder that counts this component in an additive sharing.
    pub ours: bool,
}

pub(crate) struct PeerRoute {
    pub party: usize,
    /// The parts that we both hold.
    pub common: Vec<usize>,
    /// Of the parts that it lacks, those that we send it, and those that we send it a hash of.
    pub send: Vec<usize>,
    pub vouch: Vec<usize>,
    /// Of the components that we lack, those that it sends us, and those that it sends us a hash of.
    pub sends: Vec<usize>,
    pub vouches: Vec<usize>,
}

impl Routing {
    pub fn new(access: &Replicated, me: usize) -> Self {
        let parties = access.parties();
        let components = access.components();
        let holders = (0..components)
            .map(|component| access.holders(component))
            .collect_vec();
        let mine = access.held_by(me);
        let part = |component: usize| mine.partition_point(|&held| held < component);
        let ahead = |from: usize, to: usize| (to + parties - from) % parties;

        // Each party sends to few holders, and those just after it. At (3,1) that makes a ring.
        let reach = |party, component: usize| {
            holders[component]
                .iter()
                .map(|to| ahead(party, to))
                .sum::<usize>()
        };
        let target = |party| {
            access
                .held_by(party)
                .into_iter()
                .min_by_key(|&c| (holders[c].count(), reach(party, c)))
        };
        let targets = (0..parties).filter_map(target).collect_vec();

        let held = mine.iter().map(|&component| Held {
            component,
            others: holders[component]
                .iter()
                .filter(|&party| party != me)
                .collect(),
            senders: targets
                .iter()
                .positions(|&target| target == component)
                .collect(),
            ours: holders[component]
                .iter()
                .min_by_key(|&party| ahead(component % parties, party))
                == Some(me),
        });

        // The components that `to` lacks and `from` holds: those that `from` sends, and the rest.
        let opened = |from, to| {
            let mut sent = Vec::new();
            let mut vouched = Vec::new();
            let lacked = (0..components).filter(|&component| !holders[component].contains(to));
            for (turn, component) in lacked.enumerate() {
                let queue = holders[component]
                    .iter()
                    .sorted_by_key(|&holder| ahead(holder, to))
                    .collect_vec();
                if queue[turn % queue.len()] == from {
                    sent.push(component);
                } else if queue.contains(&from) {
                    vouched.push(component);
                }
            }
            (sent, vouched)
        };
        let peers = (0..parties).filter(|&party| party != me).map(|party| {
            let (send, vouch) = opened(me, party);
            let (sends, vouches) = opened(party, me);
            PeerRoute {
                party,
                common: mine
                    .iter()
                    .positions(|&component| holders[component].contains(party))
                    .collect(),
                send: send.into_iter().map(part).collect(),
                vouch: vouch.into_iter().map(part).collect(),
                sends,
                vouches,
            }
        });

        let scalar_terms = Terms::new(access, me);
        Self {
            bit_terms: Terms::of_bits(access, me).unwrap_or_else(|| scalar_terms.clone()),
            scalar_terms,
            held: held.collect(),
            target: part(targets[me]),
            peers: peers.collect(),
            needs_comparison: targets
                .iter()
                .any(|&component| holders[component].count() > 2),
        }
    }
}
