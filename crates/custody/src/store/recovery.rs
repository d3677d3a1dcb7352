//! Puts keys together in one process, from the backups or the folders of a qualified set. It changes none of those.
//!
//! A key counts as recovered only if its secrets give the public values that its parties have stored.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_dsl::{Named, clear};
use quorate_engine::Share;
use quorate_files as files;
use quorate_files::keys::private_key_pem;
use quorate_programs::lakey;
use zeroize::Zeroizing;

use super::archive::{Archive, Bytes};
use super::generation::DECIDED;
use super::matching;
use super::seal::{self, Description};
use super::{Folder, KEYS, Place, Secret, key_file, missing, share_files};
use crate::committee::{Membership, PARTY_FILE};
use crate::key::Key;
use crate::programs::KeyProgram;
use crate::requests::{ShareDigest, Source};
use crate::{
    About, Committee, Error, ErrorKind, KeyInfo, KeyName, KeyType, Purpose, Repaired, Result,
    refuse,
};

/// What some parties' backups give.
pub struct Recovery {
    access: Replicated,
    keys: Vec<Whole>,
    /// That of the first backup that is sealed.
    secret: Option<Secret>,
    /// How each key has fared.
    pub report: Vec<Repaired>,
    /// The shares that are damaged, or do not match the others.
    pub faults: Vec<Error>,
}

/// A key with its secrets.
struct Whole {
    info: KeyInfo,
    secrets: Vec<Bytes>,
}

/// What one backup has.
struct Holding<'a> {
    path: &'a Path,
    membership: Membership,
    shares: Vec<(KeyName, Place, Result<Key>)>,
    secret: Option<Secret>,
}

impl Recovery {
    /// Reads backups, or parties' folders. For each that is sealed, `secrets` gives those to try.
    pub fn read(paths: &[PathBuf], secrets: &dyn Fn(&Path) -> Result<Vec<Secret>>) -> Result<Self> {
        quorate_runtime::require_honest_build()?;
        let mut holdings: Vec<_> = paths
            .iter()
            .map(|path| Holding::read(path, secrets))
            .try_collect()?;
        let secret = holdings.iter().find_map(|holding| holding.secret.clone());
        holdings.sort_by_key(|holding| holding.membership.me);
        for (a, b) in holdings.iter().tuple_windows() {
            let [ours, theirs] = [a, b].map(|holding| &holding.membership);
            let shapes = [ours, theirs].map(|membership| {
                (
                    &membership.roster.id,
                    membership.roster.access.parties(),
                    membership.roster.access.unqualified(),
                )
            });
            if shapes[0] != shapes[1] {
                refuse!(
                    "{} and {} are of different committees",
                    a.path.display(),
                    b.path.display()
                );
            } else if ours.me == theirs.me {
                refuse!(
                    "{} and {} are of the same party",
                    a.path.display(),
                    b.path.display()
                );
            }
        }
        let Some(roster) = holdings
            .iter()
            .map(|holding| &holding.membership.roster)
            .max_by_key(|roster| roster.generation)
        else {
            refuse!("no backup is named");
        };
        let parties = holdings
            .iter()
            .map(|holding| holding.membership.me)
            .collect_vec();
        quorate_runtime::quorum::to_recover(&roster.access, &parties)
            .map_err(|error| Error::input(error).within("these backups are too few"))?;

        let mut recovery = Self {
            access: roster.access.clone(),
            keys: Vec::new(),
            secret,
            report: Vec::new(),
            faults: Vec::new(),
        };
        let named = holdings
            .iter()
            .flat_map(|holding| &holding.shares)
            .filter(|share| share.1 == Place::Named);
        for name in named.map(|share| &share.0).sorted().dedup() {
            let from = recovery
                .recover(name, &holdings)
                .map(|givers| givers.iter().map(|&party| roster.name(party)).collect());
            recovery.report.push(Repaired {
                name: name.clone(),
                from,
            });
        }
        Ok(recovery)
    }

    /// Gives the parties whose shares it has used.
    fn recover(&mut self, name: &KeyName, holdings: &[Holding]) -> Result<Vec<usize>> {
        let mut shares = BTreeMap::new();
        for holding in holdings {
            for (_, place, key) in holding.shares.iter().filter(|share| share.0 == *name) {
                match key {
                    Ok(key) => {
                        _ = shares.insert(
                            (holding.membership.me, *place),
                            (key, ShareDigest::of(&holding.membership, *place, key)),
                        )
                    }
                    Err(error) if *place == Place::Named => self
                        .faults
                        .push(error.clone().within(name).within(holding.path.display())),
                    Err(_) => {}
                }
            }
        }
        let candidates = Vec::from_iter(
            shares
                .iter()
                .map(|((party, _), (_, digest))| (*party, digest)),
        );
        let sources = matching::sources(&self.access, &candidates).map_err(|error| error.advise("the backups must be from between the same two refreshes, and from after the key was made"))?;
        // A share that has been altered may match some of the others, which then give another key.
        let put_together = |source: Source| {
            let key_type = source.key.key_type;
            let combine = |(place, kind)| {
                let shares = source
                    .givers
                    .iter()
                    .map(|giver| (giver.0, &shares[giver].0.shares[place]));
                Share::combine(&self.access, key_type.curve(), kind, shares).ok()
            };
            let whole = Whole {
                secrets: key_type
                    .secrets()
                    .into_iter()
                    .enumerate()
                    .map(combine)
                    .collect::<Option<_>>()?,
                info: source.key.clone(),
            };
            whole.is_genuine().then_some((source, whole))
        };
        let Some((source, whole)) = sources.into_iter().find_map(put_together) else {
            refuse!(Damaged: "the shares give another key than its parties have stored");
        };
        for holding in holdings
            .iter()
            .filter(|holding| source.place_of(holding.membership.me).is_none())
        {
            if holding
                .shares
                .iter()
                .all(|share| share.0 != *name || share.2.is_ok())
            {
                let cause = format!(
                    "it has no share of the key {name} that matches the others; back that party up again"
                );
                self.faults
                    .push(Error::new(ErrorKind::Damaged, cause).within(holding.path.display()));
            }
        }
        self.keys.push(whole);
        Ok(source.parties())
    }

    /// Makes a committee on this machine, with the same structure and new shares of each key. If any backup was sealed, every party
    /// gets the seal of the first.
    pub fn to_committee(&self, folder: &Path) -> Result<()> {
        let mut dealt = Vec::new();
        for Whole { info, secrets } in &self.keys {
            let deal = |(kind, secret): (_, &Bytes)| {
                Share::deal(&self.access, info.key_type.curve(), kind, secret)
            };
            dealt.push(
                zip(info.key_type.secrets(), secrets)
                    .map(deal)
                    .collect::<std::result::Result<Vec<_>, _>>()?,
            );
        }
        let secret = || Ok(self.secret.clone().expect("only a sealed party asks"));
        let fill = |party: usize, path: &Path| {
            if self.secret.is_some() {
                seal::seal(path, &secret)?;
            }
            let folder = Folder::open(path, Purpose::Change, &secret)?;
            for (Whole { info, .. }, dealt) in zip(&self.keys, &dealt) {
                let info = KeyInfo {
                    epoch: info.epoch.saturating_add(1),
                    ..info.clone()
                };
                let key = Key {
                    info,
                    shares: dealt.iter().map(|shares| shares[party].clone()).collect(),
                };
                folder.save(folder.claim(&key.info.name)?, &key, || Ok(()))?;
            }
            Ok(())
        };
        Committee::create_with(folder, &self.access, false, fill).map(drop)
    }

    /// The standard file of a key: PKCS#8 PEM, or a wallet's seed in hex.
    pub fn file(&self, name: &KeyName) -> Result<Zeroizing<String>> {
        let fared = self
            .report
            .iter()
            .find(|key| key.name == *name)
            .ok_or_else(|| missing(name))?;
        fared.from.clone().within(name)?;
        let Whole { info, secrets } = self
            .keys
            .iter()
            .find(|key| key.info.name == *name)
            .ok_or_else(|| missing(name))?;
        match info.key_type {
            KeyType::Scalar(curve) => Ok(private_key_pem(curve, &secrets[0])?),
            KeyType::Hd(_) => Ok([&Zeroizing::new(hex::encode(&secrets[0])), "\n"]
                .concat()
                .into()),
            KeyType::Eddsa(_) => refuse!(
                "{name}: the standard file of an EdDSA key holds its seed, and the parties keep only the hash of that; use --to"
            ),
            KeyType::Lakey(_) => {
                refuse!("{name}: a lakey master key has no standard file; use --to")
            }
        }
    }
}

impl Whole {
    fn is_genuine(&self) -> bool {
        let key = &self.info;
        let (program, fields, expected): (_, Named, &[u8]) = match key.key_type {
            KeyType::Lakey(instance) if key.lacks_digest() => (
                KeyProgram::PublicKey {
                    instance,
                    curve: lakey::CHECK_CURVE,
                    with_secret: false,
                },
                [("identity", Vec::new())].into(),
                &key.check_value,
            ),
            key_type => (
                KeyProgram::Confirm(key_type),
                key.public_values().into(),
                &[1],
            ),
        };
        let graph = program.graph();
        let fields = fields
            .arrange(&graph.field_names())
            .expect("a request has its program's fields");
        clear::run(&graph, &self.secrets, &fields).is_ok_and(|outputs| outputs.concat() == expected)
    }
}

impl<'a> Holding<'a> {
    fn read(path: &'a Path, secrets: &dyn Fn(&Path) -> Result<Vec<Secret>>) -> Result<Self> {
        let archive = if path.is_dir() {
            files_of(path)
        } else {
            Archive::read(path)
        }?;
        let party_file = archive
            .get(PARTY_FILE)
            .ok_or_else(|| Error::file(path, "this is neither a backup nor a party's folder"))?;
        let membership = Membership::parse(path, party_file)?;
        let mut opened = None;
        if let Some(bytes) = archive.get(seal::FILE).or(archive.get(seal::PARTIAL)) {
            let description = Description::parse(path, bytes)?;
            opened = secrets(path)?
                .into_iter()
                .find_map(|secret| Some((description.open(&secret).ok()?, secret)));
            if opened.is_none() {
                refuse!(Unavailable: "{}: the passphrase or key file is wrong; give a --seal-file for each secret", path.display());
            }
        }
        let (seal, secret) = opened.unzip();
        let read = |(name, place, file): (KeyName, Place, &Bytes)| {
            let key = key_file::unseal(seal.as_ref(), file)
                .and_then(|plain| key_file::decode(&membership, &name, &plain));
            (name, place, key)
        };
        Ok(Self {
            path,
            shares: archive.shares().map(read).collect(),
            membership,
            secret,
        })
    }
}

/// A party's folder as an archive. It takes no lock, since the folder may be a copy that cannot be written to.
fn files_of(folder: &Path) -> Result<Archive> {
    let mut archive = Archive::default();
    for name in [PARTY_FILE, seal::FILE, seal::PARTIAL] {
        archive.add(folder, name.into())?;
    }
    for (name, place, _) in share_files(folder) {
        archive.add(folder, place.path(Path::new(""), &name))?;
    }
    // The shares of a refresh that has been decided, and that are still to be moved into place.
    for entry in files::entries(&folder.join(DECIDED).join(KEYS)) {
        archive.0.insert(
            Path::new(KEYS).join(entry.file_name()),
            files::read(&entry.path(), super::MOST_BYTES)?,
        );
    }
    Ok(archive)
}
