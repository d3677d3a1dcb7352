//! The file that holds one party's share of one key. `docs/formats.md` describes it.

use quorate_engine::Share;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::seal::Seal;
use crate::committee::Seat;
use crate::key::Key;
use crate::{Error, Fault, KeyInfo, KeyName, Result};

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

pub(super) fn encode(seat: &Seat, key: &Key) -> Zeroizing<Vec<u8>> {
    let header = Header { committee: seat.roster.id.clone(), party: seat.me + 1, key: key.info.clone() };
    let header = serde_json::to_vec(&header).expect("a header is plain data");
    let components = || key.shares.iter().flat_map(|share| &share.components);
    let mut bytes = Zeroizing::new(
        [MAGIC, &(PLAIN as u32).to_le_bytes()[..], &(header.len() as u32).to_le_bytes(), &header].concat(),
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
    file.is_empty() || file.strip_prefix(MAGIC).and_then(number).is_some_and(|(version, _)| version == SEALED)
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
    let intact = file.split_last_chunk().filter(|&(body, checksum)| blake3::hash(body) == *checksum);
    let (body, _): (_, &[u8; 32]) = intact.ok_or_else(|| damaged("its checksum is wrong"))?;
    body.strip_prefix(MAGIC).and_then(number).ok_or_else(|| damaged("it is no share"))
}

fn damaged(cause: &str) -> Error {
    Error::new(Fault::Check, format!("the share is damaged: {cause}")).advise("restore it from a backup")
}

/// Reads the share that `seat` holds of the key `name`, from a file without a seal.
pub(crate) fn decode(seat: &Seat, name: &KeyName, file: &[u8]) -> Result<Key> {
    let (version, body) = contents(file)?;
    if version != PLAIN {
        return Err(Error::input(format!(
            "the share has version {version} of the format; it needs a newer Quorate"
        )));
    }
    let parts = number(body).and_then(|(len, body)| body.split_at_checked(len));
    let parsed =
        parts.and_then(|(header, secrets)| Some((serde_json::from_slice::<Header>(header).ok()?, secrets)));
    let (header, mut secrets) = parsed.ok_or_else(|| damaged("its header cannot be read"))?;
    if (&header.committee, header.party, &header.key.name) != (&seat.roster.id, seat.me + 1, name) {
        return Err(damaged("it belongs to another committee, party or key"));
    }

    let (access, key_type) = (&seat.roster.access, header.key.key_type);
    let share = |kind: quorate_dsl::graph::Kind| {
        let component = |_| Some(secrets.split_off(..kind.bytes(key_type.curve()))?.to_vec().into());
        let share =
            Share { components: access.held_by(seat.me).into_iter().map(component).collect::<Option<_>>()? };
        share.fits(access, seat.me, key_type.curve(), kind).then_some(share)
    };
    let shares: Option<Vec<Share>> = key_type.secrets().into_iter().map(share).collect();
    let shares =
        shares.filter(|_| secrets.is_empty()).ok_or_else(|| damaged("its secrets do not fit its type"))?;
    Ok(Key { info: header.key, shares })
}

fn number(bytes: &[u8]) -> Option<(usize, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u32::from_le_bytes(*number) as usize, rest))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn fixture() -> (Seat, KeyName, Vec<u8>) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/fixtures/version-1/party-2");
        (
            Seat::open(&folder).unwrap(),
            "ed25519".parse().unwrap(),
            std::fs::read(folder.join("keys/ed25519.share")).unwrap(),
        )
    }

    #[test]
    fn a_share_is_written_as_it_was_in_version_1() {
        let (seat, name, bytes) = fixture();
        assert_eq!(*encode(&seat, &decode(&seat, &name, &bytes).unwrap()), bytes);
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let (seat, name, bytes) = fixture();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for broken in [&flipped[..], &bytes[..at]] {
                assert_eq!(decode(&seat, &name, broken).err().map(|error| error.fault), Some(Fault::Check));
            }
        }
    }

    #[test]
    fn the_share_of_another_party_or_key_is_refused() {
        let (seat, name, bytes) = fixture();
        assert!(decode(&seat, &"other".parse().unwrap(), &bytes).is_err());
        assert!(decode(&Seat { me: 0, ..seat }, &name, &bytes).is_err());
    }

    proptest! {
        #![proptest_config(quorate_testkit::seeded(2000))]

        #[test]
        fn a_file_with_a_good_checksum_is_refused_or_read_whole(at: usize, byte: u8, cut in 0usize..3) {
            let (seat, name, bytes) = fixture();
            let mut body = bytes[..bytes.len() - 32 - cut].to_vec();
            let at = at % body.len();
            body[at] = byte;
            let edited = [&body[..], blake3::hash(&body).as_bytes()].concat();
            if let Ok(key) = decode(&seat, &name, &edited) {
                prop_assert_eq!(encode(&seat, &key).len(), edited.len());
            }
        }
    }
}
