//! Identities and paths, from the command line or a file, and their public keys as CSV.
//!
//! Every byte of an identity tells keys apart, so a slip that nobody can see derives another user's key. Text that
//! may hold such a slip is refused, and never repaired: a repair would be a guess at whose key was meant.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;
use quorate_client::{Child, Client};
use quorate_files::spreadsheet_text;
use quorate_files::{self as files, decode_hex, decode_text};
use quorate_programs::{hd, lakey};
use quorate_runtime::{About, Error, Result};
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::flags::Selected;
use crate::print;
use crate::progress::Progress;

pub const MAX_FILE: usize = 1 << 30;
/// The parties are given so many identities at a time, which bounds their memory.
pub const SLICE: usize = 16_384;

/// Persian and emoji need these two invisible characters, though not at either end.
const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];
/// Letters and marks that show as nothing.
const FILLERS: [char; 7] = [
    '\u{34f}', '\u{115f}', '\u{1160}', '\u{17b4}', '\u{17b5}', '\u{3164}', '\u{ffa0}',
];
const EXACT: &str = "if those very bytes are meant, give them with --id-hex";

#[derive(Args)]
#[group(id = "child", multiple = false)]
pub struct IdentityFlags {
    /// Use the key that a lakey master key derives for this identity: UTF-8 in NFC, without control characters or
    /// outer white space
    #[arg(long, allow_hyphen_values = true)]
    id: Option<OsString>,
    /// The same, for an identity of any bytes
    #[arg(long, value_name = "HEX")]
    id_hex: Option<String>,
    /// Use the key of an hd key at this path, such as m/44h/60h/0h/0/0
    #[arg(long)]
    path: Option<String>,
}

impl IdentityFlags {
    /// The identity or the path, if one is given.
    pub fn read(&self) -> Result<Option<Child>> {
        let from_id = self
            .id
            .as_ref()
            .map(|id| from_text(&id.to_string_lossy()).within("--id"));
        let from_hex = self
            .id_hex
            .as_ref()
            .map(|hex| from_hex(hex).within("--id-hex"));
        let from_path = self
            .path
            .as_ref()
            .map(|path| from_path(path).within("--path"));
        from_id.or(from_hex).or(from_path).transpose()
    }
}

pub fn from_hex(hex: &str) -> Result<Child> {
    let bytes = decode_hex(hex).ok_or_else(|| Error::input("expected pairs of hex digits"))?;
    lakey::check_identity(&bytes).map_err(Error::input)?;
    Ok(Child::Identity(bytes.to_vec()))
}

/// The path, in its canonical spelling.
pub fn from_path(text: &str) -> Result<Child> {
    Ok(Child::Path(
        text.parse::<hd::Path>().map_err(Error::input)?.to_string(),
    ))
}

/// The identity that `text` spells, in which U+FFFD stands for whatever could not be decoded.
pub fn from_text(text: &str) -> Result<Child> {
    lakey::check_identity(text.as_bytes()).map_err(Error::input)?;
    let cause = if text.contains(char::REPLACEMENT_CHARACTER) {
        "is not valid UTF-8".into()
    } else if let Some(letter) = first_invisible(text) {
        let kind = match letter {
            '\u{feff}' => "a byte order mark",
            '\r' => "a carriage return",
            '\0' => "a zero, as text in UTF-16 or UTF-32 has",
            _ => "a control character or invisible",
        };
        format!("holds U+{:04X}, which is {kind}", u32::from(letter))
    } else if text.trim().trim_matches(JOINERS) != text {
        "begins or ends with white space".into()
    } else if !unicode_normalization::is_nfc(text) {
        "is not in Unicode's composed form, NFC".into()
    } else {
        return Ok(Child::Identity(text.into()));
    };
    Err(Error::input(format!("the identity {text:?} {cause}")).advise(EXACT))
}

/// A joiner or a variation selector changes how the character before it looks, unless that one is ASCII.
fn first_invisible(text: &str) -> Option<char> {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    let is_invisible = |&(before, letter): &(char, char)| match letter {
        '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => {
            before.is_ascii()
        }
        _ if FILLERS.contains(&letter) => true,
        _ => matches!(
            letter.general_category(),
            Control | Format | LineSeparator | ParagraphSeparator
        ),
    };
    " ".chars()
        .chain(text.chars())
        .zip(text.chars())
        .find(is_invisible)
        .map(|(_, letter)| letter)
}

/// One identity or path a line, which `parse` reads. Only line ends, a byte order mark at the start and blank lines are not part of one.
pub fn read(path: &Path, parse: fn(&str) -> Result<Child>) -> Result<Vec<Child>> {
    let file = files::read(path, MAX_FILE)?;
    let text = decode_text(&file);
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let is_utf16 = matches!(file[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if is_utf16 && !text.rsplit(line_end).next().is_none_or(str::is_ascii) {
        let cause = "the file is UTF-16, but its last line may have been added in another encoding";
        return Err(Error::file(path, cause).advise("save all of it as UTF-8"));
    }
    let lines = text
        .split(line_end)
        .map(|line| line.strip_suffix('\r').unwrap_or(line));
    let identity =
        |(number, line)| parse(line).within(format!("{}: line {number}", path.display()));
    let identities: Vec<_> = (1..)
        .zip(lines)
        .filter(|(_, line)| !line.trim().is_empty())
        .map(identity)
        .collect::<Result<Vec<_>>>()?;
    if identities.is_empty() {
        return Err(Error::file(path, "the file has no identity or path"));
    }
    Ok(identities)
}

/// Prints what `show` makes of the public key of each of `children`.
pub fn print_public_keys(
    client: &Client,
    key: &Selected,
    children: &[Child],
    show: impl Fn(Vec<u8>) -> Result<Vec<u8>>,
    progress: &Progress,
) -> Result<()> {
    for (start, slice) in (0..).step_by(SLICE).zip(children.chunks(SLICE)) {
        progress.next(start..start + slice.len(), children.len());
        let keys = Vec::from_iter(slice.iter().map(|child| key.child(child)));
        let public_keys: Result<Vec<_>> = client
            .public_keys_of(&keys)?
            .into_iter()
            .map(&show)
            .collect();
        print_rows("public_key", start == 0, slice.iter().zip(public_keys?))?;
    }
    Ok(())
}

/// Prints CSV with one result for each identity or path, in the column `name`. The `first` rows get a header.
pub fn print_rows<'a>(
    name: &str,
    mut first: bool,
    rows: impl Iterator<Item = (&'a Child, Vec<u8>)>,
) -> Result<()> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for (child, result) in rows {
        let result = (name, hex::encode(result));
        let cells = match child {
            Child::Path(path) => vec![("path", path.clone()), result],
            Child::Identity(identity) => vec![
                (
                    "identity",
                    spreadsheet_text(&String::from_utf8_lossy(identity)),
                ),
                result,
                ("identity_hex", hex::encode(identity)),
            ],
        };
        if std::mem::take(&mut first) {
            csv.write_record(cells.iter().map(|(name, _)| name))
                .map_err(Error::input)?;
        }
        csv.write_record(cells.iter().map(|(_, cell)| cell))
            .map_err(Error::input)?;
    }
    print(csv.into_inner().map_err(Error::input)?)
}
