//! `quorate serve`, with its policy and audit log, parties that are away, and the client library.

use std::process::{Child, Stdio};

use quorate_client::{Client, Curve, Key};
use rustix::process::{Pid, Signal, kill_process};

use crate::failures::wait_until;
use crate::{Desk, saved_forms};

/// A process that is killed when the test ends.
pub struct Daemon(pub Child);

impl Daemon {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Desk {
    /// Starts a command that goes on, and waits until it has made `file`.
    pub fn start(&self, line: &str, file: &str) -> Daemon {
        let _ = std::fs::remove_file(self.path(file));
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let daemon = Daemon(
            self.command(line)
                .stdin(Stdio::null())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
        wait_until(|| self.path(file).exists());
        daemon
    }

    /// What the commands that were started have written to standard error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.read("log")).into()
    }

    /// Starts a command that goes on, and gives the address that it logs after `announcement`.
    pub fn announced(&self, line: &str, announcement: &str) -> (Daemon, String) {
        let before = std::fs::read(self.path("log")).map_or(0, |log| log.len());
        let daemon = self.start(line, ".");
        let address = || {
            let log = self.log();
            let (line, _) = log[before..].split_once(announcement)?.1.split_once('\n')?;
            line.split('/').next().map(String::from)
        };
        wait_until(|| address().is_some());
        (daemon, address().unwrap())
    }

    /// The lines of one kind of `event` in the audit log of a party of `c`.
    pub fn events(&self, party: usize, event: &str) -> Vec<serde_json::Value> {
        let log = self.read(&format!("c/party-{party}/audit.log"));
        let lines = serde_json::Deserializer::from_slice(&log).into_iter::<serde_json::Value>();
        lines
            .map_while(Result::ok)
            .filter(|line| line["event"] == event)
            .collect()
    }

    pub fn serve(&self, folder: &str) -> Daemon {
        self.start(&format!("serve {folder}"), &format!("{folder}.address"))
    }

    pub fn serve_all(&self, committee: &str, parties: usize) -> Vec<Daemon> {
        (1..=parties)
            .map(|party| self.serve(&format!("{committee}/party-{party}")))
            .collect()
    }

    /// A second client of the committee `c`, with the folder `d`.
    pub fn second_client(&self) {
        self.ok("identity d/client --name second");
        self.write("d/committee.toml", self.read("c/committee.toml"));
        (1..=3).for_each(|party| {
            self.write(
                &format!("d/party-{party}.address"),
                self.read(&format!("c/party-{party}.address")),
            )
        });
    }
}

#[test]
fn served_parties_sign_as_started_ones_do_and_come_back_by_themselves() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"a secret message");
    let mut parties = desk.serve_all("c", 3);
    desk.fails("serve c/party-1", 2, "being served");
    for flags in ["", "", "--engine hss", "--engine hss"] {
        assert_eq!(
            desk.piped(&format!("sign {flags} -"), b"a secret message"),
            signature
        );
    }
    desk.fails("sign --rtt 1ms -", 2, "do not emulate");
    assert_eq!(
        desk.json("run eddsa --committee c --runs 2")["checked"],
        true
    );

    drop(parties.remove(0));
    desk.fails("sign -", 3, "it needs party-1");
    assert!(desk.fails("status", 3, "party-1").contains("party-2: up"));
    parties.push(desk.serve("c/party-1"));
    assert_eq!(desk.piped("sign -", b"a secret message"), signature);

    parties.into_iter().for_each(Daemon::stop);
    assert!(!desk.path("c/party-2.address").exists() && desk.ok("status").contains("epoch 1"));
    let log = desk.log();
    assert!(
        log.contains("working with party-1, party-2, party-3")
            && log.contains("stopped")
            && !log.contains("secret message")
    );
}

#[test]
fn any_three_of_five_sign_and_two_are_told_who_is_needed() {
    let desk = Desk::new();
    desk.ok("init c --access 5,1");
    desk.ok("keygen --key k --type ed448");
    desk.ok("keygen --key master --type lakey");
    let results = || {
        (
            desk.piped("sign --key k -", b"x"),
            desk.ok("pubkey --key master --id alice"),
        )
    };
    let expected = results();
    let mut parties = desk.serve_all("c", 5);
    for place in [0, 2] {
        drop(parties.remove(place));
        assert_eq!(results(), expected);
    }
    desk.fails("keygen --key other --type ed448", 3, "all the parties");
    drop(parties.remove(0));
    desk.fails(
        "sign --key k -",
        3,
        "it needs party-1 or party-2 or party-4",
    );
    parties.push(desk.serve("c/party-1"));
    assert_eq!(results(), expected);

    drop(parties);
    std::fs::remove_dir_all(desk.path("c/party-3")).unwrap();
    assert_eq!(results(), expected);
}

#[test]
fn each_party_denies_whatever_its_policy_does_not_allow_and_records_it() {
    let desk = Desk::with_key("ed448");
    desk.ok("keygen --key master --type lakey --exportable");
    let _parties = desk.serve_all("c", 3);
    desk.second_client();
    desk.write("file", "abc");
    desk.fails("sign --committee d --key k file", 3, "does not name it");

    let allow = |party: usize, flags: &str| {
        desk.ok(&format!(
            "allow c/party-{party} d/client/identity.toml {flags}"
        ))
    };
    (1..=3).for_each(|party| _ = allow(party, "--action pubkey --key * --id users/* --rate 100"));
    (1..=2).for_each(|party| _ = allow(party, "--action sign --key k --rate 100"));
    desk.fails(
        "sign --committee d --key k file",
        3,
        "party-3: it refused the request: the policy does not let second sign",
    );
    allow(3, "--action SIGN --key k --rate 100");
    desk.ok("sign --committee d --key k file");
    desk.ok("pubkey --committee d --key master --id users/alice");
    for line in [
        "pubkey --key master --id root",
        "sign --key master --id users/alice file",
        "export --key master --id users/alice --out key",
        "delete --key k --yes",
        "refresh",
        "keygen --key new --type ed448",
    ] {
        desk.fails(
            &format!("{line} --committee d"),
            3,
            "the policy does not let",
        );
    }
    desk.fails("run lakey --committee d", 3, "measure");
    desk.write("long", [0; 24_000]);
    desk.fails("sign --committee d --key k long", 2, "units of work");
    desk.write("nearly", [0; 18_000]);
    assert!((0..3).any(|_| {
        String::from_utf8_lossy(
            &desk
                .command("sign --committee d --key k nearly")
                .output()
                .unwrap()
                .stderr,
        )
        .contains("past its rate")
    }));

    let policy = String::from_utf8(desk.read("c/party-2/policy.toml")).unwrap();
    for form in saved_forms(&policy.replace("least_sec = 40", "least_sec = 64")) {
        desk.write("c/party-2/policy.toml", form);
        desk.fails("sign --key k --sec 40 file", 3, "--sec 64");
    }
    desk.write(
        "c/party-2/policy.toml",
        policy.replace("rate = 100\n", "rate = 0\n"),
    );
    desk.fails(
        "delete --committee d --key k --yes",
        3,
        "it refused the request",
    );
    desk.fails("sign --committee d --key k file", 3, "past its rate");
    desk.write("c/party-2/policy.toml", policy.replace("actions", "action"));
    desk.fails("sign --key k file", 3, "policy.toml cannot be read");

    let lines = desk.events(3, "request");
    let digest = hex::encode(desk.outside("openssl dgst -sha256 -binary file"));
    assert!(lines[..2].iter().all(|line| line["client"] == "second"
        && line["action"] == "sign"
        && line["sha256"][0] == digest));
    assert!(
        lines[0]["denied"].is_string()
            && lines[1]["denied"].is_null()
            && lines[2]["identities"][0] == "users/alice"
    );
}

#[test]
fn no_key_is_left_behind_in_silence_and_each_may_have_its_own_rule() {
    let desk = Desk::with_key("ed448");
    desk.ok("keygen --key other --type ed448");
    desk.ok("init new");
    let _parties = [desk.serve_all("c", 3), desk.serve_all("new", 3)];
    desk.second_client();
    let allow = |key: &str| {
        (1..=3).for_each(|party| {
            _ = desk.ok(&format!(
                "allow c/party-{party} d/client/identity.toml --action refresh,reshare --key {key}"
            ))
        });
    };
    allow("k");
    for line in ["refresh", "reshare --to new"] {
        desk.fails(
            &format!("{line} --committee d"),
            3,
            "its policy hides 1 of its keys",
        );
    }
    desk.ok("refresh --committee d --key k");
    allow("other");
    desk.ok("refresh --committee d");
    let status = desk.ok("status --committee d");
    assert!(
        status.contains("k: ed448, epoch 3") && status.contains("other: ed448, epoch 2"),
        "{status}"
    );
    desk.fails(
        "reshare --committee d --to new --key k",
        0,
        "keep its parties and their backups",
    );
    desk.fails(
        "reshare --committee d --to new",
        0,
        "destroy the old parties' backups",
    );
}

#[test]
fn the_library_signs_with_stored_and_derived_keys() {
    let desk = Desk::with_key("ed25519");
    desk.ok("keygen --key master --type lakey");
    assert!(Client::connect(desk.path("c")).is_err_and(|error| error.is_unavailable()));
    let mut parties = desk.serve_all("c", 3);
    let client = Client::connect(desk.path("c")).unwrap();
    desk.write("file", "message");
    for (key, flags) in [
        (Key::named("k"), "--key k"),
        (
            Key::derived("master", b"alice", Curve::P256),
            "--key master --id alice --curve p256",
        ),
    ] {
        assert_eq!(
            hex::encode(client.public_key(key).unwrap()),
            desk.ok(&format!("pubkey {flags} --format hex")).trim()
        );
        parties.remove(1).stop();
        parties.insert(1, desk.serve("c/party-2"));
        desk.write(
            "signature",
            &client.sign(key, &["other", "message"]).unwrap()[1],
        );
        desk.write("public.pem", desk.ok(&format!("pubkey {flags}")));
        desk.openssl_accepts("public.pem", "file", "signature");
    }
    // Threads share the one client, and each gets the signature of its own message.
    let public_key =
        ed25519_dalek::VerifyingKey::try_from(&client.public_key(Key::named("k")).unwrap()[..])
            .unwrap();
    std::thread::scope(|scope| {
        for message in (0..6).map(|thread| [thread]) {
            let client = &client;
            scope.spawn(move || {
                let signature = client.sign(Key::named("k"), &[message]).unwrap().concat();
                public_key
                    .verify_strict(&message, &signature[..].try_into().unwrap())
                    .unwrap();
            });
        }
    });
    assert!(
        client.sign(Key::named("master"), &["message"]).is_err()
            && client.public_key(Key::named("none")).is_err()
    );
}

#[test]
fn completions_and_man_pages_name_the_commands() {
    let desk = Desk::new();
    assert!(
        ["bash", "zsh", "fish"]
            .iter()
            .all(|shell| desk.ok(&format!("completions {shell}")).contains("reshare"))
    );
    desk.ok("man pages");
    assert!(
        String::from_utf8(desk.read("pages/quorate-serve.1"))
            .unwrap()
            .contains("SIGTERM")
            && desk.path("pages/quorate.1").exists()
    );
}
