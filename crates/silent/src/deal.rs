//! The dealer, who does in one place what the paper's Figure 6 does jointly. It sees the key.

use std::path::Path;

use itertools::Itertools;
use quorate_algebra::{Curve, Point, Secp256k1};
use quorate_files::keys::PublicKey;
use quorate_files::{NewFolder, PUBLIC};
use quorate_net::Identity;
use quorate_runtime::Result;
use zeroize::Zeroizing;

use crate::dpf::{self, Family};
use crate::noise::{Factor, Own, products};
use crate::seed::{Header, Seed};
use crate::{Parameters, Scalar, random, random_scalar, store};

/// Makes a key, and a folder for each party in `folder`, which must be new or empty. Gives the public key, which
/// is in `public.pem` there, and the bytes of a seed.
pub fn deal(folder: &Path, parameters: Parameters) -> Result<(PublicKey, usize)> {
    let new = NewFolder::begin(folder, |name| name.starts_with("party-"))?;
    let (header, seeds) = seeds(parameters)?;
    for (party, seed) in (1..).zip(&seeds) {
        store::create(
            &folder.join(format!("party-{party}")),
            &Header {
                party,
                ..header.clone()
            },
            seed,
        )?;
    }
    let public_key = PublicKey::new(Curve::Secp256k1, &header.public_key)?;
    new.finish("public.pem", public_key.to_pem().as_bytes(), PUBLIC)?;
    Ok((public_key, seeds[0].len()))
}

/// The first party's header, and each party's file.
pub fn seeds(parameters: Parameters) -> Result<(Header, Vec<Zeroizing<Vec<u8>>>)> {
    let parties = (0..parameters.parties)
        .map(|_| Own::draw(parameters, random_scalar()))
        .collect_vec();
    let identities: Vec<_> = parties.iter().map(|_| Identity::generate()).try_collect()?;
    let key = Zeroizing::new(
        parties
            .iter()
            .fold(Scalar::ZERO, |sum, party| sum + *party.key_share),
    );
    let header = Header {
        id: random(),
        salt: random(),
        party: 1,
        parameters,
        public_key: Secp256k1::generator_times(*key).encode(),
        certificates: identities
            .iter()
            .map(|identity| identity.certificate.clone())
            .collect(),
    };
    let begin = |(party, own)| {
        Seed::begin(
            &Header {
                party,
                ..header.clone()
            },
            own,
        )
    };
    let mut seeds = (1..).zip(&parties).map(begin).collect_vec();
    let family = Family::new(header.salt, parameters.tuples);

    for [lower, higher] in (0..parties.len()).array_combinations() {
        for pair in [[lower, higher], [higher, lower]] {
            let [one, other] = seeds.get_disjoint_mut(pair).expect("they are two parties");
            for (index, (term, factor)) in products(parameters.lpn).enumerate() {
                let [a, b] = [
                    parties[pair[0]].get(Factor::Term(term)),
                    parties[pair[1]].get(factor),
                ];
                let point = (a.0 + b.0) % parameters.tuples;
                family.share(dpf::name(pair, index), point, a.1 * b.1, [one, other]);
            }
        }
    }
    for (seed, identity) in seeds.iter_mut().zip(&identities) {
        Seed::end(seed, identity);
    }
    Ok((header, seeds))
}
