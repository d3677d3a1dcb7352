//! Stored keys: `init`, `keygen`, `pubkey`, `sign`, `verify` and `status`.

use std::path::Path;

use crate::{Desk, mode, saved_forms};

#[test]
fn every_type_of_key_signs_a_batch_of_mixed_lengths_that_openssl_accepts() {
    for key_type in ["ed25519", "ed448", "rescue-ed25519", "rescue-ed448"] {
        let desk = Desk::with_key(key_type);
        desk.write("public.pem", desk.ok("pubkey"));
        let files = [("a", 1), ("b.tar.gz", 700), ("d", 2)];
        files
            .iter()
            .for_each(|(name, len)| desk.write(name, quorate_testkit::bytes(name, *len)));
        desk.write("a.sig", "an older signature");
        desk.ok("sign a b.tar.gz d");
        for (name, _) in files {
            desk.openssl_accepts("public.pem", name, &format!("{name}.sig"));
            desk.ok(&format!("verify --pubkey public.pem {name}"));
        }
        assert_eq!(desk.piped("sign -", &desk.read("a")), desk.read("a.sig"));
        desk.fails("verify --pubkey public.pem a d.sig", 1, "not valid");
        desk.fails("verify --pubkey public.pem a public.pem", 2, "no signature");
    }
}

#[test]
fn a_signature_holds_only_in_its_scheme_and_context_under_any_form_of_the_key() {
    let desk = Desk::with_key("ed25519");
    desk.write("file", "release");
    desk.ok("sign --scheme ed25519ctx --context hi file");
    for format in ["pem", "hex", "ssh"] {
        for form in saved_forms(&desk.ok(&format!("pubkey --format {format}"))) {
            desk.write("public", form);
            desk.ok("verify --pubkey public --scheme ed25519ctx --context-hex 6869 file");
        }
    }
    for flags in [
        "",
        "--scheme ed25519ctx --context ho",
        "--scheme ed25519ph --context hi",
    ] {
        desk.fails(
            &format!("verify --pubkey public {flags} file"),
            1,
            "not valid",
        );
    }
    desk.fails("verify --pubkey public --scheme ed448 file", 2, "Ed25519");
    desk.fails("sign --scheme ed448 file", 2, "signs with ed25519, ");
    desk.fails("verify --pubkey file file", 2, "public key");
}

#[test]
fn shares_are_private_and_nothing_overwrites_them() {
    let desk = Desk::with_key("ed25519");
    let share = desk.read("c/party-1/keys/k.share");
    assert_eq!(
        [
            mode(&desk.path("c/party-1")),
            mode(&desk.path("c/party-1/keys/k.share"))
        ],
        [0o700, 0o600]
    );
    desk.fails("keygen --key k --type ed448", 2, "already");
    desk.fails("init c", 2, "not empty");
    desk.fails("keygen --key ../k --type ed25519", 2, "name");
    assert_eq!(desk.read("c/party-1/keys/k.share"), share);
    assert_eq!(desk.path("c/party-1/keys").read_dir().unwrap().count(), 1);

    desk.ok("keygen --key second --type ed25519");
    desk.fails("pubkey", 2, "k, second");
    desk.fails("pubkey --key third", 2, "no key third");
    assert_ne!(desk.ok("pubkey --key k"), desk.ok("pubkey --key second"));
    assert!(
        desk.ok("status")
            .contains(desk.ok("pubkey --key second --format hex").trim())
    );
}

#[test]
fn a_party_that_stopped_before_it_named_its_share_still_signs() {
    let desk = Desk::with_key("ed25519");
    let signature = desk.piped("sign -", b"x");
    std::fs::rename(
        desk.path("c/party-2/keys/k.share"),
        desk.path("c/party-2/keys/k.pending"),
    )
    .unwrap();
    desk.fails("keygen --key k --type ed25519", 2, "already");
    assert_eq!(desk.piped("sign -", b"x"), signature);
    assert!(desk.path("c/party-2/keys/k.share").exists());
}

#[test]
fn a_key_that_no_party_has_named_is_never_shown_and_can_be_made_again() {
    let desk = Desk::with_key("ed25519");
    for keys in (1..=3).map(|party| desk.path(format!("c/party-{party}/keys"))) {
        std::fs::rename(keys.join("k.share"), keys.join("k.pending")).unwrap();
    }
    desk.fails("pubkey --key k", 2, "no key k");
    desk.fails("sign --key k -", 2, "no key k");
    desk.ok("keygen --key k --type ed448");
}

#[test]
fn a_committee_of_version_1_gives_the_same_bytes_for_ever() {
    assert_gives_the_first_bytes(&from_fixture("version-1"));
}

/// A desk whose committee is a copy of a stored one.
pub fn from_fixture(name: &str) -> Desk {
    let desk = Desk::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    assert!(
        std::process::Command::new("cp")
            .arg("-r")
            .arg(fixtures.join(name))
            .arg(desk.path("c"))
            .status()
            .unwrap()
            .success()
    );
    desk
}

/// Each line of `version-1.txt` is an output in hex, and the command that gives it from the stored keys.
pub fn assert_gives_the_first_bytes(desk: &Desk) {
    for (line, flags) in include_str!("../fixtures/version-1.txt").lines().zip(
        ["", "--sec 40 --sharing shamir", "--conversion edabit"]
            .iter()
            .cycle(),
    ) {
        let (expected, command) = line.split_once(' ').unwrap();
        let output = desk.piped(&format!("{command} {flags}"), b"stored");
        let output = if command.starts_with("sign") {
            hex::encode(output)
        } else {
            String::from_utf8(output).unwrap()
        };
        assert_eq!(output.trim(), expected, "{command}");
    }
}
