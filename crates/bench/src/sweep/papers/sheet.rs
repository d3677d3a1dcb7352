//! From the few words by which a table or a claim names a cell to all its flags, and to its report.
//!
//! The words are `flag=value`, and a later one replaces an earlier one of the same flag. Three are not flags of `run`:
//! `source=scale|paper|best|two` stands for the flags of a [`Source`], `batch=*` for the batch that suits the program, and
//! `network=none` for bare loopback, wherever the other cells run.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use super::super::Cell;
use super::super::names::short;
use super::super::row::Row;
use super::{Scope, Settings, is_threshold, settings};

pub struct Sheet<'a> {
    pub scope: &'a Scope,
    rows: HashMap<String, &'a Row<'a>>,
    asked: RefCell<Vec<Cell>>,
}

/// What runs a program, and with whose choices.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Scale,
    LikeForLike,
    Best,
    /// The setting of Grassi and others.
    TwoParties,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::Scale, Self::LikeForLike, Self::Best];
    pub const OURS: [Self; 2] = [Self::LikeForLike, Self::Best];

    pub fn name(self) -> &'static str {
        ["SCALE-MAMBA here", "like for like", "best", "two parties"][self as usize]
    }

    fn word(self) -> &'static str {
        ["scale", "paper", "best", "two"][self as usize]
    }
}

/// The flags of a cell that is being made.
#[derive(Default)]
struct Flags(Settings);

impl Flags {
    fn get(&self, flag: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, _)| name == flag)
            .map(|(_, value)| &value[..])
    }

    fn is(&self, flag: &str, values: &[&str]) -> bool {
        self.get(flag).is_some_and(|value| values.contains(&value))
    }

    fn remove(&mut self, flag: &str) -> Option<String> {
        self.0
            .extract_if(.., |(name, _)| name == flag)
            .last()
            .map(|(_, value)| value)
    }

    fn set(&mut self, flag: &str, value: impl Into<String>) {
        self.remove(flag);
        self.0.push((flag.into(), value.into()));
    }

    fn add(&mut self, words: &str) {
        for (flag, value) in settings(words) {
            self.set(&flag, value);
        }
    }

    fn batch(&self, is_quick: bool) -> usize {
        let cheap = ["aes", "lowmc", "dabits", "triples", "random-bits"];
        if self.is("program", &cheap) || self.is("variant", &["bit"]) {
            4096
        } else if is_quick {
            128
        } else {
            1024
        }
    }

    /// Without an honest majority, so many take some seconds on a LAN.
    fn batch_for_two(&self) -> usize {
        if self.is("program", &["triples", "random-bits"]) || self.is("variant", &["bit"]) {
            2048
        } else if self.is("program", &["aes", "lowmc"]) {
            128
        } else if self.is("program", &["mimc"]) {
            64
        } else {
            16
        }
    }

    /// Adds what `source` stands for.
    fn complete(&mut self, source: Source) {
        let hashes = self.is("program", &["eddsa"]);
        let is_lakey = self.is("program", &["lakey"]);
        if source != Source::TwoParties && self.get("engine").is_none() {
            self.add("engine=rss");
        }
        self.add("sec=40");
        match source {
            Source::Best => return,
            // Circuits are garbled there, and a building block has one protocol.
            Source::TwoParties
                if self.is("program", &["aes", "lowmc", "triples", "random-bits"]) =>
            {
                return self.add("access=2,1");
            }
            Source::TwoParties => return self.add("access=2,1 protocol=paper"),
            // There the hash is converted by daBits anyway.
            Source::Scale if hashes => self.add("backend=scale optimize=size"),
            Source::Scale => self.add("backend=scale protocol=paper"),
            Source::LikeForLike if self.is("engine", &["hss"]) => {
                self.add("protocol=paper optimize=size route=ot")
            }
            Source::LikeForLike if hashes => self.add("protocol=paper optimize=size"),
            Source::LikeForLike => self.add("protocol=paper"),
        }
        let has_shamir = is_lakey
            || self.is("program", &["eddsa", "rescue-eddsa"])
            || self.is("variant", &["secp256k1"]);
        // A default build of SCALE-MAMBA cannot do Shamir sharing over secp256k1's order.
        if has_shamir
            && self.get("access").is_none_or(is_threshold)
            && !(source == Source::Scale && is_lakey)
        {
            self.add("sharing=shamir");
        }
    }
}

impl<'a> Sheet<'a> {
    pub fn new(scope: &'a Scope, rows: &'a [Row]) -> Self {
        Self {
            scope,
            rows: rows.iter().map(|row| (row.cell.id(), row)).collect(),
            asked: RefCell::default(),
        }
    }

    /// Every cell that has been asked for.
    pub fn into_asked(self) -> Vec<Cell> {
        self.asked.take()
    }

    /// The report of these `words` from `source`, or null.
    pub fn of(&self, source: Source, words: &str, access: Option<&str>) -> &'a Value {
        self.report(&format!("source={} {words}", source.word()), access)
    }

    /// The report of the cell that these `words` name, or null.
    pub fn report(&self, words: &str, access: Option<&str>) -> &'a Value {
        self.row(words, access).map_or(&Value::Null, Row::report)
    }

    /// All that is known of that cell. A cell that lies outside the scope is not asked for.
    pub fn row(&self, words: &str, access: Option<&str>) -> Option<&'a Row<'a>> {
        let folder = std::env::current_dir().unwrap_or_default();
        let cell = Cell::new(self.flags(words, access)?.0, &folder, &mut HashMap::new());
        let row = self.rows.get(&cell.id()).copied();
        self.asked.borrow_mut().push(cell);
        row
    }

    fn flags(&self, words: &str, access: Option<&str>) -> Option<Flags> {
        let scope = self.scope;
        let mut flags = Flags::default();
        flags.add(words);
        if let Some(wanted) = flags.remove("access").as_deref().or(access) {
            let same = |own: &&String| short("access", own) == short("access", wanted);
            let exact = scope.structures.iter().find(|own| *own == wanted);
            flags.set("access", exact.or(scope.structures.iter().find(same))?);
        }
        let word = flags.remove("source");
        let source = itertools::chain(Source::ALL, [Source::TwoParties])
            .find(|source| word.as_deref() == Some(source.word()));
        let is_mp_spdz = flags.is("program", &["mp-spdz"]);
        if (source == Some(Source::Scale) && !scope.scale)
            || (is_mp_spdz && !(scope.mp_spdz && flags.get("access").is_none_or(is_threshold)))
        {
            return None;
        }

        if let Some(source) = source {
            flags.complete(source);
            self.place(&mut flags);
        }
        let is_far = flags.is("rtt", &["100ms"]);
        if flags.is("batch", &["*"]) {
            let batch = match source {
                Some(Source::TwoParties) => {
                    flags.batch_for_two() / if is_far || scope.quick { 8 } else { 1 }
                }
                _ => flags.batch(scope.quick),
            };
            flags.set("batch", batch.to_string());
        }
        if is_far {
            // Beside such delays, what a first run pays is not seen.
            flags.add("warm-up=0");
        }
        let is_slow = is_far
            || is_mp_spdz
            || source == Some(Source::Scale)
            || flags.is("route", &["ot"])
            || flags.is("program", &["silent-ecdsa"]);
        let runs = match (scope.quick, source) {
            (true, _) if is_slow || flags.get("batch").is_some() => 1,
            (true, _) => 3,
            // No claim rests on these.
            (_, Some(Source::Best)) if is_far && !flags.is("program", &["aes"]) => 1,
            (_, Some(Source::TwoParties)) if is_far => 1,
            (_, Some(Source::TwoParties)) => 3,
            _ if is_slow => 3,
            (_, Some(Source::Best))
                if flags.get("batch").is_some() && !flags.is("program", &["aes"]) =>
            {
                3
            }
            (_, Some(Source::Best)) => 5,
            _ if flags.get("batch").is_some() => 5,
            _ => 7,
        };
        flags.set("runs", scope.runs.clone().unwrap_or(runs.to_string()));
        Some(flags)
    }

    /// Puts a cell on the user's hosts or network, unless it has a network of its own. The hosts stand for the `lan`.
    fn place(&self, flags: &mut Flags) {
        if self.scope.hosts.is_some() && flags.is("network", &["lan"]) {
            flags.remove("network");
        }
        if flags.is("network", &["none"]) {
            flags.remove("network");
        } else if flags.get("network").or(flags.get("rtt")).is_none() {
            for (flag, value) in [
                ("hosts", &self.scope.hosts),
                ("network", &self.scope.network),
            ] {
                value.iter().for_each(|value| flags.set(flag, value));
            }
        }
    }
}
