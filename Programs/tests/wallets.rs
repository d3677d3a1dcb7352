//! Derivation paths and BIP-340, against the vectors of their standards and the curve crates.

use std::collections::HashMap;

use proptest::prelude::*;
use quorate_algebra::Curve;
use quorate_dsl::{Named, clear};
use quorate_programs::hd::{self, Error, Extended, Path, Shape};
use quorate_programs::wallet::{self, Scheme};
use quorate_programs::{CURVES, bip340, eddsa};
use quorate_testkit::{bytes, field, sample, seeded, vectors};

/// The node at `path`, by the graphs in the clear, and the number of attempts that were invalid.
fn derive(curve: Curve, seed: &[u8], path: &Path) -> (Extended, usize) {
    let mut known = HashMap::<hd::Account, Extended>::new();
    let mut retries = 0;
    let opens = curve != Curve::Ed25519;
    for account in path.account(opens).with_earlier() {
        let fields =
            account.fields(|path| known[&path.account(true)].descend(curve, path).unwrap());
        let mut shape = Some(Shape::new(curve, seed.len(), &account));
        while let Some(attempt) = shape {
            let graph = hd::derive(attempt);
            let names = Vec::from_iter(graph.output_nodes().map(|node| node.name));
            let request = fields.clone().arrange(&graph.field_names()).unwrap();
            let outputs = Named::zip(&names, clear::run(&graph, &[seed], &request).unwrap());
            let output = |name| outputs.all(name).pop().cloned().unwrap_or_default();
            shape = attempt.retry(&output("invalid"));
            retries += usize::from(shape.is_some());
            let node = Extended {
                public_key: output("public key"),
                chain_code: output("chain code"),
                tweak: Vec::new(),
            };
            if shape.is_some() && output("invalid")[0] >> account.path.depth() == 1 {
                assert_eq!(
                    node.chain_code, [0; 32],
                    "that of an invalid step stays secret"
                );
            }
            known.insert(account.clone(), node);
        }
    }
    (
        known[&path.account(opens)].descend(curve, path).unwrap(),
        retries,
    )
}

#[test]
fn the_vectors_of_bip_32_bip_86_and_slip_10() {
    let vectors = vectors("hd.json");
    let mut retries = 0;
    for vector in &vectors {
        let curve = CURVES
            .iter()
            .find(|curve| vector["curve"] == curve.0)
            .unwrap()
            .1;
        let seed = field(vector, "seed").unwrap();
        let path: Path = vector["path"].as_str().unwrap().parse().unwrap();
        let (node, invalid) = derive(curve, &seed, &path);
        retries += invalid;
        let [key, chain_code] = hd::derive_in_clear(curve, &seed, &path);
        assert!(curve == Curve::Ed25519 || node.chain_code == chain_code);
        let output_key = bip340::output_key(&node.public_key).unwrap_or(vec![0]);
        let found = [
            ("private", &key[..]),
            ("chain_code", &chain_code),
            ("public", &node.public_key),
            ("internal_key", &node.public_key[1..]),
            ("output_key", &output_key[1..]),
        ];
        for (name, found) in found {
            assert!(
                field(vector, name).is_none_or(|given| given == found),
                "{name} of {vector}"
            );
        }
        if let Some(xpub) = vector["xpub"].as_str() {
            let parent = path
                .parent()
                .map(|path| derive(curve, &seed, &path).0.public_key);
            assert_eq!(node.xpub(&path, parent.as_deref()), xpub);
        }
    }
    // That is the invalid seed of SLIP-10. Its other retry is at a step that is not hardened.
    assert!(vectors.is_empty() || retries == 1);
}

#[test]
fn the_graphs_give_the_keys_of_a_single_wallet_for_any_length_of_seed() {
    let cases = [
        (Curve::Secp256k1, "m/0/1/2'/3'/4/5'/6"),
        (Curve::P256, "m/7'/8"),
        (Curve::Ed25519, "m/44'/501'"),
    ];
    for ((curve, path), len) in cases.into_iter().cycle().zip(sample(hd::SEED_BYTES, 16)) {
        let seed = bytes(len, len);
        let path = path.parse().unwrap();
        let [key, _] = hd::derive_in_clear(curve, &seed, &path);
        let expected = match curve {
            Curve::Ed25519 => eddsa::public_key_of_seed(eddsa::KeyType::Ed25519, &key),
            _ => curve
                .generator_times(&Vec::from_iter(key.into_iter().rev()))
                .unwrap(),
        };
        assert_eq!(derive(curve, &seed, &path).0.public_key, expected);
        let made = clear::run(&hd::keygen(len, true), &[&seed], &[b""; 0]).unwrap();
        assert_eq!(made, [hd::check_value_of(&seed), seed]);
    }
}

#[test]
fn a_path_has_one_spelling_and_a_wrong_one_is_refused() {
    let parse = |text: &str| text.parse::<Path>().map(|path| path.to_string());
    assert_eq!(
        parse(" M/044h/60H/0\u{2019}/0/2147483647\n").unwrap(),
        "m/44'/60'/0'/0/2147483647"
    );
    for step in ["", "-1", "+1", "2147483648", "1''", "0x1", " 1", "h"] {
        assert_eq!(
            parse(&format!("m/1/{step}/1")),
            Err(Error::Step(2)),
            "{step}"
        );
    }
    assert_eq!(parse("44'/60'"), Err(Error::NoPath));
    assert_eq!(
        parse(&format!("m{}", "/0".repeat(11))),
        Err(Error::TooDeep(11))
    );
    assert_eq!(
        "m/0'/0".parse::<Path>().unwrap().check(Curve::Ed25519),
        Err(Error::NotHardened(2))
    );
}

#[test]
fn the_vectors_of_bip_340() {
    for vector in vectors("bip340.json") {
        let [public, message, signature] =
            ["public", "message", "signature"].map(|name| field(&vector, name).unwrap());
        assert_eq!(
            vector["valid"],
            bip340::verify(&public, &message, &signature),
            "{vector}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn each_scheme_signs_under_a_tweaked_key_whatever_the_parities(key: [u8; 31], tweak: [u8; 32], message: [u8; 32]) {
        let curve = Curve::Secp256k1;
        let sum = num_bigint::BigUint::from_bytes_le(&key) + num_bigint::BigUint::from_bytes_le(&tweak);
        let public_key = curve.generator_times(&sum.to_bytes_le()).unwrap();
        let sign = |scheme| {
            let fields = [&tweak[..], &public_key, &message];
            clear::run(&wallet::sign(curve, scheme), &[[&key[..], &[0]].concat()], &fields).unwrap().remove(0)
        };
        prop_assert!(bip340::verify(&public_key[1..], &message, &sign(Scheme::Bip340)));
        prop_assert!(bip340::verify(&bip340::output_key(&public_key).unwrap()[1..], &message, &sign(Scheme::Taproot)));

        let signature = sign(Scheme::EcdsaDigest);
        let theirs = k256::ecdsa::Signature::from_slice(&signature[..64]).unwrap();
        let recovered = k256::ecdsa::VerifyingKey::recover_from_prehash(&message, &theirs, signature[64].try_into().unwrap()).unwrap();
        prop_assert_eq!(recovered, k256::ecdsa::VerifyingKey::from_sec1_bytes(&public_key).unwrap());
    }
}
