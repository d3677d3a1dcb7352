//! Results go to standard output, and progress and messages to standard error.
//!
//! Names and values that users give are shown as text: no character of theirs moves the cursor or commands the terminal.

use std::fmt;
use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use itertools::Itertools;
use quorate_runtime::{About, Error, Result};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// A longer line of a message loses its middle.
const LONGEST_LINE: usize = 2000;

static IS_LOG: AtomicBool = AtomicBool::new(false);

/// Sends the messages of every crate to standard error.
pub fn show_messages() {
    let fields = debug_fn(|writer, _, message| {
        let message = format!("{message:?}");
        // In a log, no words of a client or a peer can pass for a line of their own.
        let mut lines = message
            .split(|letter| letter == '\n' && !IS_LOG.load(Relaxed))
            .map(one_line)
            .map(shortened);
        writer.write_str(&lines.join("\n"))
    });
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .fmt_fields(fields)
        .event_format(Messages)
        .init();
}

/// From now on the messages are a server's log: each is one line, with its time and level.
pub fn keep_log() {
    IS_LOG.store(true, Relaxed);
}

struct Messages;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, F> for Messages
{
    fn format_event(
        &self,
        context: &FmtContext<S, F>,
        mut writer: Writer,
        event: &Event,
    ) -> fmt::Result {
        match *event.metadata().level() {
            level if IS_LOG.load(Relaxed) => write!(
                writer,
                "{} {level} ",
                humantime::format_rfc3339_millis(SystemTime::now())
            )?,
            Level::ERROR => writer.write_str("error: ")?,
            Level::WARN => writer.write_str("warning: ")?,
            _ => {}
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}

/// `text`, with an escape in place of each control character and each that reorders a line.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    line
}

fn shortened(line: String) -> String {
    if line.len() <= LONGEST_LINE {
        return line;
    }
    let start = line.floor_char_boundary(LONGEST_LINE / 4);
    let end = line.ceil_char_boundary(line.len() - LONGEST_LINE / 4);
    format!(
        "{} [{} more bytes] {}",
        &line[..start],
        end - start,
        &line[end..]
    )
}

/// Whether `text` can stand in a message as it is.
pub fn is_plain(text: &str) -> bool {
    shortened(one_line(text)) == text
}

/// Writes a result that is for people, and may have users' text in it.
pub fn print_text(text: &str) -> Result<()> {
    print(text.split('\n').map(one_line).join("\n"))
}

/// Writes a result as it is.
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
