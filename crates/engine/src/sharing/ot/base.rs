//! 128 random OTs in one round, on Ristretto255 (Masny and Rindal, *Endemic Oblivious Transfer*).
//!
//! The receiver sends two points for each OT. Each, plus the hash of the other, is a public key, and it can
//! know the secret of only one. The sender's one point serves the whole batch, so each hash covers the
//! pair of parties, the OT's number and its messages (McQuoid, Rosulek and Roy, *Batching Base Oblivious
//! Transfers*).

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable};
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use itertools::Itertools;
use quorate_circuits::bits;
use quorate_simd::{Block, Seed};
use zeroize::Zeroizing;

use super::tree::swap_if;
use super::{BASE_OTS, Seeds};
use crate::error::{Check, Result};
use crate::system_random;

/// The numbers of the sender and of the receiver.
type Pair = [usize; 2];

pub(crate) struct Sender {
    pair: Pair,
    secret: Zeroizing<Scalar>,
    message: [u8; 32],
}

pub(crate) struct Receiver {
    pair: Pair,
    choices: Zeroizing<Block>,
    secrets: Zeroizing<Vec<Scalar>>,
    message: Vec<[[u8; 32]; 2]>,
}

/// The receiver's choices, and the string that it got from each OT.
pub(crate) struct Chosen {
    pub choices: Zeroizing<Block>,
    pub strings: Seeds,
}

impl Sender {
    /// The length of its message.
    pub const BYTES: usize = 32;

    pub fn new(pair: Pair) -> Self {
        let secret = Zeroizing::new(random_scalar());
        Self {
            pair,
            message: RistrettoPoint::mul_base(&secret).compress().0,
            secret,
        }
    }

    pub fn message(&self) -> &[u8] {
        &self.message
    }

    /// Both strings of each OT in turn.
    pub fn finish(self, message: &[u8]) -> Result<Seeds> {
        let mut strings = Seeds::new(vec![Seed::default(); 2 * BASE_OTS]);
        for (index, points) in message
            .as_chunks::<32>()
            .0
            .as_chunks::<2>()
            .0
            .iter()
            .enumerate()
        {
            for choice in 0..2 {
                let key = decode(&points[choice])?
                    + to_point(self.pair, index, choice as u8, &points[1 - choice]);
                strings[2 * index + choice] = to_string(
                    self.pair,
                    index,
                    choice as u8,
                    &self.message,
                    points,
                    key * *self.secret,
                );
            }
        }
        Ok(strings)
    }
}

impl Receiver {
    /// The length of its message.
    pub const BYTES: usize = BASE_OTS * 64;

    pub fn new(pair: Pair, choices: Block) -> Self {
        let secrets = Zeroizing::new((0..BASE_OTS).map(|_| random_scalar()).collect_vec());
        let points = |(index, secret): (usize, &Scalar)| {
            let choice = bits::get(&choices, index);
            let mut other = RistrettoPoint::from_uniform_bytes(&random()).compress().0;
            let mut chosen = (RistrettoPoint::mul_base(secret)
                - to_point(pair, index, choice, &other))
            .compress()
            .0;
            swap_if(choice, &mut chosen, &mut other);
            [chosen, other]
        };
        Self {
            pair,
            choices: choices.into(),
            message: secrets.iter().enumerate().map(points).collect(),
            secrets,
        }
    }

    pub fn message(&self) -> &[u8] {
        self.message.as_flattened().as_flattened()
    }

    pub fn finish(self, message: &[u8]) -> Result<Chosen> {
        let table = RistrettoBasepointTable::create(&decode(message)?);
        let string = |index: usize| {
            let shared = &self.secrets[index] * &table;
            to_string(
                self.pair,
                index,
                bits::get(&*self.choices, index),
                message,
                &self.message[index],
                shared,
            )
        };
        Ok(Chosen {
            strings: Seeds::new((0..BASE_OTS).map(string).collect()),
            choices: self.choices.clone(),
        })
    }
}

fn random() -> Zeroizing<[u8; 64]> {
    let mut bytes = Zeroizing::new([0; 64]);
    system_random(&mut *bytes);
    bytes
}

fn random_scalar() -> Scalar {
    Scalar::from_bytes_mod_order_wide(&random())
}

fn decode(bytes: &[u8]) -> Result<RistrettoPoint> {
    let point = CompressedRistretto::from_slice(bytes)
        .ok()
        .and_then(|point| point.decompress());
    Ok(point
        .filter(|point| !point.is_identity())
        .ok_or(Check::Encoding)?)
}

fn hash<const N: usize>(
    tag: &str,
    pair: Pair,
    index: usize,
    choice: u8,
    strings: &[&[u8]],
) -> [u8; N] {
    let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key(tag));
    hasher.update(&[pair[0] as u8, pair[1] as u8, index as u8, choice]);
    for string in strings {
        _ = hasher.update(string);
    }
    let mut digest = [0; N];
    hasher.finalize_xof().fill(&mut digest);
    digest
}

fn to_point(pair: Pair, index: usize, choice: u8, other: &[u8; 32]) -> RistrettoPoint {
    RistrettoPoint::from_uniform_bytes(&hash(
        "quorate base OT point 1",
        pair,
        index,
        choice,
        &[other],
    ))
}

fn to_string(
    pair: Pair,
    index: usize,
    choice: u8,
    sent: &[u8],
    points: &[[u8; 32]; 2],
    shared: RistrettoPoint,
) -> Seed {
    hash(
        "quorate base OT string 1",
        pair,
        index,
        choice,
        &[sent, points.as_flattened(), &shared.compress().0],
    )
}
