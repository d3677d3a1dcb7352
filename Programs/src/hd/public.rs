//! The steps that are not hardened, which anyone with a node's public key and chain code can take.

use hmac::{Hmac, KeyInit, Mac};
use quorate_algebra::{Curve, Field, Point, with_curve};
use ripemd::Ripemd160;
use sha2::{Digest, Sha256, Sha512};

use super::Path;
use crate::reversed;

/// The first four bytes of an extended public key on Bitcoin's main network.
const XPUB: u32 = 0x0488_b21e;

/// What is public of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extended {
    /// Its encoded public key.
    pub public_key: Vec<u8>,
    /// Its chain code, or nothing if that has not been opened.
    pub chain_code: Vec<u8>,
    /// Its secret less that of its account, in little-endian.
    pub tweak: Vec<u8>,
}

pub(super) fn hmac(key: &[u8], data: &[&[u8]]) -> [u8; 64] {
    let mac = Hmac::<Sha512>::new_from_slice(key).expect("any key will do");
    data.iter()
        .fold(mac, Mac::chain_update)
        .finalize()
        .into_bytes()
        .0
}

impl Extended {
    /// The node at `path`, if this is its account.
    pub fn descend(&self, curve: Curve, path: &Path) -> Option<Self> {
        let mut steps = path.0[path.account(false).path.depth()..].iter();
        steps.try_fold(
            self.clone(),
            |node, &index| with_curve!(curve, P => node.child::<P>(index))?,
        )
    }

    /// SLIP-10's `CKDpub`.
    fn child<P: Point>(&self, index: u32) -> Option<Self> {
        let parent = P::decode(&self.public_key)?;
        let index = index.to_be_bytes();
        let mut digest = hmac(&self.chain_code, &[&self.public_key, &index]);
        loop {
            let (left, right) = digest.split_at(32);
            if let Some(tweak) = P::Scalar::from_integer(&reversed(left))
                && let child = parent + P::generator_times(tweak)
                && child != P::default()
            {
                return Some(Self {
                    public_key: child.encode(),
                    chain_code: right.into(),
                    tweak: (P::Scalar::reduce(&self.tweak) + tweak).to_integer(),
                });
            }
            digest = hmac(&self.chain_code, &[&[1], right, &index]);
        }
    }

    /// BIP-32's text for this node at `path`, given the public key of any `parent`.
    pub fn xpub(&self, path: &Path, parent: Option<&[u8]>) -> String {
        let fingerprint = parent.map_or(Default::default(), |key| {
            Ripemd160::digest(Sha256::digest(key))
        });
        let index = path.0.last().copied().unwrap_or(0);
        let fields: [&[u8]; _] = [
            &XPUB.to_be_bytes(),
            &[path.depth() as u8],
            &fingerprint[..4],
            &index.to_be_bytes(),
            &self.chain_code,
            &self.public_key,
        ];
        bs58::encode(fields.concat()).with_check().into_string()
    }
}
