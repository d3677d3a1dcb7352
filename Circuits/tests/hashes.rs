//! The hash circuits against the `sha2` and `shake` crates, and their sizes against the public circuits'.

use std::io::Read;

use quorate_circuits::{Goal, bristol, keccak, sha512};
use quorate_testkit::bytes;
use shake::digest::ExtendableOutput;

fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}

#[test]
fn both_forms_of_sha512_compress_as_the_sha2_crate_does() {
    let edges = [vec![0; 192], vec![255; 192]];
    for input in edges.into_iter().chain((0..8).map(|seed| bytes(seed, 192))) {
        let (block, chaining) = input.split_at(128);
        let mut state =
            std::array::from_fn(|i| u64::from_be_bytes(chaining[8 * i..][..8].try_into().unwrap()));
        sha2::block_api::compress512(&mut state, &[block.try_into().unwrap()]);
        for goal in [Goal::Size, Goal::Depth] {
            let output = sha512::compression()
                .circuit(goal)
                .evaluate(&[reversed(block), reversed(chaining)].concat());
            assert_eq!(reversed(&output), state.map(u64::to_be_bytes).concat());
        }
    }
}

#[test]
fn sha512_is_small_in_one_form_and_shallow_in_the_other() {
    let function = sha512::compression();
    let [small, shallow] = [Goal::Size, Goal::Depth].map(|goal| function.circuit(goal));
    println!(
        "{:?}",
        [small, shallow].map(|c| (c.gates().len(), c.and_gates(), c.and_depth()))
    );
    assert!(small.and_gates() <= 57_947, "{} ANDs", small.and_gates());
    assert!(shallow.and_depth() <= 660, "depth {}", shallow.and_depth());
}

#[test]
fn the_reversed_keccak_reads_and_writes_the_state_as_one_big_endian_integer() {
    let function = keccak::reversed_permutation();
    let circuit = function.circuit(Goal::Size);
    // The padded block of the empty message, and FIPS 202's SHA3-256 of that.
    let mut state = [0; 200];
    (state[199], state[199 - 135]) = (0x06, 0x80);
    let state = quorate_circuits::bits::to_hex(&circuit.evaluate(&state), 1600);
    assert!(state.starts_with("a7ffc6f8bf1ed76651c14756a061d662f580ff4de43b49fa82d80a4b80f8434a"));
}

#[test]
fn keccak_absorbs_as_the_shake_crate_does() {
    let function = keccak::permutation();
    let circuit = function.circuit(Goal::Size);
    assert_eq!((circuit.and_gates(), circuit.and_depth()), (38_400, 24));

    let message = bytes("two blocks", 200);
    let mut padded = [&message[..], &[0x1f], &[0; 70], &[0x80]].concat();
    let mut state = vec![0; 200];
    for block in padded.chunks_mut(136) {
        state
            .iter_mut()
            .zip(block)
            .for_each(|(byte, input)| *byte ^= *input);
        state = circuit.evaluate(&state);
    }
    let mut expected = [0; 136];
    shake::Shake256::digest_xof(&message, &mut expected);
    assert_eq!(state[..136], expected);
}

#[test]
fn the_exports_are_current() {
    for (name, function, goal) in [
        ("sha512-size", sha512::compression(), Goal::Size),
        ("sha512-depth", sha512::compression(), Goal::Depth),
        ("keccak-f", keccak::permutation(), Goal::Size),
    ] {
        let file = std::fs::File::open(format!(
            "{}/bristol/{name}.txt.gz",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        let mut stored = Vec::new();
        let mut current = Vec::new();
        flate2::read::GzDecoder::new(file)
            .read_to_end(&mut stored)
            .unwrap();
        bristol::write(function.circuit(goal), &mut current).unwrap();
        assert!(
            stored == current,
            "{name} is out of date: run scripts/export-circuits"
        );
    }
}
