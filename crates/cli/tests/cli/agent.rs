//! `quorate agent`, with OpenSSH's own tools as its callers.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::failures::wait_until;
use crate::served::Daemon;
use crate::{Desk, mode};

#[test]
fn ssh_keygen_signs_through_the_agent() {
    let desk = Desk::with_key("ed25519");
    desk.ok("keygen --key other --type ed448");
    let agent = desk.start("agent --socket socket", "socket");
    let public_key = desk.ok("pubkey --key k --format ssh");
    desk.write("key.pub", &public_key);
    desk.write("signers", format!("release {public_key}"));
    desk.write("file", "a release");
    assert_eq!(mode(&desk.path("socket")), 0o600);
    assert_eq!(
        desk.outside("env SSH_AUTH_SOCK=socket ssh-add -L"),
        public_key.as_bytes()
    );
    desk.outside("env SSH_AUTH_SOCK=socket ssh-keygen -Y sign -f key.pub -n file file");
    let mut verify = assert_cmd::Command::new("ssh-keygen");
    verify
        .args("-Y verify -f signers -I release -n file -s file.sig".split(' '))
        .current_dir(desk.path(""));
    verify.write_stdin("a release").assert().success();
    agent.stop();
    assert!(!desk.path("socket").exists());
}

#[test]
fn the_agent_offers_only_the_keys_that_were_named_as_it_started_and_holds_up_no_change() {
    let desk = Desk::with_key("ed25519");
    let only = desk.start("agent --socket only", "only");
    for key in ["ssh-a", "ssh-b", "firmware"] {
        desk.ok(&format!("keygen --key {key} --type ed25519"));
    }
    desk.fails(
        "agent --socket socket",
        2,
        "--key: firmware, k, ssh-a, ssh-b",
    );
    desk.fails("agent --socket socket --key k other*", 2, "--key other*");
    let _named = desk.start("agent --socket named --key ssh-* k", "named");
    let offered = |socket: &str| {
        let list =
            String::from_utf8(desk.outside(&format!("env SSH_AUTH_SOCK={socket} ssh-add -L")))
                .unwrap();
        list.lines()
            .map(|line| line.rsplit(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (offered("only"), offered("named").join(" ")),
        (vec!["k".to_owned()], "k ssh-a ssh-b".into())
    );

    let signs = |key: &str| {
        let mut test = std::process::Command::new("ssh-add");
        test.args(["-T", key])
            .env("SSH_AUTH_SOCK", "only")
            .current_dir(desk.path(""))
            .output()
            .unwrap()
            .status
            .success()
    };
    ["k", "firmware"]
        .iter()
        .for_each(|key| desk.write(key, desk.ok(&format!("pubkey --key {key} --format ssh"))));
    desk.ok("refresh --key k");
    assert!(signs("k") && !signs("firmware"));
    desk.ok("delete --key k --yes");
    desk.ok("keygen --key k --type ed25519");
    assert!(!signs("k") && desk.log().contains("k is now another key"));
    only.stop();
}

#[test]
fn a_certificate_is_offered_signs_and_can_be_renewed() {
    let desk = Desk::with_key("ed25519");
    desk.write("key.pub", desk.ok("pubkey --format ssh"));
    desk.outside("ssh-keygen -q -t rsa -b 2048 -f ca -N ''");
    // Without -V it is valid forever, which is the largest time that the format has.
    desk.outside("ssh-keygen -q -s ca -I first -n release key.pub");
    desk.outside("ssh-keygen -q -t ed25519 -f other -N ''");
    desk.outside("ssh-keygen -q -s ca -I other other.pub");
    desk.fails(
        "agent --socket socket --certificate other-cert.pub",
        2,
        "another key than k",
    );
    desk.fails(
        "agent --socket socket --certificate key.pub",
        2,
        "SSH certificate",
    );

    let _agent = desk.start("agent --socket socket --certificate key-cert.pub", "socket");
    let is_offered = || {
        let listed =
            String::from_utf8(desk.outside("env SSH_AUTH_SOCK=socket ssh-add -L")).unwrap();
        let certificate = String::from_utf8(desk.read("key-cert.pub")).unwrap();
        listed.lines().count() == 2 && listed.contains(certificate.split(' ').nth(1).unwrap())
    };
    assert!(is_offered());
    desk.outside("ssh-keygen -q -s ca -I second -n release -V +1h -O force-command=true key.pub");
    assert!(is_offered());

    desk.write("file", "a release");
    desk.outside("env SSH_AUTH_SOCK=socket ssh-keygen -Y sign -f key-cert.pub -n file file");
    desk.write(
        "signers",
        [b"release cert-authority ", &desk.read("ca.pub")[..]].concat(),
    );
    let mut verify = assert_cmd::Command::new("ssh-keygen");
    verify
        .args("-Y verify -f signers -I release -n file -s file.sig".split(' '))
        .current_dir(desk.path(""));
    verify.write_stdin("a release").assert().success();
    desk.ok("verify --pubkey key.pub file");
    desk.ok("verify --pubkey key-cert.pub file");
}

/// Asks the agent to sign `message`, and gives the connection.
fn ask(desk: &Desk, public_key: &[u8], message: &[u8]) -> UnixStream {
    let string = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let key = [string(b"ssh-ed25519"), string(public_key)].concat();
    let mut stream = UnixStream::connect(desk.path("socket")).unwrap();
    let request = [vec![13], string(&key), string(message), vec![0; 4]].concat();
    stream.write_all(&string(&request)).unwrap();
    stream
}

#[test]
fn callers_each_get_their_own_signature_beside_a_long_message_whose_work_stops_when_its_caller_leaves()
 {
    let desk = Desk::with_key("ed25519");
    let public_key = hex::decode(desk.ok("pubkey --format hex").trim()).unwrap();
    let verifier = ed25519_dalek::VerifyingKey::try_from(&public_key[..]).unwrap();
    let _agent = desk.start("agent --socket socket", "socket");
    let long = ask(&desk, &public_key, &[0; 250 << 10]);

    let messages = [0, 300, 100, 7, 700].map(|len| quorate_testkit::bytes(len, len));
    let callers = messages
        .each_ref()
        .map(|message| ask(&desk, &public_key, message));
    for (mut caller, message) in callers.into_iter().zip(&messages) {
        // A caller that only ends its writing has not left.
        caller.shutdown(std::net::Shutdown::Write).unwrap();
        let mut answer = Vec::new();
        caller.read_to_end(&mut answer).unwrap();
        verifier
            .verify_strict(message, &answer.last_chunk::<64>().unwrap().into())
            .unwrap();
    }
    assert!(!desk.log().contains("has left"));
    drop(long);
    wait_until(|| desk.log().contains("a caller has left"));
    // Parties that still ran would keep this waiting.
    desk.ok("delete --key k --yes");
}

#[test]
fn an_agent_with_more_callers_than_descriptors_says_so_and_still_signs() {
    let desk = Desk::with_key("ed25519");
    desk.write("key.pub", desk.ok("pubkey --format ssh"));
    let mut limited = std::process::Command::new("sh");
    limited
        .args([
            "-c",
            "ulimit -n 64; exec \"$0\" agent --committee c --socket socket 2>log",
        ])
        .arg(env!("CARGO_BIN_EXE_quorate"))
        .current_dir(desk.path(""));
    let _agent = Daemon(limited.spawn().unwrap());
    wait_until(|| desk.path("socket").exists());
    let idle = Vec::from_iter((0..80).map(|_| UnixStream::connect(desk.path("socket")).unwrap()));
    wait_until(|| desk.log().contains("new callers must wait"));
    drop(idle);
    desk.outside("env SSH_AUTH_SOCK=socket ssh-add -T key.pub");
}
