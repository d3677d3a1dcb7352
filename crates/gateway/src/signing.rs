//! `sign` and `verify`. An item of a batch that is malformed gets its own error, and the others are one request to the committee.

use std::iter::zip;

use base64ct::{Base64, Encoding as _};
use quorate_client::{Cancel, Child, Curve, Encoding, Format, Scheme};
use quorate_runtime::{Error, ErrorKind, Result, refuse};
use serde_json::{Value, json};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::Gateway;
use crate::keys::Signer;
use crate::request::{Item, Request};

/// How a request's inputs are signed.
struct Method {
    format: Format,
    /// The hash that the gateway takes of an input, unless the parties or the caller do.
    hash: Option<Hash>,
    /// The length of an input that is a digest.
    digest_bytes: Option<usize>,
}

type Hash = fn(&[u8]) -> Vec<u8>;

impl Method {
    fn of(signer: &Signer, request: &Request) -> Result<Self> {
        let mut method = Self {
            format: Format::new(signer.scheme),
            hash: None,
            digest_bytes: None,
        };
        method.format.context = request.signature_context()?;
        match (signer.scheme, request.is_prehashed(), request.hash()) {
            (Scheme::Eddsa(scheme), true, "sha2-512") if scheme.name() == "ed25519" => {
                method.format.scheme = Scheme::Eddsa(scheme.prehashed());
                method.digest_bytes = Some(64);
            }
            (Scheme::Eddsa(scheme), ..)
                if scheme.name() == "ed25519" && !method.format.context.is_empty() =>
            {
                method.format.scheme = Scheme::named("ed25519ctx", Curve::Ed25519)?;
            }
            // With any other hash, Vault and OpenBao sign the input as it is.
            (Scheme::Eddsa(_), ..) | (_, false, "sha2-256") => {}
            (scheme, is_prehashed, name) => {
                let hash: Hash = match name {
                    "sha2-224" => |input| Sha224::digest(input).to_vec(),
                    "sha2-256" => |input| Sha256::digest(input).to_vec(),
                    "sha2-384" => |input| Sha384::digest(input).to_vec(),
                    "sha2-512" => |input| Sha512::digest(input).to_vec(),
                    _ => refuse!("hash_algorithm is sha2-224, sha2-256, sha2-384 or sha2-512"),
                };
                method.format.scheme = Scheme::EcdsaDigest(scheme.curve());
                method.hash = (!is_prehashed).then_some(hash);
                method.digest_bytes = Some(hash(&[]).len());
            }
        }
        if request.is_jws() {
            method.format.encoding = Encoding::Raw;
        }
        method.format.check().map(|()| method)
    }

    /// What the parties are given to sign for `item`.
    fn message(&self, item: &Item) -> Result<Vec<u8>> {
        let input = item.input()?;
        let Some(len) = self.digest_bytes else {
            return Ok(self
                .format
                .scheme
                .message(&self.format.context, &input[..])?);
        };
        let digest = self.hash.map(|hash| hash(&input)).unwrap_or(input);
        if digest.len() != len {
            refuse!(
                "input: a digest of this hash_algorithm has {len} bytes, but this has {}",
                digest.len()
            );
        }
        Ok(match self.format.is_ecdsa() {
            // ECDSA takes the integer in the digest's first 256 bits.
            true => [&vec![0; 32 - len.min(32)][..], &digest[..len.min(32)]].concat(),
            false => digest,
        })
    }
}

/// A well-formed item.
struct Entry {
    child: Option<Child>,
    message: Vec<u8>,
}

impl Entry {
    fn of(signer: &Signer, method: &Method, item: &Item) -> Result<Self> {
        Ok(Self {
            child: signer.child(item.context.as_deref())?,
            message: method.message(item)?,
        })
    }
}

impl Gateway {
    pub(crate) fn sign(&self, name: &str, request: &Request, cancel: &Cancel) -> Result<Value> {
        let signer = Signer::new(self.client.known(name)?, request.curve.as_deref())?;
        let method = Method::of(&signer, request)?;
        let read = |item: &Item| Entry::of(&signer, &method, item);
        answer(request, read, |entries| {
            let pairs = Vec::from_iter(
                entries
                    .iter()
                    .map(|entry| (signer.key(&entry.child), &entry.message)),
            );
            let signatures = self
                .client
                .sign_many_unless(cancel, &method.format, &pairs)?;
            let result = |signature: &Vec<u8>| json!({ "signature": request.write_signature(signature), "key_version": 1 });
            let mut results = Vec::from_iter(signatures.iter().map(result));
            if signer.is_derived() {
                let public_keys =
                    match signer.public_keys(self, entries.iter().map(|entry| &entry.child)) {
                        // A policy may allow `sign` and not `pubkey`.
                        Err(error) if error.kind == ErrorKind::Refused => Vec::new(),
                        public_keys => public_keys?,
                    };
                let field = if request.is_batch() {
                    "publickey"
                } else {
                    "public_key"
                };
                for (result, public_key) in zip(&mut results, public_keys) {
                    result[field] = Base64::encode_string(&public_key).into();
                }
            }
            Ok(results)
        })
    }

    pub(crate) fn verify(&self, name: &str, request: &Request) -> Result<Value> {
        // The name may have been given to another key since it was last looked up.
        let signer = Signer::new(
            self.client.look_up(Some(name.parse()?))?,
            request.curve.as_deref(),
        )?;
        let method = Method::of(&signer, request)?;
        let read = |item: &Item| {
            Ok((
                Entry::of(&signer, &method, item)?,
                request.read_signature(item)?,
            ))
        };
        answer(request, read, |entries| {
            let public_keys =
                signer.public_keys(self, entries.iter().map(|(entry, _)| &entry.child))?;
            let result = |((entry, signature), public_key): (&(Entry, Vec<u8>), Vec<u8>)| json!({ "valid": method.format.verify_message(&public_key, &entry.message, signature) });
            Ok(zip(entries, public_keys).map(result).collect())
        })
    }
}

/// The data of an answer, where `work` gives a result for each item that can be `read`.
fn answer<T>(
    request: &Request,
    read: impl Fn(&Item) -> Result<T>,
    work: impl FnOnce(&[T]) -> Result<Vec<Value>>,
) -> Result<Value> {
    let mut entries = Vec::new();
    let readings = Vec::from_iter(
        request
            .items()
            .iter()
            .map(|item| read(item).map(|entry| entries.push(entry))),
    );
    let mut done = work(&entries)?.into_iter();
    let mut results = readings
        .into_iter()
        .map(|reading| reading.map(|()| done.next().unwrap_or_default()));
    if !request.is_batch() {
        return results.next().expect("there is one item");
    }
    let result = |(item, result): (&Item, Result<Value>)| {
        let mut result =
            result.unwrap_or_else(|error: Error| json!({ "error": error.to_string() }));
        result["reference"] = item.reference.clone().unwrap_or_default().into();
        result
    };
    Ok(json!({ "batch_results": Vec::from_iter(zip(request.items(), results).map(result)) }))
}
