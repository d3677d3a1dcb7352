//! The two ends of a sweep: the cells that are left to run, and what is written from their outcomes.

use std::io::BufRead;

use itertools::Itertools;
use quorate_runtime::{About, Error, Result};
use tracing::{info, warn};

use super::journal::Journal;
use super::{Cell, Outcome, Sweep, papers, plots, rounded, table, total_ms};

impl Sweep {
    /// The cells that have no result yet.
    pub fn pending(&self) -> Result<Vec<&Cell>> {
        std::fs::create_dir_all(&self.out).about(&self.out)?;
        let journal = Journal::open(&self.out)?;
        let pending = self
            .cells
            .iter()
            .filter(|cell| !journal.is_done(cell))
            .collect_vec();
        info!("{} of {} cells to run", pending.len(), self.cells.len());
        Ok(pending)
    }

    /// Stores the outcome on each line of `input`, and writes the CSV and the plots. The papers' tables also go to `print`.
    pub fn collect(
        &self,
        input: impl BufRead,
        commit: &str,
        print: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let Self {
            cells,
            out,
            papers,
            private,
        } = self;
        let mut journal = Journal::open(out)?;
        let ids = cells.iter().map(Cell::id).collect_vec();
        let mut done = cells.iter().filter(|cell| journal.is_done(cell)).count();
        // A remote shell may print a greeting.
        let lines = input.split(b'\n').map_while(|line| line.ok());
        for outcome in lines.filter_map(|line| serde_json::from_slice::<Outcome>(&line).ok()) {
            let Some(place) = ids.iter().position(|id| *id == outcome.id) else {
                continue;
            };
            let news = match &outcome.result {
                Ok(report) => format!("{} ms", rounded(total_ms(report).unwrap_or_default())),
                Err(cause) => format!("failed: {cause}"),
            };
            journal.add(Outcome {
                commit: commit.into(),
                ..outcome
            })?;
            done += 1;
            info!(
                "[{done}/{}] {}: {news}",
                cells.len(),
                cells[place].command()
            );
        }

        let rows = journal.rows(cells);
        quorate_files::replace(&out.join("results.csv"), &table::csv(&rows)?)?;
        let pages = match *papers {
            Some(extent) => vec![("tables.md".into(), papers::tables(&rows, extent))],
            None => plots::plots(&rows, private),
        };
        pages.iter().try_for_each(|(name, text)| {
            quorate_files::replace(&out.join(name), text.as_bytes())
        })?;
        papers.iter().try_for_each(|_| print(&pages[0].1))?;
        let names: String = pages.iter().map(|(name, _)| format!(", {name}")).collect();
        info!("wrote results.csv{names} in {}", out.display());
        if !rows
            .iter()
            .filter_map(|(_, outcome)| Some(&outcome.as_ref()?.commit))
            .all_equal()
        {
            warn!(
                "warning: the cells come from several commits; remove cells.jsonl to measure them all again"
            );
        }
        match cells.iter().filter(|cell| !journal.is_done(cell)).count() {
            0 => Ok(()),
            failed => Err(Error::unavailable(format!(
                "{failed} of {} cells failed or did not run; the column \"error\" says why, and the same command tries them again",
                cells.len()
            ))),
        }
    }
}
