//! A command or a party is killed, or its disk fills, at each change that it makes to a file. No key is ever lost,
//! and no sealed party is left with a share in the clear.

use crate::Desk;

/// Who fails.
#[derive(Clone, Copy)]
enum Victim<'a> {
    Command,
    /// Each party of this committee in turn.
    PartyOf(&'a str),
    Party(&'a str),
}

/// For each step of `line`, runs it on a copy of `start` with a fault there, and then `check`.
fn at_each_step(
    start: &Desk,
    line: &str,
    victim: Victim,
    least_steps: usize,
    check: impl Fn(&Desk),
) {
    start.outside(concat!(
        "cc -shared -fPIC -o fault.so ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/fault.c"
    ));
    for kill in [true, false] {
        let struck = |&step: &usize| {
            let desk = start.copy();
            let party = match victim {
                Victim::Command => None,
                Victim::PartyOf(committee) => Some(format!(
                    "{committee}/party-{}",
                    1 + (step + usize::from(kill)) % 3
                )),
                Victim::Party(folder) => Some(folder.into()),
            };
            let mut command = desk.command(line);
            command
                .env("LD_PRELOAD", desk.path("fault.so"))
                .env("FAULT_STEP", step.to_string())
                .env("FAULT_MARK", desk.path("struck"))
                .envs(party.iter().map(|party| ("FAULT_PARTY", party)))
                .envs(kill.then_some(("FAULT_KILL", "1")));
            let output = command.output().unwrap();
            eprintln!(
                "{line}: step {step}, killed: {kill}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            let was_struck = desk.path("struck").exists();
            assert_eq!(output.status.success(), !was_struck);
            assert!(!was_struck || party.is_none() || output.status.code() == Some(3));
            desk.assert_seals_hold("c");
            check(&desk);
            desk.assert_seals_hold("c");
            was_struck
        };
        // The first step that is not struck is past the last.
        let end = quorate_testkit::sample(1.., 4).find(|step| !struck(step));
        assert!(end.unwrap() > least_steps);
    }
}

/// A committee with the key `k` whose second party is sealed, and the check that `k` still gives its bytes.
fn half_sealed() -> (Desk, impl Fn(&Desk)) {
    let start = Desk::with_key("ed448");
    start.seal("c/party-2");
    let signature = start.piped("sign -", b"x");
    (start, move |desk: &Desk| {
        assert_eq!(desk.piped("sign --key k -", b"x"), signature);
        assert_eq!(desk.outside("find c/party-2 -name .tmp*"), b"");
    })
}

#[test]
fn key_generation_gives_a_whole_key_or_none() {
    let start = Desk::new();
    start.ok("init c");
    at_each_step(
        &start,
        "keygen --key k --type ed448",
        Victim::PartyOf("c"),
        5,
        |desk| {
            if !(1..=3).any(|party| desk.path(format!("c/party-{party}/keys/k.share")).exists()) {
                desk.ok("keygen --key k --type ed448");
            }
            desk.piped("sign -", b"x");
        },
    );
}

#[test]
fn a_refresh_leaves_the_old_epoch_or_the_new() {
    let start = Desk::with_key("ed448");
    let signature = start.piped("sign -", b"x");
    at_each_step(&start, "refresh", Victim::PartyOf("c"), 20, |desk| {
        assert_eq!(desk.piped("sign -", b"x"), signature)
    });
}

#[test]
fn a_resharing_leaves_the_key_with_the_old_committee_or_the_new() {
    let start = Desk::with_key("ed448");
    start.ok("init new");
    let signature = start.piped("sign -", b"x");
    for (committee, least_steps) in [("c", 1), ("new", 5)] {
        at_each_step(
            &start,
            "reshare --to new",
            Victim::PartyOf(committee),
            least_steps,
            |desk| {
                if !(1..=3).any(|party| {
                    desk.path(format!("new/party-{party}/keys/k.share"))
                        .exists()
                }) {
                    assert_eq!(desk.piped("sign -", b"x"), signature);
                    desk.ok("reshare --to new");
                }
                assert_eq!(desk.piped("sign --committee new -", b"x"), signature);
            },
        );
    }
}

#[test]
fn a_refresh_of_a_sealed_party_leaves_nothing_in_the_clear() {
    let (start, signs) = half_sealed();
    at_each_step(&start, "refresh", Victim::Party("c/party-2"), 20, &signs);
    at_each_step(&start, "refresh", Victim::Command, 6, &signs);
}

#[test]
fn sealing_and_unsealing_leave_a_party_that_signs_and_can_be_sealed_whole() {
    let (start, signs) = half_sealed();
    for (command, party) in [("unseal", "c/party-2"), ("seal", "c/party-1")] {
        at_each_step(
            &start,
            &format!("{command} {party}"),
            Victim::Command,
            5,
            |desk| {
                signs(desk);
                desk.ok(&format!("seal {party}"));
                assert_eq!(desk.plain_shares(party), [""; 0]);
            },
        );
    }
}

#[test]
fn a_deletion_can_be_finished_and_spares_the_other_keys() {
    let start = Desk::with_key("ed448");
    let signature = start.piped("sign -", b"x");
    start.ok("keygen --key gone --type ed448");
    at_each_step(
        &start,
        "delete --key gone --yes",
        Victim::PartyOf("c"),
        1,
        |desk| {
            desk.command("delete --key gone --yes").output().unwrap();
            assert_eq!(desk.plain_shares("c").len(), 3);
            assert_eq!(desk.piped("sign -", b"x"), signature);
        },
    );
}

#[test]
fn a_repair_can_be_run_again() {
    let start = Desk::with_key("ed448");
    let signature = start.piped("sign -", b"x");
    crate::races::tangle(&start, &["party-1"]);
    at_each_step(&start, "repair", Victim::PartyOf("c"), 20, |desk| {
        desk.ok("repair");
        assert_eq!(desk.piped("sign -", b"x"), signature);
    });
}

#[test]
fn a_restore_can_be_run_again() {
    let (start, signs) = half_sealed();
    start.ok("backup c/party-2 --out backup");
    start.outside("rm -r c/party-2");
    at_each_step(
        &start,
        "restore backup c/party-2",
        Victim::Command,
        10,
        |desk| {
            desk.ok("restore backup c/party-2");
            signs(desk);
        },
    );
}

#[test]
fn a_new_rule_leaves_a_policy_that_can_be_read() {
    let allow = "allow c/party-1 c/client/identity.toml --action sign --key other";
    at_each_step(
        &Desk::with_key("ed448"),
        allow,
        Victim::Command,
        3,
        |desk| {
            desk.ok(allow);
            assert_eq!(desk.outside("find c -name .tmp*"), b"");
        },
    );
}

#[test]
fn an_exported_key_or_a_backup_is_whole_or_absent_and_has_no_other_name() {
    let start = Desk::with_key("lakey --exportable");
    start.outside("mkdir out");
    for line in ["export --id alice --out", "backup c/party-1 --out"] {
        let whole = start.piped(&format!("{line} -"), b"");
        at_each_step(
            &start,
            &format!("{line} out/file"),
            Victim::Command,
            3,
            |desk| {
                let files: Vec<_> = desk.path("out").read_dir().unwrap().collect();
                assert!(files.is_empty() || (files.len() == 1 && desk.read("out/file") == whole));
            },
        );
    }
}

#[test]
fn a_folder_that_was_not_finished_can_be_made_again() {
    let start = Desk::new();
    start.outside("mkdir c");
    for (line, last) in [
        ("init new", "new/committee.toml"),
        ("identity new --name a", "new/identity.toml"),
    ] {
        at_each_step(&start, line, Victim::Command, 6, |desk| {
            if desk.path(last).exists() {
                desk.fails(line, 2, "not empty");
            } else {
                desk.ok(line);
            }
        });
    }
    start.outside("mkdir new");
    ["new/.incomplete", "new/notes"]
        .iter()
        .for_each(|file| start.write(file, "mine"));
    start.fails("init new", 2, "not empty");
    assert_eq!(start.read("new/notes"), b"mine");
}
