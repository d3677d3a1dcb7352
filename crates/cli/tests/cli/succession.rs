//! Clients that follow a refresh by themselves, and a new host in the place of a party.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use quorate_client::{Client, Key};
use quorate_testkit::is_thorough;

use crate::Desk;
use crate::served::Daemon;

#[test]
fn refreshes_under_load_fail_no_request_and_a_client_that_has_slept_catches_up() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    let _parties = desk.serve_all("c", 3);
    desk.second_client();
    (1..=3).for_each(|party| {
        _ = desk.ok(&format!(
            "allow c/party-{party} d/client/identity.toml --key k --action sign --rate 10000000"
        ))
    });
    desk.outside("cp -r d asleep");
    let client = Client::connect(desk.path("d")).unwrap();
    let is_over = AtomicBool::new(false);
    let keep_on = |sign: &dyn Fn() -> Vec<u8>| {
        while !is_over.load(Relaxed) {
            assert_eq!(sign(), signature);
        }
    };
    let refreshed = std::thread::scope(|scope| {
        // A batch of 40 is a long request.
        for batch in [1, 1, 40] {
            let (client, keep_on) = (&client, &keep_on);
            scope.spawn(move || {
                keep_on(&|| {
                    client
                        .sign(Key::named("k"), &vec!["x"; batch])
                        .unwrap()
                        .remove(0)
                })
            });
        }
        scope.spawn(|| keep_on(&|| desk.piped("sign --committee d -", b"x")));
        let refreshed = scope
            .spawn(|| (0..if is_thorough() { 30 } else { 2 }).for_each(|_| _ = desk.ok("refresh")))
            .join();
        is_over.store(true, Relaxed);
        refreshed
    });
    refreshed.unwrap();
    assert_eq!(desk.piped("sign --committee asleep -", b"x"), signature);
    assert_eq!(
        desk.read("asleep/committee.toml"),
        desk.read("c/committee.toml")
    );
}

#[test]
fn a_client_follows_no_committee_that_its_certificates_have_not_named() {
    let desk = Desk::with_key("ed448");
    desk.ok("init other");
    desk.ok("refresh --committee other");
    let _parties = desk.serve_all("other", 3);
    desk.outside("cp -r other/client other/party-1.address other/party-2.address other/party-3.address c/committee.toml .");
    desk.fails(
        "sign --committee . --key k -",
        3,
        "no statement leads to it",
    );
    assert_eq!(desk.read("committee.toml"), desk.read("c/committee.toml"));
}

#[test]
fn hosts_from_either_side_of_a_refresh_do_not_add_up_to_a_qualified_set() {
    let desk = Desk::with_key("ed448");
    desk.outside("cp -r c before");
    desk.ok("refresh");
    let _parties = [desk.serve("before/party-1"), desk.serve("c/party-2")];
    desk.outside(
        "cp -r before/client before/committee.toml before/party-1.address c/party-2.address .",
    );
    desk.fails(
        "pubkey --committee . --key k",
        3,
        "party-1: its certificate is of another generation",
    );
}

#[test]
fn the_statements_of_the_fixture_lead_its_first_client_on() {
    let desk = crate::keys::from_fixture("succession-1");
    let _parties = desk.serve_all("c", 3);
    desk.ok("status");
    assert!(String::from_utf8_lossy(&desk.read("c/committee.toml")).contains("generation = 2"));
}

#[test]
fn a_served_party_gets_a_lost_share_back_but_no_lock_is_lifted() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.seal("c/party-1");
    let _parties = desk.serve_all("c", 3);
    desk.write("c/party-2/keys/k.share", "cut");
    desk.write("c/party-3/keys/k.lock", "a test");
    desk.fails("repair", 4, "locked");
    desk.ok("unlock c/party-3");
    desk.ok("repair");
    assert_eq!(desk.piped("sign -", b"x"), signature);
    desk.outside("rm c/party-3/keys/k.share");
    desk.fails("repair", 3, "would store it in the clear");
}

#[test]
fn a_host_is_replaced_once_every_other_operator_has_approved_that_very_host() {
    let desk = Desk::new();
    let ports = [(); 4]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|listener| listener.local_addr().unwrap());
    for (name, address) in ["alpha", "beta", "gamma", "delta"].into_iter().zip(ports) {
        desk.ok(&format!(
            "identity {name} --name {name} --address {address}"
        ));
    }
    desk.ok(&format!(
        "identity impostor --name delta --address {}",
        ports[3]
    ));
    desk.ok("identity c/client --name laptop");
    desk.ok("assemble alpha/identity.toml beta/identity.toml gamma/identity.toml --out c/committee.toml");
    let serve = |name: &str, flags: &str| -> Daemon {
        desk.ok(&format!("join {name} c/committee.toml {flags}"));
        desk.ok(&format!(
            "allow {name} c/client/identity.toml --action * --key * --rate 1000000"
        ));
        desk.announced(&format!("serve {name}"), "listens on ").0
    };
    // The old host stays up, with its shares and its TLS key.
    let _parties = ["alpha", "beta", "gamma"].map(|name| serve(name, ""));
    desk.ok("keygen --key k --type ed448");
    let signature = desk.piped("sign -", b"x");
    desk.outside("cp -r c asleep");

    let _delta = serve("delta", "--replace gamma");
    let replace = "replace gamma --by delta/identity.toml";
    desk.ok("approve alpha --replace gamma --by delta/identity.toml");
    desk.ok("approve beta --replace gamma --by impostor/identity.toml");
    desk.fails(
        "approve gamma --replace gamma --by delta/identity.toml",
        2,
        "itself",
    );
    desk.fails(
        replace,
        3,
        "(beta): it refused the request: its operator has not approved",
    );
    assert_eq!(desk.piped("sign -", b"x"), signature);
    desk.ok("approve beta --replace party-3 --by delta/identity.toml");
    desk.ok(replace);
    for client in ["c", "asleep"] {
        assert_eq!(
            desk.piped(&format!("sign --committee {client} -"), b"x"),
            signature
        );
        assert!(
            desk.ok(&format!("status --committee {client}"))
                .contains("party-3 (delta): up")
        );
    }
    desk.fails("recover gamma alpha --check", 4, "no qualified set");
    desk.ok("recover delta alpha --check");
}
