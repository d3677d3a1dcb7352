//! `--hosts`: the commands of `docs/sweeps.md`, as they stand there, with an sshd in each of three network namespaces.

use std::fmt::Write;
use std::path::Path;

use crate::Desk;
use crate::hosts::{NAMESPACES, bridged, can_make_namespaces};

const PAGE: &str = include_str!("../../../../docs/sweeps.md");
const HOSTS: [&str; 3] = ["alpha", "beta", "gamma"];

#[test]
fn the_manuals_commands_start_a_party_on_each_of_three_hosts() {
    if !can_make_namespaces() || !Path::new("/usr/sbin/sshd").exists() {
        return quorate_testkit::skip("there is no sshd, or no network namespace can be made");
    }
    let desk = Desk::new();
    let folder = desk.0.path().display();
    let binary = Path::new(env!("CARGO_BIN_EXE_quorate"));
    let mut script = format!(
        "set -ex; export PATH={}:$PATH QUORATE={} HOME=$PWD QUORATE_TIMEOUT=120; unset QUORATE_COMMITTEE MP_SPDZ_HOME
         {}
         ln -s {}/../../scripts scripts; mount --bind passwd /etc/passwd; mount -t tmpfs none /etc/ssh
         ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
         echo \"* $(cat host.pub)\" >.ssh/known_hosts\n",
        binary.parent().unwrap().display(),
        binary.display(),
        bridged(&[&HOSTS[..], &["laptop"]].concat()),
        env!("CARGO_MANIFEST_DIR"),
    );
    // Each host has a user with an empty home, whose login prints a greeting. Only as another user than root does an
    // sshd start in a user namespace.
    let mut users = format!("root:x:0:0::{folder}:/bin/sh\n");
    let mut config = String::new();
    for (number, host) in (1..).zip(HOSTS) {
        _ = writeln!(
            users,
            "{host}:x:100{number}:100{number}::{folder}/{host}:/bin/bash"
        );
        _ = writeln!(
            config,
            "Host {host}\nHostName 192.0.2.{number}\nUser {host}\nPort 2222"
        );
        _ = writeln!(
            script,
            "echo 'printf Welcome' >{host}/.bashrc
             ip netns exec {host} unshare --map-user=100{number} --map-group=100{number} /usr/sbin/sshd -f /dev/null -p 2222 \
                -h $PWD/host -E $PWD/{host}.log -o AuthorizedKeysFile=$PWD/.ssh/id_ed25519.pub -o StrictModes=no -o PidFile=none"
        );
    }
    std::fs::create_dir(desk.path(".ssh")).unwrap();
    desk.write("passwd", users);
    desk.write(".ssh/config", config);

    let block = PAGE.split("```sh\n# with alpha").nth(1).unwrap();
    let mut commands = block
        .split("```")
        .next()
        .unwrap()
        .split_once('\n')
        .unwrap()
        .1
        .to_owned();
    commands += "quorate run lakey --hosts alpha=192.0.2.1,beta,gamma,unused --json >report.json
                 if quorate run lakey --hosts alpha,beta,192.0.2.9 --timeout 2 2>refusal; then false; fi\n";
    desk.write("commands", commands);
    script += "SCALE_HOME= ip netns exec laptop bash -ex commands\n";
    if crate::scale::installed() {
        script += "ip netns exec laptop quorate run eddsa --backend scale --hosts alpha,beta,gamma --json >scale.json\n";
    }
    // Nothing but the sshd stays on a host.
    script += "for host in alpha beta gamma; do until [ $(ip netns pids $host | wc -l) = 1 ]; do sleep 0.1; done; done\n";
    desk.write("script", script);
    let output =
        String::from_utf8(desk.outside(&format!("timeout 600 {NAMESPACES} bash script"))).unwrap();

    assert!(
        output.contains("one party on each of alpha, beta, gamma")
            && output.contains("One party ran on each of alpha,beta,gamma")
    );
    for name in ["report.json", "scale.json"]
        .into_iter()
        .filter(|name| desk.path(name).exists())
    {
        let report: serde_json::Value = serde_json::from_slice(&desk.read(name)).unwrap();
        assert!(
            report["checked"] == true && report["hosts"] == serde_json::json!(HOSTS),
            "{report}"
        );
    }
    assert!(
        String::from_utf8(desk.read("refusal"))
            .unwrap()
            .contains("192.0.2.9: nothing could be started")
    );
    assert!(
        String::from_utf8(desk.read("lan/table.md"))
            .unwrap()
            .contains("one party on each host")
    );
    for host in HOSTS {
        let cached = desk.path(host).join(".cache/quorate").read_dir().unwrap();
        assert_eq!(
            cached.count(),
            1 + usize::from(desk.path("scale.json").exists())
        );
    }
}

#[test]
fn hosts_that_cannot_serve_are_refused_before_any_is_called() {
    let desk = Desk::new();
    for (flags, cause) in [
        ("--hosts a,b", "3 parties need as many hosts"),
        (
            "--hosts a,b,c --rtt 1ms",
            "only among parties on one machine",
        ),
        ("--hosts=a,b,-oProxyCommand", "a name that ssh knows"),
        ("--hosts a,b,c;d", "a name that ssh knows"),
        ("--hosts a,b,c=d", "an IP address"),
        ("--hosts a,b,c --committee c", "cannot be used with"),
    ] {
        desk.fails(&format!("run eddsa {flags}"), 2, cause);
    }
}

#[test]
fn a_login_that_hangs_is_given_up() {
    let desk = Desk::new();
    desk.write("ssh", "#!/bin/sh\nexec sleep 600\n");
    desk.outside("chmod +x ssh");
    let mut run = desk.command("run lakey --hosts a,b,c --timeout 1");
    let output = run
        .env("PATH", format!("{}:/usr/bin:/bin", desk.0.path().display()))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(3)
            && String::from_utf8_lossy(&output.stderr)
                .contains("a: nothing could be started over ssh (it was silent)")
    );
}
