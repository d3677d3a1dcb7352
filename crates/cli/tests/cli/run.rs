//! `quorate run`.

use crate::{Desk, saved_forms};

#[test]
fn the_main_job_prints_both_phases() {
    let desk = Desk::new();
    desk.write("file", vec![7; 3 << 20]);
    let report = desk.ok("run eddsa --scheme ed25519ph file --out out");
    assert!(
        ["preprocessing", "online", "rounds", "bytes", "sec 64"]
            .iter()
            .all(|word| report.contains(word)),
        "{report}"
    );
    desk.ok("verify --pubkey out/public.pem --scheme ed25519ph file out/message.sig");
}

#[test]
fn the_json_has_every_field_and_its_parts_add_up() {
    let report =
        Desk::new().json("run eddsa --sec 40 --runs 2 --batch 3 --engine rss --check triples");
    let fields = "program access engine backend sec batch runs checked setup_ms offline_ms online_ms online_rounds \
                  offline_bytes online_bytes and_gates and_depth peak_rss_mb outputs spans";
    assert!(
        fields
            .split_whitespace()
            .all(|field| !report[field].is_null()),
        "{report}"
    );
    assert!(
        report["access"] == "3,1"
            && report["sec"] == 40
            && report["batch"] == 3
            && report["checked"] == true
    );
    for bytes in ["offline_bytes", "online_bytes"] {
        let spans = report["spans"].as_object().unwrap().values();
        assert_eq!(
            report[bytes],
            spans.map(|span| span[bytes].as_u64().unwrap()).sum::<u64>()
        );
    }
    // Each AND is one bit from each party, and two more to verify it.
    assert!(
        report["online_bytes"].as_u64().unwrap() * 8
            >= 3 * 3 * 3 * report["and_gates"].as_u64().unwrap() * 9 / 10
    );
    assert!(report["online_rounds"].as_u64() > report["and_depth"].as_u64());
}

#[test]
fn openssl_accepts_every_pure_scheme_on_other_structures_and_routes() {
    let desk = Desk::new();
    desk.write("file", "a message");
    desk.write(
        "bank.toml",
        include_str!("../../../../Data/access/bank.toml"),
    );
    for flags in [
        "eddsa --access bank.toml --conversion dabit",
        "eddsa --scheme ed448 --access 5,2 --sharing shamir",
        "rescue-eddsa --access 4,1",
        "rescue-eddsa --scheme rescue-ed448 --sharing shamir",
    ] {
        desk.ok(&format!("run {flags} file --out out"));
        desk.openssl_accepts("out/public.pem", "file", "out/message.sig");
    }
}

#[test]
fn the_portable_kernels_pass_the_same_comparison() {
    let desk = Desk::new();
    assert!(
        desk.command("run eddsa --batch 70 --sec 40 --check proof")
            .env("QUORATE_PORTABLE", "1")
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn lakey_warns_of_weak_instances_only() {
    let desk = Desk::new();
    for (instance, weak) in [("reg12", false), ("reg32", true), ("fsec12", true)] {
        let output = desk
            .command(&format!("run lakey --instance {instance} --batch 2"))
            .output()
            .unwrap();
        assert!(output.status.success());
        assert_eq!(
            String::from_utf8_lossy(&output.stderr).contains("weak"),
            weak
        );
    }
}

#[test]
fn an_access_file_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    for (number, form) in saved_forms(include_str!("../../../../Data/access/bank.toml"))
        .into_iter()
        .enumerate()
    {
        desk.write("access.toml", form);
        desk.ok(&format!("init c{number} --access access.toml"));
        assert!(
            desk.ok(&format!("status --committee c{number}"))
                .contains("{bank} {auditor} {cloud-a, cloud-b}")
        );
    }
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let desk = Desk::new();
    desk.write("large", vec![0; (1 << 20) + 1]);
    desk.write(
        "bank.toml",
        include_str!("../../../../Data/access/bank.toml"),
    );
    for (flags, cause) in [
        ("eddsa large", "ed25519ph"),
        ("eddsa /dev/zero", "1 MiB"),
        ("eddsa missing", "missing"),
        ("eddsa --sec 39", "--sec"),
        ("eddsa --batch 0", "--batch"),
        ("eddsa --batch 99999999999", "--batch"),
        ("eddsa --runs 0", "--runs"),
        ("eddsa --context x", "takes no context"),
        ("eddsa --scheme ed25519ctx", "needs a context"),
        ("eddsa --scheme ed448 --context-hex abc", "--context-hex"),
        ("eddsa --scheme rescue-ed448", "rescue-eddsa"),
        (
            "eddsa --access 4,2",
            "{party-1, party-2} and {party-3, party-4}",
        ),
        ("eddsa --access 21,10", "352716 components"),
        ("eddsa --access three", "N,T"),
        ("eddsa --access bank.toml --sharing shamir", "threshold"),
    ] {
        desk.fails(&format!("run {flags}"), 2, cause);
    }
}
