//! The flags that slow the network down.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use clap::Args;
use itertools::Itertools;
use quorate_algebra::{MAX_PARTIES, toml_fault};
use quorate_files::{MAX_TOML, decode_text};
use quorate_net::{LinkConditions, Network};
use serde::Deserialize;

const PROFILES: &str = include_str!("../../../../Data/networks.toml");

#[derive(Args)]
#[command(next_help_heading = "Emulated network")]
pub struct NetworkFlags {
    /// A profile: lan, regional or intercontinental; or a TOML file, in which each link can differ
    #[arg(long, value_name = "NAME|FILE", value_parser = network, global = true)]
    network: Option<Network>,
    /// The round trip between two parties, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = rtt, global = true, allow_hyphen_values = true)]
    rtt: Option<Duration>,
    /// What each party can send, such as 50Mbit
    #[arg(long, value_name = "RATE", value_parser = bandwidth, global = true, allow_hyphen_values = true)]
    bandwidth: Option<u64>,
}

/// A network, as a profile or a user's file gives it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    rtt: Option<String>,
    bandwidth: Option<String>,
    #[serde(default)]
    link: Vec<Link>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Link {
    between: Vec<usize>,
    rtt: Option<String>,
    bandwidth: Option<String>,
}

impl NetworkFlags {
    /// The profile or the file, with what the other flags change in it.
    pub fn read(&self) -> Network {
        let given = self.network.clone().unwrap_or_default();
        Network {
            rtt: self.rtt.unwrap_or(given.rtt),
            bandwidth: self.bandwidth.or(given.bandwidth),
            ..given
        }
    }
}

fn network(name: &str) -> Result<Network, String> {
    let mut profiles: BTreeMap<String, Description> =
        toml::from_str(PROFILES).expect("the profiles are well-formed");
    if let Some(profile) = profiles.remove(&name.to_lowercase()) {
        return profile.try_into();
    }
    let file = quorate_files::read(Path::new(name), MAX_TOML).map_err(|error| {
        format!(
            "{}; the profiles are {}",
            error.cause,
            profiles.keys().join(", ")
        )
    })?;
    parse(&decode_text(&file))
}

fn parse(text: &str) -> Result<Network, String> {
    toml::from_str::<Description>(text)
        .map_err(|error| toml_fault(text, &error))?
        .try_into()
}

impl TryFrom<Description> for Network {
    type Error = String;

    fn try_from(description: Description) -> Result<Self, String> {
        let link = |(number, link): (usize, Link)| {
            let is_party = |party: &usize| (1..=MAX_PARTIES).contains(party);
            let between = match link.between[..] {
                [one, other] if one != other && [one, other].iter().all(is_party) => {
                    [one.min(other) - 1, one.max(other) - 1]
                }
                _ => {
                    return Err(format!(
                        "link {number}: `between` is two different parties, numbered from 1"
                    ));
                }
            };
            let (rtt, bandwidth) = conditions(link.rtt, link.bandwidth)
                .map_err(|cause| format!("link {number}: {cause}"))?;
            Ok(LinkConditions {
                between,
                rtt,
                bandwidth,
            })
        };
        let links: Vec<_> = (1..).zip(description.link).map(link).try_collect()?;
        if let Some([one, other]) = links.iter().map(|link| link.between).duplicates().next() {
            return Err(format!(
                "there are two links between the parties {} and {}",
                one + 1,
                other + 1
            ));
        }
        let (rtt, bandwidth) = conditions(description.rtt, description.bandwidth)?;
        if rtt.is_none() && bandwidth.is_none() && links.is_empty() {
            return Err("the file gives no `rtt`, `bandwidth` or `[[link]]`".into());
        }
        Ok(Self {
            rtt: rtt.unwrap_or_default(),
            bandwidth,
            links,
        })
    }
}

fn conditions(
    time: Option<String>,
    rate: Option<String>,
) -> Result<(Option<Duration>, Option<u64>), String> {
    Ok((
        time.as_deref()
            .map(rtt)
            .transpose()
            .map_err(|cause| format!("rtt: {cause}"))?,
        rate.as_deref()
            .map(bandwidth)
            .transpose()
            .map_err(|cause| format!("bandwidth: {cause}"))?,
    ))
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
                .all(|name| network(name).is_ok())
        );
    }

    #[test]
    fn a_file_gives_each_link_its_own_conditions_or_is_refused_with_the_cause() {
        let network = parse(include_str!("../../../../Data/networks/two-sites.toml")).unwrap();
        let near = (Duration::from_micros(100), None);
        let far = (Duration::from_millis(40), Some(100_000_000));
        assert_eq!(
            [network.link(1, 0), network.link(0, 2), network.link(2, 1)],
            [near, far, far]
        );
        for (text, cause) in [
            ("", "gives no"),
            ("delay = '1ms'", "line 1, column 1: unknown field `delay`"),
            ("[[link]]\nbetween = [1, 1]", "link 1: `between`"),
            ("[[link]]\nbetween = [0, 1]", "link 1: `between`"),
            ("[[link]]\nbetween = [1, 2, 3]", "link 1: `between`"),
            ("[[link]]\nbetween = [1, 2]\nrtt = '5'", "link 1: rtt: give"),
            (
                "link = [{ between = [1, 2] }, { between = [2, 1] }]",
                "two links",
            ),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
