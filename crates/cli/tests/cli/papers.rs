//! The papers' protocols, building blocks and claims, as a referee would try them.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::Desk;
use crate::sweep::assert_ends;

/// The verdict on each claim in `out/claims.csv`.
fn verdicts(desk: &Desk) -> HashMap<String, String> {
    let mut reader = csv::Reader::from_path(desk.path("out/claims.csv")).unwrap();
    assert!(
        reader
            .headers()
            .unwrap()
            .iter()
            .take(3)
            .eq(["paper", "claim", "verdict"])
    );
    reader
        .records()
        .map(Result::unwrap)
        .map(|record| (record[1].into(), record[2].into()))
        .collect()
}

#[test]
fn reproduce_takes_its_verdicts_from_the_figures() {
    let desk = Desk::new();
    let reproduce = || {
        assert_ends(
            &mut desk.script("reproduce", "--table grassi-1 --runs 1 --out out"),
            0,
            "claims.csv",
        )
    };
    let claim =
        "LowMC's vector form takes 26 rounds and 3,328 random bits, where M4R takes 13 rounds.";
    reproduce();
    let before = verdicts(&desk);
    assert_eq!(before[claim], "holds");
    assert_eq!(
        before["AES takes 960 multiplications in 50 rounds."],
        "cannot tell"
    );

    let journal = String::from_utf8(desk.read("out/cells.jsonl")).unwrap();
    let contradict = |mut line: Value| {
        let report = &mut line["result"]["Ok"];
        if report["variant"] == "plain" {
            report["spans"]["prf"]["online_rounds"] = 13.into();
        }
        format!("{line}\n")
    };
    desk.write(
        "out/cells.jsonl",
        String::from_iter(
            journal
                .lines()
                .flat_map(serde_json::from_str)
                .map(contradict),
        ),
    );
    let printed = String::from_utf8(reproduce().stdout).unwrap();
    assert!(
        printed.contains(&format!("**does not hold**: {claim}"))
            && printed.contains("13 against 26"),
        "{printed}"
    );
    let changed = Vec::from_iter(
        verdicts(&desk)
            .into_iter()
            .filter(|(claim, verdict)| before[claim] != *verdict),
    );
    assert_eq!(changed, [(claim.into(), "does not hold".into())]);
}

#[test]
fn every_cell_of_the_papers_has_flags_that_its_program_takes() {
    let desk = Desk::new();
    let mut seen = std::collections::HashSet::new();
    for turn in desk.ok("sweep plan -- --papers --runs 1 --out out").lines() {
        let turn: Value = serde_json::from_str(turn).unwrap();
        let mut settings: Vec<(String, String)> =
            serde_json::from_value(turn["cell"]["settings"].clone()).unwrap();
        let (_, program) = settings
            .extract_if(.., |(flag, _)| flag == "program")
            .next()
            .unwrap();
        if seen.insert((
            program.clone(),
            Vec::from_iter(settings.iter().map(|(flag, _)| flag.clone())),
        )) {
            let flags = String::from_iter(
                settings
                    .iter()
                    .map(|(flag, value)| format!(" --{flag}={value}")),
            );
            // The flags before it are read first.
            desk.ok(&format!("run {program}{flags} --help"));
        }
    }
    assert!(seen.len() > 20);
}

#[test]
fn published_vectors_come_out_of_the_joint_prfs() {
    let desk = Desk::new();
    let outputs = |line: &str| desk.json(&format!("run {line}"))["outputs"].clone();
    // FIPS 197, appendices C.1 and B.
    assert_eq!(
        outputs(
            "aes --key 000102030405060708090a0b0c0d0e0f --input 00112233445566778899aabbccddeeff --batch 2"
        ),
        json!(["69c4e0d86a7b0430d8cdb78070b4c55a"])
    );
    assert_eq!(
        outputs(
            "aes --engine hss --key 0x2B7E151628AED2A6ABF7158809CF4F3C --input 32:43:f6:a8:88:5a:30:8d:31:31:98:a2:e0:37:07:34"
        ),
        json!(["3925841d02dc09fbdc118597196a0b32"])
    );
    for protocol in ["best", "paper"] {
        // The values of IAIK's MPC-ZOO.
        assert_eq!(
            outputs(&format!("mimc --key 1 --input 5 --protocol {protocol}")),
            json!(["70a64f8fd4ff5372b12148d2fc419e03"])
        );
        assert_eq!(
            outputs(&format!(
                "rescue --key 1,2 --input 5 --input 6 --protocol {protocol} --sharing shamir"
            ))[0],
            "d166c89665e063ccf90a33c46d3ae2ff08b0fe8adc1037ee33db7cd69bd9976a"
        );
    }
    // Only the first bit is set, so the point is 2 · 3 times the generator.
    let key = String::from_iter((2..131).map(|entry| format!("{entry:064x}")));
    let point = quorate_algebra::Curve::P256.generator_times(&[6]).unwrap();
    desk.write("point", point);
    let mut digest = desk.outside("openssl dgst -sha256 -binary point");
    digest.reverse();
    assert_eq!(
        outputs(&format!(
            "naor-reingold --key {key} --input 8{}",
            "0".repeat(31)
        )),
        json!([hex::encode(digest)])
    );

    for (line, cause) in [
        (
            "aes --key 0001",
            "--key: it has 128 bits, which are 32 hex digits",
        ),
        ("aes --input xyz", "--input: expected hex digits"),
        ("hydra --key 1,2", "it has 4 elements, and not 2"),
        (
            "mimc --key 8000000000000000000000000000002d",
            "below the modulus",
        ),
        ("aes --protocol paper", "GF(2^8)"),
    ] {
        desk.fails(&format!("run {line}"), 2, cause);
    }
}

#[test]
fn a_derived_key_signs_for_openssl_by_either_protocol() {
    let desk = Desk::new();
    desk.write("payment", "pay bob");
    for protocol in ["best", "paper"] {
        desk.ok(&format!(
            "run lakey --sign payment --protocol {protocol} --batch 2 --runs 2 --out {protocol}"
        ));
        desk.openssl_accepts(
            &format!("{protocol}/public.pem"),
            "payment",
            &format!("{protocol}/message.sig"),
        );
    }
    desk.fails("run lakey payment", 2, "only for --sign");
}

#[test]
fn run_and_cost_count_alike_and_primitives_can_be_varied() {
    let desk = Desk::new();
    for (line, field, count) in [
        ("dabits --batch 5", "dabits", 1),
        ("edabits --length 64", "dabits", 0),
        ("random-bits --curve P256", "random_bits", 1),
        ("triples --access 4,1", "triples", 1),
        ("keygen", "random_bits", 256),
        (
            "lakey --protocol PAPER --dimension 1000",
            "random_bits",
            4625 + 37,
        ),
        ("lakey --instance asec12 --dimension 3", "products", 0),
        (
            "rescue --width 3 --rounds 1 --protocol paper",
            "squares",
            2 * 6,
        ),
    ] {
        let [run, cost] = ["run", "cost"].map(|command| desk.json(&format!("{command} {line}")));
        assert!(
            run["checked"] == true
                && run["counts"] == cost["counts"]
                && run["online_rounds"] == cost["online_rounds"],
            "{line}"
        );
        assert_eq!(run["counts"][field], count, "{line}");
    }
    let text =
        desk.ok("run rescue-eddsa --width 3 --rounds 2 --protocol paper --message-length 200");
    assert!(
        text.contains("by its paper's protocol")
            && text.contains("products of scalars")
            && !text.contains("ANDs"),
        "{text}"
    );
    assert!(
        desk.json("run clear --prf legendre --variant field")["per_second"].as_f64() > Some(0.0)
    );
    for prf in ["aes", "lowmc", "naor-reingold", "legendre", "mimc"] {
        desk.ok(&format!("run clear --prf {prf}"));
    }
    for (line, cause) in [
        (
            "rescue-eddsa --width 2",
            "--width: it is a number from 3 to 24",
        ),
        ("rescue --rounds 0", "from 1 to 48"),
        ("lakey --dimension 4097", "from 1 to 4096"),
        ("lakey --protocol fast", "best and paper"),
        ("keygen --type rsa", "it is one of ed25519,"),
        (
            "dabits --curve field127 --sec 73 --conversion edabit",
            "at most --sec 72",
        ),
        ("clear --prf hydra", "Table 3"),
    ] {
        desk.fails(&format!("run {line}"), 2, cause);
    }
}

#[test]
fn a_stored_key_refuses_the_papers_protocols_and_varied_primitives() {
    let desk = Desk::with_key("rescue-ed25519");
    desk.write("file", "text");
    for line in ["sign file", "pubkey", "keygen --key other --type lakey"] {
        desk.fails(
            &format!("{line} --protocol paper"),
            2,
            "never use a stored key",
        );
        for flag in ["--width", "--rounds", "--dimension"] {
            desk.fails(&format!("{line} {flag} 8"), 2, flag);
        }
    }
    assert!(!desk.path("file.sig").exists());
}
