//! Asks a Quorate committee for public keys and signatures. The `quorate` command and its agent sign through it too.
//!
//! ```no_run
//! use quorate_client::{Client, Key};
//!
//! let client = Client::connect("committee")?;
//! let signatures = client.sign(Key::named("release"), &["a message"])?;
//! # Ok::<(), quorate_client::Error>(())
//! ```
//!
//! Threads can share a client. Each request has connections of its own, and the parties batch the requests of all their
//! clients.

mod pool;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

pub use quorate_algebra::Curve;
pub use quorate_custody::{KeyInfo, KeyName, Scheme};
pub use quorate_net::Cancel;
pub use quorate_runtime::{Error, ErrorKind, Settings};
use quorate_runtime::{Result, lock, refuse};
use zeroize::Zeroizing;

use self::pool::Pool;

/// A connection to a committee's parties. A request dials again if a party has restarted, or after any error.
pub struct Client {
    pool: Pool,
    /// The keys that have been looked up.
    keys: Mutex<HashMap<KeyName, KeyInfo>>,
}

/// A stored key, or one that a master key derives.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    name: &'a str,
    derived: Option<(&'a [u8], Curve)>,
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
            derived: Some((identity, curve)),
        }
    }
}

impl Client {
    /// Calls the served parties in `committee.toml` of `folder`, with the identity in its folder `client`.
    pub fn connect(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open(folder, Settings::default())
    }

    /// The same with other `settings`. If those name the binary, parties that are not being served are started.
    pub fn open(folder: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        let pool = Pool::new(folder.as_ref(), settings);
        pool.with(|_| Ok(()))?;
        Ok(Self {
            pool,
            keys: Mutex::default(),
        })
    }

    /// The names of the keys that this client can see.
    pub fn names(&self) -> Result<BTreeSet<KeyName>> {
        self.pool.with(|coordinator| coordinator.names())
    }

    /// The stored key of this name, or else the only one, as the parties have it now.
    pub fn look_up(&self, name: Option<KeyName>) -> Result<KeyInfo> {
        let info = self
            .pool
            .with(|coordinator| coordinator.key(name.clone()))?;
        lock(&self.keys).insert(info.name.clone(), info.clone());
        Ok(info)
    }

    /// How `key` signs unless told otherwise: pure EdDSA, or ECDSA over SHA-256.
    pub fn scheme(&self, key: Key) -> Result<Scheme> {
        self.info(key)?.scheme(key.derived.map(|(_, curve)| curve))
    }

    /// The compressed public key: as RFC 8032 encodes it, or SEC 1.
    pub fn public_key(&self, key: Key) -> Result<Vec<u8>> {
        if let Some((identity, curve)) = key.derived {
            return Ok(self
                .public_keys(key.name, curve, &[identity.into()])?
                .concat());
        }
        let info = self.look_up(Some(key.name.parse()?))?;
        info.scheme(None)?;
        Ok(info.public_key)
    }

    /// The public keys that `master` derives for `identities`, in one batch.
    pub fn public_keys(
        &self,
        master: &str,
        curve: Curve,
        identities: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        self.pool
            .with(|coordinator| coordinator.public_keys(&master.parse()?, curve, identities))
    }

    /// A signature of each message, in one batch: pure EdDSA without a context, or ECDSA over SHA-256 in DER.
    pub fn sign(&self, key: Key, messages: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>> {
        let messages = Vec::from_iter(messages.iter().map(|message| message.as_ref().to_vec()));
        self.sign_with(key, self.scheme(key)?, &[], &messages)
    }

    /// The same in any `scheme` of the key, where each message is as [`Scheme::read_message`] gives it.
    pub fn sign_with(
        &self,
        key: Key,
        scheme: Scheme,
        context: &[u8],
        messages: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        self.sign_unless(&Cancel::default(), key, scheme, context, messages)
    }

    /// The same, unless another thread sets `cancel`. The call then fails, and the parties stop their work on it.
    pub fn sign_unless(
        &self,
        cancel: &Cancel,
        key: Key,
        scheme: Scheme,
        context: &[u8],
        messages: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let info = self.info(key)?;
        // The scheme tells the parties on which curve to derive.
        if key
            .derived
            .is_some_and(|(_, curve)| curve != scheme.curve())
        {
            refuse!("--scheme {scheme}: the key is on another curve");
        }
        let identity = key.derived.map(|(identity, _)| identity);
        let signed = info
            .check_scheme(identity.is_some(), scheme)
            .and_then(|()| {
                self.pool.with(|coordinator| {
                    coordinator.watch(cancel.clone());
                    let signatures =
                        coordinator.sign(&info.name, identity, scheme, context, messages);
                    coordinator.watch(Cancel::default());
                    signatures
                })
            });
        signed.inspect_err(|_| lock(&self.keys).clear())
    }

    /// The whole secret of a key that an exportable master key derives: an Ed25519 seed, or a little-endian scalar.
    pub fn export(&self, key: Key) -> Result<Zeroizing<Vec<u8>>> {
        let Some((identity, curve)) = key.derived else {
            refuse!("only a key that a lakey master key derives can be exported");
        };
        self.pool
            .with(|coordinator| coordinator.export(&key.name.parse()?, identity, curve))
    }

    /// Ends the idle parties that this client started more than `age` ago. While they run, they keep every change to
    /// the committee waiting.
    pub fn end_started_parties(&self, age: Duration) {
        self.pool.end_started_parties(age);
    }

    fn info(&self, key: Key) -> Result<KeyInfo> {
        let name = key.name.parse()?;
        let known = lock(&self.keys).get(&name).cloned();
        known.map_or_else(|| self.look_up(Some(name)), Ok)
    }
}
