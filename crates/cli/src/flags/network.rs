//! The flags that slow the network down.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use quorate_net::Network;

const PROFILES: &str = include_str!("../../../../Data/networks.toml");

#[derive(Args)]
#[command(next_help_heading = "Emulated network")]
pub struct NetworkFlags {
    /// A profile: lan, regional or intercontinental
    #[arg(long, value_name = "NAME", value_parser = profile, global = true)]
    network: Option<Network>,
    /// The round trip between two parties, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = rtt, global = true, allow_hyphen_values = true)]
    rtt: Option<Duration>,
    /// What each party can send, such as 50Mbit
    #[arg(long, value_name = "RATE", value_parser = bandwidth, global = true, allow_hyphen_values = true)]
    bandwidth: Option<u64>,
}

impl NetworkFlags {
    /// The profile, with what the other flags change in it.
    pub fn read(&self) -> Network {
        let profile = self.network.unwrap_or_default();
        Network {
            rtt: self.rtt.unwrap_or(profile.rtt),
            bandwidth: self.bandwidth.or(profile.bandwidth),
        }
    }
}

fn profile(name: &str) -> Result<Network, String> {
    let profiles: BTreeMap<String, BTreeMap<String, String>> =
        toml::from_str(PROFILES).map_err(|error| error.to_string())?;
    let names = || {
        profiles
            .keys()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let profile = profiles
        .get(&name.to_lowercase())
        .ok_or_else(|| format!("the profiles are {}", names()))?;
    Ok(Network {
        rtt: rtt(&profile["rtt"])?,
        bandwidth: Some(bandwidth(&profile["bandwidth"])?),
    })
}

fn rtt(text: &str) -> Result<Duration, &'static str> {
    let rtt = humantime::parse_duration(&text.trim().to_lowercase()).ok();
    rtt.filter(|&rtt| rtt <= Duration::from_secs(10))
        .ok_or("give 0 to 10s, with one of the units us, ms and s")
}

fn bandwidth(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase().replace("bps", "bit");
    let rate = Some(text.trim_end_matches("/s")).filter(|rate| rate.ends_with("bit"));
    let bits = rate.and_then(|rate| Some(byte_unit::Bit::parse_str(rate).ok()?.as_u64()));
    bits.filter(|bits| (10_000..=10u64.pow(12)).contains(bits))
        .ok_or("give 10kbit to 1000Gbit, with one of the units kbit, Mbit and Gbit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_as_people_write_them() {
        for text in ["100ms", "0.1s", " 100 MS ", "100000us", "100000µs"] {
            assert_eq!(rtt(text), Ok(Duration::from_millis(100)), "{text}");
        }
        for text in ["50Mbit", "50mbit/s", "50 Mbps", "0.05Gbit", "50000kbit"] {
            assert_eq!(bandwidth(text), Ok(50_000_000), "{text}");
        }
        assert_eq!(
            [rtt("0"), rtt("0ms")],
            [Ok(Duration::ZERO), Ok(Duration::ZERO)]
        );
        assert!(
            ["100", "-1ms", "nanms", "infs", "11s", ""]
                .iter()
                .all(|text| rtt(text).is_err())
        );
        assert!(
            ["50", "50MB", "0Mbit", "-5Mbit", "infGbit"]
                .iter()
                .all(|text| bandwidth(text).is_err())
        );
        assert!(
            ["lan", "Regional", "intercontinental"]
                .iter()
                .all(|name| profile(name).is_ok())
        );
    }
}
