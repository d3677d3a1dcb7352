//! The joint PRFs under `run`, and `prf`.

use quorate_programs::prf::Prf;

use crate::{Desk, saved_forms};

#[test]
fn every_prf_equals_its_reference_on_both_thresholds() {
    let desk = Desk::new();
    for (
        Prf {
            program, variant, ..
        },
        access,
    ) in itertools::iproduct!(Prf::all(), ["3,1", "5,2"])
    {
        let report = desk.json(&format!(
            "run {program} --variant {variant} --access {access} --batch 3 --sec 40"
        ));
        assert!(
            report["checked"] == true
                && report["program"] == program
                && report["variant"] == variant
        );
    }
}

#[test]
fn longer_inputs_several_runs_and_batches_of_several_chunks() {
    let desk = Desk::new();
    assert_eq!(desk.json("run mimc --length 3 --runs 3")["length"], 3);
    desk.ok("run legendre --variant PAIR --length 2");
    desk.ok("run legendre --batch 4099 --sec 40");
    desk.ok("run lowmc --batch 4099 --sec 40");
    for sec in [72, 73, 128] {
        desk.ok(&format!("run legendre --variant field --sec {sec}"));
    }
    desk.fails(
        "run legendre --sec 73 --conversion dabit",
        2,
        "at most --sec 72",
    );
    desk.fails("run naor-reingold --batch 20000", 2, "128 MiB");
    desk.fails(
        "run mimc --variant square",
        2,
        "the variants of mimc are cube, basic, secp256k1",
    );
    desk.fails("run aes --length 2", 2, "unexpected argument '--length'");
    desk.fails(
        "run legendre --variant bit --length 2",
        2,
        "--length: only mimc",
    );
    desk.fails("run mimc --length 65", 2, "1 to 64");
}

#[test]
fn the_exported_ciphers_encrypt() {
    let desk = Desk::new();
    desk.write("aes.txt", desk.ok("circuit export aes128"));
    let line = "circuit eval aes.txt --input 2b7e151628aed2a6abf7158809cf4f3c --input 3243f6a8885a308d313198a2e0370734";
    assert_eq!(desk.ok(line).trim(), "3925841d02dc09fbdc118597196a0b32");
    desk.write("lowmc.txt", desk.ok("circuit export lowmc"));
    let mut expected = quorate_circuits::lowmc::LowMc::measured().in_clear(&[1])(&[2]);
    expected.reverse();
    assert_eq!(
        desk.ok("circuit eval lowmc.txt --input 1 --input 2").trim(),
        hex::encode(expected)
    );
}

#[test]
fn the_ggm_prf_reads_its_key_as_people_save_it_and_names_what_is_wrong() {
    let desk = Desk::new();
    let line = format!("prf --key-file key --input {}", "0e".repeat(16));
    desk.write("key", [0xab; 32]);
    let outputs = desk.ok(&format!("{line} --count 3"));
    let third = desk.ok(&format!("prf --key-file key --input {}10", "0e".repeat(15)));
    assert!(outputs.len() == 3 * (2 * 6144 + 1) && outputs.ends_with(&third));
    assert_eq!(
        hex::encode(desk.piped(&format!("{line} --count 3 --raw"), b"")),
        outputs.replace('\n', "")
    );
    for form in saved_forms(&format!("{}\n", "ab".repeat(32))) {
        desk.write("key", form);
        assert!(outputs.starts_with(&desk.ok(&line)));
    }
    assert_eq!(
        desk.ok(&format!("{line} --variant lwr")).len(),
        2 * 3220 + 1
    );
    desk.fails(
        "prf --key-file key --input 0e0e",
        2,
        "--input: an input has 16 bytes, not 2",
    );
    desk.fails(
        &format!("prf --key-file key --input {} --count 2", "f".repeat(32)),
        2,
        "last input",
    );
    desk.write("key", "ab".repeat(16));
    desk.fails(&line, 2, "key: a key has 32 bytes, not 16");
    desk.write("key", "a".repeat(31) + "\n");
    desk.fails(&line, 2, "not whole bytes");
    assert_eq!(desk.json("run ggm")["output_bytes"], 614_400);
    desk.fails("run ggm --access 5,2", 2, "--access does not apply to ggm");
}
