//! An identity's folder: the private `tls.key`, and the public `identity.toml` that its owner hands out.

use std::net::ToSocketAddrs;
use std::path::Path;

use quorate_files::{self as files, NewFolder, PRIVATE, PUBLIC, decode_text};
use quorate_net::{Identity, Peer};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{About, Error, Result, refuse};

const VERSION: u32 = 1;
pub(crate) const IDENTITY_FILE: &str = "identity.toml";
pub(crate) const KEY_FILE: &str = "tls.key";

/// The public side of a party or a client.
#[derive(Serialize, Deserialize)]
pub struct PublicIdentity {
    version: u32,
    pub(crate) name: String,
    pub(crate) address: Option<String>,
    pub(crate) certificate: String,
}

impl PublicIdentity {
    /// Makes an identity in `folder`, which must be new or empty. A party needs the `address` that others call it at.
    pub fn create(folder: &Path, name: &str, address: Option<&str>) -> Result<Self> {
        check(name, address)?;
        let identity = Identity::generate()?;
        let public = Self {
            version: VERSION,
            name: name.into(),
            address: address.map(String::from),
            certificate: identity.certificate,
        };
        let new = NewFolder::begin(folder, |name| name == KEY_FILE)?;
        files::protect(folder, &[])?;
        files::store(&folder.join(KEY_FILE), identity.key.as_bytes(), PRIVATE)?;
        let text = toml::to_string_pretty(&public).expect("a card is plain data");
        new.finish(IDENTITY_FILE, text.as_bytes(), PUBLIC)?;
        Ok(public)
    }

    /// Reads an `identity.toml`.
    pub fn read(path: &Path) -> Result<Self> {
        let public: Self = files::read_toml(path, VERSION)?;
        check(&public.name, public.address.as_deref()).within(path.display())?;
        Ok(public)
    }

    /// Where this party is called, and the certificate that it shows.
    pub fn peer(&self) -> Result<Peer> {
        let Some(address) = &self.address else {
            refuse!(
                "{} has no address; make its identity with --address",
                self.name
            );
        };
        let unknown = |cause| Error::unavailable(cause).within(address);
        let found = address
            .to_socket_addrs()
            .map_err(|error| unknown(error.to_string()))?
            .next();
        Ok(Peer {
            address: found.ok_or_else(|| unknown("the host has no address".into()))?,
            certificate: self.certificate.clone(),
        })
    }

    /// Both sides of the identity in `folder`.
    pub fn open(folder: &Path) -> Result<(Self, Identity)> {
        let public = Self::read(&folder.join(IDENTITY_FILE))
            .map_err(|error| error.advise("make one with `quorate identity`"))?;
        files::protect(folder, &[KEY_FILE])?;
        identity(folder, &public.certificate).map(|identity| (public, identity))
    }
}

fn check(name: &str, address: Option<&str>) -> Result<()> {
    if name.trim().is_empty() || name.len() > 256 || name.contains(char::is_control) {
        refuse!("a name is 1 to 256 bytes of text on one line");
    }
    if address.is_some_and(|address| port(address).is_none()) {
        refuse!("an address is HOST:PORT, such as keys.example.org:7440");
    }
    Ok(())
}

/// The key in `folder`, with its `certificate`.
pub(crate) fn identity(folder: &Path, certificate: &str) -> Result<Identity> {
    let key =
        Zeroizing::new(decode_text(&files::read(&folder.join(KEY_FILE), 1 << 20)?).into_owned());
    Ok(Identity {
        certificate: certificate.into(),
        key,
    })
}

pub(crate) fn port(address: &str) -> Option<u16> {
    let (host, port) = address.rsplit_once(':')?;
    port.parse()
        .ok()
        .filter(|&port| port > 0 && !host.is_empty())
}
