//! Keys that a LaKey master key derives: `pubkey`, `sign` and `export` with `--id`.

use crate::{Desk, mode, saved_forms};

#[test]
fn openssl_verifies_and_reads_the_keys_of_all_three_curves() {
    let desk = Desk::with_key("lakey --exportable");
    desk.write("file", "pay 5");
    desk.write("other", quorate_testkit::bytes("other", 300));
    for curve in ["secp256k1", "p256", "ed25519"] {
        let key = format!("--id alice --curve {curve}");
        desk.write("public.pem", desk.ok(&format!("pubkey {key}")));
        desk.ok(&format!("sign {key} file other"));
        desk.openssl_accepts("public.pem", "file", "file.sig");
        desk.openssl_accepts("public.pem", "other", "other.sig");
        desk.fails("verify --pubkey public.pem file other.sig", 1, "not valid");

        desk.ok(&format!("export {key} --out {curve}.pem"));
        assert_eq!(mode(&desk.path(format!("{curve}.pem"))), 0o600);
        assert_eq!(
            desk.outside(&format!("openssl pkey -in {curve}.pem -pubout")),
            desk.read("public.pem")
        );
        desk.write(
            "theirs.sig",
            desk.outside(&format!(
                "openssl pkeyutl -sign -rawin -inkey {curve}.pem -in file"
            )),
        );
        desk.ok("verify --pubkey public.pem file theirs.sig");
        assert_eq!(
            desk.read("theirs.sig") == desk.read("file.sig"),
            curve == "ed25519"
        );
        desk.fails(
            &format!("export --id bob --out {curve}.pem"),
            2,
            "nothing overwrites",
        );
    }
    desk.write(
        "p256.pub",
        desk.ok("pubkey --id alice --curve p256 --format ssh"),
    );
    assert_eq!(
        desk.outside("ssh-keygen -e -m PKCS8 -f p256.pub"),
        desk.outside("openssl pkey -in p256.pem -pubout")
    );
    assert_eq!(desk.path("c/party-1/keys").read_dir().unwrap().count(), 1);
}

#[test]
fn what_a_master_key_does_not_do_is_refused() {
    let desk = Desk::with_key("lakey");
    desk.fails("export --id alice --out key.pem", 3, "--exportable");
    assert!(!desk.path("key.pem").exists());
    desk.fails("pubkey", 2, "--id");
    desk.fails("pubkey --id=", 2, "not empty");
    desk.fails(&format!("pubkey --id {}", "x".repeat(1025)), 2, "1024");
    desk.fails("sign --id alice --scheme ed25519 -", 2, "see --curve");
    for instance in ["reg32", "opt12", "asec12", "fsec12"] {
        desk.fails(
            &format!("keygen --key weak --type lakey --instance {instance}"),
            2,
            "measurement only",
        );
    }
    desk.fails("keygen --key plain --type ed25519 --exportable", 2, "lakey");
    desk.ok("keygen --key plain --type ed25519");
    desk.fails("sign --key plain --id alice -", 2, "lakey");
    desk.fails("export --key plain --out key.pem", 2, "lakey");
}

#[test]
fn a_file_of_identities_gives_csv_in_which_text_stays_text() {
    let desk = Desk::with_key("lakey");
    let identities = [
        "alice",
        "Alice",
        "a lice",
        "o'neil, \"bob\"",
        "=1+1",
        "'=1+1",
        "zo\u{eb}",
        "alice",
    ];
    let shown = [
        "alice",
        "Alice",
        "a lice",
        "o'neil, \"bob\"",
        "'=1+1",
        "''=1+1",
        "zo\u{eb}",
        "alice",
    ];
    let alone = identities.map(|id| {
        String::from_utf8(
            desk.command("pubkey --format hex --id")
                .arg(id)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    });
    assert_eq!(
        alone.iter().collect::<std::collections::HashSet<_>>().len(),
        7
    );
    for form in saved_forms(&(identities.join("\n") + "\n")) {
        desk.write("users", form);
        let csv = desk.ok("pubkey --ids users");
        let rows: Vec<Vec<String>> = csv::Reader::from_reader(csv.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
        let expected = (0..8).map(|row| {
            vec![
                shown[row].into(),
                alone[row].trim().into(),
                hex::encode(identities[row]),
            ]
        });
        assert_eq!(rows, expected.collect::<Vec<Vec<String>>>());
    }
    desk.write("users", format!("alice\n\n{}\n", "x".repeat(1025)));
    desk.fails("pubkey --ids users", 2, "line 3");
}

#[test]
fn a_slip_in_an_identity_is_refused_and_its_exact_bytes_still_reach_their_key() {
    use std::os::unix::ffi::OsStrExt;
    let desk = crate::keys::from_fixture("version-1");
    for (identity, cause) in [
        (&b"jos\xe9"[..], "not valid UTF-8"),
        (b"b\0o\0b\0", "UTF-16 or UTF-32"),
        ("\u{feff}bob".as_bytes(), "byte order mark"),
        (b"bob\r\r", "carriage return"),
        (b"bob ", "white space"),
        (b"\tbob", "control character"),
        ("bob\u{a0}".as_bytes(), "white space"),
        ("b\u{200b}ob".as_bytes(), "U+200B"),
        ("b\u{200d}ob".as_bytes(), "U+200D"),
        ("bob\u{fe0f}".as_bytes(), "U+FE0F"),
        ("bob\u{3164}".as_bytes(), "U+3164"),
        ("jose\u{301}".as_bytes(), "NFC"),
    ] {
        desk.write("users", [b"alice\n\n", identity, b"\n"].concat());
        desk.fails(
            "pubkey --key lakey --ids users",
            2,
            "users: line 3: the identity",
        );
        desk.fails("pubkey --key lakey --ids users", 2, cause);
        if !identity.contains(&0) {
            let output = desk
                .command("pubkey --key lakey --id")
                .arg(std::ffi::OsStr::from_bytes(identity))
                .output()
                .unwrap();
            assert!(
                output.status.code() == Some(2)
                    && String::from_utf8_lossy(&output.stderr).contains(cause)
            );
        }
    }
    desk.write("users", b"\xff\xfe\0\0b\0\0\0");
    desk.fails("pubkey --key lakey --ids users", 2, "line 1");
    desk.write("users", b"\xff\xfea\0\n\0bob\n");
    desk.fails("pubkey --key lakey --ids users", 2, "another encoding");
    desk.fails("pubkey --key lakey --id-hex=", 2, "not empty");
    assert_eq!(
        desk.ok("pubkey --key lakey --id-hex 626f62"),
        desk.ok("pubkey --key lakey --id bob")
    );
    // The key that the release derived for "jos", the byte E9 and a space.
    assert_eq!(
        desk.ok("pubkey --key lakey --id-hex 6a6f73e920 --format hex")
            .trim(),
        "027aff21414e755b6417e7f2a1490001c2f661d0b64c0cb159bac2fb0e722199be"
    );
    desk.ok("pubkey --key lakey --id \u{645}\u{6cc}\u{200c}\u{631}\u{648}\u{645}");
}
