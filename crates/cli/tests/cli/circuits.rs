//! `quorate circuit` and `run circuit`.

use crate::{Desk, saved_forms};

const INITIAL_STATE: &str = "6a09e667f3bcc908bb67ae8584caa73b3c6ef372fe94f82ba54ff53a5f1d36f1\
                             510e527fade682d19b05688c2b3e6c1f1f83d9abfb41bd6b5be0cd19137e2179";

#[test]
fn exported_sha512_hashes_as_openssl_does_in_the_clear_and_jointly() {
    let desk = Desk::new();
    desk.write("abc", "abc");
    let digest = hex::encode(desk.outside("openssl dgst -sha512 -binary abc"));
    let inputs = format!("--input 0x61626380{:0>248} --input {INITIAL_STATE}", "18");
    for (goal, field, most) in [("size", "and_gates", 57_947), ("depth", "and_depth", 660)] {
        desk.write(
            "sha512.txt",
            desk.ok(&format!("circuit export sha512 --optimize {goal}")),
        );
        let stats = desk.json("circuit stats sha512.txt");
        assert!(
            stats[field].as_u64().unwrap() <= most
                && stats["inputs"] == serde_json::json!([1024, 512])
        );
        assert_eq!(
            desk.ok(&format!("circuit eval sha512.txt {inputs}")).trim(),
            digest
        );
        assert_eq!(
            desk.json(&format!("run circuit sha512.txt {inputs}"))["outputs"][0],
            digest
        );
    }
}

#[test]
fn a_gzipped_export_is_read() {
    let stats = Desk::new().json(concat!(
        "circuit stats ",
        env!("CARGO_MANIFEST_DIR"),
        "/../../Circuits/bristol/keccak-f.txt.gz"
    ));
    assert!(stats["and_gates"] == 38_400 && stats["and_depth"] == 24);
}

#[test]
fn public_circuits_run_jointly() {
    let desk = Desk::new();
    for (name, inputs, output) in [
        (
            "mult64",
            "--input ffffffff --input 100000001",
            "ffffffffffffffff",
        ),
        ("neg64", "--input 1 --batch 9", "ffffffffffffffff"),
        ("zero_equal", "--input 0 --access 5,2", "1"),
    ] {
        let Some(path) = quorate_testkit::outside(&format!("bristol/{name}.txt")) else {
            continue;
        };
        std::fs::copy(path, desk.path("circuit")).unwrap();
        assert_eq!(
            desk.json(&format!("run circuit circuit {inputs}"))["outputs"][0],
            output
        );
    }
}

#[test]
fn constants_copies_and_unused_inputs_run_jointly_however_the_file_was_saved() {
    let desk = Desk::new();
    for form in
        saved_forms("4 8\n2 3 1\n2 1 3\n\n2 1 0 1 4 XOR\n1 1 1 5 EQ\n1 1 0 6 EQ\n1 1 1 7 EQW\n")
    {
        desk.write("circuit", form);
        assert_eq!(
            desk.json("run circuit circuit --input 6 --input 1")["outputs"],
            serde_json::json!(["1", "5"])
        );
    }
    desk.fails("circuit eval circuit --input 6", 2, "has 2 inputs");
    desk.fails("circuit eval circuit --input 8 --input 1", 2, "has 4 bits");
    desk.fails(
        "run circuit circuit --input 6 --input g",
        2,
        "--input: number 2",
    );
    desk.write("circuit", "1 3\n2 1 1\n1 1\n2 1 0 1 2 NOR\n");
    desk.fails("circuit stats circuit", 2, "circuit: line 4: unknown gate");
}

#[test]
fn parties_give_their_own_inputs_and_one_gets_the_output_on_every_engine() {
    let desk = Desk::new();
    desk.write("circuit", "2 6\n2 2 2\n1 2\n2 1 0 2 4 AND\n2 1 1 3 5 XOR\n");
    for flags in [
        "--input 3:1 --engine rss --batch 3",
        "--input 1 --engine hss --access 5,2",
        "--input 2:1 --engine hss --route ot",
    ] {
        let flags = format!("circuit circuit --input 2:0x3 {flags} --output-to 1");
        let [report, prediction] =
            ["run", "cost"].map(|command| desk.json(&format!("{command} {flags}")));
        assert!(
            report["outputs"][0] == "3" && report["spans"]["inputs"]["online_rounds"] == 3,
            "{report}"
        );
        assert!(report["links"] == prediction["links"] && report["optimize"].is_null());
    }
    assert!(
        !desk
            .ok("run circuit circuit --input 3 --input 1")
            .contains("optimized")
    );
    for (flags, cause) in [
        ("--input 4:3 --input 1", "party 4, but there are only 3"),
        ("--input 0:3 --input 1", "--input: a party is a number"),
        ("--input alice:3 --input 1", "--input: a party is a number"),
        ("--input 1:7 --input 1", "--input: number 1"),
        (
            "--input 3 --input 1 --output-to 0",
            "--output-to: a party is a number",
        ),
        (
            "--input 3 --input 1 --output-to 9",
            "party 9, but there are only 3",
        ),
    ] {
        desk.fails(&format!("run circuit circuit {flags}"), 2, cause);
    }
}
