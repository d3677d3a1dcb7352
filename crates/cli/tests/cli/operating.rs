//! What an operator expects of a server: signals, rates, logs, addresses, messages and the Debian package.

use std::process::{Command, Stdio};

use quorate_client::{Cancel, Client, ErrorKind, Key, Settings};
use rustix::process::Signal;

use crate::Desk;
use crate::failures::wait_until;
use crate::served::Daemon;

#[test]
fn a_moved_audit_log_is_followed_by_a_new_one_and_a_faulty_policy_is_logged() {
    let desk = Desk::with_key("ed448");
    let parties = desk.serve_all("c", 3);
    let lines = |file: &str| desk.read(file).split(|&byte| byte == b'\n').count() - 1;
    let audit = "c/party-3/audit.log";
    desk.piped("sign -", b"first");
    desk.outside(&format!("mv {audit} first.log"));
    desk.piped("sign -", b"second");
    desk.outside(&format!("mv {audit} second.log"));
    parties[2].signal(Signal::HUP);
    wait_until(|| desk.log().contains("opened the audit log again"));
    assert_eq!(["first.log", "second.log", audit].map(lines), [2, 2, 0]);
    desk.fails("audit c/party-3", 4, "if its file has been moved");
    desk.ok("audit c/party-3 second.log first.log");

    let path = "c/party-3/policy.toml";
    let policy = String::from_utf8(desk.read(path)).unwrap();
    desk.write(path, policy.replace("least_sec = 40", "least_sec = forty"));
    parties[2].signal(Signal::HUP);
    wait_until(|| {
        desk.log()
            .contains("party-3/policy.toml: line 2, column 13")
    });
    let client = Client::connect(desk.path("c")).unwrap();
    let refusal = client.sign(Key::named("k"), &["x"]).unwrap_err();
    assert_eq!(
        (refusal.kind, refusal.to_string().as_str()),
        (
            ErrorKind::Refused,
            "party-3: it refused the request: its policy.toml cannot be read; the party's own log says why"
        )
    );
    assert!(
        desk.fails("status", 3, "policy.toml")
            .contains("party-3: refuses")
    );
    assert_eq!(desk.log().matches("line 2, column 13").count(), 1);

    desk.write(path, policy.replace("BEGIN CERTIFICATE", "BEGIN"));
    desk.fails("sign -", 3, "does not name it");
    assert!(desk.log().contains("its certificate is damaged"));
    desk.write(path, policy);
    client.sign(Key::named("k"), &["x"]).unwrap();
}

#[test]
fn a_refusal_names_the_rate_that_would_do_and_a_second_allow_gives_it() {
    let desk = Desk::with_key("ed448");
    let _parties = desk.serve_all("c", 3);
    desk.second_client();
    let allow = |flags: &str| {
        for party in 1..=3 {
            desk.ok(&format!(
                "allow c/party-{party} d/client/identity.toml {flags}"
            ));
        }
    };
    let path = "c/party-1/policy.toml";
    let policy = || String::from_utf8(desk.read(path)).unwrap();
    allow("--action sign --key * --rate 10");
    desk.write(
        path,
        policy().replace("rate = 10\n", "rate = 10 # agreed in May\n"),
    );
    desk.write("file", [0; 10_000]);
    let sign = "sign --committee d --key k file";
    let refusal = || String::from_utf8(desk.command(sign).output().unwrap().stderr).unwrap();
    let advice = refusal();
    assert!(advice.contains("--scheme ed448ph"), "{advice}");
    let needed: u32 = advice
        .split(['`', ' '])
        .skip_while(|&word| word != "--rate")
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();

    allow(&format!("--action sign --key * --rate {}", needed - 1));
    assert!(policy().contains(&format!("rate = {} # agreed in May", needed - 1)));
    // A rule without a rate changes none.
    allow("--action sign,pubkey --key k");
    desk.fails(sign, 2, &format!("--rate {needed}"));
    allow(&format!("--action sign --key k --rate {needed}"));
    assert!(!refusal().contains("units of work"));
    allow("--action sign --key k --rate 1000000");
    wait_until(|| refusal().contains("wrote"));
    assert_eq!(policy().matches("client = \"second\"").count(), 3);
}

#[test]
fn a_long_request_stops_when_it_is_cancelled_and_keeps_no_party_from_stopping() {
    let desk = Desk::with_key("ed25519");
    let key = Key::named("k");
    let mut parties = desk.serve_all("c", 3);
    let cancel = Cancel::default();
    let cancelling = cancel.clone();
    let settings = Settings {
        progress: std::sync::Arc::new(move |done| {
            if done > 0.0 {
                cancelling.set()
            }
        }),
        timeout: std::time::Duration::from_secs(120),
        ..Settings::default()
    };
    let client = Client::open(desk.path("c"), settings).unwrap();
    let scheme = client.scheme(key).unwrap();
    let signed = client.sign_unless(&cancel, key, scheme, &[], &[vec![0; 1 << 20]]);
    assert_eq!(signed.unwrap_err().kind, ErrorKind::Cancelled);
    wait_until(|| desk.log().matches("a long request has ended").count() == 3);

    desk.write("long", vec![0; 1 << 20]);
    let mut long = Daemon(
        desk.command("sign long")
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until(|| desk.events(2, "request").len() == 2);
    client.sign(key, &["short"]).unwrap();
    parties.remove(1).stop();
    assert_eq!(long.0.wait().unwrap().code(), Some(3));

    // A client that was made while a party was down dials it too.
    let early = Client::connect(desk.path("c")).unwrap();
    parties.push(desk.serve("c/party-2"));
    assert_eq!(early.sign(key, &["again"]), client.sign(key, &["again"]));
    assert!(early.names().is_ok());
}

#[test]
fn a_failed_check_in_a_long_request_locks_the_key() {
    let desk = Desk::with_key("ed25519");
    let path = "c/party-2/keys/k.share";
    let mut body = desk.read(path);
    body.truncate(body.len() - 32);
    *body.last_mut().unwrap() ^= 1;
    desk.write(path, [&body[..], blake3::hash(&body).as_bytes()].concat());
    let _parties = desk.serve_all("c", 3);
    desk.write("long", [0; 5000]);
    desk.fails("sign long", 4, "now locked");
    assert_eq!(
        desk.fails("status", 4, "locked")
            .matches("locked at")
            .count(),
        3
    );
}

#[test]
fn files_of_mixed_lengths_get_the_signatures_that_openssl_makes() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.outside("openssl genpkey -algorithm ed25519 -out key.pem");
    desk.ok("keygen --key k --type ed25519 --import key.pem");
    let names = [1, 900, 79, 80, 2, 500].map(|len| {
        desk.write(&format!("f{len}"), quorate_testkit::bytes(len, len));
        format!("f{len}")
    });
    desk.ok(&format!("sign {}", names.join(" ")));
    for name in names {
        let expected = desk.outside(&format!(
            "openssl pkeyutl -sign -rawin -inkey key.pem -in {name}"
        ));
        assert_eq!(desk.read(&format!("{name}.sig")), expected);
    }
}

#[test]
fn status_says_what_a_wrong_folder_is() {
    let desk = Desk::new();
    desk.ok("init c");
    let advice = format!("give --committee {}", desk.path("c").display());
    for folder in ["c/party-1", "c/client", "c/committee.toml"] {
        desk.fails(&format!("status --committee {folder}"), 2, &advice);
    }
    desk.outside("mv c/party-1 party");
    desk.fails(
        "status --committee party",
        2,
        "one party's folder; --committee takes a client's folder",
    );
}

#[test]
fn users_text_reaches_the_terminal_as_text_and_no_message_is_endless() {
    let desk = Desk::with_key("ed448");
    let name = "a\x1b]0;title\x07\x08\u{9b}\u{202e}z";
    desk.write(name, "x");
    desk.write("key.pem", desk.ok("pubkey"));
    desk.write(
        "named.toml",
        "parties = [\"a\\u001b[2J\", \"b\", \"c\"]\nunqualified = [[\"d\\r\\u001b[2J\"]]",
    );
    desk.write(
        "value.toml",
        format!("parties = 3\ncorrupt = \"{}\"", "x".repeat(800_000)),
    );
    desk.write(
        "line.toml",
        format!("version = 1\n{} secret", "x".repeat(800_000)),
    );
    for line in [
        format!("sign {name}"),
        format!("verify --pubkey key.pem {name}"),
        format!("sign {name}.missing"),
        format!("sign --engine {name} file"),
        format!("sign --timeout {} file", "9".repeat(100_000)),
        name.into(),
        "init d --access named.toml".into(),
        "init d --access value.toml".into(),
        "init d --access line.toml".into(),
        "allow c/party-1 line.toml --action sign --key k".into(),
    ] {
        let output = desk
            .command(&line)
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let is_text = |letter: char| letter == '\n' || (letter.is_ascii() && !letter.is_control());
        assert!(
            (10..3000).contains(&shown.len()) && shown.chars().all(is_text),
            "{shown:?}"
        );
        assert!(!shown.contains("secret"));
    }
}

/// What `script` prints, as root of new network and mount namespaces, with the binary as `$0`.
fn in_namespaces(desk: &Desk, script: &str) -> Option<String> {
    let unshare = |script: &str| {
        let mut command = Command::new("unshare");
        command.args("--map-root-user --net --mount --pid --fork --kill-child bash -ec".split(' '));
        command
            .arg(script)
            .arg(env!("CARGO_BIN_EXE_quorate"))
            .current_dir(desk.path(""))
            .output()
    };
    if !unshare("ip link set lo up; ip address add 2001:db8::1 dev lo")
        .is_ok_and(|output| output.status.success())
    {
        quorate_testkit::skip("this machine makes no namespaces with IPv6");
        return None;
    }
    let output = unshare(script).unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).ok()
}

#[test]
fn a_host_name_is_served_whichever_family_its_address_has() {
    let desk = Desk::new();
    desk.write("hosts", "2001:db8::1 p1.test p2.test\n192.0.2.1 p3.test\n");
    let script = r#"
        ip link set lo up; ip address add 2001:db8::1 dev lo nodad; ip address add 192.0.2.1 dev lo
        mount --bind hosts /etc/hosts
        for i in 1 2 3; do "$0" identity p$i --name p$i --address p$i.test:744$i; done
        "$0" identity c/client --name laptop
        "$0" assemble p{1,2,3}/identity.toml --out c/committee.toml
        for i in 1 2 3; do
            "$0" join p$i c/committee.toml
            "$0" allow p$i c/client/identity.toml --action sign --key k
            "$0" serve p$i 2>log$i &
        done
        timeout 60 sh -c 'until grep -q working log1; do sleep 0.1; done'
        "$0" status --committee c"#;
    if let Some(status) = in_namespaces(&desk, script) {
        assert_eq!(status.matches(": up").count(), 3);
    }
}

#[test]
fn the_debian_package_restarts_parties_on_upgrade_and_stops_them_on_removal() {
    let desk = Desk::new();
    let script = format!(
        r#"
        mount -t tmpfs none /run; mkdir -p /run/systemd/system
        systemctl() {{ echo "$*"; }}; getent() {{ :; }}; install() {{ :; }}
        step() {{ echo "$*:"; (. "{}/../../packaging/$1" "${{@:2}}"); }}
        step postinst configure ''; step prerm upgrade 2; step postinst configure 1; step prerm remove"#,
        env!("CARGO_MANIFEST_DIR")
    );
    if let Some(calls) = in_namespaces(&desk, &script) {
        assert_eq!(
            Vec::from_iter(calls.lines()),
            [
                "postinst configure :",
                "daemon-reload",
                "prerm upgrade 2:",
                "postinst configure 1:",
                "daemon-reload",
                "try-restart quorate@*.service",
                "prerm remove:",
                "stop quorate@*.service"
            ]
        );
    }
}
