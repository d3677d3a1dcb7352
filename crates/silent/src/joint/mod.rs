//! Seeds without a dealer: the paper's Figure 6, secure against all parties but one.
//!
//! Each party enters its secrets once, among all the parties, so it has the same ones with every peer. Each pair then makes
//! its own point functions. The public polynomials come from a coin that is tossed once all of those have passed.
//!
//! A cheater can test a guess about the positions of the noise, and is caught if it is wrong. The paper's assumption allows for
//! one such test, so an attempt takes its party's secrets by value, and the next must draw them afresh.

#[cfg(test)]
mod cheats;
mod positions;
mod trees;

use std::iter::zip;

use itertools::Itertools;
use quorate_algebra::Field;
use quorate_circuits::bits;
use quorate_engine::black_box::{BlackBox, Scalars};
use quorate_net::Identity;
use quorate_runtime::{Error, Progress, Result};
use zeroize::Zeroizing;

use self::trees::Slab;
use crate::dpf::{self, Family};
use crate::noise::{Factor, Own, products};
use crate::seed::{Header, Seed};
use crate::{Parameters, Scalar, Secrets};

/// The statistical security, in bits.
pub const SEC: usize = 64;
/// The most trees, and the most leaves, that a pair works on at once. The second keeps a round well within the timeout.
const SLAB_TREES: usize = 512;
const SLAB_LEAVES: usize = 1 << 26;

/// The places of what a party enters: its share of the key, and then the inverse of each of its factors.
const KEY_SHARE: usize = 0;

fn place_of_inverse(factor: Factor) -> usize {
    match factor {
        Factor::KeyShare => 1,
        Factor::MacKey => 2,
        Factor::Term(term) => 3 + term,
    }
}

/// What the parties must have alike beforehand.
#[derive(serde::Serialize)]
pub struct Order<'a> {
    pub parameters: Parameters,
    pub certificates: &'a [String],
    /// The key that the shares must add up to, unless it is to be a new one.
    pub public_key: Option<&'a [u8]>,
}

/// This party's seed, as its header and its file.
pub fn make(
    everyone: &BlackBox,
    order: &Order,
    own: Own,
    identity: &Identity,
    progress: Progress,
) -> Result<(Header, Zeroizing<Vec<u8>>)> {
    let parameters = order.parameters;
    everyone.start(quorate_dsl::digest("silent seeds 2", order))?;
    let me = everyone.me();
    let salt = everyone.toss()?.array();
    let family = &Family::new(salt, parameters.tuples);

    let (scalars, _) = everyone.enter(&scalars(&own))?;
    let planes = (0..family.depth)
        .flat_map(|plane| own.terms().map(move |term| (term.0 >> plane) as u8 & 1));
    let planes = Zeroizing::new(planes.collect_vec());
    let exponents = everyone.enter_bits(&Zeroizing::new(bits::pack(planes.iter().copied())))?;
    let public_key = everyone.open_points(&scalars.at([KEY_SHARE]))?.remove(0);
    if order.public_key.is_some_and(|known| known != public_key) {
        return Err(Error::failed_check(
            "the parties' shares do not add up to the key",
        ));
    }

    // In this order each party has one peer at a time, and none waits for long.
    let peers = (0..parameters.parties).filter(|&peer| peer != me);
    let peers = peers
        .sorted_by_key(|peer| (me + peer) % parameters.parties)
        .collect_vec();
    let pairs: Vec<_> = peers
        .iter()
        .map(|&peer| everyone.with(peer, &scalars, &exponents))
        .try_collect()?;
    let mut inputs = Vec::new();
    for (pair, scalars, exponents) in &pairs {
        let (gates, exponents) = pair.gates(exponents)?;
        let positions = positions::of_products(&gates, &exponents, parameters)?;
        inputs.push((gates, positions, inverses(pair, scalars, parameters)?));
    }

    let each = products(parameters.lpn).count();
    let slab = (SLAB_LEAVES >> family.depth).min(SLAB_TREES);
    let mut keys = peers
        .iter()
        .map(|_| Zeroizing::new(Vec::with_capacity(2 * parameters.pair_bytes())))
        .collect_vec();
    for start in (0..2 * each).step_by(slab) {
        let trees = start..(start + slab).min(2 * each);
        for (&peer, (pair, ..), (gates, positions, inverses), keys) in
            itertools::izip!(&peers, &pairs, &inputs, &mut keys)
        {
            let orders = [[me.min(peer), me.max(peer)], [me.max(peer), me.min(peer)]];
            let slab = Slab {
                pair,
                gates,
                family,
                names: trees
                    .clone()
                    .map(|tree| dpf::name(orders[tree / each], tree % each))
                    .collect(),
                sides: trees
                    .clone()
                    .map(|tree| pair.me() ^ (tree / each))
                    .collect(),
            };
            let positions = positions
                .iter()
                .map(|plane| plane.at(trees.clone()))
                .collect_vec();
            for key in slab.make(
                &positions,
                inverses.each_ref().map(|all| all.at(trees.clone())),
            )? {
                keys.extend_from_slice(&key);
            }
        }
        progress(trees.end as f64 / (2 * each) as f64);
    }

    let header = Header {
        id: everyone.toss()?.array(),
        salt,
        party: me + 1,
        parameters,
        public_key,
        certificates: order.certificates.into(),
    };
    let mut seed = Seed::begin(&header, &own);
    for (_, keys) in zip(peers, keys).sorted_by_key(|&(peer, _)| peer) {
        seed.extend_from_slice(&keys);
    }
    Seed::end(&mut seed, identity);
    Ok((header, seed))
}

/// What a party enters. The point functions need only the inverses of their payloads, so its factors are by definition the
/// inverses of what it enters.
fn scalars(own: &Own) -> Secrets {
    let mut scalars = crate::zeros(place_of_inverse(Factor::Term(own.terms().count())));
    let terms = (0..own.terms().count()).map(Factor::Term);
    for factor in terms.chain([Factor::KeyShare, Factor::MacKey]) {
        scalars[place_of_inverse(factor)] = Field::invert(own.get(factor).1);
    }
    scalars[KEY_SHARE] = *own.key_share;
    #[cfg(test)]
    cheats::at("inverse", || {
        scalars[place_of_inverse(Factor::KeyShare)] += Scalar::ONE
    });
    scalars
}

/// The inverses of the two factors of each payload, for the pair in one order and then in the other.
fn inverses(pair: &BlackBox, scalars: &Scalars, parameters: Parameters) -> Result<[Scalars; 2]> {
    let [first, second] = [0, 1].map(|party| pair.pieces_of(party, scalars));
    let both = |place| Scalars::concat([&first.at([place]), &second.at([place])]);
    let ones = pair.multiply(both(KEY_SHARE), both(place_of_inverse(Factor::KeyShare)))?;
    if pair.open(ones)? != [Scalar::ONE; 2] {
        return Err(Error::failed_check(
            "a party multiplies by another share of the key than it has entered",
        ));
    }
    let terms = |party: &Scalars| {
        party.at(products(parameters.lpn).map(|(term, _)| place_of_inverse(Factor::Term(term))))
    };
    let factors = |party: &Scalars| {
        party.at(products(parameters.lpn).map(|(_, factor)| place_of_inverse(factor)))
    };
    Ok([
        Scalars::concat([&terms(&first), &terms(&second)]),
        Scalars::concat([&factors(&second), &factors(&first)]),
    ])
}
