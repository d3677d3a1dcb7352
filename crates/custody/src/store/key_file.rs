//! The file that holds one party's share of one key. `docs/formats.md` describes it.

use quorate_engine::Share;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::seal::Seal;
use crate::committee::Membership;
use crate::key::Key;
use crate::{Error, ErrorKind, KeyInfo, KeyName, Result, refuse};

const MAGIC: &[u8; 8] = b"QUORATE\0";
const PLAIN: usize = 1;
/// A whole file of the first version, under a seal.
const SEALED: usize = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    committee: String,
    /// Counted from 1.
    party: usize,
    key: KeyInfo,
}

pub(super) fn encode(membership: &Membership, key: &Key) -> Zeroizing<Vec<u8>> {
    let header = Header {
        committee: membership.roster.id.clone(),
        party: membership.me + 1,
        key: key.info.clone(),
    };
    let header = serde_json::to_vec(&header).expect("a header is plain data");
    let components = || key.shares.iter().flat_map(|share| &share.components);
    let mut bytes = Zeroizing::new(
        [
            MAGIC,
            &(PLAIN as u32).to_le_bytes()[..],
            &(header.len() as u32).to_le_bytes(),
            &header,
        ]
        .concat(),
    );
    bytes.reserve(components().map(|component| component.len()).sum::<usize>() + blake3::OUT_LEN);
    components().for_each(|component| bytes.extend_from_slice(component));
    let checksum = blake3::hash(&bytes);
    bytes.extend_from_slice(checksum.as_bytes());
    bytes
}

pub(super) fn seal(seal: &Seal, plain: &[u8]) -> Zeroizing<Vec<u8>> {
    let body = [MAGIC, &(SEALED as u32).to_le_bytes()[..], &seal.wrap(plain)].concat();
    [&body, &blake3::hash(&body).as_bytes()[..]].concat().into()
}

/// Whether a file holds nothing in the clear. It may be damaged all the same.
pub(super) fn is_sealed(file: &[u8]) -> bool {
    file.is_empty()
        || file
            .strip_prefix(MAGIC)
            .and_then(number)
            .is_some_and(|(version, _)| version == SEALED)
}

/// The file as it is without its seal, if it has one.
pub(super) fn unseal(seal: Option<&Seal>, file: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
    if !is_sealed(file) {
        return Ok(file.to_vec().into());
    }
    let (_, wrapped) = contents(file)?;
    seal.and_then(|seal| seal.unwrap(wrapped))
        .ok_or_else(|| damaged("this party's seal.toml does not open it"))
}

/// The version of a file whose checksum is right, and what follows that version.
pub(super) fn contents(file: &[u8]) -> Result<(usize, &[u8])> {
    let body = checked(file).ok_or_else(|| damaged("its checksum is wrong"))?;
    body.strip_prefix(MAGIC)
        .and_then(number)
        .ok_or_else(|| damaged("it is no share"))
}

/// What comes before the checksum that ends `file`, if that is right.
pub(super) fn checked(file: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = file.split_last_chunk::<32>()?;
    (blake3::hash(body) == *checksum).then_some(body)
}

fn damaged(cause: &str) -> Error {
    Error::new(
        ErrorKind::Damaged,
        format!("the share is damaged: {cause}; restore it from a backup"),
    )
}

/// Reads the share that `membership` holds of the key `name`, from a file without a seal.
pub(crate) fn decode(membership: &Membership, name: &KeyName, file: &[u8]) -> Result<Key> {
    let (version, body) = contents(file)?;
    if version != PLAIN {
        refuse!("the share has version {version} of the format; it needs a newer Quorate");
    }
    let unreadable = || damaged("its header cannot be read");
    let (header, mut secrets) = number(body)
        .and_then(|(len, body)| body.split_at_checked(len))
        .ok_or_else(unreadable)?;
    let header: Header = serde_json::from_slice(header).map_err(|_| unreadable())?;
    if (&header.committee, header.party, &header.key.name)
        != (&membership.roster.id, membership.me + 1, name)
    {
        return Err(damaged("it belongs to another committee, party or key"));
    }

    let access = &membership.roster.access;
    let key_type = header.key.key_type;
    let share = |kind: quorate_dsl::graph::Kind| {
        let component = |_| {
            Some(
                secrets
                    .split_off(..kind.bytes(key_type.curve()))?
                    .to_vec()
                    .into(),
            )
        };
        let share = Share {
            components: access
                .held_by(membership.me)
                .into_iter()
                .map(component)
                .collect::<Option<_>>()?,
        };
        share
            .fits(access, membership.me, key_type.curve(), kind)
            .then_some(share)
    };
    let shares: Option<_> = key_type.secrets().into_iter().map(share).collect();
    let shares = shares
        .filter(|_| secrets.is_empty())
        .ok_or_else(|| damaged("its secrets do not fit its type"))?;
    Ok(Key {
        info: header.key,
        shares,
    })
}

fn number(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (number, rest) = bytes.split_first_chunk()?;
    Some((u32::from_le_bytes(*number) as usize, rest))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn fixture() -> (Membership, KeyName, Vec<u8>) {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/fixtures/version-1/party-2");
        (
            Membership::open(&folder).unwrap(),
            "ed25519".parse().unwrap(),
            std::fs::read(folder.join("keys/ed25519.share")).unwrap(),
        )
    }

    #[test]
    fn a_share_is_written_as_it_was_in_version_1() {
        let (membership, name, bytes) = fixture();
        assert_eq!(
            *encode(&membership, &decode(&membership, &name, &bytes).unwrap()),
            bytes
        );
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let (membership, name, bytes) = fixture();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for broken in [&flipped[..], &bytes[..at]] {
                assert_eq!(
                    decode(&membership, &name, broken)
                        .err()
                        .map(|error| error.fault()),
                    Some(quorate_runtime::Fault::Check)
                );
            }
        }
    }

    #[test]
    fn the_share_of_another_party_or_key_is_refused() {
        let (membership, name, bytes) = fixture();
        assert!(decode(&membership, &"other".parse().unwrap(), &bytes).is_err());
        assert!(
            decode(
                &Membership {
                    me: 0,
                    ..membership
                },
                &name,
                &bytes
            )
            .is_err()
        );
    }

    proptest! {
        #![proptest_config(quorate_testkit::seeded(2000))]

        #[test]
        fn a_file_with_a_good_checksum_is_refused_or_read_whole(at: usize, byte: u8, cut in 0usize..3) {
            let (membership, name, bytes) = fixture();
            let mut body = bytes[..bytes.len() - 32 - cut].to_vec();
            let at = at % body.len();
            body[at] = byte;
            let edited = [&body[..], blake3::hash(&body).as_bytes()].concat();
            if let Ok(key) = decode(&membership, &name, &edited) {
                prop_assert_eq!(encode(&membership, &key).len(), edited.len());
            }
        }
    }
}
