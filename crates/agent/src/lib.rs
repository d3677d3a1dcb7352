//! The ssh-agent protocol, for a committee's Ed25519 and P-256 keys. The agent holds no secret but the client's identity.
//!
//! Whoever can write to its socket can have any bytes signed, so the keys that it offers are fixed as it starts.

mod batches;
mod protocol;
mod socket;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use itertools::Itertools;
use quorate_client::{Child, Client, Curve, Format, Key, KeyName};
use quorate_custody::KeyType;
use quorate_files::keys::{self, MAX_KEY_FILE, read_certificate};
use quorate_runtime::{About, Fault, Result, refuse};
use ssh_key::PublicKey;
use ssh_key::public::KeyData;

use self::batches::{Batch, Batches, Length};
use self::protocol::{Request, Response};

/// What each of the threads that sign takes.
const SIGNERS: [Length; 3] = [Length::Short, Length::Long, Length::Long];
/// Parties that the agent has started keep a refresh waiting, so they are ended after so long.
const STARTED_PARTIES: Duration = Duration::from_secs(1);

/// A client, and the keys that it offers.
pub struct Agent {
    client: Client,
    derived: Option<(Child, Curve)>,
    offered: Vec<Offer>,
    certificates: Vec<PathBuf>,
    batches: Batches,
}

struct Offer {
    name: String,
    public_key: keys::PublicKey,
    data: KeyData,
    format: Format,
}

impl Agent {
    /// Offers the keys that `patterns` name, each of which must name one; or without any, the only key that suits.
    /// If a `derived` key is named, those are master keys, and that key of each is offered.
    pub fn new(
        client: Client,
        patterns: &[String],
        derived: Option<(Child, Curve)>,
    ) -> Result<Self> {
        if let Some((_, curve @ Curve::Secp256k1)) = derived {
            refuse!("OpenSSH has no keys on {curve}");
        }
        let is_named =
            |patterns: &[String], name: &str| quorate_custody::matches(patterns, name.as_bytes());
        let kind = match derived {
            Some((Child::Identity(_), _)) => "master key",
            Some((Child::Path(_), _)) => "hd key",
            None => "Ed25519 key or P-256 key",
        };
        let mut agent = Self {
            client,
            derived,
            offered: Vec::new(),
            certificates: Vec::new(),
            batches: Batches::default(),
        };
        for name in agent.client.names()? {
            if patterns.is_empty() || is_named(patterns, &name.to_string()) {
                agent.offered.extend(agent.offer(name)?);
            }
        }
        for pattern in patterns.chunks(1) {
            if !agent
                .offered
                .iter()
                .any(|offer| is_named(pattern, &offer.name))
            {
                refuse!("--key {}: the committee has no such {kind}", pattern[0]);
            }
        }
        match agent.offered.len() {
            0 => refuse!("the committee has no {kind} to offer"),
            2.. if patterns.is_empty() => {
                refuse!("choose the keys to offer with --key: {}", agent.names())
            }
            _ => Ok(agent),
        }
    }

    /// Also offers the SSH certificates in `files`, each of which must be for an offered key. The files are read again
    /// for each listing, so a certificate can be renewed while the agent runs.
    pub fn with_certificates(mut self, files: Vec<PathBuf>) -> Result<Self> {
        for path in &files {
            self.certificate(path)?;
        }
        self.certificates = files;
        Ok(self)
    }

    fn certificate(&self, path: &Path) -> Result<PublicKey> {
        let key = read_certificate(&quorate_files::read(path, MAX_KEY_FILE)?).about(path)?;
        let Some(offer) = self.find(&key) else {
            refuse!(
                "{}: the certificate is for another key than {}",
                path.display(),
                self.names()
            );
        };
        Ok(PublicKey::new(key, self.offered[offer].name.as_str()))
    }

    /// The offer of `key`, or of the key that it is a certificate for.
    fn find(&self, key: &KeyData) -> Option<usize> {
        let plain = key
            .certificate()
            .map_or(key, |certificate| certificate.public_key());
        self.offered.iter().position(|offer| offer.data == *plain)
    }

    fn names(&self) -> String {
        self.offered.iter().map(|offer| &offer.name).join(", ")
    }

    fn key<'a>(&'a self, name: &'a str) -> Key<'a> {
        self.derived
            .as_ref()
            .map_or(Key::named(name), |(child, curve)| child.of(name, *curve))
    }

    fn offer(&self, name: KeyName) -> Result<Option<Offer>> {
        let info = self.client.look_up(Some(name.clone()))?;
        let (child, curve) = self
            .derived
            .as_ref()
            .map(|(child, curve)| (child, *curve))
            .unzip();
        let scheme = match info.scheme(curve) {
            _ if matches!(child, Some(Child::Path(_)))
                != matches!(info.key_type, KeyType::Hd(_)) =>
            {
                return Ok(None);
            }
            Ok(scheme) if matches!(scheme.curve(), Curve::Ed25519 | Curve::P256) => scheme,
            _ => return Ok(None),
        };
        let name = name.to_string();
        let public_key =
            keys::PublicKey::new(scheme.curve(), &self.client.public_key(self.key(&name))?)?;
        Ok(Some(Offer {
            name,
            data: public_key.ssh_data()?,
            public_key,
            format: Format::new(scheme),
        }))
    }

    /// Answers at a new socket at `path` until `stop` is set.
    pub fn serve(self, path: &Path, stop: &AtomicBool) -> Result<()> {
        let listener = socket::bind(path).about(path)?;
        tracing::info!("offering {} at {}", self.names(), path.display());

        let agent = Arc::new(self);
        for length in SIGNERS {
            let agent = agent.clone();
            std::thread::spawn(move || {
                loop {
                    agent.sign(agent.batches.next(length));
                }
            });
        }
        let listening = agent.clone();
        std::thread::spawn(move || {
            socket::accept(&listener, move |stream| _ = listening.converse(stream))
        });
        while !stop.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(50));
            agent.client.end_started_parties(STARTED_PARTIES);
        }
        std::fs::remove_file(path).about(path)
    }

    fn converse(&self, mut stream: UnixStream) -> io::Result<()> {
        loop {
            let response = match Request::read(&mut stream)? {
                Request::List => Response::Identities(self.listing()),
                Request::Sign { key, message } => self
                    .find(&key)
                    .and_then(|offer| {
                        let signature = self
                            .batches
                            .sign(offer, message, || socket::has_left(&stream))?;
                        self.offered[offer].public_key.ssh_signature(signature)
                    })
                    .map_or(Response::Failure, Response::Signature),
                Request::Other => Response::Failure,
            };
            response.write(&mut stream)?;
        }
    }

    fn listing(&self) -> Vec<PublicKey> {
        let key = |offer: &Offer| PublicKey::new(offer.data.clone(), offer.name.as_str());
        let certificate = |path: &PathBuf| {
            let certificate = self.certificate(path);
            certificate
                .inspect_err(|error| tracing::error!("{error}"))
                .ok()
        };
        let keys = self.offered.iter().map(key);
        keys.chain(self.certificates.iter().filter_map(certificate))
            .collect()
    }

    fn sign(&self, batch: Batch) {
        let attempt = || match batch.cancel.is_set() {
            true => Ok(Vec::new()),
            false => self.signatures(&batch),
        };
        let signatures = match attempt() {
            // One message, or only their sum, may be past the client's rate.
            Err(error) if batch.messages.len() > 1 && error.fault() == Fault::Input => {
                return batch.split().for_each(|single| self.sign(single));
            }
            // The committee may have changed since the last request, so a failure is tried once more.
            result => result.or_else(|_| attempt()),
        };
        self.client.end_started_parties(STARTED_PARTIES);
        match signatures {
            _ if batch.cancel.is_set() => {
                tracing::info!("a caller has left, so its request is stopped")
            }
            Ok(signatures) => batch.answer(signatures),
            Err(error) => tracing::error!("{error}"),
        }
    }

    fn signatures(&self, batch: &Batch) -> Result<Vec<Vec<u8>>> {
        let Offer {
            name,
            public_key,
            format,
            ..
        } = &self.offered[batch.offer];
        let signatures = self.client.sign_unless(
            &batch.cancel,
            self.key(name),
            format.scheme,
            &[],
            &batch.messages,
        )?;
        for (message, signature) in batch.messages.iter().zip(&signatures) {
            if !format.verify(public_key.bytes(), &message[..], signature)? {
                refuse!("{name} is now another key than the one that is offered");
            }
        }
        Ok(signatures)
    }
}
