//! `keygen --import`, on keys as OpenSSL and OpenSSH write them and as people keep them.

use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use quorate_files::keys::{self, Passphrase, read_seed};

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
        (pem.clone(), "--type ed448", "a key on Ed25519"),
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
            "is not on Ed25519",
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

/// The seed and the public keys in `file`, without a committee.
fn read(file: impl AsRef<[u8]>, passphrase: &[u8]) -> Result<(Vec<u8>, Vec<Vec<u8>>), keys::Error> {
    let seed = read_seed(file.as_ref(), || {
        Ok::<_, keys::Error>(Passphrase::from_file(passphrase))
    })?;
    Ok((seed.bytes.to_vec(), seed.public_keys))
}

#[test]
fn a_key_is_read_as_ring_solana_and_jose_write_it() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.outside("openssl genpkey -algorithm ed25519 -out key.pem");
    let pem = String::from_utf8(desk.read("key.pem")).unwrap();
    let der = desk.outside("openssl pkey -in key.pem -outform der");
    let seed = &der[16..];
    let public = &desk.outside("openssl pkey -in key.pem -pubout -outform der")[12..];
    let both = [seed, public].concat();
    let ring = [
        &[0x30, 0x53, 2, 1, 1],
        &der[5..],
        &[0xa1, 0x23, 3, 0x21, 0],
        public,
    ]
    .concat();
    let [d, x] = [seed, public].map(Base64UrlUnpadded::encode_string);
    let jwk = format!(
        "{{\n\"kty\": \"OKP\", \"crv\": \"Ed25519\",\n\"kid\": \"1\", \"d\": \"{d}\", \"x\": \"{x}\"}}\n"
    );
    let mut forms = saved_forms(&jwk);
    forms.extend(saved_forms(&format!("{both:?}\n")));
    forms.extend(
        [
            format!("{{\"keys\": [{jwk}]}}"),
            hex::encode(&both),
            Base64::encode_string(&both),
            pem::encode(&pem::Pem::new("PRIVATE KEY", ring.clone())),
        ]
        .map(Vec::from),
    );
    forms.push(ring);
    for form in forms {
        assert_eq!(read(form, b""), Ok((seed.into(), vec![public.into()])));
    }
    for form in [
        pem.replace("PRIVATE", "ED25519 PRIVATE"),
        Base64::encode_string(&der),
        hex::encode(&der),
    ] {
        assert_eq!(read(form, b""), Ok((seed.into(), Vec::new())));
    }
    assert_eq!(
        read(jwk.replace("\"d\"", "\"use\""), b""),
        Err(keys::Error::OnlyPublic)
    );
    assert_eq!(
        read(jwk.replace("Ed25519", "X25519"), b""),
        Err(keys::Error::OtherPrivateKey)
    );

    assert_eq!(
        desk.import(format!("{both:?}"), "--type ed25519")
            .as_bytes(),
        desk.outside("openssl pkey -in key.pem -pubout")
    );
    desk.write("import", hex::encode([public, seed].concat()));
    desk.fails(
        "keygen --key bad --type ed25519 --import import",
        2,
        "does not belong",
    );
}

#[test]
fn a_passphrase_file_opens_what_openssl_encrypted_with_it_or_with_its_text() {
    let desk = Desk::new();
    desk.outside("openssl genpkey -algorithm ed25519 -out key.pem");
    let expected = read(desk.read("key.pem"), b"");
    let encrypt = |passphrase: &[u8]| {
        desk.write("passphrase", passphrase);
        desk.outside("openssl pkcs8 -topk8 -in key.pem -passout file:passphrase")
    };
    for file in [
        &b"gr\xfcne T\xfcr\n"[..],
        b"door\r\n",
        b"\xef\xbb\xbfdoor\nmore",
    ] {
        assert_eq!(read(encrypt(file), file), expected);
    }
    let typed = encrypt("gr\u{fc}n".as_bytes());
    for file in &saved_forms("gr\u{fc}n\n")[..4] {
        assert_eq!(read(&typed, file), expected);
    }
    assert_eq!(read(&typed, b"gr\xfcn"), Err(keys::Error::WrongPassphrase));
}

#[test]
fn an_openssh_key_is_read_under_every_cipher_with_any_comment_and_with_puttys_padding() {
    let desk = Desk::new();
    desk.outside("ssh-keygen -q -t ed25519 -f key -N '' -C eddsa-key-20260101");
    let expected = read(desk.read("key"), b"");
    let block = pem::parse(desk.read("key")).unwrap();
    let mut secret = block.contents()[98..98 + 131 + 18].to_vec();
    secret[140] = 0xfc;
    secret.extend(1..=11);
    let padded = [&block.contents()[..94], &160u32.to_be_bytes(), &secret].concat();
    assert_eq!(
        read(pem::encode(&pem::Pem::new(block.tag(), padded)), b""),
        expected
    );

    for cipher in String::from_utf8(desk.outside("ssh -Q cipher"))
        .unwrap()
        .lines()
    {
        desk.outside("cp key copy");
        desk.outside(&format!(
            "ssh-keygen -q -p -f copy -a 1 -N secret -Z {cipher}"
        ));
        assert_eq!(read(desk.read("copy"), b"secret"), expected, "{cipher}");
        assert_eq!(
            read(desk.read("copy"), b"guess"),
            Err(keys::Error::WrongPassphrase)
        );
    }
}

#[test]
fn a_putty_key_is_read() {
    if std::process::Command::new("puttygen")
        .arg("--version")
        .output()
        .is_err()
    {
        return quorate_testkit::skip("puttygen is not installed");
    }
    let desk = Desk::new();
    desk.outside("ssh-keygen -q -t ed25519 -f key -N ''");
    let expected = read(desk.read("key"), b"");
    desk.write("passphrase", "secret\n");
    desk.outside("puttygen key -O private -o key.ppk");
    desk.outside("puttygen key.ppk -O private-openssh-new -o exported");
    assert_eq!(read(desk.read("exported"), b""), expected);
    for flags in ["", "-P --new-passphrase passphrase"] {
        for version in ["version=2", "version=3,passes=1"] {
            desk.outside(&format!(
                "puttygen key -O private -o key.ppk --ppk-param {version} {flags}"
            ));
            let text = String::from_utf8(desk.read("key.ppk")).unwrap();
            for form in saved_forms(&text) {
                assert_eq!(read(form, b"secret"), expected);
            }
            assert_eq!(read(&text, b"guess").is_err(), !flags.is_empty());
            assert_eq!(
                read(&text[..150], b"secret"),
                Err(keys::Error::DamagedPrivateKey)
            );
        }
    }
}

#[test]
fn a_sound_file_that_is_not_read_is_named_with_a_command_that_converts_it() {
    let desk = Desk::new();
    desk.outside("openssl genpkey -algorithm ed25519 -out key.pem");
    let expected = read(desk.read("key.pem"), b"");
    for (command, format) in [
        ("pkcs8 -topk8 -in key.pem -v1 PBE-SHA1-3DES", "PKCS#12"),
        (
            "pkcs8 -topk8 -in key.pem -v1 PBE-MD5-DES -provider legacy -provider default -outform der",
            "PKCS#5",
        ),
        (
            "pkcs8 -topk8 -in key.pem -v2 camellia128",
            "rare encryption",
        ),
        ("pkcs12 -export -nocerts -inkey key.pem", "PKCS#12 bundle"),
    ] {
        desk.outside(&format!("openssl {command} -passout pass:secret -out FILE"));
        let message = read(desk.read("FILE"), b"secret").unwrap_err().to_string();
        assert!(
            message.contains(format) && !message.contains("damaged"),
            "{message}"
        );
        let advice = message.split('`').nth(1).unwrap();
        desk.outside(&format!(
            "{advice} -passin pass:secret -passout pass:secret"
        ));
        assert_eq!(read(desk.read("NEW"), b"secret"), expected);
    }
    for (file, error) in [
        (
            desk.outside("openssl ecparam -genkey -name secp384r1"),
            keys::Error::OtherPrivateKey,
        ),
        (
            desk.outside("openssl genrsa -traditional 1024"),
            keys::Error::OtherPrivateKey,
        ),
        (
            desk.outside("openssl pkey -in key.pem -pubout -outform der"),
            keys::Error::OnlyPublic,
        ),
    ] {
        assert_eq!(read(file, b""), Err(error));
    }
}
