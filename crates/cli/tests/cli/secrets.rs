//! Secrets stay where they were put, and a command touches only what it was given.

use std::os::unix::fs::MetadataExt;

use crate::keys::from_fixture;
use crate::{Desk, mode};

#[test]
fn a_sealed_key_moves_only_to_parties_that_are_sealed_or_have_approved() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.seal("c/party-3");
    desk.ok("init new");
    desk.seal("new/party-1");
    desk.seal("new/party-2");
    desk.fails(
        "reshare --to new",
        3,
        "party-3: the key is sealed, and this party would store it in the clear",
    );
    assert_eq!(desk.plain_shares("new"), [""; 0]);
    desk.ok("approve new/party-3 --from c/committee.toml --unsealed");
    desk.ok("reshare --to new");
    assert_eq!(desk.plain_shares("new"), ["new/party-3/keys/k.share"]);
    assert_eq!(desk.piped("sign --committee new -", b"x"), signature);
}

#[test]
fn a_share_in_the_clear_does_not_last_in_a_sealed_party() {
    let desk = Desk::with_key("ed448");
    let share = desk.read("c/party-1/keys/k.share");
    desk.write("c/party-1/keys/.tmpAb12Cd", &share);
    desk.write("c/party-1/keys/torn.pending", &share[..200]);
    desk.seal("c/party-1");
    assert_eq!(desk.plain_shares("c/party-1"), [""; 0]);

    desk.write("c/party-1/keys/k.share", &share);
    desk.ok("status");
    assert_eq!(desk.plain_shares("c/party-1"), [""; 0]);
    let _parties = desk.serve_all("c", 3);
    desk.write("c/party-1/keys/k.share", &share);
    desk.piped("sign -", b"x");
    assert_eq!(desk.plain_shares("c/party-1"), [""; 0]);
}

#[test]
fn the_shares_of_an_import_that_was_cut_short_can_be_deleted() {
    let desk = Desk::with_key("ed448");
    (1..=3).for_each(|party| {
        _ = desk.outside(&format!(
            "mv c/party-{party}/keys/k.share c/party-{party}/keys/k.pending"
        ))
    });
    desk.ok("delete --key k --yes");
    assert_eq!(desk.plain_shares("c"), [""; 0]);
}

#[test]
fn open_modes_are_repaired_and_git_passes_over_every_secret() {
    let desk = from_fixture("version-2");
    desk.outside("cp c/passphrase.txt secret");
    desk.outside(concat!(
        "cp -r ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/silent-1 s"
    ));
    desk.outside("chmod -R go+rX c s");
    desk.fails("status", 0, "other users could read the secrets");
    desk.ok("silent status s");
    let _parties = desk.serve_all("c", 3);
    desk.ok("status");
    for file in [
        "c/party-1/keys/k.share",
        "c/party-3/tls.key",
        "c/client/tls.key",
        "s/party-1/seed",
        "s/party-2/tuples",
    ] {
        let path = desk.path(file);
        assert_eq!(
            [mode(&path), mode(path.parent().unwrap())],
            [0o600, 0o700],
            "{file}"
        );
    }

    desk.ok("init fresh");
    desk.ok("identity host --name host");
    desk.outside("git init -q");
    desk.outside("git add -A");
    let staged = String::from_utf8(desk.outside("git ls-files")).unwrap();
    assert!(staged.contains("fresh/committee.toml"));
    assert!(
        ![".share", "tls.key", "seed", "tuples"]
            .iter()
            .any(|secret| staged.contains(secret)),
        "{staged}"
    );
}

#[test]
fn a_party_cannot_be_dumped() {
    let desk = Desk::with_key("ed448");
    let party = desk.serve("c/party-1");
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", party.id())).unwrap();
    let core = limits
        .lines()
        .find(|line| line.starts_with("Max core file size"))
        .unwrap();
    assert_eq!(
        core.split_whitespace().skip(4).take(2).collect::<Vec<_>>(),
        ["0", "0"]
    );
    // The kernel gives root the files of a process that cannot be dumped.
    assert_eq!(
        std::fs::metadata(format!("/proc/{}/mem", party.id()))
            .unwrap()
            .uid(),
        0
    );
}

#[test]
fn a_party_whose_address_is_on_loopback_listens_only_there() {
    let desk = Desk::new();
    let listeners = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
    for (name, host, port) in itertools::izip!(
        ["a", "b", "c"],
        ["127.0.0.1", "localhost", "127.0.0.2"],
        ports
    ) {
        desk.ok(&format!(
            "identity {name} --name {name} --address {host}:{port}"
        ));
    }
    desk.ok("assemble a/identity.toml b/identity.toml c/identity.toml");
    for name in ["a", "b", "c"] {
        desk.ok(&format!("join {name} committee.toml"));
        let _party = desk.start(&format!("serve {name}"), &format!("{name}/audit.log"));
        crate::failures::wait_until(|| {
            String::from_utf8_lossy(&desk.read("log")).contains(&format!("({name}) listens on"))
        });
    }
    let log = String::from_utf8(desk.read("log")).unwrap();
    assert_eq!(
        log.matches("listens on 127.0.0.").count() + log.matches("listens on [::1]").count(),
        3,
        "{log}"
    );
}

#[test]
fn a_command_on_a_copy_never_reaches_the_original() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    let _parties = desk.serve_all("c", 3);
    for (flags, copy) in [("-a", "copy"), ("-al", "links")] {
        desk.outside(&format!("cp {flags} c {copy}"));
        desk.ok(&format!("delete --committee {copy} --key k --yes"));
        assert_eq!(desk.plain_shares(copy), [""; 0]);
        assert_eq!(desk.piped("sign -", b"x"), signature);
    }
}

#[test]
fn a_run_replaces_only_the_throwaway_key_of_another_run() {
    let desk = Desk::new();
    let run = "run eddsa --scheme ed448 --out out";
    desk.ok(run);
    desk.ok("run lakey --out out");
    desk.ok(run);
    for name in ["out/public.pem", "out/message.sig"] {
        desk.write(name, "a real one");
        desk.fails(run, 2, name);
        assert_eq!(desk.read(name), b"a real one");
        desk.outside(&format!("rm {name}"));
    }
}

#[test]
fn a_file_that_a_signature_would_overwrite_is_not_signed() {
    let desk = Desk::with_key("ed448");
    desk.write("x", "one");
    desk.ok("sign x");
    let signature = desk.read("x.sig");
    desk.write("x", "two");
    desk.outside("ln -s x.sig link");
    for files in ["x x.sig", "x.sig ./x", "x link"] {
        desk.fails(&format!("sign {files}"), 2, "would overwrite it");
        desk.fails(&format!("silent sign s {files}"), 2, "would overwrite it");
    }
    assert!(desk.read("x.sig") == signature && !desk.path("x.sig.sig").exists());
}

#[test]
fn a_rule_that_would_make_the_policy_too_long_is_refused() {
    let desk = Desk::new();
    desk.ok("init c");
    let identities: String = (0..600).map(|user| format!(" --id {user:01000}")).collect();
    let allow = format!("allow c/party-1 c/client/identity.toml --action sign --key k{identities}");
    desk.ok(&allow);
    let policy = desk.read("c/party-1/policy.toml");
    desk.fails(&allow, 2, "would pass its limit");
    assert_eq!(desk.read("c/party-1/policy.toml"), policy);
}

#[test]
fn root_leaves_every_file_to_the_folders_owner() {
    if !rustix::process::geteuid().is_root() {
        return quorate_testkit::skip("only root can write as another user");
    }
    let desk = Desk::with_key("ed448");
    desk.ok("backup c/party-1 --out backup");
    desk.outside("rm c/party-1/keys/k.share c/party-1/.gitignore");
    desk.outside("chown -R 4321:4321 c");
    desk.ok("restore backup c/party-1");
    desk.seal("c/party-1");
    for line in [
        "allow c/party-1 c/client/identity.toml --action sign --key k",
        "keygen --key new --type ed448",
        "refresh",
    ] {
        desk.ok(line);
    }
    desk.serve("c/party-1").stop();
    assert_eq!(
        String::from_utf8(desk.outside("find c ! -uid 4321")).unwrap(),
        ""
    );
}
