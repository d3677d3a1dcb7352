//! Many measurements, each a *cell*, and what is made of their reports: tables, plots, and the papers' tables.
//!
//! `scripts/sweep` hands the cells' runs to GNU parallel. Each result is added to a journal as it arrives, so
//! an interrupted sweep goes on where it stopped.
//!
//! | module | its job |
//! |---|---|
//! | `axes`, `cell` | from a command line to its cells, and one turn of a cell |
//! | `journal`, `row`, `collect` | the stored outcomes, a cell's outcomes as one report, and the files that a sweep writes |
//! | `names` | what the cells are called in tables and plots |
//! | `csv`, `summary`, `papers`, `grid` | the tables with the verdicts on the papers' claims, and their Markdown and LaTeX |
//! | `plots`, `chart` | the plots, and their SVG |

mod axes;
mod cell;
mod chart;
mod collect;
mod csv;
mod grid;
mod journal;
mod names;
mod papers;
mod plots;
mod row;
mod summary;

pub use self::axes::{CommandLine, Sweep};
pub use self::cell::{Cell, Outcome, Turn};

/// The name and the contents of a file that a sweep writes.
type Page = (String, String);

/// A figure to about three digits.
fn rounded(value: f64) -> String {
    format!("{value:.*}", decimals(value))
}

fn decimals(value: f64) -> usize {
    if value == 0.0 {
        0
    } else {
        (2 - value.abs().log10().floor() as i32).clamp(0, 6) as usize
    }
}
