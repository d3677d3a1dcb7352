//! The dealer, who does in one place what the paper's Figure 6 does jointly. It sees the key.
//!
//! A party's shares of the nonces are `Σ a_r·u_r`, for public polynomials `a_r` and sparse `u_r`, and those of the
//! masks are `Σ a_r·v_r`. A product of sparse polynomials is sparse, so two parties can share it as point functions.

use std::path::Path;

use itertools::{Itertools, iproduct};
use quorate_algebra::{Curve, Point, Secp256k1};
use quorate_files::keys::PublicKey;
use quorate_files::{NewFolder, PUBLIC};
use quorate_net::Identity;
use quorate_runtime::Result;
use quorate_simd::Prg;
use zeroize::Zeroizing;

use crate::dpf::Family;
use crate::seed::{Header, Noise, Seed};
use crate::{Parameters, Scalar, random, random_scalar, store};

struct Party {
    mac_key: Zeroizing<Scalar>,
    key_share: Zeroizing<Scalar>,
    /// The polynomials of the nonces, and those of the masks.
    noise: [Vec<Noise>; 2],
    identity: Identity,
}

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
    let parties: Vec<_> = (0..parameters.parties)
        .map(|_| Party::new(parameters))
        .try_collect()?;
    let key = Zeroizing::new(
        parties
            .iter()
            .fold(Scalar::ZERO, |sum, party| sum + *party.key_share),
    );
    let header = Header {
        id: random(),
        party: 1,
        parameters,
        public_key: Secp256k1::generator_times(*key).encode(),
        certificates: parties
            .iter()
            .map(|party| party.identity.certificate.clone())
            .collect(),
    };
    let mut seeds = (1..)
        .zip(&parties)
        .map(|(party, own)| {
            Seed::begin(
                &Header {
                    party,
                    ..header.clone()
                },
                [*own.mac_key, *own.key_share],
                &own.noise,
            )
        })
        .collect_vec();
    let family = Family::new(&header.id, parameters.tuples);

    for [lower, higher] in (0..parties.len()).array_combinations() {
        for pair in [[lower, higher], [higher, lower]] {
            let [one, other] = seeds.get_disjoint_mut(pair).expect("they are two parties");
            let mut share = |exponent: usize, value| {
                family.share(exponent % parameters.tuples, value, [one, other])
            };
            let [first, second] = pair.map(|party| &parties[party]);
            for (noise, factor) in first.noise.iter().zip([&second.mac_key, &second.key_share]) {
                for &(exponent, value) in noise.iter().flat_map(|noise| noise.iter()) {
                    share(exponent, value * **factor);
                }
            }
            for (nonce, mask) in iproduct!(&first.noise[0], &second.noise[1]) {
                for (a, b) in iproduct!(nonce.iter(), mask.iter()) {
                    share(a.0 + b.0, a.1 * b.1);
                }
            }
        }
    }
    for (seed, party) in seeds.iter_mut().zip(&parties) {
        Seed::end(seed, &party.identity);
    }
    Ok((header, seeds))
}

impl Party {
    fn new(Parameters { lpn, tuples, .. }: Parameters) -> Result<Self> {
        let mut prg = Prg::new(&random());
        let mut polynomial = |_| {
            let mut noise = Noise::new(Vec::with_capacity(lpn.weight));
            while noise.len() < lpn.weight {
                let exponent = prg.below(tuples as u32) as usize;
                if !noise
                    .iter()
                    .fold(false, |taken, term| taken | (term.0 == exponent))
                {
                    noise.push((exponent, random_scalar()));
                }
            }
            noise
        };
        Ok(Self {
            mac_key: random_scalar().into(),
            key_share: random_scalar().into(),
            noise: [(); 2].map(|()| (0..lpn.polynomials).map(&mut polynomial).collect()),
            identity: Identity::generate()?,
        })
    }
}
