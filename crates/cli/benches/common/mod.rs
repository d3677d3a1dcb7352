//! Starting the binary.

use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A process that is killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub fn quorate(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
    command
        .args(line.split_whitespace())
        .current_dir(folder)
        .stderr(Stdio::null());
    command
}
