//! Silent ECDSA, as its users run it.

use std::net::TcpListener;

use itertools::Itertools;

use crate::Desk;

/// Two parties with twelve tuples, whose parameters are far too small to be secure.
pub fn small() -> Desk {
    let desk = Desk::new();
    desk.outside(concat!(
        "cp -r ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/silent-1 s"
    ));
    desk.write("m", "message");
    desk
}

impl Desk {
    #[track_caller]
    pub fn openssl_accepts_ecdsa(&self, public_key: &str, file: &str, signature: &str) {
        self.outside(&format!(
            "openssl dgst -sha256 -verify {public_key} -signature {signature} {file}"
        ));
    }

    /// The count in a party's file.
    fn used(&self, party: usize) -> u8 {
        self.read(&format!("s/party-{party}/used"))[12]
    }
}

/// The `r` of a signature, which tells its tuple.
pub fn nonce(der: &[u8]) -> Vec<u8> {
    der[4..][..der[3].into()].to_vec()
}

#[test]
fn three_parties_are_dealt_expand_and_sign_and_openssl_verifies() {
    let desk = Desk::new();
    let public_key = desk.ok("silent deal s --parties 3 --tuples 10 --lpn 8,5");
    assert!(
        public_key.as_bytes() == desk.read("s/public.pem")
            && crate::mode(&desk.path("s/party-2/seed")) == 0o600
    );
    desk.fails("silent deal s", 2, "not empty");
    ["a", "b"].iter().for_each(|name| desk.write(name, name));
    desk.fails("silent sign s a", 2, "has not been expanded");
    desk.ok("silent expand s");
    desk.ok("silent sign s a b");
    ["a", "b"]
        .iter()
        .for_each(|name| desk.openssl_accepts_ecdsa("s/public.pem", name, &format!("{name}.sig")));
    desk.ok("verify --pubkey s/public.pem a");
    assert_eq!(
        desk.ok("silent status s")
            .matches(": expanded, 4766 of 4768 tuples left")
            .count(),
        3
    );
    desk.outside("mv s/party-3 away");
    desk.fails("silent sign s a", 2, "are for 3 parties");
}

#[test]
fn run_reports_its_cost() {
    let desk = Desk::new();
    desk.write("m", "message");
    let report = desk.json("run silent-ecdsa m --lpn 8,5 --tuples 1 --batch 3 --runs 2 --out out");
    assert!(report["checked"] == true && report["tuples"] == 4768 && report["online_rounds"] == 4);
    assert_eq!(report["online_bytes"], 2 * (40 + 3 * 130));
    desk.openssl_accepts_ecdsa("out/public.pem", "m", "out/message.sig");
    desk.fails("run silent-ecdsa --parties 1", 2, "--parties is 2 to 16");
    desk.fails("run silent-ecdsa --tuples 99999999", 2, "--tuples is 1 to");
    desk.fails("run silent-ecdsa --lpn 1,1", 2, "4,16");
    desk.fails(
        "run silent-ecdsa --backend scale",
        2,
        "--backend does not apply",
    );
}

#[test]
fn seeds_of_version_1_expand_as_they_did_and_signers_at_once_share_no_tuple_until_they_run_out() {
    let desk = small();
    let tuples = desk.read("s/party-1/tuples");
    desk.write("s/party-1/tuples", &tuples[..100]);
    desk.fails("silent sign s m", 4, "run `quorate silent expand`");
    desk.ok("silent expand s/party-1");
    assert_eq!(desk.read("s/party-1/tuples"), tuples);

    let sign = || nonce(&desk.piped("silent sign s -", b"message"));
    let nonces = std::thread::scope(|scope| {
        [(); 11]
            .map(|()| scope.spawn(sign))
            .map(|signer| signer.join().unwrap())
    });
    assert!(nonces.iter().all_unique());
    desk.ok("silent expand s");
    desk.fails("silent sign s m m", 2, "run out: 1 of 12 are left");
    assert!(!desk.path("m.sig").exists() && !nonces.contains(&sign()));
    desk.fails("silent sign s m", 2, "run out: 0 of 12");
}

#[test]
fn a_damaged_seed_or_a_lost_count_signs_nothing() {
    for (file, cause) in [
        ("seed", "party-2/seed: the seed is damaged"),
        ("used", "no tuple is safe"),
    ] {
        let desk = small();
        let path = format!("s/party-2/{file}");
        desk.write(&path, &desk.read(&path)[1..]);
        desk.fails("silent sign s m", 4, cause);
        assert!(!desk.path("m.sig").exists() && desk.used(1) == 0);
    }
}

#[test]
fn a_lock_holds_until_it_is_lifted_and_a_count_that_cannot_be_read_is_not_called_lost() {
    let desk = small();
    desk.write("s/party-2/locked", "a check failed");
    desk.fails(
        "silent sign s m",
        4,
        "party-2: the key is locked, because a check failed",
    );
    desk.fails("silent status s", 4, "silent unlock");
    desk.ok("silent unlock s/party-2");
    desk.write("s/party-2/.tmpAbCdEf", "what a killed expansion left");
    desk.ok("silent expand s");
    desk.ok("silent sign s m");
    assert!(desk.used(1) == 1 && !desk.path("s/party-2/.tmpAbCdEf").exists());
    desk.outside("rm s/party-1/used");
    desk.outside("mkdir s/party-1/used");
    desk.fails("silent status s", 3, "Is a directory");
}

#[test]
fn each_party_signs_from_its_own_command() {
    let desk = small();
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = ports
        .map(|listener| format!("--address {}", listener.local_addr().unwrap()))
        .join(" ");
    let [first, second] = std::thread::scope(|scope| {
        let sign = |party| format!("silent sign s/party-{party} {addresses} -");
        let desk = &desk;
        [1, 2]
            .map(sign)
            .map(|line| scope.spawn(move || desk.piped(&line, b"message")))
            .map(|party| party.join().unwrap())
    });
    assert_eq!(first, second);
    desk.write("m.sig", first);
    desk.openssl_accepts_ecdsa("s/public.pem", "m", "m.sig");
}

#[test]
fn a_kill_at_any_change_to_a_file_never_lets_a_tuple_serve_twice() {
    let start = small();
    start.outside(concat!(
        "cc -shared -fPIC -o fault.so ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/fault.c"
    ));
    let first = nonce(&small().piped("silent sign s -", b"message"));
    for party in [1, 2] {
        let struck = |step: usize| {
            let desk = small();
            let mut command = desk.command("silent sign s m --timeout 5");
            command
                .env("LD_PRELOAD", start.path("fault.so"))
                .env("FAULT_STEP", step.to_string())
                .env("FAULT_MARK", desk.path("struck"));
            command
                .env("FAULT_PARTY", format!("s/party-{party}"))
                .env("FAULT_KILL", "1");
            let signed = command.output().unwrap().status.success();
            let marks = [1, 2].map(|party| desk.used(party));
            let next = nonce(&desk.piped("silent sign s -", b"another"));
            assert_eq!(next == first, marks == [0, 0], "step {step}");
            assert!(!signed || marks == [1, 1]);
            desk.path("struck").exists().then_some(marks[party - 1])
        };
        let marks = (1..).map_while(struck).collect_vec();
        assert!(
            marks.is_sorted() && marks[0] == 0 && marks.ends_with(&[1]),
            "{marks:?}"
        );
    }
}

#[test]
fn a_folder_that_was_restored_or_copied_signs_nothing() {
    for restore in [
        &["rm -r s", "tar -xpf backup.tar"][..],
        &["tar -xpf backup.tar"],
        &["cp copy/party-1/used s/party-1/used"],
        &["rm -r s", "mv links s"],
    ] {
        for state in ["state", "nothing"] {
            let desk = small();
            desk.ok("silent expand s");
            ["tar -cf backup.tar s", "cp -a s copy", "cp -al s links"]
                .iter()
                .for_each(|line| _ = desk.outside(line));
            desk.fails("silent sign copy m", 4, "restored, copied or moved");
            desk.ok("silent sign s m");
            restore.iter().for_each(|line| _ = desk.outside(line));
            // The binding alone notices, for a user who has no second count.
            desk.outside(&format!("rm -rf {state}"));
            for line in ["sign s m", "expand s", "status s"] {
                desk.fails(&format!("silent {line}"), 4, "restored");
            }
        }
    }
}

#[test]
fn the_second_count_notices_a_copy_that_was_never_bound_and_outranks_the_operators_word() {
    let desk = small();
    desk.outside("cp -a s released");
    desk.ok("silent sign s m");
    desk.fails(
        "silent sign released m",
        4,
        "counts 0 used tuples, but this party has used 1",
    );
    desk.fails("silent moved released/party-1", 4, "restored or copied");
}

#[test]
fn a_folder_can_be_moved_before_its_expansion_and_afterwards_on_its_operators_word() {
    let desk = Desk::new();
    desk.write("m", "message");
    desk.ok("silent deal dealt --lpn 8,5");
    desk.outside("cp -r dealt s");
    desk.ok("silent expand s");
    let first = nonce(&desk.piped("silent sign s -", b"message"));
    ["cp -r s/party-2 far", "rm -r s/party-2", "mv far s/party-2"]
        .iter()
        .for_each(|line| _ = desk.outside(line));
    desk.fails("silent sign s m", 4, "quorate silent moved s/party-2");
    desk.fails("silent moved s", 2, "one party's folder");
    desk.ok("silent moved s/party-2");
    assert_ne!(nonce(&desk.piped("silent sign s -", b"message")), first);
}

#[test]
fn a_count_of_version_2_opens() {
    let desk = small();
    desk.write(
        "s/party-1/used",
        include_bytes!("../fixtures/silent-used-2"),
    );
    desk.ok("silent moved s/party-1");
    assert!(
        desk.ok("silent status s/party-1")
            .contains("9 of 12 tuples left")
    );
}
