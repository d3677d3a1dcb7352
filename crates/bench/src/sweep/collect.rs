//! The two ends of a sweep: the turns that are left to take, and what is written from their outcomes.

use std::collections::HashMap;
use std::io::BufRead;

use itertools::Itertools;
use quorate_runtime::{About, Error, Result, refuse};
use tracing::{info, warn};

use super::journal::Journal;
use super::names::Names;
use super::row::{Row, figure};
use super::{Outcome, Page, Sweep, Turn, csv, plots, rounded, summary};

impl Sweep {
    /// The turns that have no result yet: every cell's first, then every cell's second, and so on.
    pub fn pending(&self) -> Result<Vec<Turn>> {
        std::fs::create_dir_all(&self.out).about(&self.out)?;
        let journal = Journal::open(&self.out)?;
        for (cell, cause) in &self.impossible {
            info!("no cell for {}: {cause}", cell.command());
        }
        let missing = self.cells.iter().map(|cell| (cell, journal.missing(cell)));
        let missing = missing.filter(|(_, runs)| !runs.is_empty()).collect_vec();
        info!("{} of {} cells to run", missing.len(), self.cells.len());
        let turns = missing.into_iter().flat_map(|(cell, runs)| {
            runs.into_iter().map(|run| Turn {
                cell: cell.clone(),
                run,
            })
        });
        Ok(turns.sorted_by_key(|turn| turn.run.unwrap_or(0)).collect())
    }

    /// Stores the outcome on each line of `input`, and writes the tables and the plots. The papers' tables also go to `print`.
    pub fn collect(
        &self,
        input: impl BufRead,
        commit: &str,
        print: impl Fn(&str) -> Result<()>,
    ) -> Result<()> {
        let Self { cells, out, .. } = self;
        let mut journal = Journal::open(out)?;
        let places: HashMap<_, _> = cells
            .iter()
            .enumerate()
            .map(|(place, cell)| (cell.id(), place))
            .collect();
        // A remote shell may print a greeting.
        let lines = input.split(b'\n').map_while(|line| line.ok());
        for outcome in lines.filter_map(|line| serde_json::from_slice::<Outcome>(&line).ok()) {
            let Some(&place) = places.get(&outcome.id) else {
                continue;
            };
            let cell = &cells[place];
            let turn = outcome
                .run
                .map(|run| format!("run {} of {}: ", run + 1, cell.turns()));
            let news = match &outcome.result {
                Ok(report) => format!(
                    "{} ms",
                    rounded(figure(report, "total_ms").unwrap_or_default())
                ),
                Err(cause) => format!("failed: {cause}"),
            };
            journal.add(Outcome {
                commit: commit.into(),
                ..outcome
            })?;
            info!(
                "{}[{}/{}] {}: {news}",
                turn.unwrap_or_default(),
                place + 1,
                cells.len(),
                cell.command()
            );
        }

        let rows = cells.iter().map(|cell| journal.row(cell)).collect_vec();
        let pages = self.pages(&rows)?;
        pages.iter().try_for_each(|(name, text)| {
            quorate_files::replace(&out.join(name), text.as_bytes())
        })?;
        self.papers.iter().try_for_each(|_| print(&pages[0].1))?;
        info!(
            "wrote {} in {}",
            pages.iter().map(|(name, _)| name).join(", "),
            out.display()
        );
        if !rows.iter().flat_map(|row| &row.commits).all_equal() {
            warn!(
                "the cells come from several commits; remove cells.jsonl to measure them all again"
            );
        }
        self.check(&rows)
    }

    /// The main table comes first.
    fn pages(&self, rows: &[Row]) -> Result<Vec<Page>> {
        let names = Names::new(rows, &self.parameters);
        let mut pages = match &self.papers {
            Some(scope) => scope.pages(rows)?,
            None => summary::tables(rows, &names, &self.fields).into(),
        };
        pages.push(("results.csv".into(), csv::results(rows)?));
        pages.push(("spans.csv".into(), csv::spans(rows, &names)?));
        if self.papers.is_none() {
            pages.extend(plots::plots(rows, &names, &self.parameters, &self.fields));
        }
        Ok(pages)
    }

    /// Fails unless all that was asked for has been written.
    fn check(&self, rows: &[Row]) -> Result<()> {
        if let failed @ 1.. = rows.iter().filter(|row| row.result.is_err()).count() {
            return Err(Error::unavailable(format!(
                "{failed} of {} cells failed or did not run; the column \"error\" says why, and the same command tries them again",
                rows.len()
            )));
        }
        if let Some(field) = self
            .fields
            .iter()
            .find(|field| rows.iter().all(|row| row.estimate(field).is_none()))
        {
            refuse!(
                "--plot {field}: no report has such a number; give a column of results.csv, or spans.PART.FIELD. \
                 No cell has to run again"
            );
        }
        Ok(())
    }
}
