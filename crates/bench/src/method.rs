//! What was run and how: the head of a report or a prediction.

use std::fmt;

use quorate_algebra::Access;
use quorate_dsl::{Arguments, Description, Form};
use quorate_engine::{Options, Summary};
use quorate_net::Network;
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
}

#[derive(Serialize)]
pub struct Method {
    pub engine: &'static str,
    pub route: Option<&'static str>,
    pub backend: &'static str,
    pub sharing: &'static str,
    pub conversion: &'static str,
    pub optimize: &'static str,
    pub check: &'static str,
    pub sec: u32,
    pub rtt_ms: f64,
    pub bandwidth_mbit: Option<f64>,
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
                Form::File | Form::Private => return None,
            };
            Some((parameter.name.replace('-', "_"), value))
        });
        Self {
            program: arguments.program.clone(),
            parameters: parameters.collect(),
            access: access.to_string(),
            batch,
        }
    }
}

impl Method {
    pub fn new(options: Options, network: Network, summary: Summary) -> Self {
        Self {
            engine: summary.engine.name(),
            route: summary.route.map(Into::into),
            backend: "native",
            sharing: options.sharing.into(),
            conversion: summary.conversion.into(),
            optimize: summary.goal.into(),
            check: summary.verification.into(),
            sec: options.sec,
            rtt_ms: network.rtt.as_nanos() as f64 / 1e6,
            bandwidth_mbit: network.bandwidth.map(|bits| bits as f64 / 1e6),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variant = self
            .parameters
            .values()
            .find_map(Value::as_str)
            .map(|name| format!(" {name}"));
        write!(
            f,
            "{}{} on ({})",
            self.program,
            variant.unwrap_or_default(),
            self.access
        )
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
            rtt_ms,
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
        write!(
            f,
            "\n{sharing} sharing, {conversion} conversion, circuits optimized for {optimize} and checked by {check}"
        )?;
        if *rtt_ms > 0.0 || self.bandwidth_mbit.is_some() {
            let limit = self
                .bandwidth_mbit
                .map(|mbit| format!(", {mbit} Mbit/s from each party"));
            write!(
                f,
                "\nemulated network: a round trip of {rtt_ms} ms{}",
                limit.unwrap_or_default()
            )?;
        }
        Ok(())
    }
}
