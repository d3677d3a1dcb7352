//! AES and LowMC against their standards, the `aes` crate, and public vectors and circuits.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use quorate_circuits::lowmc::{LowMc, Method};
use quorate_circuits::{Goal, bits, bristol};
use quorate_testkit::{bytes, outside};

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}

#[test]
fn aes_is_that_of_fips_197_and_of_the_aes_crate() {
    let cipher = quorate_circuits::aes::cipher();
    let circuit = cipher.circuit(Goal::Size);
    assert_eq!((circuit.and_gates(), circuit.and_depth()), (200 * 36, 40));
    let encrypt = |key: &[u8], block: &[u8]| {
        reversed(&circuit.evaluate(&[reversed(key), reversed(block)].concat()))
    };
    let (key, block): (Vec<_>, Vec<_>) = (0..16).map(|byte| (byte, 0x11 * byte)).unzip();
    assert_eq!(
        hex::encode(encrypt(&key, &block)),
        "69c4e0d86a7b0430d8cdb78070b4c55a"
    );
    for seed in 0..50 {
        let key = bytes(("key", seed), 16);
        let block = bytes(seed, 16);
        let mut expected = block[..].try_into().unwrap();
        aes::Aes128::new_from_slice(&key)
            .unwrap()
            .encrypt_block(&mut expected);
        assert_eq!(encrypt(&key, &block), expected[..]);
    }
}

#[test]
fn aes_has_the_wires_of_the_public_circuit() {
    let Some(path) = outside("bristol/aes_128.txt") else {
        return;
    };
    let public = bristol::read(&std::fs::read_to_string(path).unwrap())
        .unwrap()
        .circuit;
    let input = bytes("input", 32);
    assert_eq!(
        quorate_circuits::aes::cipher()
            .circuit(Goal::Size)
            .evaluate(&input),
        public.evaluate(&input)
    );
}

#[test]
fn lowmc_gives_picnics_vectors() {
    let Some(path) = outside("lowmc_picnic.json") else {
        return;
    };
    let vectors: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let shape = |vector: &serde_json::Value| {
        ["block_bits", "key_bits", "sboxes", "rounds"]
            .map(|field| vector[field].as_u64().unwrap() as usize)
    };
    for vectors in vectors.chunk_by(|a, b| shape(a) == shape(b)) {
        let [block_bits, key_bits, sboxes, rounds] = shape(&vectors[0]);
        let instance = LowMc::new(block_bits, key_bits, sboxes, rounds);
        let ciphers = [Method::Plain, Method::FourRussians].map(|method| instance.cipher(method));
        for vector in vectors {
            let [key, plain, expected] = ["key", "plaintext", "ciphertext"].map(|field| {
                let bytes = hex::decode(vector[field].as_str().unwrap()).unwrap();
                bits::pack((0..block_bits).map(|bit| bits::get(&bytes, bit ^ 7)))
            });
            assert_eq!(
                instance.in_clear(&key)(&plain),
                expected,
                "{}",
                vector["name"]
            );
            for cipher in &ciphers {
                assert_eq!(
                    cipher
                        .circuit(Goal::Size)
                        .evaluate_each(&[key.clone(), plain.clone()])[0],
                    expected
                );
            }
        }
    }
}

#[test]
fn the_measured_lowmc_has_the_papers_cost_and_the_four_russians_halve_its_gates() {
    let instance = LowMc::measured();
    let input = bytes("input", 48);
    let [plain, russians] = [Method::Plain, Method::FourRussians].map(|method| {
        let cipher = instance.cipher(method);
        let circuit = cipher.circuit(Goal::Size);
        assert_eq!((circuit.and_gates(), circuit.and_depth()), (1911, 13));
        assert_eq!(
            circuit.evaluate(&input),
            instance.in_clear(&input[..16])(&input[16..])
        );
        circuit.gates().len()
    });
    assert!(2 * russians < plain);
}
