//! From a sweep's command line to its cells.

use std::collections::HashSet;
use std::path::PathBuf;

use itertools::{Either, Itertools};
use quorate_algebra::MAX_PARTIES;
use quorate_dsl::{Description, Form, Parameter};
use quorate_engine::Engine;
use quorate_runtime::{Error, Result, refuse};

use super::Cell;
use super::papers::Scope;

const MOST_CELLS: usize = 10_000;
/// The most turns of all the cells together.
const MOST_TURNS: usize = 1_000_000;

/// The cells of a sweep, and where their results go.
pub struct Sweep {
    pub(super) cells: Vec<Cell>,
    /// The combinations that cannot exist, each with the reason.
    pub(super) impossible: Vec<(Cell, Error)>,
    pub(super) out: PathBuf,
    /// What is wanted of the papers' tables, if the cells are theirs.
    pub(super) papers: Option<Scope>,
    /// The fields to plot beside the time.
    pub(super) fields: Vec<String>,
    /// The parameters of all the programs.
    pub(super) parameters: Vec<Parameter>,
}

/// What a sweep needs to know of `quorate run` and `quorate cost`.
pub trait CommandLine {
    /// The flags that `command` takes with `program`, and `file` if it takes one.
    fn flags(&mut self, command: &str, program: &str) -> Result<Vec<String>>;
    /// Refuses a cell whose flags do not go together. It runs nothing.
    fn check(&mut self, cell: &Cell) -> Result<()>;
}

/// Each flag with its values, in the order given.
#[derive(Default)]
pub(super) struct Axes(Vec<(String, Vec<String>)>);

impl Sweep {
    /// The sweep of this command line. If it names no program, the first of `programs` is run.
    pub fn parse(
        words: &[String],
        programs: &[Description],
        line: &mut impl CommandLine,
    ) -> Result<Self> {
        let parameters = programs
            .iter()
            .flat_map(|program| program.parameters)
            .copied()
            .collect_vec();
        let mut axes = Axes::parse(words, &parameters)?;
        // The script has given the hosts to GNU parallel, and every cell gives JSON.
        let [out, papers, _, _] =
            ["out", "papers", "sshlogin", "json"].map(|flag| axes.take(flag).pop());
        let out = out.or(papers.as_ref().map(|_| "reproduction".into()));
        let out = out.ok_or_else(|| Error::input("give the folder to write with --out DIR"))?;
        let papers = papers.map(|_| Scope::parse(&mut axes)).transpose()?;
        let fields = axes.take("plot");
        let (mut cells, impossible) = if let Some(scope) = &papers {
            (scope.cells(), Vec::new())
        } else {
            if axes.0.iter().all(|(flag, _)| flag != "program") {
                programs
                    .iter()
                    .take(1)
                    .for_each(|first| axes.add("program", first.name));
            }
            possible(axes.cells(&parameters, line)?, line)
        };
        if cells.iter().map(Cell::turns).fold(0, usize::saturating_add) > MOST_TURNS {
            refuse!("a sweep has at most {MOST_TURNS} runs in all");
        }
        for cell in cells
            .iter_mut()
            .filter(|cell| cell.turns() > 1 && cell.get("warm-up").is_none())
        {
            cell.warms_up = line
                .flags("run", cell.program())?
                .iter()
                .any(|flag| flag == "warm-up");
        }
        Ok(Self {
            cells,
            impossible,
            out: out.into(),
            papers,
            fields,
            parameters,
        })
    }
}

/// The cells to run, and those that cannot exist. A refused cell is left out only if each of its values serves in some
/// other cell. A value that serves nowhere is a mistake, so its cells stay, and fail with the cause.
fn possible(cells: Vec<Cell>, line: &mut impl CommandLine) -> (Vec<Cell>, Vec<(Cell, Error)>) {
    let refusals = cells
        .iter()
        .map(|cell| line.check(cell).err())
        .collect_vec();
    let taken = cells
        .iter()
        .zip(&refusals)
        .filter(|(_, refusal)| refusal.is_none());
    let serving: HashSet<_> = taken.flat_map(|(cell, _)| cell.settings.clone()).collect();
    cells
        .into_iter()
        .zip(refusals)
        .partition_map(|(cell, refusal)| match refusal {
            Some(refusal)
                if cell
                    .settings
                    .iter()
                    .all(|setting| serving.contains(setting)) =>
            {
                Either::Right((cell, refusal))
            }
            _ => Either::Left(cell),
        })
}

impl Axes {
    fn parse(words: &[String], parameters: &[Parameter]) -> Result<Self> {
        let is_switch = |flag: &str| {
            parameters
                .iter()
                .any(|parameter| parameter.name == flag && parameter.form == Form::Switch)
        };
        let mut axes = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match word
                .strip_prefix("--")
                .map(|flag| flag.split_once('=').ok_or(flag))
            {
                None => axes.add("file", word),
                Some(Ok((flag, value))) => axes.add(flag, value),
                Some(Err(switch @ ("papers" | "quick" | "json" | "predict"))) => {
                    axes.add(switch, "")
                }
                Some(Err(flag)) if is_switch(flag) => axes.add(flag, "true"),
                Some(Err(flag)) => axes.add(
                    flag,
                    words
                        .next()
                        .ok_or_else(|| Error::input(format!("{word} needs a value")))?,
                ),
            }
        }
        Ok(axes)
    }

    fn add(&mut self, flag: &str, value: &str) {
        match self.0.iter_mut().find(|(name, _)| name == flag) {
            Some((_, values)) => values.push(value.into()),
            None => self.0.push((flag.into(), vec![value.into()])),
        }
    }

    pub fn first_flag(&self) -> Option<&str> {
        self.0.first().map(|(flag, _)| flag.as_str())
    }

    pub fn take(&mut self, flag: &str) -> Vec<String> {
        self.0
            .extract_if(.., |(name, _)| name == flag)
            .flat_map(|(_, values)| values)
            .collect()
    }

    /// Every combination. A program gets those of the flags that it takes, and an engine gets no route unless it has any.
    fn cells(mut self, parameters: &[Parameter], line: &mut impl CommandLine) -> Result<Vec<Cell>> {
        let predicts = !self.take("predict").is_empty();
        if predicts {
            // A prediction is the same every time.
            self.take("runs");
        }
        let command = if predicts { "cost" } else { "run" };
        for most in self.take("max-parties") {
            let most = most
                .parse()
                .ok()
                .filter(|most| (3..=MAX_PARTIES).contains(most));
            for parties in 3..=most
                .ok_or_else(|| Error::input(format!("--max-parties is 3 to {MAX_PARTIES}")))?
            {
                (1..parties.div_ceil(2))
                    .for_each(|corrupt| self.add("access", &format!("{parties},{corrupt}")));
            }
        }
        let programs = self.take("program");
        // Secret inputs are no axes: every cell gets them all.
        let private = parameters
            .iter()
            .filter(|parameter| parameter.form == Form::Private);
        for flag in private.map(|parameter| parameter.name).unique() {
            let values = self.take(flag);
            self.0.extend(
                values
                    .into_iter()
                    .map(|value| (flag.to_string(), vec![value])),
            );
        }
        if self.0.iter().fold(programs.len(), |count, (_, values)| {
            count.saturating_mul(values.len())
        }) > MOST_CELLS
        {
            refuse!("a sweep has at most {MOST_CELLS} cells");
        }
        let flags: Vec<_> = programs
            .iter()
            .map(|program| line.flags(command, program))
            .try_collect()?;
        let mut given = self.0.iter().map(|(flag, _)| flag.as_str());
        if let Some(flag) = given.find(|&flag| !flags.iter().flatten().any(|known| known == flag)) {
            refuse!(
                "--{flag} is no flag of `quorate {command} {}`",
                programs.join("` or `")
            );
        }

        let folder = std::env::current_dir().unwrap_or_default();
        let mut cells = Vec::new();
        let mut digests = Default::default();
        let routes = self
            .0
            .iter()
            .find(|(flag, values)| flag == "route" && values.len() > 1);
        for (program, flags) in programs.iter().zip(flags) {
            let axes = self
                .0
                .iter()
                .map(|(flag, values)| (flag.as_str(), &values[..]));
            let axes = [("program", std::slice::from_ref(program))]
                .into_iter()
                .chain(axes);
            let axes = axes
                .filter(|&(flag, _)| flag == "program" || flags.iter().any(|known| known == flag));
            for settings in axes
                .map(|(flag, values)| {
                    values
                        .iter()
                        .map(move |value| (flag.to_owned(), value.clone()))
                })
                .multi_cartesian_product()
            {
                let mut cell = Cell {
                    predicts,
                    ..Cell::new(settings, &folder, &mut digests)
                };
                let engine = cell
                    .get("engine")
                    .and_then(|name| name.parse::<Engine>().ok());
                if let Some((_, routes)) =
                    routes.filter(|_| engine.is_some_and(|engine| !engine.has_routes()))
                {
                    cell.ignored = Some(("route".into(), routes[0].clone()));
                    cell.settings.retain(|(flag, _)| flag != "route");
                }
                cells.push(cell);
            }
        }
        Ok(cells.into_iter().unique_by(Cell::id).collect())
    }
}
