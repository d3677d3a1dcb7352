//! What was run and how: the head of a report or a prediction.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::Access;
use quorate_dsl::graph::Op;
use quorate_dsl::{Arguments, Description, Form, Graph};
use quorate_engine::{Options, Summary};
use quorate_net::Network;
use quorate_programs::Protocol;
use quorate_runtime::Host;
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Serialize)]
pub struct Subject {
    program: String,
    /// Every report has the parameters of all the programs, with null for those that its own does not take.
    #[serde(flatten)]
    parameters: Map<String, Value>,
    access: String,
    pub batch: usize,
    /// The program with its variant and protocol, in words.
    #[serde(skip)]
    title: String,
}

#[derive(Serialize)]
pub struct Method {
    pub engine: &'static str,
    pub route: Option<&'static str>,
    pub backend: &'static str,
    pub sharing: &'static str,
    pub conversion: &'static str,
    /// `None` if the program has no circuit that can take several forms.
    pub optimize: Option<&'static str>,
    /// `None` if every AND is garbled by an engine that needs no such check.
    pub check: Option<&'static str>,
    pub sec: u32,
    /// `None` if each party has its share of its machine.
    threads: Option<NonZero<u8>>,
    #[serde(flatten)]
    network: Conditions,
    emulated_links: Vec<EmulatedLink>,
    hosts: Option<Vec<String>>,
    /// Whether the program has any conversion, and any AND.
    #[serde(skip)]
    uses: [bool; 2],
}

#[derive(Serialize)]
struct Conditions {
    rtt_ms: f64,
    bandwidth_mbit: Option<f64>,
}

#[derive(Serialize)]
struct EmulatedLink {
    between: [usize; 2],
    #[serde(flatten)]
    conditions: Conditions,
}

impl Conditions {
    fn new(rtt: Duration, bandwidth: Option<u64>) -> Self {
        Self {
            rtt_ms: rtt.as_nanos() as f64 / 1e6,
            bandwidth_mbit: bandwidth.map(|bits| bits as f64 / 1e6),
        }
    }

    /// In words, where the bandwidth has this `scope`.
    fn describe(&self, scope: &str) -> String {
        let limit = self
            .bandwidth_mbit
            .map(|mbit| format!(", {mbit} Mbit/s {scope}"));
        format!(
            "a round trip of {} ms{}",
            self.rtt_ms,
            limit.unwrap_or_default()
        )
    }
}

impl Subject {
    pub fn new(
        programs: &[Description],
        arguments: &Arguments,
        access: &Access,
        batch: usize,
    ) -> Self {
        let all = programs.iter().flat_map(|program| program.parameters);
        let parameters = all.filter_map(|&parameter| {
            let value = match parameter.form {
                Form::Text => arguments.get::<String>(parameter).ok().flatten().into(),
                Form::Number => arguments.get::<u64>(parameter).ok().flatten().into(),
                Form::Switch => arguments.get::<bool>(parameter).ok().flatten().into(),
                Form::File | Form::Private => return None,
            };
            Some((parameter.name.replace('-', "_"), value))
        });
        let own = programs
            .iter()
            .filter(|program| program.name == arguments.program);
        let variant = own
            .flat_map(|program| program.parameters)
            .find(|parameter| parameter.form == Form::Text);
        let variant = variant.and_then(|&parameter| arguments.get::<String>(parameter).ok()?);
        let is_papers = matches!(
            arguments.get(Protocol::PARAMETER),
            Ok(Some(Protocol::Paper))
        );
        let words = [
            Some(&arguments.program[..]),
            variant.as_deref(),
            is_papers.then_some("by its paper's protocol"),
        ];
        Self {
            title: words.iter().flatten().join(" "),
            program: arguments.program.clone(),
            parameters: parameters.collect(),
            access: access.to_string(),
            batch,
        }
    }
}

impl Method {
    pub fn new(graph: &Graph, options: Options, network: &Network, summary: Summary) -> Self {
        let has_forms = graph.has_sums_of_products()
            || graph.uses(&|op| {
                op.converts() || matches!(op, Op::Circuit(function, _) if !function.is_fixed())
            });
        let links = network.links.iter().map(|link| EmulatedLink {
            between: link.between.map(|party| party + 1),
            conditions: Conditions::new(link.rtt.unwrap_or(network.rtt), link.bandwidth),
        });
        Self {
            engine: summary.engine.name(),
            route: summary.route.map(Into::into),
            backend: "native",
            sharing: if summary.is_additive {
                "additive"
            } else {
                options.sharing.into()
            },
            conversion: summary.conversion.into(),
            optimize: has_forms.then(|| summary.goal.into()),
            check: summary.verification.map(Into::into),
            sec: options.sec,
            threads: options.threads,
            network: Conditions::new(network.rtt, network.bandwidth),
            emulated_links: links.collect(),
            hosts: None,
            uses: [graph.uses(&Op::converts), summary.and_gates > 0],
        }
    }

    /// The same, with a party on each of `hosts`, if there are any.
    pub fn on(self, hosts: &[Host]) -> Self {
        let names = hosts.iter().map(Host::to_string).collect_vec();
        Self {
            hosts: Some(names).filter(|names| !names.is_empty()),
            ..self
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on ({})", self.title, self.access)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            engine,
            backend,
            sharing,
            conversion,
            optimize,
            check,
            sec,
            network,
            uses: [converts, has_ands],
            ..
        } = self;
        let route = self
            .route
            .map(|route| format!(" on the {route} route"))
            .unwrap_or_default();
        write!(
            f,
            "{backend} {engine} engine{route}, active security, sec {sec}"
        )?;
        let choices = [
            Some(format!("{sharing} sharing")),
            converts.then(|| format!("{conversion} conversion")),
            optimize.map(|goal| format!("circuits optimized for {goal}")),
            check
                .filter(|_| *has_ands)
                .map(|check| format!("ANDs checked by {check}")),
            self.threads
                .map(|threads| format!("up to {threads} threads a party")),
        ];
        write!(f, "\n{}", choices.iter().flatten().format(", "))?;
        if network.rtt_ms > 0.0 || network.bandwidth_mbit.is_some() {
            write!(
                f,
                "\nemulated network: {}",
                network.describe("from each party")
            )?;
        }
        for EmulatedLink {
            between: [one, other],
            conditions,
        } in &self.emulated_links
        {
            write!(
                f,
                "\nemulated between parties {one} and {other}: {}",
                conditions.describe("each way")
            )?;
        }
        self.hosts
            .iter()
            .try_for_each(|hosts| write!(f, "\none party on each of {}", hosts.join(", ")))
    }
}
