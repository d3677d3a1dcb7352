//! Asks a served Quorate committee for public keys and signatures.
//!
//! ```no_run
//! use quorate_client::{Client, Key};
//!
//! let mut client = Client::connect("committee")?;
//! let signatures = client.sign(Key::named("release"), &["a message"])?;
//! # Ok::<(), quorate_client::Error>(())
//! ```
//!
//! A client has one request at a time. The parties batch the requests of all their clients.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use quorate_custody::formats::ecdsa_to_der;
use quorate_custody::{Committee, Fault, KeyInfo, KeyType, Purpose, Settings, Signer};
use quorate_programs::eddsa;

const TIMEOUT: Duration = Duration::from_secs(15);

/// A connection to a committee's parties. It connects again by itself.
pub struct Client {
    inner: quorate_custody::Client,
    types: HashMap<String, KeyInfo>,
}

/// A stored key, or one that a master key derives.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    name: &'a str,
    derived: Option<(&'a [u8], quorate_algebra::Curve)>,
}

/// The curve of a derived key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Curve {
    /// ECDSA on secp256k1.
    Secp256k1,
    /// ECDSA on NIST P-256.
    P256,
    /// Ed25519.
    Ed25519,
}

/// Why a request failed. Its text names the party or file at fault.
#[derive(Clone, Debug)]
pub struct Error(quorate_custody::Error);

impl<'a> Key<'a> {
    /// The stored signing key of this name.
    pub fn named(name: &'a str) -> Self {
        Self { name, derived: None }
    }

    /// The key that the master key of this name derives for `identity`, which is taken byte for byte, as
    /// `--id-hex` takes it. A space, another letter case or another Unicode form gives another key.
    pub fn derived(master: &'a str, identity: &'a [u8], curve: Curve) -> Self {
        let curve = match curve {
            Curve::Secp256k1 => quorate_algebra::Curve::Secp256k1,
            Curve::P256 => quorate_algebra::Curve::P256,
            Curve::Ed25519 => quorate_algebra::Curve::Ed25519,
        };
        Self { name: master, derived: Some((identity, curve)) }
    }
}

impl Client {
    /// Calls the parties in `committee.toml` of `folder`, with the identity in its folder `client`.
    pub fn connect(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let (options, network) = Default::default();
        let settings =
            Settings { program: None, timeout: TIMEOUT, options, network, progress: Box::new(|_| ()) };
        let inner = Committee::open(folder.as_ref())
            .and_then(|committee| quorate_custody::Client::open(committee, Purpose::Use, settings));
        Ok(Self { inner: inner.map_err(Error)?, types: HashMap::new() })
    }

    /// The compressed public key: as RFC 8032 encodes it, or SEC 1.
    pub fn public_key(&mut self, key: Key) -> Result<Vec<u8>, Error> {
        self.types.remove(key.name);
        let info = self.info(key)?;
        match key.derived {
            Some((identity, curve)) => {
                Ok(self.inner.public_keys(&info.name, curve, &[identity.into()]).map_err(Error)?.concat())
            }
            None => Ok(info.public_key),
        }
    }

    /// A signature of each message, in one batch: pure EdDSA without a context, or ECDSA over SHA-256 in DER.
    pub fn sign(&mut self, key: Key, messages: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
        let (info, messages) =
            (self.info(key)?, Vec::from_iter(messages.iter().map(|message| message.as_ref().to_vec())));
        let signer = Signer { key: &info.name, identity: key.derived.map(|(identity, _)| identity) };
        let signatures = match (info.key_type, key.derived) {
            (KeyType::Eddsa(key_type), _) => {
                self.inner.sign_eddsa(signer, key_type.pure_scheme(), &[], &messages)
            }
            (_, Some((identity, curve))) if curve != quorate_algebra::Curve::Ed25519 => self
                .inner
                .sign_ecdsa(&info.name, identity, curve, &messages)
                .map(|signatures| signatures.iter().map(ecdsa_to_der).collect()),
            _ => self.inner.sign_eddsa(signer, eddsa::KeyType::Ed25519.pure_scheme(), &[], &messages),
        };
        signatures.inspect_err(|_| self.types.clear()).map_err(Error)
    }

    fn info(&mut self, key: Key) -> Result<KeyInfo, Error> {
        if !self.types.contains_key(key.name) {
            let info = key.name.parse().and_then(|name| self.inner.key(Some(name))).map_err(Error)?;
            self.types.insert(key.name.into(), info);
        }
        let info = self.types[key.name].clone();
        match (info.key_type, key.derived) {
            (KeyType::Eddsa(_), None) | (KeyType::Lakey(_), Some(_)) => Ok(info),
            _ => Err(Error(quorate_custody::Error::input(
                "a master key needs an identity, and no other key takes one",
            ))),
        }
    }
}

impl Error {
    /// Whether a party is unreachable, timed out or refused the request.
    pub fn is_unavailable(&self) -> bool {
        self.0.fault == Fault::Unavailable
    }

    /// Whether a check failed, a share is damaged or the key is locked, which the operators must look into.
    pub fn is_failed_check(&self) -> bool {
        self.0.fault == Fault::Check
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
