//! What this sharing opens for its own purposes is masked. No abort would show it if it were not.

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_algebra::{Ed25519, Point};

use crate::harness::{Learned, ONE_HONEST, Probe, TIMEOUT, cases, threshold};
use crate::sharing::Part;
use crate::sharing::additive::sums::Sums;
use crate::sharing::additive::{Additive, AdditiveParty};

type Scalar = <Ed25519 as Point>::Scalar;

/// What the first of three parties learns in `work`.
fn learned(work: impl Fn(&Additive<Scalar>) + Sync) -> Vec<Learned> {
    let run = |mesh| {
        let probe = Probe::install(None);
        let party = AdditiveParty::new(mesh);
        party.channel.run("keys", party.exchange_keys()).unwrap();
        probe.all_learned();
        work(&Additive::new(&party, 40));
        probe.all_learned()
    };
    quorate_net::on_loopback(3, TIMEOUT, run).swap_remove(0)
}

#[test]
fn the_check_of_zeros_as_scalars_shows_no_zero() {
    let learned = learned(|additive| {
        let channel = &additive.macs.party.channel;
        channel
            .run("zeros", additive.authenticate(Part::zeros(5)))
            .unwrap();
    });
    let (_, claims) = learned.last().unwrap();
    assert!(claims.len() == 96 && claims.chunks(32).all(|claim| claim != [0; 32]));
}

#[test]
fn the_check_of_zeros_as_integers_shows_the_whole_width_of_a_pad_and_blinds_each_proof_afresh() {
    let learned = learned(|additive| {
        let channel = &additive.macs.party.channel;
        let zeros = channel
            .run("zeros", additive.bits.authenticate(&[0; 24]))
            .unwrap();
        channel
            .run("zeros", additive.as_scalars(&zeros, 64))
            .unwrap();
    });
    let width = 8 * Sums::new(3, 64, 40).pad_bytes() as u64;
    assert!(width >= 64 + 2 * 40);
    let blindings = learned.iter().filter(|(_, value)| value.len() == 8);
    assert_eq!(blindings.unique().count(), 2);
    assert!(
        learned
            .iter()
            .rev()
            .take(3)
            .all(|(_, total)| BigUint::from_bytes_le(total).bits() > width - 30)
    );
}

/// The zeros are the errors of the sacrifice. Shorter values may be alike by chance.
#[test]
fn nothing_but_zero_and_the_results_is_the_same_in_two_runs() {
    let case = cases::masked_product();
    let access = threshold(2, 1);
    let bench = case.on(&access, ONE_HONEST);
    let learned = [(); 2]
        .into_iter()
        .flat_map(|()| bench.run(&[], None).swap_remove(0).learned);
    let repeated = learned
        .filter(|(_, value)| value.len() >= 8)
        .duplicates()
        .collect_vec();
    assert_eq!(repeated, [("triples", vec![0; 32])]);
}
