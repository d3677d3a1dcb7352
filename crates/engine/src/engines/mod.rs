//! The table of engines. Each row pairs a sharing with a way to evaluate circuits. Flags, reports, `auto`, the server's
//! rates and the cheating harness read this table, so an engine is named nowhere else but in its own folder.

mod choose;
pub(crate) mod hss;
mod layered;
mod mrz;
mod stages;

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::str::FromStr;

use quorate_algebra::{Access, Replicated, ReplicationError};
use quorate_circuits::Goal;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::choices::{Conversion, Route, SEC, Sharing, Verification};
use crate::error::Unusable;
use crate::plan::{Counts, Evaluator, Plan};
use crate::sharing;

struct Row {
    name: &'static str,
    about: &'static str,
    /// Lays the sharing out on a structure, if it serves that structure.
    sharing: fn(&Access, Sharing) -> Result<Replicated, Unusable>,
    evaluator: &'static dyn Evaluator,
    /// Whether its preprocessing depends on the [`Route`]. On that of oblivious transfer it needs no honest majority.
    has_routes: bool,
    scale_mamba: Option<ScaleEngine>,
}

/// The first engine runs any program on any structure that its sharing serves.
const ENGINES: [Row; 3] = [
    Row {
        name: "rss",
        about: "Replicated secret sharing, with a round for each layer of ANDs",
        sharing: sharing::layout,
        evaluator: &layered::Layered,
        has_routes: false,
        scale_mamba: Some(ScaleEngine::Layered),
    },
    Row {
        name: "hss",
        about: "Garbled circuits, in a constant number of rounds; it needs no honest majority",
        sharing: sharing::layout,
        evaluator: &hss::Garbler,
        has_routes: true,
        scale_mamba: Some(ScaleEngine::Garbled),
    },
    Row {
        name: "mrz",
        about: "Three-party garbling, with the fewest rounds; at most one party may be corrupt",
        sharing: mrz::layout,
        evaluator: &mrz::ThreeParties,
        has_routes: false,
        scale_mamba: None,
    },
];

/// SCALE-MAMBA's own ways to evaluate circuits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleEngine {
    /// Layer by layer, on replicated shares.
    Layered,
    /// Garbled, with preprocessing from oblivious transfer.
    Garbled,
}

/// A row of the table. The default is the first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    derive_more::Display,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[display("{}", self.name())]
pub struct Engine(usize);

impl Engine {
    /// The default, which runs any program.
    pub const FIRST: Self = Self(0);

    /// Every engine.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..ENGINES.len()).map(Self)
    }

    /// The one that runs on an additive layout.
    fn without_majority() -> Self {
        Self::all()
            .find(|engine| engine.has_routes())
            .expect("the table has one")
    }

    fn row(self) -> &'static Row {
        &ENGINES[self.0]
    }

    /// Its name in flags and reports.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Its line in `--help`.
    pub fn about(self) -> &'static str {
        self.row().about
    }

    /// Whether [`Options::route`] makes any difference to it.
    pub fn has_routes(self) -> bool {
        self.row().has_routes
    }

    /// The engine of SCALE-MAMBA that corresponds to it.
    pub fn on_scale_mamba(self) -> Option<ScaleEngine> {
        self.row().scale_mamba
    }

    /// The engine of this name, as a constant.
    #[cfg(test)]
    pub(crate) const fn of(name: &str) -> Self {
        let mut row = 0;
        while !ENGINES[row].name.eq_ignore_ascii_case(name) {
            row += 1;
        }
        Self(row)
    }
}

impl FromStr for Engine {
    type Err = Unusable;

    fn from_str(name: &str) -> Result<Self, Unusable> {
        Self::all()
            .find(|engine| engine.name().eq_ignore_ascii_case(name))
            .ok_or(Unusable::NoSuchEngine)
    }
}

/// How to run a program. What is `None` is chosen by the predicted time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The statistical security, in bits.
    pub sec: u32,
    /// The engine.
    pub engine: Option<Engine>,
    /// The route of garbling.
    pub route: Route,
    /// The check of ANDs.
    pub verification: Option<Verification>,
    /// The sharing of scalars.
    pub sharing: Sharing,
    /// The conversion between bits and scalars.
    pub conversion: Option<Conversion>,
    /// The form of the circuits.
    pub goal: Option<Goal>,
    /// The threads that a party may use for a batch. By default it has its share of its machine.
    pub threads: Option<NonZero<u8>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sec: 64,
            engine: None,
            route: Route::default(),
            verification: None,
            sharing: Sharing::default(),
            conversion: None,
            goal: None,
            threads: None,
        }
    }
}

impl Options {
    /// The statistical security that can be asked for.
    pub const SEC: RangeInclusive<u32> = SEC;

    /// The layout of the engine's sharing on `access`, unless these options cannot be used there.
    pub fn check(&self, access: &Access) -> Result<Replicated, Unusable> {
        match self.layout(access)? {
            layout if layout.is_oversized() => {
                let cause = ReplicationError::TooManyComponents(layout.components());
                Err(Unusable::NeedsFewerComponents(
                    cause,
                    Engine::without_majority().name(),
                ))
            }
            layout => Ok(layout),
        }
    }

    /// The same for a prediction, which takes a threshold with any number of components.
    ///
    /// Where replicated sharing cannot run, the layout is additive. That is safe against all parties but one, and so
    /// against any unqualified set.
    pub fn layout(&self, access: &Access) -> Result<Replicated, Unusable> {
        if !SEC.contains(&self.sec) {
            return Err(Unusable::Sec(self.sec));
        }
        let other = Engine::without_majority();
        let is_additive = match (
            Replicated::of_any_size(access.clone()).and_then(Replicated::q2),
            self.engine,
        ) {
            (Ok(layout), None) => layout.is_oversized() && self.sharing == Sharing::Replicated,
            (Ok(layout), Some(engine)) => {
                layout.is_oversized() && engine == other && self.route == Route::Ot
            }
            (Err(cause), Some(engine)) if engine != other => {
                return Err(Unusable::NeedsMajority(cause, other.name()));
            }
            (Err(_), _) => true,
        };
        match (is_additive, self.sharing) {
            (true, Sharing::Shamir) => Err(Unusable::NoShamir),
            (true, _) => Ok(Replicated::additive(access)),
            (false, _) => (self.engine.unwrap_or_default().row().sharing)(access, self.sharing),
        }
    }
}

/// How a plan runs its program.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The engine.
    pub engine: Engine,
    /// Its route, if it has any.
    pub route: Option<Route>,
    /// Whether it needs only one honest party.
    pub is_additive: bool,
    /// The check of ANDs, unless all are garbled by an engine that needs none.
    pub verification: Option<Verification>,
    /// The conversion between bits and scalars.
    pub conversion: Conversion,
    /// The form of the circuits.
    pub goal: Goal,
    /// The ANDs of two secret wires in one request, in both phases.
    pub and_gates: usize,
    /// The most layers of them that the online phase passes through, one after another.
    pub and_depth: usize,
    /// The other operations of one request.
    pub counts: Counts,
}

impl Plan {
    fn garbles_all(&self) -> bool {
        Engine(self.engine).row().evaluator.checks_itself() && self.needs(1).and_bytes == 0
    }

    /// What was chosen, and the size of the circuits.
    pub fn summary(&self) -> Summary {
        let engine = Engine(self.engine);
        let needs = self.needs(1);
        Summary {
            engine,
            route: engine.has_routes().then_some(self.choices.route),
            verification: (!self.access.is_additive()
                && (needs.and_gates == 0 || !self.garbles_all()))
            .then_some(self.choices.verification),
            is_additive: self.access.is_additive(),
            conversion: self.choices.conversion,
            goal: self.choices.goal,
            and_gates: needs.and_gates,
            and_depth: needs.and_depth,
            counts: self.counts(),
        }
    }
}
