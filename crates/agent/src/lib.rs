//! The ssh-agent protocol, for a committee's Ed25519 keys. The agent holds no secret but the client's identity.
//!
//! Whoever can write to its socket can have any bytes signed, so the keys that it offers are fixed as it starts.

use quorate_runtime::{About, Result, refuse};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use itertools::Itertools;
use quorate_client::{Client, Curve, Error, Key, KeyName, Scheme};
use rustix::fs::Mode;
use ssh_agent_lib::proto::{Identity, PublicCredential, Request, Response};
use ssh_agent_lib::ssh_encoding::{Decode, Encode};
use ssh_agent_lib::ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_agent_lib::ssh_key::{Algorithm, Signature};

/// OpenSSH's own limit on a message.
const MOST_BYTES: usize = 256 << 10;
/// Parties that the agent has started keep a refresh waiting, so they are ended after so long.
const STARTED_PARTIES: Duration = Duration::from_secs(1);

/// A client, and the keys that it offers.
pub struct Agent {
    client: Client,
    identity: Option<Vec<u8>>,
    offered: Vec<Offer>,
}

struct Offer {
    name: String,
    public_key: Ed25519PublicKey,
    scheme: Scheme,
}

impl Agent {
    /// Offers the keys that `patterns` name, each of which must name one; or without any, the only key that suits.
    /// With an `identity`, those are master keys, and what they derive for it is offered.
    pub fn new(client: Client, patterns: &[String], identity: Option<Vec<u8>>) -> Result<Self> {
        let is_named =
            |patterns: &[String], name: &str| quorate_custody::matches(patterns, name.as_bytes());
        let kind = if identity.is_some() {
            "master key"
        } else {
            "Ed25519 key"
        };
        let mut agent = Self {
            client,
            identity,
            offered: Vec::new(),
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

    fn names(&self) -> String {
        self.offered.iter().map(|offer| &offer.name).join(", ")
    }

    fn key<'a>(&'a self, name: &'a str) -> Key<'a> {
        self.identity.as_ref().map_or(Key::named(name), |identity| {
            Key::derived(name, identity, Curve::Ed25519)
        })
    }

    fn offer(&self, name: KeyName) -> Result<Option<Offer>> {
        let scheme = self
            .client
            .look_up(Some(name.clone()))?
            .scheme(self.identity.as_ref().map(|_| Curve::Ed25519));
        let scheme = match scheme {
            Ok(scheme) if scheme.curve() == Curve::Ed25519 => scheme,
            _ => return Ok(None),
        };
        let name = name.to_string();
        let public_key = self.client.public_key(self.key(&name))?[..]
            .try_into()
            .map_err(Error::input)?;
        Ok(Some(Offer {
            name,
            public_key,
            scheme,
        }))
    }

    /// Answers at a new `socket` until `stop` is set.
    pub fn serve(self, socket: &Path, stop: &AtomicBool) -> Result<()> {
        let is_stale = socket
            .metadata()
            .is_ok_and(|file| file.file_type().is_socket())
            && UnixStream::connect(socket)
                .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        if is_stale {
            std::fs::remove_file(socket).about(socket)?;
        }
        // Whoever can write to the socket can sign.
        rustix::process::umask(Mode::from_raw_mode(0o177));
        let listener = UnixListener::bind(socket).about(socket)?;
        rustix::process::umask(Mode::from_raw_mode(0o077));
        tracing::info!("offering {} at {}", self.names(), socket.display());

        let agent = Arc::new(self);
        let listening = agent.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let agent = listening.clone();
                std::thread::spawn(move || agent.converse(stream));
            }
        });
        while !stop.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(50));
            agent.client.end_started_parties(STARTED_PARTIES);
        }
        std::fs::remove_file(socket).about(socket)
    }

    fn converse(&self, mut stream: UnixStream) -> io::Result<()> {
        loop {
            let mut len = [0; 4];
            stream.read_exact(&mut len)?;
            let len = u32::from_be_bytes(len) as usize;
            if len > MOST_BYTES {
                return Err(ErrorKind::InvalidData.into());
            }
            let mut message = vec![0; len];
            stream.read_exact(&mut message)?;
            let response = Request::decode(&mut &message[..])
                .ok()
                .and_then(|request| self.answer(request));
            let mut reply = Vec::new();
            response
                .unwrap_or(Response::Failure)
                .encode_prefixed(&mut reply)
                .map_err(io::Error::other)?;
            stream.write_all(&reply)?;
        }
    }

    fn answer(&self, request: Request) -> Option<Response> {
        match request {
            Request::RequestIdentities => Some(Response::IdentitiesAnswer(
                self.offered.iter().map(Offer::listing).collect(),
            )),
            Request::SignRequest(request) => {
                let wanted = request.credential.key_data().ed25519()?;
                let offer = self
                    .offered
                    .iter()
                    .find(|offer| offer.public_key == *wanted)?;
                // The committee may have changed since the last request, so a failure is tried once more.
                let signature = self
                    .sign(offer, &request.data)
                    .or_else(|_| self.sign(offer, &request.data));
                signature
                    .inspect_err(|error| tracing::error!("error: {error}"))
                    .ok()
                    .map(Response::SignResponse)
            }
            _ => None,
        }
    }

    fn sign(&self, offer: &Offer, message: &[u8]) -> Result<Signature> {
        let signature = self
            .client
            .sign_with(self.key(&offer.name), offer.scheme, &[], &[message.into()])?
            .concat();
        self.client.end_started_parties(STARTED_PARTIES);
        if !offer
            .scheme
            .verify(&offer.public_key.0, &[], message, &signature)
            .unwrap_or(false)
        {
            refuse!(
                "{} is now another key than the one that is offered",
                offer.name
            );
        }
        Signature::new(Algorithm::Ed25519, signature).map_err(Error::input)
    }
}

impl Offer {
    fn listing(&self) -> Identity {
        Identity {
            credential: PublicCredential::Key(KeyData::Ed25519(self.public_key)),
            comment: self.name.clone(),
        }
    }
}
