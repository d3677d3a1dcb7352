//! `status --json`, `serve --metrics`, the log, and the audit log with `quorate audit`.

use std::io::{Read, Write};
use std::time::Duration;

use quorate_net::{Identity, Stream};
use serde_json::json;

use crate::Desk;
use crate::failures::wait_until;
use crate::gateway::http;

impl Desk {
    /// Calls party 1 as the holder of the identity in `folder`.
    fn call_as(&self, folder: &str) -> Stream {
        let text = |name: &str| String::from_utf8(self.read(name)).unwrap();
        let public: toml::Table = text(&format!("{folder}/identity.toml")).parse().unwrap();
        let identity = Identity {
            certificate: public["certificate"].as_str().unwrap().into(),
            key: text(&format!("{folder}/tls.key")).into(),
        };
        Stream::dial_anyone(
            &identity,
            &text("c/party-1.address"),
            Duration::from_secs(120),
        )
        .unwrap()
    }
}

#[test]
fn a_monitor_and_the_audit_log_see_requests_locks_and_a_party_that_is_down() {
    let desk = Desk::with_key("ed448");
    let (_first, address) = desk.announced("serve c/party-1 --metrics 127.0.0.1:0", "http://");
    let get = |page| http(&address, format!("GET /{page} HTTP/1.0\r\n\r\n").as_bytes());
    wait_until(|| get("health").1.contains("too few parties"));
    let [second, _third] = ["c/party-2", "c/party-3"].map(|folder| desk.serve(folder));
    wait_until(|| get("health") == (200, "ok\n".into()));
    desk.piped("sign -", b"x");
    desk.fails("keygen --key k --type ed448", 2, "already");
    let status = desk.json("status");
    assert!(
        status["ok"] == true
            && status["keys"][0]["type"] == "ed448"
            && status["parties"][2]["state"] == "up"
    );

    drop(second);
    wait_until(|| get("metrics").1.contains("quorate_party_up{party=\"2\"} 0"));
    desk.shift_share(2);
    let _second = desk.serve("c/party-2");
    desk.fails("sign -", 4, "locked");
    let status: serde_json::Value =
        serde_json::from_str(&desk.fails("status --json", 4, "locked")).unwrap();
    assert!(
        status["ok"] == false && status["keys"][0]["locks"][0]["party"] == 1,
        "{status}"
    );
    assert!(
        get("health").0 == 503
            && get("health").1.contains("1 of its keys are locked")
            && get("other").0 == 404
    );
    let metrics = get("metrics").1;
    for line in [
        "quorate_healthy 0",
        "quorate_keys{state=\"locked\"} 1",
        "quorate_requests_total{action=\"sign\",outcome=\"done\"} 1",
        "quorate_requests_total{action=\"sign\",outcome=\"failed\"} 1",
        "quorate_requests_total{action=\"keygen\",outcome=\"denied\"} 1",
        "quorate_request_seconds_count{action=\"sign\"} 1",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line}: {metrics}"
        );
    }
    desk.ok("unlock c/party-1");

    let [requests, outcomes] = ["request", "outcome"].map(|event| desk.events(1, event));
    assert!(
        requests[0]["from"]
            .as_str()
            .unwrap()
            .starts_with("127.0.0.1:")
    );
    assert!(outcomes[0]["request"] == requests[0]["line"] && outcomes[0]["outcome"] == "done");
    assert!(
        outcomes[1]["request"] == requests[2]["line"]
            && outcomes[1]["error"].as_str().unwrap().contains("locked")
    );
    assert_eq!(desk.events(1, "lock")[0]["parties"], json!([1, 2, 3]));
    assert_eq!(desk.events(1, "unlock")[0]["key"], "k");
    desk.ok("audit c/party-1");
    for line in desk.log().lines() {
        let words = Vec::from_iter(line.split(' '));
        assert!(
            humantime::parse_rfc3339(words[0]).is_ok()
                && ["INFO", "WARN", "ERROR"].contains(&words[1]),
            "{line}"
        );
    }
}

#[test]
fn strangers_policies_and_other_releases_are_on_record() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.ok("identity d --name second");
    let _party = desk.serve("c/party-1");
    for _ in 0..30 {
        _ = desk.call_as("d").read(&mut [0]);
    }
    let strangers = desk.events(1, "stranger");
    assert!((10..30).contains(&strangers.len()) && strangers[0]["certificate"].is_string());

    desk.ok("allow c/party-1 d/identity.toml --action sign --key k");
    let path = "c/party-1/policy.toml";
    desk.write(
        path,
        String::from_utf8(desk.read(path))
            .unwrap()
            .replace("least_sec = 40", "least_sec = 80"),
    );
    // This is how a client and a peer of the first release greet.
    let greeting = [1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
    let mut client = desk.call_as("d");
    client.write_all(&greeting).unwrap();
    let mut answer = [0; 130];
    client.read_exact(&mut answer).unwrap();
    let both = concat!(
        "runs an earlier Quorate (protocol 1), but this party runs Quorate ",
        env!("CARGO_PKG_VERSION")
    );
    assert!(String::from_utf8_lossy(&answer).contains(&format!("the client {both}")));
    desk.call_as("c/party-2").write_all(&greeting).unwrap();
    wait_until(|| desk.log().contains(&format!("ERROR party-2 {both}")));

    let policies = desk.events(1, "policy");
    assert!(
        policies.len() == 2
            && policies[0]["added"]["allow"]["client"] == "second"
            && policies[1]["found"]["least_sec"] == 80
    );
}

#[test]
fn the_audit_log_of_version_2_checks_until_a_line_is_changed_or_cut_out() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.outside(concat!(
        "cp -rT ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/audit-2 c/party-1"
    ));
    let report = desk.ok("audit c/party-1");
    assert!(report.contains("from line 1 "), "{report}");
    desk.outside("gzip c/party-1/audit.log.1");
    desk.ok("allow c/party-1 c/client/identity.toml --action sign --key k");
    desk.ok(&format!(
        "audit c/party-1 --expect {}",
        report.split_whitespace().last().unwrap()
    ));
    let log = String::from_utf8(desk.read("c/party-1/audit.log")).unwrap();
    for (text, cause) in [
        (&log.replacen("done", "failed", 1)[..], "has been changed"),
        (log.split_once('\n').unwrap().1, "lines are missing"),
    ] {
        desk.write("c/party-1/audit.log", text);
        desk.fails("audit c/party-1", 4, cause);
    }
}
