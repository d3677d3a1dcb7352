//! Asks a Quorate committee for public keys and signatures. The `quorate` command, its agent and its gateway sign through it too.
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

mod key;
mod pool;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

pub use quorate_algebra::Curve;
use quorate_custody::Coordinator;
pub use quorate_custody::{Encoding, Format, KeyInfo, KeyName, Scheme};
pub use quorate_net::Cancel;
pub use quorate_runtime::{Error, ErrorKind, Settings};
use quorate_runtime::{Result, lock, refuse};
use zeroize::Zeroizing;

pub use self::key::{Child, Key};
use self::pool::Pool;

/// A connection to a committee's parties. A request dials again if a party has restarted, or after any error.
pub struct Client {
    pool: Pool,
    /// The keys that have been looked up.
    keys: Mutex<HashMap<KeyName, KeyInfo>>,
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

    /// The same client, but that it never starts the parties of a committee that has been served. No policy binds parties that it starts.
    pub fn bound_by_policy(mut self) -> Self {
        self.pool.is_bound = true;
        self.pool.end_started_parties(Duration::ZERO);
        self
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

    /// The stored key of this name, as the parties had it when it was last looked up. A failure has it looked up again.
    pub fn known(&self, name: &str) -> Result<KeyInfo> {
        let name = name.parse()?;
        let known = lock(&self.keys).get(&name).cloned();
        known.map_or_else(|| self.look_up(Some(name)), Ok)
    }

    /// How `key` signs unless told otherwise: pure EdDSA, or ECDSA over SHA-256.
    pub fn scheme(&self, key: Key) -> Result<Scheme> {
        self.known(key.name)?.scheme(key.curve())
    }

    /// The compressed public key: as RFC 8032 encodes it, or SEC 1.
    pub fn public_key(&self, key: Key) -> Result<Vec<u8>> {
        if key.curve().is_some() {
            return Ok(self.public_keys_of(&[key])?.concat());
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
        self.public_keys_of(&Vec::from_iter(
            identities
                .iter()
                .map(|identity| Key::derived(master, identity, curve)),
        ))
    }

    /// The same for any `keys` that one master key derives on one curve.
    pub fn public_keys_of(&self, keys: &[Key]) -> Result<Vec<Vec<u8>>> {
        let Some(first) = keys.first() else {
            return Ok(Vec::new());
        };
        let Some(curve) = first.curve() else {
            refuse!("only derived keys are asked for in a batch");
        };
        self.with_keys(keys, |coordinator, info, identities| {
            coordinator.public_keys(&info.name, curve, identities)
        })
    }

    /// BIP-32's extended public key at `path` of the `hd` key `seed`. With it, a watch-only wallet derives the keys below that are not
    /// hardened.
    pub fn xpub(&self, seed: &str, path: &str) -> Result<String> {
        self.with_keys(
            &[Key::at(seed, path, Curve::Secp256k1)],
            |coordinator, info, paths| coordinator.xpub(&info.name, &paths[0]),
        )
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
        let format = Format {
            context: context.into(),
            ..Format::new(scheme)
        };
        self.sign_batch(cancel, &[key], &format, messages)
    }

    /// A signature of each message under its own key, in one batch and in any `format`. The keys are one stored key, or any that one
    /// master key derives on one curve. Each message is as [`Scheme::read_message`] gives it.
    pub fn sign_many(
        &self,
        format: &Format,
        requests: &[(Key, impl AsRef<[u8]>)],
    ) -> Result<Vec<Vec<u8>>> {
        self.sign_many_unless(&Cancel::default(), format, requests)
    }

    /// The same, unless another thread sets `cancel`.
    pub fn sign_many_unless(
        &self,
        cancel: &Cancel,
        format: &Format,
        requests: &[(Key, impl AsRef<[u8]>)],
    ) -> Result<Vec<Vec<u8>>> {
        let (mut keys, messages): (Vec<_>, Vec<_>) = requests
            .iter()
            .map(|(key, message)| (*key, message.as_ref().to_vec()))
            .unzip();
        match keys.first() {
            None => return Ok(Vec::new()),
            Some(first) if keys.iter().all(|key| key == first) => keys.truncate(1),
            Some(_) => {}
        }
        self.sign_batch(cancel, &keys, format, &messages)
    }

    /// There is one key for all the `messages`, or one for each.
    fn sign_batch(
        &self,
        cancel: &Cancel,
        keys: &[Key],
        format: &Format,
        messages: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>> {
        let scheme = format.scheme;
        // The scheme tells the parties on which curve to derive.
        if let Some(curve) = keys[0].curve().filter(|&curve| curve != scheme.curve()) {
            refuse!("--scheme {scheme}: the key is on another curve, {curve}");
        }
        format.check()?;
        self.with_keys(keys, |coordinator, info, identities| {
            info.check_scheme(!identities.is_empty(), scheme)?;
            coordinator.watch(cancel.clone());
            let signatures = coordinator.sign(&info.name, identities, format, messages);
            coordinator.watch(Cancel::default());
            signatures
        })
    }

    /// The whole secret of a key that an exportable master key derives: an Ed25519 seed, or a little-endian scalar.
    pub fn export(&self, key: Key) -> Result<Zeroizing<Vec<u8>>> {
        let Some(curve) = key.curve() else {
            refuse!("only a key that a lakey master key or an hd key derives can be exported");
        };
        self.with_keys(&[key], |coordinator, info, identities| {
            coordinator.export(&info.name, &identities[0], curve)
        })
    }

    /// Does `work` with the stored key behind `keys`, and with their identities if they are derived. After a failure that key is
    /// looked up again.
    fn with_keys<T>(
        &self,
        keys: &[Key],
        work: impl Fn(&mut Coordinator, &KeyInfo, &[Vec<u8>]) -> Result<T>,
    ) -> Result<T> {
        let info = self.known(keys[0].name)?;
        key::identities(keys, &info)
            .and_then(|identities| {
                self.pool
                    .with(|coordinator| work(coordinator, &info, &identities))
            })
            .inspect_err(|_| lock(&self.keys).clear())
    }

    /// Ends the idle parties that this client started more than `age` ago. While they run, they keep every change to
    /// the committee waiting.
    pub fn end_started_parties(&self, age: Duration) {
        self.pool.end_started_parties(age);
    }
}
