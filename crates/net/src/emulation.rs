//! A slower network between processes of one machine.
//!
//! Frames travel at once, each with the time at which it would have arrived, and the receiver waits until
//! then. So a sender works on while its frames are under way, as it would on a real link.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// A party may wait for others to move this many bytes, without a byte for itself.
const LARGE_ROUND: usize = 256 << 20;

/// The conditions between every two parties. The default adds nothing to the real ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Network {
    /// The round trip. A round takes half of it.
    pub rtt: Duration,
    /// The bits a second that a party can send to all its peers together, if that is limited.
    pub bandwidth: Option<u64>,
}

impl Network {
    /// The longest round trip.
    pub const LONGEST_RTT: Duration = Duration::from_secs(10);

    /// Whether it can be emulated: with a round trip of at most 10 s, and at least 10 kbit a second.
    pub fn is_usable(&self) -> bool {
        self.rtt <= Self::LONGEST_RTT && self.bandwidth.is_none_or(|bits| bits >= 10_000)
    }

    /// How long a party takes to send so many bytes.
    pub fn transfer(&self, bytes: usize) -> Duration {
        self.bandwidth.map_or(Duration::ZERO, |bits| {
            Duration::from_secs_f64(8.0 * bytes as f64 / bits as f64)
        })
    }

    /// How much longer than otherwise an honest party can be silent.
    pub(crate) fn allowance(&self) -> Duration {
        2 * self.rtt + self.transfer(LARGE_ROUND)
    }
}

/// One party's link to the emulated network. Times are on the clock that the machine's processes share.
pub(crate) struct Uplink {
    pub network: Network,
    idle_from: Duration,
}

impl Uplink {
    pub fn new(network: Network) -> Self {
        // By default a sleep may last 50 µs too long, which is a quarter of a round on a LAN.
        let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1));
        Self {
            network,
            idle_from: Duration::ZERO,
        }
    }

    /// When the frames of a round arrive, if they have so many bytes and are sent now.
    pub fn stamp(&mut self, bytes: usize) -> [u8; 8] {
        self.idle_from = self.idle_from.max(now()) + self.network.transfer(bytes);
        ((self.idle_from + self.network.rtt / 2).as_nanos() as u64).to_le_bytes()
    }

    /// Waits until the last of `stamps`, but for no longer than the network can take.
    pub fn wait(&self, stamps: impl Iterator<Item = [u8; 8]>) {
        let arrival = Duration::from_nanos(stamps.map(u64::from_le_bytes).max().unwrap_or(0));
        std::thread::sleep(arrival.saturating_sub(now()).min(self.network.allowance()));
    }
}

fn now() -> Duration {
    clock_gettime(ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}
