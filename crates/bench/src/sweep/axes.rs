//! From a sweep's command line to its cells.

use std::path::PathBuf;

use itertools::Itertools;
use quorate_algebra::MAX_PARTIES;
use quorate_dsl::{Description, Form};
use quorate_runtime::{Error, Result, refuse};

use super::Cell;
use super::papers::{self, Extent};

const MOST_CELLS: usize = 10_000;

/// The cells of a sweep, and where their results go.
pub struct Sweep {
    pub(super) cells: Vec<Cell>,
    pub(super) out: PathBuf,
    /// Whether the cells are those of the papers' tables.
    pub(super) papers: Option<Extent>,
    /// The flags that stand for secret inputs. They are no axes: every cell gets all their values.
    pub(super) private: Vec<&'static str>,
}

/// Gives the flags that `quorate run` takes with a program, and `file` if it takes one.
type FlagsOf<'a> = &'a dyn Fn(&str) -> Result<Vec<String>>;

/// Each flag with its values, in the order given.
#[derive(Default)]
struct Axes(Vec<(String, Vec<String>)>);

impl Sweep {
    /// The sweep of this command line. If it names no program, the first of `programs` is run.
    pub fn parse(words: &[String], programs: &[Description], flags_of: FlagsOf) -> Result<Self> {
        let mut axes = Axes::parse(words)?;
        let parameters = programs.iter().flat_map(|program| program.parameters);
        let private = parameters
            .filter(|parameter| parameter.form == Form::Private)
            .map(|parameter| parameter.name)
            .collect_vec();
        // The script has given the hosts to GNU parallel, and every cell gives JSON.
        let [out, papers, _, _] =
            ["out", "papers", "sshlogin", "json"].map(|flag| axes.take(flag).pop());
        if papers.is_none() {
            let out = out.ok_or_else(|| Error::input("give the folder to write with --out DIR"))?;
            if axes.0.iter().all(|(flag, _)| flag != "program") {
                programs
                    .iter()
                    .take(1)
                    .for_each(|first| axes.add("program", first.name));
            }
            return Ok(Self {
                cells: axes.cells(&private, flags_of)?,
                out: out.into(),
                papers: None,
                private,
            });
        }
        let quick = !axes.take("quick").is_empty();
        if let Some((flag, _)) = axes.0.first() {
            refuse!("--{flag}: scripts/reproduce takes only --quick, --out and --sshlogin");
        }
        let extent = Extent {
            quick,
            scale: !quick && std::env::var_os("SCALE_HOME").is_some_and(|home| !home.is_empty()),
        };
        Ok(Self {
            cells: papers::cells(extent),
            out: out.unwrap_or("reproduction".into()).into(),
            papers: Some(extent),
            private,
        })
    }
}

impl Axes {
    fn parse(words: &[String]) -> Result<Self> {
        let mut axes = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match word
                .strip_prefix("--")
                .map(|flag| flag.split_once('=').ok_or(flag))
            {
                None => axes.add("file", word),
                Some(Ok((flag, value))) => axes.add(flag, value),
                Some(Err(switch @ ("papers" | "quick" | "json"))) => axes.add(switch, ""),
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

    fn take(&mut self, flag: &str) -> Vec<String> {
        self.0
            .extract_if(.., |(name, _)| name == flag)
            .flat_map(|(_, values)| values)
            .collect()
    }

    /// Every combination. A program gets those of the flags that it takes.
    fn cells(mut self, private: &[&str], flags_of: FlagsOf) -> Result<Vec<Cell>> {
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
        for flag in private {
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
            .map(|program| flags_of(program))
            .try_collect()?;
        let mut given = self.0.iter().map(|(flag, _)| flag.as_str());
        if let Some(flag) = given.find(|&flag| !flags.iter().flatten().any(|known| known == flag)) {
            refuse!(
                "--{flag} is no flag of `quorate run {}`",
                programs.join("` or `")
            );
        }

        let folder = std::env::current_dir().unwrap_or_default();
        let mut cells = Vec::new();
        let mut digests = Default::default();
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
                cells.push(Cell::new(settings, &folder, &mut digests));
            }
        }
        Ok(cells.into_iter().unique_by(Cell::id).collect())
    }
}
