//! Many runs, each a *cell*, and what is made of their reports: a CSV, plots, and the papers' tables.
//!
//! `scripts/sweep` hands the cells to GNU parallel. Each result is added to a journal as it arrives, so
//! an interrupted sweep goes on where it stopped.

mod axes;
mod cell;
mod chart;
mod collect;
mod journal;
mod papers;
mod plots;
mod table;

use serde_json::Value;

pub use self::axes::Sweep;
pub use self::cell::{Cell, Outcome};

/// A cell, and what became of it if it has run.
type Row<'a> = (&'a Cell, Option<&'a Outcome>);

/// The time of a report with its preprocessing, where the back end gives that.
fn total_ms(report: &Value) -> Option<f64> {
    Some(report["online_ms"].as_f64()? + report["offline_ms"].as_f64().unwrap_or(0.0))
}

/// A figure to about three digits.
fn rounded(value: f64) -> String {
    let decimals = if value == 0.0 {
        0
    } else {
        (2 - value.abs().log10().floor() as i32).clamp(0, 6)
    };
    format!("{value:.*}", decimals as usize)
}
