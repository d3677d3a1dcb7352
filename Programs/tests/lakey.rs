//! LaKey and ECDSA on the clear back end: frozen derivations, and signatures that the curve crates accept.

use std::collections::HashSet;

use ed25519_dalek::Signer;
use quorate_algebra::Curve;
use quorate_dsl::clear;
use quorate_programs::ecdsa::Signature;
use quorate_programs::eddsa::KeyType;
use quorate_programs::lakey::{self, Instance};
use shake::digest::ExtendableOutput;

const CURVES: [Curve; 3] = [Curve::Secp256k1, Curve::P256, Curve::Ed25519];

fn master_key(instance: Instance) -> [Vec<u8>; 1] {
    let mut words = vec![0; 4 * instance.secrets()[0].count()];
    shake::Shake128::digest_xof(b"master key", &mut words);
    [words]
}

/// The public key and the secret from the program, which the plain reference must agree with.
fn derive(instance: Instance, curve: Curve, identity: &[u8]) -> [Vec<u8>; 2] {
    let outputs = clear::run(
        &lakey::public_key(instance, curve, true),
        &master_key(instance),
        &[identity],
    )
    .unwrap();
    assert_eq!(
        outputs[1],
        lakey::derive_in_clear(instance, curve, &master_key(instance), identity)
    );
    outputs.try_into().unwrap()
}

/// These values come from a separate script that follows `docs/lakey.md`. They must never change.
#[test]
fn derivations_are_frozen() {
    for (instance, curve, secret) in [
        (
            Instance::REG12,
            Curve::Secp256k1,
            "3747af7c28e526929ec4d72853a7e52e0ec363cf9b850c78f615d9b7e2f1724c",
        ),
        (
            Instance::REG12,
            Curve::P256,
            "1aede75e559639bbfc2934784ffab2c2c97e4cc8dbecb7207b5668a78735cdf6",
        ),
        (
            Instance::REG12,
            Curve::Ed25519,
            "5abf44ccf6f1e404ade46fe3b49fce66476b9582b8d25a1f6cf9ce58c3e62958",
        ),
        (
            Instance::REG32_1280,
            Curve::Secp256k1,
            "17bf64321fb73e480d5427e771301a60682476a0f1cc632c7cc3307252b66917",
        ),
        (
            Instance::REG32_1280,
            Curve::P256,
            "7c246cea03a566521cedce32a17a2fcc832aa39c63ab3b450cb887584b87cca4",
        ),
        (
            Instance::REG32_1280,
            Curve::Ed25519,
            "93dae71c7de8fb2cc63204d36b10ae614d9ae0ef48f700065c86c3c149c74e8f",
        ),
    ] {
        assert_eq!(hex::encode(&derive(instance, curve, b"alice")[1]), secret);
    }
}

#[test]
fn no_two_identities_or_curves_share_a_key() {
    let identities: [&[u8]; 8] = [
        b"a",
        b"A",
        b"a\0",
        b"\0a",
        b"a ",
        "\u{e9}".as_bytes(),
        "e\u{301}".as_bytes(),
        b"\xe9",
    ];
    let keys = CURVES.into_iter().flat_map(|curve| {
        identities.map(|identity| derive(Instance::REG12, curve, identity)[1][..4].to_vec())
    });
    assert_eq!(
        keys.collect::<HashSet<_>>().len(),
        CURVES.len() * identities.len()
    );
}

#[test]
fn a_derived_ed25519_key_signs_as_its_seed_does() {
    let [public_key, seed] = derive(Instance::REG12, Curve::Ed25519, b"alice");
    let key = ed25519_dalek::SigningKey::try_from(&seed[..]).unwrap();
    let graph = lakey::sign_eddsa(
        Instance::REG12,
        KeyType::Ed25519.pure_scheme().shape(&[], b"abc").unwrap(),
    );
    let signature = clear::run(
        &graph,
        &master_key(Instance::REG12),
        &[&b"alice"[..], b"", b"abc"],
    )
    .unwrap()
    .remove(0);
    assert_eq!(
        (public_key, signature),
        (
            key.verifying_key().to_bytes().into(),
            key.sign(b"abc").to_bytes().into()
        )
    );
}

#[test]
fn ecdsa_has_low_s_and_a_recovery_id_that_gives_the_key() {
    macro_rules! check {
        ($krate:ident, $curve:expr) => {
            let [public_key, _] = derive(Instance::REG12, $curve, b"alice");
            let graph = lakey::sign_wallet(
                Instance::REG12,
                $curve,
                quorate_programs::wallet::Scheme::Ecdsa,
            );
            for message in (0..32).map(|len| vec![7; len]) {
                let bytes = clear::run(
                    &graph,
                    &master_key(Instance::REG12),
                    &[&b"alice"[..], &message],
                )
                .unwrap()
                .remove(0);
                let ours = Signature::from_bytes(&bytes).unwrap();
                let theirs = $krate::ecdsa::Signature::from_scalars(ours.r, ours.s).unwrap();
                let recovered = $krate::ecdsa::VerifyingKey::recover_from_msg(
                    &message,
                    &theirs,
                    ours.recovery_id.try_into().unwrap(),
                );
                assert_eq!(
                    recovered.unwrap().to_sec1_point(true).as_bytes(),
                    public_key
                );
                assert_eq!(theirs.normalize_s(), theirs);
                assert!(
                    !ours
                        .verify_file($curve, &public_key, &b"another"[..])
                        .unwrap()
                );
            }
        };
    }
    check!(k256, Curve::Secp256k1);
    check!(p256, Curve::P256);
}

#[test]
fn only_two_instances_are_fit_to_store() {
    let fit: Vec<_> = Instance::ALL
        .into_iter()
        .filter(|instance| instance.weakness().is_none())
        .collect();
    assert_eq!(fit, [Instance::REG12, Instance::REG32_1280]);
}
