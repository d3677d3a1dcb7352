use std::fs;

use quorate_algebra::Access;

use super::*;
use crate::{Committee, ErrorKind};

const RELEASED: &str = "{\"version\":1,\"client\":\"a\"}\n{\"version\":1,\"client\":\"b\"}\n";

struct Party {
    _root: tempfile::TempDir,
    folder: PathBuf,
}

impl Party {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let access = Access::threshold(3, 1).unwrap().try_into().unwrap();
        let folder = Committee::create(root.path(), &access, false)
            .unwrap()
            .party_folder(0);
        Self {
            _root: root,
            folder,
        }
    }

    fn write(&self, lines: usize) {
        for _ in 0..lines {
            Audit::of(&self.folder)
                .note(&Event::Unlock {
                    key: &"k".parse().unwrap(),
                    causes: &[],
                })
                .unwrap();
        }
    }

    fn rotate(&self, name: &str) {
        fs::rename(self.folder.join(LOG), self.folder.join(name)).unwrap();
    }

    fn check(&self) -> Result<Audited> {
        check_audit_log(&self.folder, &[], None)
    }
}

#[test]
fn any_line_that_is_changed_cut_out_cut_short_or_doubled_fails_in_any_file() {
    for older in ["", RELEASED] {
        let party = Party::new();
        fs::write(party.folder.join(LOG), older).unwrap();
        for name in ["audit.log.2", "audit.log.1"] {
            party.write(2);
            party.rotate(name);
        }
        party.write(3);
        assert_eq!(
            party.check().unwrap().lines,
            1..=7 + older.lines().count() as u64
        );
        for name in ["audit.log.2", "audit.log.1", LOG] {
            let path = party.folder.join(name);
            let text = fs::read_to_string(&path).unwrap();
            for line in text.lines() {
                let changed = [
                    line.replace("\"k\"", "\"j\"").replace("client", "server"),
                    String::new(),
                    line[..20].into(),
                    format!("{line}\n{line}"),
                    "x".into(),
                ];
                for other in changed {
                    fs::write(&path, text.replacen(line, &other, 1)).unwrap();
                    assert_eq!(
                        party.check().unwrap_err().kind,
                        ErrorKind::Damaged,
                        "{name}: {other}"
                    );
                }
            }
            fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n\n"))).unwrap();
            party.check().unwrap();
        }
    }
}

#[test]
fn the_oldest_files_may_go_but_no_other_and_not_the_head() {
    let party = Party::new();
    party.write(2);
    let early = party.check().unwrap().hash;
    party.rotate("audit.log.2");
    party.write(2);
    party.rotate("elsewhere");
    party.write(1);
    assert!(
        party
            .check()
            .unwrap_err()
            .to_string()
            .contains("line 5 of the chain, where 3 should be")
    );
    let with =
        |expected| check_audit_log(&party.folder, &[party.folder.join("elsewhere")], expected);
    assert_eq!(with(Some(early)).unwrap().lines, 1..=5);
    assert!(with(Some([1; 32])).is_err());
    fs::remove_file(party.folder.join("audit.log.2")).unwrap();
    assert_eq!(party.check().unwrap().lines, 5..=5);
    fs::remove_file(party.folder.join(HEAD)).unwrap();
    assert!(party.check().unwrap_err().to_string().contains(HEAD));
    party.write(1);
    assert_eq!(party.check().unwrap().lines, 5..=6);
}

#[test]
fn the_chain_holds_after_a_writer_is_cut_off_at_any_byte() {
    let party = Party::new();
    party.write(1);
    let [log, head] = [LOG, HEAD].map(|name| party.folder.join(name));
    let (start, old_head) = (
        log.metadata().unwrap().len() as usize,
        fs::read(&head).unwrap(),
    );
    party.write(1);
    let text = fs::read(&log).unwrap();
    for len in start..=text.len() {
        fs::write(&log, &text[..len]).unwrap();
        fs::write(&head, &old_head).unwrap();
        party.check().unwrap();
        party.write(1);
        let audited = party.check().unwrap();
        assert_eq!(*audited.lines.end(), 2 + u64::from(len > start));
        assert_eq!(
            audited.cut_short,
            u64::from(len > start && len < text.len() - 1)
        );
    }
    fs::write(&log, &text[..start + 9]).unwrap();
    fs::write(&head, &old_head).unwrap();
    party.rotate("audit.log.1");
    party.write(1);
    assert_eq!(party.check().unwrap().lines, 1..=2);
}

#[test]
fn writers_at_the_same_time_make_one_chain() {
    let party = Party::new();
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| party.write(50))));
    assert_eq!(party.check().unwrap().lines, 1..=200);
}
