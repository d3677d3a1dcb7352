//! The commands of `docs/hosts.md`, as they stand there, with each host in a network namespace of its own.

use std::fmt::Write;
use std::path::Path;

use crate::{Desk, saved_forms};

const PAGE: &str = include_str!("../../../../docs/hosts.md");
const HOSTS: [&str; 5] = ["alpha", "beta", "gamma", "delta", "laptop"];
/// Whatever is started in these ends with their first process.
pub const NAMESPACES: &str =
    "unshare --map-root-user --net --mount --pid --fork --kill-child --mount-proc";

pub fn can_make_namespaces() -> bool {
    let probe = format!("{NAMESPACES} ip link add switch type bridge");
    std::process::Command::new("sh")
        .args(["-c", &probe])
        .output()
        .unwrap()
        .status
        .success()
}

/// Commands that give each of `hosts` a folder, and a network namespace with the next address from 192.0.2.1 on.
pub fn bridged(hosts: &[&str]) -> String {
    let mut script = String::from(
        "mount -t tmpfs none /run; ip link add switch type bridge; ip link set switch up\n",
    );
    for (number, host) in (1..).zip(hosts) {
        let _ = writeln!(
            script,
            "mkdir {host}; ip netns add {host}; ip link add {host} type veth peer name eth0 netns {host}; ip link set {host} master switch up
             ip -n {host} address add 192.0.2.{number}/24 dev eth0; ip -n {host} link set eth0 up; ip -n {host} link set lo up"
        );
    }
    script
}

#[test]
fn the_manuals_commands_make_a_committee_sign_a_commit_and_replace_a_host() {
    let desk = Desk::new();
    if !can_make_namespaces() {
        return quorate_testkit::skip("no network namespace can be made");
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_quorate"))
        .parent()
        .unwrap()
        .display();
    let mut script = format!(
        "set -ex; export PATH={binaries}:$PATH HOME=$PWD GIT_CONFIG_NOSYSTEM=1 QUORATE_TIMEOUT=120; unset QUORATE_COMMITTEE
         git config --global user.name release; git config --global user.email release@example.org
         mkdir public; {}",
        bridged(&HOSTS)
    );
    // A block has the commands of the hosts that its first line names.
    for (number, block) in PAGE.split("```sh\n# on ").skip(1).enumerate() {
        let (hosts, commands) = block.split("```").next().unwrap().split_once('\n').unwrap();
        desk.write(
            &format!("block-{number}"),
            commands.replace(" &\n", " >>log 2>&1 & sleep 1\n"),
        );
        for host in HOSTS.iter().filter(|host| hosts.contains(*host)) {
            let _ = writeln!(
                script,
                "(cd {host}; HOSTNAME={host} ip netns exec {host} bash -ex ../block-{number})"
            );
        }
        if block.contains("git verify-commit") {
            script += "ip netns pids gamma | xargs -r kill -KILL; rm -rf gamma\n";
        }
    }
    desk.write("script", script);
    let output = desk.outside(&format!("timeout 300 {NAMESPACES} bash script"));
    assert!(String::from_utf8_lossy(&output).contains("party-3 (delta): up"));
    assert_eq!(PAGE.matches("git verify-commit").count(), 2);
    desk.outside(
        "git -C laptop/project -c gpg.ssh.allowedSignersFile=../signers verify-commit HEAD HEAD~",
    );
}

#[test]
fn an_identity_is_the_same_however_it_was_saved_and_needs_a_whole_address() {
    let desk = Desk::new();
    for name in ["a", "b"] {
        desk.ok(&format!(
            "identity {name} --name {name} --address 127.0.0.1:7440"
        ));
    }
    let text = String::from_utf8(desk.read("a/identity.toml"))
        .unwrap()
        .replace("\"a\"", "\"c\"");
    let assemble = "assemble a/identity.toml b/identity.toml copy --out committee";
    for form in &saved_forms(&text)[..4] {
        desk.write("copy", form);
        desk.fails(assemble, 2, "one certificate of its own");
    }
    desk.write("copy", text.replace("127.0.0.1:7440", ""));
    desk.fails(assemble, 2, "copy: an address is HOST:PORT");
}

/// Operators have stored these in their policies.
#[test]
fn a_committee_has_the_fingerprint_that_the_release_gave_it() {
    let desk = Desk::new();
    desk.ok("init c");
    for (file, fingerprint) in [
        (
            "version-1/committee.toml",
            "1481a896d1b2609621586052f1a1fc47c1235f1a819830884d93e5af21bc0026",
        ),
        (
            "version-2/committee.toml",
            "f3b2f9e7b05fec2e0846f6d74f265e01eba9f2192c54d10ccbebab20ccab2f58",
        ),
        (
            "committee-of-sets.toml",
            "a193473003d572f77ce79e4c08bf1615fe99eb1f1838500b9173d3ee6a427624",
        ),
    ] {
        let path = format!("{}/tests/fixtures/{file}", env!("CARGO_MANIFEST_DIR"));
        desk.fails(&format!("approve c/party-1 --to {path}"), 0, fingerprint);
    }
}
