//! The sizes of seeds.

use std::str::FromStr;

use quorate_runtime::{Result, refuse};
use serde::{Deserialize, Serialize};

use crate::{dpf, ring};

const MAX_PARTIES: usize = 16;
/// The least degree of the ring. Security rests on noise that is sparse, in a ring too large to search.
const LEAST_TUPLES: usize = 4096;
/// These bound the memory of a party and of the dealer.
const MOST_SHARES: usize = 1 << 22;
pub const MOST_SEED_BYTES: usize = 1 << 30;

/// An instance of module-LPN: the paper's `(c, t)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display, Serialize, Deserialize)]
#[display("{polynomials},{weight}")]
pub struct Lpn {
    /// The noise polynomials that are added up.
    pub(crate) polynomials: usize,
    /// The terms in each.
    pub(crate) weight: usize,
}

impl Lpn {
    /// The paper's three, for 128 bits of security.
    pub const ALL: [Self; 3] = [Self::new(4, 16), Self::new(2, 76), Self::new(8, 5)];

    pub(crate) const fn new(polynomials: usize, weight: usize) -> Self {
        Self {
            polynomials,
            weight,
        }
    }

    pub(crate) fn terms(self) -> usize {
        self.polynomials * self.weight
    }
}

impl FromStr for Lpn {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let text = text.replace(['(', ')', ' '], "");
        Self::ALL
            .into_iter()
            .find(|lpn| lpn.to_string() == text)
            .ok_or("the choices are 4,16 and 2,76 and 8,5")
    }
}

/// What seeds are made for. The fields are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    pub(crate) parties: usize,
    pub(crate) lpn: Lpn,
    /// The degree of the ring.
    pub(crate) tuples: usize,
}

impl Parameters {
    /// The least ring that gives so many `tuples` and is secure.
    pub fn new(parties: usize, lpn: Lpn, tuples: usize) -> Result<Self> {
        if !(2..=MAX_PARTIES).contains(&parties) {
            refuse!("--parties is 2 to {MAX_PARTIES}");
        }
        let degrees = || ring::degrees().filter(|degree| degree * parties <= MOST_SHARES);
        let Some(degree) = degrees()
            .filter(|&degree| tuples > 0 && degree >= tuples.max(LEAST_TUPLES))
            .min()
        else {
            refuse!(
                "--tuples is 1 to {} for {parties} parties",
                degrees().max().unwrap_or(0)
            );
        };
        let parameters = Self {
            parties,
            lpn,
            tuples: degree,
        };
        if parties * parameters.key_bytes() > MOST_SEED_BYTES {
            refuse!(
                "the seeds would take more than 1 GiB together; take fewer parties, or --lpn 8,5"
            );
        }
        Ok(parameters)
    }

    /// The number of parties.
    pub fn parties(self) -> usize {
        self.parties
    }

    /// The signatures that the seeds are good for.
    pub fn tuples(self) -> usize {
        self.tuples
    }

    /// The instance of module-LPN.
    pub fn lpn(self) -> Lpn {
        self.lpn
    }

    /// Whether stored parameters can be worked with. Their security was the dealer's to see to.
    pub(crate) fn is_sound(self) -> bool {
        (2..=MAX_PARTIES).contains(&self.parties)
            && [self.lpn.polynomials, self.lpn.weight]
                .iter()
                .all(|size| (1..=256).contains(size))
            && ring::degrees().any(|degree| degree == self.tuples)
            && self.parties * self.tuples <= MOST_SHARES
    }

    /// The bytes of the point functions' keys that an ordered pair of parties has.
    pub(crate) fn pair_bytes(self) -> usize {
        self.lpn.terms() * (2 + self.lpn.terms()) * dpf::key_bytes(self.tuples)
    }

    /// Those of one party.
    pub(crate) fn key_bytes(self) -> usize {
        2 * (self.parties - 1) * self.pair_bytes()
    }
}
