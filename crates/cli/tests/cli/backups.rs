//! `backup` and `restore`.

use crate::keys::from_fixture;
use crate::{Desk, mode};

const SHARE: &str = "c/party-2/keys/k.share";

#[test]
fn a_restore_brings_back_shares_but_no_client_and_no_older_log() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.ok("identity revoked --name revoked");
    let policy = desk.read("c/party-2/policy.toml");
    desk.ok("allow c/party-2 revoked/identity.toml --action sign --key k");
    let parties = desk.serve_all("c", 3);
    desk.ok("backup c/party-2 --out backup");
    assert_eq!(mode(&desk.path("backup")), 0o600);
    desk.fails("backup c/party-1 --out backup", 2, "exists");
    desk.write("c/party-2/policy.toml", &policy);
    desk.piped("sign -", b"recorded");
    desk.fails("restore backup c/party-2", 2, "being served");
    drop(parties);

    let log = desk.read("c/party-2/audit.log");
    desk.write(SHARE, "damaged");
    desk.fails("backup c/party-2 --out other", 4, "damaged");
    desk.write("c/party-2/keys/k.lock", "a check failed");
    desk.ok("restore backup c/party-2");
    assert_eq!(
        [
            desk.read("c/party-2/policy.toml"),
            desk.read("c/party-2/audit.log")
        ],
        [policy, log]
    );
    desk.fails("sign -", 4, "locked");

    desk.outside("rm -r c/party-2");
    desk.fails("restore backup c/party-2", 0, "allows nothing");
    assert!(
        !String::from_utf8(desk.read("c/party-2/policy.toml"))
            .unwrap()
            .contains("allow")
    );
    assert_eq!(
        [mode(&desk.path("c/party-2")), mode(&desk.path(SHARE))],
        [0o700, 0o600]
    );
    assert_eq!(desk.piped("sign -", b"x"), signature);
}

#[test]
fn a_restore_destroys_nothing() {
    let desk = Desk::with_key("ed448");
    desk.ok("backup c/party-2 --out old");
    desk.ok("init other");
    for folder in ["c/party-1", "other/party-2"] {
        desk.fails(
            &format!("restore old {folder}"),
            2,
            "another party or committee",
        );
    }
    for folder in ["c/client", "c"] {
        desk.fails(&format!("restore old {folder}"), 2, "something else");
    }

    desk.ok("delete --key k --yes");
    desk.ok("keygen --key k --type ed448");
    let signature = desk.piped("sign -", b"x");
    desk.fails("restore old c/party-2", 2, "another key");
    desk.ok("backup c/party-2 --out before");
    desk.outside("cp -a c/party-2 stale");
    desk.ok("refresh");
    desk.fails(
        "restore before c/party-2",
        2,
        "older than the folder's last refresh",
    );
    assert_eq!(desk.piped("sign -", b"x"), signature);

    desk.ok("backup c/party-2 --out after");
    desk.outside("cp -aT stale c/party-2");
    desk.ok("restore after c/party-2");
    assert_eq!(desk.piped("sign -", b"x"), signature);

    let backup = desk.read("after");
    for len in [10, 20, backup.len() - 1] {
        desk.write("cut", &backup[..len]);
        desk.fails("restore cut new", 4, "damaged");
    }
    desk.fails(
        "restore c/committee.toml new",
        2,
        "no file that `quorate backup` has made",
    );
    assert!(!desk.path("new").exists());
}

#[test]
fn a_restored_share_is_sealed_wherever_the_party_or_the_backup_was() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    let restores = |line: &str| {
        std::fs::remove_file(desk.path(SHARE)).unwrap();
        desk.ok(line);
        assert_eq!(desk.plain_shares("c/party-2"), [""; 0]);
        assert_eq!(desk.piped("sign -", b"x"), signature);
    };
    desk.ok("backup c/party-2 --out plain");
    desk.seal("c/party-2");
    restores("restore plain c/party-2");

    desk.ok("backup c/party-2 --out sealed");
    desk.ok("unseal c/party-2");
    desk.fails("restore sealed c/party-2", 3, "run `quorate seal` first");
    desk.outside("mv secret former");
    desk.write("secret", "battery staple");
    desk.ok("seal c/party-2");
    desk.fails(
        "restore sealed c/party-2",
        3,
        "sealed: the passphrase or key file is wrong",
    );
    restores("restore sealed c/party-2 --backup-seal-file former");
}

#[test]
fn a_backup_of_version_1_restores_a_sealed_party_without_its_secret() {
    let desk = from_fixture("version-2");
    desk.outside("rm -r c/party-1");
    desk.ok(concat!(
        "restore ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/backup-1 c/party-1"
    ));
    desk.fails("sign -", 3, "sealed");
    desk.outside("cp c/passphrase.txt secret");
    assert_eq!(desk.piped("sign -", b"stored"), desk.read("c/stored.sig"));
}

#[test]
fn a_key_that_a_repair_could_not_save_comes_back_from_older_backups() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.ok("keygen --key other --type ed448");
    for party in 1..=2 {
        desk.ok(&format!("backup c/party-{party} --out backup-{party}"));
        desk.outside(&format!("rm c/party-{party}/keys/k.share"));
    }
    desk.fails("repair", 4, "no qualified set");
    (1..=2).for_each(|party| _ = desk.ok(&format!("restore backup-{party} c/party-{party}")));
    assert_eq!(desk.piped("sign --key k -", b"x"), signature);
    desk.piped("sign --key other -", b"x");
}

#[test]
fn a_repair_does_not_choose_between_two_keys_of_one_name() {
    let desk = Desk::with_key("ed448");
    desk.outside("cp c/party-2/keys/k.share former");
    desk.ok("delete --key k --yes");
    desk.ok("keygen --key k --type ed448");
    desk.outside("cp former c/party-2/keys/k.share");
    desk.fails("repair", 4, "different keys");
    assert_eq!(desk.read(SHARE), desk.read("former"));
}

#[test]
fn a_secret_stays_private_behind_a_link_or_a_redirection() {
    let desk = Desk::with_key("ed448");
    let file = std::fs::File::create(desk.path("piped")).unwrap();
    assert!(
        desk.command("backup c/party-1 --out -")
            .stdout(file)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(mode(&desk.path("piped")), 0o600);

    desk.outside("mv c/party-2/keys volume");
    desk.outside("ln -s ../../volume c/party-2/keys");
    desk.piped("sign -", b"x");
    desk.outside("chmod -R go+rX volume");
    desk.fails("sign -", 3, "other users can read it");
}
