//! `--engine hss`, and the emulated network.

use crate::Desk;

#[test]
fn both_engines_both_routes_and_the_portable_kernels_give_the_same_signature() {
    for key_type in ["ed25519", "ed448"] {
        let desk = Desk::with_key(key_type);
        desk.write("public.pem", desk.ok("pubkey"));
        desk.write("file", "a message");
        desk.ok("sign --engine rss file");
        desk.openssl_accepts("public.pem", "file", "file.sig");
        for route in ["majority", "ot"] {
            let signature = desk.piped(
                &format!("sign --engine hss --route {route} --sec 40 -"),
                b"a message",
            );
            assert_eq!(signature, desk.read("file.sig"));
        }
        for flags in ["--engine hss", "--engine mrz", "--engine rss --check proof"] {
            let signature = desk.read("file.sig");
            assert!(
                desk.command(&format!("sign {flags} file"))
                    .env("QUORATE_PORTABLE", "1")
                    .status()
                    .unwrap()
                    .success()
            );
            assert_eq!(signature, desk.read("file.sig"));
        }
    }
}

#[test]
fn circuits_without_ands_and_with_them_are_garbled() {
    let desk = Desk::new();
    for (gate, output) in [("AND", "1"), ("XOR", "0")] {
        desk.write("circuit", format!("1 3\n2 1 1\n1 1\n2 1 0 1 2 {gate}\n"));
        for route in ["majority", "ot"] {
            let report = desk.json(&format!(
                "run circuit circuit --input 1 --input 1 --engine hss --route {route}"
            ));
            assert!(
                report["outputs"][0] == output
                    && report["engine"] == "hss"
                    && report["route"] == route
            );
        }
    }
}

#[test]
fn a_message_that_is_too_long_to_garble_is_refused_before_any_is_signed() {
    let desk = Desk::with_key("ed25519");
    desk.write("short", "short");
    desk.write("long", vec![0; 1 << 20]);
    desk.fails("run eddsa long --engine hss", 2, "--engine rss");
    desk.fails("sign short long --engine hss", 2, "--engine rss");
    assert!(!desk.path("short.sig").exists());
    desk.ok("sign short --engine hss");
}

/// Only the least time is asserted, which a busy machine cannot break.
#[test]
fn no_round_is_faster_than_the_emulated_network() {
    let desk = Desk::new();
    for engine in ["rss", "hss"] {
        let report = desk.json(&format!(
            "run eddsa --scheme ed448ph --engine {engine} --network regional"
        ));
        let [rounds, ms] =
            ["online_rounds", "online_ms"].map(|field| report[field].as_f64().unwrap());
        assert!(
            report["rtt_ms"] == 20.0
                && report["bandwidth_mbit"] == 1000.0
                && ms >= 10.0 * (rounds - 1.0),
            "{report}"
        );
    }
    let report = desk.json("run lakey --network lan --bandwidth 1Mbit");
    let [bytes, ms] = ["offline_bytes", "offline_ms"].map(|field| report[field].as_f64().unwrap());
    assert!(
        report["rtt_ms"] == 0.2 && ms >= 8.0 * bytes / 3.0 / 1000.0,
        "{report}"
    );
    desk.fails("run eddsa --rtt 100", 2, "units");
    desk.fails("run eddsa --bandwidth -1Mbit", 2, "--bandwidth");
    desk.fails(
        "run eddsa --network moon",
        2,
        "intercontinental, lan, regional",
    );
}
