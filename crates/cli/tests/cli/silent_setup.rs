//! Silent ECDSA without a dealer: `setup` and `refill`.

use std::net::TcpListener;
use std::process::Output;

use itertools::Itertools;
use quorate_testkit::{is_thorough, sample};

use crate::Desk;
use crate::silent::{nonce, small};

impl Desk {
    /// Signs `m` with the parties in `s`, has OpenSSL verify that, and gives the nonce.
    #[track_caller]
    fn signs(&self) -> Vec<u8> {
        self.ok("silent sign s m");
        self.openssl_accepts_ecdsa("s/public.pem", "m", "m.sig");
        nonce(&self.read("m.sig"))
    }

    /// Runs `line` as each of two parties at once, with its number in place of `#`.
    fn both(&self, line: &str) -> [Output; 2] {
        let run = |party: &str| self.command(&line.replace('#', party)).output().unwrap();
        std::thread::scope(|scope| {
            ["1", "2"]
                .map(|party| scope.spawn(move || run(party)))
                .map(|party| party.join().unwrap())
        })
    }

    /// Runs `line`, while `party` or else the command is killed at this `step` of its changes to files. It tells whether it was.
    fn is_killed(&self, line: &str, party: Option<usize>, step: usize) -> bool {
        self.outside(concat!(
            "cc -shared -fPIC -o fault.so ",
            env!("CARGO_MANIFEST_DIR"),
            "/tests/fixtures/fault.c"
        ));
        let mut command = self.command(line);
        command
            .env("LD_PRELOAD", self.path("fault.so"))
            .env("FAULT_KILL", "1");
        command
            .env("FAULT_STEP", step.to_string())
            .env("FAULT_MARK", self.path("struck"));
        let output = command
            .envs(party.map(|party| ("FAULT_PARTY", format!("s/party-{party}"))))
            .output()
            .unwrap();
        let is_killed = self.path("struck").exists();
        assert!(output.status.success() != is_killed && (output.stdout.is_empty() || !is_killed));
        is_killed
    }
}

fn free_addresses() -> [String; 2] {
    [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|port| port.local_addr().unwrap().to_string())
}

#[test]
fn parties_set_up_a_key_and_refill_it_and_openssl_verifies() {
    if !is_thorough() {
        return quorate_testkit::skip("QUORATE_THOROUGH is not set");
    }
    for parties in [2, 3] {
        let desk = Desk::new();
        desk.write("m", "message");
        let public_key = desk.ok(&format!("silent setup s --parties {parties} --lpn 8,5"));
        assert_eq!(public_key.as_bytes(), desk.read("s/public.pem"));
        desk.fails("silent setup s", 2, "not empty");
        desk.ok("silent expand s");
        let first = desk.signs();
        desk.ok("silent refill s --tuples 5000");
        assert_ne!(desk.signs(), first);
        assert_eq!(
            desk.ok("silent status s").matches("5047 of 5048").count(),
            parties
        );
    }
    let report = Desk::new().json("run silent-ecdsa --setup joint --lpn 8,5");
    let [bytes, each] =
        ["setup_bytes", "setup_bytes_per_tuple"].map(|field| report[field].as_u64().unwrap());
    assert!(
        report["checked"] == true
            && report["setup_rounds"].is_u64()
            && each == bytes.div_ceil(4768)
    );
}

#[test]
fn each_operator_sets_up_from_an_identity_of_their_own() {
    let desk = Desk::new();
    desk.write("m", "message");
    let addresses = free_addresses();
    for (party, address) in (1..).zip(&addresses) {
        desk.ok(&format!(
            "identity s/party-{party} --name p{party} --address {address}"
        ));
    }
    let setup = "silent setup s/party-# --identity s/party-1/identity.toml --identity s/party-2/identity.toml --lpn 8,5";
    let first = setup.replace('#', "1");
    desk.fails(&first.replace("party-2", "party-1"), 2, "given twice");
    for output in desk.both(&format!("{setup} --tuples #0000")) {
        assert!(
            output.status.code() == Some(3)
                && String::from_utf8_lossy(&output.stderr).contains("another request")
        );
    }

    let [one, other] = desk.both(setup);
    assert!(one.status.success() && other.status.success() && one.stdout == other.stdout);
    assert_eq!(one.stdout, desk.read("s/party-2/public.pem"));
    desk.write("s/public.pem", one.stdout);
    desk.fails(&first, 2, "already has a key");
    // The second party is as a kill would leave it, just after the first had reported the key.
    desk.outside("mv s/party-2/seed s/party-2/seed.next");
    desk.outside("rm s/party-2/used s/party-2/public.pem");
    desk.fails(
        "silent status s/party-2",
        2,
        "save that as s/party-2/public.pem",
    );
    desk.outside("cp s/public.pem s/party-2");
    desk.ok("silent expand s");
    desk.signs();
}

#[test]
fn a_dealt_key_of_version_1_that_was_restored_goes_on_by_a_refill() {
    let desk = small();
    desk.ok("silent expand s");
    desk.outside("cp -a s backup");
    let first = desk.signs();
    ["rm -r s", "mv backup s"]
        .iter()
        .for_each(|line| _ = desk.outside(line));
    desk.fails("silent sign s m", 4, "`quorate silent refill`");
    desk.fails("silent refill s --tuples 99999999", 2, "--tuples is 1 to");
    desk.write("s/party-1/making", "");
    let other = std::fs::File::open(desk.path("s/party-1/making")).unwrap();
    other.lock().unwrap();
    desk.fails("silent refill s", 3, "another set-up or refill");
    drop(other);
    desk.ok("silent refill s");
    assert!(desk.signs() != first && desk.read("s/party-1/seed").starts_with(b"QUORSEED\x02"));
    desk.write("s/party-2/locked", "a check failed");
    desk.fails("silent refill s", 4, "locked");
}

#[test]
fn a_party_on_its_own_host_that_missed_the_end_of_a_refill_catches_up() {
    let desk = small();
    let addresses = free_addresses()
        .map(|address| format!("--address {address}"))
        .join(" ");
    desk.outside("cp -r s/party-2 old");
    assert!(
        desk.both(&format!("silent refill s/party-# {addresses}"))
            .iter()
            .all(|output| output.status.success())
    );
    for line in [
        "mv s/party-2/seed old/seed.next",
        "rm -r s/party-2",
        "mv old s/party-2",
    ] {
        desk.outside(line);
    }
    let [_, behind] = desk.both(&format!("silent sign s/party-# m {addresses}"));
    assert!(String::from_utf8_lossy(&behind.stderr).contains("run `quorate silent expand`"));
    desk.ok("silent expand s/party-2");
    desk.signs();
}

#[test]
fn a_kill_at_any_step_of_a_refill_leaves_the_old_tuples_or_the_new() {
    let mut left = Vec::new();
    for party in [1, 2] {
        for step in sample(party.., 5) {
            let desk = small();
            let first = desk.signs();
            let is_killed = desk.is_killed("silent refill s --timeout 5", Some(party), step);
            desk.ok("silent expand s");
            assert_ne!(desk.signs(), first);
            let status = desk.ok("silent status s");
            left.push(
                status
                    .lines()
                    .map(|line| line.split_once(": ").unwrap().1.to_owned())
                    .all_equal_value()
                    .unwrap(),
            );
            if !is_killed {
                break;
            }
        }
    }
    assert!(
        left.iter().unique().eq([
            "expanded, 10 of 12 tuples left",
            "expanded, 4767 of 4768 tuples left"
        ]),
        "{left:?}"
    );
}

#[test]
fn a_kill_at_any_step_of_a_set_up_reports_no_key_and_leaves_a_folder_to_try_again_in() {
    if !is_thorough() {
        return quorate_testkit::skip("QUORATE_THOROUGH is not set");
    }
    for party in [Some(2), None] {
        let desk = Desk::new();
        desk.write("m", "message");
        let is_killed = |&step: &usize| {
            _ = std::fs::remove_dir(desk.path("struck"));
            // The command can be killed just after it has finished the folder.
            !desk.path("s/public.pem").exists()
                && desk.is_killed("silent setup s --lpn 8,5 --timeout 5", party, step)
        };
        assert!((1..).take_while(is_killed).count() > 3);
        desk.ok("silent expand s");
        desk.signs();
    }
}

#[test]
fn seeds_of_version_2_expand_as_they_did() {
    let desk = Desk::new();
    desk.write("m", "message");
    desk.outside(concat!(
        "cp -r ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/silent-2 s"
    ));
    (1..=2).for_each(|party| _ = desk.ok(&format!("silent moved s/party-{party}")));
    let tuples = desk.read("s/party-2/tuples");
    desk.ok("silent expand s");
    assert_eq!(desk.read("s/party-2/tuples"), tuples);
    desk.signs();
}
