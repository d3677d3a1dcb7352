//! `refresh`, `reshare`, `delete`, `seal`, and backups.

use quorate_programs::lakey::{self, Instance};

use crate::keys::{assert_gives_the_first_bytes, from_fixture};
use crate::{Desk, saved_forms};

#[test]
fn every_type_of_key_gives_the_same_bytes_after_a_refresh_and_a_move_without_one_party() {
    let desk = from_fixture("version-1");
    let files = [
        "c/party-1/keys/lakey.share",
        "c/party-2/tls.key",
        "c/committee.toml",
    ];
    let before = files.map(|file| desk.read(file));
    desk.ok("refresh");
    assert!(
        files
            .iter()
            .zip(before)
            .all(|(file, before)| desk.read(file) != before)
    );
    assert_eq!(desk.ok("status").matches("epoch 2").count(), 6);

    std::fs::remove_dir_all(desk.path("c/party-1")).unwrap();
    desk.ok("init new --access 4,1");
    desk.ok("reshare --to new");
    assert_eq!(desk.path("c/party-2/keys").read_dir().unwrap().count(), 0);
    desk.outside("mv c old");
    desk.outside("mv new c");
    assert_gives_the_first_bytes(&desk);
}

#[test]
fn served_parties_refresh_and_move_a_key_to_a_structure_that_is_no_threshold() {
    let desk = Desk::with_key("ed448");
    desk.write(
        "bank.toml",
        include_str!("../../../../Data/access/bank.toml"),
    );
    desk.ok("init new --access bank.toml");
    let signature = desk.piped("sign -", b"x");
    let mut old = desk.serve_all("c", 3);
    desk.fails("reshare --to new", 2, "serve both");
    for _ in 0..2 {
        desk.ok("refresh");
        assert_eq!(desk.piped("sign -", b"x"), signature);
    }
    let _new = desk.serve_all("new", 4);
    old.remove(1).stop();
    desk.fails("reshare --to c", 2, "already");
    // An approval of the other direction is none.
    for (file, needed, other) in [("c/party-3", "to", "from"), ("new/party-4", "from", "to")] {
        let file = &format!("{file}/policy.toml");
        let policy = String::from_utf8(desk.read(file)).unwrap();
        desk.write(
            file,
            policy.replace(&format!("{needed:?}"), &format!("{other:?}")),
        );
        desk.fails(
            "reshare --to new",
            3,
            &format!("has not approved a move {needed}"),
        );
        desk.write(file, policy);
    }
    desk.ok("reshare --to new");
    assert_eq!(desk.piped("sign --committee new -", b"x"), signature);
    drop(old.pop());
    desk.fails("reshare --to new", 3, "it needs party-2 or party-3");
}

#[test]
fn a_lone_copy_that_was_altered_moves_nothing_and_erases_nothing() {
    let desk = Desk::with_key("ed25519");
    std::fs::remove_dir_all(desk.path("c/party-1")).unwrap();
    desk.ok("init new");
    // Its last component, of the prefix, is the one that only the missing party holds too.
    let share = desk.read("c/party-2/keys/k.share");
    let mut body = share[..share.len() - 32].to_vec();
    *body.last_mut().unwrap() ^= 1;
    desk.write(
        "c/party-2/keys/k.share",
        [&body[..], blake3::hash(&body).as_bytes()].concat(),
    );
    desk.fails("reshare --to new", 4, "of another key");
    assert!(
        desk.ok("status --committee new").contains("no keys")
            && desk.path("c/party-3/keys/k.share").exists()
    );
    desk.write("c/party-2/keys/k.share", share);
    desk.ok("reshare --to new");
}

#[test]
fn a_change_to_a_master_key_that_leaves_the_reserved_identity_alone_is_caught() {
    let desk = Desk::with_key("lakey");
    std::fs::remove_dir_all(desk.path("c/party-1")).unwrap();
    desk.ok("init new");
    // Adding q/2 to some words adds q/2 to each row in which an odd number of their weights are odd. There are 37
    // rows, so among any 38 words elimination finds some that change no row.
    let weights = Instance::REG12.weights_of(lakey::CHECK_CURVE, b"");
    let parities = |word: usize| {
        weights
            .chunks(512)
            .fold(0u64, |rows, row| rows << 1 | u64::from(row[word] & 1))
    };
    let mut basis: Vec<(u64, u64)> = Vec::new();
    let words = (0..38).find_map(|word| {
        let reduce =
            |sum: (u64, u64), &(rows, words): &(u64, u64)| sum.min((sum.0 ^ rows, sum.1 ^ words));
        let (rows, words) = basis.iter().fold((parities(word), 1 << word), reduce);
        basis.push((rows, words));
        (rows == 0).then_some(words)
    });
    let share = desk.read("c/party-2/keys/k.share");
    let mut body = share[..share.len() - 32].to_vec();
    let lone_copy = body.len() - 4 * 512;
    (0..38)
        .filter(|word| words.unwrap() >> word & 1 == 1)
        .for_each(|word| body[lone_copy + 4 * word + 1] ^= 8);
    desk.write(
        "c/party-2/keys/k.share",
        [&body[..], blake3::hash(&body).as_bytes()].concat(),
    );
    desk.fails("reshare --to new", 4, "of another key");
}

#[test]
fn a_backup_restores_a_party_and_one_from_before_a_refresh_is_named() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    let restore = |backup: &str| {
        std::fs::remove_dir_all(desk.path("c/party-2")).unwrap();
        desk.outside(&format!("tar -C c -xpf {backup}"));
    };
    desk.outside("tar -C c -cf old.tar party-2");
    desk.ok("refresh");
    desk.outside("tar -C c -cf new.tar party-2");

    restore("old.tar");
    desk.fails("sign -", 3, "party-2: it was restored from a backup");
    let parties = desk.serve_all("c", 3);
    desk.fails("sign -", 3, "restored from a backup");
    assert!(
        desk.fails("status", 3, "party-2 is down")
            .contains("party-1: up")
    );
    drop(parties);
    restore("new.tar");
    assert_eq!(desk.piped("sign -", b"x"), signature);
    desk.outside("tar -C c -xpf old.tar party-2/keys");
    desk.fails(
        "sign -",
        3,
        "party-2: its share of the key k is of epoch 1, not 2",
    );
}

#[test]
fn a_key_is_deleted_only_when_confirmed_and_everywhere() {
    let desk = Desk::with_key("ed448");
    desk.fails("delete --key k", 2, "--yes");
    desk.fails("delete --key other --yes", 2, "no key other");
    desk.ok("delete --key k --yes");
    assert!((1..=3).all(|party| {
        desk.path(format!("c/party-{party}/keys"))
            .read_dir()
            .unwrap()
            .count()
            == 0
    }));
    desk.ok("keygen --key k --type ed448");
}

#[test]
fn sealed_shares_open_only_under_their_secret() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    let share = desk.read("c/party-2/keys/k.share");
    let with_seal = |line: &str| {
        let mut command = desk.command(line);
        command.env("QUORATE_SEAL_FILE", "passphrase");
        assert_cmd::Command::from_std(command)
            .write_stdin("x")
            .output()
            .unwrap()
    };
    desk.write("passphrase", "correct horse\n");
    desk.ok("seal c/party-2 --seal-file passphrase");
    let secret = &share[share.len() - 64..share.len() - 32];
    assert!(
        !desk
            .read("c/party-2/keys/k.share")
            .windows(secret.len())
            .any(|window| window == secret)
    );
    desk.fails("sign -", 3, "sealed");
    desk.fails("serve c/party-2", 2, "--seal-file");
    for form in saved_forms("correct horse\n") {
        desk.write("passphrase", form);
        assert_eq!(with_seal("sign -").stdout, signature);
    }
    assert!(with_seal("refresh").status.success() && desk.read("c/party-2/keys/k.share")[8] == 2);

    desk.write("wrong", "battery staple");
    desk.fails("unseal c/party-2 --seal-file wrong", 3, "wrong");
    desk.ok("unseal c/party-2 --seal-file passphrase");
    assert_eq!(desk.piped("sign -", b"x"), signature);
}

/// It has a sealed party, policies, identities and an audit log.
#[test]
fn a_committee_of_version_2_opens_and_serves() {
    let desk = from_fixture("version-2");
    let mut serve = desk.command("unseal c/party-1 --seal-file c/passphrase.txt");
    assert!(serve.output().unwrap().status.success());
    let audit = desk.read("c/party-2/audit.log");
    let _parties = desk.serve_all("c", 3);
    assert_eq!(desk.piped("sign -", b"stored"), desk.read("c/stored.sig"));
    assert!(desk.read("c/party-2/audit.log").starts_with(&audit));
    assert!(desk.ok("audit c/party-2").contains("holds from line 1 "));
}

#[test]
fn a_master_key_without_a_digest_is_not_taken_on_the_word_of_one_holder() {
    let desk = from_fixture("version-1");
    desk.ok("init new");
    desk.outside("mv c/party-1 away");
    desk.fails("reshare --key lakey --to new", 3, "no digest yet");
    desk.outside("mv away c/party-1");
    let public_key = desk.ok("pubkey --key lakey --id alice");
    desk.ok("reshare --key lakey --to new");
    desk.outside("rm -r new/party-1");
    desk.ok("reshare --committee new --to c");
    assert_eq!(desk.ok("pubkey --key lakey --id alice"), public_key);
}
