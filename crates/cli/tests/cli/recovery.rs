//! `quorate recover`.

use crate::Desk;
use crate::keys::from_fixture;

#[test]
fn two_backups_give_every_key_whether_sealed_or_not_and_are_left_as_they_were() {
    let desk = Desk::with_key("ed448");
    desk.ok("keygen --key users --type lakey");
    let public = desk.ok("keygen --key p --type p256");
    desk.write("seed", format!("{}\n", "07".repeat(16)));
    desk.ok("keygen --key wallet --type hd --import seed");
    let results = |committee: &str| {
        (
            desk.piped(&format!("sign --committee {committee} --key k -"), b"x"),
            desk.ok(&format!(
                "pubkey --committee {committee} --key users --id a"
            )),
        )
    };
    let expected = results("c");
    desk.write("first", "battery staple");
    desk.ok("seal c/party-1 --seal-file first");
    desk.seal("c/party-3");
    desk.ok("backup c/party-3 --out third");
    let state = || desk.outside("find c third -printf %p%m%C@%s");
    let before = state();

    let both = "recover third c/party-1 --seal-file first --seal-file secret";
    assert_eq!(
        desk.ok(&format!("{both} --check"))
            .matches("whole, from the shares of party-1, party-3")
            .count(),
        4
    );
    desk.fails(
        "recover third c/party-1 --check",
        3,
        "c/party-1: the passphrase or key file is wrong",
    );
    desk.fails("recover third --check", 2, "too few");
    desk.fails("recover third c/party-3 --check", 2, "the same party");
    desk.fails("recover third seed --check", 2, "seed: this is no file");

    let two = "recover third c/party-2";
    desk.ok(&format!("{two} --key p --out whole"));
    assert!(
        desk.outside("openssl pkey -pubout -in whole") == public.as_bytes()
            && crate::mode(&desk.path("whole")) == 0o600
    );
    assert_eq!(
        desk.ok(&format!("{two} --key wallet --out -")).as_bytes(),
        desk.read("seed")
    );
    desk.fails(
        &format!("{two} --key p --out whole"),
        2,
        "nothing overwrites",
    );
    desk.fails(&format!("{two} --key k --out no"), 2, "use --to");
    desk.ok(&format!("{two} --to new"));
    assert_eq!(state(), before);
    assert!(results("new") == expected && desk.plain_shares("new").is_empty());
    desk.fails(
        "recover third new/party-1 --check",
        2,
        "different committees",
    );
}

#[test]
fn backups_that_are_stale_shifted_or_damaged_fail_the_check() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.ok("backup c/party-1 --out old");
    desk.ok("refresh");
    desk.fails("recover old c/party-2 --check", 4, "the same two refreshes");
    desk.fails(
        "recover old c/party-2 c/party-3 --check",
        4,
        "old: it has no share of the key k that matches",
    );
    desk.ok("recover old c/party-2 c/party-3 --to new");
    assert_eq!(desk.piped("sign --committee new -", b"x"), signature);

    // The shifted component is one that no other of the two holds.
    desk.shift_share(3);
    desk.fails("recover c/party-2 c/party-3 --to no", 4, "k: ");
    desk.fails("recover c/party-1 c/party-3 --check", 4, "k: ");
    assert!(!desk.path("no").exists());
    assert!(
        desk.ok("recover c/party-1 c/party-2 c/party-3 --to third")
            .contains("shares of party-1, party-2\n")
    );
    desk.write("c/party-3/keys/k.share", "x");
    assert!(
        desk.fails(
            "recover c/party-1 c/party-2 c/party-3 --check",
            4,
            "damaged"
        )
        .contains("k: whole")
    );
}

#[test]
fn every_released_committee_is_recovered() {
    for (fixture, keys) in [("version-1", 5), ("version-2", 1), ("wallets", 4)] {
        let desk = from_fixture(fixture);
        assert!(
            desk.ok("recover c/party-2 c/party-3 --check")
                .lines()
                .count()
                >= keys
        );
    }
}
