//! `quorate agent`: the ssh-agent protocol, for a committee's Ed25519 keys. It holds no secret but the client's identity.
//!
//! Whoever can write to its socket can have any bytes signed, so the keys that it offers are fixed as it starts.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_custody::{Client, Error, KeyName, KeyType, Purpose, Result, Signer};
use quorate_programs::eddsa::{self, Scheme};
use rustix::fs::Mode;
use ssh_agent_lib::proto::{Identity, PublicCredential, Request, Response};
use ssh_agent_lib::ssh_encoding::{Decode, Encode};
use ssh_agent_lib::ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_agent_lib::ssh_key::{Algorithm, Signature};

use crate::flags::CommitteeFlags;
use crate::identities::IdentityFlags;
use crate::progress::Progress;
use crate::tell;

/// OpenSSH's own limit on a message.
const MOST_BYTES: usize = 256 << 10;
/// Parties that the agent has started keep a refresh waiting, so they are ended after so long.
const STARTED_PARTIES: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Agent {
    /// The socket to make, for SSH_AUTH_SOCK
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// The keys to offer: names, or the start of one and * [default: the only Ed25519 key]
    #[arg(long = "key", value_name = "PATTERN", num_args = 1..)]
    patterns: Vec<String>,
    #[command(flatten)]
    identity: IdentityFlags,
    #[command(flatten)]
    committee: CommitteeFlags,
}

struct Keyring {
    committee: CommitteeFlags,
    identity: Option<Vec<u8>>,
    /// It is dropped after an error, and opened again for the next request.
    client: Option<(Client, Instant)>,
    offered: Vec<Offer>,
}

#[derive(Clone)]
struct Offer {
    name: KeyName,
    public_key: Ed25519PublicKey,
    scheme: Scheme,
}

impl Agent {
    pub fn run(self) -> Result<()> {
        let (socket, stop) = (self.socket, crate::hosts::stop_flag()?);
        let mut keyring = Keyring {
            committee: self.committee,
            identity: self.identity.read()?,
            client: None,
            offered: Vec::new(),
        };
        keyring.offered = keyring.choose(&self.patterns)?;
        let is_stale = socket.metadata().is_ok_and(|file| file.file_type().is_socket())
            && UnixStream::connect(&socket).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
        if is_stale {
            std::fs::remove_file(&socket).map_err(|error| Error::file(&socket, error))?;
        }
        // Whoever can write to the socket can sign.
        rustix::process::umask(Mode::from_raw_mode(0o177));
        let listener = UnixListener::bind(&socket).map_err(|error| Error::file(&socket, error))?;
        rustix::process::umask(Mode::from_raw_mode(0o077));
        let names = keyring.offered.iter().map(|offer| &offer.name).join(", ");
        tell(format!("offering {names} at {}", socket.display()));

        let keyring = Arc::new(Mutex::new(keyring));
        let shared = keyring.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let keyring = shared.clone();
                std::thread::spawn(move || converse(stream, &keyring));
            }
        });
        while !stop.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(50));
            if let Ok(mut keyring) = keyring.try_lock() {
                keyring.make_way();
            }
        }
        std::fs::remove_file(&socket).map_err(|error| Error::file(&socket, error))
    }
}

fn converse(mut stream: UnixStream, keyring: &Mutex<Keyring>) -> io::Result<()> {
    loop {
        let mut len = [0; 4];
        stream.read_exact(&mut len)?;
        let mut message = vec![
            0;
            Some(u32::from_be_bytes(len) as usize)
                .filter(|&len| len <= MOST_BYTES)
                .ok_or(ErrorKind::InvalidData)?
        ];
        stream.read_exact(&mut message)?;
        let answer = |request| keyring.lock().unwrap_or_else(PoisonError::into_inner).answer(request);
        let mut reply = Vec::new();
        Request::decode(&mut &message[..])
            .map_or(Response::Failure, answer)
            .encode_prefixed(&mut reply)
            .map_err(io::Error::other)?;
        stream.write_all(&reply)?;
    }
}

impl Keyring {
    /// The committee may have changed since the last request, so a failure is tried once more on a new client.
    fn answer(&mut self, request: Request) -> Response {
        let mut attempt = || {
            let response = match &request {
                Request::RequestIdentities => {
                    Ok(Response::IdentitiesAnswer(self.offered.iter().map(Offer::listing).collect()))
                }
                Request::SignRequest(request) => self.sign(request.credential.key_data(), &request.data),
                _ => Ok(Response::Failure),
            };
            response.inspect_err(|_| self.client = None)
        };
        attempt()
            .or_else(|_| attempt())
            .inspect_err(|error| tell(format!("error: {error}")))
            .unwrap_or(Response::Failure)
    }

    fn client(&mut self) -> Result<&mut Client> {
        let open = || Ok::<_, Error>((self.committee.open(Purpose::Use, &Progress::new())?, Instant::now()));
        let client = self.client.take().map_or_else(open, Ok)?;
        Ok(&mut self.client.insert(client).0)
    }

    fn make_way(&mut self) {
        self.client.take_if(|(client, since)| !client.is_served() && since.elapsed() > STARTED_PARTIES);
    }

    /// The keys that `patterns` name, each of which must name one; or without any, the only key that suits.
    fn choose(&mut self, patterns: &[String]) -> Result<Vec<Offer>> {
        let is_named = |patterns: &[String], name: &KeyName| {
            quorate_custody::matches(patterns, name.to_string().as_bytes())
        };
        let mut offered = Vec::new();
        for name in self.client()?.names()? {
            if patterns.is_empty() || is_named(patterns, &name) {
                offered.extend(self.offer(name)?);
            }
        }
        let kind = if self.identity.is_some() { "master key" } else { "Ed25519 key" };
        let is_idle = |pattern: &&[String]| !offered.iter().any(|offer| is_named(pattern, &offer.name));
        if let Some(pattern) = patterns.chunks(1).find(is_idle) {
            return Err(Error::input(format!("--key {}: the committee has no such {kind}", pattern[0])));
        }
        match &offered[..] {
            [] => Err(Error::input(format!("the committee has no {kind} to offer"))),
            [_, _, ..] if patterns.is_empty() => Err(Error::input(format!(
                "choose the keys to offer with --key: {}",
                offered.iter().map(|offer| &offer.name).join(", ")
            ))),
            _ => Ok(offered),
        }
    }

    fn offer(&mut self, name: KeyName) -> Result<Option<Offer>> {
        let identity = self.identity.clone();
        let client = self.client()?;
        let key = client.key(Some(name.clone()))?;
        let (public_key, key_type) = match (key.key_type, identity) {
            (KeyType::Eddsa(key_type), None) if key_type.curve() == Curve::Ed25519 => {
                (key.public_key, key_type)
            }
            (KeyType::Lakey(_), Some(identity)) => {
                (client.public_keys(&name, Curve::Ed25519, &[identity])?.concat(), eddsa::KeyType::Ed25519)
            }
            _ => return Ok(None),
        };
        let public_key = Ed25519PublicKey::try_from(&public_key[..]).map_err(Error::input)?;
        Ok(Some(Offer { name, public_key, scheme: key_type.pure_scheme() }))
    }

    fn sign(&mut self, key: &KeyData, message: &[u8]) -> Result<Response> {
        let Some(offer) = self.offered.iter().find(|offer| key.ed25519() == Some(&offer.public_key)).cloned()
        else {
            return Ok(Response::Failure);
        };
        let identity = self.identity.clone();
        let signer = Signer { key: &offer.name, identity: identity.as_deref() };
        let signature = self.client()?.sign_eddsa(signer, offer.scheme, &[], &[message.into()])?.concat();
        self.make_way();
        if !eddsa::verify(offer.scheme, &offer.public_key.0, &[], message, &signature) {
            return Err(Error::input(format!(
                "{} is now another key than the one that is offered",
                offer.name
            )));
        }
        Ok(Response::SignResponse(Signature::new(Algorithm::Ed25519, signature).map_err(Error::input)?))
    }
}

impl Offer {
    fn listing(&self) -> Identity {
        Identity {
            credential: PublicCredential::Key(KeyData::Ed25519(self.public_key)),
            comment: self.name.to_string(),
        }
    }
}
