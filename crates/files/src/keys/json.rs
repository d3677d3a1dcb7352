//! Keys in JSON: a JWK or a set of them (RFC 7517 and RFC 8037), and Solana's list of bytes.

use quorate_algebra::Curve;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{Bytes, Error, PublicKey, Seed, decode_base64};

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    #[serde(default)]
    crv: String,
    x: Option<String>,
    y: Option<String>,
    d: Option<Zeroizing<String>>,
}

#[derive(Deserialize)]
struct JwkSet {
    keys: Vec<Jwk>,
}

fn jwks(text: &str) -> Vec<Jwk> {
    let set = serde_json::from_str(text).map(|set: JwkSet| set.keys);
    let keys = set.or_else(|_| serde_json::from_str(text).map(|key| vec![key]));
    keys.unwrap_or_default()
}

impl Jwk {
    fn curve(&self) -> Option<Curve> {
        match (&*self.kty, &*self.crv) {
            ("OKP", "Ed25519") => Some(Curve::Ed25519),
            ("OKP", "Ed448") => Some(Curve::Ed448),
            ("EC", "P-256") => Some(Curve::P256),
            ("EC", "secp256k1") => Some(Curve::Secp256k1),
            _ => None,
        }
    }

    fn public_key(&self) -> Result<PublicKey, Error> {
        let curve = self.curve().ok_or(Error::OtherPublicKey)?;
        let [x, y] = [&self.x, &self.y].map(|number| number.as_deref().and_then(decode_base64));
        match (x, y) {
            (Some(x), None) => PublicKey::new(curve, &x),
            (Some(x), Some(y)) => PublicKey::new(curve, &[&[4], &x[..], &y].concat()),
            (None, _) => Err(Error::DamagedPublicKey),
        }
    }
}

/// The public key of each JWK in `text`.
pub(super) fn public_keys(text: &str) -> Vec<Result<PublicKey, Error>> {
    jwks(text).iter().map(Jwk::public_key).collect()
}

/// The seed, if `text` is in one of these forms.
pub(super) fn seed(text: &str) -> Option<Result<Seed, Error>> {
    if let Ok(bytes) = serde_json::from_str::<Bytes>(text) {
        return Some(Ok(Seed::from_bytes(bytes)));
    }
    let keys = jwks(text);
    let private = Vec::from_iter(keys.iter().filter_map(|key| Some((key, key.d.as_ref()?))));
    let seed = || match private[..] {
        [] => Err(Error::OnlyPublic),
        [(key, seed)] if key.curve().is_some() => Ok(Seed {
            curve: key.curve(),
            bytes: decode_base64(seed).ok_or(Error::DamagedPrivateKey)?,
            public_keys: match key.x {
                Some(_) => vec![key.public_key()?.bytes().into()],
                None => Vec::new(),
            },
        }),
        [_] => Err(Error::OtherPrivateKey),
        _ => Err(Error::SeveralPrivateKeys),
    };
    (!keys.is_empty()).then(seed)
}
