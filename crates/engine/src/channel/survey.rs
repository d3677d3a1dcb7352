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

impl Channel {
    /// The network and the cores of a party, given the network that is `emulated`. If that explains the measured round trip, it
    /// stands, so that the same command makes the same plan each time.
    pub(crate) async fn survey(&self, emulated: Network) -> Result<(Network, usize)> {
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
        let cores = self.median(quorate_net::cores() as u64).await? as usize;
        Ok((
            Network {
                rtt: rtt.min(Network::LONGEST_RTT),
                ..emulated
            },
            cores,
        ))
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
