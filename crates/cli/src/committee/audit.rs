//! `quorate audit`.

use std::path::PathBuf;

use clap::Args;
use quorate_runtime::Result;

use crate::output::print;

#[derive(Args)]
pub struct Audit {
    /// One party's folder; its files audit.log* are read, also those that gzip has compressed
    #[arg(value_name = "PARTY_DIR")]
    folder: PathBuf,
    /// Rotated logs that are kept elsewhere
    #[arg(value_name = "FILE")]
    others: Vec<PathBuf>,
    /// A hash that an earlier check has printed, and that the chain must still pass through
    #[arg(long, value_name = "HASH", value_parser = |text: &str| <[u8; 32] as hex::FromHex>::from_hex(text))]
    expect: Option<[u8; 32]>,
}

impl Audit {
    pub fn run(self) -> Result<()> {
        let audited = quorate_custody::check_audit_log(&self.folder, &self.others, self.expect)?;
        let (first, last) = audited.lines.into_inner();
        let mut text = match last {
            0 => "no line is chained yet\n".into(),
            _ => format!(
                "the chain holds from line {first} to line {last}, where its hash is {}\n",
                hex::encode(audited.hash)
            ),
        };
        for (count, what) in [
            (first - 1, "are in older files, which are not here"),
            (
                audited.unchained,
                "are of a release without the chain, and cannot be checked",
            ),
            (audited.cut_short, "were cut short as they were written"),
        ] {
            text.extend((count > 0).then(|| format!("{count} lines {what}\n")));
        }
        print(text)
    }
}
