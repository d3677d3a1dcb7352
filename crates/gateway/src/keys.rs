//! A committee's keys, as Transit has them. A master key is a *derived* key, and a `context` is an identity or a path.

use base64ct::{Base64, Encoding};
use quorate_client::{Child, Curve, Key, KeyInfo, Scheme};
use quorate_custody::KeyType;
use quorate_files::keys::PublicKey;
use quorate_runtime::{Error, ErrorKind, Result, refuse};
use serde_json::{Value, json};

use crate::Gateway;
use crate::request::{Query, decode};

/// A stored key, with the usual scheme of what a request names by it.
pub struct Signer {
    info: KeyInfo,
    pub scheme: Scheme,
}

impl Signer {
    /// Vault derives only Ed25519 keys, so a master key does so unless the request names a `curve`.
    pub fn new(info: KeyInfo, curve: Option<&str>) -> Result<Self> {
        let curve = match curve.map(str::to_lowercase).as_deref() {
            None => info.key_type.is_master().then_some(Curve::Ed25519),
            Some("ed25519") => Some(Curve::Ed25519),
            Some("secp256k1") => Some(Curve::Secp256k1),
            Some("p256" | "p-256") => Some(Curve::P256),
            Some(_) => refuse!("curve is ed25519, secp256k1 or p256"),
        };
        Ok(Self {
            scheme: info.scheme(curve)?,
            info,
        })
    }

    pub fn is_derived(&self) -> bool {
        self.info.key_type.is_master()
    }

    /// What a `context` in base64 names. Where Vault would pass over one, and sign with another key than its caller may think, this refuses.
    pub fn child(&self, context: Option<&str>) -> Result<Option<Child>> {
        let context = decode("context", context.unwrap_or_default())?;
        let name = &self.info.name;
        Ok(match self.info.key_type {
            _ if context.is_empty() && self.is_derived() => {
                refuse!("context: {name} is a master key, and needs one")
            }
            _ if context.is_empty() => None,
            KeyType::Lakey(_) => Some(Child::Identity(context)),
            KeyType::Hd(_) => Some(Child::Path(
                String::from_utf8(context).map_err(|_| Error::input("context: it is no path"))?,
            )),
            _ => refuse!("context: {name} derives no keys"),
        })
    }

    pub fn key<'a>(&'a self, child: &'a Option<Child>) -> Key<'a> {
        let name = self.info.name.as_str();
        child.as_ref().map_or(Key::named(name), |child| {
            child.of(name, self.scheme.curve())
        })
    }

    /// The compressed public key of each of `children`.
    pub fn public_keys<'a>(
        &self,
        gateway: &Gateway,
        children: impl Iterator<Item = &'a Option<Child>>,
    ) -> Result<Vec<Vec<u8>>> {
        match self.is_derived() {
            true => gateway
                .client
                .public_keys_of(&Vec::from_iter(children.map(|child| self.key(child)))),
            false => Ok(children.map(|_| self.info.public_key.clone()).collect()),
        }
    }

    /// The type of the key, and the name of its curve.
    fn names(&self) -> [String; 2] {
        match self.scheme {
            Scheme::Eddsa(scheme) => [scheme.name(); 2],
            Scheme::Ecdsa(Curve::P256) => ["ecdsa-p256", "P-256"],
            _ => ["ecdsa-secp256k1", "secp256k1"],
        }
        .map(String::from)
    }
}

impl Gateway {
    /// As in Vault, an empty list is not found.
    pub(crate) fn list(&self) -> Result<Option<Value>> {
        let names = self.client.names()?;
        Ok((!names.is_empty()).then(|| json!({ "keys": names })))
    }

    pub(crate) fn read(&self, name: &str, query: &Query) -> Result<Option<Value>> {
        let signer = match self.client.look_up(Some(name.parse()?)) {
            Err(error) if error.kind == ErrorKind::NoSuchKey => return Ok(None),
            info => Signer::new(info?, query.curve.as_deref())?,
        };
        let mut public_key = String::new();
        if !signer.is_derived() || query.context.is_some() {
            let point = signer
                .public_keys(self, [&signer.child(query.context.as_deref())?].into_iter())?
                .concat();
            public_key = match signer.scheme {
                Scheme::Eddsa(_) => Base64::encode_string(&point),
                scheme => PublicKey::new(scheme.curve(), &point)?.to_pem(),
            };
        }
        let [key_type, curve] = signer.names();
        Ok(Some(json!({
            "name": name,
            "type": key_type,
            "derived": signer.is_derived(),
            // The parties do not keep the time.
            "keys": { "1": { "name": curve, "public_key": public_key, "creation_time": "1970-01-01T00:00:00Z" } },
            "latest_version": 1,
            "min_available_version": 0,
            "min_decryption_version": 1,
            "min_encryption_version": 0,
            "supports_signing": true,
            "supports_derivation": signer.is_derived(),
            "supports_encryption": false,
            "supports_decryption": false,
            "deletion_allowed": false,
            "exportable": false,
            "allow_plaintext_backup": false,
            "auto_rotate_period": 0,
        })))
    }
}
