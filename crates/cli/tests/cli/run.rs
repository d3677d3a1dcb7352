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
    let report = Desk::new()
        .json("run eddsa --sec 40 --runs 2 --warm-up 1 --batch 3 --engine rss --check triples");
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
        let spans = report["spans"]
            .as_object()
            .unwrap()
            .values()
            .filter(|span| span["within"].is_null());
        let part = |name: &str| report["spans"][name][bytes].as_u64().unwrap();
        assert_eq!(part("nonce"), part("hash") + part("conversion"));
        assert_eq!(
            report[bytes],
            spans.map(|span| span[bytes].as_u64().unwrap()).sum::<u64>()
        );
    }
    let links = report["links"].as_array().unwrap();
    assert!(links.len() == 6 && links[1]["from"] == 1 && links[1]["to"] == 3);
    let total = ["offline_bytes", "online_bytes"].map(|field| report[field].as_u64().unwrap());
    assert_eq!(
        links
            .iter()
            .map(|link| link["bytes"].as_u64().unwrap())
            .sum::<u64>(),
        total[0] + total[1]
    );
    for field in ["offline_ms", "online_ms"] {
        let [first, second] =
            serde_json::from_value::<[f64; 2]>(report["samples"][field].clone()).unwrap();
        let [low, mean, high] = ["ci_low", "mean", "ci_high"]
            .map(|name| report[format!("{field}_{name}")].as_f64().unwrap());
        assert!(
            (mean - (first + second) / 2.0).abs() < 0.001
                && (high - low - 12.706 * (first - second).abs()).abs()
                    < 0.002 + (high - low) / 1e4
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
        "eddsa --access 2,1",
        "rescue-eddsa --access 4,1",
        "rescue-eddsa --scheme rescue-ed448 --sharing shamir",
    ] {
        desk.ok(&format!("run {flags} file --out out"));
        desk.openssl_accepts("out/public.pem", "file", "out/message.sig");
    }
}

#[test]
fn two_parties_run_a_circuit_on_their_own_inputs_at_the_predicted_cost() {
    let desk = Desk::new();
    desk.write(
        "and.txt",
        include_str!("../../../engine/tests/common/and.txt"),
    );
    let flags = "circuit and.txt --access 2,1 --input 1:1 --input 2:1";
    let [run, cost] = ["run", "cost"].map(|command| desk.json(&format!("{command} {flags}")));
    assert!(run["sharing"] == "additive" && run["engine"] == "hss" && run["route"] == "ot");
    assert!(run["checked"] == true && run["outputs"][0] == "1", "{run}");
    for field in [
        "offline_rounds",
        "offline_bytes",
        "online_rounds",
        "online_bytes",
    ] {
        assert_eq!(run[field], cost[field]);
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
fn a_batch_gives_a_single_signers_bytes_and_the_same_traffic_on_any_number_of_threads() {
    let desk = Desk::new();
    for job in [
        "eddsa --engine rss --batch 600",
        "eddsa --engine mrz --batch 7",
        "eddsa --engine hss --batch 3",
        "rescue-eddsa --batch 40",
        "lakey --engine mrz --batch 5",
    ] {
        let reports = [1, 3].map(|threads| {
            let report = desk.json(&format!(
                "run {job} --sec 40 --optimize size --check proof --threads {threads}"
            ));
            assert!(
                report["checked"] == true && report["threads"] == threads,
                "{report}"
            );
            ["offline_bytes", "online_bytes"].map(|field| report[field].as_u64().unwrap())
        });
        assert_eq!(reports[0], reports[1], "{job}");
    }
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

/// Only the least time is asserted, which a busy machine cannot break.
#[test]
fn a_network_file_slows_its_links_however_it_was_saved() {
    let desk = Desk::new();
    let mut predictions = Vec::new();
    for form in saved_forms(include_str!("../../../../Data/networks/two-sites.toml")) {
        desk.write("network.toml", form);
        predictions.push(desk.json("cost lakey --network network.toml"));
    }
    assert!(
        predictions
            .iter()
            .all(|prediction| *prediction == predictions[0])
    );
    let report = desk.json("run lakey --network network.toml");
    assert!(
        report["online_ms"].as_f64() > Some(80.0) && report["emulated_links"][1]["rtt_ms"] == 80.0
    );
    desk.write("network.toml", "[[link]]\nbetween = [1, 4]\nrtt = '1ms'");
    for command in ["run lakey", "cost lakey", "run silent-ecdsa"] {
        desk.fails(
            &format!("{command} --network network.toml"),
            2,
            "a link to party 4, but there are only",
        );
    }
    desk.fails(
        "run lakey --network moon",
        2,
        "the profiles are intercontinental, lan, regional",
    );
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
        ("eddsa --message-length 1048577", "at most 1 MiB"),
        (
            "eddsa bank.toml --message-length 1",
            "cannot be used with a file",
        ),
        ("eddsa --context x", "takes no context"),
        ("eddsa --scheme ed25519ctx", "needs a context"),
        ("eddsa --scheme ed448 --context-hex abc", "--context-hex"),
        ("eddsa --scheme rescue-ed448", "rescue-eddsa"),
        (
            "eddsa --access 4,2 --engine rss",
            "{party-1, party-2} and {party-3, party-4}",
        ),
        ("eddsa --access 21,10 --engine rss", "352716 components"),
        ("eddsa --access 2,2", "--access"),
        ("eddsa --access 2,1 --sharing shamir", "leave --sharing out"),
        ("eddsa --access three", "N,T"),
        ("eddsa --access bank.toml --sharing shamir", "threshold"),
    ] {
        desk.fails(&format!("run {flags}"), 2, cause);
    }
}
