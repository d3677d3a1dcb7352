//! Wallet keys: stored scalars, `hd` keys and their paths, digests, BIP-340, and batches across users.

use k256::ecdsa::{Signature, VerifyingKey};
use quorate_client::{Client, Curve, Encoding, Format, Key, Scheme};
use quorate_testkit::{is_thorough, sample, skip, vectors};

use crate::{Desk, saved_forms};

/// The seed of the first vector of BIP-32 and of SLIP-10.
const SEED: &str = "000102030405060708090a0b0c0d0e0f";
/// Its keys at `m/0'/1`, and on Ed25519 at `m/0'`.
const SECP256K1: &str = "03501e454bf00751f24b1b489aa925215d66af2234e3891c3b21a52bedb3cd711c";
const ED25519: &str = "8c8a13df77a28f3445213a0f432fde644acaa215fc72dcdf300d5efaa85d350c";

impl Desk {
    /// With a committee from these `flags` of `init`, and the `hd` key `k` of [`SEED`].
    fn with_wallet(flags: &str) -> Self {
        let desk = Self::new();
        desk.ok(&format!("init c {flags}"));
        desk.write("seed", SEED);
        desk.ok("keygen --key k --type hd --import seed --exportable");
        desk.write("file", "pay 5");
        desk
    }

    fn hex_key(&self, flags: &str) -> String {
        self.ok(&format!("pubkey --format hex {flags}"))
            .trim()
            .into()
    }

    /// The compressed key that `k256` recovers from a signature of a digest.
    fn recovered(&self, flags: &str) -> String {
        let signature = self.piped(
            &format!("sign --scheme ecdsa-digest --encoding recoverable {flags} -"),
            &[7; 32],
        );
        recover(&[7; 32], &signature)
    }
}

fn recover(digest: &[u8], signature: &[u8]) -> String {
    let integers = Signature::from_slice(&signature[..64]).unwrap();
    assert!(signature.len() == 65 && integers.normalize_s() == integers);
    let key =
        VerifyingKey::recover_from_prehash(digest, &integers, signature[64].try_into().unwrap());
    hex::encode(key.unwrap().to_sec1_point(true))
}

fn is_schnorr(key: &str, message: &[u8], signature: &[u8]) -> bool {
    let key = k256::schnorr::VerifyingKey::from_slice(&hex::decode(key).unwrap()).unwrap();
    key.verify_raw(message, &signature.try_into().unwrap())
        .is_ok()
}

#[test]
fn a_key_of_openssl_or_openssh_is_imported_from_each_form_and_signs() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.write("file", "pay 5");
    for (key_type, curve) in [("secp256k1", "secp256k1"), ("p256", "prime256v1")] {
        desk.outside(&format!("openssl ecparam -genkey -name {curve} -out sec1"));
        desk.outside("openssl ec -in sec1 -outform DER -out der");
        desk.outside("openssl pkcs8 -topk8 -nocrypt -in sec1 -out pkcs8");
        desk.outside("openssl pkey -in sec1 -pubout -out public");
        desk.write(
            "hex",
            format!("0x{}\r\n", hex::encode_upper(&desk.read("der")[7..39])),
        );
        for form in ["sec1", "der", "pkcs8", "hex"] {
            let made = desk.ok(&format!(
                "keygen --key {key_type}-{form} --type {key_type} --import {form}"
            ));
            assert_eq!(made.as_bytes(), desk.read("public"));
        }
        desk.ok(&format!("sign --key {key_type}-hex file"));
        desk.openssl_accepts("public", "file", "file.sig");
    }
    desk.fails(
        "keygen --key no --type secp256k1 --import sec1",
        2,
        "but --type is secp256k1",
    );
    for scalar in ["00", "ff"] {
        desk.write("hex", scalar.repeat(32));
        desk.fails(
            "keygen --key no --type p256 --import hex",
            2,
            "above zero and below the order",
        );
    }

    desk.outside("ssh-keygen -q -t ecdsa -f ssh -N ''");
    desk.ok("keygen --key ssh --type p256 --import ssh");
    std::fs::remove_file(desk.path("ssh")).unwrap();
    let _agent = desk.start("agent --socket socket --key ssh", "socket");
    desk.outside("env SSH_AUTH_SOCK=socket ssh-add -T ssh.pub");
}

#[test]
fn a_stored_or_derived_key_signs_in_each_scheme_and_encoding() {
    let desk = Desk::with_key("secp256k1");
    desk.ok("keygen --key master --type lakey");
    desk.write("file", "pay 5");
    desk.write("other", "pay 6");
    desk.write("digest", desk.outside("openssl dgst -sha256 -binary file"));
    for key in ["--key k", "--key master --id alice"] {
        desk.write("public", desk.ok(&format!("pubkey {key}")));
        desk.ok(&format!("sign {key} --scheme ecdsa-digest digest"));
        desk.openssl_accepts("public", "file", "digest.sig");
        assert_eq!(desk.recovered(key), desk.hex_key(key));
        for scheme in ["bip340", "taproot"] {
            let x_only = desk.hex_key(&format!("{key} --scheme {scheme}"));
            desk.write("x-only", &x_only);
            desk.ok(&format!("sign {key} --scheme {scheme} file"));
            assert!(is_schnorr(&x_only, b"pay 5", &desk.read("file.sig")));
            desk.ok(&format!("verify --pubkey public --scheme {scheme} file"));
            desk.ok("verify --pubkey x-only --scheme bip340 file");
            desk.fails(
                &format!("verify --pubkey public --scheme {scheme} other file.sig"),
                1,
                "not valid",
            );
        }
    }

    desk.write("public", desk.ok("pubkey --key k"));
    for (encoding, len) in [("raw", 64), ("recoverable", 65)] {
        desk.ok(&format!("sign --key k --encoding {encoding} file"));
        assert_eq!(desk.read("file.sig").len(), len);
        desk.ok(&format!(
            "verify --pubkey public --encoding {encoding} file"
        ));
        desk.fails("verify --pubkey public --encoding der file", 1, "not valid");
        for form in saved_forms(&format!("{}\n", hex::encode_upper(desk.read("digest")))) {
            desk.write("hex", form);
            desk.ok("verify --pubkey public --scheme ecdsa-digest hex file.sig");
        }
    }
    let mut signature = desk.read("file.sig");
    signature[64] ^= 1;
    desk.write("file.sig", signature);
    desk.fails("verify --pubkey public file", 1, "not valid");

    for digest in [vec![7; 31], vec![7; 33], vec![b'a'; 62], Vec::new()] {
        desk.write("digest", digest);
        desk.fails(
            "sign --key k --scheme ecdsa-digest digest",
            2,
            "32 bytes, or 64 hex digits",
        );
    }
    desk.fails(
        "sign --key k --scheme bip340 --encoding der file",
        2,
        "that is for ECDSA",
    );
    desk.fails(
        "sign --key master --id alice --curve p256 --scheme taproot file",
        2,
        "--curve",
    );
    desk.fails("sign --key master --path m/0 file", 2, "takes --id");
}

#[test]
fn a_wallet_has_the_keys_of_bip_32_and_slip_10_and_refuses_what_has_none() {
    let desk = Desk::with_wallet("");
    assert_eq!(desk.recovered("--path m/0H/1"), SECP256K1);
    assert_eq!(
        desk.ok("pubkey --path m/0h/1/2' --format xpub").trim(),
        "xpub6D4BDPcP2GT577Vvch3R8wDkScZWzQzMMUm3PWbmWvVJrZwQY4VUNgqFJPMM3No2dFDFGTsxxpG5uJh7n7epu4trkrX7x7DogT5Uv6fcLW5"
    );
    // The first attempt at this step gives no valid key.
    assert_eq!(
        desk.hex_key("--path m/28578h/33941 --curve p256"),
        "0235bfee614c0d5b2cae260000bb1d0d84b270099ad790022c1ae0b2e782efe120"
    );
    let key = "--path m/0h --curve ed25519";
    assert_eq!(desk.hex_key(key), ED25519);
    desk.ok(&format!("export {key} --out whole"));
    assert_eq!(
        desk.piped(&format!("sign {key} -"), b"pay 5"),
        desk.outside("openssl pkeyutl -sign -rawin -inkey whole -in file")
    );

    desk.fails("export --path m/0h/1 --out no", 2, "never exported");
    desk.fails("export --path m/0/1h --out no", 2, "never exported");
    desk.fails(
        "pubkey --path m/0h/1 --curve ed25519",
        2,
        "step 2 of the path is not hardened",
    );
    desk.fails(
        &format!("pubkey --path m{}", "/0".repeat(11)),
        2,
        "too deep",
    );
    desk.fails(
        "pubkey --path m --curve p256 --format xpub",
        2,
        "on secp256k1",
    );
    desk.fails("pubkey", 2, "--path");
    desk.fails("pubkey --id m/0", 2, "--path");
}

#[test]
fn a_phrase_gives_its_wallet_however_it_was_saved() {
    let desk = Desk::new();
    desk.ok("init c");
    let phrase = format!("{}About\n", "abandon\t ".repeat(11));
    desk.write("phrase", &saved_forms(&phrase)[1]);
    desk.ok("keygen --key k --type hd --import phrase");
    // BIP-86's first address.
    assert_eq!(
        desk.hex_key("--path m/86h/0h/0h/0/0 --scheme taproot"),
        "a60869f0dbcf1dc659c9cecbaf8050135ea9e8cdc487053f1dc6880949dc684c"
    );
    desk.fails("export --path m/0h --out no", 3, "--exportable");

    // BIP-39's first vector.
    desk.write("passphrase", "TREZOR\r\n");
    desk.write("seed", "c55257c360c07c72029aebc1b53c05ed0362ada38ead3e3e9efa3708e53495531f09a6987599d18264c1e1c92f2cf141630c7a3c4ab7c81b2f001698e7463b04");
    desk.ok("keygen --key a --type hd --import phrase --passphrase-file passphrase");
    desk.ok("keygen --key b --type hd --import seed");
    assert_eq!(
        desk.hex_key("--key a --path m"),
        desk.hex_key("--key b --path m")
    );
    for (word, cause) in [
        ("abuot", "word 12"),
        ("above", "checksum"),
        ("", "11 words"),
    ] {
        desk.write("phrase", phrase.replace("About", word));
        desk.fails("keygen --key no --type hd --import phrase", 2, cause);
    }
}

#[test]
fn a_committee_gives_the_published_vectors() {
    let desk = Desk::new();
    desk.ok("init c");
    for (number, vector) in sample(vectors("hd.json").into_iter().enumerate(), 64) {
        let [curve, seed, path] =
            ["curve", "seed", "path"].map(|name| vector[name].as_str().unwrap());
        desk.write("seed", seed);
        desk.ok(&format!("keygen --key k{number} --type hd --import seed"));
        for (name, format) in [
            ("public", "--format hex"),
            ("xpub", "--format xpub"),
            ("output_key", "--scheme taproot"),
        ] {
            if let Some(expected) = vector[name].as_str() {
                let line = format!("pubkey --key k{number} --curve {curve} --path {path} {format}");
                assert_eq!(desk.ok(&line).trim(), expected);
            }
        }
    }
}

#[test]
fn a_table_of_users_and_messages_is_one_batch() {
    let desk = Desk::with_wallet("");
    desk.ok("keygen --key master --type lakey");
    let column = |csv: &str, place| {
        Vec::from_iter(
            csv.lines()
                .skip(1)
                .map(|row| row.split(',').nth(place).unwrap().to_owned()),
        )
    };
    let tables = [
        ("k", "Path", "paths", ["m/1", "m/0h/1", "m/2/3"]),
        ("master", "identity", "ids", ["bob", "=alice", "bob"]),
    ];
    for (key, header, flag, users) in tables {
        desk.write("users", users.join("\n"));
        let keys = column(&desk.ok(&format!("pubkey --key {key} --{flag} users")), 1);
        assert!(key == "master" || keys[1] == SECP256K1);
        let rows = (0u8..)
            .zip(users)
            .map(|(row, user)| format!("{};{user}\n", hex::encode([row; 32])));
        desk.write(
            "table",
            &saved_forms(&format!(
                "message_hex;{header}\n{}",
                String::from_iter(rows)
            ))[1],
        );
        let signed = desk.ok(&format!(
            "sign --key {key} --requests table --scheme ecdsa-digest --encoding recoverable"
        ));
        let signers = (0u8..)
            .zip(column(&signed, 1))
            .map(|(row, signature)| recover(&[row; 32], &hex::decode(signature).unwrap()));
        assert_eq!(Vec::from_iter(signers), keys);
    }
    for (table, cause) in [
        ("path,file\nm/0,file\n\nm/x,file", "line 4: step 1"),
        ("path,file\r\n\r\nm/0,file\r\nm/x,file", "line 4: step 1"),
        ("path,file\nm/0,file\nm/0,missing", "line 3: missing"),
        ("path,file\nm/0", "line 2: it has 1 cells"),
        ("m/0,file", "must name the columns"),
        ("path,file\n", "no request"),
    ] {
        desk.write("table", table);
        assert_eq!(desk.fails("sign --key k --requests table", 2, cause), "");
    }
}

#[test]
fn a_policy_matches_one_spelling_of_a_path_and_sign_does_not_imply_digests() {
    let desk = Desk::with_wallet("");
    let _parties = desk.serve_all("c", 3);
    desk.second_client();
    let allow = |flags: &str| {
        (1..=3).for_each(|party| {
            _ = desk.ok(&format!(
                "allow c/party-{party} d/client/identity.toml --key k {flags}"
            ))
        })
    };
    allow("--action sign --path M/00h/*");
    let client = Client::connect(desk.path("d")).unwrap();
    let key = |path| Key::at("k", path, Curve::Secp256k1);
    let signature = client
        .sign_with(key("m/0H/1"), Scheme::Bip340, &[], &[b"pay".into()])
        .unwrap();
    assert!(is_schnorr(&SECP256K1[2..], b"pay", &signature[0]));

    let digests = Format {
        encoding: Encoding::Recoverable,
        ..Format::new(Scheme::EcdsaDigest(Curve::Secp256k1))
    };
    let sign = |paths: [&'static str; 2]| {
        client.sign_many(&digests, &paths.map(|path| (key(path), [7; 32])))
    };
    assert!(
        sign(["m/0'/1"; 2])
            .unwrap_err()
            .to_string()
            .contains("does not let second sign-digest")
    );
    allow("--action sign-digest --path m/0'/*");
    assert_eq!(
        recover(&[7; 32], &sign(["m/0'/2", "m/0'/1"]).unwrap()[1]),
        SECP256K1
    );
    assert_eq!(
        sign(["m/0'/1", "m/1"]).unwrap_err().kind,
        quorate_client::ErrorKind::Refused
    );
    assert!(client.xpub("k", "m/0'/1").is_err());
    let log = String::from_utf8(desk.read("c/party-1/audit.log")).unwrap();
    assert!(
        log.contains(r#""action":"sign-digest""#) && log.contains(r#"["m/0\\'/2","m/0\\'/1"]"#),
        "{log}"
    );
}

#[test]
fn a_wallet_lasts_through_refresh_and_resharing_and_signs_on_every_engine_and_in_a_pair() {
    let desk = Desk::with_wallet("--bare-quorum");
    desk.ok("keygen --key scalar --type secp256k1");
    let scalar = desk.hex_key("--key scalar");
    let path = if is_thorough() { "m/0h/1" } else { "m/1" };
    let expected = desk.hex_key(&format!("--key k --path {path}"));
    let signs = |flags: &str| {
        assert_eq!(
            desk.recovered(&format!("--key k --path {path} {flags}")),
            expected
        );
        assert_eq!(desk.recovered(&format!("--key scalar {flags}")), scalar);
    };
    desk.ok("refresh");
    ["--engine rss", "--engine hss", "--engine mrz", "--with 1,3"]
        .into_iter()
        .for_each(signs);
    if is_thorough() {
        let line = "sign --key k --path m/0h --curve ed25519";
        assert_eq!(
            desk.piped(&format!("{line} --with 2,3 -"), b"pay"),
            desk.piped(&format!("{line} -"), b"pay")
        );
        desk.ok("export --key k --path m/0h --with 1,2 --out whole");
    }
    let mut from = "c".to_owned();
    for access in sample(["4,1", "2,1", "5,2", "4,2"], 4) {
        desk.ok(&format!("init {access} --access {access}"));
        desk.ok(&format!("reshare --committee {from} --to {access}"));
        signs(&format!("--committee {access}"));
        desk.ok(&format!(
            "keygen --committee {access} --key again-{} --type hd --import seed",
            access.replace(',', "")
        ));
        from = access.into();
    }
}

#[test]
fn the_stored_keys_of_each_wallet_type_still_open() {
    let desk = crate::keys::from_fixture("wallets");
    assert_eq!(desk.recovered("--key hd-16 --path m/0h/1"), SECP256K1);
    assert_eq!(desk.recovered("--key secp256k1"), SECP256K1);
    desk.ok("refresh");
}

#[test]
fn outside_libraries_accept_the_transactions_of_the_manual() {
    const PAGE: &str = include_str!("../../../../docs/wallets.md");
    let imports = std::process::Command::new("python3")
        .args(["-c", "import embit, eth_account, pbk, solders"])
        .output();
    if !imports.is_ok_and(|output| output.status.success()) {
        return skip("python3 lacks the libraries that docs/wallets.md names");
    }
    let desk = Desk::new();
    desk.ok("init c");
    desk.ok("keygen --key wallet --type hd");
    let blocks = PAGE
        .split("```python\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    desk.write("page.py", String::from_iter(blocks));
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_quorate"))
        .parent()
        .unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut python = assert_cmd::Command::new("python3");
    python
        .arg("page.py")
        .current_dir(desk.path(""))
        .env("PATH", path)
        .env("QUORATE_COMMITTEE", "c");
    assert_eq!(
        String::from_utf8_lossy(&python.assert().success().get_output().stdout)
            .lines()
            .count(),
        4
    );
}
