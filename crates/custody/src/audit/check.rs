//! Checks the chain of an audit log, across the files that it has been rotated into. It writes nothing.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use quorate_files as files;
use serde::Deserialize;

use super::chain::{self, Chain, Link};
use super::{HEAD, LOG, Turn};
use crate::committee::Membership;
use crate::{About, Error, ErrorKind, Result, refuse};

/// A log whose chain holds.
#[derive(Debug)]
pub struct Audited {
    /// The numbers of the lines that the chain covers. Any before the first were in files that are not there.
    pub lines: RangeInclusive<u64>,
    /// The chain's hash after the last of them.
    pub hash: [u8; 32],
    /// The lines of a release without the chain that no later line covers.
    pub unchained: u64,
    /// The lines that a full disk or a crash has cut short.
    pub cut_short: u64,
}

struct Walk {
    chain: Chain,
    /// The number of the chain's first line, once a line has had a link.
    start: Option<u64>,
    cut_short: u64,
    /// The chain before the last line, if that was cut short. A writer that began a new file has not seen that line.
    before_fragment: Option<Chain>,
    /// The hashes that the chain is still to pass through.
    awaited: Vec<[u8; 32]>,
}

/// Checks the files `audit.log*` of the party in `folder`, with any `others` that have been moved away. The chain must pass through
/// the `expected` hash, which an earlier check has given.
pub fn check_audit_log(
    folder: &Path,
    others: &[PathBuf],
    expected: Option<[u8; 32]>,
) -> Result<Audited> {
    Membership::open(folder).map_err(|error| error.advise("give a party's folder"))?;
    // The head is read first, since the party may be adding lines.
    let head = File::open(folder.join(HEAD))
        .and_then(Turn::take)
        .ok()
        .and_then(|turn| turn.head);
    let own = files::entries(folder).filter(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(LOG.as_bytes())
    });
    let mut logs = Vec::new();
    for path in own.map(|entry| entry.path()).chain(others.iter().cloned()) {
        let first = lines(&path)?
            .filter_map_ok(|(_, line)| Some(Link::of(&line)?.line))
            .next();
        logs.push((first.transpose()?, path.canonicalize().about(&path)?, path));
    }
    logs.sort();
    logs.dedup_by(|a, b| a.1 == b.1);

    let end = head
        .as_ref()
        .map(|head| head.chain.clone())
        .filter(|end| end.lines > 0);
    let awaited = end.iter().map(|end| end.hash).chain(expected).collect();
    let mut walk = Walk::new(awaited);
    let mut unchained = 0;
    for (first, _, path) in &logs {
        if first.is_some() {
            walk.through(path)?;
        } else {
            let mut apart = Walk::new(Vec::new());
            apart.through(path)?;
            unchained += apart.chain.lines - apart.cut_short;
            walk.cut_short += apart.cut_short;
        }
    }
    if head.is_none() && walk.start.is_some() {
        refuse!(Damaged: "{}: it is missing or damaged, so lines may have been cut from the end", folder.join(HEAD).display());
    } else if let Some(end) = end.filter(|end| walk.awaited.contains(&end.hash)) {
        refuse!(Damaged: "the party has written {} lines, but the last of them has been changed or cut out; \
            if its file has been moved, name it after the folder", end.lines);
    } else if !walk.awaited.is_empty() {
        refuse!(Damaged: "the chain does not pass through the hash of --expect: it has been written anew, or that line's file is not here");
    }
    Ok(Audited {
        lines: walk.start.unwrap_or(1)..=walk.chain.lines,
        hash: walk.chain.hash,
        unchained,
        cut_short: walk.cut_short,
    })
}

impl Walk {
    fn new(awaited: Vec<[u8; 32]>) -> Self {
        Self {
            chain: Chain::default(),
            start: None,
            cut_short: 0,
            before_fragment: None,
            awaited,
        }
    }

    fn through(&mut self, path: &Path) -> Result<()> {
        for line in lines(path)? {
            let (number, line) = line?;
            self.step(&line)
                .within(format!("{}, line {number}", path.display()))?;
            self.awaited.retain(|hash| *hash != self.chain.hash);
        }
        Ok(())
    }

    fn step(&mut self, line: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let before_fragment = self.before_fragment.take();
        match (Link::of(line), serde_json::from_slice::<Versioned>(line)) {
            (_, Ok(Versioned { version })) if version > super::VERSION => {
                refuse!(Damaged: "it has been changed, or it is of version {version} and needs a newer Quorate")
            }
            (Some(link), _) => {
                if self.start.is_none() && self.chain.lines == 0 && link.first && link.line > 1 {
                    self.chain = link.before();
                    self.start = Some(link.line);
                }
                if link.first && before_fragment == Some(link.before()) {
                    self.chain = link.before();
                }
                self.start.get_or_insert(1);
                if link.before().lines != self.chain.lines {
                    refuse!(Damaged: "it is line {} of the chain, where {} should be: lines are missing or out of place", link.line, self.chain.lines + 1);
                } else if link.before() != self.chain {
                    refuse!(Damaged: "it or the line before it has been changed");
                }
            }
            (None, Ok(Versioned { version: 1 })) if self.start.is_none() => {}
            (None, Err(error)) if error.is_eof() => {
                self.cut_short += 1;
                self.before_fragment = Some(self.chain.clone());
            }
            (None, _) => refuse!(Damaged: "it is not a line that the party has written"),
        }
        self.chain.add(line);
        Ok(())
    }
}

/// `logrotate` compresses old files, and gives them the extension `.gz`.
fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(usize, Vec<u8>)>>> {
    let file = File::open(path).about(path)?;
    let file: Box<dyn Read> = match path.extension().is_some_and(|extension| extension == "gz") {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let unreadable = |error| Error::new(ErrorKind::Damaged, error).within(path.display());
    Ok(chain::lines(BufReader::new(file)).map(move |line| line.map_err(unreadable)))
}
