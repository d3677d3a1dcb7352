//! Derivation paths, such as `m/44'/60'/0'/0/0`.

use std::fmt;
use std::str::FromStr;

use quorate_algebra::Curve;

/// The most steps in a path.
pub const MOST_STEPS: usize = 10;
/// An index with this bit is hardened.
pub(super) const HARDENED: u32 = 1 << 31;

/// The steps from a master node. It is shown in one spelling: a small `m`, no leading zeros, and `'` after a hardened index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Path(pub(super) Vec<u32>);

/// Why there is no key at a path.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "a path is m and then its steps, as in m/44'/60'/0'/0/0; h may stand for the apostrophe"
    )]
    NoPath,
    #[error("step {0} of the path is no number below 2^31, with or without ' or h after it")]
    Step(usize),
    #[error("the path is too deep: it has {0} steps, and the limit is {MOST_STEPS}")]
    TooDeep(usize),
    #[error(
        "step {0} of the path is not hardened, but SLIP-10 has only hardened steps on Ed25519; put ' after it"
    )]
    NotHardened(usize),
    #[error("a path has no key on {0}")]
    Curve(Curve),
}

/// A node that is computed jointly: the master node, or one whose last step is hardened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Account {
    /// Where it is.
    pub path: Path,
    /// Whether the parties learn its chain code, as they must to take a step that is not hardened.
    pub opens_chain_code: bool,
}

impl Path {
    /// The number of steps.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Whether every step is hardened.
    pub fn is_hardened(&self) -> bool {
        self.first_public_step().is_none()
    }

    fn first_public_step(&self) -> Option<usize> {
        self.0.iter().position(|&index| index < HARDENED)
    }

    /// Refuses a curve that has no key here.
    pub fn check(&self, curve: Curve) -> Result<(), Error> {
        match (curve, self.first_public_step()) {
            (Curve::Ed25519, Some(step)) => Err(Error::NotHardened(step + 1)),
            (Curve::Ed448 | Curve::Field127, _) => Err(Error::Curve(curve)),
            _ => Ok(()),
        }
    }

    /// The path without its last step.
    pub fn parent(&self) -> Option<Self> {
        Some(Self(self.0.split_last()?.1.into()))
    }

    /// The account from which public steps lead here. If this is one itself, it `opens_chain_code` or not.
    pub fn account(&self, opens_chain_code: bool) -> Account {
        let depth = self
            .0
            .iter()
            .rposition(|&index| index >= HARDENED)
            .map_or(0, |step| step + 1);
        Account {
            path: Self(self.0[..depth].into()),
            opens_chain_code: opens_chain_code || depth < self.depth(),
        }
    }

    /// For each hardened step, its index, and the path before it if that ends in public steps.
    pub(super) fn hardened_steps(&self) -> impl Iterator<Item = (u32, Option<Self>)> {
        let steps = self
            .0
            .iter()
            .enumerate()
            .filter(|&(_, &index)| index >= HARDENED);
        steps.map(|(step, &index)| {
            let follows_public = self.0[..step].last().is_some_and(|&last| last < HARDENED);
            (index, follows_public.then(|| Self(self.0[..step].into())))
        })
    }
}

impl Account {
    /// The accounts that must be derived before this one, and then this one.
    pub fn with_earlier(self) -> Vec<Self> {
        let before = self.path.hardened_steps().filter_map(|(_, before)| before);
        let mut accounts = Vec::from_iter(before.map(|path| path.account(true)));
        accounts.push(self);
        accounts
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut steps = text.trim().split('/');
        if !matches!(steps.next(), Some("m" | "M")) {
            return Err(Error::NoPath);
        } else if steps.clone().count() > MOST_STEPS {
            return Err(Error::TooDeep(steps.count()));
        }
        let index = |step: &str| {
            // Editors turn an apostrophe into a curly one.
            let hardened = step.strip_suffix(['\'', '\u{2019}', 'h', 'H']);
            let digits = hardened.unwrap_or(step);
            let number = digits
                .parse()
                .ok()
                .filter(|&number: &u32| number < HARDENED && !digits.starts_with('+'))?;
            Some(number + hardened.map_or(0, |_| HARDENED))
        };
        let indices = (1..)
            .zip(steps)
            .map(|(number, step)| index(step).ok_or(Error::Step(number)));
        indices.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("m")?;
        self.0.iter().try_for_each(|&index| {
            write!(
                f,
                "/{}{}",
                index % HARDENED,
                if index < HARDENED { "" } else { "'" }
            )
        })
    }
}
