//! The binary, used as a user would, with OpenSSL and OpenSSH as the outside judges.

mod agent;
mod backups;
mod bare;
mod cheat;
mod circuits;
mod crashes;
mod derived;
mod failures;
mod garbling;
mod gateway;
mod hosts;
mod import;
mod keys;
mod library;
mod monitoring;
mod operating;
mod papers;
mod prfs;
mod races;
mod recovery;
mod remote;
mod renewal;
mod run;
mod scale;
mod secrets;
mod served;
mod silent;
mod silent_setup;
mod succession;
mod sweep;
mod verify;
mod wallets;

use std::path::{Path, PathBuf};
use std::process::Command;

use assert_cmd::Command as Asserted;

/// A folder to work in, whose committee is `c`. If it has a file `secret`, that opens sealed parties.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a committee of three, and the key `k` of this type.
    fn with_key(key_type: &str) -> Self {
        let desk = Self::new();
        desk.ok("init c");
        desk.ok(&format!("keygen --key k --type {key_type}"));
        desk
    }

    /// Seals the party in `folder`.
    fn seal(&self, folder: &str) {
        self.write("secret", "correct horse");
        self.ok(&format!("seal {folder}"));
    }

    fn copy(&self) -> Self {
        let desk = Self::new();
        self.outside(&format!("cp -a . {}", desk.path("").display()));
        desk
    }

    /// The files under `folder` that hold a share in the clear, whatever their names.
    fn plain_shares(&self, folder: &str) -> Vec<String> {
        let files = String::from_utf8(self.outside(&format!("find {folder} -type f"))).unwrap();
        files
            .lines()
            .filter(|file| self.read(file).starts_with(b"QUORATE\0\x01"))
            .map(String::from)
            .collect()
    }

    /// No party of `committee` that is sealed has a share in the clear.
    #[track_caller]
    fn assert_seals_hold(&self, committee: &str) {
        for party in (1..=3).map(|party| format!("{committee}/party-{party}")) {
            if self.path(&party).join("seal.toml").exists() {
                assert_eq!(self.plain_shares(&party), [""; 0]);
            }
        }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env("QUORATE_COMMITTEE", self.path("c"));
        command
            .env_remove("QUORATE_PASSPHRASE")
            .env_remove("QUORATE_SEAL_FILE")
            .env("QUORATE_TIMEOUT", "120")
            .env("XDG_STATE_HOME", self.path("state"))
            .envs(
                self.path("secret")
                    .exists()
                    .then_some(("QUORATE_SEAL_FILE", "secret")),
            );
        command
    }

    /// The standard output of a command that succeeds on this standard input.
    #[track_caller]
    fn piped(&self, line: &str, input: &[u8]) -> Vec<u8> {
        Asserted::from_std(self.command(line))
            .write_stdin(input)
            .assert()
            .success()
            .get_output()
            .stdout
            .clone()
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        String::from_utf8(self.piped(line, b"")).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Runs a command that must fail with `status` and say `cause`, and gives its standard output.
    #[track_caller]
    fn fails(&self, line: &str, status: i32, cause: &str) -> String {
        let output = Asserted::from_std(self.command(line))
            .write_stdin("")
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(cause),
            "{line}: {}: {message}",
            output.status
        );
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// The standard output of another program, which must succeed.
    #[track_caller]
    fn outside(&self, line: &str) -> Vec<u8> {
        let words: Vec<_> = line
            .split_whitespace()
            .map(|word| word.trim_matches('\''))
            .collect();
        Asserted::new(words[0])
            .args(&words[1..])
            .current_dir(self.0.path())
            .assert()
            .success()
            .get_output()
            .stdout
            .clone()
    }

    /// Has OpenSSL verify a pure EdDSA signature, or an ECDSA one over SHA-256.
    #[track_caller]
    fn openssl_accepts(&self, public_key: &str, file: &str, signature: &str) {
        self.outside(&format!(
            "openssl pkeyutl -verify -rawin -pubin -inkey {public_key} -in {file} -sigfile {signature}"
        ));
    }
}

/// The same text as people really save it.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        text.into(),
        windows.into(),
        utf16,
        text.trim_end().into(),
        format!("\n{}", text.replace('\n', "\n\n")).into(),
    ]
}

fn mode(path: &Path) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777
}
