//! How a caller names a key.

use quorate_algebra::Curve;
use quorate_custody::{KeyInfo, KeyType};
use quorate_programs::hd::Path;
use quorate_runtime::{About, Result, refuse};

/// A stored key, or one that a master key derives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key<'a> {
    pub(crate) name: &'a str,
    derived: Option<(Label<'a>, Curve)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Label<'a> {
    Identity(&'a [u8]),
    Path(&'a str),
}

/// One of the keys of a master key, for a caller that keeps its name.
#[derive(Clone, Debug, PartialEq)]
pub enum Child {
    /// That of an identity, under a `lakey` key.
    Identity(Vec<u8>),
    /// The one at a path, under an `hd` key.
    Path(String),
}

impl Child {
    /// This key of `master`, on `curve`.
    pub fn of<'a>(&'a self, master: &'a str, curve: Curve) -> Key<'a> {
        match self {
            Self::Identity(identity) => Key::derived(master, identity, curve),
            Self::Path(path) => Key::at(master, path, curve),
        }
    }
}

impl<'a> Key<'a> {
    /// The stored signing key of this name.
    pub fn named(name: &'a str) -> Self {
        Self {
            name,
            derived: None,
        }
    }

    /// The key that the master key of this name derives for `identity`, which is taken byte for byte, as
    /// `--id-hex` takes it. A space, another letter case or another Unicode form gives another key.
    pub fn derived(master: &'a str, identity: &'a [u8], curve: Curve) -> Self {
        Self {
            name: master,
            derived: Some((Label::Identity(identity), curve)),
        }
    }

    /// The key at a `path` such as `m/44'/60'/0'/0/0`, of the `hd` key of this name.
    pub fn at(seed: &'a str, path: &'a str, curve: Curve) -> Self {
        Self {
            name: seed,
            derived: Some((Label::Path(path), curve)),
        }
    }

    /// The curve, if it is derived.
    pub(crate) fn curve(self) -> Option<Curve> {
        self.derived.map(|(_, curve)| curve)
    }
}

/// What the parties know `keys` by, if they are derived from `master`.
pub(crate) fn identities(keys: &[Key], master: &KeyInfo) -> Result<Vec<Vec<u8>>> {
    let name = &master.name;
    if keys
        .iter()
        .any(|key| (key.name, key.curve()) != (keys[0].name, keys[0].curve()))
    {
        refuse!("the keys of one batch come from one stored key, and are on one curve");
    }
    master.scheme(keys[0].curve())?;
    let identity = |(label, curve)| match (label, master.key_type) {
        (Label::Path(text), KeyType::Hd(_)) => {
            let path: Path = text.parse().about(text)?;
            path.check(curve).about(text)?;
            Ok(path.to_string().into_bytes())
        }
        (Label::Identity(_), KeyType::Hd(_)) => {
            refuse!("{name} is an hd key, which takes --path and no identity")
        }
        (Label::Path(_), _) => {
            refuse!("{name} is a lakey master key, which takes --id and no path")
        }
        (Label::Identity(identity), _) => Ok(identity.to_vec()),
    };
    keys.iter()
        .filter_map(|key| key.derived)
        .map(identity)
        .collect()
}
