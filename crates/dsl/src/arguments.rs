//! A program's parameters, and the arguments that a user gives for them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{As, Bytes, Same};

/// One parameter of a program. It is a flag, an axis of a sweep and a field of the JSON report.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The flag, without its dashes. In a report, `_` stands for each `-`.
    pub name: &'static str,
    /// What it takes.
    pub form: Form,
    /// Its line in `--help`.
    pub help: &'static str,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Text, which is a string in a report.
    Text,
    /// A whole number.
    Number,
    /// Nothing: it is given or not, and is `true` or `false` in a report. `--NAME=false` is the same as leaving it out.
    Switch,
    /// The path of a file, which is given without a flag and is not reported. A program has at most one.
    File,
    /// Text, any number of times, that stands for secret inputs. As an argument it reaches no party and no report.
    Private,
}

/// Why a program cannot run with its arguments.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    /// The registry has no program of this name.
    #[error("there is no program {0:?}")]
    NoSuchProgram(String),
    /// The argument of this flag cannot be used, for this reason.
    #[error("--{0}: {1}")]
    Flag(&'static str, String),
    /// This file cannot be used, for this reason.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, String),
}

impl Parameter {
    /// The error for an argument that cannot be used.
    pub fn refuse(self, cause: impl Display) -> ArgumentError {
        ArgumentError::Flag(self.name, cause.to_string())
    }
}

/// The name of a program, and its arguments.
///
/// Each party is sent a copy to make the graph from. The copy has what was read from the file but not its path, so no
/// party ever opens a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arguments {
    /// The program's name.
    pub program: String,
    #[serde(with = "As::<BTreeMap<Same, Bytes>>")]
    values: BTreeMap<String, Vec<u8>>,
    #[serde(with = "As::<Option<Bytes>>")]
    contents: Option<Vec<u8>>,
    /// The argument of the [`Form::File`] parameter. `-` is standard input.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// The arguments of the [`Form::Private`] parameter.
    #[serde(skip)]
    pub private: Vec<String>,
}

impl Arguments {
    /// For `program`, with every parameter at its default.
    pub fn new(program: &str) -> Self {
        Self {
            program: program.into(),
            ..Self::default()
        }
    }

    /// Gives the parameter `name` this value, which is then the one that is reported.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.values
            .insert(name.into(), value.into().into_encoded_bytes());
    }

    /// The argument as it was given.
    pub fn bytes(&self, parameter: Parameter) -> Option<&[u8]> {
        self.values.get(parameter.name).map(Vec::as_slice)
    }

    /// The argument, parsed, if one was given.
    pub fn get<T: FromStr<Err: Display>>(
        &self,
        parameter: Parameter,
    ) -> Result<Option<T>, ArgumentError> {
        self.bytes(parameter)
            .map(|bytes| {
                String::from_utf8_lossy(bytes)
                    .parse()
                    .map_err(|error| parameter.refuse(error))
            })
            .transpose()
    }

    /// The argument, or else `default`. The report shows the result.
    pub fn get_or<T: FromStr<Err: Display> + Display>(
        &mut self,
        parameter: Parameter,
        default: T,
    ) -> Result<T, ArgumentError> {
        let value = self.get(parameter)?.unwrap_or(default);
        self.set(parameter.name, value.to_string());
        Ok(value)
    }

    /// The same for a number, which is refused outside its `range`.
    pub fn get_within(
        &mut self,
        parameter: Parameter,
        default: usize,
        range: RangeInclusive<usize>,
    ) -> Result<usize, ArgumentError> {
        let value = self
            .get_or(parameter, default)
            .ok()
            .filter(|value| range.contains(value));
        value.ok_or_else(|| {
            parameter.refuse(format!(
                "it is a number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }

    /// What `read` keeps of the file, if one was given. It may stream a large file and keep a digest.
    pub fn file(
        &mut self,
        read: impl FnOnce(&mut dyn Read) -> io::Result<Vec<u8>>,
    ) -> Result<Option<&[u8]>, ArgumentError> {
        if let Some(path) = self.path.as_ref().filter(|_| self.contents.is_none()) {
            let contents = match path.to_str() {
                Some("-") => read(&mut io::stdin()),
                _ => File::open(path).and_then(|mut file| read(&mut file)),
            };
            self.contents = Some(contents.map_err(|error| self.refuse_file(error))?);
        }
        Ok(self.contents.as_deref())
    }

    /// The error for a file that cannot be used.
    pub fn refuse_file(&self, cause: impl Display) -> ArgumentError {
        ArgumentError::File(
            self.path.clone().unwrap_or("FILE".into()),
            cause.to_string(),
        )
    }
}
