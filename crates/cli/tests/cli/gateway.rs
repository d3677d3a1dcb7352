//! `quorate gateway`, as the clients of Vault use it.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use quorate_testkit::skip;
use serde_json::{Value, json};

use crate::served::Daemon;
use crate::{Desk, saved_forms};

const TOKEN: &str = "hvs.0123456789abcdef";

/// The status and the body of the answer to a `request`, which is sent as it is.
pub fn http(address: &str, request: &[u8]) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    (
        answer[9..12].parse().unwrap(),
        answer.split_once("\r\n\r\n").unwrap().1.into(),
    )
}

fn head(line: &str, token: &str, len: usize) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nX-Vault-Token: {token}\r\nContent-Length: {len}\r\n\r\n"
    )
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    Base64::encode_string(bytes.as_ref())
}

fn signature(data: &Value) -> Vec<u8> {
    Base64::decode_vec(
        data["signature"]
            .as_str()
            .unwrap()
            .strip_prefix("vault:v1:")
            .unwrap(),
    )
    .unwrap()
}

struct Gateway {
    daemon: Daemon,
    address: String,
}

impl Gateway {
    fn start(desk: &Desk, flags: &str) -> Self {
        desk.write("token", &saved_forms(&format!("{TOKEN}\n"))[2]);
        let (daemon, address) = desk.announced(
            &format!("gateway --listen 127.0.0.1:0 --token-file token {flags}"),
            "://",
        );
        Self { daemon, address }
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let body = body.to_string();
        let request = head(&format!("{method} /v1/transit/{path}"), TOKEN, body.len()) + &body;
        let (status, body) = http(&self.address, request.as_bytes());
        (status, serde_json::from_str(&body).unwrap())
    }

    #[track_caller]
    fn data(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.call(method, path, body);
        assert_eq!(status, 200, "{answer}");
        answer["data"].clone()
    }

    #[track_caller]
    fn refuses(&self, path: &str, body: Value, status: u16, cause: &str) {
        let answer = self.call("POST", path, &body);
        assert!(
            answer.0 == status && answer.1["errors"][0].as_str().unwrap().contains(cause),
            "{answer:?}"
        );
    }

    /// Signs, and checks that the gateway verifies the signature on that input alone.
    #[track_caller]
    fn sign(&self, key: &str, mut body: Value) -> Value {
        let signed = self.data("POST", &format!("sign/{key}"), &body);
        body["signature"] = signed["signature"].clone();
        assert_eq!(
            self.data("PUT", &format!("verify/{key}"), &body)["valid"],
            true
        );
        let mut input = Base64::decode_vec(body["input"].as_str().unwrap()).unwrap();
        input[0] ^= 1;
        body["input"] = base64(input).into();
        assert_eq!(
            self.data("PUT", &format!("verify/{key}"), &body)["valid"],
            false
        );
        signed
    }

    fn public_key(&self, key: &str) -> String {
        self.data("GET", &format!("keys/{key}"), &json!({}))["keys"]["1"]["public_key"]
            .as_str()
            .unwrap()
            .into()
    }
}

#[test]
fn it_lists_reads_signs_and_verifies_as_transit_does() {
    let desk = Desk::with_key("ed25519");
    desk.ok("keygen --key p --type p256");
    desk.ok("keygen --key users --type lakey");
    desk.write("file", "pay 5");
    let parties = desk.serve_all("c", 3);
    let gateway = Gateway::start(&desk, "");
    let input = base64("pay 5");
    for (method, path) in [("LIST", "keys/"), ("GET", "keys?list=true")] {
        assert_eq!(
            gateway.data(method, path, &json!({}))["keys"],
            json!(["k", "p", "users"])
        );
    }
    assert_eq!(gateway.call("GET", "keys/other", &json!({})).0, 404);
    assert_eq!(gateway.call("DELETE", "keys/k", &json!({})).0, 405);

    let raw_key = |flags: &str| {
        base64(hex::decode(desk.ok(&format!("pubkey --format hex {flags}")).trim()).unwrap())
    };
    assert_eq!(gateway.public_key("k"), raw_key("--key k"));
    let digest = |hash: &str| base64(desk.outside(&format!("openssl dgst -{hash} -binary file")));
    for (path, body, flags) in [
        (
            "k",
            json!({ "input": input, "key_version": "0", "prehashed": "false" }),
            "",
        ),
        (
            "k//sha2-512",
            json!({ "input": digest("sha512"), "prehashed": true }),
            "--scheme ed25519ph",
        ),
        (
            "k",
            json!({ "input": input, "signature_context": base64("a") }),
            "--scheme ed25519ctx --context a",
        ),
    ] {
        assert_eq!(
            signature(&gateway.sign(path, body)),
            desk.piped(&format!("sign --key k {flags} -"), b"pay 5")
        );
    }

    desk.write("public", gateway.public_key("p"));
    for (bits, prehashed) in [(256, false), (256, true), (224, false), (512, true)] {
        let input = if prehashed {
            digest(&format!("sha{bits}"))
        } else {
            input.clone()
        };
        let body = json!({ "input": input, "prehashed": prehashed, "hash_algorithm": format!("sha2-{bits}") });
        desk.write("file.sig", signature(&gateway.sign("p", body)));
        desk.outside(&format!(
            "openssl dgst -sha{bits} -verify public -signature file.sig file"
        ));
    }
    let jws = gateway.sign(
        "p",
        json!({ "input": input, "marshaling_algorithm": "jws" }),
    );
    desk.write(
        "file.sig",
        Base64UrlUnpadded::decode_vec(&jws["signature"].as_str().unwrap()[9..]).unwrap(),
    );
    desk.ok("verify --pubkey public --encoding raw file");

    let alice = "--key users --id alice --curve ed25519";
    assert_eq!(
        gateway.public_key("users?context=YWxpY2U%3D"),
        raw_key(alice)
    );
    let batch = json!({ "input": null, "batch_input": [
        { "input": "!", "context": base64("bob") },
        { "input": input, "context": base64("alice"), "reference": "second" },
        { "input": input },
    ] });
    let results = &gateway.data("POST", "sign/users", &batch)["batch_results"];
    assert_eq!(
        signature(&results[1]),
        desk.piped(&format!("sign {alice} -"), b"pay 5")
    );
    assert!(results[1]["reference"] == "second" && results[1]["publickey"] == raw_key(alice));
    assert!(results[0]["error"] == "input: it is not base64" && results[2]["error"].is_string());
    let signed = gateway.sign(
        "users",
        json!({ "input": input, "context": base64("alice"), "curve": "secp256k1" }),
    );
    assert_eq!(signed["public_key"], raw_key("--key users --id alice"));

    gateway.refuses(
        "sign/k",
        json!({ "input": input, "context": input }),
        400,
        "derives no keys",
    );
    gateway.refuses(
        "sign/k",
        json!({ "input": input, "key_version": 2 }),
        400,
        "only version 1",
    );
    gateway.refuses("sign/k", json!({}), 400, "missing input");
    gateway.refuses(
        "sign/k",
        json!({ "batch_input": [] }),
        400,
        "1 to 4096 items",
    );
    gateway.refuses(
        "sign/p",
        json!({ "input": input, "prehashed": true }),
        400,
        "has 32 bytes",
    );
    gateway.refuses("sign/other", json!({ "input": input }), 400, "no key other");
    gateway.refuses(
        "verify/k",
        json!({ "input": input, "signature": "AAAA" }),
        400,
        "vault:v1:",
    );
    parties.into_iter().for_each(Daemon::stop);
    gateway.refuses(
        "sign/k",
        json!({ "input": input }),
        503,
        "no party is being served",
    );
    gateway.daemon.stop();
}

#[test]
fn it_is_bound_by_each_policy_and_refuses_strangers_floods_and_stalls_while_others_go_on() {
    let desk = Desk::with_key("p256");
    let mut parties = desk.serve_all("c", 3);
    desk.second_client();
    let allow = |flags| {
        (1..=3).for_each(|party| {
            _ = desk.ok(&format!(
                "allow c/party-{party} d/client/identity.toml --key k --action sign {flags}"
            ))
        })
    };
    allow("");
    let gateway = Gateway::start(&desk, "--committee d");
    let address = &gateway.address;
    let line = "POST /v1/transit/sign/k";
    let stall = |bytes: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(bytes.as_bytes()).map(|()| stream).unwrap()
    };
    let silent = Vec::from_iter((0..300).map(|_| stall("POST /v1")));
    let in_body = stall(&head(line, TOKEN, 10));
    let body = json!({ "input": base64([7; 32]) });
    gateway.sign("k", body.clone());

    // Neither waits for its body.
    assert_eq!(http(address, head(line, &TOKEN[1..], 10).as_bytes()).0, 403);
    assert_eq!(http(address, head(line, TOKEN, 1 << 30).as_bytes()).0, 413);
    let chunked = head(line, TOKEN, 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
    assert_eq!(
        http(
            address,
            format!("{chunked}500000\r\n{}\r\n0\r\n\r\n", " ".repeat(5 << 20)).as_bytes()
        )
        .0,
        413
    );
    assert_eq!(
        http(address, (head(line, TOKEN, 1) + "{").as_bytes()).0,
        400
    );

    gateway.refuses(
        "sign/k",
        json!({ "input": base64([7; 32]), "prehashed": true }),
        403,
        "does not let second sign-digest",
    );
    allow("--rate 1");
    gateway.refuses("sign/k", body.clone(), 429, "past its rate");
    parties.pop();
    gateway.refuses("sign/k", body, 503, "party-3");
    assert!(
        std::io::read_to_string(in_body)
            .unwrap()
            .starts_with("HTTP/1.1 408")
    );
    assert!(silent.into_iter().all(|stream| {
        std::io::read_to_string(stream)
            .unwrap_or_default()
            .is_empty()
    }));
}

#[test]
fn beyond_loopback_it_needs_tls_and_a_long_token() {
    let desk = Desk::with_key("p256");
    desk.outside("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout key -out certificate");
    let tls = "--tls-cert certificate --tls-key key";
    let anywhere = "gateway --listen 0.0.0.0:0 --token-file token";
    desk.write("token", "short");
    desk.fails(anywhere, 2, "only on loopback");
    desk.fails(&format!("{anywhere} {tls}"), 2, "at least 16 characters");
    desk.fails(
        &format!("{anywhere} --tls-cert key --tls-key key"),
        2,
        "no certificate",
    );
    desk.write("token", "\n");
    desk.fails(anywhere, 2, "a token is one word");

    let gateway = Gateway::start(&desk, &format!("{tls} --mount a/b"));
    let mut client = assert_cmd::Command::new("openssl");
    client.args([
        "s_client",
        "-quiet",
        "-verify_return_error",
        "-CAfile",
        "certificate",
        "-connect",
        &gateway.address,
    ]);
    let output = client
        .current_dir(desk.path(""))
        .write_stdin(head("LIST /v1/a/b/keys", TOKEN, 0))
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(r#""keys":["k"]"#),
        "{output:?}"
    );
}

#[test]
fn hvac_and_cosign_sign_as_the_manual_shows() {
    const PAGE: &str = include_str!("../../../../docs/gateway.md");
    let is_there = |line: &str| {
        std::process::Command::new("sh")
            .args(["-c", line])
            .output()
            .unwrap()
            .status
            .success()
    };
    if !is_there("python3 -c 'import hvac' && command -v cosign") {
        return skip("hvac or cosign is not installed");
    }
    let desk = Desk::new();
    desk.ok("init c");
    desk.ok("keygen --key release --type p256");
    desk.ok("keygen --key users --type lakey");
    let gateway = Gateway::start(&desk, "");
    let block = |start| {
        PAGE.split_once(start)
            .unwrap()
            .1
            .split("```")
            .next()
            .unwrap()
    };
    desk.write("page.py", block("```python\n"));
    desk.write("page.sh", block("```sh\n# cosign\n"));
    desk.write("dist.tar", "a release");
    for line in ["python3 page.py", "bash -e page.sh"] {
        desk.outside(&format!(
            "env HOME=. VAULT_ADDR=http://{} VAULT_TOKEN={TOKEN} {line}",
            gateway.address
        ));
    }
}
