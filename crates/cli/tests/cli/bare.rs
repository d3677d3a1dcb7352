//! A bare quorum, structures that are not Q2, and parties that are sick or cheat.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use quorate_client::{Client, Key, Settings};
use quorate_testkit::is_thorough;
use rustix::process::Signal;

use crate::Desk;
use crate::failures::wait_until;

impl Desk {
    /// With a committee from these `flags` of `init`, and the key `k` of this type.
    fn with_committee(flags: &str, key_type: &str) -> Self {
        let desk = Self::new();
        desk.ok(&format!("init c {flags}"));
        desk.ok(&format!("keygen --key k --type {key_type}"));
        desk
    }

    fn signature(&self, flags: &str) -> Vec<u8> {
        self.piped(&format!("sign --key k {flags} -"), b"message")
    }

    /// Changes the last component in a party's share of `k`, and keeps its checksum right.
    pub fn shift_share(&self, party: usize) {
        let path = format!("c/party-{party}/keys/k.share");
        let share = self.read(&path);
        let mut body = share[..share.len() - 32].to_vec();
        let at = body.len() - 20;
        body[at] ^= 1;
        self.write(&path, [&body[..], blake3::hash(&body).as_bytes()].concat());
    }
}

#[test]
fn any_two_of_three_give_the_same_bytes_once_both_have_turned_that_on() {
    let desk = Desk::with_key("ed448");
    desk.ok("keygen --key master --type lakey --exportable");
    let results = |flags: &str| {
        let _ = std::fs::remove_file(desk.path("secret.pem"));
        desk.ok(&format!(
            "export --key master --id alice --out secret.pem {flags}"
        ));
        (desk.signature(flags), desk.read("secret.pem"))
    };
    let expected = results("");
    let turn_on = |party: usize| {
        let path = format!("c/party-{party}/policy.toml");
        desk.write(
            &path,
            [b"bare_quorum = true\n", &desk.read(&path)[..]].concat(),
        );
    };
    turn_on(1);
    desk.fails("sign --key k --with 1,3 -", 3, "`bare_quorum = true`");
    desk.fails(
        "export --key master --id alice --out other.pem --with 1,3",
        3,
        "all the parties",
    );
    [2, 3].into_iter().for_each(turn_on);
    assert_eq!(results("--with 3,1"), expected);
    assert!(
        ["--with 1,2", "--with 2,3"]
            .iter()
            .all(|flags| desk.signature(flags) == expected.0)
    );
    desk.fails("sign --key k --with 2 -", 3, "too few");
    desk.fails("sign --key k --with 2,4 -", 2, "no party 4");
    desk.fails("sign --key k --with 1,2 --engine rss -", 2, "--engine hss");
    desk.fails("refresh --with 1,2", 3, "all the parties");

    let report = desk.json("cost eddsa --access 5,2 --with 1,2,5");
    assert!(report["access"] == "3,2" && report["sharing"] == "additive");
    desk.fails("run eddsa --with 2", 2, "too few");
}

#[test]
fn a_key_lives_in_structures_that_are_not_q2_and_moves_to_and_from_them() {
    let desk = Desk::new();
    desk.ok("init c --access 2,1");
    desk.write("m", "message");
    desk.outside("openssl genpkey -algorithm ed448 -out key.pem");
    let expected = desk.outside("openssl pkeyutl -sign -rawin -inkey key.pem -in m");
    desk.ok("keygen --key k --type ed448 --import key.pem");
    desk.ok("refresh");
    assert_eq!(desk.signature(""), expected);

    desk.write(
        "halves.toml",
        "parties = ['a', 'b', 'c']\nunqualified = [['a', 'b'], ['c']]",
    );
    let mut old = "c".to_owned();
    for (access, with) in [("halves.toml", "2,3"), ("3,1", "1,2,3"), ("4,2", "1,3,4")]
        .into_iter()
        .take(if is_thorough() { 3 } else { 2 })
    {
        let new = format!("of-{access}");
        desk.ok(&format!("init {new} --access {access}"));
        desk.ok(&format!("reshare --committee {old} --to {new}"));
        assert_eq!(
            desk.signature(&format!("--committee {new} --with {with}")),
            expected
        );
        old = new;
    }
}

#[test]
fn every_type_of_key_is_made_by_three_of_four() {
    if !is_thorough() {
        return quorate_testkit::skip("QUORATE_THOROUGH is not set");
    }
    for (key_type, id) in [
        ("ed25519", ""),
        ("rescue-ed25519", ""),
        ("lakey", "--id alice"),
        ("lakey", "--id alice --curve ed25519"),
    ] {
        let desk = Desk::with_committee("--access 4,2", key_type);
        desk.write("m", "message");
        desk.write("public.pem", desk.ok(&format!("pubkey {id} --with 1,2,3")));
        desk.ok("refresh");
        desk.ok(&format!("sign m {id} --with 2,3,4"));
        desk.openssl_accepts("public.pem", "m", "m.sig");
    }
    let [two, three] = ["2,1", "3,1"].map(|access| {
        let desk = Desk::new();
        desk.write("seed", "07".repeat(32));
        desk.ok(&format!("init c --access {access}"));
        desk.ok("keygen --key k --type rescue-ed25519 --import seed");
        desk.signature("")
    });
    assert_eq!(two, three);
}

#[test]
fn a_party_that_enters_a_wrong_share_bars_its_own_sets_and_the_others_sign() {
    for key_type in ["ed448", "rescue-ed25519"]
        .into_iter()
        .take(1 + usize::from(is_thorough()))
    {
        let desk = Desk::with_committee("--bare-quorum", key_type);
        let expected = desk.signature("");
        let share = desk.read("c/party-1/keys/k.share");
        desk.shift_share(1);
        let parties = desk.serve_all("c", 3);
        assert_eq!(desk.signature(""), expected);
        let status = desk.fails("status", 4, "barred");
        for line in [
            "party-2 bars {party-1, party-2}",
            "party-3 bars {party-1, party-3}",
            "every failed set has party-1\n",
        ] {
            assert!(status.contains(line), "{status}");
        }

        // The bars outlast the parties, until each operator lifts their own.
        drop(parties);
        desk.write("c/party-1/keys/k.share", share);
        desk.ok("unlock c/party-1");
        desk.fails("sign --with 1,2 -", 4, "barred");
        assert_eq!(desk.signature(""), expected);
        [2, 3]
            .iter()
            .for_each(|party| _ = desk.ok(&format!("unlock c/party-{party}")));
        desk.ok("status");
    }
}

#[test]
fn under_load_no_request_fails_while_each_party_in_turn_is_killed_and_then_one_is_stopped() {
    let desk = Desk::with_committee("--bare-quorum", "ed448");
    let expected = desk.signature("");
    let timeout = std::time::Duration::from_secs(4);
    let serve = |party: usize| {
        desk.start(
            &format!("serve c/party-{party} --timeout 4"),
            &format!("c/party-{party}.address"),
        )
    };
    let mut parties = [1, 2, 3].map(serve).map(Some);
    let client = Client::open(
        desk.path("c"),
        Settings {
            timeout,
            ..Settings::default()
        },
    )
    .unwrap();
    let (signed, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let load = || {
            // The test ends even if the thread that makes the trouble has failed.
            for _ in (0..20_000).take_while(|_| !stop.load(Relaxed)) {
                assert_eq!(
                    client.sign(Key::named("k"), &["message"]).unwrap().concat(),
                    expected
                );
                signed.fetch_add(1, Relaxed);
            }
        };
        let threads = [scope.spawn(load), scope.spawn(load)];
        let goes_on = || {
            let before = signed.load(Relaxed);
            wait_until(|| {
                signed.load(Relaxed) > before + 4
                    || threads.iter().any(|thread| thread.is_finished())
            });
        };
        let is_back = |party: usize| {
            let before = desk.events(party, "request").len();
            wait_until(|| {
                desk.events(party, "request").len() > before + 4
                    || threads.iter().any(|thread| thread.is_finished())
            });
        };
        for party in 1..=3 {
            parties[party - 1] = None;
            goes_on();
            parties[party - 1] = Some(serve(party));
            is_back(party);
        }
        let stopped = parties[0].as_ref().unwrap();
        stopped.signal(Signal::STOP);
        goes_on();
        assert!(
            String::from_utf8_lossy(&desk.read("c/client/troubles.json"))
                .contains(r#"{"silent":0}"#)
        );
        assert_eq!(desk.signature("--timeout 4"), expected);
        stopped.signal(Signal::CONT);
        is_back(1);
        stop.store(true, Relaxed);
    });
}

#[test]
fn a_sick_party_of_four_is_left_out_and_status_says_what_ails_it() {
    let desk = Desk::with_committee("--access 4,1", "ed448");
    let expected = desk.signature("");
    let mut parties = desk.serve_all("c", 4);

    let share = desk.read("c/party-1/keys/k.share");
    desk.write("c/party-1/keys/k.share", &share[..100]);
    assert_eq!(desk.signature(""), expected);
    assert!(
        desk.fails("status", 4, "cannot be used")
            .contains("party-1")
    );
    desk.write("c/party-1/keys/k.share", share);

    ["rm c/party-2/audit.log", "mkdir c/party-2/audit.log"]
        .iter()
        .for_each(|line| _ = desk.outside(line));
    assert_eq!(desk.signature(""), expected);
    desk.fails("status", 3, "party-2 says: the audit log cannot be written");
    desk.outside("rmdir c/party-2/audit.log");

    // Only a second client, whose folder has its own copy of the addresses, still finds the last party.
    parties.pop().unwrap().stop();
    desk.outside("mkdir far d");
    desk.outside("mv c/party-4 far/");
    parties.push(desk.serve("far/party-4"));
    desk.outside("cp -r c/client c/committee.toml c/party-1.address c/party-2.address c/party-3.address far/party-4.address d/");
    assert_eq!(desk.signature("--committee d"), expected);
    let status = desk.fails("status --committee d", 3, "says");
    assert_eq!(
        status.matches("it cannot reach party-4").count(),
        3,
        "{status}"
    );
}
