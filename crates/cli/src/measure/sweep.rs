//! The binary's side of `scripts/sweep` and `scripts/reproduce`: list the cells, run one, and collect them.

use clap::{Args, Subcommand};
use itertools::Itertools;
use quorate_bench::sweep::{Cell, Sweep};
use quorate_programs::Registry;
use quorate_runtime::{Error, Result, refuse};

use crate::flags::engine::own_path;
use crate::output::{json_line, print, print_text};

const USAGE: &str = "\
scripts/sweep --out DIR [--program PROGRAM]... [--FLAG VALUE]... [--max-parties N] [--sshlogin HOST]...
       scripts/reproduce [--quick] [--out DIR] [--sshlogin HOST]...

Any flag of `quorate run` may be repeated to make an axis, and every combination is run.

  --out DIR          Where results.csv and the plots go. Cells that have a result there are not run again
  --program PROGRAM  Any program of `quorate run`; the default is the first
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
    pub fn run(&self, registry: &Registry) -> Result<()> {
        let parse = |Words { words }: &Words| {
            Sweep::parse(words, registry, &|program| flags_of(registry, program))
        };
        match self {
            Self::Plan(words) => parse(words)?
                .pending()?
                .iter()
                .try_for_each(|cell| print(json_line(cell)?)),
            Self::Cell => {
                let cell: Cell = serde_json::from_reader(std::io::stdin()).map_err(Error::input)?;
                print(json_line(&cell.run(&own_path()?))?)
            }
            Self::Collect(words) => {
                let commit = std::env::var("QUORATE_COMMIT").unwrap_or_default();
                parse(words)?.collect(std::io::stdin().lock(), &commit, print_text)
            }
        }
    }
}

/// The flags that `quorate run` takes with `program`, and `file` if it takes one.
fn flags_of(registry: &Registry, program: &str) -> Result<Vec<String>> {
    let mut all = crate::command_line(registry).disable_help_subcommand(true);
    all.build();
    let run = all
        .find_subcommand("run")
        .expect("there is a command `run`");
    let Some(command) = run.find_subcommand(program) else {
        let names = run
            .get_subcommands()
            .map(clap::Command::get_name)
            .join(", ");
        refuse!("--program {program}: the programs are {names}");
    };
    let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
    Ok(flags
        .map(|flag| flag.get_long().unwrap_or("file").into())
        .collect())
}
