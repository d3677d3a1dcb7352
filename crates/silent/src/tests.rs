use std::path::Path;
use std::time::Duration;

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use quorate_net::on_loopback;
use quorate_runtime::{Fault, Result};

use super::*;
use crate::dpf::{Family, Key, key_bytes, name};
use crate::expand::{MASK, MASKED_KEY, MASKED_NONCE, NONCE, expand, mac, mac_key};
use crate::ring::Ring;
use crate::seed::Seed;
use crate::sign::{Session, sign};
use crate::store::Store;

pub const PATIENT: Duration = Duration::from_secs(120);

fn scalars(seed: impl std::fmt::Debug, len: usize) -> Vec<Scalar> {
    quorate_testkit::bytes(seed, 32 * len)
        .chunks(32)
        .map(Scalar::reduce)
        .collect()
}

/// Far too small to be secure.
pub fn toy(parties: usize, tuples: usize) -> Parameters {
    Parameters {
        parties,
        lpn: Lpn::new(2, 3),
        tuples,
    }
}

proptest! {
    #![proptest_config(quorate_testkit::seeded(40))]

    #[test]
    fn the_shares_of_point_functions_add_up_to_their_sum(domain in prop_oneof![1usize..700, 2000usize..9000], points in prop::collection::vec(any::<usize>(), 1..30)) {
        let family = Family::new([7; 16], domain);
        let mut keys = [Vec::new(), Vec::new()];
        let mut expected = zeros(domain);
        for (index, (point, value)) in points.iter().zip(scalars(domain, points.len())).enumerate() {
            let point = point % domain.next_power_of_two();
            family.share(name([0, 1], index), point, value, keys.each_mut());
            expected[point % domain] += value;
        }
        let mut sums = zeros(domain);
        for (side, keys) in keys.iter().enumerate() {
            let keys = keys.chunks(key_bytes(domain)).enumerate().map(|(index, bytes)| Key { name: name([0, 1], index), bytes });
            family.add(side, &keys.collect_vec(), &mut sums, &|_| ());
            // One share alone is nowhere zero.
            prop_assert!(side == 1 || sums.iter().all(|&share| share != Scalar::ZERO));
        }
        prop_assert_eq!(&*sums, &*expected);
    }

    #[test]
    fn a_seed_with_a_good_checksum_is_refused_or_expands(at in 0usize..200, later: prop::sample::Index, byte: u8, cut in 0usize..2) {
        let seed = deal::seeds(toy(2, 12)).unwrap().1.remove(0);
        for at in [at, later.index(seed.len() - 232)] {
            let mut body = seed[..seed.len() - 32 - 200 * cut].to_vec();
            body[at] = byte;
            match Seed::decode(&[&body[..], blake3::hash(&body).as_bytes()].concat()) {
                Ok(seed) => prop_assert_eq!(expand(&seed, &|_| ()).len(), 6),
                Err(error) => prop_assert!(["damaged", "newer"].iter().any(|cause| error.to_string().contains(cause))),
            }
        }
    }
}

#[test]
fn the_fft_turns_the_schoolbook_product_into_that_of_values() {
    for degree in [1, 2, 3, 192, 149, 631, 894, 1262] {
        let ring = Ring::new(degree);
        let [a, b] = ["a", "b"].map(|name| scalars(name, degree));
        let mut product = zeros(degree);
        iproduct!(0..degree, 0..degree).for_each(|(i, j)| product[(i + j) % degree] += a[i] * b[j]);
        let values = [&a, &b].map(|factor| ring.evaluate(factor));
        assert!(
            values[0]
                .iter()
                .zip(values[1].iter())
                .map(|(a, b)| a * b)
                .eq(ring.evaluate(&product).iter().copied()),
            "{degree}"
        );
        assert!(ring.roots.iter().map(|root| root.to_integer()).all_unique());
    }
}

#[test]
fn the_fft_with_both_large_primes_gives_horners_values() {
    let ring = Ring::new(149 * 631);
    let coefficients = scalars("coefficients", 149 * 631);
    let values = ring.evaluate(&coefficients);
    for place in [0, 1, 149, 631, 50_000, 94_018] {
        assert_eq!(
            values[place],
            coefficients
                .iter()
                .rev()
                .fold(Scalar::ZERO, |sum, x| sum * ring.roots[place] + x)
        );
    }
}

#[test]
fn every_tuple_is_a_correlation_for_any_number_of_parties() {
    let [usual, wide, narrow] = Lpn::ALL;
    for (parties, lpn) in [(2, wide), (3, usual), (5, narrow)]
        .into_iter()
        .take(if quorate_testkit::is_thorough() { 3 } else { 2 })
    {
        let parameters = Parameters::new(parties, lpn, 1).unwrap();
        let seeds = deal::seeds(parameters)
            .unwrap()
            .1
            .iter()
            .map(|bytes| Seed::decode(bytes).unwrap())
            .collect_vec();
        assert_correlated(&seeds);
    }
}

/// Every tuple of these seeds is what signing takes it for.
pub fn assert_correlated(seeds: &[Seed]) {
    let parameters = seeds[0].header.parameters;
    let parties = seeds.len();
    let all = seeds.iter().map(|seed| expand(seed, &|_| ())).collect_vec();
    let key = seeds
        .iter()
        .fold(Scalar::ZERO, |sum, seed| sum + seed.key_share());
    assert_eq!(
        Secp256k1::generator_times(key).encode(),
        seeds[0].header.public_key
    );
    let value = |party: usize, entry: usize, tuple: usize| all[party][entry][tuple];
    for tuple in 0..parameters.tuples {
        let share = |party, entry| value(party, entry, tuple);
        let sum = |entry| (0..parties).fold(Scalar::ZERO, |sum, party| sum + share(party, entry));
        assert_eq!(sum(MASKED_NONCE), sum(NONCE) * sum(MASK));
        assert_eq!(sum(MASKED_KEY), key * sum(MASK));
        for (i, j) in iproduct!(0..parties, 0..parties).filter(|(i, j)| i != j) {
            let [j_at_i, i_at_j] = [(i, j), (j, i)]
                .map(|(us, peer)| seeds[us].peers().position(|party| party == peer).unwrap());
            assert_eq!(
                share(i, mac(j_at_i)),
                share(j, mac_key(i_at_j)) + seeds[j].mac_key() * share(i, NONCE)
            );
        }
    }
    assert!(
        all.iter()
            .flatten()
            .flat_map(|entry| entry.iter())
            .map(|share| share.to_integer())
            .all_unique()
    );
}

/// If two of them had one permutation, a guess at a node could be tried against both at once.
#[test]
fn one_node_has_other_children_in_every_tree_on_every_level_and_under_every_salt() {
    let bytes = &[0; 16 + 2 * 17];
    let names = iproduct!([[0, 1], [1, 0], [0, 2], [15, 14]], [0, 1, 256, 1 << 16])
        .map(|(pair, index)| name(pair, index));
    let children = iproduct!([[1; 16], [2; 16]], names)
        .flat_map(|(salt, name)| Family::new(salt, 4).sums_of_children(Key { name, bytes }, 0));
    assert!(children.into_iter().all_unique());
    // In a tree without levels the root is the leaf, and its two scalars come from two levels.
    let [value, tag] = Family::new([1; 16], 1).inner_products(Key { name: 0, bytes }, &[1]);
    assert_ne!(value, tag);
}

#[test]
fn the_ring_is_never_small_and_the_limits_are_named() {
    let tuples = |asked| Parameters::new(2, Lpn::ALL[0], asked).map(Parameters::tuples);
    assert_eq!(
        [1, 4768, 4769, 94_019, 100_000].map(|asked| tuples(asked).unwrap()),
        [4768, 4768, 5048, 94_019, 121_152]
    );
    assert!([0, 1 << 21, usize::MAX].iter().all(|&asked| {
        tuples(asked)
            .unwrap_err()
            .to_string()
            .contains("1 to 1504304")
    }));
    assert!(
        [1, 17]
            .iter()
            .all(|&parties| Parameters::new(parties, Lpn::ALL[0], 1).is_err())
    );
    assert!(Parameters::new(16, Lpn::ALL[1], 1).is_err());
}

fn open(party: &Path) -> Result<Store> {
    Store::open(party, &party.with_file_name("witnesses"))
}

fn stores(folder: &Path, parties: usize, tuples: usize) -> Vec<Store> {
    deal(folder, toy(parties, tuples)).unwrap();
    let stores = party_folders(folder)
        .unwrap()
        .iter()
        .map(|party| open(party).unwrap())
        .collect_vec();
    stores
        .iter()
        .for_each(|store| store.expand(&|_| ()).unwrap());
    stores
}

/// What the honest parties give, while party 1 runs `cheat` in place of the protocol.
fn against(stores: &[Store], cheat: impl Fn(&mut Session) + Sync) -> Vec<Result<Signing>> {
    let results = on_loopback(stores.len(), PATIENT, |mut mesh| match mesh.me() {
        1 => {
            cheat(&mut Session::new(&mut mesh, &stores[1].seed));
            mesh.close(quorate_net::Notice::Refused);
            None
        }
        me => Some(sign(mesh, &stores[me], &[b"message".into()])),
    });
    results.into_iter().flatten().collect()
}

fn digests() -> [[u8; 32]; 1] {
    [<sha2::Sha256 as sha2::Digest>::digest(b"message").into()]
}

/// Rounds 1 and 2, with a count for each peer.
fn claim(session: &mut Session, counts: [usize; 2]) -> bool {
    let statements = counts.map(|count| session.statement(&digests(), count));
    session
        .round(|place| statements[place].clone())
        .and_then(|_| session.round(|place| (counts[place] as u32).to_le_bytes().into()))
        .is_ok()
}

#[test]
fn a_lie_about_a_nonce_point_a_mac_or_a_share_causes_an_abort_and_spends_the_tuple() {
    let folder = tempfile::tempdir().unwrap();
    let stores = stores(folder.path(), 3, 12);
    let lies = [
        (None, ""),
        (Some(NONCE), "fails its MAC"),
        (Some(mac(0)), "fails its MAC"),
    ];
    let shares = [MASK, MASKED_NONCE, MASKED_KEY].map(|entry| (Some(entry), "not valid"));
    for (tuple, (entry, cause)) in lies.into_iter().chain(shares).enumerate() {
        let results = against(&stores, |session| {
            let mut tuples = stores[1].tuples(tuple..tuple + 1).unwrap();
            entry
                .into_iter()
                .for_each(|entry| tuples[0][entry] += Scalar::ONE);
            _ = claim(session, [tuple; 2]) && session.spend(&tuples, &digests()).is_ok();
        });
        assert!(
            results
                .iter()
                .all(|result| result.is_ok() == entry.is_none()),
            "{entry:?}"
        );
        assert!(
            results[0]
                .as_ref()
                .err()
                .is_none_or(|error| error.is_failed_check() && error.to_string().contains(cause))
        );
        assert_eq!(
            [0, 2].map(|party| stores[party].used().unwrap()),
            [tuple + 1; 2]
        );
        assert_eq!(
            unlock_honest(folder.path()),
            [entry.is_some(); 2],
            "{entry:?}"
        );
    }
}

fn unlock_honest(folder: &Path) -> [bool; 2] {
    ["party-1", "party-3"].map(|party| unlock(&folder.join(party)).unwrap())
}

#[test]
fn bytes_that_are_no_point_or_no_scalar_cause_an_abort_and_hanging_up_spends_the_tuple_without_a_lock()
 {
    let folder = tempfile::tempdir().unwrap();
    let stores = stores(folder.path(), 3, 12);
    for (tuple, cause) in ["fails its MAC", "sent no scalar", "refused"]
        .into_iter()
        .enumerate()
    {
        let results = against(&stores, |session| {
            assert!(claim(session, [tuple; 2]));
            if tuple == 0 {
                return drop(session.round(|_| vec![0xff; 66]));
            }
            session
                .open_nonces(&stores[1].tuples(tuple..tuple + 1).unwrap())
                .unwrap();
            _ = tuple == 1 && session.round(|_| vec![0xff; 64]).is_ok();
        });
        let error = results[0].as_ref().err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(
            [0, 2].map(|party| stores[party].used().unwrap()),
            [tuple + 1; 2]
        );
        assert_eq!(unlock_honest(folder.path()), [tuple < 2; 2]);
    }
}

#[test]
fn parties_that_a_liar_has_driven_far_apart_meet_again() {
    let folder = tempfile::tempdir().unwrap();
    let stores = stores(folder.path(), 2, 2524);
    stores[0].spend(0..2 * MAX_BATCH).unwrap();
    let attempt = || {
        let skipped = |mesh: quorate_net::Mesh| {
            let store = &stores[mesh.me()];
            sign(mesh, store, &[Vec::new()])
                .ok()
                .map(|signing| signing.skipped)
        };
        on_loopback(2, PATIENT, skipped)
    };
    assert_eq!(
        [attempt(), attempt()],
        [[None, None], [Some(0), Some(MAX_BATCH)]]
    );
}

#[test]
fn a_tuple_is_marked_on_disk_before_its_first_message_and_not_before_the_parties_agree() {
    let folder = tempfile::tempdir().unwrap();
    let stores = stores(folder.path(), 3, 12);
    against(&stores, |session| {
        let statement = session.statement(&digests(), 0);
        let marks = || [0, 2].map(|party| stores[party].used().unwrap());
        session.round(|_| statement.clone()).unwrap();
        assert_eq!(marks(), [0, 0]);
        session.round(|_| vec![0; 4]).unwrap();
        session.round(|_| vec![0; 66]).unwrap();
        assert_eq!(marks(), [1, 1]);
    });
}

#[test]
fn a_peer_moves_the_count_only_so_far_and_never_back_or_apart() {
    let folder = tempfile::tempdir().unwrap();
    let stores = stores(folder.path(), 3, 1192);
    for (counts, cause, used) in [
        ([5, 9], "other tuples", [5, 9]),
        ([0, 0], "other tuples", [9, 9]),
        ([1 << 30; 2], "tuples ahead", [9 + MAX_BATCH; 2]),
    ] {
        let results = against(&stores, |session| _ = claim(session, counts));
        assert!(
            results.iter().all(|result| result
                .as_ref()
                .is_err_and(|error| error.to_string().contains(cause))),
            "{counts:?}"
        );
        assert_eq!([0, 2].map(|party| stores[party].used().unwrap()), used);
    }
    let results = on_loopback(3, PATIENT, |mesh| {
        let me = mesh.me();
        sign(mesh, &stores[me], &[vec![u8::from(me == 1)]])
    });
    assert!(results.iter().all(|result| {
        result
            .as_ref()
            .is_err_and(|error| error.to_string().contains("other messages"))
    }));
}

#[test]
fn of_many_signers_on_one_folder_only_one_gets_each_tuple() {
    let folder = tempfile::tempdir().unwrap();
    stores(folder.path(), 2, 192);
    let take = || {
        let store = open(&folder.path().join("party-1")).unwrap();
        (0..20)
            .map(|_| store.used().unwrap())
            .filter(|&used| store.spend(used..used + 1).is_ok())
            .collect_vec()
    };
    let taken = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(take))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    assert!(taken.len() >= 20 && taken.iter().all_unique());
}

#[test]
fn any_damage_to_a_file_is_found() {
    let folder = tempfile::tempdir().unwrap();
    stores(folder.path(), 2, 4);
    let party = folder.path().join("party-1");
    let other = folder.path().join("party-2");
    let read = || {
        open(&party)
            .and_then(|store| store.used().and_then(|_| store.tuples(0..4)))
            .err()
            .map(|error| error.fault())
    };
    for (name, step) in [("seed", 97), ("tuples", 7), ("used", 1)] {
        let path = party.join(name);
        let bytes = std::fs::read(party.join(name)).unwrap();
        for at in (0..bytes.len()).step_by(step) {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for broken in [
                &flipped[..],
                &bytes[..at],
                &std::fs::read(other.join(name)).unwrap(),
            ] {
                std::fs::write(&path, broken).unwrap();
                assert_eq!(read(), Some(Fault::Check), "{name} {at}");
            }
        }
        std::fs::write(&path, bytes).unwrap();
    }
    assert_eq!(read(), None);
}
