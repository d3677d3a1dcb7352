//! The binary's side of `scripts/sweep` and `scripts/reproduce`: list the cells, run one, and collect them.

mod axes;

use std::collections::BTreeSet;
use std::io::BufRead;

use clap::{Args, Subcommand};
use quorate_bench::sweep::{self, Cell, Journal, Outcome, papers, rounded, total_ms};
use quorate_custody::{Error, Fault, Result};
use quorate_files::{self as files};

use self::axes::Sweep;
use crate::engine::own_path;
use crate::{print, tell};

const USAGE: &str = "\
scripts/sweep --out DIR [--program PROGRAM]... [--FLAG VALUE]... [--max-parties N] [--sshlogin HOST]...
       scripts/reproduce [--quick] [--out DIR] [--sshlogin HOST]...

Any flag of `quorate run` may be repeated to make an axis, and every combination is run.

  --out DIR          Where results.csv and the plots go. Cells that have a result there are not run again
  --program PROGRAM  Any program of `quorate run`; the default is eddsa
  --file FILE        The message or the circuit
  --max-parties N    Every threshold (n,t) with up to N parties
  --sshlogin HOST    A host for GNU parallel, with the binary and any files at the same paths
  --quick            Reproduce the tables on two structures, with few runs and without SCALE-MAMBA";

#[derive(Subcommand)]
pub enum Command {
    /// Print each cell that has no result yet, as a line of JSON
    #[command(override_usage = USAGE, help_template = "{usage-heading} {usage}")]
    Plan(Words),
    /// Run the cell on standard input, and print its outcome
    Cell,
    /// Store the outcomes on standard input, and write the table and the plots
    Collect(Words),
}

#[derive(Args)]
pub struct Words {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Plan(Words { words }) => {
                let Sweep { cells, out, .. } = Sweep::parse(words)?;
                std::fs::create_dir_all(&out).map_err(|error| Error::file(&out, error))?;
                let journal = Journal::open(&out)?;
                let pending: Vec<_> = cells.iter().filter(|cell| !journal.is_done(cell)).collect();
                tell(format!("{} of {} cells to run", pending.len(), cells.len()));
                pending.into_iter().try_for_each(print_line)
            }
            Self::Cell => {
                let cell: Cell = serde_json::from_reader(std::io::stdin()).map_err(Error::input)?;
                print_line(&cell.run(&own_path()?))
            }
            Self::Collect(Words { words }) => collect(&Sweep::parse(words)?),
        }
    }
}

fn print_line(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string(value).map_err(Error::input)? + "\n")
}

fn collect(Sweep { cells, out, papers }: &Sweep) -> Result<()> {
    let (mut journal, commit) = (Journal::open(out)?, std::env::var("QUORATE_COMMIT").unwrap_or_default());
    let (ids, mut done): (Vec<_>, _) =
        (cells.iter().map(Cell::id).collect(), cells.iter().filter(|cell| journal.is_done(cell)).count());
    // A remote shell may print a greeting.
    let lines = std::io::stdin().lock().split(b'\n').map_while(|line| line.ok());
    for outcome in lines.filter_map(|line| serde_json::from_slice::<Outcome>(&line).ok()) {
        let Some(place) = ids.iter().position(|id| *id == outcome.id) else { continue };
        let news = match &outcome.result {
            Ok(report) => format!("{} ms", rounded(total_ms(report).unwrap_or_default())),
            Err(cause) => format!("failed: {cause}"),
        };
        journal.add(Outcome { commit: commit.clone(), ..outcome })?;
        done += 1;
        tell(format!("[{done}/{}] {}: {news}", cells.len(), cells[place].command()));
    }

    let rows = journal.rows(cells);
    files::replace(&out.join("results.csv"), &sweep::csv(&rows)?)?;
    let pages = match *papers {
        Some(extent) => vec![("tables.md".into(), papers::tables(&rows, extent))],
        None => sweep::plots(&rows),
    };
    pages.iter().try_for_each(|(name, text)| files::replace(&out.join(name), text.as_bytes()))?;
    papers.iter().try_for_each(|_| print(&pages[0].1))?;
    let names: String = pages.iter().map(|(name, _)| format!(", {name}")).collect();
    tell(format!("wrote results.csv{names} in {}", out.display()));
    if BTreeSet::from_iter(rows.iter().filter_map(|(_, outcome)| Some(&outcome.as_ref()?.commit))).len() > 1 {
        tell("warning: the cells come from several commits; remove cells.jsonl to measure them all again");
    }
    match cells.iter().filter(|cell| !journal.is_done(cell)).count() {
        0 => Ok(()),
        failed => Err(Error::new(
            Fault::Unavailable,
            format!(
                "{failed} of {} cells failed or did not run; the column \"error\" says why, and the same command tries them again",
                cells.len()
            ),
        )),
    }
}
