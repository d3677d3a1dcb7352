//! Measures the network between the parties, for the cost model. A cheater can sway the result, and so the
//! time and memory that a job takes within the stated limits, but nothing else.

use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_net::Network;

use super::Channel;
use crate::error::Result;

/// Below this, a round trip is measured again and more closely.
const SHORT: Duration = Duration::from_millis(20);
/// What loopback may add to a round trip, for each pair of parties.
const LOOPBACK: Duration = Duration::from_micros(60);
/// The first and the last number of bytes that a party sends to measure the bandwidth.
const PROBES: [usize; 2] = [256 << 10, 16 << 20];
/// The nanoseconds that a byte may take on loopback, for each party. A link that is as fast counts as unlimited.
const LOOPBACK_BYTE: u64 = 3;
/// A probe that takes this long, beside some round trips, has outlasted the slow start of TCP and any pause of a processor.
const LONG_PROBE: Duration = Duration::from_millis(100);

impl Channel {
    /// The network, and the cores of so many `hosts`. If the network that is `emulated` explains the measured round trip,
    /// it stands, so that the same command makes the same plan each time.
    pub(crate) async fn survey(&self, emulated: Network, hosts: usize) -> Result<(Network, usize)> {
        let expected = emulated.longest_rtt();
        self.confirm().await;
        let mut rtt = self
            .median(self.round_trip().await.as_nanos() as u64)
            .await?;
        if Duration::from_nanos(rtt) < SHORT + expected.min(SHORT) {
            let mut least = Duration::MAX;
            for _ in 0..12 {
                least = least.min(self.round_trip().await);
            }
            rtt = self.median(least.as_nanos() as u64).await?;
        }
        let parties = self.parties as u32;
        let beyond_loopback =
            Duration::from_nanos(rtt).saturating_sub(LOOPBACK * parties * (parties - 1));
        let rtt = if beyond_loopback > expected * 3 / 2 {
            beyond_loopback
        } else {
            emulated.rtt
        };
        let rtt = rtt.min(Network::LONGEST_RTT);
        let hosts = self.median(hosts as u64).await?;
        // An emulated network lies over loopback, where a probe would measure only how busy the machine is.
        let bandwidth = if emulated == Network::default() && (hosts > 1 || !rtt.is_zero()) {
            self.bandwidth(rtt).await?
        } else {
            emulated.bandwidth
        };
        let cores = self
            .median(quorate_net::cores() as u64)
            .await?
            .saturating_mul(hosts) as usize;
        Ok((
            Network {
                rtt,
                bandwidth,
                ..emulated
            },
            cores,
        ))
    }

    /// The bits a second that a party can send to all its peers, if that is less than on loopback. It is the best of some
    /// probes, each four times as large as the last.
    async fn bandwidth(&self, rtt: Duration) -> Result<Option<u64>> {
        let mut best = Network::LEAST_BANDWIDTH;
        let mut size = PROBES[0];
        loop {
            let probe = vec![0; size / (self.parties - 1)];
            let start = Instant::now();
            self.broadcast(&probe).await;
            let time = start.elapsed().saturating_sub(rtt / 2);
            self.peers()
                .for_each(|peer| self.receive(peer, probe.len(), |_| ()));
            let nanos = self.median(time.as_nanos() as u64).await?;
            if nanos <= LOOPBACK_BYTE * (self.parties * size) as u64 {
                return Ok(None);
            }
            best = best.max(8_000_000_000 * size as u64 / nanos);
            if size == PROBES[1] || Duration::from_nanos(nanos) > LONG_PROBE + 4 * rtt {
                return Ok(Some(best));
            }
            size *= 4;
        }
    }

    async fn round_trip(&self) -> Duration {
        let start = Instant::now();
        self.confirm().await;
        self.confirm().await;
        start.elapsed()
    }

    /// The median of every party's `value`, if all have the same. Their next rounds depend on it.
    async fn median(&self, value: u64) -> Result<u64> {
        let messages = self.gather(&value.to_le_bytes()).await;
        let values = messages
            .iter()
            .map(|bytes| u64::from_le_bytes(bytes.as_chunks().0[0]))
            .sorted()
            .collect_vec();
        let median = values[values.len() / 2];
        self.agree(quorate_dsl::digest("median", &median)).await?;
        self.confirm().await;
        Ok(median)
    }
}
