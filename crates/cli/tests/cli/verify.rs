//! `quorate verify`, on keys and signatures that OpenSSL and OpenSSH have made.

use base64ct::{Base64, Base64UrlUnpadded, Encoding};

use crate::{Desk, saved_forms};

impl Desk {
    fn text(&self, line: &str) -> String {
        String::from_utf8(self.outside(line)).unwrap()
    }
}

#[test]
fn a_signature_is_read_in_hex_and_base64_and_what_is_none_is_bad_input() {
    for algorithm in ["ed25519", "ed448", "EC -pkeyopt ec_paramgen_curve:P-256"] {
        let desk = Desk::new();
        desk.write("file", "release");
        desk.write("other", "forgery");
        desk.outside(&format!("openssl genpkey -algorithm {algorithm} -out key"));
        desk.outside("openssl pkey -in key -pubout -out public");
        let signature = desk.outside("openssl pkeyutl -sign -rawin -inkey key -in file");
        desk.write("raw", &signature);
        let mut forms = saved_forms(&desk.text("openssl base64 -in raw"));
        forms.extend(saved_forms(&format!("{}\n", hex::encode_upper(&signature))));
        forms.push(Base64UrlUnpadded::encode_string(&signature).into());
        for form in forms {
            desk.write("sig", form);
            desk.ok("verify --pubkey public file sig");
            desk.fails("verify --pubkey public other sig", 1, "not valid");
        }
        for (file, cause) in [
            (&signature[1..], "no signature"),
            (b"", "has 0 bytes"),
            (&[b'!'; 64], "no signature"),
            (hex::encode(&signature[1..]).as_bytes(), "no signature"),
            (b"-----BEGIN PGP SIGNATURE-----\n", "gpg --verify"),
            (b"-----BEGIN SSH SIGNATURE-----\nU1NI", "cut short"),
        ] {
            desk.write("sig", file);
            desk.fails("verify --pubkey public file sig", 2, cause);
        }
        desk.fails("verify --pubkey key file raw", 2, "private key");

        let der = desk.outside("openssl pkey -in key -pubout -outform der");
        let base64 = Base64UrlUnpadded::encode_string;
        let jwk = match algorithm.strip_prefix("ed") {
            Some(bits) => format!(
                r#"{{"kty": "OKP", "crv": "Ed{bits}", "x": "{}"}}"#,
                base64(&der[12..])
            ),
            None => format!(
                r#"{{"keys": [{{"kty": "EC", "crv": "P-256", "x": "{}", "y": "{}"}}]}}"#,
                base64(&der[27..59]),
                base64(&der[59..])
            ),
        };
        for form in [jwk, Base64::encode_string(&der), hex::encode(&der)] {
            desk.write("public", form);
            desk.ok("verify --pubkey public file raw");
        }
    }
}

#[test]
fn an_ssh_signature_is_verified_under_each_form_of_an_ssh_key() {
    for (algorithm, hash) in [("ed25519", "sha512"), ("ecdsa", "sha256")] {
        let desk = Desk::new();
        desk.write("file", "release");
        for name in ["key", "other"] {
            desk.outside(&format!(
                "ssh-keygen -q -t {algorithm} -f {name} -N '' -C it's"
            ));
        }
        desk.outside(&format!(
            "ssh-keygen -q -Y sign -f key -n git -O hashalg={hash} file"
        ));
        let [key, other] = ["key.pub", "other.pub"].map(|file| desk.text(&format!("cat {file}")));
        let other = other.trim();
        let block = desk.text("ssh-keygen -e -f key.pub");
        let mut forms = saved_forms(&block.replace("Comment: ", "x-note: one \\\ntwo\nComment: "));
        forms.extend(saved_forms(&format!(
            "# {other}\nno-pty,command=\"echo \\\" {other} \" {key}"
        )));
        forms.extend(
            [
                format!("o'brien@example.org,*@example.com\tnamespaces=\"git,file\"  {key}"),
                format!("a@example.org {key}b@example.org {key}"),
                format!("{} {other}", key.trim()),
            ]
            .map(Vec::from),
        );
        for form in forms {
            desk.write("public", form);
            assert!(
                desk.ok("verify --pubkey public file")
                    .contains("SSH signature in the namespace \"git\"")
            );
        }
        for form in saved_forms(&desk.text("cat file.sig")) {
            desk.write("sig", form);
            desk.ok("verify --pubkey key.pub --namespace git file sig");
        }
        for flags in [
            "key.pub --namespace file file",
            "other.pub file",
            "key.pub key file.sig",
        ] {
            desk.fails(&format!("verify --pubkey {flags}"), 1, "not valid");
        }
        desk.fails(
            "verify --pubkey key.pub --scheme ed25519ph file",
            2,
            "--scheme",
        );
        for (file, cause) in [
            (format!("{key}{other}"), "several public keys, 2"),
            (format!("{block}{other}"), "several public keys, 2"),
            (format!("@revoked * {key}"), "revoked"),
        ] {
            desk.write("public", file);
            desk.fails("verify --pubkey public file", 2, cause);
        }
    }
}
