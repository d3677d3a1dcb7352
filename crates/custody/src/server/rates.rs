//! What a request costs a client, and how fast a client may spend.
//!
//! The cost is the time that the engine's own model predicts for the request, among three parties that share two cores.
//! A request that names no engine is charged as on the first, whichever the parties choose. So a policy means the same on
//! every committee and network.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::sync::Mutex;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quorate_algebra::Access;
use quorate_dsl::Digest;
use quorate_engine::{Conditions, Engine, Options, Plan};
use quorate_runtime::Recipe;

use super::lock;
use super::queue::SHORT_UNITS;
use crate::party::uses::Work;
use crate::{Error, ErrorKind, Result, refuse};

/// A unit of work is half a millisecond of predicted time.
const UNITS_A_SECOND: f64 = 2000.0;
/// What any request costs, even one that is denied.
pub(super) const LEAST_UNITS: f64 = 50.0;
/// A client can save up so many seconds of its rate.
const BURST: u32 = 10;
/// A client's rules may have different rates, so its account is kept in microseconds of its rate.
const MICROS: NonZero<u32> = NonZero::new(1_000_000).unwrap();
const MOST_ESTIMATES: usize = 4096;
/// What a step of a path costs if it is not hardened.
const PUBLIC_STEP: f64 = 0.25;
/// A client pays only once for each of so many accounts.
const MOST_ACCOUNTS: usize = 256;

/// The [`Work`] of a request, with the recipes of its programs.
pub(super) struct Bill<'r> {
    pub batches: Vec<(Recipe<'r>, usize)>,
    kept: Option<(Digest, Recipe<'r>)>,
    is_small: bool,
    public_steps: usize,
}

impl Bill<'_> {
    pub fn of(work: &Work, is_small: bool) -> Self {
        Self {
            batches: Vec::from_iter(
                work.batches
                    .iter()
                    .map(|&(program, size)| (program.recipe(), size)),
            ),
            kept: work.kept.map(|(name, program)| (name, program.recipe())),
            is_small,
            public_steps: work.public_steps,
        }
    }
}

/// One client's spending.
pub(super) struct Account {
    limiter: DefaultDirectRateLimiter,
    /// The units of one request and of a batch, for each power of two.
    estimates: Mutex<HashMap<(Digest, Options, usize), [f64; 2]>>,
    /// A client has one graph planned at a time.
    planning: Mutex<()>,
    /// The accounts of wallets whose derivation it has paid for, each with its statistical security.
    derived: Mutex<HashSet<(Digest, u32)>>,
}

impl Default for Account {
    fn default() -> Self {
        let burst = MICROS.saturating_mul(NonZero::new(BURST).unwrap());
        Self {
            limiter: RateLimiter::direct(Quota::per_second(MICROS).allow_burst(burst)),
            estimates: Mutex::default(),
            planning: Mutex::default(),
            derived: Mutex::default(),
        }
    }
}

impl Account {
    /// Spends so many `units`, of a `rate` a second.
    pub fn spend(&self, units: f64, rate: u32) -> Result<()> {
        let micros = NonZero::new((units / f64::from(rate) * f64::from(MICROS.get())) as u32);
        match micros.map(|micros| self.limiter.check_n(micros)) {
            None | Some(Ok(Ok(()))) => Ok(()),
            Some(_) => {
                let cause = format!(
                    "it refused the request: this client is past its rate of {rate} units a second"
                );
                Err(Error::new(ErrorKind::RateLimited, cause))
            }
        }
    }

    /// Spends what the `bill` comes to beyond what is `paid`. It gives the units of a request whose account has been derived,
    /// which are the same at every party.
    pub fn pay(&self, bill: Bill, options: Options, paid: f64, rate: u32) -> Result<f64> {
        let mut recurring = PUBLIC_STEP * bill.public_steps as f64;
        for (recipe, batch) in &bill.batches {
            recurring += self.units(recipe, options, *batch)?;
        }
        recurring = recurring.max(paid).ceil();
        let (mut once, mut account) = (0.0, None);
        if let Some((name, recipe)) = &bill.kept {
            let derivation = self.units(recipe, options, 1)?.ceil();
            // Only the main session keeps accounts.
            if !bill.is_small || recurring > SHORT_UNITS {
                recurring += derivation;
            } else if !lock(&self.derived).contains(&(*name, options.sec)) {
                (once, account) = (derivation, Some((*name, options.sec)));
            }
        }
        let units = recurring + once;
        let limit = f64::from(BURST) * f64::from(rate);
        if units > limit {
            let needed = (units / f64::from(BURST)).ceil();
            refuse!(
                "the request takes {units} units of work, and at its rate of {rate} this client can save up only {limit}; \
                 it needs `quorate allow --rate {needed}` or more at each party"
            );
        }
        self.spend(units - paid, rate)?;
        let mut derived = lock(&self.derived);
        if account.is_some() && derived.len() == MOST_ACCOUNTS {
            derived.clear();
        }
        derived.extend(account);
        Ok(recurring)
    }

    fn units(&self, recipe: &Recipe, options: Options, batch: usize) -> Result<f64> {
        let planned = batch.next_power_of_two();
        let key = (recipe.id, options, planned);
        let known = || lock(&self.estimates).get(&key).copied();
        let [one, all] = match known() {
            Some(estimate) => estimate,
            None => {
                let _turn = lock(&self.planning);
                let estimate = known().map_or_else(|| predict(recipe, options, planned), Ok)?;
                let mut estimates = lock(&self.estimates);
                if estimates.len() == MOST_ESTIMATES {
                    estimates.clear();
                }
                estimates.insert(key, estimate);
                estimate
            }
        };
        Ok(one + (all - one) * batch.saturating_sub(1) as f64 / (planned - 1).max(1) as f64)
    }
}

/// The units of one request and of a `batch`, on the plan for that batch.
fn predict(recipe: &Recipe, options: Options, batch: usize) -> Result<[f64; 2]> {
    let conditions = &Conditions {
        cores: 2,
        ..Conditions::default()
    };
    let options = Options {
        engine: options.engine.or(Some(Engine::FIRST)),
        threads: None,
        ..options
    };
    let graph = (recipe.graph)()?;
    // A measurement may have an input or an output of a later party.
    let named = graph.nodes.iter().filter_map(|node| node.op.party());
    let parties = named.fold(3, |parties, party| parties.max(party + 1));
    let plan = Plan::new(
        &graph,
        &Access::threshold(parties, 1)?,
        options,
        batch,
        conditions,
    )?;
    Ok([1, batch].map(|size| plan.predict(size, conditions).time().as_secs_f64() * UNITS_A_SECOND))
}
