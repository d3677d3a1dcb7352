//! A committee's folder: `committee.toml`, and for each party a folder with `party.toml`, `tls.key` and `keys/`.
//!
//! A party trusts only its own folder, so `party.toml` has its own copy of the committee.

use std::path::{Path, PathBuf};

use quorate_algebra::Access;
use quorate_net::Identity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::formats::decode_text;
use crate::{Error, Result, files};

const VERSION: u32 = 1;
const MOST_BYTES: usize = 1 << 20;

/// Who the parties are.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// A random name, which ties shares to their committee.
    pub id: String,
    pub certificates: Vec<String>,
    pub access: Access,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    /// In a party's own copy, its number, counted from 1.
    party: Option<usize>,
    committee: Roster,
}

/// A committee on this machine.
pub struct Committee {
    folder: PathBuf,
    pub(crate) roster: Roster,
}

impl Committee {
    /// Makes a committee in `folder`, which must be new or empty.
    pub fn create(folder: &Path, access: &Access) -> Result<Self> {
        let identities = (0..access.parties())
            .map(|_| Identity::generate())
            .collect::<std::result::Result<Vec<_>, _>>()?;
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(Error::input)?;
        let certificates = identities.iter().map(|identity| identity.certificate.clone()).collect();
        let roster = Roster { id: hex::encode(id), certificates, access: access.clone() };
        let committee = Self { folder: folder.into(), roster };

        let describe = |party| {
            toml::to_string_pretty(&Description {
                version: VERSION,
                party,
                committee: committee.roster.clone(),
            })
            .map_err(std::io::Error::other)
        };
        let write = || {
            std::fs::create_dir_all(folder)?;
            if folder.read_dir()?.next().is_some() {
                return Err(std::io::Error::other("the folder is not empty; give a new one"));
            }
            for (party, identity) in identities.iter().enumerate() {
                let folder = committee.party_folder(party);
                files::create_private_folder(&folder)?;
                files::create_private_folder(&folder.join("keys"))?;
                files::create_private(&folder.join("tls.key"), identity.key.as_bytes())?;
                files::create_private(&folder.join("party.toml"), describe(Some(party + 1))?.as_bytes())?;
            }
            files::create_private(&folder.join("committee.toml"), describe(None)?.as_bytes())
        };
        write().map_err(|error| Error::file(folder, error))?;
        Ok(committee)
    }

    /// Opens the committee in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("committee.toml");
        if !path.exists() {
            return Err(Error::file(folder, "there is no committee here; make one with `quorate init`"));
        }
        Ok(Self { folder: folder.into(), roster: Description::read(&path)?.committee })
    }

    /// The access structure.
    pub fn access(&self) -> &Access {
        &self.roster.access
    }

    /// The folder of `party`, counted from 0.
    pub fn party_folder(&self, party: usize) -> PathBuf {
        self.folder.join(format!("party-{}", party + 1))
    }
}

/// One party's place in a committee.
#[derive(Clone)]
pub(crate) struct Seat {
    pub me: usize,
    pub roster: Roster,
}

impl Seat {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("party.toml");
        match Description::read(&path)? {
            Description { party: Some(party @ 1..), committee, .. }
                if party <= committee.access.parties() =>
            {
                Ok(Self { me: party - 1, roster: committee })
            }
            _ => Err(Error::file(&path, "`party` is not the number of a party")),
        }
    }

    pub fn identity(&self, folder: &Path) -> Result<Identity> {
        let key =
            Zeroizing::new(decode_text(&files::read(&folder.join("tls.key"), MOST_BYTES)?).into_owned());
        Ok(Identity { certificate: self.roster.certificates[self.me].clone(), key })
    }
}

impl Description {
    fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
            toml::from_str(text).map_err(|error| Error::file(path, error.to_string().trim_end()))
        }
        let bytes = files::read(path, MOST_BYTES)?;
        let text = decode_text(&bytes);
        let Versioned { version } = parse(path, &text)?;
        if version != VERSION {
            return Err(Error::file(
                path,
                format!("this is version {version} of the format; it needs a newer Quorate"),
            ));
        }
        let description: Self = parse(path, &text)?;
        if description.committee.certificates.len() != description.committee.access.parties() {
            return Err(Error::file(path, "each party needs one certificate"));
        }
        Ok(description)
    }
}
