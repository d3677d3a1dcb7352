//! The EdDSA programs on the clear back end, against outside vectors and signers that we did not write.

use ed25519_dalek::{Digest, Sha512, Signer, SigningKey};
use quorate_dsl::{BlockCount, clear};
use quorate_programs::eddsa::{self, KeyType, MAX_PURE_MESSAGE, Scheme};
use quorate_testkit::bytes;

/// The public key and the signature from the programs, which the plain signer and verifier must agree with.
fn sign(scheme: &str, seed: &[u8], context: &[u8], file: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let scheme: Scheme = scheme.parse().unwrap();
    let key = clear::run(&eddsa::keygen(scheme.key_type(), true), &[seed], &[b""; 0]).unwrap();
    let message = scheme.read_message(file).unwrap();
    let graph = eddsa::sign(scheme.shape(context, &message).unwrap());
    let signature = clear::run(&graph, &key[2..], &[&key[0], context, &message])
        .unwrap()
        .remove(0);
    assert_eq!(
        signature,
        eddsa::sign_in_clear(scheme, &key[2..], context, &message)
    );
    assert!(eddsa::verify_file(scheme, &key[0], context, file, &signature).unwrap());
    (key[0].clone(), signature)
}

/// Lengths at which `fixed` more bytes come to just before, at and after each of `edges` in the first blocks.
fn around(edges: &[usize], block: usize, fixed: usize) -> Vec<usize> {
    let totals = (0..3).flat_map(|blocks| {
        edges
            .iter()
            .flat_map(move |edge| [0, 1, 2].map(|step| blocks * block + edge + step - 1))
    });
    totals
        .filter_map(|total| total.checked_sub(fixed))
        .chain([0, 1])
        .collect()
}

#[test]
fn outside_vectors() {
    for vector in quorate_testkit::eddsa_vectors() {
        assert_eq!(
            sign(
                &vector.scheme,
                &vector.secret,
                &vector.context,
                &vector.message
            ),
            (vector.public, vector.signature)
        );
    }
}

#[test]
fn ed25519_agrees_with_dalek_at_every_padding_boundary() {
    for len in around(&[111, 128], 128, 32).into_iter().chain([1000]) {
        let seed = bytes(len, 32);
        let message = bytes("message", len);
        let key = SigningKey::from_bytes(seed[..].try_into().unwrap());
        assert_eq!(
            sign("ed25519", &seed, &[], &message),
            (
                key.verifying_key().to_bytes().into(),
                key.sign(&message).to_bytes().into()
            )
        );
        assert_eq!(
            sign("ed25519-paper", &seed, &[], &message).1,
            key.sign(&Sha512::digest(&message)).to_bytes()
        );
        assert_eq!(
            eddsa::public_key_of_seed(KeyType::Ed25519, &seed),
            key.verifying_key().to_bytes()
        );
    }
}

#[test]
fn ed25519ph_agrees_with_dalek_for_every_length_of_context() {
    for len in 0..=255 {
        let seed = bytes(len, 32);
        let context = bytes("context", len);
        let key = SigningKey::from_bytes(seed[..].try_into().unwrap());
        let expected = key
            .sign_prehashed(Sha512::new_with_prefix(b"file"), Some(&context))
            .unwrap();
        assert_eq!(
            sign("ed25519ph", &seed, &context, b"file").1,
            expected.to_bytes(),
            "a context of {len}"
        );
    }
}

/// Dalek has no `ed25519ctx`, so the RFC's formulas are spelled out on its curve arithmetic.
#[test]
fn ed25519ctx_agrees_with_the_formulas_at_every_padding_boundary() {
    use curve25519_dalek::{EdwardsPoint, Scalar};
    for context_len in [1, 62, 63, 93, 94, 190, 191, 221, 222, 255] {
        for len in around(&[111, 128], 128, 66 + context_len) {
            let seed = bytes((context_len, len), 32);
            let context = bytes("context", context_len);
            let message = bytes("message", len);
            let key = ed25519_dalek::hazmat::ExpandedSecretKey::from(&seed[..].try_into().unwrap());
            let domain = [
                &b"SigEd25519 no Ed25519 collisions\0"[..],
                &[context_len as u8],
                &context,
            ]
            .concat();
            let hash = |rest: &[&[u8]]| {
                Scalar::from_bytes_mod_order_wide(
                    &Sha512::digest([domain.clone(), rest.concat()].concat()).into(),
                )
            };
            let nonce = hash(&[&key.hash_prefix, &message]);
            let [r, a] =
                [nonce, key.scalar].map(|scalar| EdwardsPoint::mul_base(&scalar).compress().0);
            let s = nonce + hash(&[&r, &a, &message]) * key.scalar;
            assert_eq!(
                sign("ed25519ctx", &seed, &context, &message).1,
                [r, s.to_bytes()].concat()
            );
        }
    }
}

#[test]
fn ed448_agrees_with_goldilocks_at_every_padding_boundary() {
    for context_len in [0, 69, 70, 125, 126, 205, 206, 255] {
        let seed = bytes(context_len, 57);
        let context = bytes("context", context_len);
        let key = ed448_goldilocks::SigningKey::try_from(&seed[..]).unwrap();
        for len in around(&[135], 136, 67 + context_len) {
            let message = bytes("message", len);
            assert_eq!(
                sign("ed448", &seed, &context, &message).1,
                key.sign_ctx(&context, &message).unwrap().to_bytes()
            );
        }
        let mut digest = [0; 114];
        <shake::Shake256 as shake::digest::ExtendableOutput>::digest_xof(b"file", &mut digest);
        assert_eq!(
            sign("ed448-paper", &seed, &context, b"file").1,
            key.sign_ctx(&context, &digest).unwrap().to_bytes()
        );
    }
}

#[test]
fn a_changed_or_malleated_signature_is_not_valid() {
    for scheme in [KeyType::Ed25519, KeyType::Ed448].map(KeyType::pure_scheme) {
        let half = scheme.key_type().seed_len();
        let (public_key, signature) = sign(scheme.name(), &bytes("seed", half), &[], b"file");
        let mut wrong: Vec<_> = (0..2 * half)
            .map(|at| [&signature[..at], &[signature[at] ^ 1], &signature[at + 1..]].concat())
            .collect();
        let mut larger = (num_bigint::BigUint::from_bytes_le(&signature[half..])
            + scheme.key_type().curve().order())
        .to_bytes_le();
        larger.resize(half, 0);
        wrong.extend([
            [&signature[..half], &larger].concat(),
            signature[1..].to_vec(),
            Vec::new(),
        ]);
        assert!(wrong.iter().all(|signature| !eddsa::verify(
            scheme,
            &public_key,
            &[],
            b"file",
            signature
        )));
    }
}

/// The key is the point of order two, under which `(G, 1)` would pass for any message.
#[test]
fn an_ed448_key_outside_the_group_verifies_nothing() {
    let key = [&[0xfe][..], &[0xff; 27], &[0xfe], &[0xff; 27], &[0]].concat();
    let generator = KeyType::Ed448.curve().generator_times(&[1]).unwrap();
    let signature = [&generator[..], &[1], &[0; 56]].concat();
    let scheme = KeyType::Ed448.pure_scheme();
    assert!((0..8).all(|message| !eddsa::verify(scheme, &key, &[], &[message], &signature)));
}

#[test]
fn limits_and_contexts_are_refused_with_the_way_out() {
    let refusal = |scheme: &str, context, len| {
        scheme
            .parse::<Scheme>()
            .unwrap()
            .shape(&vec![0; context], &vec![0; len])
            .unwrap_err()
            .to_string()
    };
    assert!(refusal("ed25519", 0, MAX_PURE_MESSAGE + 1).contains("ed25519ph"));
    assert!(refusal("ed25519", 1, 0).contains("ed25519ctx"));
    assert!(refusal("ed25519ctx", 0, 0).contains("needs a context"));
    assert!(refusal("ed448", 256, 0).contains("255"));
    assert!(refusal("ed25519ph", 0, 63).contains("64 bytes"));
}

#[test]
fn the_graph_does_not_grow_with_the_message() {
    for scheme in
        Scheme::all().filter(|scheme| !scheme.prehashes() && scheme.check_context(&[]).is_ok())
    {
        let nodes = |len| {
            eddsa::sign(scheme.shape(&[], &vec![0; len]).unwrap())
                .nodes
                .len()
        };
        assert_eq!(nodes(10_000), nodes(MAX_PURE_MESSAGE));
    }
}

#[test]
fn the_program_of_a_mixed_batch_signs_each_message_as_its_own_program_does_and_no_longer_one() {
    let pure = Scheme::all().filter(|scheme| !scheme.prehashes());
    for (scheme, longest) in itertools::iproduct!(pure, [300, 1400]) {
        let context = bytes(
            "context",
            if scheme.check_context(&[]).is_ok() {
                0
            } else {
                200
            },
        );
        let seed = bytes("seed", scheme.key_type().seed_len());
        let key = clear::run(&eddsa::keygen(scheme.key_type(), true), &[seed], &[b""; 0]).unwrap();
        // Zeros are what the blocks past the end of a message hold.
        let messages = [
            vec![0; longest],
            vec![0; 140],
            bytes("message", 140),
            Vec::new(),
        ];
        let shape = |message: &Vec<u8>| scheme.shape(&context, message).unwrap();
        let mut mixed = shape(&messages[0]);
        let alone = eddsa::sign(mixed);
        mixed.blocks = BlockCount::of(
            &messages
                .each_ref()
                .map(|message| shape(message).blocks.most),
        );
        let mixed = eddsa::sign(mixed);
        let run =
            |graph, message: &[u8]| clear::run(graph, &key[2..], &[&key[0], &context, message]);
        for message in &messages {
            let expected = eddsa::sign_in_clear(scheme, &key[2..], &context, message);
            assert_eq!(run(&mixed, message).unwrap(), [expected]);
        }
        // If its end were left out of the nonce, two such messages would give the key away.
        let longer = vec![0; longest + 500];
        assert!(run(&mixed, &longer).is_err() && run(&alone, &longer).is_err());
    }
}
