//! `quorate sign --requests`: a table of users and their messages.

use std::path::{Path, PathBuf};

use quorate_client::{Child, Client, Format};
use quorate_files::{self as files, decode_hex, decode_text};
use quorate_runtime::{About, Error, Result, refuse};

use super::sign::BATCH_BYTES;
use crate::flags::Selected;
use crate::flags::identities::{self, MAX_FILE, SLICE};
use crate::progress::Progress;

/// How a cell of some column is read.
type Column<T> = (&'static str, fn(&str) -> Result<T>);

/// Of several columns for one thing, the first here counts. So the table that `pubkey --ids` prints keeps its exact identities.
const USERS: [Column<Child>; 3] = [
    ("identity_hex", identities::from_hex),
    ("identity", identities::from_text),
    ("path", identities::from_path),
];
const MESSAGES: [Column<Message>; 2] = [
    ("message_hex", |cell| match decode_hex(cell) {
        Some(bytes) => Ok(Message::Bytes(bytes.to_vec())),
        None => refuse!("the message is not pairs of hex digits"),
    }),
    ("file", |cell| Ok(Message::File(cell.into()))),
];

enum Message {
    Bytes(Vec<u8>),
    File(PathBuf),
}

pub struct Requests {
    path: PathBuf,
    /// Each with the number of its line.
    rows: Vec<(u64, Child, Message)>,
}

/// Reads CSV with commas, or with the semicolons or tabs that spreadsheets also save. No name of a column has any of those.
pub fn read(path: &Path) -> Result<Requests> {
    let file = files::read(path, MAX_FILE)?;
    let text = decode_text(&file);
    let delimiter = text
        .bytes()
        .find(|byte| b",;\t".contains(byte))
        .unwrap_or(b',');
    let table = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut records = table.into_records().filter(|record| {
        !record
            .as_ref()
            .is_ok_and(|record| record.as_slice().trim().is_empty())
    });
    let header = records.next().transpose().about(path)?.unwrap_or_default();
    let (user_at, user) = column(&header, &USERS).within(path.display())?;
    let (message_at, message) = column(&header, &MESSAGES).within(path.display())?;
    let mut rows = Vec::new();
    for record in records {
        let record = record.about(path)?;
        // A record's position is before the blank lines that precede it.
        let line = record.position().map_or(0, |start| {
            let blank = text.as_bytes()[start.byte() as usize..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte));
            start.line() + blank.filter(|&&byte| byte == b'\n').count() as u64
        });
        let row = || match record.len() {
            cells if cells != header.len() => {
                refuse!("it has {cells} cells, but the header has {}", header.len())
            }
            _ => Ok((line, user(&record[user_at])?, message(&record[message_at])?)),
        };
        rows.push(row().within(format!("{}: line {line}", path.display()))?);
    }
    if rows.is_empty() {
        return Err(Error::file(path, "the file has no request"));
    }
    Ok(Requests {
        path: path.into(),
        rows,
    })
}

/// The place of the first of `columns` that `header` has, and how it is read.
fn column<T>(
    header: &csv::StringRecord,
    columns: &[Column<T>],
) -> Result<(usize, impl Fn(&str) -> Result<T> + use<T>)> {
    let place = |name| {
        header
            .iter()
            .position(|cell| cell.trim().eq_ignore_ascii_case(name))
    };
    columns
        .iter()
        .find_map(|&(name, read)| Some((place(name)?, read)))
        .ok_or_else(|| {
            let names = Vec::from_iter(columns.iter().map(|&(name, _)| name));
            Error::input(format!(
                "the first line must name the columns, and one of them must be {}",
                names.join(" or ")
            ))
        })
}

impl Requests {
    /// Prints the signatures in the order of the rows.
    pub fn sign(
        &self,
        client: &Client,
        key: &Selected,
        format: &Format,
        progress: &Progress,
    ) -> Result<()> {
        let Format {
            scheme, context, ..
        } = format;
        let mut done = 0;
        let mut batch = Vec::new();
        let mut bytes = 0;
        for (count, (line, user, message)) in (1..).zip(&self.rows) {
            let message = match message {
                Message::Bytes(bytes) => scheme.message(context, &bytes[..]).map_err(Error::input),
                Message::File(path) => scheme.read_message(context, path),
            };
            let message = message.within(format!("{}: line {line}", self.path.display()))?;
            bytes += message.len();
            batch.push((key.child(user), message));
            if bytes >= BATCH_BYTES || batch.len() == SLICE || count == self.rows.len() {
                progress.next(done..count, self.rows.len());
                let signatures = client.sign_many(format, &std::mem::take(&mut batch))?;
                let users = self.rows[done..].iter().map(|(_, user, _)| user);
                identities::print_rows("signature", done == 0, users.zip(signatures))?;
                (done, bytes) = (count, 0);
            }
        }
        Ok(())
    }
}
