//! Commands on one committee at the same time, and the repair of a committee that such a race has broken.

use std::process::{Child, Stdio};
use std::time::Duration;

use crate::Desk;

const CHANGES: [&str; 12] = [
    "refresh",
    "refresh --key k",
    "repair",
    "seal c/party-1",
    "unseal c/party-1",
    "unseal c/party-2",
    "keygen --key extra --type ed448",
    "delete --key spare --yes",
    "reshare --key spare --to new",
    "restore backup c/party-3",
    "allow c/party-1 c/client/identity.toml --action sign --key extra",
    "sign --key k file",
];

impl Desk {
    fn spawn(&self, line: &str) -> Child {
        self.command(line)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    #[track_caller]
    fn all_succeed_at_once(&self, lines: impl IntoIterator<Item = String>) {
        let children: Vec<_> = lines.into_iter().map(|line| self.spawn(&line)).collect();
        for output in children
            .into_iter()
            .map(|child| child.wait_with_output().unwrap())
        {
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}

/// `QUORATE_RACES` asks for more pairs.
#[test]
fn random_pairs_of_changes_lose_no_key_and_unseal_nothing() {
    let start = Desk::with_key("ed448");
    start.ok("keygen --key spare --type ed448");
    start.ok("init new");
    start.seal("c/party-2");
    start.ok("backup c/party-3 --out backup");
    start.write("file", "x");
    let [signature, spare] =
        ["k", "spare"].map(|key| start.piped(&format!("sign --key {key} -"), b"x"));
    for party in 1..=3 {
        start.ok(&format!(
            "approve new/party-{party} --from c/committee.toml --unsealed"
        ));
    }
    for trial in 0..std::env::var("QUORATE_RACES").map_or(
        if quorate_testkit::is_thorough() {
            16
        } else {
            6
        },
        |count| count.parse().unwrap(),
    ) {
        let random = quorate_testkit::bytes(("race", trial), 3);
        let pair = [0, 1].map(|side| CHANGES[usize::from(random[side]) % CHANGES.len()]);
        let desk = start.copy();
        let first = desk.spawn(pair[0]);
        std::thread::sleep(Duration::from_millis(u64::from(random[2]) * (trial % 2)));
        for child in [desk.spawn(pair[1]), first] {
            let output = child.wait_with_output().unwrap();
            eprintln!("{pair:?}: {}", String::from_utf8_lossy(&output.stderr));
            assert!(matches!(output.status.code(), Some(0 | 2 | 3)));
        }
        desk.assert_seals_hold("c");
        assert_eq!(desk.piped("sign --key k -", b"x"), signature);
        if !pair.iter().any(|line| line.starts_with("delete")) {
            let moved = desk.path("new/party-1/keys/spare.share").exists();
            assert_eq!(
                desk.piped(
                    &format!(
                        "sign --key spare --committee {} -",
                        if moved { "new" } else { "c" }
                    ),
                    b"x"
                ),
                spare
            );
        }
    }
}

#[test]
fn refreshes_rules_and_moves_in_both_directions_wait_their_turn() {
    let desk = Desk::with_key("ed448");
    let signature = desk.piped("sign -", b"x");
    desk.all_succeed_at_once(["refresh"; 4].map(String::from));
    assert!(desk.ok("status").contains("epoch 5") && desk.piped("sign -", b"x") == signature);

    desk.all_succeed_at_once((0..16).map(|rule| {
        format!("allow c/party-1 c/client/identity.toml --action sign --key rule-{rule}")
    }));
    assert_eq!(
        String::from_utf8(desk.read("c/party-1/policy.toml"))
            .unwrap()
            .matches("rule-")
            .count(),
        16
    );

    desk.ok("init d");
    desk.ok("keygen --committee d --key back --type ed448");
    desk.all_succeed_at_once(
        [
            "reshare --key k --to d",
            "reshare --committee d --key back --to c",
        ]
        .map(String::from),
    );

    let _parties = desk.serve_all("d", 3);
    desk.all_succeed_at_once(["refresh --committee d"; 3].map(String::from));
    assert_eq!(desk.piped("sign --committee d -", b"x"), signature);
    ["seal d/party-1", "unseal d/party-1"]
        .iter()
        .for_each(|line| _ = desk.fails(line, 2, "being served"));
}

#[test]
fn signers_run_side_by_side_and_a_change_waits_for_them() {
    let desk = Desk::with_key("ed448");
    let mut reading = desk
        .command("sign -")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let is_open = || {
        std::fs::File::open(desk.path("c/party-3"))
            .unwrap()
            .try_lock()
            .is_err()
    };
    crate::failures::wait_until(is_open);
    let signature = desk.piped("sign -", b"");

    let mut refresh = desk.spawn("refresh");
    let mut message = String::new();
    std::io::BufRead::read_line(
        &mut std::io::BufReader::new(refresh.stderr.as_mut().unwrap()),
        &mut message,
    )
    .unwrap();
    assert!(message.contains("waiting for another command"), "{message}");
    drop(reading.stdin.take());
    assert_eq!(reading.wait_with_output().unwrap().stdout, signature);
    assert!(refresh.wait().unwrap().success());
}

/// Refreshes the committee twice from one state, and gives it these files and folders of the other refresh.
pub fn tangle(desk: &Desk, mixed: &[&str]) {
    let other = desk.copy();
    [desk, &other]
        .iter()
        .for_each(|desk| _ = desk.ok("refresh"));
    for path in mixed {
        desk.outside(&format!(
            "cp -aT {} c/{path}",
            other.path("c").join(path).display()
        ));
    }
}

#[test]
fn a_committee_that_two_refreshes_have_tangled_is_repaired_from_any_qualified_set() {
    let start = Desk::with_key("ed448");
    start.ok("keygen --key master --type lakey");
    let results = |desk: &Desk| {
        (
            desk.piped("sign --key k -", b"x"),
            desk.ok("pubkey --key master --id alice"),
        )
    };
    let expected = results(&start);
    for mixed in [
        &["party-2"][..],
        &["party-1/tls.key", "party-2/party.toml", "committee.toml"],
        &["party-1/keys/k.share", "party-3/keys/master.share"],
    ] {
        let desk = start.copy();
        tangle(&desk, mixed);
        assert!(
            !desk
                .command("sign --key k - --timeout 3")
                .stdin(Stdio::null())
                .output()
                .unwrap()
                .status
                .success()
        );
        desk.ok("repair");
        assert_eq!(results(&desk), expected, "{mixed:?}");
        let _parties = desk.serve_all("c", 3);
        assert_eq!(results(&desk), expected);
        desk.ok("repair");
    }
}

#[test]
fn a_repair_finds_shares_that_were_only_prepared_and_names_a_key_that_it_cannot_save() {
    let desk = Desk::with_key("ed448");
    desk.ok("keygen --key lost --type ed448");
    let signature = desk.piped("sign --key k -", b"x");
    desk.outside("cp -a c/party-3 before");
    tangle(&desk, &["party-1"]);
    desk.outside("mv c/party-3 before/next");
    desk.outside("mv before c/party-3");
    desk.outside("rm c/party-2/keys/lost.share");
    let kept = desk.read("c/party-1/keys/lost.share");
    desk.fails("repair", 4, "lost: no qualified set has matching shares");
    assert_eq!(
        (
            desk.piped("sign --key k -", b"x"),
            desk.read("c/party-1/keys/lost.share")
        ),
        (signature, kept)
    );
}
