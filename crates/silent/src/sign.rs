//! Signing, in four rounds for any number of messages.
//!
//! 1. The parties compare the messages, and go on from the highest count of used tuples among them.
//! 2. They confirm that place, and then mark the tuples as used.
//! 3. Each sends its share of the nonce point, and for each peer the MAC on it, as a point.
//! 4. They open `z` and `H(m)·y + r·d`, whose quotient is `s`. Each verifies the signature before it gives it out.

use std::time::SystemTime;

use itertools::{Itertools, izip};
use k256::ecdsa::signature::hazmat::PrehashVerifier;
use k256::ecdsa::{Signature, VerifyingKey};
use k256::elliptic_curve::PrimeField;
use quorate_algebra::{Field, Point, Secp256k1};
use quorate_net::{Mesh, Notice};
use quorate_runtime::{Error, Result, refuse};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::expand::{MASK, MASKED_KEY, MASKED_NONCE, NONCE, mac, mac_key};
use crate::seed::{Header, Seed};
use crate::store::Store;
use crate::{SCALAR_BYTES, Scalar, Secrets};

/// The most messages at once, and the most tuples that one request passes over on a peer's word.
pub const MAX_BATCH: usize = 1024;

/// What one party made and spent.
#[derive(Serialize, Deserialize)]
pub struct Signing {
    /// Each signature in DER, with low `s`.
    pub signatures: Vec<Vec<u8>>,
    /// The tuples that it passed over, because a peer said that they were used.
    pub skipped: usize,
    /// When it began and ended.
    pub span: [SystemTime; 2],
    /// The rounds.
    pub rounds: u64,
    /// The bytes that it sent.
    pub bytes: u64,
}

pub struct Session<'a> {
    mesh: &'a mut Mesh,
    seed: &'a Seed,
    rounds: u64,
    bytes: u64,
}

pub fn sign(mut mesh: Mesh, store: &Store, messages: &[Vec<u8>]) -> Result<Signing> {
    let start = SystemTime::now();
    let mut session = Session::new(&mut mesh, &store.seed);
    let digests: Vec<[u8; 32]> = messages
        .iter()
        .map(|message| Sha256::digest(message).into())
        .collect();
    let (error, caught) = match session.take_tuples(store, &digests) {
        // A party's own damaged file is no reason for the others to lock.
        Err(error) => (error.clone(), error.is_hearsay()),
        Ok((tuples, skipped)) => match session.spend(&tuples, &digests) {
            Err(error) => (error, true),
            Ok(signatures) => {
                return Ok(Signing {
                    signatures,
                    skipped,
                    span: [start, SystemTime::now()],
                    rounds: session.rounds,
                    bytes: session.bytes,
                });
            }
        },
    };
    if caught && error.is_failed_check() {
        let error = store.lock(error);
        mesh.close(Notice::CheckFailed);
        return Err(error);
    }
    let heard = |party| {
        store.lock(
            quorate_net::Error::Stopped {
                party,
                notice: Notice::CheckFailed,
            }
            .into(),
        )
    };
    Err(mesh.close(Notice::Refused).map_or(error, heard))
}

fn request(header: &Header, digests: &[[u8; 32]]) -> blake3::Hash {
    blake3::Hasher::new_derive_key("quorate silent request 1")
        .update(&header.id)
        .update(digests.as_flattened())
        .finalize()
}

fn refusal(peer: usize, cause: &str) -> Error {
    Error::unavailable(format!("party-{} {cause}", peer + 1))
}

fn big_endian(scalar: Scalar) -> Zeroizing<k256::FieldBytes> {
    let integer = Zeroizing::new(scalar.to_integer());
    Zeroizing::new(k256::FieldBytes::from_fn(|place| {
        integer[SCALAR_BYTES - 1 - place]
    }))
}

fn from_big_endian(bytes: &[u8]) -> Scalar {
    Scalar::reduce(&Vec::from_iter(bytes.iter().rev().copied()))
}

impl<'a> Session<'a> {
    pub fn new(mesh: &'a mut Mesh, seed: &'a Seed) -> Self {
        Self {
            mesh,
            seed,
            rounds: 0,
            bytes: 0,
        }
    }

    /// Sends each peer the `message` for its place, and gives each peer with what it sent, which is as long.
    pub fn round(&mut self, message: impl Fn(usize) -> Vec<u8>) -> Result<Vec<(usize, Vec<u8>)>> {
        let mut len = 0;
        for (place, peer) in self.seed.peers().enumerate() {
            let message = message(place);
            len = message.len();
            self.mesh.send(peer, &message);
            self.mesh.expect(peer, len);
            self.bytes += len as u64;
        }
        self.mesh.exchange()?;
        self.rounds += 1;
        Ok(self
            .seed
            .peers()
            .map(|peer| (peer, self.mesh.take(peer, len).to_vec()))
            .collect())
    }

    /// What the parties must have alike, and then a count of tuples.
    pub fn statement(&self, digests: &[[u8; 32]], count: usize) -> Vec<u8> {
        [
            request(&self.seed.header, digests).as_bytes(),
            &(count as u32).to_le_bytes()[..],
        ]
        .concat()
    }

    /// Rounds 1 and 2. Only this gives out tuples, and only once they are marked. It tells how many it passed over.
    fn take_tuples(
        &mut self,
        store: &Store,
        digests: &[[u8; 32]],
    ) -> Result<(Vec<Secrets>, usize)> {
        store.check_unlocked()?;
        let used = store.used()?;
        let total = self.seed.header.parameters.tuples;
        let ours = self.statement(digests, used);
        let mut start = used;
        for (peer, theirs) in self.round(|_| ours.clone())? {
            let (theirs, count) = theirs.split_last_chunk().expect("it is as long as ours");
            if !ours.starts_with(theirs) {
                return Err(
                    match store.catch_up(|next| request(next, digests) == *theirs)? {
                        true => Error::unavailable(
                            "this party has now taken its seed of a refill that was cut short",
                        )
                        .advise("run `quorate silent expand`, and sign again"),
                        false => refusal(
                            peer,
                            "was given other messages, or has the seed of another refill",
                        ),
                    },
                );
            }
            start = start.max(u32::from_le_bytes(*count) as usize);
            if start > used + MAX_BATCH {
                // A liar can drive honest parties any distance apart, so each attempt narrows the gap.
                store.spend(used..total.min(used + MAX_BATCH))?;
                return Err(refusal(peer, &format!("says that it is more than {MAX_BATCH} tuples ahead"))
                    .advise("some party has lied or was restored from a backup, and each attempt gives up that many"));
            }
        }
        let range = start..start + digests.len();
        if range.end > total {
            let left = total.saturating_sub(start);
            refuse!(
                "the tuples have run out: {left} of {total} are left, and this takes {}; make more with `quorate silent refill`",
                digests.len()
            );
        }
        let tuples = store.tuples(range.clone())?;
        // Nobody moves past this place until everyone has reached it, so crashes do not add up to a wider gap.
        if start > used {
            store.spend(used..start)?;
        }
        let ours = (start as u32).to_le_bytes();
        for (peer, theirs) in self.round(|_| ours.into())? {
            if theirs != ours {
                return Err(refusal(peer, "would use other tuples"));
            }
        }
        store.spend(range)?;
        Ok((tuples, start - used))
    }

    /// Rounds 3 and 4.
    pub fn spend(&mut self, tuples: &[Secrets], digests: &[[u8; 32]]) -> Result<Vec<Vec<u8>>> {
        let abscissas = self
            .open_nonces(tuples)?
            .iter()
            .map(|point| from_big_endian(&point.encode()[1..]))
            .collect_vec();
        let mut sums = izip!(tuples, digests, &abscissas)
            .flat_map(|(tuple, digest, &r)| {
                [
                    tuple[MASKED_NONCE],
                    from_big_endian(digest) * tuple[MASK] + r * tuple[MASKED_KEY],
                ]
            })
            .collect_vec();
        let ours = sums
            .iter()
            .flat_map(|share| share.to_integer())
            .collect_vec();
        for (peer, theirs) in self.round(|_| ours.clone())? {
            for (sum, share) in sums.iter_mut().zip(theirs.chunks(SCALAR_BYTES)) {
                *sum += Scalar::from_integer(share).ok_or_else(|| {
                    Error::failed_check(format!("party-{} sent no scalar", peer + 1))
                })?;
            }
        }

        let public_key = VerifyingKey::from_sec1_bytes(&self.seed.header.public_key)
            .map_err(Error::failed_check)?;
        let signatures: Option<_> = izip!(sums.as_chunks().0, digests, &abscissas)
            .map(|(&[divisor, dividend], digest, &r)| {
                let s = dividend * Field::invert(divisor);
                let signature = Signature::from_scalars(*big_endian(r), *big_endian(s))
                    .ok()?
                    .normalize_s();
                public_key
                    .verify_prehash(digest, &signature)
                    .ok()
                    .map(|()| signature.to_der().as_bytes().into())
            })
            .collect();
        signatures.ok_or_else(|| {
            Error::failed_check("a signature is not valid, so some party lied about its share")
        })
    }

    /// The nonce points, once every share of them has passed its MAC.
    pub fn open_nonces(&mut self, tuples: &[Secrets]) -> Result<Vec<Secp256k1>> {
        let mut points = tuples
            .iter()
            .map(|tuple| Secp256k1::generator_times(tuple[NONCE]))
            .collect_vec();
        let ours = points.iter().map(|point| point.encode()).collect_vec();
        let with_macs = |place| {
            tuples
                .iter()
                .zip(&ours)
                .flat_map(|(tuple, point)| {
                    [
                        &point[..],
                        &Secp256k1::generator_times(tuple[mac(place)]).encode(),
                    ]
                    .concat()
                })
                .collect()
        };
        let key = Zeroizing::new(
            k256::Scalar::from_repr(*big_endian(self.seed.mac_key())).expect("it is reduced"),
        );
        for (place, (peer, theirs)) in self.round(with_macs)?.into_iter().enumerate() {
            for (sum, tuple, pair) in
                izip!(&mut points, tuples, theirs.chunks(2 * Secp256k1::BYTES))
            {
                let (share, mac) = pair.split_at(Secp256k1::BYTES);
                let passes = |&share: &Secp256k1| {
                    Secp256k1::decode(mac)
                        == Some(Secp256k1::generator_times(tuple[mac_key(place)]) + share * *key)
                };
                *sum += Secp256k1::decode(share).filter(passes).ok_or_else(|| {
                    Error::failed_check(format!(
                        "the nonce point of party-{} fails its MAC",
                        peer + 1
                    ))
                })?;
            }
        }
        Ok(points)
    }
}
