//! The hash chain: `h(0)` is 32 zero bytes, and `h(n) = SHA-256(h(n − 1) ‖ line n)`. Line `n` states `n` and `h(n − 1)`.

use std::io::{self, BufRead};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The chain after so many lines.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Chain {
    pub lines: u64,
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

/// What a line says of its place.
#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub line: u64,
    /// Whether it began a file. That tells a file which has lost its first lines from one whose older files are gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub first: bool,
    #[serde(with = "hex")]
    previous: [u8; 32],
}

impl Link {
    pub fn of(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    /// The chain that it continues.
    pub fn before(&self) -> Chain {
        Chain {
            lines: self.line.saturating_sub(1),
            hash: self.previous,
        }
    }
}

impl Chain {
    /// That of the next line.
    pub fn link(&self, first: bool) -> Link {
        Link {
            line: self.lines.saturating_add(1),
            first,
            previous: self.hash,
        }
    }

    pub fn add(&mut self, line: &[u8]) {
        self.hash = Sha256::new()
            .chain_update(self.hash)
            .chain_update(line)
            .finalize()
            .into();
        self.lines = self.lines.saturating_add(1);
    }

    /// Adds lines that the head does not have. If the head was lost, the first of them says where the chain stood.
    pub fn adopt(&mut self, log: impl BufRead) -> io::Result<()> {
        for line in lines(log) {
            let (_, line) = line?;
            if let Some(link) = Link::of(&line).filter(|_| self.lines == 0) {
                *self = link.before();
            }
            self.add(&line);
        }
        Ok(())
    }
}

/// The lines that are not blank, each with its number in the file, and without white space or a byte order mark around it.
pub(super) fn lines(log: impl BufRead) -> impl Iterator<Item = io::Result<(usize, Vec<u8>)>> {
    let trimmed = |line: Vec<u8>| {
        line.strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii()
            .to_vec()
    };
    log.split(b'\n')
        .zip(1..)
        .map(move |(line, number)| line.map(|line| (number, trimmed(line))))
        .filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.is_empty()))
}
