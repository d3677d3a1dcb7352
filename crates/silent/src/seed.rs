//! One party's seed, and its file, which `docs/formats.md` describes.

use quorate_algebra::Field;
use quorate_net::Identity;
use quorate_runtime::{Error, ErrorKind, Result, refuse};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::dpf::{self, Key};
use crate::noise::{Noise, Own};
use crate::{Parameters, SCALAR_BYTES, Scalar};

const MAGIC: &[u8; 8] = b"QUORSEED";
/// Version 1 has other point functions, and no salt.
const VERSION: u32 = 2;
/// A term of noise is its exponent and its coefficient.
const TERM_BYTES: usize = 4 + SCALAR_BYTES;

/// What is public about a seed. The fields are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// Random bytes that name these seeds, and give their public polynomials.
    #[serde(with = "hex")]
    pub id: [u8; 16],
    /// Random bytes that give the AES keys of their point functions.
    #[serde(default, with = "hex")]
    pub salt: [u8; 16],
    /// Counted from 1.
    pub party: usize,
    pub parameters: Parameters,
    #[serde(with = "hex")]
    pub public_key: Vec<u8>,
    pub certificates: Vec<String>,
}

pub struct Seed {
    pub version: u32,
    pub header: Header,
    /// The MAC key, the share of the signing key, the noise, the point functions' keys, and the TLS key.
    body: Zeroizing<Vec<u8>>,
}

/// What the sum of some point functions is a share of. Each of an ordered pair of parties has a key of each function.
#[derive(Clone, Copy)]
pub enum Product {
    /// The second party's MAC key, and a polynomial of the first one's nonce.
    Mac(usize),
    /// The second party's share of the signing key, and a polynomial of the first one's mask.
    Key(usize),
    /// A polynomial of the first party's nonce, and one of the second one's mask.
    Cross(usize, usize),
}

pub fn damaged(what: &str, cause: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("{what} is damaged: {cause}"))
}

impl Seed {
    /// The start of a file, up to the point functions' keys, with room for the rest.
    pub fn begin(header: &Header, own: &Own) -> Zeroizing<Vec<u8>> {
        let json = serde_json::to_vec(header).expect("a header is plain data");
        let mut bytes = Zeroizing::new(
            [
                MAGIC,
                &VERSION.to_le_bytes()[..],
                &(json.len() as u32).to_le_bytes()[..],
                &json,
            ]
            .concat(),
        );
        bytes.reserve(keys_start(header.parameters) + header.parameters.key_bytes() + 4096);
        for secret in [&own.mac_key, &own.key_share] {
            bytes.extend(&*Zeroizing::new(secret.to_integer()));
        }
        for (exponent, coefficient) in own.terms() {
            bytes.extend((*exponent as u32).to_le_bytes());
            bytes.extend(&*Zeroizing::new(coefficient.to_integer()));
        }
        bytes
    }

    /// Ends such a file.
    pub fn end(bytes: &mut Vec<u8>, identity: &Identity) {
        bytes.extend(identity.key.as_bytes());
        let checksum = blake3::hash(bytes);
        bytes.extend(checksum.as_bytes());
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let broken = |cause| {
            damaged("the seed", cause).advise(
                "restore it from a backup and run `quorate silent refill`, or make a new key",
            )
        };
        let intact = bytes
            .split_last_chunk()
            .filter(|&(rest, checksum)| blake3::hash(rest) == *checksum);
        let (bytes, _): (_, &[u8; 32]) = intact.ok_or_else(|| broken("its checksum is wrong"))?;
        let Some((version, bytes)) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first_chunk)
        else {
            return Err(damaged("the file", "it is of another kind"));
        };
        let version = u32::from_le_bytes(*version);
        if !(1..=VERSION).contains(&version) {
            refuse!("this is another version of the format; it needs a newer Quorate");
        }
        let parts = || {
            let (len, rest) = bytes.split_first_chunk()?;
            let (header, body) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
            let header: Header = serde_json::from_slice(header).ok()?;
            let parameters = header.parameters;
            let fits = parameters.is_sound()
                && (1..=parameters.parties).contains(&header.party)
                && header.certificates.len() == parameters.parties
                && body.len() > keys_start(parameters) + parameters.key_bytes();
            fits.then(|| Self {
                version,
                header,
                body: body.to_vec().into(),
            })
        };
        parts().ok_or_else(|| broken("its parts do not fit together"))
    }

    pub fn me(&self) -> usize {
        self.header.party - 1
    }

    /// The other parties, in the order in which everything here lists them.
    pub fn peers(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let me = self.me();
        (0..self.header.parameters.parties).filter(move |&party| party != me)
    }

    pub fn mac_key(&self) -> Scalar {
        Scalar::reduce(&self.body[..SCALAR_BYTES])
    }

    pub fn key_share(&self) -> Scalar {
        Scalar::reduce(&self.body[SCALAR_BYTES..][..SCALAR_BYTES])
    }

    /// One polynomial of the nonce (`of` 0) or of the mask (1).
    pub fn noise(&self, of: usize, polynomial: usize) -> Noise {
        let Parameters { lpn, tuples, .. } = self.header.parameters;
        let terms = self.body[2 * SCALAR_BYTES..].as_chunks::<TERM_BYTES>().0;
        Noise::new(
            terms[of * lpn.terms() + polynomial * lpn.weight..][..lpn.weight]
                .iter()
                .map(|&[a, b, c, d, ref coefficient @ ..]| {
                    (
                        u32::from_le_bytes([a, b, c, d]) as usize % tuples,
                        Scalar::reduce(coefficient),
                    )
                })
                .collect(),
        )
    }

    /// Our keys of `product` in the pair with the peer at this `place`, where we are on `side`.
    pub fn keys(
        &self,
        place: usize,
        side: usize,
        product: Product,
    ) -> impl Iterator<Item = Key<'_>> {
        let parameters @ Parameters { lpn, tuples, .. } = self.header.parameters;
        let (first, count) = match product {
            Product::Mac(polynomial) => (polynomial * lpn.weight, lpn.weight),
            Product::Key(polynomial) => (lpn.terms() + polynomial * lpn.weight, lpn.weight),
            Product::Cross(nonce, mask) => (
                2 * lpn.terms() + (nonce * lpn.polynomials + mask) * lpn.weight.pow(2),
                lpn.weight.pow(2),
            ),
        };
        // Of the two pairs with a peer, the one whose first party is the lower comes first.
        let pair = 2 * place + (side ^ usize::from(place < self.me()));
        let keys = &self.body[keys_start(parameters) + pair * parameters.pair_bytes()..];
        let mut parties = [self.me(), place + usize::from(place >= self.me())];
        parties.rotate_left(side);
        let keys = keys
            .chunks(dpf::key_bytes(tuples))
            .enumerate()
            .skip(first)
            .take(count);
        keys.map(move |(index, bytes)| Key {
            name: dpf::name(parties, index),
            bytes,
        })
    }

    pub fn identity(&self) -> Identity {
        let key =
            &self.body[keys_start(self.header.parameters) + self.header.parameters.key_bytes()..];
        Identity {
            certificate: self.header.certificates[self.me()].clone(),
            key: String::from_utf8_lossy(key).into_owned().into(),
        }
    }
}

fn keys_start(parameters: Parameters) -> usize {
    2 * SCALAR_BYTES + 2 * parameters.lpn.terms() * TERM_BYTES
}
