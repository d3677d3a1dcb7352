//! The binary's side of `scripts/sweep` and `scripts/reproduce`: list the cells, run one, and collect them.

use std::collections::HashMap;

use clap::{Args, FromArgMatches, Subcommand};
use itertools::Itertools;
use quorate_bench::sweep::{Cell, CommandLine, Sweep, Turn};
use quorate_programs::Registry;
use quorate_runtime::{Error, Result, refuse};

use crate::flags::engine::own_path;
use crate::flags::programs;
use crate::output::{json_line, print, print_text};

const USAGE: &str = "\
scripts/sweep --out DIR [--program PROGRAM]... [--FLAG VALUE]... [--max-parties N] [--predict] [--plot FIELD]...
       scripts/reproduce [--quick] [--out DIR] [--table NAME]... [--access A]... [--runs N] [--network NAME|FILE]

Any flag of `quorate run` may be repeated to make an axis, and every combination is run.

  --out DIR          Where the tables and the plots go. Runs that have a result there are not made again
  --program PROGRAM  Any program of `quorate run`; the default is the first
  --file FILE        The message or the circuit
  --max-parties N    Every threshold (n,t) with up to N parties
  --predict          Sweep `quorate cost` in place of `quorate run`
  --plot FIELD       Plot this field of the reports too, such as online_bytes or spans.hash.online_ms
  --hosts HOST,...   Start one party on each of these hosts, over ssh
  --sshlogin HOST    Let GNU parallel run whole cells on this host, which has the binary and any files at the same paths

For scripts/reproduce:

  --quick            Two structures, with few runs and without SCALE-MAMBA
  --table NAME       2, 3, 4 or dabits of Bonte, Smart and Tanguy; lakey-2, lakey-3, grassi-1 to grassi-4, ggm or silent
  --access A         A structure for the tables of Bonte, Smart and Tanguy, in place of the published ones
  --mp-spdz DIR      A built MP-SPDZ, for its columns of Table 3";

#[derive(Subcommand)]
pub enum Command {
    /// Print each turn of a cell that has no result yet, as a line of JSON
    #[command(override_usage = USAGE, help_template = "{usage-heading} {usage}")]
    Plan(Words),
    /// Take the turn on standard input, and print its outcome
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
        let parse =
            |Words { words }: &Words| Sweep::parse(words, registry, &mut Parser::new(registry));
        match self {
            Self::Plan(words) => parse(words)?
                .pending()?
                .iter()
                .try_for_each(|turn| print(json_line(turn)?)),
            Self::Cell => {
                let turn: Turn = serde_json::from_reader(std::io::stdin()).map_err(Error::input)?;
                print(json_line(&turn.run(&own_path()?))?)
            }
            Self::Collect(words) => {
                let commit = std::env::var("QUORATE_COMMIT").unwrap_or_default();
                parse(words)?.collect(std::io::stdin().lock(), &commit, print_text)
            }
        }
    }
}

/// Our own command line, as the cells of a sweep will meet it.
struct Parser<'a> {
    registry: &'a Registry,
    command: clap::Command,
    /// What became of the arguments of each program. Reading them may take as long as reading a circuit.
    workloads: HashMap<String, Result<quorate_dsl::Graph>>,
}

impl<'a> Parser<'a> {
    fn new(registry: &'a Registry) -> Self {
        let mut command = crate::command_line(registry).disable_help_subcommand(true);
        command.build();
        Self {
            registry,
            command,
            workloads: HashMap::new(),
        }
    }
}

impl CommandLine for Parser<'_> {
    fn flags(&mut self, command: &str, program: &str) -> Result<Vec<String>> {
        let command = self
            .command
            .find_subcommand(command)
            .expect("it is `run` or `cost`");
        let Some(own) = command.find_subcommand(program) else {
            let names = command
                .get_subcommands()
                .map(clap::Command::get_name)
                .join(", ");
            refuse!("--program {program}: the programs are {names}");
        };
        let flags = own.get_arguments().filter(|flag| !flag.is_hide_set());
        Ok(flags
            .map(|flag| flag.get_long().unwrap_or("file").into())
            .collect())
    }

    fn check(&mut self, cell: &Cell) -> Result<()> {
        let words = ["quorate".into()].into_iter().chain(cell.arguments());
        let given = self
            .command
            .try_get_matches_from_mut(words)
            .map_err(|error| Error::input(error.kind()))?;
        let access = match crate::Command::from_arg_matches(&given) {
            Ok(crate::Command::Run(run)) => run.check()?,
            Ok(crate::Command::Cost(cost)) => Some(cost.check()?),
            _ => None,
        };
        // Standard input is this command's own, and no cell's.
        let Some(((_, own), access)) = given
            .subcommand()
            .zip(access)
            .filter(|_| cell.get("file") != Some("-"))
        else {
            return Ok(());
        };
        let mut arguments = programs::chosen(self.registry, own);
        let known = self.workloads.entry(format!("{arguments:?}"));
        let graph = known.or_insert_with(|| Ok(arguments.workload(self.registry)?.graph));
        Ok(graph
            .as_ref()
            .map_err(Error::clone)?
            .check_parties(access.parties())?)
    }
}
