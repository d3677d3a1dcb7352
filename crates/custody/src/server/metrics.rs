//! How a served party stands, for Prometheus and for a health check. Neither names a key or a client.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use itertools::Itertools;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Registry, Unit};

use super::Server;
use super::peers::TICK;
use crate::audit::Outcome;
use crate::{Action, Standing};

type Labels = Vec<(&'static str, String)>;

const KEY_STATES: [&str; 4] = ["usable", "barred", "locked", "damaged"];

/// What has happened since the party started.
pub(super) struct Counts {
    requests: Family<Labels, Counter>,
    items: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    pub strangers: Counter,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            items: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 2.0, 16))
            }),
            strangers: Counter::default(),
        }
    }
}

impl Counts {
    pub fn request(&self, action: Action, outcome: Outcome) {
        let labels = vec![
            ("action", action.to_string()),
            ("outcome", <&str>::from(outcome).into()),
        ];
        self.requests.get_or_create(&labels).inc();
    }

    pub fn done(&self, action: Action, items: usize, time: Duration) {
        let labels = vec![("action", action.to_string())];
        self.items.get_or_create(&labels).inc_by(items as u64);
        self.seconds
            .get_or_create(&labels)
            .observe(time.as_secs_f64());
    }
}

/// A view of the party that is served with it.
#[derive(Clone, Default)]
pub struct Monitor(pub(super) Arc<OnceLock<Weak<Server>>>);

impl Monitor {
    /// What keeps the party from signing with any of its keys, or `None` if it is not being served.
    pub fn troubles(&self) -> Option<Vec<String>> {
        let server = self.0.get()?.upgrade()?;
        Some(server.troubles(&server.key_states()))
    }

    /// Its metrics, in the text format of OpenMetrics.
    pub fn metrics(&self) -> Option<String> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.get()?.upgrade()?.registry())
            .ok()?;
        Some(text)
    }
}

impl Server {
    /// How many keys are in each of the [`KEY_STATES`].
    fn key_states(&self) -> [usize; 4] {
        let mut counts = [0; 4];
        for state in self
            .folder
            .names()
            .into_iter()
            .flatten()
            .map(|name| self.folder.state(name))
        {
            counts[match state.standing {
                _ if state.info.is_err() => 3,
                Standing::Locked(_) => 2,
                Standing::Open(bars) => usize::from(!bars.is_empty()),
            }] += 1;
        }
        counts
    }

    /// The parties that it reaches, itself too.
    fn reached(&self) -> Vec<usize> {
        let all = &self.teams.everyone.members;
        let me = self.folder.credentials().me;
        let unreached = self
            .peers
            .unreached(all.len())
            .unwrap_or_else(|| all.clone());
        all.iter()
            .copied()
            .filter(|party| *party == me || !unreached.contains(party))
            .collect()
    }

    fn troubles(&self, key_states: &[usize; 4]) -> Vec<String> {
        let mut troubles = Vec::from_iter(
            self.records
                .fault()
                .into_iter()
                .chain(self.admission.read_policy().err())
                .map(|error| error.to_string()),
        );
        troubles.extend(
            self.folder
                .names()
                .err()
                .map(|_| "its keys cannot be listed".into()),
        );
        for (state, count) in KEY_STATES
            .iter()
            .zip(key_states)
            .skip(1)
            .filter(|(_, count)| **count > 0)
        {
            troubles.push(format!("{count} of its keys are {state}"));
        }
        let access = &self.folder.credentials().roster.access;
        let reached = self.reached();
        if reached.len() == access.parties() {
            troubles.extend(
                self.teams
                    .everyone
                    .session(2 * TICK)
                    .err()
                    .map(|_| "it has no session with the other parties".into()),
            );
        } else if access.among(&reached).is_none()
            && !(access.is_qualified(&reached) && self.folder.allows_bare_quorum())
        {
            troubles.push(format!(
                "it reaches too few parties to sign: {}",
                reached.iter().map(|party| party + 1).join(", ")
            ));
        }
        troubles
    }

    fn registry(&self) -> Registry {
        let gauges = |label, values: Vec<(String, usize)>| {
            let family = Family::<Labels, Gauge>::default();
            values.into_iter().for_each(|(name, value)| {
                _ = family.get_or_create(&vec![(label, name)]).set(value as i64)
            });
            family
        };
        let counts = &self.records.counts;
        let key_states = self.key_states();
        let reached = self.reached();
        let peers = self.teams.everyone.members.iter().map(|party| {
            (
                (party + 1).to_string(),
                usize::from(reached.contains(party)),
            )
        });
        let keys = KEY_STATES.map(String::from).into_iter().zip(key_states);
        let generation = self.folder.credentials().roster.generation;

        let mut registry = Registry::with_prefix("quorate");
        registry.register(
            "build",
            "The release",
            Info::new(vec![("version", env!("CARGO_PKG_VERSION"))]),
        );
        registry.register(
            "healthy",
            "Whether the health check passes",
            ConstGauge::new(i64::from(self.troubles(&key_states).is_empty())),
        );
        registry.register(
            "party_up",
            "Whether this party reaches each one",
            gauges("party", peers.collect()),
        );
        registry.register(
            "keys",
            "The keys in each state",
            gauges("state", keys.collect()),
        );
        registry.register(
            "generation",
            "How often the committee has been refreshed or changed",
            ConstGauge::new(generation as i64),
        );
        registry.register(
            "requests",
            "The requests that have ended",
            counts.requests.clone(),
        );
        registry.register(
            "items",
            "The messages and identities of the requests that were done",
            counts.items.clone(),
        );
        registry.register_with_unit(
            "request",
            "The time that those requests took",
            Unit::Seconds,
            counts.seconds.clone(),
        );
        registry.register(
            "strangers",
            "The callers that were refused",
            counts.strangers.clone(),
        );
        registry
    }
}
