//! Results go to standard output, and progress and messages to standard error.

use std::io::{ErrorKind, Write};

use quorate_runtime::{About, Error, Result};

/// Writes a result.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    printed(out.write_all(bytes.as_ref()).and_then(|()| out.flush()))
}

/// A reader that has stopped reading, as `head` does, is no error.
pub fn printed(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.within("standard output"),
    }
}

/// Writes a secret. A file that the shell has opened for it is first closed to other users.
pub fn print_secret(bytes: &[u8]) -> Result<()> {
    use rustix::fs::{FileType, Mode, fchmod, fstat};
    let out = std::io::stdout();
    if fstat(&out).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_file()) {
        fchmod(&out, Mode::RUSR | Mode::WUSR).about("standard output")?;
    }
    print(bytes)
}

/// `value` as one line of JSON.
pub fn json_line(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(Error::input)? + "\n")
}
