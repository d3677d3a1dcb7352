//! Damaged shares, locks, and parties that are missing, killed or silent.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Desk;

const SHARE: &str = "c/party-2/keys/k.share";

#[test]
fn a_damaged_share_signs_nothing_until_it_is_restored() {
    let desk = Desk::with_key("ed25519");
    desk.write("file", "x");
    let share = desk.read(SHARE);
    let mut flipped = share.clone();
    flipped[share.len() - 40] ^= 1;
    for damaged in [
        flipped,
        Vec::new(),
        share[..100].to_vec(),
        desk.read("c/party-1/keys/k.share"),
    ] {
        desk.write(SHARE, damaged);
        desk.fails("sign file", 4, "party-2");
        assert!(
            desk.fails("status", 4, "cannot be used")
                .contains("damaged")
        );
        assert!(!desk.path("file.sig").exists());
    }
    desk.write(SHARE, share);
    desk.ok("sign file");
}

#[test]
fn a_share_that_was_altered_with_care_locks_the_key_at_every_party() {
    let desk = Desk::with_key("ed25519");
    desk.write("file", "x");
    let share = desk.read(SHARE);
    let mut body = share[..share.len() - 32].to_vec();
    *body.last_mut().unwrap() ^= 1;
    desk.write(SHARE, [&body[..], blake3::hash(&body).as_bytes()].concat());
    desk.fails("sign file", 4, "copies of a share differ");

    desk.write(SHARE, share);
    for party in 1..=3 {
        assert!(
            desk.fails("status", 4, "locked")
                .contains(&format!("locked at party-{party}"))
        );
        desk.fails("sign file", 4, "quorate unlock");
        assert!(!desk.path("file.sig").exists());
        desk.ok(&format!("unlock c/party-{party} --key k"));
    }
    desk.ok("sign file");
    desk.fails("unlock c --key k", 2, "party's folder");
    desk.fails("unlock c/party-1 --key other", 2, "no key other");
}

#[test]
fn a_missing_party_or_share_is_named() {
    let desk = Desk::with_key("ed25519");
    std::fs::remove_file(desk.path(SHARE)).unwrap();
    desk.fails("sign -", 3, "party-2: its share");
    desk.fails("keygen --key k --type ed25519", 2, "already");
    std::fs::remove_dir_all(desk.path("c/party-3")).unwrap();
    desk.fails("sign -", 3, "party-3");
    desk.fails("keygen --key other --type ed25519", 3, "party-3");
    assert!(desk.fails("status", 3, "party-3").contains("party-1: up"));
}

#[test]
fn a_party_of_another_committee_is_turned_away() {
    let desk = Desk::new();
    desk.ok("init c");
    desk.ok("init other");
    std::fs::remove_dir_all(desk.path("c/party-1")).unwrap();
    std::fs::rename(desk.path("other/party-1"), desk.path("c/party-1")).unwrap();
    desk.fails("keygen --key k --type ed25519 --timeout 2", 3, "party");
    assert!(desk.ok("status").contains("no keys"));
}

/// The living processes that have `folder`, or a folder in it, as an argument.
fn parties(folder: &Path) -> Vec<Pid> {
    let party = |entry: std::fs::DirEntry| {
        let arguments = std::fs::read_to_string(entry.path().join("cmdline")).ok()?;
        arguments
            .split('\0')
            .any(|argument| Path::new(argument).starts_with(folder))
            .then_some(())?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(party)
        .collect()
}

pub fn wait_until(condition: impl Fn() -> bool) {
    assert!(
        (0..6000).any(|_| condition() || (std::thread::sleep(Duration::from_millis(10)), false).1)
    );
}

/// Starts a signature that would take minutes, and lets it run for `delay`.
fn start_signing(desk: &Desk, delay: Duration) -> Child {
    desk.write("long", vec![0; 1 << 20]);
    let signing = desk
        .command("sign long --timeout 4")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| parties(&desk.path("c")).len() == 3);
    std::thread::sleep(delay);
    signing
}

#[test]
#[cfg(target_os = "linux")]
fn a_party_that_is_killed_or_silent_is_named_and_no_process_stays() {
    let desk = Desk::with_key("ed25519");
    for (signal, party, delay) in [
        (Signal::KILL, 2, 0),
        (Signal::KILL, 3, 1),
        (Signal::STOP, 1, 0),
        (Signal::STOP, 2, 1),
    ] {
        let signing = start_signing(&desk, Duration::from_secs(delay));
        kill_process(parties(&desk.path(format!("c/party-{party}")))[0], signal).unwrap();
        let output = signing.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(3) && message.contains(&format!("error: party-{party}:")),
            "{message}"
        );
        assert!(parties(&desk.path("c")).is_empty() && !desk.path("long.sig").exists());
    }
    assert!(!desk.ok("status").contains("locked"));
}

#[test]
#[cfg(target_os = "linux")]
fn parties_end_with_their_client() {
    let desk = Desk::with_key("ed25519");
    let mut signing = start_signing(&desk, Duration::from_millis(500));
    signing.kill().unwrap();
    signing.wait().unwrap();
    wait_until(|| parties(&desk.path("c")).is_empty());
}
