//! The flags that say where the parties of a measurement run, and whether one cheats.

use clap::Args;
use quorate_algebra::MAX_PARTIES;
use quorate_engine::CAN_CHEAT;
use quorate_runtime::{Host, Placement};

/// A player says nothing while it makes its preprocessing, nor does a compiler while it works.
pub const PEER_TIMEOUT: u64 = 600;

#[derive(Args)]
pub struct HostsFlag {
    /// Start one party on each of these hosts, over ssh. HOST=ADDRESS gives the address at which the others reach it
    #[arg(
        long,
        value_name = "HOST,HOST,...",
        value_delimiter = ',',
        global = true
    )]
    hosts: Vec<Host>,
}

impl HostsFlag {
    pub fn read(&self) -> Placement {
        Placement {
            hosts: self.hosts.clone(),
            cheater: None,
        }
    }
}

#[derive(Args)]
pub struct PlacementFlags {
    #[command(flatten)]
    hosts: HostsFlag,
    /// Have one party add an error in a named part, as in 2:hash or 2:garbling:opened
    #[arg(long, value_name = "PARTY:PART[:STEP]", value_parser = cheater, global = true, hide = !CAN_CHEAT)]
    cheat: Option<(usize, String)>,
}

impl PlacementFlags {
    pub fn read(&self) -> Placement {
        Placement {
            cheater: self.cheat.clone(),
            ..self.hosts.read()
        }
    }
}

fn cheater(text: &str) -> Result<(usize, String), &'static str> {
    if !CAN_CHEAT {
        return Err("this build cannot cheat; make one with `cargo build --features cheat`");
    }
    let parts = text
        .split_once(':')
        .and_then(|(party, place)| Some((party.trim().parse::<usize>().ok()?, place)));
    match parts {
        Some((party @ 1..=MAX_PARTIES, place)) => Ok((party - 1, place.into())),
        _ => Err("give the number of a party, a colon, and a part that `run` reports"),
    }
}
