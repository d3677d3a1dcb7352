//! A slower network between processes of one machine.
//!
//! Frames travel at once, each with the time at which it would have arrived, and the receiver waits until
//! then. So a sender works on while its frames are under way, as it would on a real link.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::link::Link;

/// A party may wait for others to move this many bytes, without a byte for itself.
const LARGE_ROUND: usize = 256 << 20;

/// The conditions between the parties. The default adds nothing to the real ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Network {
    /// The round trip of every link that has none of its own. A message takes half of it.
    pub rtt: Duration,
    /// The bits a second that a party can send to all its peers together, if that is limited.
    pub bandwidth: Option<u64>,
    /// The links that differ from the rest.
    pub links: Vec<LinkConditions>,
}

/// The conditions between two parties, which are the same in both directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LinkConditions {
    /// The two parties, numbered from 0.
    pub between: [usize; 2],
    /// The round trip, if it is not the network's.
    pub rtt: Option<Duration>,
    /// The bits a second in each direction, if the link itself limits them.
    pub bandwidth: Option<u64>,
}

impl Network {
    /// The longest round trip.
    pub const LONGEST_RTT: Duration = Duration::from_secs(10);

    /// The least bandwidth, in bits a second.
    pub const LEAST_BANDWIDTH: u64 = 10_000;

    /// Whether it can be emulated: with round trips of at most 10 s, and at least 10 kbit a second.
    pub fn is_usable(&self) -> bool {
        self.longest_rtt() <= Self::LONGEST_RTT
            && self
                .least_bandwidth()
                .is_none_or(|bits| bits >= Self::LEAST_BANDWIDTH)
    }

    /// Refuses a link to a party that is not among so many `parties`.
    pub fn check(&self, parties: usize) -> Result<(), NoSuchParty> {
        let mut ends = self.links.iter().flat_map(|link| link.between);
        ends.find(|&party| party >= parties)
            .map_or(Ok(()), |party| Err(NoSuchParty { party, parties }))
    }

    /// The network among these `members` alone, numbered by their places.
    pub fn among(&self, members: &[usize]) -> Self {
        let place = |party| members.iter().position(|&member| member == party);
        let links = self.links.iter().filter_map(|link| {
            let between = [place(link.between[0])?, place(link.between[1])?];
            Some(LinkConditions { between, ..*link })
        });
        Self {
            links: links.collect(),
            ..*self
        }
    }

    /// The time that a message from one party to another is under way, and the bandwidth of their link.
    pub fn link(&self, from: usize, to: usize) -> (Duration, Option<u64>) {
        let joins = |link: &&LinkConditions| [[from, to], [to, from]].contains(&link.between);
        let link = self.links.iter().find(joins);
        let rtt = link.and_then(|link| link.rtt).unwrap_or(self.rtt);
        (rtt / 2, link.and_then(|link| link.bandwidth))
    }

    /// The longest round trip of any link.
    pub fn longest_rtt(&self) -> Duration {
        let own = self.links.iter().filter_map(|link| link.rtt);
        own.fold(self.rtt, Duration::max)
    }

    fn least_bandwidth(&self) -> Option<u64> {
        let own = self.links.iter().filter_map(|link| link.bandwidth);
        own.chain(self.bandwidth).min()
    }

    /// How much longer than otherwise an honest party can be silent.
    pub(crate) fn allowance(&self) -> Duration {
        2 * self.longest_rtt() + transfer_time(LARGE_ROUND, self.least_bandwidth())
    }
}

/// A network has a link to this `party`, and there are fewer `parties`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the network has a link to party {}, but there are only {parties} parties", party + 1)]
pub struct NoSuchParty {
    party: usize,
    parties: usize,
}

/// How long so many bytes take at a `bandwidth` in bits a second.
pub fn transfer_time(bytes: usize, bandwidth: Option<u64>) -> Duration {
    bandwidth.map_or(Duration::ZERO, |bits| {
        Duration::from_secs_f64(8.0 * bytes as f64 / bits as f64)
    })
}

/// One party's end of the emulated network. Times are on the clock that the machine's processes share.
pub(crate) struct Uplink {
    pub allowance: Duration,
    pub longest_rtt: Duration,
    own: Queue,
    /// For each peer, the link's delay and queue.
    links: Vec<(Duration, Queue)>,
}

/// Bytes that leave one after another.
struct Queue {
    bandwidth: Option<u64>,
    idle_from: Duration,
}

impl Queue {
    fn new(bandwidth: Option<u64>) -> Self {
        Self {
            bandwidth,
            idle_from: Duration::ZERO,
        }
    }

    /// When the last of so many `bytes` has left, if they join the queue `now`.
    fn push(&mut self, bytes: usize, now: Duration) -> Duration {
        self.idle_from = self.idle_from.max(now) + transfer_time(bytes, self.bandwidth);
        self.idle_from
    }
}

impl Uplink {
    pub fn new(network: &Network, me: usize, parties: usize) -> Self {
        // By default a sleep may last 50 µs too long, which is a quarter of a round on a LAN.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1));
        let peers = (0..parties).filter(|&peer| peer != me);
        let links = peers.map(|peer| network.link(me, peer));
        Self {
            allowance: network.allowance(),
            longest_rtt: network.longest_rtt(),
            own: Queue::new(network.bandwidth),
            links: links
                .map(|(delay, bits)| (delay, Queue::new(bits)))
                .collect(),
        }
    }

    /// Ends the frame on each of `links` with the time of its arrival, if all are sent now.
    pub fn stamp(&mut self, links: &mut [Link]) {
        let now = now();
        let sent = self.own.push(links.iter().map(Link::queued).sum(), now);
        for (link, (delay, queue)) in links.iter_mut().zip(&mut self.links) {
            let arrival = sent.max(queue.push(link.queued(), now)) + *delay;
            link.add_trailers(&(arrival.as_nanos() as u64).to_le_bytes());
        }
    }

    /// Waits until the last of `stamps`, but for no longer than the network can take.
    pub fn wait(&self, stamps: impl Iterator<Item = [u8; 8]>) {
        let arrival = Duration::from_nanos(stamps.map(u64::from_le_bytes).max().unwrap_or(0));
        std::thread::sleep(arrival.saturating_sub(now()).min(self.allowance));
    }
}

fn now() -> Duration {
    clock_gettime(ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}
