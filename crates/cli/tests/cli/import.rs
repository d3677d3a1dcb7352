//! `keygen --import`, on keys as OpenSSL and OpenSSH write them and as people keep them.

use crate::{Desk, saved_forms};

impl Desk {
    /// Imports `file` under a new name, and gives the public key that `keygen` prints.
    fn import(&self, file: impl AsRef<[u8]>, flags: &str) -> String {
        self.write("import", file);
        let number = self.path("c/party-1/keys").read_dir().unwrap().count();
        self.ok(&format!("keygen --key k{number} --import import {flags}"))
    }
}

#[test]
fn an_imported_key_signs_as_it_did_before() {
    for curve in ["ed25519", "ed448"] {
        let desk = Desk::new();
        desk.ok("init c --access 4,1");
        desk.write("file", "release 1.0");
        desk.outside(&format!("openssl genpkey -algorithm {curve} -out key.pem"));
        assert_eq!(
            desk.import(desk.read("key.pem"), &format!("--type {curve}"))
                .as_bytes(),
            desk.outside("openssl pkey -in key.pem -pubout")
        );
        desk.ok("sign file");
        assert_eq!(
            desk.read("file.sig"),
            desk.outside("openssl pkeyutl -sign -rawin -inkey key.pem -in file")
        );
    }
}

#[test]
fn every_form_of_one_key_gives_one_public_key() {
    let desk = Desk::new();
    desk.ok("init c");
    let pem = String::from_utf8(desk.outside("openssl genpkey -algorithm ed25519")).unwrap();
    desk.write("key.pem", &pem);
    desk.write("passphrase", "secret\r\n");
    let public_key = String::from_utf8(desk.outside("openssl pkey -in key.pem -pubout")).unwrap();
    let der = desk.outside("openssl pkey -in key.pem -outform der");
    let seed = hex::encode(&der[16..]);

    let mut forms = saved_forms(&pem);
    forms.extend(
        [
            format!("Bag Attributes\n  name: release\n{public_key}{pem}made in May\n"),
            pem.replace('\n', " \n\t"),
        ]
        .map(Vec::from),
    );
    forms.extend(
        [
            format!("0x{seed}\n"),
            format!("\u{feff}0X{}\r\n", seed.to_uppercase()),
            seed,
        ]
        .map(Vec::from),
    );
    forms.extend([der, desk.outside("openssl pkey -in key.pem -text")]);
    for flags in [
        "",
        "-outform der",
        "-scrypt",
        "-v2 des3 -v2prf hmacWithSHA1",
    ] {
        forms.push(desk.outside(&format!(
            "openssl pkcs8 -topk8 -in key.pem -passout pass:secret {flags}"
        )));
    }
    for form in forms {
        assert_eq!(
            desk.import(form, "--type ed25519 --passphrase-file passphrase"),
            public_key
        );
    }
}

#[test]
fn openssh_keys_are_imported_and_written() {
    for passphrase in ["''", "secret"] {
        let desk = Desk::new();
        desk.ok("init c");
        desk.write("passphrase", passphrase);
        desk.outside(&format!(
            "ssh-keygen -q -t ed25519 -C k0 -f key -N {passphrase}"
        ));
        desk.import(
            &saved_forms(std::str::from_utf8(&desk.read("key")).unwrap())[1],
            "--type ed25519 --passphrase-file passphrase",
        );
        assert_eq!(
            desk.ok("pubkey --format ssh").as_bytes(),
            desk.read("key.pub")
        );
    }
}

#[test]
fn a_file_that_is_no_such_key_is_refused_and_makes_none() {
    let desk = Desk::new();
    desk.ok("init c");
    let pem = desk.outside("openssl genpkey -algorithm ed25519");
    desk.write("key.pem", &pem);
    desk.write("wrong", "guess");
    let encrypted = desk.outside("openssl pkcs8 -topk8 -in key.pem -passout pass:secret");
    for (file, flags, cause) in [
        (pem.clone(), "--type ed448", "Ed25519 key"),
        (pem.clone(), "--type rescue-ed25519", "another public key"),
        (pem.clone(), "--type lakey", "cannot be imported"),
        (pem[..60].to_vec(), "--type ed25519", "cut short"),
        (pem.repeat(2), "--type ed25519", "several"),
        (
            desk.outside("openssl pkey -in key.pem -pubout"),
            "--type ed25519",
            "public key",
        ),
        (
            desk.outside("openssl genpkey -algorithm x25519"),
            "--type ed25519",
            "neither",
        ),
        (encrypted.clone(), "--type ed25519", "--passphrase-file"),
        (
            encrypted,
            "--type ed25519 --passphrase-file wrong",
            "import: ",
        ),
        (b"abcd".to_vec(), "--type ed25519", "has 2 bytes"),
        (Vec::new(), "--type ed25519", "has 0 bytes"),
        (b"hello".to_vec(), "--type ed25519", "expected"),
    ] {
        desk.write("import", file);
        desk.fails(&format!("keygen --key k --import import {flags}"), 2, cause);
    }
    // scrypt's cost, as OpenSSL writes it, and then as zero and as a number that is no power of two.
    let scrypt =
        desk.outside("openssl pkcs8 -topk8 -in key.pem -passout pass:guess -scrypt -outform der");
    let at = scrypt
        .windows(7)
        .position(|bytes| bytes == [2, 2, 0x40, 0, 2, 1, 8])
        .unwrap();
    for cost in [[2, 1, 0, 2, 2, 1, 0], [2, 2, 0x40, 1, 2, 1, 8]] {
        desk.write("import", [&scrypt[..at], &cost, &scrypt[at + 7..]].concat());
        desk.fails(
            "keygen --key k --import import --type ed25519 --passphrase-file wrong",
            2,
            "damaged",
        );
    }
    desk.fails(
        &format!("keygen --key k --type ed25519 --import {}", "ab".repeat(32)),
        2,
        "error: --import takes a file",
    );
    assert!(desk.ok("status").contains("no keys"));
}

#[test]
fn a_key_whose_public_half_does_not_belong_to_its_seed_is_refused() {
    let desk = Desk::new();
    desk.ok("init c");
    let refuses = |file: &[u8], curve: &str| {
        desk.write("import", file);
        desk.fails(
            &format!("keygen --key bad --type {curve} --import import"),
            2,
            "does not belong",
        );
    };
    for (curve, len) in [("ed25519", 32), ("ed448", 57)] {
        desk.outside(&format!("openssl genpkey -algorithm {curve} -out key.pem"));
        let private = desk.outside("openssl pkey -in key.pem -outform der");
        let public = desk.outside("openssl pkey -in key.pem -pubout -outform der");
        // Version 2 of PKCS#8 adds the public key, under the tag [1].
        let body = [
            &[2, 1, 1],
            &private[5..],
            &[0x81, len + 1, 0],
            &public[12..],
        ]
        .concat();
        let header: &[u8] = if body.len() < 128 {
            &[0x30]
        } else {
            &[0x30, 0x81]
        };
        let mut both = [header, &[body.len() as u8], &body].concat();
        desk.import(&both, &format!("--type {curve}"));
        both[24] ^= 4;
        refuses(&both, curve);

        desk.outside(&format!(
            "openssl genpkey -algorithm {curve} -out other.pem"
        ));
        refuses(
            &[
                desk.read("key.pem"),
                desk.outside("openssl pkey -in other.pem -pubout"),
            ]
            .concat(),
            curve,
        );
    }
    desk.outside("ssh-keygen -q -t ed25519 -f key -N ''");
    let block = pem::parse(desk.read("key")).unwrap();
    let mut key = block.contents().to_vec();
    key[170] ^= 4;
    desk.write("import", pem::encode(&pem::Pem::new(block.tag(), key)));
    desk.fails(
        "keygen --key bad --type ed25519 --import import",
        2,
        "import: ",
    );
}
