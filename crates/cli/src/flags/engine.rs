//! The flags that say how a program is run. None of them changes its result.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use quorate_circuits::Goal;
use quorate_engine::{Conversion, Engine, Options, Route, Sharing, Verification};
use quorate_runtime::{About, Result, Settings};
use strum::{EnumMessage, VariantArray};

use super::{TimeoutFlag, WithFlag, network::NetworkFlags};
use crate::progress::Progress;

/// Takes the name of any variant, and shows each one's comment as its help.
pub fn choice<T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync>()
-> impl TypedValueParser<Value = T> {
    let value = |&variant: &T| {
        let help = variant.get_documentation().unwrap_or_default();
        PossibleValue::new(variant.into())
            .aliases(variant.get_serializations())
            .help(help)
    };
    PossibleValuesParser::new(T::VARIANTS.iter().map(value)).map(move |name| {
        *T::VARIANTS
            .iter()
            .find(|variant| value(variant).matches(&name, true))
            .expect("the name is a variant's")
    })
}

/// Under its own name, so that clap does not take it for a flag that may be absent.
type EngineOrAuto = Option<Engine>;

fn engine() -> impl TypedValueParser<Value = EngineOrAuto> {
    let auto = PossibleValue::new("auto")
        .help("The best engine for the job; the choice may change between releases");
    let engines =
        Engine::all().map(|engine| PossibleValue::new(engine.name()).help(engine.about()));
    PossibleValuesParser::new(engines.chain([auto])).map(|name| name.parse().ok())
}

#[derive(Args)]
#[command(next_help_heading = "Engine")]
pub struct CircuitFlags {
    /// The engine
    #[arg(long, default_value = "auto", value_parser = engine(), global = true)]
    engine: EngineOrAuto,
    /// The form of the circuits [default: the faster for the job]
    #[arg(long, value_parser = choice::<Goal>(), global = true)]
    optimize: Option<Goal>,
}

impl CircuitFlags {
    /// The `defaults`, with what the flags change in them.
    pub fn options(&self, defaults: Options) -> Options {
        Options {
            engine: self.engine,
            goal: self.optimize,
            ..defaults
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    #[command(flatten)]
    circuits: CircuitFlags,
    /// Where garbling gets its preprocessing [default: majority; SCALE-MAMBA has ot]
    #[arg(long, value_parser = choice::<Route>(), global = true)]
    route: Option<Route>,
    /// How ANDs are verified [default: the faster]
    #[arg(long, value_parser = choice::<Verification>(), global = true)]
    check: Option<Verification>,
    /// How scalars are shared
    #[arg(long, default_value = "replicated", value_parser = choice::<Sharing>(), global = true)]
    sharing: Sharing,
    /// How values pass between bits and scalars [default: the faster]
    #[arg(long, value_parser = choice::<Conversion>(), global = true)]
    conversion: Option<Conversion>,
    /// Statistical security, 40 to 128 [default: 64; SCALE-MAMBA has 40]
    #[arg(long, value_name = "BITS", global = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(*Options::SEC.start())..=i64::from(*Options::SEC.end())))]
    sec: Option<u32>,
    /// The cores that each party may use for a batch, 1 to 255 [default: its share of its machine]
    #[arg(long, value_name = "N", global = true)]
    threads: Option<NonZero<u8>>,
    #[command(flatten)]
    pub with: WithFlag,
    #[command(flatten)]
    pub timeout: TimeoutFlag,
    #[command(flatten)]
    pub network: NetworkFlags,
}

impl EngineFlags {
    /// The `defaults`, with what the flags change in them.
    pub fn options(&self, defaults: Options) -> Options {
        self.circuits.options(Options {
            sec: self.sec.unwrap_or(defaults.sec),
            route: self.route.unwrap_or(defaults.route),
            verification: self.check.or(defaults.verification),
            sharing: self.sharing,
            conversion: self.conversion.or(defaults.conversion),
            threads: self.threads,
            ..defaults
        })
    }

    pub fn settings(&self, progress: &Progress) -> Result<Settings> {
        Ok(Settings {
            program: Some(own_path()?),
            timeout: self.timeout.or(Settings::TIMEOUT),
            options: self.options(Options::default()),
            network: self.network.read(),
            with: self.with.read(),
            progress: progress.listener(),
        })
    }
}

pub fn own_path() -> Result<PathBuf> {
    std::env::current_exe().within("this program's own path")
}
